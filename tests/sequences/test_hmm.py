"""What each of the HMM's methods learns, and what a fitted model says."""

import os
from copy import deepcopy

import numpy as np
import pytest
from scipy.special import digamma
from sklearn.model_selection import GridSearchCV

import fastgibbs
from benchmarks.corpora import tagged_sentences
from fastgibbs import BayesianHMM
from fastgibbs.metrics import many_to_one_accuracy, one_to_one_accuracy
from fastgibbs.sequences.hmm.model import INFERENCES
from tests import SAVED
from tests.cases import (
    SMALL_DICTIONARY,
    as_numbers,
    assert_same_fit,
    planted_sequences,
    point_objective,
    recount_hmm,
    small_sentences,
)
from tests.reference import hmm as reference

# Three states that mostly take turns, each with four words of its own and a little of the others'.
TRANSITIONS = np.array([[0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.7, 0.1, 0.2], [0.6, 0.2, 0.2]])
EMISSIONS = 0.005 + 0.94 * np.kron(np.eye(3), [0.4, 0.3, 0.2, 0.1])
WORDS, STATES = planted_sequences(400, TRANSITIONS, EMISSIONS, 15)


def fit(**params):
    return BayesianHMM(**{"n_components": 4, "max_iter": 20, "tol": 0, "random_state": 0} | params).fit(
        small_sentences()
    )


def one_more_pass(model):
    return deepcopy(model).set_params(warm_start=True, max_iter=model.n_iter_ + 1).fit(small_sentences())


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("inference", INFERENCES)
def test_planted_states_are_recovered(inference, order):
    model = BayesianHMM(3, inference=inference, order=order, n_init=3, max_iter=100, random_state=0)
    assert one_to_one_accuracy(STATES, model.fit_predict(WORDS)) > 0.94
    found = model.emissionprob_[:, [0, 4, 8]].argmax(axis=0)
    np.testing.assert_allclose(model.emissionprob_[found], EMISSIONS, atol=0.07)
    if order == 1:
        np.testing.assert_allclose(model.transmat_[np.ix_(found, found)], TRANSITIONS[:3], atol=0.08)


@pytest.mark.parametrize("priors", [(0, 0), (0.5, 0.2)])
@pytest.mark.parametrize("order", [1, 2])
def test_an_em_pass_is_baum_welch(order, priors):
    model = fit(inference="em", order=order, transition_prior=priors[0], emission_prior=priors[1], max_iter=2)
    counts = reference.expected_counts(as_numbers(model, small_sentences()), *reference.parameters_of(model))
    for table, count, prior in zip(
        reference.parameters_of(one_more_pass(model)), counts, priors, strict=True
    ):
        totals = (count + prior).sum(axis=-1, keepdims=True)
        np.testing.assert_allclose(table * totals, count + prior, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("n_states", [12, 40, 70])
def test_states_that_em_skips_still_get_their_counts(n_states):
    model = fit(inference="em", n_components=n_states, transition_prior=0, emission_prior=0, max_iter=60)
    skipped = model._fit.shown.state["emission_counts"].T
    counts = reference.expected_counts(as_numbers(model, small_sentences()), *reference.parameters_of(model))
    state = one_more_pass(model)._fit.shown.state
    for found, expected in zip((state["transition_counts"], state["emission_counts"].T), counts, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    is_skipped = (skipped < 1e-7) & (skipped > 1e-20)
    assert (skipped < 1e-7).mean() > 0.5
    assert np.median(state["emission_counts"].T[is_skipped] / counts[1][is_skipped]) == pytest.approx(1, 1e-3)


@pytest.mark.parametrize(
    "model",
    [BayesianHMM(5, inference="type", order=order, max_iter=6, features=True) for order in (1, 2)]
    + [fastgibbs.BrownClusters(9, max_iter=12)],
    ids=["type", "type in order 2", "brown"],
)
def test_threads_that_share_many_words_change_no_bit(model):
    ranks = np.random.default_rng(0).zipf(1.2, (1500, 10)) % 4000
    sentences = [[f"{rank:x}" for rank in row] for row in ranks]
    fits = [deepcopy(model).set_params(n_jobs=n, random_state=0).fit(sentences) for n in (1, 2, 3, 9)]
    for other in fits[1:]:
        assert_same_fit(fits[0], other)


@pytest.mark.parametrize("inference", ["em", "online"])
def test_the_objective_of_a_point_estimate_has_the_log_prior(inference):
    model = fit(inference=inference)
    assert model.history_["objective"][-1] == pytest.approx(
        point_objective(model, small_sentences()), rel=1e-6
    )


def test_a_variational_pass_is_mean_field():
    model = fit(inference="variational", transition_prior=0.5, emission_prior=0.2, max_iter=2)
    state = model._fit.shown.state
    shapes = state["transition_counts"] + 0.5, state["emission_counts"].T + 0.2
    weights = [np.exp(digamma(table) - digamma(table.sum(axis=1, keepdims=True))) for table in shapes]
    counts = reference.expected_counts(as_numbers(model, small_sentences()), *weights)
    expected = reference.posterior_means(counts, 0.5, np.full((4, 40), 0.2))
    for table, means in zip(reference.parameters_of(one_more_pass(model)), expected, strict=True):
        np.testing.assert_allclose(table, means, rtol=1e-4)


def test_the_bound_is_the_evidence_when_every_state_is_known():
    sentences = small_sentences()
    labels = [[int(word[-1]) % 3 for word in sentence] for sentence in sentences]
    mean_field = BayesianHMM(inference="variational", max_iter=3).fit(sentences, labels)
    exact = BayesianHMM(prior_update="fixed", max_iter=3).fit(sentences, labels)
    assert mean_field.history_["objective"][-1] == pytest.approx(recount_hmm(exact, sentences)[1], rel=1e-6)


@pytest.mark.parametrize("known", [{}, {"tag_dictionary": SMALL_DICTIONARY, "n_components": None}])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "params",
    [
        {"inference": "em"},
        {"inference": "em", "transition_prior": 0, "emission_prior": 0},
        {"inference": "em", "transition_prior": 3, "emission_prior": 2},
        {"inference": "viterbi"},
        {"inference": "variational"},
        {"inference": "variational", "prior_update": "optimize"},
    ],
    ids=str,
)
def test_the_objective_never_falls(params, order, known):
    objective = fit(order=order, max_iter=80, init="random", **params, **known).history_["objective"]
    assert len(objective) == 80
    assert np.diff(objective).min() > 1e-7 * objective[-1]  # float32's rounding
    assert objective[-1] > objective[0] + 1


def test_tol_stops_an_optimiser_but_not_a_sampler():
    stopped = fit(inference="em", max_iter=1000, tol=1e-4)
    assert 3 <= stopped.n_iter_ < 1000
    np.testing.assert_equal(stopped.history_, fit(inference="em", max_iter=stopped.n_iter_).history_)
    assert fit(max_iter=50, tol=1.0).n_iter_ == 50


def test_heat_flattens_em():
    spreads = [fit(inference="em", temperature=t).emissionprob_.std(axis=0).mean() for t in (3, 1)]
    assert spreads[0] < spreads[1] / 100


def test_held_out_data_choose_among_restarts():
    params = {"inference": "em", "init": "random", "n_init": 6, "max_iter": 15, "tol": 0, "random_state": 0}
    train, held_out, scores = small_sentences()[:30], small_sentences()[30:], []

    def note_score(model, iteration):
        if iteration == 15:
            scores.append((model.score(held_out), model.history_["objective"][-1]))

    chosen = BayesianHMM(6, **params, callbacks=note_score).fit(train, X_val=held_out)
    by_objective = max(scores, key=lambda pair: pair[1])[0]
    assert chosen.score(held_out) == max(scores)[0] > by_objective
    assert BayesianHMM(6, **params).fit(train).score(held_out) == by_objective


def test_a_grid_search_prefers_the_planted_number_of_states_to_fewer():
    search = GridSearchCV(BayesianHMM(max_iter=100, random_state=0), {"n_components": [1, 2, 3]}, cv=2).fit(
        WORDS
    )
    assert np.diff(search.cv_results_["mean_test_score"]).min() > 0


def test_optimised_priors_recover_planted_ones():
    rng = np.random.default_rng(0)
    betas = np.repeat([0.02, 0.5], 10)
    emissions = np.array([rng.dirichlet(np.full(600, beta)) for beta in betas])
    words, states = planted_sequences(1500, rng.dirichlet(np.full(20, 0.4), 21), emissions, 20)
    model = BayesianHMM(max_iter=40, random_state=0).fit(words, states)
    assert model.transition_prior_ == pytest.approx(0.4, rel=0.2)
    np.testing.assert_allclose(model.emission_prior_.reshape(2, 10).mean(axis=1), [0.02, 0.5], rtol=0.25)


def test_an_array_of_priors_keeps_its_proportions():
    by_state = np.array([[1.0], [2.0], [3.0], [4.0]])
    model = fit(transition_prior=by_state, emission_prior=by_state)
    for learnt in (model.transition_prior_, model.emission_prior_):
        assert learnt[0, 0] != 1
        np.testing.assert_allclose(learnt / learnt[0], by_state)


def test_partial_fit_of_the_same_batch_begins_as_fit_does_and_keeps_improving():
    model = BayesianHMM(4, inference="online", batch_size=16, random_state=0).partial_fit(small_sentences())
    assert_same_fit(model, fit(inference="online", batch_size=16, max_iter=1))
    first = model.score(small_sentences())
    for _ in range(5):
        model.partial_fit(small_sentences())
    assert model.n_iter_ == 6
    assert model.score(small_sentences()) > first


@pytest.mark.parametrize("prior", [0, 0.01])
@pytest.mark.parametrize("name", [int, str])
def test_partial_fit_learns_a_stream_with_new_words(name, prior, tmp_path):
    stream = [[name(word) for word in words] for words in WORDS]
    model = BayesianHMM(3, inference="online", emission_prior=prior, random_state=0)
    model.partial_fit([[word for word in words if int(word) < 10] for words in stream[:40]])
    assert model.emissionprob_.shape == (3, 10)
    for first in [*range(0, 400, 20)] * 4:
        model.partial_fit(stream[first : first + 20]).partial_fit([])
    assert model.emissionprob_.shape == (3, 12)
    assert one_to_one_accuracy(STATES, model.predict(stream)) > 0.9
    model.save(tmp_path / "model.fgm")
    assert_same_fit(fastgibbs.load(tmp_path / "model.fgm").partial_fit(stream), model.partial_fit(stream))


def test_one_online_update_is_a_step_towards_the_expected_counts():
    model = fit(inference="online", transition_prior=0, emission_prior=0, max_iter=3)
    counts = reference.expected_counts(as_numbers(model, small_sentences()), *reference.parameters_of(model))
    step = (3 + 2) ** -0.7
    expected = (1 - step) * model._fit.shown.state["emission_counts"].T + step * counts[1]
    np.testing.assert_allclose(
        one_more_pass(model).emissionprob_,
        expected / expected.sum(axis=1, keepdims=True),
        rtol=1e-4,
        atol=1e-12,
    )


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("inference", INFERENCES)
def test_the_verbs_follow_from_the_attributes(inference, order):
    model, sentences = fit(inference=inference, order=order), [words[:5] for words in small_sentences()[:8]]
    tables = reference.parameters_of(model)
    assert [table.shape for table in tables] == [(5,) * order + (4,), (4, 40)]
    for table in (*tables, model.startprob_):
        np.testing.assert_allclose(table.sum(axis=-1), 1)
    for n, words in enumerate(as_numbers(model, sentences)):
        paths, weights = reference.all_paths(words, *tables)
        marginals = np.average(paths[..., None] == range(4), 0, weights)
        assert model.score_samples(sentences)[n] == pytest.approx(np.log(weights.sum()))
        np.testing.assert_allclose(model.transform(sentences)[n], marginals, atol=1e-6)
        np.testing.assert_array_equal(model.predict(sentences)[n], paths[weights.argmax()])
        np.testing.assert_array_equal(
            model.predict(sentences, decoding="marginal")[n], marginals.argmax(axis=1)
        )


def test_fit_transform_is_fit_then_transform_even_from_a_generator():
    model = fit()
    np.testing.assert_equal(
        model.transform(small_sentences()), model.fit_transform(map(iter, small_sentences()))
    )


def test_attributes_may_be_replaced_and_are_checked():
    model = fit()
    model.emissionprob_ = np.full((4, 40), 1 / 40)
    assert model.score([["w0001", "w0002"]]) == pytest.approx(-2 * np.log(40))
    for name, wrong in [
        ("transmat_", np.eye(5)),
        ("startprob_", [np.nan] * 4),
        ("emissionprob_", -model.emissionprob_),
    ]:
        broken = deepcopy(model)
        setattr(broken, name, wrong)
        for call in (broken.predict, broken.transform, broken.score, lambda _, model=broken: model.sample(3)):
            with pytest.raises(ValueError, match=name):
                call(small_sentences())


def test_a_type_has_one_class():
    model, sentences = fit(inference="type", n_components=7), small_sentences()
    tags = np.concatenate(model.fit_predict(sentences))
    np.testing.assert_array_equal(tags, np.concatenate(model.predict(sentences)))
    assert len(set(zip(np.concatenate(sentences), tags, strict=True))) == 40


def test_an_unseen_word_is_tagged_as_an_average_rare_one():
    sentences = [["the", "dog"], ["the", "cat"], ["the", "runs"]]
    labels = [["D", "N"], ["D", "N"], ["D", "V"]]
    model = BayesianHMM(inference="em").fit(sentences, labels)
    rare = model.emissionprob_[:, [model.vocabulary_[word] for word in ("dog", "cat", "runs")]].mean(axis=1)
    weights = model.startprob_ * rare
    np.testing.assert_allclose(model.transform([["yak"]])[0], [weights / weights.sum()], atol=0.02)
    assert model.predict([["the", "yak"]]) == [["D", "N"]]


def test_features_guess_an_unseen_word_by_its_spelling_in_any_script():
    words = {
        "V": ["читать", "писать", "думать"],
        "A": ["новый", "старый", "белый"],
        "P": ["Москва", "Киев", "Омск"],
    }
    sentences, labels = zip(*(([word], [tag]) for tag in words for word in words[tag]), strict=True)
    new = [["играть"], ["добрый"], ["Тула"]]
    for alphabet in (None, np.concatenate([*sentences, *new])):
        model = BayesianHMM(inference="em", features=True, alphabet=alphabet).fit(sentences, labels)
        assert model.predict(new) == [["V"], ["A"], ["P"]]
    model.emissionprob_ = np.eye(12)[-3:]  # what the user sets overrules spelling
    assert model.predict(new) == [["A"], ["P"], ["V"]]


@pytest.mark.parametrize("order", [1, 2])
def test_maximum_likelihood_scores_what_it_never_saw(order):
    model = BayesianHMM(inference="em", order=order, transition_prior=0, emission_prior=0)
    model.fit([[0, 2, 0, 2]], [[0, 1, 0, 1]])
    new = [[2, 2, 2, 0, 0], [1, 7]]  # transitions never seen; a gap among the symbols, and one past them
    assert np.isfinite(model.score_samples(new)).all()
    np.testing.assert_array_equal(model.predict(new)[0], [1, 1, 1, 0, 0])


@pytest.mark.parametrize("order", [1, 2])
def test_samples_follow_the_model(order):
    model = BayesianHMM(3, order=order, max_iter=30, random_state=0).fit(WORDS)
    words, states = model.sample([20] * 3000, random_state=1)
    again = BayesianHMM(order=order, inference="em", max_iter=1).fit(words, states)
    for table, other in zip(reference.parameters_of(model), reference.parameters_of(again), strict=True):
        np.testing.assert_allclose(table, other, atol=0.08)
    np.testing.assert_equal(model.sample(9, random_state=1), (words[0][:9], states[0][:9]))


def test_samples_and_top_words_have_names():
    model = BayesianHMM(tag_dictionary={"the": ["D"], "a": ["D"], "dog": ["N"]}).fit(
        [["the", "dog", "a", "dog", "the"]]
    )
    assert model.top_words() == [["the", "a"], ["dog"]]
    assert set(zip(*model.sample(300), strict=True)) == {("the", "D"), ("a", "D"), ("dog", "N")}


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("inference", INFERENCES)
@pytest.mark.parametrize(
    ("n_states", "sequences"), [(1, [[0, 1, 2]]), (6, [[0]]), (3, [[1] * 50]), (20, [[0], [3], []])]
)
def test_degenerate_data_give_a_valid_model(inference, order, n_states, sequences):
    model = BayesianHMM(n_states, inference=inference, order=order, max_iter=12, random_state=0)
    assert list(map(len, model.fit_predict(sequences))) == list(map(len, sequences))
    for table in (model.startprob_, model.transmat_, model.emissionprob_, *model.transform([[0, 1, 9]])):
        np.testing.assert_allclose(table.sum(axis=-1), 1)
    assert np.isfinite([*model.history_["objective"], model.score([[0, 1, 9]])]).all()


@pytest.mark.parametrize("temperature", [1e-3, 1, 1e3])
@pytest.mark.parametrize("prior", [1e-16, 1e16])
@pytest.mark.parametrize("inference", INFERENCES)
def test_extreme_settings_give_a_valid_model(inference, prior, temperature):
    model = fit(
        inference=inference,
        order=2,
        transition_prior=prior,
        emission_prior=prior,
        temperature=temperature,
        max_iter=6,
    )
    np.testing.assert_allclose(model.emissionprob_.sum(axis=1), 1)
    assert np.isfinite([*model.history_["objective"], model.score(small_sentences())]).all()


def test_a_saved_file_of_format_1_opens_whole_and_goes_on():
    model = fastgibbs.load(SAVED / "hmm-format-1.fgm")
    sentences = [["the", "dog", "runs"], ["a", "run", "ends"], [], ["dogs", "run"]]
    assert (model.n_iter_, model.order, model.states_) == (40, 2, ["D", "N", "V"])
    assert model.predict([["the", "run", "ends"], ["dogs", "run"]]) == [["D", "N", "V"], ["N", "V"]]
    assert (
        model.set_params(warm_start=True, max_iter=60)
        .fit(sentences, [["D", "N", "V"], [None, "N", None], [], ["N", "V"]])
        .n_iter_
        == 60
    )


@pytest.mark.skipif("FASTGIBBS_DATA" not in os.environ, reason="needs the corpora")
@pytest.mark.parametrize(("params", "accuracy"), [({}, 0.74), ({"inference": "collapsed"}, 0.65)], ids=str)
def test_parts_of_speech_are_induced_from_real_text(params, accuracy):
    sentences, tags = tagged_sentences("wsj")
    assert (
        many_to_one_accuracy(tags, BayesianHMM(45, random_state=0, **params).fit_predict(sentences))
        > accuracy
    )
