"""Counts the sliding windows that hold each of some words, and each pair of words from one list.

The windows are never listed. A word is present for runs of them. When a run ends, it has shared with every
present word the windows since the later of the two came in.
"""

from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef struct Tally:
    const int64_t* word_starts  # (words + 1) each word's first partner
    const int32_t* partners  # the other word of each pair that it is in
    const int64_t* pairs  # and that pair's number
    int64_t* since  # (words) the window at which its run began, or -1
    int64_t* counts
    int64_t* shared


cdef inline void end_run(Tally* tally, int32_t word, int64_t window) noexcept nogil:
    cdef int64_t first = tally.since[word], place, other
    tally.since[word] = -1
    tally.counts[word] += window - first
    for place in range(tally.word_starts[word], tally.word_starts[word + 1]):
        other = tally.since[tally.partners[place]]
        tally.shared[tally.pairs[place]] += (other >= 0) * (window - max(first, other))


def count(
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] words,  # (tokens) -1 for one that is not counted
    int64_t width,
    bint forgets,
    const int64_t[::1] word_starts,
    const int32_t[::1] partners,
    const int64_t[::1] pairs,
    int64_t[::1] counts,  # (words), added to
    int64_t[::1] shared,  # (pairs), added to
):
    """Returns the number of windows. A window slides by one token, and a document that is no longer than it
    is one window. One that `forgets` loses a word when any of its tokens leaves, and not only the last."""
    cdef int64_t[::1] since = np.full(counts.shape[0], -1, np.int64)
    cdef int64_t[::1] inside = np.zeros(counts.shape[0], np.int64)
    cdef Tally tally = Tally(&word_starts[0], &partners[0], &pairs[0], &since[0], &counts[0], &shared[0])
    cdef int64_t n_windows = 0, doc, start, end, token, window
    cdef int32_t word
    with nogil:
        for doc in range(offsets.shape[0] - 1):
            start, end, window = offsets[doc], offsets[doc + 1], 0
            for token in range(start, end):
                if token - start >= width:
                    word, window = words[token - width], window + 1
                    if word >= 0:
                        inside[word] -= 1
                        if since[word] >= 0 and (forgets or not inside[word]):
                            end_run(&tally, word, window)
                word = words[token]
                if word >= 0:
                    inside[word] += 1
                    if since[word] < 0:
                        since[word] = window
            for token in range(start + window, end):
                word = words[token]
                if word >= 0:
                    inside[word] = 0
                    if since[word] >= 0:
                        end_run(&tally, word, window + 1)
            n_windows += window + 1
    return n_windows


def look_up(list documents, dict numbers, int32_t[::1] out):
    """Writes each token's number, or -1. Returns False if a token is no string, or `out` does not fit."""
    cdef Py_ssize_t place = 0
    for document in documents:
        for token in document:
            if not isinstance(token, str) or place == out.shape[0]:
                return False
            out[place] = numbers.get(token, -1)
            place += 1
    return place == out.shape[0]
