"""Numbers the tokens of UTF-8 text, without making a Python string for each.

The text, and any part of it that a kernel is given, ends with a line feed.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from .stream cimport fg_mix


cdef inline bint is_gap(uint8_t byte) noexcept nogil:
    return (byte == c" ") | (byte == c"\t") | (byte == c"\n")


def count(const uint8_t[::1] text, Py_ssize_t first, Py_ssize_t last):
    """The lines and the tokens in those bytes."""
    cdef Py_ssize_t at, n_lines = first < last, n_tokens = 0
    with nogil:
        for at in range(first, last - 1):
            n_lines += text[at] == c"\n"
            n_tokens += is_gap(text[at + 1]) > is_gap(text[at])
    return n_lines, n_tokens


cdef class Words:
    """Distinct tokens, numbered in the order that they first occur. It holds as many as `spans` has rows."""

    cdef const uint8_t[::1] text
    cdef int32_t[::1] slots
    cdef int64_t[:, ::1] spans
    cdef readonly Py_ssize_t size

    def __init__(
        self,
        const uint8_t[::1] text,
        int32_t[::1] slots,  # (a power of two), zero on entry
        int64_t[:, ::1] spans,  # (half as many, 3), written: each word's start, length and hash
    ):
        self.text, self.slots, self.spans = text, slots, spans

    def add_lines(self, Py_ssize_t at, int64_t n_before, int64_t[::1] ends, int32_t[::1] ids):
        """Writes the number of each token from byte `at` on, and where each line's tokens end, counting
        from `n_before`. Returns false if the words do not fit."""
        cdef const uint8_t* text = &self.text[0]
        cdef Py_ssize_t line = 0, token = 0, start
        cdef uint64_t digest
        cdef int32_t number = 0
        with nogil:
            while line < ends.shape[0] and number >= 0:
                start, digest = at, 0
                while not is_gap(text[at]):
                    digest = (digest << 8 | text[at]) + (digest >> 56) * <uint64_t>0x9e3779b97f4a7c15
                    at += 1
                if at > start:
                    ids[token] = number = find(self, start, at - start, digest)
                    token += 1
                ends[line] = n_before + token
                line += text[at] == c"\n"
                at += 1
        return number >= 0

    def add_spans(self, const int64_t[:, ::1] spans, int32_t[::1] ids):
        """Writes the numbers of another's words, for which there must be room."""
        cdef Py_ssize_t word
        with nogil:
            for word in range(spans.shape[0]):
                ids[word] = find(self, spans[word, 0], spans[word, 1], spans[word, 2])

    def join(self, uint8_t[::1] joined):
        """Writes the words, each followed by a space."""
        cdef Py_ssize_t word, at = 0
        for word in range(self.size):
            memcpy(&joined[at], &self.text[self.spans[word, 0]], self.spans[word, 1])
            at += self.spans[word, 1] + 1
            joined[at - 1] = c" "


cdef inline int32_t find(Words words, int64_t start, int64_t length, uint64_t digest) noexcept nogil:
    """Adds the word if it is new; -1 if there is no room. Up to 8 bytes, a word is its own digest."""
    cdef uint64_t mask = words.slots.shape[0] - 1, slot = fg_mix(digest) & mask
    cdef int64_t* span
    while words.slots[slot]:
        span = &words.spans[words.slots[slot] - 1, 0]
        if <uint64_t>span[2] == digest and span[1] == length:
            if length <= 8 or not memcmp(&words.text[span[0]], &words.text[start], length):
                return words.slots[slot] - 1
        slot = (slot + 1) & mask
    if words.size == words.spans.shape[0]:
        return -1
    span = &words.spans[words.size, 0]
    span[0], span[1], span[2] = start, length, <int64_t>digest
    words.size += 1
    words.slots[slot] = words.size
    return words.size - 1
