"""What every topic model and method must do with data: learn, take weights, stream, and survive extremes."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import fastgibbs
from fastgibbs import LDA, PLSI, UnigramMixture
from fastgibbs.metrics import match_topics
from tests.cases import as_tokens, assert_same_fit, planted_corpus, small_counts
from tests.topics.test_unigram_mixture import INFERENCES

ADMIXTURES = [*(LDA(inference=name) for name in ("uncollapsed", "variational", "online", "em")), PLSI()]
MODELS = [*ADMIXTURES, *(UnigramMixture(inference=name) for name in INFERENCES)]
OF_WEIGHTS = [model for model in MODELS if model.inference in ("variational", "online", "em")]
ONLINE = [model for model in MODELS if model.inference == "online"]


def made(model, n_components=3, **params):
    return clone(model).set_params(
        **{"n_components": n_components, "max_iter": 6, "random_state": 0} | params
    )


@pytest.mark.parametrize("model", ADMIXTURES, ids=str)
def test_planted_topics_are_recovered(model):
    X, topics, _ = planted_corpus(600, 150, [0.2] * 5, 0.05, 60)
    assert match_topics(topics, made(model, 5, max_iter="auto").fit(X).topic_word_)[1].min() > 0.9


def test_mean_field_learns_the_priors():
    X = planted_corpus(1000, 100, [0.5] * 4, 0.2, 150)[0]
    model = LDA(4, inference="variational", max_iter=200, tol=0, random_state=0).fit(X)
    assert model.doc_topic_prior_.mean() == pytest.approx(0.5, rel=0.25)
    assert model.topic_word_prior_ == pytest.approx(0.2, rel=0.4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:y has .* labels")
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_scikit_learns_own_checks(model):
    results = check_estimator(made(model))
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_fractional_weights_are_taken_or_refused_with_advice(model):
    X = small_counts() * 0.37
    if model in OF_WEIGHTS:
        assert made(model).fit(X).perplexity(X) < X.shape[1]
    else:
        with pytest.raises(ValueError, match="variational"):
            made(model).fit(X)


@pytest.mark.parametrize("model", [model for model in OF_WEIGHTS if model in ADMIXTURES], ids=str)
def test_a_score_halves_each_fractional_weight(model):
    X = small_counts() * 0.37
    model = made(model).fit(X)
    wanted = (X / 2 * np.log(model.transform(X / 2) @ model.topic_word_)).sum(axis=1)
    np.testing.assert_allclose(model.score_samples(X), wanted, rtol=1e-6)


def assert_valid(model, X):
    for table in (model.topic_word_, model.doc_topic_, model.transform(X)):
        np.testing.assert_allclose(table.sum(axis=1), 1, rtol=1e-6)
    assert np.isfinite([*model.history_["objective"], model.score(X)]).all()


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("n_topics", [1, 40])
@pytest.mark.parametrize("X", [[[1]], [[0, 0], [3, 0], [0, 0]], [[50_000, 1], [0, 2]]], ids=str)
def test_degenerate_problems_give_valid_models(model, X, n_topics):
    assert_valid(made(model, n_topics).fit(np.array(X)), np.array(X))


@pytest.mark.parametrize("model", OF_WEIGHTS, ids=str)
@pytest.mark.parametrize("scale", [1e-20, 1e-6, 1e5 + 0.5])
def test_tiny_and_huge_weights_give_valid_models(model, scale):
    assert_valid(made(model).fit(small_counts() * scale), small_counts() * scale)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("prior", [1e-14, 1e9])
def test_extreme_priors_give_valid_models(model, prior):
    assert_valid(
        made(model, doc_topic_prior=prior, topic_word_prior=prior).fit(small_counts()), small_counts()
    )


def test_a_stream_takes_new_words_and_mostly_learns_the_planted_topics():
    """Mean field has local optima, in which two topics are merged."""
    X, topics, _ = planted_corpus(3000, 150, [0.2] * 5, 0.05, 40)
    documents, worst_overlaps = as_tokens(X), []
    for seed in range(7):
        model = LDA(5, inference="online", random_state=seed)
        first_words = list(model.partial_fit(documents[:200]).vocabulary_)
        for start in range(200, 3000, 200):
            model.partial_fit(documents[start : start + 200])
        words = list(model.vocabulary_)
        assert len(words) > len(first_words)
        assert words[: len(first_words)] == first_words
        assert model.components_.sum() == pytest.approx(X.sum(), rel=1e-3)
        worst_overlaps.append(
            match_topics(topics[:, [int(w[1:]) for w in words]], model.topic_word_)[1].min()
        )
    assert np.median(worst_overlaps) > 0.9


@pytest.mark.parametrize("model", ONLINE, ids=str)
def test_a_saved_stream_goes_on_as_an_unbroken_one(model, tmp_path):
    first, second = np.split(small_counts(), 2)
    made(model).partial_fit(first).save(tmp_path / "model.fgm")
    resumed = fastgibbs.load(tmp_path / "model.fgm").partial_fit(0 * second).partial_fit(second)
    assert_same_fit(resumed, made(model).partial_fit(first).partial_fit(second))


@pytest.mark.parametrize("model", ONLINE, ids=str)
def test_a_stream_keeps_nothing_of_past_documents(model):
    X, model, sizes = np.tile(small_counts(), (10, 1)), made(model, 20), []
    tracemalloc.start()
    for _ in range(40):
        model.partial_fit(X)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[9] < 2 * model.doc_topic_.nbytes


def test_a_batch_method_does_not_stream():
    assert not hasattr(LDA(inference="em"), "partial_fit")
    assert not hasattr(UnigramMixture(), "partial_fit")
    with pytest.raises(ValueError, match="inference='collapsed' or 'online'"):
        LDA(inference="em").partial_fit(small_counts())
    with pytest.raises(ValueError, match="online"):
        made(LDA()).fit(small_counts()).set_params(inference="online").partial_fit(small_counts())


def test_a_stream_of_labels_keeps_its_classes():
    model = UnigramMixture(inference="online").partial_fit([["tea"], ["car"]], ["drink", "drive"])
    model.partial_fit([["bus", "car"], ["milk", "tea"]], ["drive", None])
    assert model.predict([["bus"], ["milk"]]).tolist() == ["drive", "drink"]
    with pytest.raises(ValueError, match="'sleep'"):
        model.partial_fit([["bed"]], ["sleep"])
