"""Passes over a table of topic counts. count_rows.h describes its rows."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

NARROW_MAX, LINE_ENTRIES = FG_NARROW_MAX, FG_LINE_ENTRIES


cdef fg_rows view(object rows) except *:
    """Points into the arrays of `rows`, which must outlive the result."""
    cdef uint16_t[::1] cells = rows.cells
    cdef int32_t[::1] sizes = rows.sizes
    cdef const int64_t[::1] starts = rows.starts
    cdef const int32_t[::1] lengths = rows.lengths
    return fg_rows(&cells[0], &starts[0], &lengths[0], &sizes[0], rows.most_entries, rows.has_wide)


cdef void add_entries(const fg_rows* rows, Py_ssize_t row, int32_t* counts) noexcept nogil:
    cdef uint16_t* cells = rows.cells + rows.starts[row]
    cdef Py_ssize_t entry
    for entry in range(rows.sizes[row]):
        counts[fg_entry_topic(cells, entry)[0]] += fg_entry_count(cells, entry)[0]


cdef void unpack(const fg_rows* rows, Py_ssize_t row, int32_t* counts, Py_ssize_t n_topics) noexcept nogil:
    cdef const uint16_t* cells = rows.cells + rows.starts[row]
    cdef Py_ssize_t i
    if rows.most_entries:
        memset(counts, 0, n_topics * sizeof(int32_t))
        add_entries(rows, row, counts)
    elif rows.lengths[row] > FG_NARROW_MAX:
        memcpy(counts, cells, n_topics * sizeof(int32_t))
    else:
        for i in range(n_topics):
            counts[i] = cells[i]


def sort(object table, Py_ssize_t first, Py_ssize_t last):
    """Some rows of a sparse table."""
    cdef fg_rows rows = view(table)
    cdef uint64_t[::1] sorter = np.zeros(sizeof(fg_sorter) // 8, np.uint64)
    cdef Py_ssize_t row
    with nogil:
        for row in range(first, last):
            fg_sort_row(&rows, row, <fg_sorter*>&sorter[0])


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
    cdef uint16_t* cells
    cdef bint has_others
    with nogil:
        for row in range(first, last):
            limit = 1 if prior_rows[row] else histogram.shape[0]
            if rows.most_entries:
                add_entries(&rows, row, &scratch[0])
                cells, has_others = rows.cells + rows.starts[row], False
                for i in range(rows.sizes[row]):
                    topic = fg_entry_topic(cells, i)[0]
                    if scratch[topic] < limit:
                        histogram[scratch[topic], topic] += 1
                        scratch[topic] = 0
                    else:
                        has_others = True  # and they go by topic, as sums depend on their order
                if not has_others:
                    continue
            else:
                unpack(&rows, row, &scratch[0], n_topics)
            for topic in range(n_topics):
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
    cdef int32_t* counts = &scratch[0]
    cdef const double* prior
    cdef double* out
    cdef double scale, kept = 1 - weight
    with nogil:
        for row in range(first, last):
            unpack(&rows, row, counts, n_topics)
            prior, out, scale = &priors[prior_rows[row], 0], &mean[order[row], 0], weight * row_scales[row]
            for topic in range(n_topics):
                out[topic] = kept * out[topic] + (counts[topic] + prior[topic]) * topic_scales[topic] * scale
