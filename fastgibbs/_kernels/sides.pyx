"""Reads pairs of token lists straight from Python's objects, which lie scattered in memory."""

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

from .occurrence cimport prefetch

import numpy as np


cdef extern from "Python.h":
    bint is_list "PyList_CheckExact"(PyObject* value)
    bint is_tuple "PyTuple_CheckExact"(PyObject* value)
    Py_ssize_t length_of "Py_SIZE"(PyObject* sequence)
    PyObject* list_item "PyList_GetItem"(PyObject* sequence, Py_ssize_t n)
    PyObject* tuple_item "PyTuple_GetItem"(PyObject* sequence, Py_ssize_t n)


cdef inline bint is_plain(PyObject* value) noexcept:
    return value != NULL and (is_list(value) or is_tuple(value))


cdef inline PyObject* item(PyObject* sequence, Py_ssize_t n) noexcept:
    """NULL unless it is a list or a tuple with such an item."""
    if not is_plain(sequence) or n >= length_of(sequence):
        return NULL
    return list_item(sequence, n) if is_list(sequence) else tuple_item(sequence, n)


def measure(list pairs, int64_t[:, ::1] lengths):
    """Writes both sides' lengths. False unless all pairs, and all their sides, are lists or tuples."""
    cdef PyObject* pair
    cdef Py_ssize_t n, side
    for n in range(lengths.shape[1]):
        prefetch(item(<PyObject*>pairs, n + 16), 0)
        pair = item(<PyObject*>pairs, n)
        if not is_plain(item(pair, 0)) or not is_plain(item(pair, 1)) or length_of(pair) != 2:
            return False
        for side in range(2):
            prefetch(item(item(<PyObject*>pairs, n + 8), side), 0)
            lengths[side, n] = length_of(item(pair, side))
    return True


def number(list pairs, Py_ssize_t side, const int64_t[::1] offsets, int32_t[::1] ids):
    """Numbers one side's tokens in the order that they first occur, and returns the distinct ones.

    A word's tokens are often one object, so a cache by address comes before the dict. It holds only the
    objects in `words`, which stay alive.
    """
    cdef dict places = {}
    cdef list words = []
    cdef int shift = 64 - min((<object>ids.shape[0] + 1).bit_length(), 15)
    cdef uint64_t[:, ::1] cache = np.zeros((<uint64_t>1 << (64 - shift), 2), np.uint64)
    cdef uint64_t* cached
    cdef PyObject* whole = <PyObject*>pairs
    cdef PyObject* sentence
    cdef PyObject* token
    cdef Py_ssize_t n, at
    for n in range(offsets.shape[0] - 1):
        prefetch(item(whole, n + 12), 0)
        prefetch(item(item(whole, n + 8), side), 0)
        sentence = item(item(whole, n + 2), side)
        if is_plain(sentence):
            for at in range(length_of(sentence)):
                prefetch(item(sentence, at), 16)
        sentence = item(item(whole, n), side)
        for at in range(offsets[n], offsets[n + 1]):
            token = item(sentence, at - offsets[n])
            if token == NULL:
                raise ValueError("X changed while it was read.")
            cached = &cache[<uintptr_t>token * <uint64_t>0x9e3779b97f4a7c15ULL >> shift, 0]
            if cached[0] == <uintptr_t>token:
                ids[at] = <int32_t>cached[1]
                continue
            word = <object>token
            place = places.get(word)
            if place is None:
                place = places[word] = len(words)
                words.append(word)
            ids[at] = place
            if words[ids[at]] is word:
                cached[0], cached[1] = <uintptr_t>token, ids[at]
            sentence = item(item(whole, n), side)  # as a token's own __hash__ could have freed it
    return words
