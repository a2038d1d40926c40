"""The memory that a job asks for must cover its measured peak, and not be so far above it that a job which
fits is refused. The kernels allocate through NumPy, so tracemalloc sees their arrays."""

import sys
import tracemalloc
from functools import cache, partial

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from fastgibbs import IBM1, AuthorTopic, SupervisedLDAClassifier, metrics, readers
from fastgibbs._system import memory
from tests.cases import (
    CASES,
    short_documents,
    small_documents,
    small_pairs,
    small_phrases,
    small_sentences,
    small_series,
    trees_of,
)
from tests.planted_meaning import planted_questions, planted_reviews, planted_stories, planted_uses

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MOST_EXCESS = 2.3  # times the peak
OVERHEAD = 2e5  # bytes that even a tiny job takes, which no estimate counts

# These allocate as another case of their method does. test_segmenter.py measures the segmenter.
ALIKE = ("-annealed", "-fixed-priors", "-many-topics", "-parts")
MEASURED = {name: case for name, case in CASES.items() if not name.endswith(ALIKE)}
PAIRS = [name for name, case in MEASURED.items() if case.items is small_pairs and name != "pair-matcher"]
SEQUENCES = [name for name, case in MEASURED.items() if case.items is small_sentences and "crf" not in name]
SERIES = [name for name, case in MEASURED.items() if case.items is small_series and "variational" not in name]
TOPICS = [name for name, case in MEASURED.items() if case.items in (small_documents, short_documents)]


@pytest.fixture
def compare(monkeypatch):
    """Runs a job, and compares the most that any check asked for with the job's peak."""
    asked, check = [0], memory.check_memory
    for name, module in list(sys.modules.items()):
        if (
            name.startswith("fastgibbs.")
            and module is not memory
            and vars(module).get("check_memory") is check
        ):
            monkeypatch.setattr(module, "check_memory", lambda n_bytes, *_: asked.append(n_bytes))

    def compare(job):
        del asked[1:]
        tracemalloc.start()
        try:
            job()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak > 5 * OVERHEAD, "The job is too small to tell."
        assert peak - OVERHEAD <= max(asked) <= MOST_EXCESS * peak

    return compare


def numbers(n, n_distinct, seed=0):
    """Each one about as often as any other."""
    return np.random.default_rng(seed).permutation(n) % n_distinct


@cache
def counts(n_documents, n_words, n_tokens):
    places = numbers(n_tokens, n_documents, 1).astype(np.int32), numbers(n_tokens, n_words).astype(np.int32)
    return sparse.csr_array((np.ones(n_tokens, np.int32), places))


@cache
def sentences(n_sentences, n_words, n_tokens, seed=0):
    words = np.array([f"w{word:04}" for word in range(n_words)], object)
    return [some.tolist() for some in np.array_split(words[numbers(n_tokens, n_words, seed)], n_sentences)]


def pairs(*sizes):
    return list(zip(sentences(*sizes, 1), sentences(*sizes), strict=True))


def quick(name, **params):
    """With a sweep of burn-in, which tunes the priors, and one that is averaged."""
    case = CASES[name]
    params = {"max_iter": 2, "burn_in": 1, "thin": 1, "n_blocks": "auto", "ibm1_iter": 1} | params
    return case.make(**{key: value for key, value in params.items() if case.has(key)})


@cache
def warm_up(name):
    """A first fit imports modules, which would count towards its peak."""
    CASES[name].train(quick(name), CASES[name].items()[:20])


def fitting(name, X, **params):
    """The model, and the job that fits it."""
    warm_up(name)
    model, side = quick(name, **params), {}
    if name in TOPICS:
        n_documents = X.shape[0]
        labels = numbers(n_documents, 3)
        names = [[f"n{label}"] for label in labels]
        side = {
            "SupervisedLDA": {"y": labels / 2},
            "SupervisedLDAClassifier": {"y": labels},
            "StructuralTopics": {"covariates": {"side": labels == 0, "time": numbers(n_documents, 50)}},
            "DynamicTopics": {"times": numbers(n_documents, 50)},
            "LabeledLDA": {"y": names},
            "EmbeddedTopics": {"embeddings": np.random.default_rng(0).random((n_documents, 32), np.float32)},
            "AuthorTopic": {"authors": names},
            "LinkLDA": {"links": names},
            "CommentLDA": {"comments": [[["tea"]]] * n_documents, "commenters": names},
        }.get(type(model).__name__, {})
        if getattr(model, "seed_words", None):
            model.set_params(seed_words={0: [1]})
    return model, partial(model.fit, X, **side)


@pytest.mark.parametrize(
    ("sizes", "params"),
    [
        pytest.param((300, 2000, 80_000), {"n_components": 4}, id="tokens"),
        pytest.param((10, 1500, 1500), {"n_components": 96}, id="words"),
        pytest.param((800, 10, 1000), {"n_components": 96, "n_init": 2}, id="documents-and-restarts"),
    ],
)
@pytest.mark.parametrize("name", TOPICS)
def test_fitting_topics(compare, name, sizes, params):
    compare(fitting(name, counts(*sizes), **params)[1])


@pytest.mark.parametrize("regime", ["tokens", "words", "transitions"])
@pytest.mark.parametrize("name", SEQUENCES)
def test_fitting_sequences(compare, name, regime):
    case, order = CASES[name], CASES[name].params.get("order", 1)
    # Word classes keep no table of words by classes, and there are no more of them than words.
    scale = 10 if name == "brown-clusters" else 1
    sizes, params = {
        "tokens": ((500, 100, 40_000), {"n_components": 3}),
        "words": ((50, 1000 * scale, 1000 * scale), {"n_components": 48, "order": 1}),
        "transitions": ((5, 20 * scale, 200), {"n_components": 36 if order == 2 else 180}),
    }[regime]
    if case.params.get("tag_dictionary"):
        n_states = params["n_components"]
        tags = {f"w{word:04}": [f"t{n}" for n in range(word % 2, n_states, 2)] for word in range(20)}
        params |= {"n_components": None, "tag_dictionary": tags}
    compare(fitting(name, sentences(*sizes), **params)[1])


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param((3000, 30, 30_000), id="tokens"),
        pytest.param((100, 2000, 3000), id="entries"),
        pytest.param((3000, 3000, 3000), id="words"),
    ],
)
@pytest.mark.parametrize("name", PAIRS)
def test_fitting_aligners(compare, name, sizes):
    compare(fitting(name, pairs(*sizes))[1])


@pytest.mark.parametrize(("n_steps", "n_states"), [(60_000, 3), (3000, 100)])
@pytest.mark.parametrize("name", SERIES)
def test_series(compare, name, n_steps, n_states):
    X = np.stack([numbers(n_steps, 5), numbers(n_steps, 3, 1)], axis=1)
    model, fit = fitting(name, X, n_components=n_states)
    compare(fit)
    compare(partial(model.transform, X))


@pytest.mark.parametrize("sizes", [(500, 30, 20_000), (50, 2000, 2000)], ids=["tokens", "features"])
@pytest.mark.parametrize("name", ["crf", "crf-hidden", "hidden-crf"])
def test_fitting_crfs(compare, name, sizes):
    warm_up(name)
    X = sentences(*sizes)
    compare(partial(quick(name, min_count=1).fit, X, **CASES[name].side(X)))


IN_BLOCKS = {"n_components": 64, "n_blocks": 8, "n_jobs": 2}


@pytest.mark.parametrize(
    ("name", "make", "sizes", "params"),
    [
        ("lda", counts, (20, 20, 200), {"n_components": 4000}),
        ("lda-em", counts, (40, 1000, 2000), IN_BLOCKS),
        ("mixture-em", counts, (40, 1000, 2000), IN_BLOCKS),
        ("authors-em", counts, (40, 1000, 2000), IN_BLOCKS),
        ("supervised", counts, (20, 20, 200), {"n_components": 300}),
        ("correlated-collapsed", counts, (20, 20, 200), {"n_components": 200}),
        ("hmm-em", sentences, (100, 1000, 4000), IN_BLOCKS),
        ("hmm-em", sentences, (50, 1000, 1000), {"n_components": 48, "n_init": 3}),
        ("hmm-collapsed", sentences, (1, 20, 50_000), {}),
        ("hmm-em", sentences, (1, 20, 20_000), {"n_components": 30, "order": 2, "max_iter": 1}),
        ("ibm1-em", pairs, (100, 2000, 3000), {"n_init": 3}),
        ("ibm1-collapsed", pairs, (3000, 3000, 3000), {"n_blocks": 32, "n_jobs": 2}),
        ("ibm1-em", pairs, (2, 20, 1000), {}),
        ("hmm-aligner", pairs, (2, 20, 800), {}),
    ],
)
def test_fitting_with_blocks_restarts_many_components_or_long_items(compare, name, make, sizes, params):
    compare(fitting(name, make(*sizes), **params)[1])


def test_fitting_with_many_authors_or_classes(compare):
    X, quickly = counts(800, 10, 1000), {"max_iter": 2, "random_state": 0}
    authors = [[f"a{n}", f"a{(7 * n + 1) % 800}"] for n in range(800)]
    for name in ("authors-collapsed", "classifier"):
        warm_up(name)
    compare(lambda: AuthorTopic(64, **quickly).fit(X, authors=authors))
    compare(lambda: SupervisedLDAClassifier(4, **quickly).fit(X, numbers(800, 60)))


def test_a_stream_of_pairs_counts_the_table_that_it_has_so_far(compare):
    warm_up("ibm1-online")
    model, X = IBM1(inference="online", random_state=0), pairs(100, 2000, 3000)
    compare(lambda: model.partial_fit(X))
    compare(lambda: model.partial_fit(X[:2]))


@pytest.mark.parametrize("name", ["lda", "plsi", "mixture-em", "correlated-collapsed"])
@pytest.mark.parametrize(
    ("sizes", "n_topics", "verbs"),
    [
        pytest.param((300, 2000, 80_000), 4, ("transform", "score_samples"), id="tokens"),
        pytest.param((10, 1500, 1500), 96, ("transform",), id="words"),
        pytest.param((2000, 10, 2000), 64, ("transform",), id="documents"),
    ],
)
def test_new_documents(compare, name, sizes, n_topics, verbs):
    X = counts(*sizes)
    model = fitting(name, X, n_components=n_topics)[1]()
    for verb in verbs:
        compare(partial(getattr(model, verb), X))


@pytest.mark.parametrize(
    ("name", "make", "sizes", "params"),
    [
        ("hmm-em", sentences, (500, 100, 60_000), {"n_components": 4}),
        ("hmm-em", sentences, (50, 2000, 2000), {"n_components": 64, "init": "random"}),
        ("hmm-em", sentences, (5, 20, 100), {"n_components": 36, "order": 2}),
        *(
            (name, pairs, sizes, {})
            for name in ("ibm1-em", "hmm-aligner")
            for sizes in [(3000, 30, 30_000), (100, 2000, 3000), (2, 20, 800)]
        ),
    ],
)
def test_new_sequences_and_pairs(compare, name, make, sizes, params):
    X = make(*sizes)
    model = fitting(name, X, **params)[1]()
    for verb in (model.transform, model.predict, model.score_samples):
        compare(partial(verb, X))


@pytest.mark.parametrize("name", ["hmm-type-features", "feature-hmm-em"])
def test_new_words_that_are_tagged_by_their_spelling(compare, name):
    model, X = fitting(name, sentences(20, 20, 200), n_components=32)[1](), sentences(50, 2000, 2000)
    compare(partial(model.predict, X))


def test_tables_by_token(compare):
    X = counts(100, 100, 30_000)
    compare(partial(fitting("lda", X, n_components=8)[1]().transform_tokens, X))
    X = sentences(500, 100, 30_000)
    compare(partial(fitting("brown-clusters", X)[1]().transform, X))


def test_draws(compare):
    for name, sizes, n_topics in [
        ("lda", (100, 100, 30_000), 4),
        ("correlated-collapsed", (800, 10, 1000), 32),
    ]:
        X = counts(*sizes)
        compare(partial(fitting(name, X, n_components=n_topics)[1]().posterior, X, n_samples=10, thin=1))
    X = counts(1, 200, 200)
    compare(partial(fitting("lda", X, n_components=400)[1]().log_likelihood, X, n_samples=1))
    model = fitting("hmm-em", sentences(20, 20, 200))[1]()
    compare(partial(model.sample, 60_000))
    compare(partial(model.sample, [2] * 5000))


def test_matching_tags_and_reading_a_dense_matrix(compare, tmp_path):
    labels, path = np.arange(400), tmp_path / "dense.mtx"
    metrics.one_to_one_accuracy([1], [1])
    compare(partial(metrics.one_to_one_accuracy, labels, labels))
    scipy.io.mmwrite(path, numbers(30_000, 5).reshape(100, 300))
    readers.read_counts(path)
    compare(partial(readers.read_counts, path))


@pytest.mark.parametrize("sizes", [(1500, 30, 12_000), (500, 2000, 4000)], ids=["tokens", "words"])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.items is small_phrases])
def test_fitting_grammars(compare, name, sizes):
    X, model = sentences(*sizes), CASES[name].model.__name__
    params = {
        "PCFG": {"n_components": 24},
        "DependencyGrammar": {"max_symbols": 80 if "normal" in name else 200},
    }
    if model == "DependencyGrammar" and "normal" not in name and sizes[1] < 200:
        X = sentences(30_000, 30, 240_000)
    job = fitting(
        name, X, **params.get(model, {"n_components": 16, "max_iter": 112} if model == "LatentPCFG" else {})
    )[1]
    compare(partial(job, **trees_of(X) if CASES[name].side([]) else {}))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("morphs", lambda: list(map("".join, np.random.default_rng(0).choice([*"abcdefghij"], (3000, 8))))),
        ("discourse", lambda: [[" ".join(own) + "." for own in sentences(600, 200, 3000)]]),
        ("semantic-parser", lambda: planted_questions(500)[0]),
        ("pair-matcher", lambda: pairs(1000, 300, 20_000)),
        ("senses", lambda: planted_uses(3000)[0]),
        ("sentiment", lambda: planted_reviews(2000)[0]),
        ("coreference", lambda: planted_stories(20, 60)[0]),
        ("network-regressor", lambda: np.random.default_rng(0).random((5000, 20))),
    ],
)
def test_fitting_segments_and_meaning(compare, name, make):
    X = make()
    compare(partial(fitting(name, X)[1], **CASES[name].side(X)))
