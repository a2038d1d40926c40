"""The topics of new documents under fixed topics. Each document's answer depends on it alone."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_memory
from fastgibbs._inference.count_rows import aligned_zeros, padded, round_up
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import dispatch, lda, tokens
from fastgibbs._training.workers import Workers
from fastgibbs.data.documents import keep_entries

# A document is done when a pass moves less than this share of its tokens between topics.
TOLERANCE = 1e-3
MAX_PASSES = 100

# Work is cut into pieces of about this many cells, to share it out and to let Ctrl-C through.
PIECE_CELLS = 2**20


class FoldIn:
    """Inference on the documents of one canonical matrix of counts."""

    def __init__(self, counts: csr_array, word_topics: Floats, doc_prior: Floats, workers: Workers) -> None:
        self._counts, self._workers = counts, workers
        self._word_topics, self._doc_prior = word_topics, doc_prior
        self._instruction_set = dispatch.chosen()
        n_documents, n_topics = counts.shape[0], len(doc_prior)
        self._width = round_up(n_topics, dispatch.LANES)
        check_memory(
            8 * n_documents * n_topics,
            f"A table of {n_documents:,} documents by {n_topics:,} topics",
            "Pass the documents in smaller batches.",
        )
        # Only the words in use are converted, so a small batch is quick however large the vocabulary.
        in_use = np.zeros(counts.shape[1], np.bool_)
        in_use[counts.indices] = True
        self._table_rows = np.cumsum(in_use, dtype=np.int32) - 1
        self._table = self._relative_probabilities(np.flatnonzero(in_use))
        self._padded_prior = padded(doc_prior, self._width)

    def mixtures(self) -> Floats:
        """(documents, topics) each document's expected share of each topic."""
        result = np.empty((self._counts.shape[0], len(self._doc_prior)))

        def infer(first: int, last: int) -> None:
            self._infer(self._counts[first:last], result[first:last])

        self._workers.share(infer, self._pieces())
        return result

    def completion_scores(self) -> tuple[Floats, int]:
        """Each document's log-probability of half its tokens given the rest, and the tokens so scored."""
        scores = np.zeros(self._counts.shape[0])

        def score(first: int, last: int) -> int:
            piece = self._counts[first:last]
            offsets, words = piece.indptr.astype(np.int64), piece.indices.astype(np.int32)
            held_out = np.empty_like(piece.data)
            tokens.hold_out_half(offsets, words, piece.data, held_out)
            observed = csr_array((piece.data - held_out, words, offsets), shape=piece.shape)
            mixtures = np.empty((last - first, len(self._doc_prior)))
            self._infer(keep_entries(observed, observed.data > 0), mixtures)
            lda.log_likelihoods(offsets, words, held_out, self._word_topics, mixtures, scores[first:last])
            return int(held_out.sum(dtype=np.int64))

        return scores, sum(self._workers.share(score, self._pieces()))

    def token_probabilities(self, document: int, words: NDArray[np.int32]) -> Floats:
        """(tokens, topics) for one document. A token that its row does not count gets its mixture."""
        row = self._counts[document : document + 1]
        mixture = np.empty((1, len(self._doc_prior)))
        shares = self._infer(row, mixture)[:, : len(self._doc_prior)]
        result = np.tile(mixture, (len(words), 1))
        counted = np.isin(words, row.indices)
        result[counted] = shares[np.searchsorted(row.indices, words[counted])]
        result /= result.sum(axis=1, keepdims=True)
        return result

    def _infer(self, piece: csr_array, mixtures: Floats) -> NDArray[np.float32]:
        """Writes the mixtures, and returns the topic probabilities of the last document's words."""
        shares = aligned_zeros((np.diff(piece.indptr).max(initial=0), self._width), np.float32)
        if piece.nnz:
            offsets, words = piece.indptr.astype(np.int64), self._table_rows[piece.indices]
            lda.fold_in(
                self._instruction_set, offsets, words, piece.data, self._table, self._padded_prior,
                MAX_PASSES, TOLERANCE, shares, aligned_zeros((3, self._width), np.float32), mixtures,
            )  # fmt: skip
        else:
            mixtures[:] = 0
        mixtures += self._doc_prior
        mixtures /= mixtures.sum(axis=1, keepdims=True)
        return shares

    def _relative_probabilities(self, words: NDArray[np.intp]) -> NDArray[np.float32]:
        """Each word's row over its largest entry, which float32 can hold however rare the word."""
        table = aligned_zeros((len(words), self._width), np.float32)
        step = max(PIECE_CELLS // self._width, 1)
        for start in range(0, len(words), step):
            probabilities = self._word_topics[words[start : start + step]]
            largest = probabilities.max(axis=1, keepdims=True)
            if not (probabilities.min() >= 0 and largest.min() > 0 and largest.max() <= 1 + 1e-6):
                raise ValueError("topic_word_ must hold probabilities, and give every word one above 0.")
            np.divide(probabilities, largest, out=table[start : start + step, : len(self._doc_prior)])
        return table

    def _pieces(self) -> list[int]:
        n_documents = self._counts.shape[0]
        cells = (self._counts.indptr[:-1] + np.arange(n_documents)) * self._width
        return [*np.flatnonzero(np.diff(cells // PIECE_CELLS, prepend=-1)).tolist(), n_documents]
