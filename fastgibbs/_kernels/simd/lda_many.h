/* The LDA kernel for many topics: a token's cost follows its document, not the number of topics.

   The topics are cut into spans, and the weights of each span are kept summed down the lanes.
   From one token to the next only two spans change, as long as the word and the row of document
   counts stay the same. A short document has no such row: its spans hold the prior's share
   alone, alpha[k] * factor[k], which serves every short document, and each of its other tokens
   adds factor[that token's topic]. */

FG_INLINE void many_load_word(const fg_lda_round *round, lda_task *task) {
    const fg_rows *rows = &round->word_rows;
    int32_t word = round->segment_words[++task->segment], length = rows->lengths[word];
    int32_t *counts = rows->cells + rows->starts[word];
    if (length < rows->dense_from) {
        const int32_t *list = counts;
        counts = task->unpacked;
        memset(counts, 0, round->width * sizeof *counts);
        for (int32_t i = 0; i < length; i++) counts[list[i]]++;
    }
    load_word(round, task, word, counts, round->width);
    task->summed_counts = NULL;
}

/* The entries of a list for its next `n` tokens. */
FG_INLINE int32_t *next_entries(const fg_rows *rows, int32_t row, int32_t n) {
    int32_t cursor = rows->cursors[row];
    rows->cursors[row] = cursor + n < rows->lengths[row] ? cursor + n : 0;
    return rows->cells + rows->starts[row] + cursor;
}

FG_INLINE void many_store_word(const fg_lda_round *round, const lda_task *task) {
    if (task->word_counts != task->unpacked) return;
    int64_t first = round->segment_starts[task->segment];
    int32_t n = (int32_t)(task->segment_end - first);
    int32_t *entries = next_entries(&round->word_rows, round->segment_words[task->segment], n);
    for (int32_t i = 0; i < n; i++) entries[i] = round->topics[first + i];
}

FG_INLINE void many_take(const fg_lda_round *round, lda_task *task, int32_t *no_counts) {
    const fg_rows *rows = &round->doc_rows;
    if (task->token == task->segment_end) many_load_word(round, task);
    int32_t doc = round->docs[task->token], topic = task->old_topic = round->topics[task->token];
    int32_t *row = rows->cells + rows->starts[doc];
    if (rows->lengths[doc] < rows->dense_from) {
        task->doc_counts = no_counts;
        task->doc_list = row;
        task->n_listed = rows->lengths[doc];
        task->doc_entry = next_entries(rows, doc, 1);
        *task->doc_entry = round->width; /* whose factor is zero */
    } else {
        task->doc_counts = row;
        task->doc_list = NULL;
        task->n_listed = 0;
        row[topic]--;
    }
    count_word(task, topic, -1);
}

FG_INLINE void sum_span(const float *prior, const int32_t *counts, const float *factors, float *span_sums, int span, int shift) {
    int first = span << shift;
    counts += first, prior += first, factors += first;
    vec sum = topic_weights(counts, prior, factors, 0);
    for (int k = FG_LANES; k < 1 << shift; k += FG_LANES) sum = vec_add(sum, topic_weights(counts, prior, factors, k));
    vec_store(span_sums + span * FG_LANES, sum);
}

FG_INLINE void many_weigh(const fg_lda_round *round, lda_task *task, int shift) {
    const int n_spans = round->width >> shift, n_listed = task->n_listed;
    const int32_t *counts = task->doc_counts, *list = task->doc_list;
    const float *prior = round->doc_prior, *factors = task->factors;
    float *span_sums = task->span_sums, *sums = task->sums;
    if (counts == task->summed_counts) {
        sum_span(prior, counts, factors, span_sums, task->topic >> shift, shift);
        sum_span(prior, counts, factors, span_sums, task->old_topic >> shift, shift);
    } else {
        for (int span = 0; span < n_spans; span++) sum_span(prior, counts, factors, span_sums, span, shift);
        task->summed_counts = counts;
    }
    vec sum = vec_splat(0);
    int n = 0;
    for (; n < n_spans; n++) {
        sum = vec_add(sum, vec_load(span_sums + n * FG_LANES));
        vec_store(sums + n * FG_LANES, sum);
    }
    for (int i = 0; i < n_listed; i += FG_LANES, n++) {
        sum = vec_add(sum, vec_gather(factors, list + i));
        vec_store(sums + n * FG_LANES, sum);
    }
    task->n_sums = n;
    choose_lane(task, sum);
}

#define MAX_SPAN 512

FG_INLINE void many_search(const fg_lda_round *round, lda_task *task, int shift) {
    const int n_spans = round->width >> shift, lane = task->lane;
    int row = draw_down_lane(task->sums + lane, task->n_sums, fg_fraction(task->bits >> 40));
    if (row >= n_spans) {
        choose_topic(round, task, task->doc_list[(row - n_spans) * FG_LANES + lane]);
        return;
    }
    int first = row << shift;
    float sums[MAX_SPAN];
    vec sum = vec_splat(0);
    for (int k = 0; k < 1 << shift; k += FG_LANES) {
        sum = vec_add(sum, topic_weights(task->doc_counts + first, round->doc_prior + first, task->factors + first, k));
        vec_store(sums + k, sum);
    }
    row = draw_down_lane(sums + lane, (1 << shift) / FG_LANES, fg_fraction(fg_next(&task->stream)));
    choose_topic(round, task, first + row * FG_LANES + lane);
}

FG_INLINE void many_put(const fg_lda_round *round, lda_task *task) {
    int32_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    if (task->doc_list)
        *task->doc_entry = topic;
    else
        task->doc_counts[topic]++;
    count_word(task, topic, 1);
    if (task->token == task->segment_end) many_store_word(round, task);
}
