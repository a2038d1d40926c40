/* The LDA kernel for few topics: every token weighs every topic. It is also the only kernel that can temper,
   or take weights that each document has of its own, as those have no sparse form. */
#include "lda_word.h"

FG_INLINE uint16_t *few_doc_row(const fg_rows *rows, int64_t doc, row_shape shape) {
    return rows->cells + (shape.form == PLAIN ? doc * shape.width : rows->starts[doc]);
}

FG_INLINE void few_count(lda_task *task, int64_t topic, int32_t change, row_shape shape) {
    fg_add_count(task->token_row, shape.form != PLAIN && task->token_row_is_wide, topic, change);
    count_word(task, topic, change, shape);
}

FG_INLINE void few_take(const fg_lda_round *round, const fg_lda_round *shared, lda_task *task,
                        row_shape shape) {
    const fg_rows *docs = &round->doc_rows;
    const int64_t token = task->token;
    if (FG_RARELY(token == task->segment_end))
        FG_RARELY(needs_new_loan(round, task)) ? load_any_word(shared, task) : load_word(round, task, shape);
    const int64_t doc = round->token_items[token], topic = round->topics[token];
    prefetch_tokens(round, token);
    prefetch_cells(few_doc_row(docs, round->token_items[token + FG_LOOK_AHEAD / 2], shape), shape.n_used);
    if (shape.form == OWN_WEIGHTS) {
        const int64_t ahead = round->token_items[token + FG_LOOK_AHEAD / 4];
        prefetch_cells((const uint16_t *)(round->doc_weights + ahead * shape.width), 2 * shape.width);
    }
    task->token_row = few_doc_row(docs, doc, shape);
    if (shape.form != PLAIN) task->token_row_is_wide = docs->lengths[doc] > FG_NARROW_MAX;
    few_count(task, topic, -1, shape);
}

/* The weights themselves, in place of the sums. */
FG_OUT_OF_LINE void few_weigh_any(const fg_lda_round *round, lda_task *task) {
    const row_shape shape = ANY_WIDTH(ANY_FORM);
    const float *prior = round->doc_prior, *factors = TASK_ROW(FACTORS);
    for (int k = 0; k < shape.width; k += FG_LANES)
        vec_store(TASK_ROW(SUMS) + k, weigh(task->token_row, task->token_row_is_wide, prior, factors, k));
    if (round->inverse_temperature != 1) temper(TASK_ROW(SUMS), shape.width, round->inverse_temperature);
}

FG_INLINE vec few_weights(const fg_lda_round *round, lda_task *task, const void *doc_row, int k,
                          row_shape shape) {
    if (shape.form == PLAIN) return weigh(doc_row, 0, round->doc_prior, TASK_ROW(FACTORS), k);
    if (shape.form == ANY_FORM) return vec_load(TASK_ROW(SUMS) + k);
    const vec counts = load_counts(task->token_row, task->token_row_is_wide, k);
    const vec weighted = vec_mul(counts, vec_splat(round->count_weight));
    return vec_mul(vec_add(weighted, vec_load((const float *)doc_row + k)), vec_load(TASK_ROW(FACTORS) + k));
}

FG_INLINE void few_weigh(const fg_lda_round *round, lda_task *task, row_shape shape) {
    const void *doc_row = task->token_row;
    float *sums = TASK_ROW(SUMS);
    if (shape.form == ANY_FORM) few_weigh_any(round, task);
    if (shape.form == OWN_WEIGHTS)
        doc_row = round->doc_weights + (int64_t)round->token_items[task->token] * shape.width;
    vec sum = few_weights(round, task, doc_row, 0, shape);
    if (shape.n_lanes == FG_LANES) {
        vec_store(sums, sum);
        for (int k = FG_LANES; k < shape.width; k += FG_LANES)
            vec_store(sums + k, sum = vec_add(sum, few_weights(round, task, doc_row, k, shape)));
        return;
    }
    half_vec half_sum = vec_low(sum);
    half_store(sums, half_sum);
    for (int k = shape.n_lanes; k < shape.n_used; k += shape.n_lanes) {
        if (k % FG_LANES == 0) sum = few_weights(round, task, doc_row, k, shape);
        half_store(sums + k, half_sum = half_add(half_sum, k % FG_LANES ? vec_high(sum) : vec_low(sum)));
    }
}

FG_INLINE void few_choose_lane(lda_task *task, float fraction, row_shape shape) {
    const float *totals = TASK_ROW(SUMS) + shape.n_used - shape.n_lanes;
    task->lane =
        shape.n_lanes == FG_LANES ? draw_lane(vec_load(totals), fraction) : half_draw(totals, fraction);
}

FG_INLINE void few_search(lda_task *task, float fraction, row_shape shape) {
    const float *lane = TASK_ROW(SUMS) + task->lane;
    const int64_t row = draw_with_stride(lane, shape.n_lanes, shape.n_used / shape.n_lanes, fraction);
    task->topic = row * shape.n_lanes + task->lane;
}

FG_INLINE void few_put(const fg_lda_round *round, lda_task *task, row_shape shape) {
    const int64_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    few_count(task, topic, 1, shape);
}
