/* Topic counts of documents, or of words. In a dense table, a row is
     narrow  `width` counts of 16 bits, or
     wide    over FG_NARROW_MAX tokens: `width` counts of 32 bits.

   In a sparse table, a row lists entries of a topic and its count. A cache line holds FG_LINE_ENTRIES topics
   and then their counts. Past the row's size both are 0. A count over FG_NARROW_MAX takes several entries. */
#ifndef FG_COUNT_ROWS_H
#define FG_COUNT_ROWS_H

#include <stdint.h>

#include "compiler.h"

#define FG_NARROW_MAX 65535
#define FG_LINE_ENTRIES 16

typedef struct {
    uint16_t *cells;
    const int64_t *starts;  /* (rows + 1) where each row begins in `cells` */
    const int32_t *lengths; /* (rows) tokens */
    int32_t *sizes;         /* (rows) entries, if the table is sparse */
    int32_t most_entries;   /* that a row has room for; 0 in a dense table */
    int32_t has_wide;
} fg_rows;

/* For a dense row. Returns the new count. */
FG_INLINE int32_t fg_add_count(uint16_t *row, int wide, int64_t topic, int32_t change) {
    if (FG_RARELY(wide)) return ((int32_t *)row)[topic] += change;
    const int32_t count = row[topic] + change;
    row[topic] = (uint16_t)count;
    return count;
}

FG_INLINE uint16_t *fg_entry_topic(uint16_t *row, int64_t entry) {
    return row + entry + (entry & -FG_LINE_ENTRIES);
}
FG_INLINE uint16_t *fg_entry_count(uint16_t *row, int64_t entry) {
    return fg_entry_topic(row, entry) + FG_LINE_ENTRIES;
}

/* Writes after the first `size` entries, even for a count of 0, and returns the new size. */
FG_INLINE int64_t fg_append_count(uint16_t *row, int64_t size, int64_t topic, int32_t count) {
    for (; FG_RARELY(count > FG_NARROW_MAX); count -= FG_NARROW_MAX, size++)
        *fg_entry_topic(row, size) = (uint16_t)topic, *fg_entry_count(row, size) = FG_NARROW_MAX;
    *fg_entry_topic(row, size) = (uint16_t)(count ? topic : 0);
    *fg_entry_count(row, size) = (uint16_t)count;
    return size + (count > 0);
}

/* For a row that has been written anew. */
FG_INLINE void fg_resize_row(const fg_rows *rows, int64_t item, int64_t size) {
    uint16_t *row = rows->cells + rows->starts[item];
    for (int64_t entry = size; entry < rows->sizes[item]; entry++)
        *fg_entry_topic(row, entry) = *fg_entry_count(row, entry) = 0;
    rows->sizes[item] = (int32_t)size;
}

/* Zero before and after use: a count and a bit for each topic, and a bit for each 64 of those. */
typedef struct {
    int32_t counts[1 << 16];
    uint64_t topics[1 << 10], runs[1 << 4];
} fg_sorter;

/* Leaves a sparse row's topics ascending, in the fewest entries. Only then does it depend on its counts
   alone, and not on the order in which they came. */
FG_INLINE void fg_sort_row(const fg_rows *rows, int64_t item, fg_sorter *sorter) {
    uint16_t *row = rows->cells + rows->starts[item];
    uint64_t regions = 0;
    int64_t size = 0;
    for (int64_t entry = 0, end = rows->sizes[item]; entry < end; entry++) {
        const int topic = *fg_entry_topic(row, entry);
        sorter->counts[topic] += *fg_entry_count(row, entry);
        sorter->topics[topic >> 6] |= (uint64_t)1 << (topic & 63);
        sorter->runs[topic >> 12] |= (uint64_t)1 << (topic >> 6 & 63);
        regions |= (uint64_t)1 << (topic >> 12);
    }
    while (regions) {
        const int region = fg_pop_bit(&regions);
        while (sorter->runs[region]) {
            const int run = region << 6 | fg_pop_bit(sorter->runs + region);
            while (sorter->topics[run]) {
                const int topic = run << 6 | fg_pop_bit(sorter->topics + run);
                size = fg_append_count(row, size, topic, sorter->counts[topic]);
                sorter->counts[topic] = 0;
            }
        }
    }
    fg_resize_row(rows, item, size);
}

/* A sparse row is sorted only when it is full, so that counting takes linear time. */
FG_INLINE void fg_add_token(const fg_rows *rows, int64_t item, uint16_t topic, fg_sorter *sorter) {
    uint16_t *row = rows->cells + rows->starts[item];
    if (!rows->most_entries) {
        fg_add_count(row, rows->lengths[item] > FG_NARROW_MAX, topic, 1);
        return;
    }
    if (2 * rows->sizes[item] == rows->starts[item + 1] - rows->starts[item]) fg_sort_row(rows, item, sorter);
    rows->sizes[item] = (int32_t)fg_append_count(row, rows->sizes[item], topic, 1);
}

#endif
