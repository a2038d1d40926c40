from libc.stdint cimport int64_t


cdef extern from "crew.h" nogil:
    ctypedef struct fg_progress:
        pass

    int64_t fg_claim(fg_progress* progress)
    void fg_finish(fg_progress* progress)
    void fg_await(fg_progress* progress, int64_t n_items)
