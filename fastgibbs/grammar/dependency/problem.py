"""The dependency model with valence and its sentences, as every method sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.head_chart import GO_ON, HeadChart, HeadWeights, Tokens
from fastgibbs._inference.table import RowTable
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._shared.counting import TreeProblem, floored, total_of
from fastgibbs.grammar.dependency.start import start_counts

# The factor for each dependent of a leaf. It is above 0 so that a sentence of leaves alone has a tree.
LEAF_PENALTY = 1e-9


def table_shapes(n_symbols: int) -> dict[str, tuple[int, int]]:
    """Each row is a multinomial. Those of a head are together, in the order of `HeadWeights`."""
    return {"root": (1, n_symbols), "dependent": (2 * n_symbols, n_symbols), "decision": (4 * n_symbols, 2)}


def head_weights(tables: Arrays, are_leaves: NDArray[np.bool_]) -> HeadWeights:
    """`are_leaves` has a flag for each head's rows."""
    roots, arcs, decisions = (floored(tables[name]) for name in ("root", "dependent", "decision"))
    decisions.reshape(-1, 4, 2)[are_leaves, :, GO_ON] *= LEAF_PENALTY
    n_symbols = roots.shape[-1]
    return HeadWeights(roots.reshape(-1, n_symbols), arcs.reshape(-1, 2, n_symbols), decisions.reshape(-1, 8))


def as_tables(counts: HeadWeights) -> Arrays:
    n_symbols = counts.roots.shape[1]
    return {
        "root": counts.roots,
        "dependent": counts.arcs.reshape(-1, n_symbols),
        "decision": counts.decisions.reshape(-1, 2),
    }


@dataclass(frozen=True, eq=False)
class DependencyProblem(TreeProblem):
    tokens: Tokens
    are_leaves: NDArray[np.bool_]  # (symbols)
    prior: float
    workers: Workers
    prior_update = "fixed"

    @cached_property
    def tables(self) -> dict[str, RowTable]:
        shapes = table_shapes(len(self.are_leaves))
        return {
            name: RowTable(n_rows, np.full(size, self.prior), self.workers)
            for name, (n_rows, size) in shapes.items()
        }

    def part(self, first: int, last: int, workers: Workers) -> Self:
        return replace(self, tokens=self.tokens.part(first, last), workers=workers, parts=None)

    def start_counts(self, step: Step) -> Arrays:
        return as_tables(start_counts(self.tokens, self.are_leaves))

    def chart(self, weights: Arrays) -> HeadChart:
        return HeadChart(head_weights(weights, self.are_leaves), self.tokens, self.workers)

    def expected_counts(self, weights: Arrays) -> tuple[Arrays, Floats | float]:
        counts, log_weights = self.chart(weights).expected_counts()
        return as_tables(counts), total_of(log_weights)
