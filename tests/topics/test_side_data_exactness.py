"""The samplers for labels, times, embeddings and covariates, against enumeration or by Geweke's test."""

import numpy as np
import pytest
from scipy import stats

from fastgibbs import DynamicTopics, EmbeddedTopics, LabeledLDA
from fastgibbs._inference import dirichlet
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._collapsed.layers import LayeredView, Places
from fastgibbs.topics.embedded import sampler as embedded
from fastgibbs.topics.labeled import sampler as labeled
from fastgibbs.topics.structural import sampler as structural
from tests.cases import small_counts
from tests.misfit import misfit, on_every_set
from tests.reference import extensions as reference
from tests.topics.test_extensions_exactness import ALPHA, BETA, DOCS, OFFSETS, sampler_input, states_of


def labeled_misfit(n_blocks):
    """The third document's labels are not known, and the fourth has none."""
    X, alpha = np.array([[1, 1], [1, 0], [0, 2], [1, 0]]), np.array([0.4, 1.1, 0.7])
    model = LabeledLDA(
        3, doc_topic_prior=alpha, topic_word_prior=BETA, prior_update="fixed", n_blocks=n_blocks
    )
    y = [["a", "b"], ["b"], None, []]
    states = model.set_params(max_iter=10, random_state=0).fit(X, y).sample_posterior(X, 2500, 3, y=y)
    priors = alpha * [[1, 1, 1], [0, 1, 1], [1 / 3, 2 / 3, 1], [0, 0, 1]]
    return misfit(states, *reference.enumerate_labeled(X, priors, BETA))


@pytest.mark.parametrize("n_blocks", [1, 2])
def test_labeled_topics_match_the_enumerated_posterior(n_blocks):
    assert labeled_misfit(n_blocks) < 1


def test_the_check_notices_unknown_labels_that_weigh_as_known_ones(monkeypatch):
    weights = labeled.label_weights
    monkeypatch.setattr(labeled, "label_weights", lambda *given: np.ceil(weights(*given)))
    assert labeled_misfit(2) > 1


def dynamic_misfit(n_blocks, last_time):
    """The second document lies a quarter of the way between the two knots. One without a time has a third."""
    X, times = np.array([[1, 0], [1, 0], [0, 1]]), [0, 1, 4]
    if last_time is None:
        X, times = np.array([[1, 0], [0, 1], [1, 0]]), [0, 4, None]
    places = np.array([2 if time is None else time / 4 for time in times])

    def draw():
        model = DynamicTopics(2, n_knots=2, n_blocks=n_blocks)
        return states_of(model, X, ["assignments", "layers"], 4000, times=times)

    return misfit(on_every_set(draw), *reference.enumerate_layers(X, places, ALPHA, BETA))


@pytest.mark.parametrize(("n_blocks", "last_time"), [(1, 4), (2, 4), (2, None)])
def test_drifting_topics_match_the_enumerated_posterior(n_blocks, last_time):
    assert dynamic_misfit(n_blocks, last_time) < 1


def test_the_check_notices_local_words_that_are_counted_as_shared(monkeypatch):
    counted = LayeredView._shared_and_local
    monkeypatch.setattr(LayeredView, "_shared_and_local", lambda view, state: counted(view, state)[::-1])
    assert dynamic_misfit(2, 4) > 1


def test_the_objective_of_drifting_topics_is_their_log_joint():
    X, times = small_counts(), np.arange(60) % 9
    model = DynamicTopics(2, n_knots=3, doc_topic_prior=ALPHA, topic_word_prior=BETA, prior_update="fixed")
    state = model.set_params(max_iter=20, n_blocks=3, random_state=0).fit(X, times=times)._fit.shown.state
    expected = reference.layered_log_joint(X, times / 4, state["assignments"], state["layers"], ALPHA, BETA)
    assert model.history_["objective"][-1] == pytest.approx(expected, rel=1e-9)


def test_a_word_and_a_document_of_over_65535_tokens_keep_their_counts():
    X = np.array([[70_000, 5, 0], [3, 0, 40], [9, 9, 9]])
    model = DynamicTopics(2, n_knots=2, doc_topic_prior=ALPHA, topic_word_prior=BETA, prior_update="fixed")
    state = model.set_params(max_iter=10, random_state=0).fit(X, times=[0, 1, 4])._fit.shown.state
    expected = reference.layered_log_joint(
        X, np.array([0, 0.25, 1]), state["assignments"], state["layers"], ALPHA, BETA
    )
    assert model.history_["objective"][-1] == pytest.approx(expected, rel=1e-9)


def embedded_misfit():
    X, points = np.array([[2, 0], [1, 1], [0, 1], [0, 0]]), np.array([[1, 2.0], [2, -1], [-1, 1], [-2, -2]])
    model = EmbeddedTopics(2, n_neighbors=0, embedding_weight=1.5)
    states = list(states_of(model, X, ["assignments"], 3000, embeddings=points))
    job = model._sample_more(X, 0, 1, embeddings=points)[0]
    variance = job.setup.inference.make(job)._variance
    return misfit(states, *reference.enumerate_embedded(X, points, variance, ALPHA, BETA))


def test_embedded_topics_match_the_enumerated_posterior():
    assert embedded_misfit() < 1


def test_the_check_notices_centres_that_are_not_drawn(monkeypatch):
    def at_their_means(method, state, points, posterior=embedded.CollapsedEmbedded._centre_posterior):
        return [1e9 * part for part in posterior(method, state, points)]

    monkeypatch.setattr(embedded.CollapsedEmbedded, "_centre_posterior", at_their_means)
    assert embedded_misfit() > 1


# The kinds of the four documents of Geweke's test: the first and the last share one.
DESIGN = np.array([[1, -1.0, 0], [1, 1, 1], [1, 0.5, -1]])
KINDS = np.array([0, 1, 2, 0])
PLACES = np.array([0, 0, 1, 1])


def draw_structure(rng):
    variance = structural.VARIANCE_SCALE / rng.gamma(structural.VARIANCE_SHAPE, size=1)
    coefs = rng.normal(0, np.sqrt([structural.INTERCEPT_VARIANCE, *variance, *variance]), (3, 3)).T
    coefs[0] += structural.INTERCEPT_MEAN
    priors, topics = structural.priors_of(DESIGN @ coefs)[KINDS], []
    for doc in DOCS:  # by Polya's urn, as a Dirichlet draw would underflow
        topics.append(rng.choice(3, p=priors[doc] / priors[doc].sum()))
        priors[doc, topics[-1]] += 1
    layers = rng.random(len(DOCS)) < rng.random(3)[topics]
    return {
        "assignments": np.array(topics),
        "coefs": coefs,
        "variances": variance,
        "layers": layers.astype(int),
    }


def measure_structure(state):
    logits, topics = np.tanh(DESIGN @ state["coefs"] / 4)[KINDS], state["assignments"]
    own, n_distinct = logits[DOCS, topics], len(set(topics[3:]))
    spreads = np.tanh(np.square(state["coefs"][1:]).mean() / state["variances"][0])
    return [
        *own[[0, 2, 3]],
        logits.mean(),
        (logits**2).mean(),
        n_distinct * logits[3].max(),
        spreads,
        np.log(state["variances"][0]),
        state["layers"].var(),
    ]


def structural_score(has_content, n_chains=300, n_steps=8):
    """The largest z-score of Geweke's test, as in test_extensions_exactness.py."""
    rng, means = np.random.default_rng(0), []
    places = Places.between(PLACES, np.arange(2.0)) if has_content else None
    for seed in range(n_chains):
        arrays = draw_structure(rng) | {"doc_topic_scales": np.ones(1), "topic_word_scales": np.ones(1)}
        measures = []
        for step in range(n_steps):
            tables = arrays["layers"] * (1 + PLACES[DOCS]) * has_content
            words = rng.random(len(DOCS)) < rng.beta(BETA, BETA, (3, 3))[tables, arrays["assignments"]]
            given = sampler_input(arrays["assignments"], rng)._replace(
                corpus=Corpus(words.astype(np.int32), OFFSETS, 2)
            )
            method = structural.CollapsedStructural(
                given._replace(doc_prior=np.array(0.1)), DESIGN, KINDS, [2], places
            )
            state = method.restore(arrays)
            method.step(state, Step(seed, 0, step * structural.DRAW_EVERY + 1))
            measures.append(measure_structure(arrays := arrays | method.export(state)))
        means.append(np.mean(measures, axis=0))
    direct = [measure_structure(draw_structure(rng)) for _ in range(3000)]
    return np.abs(stats.ttest_ind(means, direct, equal_var=False).statistic).max()


@pytest.mark.parametrize("has_content", [False, True])
def test_structural_topics_pass_gewekes_test(has_content):
    assert structural_score(has_content) < 4


def test_gewekes_test_notices_a_table_for_each_token(monkeypatch):
    monkeypatch.setattr(dirichlet, "draw_tables", lambda priors, counts, repeats, key: counts)
    assert structural_score(False, n_chains=700) > 4


@pytest.mark.parametrize(("tables", "exposure"), [(0, 3.0), (2, 0.01), (5000, 900.0)])
def test_a_coefficient_has_its_exact_conditional(tables, exposure):
    """Against quadrature, from a start that may be far in the tail. Each topic is a chain of its own."""
    n_chains, rng = 3000, np.random.default_rng(0)
    regression = structural.PoissonRegression(
        np.ones((1, 1)), np.full((1, n_chains), tables), np.array([exposure]), np.array([4.0])
    )
    coefs = np.full((1, n_chains), structural.INTERCEPT_MEAN)
    for _ in range(60):
        coefs = regression.draw(coefs, rng)
    x = np.linspace(-15, 12, 200_001)
    logs = tables * x - exposure * np.exp(x) - (x - structural.INTERCEPT_MEAN) ** 2 / 8
    sums = np.exp(logs - logs.max()).cumsum()
    assert stats.kstest(coefs[0], lambda at: np.interp(at, x, sums / sums[-1])).pvalue > 1e-4
