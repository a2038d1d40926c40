"""Rows of integers for a kernel that cannot know beforehand how many it will write."""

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
