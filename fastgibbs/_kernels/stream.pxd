from libc.stdint cimport uint64_t


cdef extern from "stream.h" nogil:
    uint64_t fg_mix(uint64_t x)
    uint64_t fg_next(uint64_t* stream)
    uint64_t fg_stream(uint64_t key, uint64_t index)
    double fg_uniform(uint64_t* stream)
