/* LDA whose topics differ from document to document, as with their dates. docs/sampler.md derives it.

   A topic has a *shared* distribution over the words, and a *local* one at each of some *knots*. A document
   lies between two knots, a fraction f of the way. Each of its tokens has a topic k and a *layer*, which is
   one of those three distributions, with probability proportional to

       (n[d, k] + alpha[d, k]) * nearness[layer] * (n[layer, w, k] + beta[layer]) * rate[layer, k]

   The nearness is 1, 1 - f and f. The rate is as in lda_task.h, and its mass includes the topic's chance of a
   shared or a local word. */
#include "lda_task.h"

enum { SHARED, EARLIER, LATER, N_LAYERS };

/* A task's scratch has these rows of `width`: the topics' weights, and the running sums of the layers'. */
enum { TOPIC_WEIGHTS, LAYER_SUMS, N_WORKING_ROWS = LAYER_SUMS + N_LAYERS };
/* Then it has these for the shared layer, and for each knot. */
enum { LAYER_RATES, LAYER_MASSES, LAYER_BLOCK_PRIORS, N_RATE_ROWS };

/* One of a token's three distributions. */
typedef struct {
    uint16_t *counts; /* the word's row */
    float *rates;     /* (N_RATE_ROWS, width) */
    int64_t *totals;
} word_layer;

typedef struct {
    int64_t token, segment, segment_end, end, word;
    uint64_t stream;
    float *scratch;
    word_layer layers[N_LAYERS];
    const float *word_prior, *doc_prior;
    uint16_t *doc_row;
    float fraction;
    int word_is_wide, doc_is_wide, topic, layer;
} layers_task;

FG_INLINE void set_rate(const word_layer *layer, int64_t topic, int64_t width) {
    float *rates = layer->rates + topic;
    const float mass = rates[LAYER_MASSES * width], block_prior = rates[LAYER_BLOCK_PRIORS * width];
    rates[LAYER_RATES * width] = rate_of((rate_terms){layer->totals[topic], mass, block_prior});
}

FG_INLINE void count_in_layer(layers_task *task, int32_t change, int64_t width) {
    const word_layer *layer = task->layers + task->layer;
    fg_add_count(task->doc_row, task->doc_is_wide, task->topic, change);
    fg_add_count(layer->counts, task->word_is_wide, task->topic, change);
    layer->totals[task->topic] += change;
    set_rate(layer, task->topic, width);
}

/* A document at the last knot has a nearness of 0 to the next, which does not exist. */
FG_INLINE int64_t knot_of(const fg_layers *job, int64_t doc, int layer) {
    return at_most(job->knots[doc] + (layer == LATER), job->n_knots - 1);
}

FG_INLINE uint16_t *local_row(const fg_layers *job, int64_t knot, int64_t word, int64_t width) {
    const fg_rows *rows = &job->local_rows;
    const int64_t row = knot * job->n_words + word;
    return rows->cells + (FG_RARELY(rows->has_wide) ? rows->starts[row] : row * width);
}

static void layers_begin(const fg_lda_round *round, const fg_layers *job, layers_task *task, int32_t group) {
    const int64_t width = round->width, n_topics = round->n_topics, block = round->blocks[group];
    const int64_t index = group * (int64_t)round->n_blocks + block;
    task->segment = round->task_starts[index] - 1, task->stream = fg_stream(round->key, index);
    task->token = task->segment_end = round->segment_starts[round->task_starts[index]];
    task->end = round->segment_starts[round->task_starts[index + 1]];
    for (int64_t row = job->n_knots; row >= 0; row--) { /* which ends with the shared layer's */
        const int64_t first_cell = (block * (1 + job->n_knots) + row) * n_topics;
        float *rates = task->scratch + (N_WORKING_ROWS + row * N_RATE_ROWS) * width;
        task->layers[SHARED] = (word_layer){NULL, rates, round->totals + first_cell};
        memset(rates, 0, width * sizeof(float));
        for (int64_t k = 0; k < n_topics; k++) {
            const double mass = round->masses[first_cell + k];
            rates[LAYER_MASSES * width + k] = mass > SMALLEST_MASS ? (float)(mass * MASS_SCALE) : 0;
            rates[LAYER_BLOCK_PRIORS * width + k] = (float)round->block_priors[first_cell + k];
            set_rate(task->layers + SHARED, k, width);
        }
    }
}

FG_INLINE void layers_take(const fg_lda_round *round, const fg_layers *job, layers_task *task, int64_t width) {
    word_layer *layers = task->layers;
    const fg_rows *docs = &round->doc_rows;
    const int64_t token = task->token, doc = round->token_items[token], next = round->token_items[token + 1];
    if (FG_RARELY(token == task->segment_end)) {
        task->word = round->segment_items[++task->segment];
        task->segment_end = round->segment_starts[task->segment + 1];
        task->word_is_wide = round->word_rows.lengths[task->word] > FG_NARROW_MAX;
        task->word_prior = word_prior_of(round, task->word, width);
        layers[SHARED].counts = round->word_rows.cells + round->word_rows.starts[task->word];
    }
    const int64_t next_word = round->segment_items[task->segment + (token + 1 == task->segment_end)];
    prefetch_tokens(round, token);
    prefetch_cells(docs->cells + docs->starts[next], width);
    for (int layer = EARLIER; layer <= LATER; layer++) {
        const int64_t knot = knot_of(job, doc, layer);
        layers[layer] = (word_layer){local_row(job, knot, task->word, width),
                                     layers[SHARED].rates + (1 + knot) * N_RATE_ROWS * width,
                                     layers[SHARED].totals + (1 + knot) * round->n_topics};
        prefetch_cells(local_row(job, knot_of(job, next, layer), next_word, width), width);
    }
    task->doc_row = docs->cells + docs->starts[doc], task->doc_is_wide = docs->lengths[doc] > FG_NARROW_MAX;
    task->doc_prior = round->doc_weights ? round->doc_weights + doc * width : round->doc_prior;
    task->fraction = job->fractions[doc];
    task->topic = round->topics[token], task->layer = job->token_layers[token];
    count_in_layer(task, -1, width);
}

FG_INLINE void layers_weigh(const fg_layers *job, const layers_task *task, int64_t width) {
    const vec nearness[N_LAYERS] = {vec_splat(1), vec_splat(1 - task->fraction), vec_splat(task->fraction)};
    float *sums = task->scratch + LAYER_SUMS * width;
    for (int k = 0; k < width; k += FG_LANES) {
        vec sum = vec_splat(0);
        for (int layer = 0; layer < N_LAYERS; layer++) {
            const word_layer *own = task->layers + layer;
            const float *prior = layer == SHARED ? task->word_prior : job->local_prior;
            const vec weights = weigh(own->counts, task->word_is_wide, prior, own->rates, k);
            vec_store(sums + layer * width + k, sum = vec_add(sum, vec_mul(weights, nearness[layer])));
        }
        const vec counts = load_counts(task->doc_row, task->doc_is_wide, k);
        vec_store(task->scratch + k, vec_mul(vec_add(counts, vec_load(task->doc_prior + k)), sum));
    }
}

FG_INLINE void layers_draw(const fg_lda_round *round, layers_task *task, int64_t width) {
    const int topic = draw_weighted(task->scratch, (int)(width / FG_LANES), fg_next(&task->stream));
    const float *sums = task->scratch + LAYER_SUMS * width + topic;
    if (FG_RARELY(topic >= round->n_topics || sums[LATER * width] == 0)) return; /* all weights underflowed */
    const float point = sums[LATER * width] * fg_fraction(fg_next(&task->stream));
    task->topic = topic, task->layer = (sums[SHARED * width] <= point) + (sums[EARLIER * width] <= point);
}

FG_INLINE void layers_put(const fg_lda_round *round, const fg_layers *job, layers_task *task, int64_t width) {
    round->topics[task->token] = (uint16_t)task->topic;
    job->token_layers[task->token++] = (uint8_t)task->layer;
    count_in_layer(task, 1, width);
}

/* A token is one long chain of dependent instructions, so the tasks take each stage in turn, and overlap. */
FG_INLINE void run_layers(fg_lda_round round, fg_layers job, layers_task *tasks, int n_tasks, int64_t width) {
    while (n_tasks) {
        int64_t n_tokens = INT64_MAX;
        for (int i = 0; i < n_tasks; i++) n_tokens = at_most(n_tokens, tasks[i].end - tasks[i].token);
        while (n_tokens--) {
            for (int i = 0; i < n_tasks; i++) layers_take(&round, &job, tasks + i, width);
            for (int i = 0; i < n_tasks; i++) layers_weigh(&job, tasks + i, width);
            for (int i = 0; i < n_tasks; i++) layers_draw(&round, tasks + i, width);
            for (int i = 0; i < n_tasks; i++) layers_put(&round, &job, tasks + i, width);
        }
        for (int i = n_tasks - 1; i >= 0; i--)
            if (tasks[i].token == tasks[i].end) tasks[i] = tasks[--n_tasks];
    }
}

static void lda_layers_sample(const fg_lda_round *round, const fg_layers *job, int32_t first, int32_t n_tasks,
                              float *scratch) {
    layers_task tasks[FG_LAYERS_TASKS];
    for (int i = 0; i < n_tasks; i++) {
        tasks[i].scratch = scratch + i * (N_WORKING_ROWS + (1 + job->n_knots) * N_RATE_ROWS) * round->width;
        layers_begin(round, job, tasks + i, first + i);
    }
    if (round->width == 2 * FG_LANES) /* the usual width gets an unrolled copy */
        run_layers(*round, *job, tasks, n_tasks, 2 * FG_LANES);
    else
        run_layers(*round, *job, tasks, n_tasks, round->width);
}
