"""What HDP and InfiniteHMM do besides the common suite: find a number, grow, and say when they cannot."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import beta

import fastgibbs
from fastgibbs import HDP, BayesianHMM, InfiniteHMM, metrics
from fastgibbs._estimator.model import labels_of
from fastgibbs._system import memory
from fastgibbs.topics.hdp import search
from tests.cases import (
    CASES,
    as_tokens,
    assert_same_fit,
    planted_corpus,
    planted_sequences,
    small_documents,
    small_sentences,
)

BOTH = pytest.mark.parametrize("case", ["hdp", "infinite-hmm"], indirect=True)


@pytest.mark.parametrize("start", [1, 40])
def test_hdp_finds_planted_topics_from_too_few_or_too_many(start):
    X, topics, _ = planted_corpus(250, 200, [0.1] * 6, 0.05, 60)
    model = HDP(start, max_iter=330, random_state=0).fit(X)
    assert np.count_nonzero(model.doc_topic_.mean(axis=0) > 0.005) == 6
    assert metrics.match_topics(topics, model.topic_word_)[1].min() > 0.85
    assert model.doc_concentration_ == pytest.approx(0.6, rel=0.3)


def test_hdp_finds_topics_whose_documents_have_no_other():
    X = planted_corpus(150, 200, [0.002] * 6, 0.05, 40)[0]
    assert HDP(1, max_iter=330, random_state=0).fit(X).n_components_ == 6


@pytest.mark.parametrize(("length", "n_topics", "n_words"), [(10, 10, 500), (6, 5, 300)])
def test_hdp_finds_faint_topics_in_short_documents(length, n_topics, n_words):
    rng = np.random.default_rng(1)
    topics, shares = rng.dirichlet([0.05] * n_words, n_topics), rng.dirichlet([0.5] * n_topics, 2000)
    model = HDP(max_iter=300, burn_in=250, random_state=0).fit(rng.multinomial(length, shares @ topics))
    assert n_topics <= model.n_components_ <= n_topics + 2
    assert (np.sqrt(topics) @ np.sqrt(model.topic_word_).T).max(axis=1).min() > 0.8


def test_the_gain_of_two_topics_is_that_of_their_left_out_predictions():
    docs, words, doc_prior = [[0, 0, 1], [1, 2]], [[0, 1, 0], [2, 1]], np.array([0.7, 1.2])
    tokens = [(k, d, w) for k in (0, 1) for d, w in zip(docs[k], words[k], strict=True)]

    def chance(token, topics):
        others = [other[2] for other in tokens if other is not token and other[0] in topics]
        return (others.count(token[2]) + 0.1) / (len(others) + 0.3)

    def ratio(doc, share):
        own = [token for token in tokens if token[1] == doc]
        return np.prod(
            [(share * chance(t, [0]) + (1 - share) * chance(t, [1])) / chance(t, [0, 1]) for t in own]
        )

    gain = sum(np.log(beta(*doc_prior).expect(partial(ratio, doc))) for doc in range(3))
    arrays = ([np.array(one) for one in both] for both in (docs, words))
    assert search._gain_for_each_word(*arrays, doc_prior, np.full(3, 0.1)) == pytest.approx(
        gain / 2, rel=0.02
    )


def bursty_documents():
    """As in real text, a document repeats its words, so there is always one more topic to find."""
    rng = np.random.default_rng(0)
    means = rng.dirichlet([0.1] * 10, 200) @ rng.dirichlet([0.05] * 300, 10)
    return np.array([rng.multinomial(50, rng.dirichlet(20 * mean + 1e-3)) for mean in means])


def test_hdp_keeps_its_number_of_topics_in_a_longer_run():
    model = HDP(random_state=0).fit(X := bursty_documents())
    longer = HDP(max_iter=3 * model.n_iter_, random_state=0).fit(X)
    assert model.converged_
    assert model.n_components_ == pytest.approx(longer.n_components_, rel=0.2)


@BOTH
def test_a_longer_burn_in_has_the_same_search(case):
    sizes = [case.fit(max_iter=400, burn_in=n).history_["n_components"] for n in (400, 1200)]
    np.testing.assert_array_equal(*sizes)


def test_the_infinite_hmm_finds_states_in_short_sequences():
    rng = np.random.default_rng(0)
    words, states = planted_sequences(1500, rng.dirichlet([0.3] * 5, 6), rng.dirichlet([0.1] * 60, 5), 3)
    assert metrics.many_to_one_accuracy(states, InfiniteHMM(random_state=0).fit_predict(words)) > 0.7


@pytest.mark.parametrize("prior_update", ["auto", "sample"])
def test_hdps_intervals_come_from_the_sweeps_that_it_averaged(prior_update, tmp_path):
    """With a high concentration, some of the fitted topics are born after averaging has begun."""
    X = bursty_documents()
    model = HDP(concentration=5, prior_update=prior_update, max_iter=120, burn_in=60, random_state=0).fit(X)
    model.save(tmp_path / "model.fgm")
    model, own = fastgibbs.load(tmp_path / "model.fgm"), model.doc_topic_.mean(axis=0)
    _, low, high = model.posterior(X, 59, 1).prevalence(level=0.95)
    assert np.mean((low <= own) & (own <= high)) > 0.9
    *_, last = model._sample_more(X, 59, 1, replays=True)[1]
    np.testing.assert_array_equal(labels_of(last), model.assignments_)


def test_hdp_merges_copies_that_share_no_document():
    rng = np.random.default_rng(0)
    documents = [[f"{d % 4}-{word}" for word in rng.integers(10, size=25)] for d in range(40)]
    assert HDP(max_iter=300, random_state=1).fit(documents).n_components_ == 4


@pytest.mark.parametrize("start", [2, 20])
def test_the_infinite_hmm_finds_planted_states_from_too_few_or_too_many(start):
    transitions = np.vstack([0.1 / 3 + 0.9 * np.roll(np.eye(3), 1, axis=1), [1 / 3] * 3])
    words, states = planted_sequences(120, transitions, 0.1 / 9 + 0.3 * np.eye(3).repeat(3, axis=1), 30)
    model = InfiniteHMM(start, max_iter=330, random_state=0)
    assert metrics.one_to_one_accuracy(states[:80], model.fit_predict(words[:80])) > 0.95
    # On 2,500 tokens, the posterior often has one more state with a few of the odd ones.
    assert np.count_nonzero(np.bincount(model.assignments_) > 120) == 3
    told = BayesianHMM(3, random_state=0).fit(words[:80])
    assert model.score(words[80:]) > 1.01 * told.score(words[80:])


def test_stickiness_is_learnt_from_long_stays_and_stays_off_at_0():
    transitions = np.vstack([0.01 + 0.96 * np.eye(4), [0.25] * 4])
    words = planted_sequences(10, transitions, 0.025 + 0.4 * np.eye(4).repeat(2, axis=1), 200)[0]
    model = InfiniteHMM(4, stickiness=10, max_iter=300, random_state=0).fit(words)
    assert model.stickiness_ > 20 > 2 * model.transition_concentration_
    assert InfiniteHMM(max_iter=9).fit(words).stickiness_ == 0


@BOTH
def test_the_tables_hold_the_components_in_use_the_largest_first(case):
    model = case.fit(burn_in=26)
    sizes = np.bincount(model.assignments_)
    tables = [getattr(model, name, None) for name in ("topic_word_", "emissionprob_", "transmat_")]
    assert len(sizes) == model.n_components_ == model.history_["n_components"][-1] == len(model.weights_)
    assert sizes[-1] > 0
    assert (np.diff(sizes) <= 0).all()
    for table in (table for table in tables if table is not None):
        np.testing.assert_allclose(table.sum(axis=1), np.ones(len(sizes)))


@BOTH
def test_resuming_among_splits_and_merges_equals_an_unbroken_run(case, tmp_path):
    schedule = {"max_iter": 95, "burn_in": 85}
    unbroken = case.fit(**schedule)
    case.fit(**schedule, callbacks=lambda _, n: n == 30).save(tmp_path / "model.fgm")
    assert_same_fit(unbroken, case.train(fastgibbs.load(tmp_path / "model.fgm", warm_start=True, n_jobs=2)))
    sizes = unbroken.history_["n_components"]
    assert sizes[3] > sizes[-2]  # they merged after sweep 30


@BOTH
def test_a_limit_that_binds_warns_and_holds(case):
    with pytest.warns(UserWarning, match="max_components=2 turned new"):
        model = case.fit(max_components=2, concentration=50.0, prior_update="fixed")
    assert model.history_["n_components"].max() == 2


@BOTH
def test_growing_past_the_memory_is_refused(case, monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 1e6)
    with pytest.raises(MemoryError, match=r"Growing to .* Lower max_components"):
        case.fit(concentration=1e3, prior_update="fixed")


@BOTH
@pytest.mark.parametrize(
    "params",
    [{"n_components": 0}, {"max_components": 10**6}, {"concentration": np.nan}, {"prior_update": "guess"}],
    ids=str,
)
def test_a_wrong_parameter_is_named(case, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        case.fit(**params)


@pytest.mark.parametrize("model", [HDP, InfiniteHMM])
@pytest.mark.parametrize("items", [[["a"]], [["a"] * 50, []], [["a", "b"], ["c"]]], ids=len)
def test_tiny_inputs_give_valid_models(model, items):
    fitted = model(max_iter=75, random_state=0).fit(items)
    np.testing.assert_allclose(np.vstack(fitted.transform(items)).sum(axis=1), 1, rtol=1e-5)


def test_a_topic_is_averaged_over_the_sweeps_that_it_has_lived():
    states, documents = [], small_documents()

    def keep(model, iteration):
        state = model._fit.run.chain.state
        states.append(state["ids"][state["assignments"]])

    model = CASES["hdp"].fit(callbacks=keep, prior_update="fixed", concentration=20, doc_concentration=20)
    words, lifetimes = [model.vocabulary_[word] for words in documents for word in words], set()
    for topic, table in enumerate(model.topic_word_):
        own = states[-1][model.assignments_ == topic][0]
        lived = [np.bincount(words, labels == own) for labels in states[12:] if own in labels]
        lifetimes.add(len(lived))
        counts = np.mean(lived, axis=0) + 0.01
        np.testing.assert_allclose(table, counts / counts.sum())
    assert {1, 15} <= lifetimes


def test_the_diagnostics_and_the_report_work_on_hdp(tmp_path):
    documents = as_tokens(planted_corpus(80, 60, [0.1] * 3, 0.05, 40)[0])
    chains = fastgibbs.run_chains(HDP(concentration=3, max_iter=90, random_state=2), documents, n_chains=3)
    model = chains.models[0]
    assert len({other.n_components_ for other in chains.models}) > 1
    assert chains.traces["n_components"].shape == (3, 53)
    assert chains.stability[0] > 0.5
    assert "topics come back" in chains.summary()
    interval = model.posterior(documents, 30, 1).prevalence()
    np.testing.assert_allclose(interval.mean, model.doc_topic_.mean(axis=0), atol=0.08)
    assert (interval.low <= interval.high).all()
    assert len(model.coherence(documents)) == model.n_components_
    fastgibbs.write_report(model, documents, tmp_path / "report.html")
    assert model.top_words(1)[0][0] in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="finds its own number"):
        fastgibbs.choose_n_topics(documents, estimator=HDP())


def test_the_infinite_hmm_takes_held_out_data_but_no_labels():
    sentences = small_sentences()
    model = InfiniteHMM(max_iter=9, n_init=3, random_state=0).fit(sentences[:40], X_val=sentences[40:])
    assert model._fit.run.chain.validation == pytest.approx(model.score(sentences[40:]))
    with pytest.raises(ValueError, match="takes no labels"):
        model.fit(sentences, [["A"] * len(words) for words in sentences])
