"""The extensions' samplers against enumeration or, with continuous variables, Geweke's test."""

from functools import cache

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import softmax

from fastgibbs import AuthorTopic, CommentLDA, CorrelatedTopics, LinkLDA
from fastgibbs._inference.dirichlet import Scaling
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._collapsed.count_rows import CountRows
from fastgibbs.topics._collapsed.partition import Grouping
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput
from fastgibbs.topics._collapsed.view import View
from fastgibbs.topics.author import inference
from fastgibbs.topics.correlated import logistic_normal
from fastgibbs.topics.correlated.inference import CollapsedCorrelated
from fastgibbs.topics.supervised import sampler
from fastgibbs.topics.supervised.sampler import DRAW_EVERY, CollapsedSupervised
from tests.cases import planted_corpus
from tests.misfit import misfit
from tests.reference import extensions as reference
from tests.reference import lda as lda_reference

ALPHA, BETA = np.array([0.4, 1.1]), 0.5
FIXED = {
    "doc_topic_prior": ALPHA,
    "topic_word_prior": BETA,
    "prior_update": "fixed",
    "inference": "collapsed",
}


def states_of(model, X, names, n_samples=1500, **side):
    model.set_params(max_iter=10, random_state=0, **FIXED).fit(X, **side)
    for state in model._sample_more(X, n_samples, 3, **side)[1]:
        yield np.concatenate([np.atleast_2d(state[name])[0] for name in names]).astype(np.int32)


def link_misfit(n_blocks):
    X, links = np.array([[1, 1], [0, 1], [0, 0]]), np.array([[0, 1], [0, 0], [1, 1]])
    model = LinkLDA(2, topic_link_prior=0.3, n_blocks=n_blocks)
    states = states_of(model, X, ["assignments", "topic_link_assignments"], links=[["b"], [], ["a", "b"]])
    return misfit(states, *reference.enumerate_views([(X, BETA), (links, 0.3)], 2, ALPHA))


def comment_misfit():
    """The commenters have fewer blocks than the words."""
    X, words, people = np.array([[1, 0], [0, 1]]), np.array([[1, 1], [0, 0]]), np.array([[1], [1]])
    model = CommentLDA(2, topic_comment_word_prior=0.2, topic_commenter_prior=0.8, n_blocks=2)
    names = ["assignments", "topic_comment_word_assignments", "topic_commenter_assignments"]
    states = states_of(model, X, names, comments=[[["a", "b"]], [[]]], commenters=[["Ada"], ["Ada"]])
    return misfit(states, *reference.enumerate_views([(X, BETA), (words, 0.2), (people, 0.8)], 2, ALPHA))


def test_links_and_comments_match_the_enumerated_posterior(kernel):
    assert max(link_misfit(1 if kernel == "many-by-document" else 2), comment_misfit()) < 1


def test_the_check_notices_a_view_that_ignores_the_others_counts(monkeypatch):
    def count(view, topics, scales, doc_rows, arrays, count=View.count):
        own = type(doc_rows).empty(Grouping(None, doc_rows.lengths, doc_rows.bounds), 16, 0)
        return count(view, topics, scales, own if view.number else doc_rows, arrays)

    monkeypatch.setattr(View, "count", count)
    assert min(link_misfit(2), comment_misfit()) > 1


AUTHORED = np.array([[2, 0], [0, 1], [0, 1]])


def author_misfit(n_blocks):
    model, names = AuthorTopic(2, n_blocks=n_blocks), ["assignments", "doc_topic_counts"]
    states = states_of(model, AUTHORED, names, 2500, authors=[["a", "b", "c"], ["a"], []])
    return misfit(states, *reference.enumerate_authors(AUTHORED, [[0, 1, 2], [0], [3]], 2, ALPHA, BETA))


def test_authors_match_the_enumerated_posterior():
    """On one instruction set: the common suite shows that the others give the same bits."""
    assert author_misfit(2) < 1


@pytest.mark.parametrize("n_tokens", [1, 64, 65, 1000])
def test_many_tokens_are_shared_out_by_the_multinomial(n_tokens):
    odds, n = np.array([0.3, 0, 0.05, 0.5, 0.15]), 20_000
    out, names = np.zeros((5, n), np.int32), np.arange(5, dtype=np.int32)
    given = np.full((1, n), float(n_tokens)), np.array([0, 5]), names, np.outer(odds, np.full(n, 0.1))
    inference.authors.share_out(*given, 0, out, 0, 1)
    assert (out.sum(axis=0) == n_tokens).all()
    for counts, chance in zip(out, odds, strict=True):
        seen = np.bincount(counts, minlength=n_tokens + 1).cumsum() / n
        assert np.abs(seen - stats.binom.cdf(np.arange(n_tokens + 1), n_tokens, chance)).max() < 2.2 / n**0.5


def test_the_check_notices_tokens_shared_out_evenly(monkeypatch):
    def share_out(counts, offsets, names, mixtures, *others, share_out=inference.authors.share_out):
        share_out(counts, offsets, names, np.ones_like(mixtures), *others)

    monkeypatch.setattr(inference.authors, "share_out", share_out)
    assert author_misfit(2) > 1


# Geweke (2004): alternate the sampler with redrawing the data given its state. If it is right, the state
# keeps its prior, which direct draws give too. The first document has no response, and the second no token.
OFFSETS, LABELLED, N_WORDS = np.array([0, 2, 2, 3, 6]), np.array([2, 3]), 2
DOCS = np.repeat(np.arange(4), np.diff(OFFSETS))
COEF_SCALE, PRIOR = 2.0, np.array([0.4, 1.1, 0.7])


def sampler_input(topics, rng):
    words = (rng.random(len(topics)) < rng.beta(BETA, BETA, 3)[topics]).astype(np.int32)
    schedule, scalings = Schedule(0, 1, 2, 0, 1, 0, (1, 1), "fixed"), [Scaling.fixed()] * 2
    return SamplerInput(
        Corpus(words, OFFSETS, N_WORDS), 3, PRIOR, np.array(BETA), scalings, schedule, Workers(1)
    )


def shares_of(state):
    counts = np.zeros((4, 3))
    np.add.at(counts, (DOCS, state["assignments"]), 1)
    return counts / np.maximum(np.diff(OFFSETS), 1)[:, None]


def draw_topics(mixtures, rng):
    return rng.multinomial(1, mixtures[DOCS]).argmax(axis=1)


class Regression:
    n_outputs = 1

    def draw_state(self, rng):
        return {
            "assignments": draw_topics(rng.dirichlet(PRIOR, 4), rng),
            "coefs": rng.normal(0, COEF_SCALE, (3, self.n_outputs)),
            "noise": sampler.NOISE_SCALE / rng.gamma(sampler.NOISE_SHAPE, size=1),
            "step_size": np.full(1, 0.4),
        }

    def draw_data(self, state, rng):
        return rng.normal(self.scores(state)[:, 0], np.sqrt(state["noise"]))

    def method(self, state, y, rng):
        return CollapsedSupervised(self.family(y), LABELLED, sampler_input(state["assignments"], rng))

    def family(self, y):
        return sampler.Numbers(y, COEF_SCALE)

    def scores(self, state):
        return shares_of(state)[LABELLED] @ state["coefs"]

    def fit(self, state, y):
        squares = (self.scores(state)[:, 0] - y) ** 2
        return [*np.log(squares / state["noise"]), np.log(state["noise"][0])]

    def measure(self, state, y):
        shares = shares_of(state)
        return [
            *self.fit(state, y),
            *(state["coefs"][:, 0] ** 2),
            *shares[0],
            *shares[3],
            (shares[3] ** 2).sum(),
        ]


class Classification(Regression):
    n_outputs = 18  # more than one vector

    def draw_data(self, state, rng):
        return rng.multinomial(1, softmax(self.scores(state), axis=1)).argmax(axis=1).astype(np.int32)

    def family(self, y):
        return sampler.Classes(y, self.n_outputs, COEF_SCALE)

    def fit(self, state, y):
        return [*np.log(softmax(self.scores(state), axis=1)[[0, 1], y]), np.square(state["coefs"]).mean()]


class Correlation:
    def draw_state(self, rng):
        n = logistic_normal.PRIOR_DOCUMENTS
        covariance = stats.invwishart.rvs(
            3 + n, n * logistic_normal.PRIOR_VARIANCE * np.eye(2), random_state=rng
        )
        mean, *offsets = rng.standard_normal((5, 2)) @ np.linalg.cholesky(covariance).T @ linalg.helmert(3)
        return {"assignments": draw_topics(softmax(mean + offsets, axis=1), rng), "logits": mean + offsets}

    def draw_data(self, state, rng):
        return None

    def method(self, state, y, rng):
        return CollapsedCorrelated(sampler_input(state["assignments"], rng))

    def measure(self, state, y):
        logits, shares = state["logits"], shares_of(state)
        distributes = (logits - logits.mean(axis=0)) ** 2
        return [*(logits**2).mean(1), *distributes.mean(1), (logits * shares).sum(), (shares[3] ** 2).sum()]


PROBLEMS = {"regression": Regression(), "classification": Classification(), "correlation": Correlation()}


@cache
def direct_draws(name, n_draws):
    problem, rng = PROBLEMS[name], np.random.default_rng(1)
    states = [problem.draw_state(rng) for _ in range(n_draws)]
    return states, np.array([problem.measure(state, problem.draw_data(state, rng)) for state in states])


def geweke_score(name, n_chains=300, n_steps=4):
    """The largest z-score. Short chains, each from a draw of the prior, are independent however they mix."""
    problem, rng, means = PROBLEMS[name], np.random.default_rng(0), []
    starts, direct = direct_draws(name, 3000)
    for seed, start in enumerate(starts[:n_chains]):
        arrays, measures = start | {"doc_topic_scales": np.ones(1), "topic_word_scales": np.ones(1)}, []
        for step in range(1, n_steps + 1):
            y = problem.draw_data(arrays, rng)
            method = problem.method(arrays, y, rng)
            state = method.restore(arrays)
            for iteration in (step * DRAW_EVERY, step * DRAW_EVERY + 1):
                method.step(state, Step(seed, 0, iteration))
            measures.append(problem.measure(arrays := method.export(state), y))
        means.append(np.mean(measures, axis=0))
    return np.abs(stats.ttest_ind(means, direct[n_chains:], equal_var=False).statistic).max()


@pytest.mark.parametrize("name", PROBLEMS)
def test_gewekes_test_passes(name):
    assert geweke_score(name) < 4


@pytest.mark.parametrize("kernel", ["many-by-word"], indirect=True)
def test_responses_are_right_in_the_kernel_for_many_topics(kernel):
    assert geweke_score("regression") < 4


# With close coefficients and an unlikely class, the bound that spares the softmax is nearly tight.
@pytest.mark.parametrize(
    "coefs", [[[0, 0], [9, 0], [5, 0]], [[6, 1], [7, -1], [7, 0.5]]], ids=["far", "close"]
)
def test_topics_match_the_enumerated_posterior_given_a_class_and_its_coefficients(coefs):
    counts, coefs = np.array([[2, 2]]), np.array(coefs, float)
    corpus = Corpus(np.array([0, 0, 1, 1], np.int32), np.array([0, 4]), 2)
    family = sampler.Classes(np.ones(1, np.int32), 2, COEF_SCALE)
    given = sampler_input(np.zeros(1, int), np.random.default_rng(0))._replace(corpus=corpus)
    method = CollapsedSupervised(family, np.zeros(1, np.intp), given)
    state, samples = method.init(Step(0, 0, 0)), []
    state.more["coefs"] = coefs
    for sweep in range(18_000):
        method.step(state, Step(0, 0, sweep * DRAW_EVERY))
        samples.append(method.export(state)["assignments"])
    states, chances = lda_reference.enumerate_posterior(counts, 3, PRIOR, BETA)
    chances *= softmax(coefs[states].mean(axis=1), axis=1)[:, 1]
    assert misfit(samples[::3], states, chances / chances.sum()) < 1


@pytest.mark.parametrize("name", ["regression", "classification"])
def test_gewekes_test_notices_topics_that_ignore_the_response(name, monkeypatch):
    monkeypatch.setattr(CollapsedSupervised, "_sweep", lambda *a, responses: CollapsedLDA._sweep(*a))
    assert geweke_score(name) > 4


def test_gewekes_test_notices_a_prior_that_is_not_drawn(monkeypatch):
    monkeypatch.setattr(logistic_normal.NormalPosterior, "draw", lambda posterior, rng: posterior.expected())
    assert geweke_score("correlation") > 4


@pytest.mark.parametrize(
    ("count", "other", "precision"),
    [(0, 0, 0.1), (0, 9, 0.03), (1, 9, 4.0), (7, 9, 0.3), (0, 500, 50.0), (10**8, 10**8 + 10**4, 0.3)],
)
def test_a_logit_has_its_exact_conditional(count, other, precision):
    """Against quadrature, from a start far in the tail. With two topics, the logits are x and -x."""
    prior = logistic_normal.Normal(np.array([1.0, -1.0]), precision * np.array([[1, -1], [-1, 1.0]]))
    places, lengths = np.arange(20_001, dtype=np.int32)[::-1].copy(), np.full(20_001, count + other, np.int32)
    logits, mixtures = np.tile([-30.0, 30.0], (len(places), 1)), np.zeros((len(places), 16), np.float32)
    rows = CountRows.empty(Grouping(None, lengths, [0, len(places)]), 16, False)
    rows.cells.view(np.int32 if rows.has_wide else np.uint16).reshape(-1, 16)[:, :2] = count, other
    for key in range(60):
        prior.sample(rows, places, key, logits, mixtures, Workers(1))
    x = np.linspace(-15, 15, 300_001) / (1 + min(count, other)) ** 0.4
    tokens = (count - other) * x - (count + other) * np.logaddexp(x, -x)
    density = softmax(tokens - 2 * precision * (x - 1) ** 2)
    assert stats.kstest(logits[:, 0], lambda at: np.interp(at, x, density.cumsum())).pvalue > 1e-4
    np.testing.assert_allclose(mixtures[places, :2], softmax(logits, axis=1), rtol=1e-5)


@pytest.mark.parametrize("n_topics", [2, 7])
def test_the_objectives_of_the_optimisers_never_fall(n_topics):
    X = planted_corpus(80, 50, [0.3] * 4, 0.1, 25)[0]
    authors = [[n % 7, n % 11][: n % 3] for n in range(80)]
    for model in (
        CorrelatedTopics(n_topics, inference="variational", tol=0, random_state=0).fit(X),
        AuthorTopic(n_topics, tol=0, random_state=0).fit(X, authors=authors),
    ):
        objective = model.history_["objective"]
        assert np.diff(objective).min() > -1e-6 * abs(objective[-1])
        assert objective[-1] > objective[0] + 1
