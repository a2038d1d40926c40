"""How well sets of labels explain a document's words."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef double log_evidence(
    const int32_t* words,
    Py_ssize_t n_tokens,
    const double[:, ::1] word_topics,
    const double[::1] prior,
    const int32_t* topics,
    Py_ssize_t n_topics,
    double* weights,
) noexcept nogil:
    """log p(words), with the mixture of those topics integrated out. Each token is predicted from the
    expected topics of those before it. `weights` has room for twice the topics."""
    cdef double* terms = weights + n_topics
    cdef double result = 0, product = 1, total = 0, chance
    cdef const double* row
    cdef Py_ssize_t token, k
    for k in range(n_topics):
        weights[k] = prior[topics[k]]
        total += weights[k]
    for token in range(n_tokens):
        row, chance = &word_topics[words[token], 0], 1e-100
        for k in range(n_topics):
            terms[k] = weights[k] * row[topics[k]]
            chance += terms[k]
        product *= chance / (total + token)
        chance = 1 / chance
        for k in range(n_topics):
            weights[k] += terms[k] * chance
        if product < 1e-150:
            result, product = result + log(product), 1
    return result + log(product)


def log_evidences(
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] words,  # (tokens) at least one
    const double[:, ::1] word_topics,  # (words, topics) the labels' topics come first
    const double[::1] prior,  # (topics)
    int32_t n_labels,
    const int32_t[:, ::1] chosen,  # (documents, any) the labels that each has so far
    const int32_t[:, ::1] candidates,  # (documents, any) a label to add, or -1 for none
    double[:, ::1] out,  # as `candidates`, written
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Each document's log-probability under the free topics, its chosen labels and each candidate."""
    cdef Py_ssize_t n_free = prior.shape[0] - n_labels, n_fixed = n_free + chosen.shape[1], doc, place
    cdef int32_t[::1] topics = np.arange(n_labels, n_labels + n_fixed + 1, dtype=np.int32)
    cdef double[::1] weights = np.empty(2 * n_fixed + 2)
    with nogil:
        for doc in range(first, last):
            for place in range(chosen.shape[1]):
                topics[n_free + place] = chosen[doc, place]
            for place in range(candidates.shape[1]):
                topics[n_fixed] = candidates[doc, place]
                out[doc, place] = log_evidence(
                    &words[0] + offsets[doc], offsets[doc + 1] - offsets[doc], word_topics, prior, &topics[0],
                    n_fixed + (topics[n_fixed] >= 0), &weights[0],
                )
