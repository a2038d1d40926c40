"""The methods that alternate a pass over the data with one of the shared updates, for any number of tables.

weights = update(counts, prior)      updates.py: normalise, mean field, or a Dirichlet draw
counts  = pass(data, weights)        the problem: expected counts, or those of one path
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from fastgibbs._inference import updates
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.table_method import Path, TableMethod, TableProblem, TableState
from fastgibbs._training.executor import gather
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Step


class PassProblem(TableProblem, ABC):
    """For EM and mean field, a subclass sets `tables` and writes `start_counts` and `expected_counts`.

    The samplers also need `sample_path` and `count_path`, and Viterbi training needs `best_path` too. A
    problem whose passes keep arrays between calls, as kernels do, overrides `latents` in place of the three
    methods that take weights. online.py adds minibatches, and parted_passes.py a corpus in parts.
    """

    @abstractmethod
    def start_counts(self, step: Step) -> Arrays:
        """New arrays of expected counts, above 0 wherever they may be. `step.key` seeds any noise."""

    def expected_counts(self, weights: Arrays) -> tuple[Arrays, Floats | float]:
        """Each table's expected counts, and the log of each item's total weight, or the sum of those.

        A path's weight is the product of the `weights` that it uses. Under mean field or a temperature they
        do not sum to 1, and must not be normalised.
        """
        raise NotImplementedError

    def sample_path(self, weights: Arrays, key: int) -> Path:
        """A path drawn in proportion to its weight, with `key` as the seed."""
        raise NotImplementedError

    def sampled_counts(self, weights: Arrays, key: int) -> Arrays:
        """For `CountSampler`: each table's counts in a draw of the hidden values."""
        raise NotImplementedError

    def best_path(self, weights: Arrays) -> tuple[Path, Floats | float]:
        """The path with the most weight, and the log of each item's weight on it, or the sum of those."""
        raise NotImplementedError

    def count_path(self, path: Path) -> Arrays:
        """How often the path uses each cell of each table."""
        raise NotImplementedError

    def start_path(self, step: Step) -> Path:
        """By default it is sampled under the shares of `start_counts`."""
        weights, latents = self.start_counts(step), self.latents()
        for name, table in self.tables.items():
            updates.normalize(table, weights[name], np.zeros(1), weights[name])
        latents.load(*(weights[name] for name in self.tables), temperature=1.0)
        return latents.sample_path(step.key("start"))

    def path_key(self, step: Step) -> int:
        """The seed of that iteration's path."""
        return step.key("states")

    def latents(self) -> "Latents":
        return _PlainLatents(self)


class Latents(Protocol):
    """The hidden variables of some items, under the weights that were loaded last.

    Weights and counts come as one argument for each table, in the problem's order. A log weight is an item's,
    summed over all its paths; only the sum over the items is used.
    """

    def load(self, *weights: Any, **temperature: Any) -> None:
        """load(*weights, temperature=t). The passes raise the weights to 1 / t."""

    def log_weights(self) -> Floats: ...

    def expected_counts(self, *counts: Any, **unused: Any) -> Floats:
        """Writes into `counts`, and returns the log weights."""

    def sample_path(self, key: int) -> Path: ...


class _PlainLatents:
    """The latents of a problem whose passes are plain functions of the weights."""

    def __init__(self, problem: PassProblem) -> None:
        self._problem = problem

    def load(self, *weights: Floats, temperature: float) -> None:
        tempered = weights if temperature == 1 else [table ** (1 / temperature) for table in weights]
        self._weights = dict(zip(self._problem.tables, tempered, strict=True))

    def log_weights(self) -> Floats:
        return np.asarray(self._problem.expected_counts(self._weights)[1])

    def expected_counts(self, *counts: Floats) -> Floats:
        found, log_weights = self._problem.expected_counts(self._weights)
        for name, out in zip(self._problem.tables, counts, strict=True):
            out[:] = found[name]
        return np.asarray(log_weights)

    def sample_path(self, key: int) -> Path:
        return self._problem.sample_path(self._weights, key)

    def sampled_counts(self, *counts: Floats, key: int) -> None:
        found = self._problem.sampled_counts(self._weights, key)
        for name, out in zip(self._problem.tables, counts, strict=True):
            out[:] = found[name]

    def best_path(self) -> tuple[Path, Floats]:
        path, log_weights = self._problem.best_path(self._weights)
        return path, np.asarray(log_weights)


AnyPassProblem = TypeVar("AnyPassProblem", bound=PassProblem)


@dataclass
class PassState(TableState):
    """The weights follow from the counts. Their objective takes a pass, which the next step can reuse."""

    is_ahead: bool = False  # whether the method holds that pass's result, at temperature 1


class PassMethod(TableMethod[AnyPassProblem]):
    def __init__(self, problem: AnyPassProblem) -> None:
        super().__init__(problem)
        self._latents: Any = problem.latents()  # a subclass may call more than `Latents` has
        self._weights, self._minus_divergences = problem.empty_tables(), dict[str, float]()

    def tune(self, state: TableState, step: Step) -> None:
        assert isinstance(state, PassState)
        super().tune(state, step)
        state.is_ahead = False

    def _is_mean_field(self, name: str) -> bool:
        """Whether that table has a Dirichlet under mean field. Otherwise it has a point estimate."""
        return False

    def _start_counts(self, step: Step) -> Arrays:
        """In the tables' order, and fit to be overwritten by later expected counts."""
        counts = self.problem.start_counts(step)
        return {name: _as_floats(counts[name]) for name in self.problem.tables}

    def _objective(self, state: TableState) -> float:
        """log p(data | weights) and each update's own term, which under mean field make its bound."""
        assert isinstance(state, PassState)
        self._load(state, 1.0)
        of_data = float(self._look_ahead(state).sum())
        return of_data + sum(self._table_term(state, name) for name in self.problem.tables)

    def _look_ahead(self, state: PassState) -> Floats:
        """Each item's log weight under the loaded weights."""
        log_weights: Floats = self._latents.log_weights()
        return log_weights

    def _load(self, state: TableState, temperature: float) -> None:
        for name in self.problem.tables:
            self._weigh(state, name)
        self._latents.load(*self._weights.values(), temperature=temperature)

    def _weigh(self, state: TableState, name: str) -> None:
        arguments = self.problem.tables[name], state.counts[name], state.scales[name], self._weights[name]
        if self._is_mean_field(name):
            self._minus_divergences[name] = updates.mean_field(*arguments)
        else:
            updates.normalize(*arguments)

    def _table_term(self, state: TableState, name: str) -> float:
        scales, scaling = state.scales[name], self.problem.scalings[name]
        if not self._is_mean_field(name):
            return updates.log_prior(self.problem.tables[name], self._weights[name], scales)
        return self._minus_divergences[name] + (0 if scaling.is_fixed else scaling.log_density(scales))


def _as_floats(counts: Array) -> Array:
    """The `Pieces` of a corpus in parts stay as they are."""
    return np.require(counts, np.float64, "W") if isinstance(counts, np.ndarray) else counts


class EM(PassMethod[PassProblem]):
    """Expected counts, to which the priors are added."""

    def __init__(self, problem: PassProblem) -> None:
        super().__init__(problem)
        self._next_counts, self._is_tempered = problem.empty_tables(), False

    def init(self, step: Step) -> PassState:
        return PassState(self._start_counts(step), self._unit_scales())

    def step(self, state: PassState, step: Step) -> None:
        self._is_tempered = step.temperature != 1
        if not state.is_ahead or self._is_tempered:
            self._load(state, step.temperature)
            self._latents.expected_counts(*self._next_counts.values())
        state.counts, self._next_counts = self._next_counts, state.counts
        state.is_ahead, state.tallies = False, {}

    def restore(self, arrays: Arrays) -> PassState:
        return PassState(self._stored_counts(arrays), self._stored_scales(arrays))

    def _look_ahead(self, state: PassState) -> Floats:
        if self._is_tempered:  # the next step will have no use for these counts
            return super()._look_ahead(state)
        state.is_ahead = True
        log_weights: Floats = self._latents.expected_counts(*self._next_counts.values())
        return log_weights


class Variational(EM):
    """Mean field (MacKay 1997). The objective is the bound, with the hyperprior if the priors are learnt."""

    def _is_mean_field(self, name: str) -> bool:
        return True


class StochasticEM(PassMethod[PassProblem]):
    """Counts of a sampled path."""

    def init(self, step: Step) -> PassState:
        path = self.problem.start_path(step)
        return PassState(self.problem.count_path(path), self._unit_scales(), path)

    def step(self, state: PassState, step: Step) -> None:
        state.tallies = {}
        state.path = self._next_path(state, step)
        state.counts, state.is_ahead = self.problem.count_path(state.path), False

    def restore(self, arrays: Arrays) -> PassState:
        path = gather(arrays["assignments"], np.uint16)
        return PassState(self.problem.count_path(path), self._stored_scales(arrays), path)

    def _next_path(self, state: PassState, step: Step) -> Path:
        self._load(state, step.temperature)
        return self._sample(step)

    def _sample(self, step: Step) -> Path:
        path: Path = self._latents.sample_path(self.problem.path_key(step))
        return path


class Viterbi(StochasticEM):
    """Counts of the best path, which no temperature changes. The objective is that path's. The latents must
    have a `best_path`."""

    _best_path: Path

    def _next_path(self, state: PassState, step: Step) -> Path:
        if not state.is_ahead:
            self._load(state, 1.0)
            self._look_ahead(state)
        return self._best_path

    def _look_ahead(self, state: PassState) -> Floats:
        (self._best_path, log_weights), state.is_ahead = self._latents.best_path(), True
        return np.asarray(log_weights)


class Uncollapsed(StochasticEM):
    """The tables are drawn afresh at the start of each sweep, so they are no part of the state, and the
    priors can be learnt with them integrated out. A temperature applies to the path alone."""

    def _next_path(self, state: PassState, step: Step) -> Path:
        self._draw_weights(state, step)
        self._latents.load(*self._weights.values(), temperature=step.temperature)
        return self._sample(step)

    def _draw_weights(self, state: PassState, step: Step) -> None:
        for name, table in self.problem.tables.items():
            updates.draw(table, state.counts[name], state.scales[name], self._weights[name], step, name)

    def _objective(self, state: TableState) -> float:
        return TableMethod._objective(self, state)


class CountSampler(Uncollapsed):
    """For hidden values that are no path of a fixed length, such as trees. The next draw of the tables needs
    only their counts, so those are the whole state. The latents must have `sampled_counts(*counts, key=)`."""

    def init(self, step: Step) -> PassState:
        state = PassState(self._start_counts(step), self._unit_scales())
        self._load(state, 1.0)
        self._latents.sampled_counts(*state.counts.values(), key=self.problem.path_key(step))
        return state

    def step(self, state: PassState, step: Step) -> None:
        self._draw_weights(state, step)
        self._latents.load(*self._weights.values(), temperature=step.temperature)
        self._latents.sampled_counts(*state.counts.values(), key=self.problem.path_key(step))
        state.tallies = {}

    def restore(self, arrays: Arrays) -> PassState:
        return PassState(self._stored_counts(arrays), self._stored_scales(arrays))
