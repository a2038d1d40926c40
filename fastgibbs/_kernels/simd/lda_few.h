/* The LDA kernel for few topics: every row is dense, and every token weighs every topic.
   It is also the only kernel that can temper, or take given mixtures, as those have no sparse form. */
#include "lda_task.h"

/* PLAIN promises temperature 1 and no wide document, so a row's place follows from its number. */
enum { ANY_FORM, PLAIN, GIVEN_MIXTURES };

FG_INLINE uint16_t *few_doc_row(const fg_rows *rows, int32_t doc, int width, int plain) {
    return rows->cells + (plain ? (int64_t)doc * width : rows->starts[doc]);
}

FG_INLINE void few_take(const fg_lda_round *round, lda_task *task, int width, int form) {
    const int plain = form == PLAIN;
    const fg_rows *docs = &round->doc_rows, *words = &round->word_rows;
    int64_t token = task->token;
    if (token == task->segment_end) {
        const int32_t *word = round->segment_words + ++task->segment;
        load_word(round, task, word[0], words->cells + words->starts[word[0]], width);
        prefetch_cells(words->cells + words->starts[word[FG_LOOK_AHEAD / 2]], width);
    }
    int32_t doc = round->docs[token], topic = round->topics[token];
    prefetch_tokens(round, token);
    prefetch_cells(few_doc_row(docs, round->docs[token + FG_LOOK_AHEAD / 2], width, plain), width);
    if (form == GIVEN_MIXTURES) {
        const float *ahead = round->mixtures + (int64_t)round->docs[token + FG_LOOK_AHEAD / 4] * width;
        prefetch_cells((const uint16_t *)ahead, 2 * width);
    }
    task->doc_counts = few_doc_row(docs, doc, width, plain);
    if (!plain) task->doc_is_wide = docs->lengths[doc] > FG_NARROW_MAX;
    fg_add_count(task->doc_counts, !plain && task->doc_is_wide, topic, -1);
    count_word(task, topic, -1);
}

FG_INLINE void few_weigh(const fg_lda_round *round, lda_task *task, int width, int form) {
    const int plain = form == PLAIN;
    const uint16_t *counts = task->doc_counts;
    const float *prior = round->doc_prior, *factors = task->factors;
    float *sums = task->sums;
    if (form == GIVEN_MIXTURES) {
        const float *mixture = round->mixtures + (int64_t)round->docs[task->token] * width;
        vec sum = vec_splat(0);
        for (int k = 0; k < width; k += FG_LANES) {
            sum = vec_add(sum, vec_mul(vec_load(mixture + k), vec_load(factors + k)));
            vec_store(sums + k, sum);
        }
        return;
    }
    if (!plain) {
        for (int k = 0; k < width; k += FG_LANES)
            vec_store(sums + k, weigh(counts, task->doc_is_wide, prior, factors, k));
        if (round->inverse_temperature != 1) temper(sums, width, round->inverse_temperature);
    }
    vec sum = plain ? weigh(counts, 0, prior, factors, 0) : vec_load(sums);
    vec_store(sums, sum);
    for (int k = FG_LANES; k < width; k += FG_LANES) {
        sum = vec_add(sum, plain ? weigh(counts, 0, prior, factors, k) : vec_load(sums + k));
        vec_store(sums + k, sum);
    }
}

FG_INLINE void few_search(const fg_lda_round *round, lda_task *task, int width) {
    int row = draw_down_lane(task->sums + task->lane, width / FG_LANES, fg_fraction(task->bits >> 40));
    choose_topic(round, task, row * FG_LANES + task->lane);
}

FG_INLINE void few_put(const fg_lda_round *round, lda_task *task, int form) {
    const int plain = form == PLAIN;
    int32_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    fg_add_count(task->doc_counts, !plain && task->doc_is_wide, topic, 1);
    count_word(task, topic, 1);
}
