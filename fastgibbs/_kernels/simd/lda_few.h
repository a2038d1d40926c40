/* The LDA kernel for few topics: every row is dense, and every token weighs every topic.
   It is also the only kernel that can temper, or take given mixtures, as those have no sparse form. */
#include "lda_task.h"

/* PLAIN promises temperature 1 and no wide document, so a row's place follows from its number. */
enum { ANY_FORM, PLAIN, GIVEN_MIXTURES };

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

FG_INLINE size_t few_task_bytes(int64_t width) { return head_bytes(width) + width * sizeof(float); }

FG_INLINE uint16_t *few_doc_row(const fg_rows *rows, int64_t doc, few_shape shape) {
    return rows->cells + (shape.form == PLAIN ? doc * shape.width : rows->starts[doc]);
}

FG_INLINE void few_take(const fg_lda_round *round, lda_task *task, few_shape shape) {
    const int plain = shape.form == PLAIN, width = shape.width;
    const fg_rows *docs = &round->doc_rows, *words = &round->word_rows;
    const int64_t token = task->token;
    if (FG_RARELY(token == task->segment_end)) {
        const int32_t *word = round->segment_words + ++task->segment;
        load_word(round, task, word[0], words->cells + words->starts[word[0]], width);
        prefetch_cells(words->cells + words->starts[word[FG_LOOK_AHEAD / 2]], width);
    }
    const int64_t doc = round->docs[token], topic = round->topics[token];
    prefetch_cells(few_doc_row(docs, round->docs[token + FG_LOOK_AHEAD / 2], shape), width);
    if (shape.form == GIVEN_MIXTURES) {
        const float *ahead = round->mixtures + (int64_t)round->docs[token + FG_LOOK_AHEAD / 4] * width;
        prefetch_cells((const uint16_t *)ahead, 2 * width);
    }
    task->doc_counts = few_doc_row(docs, doc, shape);
    if (!plain) task->doc_is_wide = docs->lengths[doc] > FG_NARROW_MAX;
    fg_add_count(task->doc_counts, !plain && task->doc_is_wide, topic, -1);
    count_word(task, topic, -1, width);
}

/* The weights themselves, in place of the sums. */
FG_OUT_OF_LINE void few_weigh_any(const fg_lda_round *round, lda_task *task) {
    const int width = round->width;
    const float *factors = task_row(task, FACTORS, width);
    float *weights = task_row(task, SUMS, width);
    for (int k = 0; k < width; k += FG_LANES)
        vec_store(weights + k, weigh(task->doc_counts, task->doc_is_wide, round->doc_prior, factors, k));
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
    const void *doc_row = task->doc_counts;
    float *sums = task_row(task, SUMS, shape.width);
    if (shape.form == ANY_FORM) few_weigh_any(round, task);
    if (shape.form == GIVEN_MIXTURES)
        doc_row = round->mixtures + (int64_t)round->docs[task->token] * shape.width;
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
    fg_add_count(task->doc_counts, shape.form != PLAIN && task->doc_is_wide, topic, 1);
    count_word(task, topic, 1, shape.width);
}
