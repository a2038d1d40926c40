"""An HMM with fixed parameters, applied to any sequences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.chains import Batch, Batches, Chains, States, Transitions, buffer_bytes, logs_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lattice import Lattice, scratch_bytes
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import UNSEEN, Corpus
from fastgibbs.data.sequences import Observations, Symbol
from fastgibbs.sequences._shared.setup import HMMSetup
from fastgibbs.sequences._shared.tags import Tags

Ints = NDArray[np.int32]


@dataclass(frozen=True)
class Tagger:
    """Gives each symbol a row of emissions, and asks the lattice."""

    setup: HMMSetup
    transitions: Floats  # (contexts, states)
    emissions: Floats  # (words, states)
    workers: Workers
    learnt_emissions: Floats  # (words, states) the chain's own, whatever the user has set since
    guess: Callable[[list[Symbol]], Floats] | None = None  # unseen symbols' emissions, if not by the rule

    @property
    def tags(self) -> Tags:
        return self.setup.tags

    def scores(self, sequences: Observations, labels: Ints | None = None) -> Floats:
        """Each sequence's log-probability. An unseen symbol comes from the reserve, which all states share,
        so its step is summed over the states as a missing observation's is."""
        if not len(sequences.ids):
            return np.zeros(len(sequences.offsets) - 1)
        rows, absent = self._rows(sequences), np.flatnonzero(self.setup.word_counts == 0)
        self._check_fits(sequences, rows, 0)
        empty_columns = absent[~self.emissions[absent].any(axis=1)]
        factors = self.setup.reserve.log_factors(sequences.symbols, rows == UNSEEN, empty_columns)
        rows[rows == UNSEEN] = len(self.emissions)
        by_token = np.append(factors, [0]).take(sequences.ids)
        of_reserve = Corpus(sequences.ids, sequences.offsets, 0).sum_by_item(by_token)
        return self._lattice(sequences, rows, None, labels).log_weights() + of_reserve

    def marginals(self, sequences: Observations) -> Floats:
        """Each token's posterior, tokens x states."""
        n_tokens, n_states = len(sequences.ids), self.setup.n_states
        if not n_tokens:
            return np.empty((0, n_states))
        return self._guessing_lattice(sequences, None, 8.0 * n_tokens * n_states).marginals()

    def decode(self, sequences: Observations, decoding: str, labels: Ints | None = None) -> States:
        """`labels` has each token's labelled state, or UNKNOWN."""
        if not len(sequences.ids):
            return np.empty(0, np.uint16)
        lattice = self._guessing_lattice(sequences, labels, 0)
        return lattice.best_path()[0] if decoding == "viterbi" else lattice.likeliest_states()

    def sample_paths(self, sequences: Observations, keys: Iterator[int]) -> Iterator[Ints]:
        """For each key, the states of the training data drawn from their posterior under these tables."""
        with self.workers:
            lattice = self._guessing_lattice(sequences, self.setup.labelled_states, 0)
            yield from (lattice.sample_path(key).astype(np.int32) for key in keys)

    def _check_fits(self, sequences: Observations, rows: Ints, more_bytes: float) -> None:
        """The lattice has float32 copies of the transitions, and of the emissions of the symbols in use."""
        n_tokens, n_states, order = len(sequences.ids), self.setup.n_states, int(self.setup.options.order)
        n_bytes = more_bytes + 32 * n_tokens + 160 * len(sequences.offsets) + 44 * self.transitions.size
        n_bytes += 150 * len(rows) + 12 * n_states * int(np.count_nonzero(rows != UNSEEN))
        n_bytes += scratch_bytes(n_states, order, sequences.offsets, self.workers.n_threads)
        job = f"A table of {n_tokens:,} tokens by {n_states:,} states"
        check_memory(n_bytes, job, "Pass the sequences in smaller batches.")

    def _rows(self, sequences: Observations) -> Ints:
        """Each symbol's row of the emissions; UNSEEN too if training lacked it and no state emits it."""
        rows = self.setup.columns.columns_of(sequences)
        absent = np.flatnonzero((rows != UNSEEN) & (self.setup.word_counts[rows] == 0))
        rows[absent[~self.emissions[rows[absent]].any(axis=1)]] = UNSEEN
        return rows

    def _guessing_lattice(
        self, sequences: Observations, labels: Ints | None, answer_bytes: float
    ) -> Lattice | Chains:
        """The lattice for tagging, where an unseen symbol is evidence of the states that emit rare ones."""
        rows, guesses = self._rows(sequences), None
        if self.setup.options.features and not self.guess:
            # For a declared word that training lacked, spelling says more than the prior in the table.
            absent = np.flatnonzero((rows != UNSEEN) & (self.setup.word_counts[rows] == 0))
            is_as_learnt = (self.emissions[rows[absent]] == self.learnt_emissions[rows[absent]]).all(axis=1)
            rows[absent[is_as_learnt]] = UNSEEN
        # Where spelling counts, each unseen symbol has its own traits and its own row.
        n_guesses = int(np.count_nonzero(rows == UNSEEN)) * bool(self.guess or self.setup.options.features)
        self._check_fits(sequences, rows, answer_bytes + n_guesses * (1000 + 32 * self.setup.n_states))
        if symbols := list[Symbol](compress(sequences.symbols, is_unseen := rows == UNSEEN)):
            rule = self.setup.unseen_rule
            guesses = self.guess(symbols) if self.guess else rule.emissions(symbols, self.emissions)
            rows[is_unseen] = len(self.emissions) + 1 + np.arange(len(guesses))
        return self._lattice(sequences, rows, guesses, labels)

    def _lattice(
        self, sequences: Observations, rows: Ints, guesses: Floats | None = None, labels: Ints | None = None
    ) -> Lattice | Chains:
        """After the emissions' own rows comes that of a missing observation, and then the guesses."""
        setup = self.setup
        token_rows = np.append(rows, np.int32(len(self.emissions))).take(sequences.ids)
        token_sets, order = setup.tags.token_sets(sequences, labels), int(setup.options.order)
        if setup.is_from_tables and order == 1:
            return self._exact_chains(sequences, token_rows, token_sets)
        lattice = Lattice(sequences.offsets, token_rows, token_sets, setup.tags.masks, order, self.workers)
        more = None if guesses is None else np.vstack([np.ones(setup.n_states), guesses])
        lattice.load(self.transitions, np.ascontiguousarray(self.emissions), more_emissions=more)
        return lattice

    def _exact_chains(self, sequences: Observations, token_rows: Ints, token_sets: Ints) -> Chains:
        """Known tables mean their zeros, which the lattice would raise to a floor."""
        n_states, batches = self.setup.n_states, Batches(sequences.offsets, self.setup.n_states, self.workers)
        n_bytes = buffer_bytes(sequences.offsets, n_states, self.workers.n_threads)
        check_memory(2 * n_bytes, "A table of the longest sequence by the states", "Cut it up.")

        def fill(batch: Batch) -> None:
            rows = token_rows[batch.steps]
            weights = np.where(
                rows[:, None] < len(self.emissions), self.emissions.take(rows, 0, mode="clip"), 1
            )
            batch.table[:, :n_states] = logs_of(weights * self.setup.tags.masks[token_sets[batch.steps]])
            batch.table[:, n_states:] = 0

        return Chains(batches, Transitions(logs_of(self.transitions)), fill)
