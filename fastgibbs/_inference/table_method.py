"""What the methods of any model with dense tables of multinomials share: counts, the priors that are learnt
from them, and estimates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet, updates
from fastgibbs._inference.dirichlet import Floats, Scaling
from fastgibbs._inference.table import DenseTable
from fastgibbs._training.executor import gather
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers

Pair = list[NDArray[Any]]  # an array for each of a problem's two tables, or its `Pieces`


@dataclass
class State:
    counts: Pair
    scales: Pair  # the priors are these times those given
    states: NDArray[np.uint16] | None = None  # where the counts are those of one assignment
    tallies: list[dirichlet.Counts] = field(default_factory=list)  # until the counts change


class Tables(ABC):
    """A model and its training data. The second table has a row for each word."""

    names: ClassVar[tuple[str, str]]
    prior_update: str
    workers: Workers

    @property
    @abstractmethod
    def tables(self) -> list[DenseTable]: ...

    @property
    @abstractmethod
    def scalings(self) -> list[Scaling]: ...

    def empty_tables(self) -> list[Floats]:
        return [table.empty() for table in self.tables]

    def more_estimates(self, state: State, means: Arrays) -> Arrays:
        """What is averaged besides the tables, whose means already count this state."""
        return {}


AnyTables = TypeVar("AnyTables", bound=Tables)


class TableMethod(Generic[AnyTables]):
    """A subclass adds `init`, `step` and `restore` to make a method for the training loop."""

    def __init__(self, problem: AnyTables) -> None:
        self.problem = problem

    def tune(self, state: State, step: Step) -> None:
        problem = self.problem
        for n, (tally, scaling) in enumerate(zip(self._tally(state), problem.scalings, strict=True)):
            if problem.prior_update == "sample":
                state.scales[n] = dirichlet.sample_scales(
                    tally, state.scales[n], scaling, step, problem.names[n]
                )
            elif not scaling.is_fixed:
                state.scales[n] = dirichlet.optimize_scales(tally, state.scales[n], scaling, problem.workers)

    def objective(self, state: State) -> dict[str, float]:
        means = {
            f"{name}_prior_mean": table.mean_prior(scales)
            for name, table, scales in zip(self.problem.names, self.problem.tables, state.scales, strict=True)
        }
        return {"objective": self._objective(state), **means}

    def invariants(self, state: State) -> dict[str, float]:
        return dirichlet.invariants(self.problem.names, self._tally(state), state.scales)

    def estimate(self, state: State, means: Arrays, weight: float) -> None:
        names = self.problem.names
        if not means:
            means.update(zip(names, self.problem.empty_tables(), strict=True))
        for n, table in enumerate(self.problem.tables):
            means[names[n]] = table.hold(means[names[n]])
            updates.normalize(table, state.counts[n], state.scales[n], means[names[n]], weight)
        for name, values in self.problem.more_estimates(state, means).items():
            means[name] = values if weight == 1 else (1 - weight) * means[name] + weight * values

    def export(self, state: State) -> Arrays:
        def copies(kind: str, pair: Pair) -> Arrays:
            return {
                f"{name}_{kind}": gather(array) for name, array in zip(self.problem.names, pair, strict=True)
            }

        if state.states is None:
            return copies("scales", state.scales) | copies("counts", state.counts)
        return copies("scales", state.scales) | {"assignments": gather(state.states, np.int32)}

    def _stored(self, arrays: Arrays, kind: str) -> Pair:
        """Copies of the "scales" or "counts" that `export` wrote."""
        copies = [gather(arrays[f"{name}_{kind}"]) for name in self.problem.names]
        return [self.problem.tables[0].hold(copies[0]) if kind == "counts" else copies[0], copies[1]]

    def _objective(self, state: State) -> float:
        """log p(words, states | priors), with the parameters integrated out, whatever the temperature."""
        return sum(map(dirichlet.Counts.log_likelihood, self._tally(state), state.scales))

    def _unit_scales(self) -> Pair:
        return [np.ones_like(scaling.rates) for scaling in self.problem.scalings]

    def _tally(self, state: State) -> list[dirichlet.Counts]:
        if not state.tallies:
            state.tallies = [
                table.tally(counts, len(scales))
                for table, counts, scales in zip(self.problem.tables, state.counts, state.scales, strict=True)
            ]
        return state.tallies
