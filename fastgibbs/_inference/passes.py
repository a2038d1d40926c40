"""The methods that are a pass over the data and then one of the shared updates. They know no model."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import parted_passes, updates
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.table_method import Pair, State, TableMethod, Tables
from fastgibbs._training.executor import gather
from fastgibbs._training.parts import Parts
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers


class Latents(Protocol):
    """The hidden states of some items, under weights that are loaded as a pair of tables. A log weight is an
    item's, summed over all its paths."""

    def load(self, first: Floats, second: Floats, temperature: float, /) -> None: ...

    def log_weights(self) -> Floats: ...

    def expected_counts(self, first: Floats, second: Floats, /) -> Floats:
        """Writes them, and returns the log weights."""

    def sample_path(self, key: int) -> Any:
        """An array of states, or its `Pieces`."""


class PassProblem(Tables):
    parts: Parts | None

    def latents(self) -> Latents:
        return parted_passes.PartedLatents(self, self.parts) if self.parts else self.whole_latents()

    def count_path(self, states: NDArray[np.uint16]) -> Pair:
        return parted_passes.count_path(self, self.parts, states) if self.parts else self.count(states)

    @property
    @abstractmethod
    def path_offsets(self) -> NDArray[Any] | None:
        """Where each item's states are in a path; None if it has one."""

    @abstractmethod
    def part(self, first: int, last: int, workers: Workers) -> "PassProblem":
        """The problem of those items alone."""

    @abstractmethod
    def whole_latents(self) -> Latents: ...

    @abstractmethod
    def start_counts(self, step: Step) -> Pair:
        """Expected counts, above 0 wherever they may be."""

    @abstractmethod
    def start_states(self, step: Step) -> NDArray[np.uint16]: ...

    @abstractmethod
    def count(self, states: NDArray[np.uint16]) -> Pair: ...


AnyProblem = TypeVar("AnyProblem", bound=PassProblem)


@dataclass
class PassState(State):
    """The parameters follow from the counts. Their objective takes a pass, which the next step reuses."""

    ahead: Any = field(default=None)  # that pass's result, at temperature 1


class Passes(TableMethod[AnyProblem]):
    by_mean_field = (False, False)  # for each table; otherwise it has a point estimate

    def __init__(self, problem: AnyProblem) -> None:
        super().__init__(problem)
        self._latents: Any = problem.latents()
        self._weights, self._minus_divergences = problem.empty_tables(), [0.0, 0.0]

    def tune(self, state: State, step: Step) -> None:
        assert isinstance(state, PassState)
        super().tune(state, step)
        state.ahead = None

    def _objective(self, state: State) -> float:
        """log p(words | parameters) and each update's own term, which under mean field make its bound."""
        assert isinstance(state, PassState)
        self._load(state, 1.0)
        return float(self._look_ahead(state).sum()) + sum(self._parameter_term(state, n) for n in (0, 1))

    def _look_ahead(self, state: PassState) -> Floats:
        """Each item's log weight under the loaded parameters."""
        log_weights: Floats = self._latents.log_weights()
        return log_weights

    def _load(self, state: State, temperature: float) -> None:
        for n in (0, 1):
            self._weigh(state, n)
        self._latents.load(*self._weights, temperature)

    def _weigh(self, state: State, n: int) -> None:
        arguments = self.problem.tables[n], state.counts[n], state.scales[n], self._weights[n]
        if self.by_mean_field[n]:
            self._minus_divergences[n] = updates.mean_field(*arguments)
        else:
            updates.normalize(*arguments)

    def _parameter_term(self, state: State, n: int) -> float:
        if not self.by_mean_field[n]:
            return updates.log_prior(self.problem.tables[n], self._weights[n], state.scales[n])
        scaling = self.problem.scalings[n]
        return self._minus_divergences[n] + (0 if scaling.is_fixed else scaling.log_density(state.scales[n]))


class EM(Passes[PassProblem]):
    def __init__(self, problem: PassProblem) -> None:
        super().__init__(problem)
        self._spare: Pair = problem.empty_tables()  # for the next counts
        self._is_tempered = False

    def init(self, step: Step) -> PassState:
        return PassState(self.problem.start_counts(step), self._unit_scales())

    def step(self, state: PassState, step: Step) -> None:
        self._is_tempered = step.temperature != 1
        if state.ahead is None or self._is_tempered:
            self._load(state, step.temperature)
            self._latents.expected_counts(*self._spare)
        state.counts, self._spare = self._spare, state.counts
        state.ahead, state.tallies = None, []

    def restore(self, arrays: Arrays) -> PassState:
        return PassState(self._stored(arrays, "counts"), self._stored(arrays, "scales"))

    def _look_ahead(self, state: PassState) -> Floats:
        if self._is_tempered:  # the next step will have no use for these counts
            return super()._look_ahead(state)
        state.ahead = self._spare
        log_weights: Floats = self._latents.expected_counts(*self._spare)
        return log_weights


class Variational(EM):
    """Mean field (MacKay 1997). The objective is the bound, with the hyperprior if the priors are learnt."""

    by_mean_field = (True, True)


class StochasticEM(Passes[PassProblem]):
    """Counts of a sampled path."""

    def init(self, step: Step) -> PassState:
        states = self.problem.start_states(step)
        return PassState(self.problem.count_path(states), self._unit_scales(), states)

    def step(self, state: PassState, step: Step) -> None:
        state.states = self._path(state, step)
        state.counts, state.ahead, state.tallies = self.problem.count_path(state.states), None, []

    def restore(self, arrays: Arrays) -> PassState:
        states = gather(arrays["assignments"], np.uint16)
        return PassState(self.problem.count_path(states), self._stored(arrays, "scales"), states)

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        self._load(state, step.temperature)
        return self._sample(step)

    def _sample(self, step: Step) -> NDArray[np.uint16]:
        path: NDArray[np.uint16] = self._latents.sample_path(step.key("states"))
        return path


class Viterbi(StochasticEM):
    """Counts of the best path, which no temperature changes. The objective is that path's. The latents must
    have a `best_path`."""

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        if state.ahead is None:
            self._load(state, 1.0)
            self._look_ahead(state)
        path: NDArray[np.uint16] = state.ahead
        return path

    def _look_ahead(self, state: PassState) -> Floats:
        state.ahead, of_paths = self._latents.best_path()
        log_weights: Floats = of_paths
        return log_weights


class Uncollapsed(StochasticEM):
    """The parameters are drawn afresh at the start of each sweep, so they are no part of the state, and
    the priors can be learnt with them integrated out. A temperature applies to the path alone."""

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        for n, table in enumerate(self.problem.tables):
            updates.draw(
                table, state.counts[n], state.scales[n], self._weights[n], step, self.problem.names[n]
            )
        self._latents.load(*self._weights, step.temperature)
        return self._sample(step)

    def _objective(self, state: State) -> float:
        return TableMethod._objective(self, state)


BY_NAME: dict[str, Any] = {
    "uncollapsed": Uncollapsed,
    "em": EM,
    "viterbi": Viterbi,
    "stochastic_em": StochasticEM,
    "variational": Variational,
}
