"""The layout and prior of a table of multinomials, for the updates that all models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import CHUNK_CELLS, Floats
from fastgibbs._training.workers import Workers

Result = TypeVar("Result")
Rows = slice | NDArray[np.int64]

# An expected count below this says nothing of a prior.
NEGLIGIBLE_COUNT = 1e-10


class Table(ABC):
    """Arrays whose cells each belong to one multinomial. Work goes by chunks of their rows."""

    base_sums: Floats  # (multinomials) the prior's sum, before its scale
    _chunks: list[slice]
    workers: Workers

    def each(self, work: Callable[[slice], Result], n_rows: int | None = None) -> list[Result]:
        """Calls work(rows) on every chunk, or on those of an array with only `n_rows`."""
        chunks = [chunk for chunk in self._chunks if n_rows is None or chunk.start < n_rows]
        return self.workers.share(lambda place, _: work(chunks[place]), range(len(chunks) + 1))

    def prior_sums(self, scales: Floats) -> Floats:
        """Each multinomial's."""
        return self.base_sums * scales

    def totals(self, counts: NDArray[Any]) -> Floats:
        return self.reduce(np.add, counts.__getitem__)

    @abstractmethod
    def reduce(self, operation: np.ufunc, values: Callable[[slice], NDArray[Any]]) -> Floats:
        """Each multinomial's sum or maximum of the cells that values(rows) gives."""

    @abstractmethod
    def add_to_totals(self, totals: Floats, rows: Rows, counts: Floats) -> None: ...

    @abstractmethod
    def spread(self, values: NDArray[Any], rows: Rows) -> NDArray[Any]:
        """From a value for each multinomial, an array that broadcasts to the cells of those rows."""

    @abstractmethod
    def prior(self, scales: Floats, rows: Rows) -> Floats:
        """An array that broadcasts to the cells of those rows."""

    @abstractmethod
    def uniform(self, rows: Rows) -> Floats:
        """Even shares of the allowed cells; of all cells, in a multinomial that allows none."""

    @abstractmethod
    def mean_prior(self, scales: Floats) -> float: ...

    @abstractmethod
    def tally(self, counts: NDArray[Any], n_scales: int) -> dirichlet.Counts:
        """The counts as the priors' likelihood needs them."""


class DenseTable(Table):
    """Arrays of rows x columns, whose multinomials run down the columns (axis 0) or along the rows (axis 1).

    A cell's prior is bases[prior_rows[row], column] times a scale: one for all, or on axis 0 one for each
    column. A cell that is not `allowed` is no outcome of its multinomial, and its count is always 0.
    """

    def __init__(
        self,
        bases: Floats,
        allowed: NDArray[np.bool_],
        prior_rows: NDArray[np.int32],
        axis: int,
        workers: Workers,
    ) -> None:
        self.bases, self._allowed, self.prior_rows = bases * allowed, allowed, prior_rows
        self._axis, self.workers = axis, workers
        self.shape = n_rows, n_columns = len(prior_rows), bases.shape[1]
        size = max(CHUNK_CELLS // n_columns, 1)
        self._chunks = [slice(first, first + size) for first in range(0, n_rows, size)]
        self.base_sums = self._sum_distinct(self.bases)

    def empty(self, dtype: DTypeLike = np.float64) -> Any:
        return np.empty(self.shape, dtype)

    def hold(self, array: Any) -> Any:
        """An array of this shape, in the form that `empty` has. It is given up."""
        return array

    def reduce(self, operation: np.ufunc, values: Callable[[slice], NDArray[Any]]) -> Floats:
        parts = self.each(lambda rows: operation.reduce(values(rows), self._axis, np.float64))
        result: Floats = np.concatenate(parts) if self._axis else operation.reduce(parts)
        return result

    def add_to_totals(self, totals: Floats, rows: Rows, counts: Floats) -> None:
        totals[rows if self._axis else slice(None)] += counts.sum(axis=self._axis)

    def spread(self, values: NDArray[Any], rows: Rows) -> NDArray[Any]:
        return values[rows, None] if self._axis else values

    def prior(self, scales: Floats, rows: Rows) -> Floats:
        return (self.bases if len(self.bases) == 1 else self.bases[self.prior_rows[rows]]) * scales

    def uniform(self, rows: Rows) -> Floats:
        sizes = self.spread(self._sizes, rows)
        shares: Floats = np.where(
            sizes, self._allowed[self.prior_rows[rows]] / np.maximum(sizes, 1), 1 / self.shape[self._axis]
        )
        return shares

    def mean_prior(self, scales: Floats) -> float:
        return float(self.prior_sums(scales).sum() / self._sizes.sum())

    def tally(self, counts: NDArray[Any], n_scales: int) -> dirichlet.Counts:
        """Alike cells of integers are merged."""
        n_columns, is_whole = self.shape[1], counts.dtype.kind == "i"

        def list_cells(rows: slice) -> tuple[NDArray[Any], ...]:
            """Each one's place in `bases`, its count, and how many are like it."""
            is_listed = counts[rows] > (0 if is_whole else NEGLIGIBLE_COUNT)
            firsts = self.prior_rows[rows, None].astype(np.int64) * n_columns
            cells, values = (firsts + np.arange(n_columns))[is_listed], counts[rows][is_listed]
            if not is_whole:
                return cells, values, np.ones_like(cells)
            keys, repeats = np.unique(cells << 31 | values, return_counts=True)
            return *np.divmod(keys, 2**31), repeats

        cells, values, repeats = map(np.concatenate, zip(*self.each(list_cells), strict=True))
        if is_whole:
            keys, alike = np.unique(cells << 31 | values, return_inverse=True)
            (cells, values), repeats = np.divmod(keys, 2**31), np.bincount(alike, repeats).astype(np.int64)
        totals = self.totals(counts)
        used = np.flatnonzero(totals)
        return dirichlet.Counts(
            cells % n_scales, self.bases.ravel()[cells], values, repeats,
            self._group_sums(used, n_scales), totals[used], np.ones_like(used),
        )  # fmt: skip

    def _group_sums(self, multinomials: NDArray[np.intp], n_scales: int) -> Floats:
        """Their bases' sums under each scale."""
        sums = np.zeros((len(multinomials), n_scales))
        sums[np.arange(len(multinomials)), multinomials % n_scales] = self.base_sums[multinomials]
        return sums

    @cached_property
    def _sizes(self) -> Floats:
        return self._sum_distinct(self._allowed)

    def _sum_distinct(self, values: NDArray[Any]) -> Floats:
        """Each multinomial's sum of values that are laid out like `bases`."""
        if self._axis:
            return np.asarray(values.sum(axis=1)[self.prior_rows], np.float64)
        uses = np.bincount(self.prior_rows, minlength=len(values))
        return np.asarray((uses[:, None] * values).sum(axis=0), np.float64)


class MixtureTable(DenseTable):
    """Rows that are multinomials under one prior, which has a scale for each column or one for all."""

    def __init__(self, n_rows: int, prior: Floats, workers: Workers) -> None:
        super().__init__(prior[None], np.ones((1, len(prior)), bool), np.zeros(n_rows, np.int32), 1, workers)

    def prior_sums(self, scales: Floats) -> Floats:
        return np.full(self.shape[0], (self.bases * scales).sum())

    def _group_sums(self, multinomials: NDArray[np.intp], n_scales: int) -> Floats:
        sums: Floats = self.bases.reshape(1, n_scales, -1).sum(axis=2)
        return sums
