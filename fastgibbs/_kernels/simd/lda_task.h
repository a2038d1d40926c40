/* One task of an LDA round: its counts, and the steps that both kernels share.

   A token of word w in document d takes topic k with probability proportional to

       (n[d, k] + alpha[k]) * factor[k],    factor[k] = (n[w, k] + beta[w, k]) * rate[k],
                                            rate[k]   = mass[k] / (n[block, k] + B[block, k])

   where the counts leave the token out. A task goes word by word, so `factor` is built once for
   a word and then changes in two entries for each token. Each entry is worked out afresh from
   integer counts, so nothing drifts. */
#ifndef FG_LDA_TASK_H
#define FG_LDA_TASK_H

/* The most tasks that a thread runs together. */
#define MAX_SLOTS 8

/* Masses are scaled so that products of small priors stay normal floats. */
#define MASS_SCALE 0x1p40
/* A topic with no token in the block often draws less. That counts as 0, as denormals are slow. */
#define SMALLEST_MASS 1e-30

typedef struct {
    int64_t tokens;
    float mass, prior;
} topic_total;

typedef struct {
    int64_t token, segment, segment_end, end;
    uint64_t stream, bits;
    int32_t block, lane, topic;
    int doc_is_wide, word_is_wide;
    uint16_t *doc_counts, *word_counts;
    const float *word_prior;
    topic_total *totals; /* (width) */
    float *rates;        /* (width) */
    float *factors;      /* (width + FG_LANES) the padding is zero */
    float *sums;         /* running sums down the lanes, for the token at hand */

    /* For many topics only. */
    int32_t n_sums, n_listed, span, doc_is_long;
    float span_bound, level_unit, level_scale; /* the scale is 0 until the levels are worked out */
    uint16_t *doc_list, *doc_entry;            /* doc_list is NULL for a document with dense counts */
    uint16_t *unpacked;                        /* (width) the counts of a word that is kept as a list */
    int16_t *levels;                           /* (width) above factors * level_scale */
    float *prior_bounds, *doc_bounds;          /* (spans) padded with zeros to whole vectors */
    const uint16_t *bounded_counts;            /* the row that doc_bounds hold for this word */
} lda_task;

FG_INLINE float topic_rate(const topic_total *total) {
    return total->mass / ((float)total->tokens + total->prior);
}

/* Returns the new factor. */
FG_INLINE float count_word(lda_task *task, int64_t topic, int32_t change) {
    topic_total *total = task->totals + topic;
    total->tokens += change;
    int32_t count = fg_add_count(task->word_counts, task->word_is_wide, topic, change);
    float rate = topic_rate(total), factor = ((float)count + task->word_prior[topic]) * rate;
    task->rates[topic] = rate;
    return task->factors[topic] = factor;
}

FG_INLINE vec load_counts(const uint16_t *counts, int wide, int64_t k) {
    return wide ? vec_load_wide((const int32_t *)counts + k) : vec_load_narrow(counts + k);
}

/* (counts + prior) * factors, for the vector of topics from k. */
FG_INLINE vec weigh(const uint16_t *counts, int wide, const float *prior, const float *factors, int k) {
    return vec_mul(vec_add(load_counts(counts, wide, k), vec_load(prior + k)), vec_load(factors + k));
}

/* A thread reads more streams at once than the processor's own prefetcher follows. */
FG_INLINE void prefetch_tokens(const fg_lda_round *round, int64_t token) {
    FG_PREFETCH_AHEAD(round->docs + token, 256);
    FG_PREFETCH_AHEAD(round->topics + token, 128);
}

FG_INLINE void begin_segment(const fg_lda_round *round, lda_task *task, int32_t word) {
    const int64_t segment = task->segment;
    task->segment_end = round->segment_starts[segment + 1];
    FG_PREFETCH_AHEAD(round->segment_starts + segment, 192);
    FG_PREFETCH_AHEAD(round->segment_words + segment, 128);
    FG_PREFETCH_AHEAD(round->word_prior_rows + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.lengths + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.starts + word, 256);
}

FG_INLINE void load_word(const fg_lda_round *round, lda_task *task, int32_t word, uint16_t *counts,
                         int width) {
    begin_segment(round, task, word);
    const float *prior = round->word_priors + (int64_t)round->word_prior_rows[word] * width;
    const float *rates = task->rates;
    float *factors = task->factors;
    task->word_counts = counts;
    task->word_prior = prior;
    task->word_is_wide = round->word_rows.lengths[word] > FG_NARROW_MAX;
    if (FG_RARELY(task->word_is_wide))
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 1, prior, rates, k));
    else
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 0, prior, rates, k));
}

FG_INLINE void prefetch_cells(const uint16_t *cells, int64_t n) {
    for (int64_t bytes = 0; bytes < 2 * n; bytes += 64) FG_PREFETCH_AHEAD(cells, bytes);
}

FG_INLINE void choose_lane(lda_task *task, int64_t n_sums) {
    uint64_t bits = task->bits = fg_next(&task->stream);
    task->lane = draw_lane(vec_load(task->sums + (n_sums - 1) * FG_LANES), fg_fraction(bits));
}

/* Only weights that all underflow could lead into the padding; the token then stays put. */
FG_INLINE void choose_topic(const fg_lda_round *round, lda_task *task, int32_t topic) {
    task->topic = topic < round->n_topics ? topic : round->topics[task->token];
}

FG_INLINE void stay_if_closed(const fg_lda_round *round, lda_task *task) {
    const int32_t topic = round->topics[task->token];
    if (FG_RARELY(round->doc_prior[topic] == 0)) task->topic = topic;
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

    int64_t row = (int64_t)task->block * round->n_topics;
    for (int k = 0; k < round->n_topics; k++) {
        const int is_open =
            round->doc_prior[k] > 0 && (round->totals[row + k] || round->masses[row + k] > SMALLEST_MASS);
        const float mass = is_open ? (float)(round->masses[row + k] * MASS_SCALE) : 0;
        task->totals[k] = (topic_total){round->totals[row + k], mass, (float)round->block_priors[row + k]};
        task->rates[k] = topic_rate(task->totals + k);
    }
    return 1;
}

static void end_task(const fg_lda_round *round, const lda_task *task) {
    int64_t *totals = round->totals + (int64_t)task->block * round->n_topics;
    for (int k = 0; k < round->n_topics; k++) totals[k] = task->totals[k].tokens;
}

#endif
