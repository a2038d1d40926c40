"""An HMM with fixed parameters, applied to any sequences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_memory
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lattice import Lattice
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import UNSEEN
from fastgibbs.data.sequences import Sequences
from fastgibbs.sequences._hmm_setup import HMMSetup


@dataclass(frozen=True)
class Tagger:
    setup: HMMSetup
    transitions: Floats  # (contexts, states)
    emissions: Floats  # (words, states)
    workers: Workers
    guess: Callable[[list[Any]], Floats] | None = None  # unseen symbols' emissions, if not by the usual rule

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
        """It reads only the words of these sequences, so a small batch costs little."""
        setup, rows = self.setup, sequences.symbol_columns(self.setup.columns)
        is_seen = rows != UNSEEN
        gaps = np.flatnonzero(is_seen & (setup.word_counts[rows] == 0))  # among integer symbols
        is_seen[gaps] = self.emissions[rows[gaps]].any(axis=1)
        token_sets = setup.tags.token_sets(sequences, labelled_states)
        guesses = None
        if (unseen := np.flatnonzero(~is_seen)).size:
            symbols = [sequences.symbols[n] for n in unseen]
            guesses = (
                self.guess(symbols) if self.guess else setup.unseen_rule.emissions(symbols, self.emissions)
            )
            rows[unseen] = len(self.emissions) + np.arange(len(guesses))
        order, masks = int(setup.options.order), setup.tags.masks
        lattice = Lattice(sequences.offsets, rows.take(sequences.ids), token_sets, masks, order, self.workers)
        check_probabilities(self.transitions)
        lattice.load(self.transitions, np.ascontiguousarray(self.emissions), more_emissions=guesses)
        check_probabilities(lattice.peaks, "emissionprob_")
        return lattice


def check_probabilities(table: Floats, name: str = "startprob_ and transmat_") -> None:
    if not 0 <= table.min() <= table.max() <= 1 + 1e-6:
        raise ValueError(f"{name} must hold probabilities, from 0 to 1.")
