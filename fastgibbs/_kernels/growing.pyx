"""Containers for a kernel that cannot know beforehand how much it will put in them."""

import numpy as np


cdef class Rows:
    def __init__(self, int width):
        self.room = np.empty((1024, width), np.int32)

    cdef int32_t* add(self) except NULL nogil:
        """The next row, which holds until another is added."""
        if self.count == self.room.shape[0]:
            with gil:
                self.room = np.concatenate([self.room, self.room])
        self.count += 1
        return &self.room[self.count - 1, 0]

    def array(self):
        return np.asarray(self.room)[: self.count]


cdef class Index:
    """Numbers keys from 0, as they come."""

    def __init__(self):
        self.slots = np.zeros((1024, 2), np.uint64)

    def clear(self):
        np.asarray(self.slots).fill(0)
        self.count = 0

    cdef int64_t number(self, uint64_t key) except -1 nogil:
        cdef uint64_t* slot = self.slot_of(key)
        if slot[1]:
            return slot[1] - 1
        self.count += 1
        slot[0], slot[1] = key, self.count
        if 2 * self.count > self.slots.shape[0]:
            with gil:
                _grow(self)
        return self.count - 1


cdef _grow(Index index):
    cdef uint64_t[:, ::1] old = index.slots
    cdef uint64_t* slot
    cdef int64_t place
    index.slots = np.zeros((2 * old.shape[0], 2), np.uint64)
    for place in range(old.shape[0]):
        if old[place, 1]:
            slot = index.slot_of(old[place, 0])
            slot[0], slot[1] = old[place, 0], old[place, 1]
