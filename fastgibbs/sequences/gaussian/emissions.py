"""Normal emissions under a normal-inverse-Wishart prior. docs/mathematics.md has the formulas.

The four covariance types differ only in what shares a covariance. A *group* is one: a state's matrix, the one
matrix of all states, a state's variance, or a state's variance of one feature. A variance is a matrix of size
1.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, multigammaln

from fastgibbs._checks import check_choice, check_number, check_stored
from fastgibbs._inference.chains import States
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs.data.series import LARGEST_VALUE, Series
from fastgibbs.sequences._series.emissions import Emissions, Observed
from fastgibbs.sequences.gaussian.densities import Diagonal, Full, Patterns, given_some, groups_of

COVARIANCE_TYPES = ("spherical", "diag", "tied", "full")
SMALLEST_VARIANCE, LARGEST_VARIANCE = 1e-250, 1e250

MEDIAN_SQUARED_STEP = 0.91  # of two standard normals' difference
LEAST_NOISE = 1e-10  # as a share of a feature's variance
CONSTANT_SPREAD = 0.01  # a constant feature's standard deviation, as a share of its value, or of 1 for 0


class Posterior(NamedTuple):
    """A group's covariance is InverseWishart(size + its dimension + 1, scatter), so its mean is scatter /
    size. Given that, a mean is normal around its centre, with the covariance over its weight."""

    centres: Floats  # (states, features)
    weights: Floats  # (states, features)
    sizes: Floats  # (groups, 1, 1)
    scatters: Floats  # (groups, dimension, dimension)


@dataclass(frozen=True, eq=False)
class Gaussian(Emissions):
    """A constant feature says nothing of the states, so training leaves it out."""

    covariance_type: str
    weight: float  # the prior is worth so many steps
    centre: Floats  # (features) their means
    noise: Floats  # (features) their typical variances within a state
    mean_weight: float  # so small that a mean may lie anywhere among the values
    varies: NDArray[np.bool_]  # (features) all if none does

    @classmethod
    def of(cls, values: Floats, covariance_type: str, weight: float) -> Self:
        centre, variances, noise = np.array(
            [_describe(column[~np.isnan(column)]) for column in values.T]
        ).T.copy()
        varies = variances > SMALLEST_VARIANCE / LEAST_NOISE * 1e20
        noise = np.where(
            varies, noise, np.square(CONSTANT_SPREAD * np.where(np.abs(centre) > 1e-100, centre, 1))
        )
        if covariance_type == "spherical" and varies.any():
            noise[varies] = noise[varies].mean()
        mean_weight = weight * float(
            (np.minimum(noise, variances)[varies] / variances[varies]).min(initial=1)
        )
        return cls(covariance_type, weight, centre, noise, mean_weight, varies | ~varies.any())

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        shape = (max(len((own := cls(**tree)).centre), 1),)
        check_choice("covariance_type", own.covariance_type, COVARIANCE_TYPES)
        for weight in (own.weight, own.mean_weight):
            check_number("emission_prior", weight, 1e-100, 1e9)
        check_stored("the features' means", own.centre, np.float64, shape, -LARGEST_VALUE, LARGEST_VALUE)
        check_stored("their noise", own.noise, np.float64, shape, SMALLEST_VARIANCE, LARGEST_VARIANCE)
        if not check_stored("the features that vary", own.varies, np.bool_, shape, 0, 1).any():
            raise ValueError("it has no feature.")
        return own

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @property
    def state_cells(self) -> int:
        return self.n_features * (3 + self.n_features * self._is_full)

    @property
    def _is_full(self) -> bool:
        return self.covariance_type in ("tied", "full")

    def read(self, series: Series) -> Series:
        return series.as_numbers()

    def observe(self, values: Floats) -> Observed:
        patterns = Patterns(values)
        return lambda tables: (
            Full(patterns, tables) if tables["covariances"].ndim == 3 else Diagonal(values, tables)
        )

    def step_bytes(self, values: Floats) -> float:
        n_features, has_patterns = int(values.shape[1]), bool(self._is_full and np.isnan(values).any())
        return 8.0 * n_features + 16.0 * (n_features + 1) * has_patterns

    def points(self, values: Floats) -> Floats:
        return values

    def learnt_part(self, values: Floats) -> Floats:
        return values if self.varies.all() else np.ascontiguousarray(values[:, self.varies])

    def log_units(self, values: Floats) -> float:
        return float(
            (np.count_nonzero(~np.isnan(values), axis=0) * np.log(self.noise[self.varies])).sum() / 2
        )

    def no_statistics(self, n_states: int) -> Arrays:
        zeros = np.zeros((n_states, n := np.count_nonzero(self.varies)))
        return {
            "sizes": zeros,
            "centres": zeros + self.centre[self.varies],
            "scatters": np.zeros((*zeros.shape, *[n] * self._is_full)),
        }

    def estimates(self, statistics: Arrays) -> Arrays:
        own = self._posterior(statistics)
        return {"means": own.centres, "covariances": self._by_state(own.scatters / own.sizes, own.centres)}

    def log_prior(self, tables: Arrays) -> float:
        shares = self._pooled(np.ones(tables["means"].shape), is_count=True)
        covariances = self._in_noise(self._pooled(tables["covariances"]) / shares)
        scatters = self._with_prior(self._products(tables["means"], np.array(self.mean_weight)))
        misfit = _trace(np.linalg.solve(covariances, self._in_noise(scatters)))
        return -float(self.weight * np.linalg.slogdet(covariances)[1].sum() + misfit.sum()) / 2

    def mean_field(self, statistics: Arrays) -> tuple[Arrays, float]:
        own = self._posterior(statistics)
        n, scatters = own.scatters.shape[1], self._in_noise(own.scatters)
        freedom, prior_freedom = own.sizes[:, 0, 0] + n + 1, self.weight + n + 1
        digammas = digamma((freedom[:, None] - np.arange(n)) / 2).sum(axis=1)
        # Half of E log|precision| - log|E precision|, for each feature.
        gaps = ((digammas / n + np.log(2 / freedom)) / 2)[:, None, None] * np.eye(n)
        offsets = self._by_state(gaps, own.centres)
        offsets = (np.diagonal(offsets, axis1=1, axis2=2) if self._is_full else offsets) - 0.5 / own.weights
        of_prior = self._with_prior(self._products(own.centres, np.array(self.mean_weight)))
        divergence = (
            (freedom - prior_freedom) / 2 * digammas - multigammaln(freedom / 2, n)
            + multigammaln(prior_freedom / 2, n)
            + prior_freedom / 2 * (np.linalg.slogdet(scatters)[1] - n * np.log(self.weight))
            + freedom / 2 * (_trace(np.linalg.solve(scatters, self._in_noise(of_prior))) - n)
        ).sum()  # fmt: skip
        divergence += ((ratios := self.mean_weight / own.weights) - 1 - np.log(ratios)).sum() / 2
        covariances = self._by_state(own.scatters / freedom[:, None, None], own.centres)
        return {"means": own.centres, "covariances": covariances, "offsets": offsets}, -float(divergence)

    def draw(self, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        """By Bartlett's decomposition of a Wishart."""
        own = self._posterior(statistics)
        n = own.scatters.shape[1]
        diagonals = np.sqrt(rng.chisquare(own.sizes[:, 0] + n + 1 - np.arange(n)))
        triangles = np.tril(rng.standard_normal(own.scatters.shape), -1) + diagonals[:, :, None] * np.eye(n)
        roots = np.linalg.cholesky(own.scatters) @ np.linalg.inv(triangles).swapaxes(1, 2)
        covariances = self._by_state(roots @ roots.swapaxes(1, 2) * (1 + 1e-12 * np.eye(n)), own.centres)
        noise = _with_covariance(covariances, rng.standard_normal(own.centres.shape))
        return {"means": own.centres + noise / np.sqrt(own.weights), "covariances": covariances}

    def generate(self, tables: Arrays, states: States, rng: np.random.Generator) -> Floats:
        values = rng.standard_normal((len(states), tables["means"].shape[1]))
        for state, rows in _rows_by_state(states):
            values[rows] = tables["means"][state] + _with_covariance(
                tables["covariances"][state : state + 1], values[rows]
            )
        return values

    def completed(self, values: Floats, tables: Arrays, states: States, rng: np.random.Generator) -> Floats:
        if not self._is_full or not (is_missing := np.isnan(values)).any():
            return values
        # A draw of all features, moved by as much as its known ones miss the values, is one given those.
        drawn, whole = self.generate(tables, states, rng), values.copy()
        for is_known, rows in groups_of(~is_missing):
            if is_known.any() and not is_known.all():
                slopes = given_some(tables["covariances"], is_known)[0]
                misses = (values[rows] - drawn[rows])[:, is_known]
                for state, own in _rows_by_state(states[rows]):
                    whole[rows[own]] = drawn[rows[own]] + misses[own] @ slopes[state].T
        return np.where(is_missing, whole, values)

    def n_parameters(self, n_states: int) -> int:
        n = int(np.count_nonzero(self.varies))
        n_groups = {"spherical": n_states, "diag": n_states * n, "tied": 1, "full": n_states}[
            self.covariance_type
        ]
        return n_states * n + n_groups * (n * (n + 1) // 2 if self._is_full else 1)

    def attributes(self, tables: Arrays) -> Arrays:
        (n_states, n), places, own = tables["means"].shape, np.flatnonzero(self.varies), tables["covariances"]
        means = np.tile(self.centre, (n_states, 1))
        covariances = np.tile(np.diag(self.noise), (n_states, 1, 1))
        means[:, places] = tables["means"]
        covariances[:, places[:, None], places] = own if self._is_full else own[:, :, None] * np.eye(n)
        return {"means_": means, "covars_": covariances}

    def for_training(self, tables: Arrays) -> Arrays:
        whole = tables["covariances"]
        own = (whole if whole.ndim == 3 else whole[:, :, None] * np.eye(self.n_features))[:, self.varies][
            :, :, self.varies
        ]
        return tables | {
            "means": tables["means"][:, self.varies],
            "covariances": own if self._is_full else np.einsum("kdd->kd", own),
        }

    def check(self, statistics: Arrays, tables: Arrays) -> None:
        check_stored("the states' sizes", statistics["sizes"], np.float64, tables["means"].shape, 0, 1e18)
        for own in (tables, self.estimates(statistics)):
            check_covariances("covars_", self.attributes(own)["covars_"])

    def _posterior(self, statistics: Arrays) -> Posterior:
        sizes, centres = statistics["sizes"], statistics["centres"]
        weights = sizes + self.mean_weight
        scatters = statistics["scatters"] + self._products(centres, self.mean_weight * sizes / weights)
        centres = centres + self.mean_weight / weights * (self.centre[self.varies] - centres)
        return Posterior(
            centres, weights, self.weight + self._pooled(sizes, is_count=True), self._with_prior(scatters)
        )

    def _products(self, means: Floats, weights: Floats) -> Floats:
        """Of the means' gaps from the centre, times the weights, in the shape of the states' scatters."""
        gaps = means - self.centre[self.varies]
        return np.asarray(
            (weights * gaps)[:, :, None] * gaps[:, None] if self._is_full else weights * gaps * gaps
        )

    def _pooled(self, by_state: Floats, is_count: bool = False) -> Floats:
        """From the states' scatters or sizes to each group's sum."""
        if self._is_full:
            by_state = by_state[:, :1, None] if is_count else by_state
            return by_state.sum(axis=0, keepdims=True) if self.covariance_type == "tied" else by_state
        return (by_state.sum(axis=1) if self.covariance_type == "spherical" else by_state).reshape(-1, 1, 1)

    def _by_state(self, by_group: Floats, means: Floats) -> Floats:
        if self._is_full:
            return np.array(np.broadcast_to(by_group, (*means.shape, means.shape[1])))
        return np.array(np.broadcast_to(by_group.reshape(len(means), -1), means.shape))

    def _group_noise(self, n_groups: int) -> Floats:
        """Groups x dimension, or one row for all."""
        noise = self.noise[self.varies]
        return noise[None] if self._is_full else np.resize(noise, (n_groups, 1))

    def _with_prior(self, scatters: Floats) -> Floats:
        """From the states' scatters to the groups', with the prior's."""
        noise = self._group_noise(len(pooled := self._pooled(scatters)))
        return pooled * (1 + 1e-12 * (eye := np.eye(noise.shape[1]))) + self.weight * noise[:, :, None] * eye

    def _in_noise(self, by_group: Floats) -> Floats:
        """In units in which the noise is 1."""
        spreads = np.sqrt(self._group_noise(len(by_group)))
        return np.asarray(by_group / spreads[:, :, None] / spreads[:, None])


def check_covariances(name: str, covariances: Floats) -> None:
    """They are states x features x features."""
    variances = np.einsum("kdd->kd", covariances)
    if len(wrong := np.argwhere(~((variances >= SMALLEST_VARIANCE) & (variances <= LARGEST_VARIANCE)))):
        raise ValueError(
            f"{name} must have variances above 0, but state {wrong[0, 0]} has {variances[*wrong[0]]:g}."
        )
    correlations = covariances / np.sqrt(variances)[:, :, None] / np.sqrt(variances)[:, None]
    for state in np.flatnonzero(np.count_nonzero(correlations, axis=(1, 2)) > variances.shape[1]):
        own = correlations[state]
        if (
            not (np.abs(own) <= 1 + 1e-6).all()
            or not np.allclose(own, own.T, 0, 1e-6)
            or np.linalg.eigvalsh(own)[0] < 1e-14
        ):
            raise ValueError(
                f"{name} must be symmetric and positive definite, and that of state {state} is not."
            )


def _describe(values: Floats) -> tuple[float, float, float]:
    """A feature's mean and variance, and its variance within a state. Most neighbours share their state, so
    the median of their squared differences tells that."""
    if not len(values) or not np.ptp(values):
        return float(values[0]) if len(values) else 0, 0, 0
    variance, steps = float(values.var()), np.square(np.diff(values))
    noise = float(np.median(steps[steps > 0])) / MEDIAN_SQUARED_STEP if steps.any() else 0
    return float(values.mean()), variance, min(max(noise, LEAST_NOISE * variance), variance)


def _trace(matrices: NDArray[np.floating]) -> Floats:
    return np.asarray(np.einsum("gdd->g", matrices))


def _with_covariance(covariances: Floats, noise: Floats) -> Floats:
    """Each row of standard normals, given its own covariance, or else the one for all."""
    if covariances.ndim == 2:
        return noise * np.sqrt(covariances)
    return np.asarray((np.linalg.cholesky(covariances) @ noise[:, :, None])[:, :, 0])


def _rows_by_state(states: States) -> list[tuple[int, NDArray[np.intp]]]:
    parts = np.split(np.argsort(states, kind="stable"), np.cumsum(np.bincount(states))[:-1])
    return [(state, rows) for state, rows in enumerate(parts) if len(rows)]
