"""Random draws other than the tokens' own. Each is a function of its key and arguments alone."""

from libc.math cimport INFINITY, exp
from libc.stdint cimport int64_t, uint16_t, uint64_t

from .stream cimport fg_next, fg_stream, fg_uniform
from .variates cimport Source, gamma, log_gamma


def log_gammas(const double[::1] shapes, uint64_t key, double[::1] out):
    """Writes the log of a Gamma(shapes[i], 1) draw to out[i]."""
    cdef Source source = Source(fg_stream(key, 0), False, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(shapes.shape[0]):
            out[i] = log_gamma(&source, shapes[i])


cdef void dirichlet(double* shapes, Py_ssize_t n_parts, uint64_t stream) noexcept nogil:
    """Replaces the shapes by a draw from the Dirichlet that they define."""
    cdef Source source = Source(stream, False, 0)
    cdef Py_ssize_t part
    cdef double largest = -INFINITY, total = 0
    cdef bint in_logs = False
    for part in range(n_parts):
        in_logs |= shapes[part] < 1
    for part in range(n_parts):
        if in_logs:
            shapes[part] = log_gamma(&source, shapes[part])
            largest = max(largest, shapes[part])
        else:
            shapes[part] = gamma(&source, shapes[part])
    for part in range(n_parts):
        if in_logs:
            shapes[part] = exp(shapes[part] - largest)
        total += shapes[part]
    for part in range(n_parts):
        shapes[part] /= total


def dirichlet_rows(double[:, ::1] shapes, uint64_t key):
    """Replaces each row by a draw from the Dirichlet that it defines."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(shapes.shape[0]):
            dirichlet(&shapes[row, 0], shapes.shape[1], fg_stream(key, row))


def table_counts(
    const double[::1] concentrations,
    const int64_t[::1] customers,
    const int64_t[::1] repeats,
    uint64_t key,
    int64_t[::1] out,
):
    """Writes to out[i] the tables opened in all by repeats[i] Chinese restaurants of that size."""
    cdef uint64_t stream = fg_stream(key, 0)
    cdef Py_ssize_t i
    cdef int64_t seated, tables, _
    cdef double chance
    with nogil:
        for i in range(out.shape[0]):
            tables = repeats[i] if customers[i] else 0
            for seated in range(1, customers[i]):
                chance = concentrations[i] / (concentrations[i] + seated)
                for _ in range(repeats[i]):
                    tables += fg_uniform(&stream) < chance
            out[i] = tables


def uniform_labels(uint64_t n_labels, uint64_t key, uint16_t[::1] out):
    """Fills `out` with labels below `n_labels`, each as likely as the next."""
    cdef uint64_t stream = fg_stream(key, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = ((fg_next(&stream) >> 32) * n_labels) >> 32
