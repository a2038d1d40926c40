"""Sums, posteriors, best trees and draws over all trees of some sentences, under a context-free grammar."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import Forests
from fastgibbs._inference.rules import NONE, Integers, Layout
from fastgibbs._kernels import chart as kernel
from fastgibbs._kernels import dispatch
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, even_bounds, running_sum

Result = TypeVar("Result")
Offsets = NDArray[np.int64]

LONGEST = 1000  # words; the most that a model's `max_length` may be

# Each block has sums of its own, which are added in order, so threads change no bit.
MOST_BLOCKS, SPLITS_IN_BLOCK = 16, 200_000


def in_blocks(
    offsets: Offsets, max_length: int, workers: Workers, work: Callable[[int, int, int], Result]
) -> list[Result]:
    """Calls work(first, last, longest) on runs of sentences that take about the same time."""
    lengths, bounds = _blocks(offsets, max_length)
    return workers.share(lambda first, last: work(first, last, int(lengths[first:last].max())), bounds)


def count_blocks(offsets: Offsets, max_length: int) -> int:
    return len(_blocks(offsets, max_length)[1]) - 1


def _blocks(offsets: Offsets, max_length: int) -> tuple[Offsets, list[int]]:
    """The sentences' lengths, with 0 for those that are too long; and the blocks' bounds."""
    lengths = np.diff(offsets)
    lengths[lengths > max_length] = 0
    costs = running_sum(lengths**3 // 6 + 8 * lengths**2 + 1)
    return lengths, even_bounds(costs, min(int(costs[-1]) // SPLITS_IN_BLOCK + 1, MOST_BLOCKS))


def check_squares(n_cells: float) -> None:
    check_memory(
        20.0 * n_cells, "A table of posteriors for each sentence", "Pass fewer or shorter sentences."
    )


@dataclass(frozen=True)
class Sentences:
    """Sentence i is words[offsets[i]:offsets[i + 1]]. A word below 0 has no rule.

    A sentence of n words has a *square* of n + 1 rows and columns, with a span's cell at [start, end].
    """

    words: Integers
    offsets: Offsets
    max_length: int  # a longer sentence has no parse, and no square
    brackets: Integers | None = None  # rows of (start, end), which no span may cross
    bracket_offsets: Offsets | None = None
    span_weights: Floats | None = None  # the squares of factors for the trees that have each span
    n_before: int = 0  # sentences in the corpus before these, which keys their draws

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def square_offsets(self) -> Offsets:
        lengths = np.diff(self.offsets)
        return running_sum((lengths + 1) ** 2 * (lengths <= self.max_length))

    def part(self, first: int, last: int) -> Self:
        offsets, of_brackets = self.offsets[first : last + 1], self.bracket_offsets
        part = replace(
            self,
            words=self.words[offsets[0] : offsets[-1]],
            offsets=offsets - offsets[0],
            n_before=self.n_before + first,
        )
        if self.brackets is None or of_brackets is None:
            return part
        of_brackets = of_brackets[first : last + 1]
        own = self.brackets[of_brackets[0] : of_brackets[-1]]
        return replace(part, brackets=own, bracket_offsets=of_brackets - of_brackets[0])

    def take(self, numbers: NDArray[np.intp]) -> Self:
        taken = Corpus(self.words, self.offsets, 0).take(numbers)
        some = replace(self, words=taken.words, offsets=taken.offsets)
        if self.brackets is None or self.bracket_offsets is None:
            return some
        taken = Corpus(self.brackets, self.bracket_offsets, 0).take(numbers)
        return replace(some, brackets=taken.words, bracket_offsets=taken.offsets)


class Trees(NamedTuple):
    """A tree's nodes go from the top down and from left to right. A sentence with no parse has none."""

    nodes: Integers  # rows of (rule, start, end)
    offsets: Offsets
    log_weights: Floats  # of the best trees; or for draws, of all trees


class Chart:
    """A weight is that of a rule as `Layout.of` was given them. A sentence's log weight is -inf if it has no
    parse, and 0 if it is empty."""

    def __init__(self, layout: Layout, weights: Floats, sentences: Sentences, workers: Workers) -> None:
        self._layout, self._sentences, self._workers = layout, sentences, workers
        self._weights, self._log_weights = layout.in_slots(weights), np.empty(len(sentences))

    def log_weights(self) -> Floats:
        self._run(lambda chart, first, last: chart.score(first, last, self._log_weights))
        return self._log_weights.copy()

    def expected_counts(self) -> tuple[Floats, Floats]:
        """Of each rule; and the log weights."""

        def work(chart: kernel.Chart, first: int, last: int) -> Floats:
            chart.count(first, last, self._log_weights, sums := self._layout.in_slots(np.zeros(1)))
            return sums

        sums = sum(self._run(work), np.zeros(len(self._weights)))
        return (sums * self._weights)[self._layout.slots], self._log_weights.copy()

    def posteriors(self) -> tuple[Floats, Integers, Floats]:
        """The squares of the probabilities that a visible symbol covers each span, and those of the likeliest
        such symbol; and the log weights."""
        check_squares(size := int(self._sentences.square_offsets[-1]))
        spans, labels = np.zeros(size), np.zeros(size, np.int32)
        self._run(lambda chart, first, last: chart.posteriors(first, last, self._log_weights, spans, labels))
        return spans, labels, self._log_weights.copy()

    def trees(self, key: int | None = None) -> Trees:
        """The best; or with a `key`, draws in proportion to their weight."""
        sizes, n_before = np.empty(len(self._sentences), np.int64), self._sentences.n_before
        parts = self._run(
            lambda chart, first, last: chart.trees(first, last, self._log_weights, sizes, key, n_before),
            key is None,
        )
        nodes = np.concatenate([np.empty((0, 3), np.int32), *parts])
        nodes[:, 0] = self._layout.given_rules[nodes[:, 0]]
        return Trees(nodes, running_sum(sizes), self._log_weights.copy())

    def forests(self, threshold: float) -> Forests:
        """The edges whose posterior is at least the threshold. The start must be the last symbol, and a unary
        rule's child must come before its parent."""
        sizes, left_rules = np.empty((len(self._sentences), 2), np.int64), self._layout.left_rules

        def work(chart: kernel.ForestChart, first: int, last: int) -> tuple[Integers, Integers]:
            return chart.forests(first, last, self._log_weights, sizes, left_rules, threshold)

        nodes, edges = map(np.concatenate, zip(*self._run(work), strict=True))
        edges[:, 3] = self._layout.given_rules[edges[:, 3]]
        return Forests(nodes, edges, running_sum(sizes[:, 0]), running_sum(sizes[:, 1]))

    def _run(
        self, work: Callable[[kernel.ForestChart, int, int], Result], maximize: bool = False
    ) -> list[Result]:
        layout, sentences, instruction_set = self._layout, self._sentences, dispatch.chosen()
        chain_weights = layout.chain_weights(self._weights, maximize)

        def of_block(first: int, last: int, longest: int) -> Result:
            check_memory(
                chart_bytes(layout.n_symbols, longest) * min(self._workers.n_threads, MOST_BLOCKS),
                f"A chart of {layout.n_symbols:,} symbols over {longest:,} words",
                "Lower max_length.",
            )
            chart = kernel.ForestChart(
                instruction_set, layout, self._weights, chain_weights, sentences, longest
            )
            return work(chart, first, last)

        return in_blocks(sentences.offsets, sentences.max_length, self._workers, of_block)


def chart_bytes(n_symbols: int, longest: int) -> float:
    return 14.0 * (n_symbols + 8) * longest * (longest + 8)


def best_bracketings(sentences: Sentences, gains: Floats, workers: Workers) -> Trees:
    """The binary trees whose spans have the greatest sum of `gains`, which are in squares. With posteriors
    for gains, that is minimum-risk decoding (Goodman 1996)."""
    weighted = replace(sentences, words=np.zeros_like(sentences.words), span_weights=np.exp(gains))
    return Chart(_any_tree(), np.ones(2), weighted, workers).trees()


@cache
def _any_tree() -> Layout:
    return Layout.of(np.array([[0, 0, 0], [0, NONE, 0]], np.int32), 1, 1, 0, 1)
