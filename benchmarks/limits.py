"""The limits of docs/limits.md under a cap on memory and time, and each model at ten times its usual size."""

import resource
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import product
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack

import fastgibbs as fg
from benchmarks import corpora, limits_of_structure
from benchmarks.corpora import made_up_texts as _texts
from benchmarks.memory import peak_bytes
from benchmarks.segments import word_counts
from benchmarks.table import Row
from benchmarks.timing import medians
from fastgibbs._system import memory

MEMORY, SECONDS, SECONDS_TO_REFUSE = 4 * 10**9, 120, 5
SHORT = {"max_iter": 2, "random_state": 0}


def _use(model: Any, *shape: int, **side: Any) -> None:
    model.set_params(**SHORT).fit(X := _texts(*shape), **side).transform(X[:2])


def _report(n_topics: int) -> None:
    X = _texts(1000, 60, 60_000)
    with NamedTemporaryFile() as page:
        fg.write_report(fg.LDA(n_topics, **SHORT).fit(X), X, page.name)


def _effects(n_categories: int) -> None:
    X = _texts(20 * n_categories, 20, 500)
    fg.topic_effects(fg.LDA(20, **SHORT).fit(X), X, {"c": list(map(str, range(n_categories))) * 20})


def _align(model: Any, n_pairs: int, length: int) -> None:
    texts = _texts(n_pairs, length, n_pairs * length)
    if model.fit([(["a"], ["b"]), *zip(texts, texts, strict=True)]).score([(texts[0], texts[0])]) <= -1e6:
        raise ValueError("left out")


# A job of some size; the size at its limit, or None if memory ends sooner; and one past the limit.
JOBS: dict[str, tuple[Callable[[Any], object], Any, Any]] = {
    "Topics": (lambda n: _use(fg.LDA(n), 100, 100, 500), 65_000, 65_001),
    "Topics of `HDP`": (lambda n: _use(fg.HDP(n, max_components=n), 50, 50, 200), 65_000, 65_001),
    "Correlated topics": (lambda n: _use(fg.CorrelatedTopics(n), 100, 100, 500), 1000, 1001),
    "Supervised topics": (lambda n: _use(fg.SupervisedLDA(n), 99, 99, 500, y=range(99)), 1000, 1001),
    "Classes": (lambda n: _use(fg.SupervisedLDAClassifier(), 3 * n, 9, 99, y=[*range(n)] * 3), 1000, 1001),
    "Structural topics": (
        lambda n: _use(
            fg.StructuralTopics(n), 999, 20, 500, covariates={"c": list(map(str, range(333))) * 3}
        ),
        100,
        1001,
    ),
    "Categories": (_effects, 499, 501),
    "Knots": (lambda n: _use(fg.DynamicTopics(20, n_knots=n), 999, 99, 5000, times=range(999)), 200, 201),
    "Labels": (lambda n: _use(fg.LabeledLDA(), 2 * n, 9, 999, y=[[one] for one in range(n)] * 2), 4999, 5000),
    "Dimensions of embeddings": (
        lambda n: _use(fg.EmbeddedTopics(), 999, 9, 99, embeddings=np.random.default_rng(0).random((999, n))),
        8192,
        8193,
    ),
    "Tokens of a word": (lambda n: fg.LDA(**SHORT).fit(np.array([[n]])), 10**8, 2**31 - 1),
    "Documents": (lambda n: fg.LDA(2, **SHORT).fit(coo_array(([1], ([0], [0])), (n, 2))), 10**7, 2**31 - 1),
    "Words": (lambda n: fg.LDA(2, **SHORT).fit(csr_array(([1], [0], [0, 1]), (1, n))), 10**7, 2**31 - 1),
    "Tokens for `log_likelihood`": (
        lambda n: fg.LDA(**SHORT).fit(X := _texts(1, n, 500)).log_likelihood(X),
        10_000,
        10_001,
    ),
    "Topics in a report": (_report, 600, 65_000),
    "States, by EM": (lambda n: _use(fg.BayesianHMM(n, inference="em"), 9, 20, 99), 4096, 4097),
    "States, collapsed": (lambda n: _use(fg.BayesianHMM(n), 9, 20, 99), 4096, 4097),
    "States in order 2": (lambda n: _use(fg.BayesianHMM(n, order=2), 9, 20, 99), 300, 4096),
    "States of `InfiniteHMM`": (lambda n: _use(fg.InfiniteHMM(n, max_components=n), 9, 20, 99), 4096, 4097),
    "Brown's classes": (lambda n: _use(fg.BrownClusters(n), 2000, 20, 5000), 4096, 4097),
    "Letters of a word": (
        lambda n: fg.WordSegmenter(max_word_length=n, **SHORT).fit_predict(["ab" * 10**5]),
        32,
        33,
    ),
    "Characters": (lambda n: fg.WordSegmenter(**SHORT).fit(["ab" * (n // 2)]), None, 2**28),
    "Tokens of a side, `HMMAligner`": (lambda n: _align(fg.HMMAligner(), 2, n), 2000, 2001),
    "Tokens of a side, `IBM1`": (lambda n: _align(fg.IBM1(**SHORT), 2, n), 2000, 2001),
    "Pairs of 4 million entries": (lambda n: _align(fg.HMMAligner(), n, 2000), 10, 300),
}
SECTIONS = {"topics, tags and links": JOBS, "structure": limits_of_structure.JOBS}


def _capped(section: str, name: str, size: Any) -> tuple[str, float]:
    """The cap on addresses leaves a gigabyte for the interpreter. The alarm ends the process."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY + 10**9,) * 2)
    memory.machine_memory = lambda: MEMORY
    signal.alarm(SECONDS)
    warnings.simplefilter("ignore")
    start, outcome = time.process_time(), "done"
    try:
        SECTIONS[section][name][0](size)
    except (ValueError, MemoryError) as error:
        is_ours = type(error) is ValueError or "needs about" in str(error)
        outcome = "refused" if is_ours else "ran out of memory"
    return outcome, time.process_time() - start


def at_and_past(name: str, repeats: int) -> Iterator[Row]:
    for measure, (_, *sizes) in SECTIONS[name].items():
        for size, wanted, most in zip(sizes, ("done", "refused"), (SECONDS, SECONDS_TO_REFUSE), strict=True):
            if size:
                try:
                    peak, (outcome, seconds) = peak_bytes(_capped, name, measure, size)
                except BrokenProcessPool:
                    peak, outcome, seconds = 0, "timed out or crashed", SECONDS
                cost, is_met = f"{seconds:.1f} s, {peak / 1e6:,.0f} MB", outcome == wanted and seconds < most
                yield Row(f"{measure}: {size:,}", cost, "", outcome, wanted, is_met)


def _fit_seconds(model: Any, X: Any, side: dict[str, Any]) -> float:
    warnings.simplefilter("ignore")
    start = time.process_time()
    model.fit(X, **side)
    return time.process_time() - start


def _usual_jobs() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Of the models whose own tables do not have a row for this."""
    short = {"max_iter": 6, "random_state": 0}
    for model, name in (
        (fg.SupervisedLDA, "reviews"), (fg.SupervisedLDAClassifier, "20news"), (fg.AuthorTopic, "nips"),
        (fg.LinkLDA, "cora"), (fg.CommentLDA, "blog"),
    ):  # fmt: skip
        yield model(20, **short), *corpora.with_side_data(name)
    X, labels = corpora.with_side_data("20news")
    points = np.random.default_rng(0).random((X.shape[0], 64))
    yield fg.LabeledLDA(**short), X, labels
    yield fg.DynamicTopics(20, n_knots=8, **short), X, {"times": points[:, 0]}
    yield fg.StructuralTopics(20, **short), X, {"covariates": {"group": labels["y"]}}
    yield fg.EmbeddedTopics(20, **short), X, {"embeddings": points}
    for model in (fg.CorrelatedTopics, fg.HDP):
        yield model(20, **short), corpora.counts("20news"), {}
    for model in (fg.InfiniteHMM, fg.FeatureHMM, fg.BrownClusters):
        yield model(20, **short), corpora.tagged_sentences("wsj")[0], {}
    yield fg.IBM1(**short), corpora.pairs("czech"), {}


def _repeated(entries: Any) -> Any:
    """Ten times. A dict has a list for each of its columns."""
    return (
        {name: _repeated(own) for name, own in entries.items()}
        if isinstance(entries, dict)
        else [*entries] * 10
    )


def ten_times(name: str, repeats: int) -> Iterator[Row]:
    for model, X, side in limits_of_structure.usual_jobs() if name == "structure" else _usual_jobs():
        larger = X * 10 if isinstance(X, list) else vstack([X] * 10, format="csr")
        if isinstance(model, fg.MorphSegmenter):  # a word counts once
            larger = list(word_counts("english"))
        more_side = {kind: _repeated(entries) for kind, entries in side.items()}
        small = peak_bytes(_fit_seconds, model, X, side)
        large = peak_bytes(_fit_seconds, model, larger, more_side)
        yield Row.at_most(f"`{type(model).__name__}`, ten times the items: time", large[1], small[1], "s", 11)
        yield Row.at_most("The same: memory", large[0] / 1e6, small[0] / 1e6, "MB", 11)


def segmenter_ten_times(name: str, repeats: int) -> Iterator[Row]:
    """Speech is repeated. Written text is all of it against every tenth sentence, so its lexicon grows."""
    if name == "br-phono":
        small = list(map("".join, corpora.segmented_utterances(name)))
        large = small * 10
    else:
        sentences = corpora.tagged_sentences(name)[0]
        large = ["".join(filter(str.isalpha, words)).lower() for words in sentences]
        small = large[::10]
    excess = len("".join(large)) / (10 * len("".join(small)))
    for order, max_iter in product((1, 2), (6, "auto")):
        model = fg.WordSegmenter(order=order, max_iter=max_iter, random_state=0)
        fits = (partial(_fit_seconds, model, X, {}) for X in (large, small))
        seconds, unit = medians(1 if max_iter == "auto" else 3 * repeats, *fits)
        measure = f"`WordSegmenter`, order {order}, `max_iter={max_iter!r}`, ten times the letters: time"
        yield Row.at_most(measure, seconds / excess, unit, "s", 11)
    model = fg.WordSegmenter(max_iter=6, random_state=0)
    peaks = (peak_bytes(_fit_seconds, model, X, {})[0] / 1e6 for X in (large, small))
    yield Row.at_most("`WordSegmenter`, ten times the letters: memory", *peaks, "MB", 11)


MEASURES = {at_and_past: list(SECTIONS), ten_times: list(SECTIONS), segmenter_ten_times: ["br-phono", "wsj"]}
