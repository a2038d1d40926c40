from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

from .stream cimport fg_mix


cdef class Rows:
    cdef int32_t[:, ::1] room
    cdef int64_t count

    cdef int32_t* add(self) except NULL nogil


cdef class Index:
    cdef uint64_t[:, ::1] slots  # each has a key, and its number plus 1
    cdef int64_t count

    cdef int64_t number(self, uint64_t key) except -1 nogil

    cdef inline uint64_t* slot_of(self, uint64_t key) noexcept nogil:
        cdef uint64_t mask = self.slots.shape[0] - 1, place = fg_mix(key) & mask
        while self.slots[place, 1] and self.slots[place, 0] != key:
            place = (place + 1) & mask
        return &self.slots[place, 0]

    cdef inline int64_t find(self, uint64_t key) noexcept nogil:
        """Its number, or -1."""
        return <int64_t>self.slot_of(key)[1] - 1


cdef inline void* on_cache_line(void* address) noexcept nogil:
    """For an array with 64 bytes to spare. A vector that straddles two lines takes twice as long to load."""
    return <char*>address + (-<uintptr_t>address & 63)
