"""Online EM: an update after every minibatch. It knows no model."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.passes import Passes, PassProblem, PassState
from fastgibbs._inference.table_method import State
from fastgibbs._inference.updates import Blend
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step


class Minibatch(NamedTuple):
    words: NDArray[np.int64]  # the distinct ones
    latents: Any  # whose second table has a row for each of those
    n_tokens: float


class OnlineProblem(PassProblem):
    @abstractmethod
    def filled_items(self) -> NDArray[np.intp]:
        """Those that have a token."""

    @abstractmethod
    def minibatch(self, items: NDArray[np.intp]) -> Minibatch: ...


@dataclass
class OnlineState(PassState):
    n_updates: int = 0


class Online(Passes[OnlineProblem]):
    """An iteration takes every item once, in random order. The counts stand for `n_tokens` tokens, which is
    more than the corpus has if there were earlier ones."""

    def __init__(self, problem: OnlineProblem, batch_size: int, decay: float, n_tokens: float) -> None:
        super().__init__(problem)
        self._batch_size, self._decay, self._n_tokens = batch_size, decay, n_tokens

    def init(self, step: Step) -> OnlineState:
        return OnlineState(self.problem.start_counts(step), self._unit_scales())

    def step(self, state: OnlineState, step: Step) -> None:
        order = np.random.default_rng(step.key("order")).permutation(self.problem.filled_items())
        blends = self._blends(state)
        # Even batches, as a small last one would weigh as much as the others.
        for items in np.array_split(order, -(-len(order) // self._batch_size)):
            self._learn(items, blends, state, step.temperature)
            state.n_updates += 1
        for blend in blends:
            blend.close()
        state.tallies = []

    def export(self, state: State) -> Arrays:
        assert isinstance(state, OnlineState)
        return super().export(state) | {"n_updates": np.array([state.n_updates], np.int64)}

    def restore(self, arrays: Arrays) -> OnlineState:
        counts, scales = self._stored(arrays, "counts"), self._stored(arrays, "scales")
        return OnlineState(counts, scales, n_updates=int(arrays["n_updates"][0]))

    def _blends(self, state: State) -> list[Blend]:
        return list(map(Blend, self.problem.tables, state.counts, state.scales))

    def _learn(
        self, items: NDArray[np.intp], blends: list[Blend], state: OnlineState, temperature: float
    ) -> None:
        words, latents, n_tokens = self.problem.minibatch(items)
        rows = np.arange(len(state.counts[0])), words
        weights = list(map(Blend.weights, blends, rows))
        latents.load(*weights, temperature)
        counts = list(map(np.empty_like, weights))
        latents.expected_counts(*counts)
        for n, blend in enumerate(blends):
            blend.add(rows[n], counts[n], self._n_tokens / n_tokens, state.n_updates, self._decay)
