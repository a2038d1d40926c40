"""What all of an HMM's methods share: counts, the priors that are learnt from them, and estimates."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet, updates
from fastgibbs._inference.hmm_counts import KernelPriors
from fastgibbs._inference.hmm_problem import TABLES, Pair, Problem
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step


@dataclass
class State:
    counts: Pair
    scales: Pair  # the priors are these times those given
    states: NDArray[np.uint16] | None = None  # (tokens) where the counts are those of one path
    tallies: list[dirichlet.Counts] = field(default_factory=list)  # until the counts change
    kernel_priors: KernelPriors | None = None  # until the scales change


class HMMMethod:
    """A subclass adds `init`, `step` and `restore` to make a method for the training loop."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def tune(self, state: State, step: Step) -> None:
        state.kernel_priors = None
        for n, (tally, scaling) in enumerate(zip(self._tally(state), self.problem.scalings, strict=True)):
            if self.problem.prior_update == "sample":
                state.scales[n] = dirichlet.sample_scales(tally, state.scales[n], scaling, step, TABLES[n])
            else:
                state.scales[n] = dirichlet.optimize_scales(tally, state.scales[n], scaling)

    def objective(self, state: State) -> dict[str, float]:
        means = {
            f"{name}_prior_mean": table.mean_prior(scales)
            for name, table, scales in zip(TABLES, self.problem.tables, state.scales, strict=True)
        }
        return {"objective": self._objective(state), **means}

    def estimate(self, state: State, means: Arrays, weight: float) -> None:
        if not means:
            means.update(zip(TABLES, self.problem.empty_tables(), strict=True))
        for n, table in enumerate(self.problem.tables):
            updates.normalize(table, state.counts[n], state.scales[n], means[TABLES[n]], weight)

    def export(self, state: State) -> Arrays:
        arrays = {f"{name}_scales": scales.copy() for name, scales in zip(TABLES, state.scales, strict=True)}
        if state.states is not None:
            return arrays | {"assignments": state.states.astype(np.int32)}
        return arrays | {
            f"{name}_counts": counts.copy() for name, counts in zip(TABLES, state.counts, strict=True)
        }

    def _objective(self, state: State) -> float:
        """log p(words, states | priors), with the parameters integrated out, whatever the temperature."""
        return sum(map(dirichlet.Counts.log_likelihood, self._tally(state), state.scales))

    def _kernel_priors(self, state: State) -> KernelPriors:
        state.kernel_priors = state.kernel_priors or KernelPriors.of(self.problem, state.scales)
        return state.kernel_priors

    def _unit_scales(self) -> Pair:
        return [np.ones_like(scaling.rates) for scaling in self.problem.scalings]

    def _tally(self, state: State) -> list[dirichlet.Counts]:
        if not state.tallies:
            state.tallies = [
                table.tally(counts, len(scales))
                for table, counts, scales in zip(self.problem.tables, state.counts, state.scales, strict=True)
            ]
        return state.tallies


def stored_pair(arrays: Arrays, kind: str) -> Pair:
    """Copies of the "scales" or "counts" that `export` wrote."""
    return [arrays[f"{name}_{kind}"].copy() for name in TABLES]
