from libc.stdint cimport int32_t, int64_t, uint16_t


cdef extern from "count_rows.h" nogil:
    enum:
        FG_NARROW_MAX
        FG_LINE_ENTRIES

    ctypedef struct fg_rows:
        uint16_t* cells
        const int64_t* starts
        const int32_t* lengths
        int32_t* sizes
        int32_t most_entries, has_wide

    ctypedef struct fg_sorter:
        pass

    uint16_t* fg_entry_topic(uint16_t* row, int64_t entry)
    uint16_t* fg_entry_count(uint16_t* row, int64_t entry)
    void fg_sort_row(const fg_rows* rows, int64_t item, fg_sorter* sorter)
    void fg_add_token(const fg_rows* rows, int64_t item, uint16_t topic, fg_sorter* sorter)


cdef fg_rows view(object rows) except *
