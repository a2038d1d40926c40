"""A topic model and its training data, as the methods that are a pass and an update see them."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.admixture import Admixture
from fastgibbs._inference.dirichlet import Scaling, distinct_priors
from fastgibbs._inference.online import Minibatch, OnlineProblem
from fastgibbs._inference.passes import Latents
from fastgibbs._inference.table import DenseTable, MixtureTable
from fastgibbs._inference.table_method import Pair, State
from fastgibbs._kernels import admixture, draws
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import even_bounds, renumber

# Mixtures x topics, and words x topics.
TABLES = ("doc_topic", "topic_word")


@dataclass(frozen=True)
class TopicProblem(OnlineProblem):
    names = TABLES

    matrix: csr_array  # documents x words
    n_topics: int
    priors: Pair  # they broadcast to (topics) and (topics, words)
    prior_update: str
    what_is_learnt: list[Scaling]
    workers: Workers

    @property
    @abstractmethod
    def n_mixtures(self) -> int: ...

    @abstractmethod
    def _latents(self, matrix: csr_array, documents: NDArray[np.intp] | slice) -> Latents: ...

    @property
    def scalings(self) -> list[Scaling]:
        return self.what_is_learnt

    @cached_property
    def tables(self) -> list[DenseTable]:
        bases, rows = distinct_priors(self.priors[1], self.n_topics, self.matrix.shape[1])
        return [
            MixtureTable(self.n_mixtures, np.broadcast_to(self.priors[0], self.n_topics), self.workers),
            DenseTable(bases, np.ones(bases.shape, bool), rows, 0, self.workers),
        ]

    def latents(self) -> Latents:
        return self._latents(self.matrix, slice(None))

    def more_estimates(self, state: State, means: Arrays) -> Arrays:
        words = self.tables[1]
        return {"topic_sizes": words.totals(state.counts[1]) + words.prior_sums(state.scales[1])}

    def filled_items(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.matrix.indptr))

    def minibatch(self, items: NDArray[np.intp]) -> Minibatch:
        words, matrix = without_unused_words(self.matrix[items])
        return Minibatch(words, self._latents(matrix, items), float(matrix.data.sum(dtype=np.float64)))


def without_unused_words(matrix: csr_array) -> tuple[NDArray[np.int64], csr_array]:
    """The columns that have an entry, and the matrix of those alone."""
    words, columns = renumber(matrix.indices)
    return words, csr_array((matrix.data, columns, matrix.indptr), shape=(matrix.shape[0], len(words)))


class AdmixtureProblem(TopicProblem):
    """Every document has its own mixture. To sample, the matrix has an entry for each token."""

    @property
    def n_mixtures(self) -> int:
        return int(self.matrix.shape[0])

    def start_counts(self, step: Step) -> Pair:
        """Even mixtures, and topics that only noise sets apart."""
        doc_counts, word_counts = self.empty_tables()
        doc_counts[:] = self._mixture_sizes()[:, None] / self.n_topics
        totals: Any = self.matrix.sum(axis=0)

        def draw(rows: slice) -> None:
            counts = np.random.default_rng(step.key("start", rows.start)).random(out=word_counts[rows])
            counts *= totals[rows, None] * (2 / self.n_topics)

        self.tables[1].each(draw)
        return [doc_counts, word_counts]

    def start_states(self, step: Step) -> NDArray[np.uint16]:
        topics = np.empty(self.matrix.nnz, np.uint16)
        draws.uniform_labels(self.n_topics, step.key("start"), topics)
        return topics

    def count(self, states: NDArray[np.uint16]) -> Pair:
        counts: Pair = [np.zeros(table.shape, np.int32) for table in self.tables]
        for (offsets, tokens), table in zip(self._tokens_by_item, counts, strict=True):
            kernel = partial(admixture.count_topics, offsets, tokens, states, table)
            self.workers.share(kernel, even_bounds(offsets, self.workers.n_threads))
        return counts

    def _mixture_sizes(self) -> NDArray[Any]:
        return np.asarray(self.matrix.sum(axis=1))

    @cached_property
    def _tokens_by_item(self) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """The documents' offsets and tokens, and the words'."""
        numbers = np.arange(self.matrix.nnz, dtype=np.int64)
        by_document = csr_array((numbers, self.matrix.indices, self.matrix.indptr), shape=self.matrix.shape)
        return [(side.indptr.astype(np.int64), side.data) for side in (by_document, by_document.tocsc())]

    def _latents(self, matrix: csr_array, documents: NDArray[np.intp] | slice) -> Admixture:
        return Admixture(matrix, self.n_topics, self.workers)
