"""The topics that some new documents are read under. In most models, all documents have the same."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import sampled_mixtures
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import row_sums, running_sum
from fastgibbs.topics._shared import fold_in
from fastgibbs.topics._shared.admixture import pieces

# A document is sampled for about so many draws, within these numbers of sweeps. The longer it is, the less
# there is to mend in the mixture that it starts from, so the longest are not sampled at all.
N_DRAWS, FEWEST_SWEEPS, MOST_SWEEPS, LONGEST_SAMPLED = 6000, 12, 60, 100_000

# From some documents' rows, their counts with a column for each entry, and those columns' table of topics.
EntryWork = Callable[[slice, csr_array, Floats, Workers], Floats]


@dataclass(frozen=True, eq=False)
class Wording:
    word_topics: Floats  # (words, topics)

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        """For some of the documents."""
        return self

    def mixtures(self, counts: csr_array, priors: Floats, workers: Workers) -> Floats:
        """Documents x topics. `priors` has an entry for each topic, or a row of those for each document."""
        return fold_in.FoldIn(counts, self.word_topics, priors, workers).mixtures()

    def log_probabilities(self, counts: csr_array, mixtures: Floats, workers: Workers) -> Floats:
        return fold_in.log_probabilities(counts, mixtures, self.word_topics, workers)

    def sampled_mixtures(self, counts: csr_array, priors: Floats, starts: Floats, workers: Workers) -> Floats:
        """Posterior means without the bias of `mixtures`, from which they start, and with a little noise.
        `priors` has a row for each document. One with fractional counts keeps its start."""

        def sample(rows: slice, entries: csr_array, table: Floats, _: Workers) -> Floats:
            lengths = row_sums(entries)
            is_whole = np.diff(running_sum(entries.data % 1 > 0)[entries.indptr]) == 0
            is_sampled = is_whole & (lengths <= LONGEST_SAMPLED)
            sizes = (entries.data * np.repeat(is_sampled, np.diff(entries.indptr))).astype(np.int64)
            n_sweeps = (N_DRAWS / np.maximum(lengths, 1)).clip(FEWEST_SWEEPS, MOST_SWEEPS).astype(np.int64)
            own = np.ascontiguousarray(priors[rows])
            sampled_mixtures.posterior_means(
                running_sum(sizes)[entries.indptr], np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
                table, own, np.ascontiguousarray(starts[rows]), n_sweeps, rows.start, sums := own.copy(),
            )  # fmt: skip
            return np.where(is_sampled[:, None], sums / sums.sum(axis=1, keepdims=True), starts[rows])

        return self._by_entries(sample, counts, workers)

    def rows_of(self, documents: NDArray[np.intp], words: NDArray[np.integer]) -> Floats:
        """Entries x topics: each word's probabilities, in its document's topics."""
        return fold_in.rows_of_words(self.word_topics, words)

    def _by_entries(self, work: EntryWork, counts: csr_array, workers: Workers) -> Floats:
        def run(first: int, last: int) -> Floats:
            some = counts[first:last]
            table = self.rows_of(np.repeat(np.arange(first, last), np.diff(some.indptr)), some.indices)
            entries = csr_array((some.data, np.arange(some.nnz), some.indptr), (last - first, some.nnz))
            with Workers(None) as alone:
                return work(slice(first, last), entries, table, alone)

        bounds = pieces(counts.indptr, 16 * self.word_topics.shape[1], workers.n_threads)
        return np.concatenate(workers.share(run, bounds if len(list(pairwise(bounds))) else [0, 0]))


class VaryingWording(Wording):
    """Topics that differ from document to document, as a subclass's `rows_of` says."""

    def mixtures(self, counts: csr_array, priors: Floats, workers: Workers) -> Floats:
        def infer(rows: slice, entries: csr_array, table: Floats, alone: Workers) -> Floats:
            own = priors if priors.ndim == 1 else priors[rows]
            return fold_in.FoldIn(entries, table, own, alone).mixtures()

        return self._by_entries(infer, counts, workers)

    def log_probabilities(self, counts: csr_array, mixtures: Floats, workers: Workers) -> Floats:
        def score(rows: slice, entries: csr_array, table: Floats, alone: Workers) -> Floats:
            return fold_in.log_probabilities(entries, mixtures[rows], table, alone)

        return self._by_entries(score, counts, workers)
