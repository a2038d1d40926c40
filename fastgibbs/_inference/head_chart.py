"""Sums, posteriors, best trees and draws over all projective dependency trees with one root."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fastgibbs._inference.chart import Offsets, check_squares, in_blocks
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.rules import Integers
from fastgibbs._kernels import dependency as kernel
from fastgibbs._kernels import dispatch
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum

Result = TypeVar("Result")

RIGHT, LEFT = 0, 1
STOP, GO_ON = 0, 1


class HeadWeights(NamedTuple):
    """A tree's weight is the product of its root's, of its arcs', and of each word's decisions on each
    side."""

    roots: Floats  # (root rows, symbols)
    arcs: Floats  # (rows, 2, symbols) by the head's row, the side, and the dependent's symbol
    decisions: (
        Floats  # (rows, 8) by the side, whether the head has a dependent there already, and the decision
    )


@dataclass(frozen=True)
class Tokens:
    """A sentence of n words has a *square* of n rows and n + 1 columns, with the cell of an arc at
    [dependent, head]. Heads count from 1, and 0 is the root."""

    symbols: Integers  # (tokens) what each is as a dependent
    rows: Integers  # (tokens) whose weights each has as a head
    offsets: Offsets
    max_length: int  # a longer sentence has no parse, and no square
    root_rows: Integers | None = None  # (sentences) or None for the first
    arc_weights: Floats | None = None  # the squares of further factors

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def square_offsets(self) -> Offsets:
        lengths = np.diff(self.offsets)
        return running_sum(lengths * (lengths + 1) * (lengths <= self.max_length))

    def part(self, first: int, last: int) -> Self:
        offsets = self.offsets[first : last + 1]
        own = slice(offsets[0], offsets[-1])
        return replace(self, symbols=self.symbols[own], rows=self.rows[own], offsets=offsets - offsets[0])


class HeadChart:
    """A sentence's log weight is -inf if it has no parse, and 0 if it is empty."""

    def __init__(self, weights: HeadWeights, tokens: Tokens, workers: Workers) -> None:
        self._weights = HeadWeights(*map(np.ascontiguousarray, weights))
        self._tokens, self._workers, self._log_weights = tokens, workers, np.empty(len(tokens))

    def log_weights(self) -> Floats:
        self._run(lambda chart, first, last: chart.score(first, last, self._log_weights))
        return self._log_weights.copy()

    def expected_counts(self) -> tuple[HeadWeights, Floats]:
        """And the log weights. Where sentences have root rows of their own, they must share no row at all."""
        total = self._no_counts()

        def work(chart: kernel.HeadChart, first: int, last: int) -> HeadWeights:
            counts = self._no_counts() if first and self._tokens.root_rows is None else total
            chart.count(first, last, self._log_weights, counts)
            return counts

        for counts in self._run(work):
            for table, own in zip(total, counts, strict=True):
                if own is not table:
                    table += own
        return total, self._log_weights.copy()

    def posteriors(self) -> tuple[Floats, Floats]:
        """The squares of the arcs' probabilities, and the log weights."""
        check_squares(size := int(self._tokens.square_offsets[-1]))
        squares = np.zeros(size)
        self._run(lambda chart, first, last: chart.posteriors(first, last, self._log_weights, squares))
        return squares, self._log_weights.copy()

    def trees(self, key: int | None = None) -> tuple[Integers, Floats]:
        """Each token's head in the best tree; or with a `key`, in a draw. Also the log weights, of the best
        trees or else of all."""
        heads = np.zeros(len(self._tokens.symbols), np.int32)
        self._run(lambda chart, first, last: chart.trees(first, last, self._log_weights, heads, key))
        return heads, self._log_weights.copy()

    def _no_counts(self) -> HeadWeights:
        return HeadWeights(*(np.zeros(table.shape) for table in self._weights))

    def _run(self, work: Callable[[kernel.HeadChart, int, int], Result]) -> list[Result]:
        tokens, instruction_set = self._tokens, dispatch.chosen()

        def of_block(first: int, last: int, longest: int) -> Result:
            return work(kernel.HeadChart(instruction_set, self._weights, tokens, longest), first, last)

        return in_blocks(tokens.offsets, tokens.max_length, self._workers, of_block)


def best_heads(tokens: Tokens, gains: Floats, workers: Workers) -> Integers:
    """The trees whose arcs have the greatest sum of `gains`, which are in squares."""
    alike = np.zeros_like(tokens.symbols)
    even = HeadWeights(np.ones((1, 1)), np.ones((1, 2, 1)), np.ones((1, 8)))
    weighted = Tokens(alike, alike, tokens.offsets, tokens.max_length, arc_weights=np.exp(gains))
    return HeadChart(even, weighted, workers).trees()[0]
