"""The online start, and the one answer that a fit gives."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import fastgibbs
from fastgibbs import LDA, tables
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.metrics import match_topics
from fastgibbs.topics._shared import start
from tests.cases import planted_corpus, small_counts


def started(X, n_topics, seed=0, n_jobs=1):
    with Workers(n_jobs) as workers:
        found = start.OnlineStart(csr_array(X), n_topics, np.array(0.01), Step(seed, 0, 0), workers)
        doc_counts = found.doc_counts()
        return found.word_counts(), doc_counts


def n_recovered(fit):
    corpora = (planted_corpus(1000, 600, [0.1] * 15, 0.05, 60, seed) for seed in range(6))
    return sum(match_topics(topics, fit(X))[1].min() > 0.75 for X, topics, _ in corpora)


def test_spare_topics_are_what_finds_every_planted_one(monkeypatch):
    def topics_of(X):
        counts = started(X, 15)[0].T
        return counts / counts.sum(axis=1, keepdims=True)

    assert (with_spares := n_recovered(topics_of)) >= 5
    monkeypatch.setattr(start, "SPARE_TOPICS", 0)
    assert n_recovered(topics_of) < with_spares


def test_a_rare_topic_is_seldom_merged_away():
    corpora = (planted_corpus(1000, 600, np.geomspace(0.03, 0.5, 8), 0.05, 80, seed) for seed in range(6))
    found = [(topics, started(X, 8)[0].T) for X, topics, _ in corpora]
    worst = [match_topics(topics, one / one.sum(axis=1, keepdims=True))[1].min() for topics, one in found]
    assert np.count_nonzero(np.array(worst) > 0.7) >= 4


def test_mean_field_finds_them_too():
    assert n_recovered(lambda X: LDA(15, inference="variational", random_state=1).fit(X).topic_word_) == 6


@pytest.mark.parametrize("scale", [1, 1e-9, 1e12])
def test_the_counts_add_up_on_any_scale_and_threads(scale, monkeypatch):
    monkeypatch.setattr(start, "MOST_ENTRIES", 9000)  # so that the topics come from a sample
    monkeypatch.setattr(start, "RUN_CELLS", 9000)
    X = planted_corpus(700, 900, [0.2] * 4, 0.5, 40)[0] * float(scale)
    X[5], X[6] = 0, scale  # an empty document, and one of more entries than the kernel sums at once
    word_counts, doc_counts = started(X, 4)
    np.testing.assert_allclose(doc_counts.sum(axis=1), X.sum(axis=1), rtol=1e-4)
    assert word_counts.sum() == pytest.approx(X.sum(), rel=1e-3)
    assert all(map(np.array_equal, (word_counts, doc_counts), started(X, 4, n_jobs=3)))


def test_the_sampler_starts_online_unless_it_is_the_textbook_one():
    X, topics, _ = planted_corpus(500, 200, [0.1] * 5, 0.05, 50)

    def is_found(**params):
        return (
            match_topics(topics, LDA(5, max_iter=1, random_state=0, **params).fit(X).topic_word_)[1].min()
            > 0.8
        )

    assert is_found()
    assert is_found(prior_update="fixed", init="online")
    assert not is_found(prior_update="fixed")
    assert not is_found(init="random")


@pytest.mark.parametrize("inference", ["collapsed", "uncollapsed"])
def test_the_posterior_repeats_the_sweeps_that_were_averaged(inference, tmp_path):
    model = LDA(4, inference=inference, max_iter=61, burn_in=20, thin=1, random_state=0)
    states = {}
    model.set_params(callbacks=lambda fit, n: states.update({n: fit.assignments_})).fit(small_counts())
    model.save(tmp_path / "model.fgm")
    for one in (model, fastgibbs.load(tmp_path / "model.fgm")):
        drawn = one.posterior(small_counts(), n_samples=40, thin=1)._topics
        assert np.array_equal(drawn, [states[n] for n in range(22, 62)])


def test_tables_show_the_models_own_shares_of_its_own_documents(tmp_path):
    X, names = small_counts(), [f"topic_{k}" for k in range(4)]
    (model := LDA(4, max_iter=60, random_state=0).fit(X)).save(tmp_path / "model.fgm")
    for one in (model, fastgibbs.load(tmp_path / "model.fgm")):
        assert np.array_equal(tables.documents(one, X)[names], model.doc_topic_)
        assert np.array_equal(tables.documents(one, X[::-1])[names], model.transform(X[::-1]))
