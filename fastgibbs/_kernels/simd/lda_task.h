/* One task of an LDA round: its counts, and the steps that both kernels share.

   A token of word w in document d takes topic k with probability proportional to

       (n[d, k] + alpha[k]) * factor[k],    factor[k] = (n[w, k] + beta[w, k]) * rate[k],
                                            rate[k]   = mass[k] / (n[block, k] + B[block, k])

   where the counts leave the token out. A task goes word by word, so `factor` is built once for
   a word and then changes in two entries for each token. Each entry is worked out afresh from
   integer counts, so nothing drifts. */
#ifndef FG_LDA_TASK_H
#define FG_LDA_TASK_H

/* Masses are scaled so that products of small priors stay normal floats. */
#define MASS_SCALE 0x1p40
/* A topic with no token in the block often draws less. That counts as 0, as denormals are slow. */
#define SMALLEST_MASS 1e-30

/* The head of a task's scratch. The arrays that both kernels use follow it, so that for a constant width
   they cost no pointer. */
typedef struct {
    int64_t token, segment, segment_end, end;
    uint64_t stream, bits;
    uint32_t source[4]; /* of fg_fractions */
    int64_t lane, topic;
    uint16_t *doc_counts, *word_counts;
    const float *word_prior;
    int32_t block, doc_is_wide, word_is_wide;

    /* For many topics only. */
    int32_t n_sums, n_listed, span, doc_is_long;
    float span_bound, level_unit, level_scale; /* the scale is 0 until the levels are worked out */
    uint16_t *doc_list, *doc_entry;            /* doc_list is NULL for a document with dense counts */
    uint16_t *unpacked;                        /* (width) the counts of a word that is kept as a list */
    int16_t *levels;                           /* (width) above factors * level_scale */
    float *prior_bounds, *doc_bounds;          /* (spans) padded with zeros to whole vectors */
    const uint16_t *bounded_counts;            /* the row that doc_bounds hold for this word */
} lda_task;

#define WHOLE_LINES(bytes) (((bytes) + 63) / 64 * 64)

/* (width) each topic's tokens in the block */
FG_INLINE int64_t *totals_of(lda_task *task) { return (int64_t *)((char *)task + WHOLE_LINES(sizeof *task)); }

/* (width) each; the factors have a vector of zeros more. The sums run down the lanes, for the token at hand.
 */
enum { BLOCK_PRIORS, MASSES, RATES, FACTORS, SUMS };

FG_INLINE float *task_row(lda_task *task, int row, int64_t width) {
    return (float *)(totals_of(task) + width) + row * width + (row == SUMS) * FG_LANES;
}

/* Up to the sums. */
FG_INLINE size_t head_bytes(int64_t width) {
    return WHOLE_LINES(sizeof(lda_task)) + width * sizeof(int64_t) +
           (SUMS * width + FG_LANES) * sizeof(float);
}

FG_INLINE lda_task *task_at(lda_task *first, int64_t index, size_t task_bytes) {
    return (lda_task *)((char *)first + index * task_bytes);
}

FG_INLINE float set_rate(lda_task *task, int64_t topic, int64_t total, int64_t width) {
    const float size = (float)total + task_row(task, BLOCK_PRIORS, width)[topic];
    return task_row(task, RATES, width)[topic] = task_row(task, MASSES, width)[topic] / size;
}

/* Returns the new factor. */
FG_INLINE float count_word(lda_task *task, int64_t topic, int32_t change, int64_t width) {
    const int32_t count = fg_add_count(task->word_counts, task->word_is_wide, topic, change);
    const float rate = set_rate(task, topic, totals_of(task)[topic] += change, width);
    return task_row(task, FACTORS, width)[topic] = ((float)count + task->word_prior[topic]) * rate;
}

FG_INLINE vec load_counts(const uint16_t *counts, int wide, int64_t k) {
    return wide ? vec_load_wide((const int32_t *)counts + k) : vec_load_narrow(counts + k);
}

/* (counts + prior) * factors, for the vector of topics from k. */
FG_INLINE vec weigh(const uint16_t *counts, int wide, const float *prior, const float *factors, int k) {
    return vec_mul(vec_add(load_counts(counts, wide, k), vec_load(prior + k)), vec_load(factors + k));
}

FG_INLINE void load_word(const fg_lda_round *round, lda_task *task, int32_t word, uint16_t *counts,
                         int width) {
    const float *prior = round->word_priors + (int64_t)round->word_prior_rows[word] * width;
    const float *rates = task_row(task, RATES, width);
    float *factors = task_row(task, FACTORS, width);
    task->segment_end = round->segment_starts[task->segment + 1];
    task->word_counts = counts;
    task->word_prior = prior;
    task->word_is_wide = round->word_rows.lengths[word] > FG_NARROW_MAX;
    FG_PREFETCH_AHEAD(round->segment_starts + task->segment, 192);
    FG_PREFETCH_AHEAD(round->segment_words + task->segment, 128);
    FG_PREFETCH_AHEAD(round->word_prior_rows + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.lengths + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.starts + word, 256);
    if (FG_RARELY(task->word_is_wide))
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 1, prior, rates, k));
    else
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 0, prior, rates, k));
}

FG_INLINE void prefetch_cells(const uint16_t *cells, int64_t n) {
    for (int64_t bytes = 0; bytes < 2 * n; bytes += 64) FG_PREFETCH_AHEAD(cells, bytes);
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
    if (task->token == task->end) return 0;
    for (int i = 0; i < 4; i++) task->source[i] = (uint32_t)(fg_next(&task->stream) >> 32);

    int64_t row = (int64_t)task->block * round->n_topics;
    for (int k = 0; k < round->n_topics; k++) {
        const int is_open =
            round->doc_prior[k] > 0 && (round->totals[row + k] || round->masses[row + k] > SMALLEST_MASS);
        task_row(task, MASSES, round->width)[k] = is_open ? (float)(round->masses[row + k] * MASS_SCALE) : 0;
        task_row(task, BLOCK_PRIORS, round->width)[k] = (float)round->block_priors[row + k];
        set_rate(task, k, totals_of(task)[k] = round->totals[row + k], round->width);
    }
    return 1;
}

static void end_task(const fg_lda_round *round, lda_task *task) {
    int64_t *totals = round->totals + (int64_t)task->block * round->n_topics;
    memcpy(totals, totals_of(task), round->n_topics * sizeof *totals);
}

#endif
