"""Documents' posterior means under fixed topics, by collapsed Gibbs sampling."""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform


cdef inline int32_t draw(
    const double* row, const double* weights, Py_ssize_t n_topics, double* sums, uint64_t* stream
) noexcept nogil:
    """A topic in proportion to row * weights. It leaves their running sums in `sums`."""
    cdef double total = 0, point
    cdef Py_ssize_t k
    cdef int32_t topic = 0
    for k in range(n_topics):
        total += row[k] * weights[k]
        sums[k] = total
    point = total * fg_uniform(stream)
    for k in range(n_topics - 1):
        topic += sums[k] <= point
    return topic


def posterior_means(
    const int64_t[::1] offsets,  # (documents + 1) among the tokens
    const int32_t[::1] rows,  # (tokens) each one's in the table
    const double[:, ::1] table,  # (any, topics) p(word | topic)
    const double[:, ::1] priors,  # (documents, topics) above 0
    const double[:, ::1] starts,  # as `priors`: the mixtures from which the tokens' first topics are drawn
    const int64_t[::1] n_sweeps,  # (documents) at least 1
    uint64_t first_key,  # of the first document's random numbers
    double[:, ::1] out,  # as `priors`; gets each document's expected tokens added to it
):
    """A third of the sweeps is burn-in. The others add a token's probabilities, which vary less than its
    draws."""
    cdef Py_ssize_t n_topics = table.shape[1], doc, sweep, n_burnt, token, k
    cdef int32_t[::1] topics = np.empty(rows.shape[0], np.int32), counts = np.empty(n_topics, np.int32)
    cdef double[::1] weights = np.empty(n_topics), sums = np.empty(n_topics)
    cdef const double* row
    cdef double scale
    cdef uint64_t stream
    cdef int32_t topic
    with nogil:
        for doc in range(priors.shape[0]):
            stream, n_burnt = fg_stream(0, first_key + doc), n_sweeps[doc] // 3
            counts[:] = 0
            for token in range(offsets[doc], offsets[doc + 1]):
                topics[token] = draw(&table[rows[token], 0], &starts[doc, 0], n_topics, &sums[0], &stream)
                counts[topics[token]] += 1
            for k in range(n_topics):
                weights[k] = priors[doc, k] + counts[k]
            for sweep in range(n_sweeps[doc]):
                for token in range(offsets[doc], offsets[doc + 1]):
                    row, topic = &table[rows[token], 0], topics[token]
                    counts[topic] -= 1
                    weights[topic] = priors[doc, topic] + counts[topic]
                    topic = topics[token] = draw(row, &weights[0], n_topics, &sums[0], &stream)
                    if sweep >= n_burnt and sums[n_topics - 1] > 1e-300:
                        scale = 1 / (sums[n_topics - 1] * (n_sweeps[doc] - n_burnt))
                        for k in range(n_topics):
                            out[doc, k] += row[k] * weights[k] * scale
                    counts[topic] += 1
                    weights[topic] = priors[doc, topic] + counts[topic]
