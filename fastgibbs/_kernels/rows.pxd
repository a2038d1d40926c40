from libc.stdint cimport int32_t

from .dispatch cimport fg_rows


cdef fg_rows view(object rows) except *


cdef inline void add_token(fg_rows* rows, int32_t row, int32_t topic) noexcept nogil:
    if rows.lengths[row] >= rows.dense_from:
        rows.cells[rows.starts[row] + topic] += 1
    else:
        rows.cells[rows.starts[row] + rows.cursors[row]] = topic
        rows.cursors[row] = (rows.cursors[row] + 1) % rows.lengths[row]
