"""An HMM aligner's model applied to a text. docs/alignment.md gives the formulas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.aligner_forms import FormMatch
from fastgibbs._inference.cooccurrence import Occurrences, Pattern, count_tasks
from fastgibbs._inference.count_rows import aligned_zeros
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import agreement, dispatch
from fastgibbs.data.corpus import even_bounds

Result = TypeVar("Result")
Singles = NDArray[np.float32]

# The pairs go through a buffer of about this many cells, or of four for each entry of the table if that is
# more: every filling of it reads most of the table.
CHUNK_CELLS = 2**26


@dataclass
class Parameters:
    """What is learnt. Each pair has the source side, or the direction from it, first."""

    counts: Singles  # (entries) the expected links of each pair of words, which both directions share
    linked: list[Floats]  # (words) those counts, summed
    unlinked: list[Floats]  # (words) the null word's counts
    jumps: Floats  # (2, JUMP_KINDS) weights


@dataclass(frozen=True)
class Priors:
    translation: float
    spelling: float
    null_probability: float


@dataclass(frozen=True)
class Direction:
    """As in _kernels/simd/routines.h."""

    factors: Singles
    nulls: Singles
    jumps: Singles


class Passes:
    """`table` is the pattern of the model's counts, and `pattern` the text's own."""

    def __init__(self, text: Occurrences, pattern: Pattern, table: Pattern, matches: list[FormMatch]) -> None:
        self.text, self._pattern, self._table, self._matches = text, pattern, table, matches
        self._workers, self._instruction_set = text.workers, dispatch.chosen()
        self.lengths = text.source.lengths, text.target.lengths
        offsets = text.cell_offsets
        self._chunks = even_bounds(offsets, -(-int(offsets[-1]) // max(CHUNK_CELLS, 4 * len(pattern))))
        self._cells = np.empty(np.diff(offsets[self._chunks]).max(), np.float32)
        self._weights = np.empty(len(pattern), np.float32)
        self.log_weights = np.zeros(len(offsets) - 1)  # of each pair's forms, in the last pass

    def load(self, parameters: Parameters, priors: Priors) -> None:
        """An emission is the geometric mean of one for each length of form."""
        self._workers.share(partial(self._weigh_words, parameters.counts, priors), self._pattern.tasks())
        self._directions = self._workers.share(partial(self._direction, parameters, priors), range(3))
        self._null_probability = priors.null_probability

    def expected_counts(self, uses_jumps: bool, counts: Singles) -> Floats:
        """Writes the counts that both directions agree on. Returns each one's jumps, taken and offered."""
        self._workers.split(lambda first, last: counts[first:last].fill(0), len(counts))
        jump_counts = []
        for cells, pairs in self._filled_chunks():
            jump_counts += self._workers.share(partial(self._align, cells, pairs[0], uses_jumps, True), pairs)
            self._carry(counts, cells, pairs[0], np.float64)
        total: Floats = np.sum(jump_counts, axis=0)
        return total

    def posteriors(self, use: Callable[[Singles, int, int], Result]) -> list[Result]:
        """Calls use(cells, first, last) on runs of pairs, with each one's sources x targets posteriors."""

        def decode(cells: Singles, origin: int, first: int, last: int) -> Result:
            self._align(cells, origin, True, False, first, last)
            return use(self._cells_of(cells, origin, first, last), first, last)

        return [
            result
            for cells, pairs in self._filled_chunks()
            for result in self._workers.share(partial(decode, cells, pairs[0]), pairs)
        ]

    def _weigh_words(self, counts: Singles, priors: Priors, first: int, last: int) -> None:
        weights = self._weights[self._pattern.starts[first] : self._pattern.starts[last]]
        products = np.ones(len(weights))
        for match in self._matches:
            agreement.multiply_by_pooled(
                self._table, counts, self._pattern, match, priors.translation, priors.spelling, first, last,
                np.zeros(len(match.known[0]) + 1), products,
            )  # fmt: skip
        weights[:] = np.power(products, 1 / len(self._matches), out=products)

    def _direction(self, parameters: Parameters, priors: Priors, given: int, _: int) -> Direction:
        emitted, power = 1 - given, 1 / len(self._matches)
        totals: Any = 1.0
        nulls: Any = 1.0
        for match in self._matches:
            prior_sum = priors.translation * len(match.known[emitted])
            linked = match.known[given].pool(parameters.linked[given])[match.forms[given]]
            totals = totals * (linked + prior_sum + priors.spelling * match.n_twins[given])
            unlinked = match.known[emitted].pool(parameters.unlinked[emitted])
            nulls = (
                nulls * (unlinked[match.forms[emitted]] + priors.translation) / (unlinked.sum() + prior_sum)
            )
        arrays = totals**-power, nulls**power, parameters.jumps[given]
        return Direction(*(array.astype(np.float32) for array in arrays))

    def _filled_chunks(self) -> Iterator[tuple[Singles, list[int]]]:
        """Each chunk's cells with their weights, and the bounds of its tasks."""
        for first, last in pairwise(self._chunks):
            offsets = self.text.cell_offsets[first : last + 1] - self.text.cell_offsets[first]
            cells = self._cells[: offsets[-1]]
            self._carry(self._weights, cells, first, np.float32)
            yield cells, [first + bound for bound in even_bounds(offsets, count_tasks(len(cells)))]

    def _carry(self, values: Singles, cells: Singles, first_pair: int, dtype: Any) -> None:
        text, origin = self.text, int(self.text.cell_offsets[first_pair])

        def carry_words(first: int, last: int) -> None:
            dense = np.zeros(text.source.n_words, dtype)
            agreement.carry(text, self._pattern, values, cells, origin, first, last, dense)

        self._workers.share(carry_words, text.tasks)

    def _cells_of(self, cells: Singles, origin: int, first: int, last: int) -> Singles:
        offsets = self.text.cell_offsets
        return cells[offsets[first] - offsets[origin] : offsets[last] - offsets[origin]]

    def _align(
        self, cells: Singles, origin: int, uses_jumps: bool, is_training: bool, first: int, last: int
    ) -> Floats:
        n_floats = agreement.scratch_floats(self._instruction_set, *(n[first:last] for n in self.lengths))
        jump_counts = np.zeros((2, 2, agreement.JUMP_KINDS))
        agreement.align_pairs(
            self._instruction_set, self.text, self._directions, self._null_probability, uses_jumps,
            is_training, self._cells_of(cells, origin, first, last), first, last,
            aligned_zeros((n_floats,), np.float32), self.log_weights, jump_counts,
        )  # fmt: skip
        return jump_counts
