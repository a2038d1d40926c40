"""Sums over the alignments of each sentence's tree to the other sentence of its pair.

Each token links to one token of the other sentence, or to none. Sentences 2p and 2p + 1 are pair p, and a
*direction* is 0 or 1 for the one that is aligned. Its *factors* are the exponentials of its weights.
"""

from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef enum:
    CLASSES = 16
    CUES = 64
    MATCHES = 3  # the same word, stem or first letters
    # Where each kind of factor starts.
    OF_MATCH = 0  # (MATCHES, CLASSES) a link between alike words
    OF_GUESS = MATCHES * CLASSES  # (CUES, CLASSES) any other link, by its own cue and its partner's class
    OF_UNLINKED = OF_GUESS + CUES * CLASSES  # (CLASSES)
    OF_RELATION = OF_UNLINKED + CLASSES  # how a token's partner stands to its parent's partner
    CHILD = 0
    GRANDCHILD = 1
    PARENT = 2
    SAME = 3
    BOTH_UNLINKED = 4
    RELATIONS = 5
    CLASS = 3  # the columns of `tokens`, after the numbers of the word, its stem and its first letters
    CUE = 4
    HEAD = 5  # its parent's place in the sentence, or -1
    ORDER = 6  # the places, with each after its children

N_CLASSES, N_CUES, N_WEIGHTS = CLASSES, CUES, OF_RELATION + RELATIONS


cdef class Matcher:
    cdef const int32_t[:, ::1] tokens
    cdef const int64_t[::1] offsets
    cdef const double[:, ::1] factors
    # For each direction, a row for each token with an entry for each partner, and a last one for none:
    cdef double[:, ::1] insides, messages
    cdef int32_t[:, ::1] places  # of the link's factor
    cdef double[::1] ratios, outside

    def __init__(self, tokens, offsets, factors):
        self.tokens, self.offsets, self.factors = tokens, offsets, factors
        lengths = np.diff(offsets).reshape(-1, 2) + 1
        self.insides, self.messages = np.empty((2, 2, lengths.prod(axis=1).max(initial=1)))
        self.places = np.empty((2, self.insides.shape[1]), np.int32)
        self.ratios, self.outside = np.empty((2, lengths.max(initial=1)))

    cdef double up(self, int64_t pair, int32_t way) noexcept nogil:
        """The log weight of all alignments. It leaves each row of `insides` with a sum of 1."""
        cdef int64_t own = self.offsets[2 * pair + way], other = self.offsets[2 * pair + 1 - way]
        cdef int32_t n = self.offsets[2 * pair + way + 1] - own, m = self.offsets[2 * pair + 2 - way] - other
        cdef int32_t step, i, j, match, head
        cdef const double* factors = &self.factors[way, 0]
        cdef double* row
        cdef double* message
        cdef int32_t* places
        cdef double log_weight = 0, share = 1.0 / max(m, 1)
        for i in range(n):
            row, places = &self.insides[way, i * (m + 1)], &self.places[way, i * (m + 1)]
            for j in range(m):
                places[j] = OF_GUESS + self.tokens[own + i, CUE] * CLASSES + self.tokens[other + j, CLASS]
                row[j] = factors[places[j]] * share
                if self.tokens[own + i, MATCHES - 1] == self.tokens[other + j, MATCHES - 1]:
                    match = self.tokens[own + i, 0] != self.tokens[other + j, 0]
                    match += self.tokens[own + i, 1] != self.tokens[other + j, 1]
                    places[j] = OF_MATCH + match * CLASSES + self.tokens[own + i, CLASS]
                    row[j] = factors[places[j]]
            places[m] = OF_UNLINKED + self.tokens[own + i, CLASS]
            row[m] = factors[places[m]]
            log_weight += log(normalize(row, m + 1))
        factors += OF_RELATION
        for step in range(n):
            i = self.tokens[own + step, ORDER]
            if self.tokens[own + i, HEAD] < 0:
                continue
            row, message = &self.insides[way, i * (m + 1)], &self.messages[way, i * (m + 1)]
            for j in range(m):
                message[j] = 1 + (factors[SAME] - 1) * row[j]
            message[m] = 1 + (factors[BOTH_UNLINKED] - 1) * row[m]
            for j in range(m):
                head = self.tokens[other + j, HEAD]
                if head >= 0:
                    message[head] += (factors[CHILD] - 1) * row[j]
                    message[j] += (factors[PARENT] - 1) * row[head]
                    if self.tokens[other + head, HEAD] >= 0:
                        message[self.tokens[other + head, HEAD]] += (factors[GRANDCHILD] - 1) * row[j]
            row = &self.insides[way, self.tokens[own + i, HEAD] * (m + 1)]
            for j in range(m + 1):
                row[j] *= message[j]
            log_weight += log(normalize(row, m + 1))
        return log_weight

    cdef void down(self, int64_t pair, int32_t way, double factor, double* gradient) noexcept nogil:
        """After `up`: turns `insides` into posteriors, and adds `factor` times the weights' expected
        counts."""
        cdef int64_t own = self.offsets[2 * pair + way], other = self.offsets[2 * pair + 1 - way]
        cdef int32_t n = self.offsets[2 * pair + way + 1] - own, m = self.offsets[2 * pair + 2 - way] - other
        cdef int32_t step, i, j, head, above
        cdef const double* factors = &self.factors[way, OF_RELATION]
        cdef double* ratios = &self.ratios[0]
        cdef double* outside = &self.outside[0]
        cdef double* row
        cdef double total
        cdef double sums[RELATIONS]
        for j in range(RELATIONS):
            sums[j] = 0
        for step in range(n - 1, -1, -1):
            i = self.tokens[own + step, ORDER]
            row, head = &self.insides[way, i * (m + 1)], self.tokens[own + i, HEAD]
            if head >= 0:
                total = 0
                for j in range(m + 1):
                    ratios[j] = self.insides[way, head * (m + 1) + j] / self.messages[way, i * (m + 1) + j]
                    total += ratios[j]
                for j in range(m):
                    outside[j] = total + (factors[SAME] - 1) * ratios[j]
                    sums[SAME] += ratios[j] * row[j]
                outside[m] = total + (factors[BOTH_UNLINKED] - 1) * ratios[m]
                sums[BOTH_UNLINKED] += ratios[m] * row[m]
                for j in range(m):
                    head = self.tokens[other + j, HEAD]
                    if head >= 0:
                        outside[j] += (factors[CHILD] - 1) * ratios[head]
                        outside[head] += (factors[PARENT] - 1) * ratios[j]
                        sums[CHILD] += ratios[head] * row[j]
                        sums[PARENT] += ratios[j] * row[head]
                        above = self.tokens[other + head, HEAD]
                        if above >= 0:
                            outside[j] += (factors[GRANDCHILD] - 1) * ratios[above]
                            sums[GRANDCHILD] += ratios[above] * row[j]
                for j in range(m + 1):
                    row[j] *= outside[j]
            for j in range(m + 1):
                gradient[self.places[way, i * (m + 1) + j]] += factor * row[j]
        for j in range(RELATIONS):
            gradient[OF_RELATION + j] += factor * factors[j] * sums[j]

    def run(
        self,
        int64_t first,
        int64_t last,
        const double[:, ::1] scales,
        double[::1] logits,
        const double[::1] labels=None,
    ):
        """Adds each direction's log weight, times its scale, to those pairs' logits. With `labels`, it
        returns the gradient of the logistic loss."""
        cdef double[:, ::1] gradient = np.zeros((2, N_WEIGHTS))
        cdef int64_t pair
        cdef int32_t way
        with nogil:
            for pair in range(first, last):
                logits[pair] += scales[pair, 0] * self.up(pair, 0) + scales[pair, 1] * self.up(pair, 1)
                for way in range(0 if labels is None else 2):
                    self.down(
                        pair,
                        way,
                        scales[pair, way] * (1 / (1 + exp(-logits[pair])) - labels[pair]),
                        &gradient[way, 0],
                    )
        return np.asarray(gradient)

    def posteriors(self, int64_t pair, int32_t way):
        """Its tokens x (the other sentence's + 1)."""
        cdef double[::1] unused = np.zeros(N_WEIGHTS)
        self.up(pair, way)
        self.down(pair, way, 0, &unused[0])
        n, m = np.diff(self.offsets[2 * pair : 2 * pair + 3])[[way, 1 - way]]
        return np.array(self.insides[way, : n * (m + 1)]).reshape(n, m + 1)


cdef inline double normalize(double* row, int32_t n) noexcept nogil:
    cdef double total = 0, inverse
    cdef int32_t j
    for j in range(n):
        total += row[j]
    inverse = 1 / total
    for j in range(n):
        row[j] *= inverse
    return total
