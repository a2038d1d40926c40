"""Documents with one topic each: their passes, where training starts, and the collapsed sampler."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from fastgibbs._inference import updates
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.table_method import TableMethod, TableState
from fastgibbs._kernels import dispatch, unigram_mixture
from fastgibbs._training.executor import gather
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import column_sums
from fastgibbs.data.labels import UNKNOWN
from fastgibbs.topics._shared.admixture import pieces, slabs
from fastgibbs.topics._shared.problem import TABLES, TopicProblem

Result = TypeVar("Result")

# No weight counts for less, so that a document is never impossible.
LEAST_WEIGHT = 1e-300

# This much of every topic's start is the corpus at large, so that a seed's chance words count little.
BACKGROUND_SHARE = 0.9
CANDIDATES_PER_TOPIC = 20

# A trial of a seed may read every candidate's entries. There are fewer trials if they would read more.
MOST_TRIALS, MOST_ENTRIES_READ = 30, 10**8


class RowPieces:
    """A matrix cut into runs of rows, whose products go to threads."""

    def __init__(self, matrix: csr_array, n_topics: int, workers: Workers) -> None:
        bounds = pieces(matrix.indptr, n_topics, workers.n_threads) if matrix.shape[0] else [0, 0]
        self._pieces = [(slice(*ends), matrix[slice(*ends)].astype(np.float64)) for ends in pairwise(bounds)]
        self._workers = workers

    def each(self, work: Callable[[slice, csr_array], Result]) -> list[Result]:
        """Calls work(rows, their matrix)."""
        return self._workers.share(lambda n, _: work(*self._pieces[n]), range(len(self._pieces) + 1))


class Memberships:
    """The latents of a mixture. `labels` holds each document's topic, or UNKNOWN. `evidence` is
    documents x topics: the log-likelihood of any data besides the words."""

    def __init__(
        self, matrix: csr_array, n_topics: int, labels: Array | None, workers: Workers,
        evidence: Floats | None = None,
    ) -> None:  # fmt: skip
        self._matrix, self._labels, self._workers, self._evidence = matrix, labels, workers, evidence
        self._docs = RowPieces(matrix, n_topics, workers)
        self._log_mixture, self._log_words = np.empty((1, n_topics)), np.empty((matrix.shape[1], n_topics))

    def load(self, mixture: Floats, word_weights: Floats, temperature: float) -> None:
        def take_logs(weights: Floats, logs: Floats, first: int, last: int) -> None:
            out = np.maximum(weights[first:last], LEAST_WEIGHT, out=logs[first:last])
            np.divide(np.log(out, out=out), temperature, out=out)

        take_logs(mixture, self._log_mixture, 0, 1)
        self._workers.split(partial(take_logs, word_weights, self._log_words), len(word_weights))

    def log_weights(self) -> Floats:
        return np.concatenate(self._docs.each(lambda *piece: self._posterior(*piece)[1]))

    def posterior(self) -> tuple[Floats, Floats]:
        """Each document's probability of each topic, and its log weight."""
        shares = np.empty((self._matrix.shape[0], self._log_words.shape[1]))

        def work(rows: slice, matrix: csr_array) -> Floats:
            shares[rows], log_weights = self._posterior(rows, matrix)
            return log_weights

        return shares, np.concatenate(self._docs.each(work))

    def expected_counts(self, doc_counts: Floats, word_counts: Floats) -> Floats:
        def work(adds: bool, docs: slice, rows: slice, matrix: csr_array) -> None:
            if adds:
                word_counts[rows] += matrix @ shares[docs]
            else:
                word_counts[rows] = matrix @ shares[docs]

        shares, log_weights = self.posterior()
        doc_counts[0] = shares.sum(axis=0)
        for n, (docs, words) in enumerate(self._slabs):
            words.each(partial(work, n > 0, docs))
        return log_weights

    def sample_path(self, key: int) -> NDArray[np.uint16]:
        points = 1 - np.random.default_rng(key).random((self._matrix.shape[0], 1))  # never 0

        def work(rows: slice, matrix: csr_array) -> NDArray[np.uint16]:
            sums = np.cumsum(self._posterior(rows, matrix)[0], axis=1)
            topics: NDArray[np.uint16] = (sums < points[rows] * sums[:, -1:]).sum(axis=1, dtype=np.uint16)
            return topics

        return np.concatenate(self._docs.each(work))

    def best_path(self) -> tuple[NDArray[np.uint16], Floats]:
        def work(rows: slice, matrix: csr_array) -> tuple[NDArray[np.intp], Floats]:
            logs = self._log_joint(rows, matrix)
            return logs.argmax(axis=1), logs.max(axis=1)

        topics, log_weights = map(np.concatenate, zip(*self._docs.each(work), strict=True))
        return topics.astype(np.uint16), log_weights

    @cached_property
    def _slabs(self) -> list[tuple[slice, RowPieces]]:
        """For each slab: its documents, and its entries by word."""
        n_topics = self._log_words.shape[1]
        return [
            (docs, RowPieces(self._matrix[docs].T.tocsr(), n_topics, self._workers))
            for docs in slabs(self._matrix, 8 * n_topics)
        ]

    def _log_joint(self, rows: slice, matrix: csr_array) -> Floats:
        logs: Floats = matrix @ self._log_words
        logs += self._log_mixture
        if self._evidence is not None:
            logs += self._evidence[rows]
        if self._labels is not None:
            labels = self._labels[rows, None]
            logs[(labels != UNKNOWN) & (labels != np.arange(logs.shape[1]))] = -np.inf
        return logs

    def _posterior(self, rows: slice, matrix: csr_array) -> tuple[Floats, Floats]:
        logs = self._log_joint(rows, matrix)
        peaks = logs.max(axis=1, keepdims=True)
        logs -= peaks
        shares = np.exp(np.maximum(logs, updates.LEAST_LOG)) * (logs > updates.LEAST_LOG)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        return shares, (peaks + np.log(totals))[:, 0]


@dataclass(frozen=True)
class MixtureProblem(TopicProblem):
    labels: NDArray[np.int32] | None  # (documents) a topic, or UNKNOWN

    @property
    def n_mixtures(self) -> int:
        return 1

    @property
    def path_offsets(self) -> None:
        return None

    def part(self, first: int, last: int, workers: Workers) -> Self:
        labels = None if self.labels is None else self.labels[first:last]
        return replace(super().part(first, last, workers), labels=labels)

    def latents(self) -> Any:
        return self._memberships

    def start_counts(self, step: Step) -> Arrays:
        """Each topic starts from its labelled documents, or else from one that is unlike the others."""
        n_topics = self.n_topics
        seeds = np.full(self.matrix.shape[0], UNKNOWN) if self.labels is None else self.labels.copy()
        unseeded, filled = np.setdiff1d(np.arange(n_topics), seeds), self.filled_items()
        chosen = _far_apart(self.matrix, filled[seeds[filled] == UNKNOWN], len(unseeded), step.key("start"))
        seeds[chosen] = unseeded[: len(chosen)]

        doc_counts, word_counts = self.empty_tables().values()
        seeded = np.flatnonzero(seeds != UNKNOWN)
        word_counts[:] = self.matrix[seeded].T @ self._one_hot(seeds[seeded])
        totals = column_sums(self.matrix)
        word_counts /= np.maximum(word_counts.sum(axis=0), LEAST_WEIGHT)
        word_counts *= (1 - BACKGROUND_SHARE) * totals.sum()
        word_counts += BACKGROUND_SHARE * totals[:, None]
        doc_counts[:] = self.matrix.shape[0]
        return {"doc_topic": doc_counts / n_topics, "topic_word": word_counts / n_topics}

    def start_path(self, step: Step) -> NDArray[np.uint16]:
        doc_counts, word_counts = self.start_counts(step).values()
        self._memberships.load(doc_counts, word_counts / word_counts.sum(axis=0), temperature=1.0)
        return gather(self._memberships.sample_path(step.key("first topics")))

    def count(self, path: NDArray[np.uint16]) -> Arrays:
        matrix, n_topics = self.matrix, self.n_topics
        cells = matrix.indices * np.int64(n_topics) + np.repeat(path, np.diff(matrix.indptr))
        word_counts = np.zeros(self.tables["topic_word"].shape, np.int32)
        np.add.at(word_counts.reshape(-1), cells, matrix.data)
        doc_counts = np.bincount(path, minlength=n_topics).astype(np.int32)[None]
        return {"doc_topic": doc_counts, "topic_word": word_counts}

    def more_estimates(self, state: TableState, means: Arrays) -> Arrays:
        if state.path is not None:
            return super().more_estimates(state, means) | {"memberships": self._one_hot(gather(state.path))}
        self._memberships.load(means[TABLES[0]], means[TABLES[1]], temperature=1.0)
        return super().more_estimates(state, means) | {"memberships": self._memberships.posterior()[0]}

    @cached_property
    def _memberships(self) -> Any:
        return super().latents()

    def _latents(self, matrix: csr_array, documents: NDArray[np.intp] | slice) -> Memberships:
        labels = None if self.labels is None else self.labels[documents]
        return Memberships(matrix, self.n_topics, labels, self.workers)

    def _one_hot(self, topics: NDArray[np.integer]) -> Floats:
        return np.asarray(topics[:, None] == np.arange(self.n_topics), np.float64)


def _far_apart(matrix: csr_array, rows: NDArray[np.intp], n_wanted: int, key: int) -> NDArray[np.intp]:
    """Greedy k-means++ under Hellinger's distance. No sweep can split two clusters that start as one."""
    rng = np.random.default_rng(key)
    rows = rng.permutation(rows)[: max(CANDIDATES_PER_TOPIC * n_wanted, 2000)]
    if not 0 < n_wanted < len(rows):
        return rows[:n_wanted]
    roots = normalize(matrix[rows].astype(np.float64).sqrt())
    by_word = roots.T.tocsr()
    n_trials = min(max(MOST_ENTRIES_READ // (roots.nnz * n_wanted), 1), MOST_TRIALS)
    chosen: list[int] = []
    gaps = np.ones(len(rows))  # each candidate's squared distance from the nearest seed
    for _ in range(n_wanted):
        trials = rng.choice(len(rows), n_trials, p=gaps / gaps.sum())
        after = np.clip(1 - (roots[trials] @ by_word).toarray(), 1e-9, gaps)
        best = after.sum(axis=1).argmin()
        chosen.append(trials[best])
        gaps = after[best]
        gaps[trials[best]] = 0
    return rows[chosen]


class CollapsedMixture(TableMethod[MixtureProblem]):
    """The collapsed sampler. It runs on one thread, as every document reads and writes the topics' totals."""

    def __init__(self, problem: MixtureProblem) -> None:
        super().__init__(problem)
        matrix, labels = problem.matrix, problem.labels
        self._entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
        free = np.arange(matrix.shape[0]) if labels is None else np.flatnonzero(labels == UNKNOWN)
        ends = np.searchsorted(free, pieces(matrix.indptr, problem.n_topics))
        self._pieces = [docs for docs in np.split(free.astype(np.int64), ends) if len(docs)]

    def init(self, step: Step) -> TableState:
        topics = self.problem.start_path(step)
        return TableState(self.problem.count(topics), self._unit_scales(), topics)

    def step(self, state: TableState, step: Step) -> None:
        self._sweep(state, step, None)

    def _sweep(self, state: TableState, step: Step, evidence: Floats | None) -> None:
        """`evidence` is as for `Memberships`."""
        assert state.path is not None
        (mixture, words), (doc_counts, word_counts) = self.problem.tables.values(), state.counts.values()
        state.tallies, word_scales = {}, state.scales["topic_word"]
        sweep = partial(
            unigram_mixture.sweep, dispatch.chosen(), *self._entries, state.path, doc_counts[0],
            word_counts, words.totals(word_counts), mixture.bases[0] * state.scales["doc_topic"],
            words.bases * word_scales, words.prior_rows, words.prior_sums(word_scales),
            evidence, 1 / step.temperature, step.key("topics"), np.empty((3, self.problem.n_topics)),
        )  # fmt: skip
        for docs in self._pieces:
            sweep(docs)

    def restore(self, arrays: Arrays) -> TableState:
        topics = arrays["assignments"].astype(np.uint16)
        return TableState(self.problem.count(topics), self._stored_scales(arrays), topics)
