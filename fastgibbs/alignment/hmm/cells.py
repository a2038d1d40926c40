"""An HMM aligner's pass over some pairs, under given weights. A pair has a cell for each possible link."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import agreement, dispatch
from fastgibbs._training.executor import Executor
from fastgibbs._training.parts import Part, Parts, Results
from fastgibbs._training.run import Array
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.cooccurrence import Occurrences, Pattern, count_tasks
from fastgibbs.data.corpus import Corpus, even_bounds
from fastgibbs.data.links import Links

Result = TypeVar("Result")
Singles = NDArray[np.float32]
PartOfText = tuple[
    list[Corpus], Pattern, list[int], Links | None, Workers
]  # both sides, and the rest for `Cells`

# The pairs go through a buffer of about this many cells, or of four for each entry of the table if that is
# more: every filling of it reads most of the table.
CHUNK_CELLS = 2**26
TASK_CELLS = 2**21

KNOWN_EMISSION = 100.0  # of a known link, so that the links beside it follow it


@dataclass(frozen=True)
class Direction:
    """One direction's weights, which _kernels/simd/routines.h describes."""

    factors: Singles
    nulls: Singles
    jumps: Singles


@dataclass(frozen=True)
class Weights:
    entries: Singles  # (entries of the text's pattern) which both directions share
    directions: list[Direction]
    null_probability: float


class Cells:
    """The pattern has every entry of the text, and may have more. `tasks` are the bounds of runs of pairs.
    `known` links have a posterior of 1."""

    def __init__(
        self, text: Occurrences, pattern: Pattern, known: Links | None, tasks: list[int] | None = None
    ) -> None:
        offsets, self._text, self._pattern, self._known = text.cell_offsets, text, pattern, known
        n_cells = int(offsets[-1])
        self._tasks = tasks or even_bounds(offsets, count_tasks(n_cells) + n_cells // TASK_CELLS)
        self._workers, self._instruction_set = text.workers, dispatch.chosen()
        self.lengths = text.source.lengths, text.target.lengths
        self._chunks = even_bounds(offsets[self._tasks], -(-n_cells // max(CHUNK_CELLS, 4 * len(pattern))))
        self._buffer = np.empty(np.diff(offsets[self._tasks][self._chunks]).max(), np.float32)
        # Of each pair's forms in each direction, in the last pass.
        self.log_weights = np.zeros((len(offsets) - 1, 2))

    def count(
        self, weights: Weights, uses_jumps: bool
    ) -> tuple[NDArray[np.int64], list[tuple[Floats, float]]]:
        """The links that both directions agree on, in agreement.COUNT_UNIT. And for each task, each
        direction's jumps, taken and offered, with the pairs' log weight."""
        counts, by_task = np.empty(len(self._pattern), np.int64), []
        self._workers.split(lambda first, last: np.copyto(counts[first:last], 0), len(counts))
        for pairs in self._filled_chunks(weights):
            align = partial(self._align, weights, uses_jumps, None, pairs[0])
            by_task += self._workers.share(align, pairs)
            self._carry(counts, pairs)
        return counts, by_task

    def posteriors(
        self, weights: Weights, use: Callable[[Singles, int, int], Result], forward_share: float = 0.5
    ) -> list[Result]:
        """Calls use(cells, first, last) on runs of pairs, with each one's sources x targets posteriors: the
        mean of both directions', with that share for the one that is given the source."""

        def decode(origin: int, first: int, last: int) -> Result:
            self._align(weights, True, forward_share, origin, first, last)
            return use(self._cells_of(origin, first, last), first, last)

        chunks = self._filled_chunks(weights)
        return [found for pairs in chunks for found in self._workers.share(partial(decode, pairs[0]), pairs)]

    def weights_of_cells(self, weights: Weights) -> Singles:
        """Each pair's targets x sources."""
        return np.concatenate(
            [self._cells_of(own[0], own[0], own[-1]).copy() for own in self._filled_chunks(weights)]
        )

    def in_parts(self, executor: Executor, n_parts: int) -> Parts:
        """Runs of whole tasks, for `count_part`. Any number of them gives the same sums."""

        def cut(first: int, last: int, workers: Workers) -> PartOfText:
            tasks = self._tasks[first : last + 1]
            sides = [side.part(tasks[0], tasks[-1]) for side in (self._text.source, self._text.target)]
            known = self._known and self._known.part(tasks[0], tasks[-1])
            return sides, self._pattern, [bound - tasks[0] for bound in tasks], known, workers

        bounds = even_bounds(self._text.cell_offsets[self._tasks], n_parts)
        return Parts(executor, bounds, cut, _cells_of_part, self._workers)

    def _filled_chunks(self, weights: Weights) -> Iterator[list[int]]:
        """Fills the buffer with each chunk's weights in turn, and yields the bounds of its tasks."""
        for first, last in pairwise(self._chunks):
            self._carry(weights.entries, pairs := self._tasks[first : last + 1])
            yield pairs

    def _carry(self, values: Array, pairs: list[int]) -> None:
        """Copies the entries' float weights to a chunk's cells, or adds those to their integer counts."""
        text, cells = self._text, self._cells_of(pairs[0], pairs[0], pairs[-1])

        def carry_words(first: int, last: int) -> None:
            dense = np.empty(text.source.n_words, values.dtype)
            agreement.carry(text, self._pattern, values, cells, pairs[0], pairs[-1], first, last, dense)

        self._workers.share(carry_words, text.tasks)

    def _cells_of(self, origin: int, first: int, last: int) -> Singles:
        """The cells of the pairs from `first` up to `last`, while the buffer begins with pair `origin`."""
        offsets = self._text.cell_offsets
        return self._buffer[offsets[first] - offsets[origin] : offsets[last] - offsets[origin]]

    def _align(
        self,
        weights: Weights,
        uses_jumps: bool,
        forward_share: float | None,
        origin: int,
        first: int,
        last: int,
    ) -> tuple[Floats, float]:
        """Without a `forward_share`, it leaves the product of the posteriors, for training."""
        n_floats = agreement.scratch_floats(self._instruction_set, *(n[first:last] for n in self.lengths))
        jump_counts = np.zeros((2, 2, agreement.JUMP_KINDS))
        scratch = np.empty(n_floats + 16, np.float32)  # not zeros, as clearing it would hold the GIL
        cells = self._cells_of(origin, first, last)
        if self._known:
            by_target, by_source, factors = self._known_cells(self._known.part(first, last), first, weights)
            cells[by_target] = np.minimum(KNOWN_EMISSION / np.maximum(*factors), 1e12)
        agreement.align_pairs(
            self._instruction_set, self._text, weights.directions, weights.null_probability, uses_jumps,
            forward_share is None, forward_share or 0, cells, first, last,
            scratch[-scratch.ctypes.data % 64 // 4 :], self.log_weights, jump_counts,
        )  # fmt: skip
        if self._known:
            cells[by_target if forward_share is None else by_source] = 1
        return jump_counts, float(self.log_weights[first:last].mean(axis=1).sum())

    def _known_cells(self, known: Links, first: int, weights: Weights) -> tuple[Array, Array, list[Singles]]:
        """Their places among the cells from that pair on, with a row for each target token and with a row for
        each source token; and their words' factors."""
        pairs, (i, j) = first + np.repeat(np.arange(len(known)), np.diff(known.offsets)), known.positions
        starts = self._text.cell_offsets[pairs] - self._text.cell_offsets[first]
        sides = zip((self._text.source, self._text.target), (i, j), weights.directions, strict=True)
        factors = [
            direction.factors[side.words[side.offsets[pairs] + place]] for side, place, direction in sides
        ]
        return starts + j * self.lengths[0][pairs] + i, starts + i * self.lengths[1][pairs] + j, factors


def count_part(uses_jumps: bool, part: Part, weights: Weights) -> Results:
    return (), part.index.count(weights, uses_jumps)


def _cells_of_part(items: PartOfText) -> Cells:
    (source, target), pattern, tasks, known, workers = items
    return Cells(Occurrences(source, target, False, workers), pattern, known, tasks)
