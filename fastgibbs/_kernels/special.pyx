"""Special functions, several times faster than SciPy's and good to about 1e-13. simd/special.h has them."""

import numpy as np

from .dispatch import chosen

from .dispatch cimport fg_routines, routines


def digamma(x):
    """Of positive numbers."""
    return _apply(x, True)


def gammaln(x):
    """Of positive numbers."""
    return _apply(x, False)


cdef _apply(x, bint is_digamma):
    cdef const fg_routines* table = routines(chosen())
    result = np.empty(np.shape(x))
    cdef const double[::1] values = np.asarray(x, np.float64).ravel()
    cdef double[::1] out = result.reshape(-1)
    if out.shape[0]:
        with nogil:
            (table.digammas if is_digamma else table.gammalns)(&values[0], out.shape[0], &out[0])
    return result
