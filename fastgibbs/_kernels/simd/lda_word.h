/* The words' side of the LDA kernel for few topics, which goes by word and has dense rows.

   A task holds a word's counts as floats for the length of its segment. Meanwhile the block's other words
   keep their topics, so a token changes one number of the task, and a topic's factor follows from that:

       factor[k] = (count[k] + beta[w, k]) * mass[k] / (count[k] + rest[k])

   where rest[k] is B[block, k] plus the other words' tokens. */
#include "lda_task.h"

/* PLAIN promises temperature 1 and no wide document, so a row's place follows from its number. */
enum { PLAIN, ANY_FORM, OWN_WEIGHTS };

/* Most callers pass constants, so each gets its own unrolled copy. */
typedef struct {
    int form, width;
    int n_used;  /* of the width; a short row may leave out half a vector of padding */
    int n_lanes; /* down which the sums run */
} row_shape;

#define ANY_WIDTH(form) ((row_shape){form, round->width, round->width, FG_LANES})

/* (width) each. The sums are for the token at hand. */
enum { SUMS, FACTORS, COUNTS, WORD_PRIORS, MASSES, RESTS, OTHER_COUNTS, BLOCK_PRIORS, N_TASK_ROWS };

#define TASK_ROW(row) ((float *)((char *)task + HEAD_BYTES) + (int64_t)(row) * shape.width)

FG_INLINE size_t few_task_bytes(int64_t width) { return HEAD_BYTES + width * N_TASK_ROWS * sizeof(float); }

/* A float counts exactly up to 2^24. So a task *borrows* at most this much of a count in the tables, treats
   what it leaves there as prior, and gives back what it holds after about half as many tokens. */
#define MOST_BORROWED (1 << 23)

static void few_begin(const fg_lda_round *round, lda_task *task) {
    const row_shape shape = ANY_WIDTH(ANY_FORM);
    int64_t *totals = round->totals + (int64_t)task->block * round->n_topics;
    for (int k = 0; k < shape.width; k++) {
        const rate_terms terms = k < round->n_topics ? first_terms(round, task, k) : (rate_terms){0, 0, 1};
        const int64_t borrowed = at_most(terms.total, MOST_BORROWED);
        if (k < round->n_topics) totals[k] -= borrowed;
        TASK_ROW(COUNTS)[k] = 0, TASK_ROW(OTHER_COUNTS)[k] = (float)borrowed;
        TASK_ROW(MASSES)[k] = terms.mass;
        TASK_ROW(BLOCK_PRIORS)[k] = terms.block_prior + (float)(terms.total - borrowed);
    }
    task->due = task->token; /* so that load_any_word takes the first word */
    task->word_row = NULL, task->word_row_is_wide = 0;
}

FG_INLINE void store_narrow_word(lda_task *task, row_shape shape) {
    uint16_t *row = task->word_row;
    for (int k = 0; k < shape.width; k += FG_LANES) vec_store_narrow(row + k, vec_load(TASK_ROW(COUNTS) + k));
}

static void few_end(const fg_lda_round *round, lda_task *task) {
    const row_shape shape = ANY_WIDTH(ANY_FORM);
    int64_t *totals = round->totals + (int64_t)task->block * round->n_topics;
    if (task->word_row && !task->word_row_is_wide) store_narrow_word(task, shape);
    for (int k = 0; k < round->n_topics; k++) {
        if (task->word_row_is_wide) ((int32_t *)task->word_row)[k] += (int32_t)TASK_ROW(COUNTS)[k];
        totals[k] += (int64_t)(TASK_ROW(OTHER_COUNTS)[k] + TASK_ROW(COUNTS)[k]);
    }
}

FG_INLINE void store_used(float *row, int k, vec numbers, row_shape shape) {
    if (shape.n_used < shape.width && k + FG_LANES == shape.width)
        half_store(row + k, vec_low(numbers));
    else
        vec_store(row + k, numbers);
}

/* For the vector of topics from k. `totals` has the tokens of all words. */
FG_INLINE void hold_counts(lda_task *task, vec counts, vec totals, int k, row_shape shape) {
    const vec others = vec_sub(totals, counts), rests = vec_add(others, vec_load(TASK_ROW(BLOCK_PRIORS) + k));
    const vec own = vec_add(counts, vec_load(TASK_ROW(WORD_PRIORS) + k));
    const vec numerators = vec_mul(own, vec_load(TASK_ROW(MASSES) + k));
    store_used(TASK_ROW(COUNTS), k, counts, shape);
    store_used(TASK_ROW(OTHER_COUNTS), k, others, shape);
    store_used(TASK_ROW(RESTS), k, rests, shape);
    store_used(TASK_ROW(FACTORS), k, vec_div(numerators, vec_add(counts, rests)), shape);
}

FG_INLINE void count_word(lda_task *task, int64_t topic, int32_t change, row_shape shape) {
    const float count = TASK_ROW(COUNTS)[topic] += (float)change;
    const float numerator = (count + TASK_ROW(WORD_PRIORS)[topic]) * TASK_ROW(MASSES)[topic];
    TASK_ROW(FACTORS)[topic] = numerator / (count + TASK_ROW(RESTS)[topic]);
}

FG_INLINE uint16_t *word_row_of(const fg_rows *rows, int64_t word, row_shape shape) {
    return rows->cells + (FG_RARELY(rows->has_wide) ? rows->starts[word] : word * shape.width);
}

/* Returns the word. */
FG_INLINE int64_t open_segment(const fg_lda_round *round, lda_task *task, row_shape shape) {
    const int64_t segment = ++task->segment, word = round->segment_items[segment];
    task->segment_end = round->segment_starts[segment + 1];
    task->word_row = word_row_of(&round->word_rows, word, shape);
    return word;
}

/* Gives back all that the task holds, and borrows afresh. It goes on with the next word, or with more of a
   word that has too many tokens for one loan. */
FG_OUT_OF_LINE void load_any_word(const fg_lda_round *round, lda_task *task) {
    const row_shape shape = ANY_WIDTH(ANY_FORM);
    few_end(round, task);
    few_begin(round, task);
    const int64_t word = open_segment(round, task, shape);
    const int wide = task->word_row_is_wide = round->word_rows.lengths[word] > FG_NARROW_MAX;
    const float *prior = word_prior_of(round, word, shape.width);
    task->due = task->token + MOST_BORROWED / 2;
    if (task->segment_end > task->due) task->segment_end = task->due, task->segment--;
    for (int k = 0; k < shape.width; k++) {
        const int32_t count = fg_add_count(task->word_row, wide, k, 0);
        const int32_t borrowed = (int32_t)at_most(count, MOST_BORROWED);
        const int32_t left = fg_add_count(task->word_row, wide, k, -borrowed);
        TASK_ROW(WORD_PRIORS)[k] = prior[k] + (float)left;
        TASK_ROW(COUNTS)[k] = (float)borrowed;
    }
    task->segment_prior = wide ? NULL : prior; /* the row that WORD_PRIORS is a copy of */
    for (int k = 0; k < shape.width; k += FG_LANES)
        hold_counts(task, vec_load(TASK_ROW(COUNTS) + k), vec_load(TASK_ROW(OTHER_COUNTS) + k), k, shape);
}

/* Whether load_word will not do for the next word. */
FG_INLINE int needs_new_loan(const fg_lda_round *round, const lda_task *task) {
    const fg_rows *rows = &round->word_rows;
    if (task->token >= task->due) return 1;
    return rows->has_wide &&
           (task->word_row_is_wide || rows->lengths[round->segment_items[task->segment + 1]] > FG_NARROW_MAX);
}

FG_INLINE void load_word(const fg_lda_round *round, lda_task *task, row_shape shape) {
    const fg_rows *rows = &round->word_rows;
    store_narrow_word(task, shape);
    const int64_t word = open_segment(round, task, shape);
    const int32_t *words = round->segment_items + task->segment;
    const uint16_t *row = task->word_row;
    const float *prior = word_prior_of(round, word, shape.width);
    FG_PREFETCH_AHEAD(round->segment_starts + task->segment, 192);
    FG_PREFETCH_AHEAD(words, 128);
    FG_PREFETCH_AHEAD(round->word_prior_rows + word, 128);
    if (FG_RARELY(rows->has_wide))
        FG_PREFETCH_AHEAD(rows->starts + word, 256), FG_PREFETCH_AHEAD(rows->lengths + word, 128);
    prefetch_cells(word_row_of(rows, words[FG_LOOK_AHEAD / 2], shape), shape.n_used);
    if (FG_RARELY(prior != task->segment_prior))
        for (int k = 0; k < shape.width; k += FG_LANES)
            vec_store(TASK_ROW(WORD_PRIORS) + k, vec_load(prior + k));
    task->segment_prior = prior;
    for (int k = 0; k < shape.width; k += FG_LANES) {
        const vec totals = vec_add(vec_load(TASK_ROW(OTHER_COUNTS) + k), vec_load(TASK_ROW(COUNTS) + k));
        hold_counts(task, vec_load_narrow(row + k), totals, k, shape);
    }
}
