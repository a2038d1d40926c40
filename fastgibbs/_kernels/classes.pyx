"""Word classes by the likelihood of a class bigram model: moving words, and merging classes.

With f(n) = n log n, that likelihood is the sum of f(pair's count), less twice the sum of f(class's count),
plus a constant. Class n_classes is the edge of a sequence, at either end.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t

from .stream cimport fg_stream, fg_uniform

import numpy as np

cdef enum:
    TABULATED = 65536

cdef double[TABULATED] N_LOG_N
N_LOG_N[0] = 0
for number in range(1, TABULATED):
    N_LOG_N[number] = number * log(number)


cdef inline double f(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < TABULATED else n * log(<double>n)


cdef struct Side:
    # A word's neighbours on one side, other than itself, and the pairs' counts with a row for each of theirs.
    const int32_t* starts  # (words + 1)
    const int32_t* neighbours
    const int32_t* counts
    int32_t* pairs  # (classes + 1, classes + 1)
    float* steps  # the same shape: f(count + 1) - f(count)
    int32_t* by_class  # (classes + 1) the word's counts
    int32_t* listed  # (classes + 1) the classes where those are not 0
    int32_t n_listed


cdef Side view(object side) except *:
    cdef const int32_t[::1] starts = side.starts, neighbours = side.neighbours, counts = side.counts
    cdef int32_t[:, ::1] pairs = side.pairs, scratch = side.scratch
    cdef float[:, ::1] steps = side.steps
    return Side(
        &starts[0], &neighbours[0], &counts[0], &pairs[0, 0], &steps[0, 0], &scratch[0, 0], &scratch[1, 0], 0
    )


cdef inline void gather(Side* side, const int32_t* classes, int32_t word) noexcept nogil:
    cdef int32_t n, other
    for n in range(side.n_listed):
        side.by_class[side.listed[n]] = 0
    side.n_listed = 0
    for n in range(side.starts[word], side.starts[word + 1]):
        other = classes[side.neighbours[n]]
        if not side.by_class[other]:
            side.listed[side.n_listed] = other
            side.n_listed += 1
        side.by_class[other] += side.counts[n]


cdef inline void add(
    Side* sides, int64_t width, int32_t first, int32_t second, int32_t change
) noexcept nogil:
    cdef int64_t cell = first * width + second, mirrored = second * width + first
    cdef int32_t count = sides[0].pairs[cell] + change
    sides[0].pairs[cell] = sides[1].pairs[mirrored] = count
    sides[0].steps[cell] = sides[1].steps[mirrored] = <float>(f(count + <int64_t>1) - f(count))


cdef inline void move(Side* sides, int64_t width, int32_t own, int32_t repeats, int32_t sign) noexcept nogil:
    cdef int32_t n, other
    for n in range(sides[0].n_listed):
        other = sides[0].listed[n]
        add(sides, width, other, own, sign * sides[0].by_class[other])
    for n in range(sides[1].n_listed):
        other = sides[1].listed[n]
        add(sides, width, own, other, sign * sides[1].by_class[other])
    add(sides, width, own, own, sign * repeats)


cdef inline void add_gains(const Side* side, int64_t width, double* gains, float* of_ones) noexcept nogil:
    """Most of a word's counts are 1, and those add a row that is ready."""
    cdef const int32_t* row
    cdef const float* steps
    cdef int64_t n, k, count
    for n in range(side.n_listed):
        row, steps = side.pairs + side.listed[n] * width, side.steps + side.listed[n] * width
        count = side.by_class[side.listed[n]]
        if count == 1:
            for k in range(width):
                of_ones[k] += steps[k]
        else:
            for k in range(width):
                gains[k] += f(row[k] + count) - f(row[k])


cdef inline double diagonal_gain(const Side* sides, int64_t width, int32_t k, int32_t repeats) noexcept nogil:
    """What the two sides' gains miss, as both add to the class's pair with itself."""
    cdef int64_t count = sides[0].pairs[k * width + k]
    cdef int64_t before = sides[0].by_class[k], after = sides[1].by_class[k]
    return f(count + before + after + repeats) - f(count + before) - f(count + after) + f(count)


cdef inline double gain(
    const Side* sides, int64_t width, int32_t k, int32_t repeats, int64_t size, int64_t tokens
) noexcept nogil:
    """Of putting the word into class k, without float32's rounding."""
    cdef double total = diagonal_gain(sides, width, k, repeats) - 2 * (f(size + tokens) - f(size))
    cdef int64_t side, n, count
    for side in range(2):
        for n in range(sides[side].n_listed):
            count = sides[side].pairs[sides[side].listed[n] * width + k]
            total += f(count + sides[side].by_class[sides[side].listed[n]]) - f(count)
    return total


def exchange(
    object before,  # its pairs, steps and scratch, which is zero on entry, are updated
    object after,
    const int32_t[::1] words,  # in the order to visit them
    const int64_t[::1] word_counts,
    const int32_t[::1] repeats,  # (words) how often each follows itself
    int32_t[::1] classes,  # (words + 1) updated
    int64_t[::1] sizes,  # (classes) tokens; updated
    double heat,
    uint64_t key,
):
    """Moves each word to its best class, unless it is the last of its own. With a `heat`, it draws the class
    instead, at that temperature for each of the word's tokens. Returns the change in log-likelihood."""
    cdef Side[2] sides = [view(before), view(after)]
    cdef int64_t n_classes = sizes.shape[0], width = n_classes + 1, tokens, turn, n
    cdef double[::1] gain_array = np.empty(width), costs = np.zeros(width)
    cdef float[::1] of_ones = np.empty(width, np.float32)
    cdef double* gains = &gain_array[0]
    cdef double change = 0, step, peak
    cdef int64_t costed = -1
    cdef int32_t word, own, best, k
    cdef uint64_t stream = fg_stream(key, 0)
    with nogil:
        for turn in range(words.shape[0]):
            word = words[turn]
            own, tokens = classes[word], word_counts[word]
            if sizes[own] == tokens:
                continue
            gather(&sides[0], &classes[0], word)
            gather(&sides[1], &classes[0], word)
            move(sides, width, own, repeats[word], -1)
            sizes[own] -= tokens
            if tokens != costed:  # words come by count, so most share these
                for k in range(n_classes):
                    costs[k] = 2 * (f(sizes[k] + tokens) - f(sizes[k]))
            costed, costs[own] = tokens, 2 * (f(sizes[own] + tokens) - f(sizes[own]))
            for k in range(width):
                gains[k], of_ones[k] = -costs[k], 0
            add_gains(&sides[0], width, gains, &of_ones[0])
            add_gains(&sides[1], width, gains, &of_ones[0])
            for n in range(n_classes if repeats[word] else sides[0].n_listed):
                k = n if repeats[word] else sides[0].listed[n]
                gains[k] += diagonal_gain(sides, width, k, repeats[word])
            best, peak = own, -INFINITY
            for k in range(n_classes):
                gains[k] += of_ones[k]
                if gains[k] > peak:
                    best, peak = k, gains[k]
            if heat:
                best = draw(gains, n_classes, peak, heat * tokens, &stream)
            if best != own:
                step = gain(sides, width, best, repeats[word], sizes[best], tokens)
                step -= gain(sides, width, own, repeats[word], sizes[own], tokens)
                if heat or step > 1e-6:
                    change += step
                else:
                    best = own
            move(sides, width, best, repeats[word], 1)
            sizes[best] += tokens
            classes[word] = best
            costs[own] = 2 * (f(sizes[own] + tokens) - f(sizes[own]))
            costs[best] = 2 * (f(sizes[best] + tokens) - f(sizes[best]))
    before.scratch[:] = after.scratch[:] = 0
    return change


cdef inline int32_t draw(
    double* gains, int64_t n, double peak, double temperature, uint64_t* stream
) noexcept nogil:
    """In proportion to exp(gain / temperature), but for the hopeless."""
    cdef double total = 0, least = peak - 12 * temperature
    cdef int32_t k
    for k in range(n):
        if gains[k] > least:
            total += exp((gains[k] - peak) / temperature)
        gains[k] = total
    total *= fg_uniform(stream)
    k = 0
    while k < n - 1 and gains[k] <= total:
        k += 1
    return k


cdef inline double pooled(int64_t first, int64_t second) noexcept nogil:
    return f(first + second) - f(first) - f(second)


def pool(const int64_t[::1] counts, double sign, double[:, ::1] gains):
    """For each pair of classes i < j, adds what pooling their `counts` with some third class gains."""
    cdef const int64_t[::1] places = np.flatnonzero(counts)
    cdef const int64_t[::1] values = np.take(counts, places)
    cdef Py_ssize_t i, j
    cdef double* row
    with nogil:
        for i in range(places.shape[0]):
            row = &gains[places[i], 0]
            for j in range(i + 1, places.shape[0]):
                row[places[j]] += sign * pooled(values[i], values[j])


def pool_with(const int64_t[:, ::1] pairs, const int64_t[::1] counts, double[::1] gains):
    """For each row of `pairs`, adds what pooling it with `counts` gains."""
    cdef const int64_t[::1] places = np.flatnonzero(counts)
    cdef Py_ssize_t row, n
    with nogil:
        for row in range(gains.shape[0]):
            for n in range(places.shape[0]):
                gains[row] += pooled(pairs[row, places[n]], counts[places[n]])
