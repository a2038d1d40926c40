"""Tokens' named features: reading them, and their sums where each has weights for a few labels."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint16_t

from array import array
from numbers import Real

import numpy as np


cdef class Reader:
    """Gathers tokens in CRFsuite's forms as the entries of a sparse matrix. A dict's entry is named by its
    key if its value is a number, and otherwise by "key:value"."""

    cdef dict _ids
    cdef bint _learns
    cdef object _id_parts, _value_parts, _ends
    cdef int32_t[::1] _part
    cdef double[::1] _values  # of the part; None while all are 1
    cdef Py_ssize_t _n_in_part, _n_entries

    def __init__(self, dict ids, bint learns):
        """`ids` numbers the features. If it `learns`, new ones are added, and otherwise they are skipped."""
        self._ids, self._learns, self._ends = ids, learns, array("q", [0])
        self._id_parts, self._value_parts, self._n_entries = [], [], 0
        self._begin_part(1024)

    cdef _begin_part(self, Py_ssize_t size):
        self._part, self._values, self._n_in_part = np.empty(size, np.int32), None, 0

    cdef _end_part(self):
        self._id_parts.append(np.asarray(self._part)[: self._n_in_part])
        values = None if self._values is None else np.asarray(self._values)[: self._n_in_part]
        self._value_parts.append(values)

    cdef int _add(self, object name, double value) except -1:
        cdef PyObject* found = PyDict_GetItemWithError(self._ids, name)
        if not -1e15 <= value <= 1e15:
            raise ValueError(f"its feature {name!r:.60} has the value {value}, and the limit is 1e15")
        if value == 0 or (found == NULL and not self._learns):
            return 0
        if self._n_in_part == self._part.shape[0]:
            self._end_part()
            self._begin_part(min(2 * self._n_in_part, 2**20))
        if found == NULL:
            self._part[self._n_in_part] = self._ids.setdefault(str(name), len(self._ids))
        else:
            self._part[self._n_in_part] = <object>found
        if value != 1:
            if self._values is None:
                self._values = np.ones(self._part.shape[0])
            self._values[self._n_in_part] = value
        self._n_in_part += 1
        self._n_entries += 1
        return 0

    cdef int _add_all(self, object features, str prefix, int depth) except -1:
        if depth > 20:
            raise ValueError("its features are nested more than 20 deep")
        if not isinstance(features, dict):
            if isinstance(features, (set, frozenset)):
                features = sorted(features, key=str)  # so that sums keep their order from run to run
            for name in features:
                if not isinstance(name, str):
                    raise ValueError(f"its list of features has {name!r:.60}, which is no string")
                self._add(prefix + name if prefix else name, 1)
            return 0
        for key, value in (<dict>features).items():
            if not isinstance(key, str):
                raise ValueError(f"its dict of features has the key {key!r:.60}, which is no string")
            if isinstance(value, str):
                self._add((prefix + key if prefix else key) + ":" + value, 1)
            elif isinstance(value, (int, float)) or isinstance(value, (Real, np.bool_)):
                self._add(prefix + key if prefix else key, value if abs(value) < 1e300 else np.nan)
            elif isinstance(value, (dict, list, tuple, set, frozenset)):
                self._add_all(value, f"{prefix}{key}:", depth + 1)
            elif isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
                for place, number in enumerate(value.tolist()):
                    self._add(f"{prefix}{key}:{place}", number)
            elif value is not None:
                raise ValueError(f"its feature {key!r:.60} has {value!r:.60}, which is no string or number")
        return 0

    def add(self, tokens):
        """Each token is a collection of strings or a dict. After an error, `n_tokens` is the culprit's."""
        for token in tokens:
            if not isinstance(token, (list, dict, tuple, set, frozenset)):
                raise ValueError(f"it is {token!r:.60}, and the first token is a list or a dict of features")
            self._add_all(token, "", 0)
            self._ends.append(self._n_entries)

    @property
    def n_tokens(self):
        return len(self._ends) - 1

    def entries(self):
        """The tokens' offsets, and the entries' ids and values. Those are None if all are 1."""
        self._end_part()
        values = None
        if any([part is not None for part in self._value_parts]):
            parts = zip(self._id_parts, self._value_parts)
            values = np.concatenate([np.ones(len(ids)) if own is None else own for ids, own in parts])
        return np.array(self._ends, np.int64), np.concatenate(self._id_parts), values


def add_cells(
    const int64_t[::1] offsets,  # (tokens + 1) among the entries
    const int32_t[::1] ids,  # (entries) their features
    const double[::1] values,  # (entries) or None for ones
    const int32_t[::1] starts,  # (features + 1) among the cells
    const int32_t[::1] labels,  # (cells)
    Py_ssize_t n_hidden,  # a cell has so many weights, for its label's adjacent columns of the table
    const double[::1] weights,  # (cells * n_hidden)
    double[:, ::1] table,  # (tokens, width)
):
    """Adds each token's features' weights to its row."""
    cdef Py_ssize_t token, entry, cell, hidden
    cdef bint has_values = values is not None
    cdef double value
    with nogil:
        for token in range(table.shape[0]):
            for entry in range(offsets[token], offsets[token + 1]):
                value = values[entry] if has_values else 1
                for cell in range(starts[ids[entry]], starts[ids[entry] + 1]):
                    for hidden in range(n_hidden):
                        table[token, labels[cell] * n_hidden + hidden] += (
                            value * weights[cell * n_hidden + hidden]
                        )


def use_cells(
    bint scatters,
    const int64_t[::1] offsets,  # (tokens + 1) among the entries
    const int32_t[::1] cells,  # (entries)
    const double[::1] values,  # (entries) or None for ones
    const uint16_t[::1] columns,  # (entries) their first columns of the table
    Py_ssize_t n_hidden,
    double[::1] weights,
    double[:, ::1] table,  # (tokens, width)
):
    """As `add_cells`, for tokens that list their cells, which spares the processor a guess for each feature.
    If it `scatters`, it adds each token's row to those weights instead."""
    cdef Py_ssize_t token, entry, hidden
    cdef bint is_plain = values is None and n_hidden == 1, has_values = values is not None
    cdef double value
    cdef double* row
    with nogil:
        for token in range(table.shape[0]):
            row = &table[token, 0]
            if is_plain and scatters:
                for entry in range(offsets[token], offsets[token + 1]):
                    weights[cells[entry]] += row[columns[entry]]
            elif is_plain:
                for entry in range(offsets[token], offsets[token + 1]):
                    row[columns[entry]] += weights[cells[entry]]
            else:
                for entry in range(offsets[token], offsets[token + 1]):
                    value = values[entry] if has_values else 1
                    for hidden in range(n_hidden):
                        if scatters:
                            weights[cells[entry] * n_hidden + hidden] += value * row[columns[entry] + hidden]
                        else:
                            row[columns[entry] + hidden] += value * weights[cells[entry] * n_hidden + hidden]


def occurrences(const int32_t[::1] ids, Py_ssize_t n_features):
    """How many entries each feature has; and those that have any, in the order of their first."""
    cdef int32_t[::1] counts = np.zeros(n_features, np.int32), order = np.empty(n_features, np.int32)
    cdef Py_ssize_t entry, n_seen = 0
    for entry in range(ids.shape[0]):
        if not counts[ids[entry]]:
            order[n_seen] = ids[entry]
            n_seen += 1
        counts[ids[entry]] += 1
    return np.asarray(counts), np.asarray(order)[:n_seen]


def expand(
    const int64_t[::1] offsets,
    const int32_t[::1] ids,
    const double[::1] values,
    const int32_t[::1] firsts,  # (features)
    const int32_t[::1] sizes,  # (features)
):
    """New offsets, ids and values, in which an entry has become its feature's run of so many ids from its
    first."""
    cdef Py_ssize_t token, entry, n_new = 0
    cdef int32_t new_id
    cdef bint has_values = values is not None
    for entry in range(ids.shape[0]):
        n_new += sizes[ids[entry]]
    cdef int64_t[::1] new_offsets = np.zeros(offsets.shape[0], np.int64)
    cdef int32_t[::1] new_ids = np.empty(n_new, np.int32)
    cdef double[::1] new_values = np.empty(n_new * has_values)
    n_new = 0
    for token in range(offsets.shape[0] - 1):
        for entry in range(offsets[token], offsets[token + 1]):
            for new_id in range(firsts[ids[entry]], firsts[ids[entry]] + sizes[ids[entry]]):
                new_ids[n_new] = new_id
                if has_values:
                    new_values[n_new] = values[entry]
                n_new += 1
        new_offsets[token + 1] = n_new
    return np.asarray(new_offsets), np.asarray(new_ids), np.asarray(new_values) if has_values else None
