"""Topic counts of documents or of words, in the form that the kernels take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgibbs import _storage
from fastgibbs._inference.partition import Grouping
from fastgibbs._kernels import rows
from fastgibbs._kernels.dispatch import LANES
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import item_runs, running_sum

# Counts below this go into a histogram; the few larger ones are listed.
HISTOGRAM_COUNTS = 32


def round_up(size: Any, multiple: int) -> Any:
    return -(-size // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    return _storage.zeros(shape, dtype, None)


def padded(table: NDArray[np.floating], width: int) -> NDArray[np.float32]:
    """As float32, with zeros up to `width` in each row."""
    result = aligned_zeros((*table.shape[:-1], width), np.float32)
    result[..., : table.shape[-1]] = table
    return result


@dataclass
class CountRows:
    """_kernels/count_rows.h describes the three forms of a row."""

    bounds: list[int]  # of the groups
    cells: NDArray[np.uint16]
    starts: NDArray[np.int64]  # (rows + 1)
    lengths: NDArray[np.int32]  # (rows)
    cursors: NDArray[np.int32]  # (rows)
    dense_from: int
    has_wide: bool

    @classmethod
    def empty(
        cls, grouping: Grouping, width: int, dense_from: int, scratch: _storage.Scratch = None
    ) -> "CountRows":
        lengths = grouping.lengths
        is_list, is_wide = lengths < dense_from, lengths > rows.NARROW_MAX
        sizes = np.select([is_list, is_wide], [round_up(lengths.astype(np.int64), LANES), 2 * width], width)
        starts = running_sum(sizes)
        cells = _storage.zeros((int(starts[-1]),), np.uint16, scratch)
        for first, last in item_runs(starts) if dense_from else ():
            cells[starts[first] : starts[last]][np.repeat(is_list[first:last], sizes[first:last])] = width
        cursors = np.zeros_like(lengths)
        return cls(grouping.bounds, cells, starts, lengths, cursors, dense_from, bool(is_wide.any()))

    def part(self, groups: range) -> "CountRows":
        """A view of those groups' rows."""
        bounds = self.bounds[groups.start : groups.stop + 1]
        own, starts = slice(bounds[0], bounds[-1]), self.starts[bounds[0] : bounds[-1] + 1]
        return CountRows(
            [bound - bounds[0] for bound in bounds], self.cells[starts[0] : starts[-1]], starts - starts[0],
            self.lengths[own], self.cursors[own], self.dense_from, self.has_wide,
        )  # fmt: skip

    def copy(self, workers: Workers) -> "CountRows":
        cells = aligned_zeros(self.cells.shape, np.uint16)
        workers.split(lambda first, last: np.copyto(cells[first:last], self.cells[first:last]), len(cells))
        return replace(self, cells=cells, cursors=self.cursors.copy())

    def blend(
        self,
        prior: NDArray[np.float64],
        row_scales: NDArray[np.float64],
        weight: float,
        order: NDArray[np.int32],
        mean: NDArray[np.float64],
        workers: Workers,
    ) -> None:
        """mean[order] = (1 - weight) * mean[order] + weight * (counts + prior) * row_scales."""
        one_prior = prior[None], np.zeros_like(self.lengths)
        blend = partial(rows.blend, self, *one_prior, row_scales, np.ones(len(prior)), weight, order, mean)
        if len(mean):
            workers.split(blend, len(mean))

    def tally(
        self, n_topics: int, prior_rows: NDArray[np.int32], workers: Workers
    ) -> tuple[NDArray[np.int64], ...]:
        """The non-zero cells as (prior row, topic, count, how many such cells), most of them merged."""
        most_listed = np.minimum(
            np.where(prior_rows, self.lengths, self.lengths // HISTOGRAM_COUNTS), n_topics
        )
        bounds = self.bounds
        if not len(self.cells):
            return (np.zeros(0, np.int64),) * 4

        def tally_groups(first_group: int, last_group: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
            first, last = bounds[first_group], bounds[last_group]
            histogram = np.zeros((HISTOGRAM_COUNTS, n_topics), np.int64)
            others = np.empty((most_listed[first:last].sum(dtype=np.int64), 3), np.int32)
            return histogram, others[: rows.tally(self, prior_rows, histogram, others, first, last)]

        histograms, lists = zip(*workers.split(tally_groups, len(bounds) - 1), strict=True)
        histogram, others = np.sum(histograms, axis=0), np.concatenate(lists)
        counts, topics = np.nonzero(histogram)
        merged = (np.zeros_like(counts), topics, counts, histogram[counts, topics])
        listed = (*others.T, np.ones(len(others), np.int64))
        return tuple(np.concatenate(column, dtype=np.int64) for column in zip(merged, listed, strict=True))


def merge_cells(tallies: Sequence[Sequence[NDArray[np.int64]]]) -> tuple[NDArray[np.int64], ...]:
    """From tallies of rows with one prior, (topic, count, how many such cells): the same however the rows
    were shared out."""
    _, topics, counts, repeats = map(np.concatenate, zip(*tallies, strict=True))
    keys, alike = np.unique(counts << 16 | topics, return_inverse=True)
    return keys & 0xFFFF, keys >> 16, np.bincount(alike, repeats).astype(np.int64)
