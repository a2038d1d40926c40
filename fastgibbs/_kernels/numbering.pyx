"""Numbers the words of UTF-8 text that comes in blocks, and rewrites texts that are such numbers."""

from cpython.list cimport PyList_New, PyList_SetItem
from cpython.ref cimport Py_INCREF
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

cdef extern from "compiler.h" nogil:
    int fg_pop_bit(uint64_t* bits)

cdef extern from *:
    """
    #define FG_EACH_BYTE 0x0101010101010101ULL
    #define FG_GOLDEN 0x9e3779b97f4a7c15ULL
    """
    const uint64_t EACH_BYTE "FG_EACH_BYTE"
    const uint64_t GOLDEN "FG_GOLDEN"

cdef struct Slot:
    uint64_t key  # a word of under 8 bytes itself, and a space; or a hash with the highest bit set
    int64_t number  # from 1, so that 0 is an empty slot


cdef class Numbering:
    """Distinct words, numbered in the order that they first occur. One thread may use it at a time."""

    cdef Slot* slots  # (2 ** n_bits), at most half full
    cdef int64_t* starts  # (half as many + 1), of each word in `text`
    cdef uint8_t* text  # the words, each followed by a space
    cdef int64_t n_bits, size, capacity

    def __cinit__(self):
        self.n_bits = 4
        self.slots = <Slot*>calloc(16, sizeof(Slot))
        self.starts = <int64_t*>calloc(9, sizeof(int64_t))
        if not self.slots or not self.starts:
            raise MemoryError

    def __dealloc__(self):
        free(self.slots)
        free(self.starts)
        free(self.text)

    def add(
        self,
        const uint8_t[::1] lines,  # each ends with a space and the byte 0xFF, which UTF-8 never has
        int32_t[::1] ids,  # (half as many), written as far as there are words
        int64_t[::1] offsets,  # (lines + 1), written from the second on
    ):
        """Words are parted by ASCII's white space, as `str.split` has it."""
        cdef const uint8_t* text = &lines[0]
        cdef Py_ssize_t at = 0, line = 0, n_ids = 0, n_bytes = lines.shape[0], start
        cdef uint64_t key, eight, lows
        cdef int length
        with nogil:
            while at < n_bytes:
                if text[at] == 0xFF:
                    line += 1
                    offsets[line] = n_ids
                if text[at] == 0xFF or is_space(text[at]):
                    at += 1
                    continue
                start, key = at, 0
                while True:
                    eight = load(text + at, n_bytes - at)
                    # The lowest bit of this marks the first byte that is below 33.
                    lows = (eight - 33 * EACH_BYTE) & ~eight & 128 * EACH_BYTE
                    length = fg_pop_bit(&lows) >> 3 if lows else 8
                    at += length
                    if length < 8:
                        eight = eight & ((<uint64_t>1 << 8 * length) - 1) | <uint64_t>32 << 8 * length
                        if is_space(text[at]):
                            break
                        at += 1
                    key = (key ^ key >> 32 ^ eight) * GOLDEN + 1
                key = eight if at - start == length else (key ^ key >> 32 ^ eight) | <uint64_t>1 << 63
                ids[n_ids] = find(self, text + start, at - start, key)
                n_ids += 1
                at += 1

    def joined(self):
        """The words in their order, each followed by a space."""
        return self.text[:self.starts[self.size]] if self.size else b""

    def __len__(self):
        return self.size


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte <= 32 and (byte >= 28 or 9 <= byte <= 13)


cdef inline uint64_t load(const uint8_t* text, Py_ssize_t n_left) noexcept nogil:
    """Up to eight bytes, with the first one lowest."""
    cdef uint64_t eight = 0
    if n_left >= 8:
        return load_four(text) | <uint64_t>load_four(text + 4) << 32
    while n_left:
        n_left -= 1
        eight = eight << 8 | text[n_left]
    return eight


cdef inline uint32_t load_four(const uint8_t* text) noexcept nogil:
    return text[0] | <uint32_t>text[1] << 8 | <uint32_t>text[2] << 16 | <uint32_t>text[3] << 24


cdef inline int32_t find(Numbering words, const uint8_t* word, int64_t length, uint64_t key) except -1 nogil:
    """Adds the word if it is new."""
    cdef uint64_t place = key * GOLDEN >> 64 - words.n_bits
    cdef int64_t* span
    while words.slots[place].number:
        if words.slots[place].key == key:
            span = words.starts + words.slots[place].number - 1
            if not key >> 63 or (
                span[1] - span[0] == length + 1 and not memcmp(words.text + span[0], word, length)
            ):
                return words.slots[place].number - 1
        place = (place + 1) & ((<uint64_t>1 << words.n_bits) - 1)
    words.slots[place] = Slot(key, words.size + 1)
    append(words, word, length)
    return words.size - 1


cdef int append(Numbering words, const uint8_t* word, int64_t length) except -1 nogil:
    cdef int64_t start = words.starts[words.size]
    if start + length >= words.capacity:
        words.text = <uint8_t*>resized(words.text, 2 * (start + length + 1))
        words.capacity = 2 * (start + length + 1)
    memcpy(words.text + start, word, length)
    words.text[start + length] = c" "
    words.size += 1
    words.starts[words.size] = start + length + 1
    if 2 * words.size >> words.n_bits:
        spread(words)
    return 0


cdef int spread(Numbering words) except -1 nogil:
    """Doubles the table."""
    cdef uint64_t n_slots = <uint64_t>2 << words.n_bits, old, place
    words.starts = <int64_t*>resized(words.starts, (n_slots // 2 + 1) * sizeof(int64_t))
    cdef Slot* slots = <Slot*>calloc(n_slots, sizeof(Slot)) if words.size < INT32_MAX else NULL
    if not slots:
        with gil:
            raise MemoryError
    words.n_bits += 1
    for old in range(n_slots // 2):
        if words.slots[old].number:
            place = words.slots[old].key * GOLDEN >> 64 - words.n_bits
            while slots[place].number:
                place = (place + 1) & (n_slots - 1)
            slots[place] = words.slots[old]
    free(words.slots)
    words.slots = slots
    return 0


cdef void* resized(void* memory, size_t n_bytes) except NULL nogil:
    memory = realloc(memory, n_bytes)
    if not memory:
        with gil:
            raise MemoryError
    return memory


def count_replaced(
    const int32_t[::1] ids, const int64_t[::1] offsets, const int64_t[::1] bounds, int64_t[::1] lengths
):
    """Writes each text's length when id i has become bounds[i + 1] - bounds[i] others."""
    cdef Py_ssize_t text, token
    cdef int64_t length
    with nogil:
        for text in range(lengths.shape[0]):
            length = 0
            for token in range(offsets[text], offsets[text + 1]):
                length += bounds[ids[token] + 1] - bounds[ids[token]]
            lengths[text] = length


def replace(
    const int32_t[::1] ids,
    const int64_t[::1] bounds,
    const int32_t[::1] others,  # with two more to spare at the end
    int32_t[::1] out,  # written; with two more to spare at the end
):
    """Writes others[bounds[i]:bounds[i + 1]] for each id i."""
    cdef Py_ssize_t token, at = 0
    cdef int64_t first, length
    with nogil:
        for token in range(ids.shape[0]):
            first = bounds[ids[token]]
            length = bounds[ids[token] + 1] - first
            # Nearly all have two at most, and it is quicker to copy two than to choose how many.
            memcpy(&out[at], &others[first], 8)
            if length > 2:
                memcpy(&out[at], &others[first], 4 * length)
            at += length


def count_texts(
    const int32_t[::1] ids,
    const int64_t[::1] offsets,  # (texts + 1)
    int64_t[:, ::1] counts,  # (words, 2) zero on entry; written: each word's texts, and the last one from 1
):
    """Counts the texts that each word is in."""
    cdef Py_ssize_t text, token
    cdef int64_t* count
    with nogil:
        for text in range(1, offsets.shape[0]):
            for token in range(offsets[text - 1], offsets[text]):
                count = &counts[ids[token], 0]
                count[0] += count[1] != text
                count[1] = text


def count_filled(const int32_t[::1] ids, const int64_t[::1] offsets):
    """The number of texts that have an id other than 0."""
    cdef Py_ssize_t text, token, n_filled = 0
    with nogil:
        for text in range(offsets.shape[0] - 1):
            for token in range(offsets[text], offsets[text + 1]):
                if ids[token]:
                    n_filled += 1
                    break
    return n_filled


def to_lists(const int32_t[::1] ids, const int64_t[::1] offsets, list names):
    """A list of names for each text."""
    cdef Py_ssize_t text, token
    cdef list texts = [], tokens
    for text in range(offsets.shape[0] - 1):
        tokens = PyList_New(offsets[text + 1] - offsets[text])
        for token in range(offsets[text], offsets[text + 1]):
            name = names[ids[token]]
            Py_INCREF(name)
            PyList_SetItem(tokens, token - offsets[text], name)
        texts.append(tokens)
    return texts
