from libc.stdint cimport uint64_t


cdef void dirichlet(double* shapes, Py_ssize_t n_parts, Py_ssize_t stride, uint64_t stream) noexcept nogil
