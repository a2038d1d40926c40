"""An HMM's methods that are a pass over the lattice and then one of the shared updates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import updates
from fastgibbs._inference.hmm_method import HMMMethod, State, stored_pair
from fastgibbs._inference.hmm_problem import TABLES, Pair, Problem
from fastgibbs._inference.hmm_start import start_counts, start_states
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step


@dataclass
class PassState(State):
    """The parameters follow from the counts. Their objective takes a pass, which the next step reuses."""

    ahead: Any = field(default=None)  # that pass's result, at temperature 1


class Passes(HMMMethod):
    """Parameters by `normalize`, unless a subclass has another update."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._lattice, self._weights = problem.lattice(), problem.empty_tables()

    def tune(self, state: State, step: Step) -> None:
        assert isinstance(state, PassState)
        super().tune(state, step)
        state.ahead = None

    def _objective(self, state: State) -> float:
        """log p(words | parameters), and the update's own term."""
        assert isinstance(state, PassState)
        self._load(state, 1.0)
        return float(self._look_ahead(state).sum()) + self._parameter_term(state)

    def _look_ahead(self, state: PassState) -> NDArray[np.float64]:
        """Each sequence's log weight under the loaded parameters."""
        return self._lattice.log_weights()

    def _load(self, state: State, temperature: float) -> None:
        self._update(state)
        self._lattice.load(self._weights[0], self._weights[1], temperature)

    def _update(self, state: State) -> None:
        for arguments in zip(self.problem.tables, state.counts, state.scales, self._weights, strict=True):
            updates.normalize(*arguments)

    def _parameter_term(self, state: State) -> float:
        return sum(map(updates.log_prior, self.problem.tables, self._weights, state.scales))


class EM(Passes):
    """Baum-Welch."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._spare: Pair = problem.empty_tables()  # for the next counts
        self._is_tempered = False

    def init(self, step: Step) -> PassState:
        return PassState(start_counts(self.problem, step), self._unit_scales())

    def step(self, state: PassState, step: Step) -> None:
        self._is_tempered = step.temperature != 1
        if state.ahead is None or self._is_tempered:
            self._load(state, step.temperature)
            self._lattice.expected_counts(*self._spare)
        state.counts, self._spare = self._spare, state.counts
        state.ahead, state.tallies = None, []

    def restore(self, arrays: Arrays) -> PassState:
        return PassState(stored_pair(arrays, "counts"), stored_pair(arrays, "scales"))

    def _look_ahead(self, state: PassState) -> NDArray[np.float64]:
        if self._is_tempered:  # the next step will have no use for these counts
            return super()._look_ahead(state)
        state.ahead = self._spare
        return self._lattice.expected_counts(*self._spare)


class Variational(EM):
    """Mean field (MacKay 1997). The objective is the bound, with the hyperprior if the priors are learnt."""

    def _update(self, state: State) -> None:
        tables = self.problem.tables
        self._minus_divergence = sum(
            map(updates.mean_field, tables, state.counts, state.scales, self._weights)
        )

    def _parameter_term(self, state: State) -> float:
        if self.problem.prior_update == "fixed":
            return self._minus_divergence
        pairs = zip(self.problem.scalings, state.scales, strict=True)
        return self._minus_divergence + sum(scaling.log_density(scales) for scaling, scales in pairs)


class StochasticEM(Passes):
    """Counts of a sampled path."""

    def init(self, step: Step) -> PassState:
        states = start_states(self.problem, step)
        return PassState(self.problem.count(states), self._unit_scales(), states)

    def step(self, state: PassState, step: Step) -> None:
        state.states = self._path(state, step)
        state.counts, state.ahead, state.tallies = self.problem.count(state.states), None, []

    def restore(self, arrays: Arrays) -> PassState:
        states = arrays["assignments"].astype(np.uint16)
        return PassState(self.problem.count(states), stored_pair(arrays, "scales"), states)

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        self._load(state, step.temperature)
        return self._lattice.sample_path(step.key("states"))


class Viterbi(StochasticEM):
    """Counts of the best path, which no temperature changes. The objective is that path's."""

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        if state.ahead is None:
            self._load(state, 1.0)
            self._look_ahead(state)
        path: NDArray[np.uint16] = state.ahead
        return path

    def _look_ahead(self, state: PassState) -> NDArray[np.float64]:
        state.ahead, log_weights = self._lattice.best_path()
        return log_weights


class Uncollapsed(StochasticEM):
    """The parameters are drawn afresh at the start of each sweep, so they are no part of the state, and
    the priors can be learnt with them integrated out. A temperature applies to the path alone."""

    def _path(self, state: PassState, step: Step) -> NDArray[np.uint16]:
        for n, table in enumerate(self.problem.tables):
            updates.draw(table, state.counts[n], state.scales[n], self._weights[n], step, TABLES[n])
        self._lattice.load(self._weights[0], self._weights[1], step.temperature)
        return self._lattice.sample_path(step.key("states"))

    def _objective(self, state: State) -> float:
        return HMMMethod._objective(self, state)
