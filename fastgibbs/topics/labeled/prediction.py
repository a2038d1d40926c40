"""Finds the set of labels that a new document is likeliest to have."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import label_sets
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._shared.admixture import pieces

N_CANDIDATES = 24  # the labels that are tried for a document: those with the largest shares of it
NO_LABEL = -1

Ints = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class LabelSearch:
    """A set's prior is that of its size, times the chance of drawing its labels by their frequencies."""

    word_topics: Floats  # (words, topics) the labels' topics come first
    prior: Floats  # (topics) of a document that has every label
    label_counts: Floats  # (labels) the training documents that have each
    size_counts: Floats  # (most labels + 1) and those that have so many

    def best_sets(self, counts: csr_array, shares: Floats, workers: Workers) -> list[list[int]]:
        """Each document's labels, the likeliest first. It adds the best label for as long as that helps.
        `shares` is documents x topics."""
        n_documents, n_labels, corpus = counts.shape[0], len(self.label_counts), _interleaved(counts)
        candidates = np.argsort(-shares[:, :n_labels], kind="stable")[:, :N_CANDIDATES].astype(np.int32)
        with np.errstate(divide="ignore"):
            log_sizes = np.log(self.size_counts)
        log_labels = np.log(self.label_counts / self.label_counts.sum())
        sets: list[list[int]] = [[] for _ in range(n_documents)]
        chosen, none = np.empty((n_documents, 0), np.int32), np.full((n_documents, 1), NO_LABEL, np.int32)
        best = np.full(n_documents, -np.inf)
        if self.size_counts[0]:
            best = self._log_evidences(corpus, chosen, none, workers)[:, 0] + log_sizes[0]
        rows, log_drawn = np.arange(n_documents), np.zeros(n_documents)
        for size in range(1, min(len(log_sizes), candidates.shape[1] + 1)):
            own = candidates[rows]
            log_sets = log_drawn[:, None] + log_labels[own] + np.log(size)  # its labels come in any order
            scores = self._log_evidences(corpus.take(rows), chosen, own, workers) + log_sets
            scores[(own[:, :, None] == chosen[:, None]).any(axis=2)] = -np.inf
            places = np.arange(len(rows)), scores.argmax(axis=1)
            chosen, totals = np.column_stack([chosen, own[places]]), scores[places] + log_sizes[size]
            for row, labels in zip(
                rows[totals > best[rows]], chosen[totals > best[rows]].tolist(), strict=True
            ):
                sets[row] = labels
            # A size that training never saw is passed through, and so is a first label that does not help.
            goes_on = (totals > best[rows]) | (self.size_counts[size] == 0) | (size == 1)
            best[rows] = np.maximum(best[rows], totals)
            rows, chosen, log_drawn = rows[goes_on], chosen[goes_on], log_sets[places][goes_on]
        return sets

    def _log_evidences(self, corpus: Corpus, chosen: Ints, candidates: Ints, workers: Workers) -> Floats:
        scores, n_labels = np.zeros(candidates.shape), len(self.label_counts)
        if len(corpus.words):
            tables = corpus.offsets, corpus.words, self.word_topics, self.prior, n_labels
            sets = np.ascontiguousarray(chosen), np.ascontiguousarray(candidates)
            work = partial(label_sets.log_evidences, *tables, *sets, scores)
            workers.share(work, pieces(corpus.offsets, candidates.shape[1] * 8, workers.n_threads))
        return scores


def _interleaved(counts: csr_array) -> Corpus:
    """The tokens, with each word's spread evenly through its document. In a run, they would each make the
    next one's topic look likelier than it is."""
    corpus, sizes = Corpus.from_counts(counts), counts.data.astype(np.int64)
    repeats = np.arange(len(corpus.words)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    documents = np.repeat(np.arange(len(corpus.lengths)), corpus.lengths)
    order = np.lexsort([(repeats + 0.5) / np.repeat(sizes, sizes), documents])
    return Corpus(corpus.words[order], corpus.offsets, corpus.n_words)
