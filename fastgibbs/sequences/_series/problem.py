"""An HMM of measurements and its data: the passes from tables to statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.chains import Batch, Batches, Chains, States, Transitions, logs_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.labels import UNKNOWN
from fastgibbs.sequences._series.emissions import Densities, Emissions, Observed


@dataclass(frozen=True)
class Problem:
    """Tables and statistics have the transitions too, under "transition", with the start's row last."""

    emissions: Emissions
    values: Floats  # (steps, features)
    offsets: NDArray[np.int64]
    labels: NDArray[np.int32] | None  # (steps) the known states, or UNKNOWN
    n_states: int
    workers: Workers

    def chains(self, tables: Arrays, densities: Densities | None = None) -> Chains:
        own = densities or self._observed(tables)

        def fill(batch: Batch) -> None:
            own.fill(batch)
            if self.labels is not None:
                labels = self.labels[batch.steps, None]
                batch.table[:, : self.n_states][
                    (labels != UNKNOWN) & (labels != np.arange(self.n_states))
                ] = -np.inf

        return Chains(self._batches, Transitions(logs_of(tables["transition"])), fill)

    def expected_statistics(self, tables: Arrays) -> tuple[Arrays, float]:
        """Also gives the log of the total weight of all paths."""
        chains = self.chains(tables, densities := self._observed(tables))

        def weigh(batch: Batch, sums: dict[Any, Floats]) -> None:
            chains.fill(batch)
            if "transition" not in sums:
                sums["transition"], sums["log weight"] = chains.transitions.new_sums(), np.zeros(1)
            sums["log weight"] += batch.marginals(chains.transitions, sums["transition"]).sum()

        sums = self._sum(densities, weigh)
        counts = chains.transitions.counts(sums.pop("transition"))
        log_weight = float(sums.pop("log weight")[0])
        return densities.statistics(sums) | {"transition": counts}, log_weight

    def path_statistics(self, tables: Arrays, path: States, doubt: float = 0.0) -> Arrays:
        """Each step gives `doubt` to all states alike. The tables fill in values that are missing."""

        def weigh(batch: Batch, _: object) -> None:
            batch.table[:] = doubt / self.n_states
            batch.table[np.arange(len(batch.table)), path[batch.steps]] += 1 - doubt

        densities, before = self._observed(tables), np.roll(path, 1).astype(np.int64)
        before[self.offsets[:-1][np.diff(self.offsets) > 0]] = self.n_states
        counts = np.bincount(before * self.n_states + path, minlength=(self.n_states + 1) * self.n_states)
        statistics = densities.statistics(self._sum(densities, weigh))
        return statistics | {"transition": counts.reshape(-1, self.n_states).astype(np.float64)}

    @cached_property
    def log_units(self) -> float:
        return self.emissions.log_units(self.values)

    @cached_property
    def _observed(self) -> Observed:
        return self.emissions.observe(self.values)

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self.offsets, self.n_states, self.workers)

    def _sum(
        self, densities: Densities, weigh: Callable[[Batch, dict[Any, Floats]], None]
    ) -> dict[Any, Floats]:
        def work(batches: Iterator[Batch]) -> dict[Any, Floats]:
            sums: dict[Any, Floats] = {}
            for batch in batches:
                weigh(batch, sums)
                densities.add(sums, batch)
            return sums

        totals, *others = self._batches.in_blocks(work)
        for other in others:
            totals |= {key: totals.get(key, 0) + own for key, own in other.items()}
        return totals
