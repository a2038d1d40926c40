"""Forward-backward, Viterbi and path sampling where every step has log weights of its own, such as densities
or the scores of features. It knows weights, not models. _kernels/simd/chain.h says how it differs from
lattice.py."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, round_up
from fastgibbs._kernels import chain, dispatch
from fastgibbs._kernels.lattice import BEST_PATH, MARGINALS, SAMPLE_PATH, SCORE
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import even_bounds

Result = TypeVar("Result")
States = NDArray[np.uint16]

BATCH_CELLS = 2**15  # so that a batch's table stays in the cache
MOST_BLOCKS = 16  # each has sums of its own, and may go to a thread
WIDEST_SPREAD = 230.0  # of the transitions' logs, for the passes that multiply


def width_of(n_states: int) -> int:
    return int(round_up(n_states, chain.LANES))


def widened(table: Floats, fill: float = 0.0) -> Floats:
    """With rows that are padded for the kernels."""
    result: Floats = aligned_zeros((*table.shape[:-1], width_of(table.shape[-1])), np.float64)
    result[..., : table.shape[-1]], result[..., table.shape[-1] :] = table, fill
    return result


def logs_of(weights: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(weights))


def buffer_bytes(offsets: NDArray[np.int64], n_states: int, n_threads: int) -> float:
    """For the tables of the batches in progress, and for the transitions and their counts."""
    longest, width = int(np.diff(offsets).max(initial=0)), width_of(n_states)
    n_busy = min(n_threads, MOST_BLOCKS, len(offsets) - 1)
    n_blocks = min(int(offsets[-1]) * width // BATCH_CELLS + 1, MOST_BLOCKS, len(offsets))
    return 8.0 * (n_busy * (2 * longest * width + BATCH_CELLS) + (6 + n_blocks) * n_states * width)


class NoPath(ValueError):
    def __str__(self) -> str:
        sequence, step = self.args
        return (
            f"Sequence {sequence} is impossible at step {step}: no state that the start, the transitions and "
            "any labels allow there can give that observation."
        )


class Transitions:
    def __init__(self, logs: Floats) -> None:
        """`logs` is (states + 1) x states, with the start's row last. Minus infinity forbids."""
        self.n_states, self.logs = logs.shape[1], widened(logs, -np.inf)
        self.log_peak, self.weights = float(logs[:-1].max()), None
        if logs[:-1].min() > self.log_peak - WIDEST_SPREAD:
            weights = np.exp(logs[:-1] - self.log_peak)
            self.weights = widened(np.array([weights, weights.T]))

    def new_sums(self) -> Floats:
        """For `Batch.marginals` to add to."""
        return widened(np.zeros((self.n_states + 1, self.n_states)))

    def counts(self, sums: Floats) -> Floats:
        """The expected transitions and starts, in the shape of the logs."""
        factors = 1 if self.weights is None else np.vstack([self.weights[0], np.ones(sums.shape[1])])
        return np.ascontiguousarray((sums * factors)[:, : self.n_states])


@dataclass(frozen=True)
class Batch:
    """Some whole sequences, and a table for their steps' log weights. Every job overwrites that, and gives
    each sequence's log weight: of all its paths, or of the best."""

    sequences: slice
    steps: slice
    offsets: NDArray[np.int64]  # (its sequences + 1) among all steps
    table: Floats  # (its steps, width) padded with finite numbers
    scratch: Floats
    instruction_set: str

    def copy(self) -> Self:
        return replace(self, table=self.table.copy())

    def log_weights(self, transitions: Transitions) -> Floats:
        return self.run(SCORE, transitions)

    def marginals(
        self, transitions: Transitions, sums: Floats | None = None, factors: Floats | None = None
    ) -> Floats:
        """Leaves the marginals in the table, each times its sequence's factor if there are any."""
        return self.run(MARGINALS, transitions, counts=sums, factors=factors)

    def run(self, job: int, transitions: Transitions, **more: Any) -> Floats:
        log_weights, failures = np.zeros(len(self.offsets) - 1), np.full(len(self.offsets) - 1, -1)
        if len(self.table):
            chain.run(
                self.instruction_set, job, transitions.logs, transitions.weights, transitions.log_peak,
                self.offsets, self.table, self.scratch, log_weights, failures, **more,
            )  # fmt: skip
        if len(failed := np.flatnonzero(failures >= 0)):
            raise NoPath(self.sequences.start + int(failed[0]), int(failures[failed[0]]))
        return log_weights


class Batches:
    """All sequences, in batches and blocks of batches that depend on the data alone."""

    def __init__(self, offsets: NDArray[np.int64], n_states: int, workers: Workers) -> None:
        self.offsets, self.n_states, self._workers = offsets, n_states, workers
        self._width, self._instruction_set = width_of(n_states), dispatch.chosen()
        self._bounds = even_bounds(offsets, int(offsets[-1]) * self._width // BATCH_CELLS + 1)
        self._n_rows = int(np.diff(offsets[self._bounds]).max(initial=0))
        self._longest, self._spare = int(np.diff(offsets).max(initial=0)), list[Floats]()

    def in_blocks(
        self, work: Callable[[Iterator[Batch]], Result], n_blocks: int = MOST_BLOCKS
    ) -> list[Result]:
        """Calls `work` for each block, with its batches. There is a block even without a sequence."""

        def run(first: int, last: int) -> Result:
            try:
                buffer = self._spare.pop()
            except IndexError:
                buffer = aligned_zeros(
                    (self._n_rows + chain.SCRATCH_ROWS + self._longest, self._width), float
                )
            result = work(self._batch(*ends, buffer) for ends in pairwise(self._bounds[first : last + 1]))
            self._spare.append(buffer)
            return result

        n_batches = len(self._bounds) - 1
        n_blocks = max(min(n_blocks, n_batches), 1)
        return self._workers.share(run, [n_batches * n // n_blocks for n in range(n_blocks + 1)])

    def _batch(self, first: int, last: int, buffer: Floats) -> Batch:
        offsets = self.offsets[first : last + 1]
        table, scratch = buffer[: offsets[-1] - offsets[0]], buffer[self._n_rows :]
        return Batch(
            slice(first, last),
            slice(int(offsets[0]), int(offsets[-1])),
            offsets,
            table,
            scratch,
            self._instruction_set,
        )


@dataclass(frozen=True)
class Chains:
    """The answers for whole sequences, under the names that `Lattice` has for them."""

    batches: Batches
    transitions: Transitions
    fill: Callable[[Batch], None]  # writes a batch's table

    def log_weights(self) -> Floats:
        return self._run(SCORE)

    def marginals(self) -> Floats:
        """Steps x states."""
        marginals = np.empty((self.batches.offsets[-1], n_states := self.batches.n_states))
        self._run(MARGINALS, lambda batch: np.copyto(marginals[batch.steps], batch.table[:, :n_states]))
        return marginals

    def likeliest_states(self) -> States:
        states, n_states = self._empty_path(), self.batches.n_states
        self._run(
            MARGINALS,
            lambda batch: np.copyto(states[batch.steps], batch.table[:, :n_states].argmax(1), "unsafe"),
        )
        return states

    def best_path(self) -> tuple[States, Floats]:
        """Each step's state, and the log weight of each sequence's path."""
        return (path := self._empty_path()), self._run(BEST_PATH, path=path)

    def sample_path(self, key: int) -> States:
        return self.sample_with_weights(key)[0]

    def sample_with_weights(self, key: int) -> tuple[States, Floats]:
        """Also gives `log_weights()`."""
        return (path := self._empty_path()), self._run(SAMPLE_PATH, path=path, key=key)

    def _empty_path(self) -> States:
        return np.empty(self.batches.offsets[-1], np.uint16)

    def _run(self, job: int, use: Callable[[Batch], None] = lambda _: None, **more: Any) -> Floats:
        log_weights = np.zeros(len(self.batches.offsets) - 1)

        def work(batches: Iterator[Batch]) -> None:
            for batch in batches:
                self.fill(batch)
                log_weights[batch.sequences] = batch.run(job, self.transitions, **more)
                use(batch)

        self.batches.in_blocks(work)
        return log_weights


@dataclass(frozen=True)
class SparseRows:
    """Steps x features, with few entries in a row."""

    offsets: NDArray[np.int64]  # (steps + 1)
    ids: NDArray[np.int32]  # (entries)
    values: Floats | None  # (entries) or None for ones

    def times(self, rows: Floats, batch: Batch) -> None:
        """Writes the product with `rows`, which is features x width, as the batch's table."""
        chain.sparse_rows(batch.instruction_set, False, *self.of(batch), rows, batch.table)

    def add_to(self, rows: Floats, batch: Batch) -> None:
        """Adds each step's row of the table to its features' `rows`."""
        chain.sparse_rows(batch.instruction_set, True, *self.of(batch), rows, batch.table)

    def of(self, batch: Batch) -> tuple[NDArray[np.int64], NDArray[np.int32], Floats | None]:
        return self.offsets[batch.steps.start : batch.steps.stop + 1], self.ids, self.values
