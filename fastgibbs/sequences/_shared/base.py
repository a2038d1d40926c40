"""The base of the HMMs: how they read their data, and what a fitted one says of new sequences."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastgibbs._checks import check_integer, integer_or_auto, is_integer
from fastgibbs._estimator.errors import CannotResume
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._estimator.training import MaybeCluster
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lattice import gradient_bytes, scratch_bytes
from fastgibbs._inference.linear import product_by_row
from fastgibbs._inference.parted_passes import LEAST_TOKENS, auto_parts
from fastgibbs._io.storage import scratch_of
from fastgibbs._kernels import hmm
from fastgibbs._system.memory import check_memory
from fastgibbs._training.loop import Validator
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import MAX_BLOCKS, Step, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequence_input import read_lengths, read_new_sequences, read_training_sequences
from fastgibbs.data.sequences import Observations, Sequences, Symbol
from fastgibbs.sequences._shared.answers import MarkovModel
from fastgibbs.sequences._shared.setup import HMMData, HMMOptions, HMMSetup
from fastgibbs.sequences._shared.tagger import Tagger
from fastgibbs.sequences._shared.training import AnySetup
from fastgibbs.sequences._shared.word_classes import MOST_THREADS

AVERAGED_STEPS = 50  # see `transitions_between_states`
WITH_RESTARTS = 1.25  # times as many bytes for a cell, as the best chain so far is kept
BYTES_PER_WORD = 300  # its name, and the padding of its rows


@dataclass(eq=False, repr=False, kw_only=True)
class HiddenMarkovModel(MarkovModel[AnySetup, HMMData]):
    """An HMM of symbols. All its answers come from three tables, however they were learnt or set.

    A subclass supplies `_read_setup` and `_plan`, and names an `HMMSetup` with a table of its methods.
    """

    alphabet: int | Collection[Symbol] | None = None

    if TYPE_CHECKING:  # which keeps it from being a field
        emissionprob_: Floats = field(init=False)

    def fit(
        self, X: object, y: object = None, *, lengths: ArrayLike | None = None, X_val: object = None
    ) -> Self:
        """Learns the states of `X`. `y` may label some or all of its tokens, with None where unknown.

        `X_val` holds held-out sequences, whose score chooses among the restarts. Ctrl-C stops at the end of
        the sweep, leaves the model as trained so far, and raises.
        """
        return self._learn(X, y, lengths=lengths, X_val=X_val)

    def fit_predict(
        self, X: object, y: object = None, *, lengths: ArrayLike | None = None, X_val: object = None
    ) -> list[Any]:
        """Fits, and returns the run's best tag for each token, as `predict` does. Labels in `y` are kept.

        That is the most probable state under the estimates; the last state of a sampler cooled below 1.
        """
        return self._learn_and_predict(X, y, lengths=lengths, X_val=X_val)

    def fit_transform(
        self, X: object, y: object = None, *, lengths: ArrayLike | None = None, X_val: object = None
    ) -> list[Floats]:
        """The same as `fit(X, y).transform(X)`."""
        sequences = self._fit_as_read(X, y, None, lengths=lengths, X_val=X_val)
        if isinstance(X, PreparedCorpus):
            return self.transform(X)
        with Workers(self.n_jobs) as workers:
            return sequences.split(self._tagger(workers).marginals(sequences))

    def predict_next(self, X: object, *, lengths: ArrayLike | None = None) -> Floats:
        """Sequences x the columns of `emissionprob_`: each symbol's probability at the step after each
        sequence, given that it is one of those."""
        return product_by_row(self.next_states(X, lengths=lengths), self._parameters()[1].T)

    def top_words(
        self, n_words: int = 10, *, feature_names: Collection[object] | None = None
    ) -> list[list[Any]]:
        """Each state's most probable words, the most probable first, without those that it cannot emit.

        After fitting integers they are those, unless `feature_names` gives a name for each.
        """
        self._check_fitted()
        table = self._parameters()[1].T
        ranked = self._fit.setup.columns.top_words(table, n_words, feature_names)
        return [words[: np.count_nonzero(row)] for words, row in zip(ranked, table, strict=True)]

    def sample(self, lengths: ArrayLike = 1, random_state: object = None) -> tuple[Any, Any]:
        """Draws new data from the model, and returns `(symbols, states)`.

        A number gives one sequence of that length, and a list of numbers gives a list of sequences.
        `random_state` defaults to the model's.
        """
        self._check_fitted()
        setup, (transitions, emissions) = self._fit.setup, self._parameters()
        offsets = running_sum(read_lengths([lengths] if is_integer(lengths) else lengths))
        # A sequence is two lists or arrays, and the tables are copied as running sums.
        n_bytes = 32.0 * offsets[-1] + 300 * len(offsets) + 20 * (transitions.size + emissions.size)
        check_memory(n_bytes, f"A sample of {offsets[-1]:,} tokens", "Draw fewer at a time.")
        seed = read_seed(self.random_state if random_state is None else random_state)
        states, words = np.empty((2, offsets[-1]), np.int32)
        hmm.generate(
            offsets, transitions.cumsum(axis=1).reshape(-1, setup.n_states + 1, setup.n_states),
            np.ascontiguousarray(emissions.T).cumsum(axis=1), Step(seed, 0, 0).key("sample"), states, words,
        )  # fmt: skip
        names = setup.columns.names
        symbols = np.array(names, object)[words].tolist() if names else words
        tags = setup.tags.name(states)
        if is_integer(lengths):
            return symbols, tags
        drawn = Sequences([], words, offsets)
        return drawn.split(symbols), drawn.split(tags)

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.categorical = tags.input_tags.positive_only = True
        tags.input_tags.allow_nan = True
        return tags

    # Training.

    @abstractmethod
    def _read_setup(self, sequences: Observations, y: object, workers: Workers) -> tuple[AnySetup, HMMData]:
        """For sequences that have a token. It calls `_check_fits` before it makes any table."""

    def _learn_and_predict(
        self, X: object, y: object, cluster: MaybeCluster = None, **given: object
    ) -> list[object]:
        """The body of `fit_predict`, whose keywords are in `given`."""
        sequences = self._fit_as_read(X, y, cluster, **given)
        setup, schedule, inference = self._fit.setup, self._fit.run.schedule, self._fit.setup.inference
        if schedule.is_sampler and schedule.temperature[1] < 1 and not inference.has_word_classes:
            return sequences.split(setup.tags.name(self.assignments_))
        if isinstance(X, PreparedCorpus) and y is None:
            return self.predict(X, decoding=inference.decoding)
        with Workers(self.n_jobs) as workers:
            states = self._tagger(workers).decode(sequences, inference.decoding, setup.labelled_states)
        return sequences.split(setup.tags.name(states))

    def _fit_as_read(self, X: object, y: object, cluster: MaybeCluster, **given: object) -> Observations:
        """Fits, and returns `X` as it was read, since an iterator cannot be read again."""
        with self._learnt_job(X, y, cluster, **given) as job:
            return job.data.sequences

    def _read_training(
        self, X: object, y: object, workers: Workers, lengths: ArrayLike | None = None, X_val: object = None
    ) -> tuple[AnySetup, HMMData]:
        sequences = read_training_sequences(X, y, lengths)
        sequences.check_has_tokens()
        setup, data = self._read_setup(sequences, y, workers)
        return setup, data if X_val is None else replace(data, held_out=_read_held_out(X_val, setup))

    def _read_again(
        self, X: object, workers: Workers, lengths: ArrayLike | None = None
    ) -> tuple[AnySetup, HMMData]:
        setup, sequences = self._fit.setup, self._read_new(X, lengths)
        corpus = setup.columns.corpus(sequences)
        as_read = replace(setup, n_tokens=len(corpus.words), fingerprint=corpus.fingerprint())
        return as_read, HMMData(sequences, corpus)

    def _check_fits(
        self, options: HMMOptions, n_states: int, n_words: int, sequences: Observations, workers: Workers
    ) -> Needs:
        """Refuses a job that would not fit in memory."""
        needs = self._needs(options, n_states, n_words, sequences, workers)
        order, n_tokens = int(options.order), len(sequences.ids)
        job = f"An HMM of order {order} with {n_states:,} states, {n_words:,} words and {n_tokens:,} tokens"
        advice = "Use fewer states" + (", or order=1." if order == 2 else ".")
        if n_words > len(sequences.symbols):
            advice += (
                " Integer symbols are columns, so number them from 0 without gaps, or list them in alphabet."
            )
        self._check_needs(needs, scratch_of(sequences.ids), job, advice)
        return needs

    def _needs(
        self, options: HMMOptions, n_states: int, n_words: int, sequences: Observations, workers: Workers
    ) -> Needs:
        """Estimates the peak of training."""
        inference, order = self._setup_type.inferences[options.inference], int(options.order)
        n_tokens, n_parts = len(sequences.ids), 1  # a part is a run of the sequences
        if inference.distributes != "never":
            n_parts = integer_or_auto("n_blocks", self.n_blocks, auto_parts(n_tokens, n_words), 1, MAX_BLOCKS)
        n_init = check_integer("n_init", self.n_init, 1)
        n_transitions = (n_states + 1) ** order * n_states
        per_token, per_cell = inference.bytes_per_token, inference.bytes_per_cell
        n_cells, scratch = n_transitions + n_words * n_states, scratch_of(sequences.ids)
        held = (n_cells + n_transitions) * per_cell * (WITH_RESTARTS if n_init > 1 else 1)
        held += n_words * BYTES_PER_WORD + 32 * len(sequences.offsets)
        held += scratch_bytes(n_states, order, sequences.offsets, workers.n_threads)
        if inference.has_word_classes:  # each further thread's n-grams, and its traits, fewer than the words
            held += (min(workers.n_threads, MOST_THREADS) - 1) * (12 * n_transitions + 4 * n_cells)
        if not inference.keeps_assignments and not inference.is_online:
            per_part = gradient_bytes(n_states, order, len(sequences.symbols), n_tokens // n_parts + 1)
            held += per_part * (1 if scratch else n_parts)
        saved = 4 * n_tokens + 16 * ((n_states + 1) ** order + n_words) * (n_states + 16)
        if n_parts == 1:
            # A sampler's tokens take the most at its start, when only half of its tables have been made.
            apart = min(held, n_tokens * per_token) / 2 * inference.keeps_assignments
            return Needs(held + n_tokens * per_token - apart, 4 * n_tokens, saved)
        # The sums of the parts' tables; and in memory, each part's own copy of them.
        n_copies = n_parts.bit_length() if scratch else n_parts
        at_once = min(n_tokens, max(n_tokens / n_parts, LEAST_TOKENS)) * per_token
        return Needs(held + at_once + 8 * n_cells * n_copies, 28 * n_tokens, saved)

    def _validator(self, job: Job[AnySetup, HMMData]) -> Validator | None:
        held_out = job.data.held_out
        return partial(_score_chain, job.setup, held_out, job.workers) if held_out else None

    def _resuming(self, job: Job[AnySetup, HMMData]) -> Job[AnySetup, HMMData]:
        """Every method can start from tables alone, so set tables can be trained on other data too."""
        if not self._has_set_tables():
            return super()._resuming(job)
        if not job.setup.can_start_from(self._fit.setup):
            raise CannotResume(
                "would train from the tables that were set on the model, and so needs the same symbols, "
                "n_components and order. Declare the alphabet to keep the symbols the same"
            )
        return replace(job, data=replace(job.data, start_tables=list(self._parameters())))

    def _further_states(
        self, job: Job[AnySetup, HMMData], n_samples: int, thin: int, replays: bool
    ) -> tuple[Job[AnySetup, HMMData], Iterator[Arrays]]:
        """Given set tables there is no chain to go on with, so each path is drawn independently."""
        if not self._has_set_tables():
            return super()._further_states(job, n_samples, thin, replays)
        restart = self._fit.shown.restart
        keys = (job.schedule.step(restart, n * thin).key("set tables") for n in range(1, n_samples + 1))
        paths = self._tagger(job.workers).sample_paths(job.data.sequences, keys)
        return job, ({"assignments": path} for path in paths)

    # The fitted tables.

    def _tagger(self, workers: Workers) -> Tagger:
        self._check_fitted()
        return Tagger(self._fit.setup, *self._parameters(), workers, self._fit.shown.estimates["emission"])

    def _read_new(self, X: object, lengths: ArrayLike | None) -> Observations:
        self._check_fitted()
        return read_new_sequences(X, lengths, self._fit.setup.expects_columns)

    def _columns_of(self, sequences: Observations) -> dict[str, Any]:
        return {"symbol": np.array([*sequences.symbols, None], object)[sequences.ids]}

    def _n_parameters(self) -> int:
        setup = self._fit.setup
        n_states, n_contexts = setup.n_states, sum(setup.n_states**n for n in range(setup.options.order + 1))
        n_cells = int(setup.tags.masks.sum(axis=1)[setup.word_sets].sum())
        return n_contexts * (n_states - 1) + max(
            (setup.columns.count if setup.inference.has_word_classes else n_cells) - n_states, 0
        )

    def _settable(self) -> dict[str, Check]:
        return {
            "startprob_": read_distributions,
            "transmat_": self._read_transitions,
            "emissionprob_": read_distributions,
        }

    def _read_transitions(self, name: str, value: object, learnt: Floats) -> Floats:
        is_read = np.ones(learnt.shape[:-1], bool)
        if learnt.ndim == 3:  # the start never follows a state, and `startprob_` overrules its own row
            is_read[:, -1], is_read[-1, -1] = False, not self._is_set("startprob_")
        return read_distributions(name, value, learnt, is_read)

    def _parameters(self) -> tuple[Floats, Floats]:
        """The transitions, contexts x states, and the emissions, words x states, as the user now has them."""
        start, transitions, emissions = map(self._table, ("startprob_", "transmat_", "emissionprob_"))
        if transitions.ndim == 3:  # the start stands in two attributes, and the user may set either
            start = start if self._is_set("startprob_") else transitions[-1, -1]
            transitions = transitions.reshape(-1, len(start))[:-1]
        return np.vstack([transitions, start]), emissions.T


def transitions_between_states(model: object) -> Floats:
    """An HMM's transitions as one square table, whatever its order.

    In order 2, the state before is averaged out, as it falls in a sequence of `AVERAGED_STEPS` tokens.
    """
    if not isinstance(model, MarkovModel):
        raise ValueError(f"model must be a fitted HMM, such as BayesianHMM; got {model!r:.80}.")
    if not isinstance(model, HiddenMarkovModel):
        return np.asarray(model._table("transmat_"))
    by_context, n_states = model._parameters()[0], model._fit.setup.n_states
    if model._fit.setup.options.order == 1:
        return by_context[:-1]
    # The start comes before any state, but is never the last.
    table = by_context.reshape(n_states + 1, -1, n_states)[:, :-1]
    pairs, flows = np.zeros(table.shape[:2]), 1e-100 * table.sum(axis=0)  # for a state that is never reached
    pairs[-1] = by_context[-1]
    for _ in range(AVERAGED_STEPS):
        pairs[:-1], pairs[-1] = np.einsum("ij,ijk->jk", pairs, table), 0
        flows += pairs[:-1]
    shares: Floats = flows / flows.sum(axis=1, keepdims=True)
    return shares


def _score_chain(setup: HMMSetup, held_out: Observations, workers: Workers, estimates: Arrays) -> float:
    setup, estimates = setup.in_use(estimates)
    transitions, emissions = setup.tables(estimates)
    return float(Tagger(setup, transitions, emissions, workers, emissions).scores(held_out).sum())


def _read_held_out(X_val: object, setup: HMMSetup) -> Observations:
    """Checks the sequences now, so that an error does not wait for the end of the first restart."""
    try:
        held_out = read_new_sequences(X_val, None, setup.expects_columns)
        setup.columns.columns_of(held_out)
        setup.tags.token_sets(held_out)
    except ValueError as error:
        raise ValueError(f"X_val, read like X, is not valid: {error}") from None
    if not held_out.symbols:
        raise ValueError("X_val has no tokens, so it cannot choose among restarts.")
    return held_out
