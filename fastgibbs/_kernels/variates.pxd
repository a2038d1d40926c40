"""Single draws from a stream, for any kernel to inline."""

from libc.math cimport exp, log, sqrt
from libc.stdint cimport uint64_t

from .stream cimport fg_uniform


cdef struct Source:
    uint64_t stream
    bint has_spare
    double spare


cdef inline double normal(Source* source) noexcept nogil:
    """Marsaglia's polar method, which makes two at a time."""
    cdef double x = 0, y = 0, square = 1, scale
    source.has_spare = not source.has_spare
    if not source.has_spare:
        return source.spare
    while square >= 1:
        x = 2 * fg_uniform(&source.stream) - 1
        y = 2 * fg_uniform(&source.stream) - 1
        square = x * x + y * y
    scale = sqrt(-2 * log(square) / square)
    source.spare = y * scale
    return x * scale


cdef inline double gamma(Source* source, double shape) noexcept nogil:
    """Marsaglia and Tsang (2000), for a shape of at least 1."""
    cdef double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d), x, v, u
    while True:
        x = normal(source)
        v = 1 + c * x
        if v <= 0:
            continue
        v = v * v * v
        u = fg_uniform(&source.stream)
        if u < 1 - 0.0331 * (x * x) * (x * x) or log(u) < 0.5 * x * x + d * (1 - v + log(v)):
            return d * v


cdef inline double log_gamma(Source* source, double shape) noexcept nogil:
    """A draw of a small shape underflows unless it is kept as a log. Those are by Ahrens and Dieter's (1974)
    rejection from x^(shape - 1) below 1 and exp(-x) above, which mostly takes one log."""
    if shape >= 1:
        return log(gamma(source, shape))
    cdef double total = 1 + shape * 0.36787944117144233, point, log_x
    while True:
        point = total * fg_uniform(&source.stream)
        if point <= 1:
            log_x = log(point) / shape
            if log_x < -37:  # exp(-x) is 1
                return log_x
            point = fg_uniform(&source.stream)
            if (log_x < -5 and point < 0.99) or point <= exp(-exp(log_x)):
                return log_x
        else:
            log_x = log(-log((total - point) / shape))
            if fg_uniform(&source.stream) <= exp((shape - 1) * log_x):
                return log_x
