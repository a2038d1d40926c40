"""Gibbs sampling of each mention's antecedent, with its entity's type summed out.

An entity is a tree of links to earlier mentions. A mention's *subtree* is itself and all that lead back to
it.
"""

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform

cdef enum:
    TYPES = 4

N_TYPES = TYPES


cdef inline void posterior(const double* logs, const double* priors, double* out) noexcept nogil:
    cdef int32_t t
    cdef double peak = max(logs[0], logs[1], logs[2], logs[3]), total = 0
    for t in range(TYPES):
        out[t] = priors[t] * exp(max(logs[t] - peak, -300))
        total += out[t]
    for t in range(TYPES):
        out[t] /= total


cdef class Entities:
    """Mention i's candidates run from starts[i]; the last is itself, for a new entity. `evidence` has each
    mention's log-likelihood under each type."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] candidates
    cdef const double[::1] chances, priors
    cdef const double[:, ::1] evidence
    cdef double[:, ::1] subtrees, totals, types  # the last two by an entity's first mention
    cdef double[::1] weights
    cdef int32_t[::1] firsts

    def __init__(self, starts, candidates, chances, evidence, priors):
        self.starts = starts
        self.candidates = candidates
        self.chances = chances
        self.evidence = evidence
        self.priors = priors
        self.subtrees, self.totals, self.types = np.empty((3, len(evidence), TYPES))
        self.weights = np.empty(np.diff(starts).max(initial=1))
        self.firsts = np.empty(len(evidence), np.int32)

    cdef void change(self, int32_t entity, int32_t mention, double sign) noexcept nogil:
        cdef int32_t t
        for t in range(TYPES):
            self.totals[entity, t] += sign * self.subtrees[mention, t]
        posterior(&self.totals[entity, 0], &self.priors[0], &self.types[entity, 0])

    cdef void visit(
        self, int32_t[::1] links, int32_t first, int32_t last, uint64_t* stream, double* sums
    ) noexcept nogil:
        """In the text's order, a mention's subtree is still as it was, and earlier mentions' entities are
        final."""
        cdef int32_t i, t, entity
        cdef int64_t entry, n
        cdef double total
        cdef double own[TYPES]
        for i in range(first, last):
            for t in range(TYPES):
                self.subtrees[i, t] = self.evidence[i, t]
        for i in range(last - 1, first - 1, -1):
            for t in range(TYPES * (links[i] != i)):
                self.subtrees[links[i], t] += self.subtrees[i, t]
        for i in range(first, last):
            if links[i] != i:
                self.change(self.firsts[links[i]], i, -1)
            posterior(&self.subtrees[i, 0], &self.priors[0], own)
            n, total = self.starts[i + 1] - self.starts[i], 0
            for entry in range(n):
                self.weights[entry] = 1
                if entry < n - 1:  # the likelihood of both together, against that of each alone
                    self.weights[entry], entity = 0, self.firsts[self.candidates[self.starts[i] + entry]]
                    for t in range(TYPES):
                        self.weights[entry] += self.types[entity, t] * own[t] / self.priors[t]
                self.weights[entry] *= self.chances[self.starts[i] + entry]
                total += self.weights[entry]
            for entry in range(n if sums else 0):
                sums[self.starts[i] + entry] += self.weights[entry] / total
            total, entry = total * fg_uniform(stream) - self.weights[0], 0
            while total > 0 and entry < n - 1:
                entry += 1
                total -= self.weights[entry]
            links[i] = self.candidates[self.starts[i] + entry]
            self.firsts[i] = i if links[i] == i else self.firsts[links[i]]
            self.totals[i, :] = 0
            self.change(self.firsts[i], i, 1)

    def sweep(
        self,
        int32_t[::1] links,
        int32_t first,
        int32_t last,
        uint64_t key,
        int32_t n_sweeps,
        double[::1] sums=None,
    ):
        """Over one document's mentions, or several's. It adds each candidate's conditional probability to any
        `sums`."""
        cdef uint64_t stream = fg_stream(key, 0)
        cdef double* added = NULL if sums is None else &sums[0]
        with nogil:
            for _ in range(n_sweeps):
                self.visit(links, first, last, &stream, added)

    def decode(self, const double[::1] posteriors):
        """Each mention's entity, by its first mention. A mention joins the one whose candidates together are
        likeliest."""
        cdef double[::1] sums = np.zeros(self.firsts.shape[0])
        cdef int32_t i, best, entity
        cdef int64_t entry
        with nogil:
            for i in range(self.firsts.shape[0]):
                self.firsts[i] = best = i
                for entry in range(self.starts[i], self.starts[i + 1]):
                    entity = self.firsts[self.candidates[entry]]
                    sums[entity] += posteriors[entry]
                    best = entity if sums[entity] > sums[best] else best
                for entry in range(self.starts[i], self.starts[i + 1]):
                    sums[self.firsts[self.candidates[entry]]] = 0
                self.firsts[i] = best
        return np.array(self.firsts)
