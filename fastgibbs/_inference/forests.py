"""Some trees of each sentence, as a graph of shared nodes; and grammars whose symbols have substates.

A treebank is forests of one tree each, and a pruned chart is a forest of many. simd/charts.h describes the
arrays.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, round_up
from fastgibbs._inference.rules import Integers
from fastgibbs._kernels import dispatch
from fastgibbs._kernels import forest as kernel
from fastgibbs.data.corpus import running_sum

Singles = NDArray[np.float32]

COPY = -1  # the rule of an edge whose head is its left child again


@dataclass(frozen=True)
class Substates:
    sizes: Integers  # (symbols) how many substates each has
    rule_rows: NDArray[np.int64]
    rows: Integers
    weights: Singles
    skips: bool = False

    @cached_property
    def padded_sizes(self) -> Integers:
        return round_up(self.sizes.astype(np.int64), dispatch.LANES).astype(np.int32)


@dataclass(frozen=True)
class Forests:
    """Each sentence numbers its own nodes from 0. One with no tree has no node and no edge."""

    nodes: Integers  # rows of (symbol, start, end)
    edges: Integers  # rows of (head, left, right, rule)
    node_offsets: NDArray[np.int64]
    edge_offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.edge_offsets) - 1

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """(edges) their sentences."""
        return np.repeat(np.arange(len(self)), np.diff(self.edge_offsets))

    def node_rows(self, column: int = 0) -> NDArray[np.int64]:
        """(edges) the rows in `nodes` of their heads; or for the columns 1 and 2, of their children."""
        return self.node_offsets[self.owners] + self.edges[:, column]

    def posteriors(self, grammar: Substates) -> tuple[Singles, Floats]:
        """Of each edge; and each sentence's log weight."""
        posteriors, log_weights = np.zeros(len(self.edges), np.float32), np.empty(len(self))
        kernel.run(dispatch.chosen(), grammar, self, log_weights, posteriors)
        return posteriors, log_weights

    def expected_counts(self, grammar: Substates) -> tuple[Singles, Floats]:
        """In the shape of the weights; and each sentence's log weight."""
        sums, log_weights = aligned_zeros(grammar.weights.shape, np.float32), np.empty(len(self))
        kernel.run(dispatch.chosen(), grammar, self, log_weights, sums=sums)
        return np.multiply(sums, grammar.weights, out=sums), log_weights

    def merging_losses(self, grammar: Substates, shares: Floats) -> Floats:
        """Symbols x pairs: about how far the log-likelihood would fall if substates 2k and 2k + 1 were one.
        `shares` are each substate's of its pair's count."""
        losses = np.zeros((len(shares), shares.shape[1] // 2))
        kernel.run(dispatch.chosen(), grammar, self, np.empty(len(self)), shares=shares, losses=losses)
        return losses

    def best_edges(self, gains: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The edges of each sentence's tree with the greatest sum of `gains`, from the top down and from left
        to right; and the sentences' offsets among them."""
        sizes = np.empty(len(self), np.int64)
        own = kernel.best_edges(self, gains, sizes)
        return np.repeat(self.edge_offsets[:-1], sizes) + own, running_sum(sizes)

    def with_edges(self, is_kept: NDArray[np.bool_]) -> Self:
        return replace(self, edges=self.edges[is_kept], edge_offsets=running_sum(is_kept)[self.edge_offsets])
