"""The logistic normal prior (Cohen, Gimpel and Smith 2008), by variational EM.

Each sentence draws each multinomial afresh, as the softmax of a normal vector. The normals' means and
covariances are learnt, so the symbols that can stand in for each other as dependents rise and fall together.
A sentence's posterior over a vector is a normal with independent entries. With its means m and variances v,
E log softmax >= m - log sum exp(m + v / 2), which gives the weights of the chart.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.head_chart import HeadChart, Tokens
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import even_bounds
from fastgibbs.grammar._shared.counting import total_of
from fastgibbs.grammar.dependency.problem import DependencyProblem, as_tables, head_weights, table_shapes

INNER_PASSES = 6  # between a sentence's trees and its vectors, from the prior's means
CELLS_AT_A_TIME = 2**17

# A covariance has seen so many more vectors, with this variance about the mean and no correlation.
PRIOR_VECTORS, PRIOR_VARIANCE = 1.0, 1.0


@dataclass(frozen=True)
class Normals:
    """Of one table. An *owner* is a head's symbol, or the one owner of the root's multinomial."""

    means: Floats  # (owners, their multinomials, outcomes)
    covariances: Floats  # (owners, their multinomials, outcomes, outcomes)


class _Posteriors:
    """The vectors of one table in some sentences, with a row for each sentence's use of an owner. They are
    in the order of their owners."""

    def __init__(self, normals: Normals, owners: np.ndarray) -> None:
        variances, self._axes = np.linalg.eigh(normals.covariances)
        self._runs = [slice(*run) for run in pairwise(owners.searchsorted(range(len(variances) + 1)))]
        self._precisions, self._centres = 1 / variances[owners], normals.means[owners]  # along the axes
        self._diagonal = np.einsum("omij,omj->omi", self._axes**2, 1 / variances)[owners]
        self._shifts = np.zeros(self._centres.shape)  # of the means from the centres, along the axes
        self.gaps, self.variances = np.zeros(self._centres.shape), 1 / self._diagonal

    def weights(self) -> Floats:
        self._shares = softmax(self._centres + self.gaps + self.variances / 2, axis=-1)
        return np.asarray(self._shares * np.exp(-self.variances / 2))

    def update(self, counts: Floats) -> None:
        """A step that cannot lower the bound, as the log of a sum of exponentials curves by 1/2 at most."""
        totals = (counts := counts.reshape(self.gaps.shape)).sum(axis=-1, keepdims=True)
        slopes = self._turned(counts - totals * self._shares, self._axes) - self._precisions * self._shifts
        self._shifts += slopes / (self._precisions + totals / 2)
        self.gaps = self._turned(self._shifts, self._axes.swapaxes(-1, -2))
        self.variances = 1 / (self._diagonal + totals * self._shares)

    def divergence(self) -> float:
        terms = self._precisions * self._shifts**2 + self._diagonal * self.variances - 1
        return float((terms - np.log(self.variances * self._precisions)).sum() / 2)

    def add_moments(self, sizes: Floats, firsts: Floats, seconds: Floats) -> None:
        for owner, run in enumerate(self._runs):
            gaps = self.gaps[run].swapaxes(0, 1)
            sizes[owner] += gaps.shape[1]
            firsts[owner] += gaps.sum(axis=1)
            seconds[owner] += gaps.swapaxes(1, 2) @ gaps + self.variances[run].sum(axis=0)[
                ..., None
            ] * np.eye(gaps.shape[2])

    def _turned(self, vectors: Floats, axes: Floats) -> Floats:
        turned = np.empty_like(vectors)
        for run, own in zip(self._runs, axes, strict=True):
            turned[run] = (vectors[run].swapaxes(0, 1) @ own).swapaxes(0, 1)
        return turned


@dataclass
class NormalState:
    normals: dict[str, Normals]
    bound: float = 0.0  # under the normals before these


def normal_shapes(n_symbols: int) -> dict[str, tuple[int, int, int]]:
    """Of each table's means."""
    return {
        name: (n_owners := 1 if name == "root" else n_symbols, n_rows // n_owners, size)
        for name, (n_rows, size) in table_shapes(n_symbols).items()
    }


def means_of(counts: Floats, prior: float) -> Floats:
    logs = np.log(counts + prior)
    return np.asarray(logs - logs.mean(axis=-1, keepdims=True))


class LogisticNormal:
    def __init__(self, problem: DependencyProblem) -> None:
        self._problem, self._shapes = problem, normal_shapes(len(problem.are_leaves))

    def init(self, step: Step) -> NormalState:
        normals, counts = {}, self._problem.start_counts(step)
        for name, shape in self._shapes.items():
            covariances = np.broadcast_to(PRIOR_VARIANCE * np.eye(shape[2]), (*shape, shape[2]))
            normals[name] = Normals(
                means_of(counts[name], self._problem.prior).reshape(shape), covariances.copy()
            )
        return NormalState(normals)

    def step(self, state: NormalState, step: Step) -> None:
        moments = {
            name: (np.zeros((*shape[:2], 1)), np.zeros(shape), np.zeros((*shape, shape[2])))
            for name, shape in self._shapes.items()
        }
        with one_blas_thread():
            state.bound = sum(self._add_sentences(state, tokens, moments) for tokens in self._batches())
            for name, (sizes, firsts, seconds) in moments.items():
                old = state.normals[name]
                shifts = firsts / np.maximum(sizes, 1)
                unit = np.eye(firsts.shape[2])
                variances = np.linalg.eigvalsh(old.covariances)
                state.bound -= (
                    PRIOR_VECTORS / 2 * float((np.log(variances) + PRIOR_VARIANCE / variances).sum())
                )
                scatter = (
                    seconds - firsts[..., None] * shifts[..., None, :] + PRIOR_VECTORS * PRIOR_VARIANCE * unit
                )
                state.normals[name] = Normals(
                    old.means + shifts, scatter / (sizes[..., None] + PRIOR_VECTORS)
                )

    def tune(self, state: NormalState, step: Step) -> None:
        """Every step learns the prior."""

    def objective(self, state: NormalState) -> dict[str, float]:
        return {"objective": state.bound}

    def estimate(self, state: NormalState, means: Arrays, weight: float) -> None:
        """New sentences are parsed at the normals' means, as in the paper."""
        for name, own in state.normals.items():
            means[name] = softmax(own.means, axis=-1).reshape(-1, own.means.shape[2])

    def export(self, state: NormalState) -> Arrays:
        return {
            f"{name}_{part}": array.copy()
            for name, own in state.normals.items()
            for part, array in vars(own).items()
        }

    def restore(self, arrays: Arrays) -> NormalState:
        return NormalState(
            {name: Normals(arrays[f"{name}_means"], arrays[f"{name}_covariances"]) for name in self._shapes}
        )

    def _batches(self) -> Iterator[Tokens]:
        tokens = self._problem.tokens
        n_batches = len(tokens.symbols) * 2 * len(self._problem.are_leaves) // CELLS_AT_A_TIME + 1
        return (tokens.part(*run) for run in pairwise(even_bounds(tokens.offsets, n_batches)))

    def _add_sentences(
        self, state: NormalState, tokens: Tokens, moments: dict[str, tuple[Floats, Floats, Floats]]
    ) -> float:
        """Returns their part of the bound."""
        sentences = np.repeat(np.arange(len(tokens)), np.diff(tokens.offsets))
        uses, rows = np.unique(tokens.symbols * np.int64(len(tokens)) + sentences, return_inverse=True)
        tokens = replace(tokens, rows=rows.astype(np.int32), root_rows=np.arange(len(tokens), dtype=np.int32))
        heads = uses // len(tokens)
        posteriors = {
            name: _Posteriors(normals, np.zeros(len(tokens), int) if name == "root" else heads)
            for name, normals in state.normals.items()
        }

        def chart() -> HeadChart:
            weights = {name: own.weights() for name, own in posteriors.items()}
            return HeadChart(
                head_weights(weights, self._problem.are_leaves[heads]), tokens, self._problem.workers
            )

        for _ in range(INNER_PASSES):
            for name, counts in as_tables(chart().expected_counts()[0]).items():
                posteriors[name].update(counts)
        for name, own in posteriors.items():
            own.add_moments(*moments[name])
        return total_of(chart().log_weights()) - sum(own.divergence() for own in posteriors.values())
