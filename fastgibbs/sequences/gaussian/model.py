"""The hidden Markov model of real values."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastgibbs._checks import check_choice, warn
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays
from fastgibbs.data.series import LARGEST_VALUE, Series
from fastgibbs.sequences._series.base import Forecast, SeriesHMM, stand_in
from fastgibbs.sequences._series.setup import SeriesSetup
from fastgibbs.sequences.gaussian.emissions import (
    COVARIANCE_TYPES,
    LARGEST_VARIANCE,
    Gaussian,
    check_covariances,
)


class GaussianSetup(SeriesSetup):
    emissions_type = Gaussian


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianHMM(SeriesHMM):
    """A hidden Markov model whose states emit normal vectors, by EM, mean field or exact sampling.

        pi_j ~ Dirichlet(transition_prior)           for the start and each state j
        Sigma_k, mu_k ~ Normal-inverse-Wishart       for each state k
        z_t ~ Categorical(pi_(z_(t-1)))              the state of step t
        x_t ~ Normal(mu_(z_t), Sigma_(z_t))          its values

    `X` is an array or a DataFrame of steps x features, cut up by `lengths=` if it has several sequences; or a
    list of such tables. A flat array has one feature. NaN, None and masked values are missing, for a whole
    step or some of its features. Results always have an entry for each sequence.

    Parameters
    ----------
    n_components : int, default=None
        The number of states, at most 4,096. None takes it from `transitions` or `y`, or else is 2.
    covariance_type : {"diag", "spherical", "tied", "full"}, default="diag"
        A state has a variance for each feature, or one for all; all states share a matrix; or each has its
        own.
    inference : {"em", "variational", "uncollapsed"}, default="em"
        EM, mean field, or the exact Gibbs sampler, which has `posterior` and `sample_posterior`.
    transitions : "left-to-right" or array of shape (n_components, n_components), default=None
        Booleans say which transitions are allowed. Numbers are held fixed, with NaN where one is learnt.
        "left-to-right" starts in state 0, and either stays or goes to the next state.
    start : array of shape (n_components,), default=None
        The same for the first state.
    transition_prior : float, array or "auto", default="auto"
        The Dirichlet parameter of each learnt transition. EM adds it to the counts. "auto" is 0.001 for EM,
        and 0.5 for the others.
    emission_prior : float, default=0.01
        How many steps the prior of a state's emissions is worth. It takes its location and scale from `X`, so
        results do not depend on the features' units. Raise it if some states have very few steps.
    max_iter : int or "auto", default="auto"
        Passes or sweeps in all. "auto" plans 300 passes or 400 sweeps, and goes on until it has converged.
    tol : float, default=1e-8
        An optimiser stops when a pass changes the objective by less than this share of it.
    burn_in, thin : int or "auto", default="auto"
        The sampler averages every `thin`-th sweep after `burn_in`. "auto" is all but the first quarter.
    n_init : int, default=1
        Restarts. Each already begins from the best of several short runs.
    n_jobs, warm_start, checkpoint, random_state, verbose, callbacks
        As for `BayesianHMM`. Threads share out the sequences.

    Attributes
    ----------
    startprob_ : array of shape (n_components,)
    transmat_ : array of shape (n_components, n_components)
    means_ : array of shape (n_components, n_features)
    covars_ : array of shape (n_components, n_features, n_features)
        Whatever the `covariance_type`. You may set any of these four tables; `covars_` also in that type's
        own shape, as in hmmlearn.
    states_ : list
        Each state's name from `y`, or else its number.
    assignments_ : array of shape (n_steps,)
        Each step's state in the sampler's last sweep.
    n_iter_, converged_, history_
        The objective in `history_` has the features in units of their noise, so use `score` for a likelihood.
    """

    covariance_type: str = "diag"

    _name_in_file, _setup_type = "GaussianHMM", GaussianSetup

    if TYPE_CHECKING:  # which keeps them from being fields
        means_: Floats = field(init=False)
        covars_: Floats = field(init=False)

    @classmethod
    def from_tables(
        cls, startprob: ArrayLike, transmat: ArrayLike, means: ArrayLike, covars: ArrayLike, **params: Any
    ) -> Self:
        """A model with known tables, which can decode, score and sample without a fit.

        `covars` has a matrix for each state, or the shape of the `covariance_type`. That defaults to "full"
        for matrices, to "spherical" for one number a state, and otherwise to "diag". With `warm_start=True`,
        `fit` trains from the tables.
        """
        X, means = stand_in("means", means, startprob)
        kind = {3: "full", 1: "spherical"}.get(np.ndim(covars), "diag")
        model: Self = cls(len(means), covariance_type=kind).set_params(**params)
        model._take_tables(
            X, {}, {"startprob_": startprob, "transmat_": transmat, "means_": means, "covars_": covars}
        )
        return model

    def predict_next(self, X: object, *, lengths: ArrayLike | None = None) -> Forecast:
        """The distribution of the step after each sequence: a mixture of the states' normals. The result has
        its weights as `states`, and its `mean` and `covariance`."""
        return Forecast.of(
            self.next_states(X, lengths=lengths), self._table("means_"), self._table("covars_")
        )

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)

    def _emissions_for(self, series: Series, weight: float, n_states: int) -> Gaussian:
        n_features = series.values.shape[1]
        job = f"covars_, of {n_states:,} states by {n_features:,} by {n_features:,} features,"
        check_memory(
            40.0 * n_states * n_features**2, job, "Use fewer features. If X is features x steps, pass X.T."
        )
        values = series.as_numbers().values
        # If all features are, the error that follows says so.
        if 0 < len(empty := np.flatnonzero(np.isnan(values).all(axis=0))) < n_features:
            warn(
                f"Feature {empty[0]}, counting from 0, is always missing, so its mean and variance mean "
                "nothing."
            )
        return Gaussian.of(values, self.covariance_type, weight)

    def _emission_tables(self) -> Arrays:
        covariances = self._table("covars_")
        variances = np.einsum("kdd->kd", covariances)
        is_diagonal = np.count_nonzero(covariances) == variances.size
        return {"means": self._table("means_"), "covariances": variances if is_diagonal else covariances}

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"means_": _read_means, "covars_": self._read_covariances}

    def _read_covariances(self, name: str, value: Any, learnt: Floats) -> Floats:
        (n_states, n, _), kind = learnt.shape, self._fit.setup.emissions.covariance_type  # type: ignore[attr-defined]
        shape = value.shape if isinstance(value, np.ndarray) else None
        if kind == "tied" and shape == (n, n):
            value = np.tile(value, (n_states, 1, 1))
        elif kind != "tied" and shape in ((n_states,), (n_states, 1), (n_states, n)):
            value = np.where(np.eye(n), value.reshape(n_states, -1, 1), 0)
        covariances: Floats = read_finite(name, value, learnt, -LARGEST_VARIANCE, LARGEST_VARIANCE)
        check_covariances(name, covariances)
        return covariances


def _read_means(name: str, value: object, learnt: Floats) -> Floats:
    return np.asarray(read_finite(name, value, learnt, -LARGEST_VALUE, LARGEST_VALUE))
