"""Collapsed Gibbs sampling of a mixture over sets of features, under a finite prior or a Dirichlet
process."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform


def sweep(
    const int32_t[::1] features,  # each use's are distinct
    const int64_t[::1] offsets,
    int32_t[::1] senses,  # (uses)
    int32_t[:, ::1] counts,  # (features, senses) as `senses` imply
    double prior,
    double concentration,  # of the process; or if it is finite, for each sense
    bint is_finite,
    uint64_t key,
):
    """Under the process, the first empty sense stands for a new one."""
    cdef int32_t n_senses = counts.shape[1], k, sign, empty
    cdef int64_t use, entry, n
    cdef int64_t[::1] sizes = np.bincount(senses, minlength=n_senses)
    cdef int64_t[::1] totals = np.sum(counts, axis=0, dtype=np.int64)
    cdef const double[::1] logs = np.log(np.arange(senses.shape[0] + 1) + prior)
    cdef const double[::1] log_totals = np.append(
        0, np.log(np.arange(features.shape[0]) + prior * counts.shape[0]).cumsum()
    )
    cdef double peak, total
    cdef double[::1] own = np.empty(n_senses)
    cdef uint64_t stream = fg_stream(key, 0)
    with nogil:
        for use in range(senses.shape[0]):
            n = offsets[use + 1] - offsets[use]
            for sign in range(-1, 2, 2):  # the use leaves its sense, and then joins one
                sizes[senses[use]] += sign
                totals[senses[use]] += sign * n
                for entry in range(offsets[use], offsets[use + 1]):
                    counts[features[entry], senses[use]] += sign
                if sign > 0:
                    break
                for k in range(n_senses):
                    own[k] = 0
                for entry in range(offsets[use], offsets[use + 1]):
                    for k in range(n_senses):
                        own[k] += logs[counts[features[entry], k]]
                peak, total, empty = -INFINITY, 0, 0
                for k in range(n_senses):
                    empty += not sizes[k]
                    if is_finite or sizes[k] or empty == 1:
                        own[k] -= log_totals[totals[k] + n] - log_totals[totals[k]]
                        own[k] += log(sizes[k] + concentration * (is_finite or not sizes[k]))
                        peak = max(peak, own[k])
                    else:
                        own[k] = -INFINITY
                for k in range(n_senses):
                    own[k] = exp(own[k] - peak)
                    total += own[k]
                total *= fg_uniform(&stream)
                for k in range(n_senses):
                    if total > 0 and own[k] > 0:
                        senses[use], total = k, total - own[k]
