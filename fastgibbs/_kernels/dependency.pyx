"""A split-head chart: it loads each sentence's weights, has simd/dependency.h fill the tables, and reads
counts, posteriors or trees off them. `_inference/head_chart.py` describes the weights."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

import numpy as np

from .charts cimport (
    FG_ARC_WEIGHTS,
    FG_ARCS,
    FG_DONE,
    FG_GOING,
    FG_HEAD_TABLES,
    FG_ROOT_ROW,
    FG_SCALE_ROW,
    FG_WORD_ROWS,
    fg_heads,
)
from .dispatch cimport FG_DOUBLE_LANES, fg_routines, routines
from .growing cimport on_cache_line
from .stream cimport fg_stream, fg_uniform


cdef class HeadChart:
    """For one thread. Its methods take the sentences from `first` up to `last`."""

    cdef const fg_routines* routine
    cdef fg_heads heads
    cdef int64_t longest
    cdef double total
    cdef const double[:, ::1] roots, decisions
    cdef const double[:, :, ::1] arcs
    cdef const double[::1] arc_weights
    cdef const int32_t[::1] symbols, rows, root_rows
    cdef const int64_t[::1] offsets, square_offsets
    cdef double[::1] tables, options
    cdef int32_t[:, ::1] waiting

    def __init__(self, str instruction_set, weights, sentences, int32_t longest):
        """A sentence of more than `longest` words has no parse."""
        cdef int64_t stride = longest // FG_DOUBLE_LANES * FG_DOUBLE_LANES + FG_DOUBLE_LANES
        cdef int64_t size = FG_HEAD_TABLES * (longest + 1) * stride, of_words = FG_WORD_ROWS * 2 * stride
        self.routine, self.longest = routines(instruction_set), longest
        self.roots, self.arcs, self.decisions = weights
        self.symbols, self.rows, self.root_rows = sentences.symbols, sentences.rows, sentences.root_rows
        self.offsets, self.square_offsets = sentences.offsets, sentences.square_offsets
        self.arc_weights = sentences.arc_weights
        self.tables = np.zeros(2 * (size + of_words) + FG_DOUBLE_LANES)
        self.options, self.waiting = np.empty(longest + 1), np.empty((2 * longest + 2, 4), np.int32)
        cdef double* inside = <double*>on_cache_line(&self.tables[0])
        self.heads = fg_heads(
            0, 0, inside, inside + size, inside + size + of_words, inside + 2 * size + of_words
        )

    cdef inline double* table(self, double* tables, int64_t number) noexcept nogil:
        return tables + number * (self.heads.n_words + 1) * self.heads.stride

    cdef inline double inside(self, int32_t table, int32_t start, int32_t end) noexcept nogil:
        return self.table(self.heads.inside, table)[(end - start) * self.heads.stride + start]

    cdef void load(self, int64_t number) noexcept nogil:
        cdef int64_t n = self.heads.n_words, stride = self.heads.stride, first = self.offsets[number], i, j, k
        cdef const int32_t* symbols = &self.symbols[first]
        cdef double* to_right = self.table(self.heads.inside, FG_ARC_WEIGHTS)
        cdef double* to_left = self.table(self.heads.inside, FG_ARC_WEIGHTS + 1)
        cdef double* by_word = self.heads.by_word
        cdef double* roots = by_word + FG_ROOT_ROW * 2 * stride
        cdef double* totals = by_word + FG_SCALE_ROW * 2 * stride
        cdef const double* own
        memset(to_right, 0, sizeof(double) * 2 * (n + 1) * stride)
        memset(by_word, 0, sizeof(double) * FG_WORD_ROWS * 2 * stride)
        for i in range(n):
            own = &self.decisions[self.rows[first + i], 0]
            for k in range(8):
                by_word[k * 2 * stride + i] = own[k]
            roots[i] = self.roots[0 if self.root_rows is None else self.root_rows[number], symbols[i]]
            own = &self.arcs[self.rows[first + i], 0, 0]
            for j in range(i + 1, n):
                to_right[(j - i) * stride + i] = own[symbols[j]]
            own = &self.arcs[self.rows[first + i], 1, 0]
            for j in range(i):
                to_left[(i - j) * stride + j] = own[symbols[j]]
        for j in range(0 if self.arc_weights is None else n):
            own = &self.arc_weights[self.square_offsets[number] + j * (n + 1)]
            roots[j] *= own[0]
            for i in range(n):
                (to_right if i < j else to_left)[max(j - i, i - j) * stride + min(i, j)] *= own[i + 1]
        for i in range(n):
            totals[i] = roots[i]
        for k in range(1, n):
            for i in range(n - k):
                totals[i] += to_left[k * stride + i]
        for k in range(1, n):
            for i in range(n - k):
                totals[i + k] += to_right[k * stride + i]

    cdef double fill(self, int64_t number, bint maximize) noexcept nogil:
        """The log of the sentence's weight. It leaves a `total` of 0 if there is no tree to read."""
        cdef int64_t n = self.offsets[number + 1] - self.offsets[number]
        cdef double log_weight
        self.total = 0
        if not n or n > self.longest:
            return -INFINITY if n else 0
        self.heads.n_words = n
        self.heads.stride = (n + FG_DOUBLE_LANES - 1) // FG_DOUBLE_LANES * FG_DOUBLE_LANES
        self.load(number)
        self.total = self.routine.heads_inside(&self.heads, maximize, &log_weight)
        return log_weight

    def score(self, int64_t first, int64_t last, double[::1] log_weights):
        cdef int64_t number
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)

    def count(self, int64_t first, int64_t last, double[::1] log_weights, counts):
        """Adds the expected counts to three arrays like the weights."""
        cdef double[:, ::1] roots = counts[0], decisions = counts[2]
        cdef double[:, :, ::1] arcs = counts[1]
        cdef int64_t number, n, stride, i, j, k
        cdef const int32_t* symbols
        cdef const double* found
        cdef double* own
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)
                if not self.total:
                    continue
                self.routine.heads_outside(&self.heads, self.total)
                n = self.heads.n_words
                stride = self.heads.stride
                symbols = &self.symbols[self.offsets[number]]
                for i in range(n):
                    own = &roots[0 if self.root_rows is None else self.root_rows[number], 0]
                    own[symbols[i]] += self.heads.word_counts[FG_ROOT_ROW * 2 * stride + i]
                    own = &decisions[self.rows[self.offsets[number] + i], 0]
                    for k in range(8):
                        own[k] += self.heads.word_counts[k * 2 * stride + i]
                    own = &arcs[self.rows[self.offsets[number] + i], 0, 0]
                    found = self.table(self.heads.outside, FG_ARC_WEIGHTS)
                    for j in range(i + 1, n):
                        own[symbols[j]] += found[(j - i) * stride + i]
                    own, found = own + arcs.shape[2], self.table(self.heads.outside, FG_ARC_WEIGHTS + 1)
                    for j in range(i):
                        own[symbols[j]] += found[(i - j) * stride + j]

    def posteriors(self, int64_t first, int64_t last, double[::1] log_weights, double[::1] out):
        """Writes a row for each word, with the probability of each head: the root, and then the words."""
        cdef int64_t number, n, stride, i, j
        cdef const double* to_right
        cdef const double* to_left
        cdef double* row
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)
                if not self.total:
                    continue
                self.routine.heads_outside(&self.heads, self.total)
                n, stride = self.heads.n_words, self.heads.stride
                to_right = self.table(self.heads.outside, FG_ARC_WEIGHTS)
                to_left = self.table(self.heads.outside, FG_ARC_WEIGHTS + 1)
                for j in range(n):
                    row = &out[self.square_offsets[number] + j * (n + 1)]
                    row[0] = self.heads.word_counts[FG_ROOT_ROW * 2 * stride + j]
                    for i in range(j):
                        row[i + 1] = to_right[(j - i) * stride + i]
                    for i in range(j + 1, n):
                        row[i + 1] = to_left[(i - j) * stride + j]

    cdef int32_t choose(self, int32_t first, int32_t last, uint64_t* stream) noexcept nogil:
        """One of those `options`: the best without a `stream`, or else a draw."""
        cdef int32_t k, chosen = first
        cdef double total = 0
        for k in range(first, last):
            total += self.options[k]
            chosen = k if self.options[k] > self.options[chosen] else chosen
        if stream == NULL:
            return chosen
        total *= fg_uniform(stream)
        for k in range(first, last):
            total -= self.options[k]
            if total < 0:
                return k
        return chosen

    cdef inline int32_t push(
        self, int32_t n, bint is_arc, bint is_left, int32_t start, int32_t end
    ) noexcept nogil:
        cdef int32_t* own = &self.waiting[n, 0]
        own[0], own[1], own[2], own[3] = is_arc, is_left, start, end
        return n + (start < end)

    cdef void trace(self, int32_t* heads, uint64_t* stream) noexcept nogil:
        cdef int32_t n = self.heads.n_words, k, n_waiting, is_arc, is_left, i, j
        for k in range(n):
            self.options[k] = self.heads.by_word[FG_ROOT_ROW * 2 * self.heads.stride + k]
            self.options[k] *= self.inside(FG_DONE + 1, 0, k) * self.inside(FG_DONE, k, n - 1)
        k = self.choose(0, n, stream)
        heads[k], n_waiting = 0, self.push(self.push(0, False, True, 0, k), False, False, k, n - 1)
        while n_waiting:
            n_waiting -= 1
            is_arc, is_left = self.waiting[n_waiting, 0], self.waiting[n_waiting, 1]
            i, j = self.waiting[n_waiting, 2], self.waiting[n_waiting, 3]
            if is_arc:
                heads[i if is_left else j] = (j if is_left else i) + 1
                for k in range(i, j):
                    self.options[k] = self.inside(FG_DONE if is_left else FG_GOING, i, k)
                    self.options[k] *= self.inside((FG_GOING if is_left else FG_DONE) + 1, k + 1, j)
                k = self.choose(i, j, stream)
                n_waiting = self.push(self.push(n_waiting, False, False, i, k), False, True, k + 1, j)
                continue
            for k in range(i + 1 - is_left, j + 1 - is_left):
                self.options[k] = self.inside(FG_DONE + 1 if is_left else FG_ARCS, i, k)
                self.options[k] *= self.inside(FG_ARCS + 1 if is_left else FG_DONE, k, j)
            k = self.choose(i + 1 - is_left, j + 1 - is_left, stream)
            n_waiting = self.push(self.push(n_waiting, not is_left, is_left, i, k), is_left, is_left, k, j)

    def trees(self, int64_t first, int64_t last, double[::1] log_weights, int32_t[::1] heads, key):
        """Writes each token's head: in the best tree without a `key`, or else in a draw."""
        cdef bint maximize = key is None
        cdef uint64_t seed = key or 0, stream
        cdef int64_t number
        with nogil:
            for number in range(first, last):
                log_weights[number], stream = self.fill(number, maximize), fg_stream(seed, number)
                if self.total:
                    self.trace(&heads[self.offsets[number]], NULL if maximize else &stream)
