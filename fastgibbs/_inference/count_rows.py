"""Topic counts of documents or of words, in the form that the kernels take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgibbs._inference.partition import Grouping
from fastgibbs._kernels import rows
from fastgibbs._kernels.dispatch import LANES
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum

CACHE_LINE = 64

# Counts below this go into a histogram; the few larger ones are listed.
HISTOGRAM_COUNTS = 32


def round_up(size: Any, multiple: int) -> Any:
    return -(-size // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """A vector that straddles two cache lines takes twice as long to load."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


def padded(table: NDArray[np.floating], width: int) -> NDArray[np.float32]:
    """As float32, with zeros up to `width` in each row."""
    result = aligned_zeros((*table.shape[:-1], width), np.float32)
    result[..., : table.shape[-1]] = table
    return result


@dataclass
class CountRows:
    """_kernels/count_rows.h describes the three forms of a row."""

    grouping: Grouping
    cells: NDArray[np.uint16]
    starts: NDArray[np.int64]  # (rows + 1)
    lengths: NDArray[np.int32]  # (rows)
    cursors: NDArray[np.int32]  # (rows)
    dense_from: int
    has_wide: bool

    @classmethod
    def empty(cls, grouping: Grouping, width: int, dense_from: int) -> "CountRows":
        lengths = grouping.lengths
        is_list, is_wide = lengths < dense_from, lengths > rows.NARROW_MAX
        sizes = np.select([is_list, is_wide], [round_up(lengths.astype(np.int64), LANES), 2 * width], width)
        starts = running_sum(sizes)
        cells = aligned_zeros((int(starts[-1]),), np.uint16)
        if dense_from:
            cells[np.repeat(is_list, sizes)] = width
        return cls(grouping, cells, starts, lengths, np.zeros_like(lengths), dense_from, bool(is_wide.any()))

    def tally(
        self, n_topics: int, prior_rows: NDArray[np.int32], workers: Workers
    ) -> tuple[NDArray[np.int64], ...]:
        """The non-zero cells as (prior row, topic, count, how many such cells), most of them merged."""
        most_listed = np.minimum(
            np.where(prior_rows, self.lengths, self.lengths // HISTOGRAM_COUNTS), n_topics
        )
        bounds = self.grouping.bounds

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
