"""New documents under fixed topics: their mixtures, and their scores by document completion, in which half of
a document is observed and the other half is scored. Each document's answer depends on it alone."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, padded, round_up
from fastgibbs._kernels import dispatch, lda, tokens
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.documents import keep_entries, token_matrix
from fastgibbs.topics._shared.admixture import PIECE_CELLS, Admixture, pieces
from fastgibbs.topics._shared.problem import without_unused_words

# A document is done when a pass moves less than this share of its tokens between topics.
TOLERANCE = 1e-3
MAX_PASSES = 100


def rows_of_words(word_topics: Floats, words: NDArray[np.integer]) -> Floats:
    """Those words' rows of the table, which are checked, as it is the user's to change."""
    rows: Floats = word_topics[words]
    if len(rows) and not (rows.min() >= 0 and rows.max(axis=1).min() > 0 and rows.max() <= 1 + 1e-6):
        raise ValueError("topic_word_ must hold probabilities, and give every word one above 0.")
    return rows


def admixture_under(
    counts: csr_array, word_topics: Floats, workers: Workers, temperature: float = 1.0
) -> Admixture:
    """Passes over documents that have an entry, with the topics loaded."""
    words, matrix = without_unused_words(counts)
    latents = Admixture(matrix, word_topics.shape[1], workers)
    latents.load(None, rows_of_words(word_topics, words), temperature)
    return latents


class FoldIn:
    """Inference on the documents of one canonical matrix of counts. `doc_prior` has an entry for each topic,
    or a row of those for each document."""

    def __init__(self, counts: csr_array, word_topics: Floats, doc_prior: Floats, workers: Workers) -> None:
        self._counts, self._workers = counts, workers
        self._word_topics, self._doc_priors = word_topics, np.atleast_2d(doc_prior)
        self._n_topics = doc_prior.shape[-1]
        self._instruction_set = dispatch.chosen()
        self._width = round_up(self._n_topics, dispatch.LANES)
        # Only the words in use are converted, so a small batch is quick however large the vocabulary.
        in_use = np.zeros(counts.shape[1], np.bool_)
        in_use[counts.indices] = True
        self._table_rows = np.cumsum(in_use, dtype=np.int32) - 1
        self._table = self._relative_probabilities(np.flatnonzero(in_use))

    def mixtures(self) -> Floats:
        """(documents, topics) each document's expected share of each topic."""
        result = np.empty((self._counts.shape[0], self._n_topics))

        def infer(first: int, last: int) -> None:
            self._infer(slice(first, last), result[first:last])

        self._workers.share(infer, pieces(self._counts.indptr, self._width, self._workers.n_threads))
        return result

    def token_probabilities(self, document: int, words: NDArray[np.int32]) -> Floats:
        """(tokens, topics) for one document. A token that its row does not count gets its mixture."""
        row = self._counts[document : document + 1]
        mixture = np.empty((1, self._n_topics))
        shares = self._infer(slice(document, document + 1), mixture)[:, : self._n_topics]
        result = np.tile(mixture, (len(words), 1))
        counted = np.isin(words, row.indices)
        result[counted] = shares[np.searchsorted(row.indices, words[counted])]
        result /= result.sum(axis=1, keepdims=True)
        return result

    def _infer(self, rows: slice, mixtures: Floats) -> NDArray[np.float32]:
        """Writes the mixtures, and returns the topic probabilities of the last document's words."""
        piece, priors = self._counts[rows], self._doc_priors[rows if len(self._doc_priors) > 1 else slice(1)]
        shares = aligned_zeros((np.diff(piece.indptr).max(initial=0), self._width), np.float32)
        if piece.nnz:
            offsets, words = piece.indptr.astype(np.int64), self._table_rows[piece.indices]
            lda.fold_in(
                self._instruction_set, offsets, words, piece.data.astype(np.float32), self._table,
                padded(priors, self._width), MAX_PASSES, TOLERANCE, shares,
                aligned_zeros((3, self._width), np.float32), mixtures,
            )  # fmt: skip
        else:
            mixtures[:] = 0
        mixtures += priors
        mixtures /= mixtures.sum(axis=1, keepdims=True)
        return shares

    def _relative_probabilities(self, words: NDArray[np.intp]) -> NDArray[np.float32]:
        """Each word's row over its largest entry, which float32 can hold however rare the word."""
        table = aligned_zeros((len(words), self._width), np.float32)
        step = max(PIECE_CELLS // self._width, 1)
        for start in range(0, len(words), step):
            probabilities = rows_of_words(self._word_topics, words[start : start + step])
            largest = probabilities.max(axis=1, keepdims=True)
            np.divide(probabilities, largest, out=table[start : start + step, : self._n_topics])
        return table


def draw_topics(
    corpus: Corpus, mixtures: Floats, word_topics: Floats, key: int, workers: Workers
) -> NDArray[np.uint16]:
    """A topic for each token, given its document's mixture."""
    latents = Admixture(token_matrix(corpus), mixtures.shape[1], workers)
    latents.load(mixtures, np.maximum(word_topics, 1e-300), 1.0)  # so that every token has a topic
    return latents.sample_path(key)


def halves(counts: csr_array, workers: Workers) -> tuple[csr_array, csr_array]:
    """The observed counts and the held-out ones. A document with a fraction has every weight halved; in any
    other, the tokens are split at random, keyed by its content."""
    offsets, words = counts.indptr.astype(np.int64), counts.indices.astype(np.int32)
    whole, chosen = counts.data.astype(np.int32), np.empty(counts.nnz, np.int32)
    workers.share(
        lambda first, last: tokens.hold_out_half(offsets[first : last + 1], words, whole, chosen),
        pieces(offsets, 16),
    )
    has_fraction = np.diff(running_sum(whole != counts.data)[offsets]) > 0
    held_out = np.where(np.repeat(has_fraction, np.diff(offsets)), counts.data / 2, chosen)
    observed, scored = (
        keep_entries(csr_array((part, words, offsets), shape=counts.shape), part > 0)
        for part in (counts.data - held_out, held_out)
    )
    return observed, scored


def log_probabilities(counts: csr_array, mixtures: Floats, word_topics: Floats, workers: Workers) -> Floats:
    """The log-probability of each document's tokens, drawn one by one from its mixture of the topics."""
    offsets, words = counts.indptr.astype(np.int64), counts.indices.astype(np.int32)
    scores = np.empty(len(mixtures))

    def score(first: int, last: int) -> None:
        rows, bounds = slice(first, last), offsets[first : last + 1]
        lda.log_likelihoods(bounds, words, counts.data, word_topics, mixtures[rows], scores[rows])

    workers.share(score, pieces(offsets, mixtures.shape[1]))
    return scores


def perplexity(scores: Floats, n_scored: float) -> float:
    if not n_scored:
        raise ValueError("X has no perplexity, as none of its tokens is a word that training saw.")
    return float(np.exp(-scores.sum() / n_scored))
