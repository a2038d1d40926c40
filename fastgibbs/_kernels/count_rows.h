/* Topic counts of documents, or of words.

   Memory traffic bounds a sweep, so each row takes the smallest of three forms that its number of
   tokens allows:
     list    under `dense_from` tokens: their topics, in the order that a sweep visits them, padded
             to whole vectors with the value `width`
     narrow  `width` counts of 16 bits
     wide    over FG_NARROW_MAX tokens: `width` counts of 32 bits */
#ifndef FG_COUNT_ROWS_H
#define FG_COUNT_ROWS_H

#include <stdint.h>

#include "compiler.h"

#define FG_NARROW_MAX 65535

typedef struct {
    uint16_t *cells;
    const int64_t *starts;  /* (rows + 1) where each row begins in `cells` */
    const int32_t *lengths; /* (rows) tokens */
    int32_t *cursors;       /* (rows) a list's next entry; zero between sweeps */
    int32_t dense_from;
    int32_t has_wide;
} fg_rows;

/* Returns the new count. */
FG_INLINE int32_t fg_add_count(uint16_t *row, int wide, int64_t topic, int32_t change) {
    if (FG_RARELY(wide)) return ((int32_t *)row)[topic] += change;
    const int32_t count = row[topic] + change;
    row[topic] = (uint16_t)count;
    return count;
}

/* The entries of a list for its next `n` tokens. */
FG_INLINE uint16_t *fg_next_entries(const fg_rows *rows, int32_t row, int32_t n) {
    int32_t cursor = rows->cursors[row];
    rows->cursors[row] = cursor + n < rows->lengths[row] ? cursor + n : 0;
    return rows->cells + rows->starts[row] + cursor;
}

FG_INLINE void fg_add_token(const fg_rows *rows, int32_t row, uint16_t topic) {
    if (rows->lengths[row] < rows->dense_from)
        *fg_next_entries(rows, row, 1) = topic;
    else
        fg_add_count(rows->cells + rows->starts[row], rows->lengths[row] > FG_NARROW_MAX, topic, 1);
}

#endif
