/* The LDA kernel for many topics: a token's cost follows its document, not the number of topics.

   The topics are cut into spans, and the weights of each span are kept summed down the lanes.
   From one token to the next only two spans change, as long as the word and the row of document
   counts stay the same. A short document has no such row: its spans hold the prior's share
   alone, alpha[k] * factor[k], which serves every short document, and each of its other tokens
   adds factor[that token's topic]. */
#include "lda_task.h"

/* Only a row's start: fetching all of a long one would hold up the loads that are needed now. */
#define PREFETCHED_CELLS 128

FG_INLINE void many_load_word(const fg_lda_round *round, lda_task *task) {
    const fg_rows *rows = &round->word_rows;
    int32_t word = round->segment_words[++task->segment], length = rows->lengths[word];
    uint16_t *counts = rows->cells + rows->starts[word];
    prefetch_cells(rows->cells + rows->starts[round->segment_words[task->segment + 2]], PREFETCHED_CELLS);
    if (length < rows->dense_from) {
        const uint16_t *list = counts;
        counts = task->unpacked;
        memset(counts, 0, round->width * sizeof *counts);
        for (int32_t i = 0; i < length; i++) counts[list[i]]++;
    }
    load_word(round, task, word, counts, round->width);
    task->summed_counts = NULL;
}

FG_INLINE void many_store_word(const fg_lda_round *round, const lda_task *task) {
    if (task->word_counts != task->unpacked) return;
    int64_t first = round->segment_starts[task->segment];
    int32_t n = (int32_t)(task->segment_end - first);
    uint16_t *entries = fg_next_entries(&round->word_rows, round->segment_words[task->segment], n);
    for (int32_t i = 0; i < n; i++) entries[i] = round->topics[first + i];
}

FG_INLINE void many_take(const fg_lda_round *round, lda_task *task) {
    const fg_rows *rows = &round->doc_rows;
    if (task->token == task->segment_end) many_load_word(round, task);
    const int32_t *docs = round->docs + task->token;
    int32_t doc = docs[0], topic = task->old_topic = round->topics[task->token];
    uint16_t *row = rows->cells + rows->starts[doc];
    prefetch_tokens(round, task->token);
    FG_PREFETCH(rows->starts + docs[FG_LOOK_AHEAD]);
    FG_PREFETCH(rows->lengths + docs[FG_LOOK_AHEAD]);
    FG_PREFETCH(rows->cursors + docs[FG_LOOK_AHEAD]);
    prefetch_cells(rows->cells + rows->starts[docs[2]], PREFETCHED_CELLS);
    task->doc_is_wide = rows->lengths[doc] > FG_NARROW_MAX;
    if (rows->lengths[doc] < rows->dense_from) {
        task->doc_counts = task->unpacked; /* never read: it names the one row of all lists */
        task->doc_list = row;
        task->n_listed = rows->lengths[doc];
        task->doc_entry = fg_next_entries(rows, doc, 1);
        *task->doc_entry = (uint16_t)round->width; /* whose factor is zero */
    } else {
        task->doc_counts = row;
        task->doc_list = NULL;
        task->n_listed = 0;
        fg_add_count(row, task->doc_is_wide, topic, -1);
    }
    count_word(task, topic, -1);
}

enum { NO_COUNTS, NARROW_COUNTS, WIDE_COUNTS };

/* Calls a function with the form of the document's counts as a constant first argument. */
#define FOR_FORM(task, function, ...)                                      \
    ((task)->doc_list                 ? function(NO_COUNTS, __VA_ARGS__)   \
     : FG_RARELY((task)->doc_is_wide) ? function(WIDE_COUNTS, __VA_ARGS__) \
                                      : function(NARROW_COUNTS, __VA_ARGS__))

typedef struct {
    const uint16_t *counts;
    const float *prior, *factors;
} span_inputs;

/* The weights of one span, summed down the lanes. `sums`, unless NULL, gets the running sums. */
FG_INLINE vec sum_span(int form, span_inputs in, int64_t span, int shift, float *sums) {
    const int64_t first = span << shift;
    const uint16_t *counts = in.counts + (form == NO_COUNTS ? 0 : form == WIDE_COUNTS ? 2 * first : first);
    const float *prior = in.prior + first, *factors = in.factors + first;
    vec sum = vec_splat(0);
    for (int k = 0; k < 1 << shift; k += FG_LANES) {
        vec weights = form == NO_COUNTS ? vec_mul(vec_load(prior + k), vec_load(factors + k))
                                        : weigh(counts, form == WIDE_COUNTS, prior, factors, k);
        sum = k ? vec_add(sum, weights) : weights;
        if (sums) vec_store(sums + k, sum);
    }
    return sum;
}

FG_INLINE void weigh_document(int form, const fg_lda_round *round, lda_task *task, int shift) {
    const span_inputs in = {task->doc_counts, round->doc_prior, task->factors};
    const int64_t n_spans = round->width >> shift;
    float *span_sums = task->span_sums, *sums = task->sums;
    vec sum = vec_splat(0);
    int64_t n = 0;
    if (in.counts == task->summed_counts) {
        int64_t added = task->topic >> shift, removed = task->old_topic >> shift;
        vec_store(span_sums + added * FG_LANES, sum_span(form, in, added, shift, NULL));
        vec_store(span_sums + removed * FG_LANES, sum_span(form, in, removed, shift, NULL));
        for (; n < n_spans; n++) {
            sum = vec_add(sum, vec_load(span_sums + n * FG_LANES));
            vec_store(sums + n * FG_LANES, sum);
        }
    } else {
        task->summed_counts = in.counts;
        for (; n < n_spans; n++) {
            vec span_sum = sum_span(form, in, n, shift, NULL);
            vec_store(span_sums + n * FG_LANES, span_sum);
            sum = vec_add(sum, span_sum);
            vec_store(sums + n * FG_LANES, sum);
        }
    }
    if (form == NO_COUNTS) {
        const uint16_t *list = task->doc_list, *end = list + task->n_listed;
        for (; list < end; list += FG_LANES, n++) {
            sum = vec_add(sum, vec_gather(in.factors, list));
            vec_store(sums + n * FG_LANES, sum);
        }
    }
    task->n_sums = (int32_t)n;
}

FG_INLINE void many_weigh(const fg_lda_round *round, lda_task *task, int shift) {
    FOR_FORM(task, weigh_document, round, task, shift);
}

FG_INLINE void many_search(const fg_lda_round *round, lda_task *task, int shift) {
    const int n_spans = round->width >> shift, lane = task->lane;
    float *sums = task->sums;
    int span = draw_down_lane(sums + lane, task->n_sums, fg_fraction(task->bits >> 40));
    if (span >= n_spans) {
        choose_topic(round, task, task->doc_list[(span - n_spans) * FG_LANES + lane]);
        return;
    }
    const span_inputs in = {task->doc_counts, round->doc_prior, task->factors};
    FOR_FORM(task, sum_span, in, span, shift, sums);
    int row = draw_down_lane(sums + lane, (1 << shift) / FG_LANES, fg_fraction(fg_next(&task->stream)));
    choose_topic(round, task, (span << shift) + row * FG_LANES + lane);
}

FG_INLINE void many_put(const fg_lda_round *round, lda_task *task) {
    int32_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    if (task->doc_list)
        *task->doc_entry = (uint16_t)topic;
    else
        fg_add_count(task->doc_counts, task->doc_is_wide, topic, 1);
    count_word(task, topic, 1);
    if (task->token == task->segment_end) many_store_word(round, task);
}
