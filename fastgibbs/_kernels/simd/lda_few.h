/* The LDA kernel for few topics: it goes by word, every row is dense, and every token weighs every topic.
   It is also the only kernel that can temper, or take given mixtures, as those have no sparse form. */
#include "lda_task.h"

/* PLAIN promises temperature 1 and no wide document, so a row's place follows from its number. */
enum { ANY_FORM, PLAIN, GIVEN_MIXTURES, N_FEW_FORMS };

/* Up to this width, a scan across all lanes would be more work than the weights, so PLAIN sums run down half
   of them. */
#define SHORT_ROW 48

/* Most callers pass constants, so each gets its own unrolled copy. */
typedef struct {
    int form, width;
    int n_lanes, n_sums; /* the sums may leave out half a vector of padding */
} few_shape;

FG_INLINE few_shape plain_shape(int n_sums) {
    const int width = (n_sums + FG_LANES - 1) / FG_LANES * FG_LANES;
    return (few_shape){PLAIN, width, width <= SHORT_ROW ? FG_LANES / 2 : FG_LANES, n_sums};
}

/* (width) each topic's tokens in the block */
FG_INLINE int64_t *totals_of(lda_task *task) { return (int64_t *)((char *)task + HEAD_BYTES); }

/* (width) each. The sums run down the lanes, for the token at hand. */
enum { BLOCK_PRIORS, MASSES, RATES, FACTORS, SUMS, N_TASK_ROWS };

FG_INLINE float *task_row(lda_task *task, int row, int64_t width) {
    return (float *)(totals_of(task) + width) + row * width;
}

FG_INLINE size_t few_task_bytes(int64_t width) {
    return HEAD_BYTES + width * (sizeof(int64_t) + N_TASK_ROWS * sizeof(float));
}

FG_INLINE float set_rate(lda_task *task, int64_t topic, int64_t total, int64_t width) {
    const rate_terms terms = {total, task_row(task, MASSES, width)[topic],
                              task_row(task, BLOCK_PRIORS, width)[topic]};
    return task_row(task, RATES, width)[topic] = rate_of(terms);
}

FG_INLINE void count_word(lda_task *task, int64_t topic, int32_t change, int64_t width) {
    const int32_t count = fg_add_count(task->word_row, task->word_row_is_wide, topic, change);
    const float rate = set_rate(task, topic, totals_of(task)[topic] += change, width);
    task_row(task, FACTORS, width)[topic] = ((float)count + task->segment_prior[topic]) * rate;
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
    const float *prior = word_prior_of(round, word, width);
    const float *rates = task_row(task, RATES, width);
    float *factors = task_row(task, FACTORS, width);
    task->segment_end = round->segment_starts[task->segment + 1];
    task->word_row = counts;
    task->segment_prior = prior;
    task->word_row_is_wide = round->word_rows.lengths[word] > FG_NARROW_MAX;
    FG_PREFETCH_AHEAD(round->segment_starts + task->segment, 192);
    FG_PREFETCH_AHEAD(round->segment_items + task->segment, 128);
    FG_PREFETCH_AHEAD(round->word_prior_rows + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.lengths + word, 128);
    FG_PREFETCH_AHEAD(round->word_rows.starts + word, 256);
    if (FG_RARELY(task->word_row_is_wide))
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 1, prior, rates, k));
    else
        for (int k = 0; k < width; k += FG_LANES) vec_store(factors + k, weigh(counts, 0, prior, rates, k));
}

static void few_begin(const fg_lda_round *round, lda_task *task) {
    for (int k = 0; k < round->n_topics; k++) {
        const rate_terms terms = first_terms(round, task, k);
        task_row(task, MASSES, round->width)[k] = terms.mass;
        task_row(task, BLOCK_PRIORS, round->width)[k] = terms.block_prior;
        set_rate(task, k, totals_of(task)[k] = terms.total, round->width);
    }
}

static void few_end(const fg_lda_round *round, lda_task *task) {
    memcpy(round->totals + (int64_t)task->block * round->n_topics, totals_of(task),
           round->n_topics * sizeof(int64_t));
}

FG_INLINE uint16_t *few_doc_row(const fg_rows *rows, int64_t doc, few_shape shape) {
    return rows->cells + (shape.form == PLAIN ? doc * shape.width : rows->starts[doc]);
}

FG_INLINE void few_take(const fg_lda_round *round, lda_task *task, few_shape shape) {
    const int plain = shape.form == PLAIN, width = shape.width;
    const fg_rows *docs = &round->doc_rows, *words = &round->word_rows;
    const int64_t token = task->token;
    if (FG_RARELY(token == task->segment_end)) {
        const int32_t *word = round->segment_items + ++task->segment;
        load_word(round, task, word[0], words->cells + words->starts[word[0]], width);
        prefetch_cells(words->cells + words->starts[word[FG_LOOK_AHEAD / 2]], width);
    }
    const int64_t doc = round->token_items[token], topic = round->topics[token];
    prefetch_cells(few_doc_row(docs, round->token_items[token + FG_LOOK_AHEAD / 2], shape), width);
    if (shape.form == GIVEN_MIXTURES) {
        const float *ahead = round->mixtures + (int64_t)round->token_items[token + FG_LOOK_AHEAD / 4] * width;
        prefetch_cells((const uint16_t *)ahead, 2 * width);
    }
    task->token_row = few_doc_row(docs, doc, shape);
    if (!plain) task->token_row_is_wide = docs->lengths[doc] > FG_NARROW_MAX;
    fg_add_count(task->token_row, !plain && task->token_row_is_wide, topic, -1);
    count_word(task, topic, -1, width);
}

/* The weights themselves, in place of the sums. */
FG_OUT_OF_LINE void few_weigh_any(const fg_lda_round *round, lda_task *task) {
    const int width = round->width;
    const float *factors = task_row(task, FACTORS, width);
    float *weights = task_row(task, SUMS, width);
    for (int k = 0; k < width; k += FG_LANES)
        vec_store(weights + k, weigh(task->token_row, task->token_row_is_wide, round->doc_prior, factors, k));
    if (round->inverse_temperature != 1) temper(weights, width, round->inverse_temperature);
}

FG_INLINE vec few_weights(const fg_lda_round *round, lda_task *task, const void *doc_row, int k,
                          few_shape shape) {
    const float *factors = task_row(task, FACTORS, shape.width);
    if (shape.form == PLAIN) return weigh(doc_row, 0, round->doc_prior, factors, k);
    if (shape.form == ANY_FORM) return vec_load(task_row(task, SUMS, shape.width) + k);
    return vec_mul(vec_load((const float *)doc_row + k), vec_load(factors + k));
}

FG_INLINE void few_weigh(const fg_lda_round *round, lda_task *task, few_shape shape) {
    const void *doc_row = task->token_row;
    float *sums = task_row(task, SUMS, shape.width);
    if (shape.form == ANY_FORM) few_weigh_any(round, task);
    if (shape.form == GIVEN_MIXTURES)
        doc_row = round->mixtures + (int64_t)round->token_items[task->token] * shape.width;
    vec sum = few_weights(round, task, doc_row, 0, shape);
    if (shape.n_lanes == FG_LANES) {
        vec_store(sums, sum);
        for (int k = FG_LANES; k < shape.width; k += FG_LANES)
            vec_store(sums + k, sum = vec_add(sum, few_weights(round, task, doc_row, k, shape)));
        return;
    }
    half_vec half_sum = vec_low(sum);
    half_store(sums, half_sum);
    for (int k = shape.n_lanes; k < shape.n_sums; k += shape.n_lanes) {
        if (k % FG_LANES == 0) sum = few_weights(round, task, doc_row, k, shape);
        half_store(sums + k, half_sum = half_add(half_sum, k % FG_LANES ? vec_high(sum) : vec_low(sum)));
    }
}

FG_INLINE void few_choose_lane(lda_task *task, float fraction, few_shape shape) {
    const float *totals = task_row(task, SUMS, shape.width) + shape.n_sums - shape.n_lanes;
    task->lane =
        shape.n_lanes == FG_LANES ? draw_lane(vec_load(totals), fraction) : half_draw(totals, fraction);
}

FG_INLINE void few_search(lda_task *task, float fraction, few_shape shape) {
    const float *lane = task_row(task, SUMS, shape.width) + task->lane;
    const int64_t row = draw_with_stride(lane, shape.n_lanes, shape.n_sums / shape.n_lanes, fraction);
    task->topic = row * shape.n_lanes + task->lane;
}

FG_INLINE void few_put(const fg_lda_round *round, lda_task *task, few_shape shape) {
    const int64_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    fg_add_count(task->token_row, shape.form != PLAIN && task->token_row_is_wide, topic, 1);
    count_word(task, topic, 1, shape.width);
}
