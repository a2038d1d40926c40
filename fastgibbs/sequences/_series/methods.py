"""EM, mean field and Gibbs sampling for an HMM of measurements. Each alternates the tables that follow from
some statistics with a pass that finds new statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastgibbs._inference.chains import States
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._training.run import Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs.sequences._series.problem import Problem
from fastgibbs.sequences._series.transitions import Rules


@dataclass
class SeriesState:
    statistics: Arrays
    objective: float | None = None  # None until a pass finds it
    ahead: Arrays | None = None  # the statistics from that pass, which are the next step's
    path: States | None = None  # a sampler's


class EM:
    def __init__(self, problem: Problem, rules: Rules, start: Callable[[Step], Arrays]) -> None:
        """`start` gives the first statistics."""
        self._problem, self._emissions, self._rules, self._start = problem, problem.emissions, rules, start

    def init(self, step: Step) -> SeriesState:
        with one_blas_thread():
            return SeriesState(self._start(step))

    def step(self, state: SeriesState, step: Step) -> None:
        state.statistics, state.objective, state.ahead = self._look_ahead(state), None, None

    def tune(self, state: SeriesState, step: Step) -> None:
        """The priors are not learnt."""

    def objective(self, state: SeriesState) -> dict[str, float]:
        if state.objective is None:
            self._look_ahead(state)
        assert state.objective is not None
        return {"objective": state.objective + self._problem.log_units}

    def estimate(self, state: SeriesState, means: Arrays, weight: float) -> None:
        for name, table in self.estimates(state.statistics).items():
            average(means, name, table, weight)

    def export(self, state: SeriesState) -> Arrays:
        return {name: array.copy() for name, array in state.statistics.items()}

    def restore(self, arrays: Arrays) -> SeriesState:
        return SeriesState(dict(arrays))

    def estimates(self, statistics: Arrays) -> Arrays:
        return self._emissions.estimates(statistics) | {
            "transition": self._rules.estimates(statistics["transition"])[0]
        }

    def _tables(self, statistics: Arrays) -> tuple[Arrays, float]:
        """Those for the next pass, and their term of the objective."""
        tables = self._emissions.estimates(statistics)
        transitions, term = self._rules.estimates(statistics["transition"])
        return tables | {"transition": transitions}, term + self._emissions.log_prior(tables)

    def _look_ahead(self, state: SeriesState) -> Arrays:
        if state.ahead is None:
            with one_blas_thread():
                tables, term = self._tables(state.statistics)
                state.ahead, log_weight = self._problem.expected_statistics(tables)
            state.objective = log_weight + term
        return state.ahead


class MeanField(EM):
    """Its objective is the bound on the log of the evidence."""

    def _tables(self, statistics: Arrays) -> tuple[Arrays, float]:
        tables, of_emissions = self._emissions.mean_field(statistics)
        transitions, term = self._rules.mean_field(statistics["transition"])
        return tables | {"transition": transitions}, term + of_emissions


class Gibbs(EM):
    """Draws the tables given the path, and then the path given the tables. Its objective is the
    log-likelihood under those."""

    def step(self, state: SeriesState, step: Step) -> None:
        problem = self._problem
        with one_blas_thread():
            tables = self.draw(state.statistics, step)
            state.path, log_weights = problem.chains(tables).sample_with_weights(step.key("states"))
            rng = np.random.default_rng(step.key("missing values"))
            if (
                values := self._emissions.completed(problem.values, tables, state.path, rng)
            ) is not problem.values:
                problem = replace(problem, values=values)
            state.statistics = problem.path_statistics(tables, state.path)
            state.objective = float(log_weights.sum())

    def draw(self, statistics: Arrays, step: Step) -> Arrays:
        tables = self._emissions.draw(statistics, np.random.default_rng(step.key("emissions")))
        return tables | {"transition": self._rules.draw(statistics["transition"], step)}

    def export(self, state: SeriesState) -> Arrays:
        assert state.path is not None
        return super().export(state) | {
            "assignments": state.path.astype(np.int32),
            "objective": np.array([state.objective]),
        }

    def restore(self, arrays: Arrays) -> SeriesState:
        statistics = dict(arrays)
        objective = float(statistics.pop("objective")[0])
        path = statistics.pop("assignments").astype(np.uint16)
        return SeriesState(statistics, objective, None, path)
