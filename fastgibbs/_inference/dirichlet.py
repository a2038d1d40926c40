"""Dirichlet priors: their limits, the likelihood of counts under them, and the two ways to learn them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln

from fastgibbs._kernels import draws
from fastgibbs._training.schedule import Step

# Between these, every product in the float32 kernels stays finite and above zero.
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-16, 1e16

# The likelihood of an unused component's prior is highest at 0, where it could never be used again;
# that of identical distributions is highest at infinity.
SMALLEST_OPTIMUM, LARGEST_OPTIMUM = 1e-5, 1e5
FIXED_POINT_STEPS = 10

# A sampled prior's mean entry is Gamma(shape, rate).
HYPERPRIOR_SHAPE, HYPERPRIOR_RATE = 1.0, 1.0

Floats = NDArray[np.float64]


def read_prior(name: str, prior: Any, shape: tuple[int, ...], axes: str) -> Floats:
    """A checked copy, in the shape that it was given in, which broadcasts to `shape`."""
    try:
        array = np.array(prior, order="C")
        if array.dtype.kind not in "iuf":
            raise TypeError
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number or an array of numbers; got {prior!r}.") from None
    sizes = zip(reversed(array.shape), reversed(shape), strict=False)
    if array.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {shape}: {axes}.")
    array = array.astype(np.float64, copy=False)
    if (wrong := array[~((array >= SMALLEST_PRIOR) & (array <= LARGEST_PRIOR))]).size:
        raise ValueError(
            f"{name} must be positive, from {SMALLEST_PRIOR:g} to {LARGEST_PRIOR:g}; got {wrong[0]:g}."
        )
    return array


@dataclass(frozen=True)
class Scaling:
    """What may be learnt of a prior: one scale for each group of its entries."""

    means: Floats  # (groups) the mean entry at scale 1
    lowest: float  # the scales that keep every entry within the limits
    highest: float

    @classmethod
    def of(cls, prior: Floats, n_groups: int = 1) -> "Scaling":
        """One scale for the whole prior; or, for a number, one for each of `n_groups` copies of it."""
        return cls(np.full(n_groups, prior.mean()), SMALLEST_PRIOR / prior.min(), LARGEST_PRIOR / prior.max())


@dataclass(frozen=True)
class Counts:
    """Counts from several multinomials under one prior, as histograms.

    The prior of a cell is scales[its group] * its base. Cells with a count of 0 add nothing to any sum.
    """

    groups: NDArray[np.int64]  # (cells)
    bases: Floats  # (cells)
    counts: NDArray[np.int64]  # (cells)
    repeats: NDArray[np.int64]  # (cells) how many cells are like this one
    base_sums: Floats  # (multinomials or 1, groups)
    totals: NDArray[np.int64]  # (multinomials)
    total_repeats: NDArray[np.int64]  # (multinomials)

    def priors(self, scales: Floats) -> tuple[Floats, Floats]:
        """Each cell's prior, and each multinomial's sum of them."""
        return scales[self.groups] * self.bases, (self.base_sums * scales).sum(axis=1)

    def sum_cells(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.groups, values, minlength=self.base_sums.shape[1])

    def sum_multinomials(self, values: Floats) -> Floats:
        """For each group, the sum over the multinomials of value * base sum."""
        weights = values.sum(keepdims=True) if len(self.base_sums) == 1 else values
        result: Floats = (weights[:, None] * self.base_sums).sum(axis=0)
        return result

    def log_likelihood(self, scales: Floats) -> float:
        """The log-probability of the draws, in order, with the multinomials integrated out."""
        priors, sums = self.priors(scales)
        cells = self.repeats * (gammaln(self.counts + priors) - gammaln(priors))
        multinomials = self.total_repeats * (gammaln(self.totals + sums) - gammaln(sums))
        return float(cells.sum() - multinomials.sum())


def optimize_scales(counts: Counts, scales: Floats, scaling: Scaling) -> Floats:
    """Minka's (2000) fixed point, each step of which raises the likelihood."""
    lowest = np.clip(SMALLEST_OPTIMUM / scaling.means, scaling.lowest, scaling.highest)
    highest = np.clip(LARGEST_OPTIMUM / scaling.means, scaling.lowest, scaling.highest)
    scales = np.clip(scales, lowest, highest)
    for _ in range(FIXED_POINT_STEPS):
        priors, sums = counts.priors(scales)
        gains = counts.repeats * counts.bases * (digamma(counts.counts + priors) - digamma(priors))
        costs = counts.total_repeats * (digamma(counts.totals + sums) - digamma(sums))
        gain, cost = counts.sum_cells(gains), counts.sum_multinomials(costs)
        # Under a vast prior the differences round to 0, and the counts say nothing.
        scales = np.clip(
            scales * np.divide(gain, cost, out=np.ones_like(cost), where=cost > 0), lowest, highest
        )
    return scales


def sample_scales(counts: Counts, scales: Floats, scaling: Scaling, step: Step, purpose: str) -> Floats:
    """One Gibbs step with the auxiliary variables of Teh et al. (2006, appendix A).

    Given the tables t that a Chinese restaurant opens for each cell, and w ~ Beta(prior sum, total) for
    each multinomial, a scale is Gamma(shape + sum of t, rate - sum of base sum * log w).
    """
    priors, sums = counts.priors(scales)
    tables = np.empty_like(counts.counts)
    draws.table_counts(priors, counts.counts, counts.repeats, step.key(purpose, 0), tables)

    owners = np.repeat(np.arange(len(counts.totals)), np.where(counts.totals, counts.total_repeats, 0))
    log_prior_part = _log_gammas(np.broadcast_to(sums, counts.totals.shape)[owners], step.key(purpose, 1))
    log_total_part = _log_gammas(counts.totals[owners], step.key(purpose, 2))
    minus_log_w = np.logaddexp(0, log_total_part - log_prior_part)
    costs = np.bincount(owners, minus_log_w, minlength=len(counts.totals)).astype(np.float64)

    shapes = HYPERPRIOR_SHAPE + counts.sum_cells(tables)
    rates = HYPERPRIOR_RATE * scaling.means + counts.sum_multinomials(costs)
    return np.clip(np.exp(_log_gammas(shapes, step.key(purpose, 3))) / rates, scaling.lowest, scaling.highest)


def _log_gammas(shapes: NDArray[Any], key: int) -> Floats:
    result = np.empty(len(shapes))
    draws.log_gammas(shapes.astype(np.float64), key, result)
    return result
