"""Exchanges with other tools: CorefUD files, pyLDAvis, and MALLET, whose state file has three lines of header
and then a line for each token with its topic."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.model import Fit
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import name_of, read_text_lines
from fastgibbs._io.writing import write_file
from fastgibbs._system.extras import import_extra
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain, Run
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.meaning.coreference.corefud import read_corefud, write_corefud
from fastgibbs.report._map import place_topics
from fastgibbs.topics._results.tables import TopicResults, word_names
from fastgibbs.topics._shared.describing import topic_distances
from fastgibbs.topics.lda.model import LDA

__all__ = ["read_corefud", "read_mallet_state", "to_pyldavis", "write_corefud", "write_mallet_state"]

_HEADER = "#doc source pos typeindex type topic"
_PRIOR = re.compile(r"#(alpha|beta) *:(.*)")
_TOKEN = re.compile(r"([0-9]{1,10}) .* ([0-9]{1,10}) [0-9]+ ([^ ]+) ([0-9]{1,10}) *")  # .* is the source
_BYTES_PER_DOCUMENT = 200


def to_pyldavis(model: object, X: object, *, feature_names: object = None, **options: object) -> Any:
    """What `pyLDAvis.display` and `pyLDAvis.save_html` take, with the model's own topic numbers, from 0.

    `options` go to `pyLDAvis.prepare`.
    """
    results = TopicResults(model, X, feature_names)
    topic_word = np.maximum(results.topics, 1e-100)  # it takes logs
    points = place_topics(topic_distances(topic_word))
    # Its own layout can come out as complex numbers, which it then fails to write.
    own = {"sort_topics": False, "start_index": 0, "n_jobs": 1, "mds": lambda _: points}
    prepare, totals = import_extra("pyLDAvis", "ldavis", "to_pyldavis").prepare, results.counts.sum(axis=0)
    return prepare(topic_word, results.mixtures, results.lengths, results.words, totals, **own | options)


def read_mallet_state(
    path: StrPath, *, encoding: str = "utf-8", **params: object
) -> tuple[LDA, list[list[str]]]:
    """Returns `(model, documents)` from a file that `train-topics --output-state` wrote.

    The model is an LDA in that state, which counts as its first sweep, with the file's priors held fixed.
    `model.fit(documents)` goes on sampling from it. `params` are others of LDA's, such as `max_iter`.
    """
    lines, source = read_text_lines(path, encoding), name_of(path)
    alpha, beta = _read_priors(lines, source)
    documents, topics = _read_tokens(lines, len(alpha), source)
    own = {"doc_topic_prior": alpha, "topic_word_prior": beta, "prior_update": "fixed", "warm_start": True}
    model = LDA(len(alpha), inflate_priors=False).set_params(**own | params)
    if not model._inference().is_exact or model.n_components != len(alpha):
        raise ValueError(f"{source} is the state of a sampler with {len(alpha)} topics, which cannot change.")
    model._check_params()
    with Workers(model.n_jobs) as workers:
        setup, data = model._read_training(documents, None, workers)
        schedule, (doc_scaling, word_scaling) = model._plan(setup), setup.scalings()
        arrays: Arrays = {
            "assignments": topics,
            "doc_topic_scales": np.ones_like(doc_scaling.rates),
            "topic_word_scales": np.ones_like(word_scaling.rates),
        }
        method = setup.inference.make(Job(setup, data, schedule, workers))
        chain = Chain(0, iteration=1, state=arrays)
        state = method.restore(arrays)
        method.estimate(state, chain.estimates, 1.0)
        chain.history = {name: np.array([value]) for name, value in method.objective(state).items()}
        chain.history["iteration"] = np.ones(1, np.int64)
    model._show(Fit(setup, Run(schedule, chain, None, 0), chain))
    return model, documents


def write_mallet_state(model: LDA, X: object, path: StrPath, *, text_path: StrPath | None = None) -> None:
    """Writes a sampler's last state, gzipped, for `train-topics --input-state`. `X` is the training data.

    MALLET needs the same tokens as its `--input`. If they did not come from it, name a `text_path`, and
    import that file with `--keep-sequence --preserve-case --token-regex '\\S+'`.
    """
    if not isinstance(model, LDA):
        raise ValueError(f"model must be a fitted LDA; got {model!r:.80}.")
    corpus, names = model._sample_more(X, 0, 1, "write_mallet_state")[0].data.corpus, word_names(model)
    if spaced := [name for name in names if not name or re.search(r"[\s\x85]", name)]:
        raise ValueError(f"MALLET cannot read the word {spaced[0]!r}. Replace white space in words with _.")
    if np.ptp(model.topic_word_prior_):
        raise ValueError(
            "MALLET has one prior for all words, so it cannot take seed words or an array of them."
        )
    write_file(path, map(str.encode, _state_lines(model, corpus, names)), zipped=True)
    if text_path is not None:
        words = np.array(names, object)[corpus.words]
        texts = (" ".join(words[start:end]) for start, end in pairwise(corpus.offsets))
        # Without a blank after the label, MALLET would drop an empty document or fail on it.
        write_file(text_path, (f"{number}\tX\t{text}\n".encode() for number, text in enumerate(texts)))


def _state_lines(model: LDA, corpus: Corpus, names: list[str]) -> Iterator[str]:
    alpha, beta = " ".join(map(repr, model.doc_topic_prior_.tolist())), float(np.max(model.topic_word_prior_))
    yield f"{_HEADER}\n#alpha : {alpha} \n#beta : {beta!r}\n"
    used, firsts = np.unique(corpus.words, return_index=True)
    # MALLET numbers the words as it meets them, and checks those numbers.
    types = {word: f"{number} {names[word]}" for number, word in enumerate(used[np.argsort(firsts)].tolist())}
    for document, (start, end) in enumerate(pairwise(corpus.offsets)):
        tokens = zip(corpus.words[start:end].tolist(), model.assignments_[start:end].tolist(), strict=True)
        yield "".join(f"{document} NA {place} {types[word]} {k}\n" for place, (word, k) in enumerate(tokens))


def _read_priors(lines: list[str], source: str) -> tuple[NDArray[np.float64], float]:
    priors = {found[1]: found[2].split() for line in lines[:10] if (found := _PRIOR.match(line))}
    try:
        (beta,) = map(float, priors["beta"])
        return np.array(priors["alpha"], np.float64), beta
    except (KeyError, ValueError):
        raise ValueError(
            f"{source} is not a state file of MALLET's, which starts with lines '#alpha :' and '#beta :'. "
            "Write one with train-topics --output-state."
        ) from None


def _read_tokens(lines: list[str], n_topics: int, source: str) -> tuple[list[list[str]], NDArray[np.int32]]:
    """An empty document has no line, so any at the end are lost."""
    documents, topics, words = list[list[str]](), list[int](), dict[str, str]()
    for number, line in enumerate(lines, 1):
        if line.startswith("#") or not line.strip():
            continue
        if not (token := _TOKEN.fullmatch(line)) or int(token[4]) >= n_topics:
            raise ValueError(
                f"{source} has no '{_HEADER[1:]}' at line {number:,}, with a topic below {n_topics}."
            )
        if (n_new := int(token[1]) + 1 - len(documents)) > 1:
            check_memory(n_new * _BYTES_PER_DOCUMENT, f"Document {token[1]} of {source}", "Check the file.")
        documents += ([] for _ in range(n_new))
        if n_new < 0 or int(token[2]) != len(documents[-1]):
            raise ValueError(f"{source} has a token out of order, or lacks one, at line {number:,}.")
        documents[-1].append(words.setdefault(token[3], token[3]))
        topics.append(int(token[4]))
    if not topics:
        raise ValueError(f"{source} has no tokens.")
    return documents, np.array(topics, np.int32)
