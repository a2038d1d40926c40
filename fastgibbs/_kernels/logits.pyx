"""Documents' logits under a normal prior, given their topics' counts, one logit at a time.

A document's mixture is softmax(logits), which a common shift does not change. The precision matrix has no
part along that direction, and each call leaves the logits with a mean of 0. docs/sampler.md describes both
updates.
"""

from libc.math cimport exp, log, log1p, sqrt
from libc.stdint cimport uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform
from .variates cimport Source, gamma, normal


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """In four running sums, which the compiler may not make of one."""
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        s0 += a[i] * b[i]
        s1 += a[i + 1] * b[i + 1]
        s2 += a[i + 2] * b[i + 2]
        s3 += a[i + 3] * b[i + 3]
    for i in range(n - n % 4, n):
        s0 += a[i] * b[i]
    return (s0 + s2) + (s1 + s3)


cdef inline double total(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t i
    for i in range(n):
        result += values[i]
    return result


cdef inline double exponentiate(double* values, Py_ssize_t n) noexcept nogil:
    """Replaces them by exp(value - the largest), and returns the largest."""
    cdef double peak = values[0]
    cdef Py_ssize_t i
    for i in range(n):
        peak = max(peak, values[i])
    for i in range(n):
        values[i] = exp(values[i] - peak)
    return peak


cdef inline void centre(const double* offsets, const double* mean, double* out, Py_ssize_t n) noexcept nogil:
    cdef double shift = (total(offsets, n) + total(mean, n)) / n
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = offsets[i] + mean[i] - shift


cdef inline bint accepts(Source* source, double log_ratio) noexcept nogil:
    """exp(x) is at least 1 + x, which settles most cases."""
    cdef double point = fg_uniform(&source.stream)
    return point <= 1 + log_ratio or point < exp(log_ratio)


def sample(
    const double[:, ::1] counts,  # (documents, topics), with two topics or more
    const double[::1] mean,  # (topics)
    const double[:, ::1] precision,  # (topics, topics)
    uint64_t key,
    double[:, ::1] logits,  # (documents, topics), updated
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Given g ~ Gamma(tokens, sum of exp(logits)), a topic's count is Poisson with the rate g exp(logit).
    Each logit is proposed from the sharper of that likelihood and its prior, and accepted by the other.
    Where the two disagree neither proposes well, so now and then a document takes random steps instead."""
    cdef Py_ssize_t n = counts.shape[1], doc, k
    cdef double[::1] offsets = np.empty(n), rates = np.empty(n), spreads = np.diag(precision) ** -0.5
    cdef double n_tokens, scale, count, pull, curvature, move, rate, log_ratio
    cdef bint walks
    cdef Source source
    with nogil:
        for doc in range(first, last):
            source, n_tokens = Source(fg_stream(key, doc), False, 0), total(&counts[doc, 0], n)
            for k in range(n):
                offsets[k], rates[k] = logits[doc, k] - mean[k], logits[doc, k]
            exponentiate(&rates[0], n)
            scale = gamma(&source, n_tokens) / total(&rates[0], n) if n_tokens else 0
            walks = fg_uniform(&source.stream) < 0.125
            for k in range(n):
                count, rate, curvature = counts[doc, k], rates[k] * scale, precision[k, k]
                pull = dot(&precision[k, 0], &offsets[0], n)
                if walks:
                    move = (2 * fg_uniform(&source.stream) - 1) * 3 / sqrt(count + curvature)
                    log_ratio = move * (count - pull - curvature * move / 2) - rate * (exp(move) - 1)
                elif count > curvature:
                    move = log(gamma(&source, count) / rate)
                    log_ratio = -move * (pull + curvature * move / 2)
                else:
                    move = normal(&source) * spreads[k] - pull / curvature
                    log_ratio = count * move - rate * (exp(move) - 1)
                if accepts(&source, log_ratio):
                    offsets[k] += move
            centre(&offsets[0], &mean[0], &logits[doc, 0], n)


def ascend(
    const double[:, ::1] counts,  # (documents, topics) expected, with two topics or more
    const double[::1] mean,  # (topics)
    const double[:, ::1] precision,  # (topics, topics)
    double[:, ::1] logits,  # (documents, topics), updated: their means
    double[:, ::1] variances,  # (documents, topics), updated
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Mean field. Each topic's two steps raise the bound, or leave it as it is."""
    cdef Py_ssize_t n = counts.shape[1], doc, k
    cdef double[::1] offsets = np.empty(n), rates = np.empty(n)
    cdef double scale, inverses, count, pull, curvature, variance, entropy, linear, root, move
    with nogil:
        for doc in range(first, last):
            inverses = 0
            for k in range(n):
                offsets[k], rates[k] = logits[doc, k] - mean[k], logits[doc, k] + variances[doc, k] / 2
                inverses += 1 / variances[doc, k]
            exponentiate(&rates[0], n)
            scale = total(&counts[doc, 0], n) / total(&rates[0], n)
            for k in range(n):
                count, curvature, variance = counts[doc, k], precision[k, k], variances[doc, k]
                pull = dot(&precision[k, 0], &offsets[0], n)
                # The best variance at the same rate solves curvature v^2 / 2 + linear v = entropy.
                entropy = max(1 - 1 / (variance * inverses), 1e-9)
                linear = count + curvature - pull - curvature * variance / 2
                root = sqrt(linear * linear + 2 * curvature * entropy)
                root = 2 * entropy / (root + linear) if linear > 0 else (root - linear) / curvature
                variances[doc, k], move = root, (variance - root) / 2
                offsets[k] += move
                # Newton's step, which falls short downwards. Upwards, its log1p does.
                move = (count - rates[k] * scale - pull - curvature * move) / (curvature + rates[k] * scale)
                offsets[k] += log1p(move) if move > 0 else move
            centre(&offsets[0], &mean[0], &logits[doc, 0], n)
