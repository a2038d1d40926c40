from libc.stdint cimport int32_t, int64_t, uint16_t


cdef extern from "count_rows.h" nogil:
    enum:
        FG_NARROW_MAX

    ctypedef struct fg_rows:
        uint16_t* cells
        const int64_t* starts
        const int32_t* lengths
        int32_t* cursors
        int32_t dense_from, has_wide

    void fg_add_token(const fg_rows* rows, int32_t row, uint16_t topic)


cdef fg_rows view(object rows) except *
