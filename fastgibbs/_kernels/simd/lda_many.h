/* The LDA kernel for many topics, which weighs one span of them for a token, and not all.

   It draws the span by upper bounds on the spans' weights, and keeps it with probability weight / bound.
   Failing that, it draws afresh by the weights themselves. Either way the topic has its true probability.

   A bound is the prior's share, the sum of alpha[k] * factor[k], plus the document's:
     dense  the counts times the factors, which are rounded up to 16-bit levels, as a processor
            multiplies and adds those several times as fast as floats
     list   none; instead each of its other tokens stands for its own topic, with that factor
   A token that moves changes one term of one span, so the bounds last as long as the word and the row. */
#include "lda_response.h"

/* Only a row's start: fetching all of a long one would hold up the loads that are needed now. */
#define PREFETCHED_CELLS 128

/* A level, and the tokens of a document that uses them, are at most this, so a span's sum is an int32. */
#define TOP_LEVEL INT16_MAX
/* Of the largest factor, which leaves it room to grow. */
#define PEAK_LEVEL 8192

/* More than all rounding in a span's sum, so that it stays a bound when its largest term is taken out. */
#define BOUND_SLACK (1 + 0x1p-18f)

#define NO_SPAN (-1)

FG_INLINE int32_t dot_product(const int16_t *a, const int16_t *b, int n) {
    int32_t sum = 0;
    for (int k = 0; k < n; k++) sum += a[k] * b[k];
    return sum;
}

FG_INLINE int64_t span_vectors(int64_t width, int shift) {
    return ((width >> shift) + FG_LANES - 1) / FG_LANES;
}

FG_INLINE void sum_prior_shares(const fg_lda_round *round, lda_task *task, int shift) {
    const float *prior = round->doc_prior, *factors = task_row(task, FACTORS, round->width);
    float *bounds = task->prior_bounds;
    for (int64_t span = 0, n_spans = round->width >> shift; span < n_spans; span++) {
        vec sum = vec_mul(vec_load(prior), vec_load(factors));
        for (int k = FG_LANES; k < 1 << shift; k += FG_LANES)
            sum = vec_add(sum, vec_mul(vec_load(prior + k), vec_load(factors + k)));
        bounds[span] = vec_sum(sum);
        prior += 1 << shift, factors += 1 << shift;
    }
}

static void sum_doc_shares(const fg_lda_round *round, lda_task *task) {
    const int shift = round->span_shift;
    const uint16_t *counts = task->doc_counts;
    for (int64_t span = 0; span < round->width >> shift; span++) {
        vec sum = vec_splat(0);
        for (int64_t k = span << shift; k < (span + 1) << shift; k += FG_LANES)
            sum = vec_add(sum, vec_mul(load_counts(counts, task->doc_is_wide, k),
                                       vec_load(task_row(task, FACTORS, round->width) + k)));
        task->doc_bounds[span] = vec_sum(sum);
    }
}

static void round_up_factors(lda_task *task, int width) {
    const float *restrict factors = task_row(task, FACTORS, width), peak = largest_weight(factors, width);
    const float scale = task->level_scale = PEAK_LEVEL / (peak > 1e-30f ? peak : 1e-30f);
    int16_t *restrict levels = task->levels;
    task->level_unit = 1 / scale;
    for (int k = 0; k < width; k++) levels[k] = (int16_t)((int32_t)(factors[k] * scale) + 1);
}

FG_INLINE void bound_doc_shares(const fg_lda_round *round, lda_task *task, int shift) {
    if (FG_RARELY(task->doc_is_long)) {
        sum_doc_shares(round, task);
        return;
    }
    if (task->level_scale == 0) round_up_factors(task, round->width);
    const int16_t *counts = (const int16_t *)task->doc_counts, *levels = task->levels;
    const float unit = task->level_unit;
    float *bounds = task->doc_bounds;
    for (int64_t span = 0, n_spans = round->width >> shift; span < n_spans; span++) {
        bounds[span] =
            (float)dot_product(counts + (span << shift), levels + (span << shift), 1 << shift) * unit;
    }
}

FG_INLINE void swap_term(float *bound, float old_term, float new_term) {
    *bound = (*bound + new_term) * BOUND_SLACK - old_term;
}

FG_INLINE void many_load_word(const fg_lda_round *round, lda_task *task, int shift) {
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
    sum_prior_shares(round, task, shift);
    task->bounded_counts = NULL;
    task->level_scale = 0;
}

FG_INLINE void many_store_word(const fg_lda_round *round, const lda_task *task) {
    if (task->word_counts != task->unpacked) return;
    int64_t first = round->segment_starts[task->segment];
    int32_t n = (int32_t)(task->segment_end - first);
    uint16_t *entries = fg_next_entries(&round->word_rows, round->segment_words[task->segment], n);
    for (int32_t i = 0; i < n; i++) entries[i] = round->topics[first + i];
}

FG_INLINE void many_count(const fg_lda_round *round, lda_task *task, int64_t topic, int32_t change,
                          int shift) {
    const float old_factor = task_row(task, FACTORS, round->width)[topic],
                factor = count_word(task, topic, change, round->width);
    const float prior = round->doc_prior[topic], level = factor * task->level_scale;
    swap_term(task->prior_bounds + (topic >> shift), prior * old_factor, prior * factor);
    if (FG_RARELY(level >= TOP_LEVEL))
        task->level_scale = 0;
    else
        task->levels[topic] = (int16_t)((int32_t)level + 1);
    if (task->doc_list) return;
    const int32_t count = fg_add_count(task->doc_counts, task->doc_is_wide, topic, change);
    swap_term(task->doc_bounds + (topic >> shift), (float)(count - change) * old_factor,
              (float)count * factor);
}

FG_INLINE void many_take(const fg_lda_round *round, lda_task *task, int shift) {
    const fg_rows *rows = &round->doc_rows;
    if (task->token == task->segment_end) many_load_word(round, task, shift);
    const int32_t *docs = round->docs + task->token;
    const int32_t doc = docs[0], length = rows->lengths[doc];
    uint16_t *row = rows->cells + rows->starts[doc];
    FG_PREFETCH(rows->starts + docs[FG_LOOK_AHEAD]);
    FG_PREFETCH(rows->lengths + docs[FG_LOOK_AHEAD]);
    FG_PREFETCH(rows->cursors + docs[FG_LOOK_AHEAD]);
    prefetch_cells(rows->cells + rows->starts[docs[2]], PREFETCHED_CELLS);
    if (length < rows->dense_from) {
        task->bounded_counts = NULL;
        task->doc_list = row;
        task->n_listed = length;
        task->doc_entry = fg_next_entries(rows, doc, 1);
        *task->doc_entry = (uint16_t)round->width; /* whose factor is zero */
    } else {
        task->doc_counts = row;
        task->doc_list = NULL;
        task->doc_is_wide = length > FG_NARROW_MAX;
        task->doc_is_long = length > TOP_LEVEL;
    }
    many_count(round, task, round->topics[task->token], -1, shift);
}

/* Running sums down the lanes: of the spans' bounds, and then of a list's tokens. */
FG_INLINE void sum_bounds(const fg_lda_round *round, lda_task *task, int shift) {
    const float *prior_bounds = task->prior_bounds, *doc_bounds = task->doc_bounds,
                *factors = task_row(task, FACTORS, round->width);
    const uint16_t *list = task->doc_list;
    const int64_t n_bounds = span_vectors(round->width, shift) * FG_LANES;
    float *sums = task_row(task, SUMS, round->width);
    vec sum = vec_splat(0);
    int64_t k = 0;
    if (list) {
        for (; k < n_bounds; k += FG_LANES)
            vec_store(sums + k, sum = vec_add(sum, vec_load(prior_bounds + k)));
        for (const uint16_t *end = list + task->n_listed; list < end; list += FG_LANES, k += FG_LANES)
            vec_store(sums + k, sum = vec_add(sum, vec_gather(factors, list)));
    } else {
        for (; k < n_bounds; k += FG_LANES) {
            sum = vec_add(sum, vec_add(vec_load(prior_bounds + k), vec_load(doc_bounds + k)));
            vec_store(sums + k, sum);
        }
    }
    task->n_sums = (int32_t)(k / FG_LANES);
}

FG_INLINE void many_bound(const fg_lda_round *round, lda_task *task, int shift) {
    if (task->doc_list || task->doc_counts == task->bounded_counts) return;
    bound_doc_shares(round, task, shift);
    task->bounded_counts = task->doc_counts;
}

FG_INLINE void choose_lane(const fg_lda_round *round, lda_task *task, int64_t n_sums) {
    const float *last_sums = task_row(task, SUMS, round->width) + (n_sums - 1) * FG_LANES;
    task->bits = fg_next(&task->stream);
    task->lane = draw_lane(vec_load(last_sums), fg_fraction(task->bits));
}

/* Leaves the span's running sums; or chooses a token's topic, and no span. */
FG_INLINE void choose_span(const fg_lda_round *round, lda_task *task, int shift) {
    const int64_t n_bounds = span_vectors(round->width, shift) * FG_LANES;
    float *sums = task_row(task, SUMS, round->width);
    const int64_t row = draw_down_lane(sums + task->lane, task->n_sums, fg_fraction(task->bits >> 40));
    const int64_t span = row * FG_LANES + task->lane, first = span << shift;
    if (first >= round->width) {
        task->span = NO_SPAN;
        task->topic = span >= n_bounds ? task->doc_list[span - n_bounds] : round->width;
        return;
    }
    task->span = (int32_t)span;
    const float *prior = round->doc_prior + first, *factors = task_row(task, FACTORS, round->width) + first;
    vec sum = vec_splat(0);
    if (task->doc_list) {
        task->span_bound = task->prior_bounds[span];
        for (int k = 0; k < 1 << shift; k += FG_LANES) {
            const vec weights = vec_mul(vec_load(prior + k), vec_load(factors + k));
            vec_store(sums + k, sum = k ? vec_add(sum, weights) : weights);
        }
        return;
    }
    const int wide = task->doc_is_wide;
    const uint16_t *counts = task->doc_counts + (first << wide);
    task->span_bound = task->prior_bounds[span] + task->doc_bounds[span];
    for (int k = 0; k < 1 << shift; k += FG_LANES) {
        const vec weights =
            FG_RARELY(wide) ? weigh(counts, 1, prior, factors, k) : weigh(counts, 0, prior, factors, k);
        vec_store(sums + k, sum = k ? vec_add(sum, weights) : weights);
    }
}

/* The bounds become the weights themselves, so this draw is always kept. */
static void draw_without_bounds(const fg_lda_round *round, lda_task *task) {
    const int shift = round->span_shift;
    sum_prior_shares(round, task, shift);
    if (!task->doc_list) sum_doc_shares(round, task);
    sum_bounds(round, task, shift);
    choose_lane(round, task, task->n_sums);
    choose_span(round, task, shift);
    if (task->span == NO_SPAN) return;
    choose_lane(round, task, (1 << shift) / FG_LANES);
    const int row = draw_down_lane(task_row(task, SUMS, round->width) + task->lane, (1 << shift) / FG_LANES,
                                   fg_fraction(task->bits >> 40));
    task->topic = (task->span << shift) + row * FG_LANES + task->lane;
}

/* A point under the bound chooses a lane, or lies past them all. */
FG_INLINE void search_span(const fg_lda_round *round, lda_task *task, int shift) {
    if (task->span == NO_SPAN) return;
    const uint64_t bits = fg_next(&task->stream);
    const vec lanes = vec_scan(vec_load(task_row(task, SUMS, round->width) + (1 << shift) - FG_LANES));
    const int lane = vec_count_at_most(lanes, vec_splat(task->span_bound * fg_fraction(bits)));
    if (FG_RARELY(lane == FG_LANES)) {
        draw_without_bounds(round, task);
        return;
    }
    const int row = draw_down_lane(task_row(task, SUMS, round->width) + lane, (1 << shift) / FG_LANES,
                                   fg_fraction(bits >> 40));
    task->topic = (task->span << shift) + row * FG_LANES + lane;
}

FG_INLINE void many_put(const fg_lda_round *round, lda_task *task, int shift) {
    if (FG_RARELY(task->topic >= first_to_review(round))) review_draw(round, task);
    const int64_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    if (task->doc_list) *task->doc_entry = (uint16_t)topic;
    many_count(round, task, topic, 1, shift);
    if (task->token == task->segment_end) many_store_word(round, task);
}

/* Each step is taken for all tasks in turn, so that their chains of dependent instructions overlap. */
FG_INLINE void many_sample(const fg_lda_round *round, lda_task *tasks, size_t task_bytes, int n_tasks,
                           int64_t n_tokens, int shift) {
    lda_task *end = task_at(tasks, n_tasks, task_bytes), *task;
#define EACH_TASK for (task = tasks; task < end; task = task_at(task, 1, task_bytes))
    while (n_tokens--) {
        EACH_TASK
            many_take(round, task, shift);
        EACH_TASK
            many_bound(round, task, shift);
        EACH_TASK
            sum_bounds(round, task, shift);
        EACH_TASK
            choose_lane(round, task, task->n_sums);
        EACH_TASK
            choose_span(round, task, shift);
        EACH_TASK
            search_span(round, task, shift);
        EACH_TASK
            many_put(round, task, shift);
    }
}
