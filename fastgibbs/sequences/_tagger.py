"""An HMM with fixed parameters, applied to any sequences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_memory
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lattice import Lattice
from fastgibbs._training.run import Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import UNSEEN
from fastgibbs.data.sequences import Sequences
from fastgibbs.sequences._hmm_setup import HMMSetup


@dataclass(frozen=True)
class Tagger:
    setup: HMMSetup
    transitions: Floats  # (contexts, states)
    emissions: Floats  # (words, states)
    word_classes: NDArray[np.intp] | None  # (words) where each has only one
    workers: Workers

    @classmethod
    def of(cls, setup: HMMSetup, estimates: Arrays, workers: Workers) -> "Tagger":
        classes = setup.word_classes(estimates) if setup.options.inference == "type" else None
        return cls(setup, estimates["transition"], setup.emissions(estimates), classes, workers)

    def scores(self, sequences: Sequences) -> Floats:
        if not len(sequences.ids):
            return np.zeros(len(sequences.offsets) - 1)
        return self._lattice(sequences).log_weights()

    def marginals(self, sequences: Sequences) -> Floats:
        """Tokens x states."""
        n_tokens, n_states = len(sequences.ids), self.setup.n_states
        job = f"A table of {n_tokens:,} tokens by {n_states:,} states"
        check_memory(8.0 * n_tokens * n_states, job, "Pass the sequences in smaller batches.")
        return self._lattice(sequences).marginals() if n_tokens else np.empty((0, n_states))

    def decode(
        self, sequences: Sequences, decoding: str, labelled_states: NDArray[np.int32] | None = None
    ) -> NDArray[np.uint16]:
        if not len(sequences.ids):
            return np.empty(0, np.uint16)
        lattice = self._lattice(sequences, labelled_states)
        return lattice.best_path()[0] if decoding == "viterbi" else lattice.likeliest_states()

    def _lattice(self, sequences: Sequences, labelled_states: NDArray[np.int32] | None = None) -> Lattice:
        """Its rows are the distinct symbols of these sequences, so a small batch costs little."""
        setup, columns = self.setup, sequences.symbol_columns(self.setup.columns)
        weights = np.ascontiguousarray(self.emissions[columns], np.float64)
        is_seen = (columns != UNSEEN) & (weights.sum(axis=1) != 0)
        if (unseen := np.flatnonzero(~is_seen)).size:
            weights[unseen] = setup.unseen_rule.emissions(
                [sequences.symbols[n] for n in unseen], self.emissions
            )
        check_probabilities(self.transitions, weights)

        token_sets = setup.tags.token_sets(sequences, labelled_states)
        if self.word_classes is not None:
            is_bound = is_seen[sequences.ids]
            if labelled_states is not None:
                is_bound &= labelled_states < 0
            token_sets[is_bound] = 1 + self.word_classes[columns[sequences.ids[is_bound]]]
        order = int(setup.options.order)
        lattice = Lattice(sequences.offsets, sequences.ids, token_sets, setup.tags.masks, order, self.workers)
        lattice.load(self.transitions, weights)
        return lattice


def check_probabilities(transitions: Floats, emissions: Floats) -> None:
    for name, table in (("startprob_ and transmat_", transitions), ("emissionprob_", emissions)):
        if not 0 <= table.min() <= table.max() <= 1 + 1e-6:
            raise ValueError(f"{name} must hold probabilities, from 0 to 1.")
