"""The HMMs of measurements against SciPy's densities, brute force, their own objectives and Geweke's test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, multigammaln

from fastgibbs import BayesianHMM, CategoricalHMM, GaussianHMM, PoissonHMM
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.sequences._series.methods import Gibbs, SeriesState
from fastgibbs.sequences._series.problem import Problem
from fastgibbs.sequences._series.transitions import Rules
from fastgibbs.sequences.categorical.model import Categorical
from fastgibbs.sequences.gaussian.emissions import COVARIANCE_TYPES, Gaussian
from fastgibbs.sequences.poisson.model import Poisson
from tests.planted_series import planted_counts, planted_series
from tests.reference.chains import all_paths, expectations

KINDS = [*COVARIANCE_TYPES, "poisson", "categorical"]
START, TRANSITIONS = np.array([0.5, 0.5, 0]), np.array([[0.7, 0.3, 0], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])


def with_gaps(X, seed=0):
    """Some steps lack some features, and one lacks all."""
    X = np.where(np.random.default_rng(seed).random(X.shape) < 0.2, np.nan, X)
    X[2] = np.nan
    return X


def data_and_model(kind, n_steps=300, **params):
    if kind in COVARIANCE_TYPES:
        return with_gaps(planted_series(0, 3, 3, n_steps, 1, "full").X), GaussianHMM(
            3, covariance_type=kind, **params
        )
    counts = with_gaps(planted_counts(0, n_steps=n_steps).X)
    return (
        (counts, PoissonHMM(3, **params))
        if kind == "poisson"
        else (counts.clip(0, 3), CategoricalHMM(3, **params))
    )


def known_model(kind):
    """A model, a sequence, and its steps' log-probabilities by SciPy."""
    rng = np.random.default_rng(0)
    if kind in COVARIANCE_TYPES:
        planted = planted_series(1, 3, 3, 6, 1, kind)
        X, means, covariances = with_gaps(planted.X), planted.means, planted.covariances
        compact = {
            "spherical": covariances[:, 0, 0],
            "diag": np.einsum("kdd->kd", covariances),
            "tied": covariances[0],
        }
        model = GaussianHMM.from_tables(
            START, TRANSITIONS, means, compact.get(kind, covariances), covariance_type=kind
        )

        def density(x, k):
            has = ~np.isnan(x)
            return (
                stats.multivariate_normal.logpdf(x[has], means[k, has], covariances[k][has][:, has])
                if has.any()
                else 0
            )

        return model, X, np.array([[density(x, k) for k in range(3)] for x in X])
    X = with_gaps(rng.integers(3, size=(6, 2)))
    if kind == "poisson":
        rates = np.array([[0, 1.0], [2, 0.5], [4, 3]])
        return (
            PoissonHMM.from_tables(START, TRANSITIONS, rates),
            X,
            np.nansum(stats.poisson.logpmf(X[:, None], rates), axis=2),
        )
    tables = rng.dirichlet(np.ones(3), (2, 3))
    logs = [
        np.where(np.isnan(own)[:, None], 0, np.log(table.T[np.nan_to_num(own).astype(int)]))
        for own, table in zip(X.T, tables, strict=True)
    ]
    if kind == "symbols":
        return BayesianHMM.from_tables(START, TRANSITIONS, tables[0]), X[:, 0], logs[0]
    return CategoricalHMM.from_tables(START, TRANSITIONS, tables), X, sum(logs)


@pytest.mark.parametrize("kind", [*KINDS, "symbols"])
def test_known_tables_give_what_brute_force_gives(kind):
    model, X, table = known_model(kind)
    with np.errstate(divide="ignore"):
        logs = np.log(np.vstack([TRANSITIONS, START]))
    (total, marginals, _), (paths, weights) = expectations(logs, table), all_paths(logs, table)
    assert model.score(X) == pytest.approx(total, abs=1e-10)
    np.testing.assert_allclose(model.transform(X)[0], marginals, atol=1e-10)
    (best,), (path,) = model.decode(X)
    assert (best, path.tolist()) == (pytest.approx(weights.max()), paths[weights.argmax()].tolist())
    np.testing.assert_allclose(model.next_states(X), [marginals[-1] @ TRANSITIONS], atol=1e-10)


@pytest.mark.parametrize("inference", ["em", "variational"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_objective_never_falls(kind, inference, monkeypatch):
    """From a poor start, under a strong prior, with gaps, labels, and transitions that are fixed or
    forbidden."""
    monkeypatch.setattr("fastgibbs.sequences._series.start.PASSES_IN_ROUND", 0)
    rules = [[0.5, np.nan, np.nan], [np.nan, np.nan, 0], [np.nan] * 3]
    X, model = data_and_model(
        kind,
        inference=inference,
        emission_prior=3,
        transition_prior=2,
        transitions=rules,
        max_iter=40,
        tol=0,
        random_state=0,
    )
    gains = np.diff(model.fit(X, [1, *[None] * 298, 2], lengths=[100, 200]).history_["objective"])
    assert gains.min() > -1e-7 < 0.01 < gains.sum()
    assert (model.transmat_[0, 0], model.transmat_[1, 2]) == (0.5, 0)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_with_one_state_the_bound_is_the_evidence(kind):
    X = planted_series(0, 1, 3, 20, kind="full").X
    model = GaussianHMM(1, covariance_type=kind, inference="variational", emission_prior=2).fit(X)
    own = model._fit.setup.emissions
    n, weights, gaps = (
        len(X),
        own.mean_weight + len(X),
        X - X.mean(axis=0),
    )  # the prior is centred on the mean

    def evidence(prior, scatter, n_values):
        size = len(prior)
        freedom = own.weight + size + 1
        logs = (
            freedom * np.linalg.slogdet(prior)[1]
            - (freedom + n_values) * np.linalg.slogdet(prior + scatter)[1]
        )
        return logs / 2 + multigammaln((freedom + n_values) / 2, size) - multigammaln(freedom / 2, size)

    prior, scatter = own.weight * np.diag(own.noise), gaps.T @ gaps
    groups = {
        "spherical": [(prior[:1, :1], np.trace(scatter), 3 * n)],
        "diag": [(prior[d, d, None, None], scatter[d, d], n) for d in range(3)],
    }.get(kind, [(prior, scatter, n)])
    expected = sum(evidence(*group) for group in groups) + 1.5 * (
        np.log(own.mean_weight / weights) - n * np.log(np.pi)
    )
    assert model.history_["objective"][-1] - own.log_units(X) == pytest.approx(expected)


def test_with_one_state_poissons_bound_is_the_evidence():
    X = planted_counts(0, 2, 1, 20).X
    model = PoissonHMM(1, inference="variational", emission_prior=2).fit(X)
    (shape,), (size,) = model._fit.setup.emissions._prior
    rates = np.linspace(1e-6, 10, 100_000)
    joint = stats.gamma.logpdf(rates, shape, scale=1 / size) + stats.poisson.logpmf(X, rates).sum(axis=0)
    assert model.history_["objective"][-1] == pytest.approx(
        logsumexp(joint) + np.log(rates[1] - rates[0]), abs=1e-4
    )


def geweke_scores(kind, n_rounds=2500):
    """Draws of all variables from the prior, against a chain that alternates a sweep with new data."""
    if kind in COVARIANCE_TYPES:
        emissions = Gaussian(
            kind,
            4.0,
            np.array([1.0, -2]),
            np.ones(2) * (1, 1 if kind == "spherical" else 3),
            1.0,
            np.ones(2, bool),
        )
    else:
        emissions = (
            Poisson(2.0, np.array([0.7, 2])) if kind == "poisson" else Categorical(0.8, [[0, 1], [2, 3, 4]])
        )  # its own columns
    rules, rng = Rules.read([[np.nan, np.nan], [0.3, np.nan]], None, 1.0, 2, False), np.random.default_rng(0)
    is_missing = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [0, 1]], bool)
    empty = Problem(emissions, np.full((5, 2), np.nan), np.array([0, 3, 5]), None, 2, Workers(1))
    prior, nothing = Gibbs(empty, rules, None), emissions.no_statistics(2) | {"transition": np.zeros((3, 2))}

    def from_prior(n):
        tables = prior.draw(nothing, Step(0, 0, n))
        return tables, empty.chains(tables).sample_path(n)

    def measures(tables, path):
        values = np.concatenate([table.ravel() for table in tables.values()])
        squashed = np.tanh(values / 3)
        return [*squashed, *squashed**2, *path, *(path[1] * squashed), path[0] == path[1]]

    direct = [measures(*from_prior(n)) for n in range(n_rounds)]
    tables, path = from_prior(n_rounds)
    chained = []
    for n in range(n_rounds):
        whole = emissions.generate(tables, path, rng).astype(float)
        problem = replace(empty, values=np.where(is_missing, np.nan, whole))
        completed = replace(empty, values=np.where(is_missing.all(axis=1, keepdims=True), np.nan, whole))
        state = SeriesState(
            (completed if kind in ("tied", "full") else problem).path_statistics(tables, path)
        )
        Gibbs(problem, rules, None).step(state, Step(1, 0, n))
        tables, path = prior.draw(state.statistics, Step(2, 0, n)), state.path
        chained.append(measures(tables, path))
    batches = np.reshape(chained, (50, -1, len(direct[0]))).mean(axis=1)
    return (batches.mean(axis=0) - np.mean(direct, axis=0)) / np.sqrt(
        batches.var(axis=0) / 50 + np.var(direct, axis=0) / n_rounds + 1e-12
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_sampler_passes_gewekes_test(kind):
    assert np.abs(geweke_scores(kind)).max() < 4.5


def test_gewekes_test_notices_missing_values_that_are_filled_without_noise(monkeypatch):
    monkeypatch.setattr(Gaussian, "completed", lambda self, values, tables, path, _: np.where(
        np.isnan(values) & ~np.isnan(values).all(axis=1, keepdims=True), tables["means"][path], values
    ))  # fmt: skip
    assert np.abs(geweke_scores("full", 5000)).max() > 4.5
