"""Which of a document's authors wrote each of its tokens."""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform


def share_out(
    const double[:, ::1] doc_counts,  # (documents, topics)
    const int64_t[::1] offsets,  # (documents + 1) each has an author
    const int32_t[::1] authors,  # (authorships)
    const double[:, ::1] mixtures,  # (authors, topics)
    uint64_t key,
    int32_t[:, ::1] out,  # (authorships, topics) zero on entry; written
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Gives each token of topic k to an author a of its document, with odds mixtures[a, k]."""
    cdef double[::1] sums = np.empty(np.diff(offsets[first : last + 1]).max(initial=1))
    cdef Py_ssize_t doc, topic, n_authors, place, left, half
    cdef int64_t start, _
    cdef uint64_t stream
    cdef double point
    with nogil:
        for doc in range(first, last):
            start, n_authors, stream = offsets[doc], offsets[doc + 1] - offsets[doc], fg_stream(key, doc)
            for topic in range(doc_counts.shape[1]):
                if n_authors == 1 or doc_counts[doc, topic] == 0:
                    out[start, topic] = <int32_t>doc_counts[doc, topic]
                    continue
                point = 0
                for place in range(n_authors):
                    point += mixtures[authors[start + place], topic]
                    sums[place] = point
                for _ in range(<int64_t>doc_counts[doc, topic]):
                    point, place, left = fg_uniform(&stream) * sums[n_authors - 1], 0, n_authors
                    while left > 1:
                        half = left // 2
                        place += half * (sums[place + half - 1] <= point)
                        left -= half
                    out[start + place, topic] += 1
