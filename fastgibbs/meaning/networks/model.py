"""Bayesian neural networks for tables of numbers."""

import hashlib
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas import DataFrame
from pandas.api.types import is_numeric_dtype
from scipy.special import log_softmax, logsumexp, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from fastgibbs._checks import check_integer, check_number, refuse_path
from fastgibbs._estimator.model import Model
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.meaning.networks.sampler import (
    MOST_CLASSES,
    MOST_INPUTS,
    MOST_UNITS,
    NetworkSetup,
    network_over,
)

LARGEST_VALUE = 1e100
CELLS_AT_A_TIME = 2**21  # of rows x draws x outputs


@dataclass(eq=False, repr=False)
class BayesianMLP(Model[NetworkSetup, tuple[Floats, Floats]], BaseEstimator):
    n_components: int = 50
    _: KW_ONLY
    max_iter: int | str = "auto"
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _setup_type = NetworkSetup

    def _plan(self, setup: NetworkSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=max(self._stopping(setup).length // 250, 1))

    def _read_training(
        self, X: object, y: object, workers: Workers
    ) -> tuple[NetworkSetup, tuple[Floats, Floats]]:
        refuse_path(X)
        for name, column in X.items() if isinstance(X, DataFrame) else ():
            if not is_numeric_dtype(column) and any(isinstance(cell, str) for cell in column):
                raise ValueError(f"The column {name!r} of X has text. Drop it, or use pandas.get_dummies.")
        is_numeric = isinstance(self, RegressorMixin)
        most_units = check_integer("n_components", self.n_components, 1, MOST_UNITS)
        inputs, targets = validate_data(
            unfitted := type(self)(), X, y, dtype=np.float64, order="C", y_numeric=is_numeric
        )
        n_rows = len(inputs)
        n_inputs = check_integer("The number of features", inputs.shape[1], 1, MOST_INPUTS)
        classes = []
        if not is_numeric:
            check_classification_targets(targets)
            names, targets = np.unique(targets, return_inverse=True)
            if not 2 <= len(classes := names.tolist()) <= MOST_CLASSES:
                raise ValueError(
                    f"y must have from 2 to {MOST_CLASSES} classes; it has {len(classes):,} "
                    f"class{'es' * (len(classes) > 1)}."
                )
        table = np.column_stack([inputs, np.asarray(targets, np.float64)])
        if np.abs(table).max() > LARGEST_VALUE:
            raise ValueError(
                f"X and y may have values of up to {LARGEST_VALUE:g} in size. Choose other units."
            )
        if is_numeric and 2 * len(np.unique(inputs, axis=0)) > n_rows:
            # Such copies would count as proof that there is no noise, and the network would learn them by
            # heart.
            table = table[np.sort(np.unique(table, axis=0, return_index=True)[1])]
            inputs, n_rows = table[:, :-1], len(table)
        scaler, digest = StandardScaler().fit(table), hashlib.sha256(table.astype("<f8").data).hexdigest()
        of_targets = np.array([scaler.mean_[-1], scaler.scale_[-1]] if is_numeric else [0.0, 1.0])
        setup = NetworkSetup(
            most_units,
            scaler.mean_[:-1],
            scaler.scale_[:-1],
            of_targets,
            classes,
            list(getattr(unfitted, "feature_names_in_", ())),
            n_rows,
            digest,
        )
        n_bytes = (
            4.0
            * int(setup.sizes(np.array(most_units)))
            * (self._stopping(setup).length // self._plan(setup).thin)
        )
        self._check_needs(
            Needs(40.0 * table.size + 3 * n_bytes, saved=n_bytes),
            None,
            f"A network over {n_rows:,} rows of {n_inputs:,} features",
            "Lower n_components.",
        )
        return setup, ((inputs - setup.means) / setup.scales, (table[:, -1] - of_targets[0]) / of_targets[1])

    def _outputs(self, X: object) -> Iterator[tuple[slice, Floats]]:
        """Runs of rows, with their rows x outputs x draws."""
        self._check_fitted()
        setup, drawn = self._fit.setup, self._fit.shown.estimates
        X = np.zeros((0, len(setup.means))) if isinstance(X, list) and not X else X
        inputs = validate_data(self, X, dtype=np.float64, reset=False, ensure_min_samples=0)
        draws = [
            drawn["weights"][a:b] for a, b in pairwise(running_sum(setup.sizes(drawn["widths"])).tolist())
        ]
        n_rows = max(CELLS_AT_A_TIME // (len(draws) * setup.n_outputs), 1)
        for rows in (slice(first, first + n_rows) for first in range(0, max(len(inputs), 1), n_rows)):
            with np.errstate(over="ignore"):
                scaled = ((inputs[rows] - setup.means) / setup.scales).clip(-1e15, 1e15)
            network = network_over(scaled, None, setup.n_outputs, setup.most_units)
            yield rows, np.stack([network.outputs(own) for own in draws], axis=2, dtype=np.float64)


def _one_for_each(y: object, X: Any, dtype: type | None) -> NDArray[Any]:
    given: NDArray[Any] = column_or_1d(
        check_array(y, dtype=dtype, ensure_2d=False, ensure_min_samples=0, input_name="y")
    )
    if len(given) != len(X):
        raise ValueError(f"y has {len(given):,} values, and X has {len(X):,} rows.")
    return given


@dataclass(eq=False, repr=False)
class BayesianMLPRegressor(RegressorMixin, BayesianMLP):
    """Predicts a number, with its uncertainty, by averaging over the weights and the width of a small
    network.

        y ~ Normal(bias + sum over units of v_unit * tanh(w_unit . x + b_unit), noise)
        the width ~ uniform from 1 to n_components;  each weight ~ Normal(0, 1 / its group's precision)
        each precision ~ Gamma, with a group for each feature, one for the b and one for the v

    It scales `X` and `y` itself. Where most rows of `X` are distinct, rows that are alike in `y` too are
    taken for copies of one record, and count once. Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    n_components : int, default=50
        The most hidden units.
    max_iter : int or "auto", default="auto"
        "auto" is 500 Hamiltonian paths, of 200 gradients on average. The first 40% are burn-in.

    Attributes
    ----------
    relevance_ : array of shape (n_features,)
        The scale of each scaled feature's weights. That of a useless one is small.
    widths_ : array of shape (n_draws,)
    noise_ : float
        Its standard deviation, in the units of `y`.
    n_features_in_, feature_names_in_, n_iter_, converged_, history_
    """

    _name_in_file = "BayesianMLPRegressor"

    def predict(self, X: object, return_std: bool = False) -> Any:
        """The posterior mean; and with `return_std`, the standard deviation of a new observation."""
        runs = [
            (means.mean(axis=1), np.sqrt(means.var(axis=1) + (noises**2).mean()))
            for _, means, noises in self._normals(X)
        ]
        means, deviations = map(np.concatenate, zip(*runs, strict=True))
        return (means, deviations) if return_std else means

    def predict_interval(self, X: object, *, level: float = 0.9) -> Floats:
        """Rows x 2: the central interval that holds a new observation with that probability."""
        tail, runs = (1 - check_number("level", level, 1e-6, 1 - 1e-6)) / 2, []
        for _, means, noises in self._normals(X):
            lows, highs = (
                np.repeat(own[:, None], 2, axis=1)
                for own in ((means - 6 * noises).min(axis=1), (means + 6 * noises).max(axis=1))
            )
            for _step in range(30):
                middles = (lows + highs) / 2
                is_below = ndtr((middles[:, :, None] - means[:, None]) / noises).mean(axis=2) < [
                    tail,
                    1 - tail,
                ]
                lows, highs = np.where(is_below, middles, lows), np.where(is_below, highs, middles)
            runs.append((lows + highs) / 2)
        return np.concatenate(runs)

    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each row's log density under the posterior, in the units of `y`; without `y`, that of the mean."""
        targets = self.predict(X) if y is None else _one_for_each(y, X, np.float64)
        runs = (
            -(((targets[rows, None] - means) / noises) ** 2) / 2 - np.log(noises * len(noises))
            for rows, means, noises in self._normals(X)
        )
        return np.asarray(np.concatenate([logsumexp(own, axis=1) for own in runs]) - np.log(2 * np.pi) / 2)

    def _normals(self, X: object) -> Iterator[tuple[slice, Floats, Floats]]:
        """Runs of rows, with their rows x draws of means, and each draw's noise."""
        for rows, outputs in self._outputs(X):
            mean, scale = self._fit.setup.target_scale
            yield (
                rows,
                mean + scale * outputs[:, 0],
                scale * self._fit.shown.estimates["precisions"][:, -1] ** -0.5,
            )


@dataclass(eq=False, repr=False)
class BayesianMLPClassifier(ClassifierMixin, BayesianMLP):
    """`BayesianMLPRegressor` for classes: the network has an output for each, and their softmax gives the
    class.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    relevance_, widths_, n_features_in_, feature_names_in_, n_iter_, converged_, history_
    """

    _name_in_file = "BayesianMLPClassifier"

    def predict(self, X: object) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self._fit.learnt["classes_"][best])

    def predict_proba(self, X: object) -> Floats:
        """Rows x `classes_`, averaged over the draws."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: object) -> Floats:
        return np.concatenate(
            [
                logsumexp(log_softmax(own, axis=1), axis=2) - np.log(own.shape[2])
                for _, own in self._outputs(X)
            ]
        )

    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each row's log-probability of its class, which is -inf for one that training lacked; without `y`,
        that of the predicted class."""
        logs = self.predict_log_proba(X)
        if y is None:
            return np.asarray(logs.max(axis=1))
        places = {name: place for place, name in enumerate(self._fit.setup.classes)}
        given = [places.get(own, -1) for own in _one_for_each(y, X, None).tolist()]
        return np.column_stack([logs, np.full(len(logs), -np.inf)])[np.arange(len(logs)), given]
