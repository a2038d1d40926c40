"""Passes over a table of topic counts, whose rows are dense or lists (see simd/routines.h)."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef fg_rows view(object rows) except *:
    """Points into the arrays of `rows`, which must outlive the result."""
    cdef int32_t[::1] cells = rows.cells, cursors = rows.cursors
    cdef const int64_t[::1] starts = rows.starts
    cdef const int32_t[::1] lengths = rows.lengths
    return fg_rows(&cells[0], &starts[0], &lengths[0], &cursors[0], rows.dense_from)


cdef inline void count_list(fg_rows* rows, Py_ssize_t row, int32_t* counts, int change) noexcept nogil:
    cdef int64_t entry
    for entry in range(rows.starts[row], rows.starts[row] + rows.lengths[row]):
        counts[rows.cells[entry]] += change


def tally(
    object table,
    const int32_t[::1] prior_rows,  # (rows) 0 for a row with the common prior
    int64_t[:, ::1] histogram,  # (counts, topics) zero on entry; written
    int32_t[:, ::1] others,  # (enough, 3), written: prior row, topic, count
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Sorts the non-zero counts of some rows into the histogram, or into `others` where the count
    is too large for it or the row has a prior of its own. Returns the number of others."""
    cdef fg_rows rows = view(table)
    cdef Py_ssize_t n_topics = histogram.shape[1], n_others = 0, row, i, topic
    cdef int32_t[::1] scratch = np.zeros(n_topics, np.int32)
    cdef int32_t count, limit
    cdef const int32_t* cells
    cdef bint dense
    with nogil:
        for row in range(first, last):
            cells = rows.cells + rows.starts[row]
            limit = 1 if prior_rows[row] else histogram.shape[0]
            dense = rows.lengths[row] >= rows.dense_from
            if not dense:
                count_list(&rows, row, &scratch[0], 1)
            for i in range(n_topics if dense else rows.lengths[row]):
                if dense:
                    topic, count = i, cells[i]
                else:
                    topic = cells[i]
                    count, scratch[topic] = scratch[topic], 0
                if count < limit:
                    histogram[count, topic] += 1
                else:
                    others[n_others, 0] = prior_rows[row]
                    others[n_others, 1] = topic
                    others[n_others, 2] = count
                    n_others += 1
        histogram[0, :] = 0
    return n_others


def blend(
    object table,
    const double[:, ::1] priors,  # (distinct priors, topics)
    const int32_t[::1] prior_rows,  # (rows)
    const double[::1] row_scales,  # (rows)
    const double[::1] topic_scales,  # (topics)
    double weight,
    const int32_t[::1] order,  # (rows) where each row belongs in `mean`
    double[:, ::1] mean,  # (rows, topics), updated
    Py_ssize_t first,
    Py_ssize_t last,
):
    """mean = (1 - weight) * mean + weight * (count + prior) * row scale * topic scale."""
    cdef fg_rows rows = view(table)
    cdef Py_ssize_t n_topics = mean.shape[1], row, topic
    cdef int32_t[::1] scratch = np.zeros(n_topics, np.int32)
    cdef const int32_t* counts
    cdef const double* prior
    cdef double* out
    cdef double scale, kept = 1 - weight
    cdef bint dense
    with nogil:
        for row in range(first, last):
            dense = rows.lengths[row] >= rows.dense_from
            counts = rows.cells + rows.starts[row] if dense else &scratch[0]
            prior, out, scale = &priors[prior_rows[row], 0], &mean[order[row], 0], weight * row_scales[row]
            if not dense:
                count_list(&rows, row, &scratch[0], 1)
            for topic in range(n_topics):
                out[topic] = kept * out[topic] + (counts[topic] + prior[topic]) * topic_scales[topic] * scale
            if not dense:
                count_list(&rows, row, &scratch[0], -1)
