"""Steps whose log-probability is a sum of a few rows of a table, as those of counts and of symbols are."""

from typing import Any

import numpy as np

from fastgibbs._inference.chains import Batch, SparseRows, widened
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs.data.corpus import running_sum
from fastgibbs.sequences._series.emissions import Densities


class Counted(Densities):
    """The statistics are "counts", states x rows: each state's sum of the steps' entries."""

    def __init__(self, entries: SparseRows, logs: Floats) -> None:
        """`logs` is states x rows."""
        self._entries, self._rows, self._n_states = entries, widened(logs.T), len(logs)

    def fill(self, batch: Batch) -> None:
        self._entries.times(self._rows, batch)

    def add(self, sums: dict[Any, Floats], batch: Batch) -> None:
        if "counts" not in sums:
            sums["counts"] = np.zeros(self._rows.shape)
        self._entries.add_to(sums["counts"], batch)

    def statistics(self, sums: dict[Any, Floats]) -> Arrays:
        return {"counts": np.ascontiguousarray(sums["counts"].T[: self._n_states])}


def entries_of(table: Floats) -> SparseRows:
    """The cells of a table that are not 0."""
    steps, columns = np.nonzero(table)
    return SparseRows(
        running_sum(np.count_nonzero(table, axis=1)), columns.astype(np.int32), table[steps, columns]
    )
