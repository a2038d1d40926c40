"""Numbers the tokens of UTF-8 text, without making a Python string for each."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from .stream cimport fg_mix


cdef inline bint is_gap(uint8_t byte) noexcept nogil:
    return (byte == c" ") | (byte == c"\t") | (byte == c"\n")


def count_tokens(const uint8_t[::1] text, int64_t[::1] ends):
    """Writes the number of tokens up to the end of each line. The text ends with a line feed."""
    cdef Py_ssize_t at, line = 0
    cdef int64_t count = 0
    cdef bint was_gap = True
    with nogil:
        for at in range(text.shape[0]):
            count += was_gap & (not is_gap(text[at]))
            was_gap = is_gap(text[at])
            ends[line] = count
            line += text[at] == c"\n"


def number_tokens(
    const uint8_t[::1] text,  # ends with a line feed
    int32_t[::1] slots,  # (a power of two), zero on entry
    int64_t[:, ::1] spans,  # (half as many, 2), written: the start and length of each distinct token
    int32_t[::1] ids,  # (tokens), written
):
    """Numbers tokens in the order that they first occur. Returns how many differ, or -1 if too many do."""
    cdef Py_ssize_t token, start, at = 0, n_distinct = 0, known
    cdef uint64_t slot, mask = slots.shape[0] - 1
    with nogil:
        for token in range(ids.shape[0]):
            while is_gap(text[at]):
                at += 1
            start, slot = at, 0xcbf29ce484222325ULL
            while not is_gap(text[at]):
                slot = (slot ^ text[at]) * <uint64_t>0x100000001b3  # FNV-1a
                at += 1
            slot = fg_mix(slot) & mask
            while slots[slot]:
                known = slots[slot] - 1
                if spans[known, 1] == at - start:
                    if not memcmp(&text[spans[known, 0]], &text[start], at - start):
                        break
                slot = (slot + 1) & mask
            else:
                if n_distinct == spans.shape[0]:
                    n_distinct = -1
                    break
                spans[n_distinct, 0], spans[n_distinct, 1] = start, at - start
                n_distinct += 1
                slots[slot] = n_distinct
            ids[token] = slots[slot] - 1
    return n_distinct
