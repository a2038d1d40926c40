"""An HMM as the methods that are a pass and an update see it."""

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import hmm_start
from fastgibbs._inference.hmm_problem import Problem
from fastgibbs._inference.lattice import Lattice, auto_blocks
from fastgibbs._inference.online import Minibatch, OnlineProblem
from fastgibbs._inference.table_method import Pair
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import renumber


class LatticeProblem(Problem, OnlineProblem):
    def start_counts(self, step: Step) -> Pair:
        return hmm_start.start_counts(self, step)

    def start_states(self, step: Step) -> NDArray[np.uint16]:
        return hmm_start.start_states(self, step)

    def latents(self) -> Lattice:
        offsets, words = self.corpus.offsets, self.corpus.words
        return Lattice(offsets, words, self.token_sets, self.masks, self.order, self.workers, self.n_blocks)

    def filled_items(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.corpus.lengths)

    def minibatch(self, items: NDArray[np.intp]) -> Minibatch:
        tokens, offsets = self.corpus.tokens_of(items)
        words, rows = renumber(self.corpus.words[tokens])
        n_blocks = min(auto_blocks(len(tokens), self.tables[0].shape[0] * self.n_states), self.n_blocks)
        lattice = Lattice(
            offsets, rows, self.token_sets[tokens], self.masks, self.order, self.workers, n_blocks
        )
        return Minibatch(words, lattice, len(tokens))
