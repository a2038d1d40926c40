"""Online EM for an HMM: an update after every minibatch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.hmm_method import State, stored_pair
from fastgibbs._inference.hmm_passes import Passes, PassState
from fastgibbs._inference.hmm_problem import Problem
from fastgibbs._inference.hmm_start import start_counts
from fastgibbs._inference.lattice import Lattice, auto_blocks
from fastgibbs._inference.updates import Blend
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import renumber


@dataclass
class OnlineState(PassState):
    n_updates: int = 0


class Online(Passes):
    """An iteration takes every sequence once, in random order. The counts stand for `n_tokens` tokens,
    which is more than the corpus has if there were earlier ones."""

    def __init__(self, problem: Problem, batch_size: int, decay: float, n_tokens: int) -> None:
        super().__init__(problem)
        self._batch_size, self._decay, self._n_tokens = batch_size, decay, n_tokens

    def init(self, step: Step) -> OnlineState:
        return OnlineState(start_counts(self.problem, step), self._unit_scales())

    def step(self, state: OnlineState, step: Step) -> None:
        problem = self.problem
        sequences = np.random.default_rng(step.key("order")).permutation(
            np.flatnonzero(problem.corpus.lengths)
        )
        transitions, emissions = map(Blend, problem.tables, state.counts, state.scales)
        # Even batches, as a small last one would weigh as much as the others.
        for batch in np.array_split(sequences, -(-len(sequences) // self._batch_size)):
            words, lattice = self._batch_lattice(batch)
            weights = transitions.weights(slice(None)), emissions.weights(words)
            lattice.load(*weights, step.temperature)
            transition_counts, emission_counts = map(np.empty_like, weights)
            lattice.expected_counts(transition_counts, emission_counts)
            scale = self._n_tokens / lattice.offsets[-1]
            transitions.add(slice(None), transition_counts * scale, state.n_updates, self._decay)
            emissions.add(words, emission_counts * scale, state.n_updates, self._decay)
            state.n_updates += 1
        transitions.close()
        emissions.close()
        state.tallies = []

    def export(self, state: State) -> Arrays:
        assert isinstance(state, OnlineState)
        return super().export(state) | {"n_updates": np.array([state.n_updates], np.int64)}

    def restore(self, arrays: Arrays) -> OnlineState:
        counts, scales = stored_pair(arrays, "counts"), stored_pair(arrays, "scales")
        return OnlineState(counts, scales, n_updates=int(arrays["n_updates"][0]))

    def _batch_lattice(self, batch: NDArray[np.intp]) -> tuple[NDArray[np.int64], Lattice]:
        """The batch's distinct words, and a lattice whose rows are those."""
        problem, corpus = self.problem, self.problem.corpus
        tokens, offsets = corpus.tokens_of(batch)
        words, rows = renumber(corpus.words[tokens])
        n_blocks = min(auto_blocks(len(tokens), self._weights[0].size), problem.n_blocks)
        sets = problem.token_sets[tokens]
        return words, Lattice(offsets, rows, sets, problem.masks, problem.order, problem.workers, n_blocks)
