"""Finds the set of labels that a new document is likeliest to have."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain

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
SetCounts = dict[tuple[int, ...], int]  # the documents that have each set of labels, which is in order


class SetPrior:
    """How likely a set of labels is, by a Dirichlet process. A set that training saw is as likely as it was
    common. A new one has a size as training's had, and labels that are drawn by their frequencies."""

    def __init__(self, set_counts: SetCounts, n_labels: int) -> None:
        self._set_counts, counts = set_counts, np.array(list(set_counts.values()), np.float64)
        sizes = np.array(list(map(len, set_counts)))
        in_sets = np.fromiter(chain.from_iterable(set_counts), np.intp)
        self.label_shares: Floats = np.bincount(in_sets, np.repeat(counts, sizes), n_labels) / counts.sum()
        self.size_shares: Floats = np.bincount(sizes, counts) / counts.sum()
        self._new_sets = 1 + np.count_nonzero(counts == 1)  # as Good and Turing would expect

    def log_weights(self, chosen: Ints, added: Ints) -> Floats:
        """Documents x candidates: of each one's chosen labels with one more."""
        size, logs = chosen.shape[1] + 1, np.log(self.label_shares / self.label_shares.sum())
        of_size = math.log(self._new_sets * max(self.size_shares[size], 1e-100)) + math.lgamma(size + 1)
        if size == 1:
            counts = np.array([self._set_counts.get((label,), 0) for label in range(len(logs))])[added]
        else:
            rows = zip(chosen.tolist(), added.tolist(), strict=True)
            seen = (self._set_counts.get(tuple(sorted([*own, one])), 0) for own, some in rows for one in some)
            counts = np.fromiter(seen, np.float64).reshape(added.shape)
        as_new = of_size + logs[chosen].sum(axis=1, keepdims=True) + logs[added]
        weights: Floats = np.logaddexp(np.log(np.maximum(counts, 1e-300)), as_new)
        return weights

    def log_weight_of_none(self) -> float:
        return math.log(self._set_counts[()] + self._new_sets * self.size_shares[0])


@dataclass(frozen=True, eq=False)
class LabelSearch:
    word_topics: Floats  # (words, topics) the labels' topics come first
    prior: Floats  # (topics) of a document that has every label
    sets: SetPrior

    def best_sets(self, counts: csr_array, shares: Floats, workers: Workers) -> list[list[int]]:
        """Each document's labels, the likeliest first. It adds the best label until two in a row have not
        helped. `shares` is documents x topics."""
        n_documents, corpus, sizes = counts.shape[0], _interleaved(counts), self.sets.size_shares
        by_share = np.argsort(-shares[:, : len(self.sets.label_shares)], kind="stable")
        candidates, rows = by_share[:, :N_CANDIDATES].astype(np.int32), np.arange(n_documents)
        sets: list[list[int]] = [[] for _ in rows]
        chosen, best = np.empty((n_documents, 0), np.int32), np.full(n_documents, -np.inf)
        if sizes[0]:
            none = np.full((n_documents, 1), NO_LABEL, np.int32)
            best = self._log_evidences(corpus, chosen, none, workers)[:, 0] + self.sets.log_weight_of_none()
        n_failures = np.zeros(n_documents, int)
        for size in range(1, min(len(sizes), candidates.shape[1] + 1)):
            own = candidates[rows]
            scores = self._log_evidences(corpus.take(rows), chosen, own, workers)
            scores += self.sets.log_weights(chosen, own)
            scores[(own[:, :, None] == chosen[:, None]).any(axis=2)] = -np.inf
            chosen = np.column_stack([chosen, own[np.arange(len(rows)), scores.argmax(axis=1)]])
            if sizes[size]:  # a size that training never saw is only passed through
                helps = scores.max(axis=1) > best[rows]
                for row, labels in zip(rows[helps], chosen[helps].tolist(), strict=True):
                    sets[row] = labels
                best[rows[helps]] = scores.max(axis=1)[helps]
                n_failures[rows] = np.where(helps, 0, n_failures[rows] + 1)
            rows, chosen = rows[n_failures[rows] < 2], chosen[n_failures[rows] < 2]
        return sets

    def _log_evidences(self, corpus: Corpus, chosen: Ints, candidates: Ints, workers: Workers) -> Floats:
        scores, n_labels = np.zeros(candidates.shape), len(self.sets.label_shares)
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
