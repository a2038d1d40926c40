import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastgibbs
from fastgibbs import BayesianMLPClassifier, BayesianMLPRegressor
from fastgibbs._estimator.inference import Job
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs.meaning.networks import sampler
from fastgibbs.meaning.networks.sampler import NetworkSampler, NetworkSetup, network_over


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([own(8, max_iter=30) for own in (BayesianMLPRegressor, BayesianMLPClassifier)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_outputs_and_the_force_are_those_of_a_tanh_network(n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = rng.integers(3, size=300)
    weights = rng.normal(size=5 * (3 + n_outputs) + n_outputs).astype(np.float32)

    def outputs(weights):
        units = weights[:-n_outputs].reshape(5, -1)
        return np.tanh(X @ units[:, :2].T + units[:, 2]) @ units[:, 3:] + weights[-n_outputs:]

    def loss(weights):
        own = outputs(weights)
        return (
            ((own[:, 0] - y) ** 2).sum() / 2
            if n_outputs == 1
            else (np.logaddexp.reduce(own, axis=1) - own[range(300), y]).sum()
        )

    network, momenta, ones = network_over(X, y, n_outputs, 5), np.zeros_like(weights), np.ones_like(weights)
    np.testing.assert_allclose(network.outputs(weights), outputs(weights), atol=0.01)
    assert network.leapfrog(weights, momenta, ones, 0 * ones, 2, 0) == pytest.approx(loss(weights), rel=2e-3)
    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    np.testing.assert_allclose(-momenta, slopes, rtol=0.02, atol=1)


def geweke_gaps(n_outputs, monkeypatch, n_draws=4000):
    """If the targets are drawn anew after each step, the chain must keep to the prior. In standard errors."""
    for name, value in {
        "SHAPE": 3.0,
        "WEIGHT_PRECISION": 1.0,
        "NOISE_PRECISION": 1.0,
        "BIAS_PRECISION": 1.0,
        "MEAN_STEPS": 8,
    }.items():
        monkeypatch.setattr(sampler, name, value)
    rng, X = np.random.default_rng(0), np.array([[-1.0], [0.3], [1.0]])
    setup = NetworkSetup(3, np.zeros(1), np.ones(1), np.ones(2), [0, 1][: 2 * n_outputs - 2], [], 3, "")
    state, rows, y = None, [], np.zeros(3)
    for iteration in range(1, n_draws + 1):
        method = NetworkSampler(Job(setup, (X, y), Schedule(0, 1, 1, 0, 1, 0, (1.0, 1.0), "fixed"), None))
        state = state or method.init(Step(0, 0, 0)) | {"step": np.array([0.4])}
        method.step(state, Step(0, 0, iteration))
        outputs, units = method._network.outputs(state["weights"]), method._units(state["weights"])
        y = (
            outputs[:, 0] + rng.normal(size=3) / np.sqrt(state["precisions"][-1])
            if n_outputs == 1
            else (outputs + rng.gumbel(size=(3, 2))).argmax(axis=1)
        )
        scaled = units[0, [0, -1]] ** 2 * state["precisions"][[0, 2]]
        rows.append(
            [
                len(units) - 2,
                (len(units) == 2) - 1 / 3,
                *state["precisions"] - 1,
                *scaled - 1,
                state["weights"][-1] ** 2 - 1,
            ]
        )
    batches = np.reshape(rows, (20, n_draws // 20, -1)).mean(axis=1)
    return np.abs(batches.mean(axis=0)) / (batches.std(axis=0) / 19**0.5 + 1e-9)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_sampler_passes_gewekes_test_and_a_wrong_one_fails(n_outputs, monkeypatch):
    assert geweke_gaps(n_outputs, monkeypatch).max() < 5.5
    right = NetworkSampler._move_width
    monkeypatch.setattr(
        NetworkSampler,
        "_move_width",
        lambda self, state, loss, random: min(loss, right(self, state, loss + 20, random)),
    )
    assert geweke_gaps(n_outputs, monkeypatch).max() > 5.5


def test_intervals_cover_in_any_units_and_widen_away_from_the_data(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-2e6, 2e6, 900), "noise": rng.normal(size=900), "constant": 7})
    y = 1e-3 * (np.sin(X["x"] / 5e5) + 0.1 * rng.normal(size=900)) + 5
    BayesianMLPRegressor(12, max_iter=200, random_state=0).fit(X[:300], y[:300]).save(tmp_path / "m")
    model = fastgibbs.load(tmp_path / "m")
    low, high = model.predict_interval(X[300:]).T
    assert 0.84 < np.mean((low < y[300:]) & (y[300:] < high)) < 0.96
    assert model.noise_ == pytest.approx(1e-4, rel=0.2)
    assert model.score_samples(X[300:], y[300:]).mean() == pytest.approx(-np.log(1e-4) - 1.42, abs=0.2)
    assert model.relevance_[0] > 2 * model.relevance_[1]
    assert (
        model.predict(X[:9].assign(x=8e6), return_std=True)[1].min()
        > 2 * model.predict(X[:9], return_std=True)[1].max()
    )


def test_the_classifier_learns_what_no_line_can():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = np.where(X.prod(axis=1) > 0, "same", "other")
    model = BayesianMLPClassifier(8, max_iter=100, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
    assert model.score_samples(X[:2], [y[0], "new"]) == pytest.approx(
        [np.log(model.predict_proba(X[:1]).max()), -np.inf]
    )
