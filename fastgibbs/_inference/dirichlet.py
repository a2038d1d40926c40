"""Dirichlet priors: their limits, the likelihood of counts under them, and the two ways to learn them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from fastgibbs._kernels import draws
from fastgibbs._kernels.special import digamma
from fastgibbs._training.run import Array
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers

# Between these, every product in the float32 kernels stays finite and above zero.
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-16, 1e16

FIXED_POINT_STEPS = 10

# Temporaries of this size stay in the cache. Chunks never depend on the threads, so neither do sums.
CHUNK_CELLS = 2**17

Floats = NDArray[np.float64]


def read_prior(
    name: str, prior: object, shape: tuple[int, ...], axes: str, may_be_zero: bool = False
) -> Floats:
    """A checked copy of a prior, in the shape that it was given in, which broadcasts to `shape`."""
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
    is_valid = (array >= SMALLEST_PRIOR) & (array <= LARGEST_PRIOR) | (may_be_zero & (array == 0))
    if (wrong := array[~is_valid]).size:
        allowed = f"{'0 or ' if may_be_zero else ''}positive, from {SMALLEST_PRIOR:g} to {LARGEST_PRIOR:g}"
        raise ValueError(f"{name} must be {allowed}; got {wrong[0]:g}.")
    return array


def distinct_priors(word_prior: Floats, n_components: int, n_words: int) -> tuple[Floats, NDArray[np.int32]]:
    """Priors as rows x components, and each word's row. Row 0 serves all words with the smallest prior,
    which is nearly all of them under a scalar or with seed words."""
    by_word = np.atleast_2d(word_prior).T
    common = by_word.sum(axis=1).argmin()
    own = np.flatnonzero((by_word != by_word[common]).any(axis=1))
    prior_rows = np.zeros(n_words, np.int32)
    prior_rows[own] = np.arange(1, len(own) + 1)
    priors = np.empty((len(own) + 1, n_components))
    priors[0], priors[1:] = by_word[common], by_word[own]
    return priors, prior_rows


@dataclass(frozen=True)
class Scaling:
    """What may be learnt of a prior: one scale for each group of its entries, Gamma(1, rate) a priori."""

    rates: Floats  # (groups)
    lowest: float  # the scales that keep every entry within the limits
    highest: float

    @classmethod
    def of(cls, prior: Floats, expected_mean: float, n_groups: int = 1) -> "Scaling":
        """One scale for the whole prior; or, for a number, one for each of `n_groups` copies of it.
        The hyperprior expects the scaled prior's mean entry to be `expected_mean`."""
        rates = np.full(n_groups, prior.mean() / expected_mean)
        return cls(rates, SMALLEST_PRIOR / prior.min(), LARGEST_PRIOR / prior.max())

    @classmethod
    def fixed(cls) -> "Scaling":
        return cls(np.ones(1), 1.0, 1.0)

    @property
    def is_fixed(self) -> bool:
        return self.lowest == self.highest

    def log_density(self, scales: Floats) -> float:
        """The log of the hyperprior's density, over log(scale)."""
        return float((np.log(self.rates * scales) - self.rates * scales).sum())


@dataclass(frozen=True)
class Counts:
    """Counts from several multinomials under one prior, as histograms.

    The prior of a cell is scales[its group] * its base. Cells with a count of 0 add nothing to any sum.
    """

    groups: NDArray[np.int64]  # (cells)
    bases: Floats  # (cells)
    counts: Array  # (cells) integers, or expected counts, which cannot be sampled from
    repeats: NDArray[np.int64]  # (cells) how many cells are like this one
    base_sums: Floats  # (multinomials or 1, groups)
    totals: Array  # (multinomials)
    total_repeats: NDArray[np.int64]  # (multinomials)

    def priors(self, scales: Floats) -> tuple[Floats, Floats]:
        """Each cell's prior, and each multinomial's sum of them."""
        return scales[self.groups] * self.bases, self.prior_sums(scales)

    def prior_sums(self, scales: Floats) -> Floats:
        sums: Floats = (self.base_sums * scales).sum(axis=1)
        return sums

    def log_likelihood(self, scales: Floats) -> float:
        """The log-probability of the draws, in order, with the multinomials integrated out."""
        (priors, sums), gammaln = self.priors(scales), scipy.special.gammaln
        cells = self.repeats * (gammaln(self.counts + priors) - gammaln(priors))
        multinomials = self.total_repeats * (gammaln(self.totals + sums) - gammaln(sums))
        return float(cells.sum() - multinomials.sum())

    def expected_tables(self, scales: Floats, workers: Workers) -> tuple[Floats, Floats]:
        """The means of what `sample_scales` draws: each scale's restaurant tables, and its `added_rates`."""

        def of_cells(first: int, last: int) -> Floats:
            groups = self.groups[first:last]
            priors = scales[groups] * self.bases[first:last]
            tables = digamma(self.counts[first:last] + priors) - digamma(priors)
            tables *= self.repeats[first:last] * priors
            return np.asarray(np.bincount(groups, tables, len(scales)), np.float64)

        sums, chunks = self.prior_sums(scales), range(0, len(self.groups) + CHUNK_CELLS, CHUNK_CELLS)
        costs = self.total_repeats * (digamma(self.totals + sums) - digamma(sums))
        return sum(workers.share(of_cells, chunks), np.zeros(len(scales))), self.added_rates(costs)

    def added_rates(self, costs: Floats) -> Floats:
        """What each scale's Gamma gains in rate, given each multinomial's -log w."""
        costs = costs.sum(keepdims=True) if len(self.base_sums) == 1 else costs
        rates: Floats = (costs[:, None] * self.base_sums).sum(axis=0)
        return rates


def invariants(names: Sequence[str], tallies: Sequence[Counts], scales: Sequence[Floats]) -> dict[str, float]:
    """What a sampler's state shows whatever its labels: each table's part of the log joint, and how many of
    the last table's multinomials are in effective use, as the exponential of the entropy of their sizes."""
    sizes, tables = tallies[-1].totals, zip(names, tallies, scales, strict=True)
    parts = {f"{name}_log_likelihood": tally.log_likelihood(scale) for name, tally, scale in tables}
    return parts | {"effective_components": float(np.exp(scipy.special.entr(sizes / sizes.sum()).sum()))}


def optimize_scales(counts: Counts, scales: Floats, scaling: Scaling, workers: Workers) -> Floats:
    """Minka's (2000) fixed point, each step of which raises the likelihood times the hyperprior's density
    in log(scale).

    The hyperprior weighs about as much as one token. Without it the optimum is 0 for an unused component
    and infinity for multinomials that look alike, and a sampler never comes back from either.
    """
    for _ in range(FIXED_POINT_STEPS):
        tables, rates = counts.expected_tables(scales, workers)
        scales = np.clip((1.0 + tables) / (scaling.rates + rates), scaling.lowest, scaling.highest)
    return scales


def sample_scales(counts: Counts, scales: Floats, scaling: Scaling, step: Step, purpose: str) -> Floats:
    """One Gibbs step with the auxiliary variables of Teh et al. (2006, appendix A)."""
    tables = draw_tables(counts.priors(scales)[0], counts.counts, counts.repeats, step.key(purpose, 0))
    by_group = np.bincount(counts.groups, tables, len(scales))
    return sample_given_tables(counts, by_group, scales, scaling, step, purpose)


def draw_tables(
    concentrations: Floats, customers: NDArray[np.int64], repeats: NDArray[np.int64], key: int
) -> NDArray[np.int64]:
    """The tables that `repeats` Chinese restaurants of each size open in all."""
    tables = np.empty_like(customers)
    draws.table_counts(concentrations, customers, repeats, key, tables)
    return tables


def sample_given_tables(
    counts: Counts, tables: Array, scales: Floats, scaling: Scaling, step: Step, purpose: str
) -> Floats:
    """Given its cells' tables t, and w ~ Beta(prior sum, total) for each multinomial, a scale is
    Gamma(1 + t, rate - sum of base sum * log w). Only the multinomials of `counts` matter."""
    sums = np.broadcast_to(counts.prior_sums(scales), counts.totals.shape)
    owners = np.repeat(np.arange(len(counts.totals)), np.where(counts.totals, counts.total_repeats, 0))
    minus_log_w = draw_minus_log_betas(sums[owners], counts.totals[owners], step, purpose)
    costs = np.bincount(owners, minus_log_w, minlength=len(counts.totals)).astype(np.float64)
    shapes, rates = 1.0 + tables, scaling.rates + counts.added_rates(costs)
    return np.clip(np.exp(_log_gammas(shapes, step.key(purpose, 3))) / rates, scaling.lowest, scaling.highest)


def draw_minus_log_betas(firsts: Array, seconds: Array, step: Step, purpose: str) -> Floats:
    """-log w for each w ~ Beta(first, second), which itself would underflow under a small `first`."""
    log_odds = _log_gammas(seconds, step.key(purpose, 2)) - _log_gammas(firsts, step.key(purpose, 1))
    minus_logs: Floats = np.logaddexp(0, log_odds)
    return minus_logs


def _log_gammas(shapes: Array, key: int) -> Floats:
    result = np.empty(len(shapes))
    draws.log_gammas(shapes.astype(np.float64), key, result)
    return result
