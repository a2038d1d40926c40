"""Sampling for topics whose prior depends on covariates. docs/sampler.md derives it.

A document's prior for topic k is alpha = exp(its row of the design @ coefs[:, k]). Given the tables t of its
Chinese restaurants, and w ~ Beta(sum of alpha, tokens), its likelihood is the product of
alpha^t exp(alpha log w) over the topics. That is a Poisson regression for each topic apart.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._training.run import Array, Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs.topics._collapsed.layers import Places
from fastgibbs.topics._collapsed.own_priors import OwnPriors
from fastgibbs.topics._collapsed.sampler import SamplerInput, SweepState

# The intercepts are normal. A covariate's coefficients are too, around 0, with one InverseGamma(shape, scale)
# variance for all topics. So a covariate that says nothing is shrunk away.
INTERCEPT_MEAN, INTERCEPT_VARIANCE = math.log(0.1), 9.0
VARIANCE_SHAPE, VARIANCE_SCALE = 1.0, 0.1
LOWEST_LOGIT, HIGHEST_LOGIT = -25.0, 15.0

LEAPFROG_STEPS, STEP_SIZES = 4, (0.1, 0.5)

# After burn-in, the coefficients are drawn before one sweep in this many. They move faster than the topics.
DRAW_EVERY = 5


def priors_of(logits: Floats) -> Floats:
    priors: Floats = np.exp(logits.clip(LOWEST_LOGIT, HIGHEST_LOGIT))
    return priors


class PoissonRegression:
    """The coefficients given the tables. A row of `design` stands for all documents of one kind."""

    def __init__(self, design: Floats, tables: Array, exposures: Array, variances: Floats) -> None:
        """`tables` is kinds x topics, `exposures` has each kind's -log w, and `variances` each column's."""
        self._design, self._tables, self._exposures = design, tables, exposures[:, None]
        self._precisions, self._means = 1 / variances[:, None], np.zeros((len(variances), 1))
        self._means[0] = INTERCEPT_MEAN

    def draw(self, coefs: Floats, rng: np.random.Generator) -> Floats:
        """One step of Hamiltonian Monte Carlo for each topic, in coordinates in which its density is about a
        standard normal. So it needs no tuning."""
        roots = np.linalg.inv(np.linalg.cholesky(self._curvatures()))  # (topics, columns, columns)

        def force(coefs: Floats) -> Floats:
            misses = self._tables - self._exposures * priors_of(self._design @ coefs)
            gradient = self._design.T @ misses - self._precisions * (coefs - self._means)
            return np.asarray(np.einsum("kpq,qk->pk", roots, gradient))

        sizes, momenta = rng.uniform(*STEP_SIZES, coefs.shape[1]), rng.standard_normal(coefs.shape)
        moved, before = coefs, self._energies(coefs, momenta)
        momenta += sizes / 2 * force(moved)
        for left in range(LEAPFROG_STEPS, 0, -1):
            moved = moved + sizes * np.einsum("kqp,qk->pk", roots, momenta)
            momenta += (sizes if left > 1 else sizes / 2) * force(moved)
        return np.where(
            rng.exponential(size=coefs.shape[1]) > self._energies(moved, momenta) - before, moved, coefs
        )

    def _curvatures(self) -> Floats:
        """About the negative Hessians. They must not depend on the coefficients, so the tables stand in for
        their expectations; with a little of the mean, for kinds that have none."""
        usual = self._exposures * self._tables.sum(axis=0) / self._exposures.sum()
        by_topic = (self._design.T * weights @ self._design for weights in (self._tables + 0.1 * usual).T)
        curvatures: Floats = np.array(list(by_topic)) + np.diagflat(self._precisions)
        return curvatures

    def _energies(self, coefs: Floats, momenta: Floats) -> Floats:
        logits = (self._design @ coefs).clip(LOWEST_LOGIT, HIGHEST_LOGIT)
        likelihoods = (self._tables * logits - self._exposures * np.exp(logits)).sum(axis=0)
        squares = (self._precisions * (coefs - self._means) ** 2 + momenta**2).sum(axis=0)
        energies: Floats = squares / 2 - likelihoods
        return energies


class CollapsedStructural(OwnPriors):
    variables, has_doc_prior = ("coefs", "variances"), False

    def __init__(
        self, given: SamplerInput, design: Floats, kinds: Array, widths: list[int], places: Places | None
    ) -> None:
        """`design` is kinds x columns: one of ones, and then so many for each covariate as `widths` says."""
        super().__init__(given, kinds, places)
        self._design, self._widths = design, np.array(widths)
        self._owners: NDArray[np.intp] = np.repeat(np.arange(len(widths)), widths)
        self._filled = np.flatnonzero(self._lengths)
        self._last: tuple[Floats, Floats] = np.empty(0), np.empty(0)  # some coefficients, and their priors

    def init(self, step: Step) -> SweepState:
        state, coefs = super().init(step), np.zeros((self._design.shape[1], self._n_topics))
        coefs[0] = INTERCEPT_MEAN
        state.more = {"coefs": coefs, "variances": np.ones(len(self._widths))}
        return state

    def step(self, state: SweepState, step: Step) -> None:
        if not step.inflation and (
            step.iteration <= self._schedule.burn_in or step.iteration % DRAW_EVERY == 1
        ):
            self._draw_coefs(state, step)
        super().step(state, step)

    def estimate(self, state: SweepState, means: Arrays, weight: float) -> None:
        super().estimate(state, means, weight)
        average(means, "coefs", state.more["coefs"], weight)
        shares = np.bincount(self._kinds, minlength=len(self._design)) / len(self._kinds)
        average(means, "mean_prior", np.einsum("u,uk", shares, self._bases(state)), weight)

    def invariants(self, state: SweepState) -> dict[str, float]:
        return super().invariants(state) | {"coef_spread": float(state.more["coefs"][1:].std())}

    def _bases(self, state: SweepState) -> Floats:
        if self._last[0] is not (coefs := state.more["coefs"]):
            with one_blas_thread():
                self._last = coefs, priors_of(self._design @ coefs)
        return self._last[1]

    def _draw_coefs(self, state: SweepState, step: Step) -> None:
        priors, (kinds, topics, counts) = self._bases(state), self._cells(state)
        tables = dirichlet.draw_tables(
            priors[kinds, topics], counts, np.ones_like(counts), step.key("tables")
        )
        by_kind = np.bincount(kinds * self._n_topics + topics, tables, priors.size).reshape(priors.shape)
        own, lengths = self._kinds[self._filled], self._lengths[self._filled]
        minus_logs = dirichlet.draw_minus_log_betas(priors.sum(axis=1)[own], lengths, step, "exposures")
        exposures = np.bincount(own, minus_logs, len(priors))

        rng, variances = np.random.default_rng(step.key("coefs")), state.more["variances"]
        by_column = np.append([INTERCEPT_VARIANCE], variances[self._owners])
        with one_blas_thread():
            coefs = PoissonRegression(self._design, by_kind, exposures, by_column).draw(
                state.more["coefs"], rng
            )
        shapes, scales = self._variance_posterior(coefs)
        state.more, state.doc_tally = {"coefs": coefs, "variances": scales / rng.gamma(shapes)}, None

    def _variance_posterior(self, coefs: Floats) -> tuple[Floats, Floats]:
        squares = np.bincount(self._owners, np.square(coefs[1:]).sum(axis=1))
        return VARIANCE_SHAPE + self._widths * self._n_topics / 2, VARIANCE_SCALE + squares / 2

    def _documents_log_likelihood(self, state: SweepState) -> float:
        """With the coefficients' density, but for a constant. Their variances are integrated out."""
        shapes, scales = self._variance_posterior(coefs := state.more["coefs"])
        of_intercepts = np.square(coefs[0] - INTERCEPT_MEAN).sum() / (2 * INTERCEPT_VARIANCE)
        return super()._documents_log_likelihood(state) - float(
            of_intercepts + (shapes * np.log(scales)).sum()
        )
