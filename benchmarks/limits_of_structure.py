"""For limits.py: the jobs of the models of series, labels, trees, segments and meaning."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import fastgibbs as fg
from benchmarks import corpora, geoquery, grammars, meaning, segments
from benchmarks.corpora import lines_of
from benchmarks.corpora import made_up_texts as texts
from fastgibbs.lattices import Lattice

SHORT = {"max_iter": 2, "random_state": 0}


def _use(model: Any, X: Any, y: Any = None) -> None:
    model.set_params(**SHORT).fit(X, y).predict(X[:1])


def _values(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape)


def _line(n_arcs: int) -> None:
    nodes = np.arange(n_arcs + 1)
    Lattice(nodes[:-1], nodes[1:], np.zeros(n_arcs)).marginals()


def _flat_trees(n_symbols: int) -> list[str]:
    return [f"(S (T{n} w{n}) (T{n} w{n}))" for n in range(n_symbols)]


def _treebank(model: Any, trees: list[str]) -> None:
    _use(model, [re.findall(r"w\d+", tree) for tree in trees], trees)


def _nested(depth: int) -> None:
    _treebank(fg.LatentPCFG(2, n_grammars=1), ["(S (T w0) " * (depth - 1) + "(T w0)" + ")" * (depth - 1)])


def _long_form(n_words: int) -> None:
    X = texts(2, n_words, 2 * n_words)
    if fg.SemanticParser(**SHORT).fit([*X, ["a"], ["b"]], ["f(a)", "f(b)"] * 2).n_reached_ < 4:
        raise ValueError("left out")


def _sentiment(n_subjects: int) -> None:
    X = [[*words, "good" if n % 2 else "bad"] for n, words in enumerate(texts(500, 20, 2000))]
    _use(fg.SentimentTopics(n_subjects, lexicon={"good": "pos", "bad": "neg"}), X)


def _story(n_mentions: int) -> None:
    mentions = [{"sentence": n, "start": 0, "end": 1, "head": 0, "kind": "name"} for n in range(n_mentions)]
    _use(fg.Coreference(), [{"sentences": texts(n_mentions, 2, 500), "mentions": mentions}])


def _transcript(n_sentences: int, **given: Any) -> None:
    X = [[" ".join(f"w{word}" for word in words) for words in texts(n_sentences, 8, 5000)]]
    fg.DiscourseSegmenter(max_iter=1, language="en").fit_predict(X, **given)


def _phrases(length: int) -> None:
    X = texts(2, length, 2 * length)
    if fg.PhraseAligner(**SHORT).fit([(["a"], ["b"]), *zip(X, X, strict=True)]).score([(X[0], X[0])]) <= -1e6:
        raise ValueError("left out")


# As limits.JOBS. Where memory sets the limit, the first size is one that fits.
JOBS: dict[str, tuple[Callable[[Any], object], Any, Any]] = {
    "States of `GaussianHMM`": (lambda n: _use(fg.GaussianHMM(n), [_values(50, 2)]), 2000, 4097),
    "States of `PoissonHMM`": (
        lambda n: _use(fg.PoissonHMM(n), [(_values(50, 2) * 99).round()]),
        2000,
        4097,
    ),
    "Features of a full covariance": (
        lambda n: _use(fg.GaussianHMM(4, covariance_type="full"), [_values(600, n)]),
        500,
        20_000,
    ),
    "Labels of `CRF`": (lambda n: _use(fg.CRF(), X := texts(n, 1, n), X), 2000, 4097),
    "States of `HiddenCRF`": (lambda n: _use(fg.HiddenCRF(n), texts(2, 3, 4), [0, 1]), 1000, 4097),
    "Arcs": (_line, 10**7, 10**8),
    "Symbols of `PCFG`": (lambda n: _use(fg.PCFG(n, n_trials=1), texts(4, 5, 8)), 256, 257),
    "Words of a sentence, `PCFG`": (
        lambda n: _use(fg.PCFG(4, max_length=n, n_trials=1), texts(1, n, 9)),
        1000,
        1001,
    ),
    "Words of a sentence, `DependencyGrammar`": (
        lambda n: _use(fg.DependencyGrammar(max_length=n), texts(1, n, 9)),
        1000,
        1001,
    ),
    "Tags of `DependencyGrammar`": (
        lambda n: _use(fg.DependencyGrammar(max_symbols=n), texts(n // 5, 10, n)),
        1000,
        30_000,
    ),
    "Brackets within each other": (_nested, 2500, 2501),
    "Symbols of `LatentPCFG`": (lambda n: _treebank(fg.LatentPCFG(2), _flat_trees(n)), 2990, 3001),
    "Symbols of `TreeSubstitutionGrammar`": (
        lambda n: _treebank(fg.TreeSubstitutionGrammar(), _flat_trees(n)),
        1400,
        3001,
    ),
    "Substates": (lambda n: _treebank(fg.LatentPCFG(n, n_grammars=1), _flat_trees(9)), 128, 129),
    "Tokens of `AdaptorGrammar`": (
        lambda n: _use(fg.AdaptorGrammar(), ["abcdabceab"] * (n // 10)),
        10**6,
        2**24 + 10,
    ),
    "Letters of a word, `MorphSegmenter`": (
        lambda n: _use(fg.MorphSegmenter(), ["ab" * (n // 2), "abc"]),
        100,
        None,
    ),
    "Sentences of a transcript": (_transcript, 100_000, 400_000),
    "The same, in 1,000 passages": (lambda n: _transcript(n, n_segments=1000), 20_000, None),
    "Tokens of a side, `PhraseAligner`": (_phrases, 2000, 2001),
    "Words of a sentence, `SemanticParser`": (_long_form, 50, 51),
    "Tokens of a side, `PairMatcher`": (
        lambda n: _use(fg.PairMatcher(), list(zip(X := texts(2, n, n), X[:1] * 2, strict=True)), [1, 0]),
        2000,
        2001,
    ),
    "Senses": (lambda n: _use(fg.WordSenses(n), [(own, 5) for own in texts(2000, 11, 5000)]), 1000, 1001),
    "Subjects of `SentimentTopics`": (_sentiment, 500, 501),
    "Mentions": (_story, 100_000, 400_000),
    "Units": (lambda n: _use(fg.BayesianMLPRegressor(n), X := _values(500, 10), X[:, 0]), 1000, 1001),
    "Features of a network": (
        lambda n: _use(fg.BayesianMLPRegressor(), X := _values(200, n), X[:, 0]),
        10_000,
        10_001,
    ),
    "Classes of a network": (
        lambda n: _use(fg.BayesianMLPClassifier(), _values(5 * n, 5), [*range(n)] * 5),
        100,
        101,
    ),
}


def usual_jobs() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Each model, with its data and side data."""
    short = {"max_iter": 3, "random_state": 0}
    series = list(_values(100, 1000, 6))
    yield fg.GaussianHMM(10, **short), series, {}
    for model in (fg.PoissonHMM, fg.CategoricalHMM):
        yield model(10, **short), [(9 * own).round() for own in series], {}
    words, tags = (own[:1000] for own in corpora.tagged_sentences("ewt"))
    yield fg.CRF(max_iter=1), words, {"y": tags}
    yield fg.HiddenCRF(max_iter=1, random_state=0), words, {"y": ["PRON" in own for own in tags]}
    yield fg.PCFG(n_trials=1, **short), [own for own in tags if len(own) < 16], {}
    yield fg.DependencyGrammar(**short), tags, {}
    tokens, _, trees = grammars.treebank("train")
    yield fg.LatentPCFG(4, n_grammars=1, random_state=0), tokens, {"y": trees}
    yield fg.TreeSubstitutionGrammar(**short), tokens, {"y": trees}
    yield fg.AdaptorGrammar(**short), list(map("".join, corpora.segmented_utterances("br-phono"))), {}
    yield fg.MorphSegmenter(**short), list(segments.word_counts("english"))[::10], {}
    lectures = [own["sentences"] for own in meaning.records("discourse/physics-test.jsonl.gz")[:10]]
    yield fg.DiscourseSegmenter(**short), lectures, {}
    yield fg.PhraseAligner(**short), corpora.pairs("czech")[:5000], {}
    questions, forms = geoquery.questions("funql", "train")
    yield fg.SemanticParser(max_iter=1, random_state=0), questions, {"y": forms}
    pairs, labels, *_ = meaning.candidates("train")
    yield fg.PairMatcher(max_iter=1), pairs, {"y": labels}
    uses = [(row[3].split(), int(row[2])) for row in meaning.rows_of("senses/line.tsv.gz")]
    yield fg.WordSenses(8, **short), uses, {}
    lexicon = dict(line.split("\t") for line in lines_of("sentiment/lexicon.tsv"))
    reviews = [meaning.TOKEN.findall(row[2]) for row in meaning.rows_of("sentiment/books.tsv.gz")]
    yield fg.SentimentTopics(lexicon=lexicon, **short), reviews, {}
    yield fg.Coreference(**short), meaning.records("coreference/litbank-test.jsonl.gz"), {}
    table = np.loadtxt(corpora.data_folder() / "regression/wine.tsv", skiprows=1)
    yield fg.BayesianMLPRegressor(max_iter=20, random_state=0), list(table[:, :-1]), {"y": table[:, -1]}
    yield fg.BayesianMLPClassifier(max_iter=20, random_state=0), list(table[:, :-1]), {"y": table[:, -1] > 5}
