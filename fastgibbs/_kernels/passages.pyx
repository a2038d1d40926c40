"""Cutting a row of sentences into segments. A *table* has a log weight for each segment, at [first sentence,
length - 1], and -inf for one that is not allowed."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t

import numpy as np

# A term this far below the largest changes no double.
cdef double NEGLIGIBLE = -37


def score_segments(
    const int32_t[::1] words, const int64_t[::1] offsets, const double[::1] priors, double total,
    double[:, ::1] table,
):
    """Writes log p(a segment's words) under a Dirichlet-multinomial, whose prior sums to `total`."""
    cdef int64_t n = offsets.shape[0] - 1, first, last, token, end
    cdef double[::1] weights = np.array(priors), log_totals = np.zeros(words.shape[0] + 1)
    cdef double product, log_product
    with nogil:
        for token in range(words.shape[0]):
            log_totals[token + 1] = log_totals[token] + log(total + token)
        for first in range(n):
            end, log_product = min(first + table.shape[1], n), 0
            for last in range(first, end):
                product = 1
                for token in range(offsets[last], offsets[last + 1]):
                    product *= weights[words[token]]
                    weights[words[token]] += 1
                    if not 1e-200 < product < 1e200:
                        log_product, product = log_product + log(product), 1
                log_product += log(product)
                table[first, last - first] = log_product - log_totals[offsets[last + 1] - offsets[first]]
            table[first, end - first :] = -INFINITY
            for token in range(offsets[first], offsets[end]):
                weights[words[token]] = priors[words[token]]


cdef class Cuts:
    """A state is a place between two sentences, with the number of segments before it. Place i has `width`
    states, from lowest[i] segments on. If the segments are not counted, each place has just one."""

    cdef const double[:, ::1] table
    cdef const int64_t[::1] lowest
    cdef double[:, ::1] forward, backward
    cdef double[::1] peaks
    cdef int64_t n, width, step, final

    def __init__(
        self, const double[:, ::1] table, const int64_t[::1] lowest=None, int64_t width=1,
        int64_t n_segments=0,
    ):
        """The first place's states start from 0, and the last one's include `n_segments`."""
        self.table, self.n, self.width, self.step = table, table.shape[0], width, lowest is not None
        self.lowest = lowest if self.step else np.zeros(self.n + 1, np.int64)
        self.final = n_segments - self.lowest[self.n]
        self.forward, self.peaks = np.empty((self.n + 1, width)), np.empty(max(width, table.shape[1]))

    cdef inline double combine(
        self, const double* logs, int64_t place, int64_t way, int64_t n, bint maximize
    ) noexcept nogil:
        """One place's log weight, where the segments are not counted."""
        cdef const double* weights = &self.table[place - (way > 0), 0]
        cdef double* terms = &self.peaks[0]
        cdef int64_t k, stride = 1 - self.table.shape[1] if way > 0 else 1
        cdef double peak = -INFINITY, total = 0
        for k in range(n):
            terms[k] = logs[place - way * (k + 1)] + weights[k * stride]
            peak = terms[k] if terms[k] > peak else peak
        for k in range(0 if maximize else n):
            if terms[k] > peak + NEGLIGIBLE:
                total += exp(terms[k] - peak)
        return peak + (log(total) if total else 0)

    cdef void fill(self, double[:, ::1] logs, int64_t way, bint maximize) noexcept nogil:
        """From the first place if `way` is 1, and from the last if it is -1."""
        cdef int64_t count, place, length, other, shift, k
        cdef double weight, term
        cdef double* row
        cdef const double* before
        cdef bint is_summing
        logs[0 if way > 0 else self.n, :] = -INFINITY
        logs[0 if way > 0 else self.n, 0 if way > 0 else self.final] = 0
        for count in range(1, self.n + 1):
            place = count if way > 0 else self.n - count
            row = &logs[place, 0]
            if not self.step:
                row[0] = self.combine(&logs[0, 0], place, way, min(count, self.table.shape[1]), maximize)
                continue
            for k in range(self.width):
                self.peaks[k], row[k] = -INFINITY, 0
            for is_summing in range(2 - maximize):
                for length in range(1, min(count, self.table.shape[1]) + 1):
                    other = place - way * length
                    weight, before = self.table[min(place, other), length - 1], &logs[other, 0]
                    shift = self.lowest[place] - self.lowest[other] - way * self.step
                    for k in range(max(0, -shift), min(self.width, self.width - shift)):
                        term = before[k + shift] + weight
                        if not is_summing:
                            self.peaks[k] = term if term > self.peaks[k] else self.peaks[k]
                        elif term > self.peaks[k] + NEGLIGIBLE:
                            row[k] += exp(term - self.peaks[k])
            for k in range(self.width):
                row[k] = self.peaks[k] + (log(row[k]) if row[k] else 0)

    def log_weight(self):
        """Of all ways to cut."""
        with nogil:
            self.fill(self.forward, 1, False)
        return self.forward[self.n, self.final]

    def posteriors(self):
        """Each segment's probability, laid out like the table; and the log weight."""
        cdef double total = self.log_weight(), term
        cdef double[:, ::1] out = np.zeros_like(self.table)
        cdef int64_t first, length, shift, k
        self.backward = np.empty_like(self.forward)
        with nogil:
            self.fill(self.backward, -1, False)
            for first in range(self.n if total > -INFINITY else 0):
                for length in range(1, min(self.n - first, self.table.shape[1]) + 1):
                    shift = self.lowest[first] + self.step - self.lowest[first + length]
                    for k in range(max(0, -shift), min(self.width, self.width - shift)):
                        term = self.forward[first, k] + self.backward[first + length, k + shift] - total
                        if term + self.table[first, length - 1] > NEGLIGIBLE:
                            out[first, length - 1] += exp(term + self.table[first, length - 1])
        return np.asarray(out), total

    def best(self):
        """The segments' lengths, or None if there is no way to cut."""
        cdef int64_t place = self.n, k = self.final, length = 0, other = 0
        cdef double weight
        with nogil:
            self.fill(self.forward, 1, True)
        if self.forward[place, k] == -INFINITY:
            return None
        lengths = []
        while place:
            for length in range(min(place, self.table.shape[1]), 0, -1):
                other = k + self.lowest[place] - self.lowest[place - length] - self.step
                if 0 <= other < self.width:
                    weight = self.forward[place - length, other] + self.table[place - length, length - 1]
                    if weight == self.forward[place, k]:
                        break
            lengths.append(length)
            place, k = place - length, other
        return lengths[::-1]
