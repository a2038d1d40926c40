/* One task of an LDA round, as both kernels see it.

   A token of word w in document d takes topic k with probability proportional to

       (n[d, k] + alpha[k]) * (n[w, k] + beta[w, k]) * rate[k],    rate[k] = mass[k] / (n[block, k] + B[block,
   k])

   where the counts leave the token out. A segment's tokens share their word or their document. Its term times
   the rate is the topic's *factor*, which is built once for the segment and then changes in two entries for
   each token. Each entry is worked out afresh from exact counts, so nothing drifts. */
#ifndef FG_LDA_TASK_H
#define FG_LDA_TASK_H

/* Masses are scaled so that products of small priors stay normal floats. */
#define MASS_SCALE 0x1p40
/* A topic with no token in the block often draws less. That counts as 0, as denormals are slow. */
#define SMALLEST_MASS 1e-30

/* The head of a task's slot. Its kernel's arrays follow it, and nothing points into them, so it can move. */
typedef struct {
    int64_t token, segment, segment_end, end;
    int64_t lane, topic;
    uint64_t stream;
    const float *segment_prior; /* (width) */
    uint16_t *token_row;
    int32_t block, token_row_is_wide;

    /* For few topics only. */
    uint16_t *word_row;
    int64_t due; /* the token at which its loan of counts ends */
    int32_t word_row_is_wide;
    fg_sources sources[2]; /* the first of each chooses a place in a lane; and the lane */

    /* For many topics only. */
    int32_t has_gathered; /* the factors of token_row's entries */
    int32_t n_met;
    int64_t n_lines, entry; /* of token_row */
} lda_task;

#define WHOLE_LINES(bytes) (((bytes) + 63) / 64 * 64)
#define HEAD_BYTES WHOLE_LINES(sizeof(lda_task))

FG_INLINE int64_t at_most(int64_t number, int64_t most) { return number < most ? number : most; }

FG_INLINE lda_task *task_at(lda_task *first, int64_t index, size_t task_bytes) {
    return (lda_task *)((char *)first + index * task_bytes);
}

FG_INLINE void prefetch_cells(const uint16_t *cells, int64_t n) {
    for (int64_t bytes = 0; bytes < 2 * n; bytes += 64) FG_PREFETCH_AHEAD(cells, bytes);
}

/* A thread reads more streams at once than the processor's own prefetcher follows. Every token asks, as a
   processor ignores most of a long run of requests. */
FG_INLINE void prefetch_tokens(const fg_lda_round *round, int64_t token) {
    FG_PREFETCH_AHEAD(round->token_items + token, 192);
    FG_PREFETCH_AHEAD(round->topics + token, 192);
}

/* Returns whether the task has any tokens. */
static int begin_task(const fg_lda_round *round, lda_task *task, int32_t group) {
    task->block = round->blocks[group];
    int64_t index = (int64_t)group * round->n_blocks + task->block;
    task->segment = round->task_starts[index] - 1;
    task->token = task->segment_end = round->segment_starts[round->task_starts[index]];
    task->end = round->segment_starts[round->task_starts[index + 1]];
    const uint64_t name = (uint64_t)(round->first_group + group) << 32 | (round->first_block + task->block);
    task->stream = fg_stream(round->key, name);
    for (int word = 0; word < 8; word++)
        task->sources[word / 4].words[word % 4][0] = (uint32_t)(fg_next(&task->stream) >> 32);
    return task->token < task->end;
}

/* What a topic's rate is made of. */
typedef struct {
    int64_t total;
    float mass, block_prior;
} rate_terms;

FG_INLINE rate_terms first_terms(const fg_lda_round *round, const lda_task *task, int topic) {
    const int64_t cell = (int64_t)task->block * round->n_topics + topic;
    const int is_open =
        round->doc_prior[topic] > 0 && (round->totals[cell] || round->masses[cell] > SMALLEST_MASS);
    const float mass = is_open ? (float)(round->masses[cell] * MASS_SCALE) : 0;
    return (rate_terms){round->totals[cell], mass, (float)round->block_priors[cell]};
}

FG_INLINE float rate_of(rate_terms terms) { return terms.mass / ((float)terms.total + terms.block_prior); }

FG_INLINE vec load_counts(const uint16_t *counts, int wide, int k) {
    return FG_RARELY(wide) ? vec_load_wide((const int32_t *)counts + k) : vec_load_narrow(counts + k);
}

/* (counts + prior) * factors, for the vector of topics from k. */
FG_INLINE vec weigh(const uint16_t *counts, int wide, const float *prior, const float *factors, int k) {
    return vec_mul(vec_add(load_counts(counts, wide, k), vec_load(prior + k)), vec_load(factors + k));
}

FG_INLINE const float *word_prior_of(const fg_lda_round *round, int64_t word, int64_t width) {
    return round->word_priors + round->word_prior_rows[word] * width;
}

#endif
