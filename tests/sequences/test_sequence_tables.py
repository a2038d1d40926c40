"""Tables that the user sets on a sequence model are checked, and used by all that follows."""

from copy import deepcopy

import numpy as np
import pytest

from fastgibbs import BayesianHMM, BrownClusters, FeatureHMM
from fastgibbs.sequences.infinite_hmm.sampler import BeamSampler
from fastgibbs.tables import transitions
from tests.cases import assert_same_fit, small_sentences
from tests.misfit import misfit
from tests.reference import hmm as reference
from tests.sequences.models import EACH_HMM, HMMS, WEATHER, each

X = WEATHER.reshape(2, -1)


def set_random_tables(model):
    rng = np.random.default_rng(0)
    for name in ("startprob_", "transmat_", "emissionprob_"):
        *others, n_columns = getattr(model, name).shape
        setattr(model, name, rng.dirichlet([3] * n_columns, others))
    if model.transmat_.ndim == 2:
        return np.vstack([model.transmat_, model.startprob_]), model.emissionprob_
    model.transmat_[-1, -1] = model.startprob_
    return model.transmat_, model.emissionprob_


@EACH_HMM
def test_the_verbs_use_them(make):
    model = make().fit(X)
    paths, weights = reference.all_paths(words := [0, 1, 1], *set_random_tables(model))
    marginals = np.average(paths[..., None] == range(len(model.states_)), 0, weights)
    assert model.score([words]) == pytest.approx(np.log(weights.sum()))
    np.testing.assert_allclose(model.transform([words])[0], marginals, atol=1e-6)
    np.testing.assert_array_equal(model.predict([words])[0], paths[weights.argmax()])
    model.emissionprob_ = [[0, 1]] * len(model.states_)
    assert set(model.sample(30)[0]) == set(*model.top_words()[:1]) == {1}


@each(HMMS, "collapsed-1", "type-2", "infinite")
def test_sample_posterior_draws_the_states_given_them(make):
    model, words = make(), [0, 1, 1, 0]
    while len(model.fit([words]).states_) < 2:  # or there would be only one path
        model.random_state += 1
    paths, weights = reference.all_paths(words, *set_random_tables(model))
    assert misfit(model.sample_posterior([words], 1000), paths, weights / weights.sum()) < 1


@pytest.mark.parametrize("name", ["startprob_", "transmat_"])
def test_in_order_2_either_attribute_sets_the_start(name):
    model = HMMS["em-2"]().fit(X)
    model.transmat_[:-1, -1] = 0  # the start never follows a state
    for first in (0, 1):
        (model.startprob_ if name == "startprob_" else model.transmat_[-1, -1])[:] = np.eye(2)[first]
        assert set(np.concatenate(model.sample([1] * 30)[1])) == {first}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("transmat_", [[0.5, 0.5], [0.3, 0.3]], r"transmat_\[1\] must sum to 1, but it sums to 0.6"),
        ("startprob_", [0.9, 0.9], "startprob_ must sum to 1"),
        ("emissionprob_", np.zeros((2, 2)), r"emissionprob_\[0\] must sum to 1"),
        ("emissionprob_", [[1.5, -0.5], [0, 1]], "emissionprob_ must hold finite numbers from 0 .* -0.5"),
        ("startprob_", [np.inf, 0], "startprob_ must hold finite numbers"),
        ("startprob_", [None, 1], "startprob_ must be an array of numbers"),
        ("transmat_", [[1], [0, 1]], "transmat_ must be an array of numbers"),
        ("transmat_", "sticky", "transmat_ must be an array of numbers"),
        ("emissionprob_", np.eye(2, 3), r"emissionprob_ .* with shape \(2, 2\)"),
    ],
)
def test_a_table_that_is_no_distribution_is_named(name, value, message):
    model, stream = HMMS["collapsed-1"]().fit(X), HMMS["online-1"]().partial_fit(X)
    setattr(model, name, value)
    setattr(stream, name, value)
    calls = [model.predict, model.transform, model.score, stream.partial_fit, lambda _: model.sample(3)]
    calls += [model.set_params(warm_start=True).fit, lambda _: model.top_words()]
    for call in [*calls, lambda X: model.sample_posterior(X, 1), lambda _: transitions(model)]:
        with pytest.raises(ValueError, match=message):
            call(X)
    delattr(model, name)
    assert_same_fit(model.fit(X), HMMS["collapsed-1"]().fit(X))


def test_a_warm_start_of_em_is_baum_welch_from_them():
    model = HMMS["likelihood"](alphabet=2).fit([[0]])
    counts = reference.expected_counts(X, *set_random_tables(model))
    model.set_params(warm_start=True, max_iter=1).fit(X)
    for table, count in zip(reference.parameters_of(model), counts, strict=True):
        np.testing.assert_allclose(table, count / count.sum(axis=1, keepdims=True), rtol=1e-4)
    model.transmat_ = np.eye(2)
    with pytest.raises(ValueError, match="same symbols, n_components and order"):
        model.set_params(n_components=3).fit(X)


@pytest.mark.parametrize("first", [0, 1])
@each(HMMS, *sorted(set(HMMS) - {"infinite"}))
def test_training_goes_on_from_them(make, first):
    """They say which state has which symbol, and either way is a mode that training does not leave."""
    model = make().fit(X)
    emissions = np.eye(2)[[first, 1 - first]] * 0.98 + 0.01
    model.emissionprob_[:], model.transmat_[:], model.startprob_[:] = emissions, 0.5, 0.5
    if getattr(model, "inference", None) == "online":
        assert deepcopy(model).partial_fit(X).emissionprob_[0].argmax() == first
    assert model.set_params(warm_start=True).fit(X).emissionprob_[0].argmax() == first


def test_an_infinite_hmm_starts_from_a_path_under_them(monkeypatch):
    """Its result cannot show that, as it numbers its states by size."""
    model, starts, init = HMMS["infinite"]().fit(X), [], BeamSampler.init

    def noting_init(sampler, step):
        starts.append((state := init(sampler, step)).states.copy())
        return state

    monkeypatch.setattr(BeamSampler, "init", noting_init)
    n_states = model.n_components_
    model.emissionprob_[:], model.transmat_[:], model.startprob_[:] = (
        0.5,
        np.eye(n_states),
        np.eye(n_states)[-1],
    )
    assert model.set_params(warm_start=True, max_iter=3).fit(X).n_iter_ == 3
    assert set(*starts) == {n_states - 1}


def test_a_feature_hmm_emits_by_the_weights_that_are_set():
    sentences = [*small_sentences()[:5], ["unseen", "w0001"]]
    model, other = (FeatureHMM(3, max_iter=3, random_state=seed).fit(small_sentences()) for seed in (0, 1))
    model.startprob_, model.transmat_, model.coef_[:] = other.startprob_, other.transmat_, other.coef_
    np.testing.assert_equal(model.transform(sentences), other.transform(sentences))
    assert model.score(sentences) == other.score(sentences)
    model.coef_[0, 0] = np.nan
    with pytest.raises(ValueError, match="coef_ must hold finite"):
        model.predict(sentences)


def test_brown_clusters_use_the_classes_that_are_set(tmp_path):
    model = BrownClusters(3, max_iter=5, burn_in=0, random_state=0).fit(small_sentences())
    learnt, words = dict(model.word_classes_), list(model.word_classes_)
    model.word_classes_[words[0]] = moved = (learnt[words[0]] + 1) % 3
    assert model.predict([words])[0][0] == model.transform([words])[0][0].argmax() == moved
    assert words[0] in model.top_words(40)[moved]
    assert np.exp(model.score_samples([[words[0], word] for word in words])).sum() == pytest.approx(
        np.exp(model.score([words[:1]]))
    )
    model.write_paths(tmp_path / "paths")
    assert f"{sorted(set(model.paths_.values()))[moved]}\t{words[0]}\t" in (tmp_path / "paths").read_text()

    model.word_classes_ = {word: number % 3 for number, word in enumerate(words)}
    twins = [deepcopy(model).set_params(warm_start=True, max_iter=1, random_state=s) for s in (1, 2)]
    assert_same_fit(*(twin.fit(small_sentences()) for twin in twins))  # no start of their own is drawn
    for wrong in (None, dict.fromkeys(words, 0), learnt | {words[0]: 3}, learnt | {"yak": 0}):
        model.word_classes_ = wrong
        with pytest.raises(ValueError, match="word_classes_ must"):
            model.predict([words])


def test_a_model_that_is_only_given_its_tables_scores_as_they_say():
    model = BayesianHMM(2, alphabet=["rain", "sun"], max_iter=1).fit([["sun"]])
    model.startprob_, model.transmat_, model.emissionprob_ = [1, 0], [[0.7, 0.3], [0, 1]], np.eye(2)
    assert np.exp(model.score([["rain", "rain", "sun"]])) == pytest.approx(0.7 * 0.3)
