from libc.stdint cimport int32_t, int64_t, uintptr_t


cdef class Rows:
    cdef int32_t[:, ::1] room
    cdef int64_t count

    cdef int32_t* add(self) except NULL nogil


cdef inline void* on_cache_line(void* address) noexcept nogil:
    """For an array with 64 bytes to spare. A vector that straddles two lines takes twice as long to load."""
    return <char*>address + (-<uintptr_t>address & 63)
