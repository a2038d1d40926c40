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

/* Most callers pass constants, so each gets its own unrolled copy. */
typedef struct {
    int64_t width;
    int n_layers; /* 2 if every document is at a knot */
    int has_wide; /* without wide rows, a row's place follows from its number */
} layers_shape;

FG_INLINE uint16_t *dense_row(const fg_rows *rows, int64_t row, layers_shape shape) {
    return rows->cells + (shape.has_wide ? rows->starts[row] : row * shape.width);
}

FG_INLINE void count_in_layer(layers_task *task, int32_t change, layers_shape shape) {
    const word_layer *layer = task->layers + task->layer;
    fg_add_count(task->doc_row, shape.has_wide && task->doc_is_wide, task->topic, change);
    fg_add_count(layer->counts, shape.has_wide && task->word_is_wide, task->topic, change);
    layer->totals[task->topic] += change;
    set_rate(layer, task->topic, shape.width);
}

/* A document at the last knot has a nearness of 0 to the next, which does not exist. */
FG_INLINE int64_t knot_of(const fg_layers *job, int64_t doc, int layer) {
    return layer == LATER ? at_most(job->knots[doc] + 1, job->n_knots - 1) : job->knots[doc];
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

/* Asks for all that the task's next token will read. */
FG_INLINE void layers_prefetch(const fg_lda_round *round, const fg_layers *job, const layers_task *task,
                               layers_shape shape) {
    const int64_t doc = round->token_items[task->token + 1], width = shape.width;
    const int64_t word = round->segment_items[task->segment + (task->token + 1 == task->segment_end)];
    prefetch_tokens(round, task->token);
    FG_PREFETCH_AHEAD(job->token_layers + task->token, 128);
    prefetch_cells(dense_row(&round->doc_rows, doc, shape), width);
    prefetch_cells(dense_row(&round->word_rows, word, shape), width);
    if (round->doc_weights) prefetch_cells((const uint16_t *)(round->doc_weights + doc * width), 2 * width);
    for (int layer = EARLIER; layer < shape.n_layers; layer++)
        prefetch_cells(dense_row(&job->local_rows, knot_of(job, doc, layer) * job->n_words + word, shape),
                       width);
}

FG_INLINE void layers_take(const fg_lda_round *round, const fg_layers *job, layers_task *task,
                           layers_shape shape) {
    word_layer *layers = task->layers;
    const int64_t token = task->token, doc = round->token_items[token], width = shape.width;
    /* About one token in ten begins a word, so a branch here could not be predicted. */
    task->segment += token == task->segment_end;
    const int64_t word = round->segment_items[task->segment];
    task->segment_end = round->segment_starts[task->segment + 1];
    task->word_prior = word_prior_of(round, word, width);
    layers[SHARED].counts = dense_row(&round->word_rows, word, shape);
    for (int layer = EARLIER; layer < shape.n_layers; layer++) {
        const int64_t knot = knot_of(job, doc, layer);
        layers[layer] = (word_layer){dense_row(&job->local_rows, knot * job->n_words + word, shape),
                                     layers[SHARED].rates + (1 + knot) * N_RATE_ROWS * width,
                                     layers[SHARED].totals + (1 + knot) * round->n_topics};
    }
    if (shape.has_wide) {
        task->word_is_wide = round->word_rows.lengths[word] > FG_NARROW_MAX;
        task->doc_is_wide = round->doc_rows.lengths[doc] > FG_NARROW_MAX;
    }
    task->doc_row = dense_row(&round->doc_rows, doc, shape);
    task->doc_prior = round->doc_weights ? round->doc_weights + doc * width : round->doc_prior;
    task->fraction = shape.n_layers > LATER ? job->fractions[doc] : 0;
    task->topic = round->topics[token], task->layer = job->token_layers[token];
    layers_prefetch(round, job, task, shape);
    count_in_layer(task, -1, shape);
}

FG_INLINE void layers_weigh(const fg_layers *job, const layers_task *task, layers_shape shape) {
    const int word_is_wide = shape.has_wide && task->word_is_wide;
    const vec nearness[N_LAYERS] = {vec_splat(1), vec_splat(1 - task->fraction), vec_splat(task->fraction)};
    float *sums = task->scratch + LAYER_SUMS * shape.width;
    for (int k = 0; k < shape.width; k += FG_LANES) {
        const word_layer *own = task->layers;
        vec sum = weigh(own[SHARED].counts, word_is_wide, task->word_prior, own[SHARED].rates, k);
        vec_store(sums + k, sum);
        for (int layer = EARLIER; layer < shape.n_layers; layer++) {
            const vec weights = weigh(own[layer].counts, word_is_wide, job->local_prior, own[layer].rates, k);
            sum = vec_add(sum, shape.n_layers > LATER ? vec_mul(weights, nearness[layer]) : weights);
            vec_store(sums + layer * shape.width + k, sum);
        }
        const vec counts = load_counts(task->doc_row, shape.has_wide && task->doc_is_wide, k);
        vec_store(task->scratch + k, vec_mul(vec_add(counts, vec_load(task->doc_prior + k)), sum));
    }
}

FG_INLINE void layers_draw(const fg_lda_round *round, layers_task *task, layers_shape shape) {
    const int64_t width = shape.width;
    const int topic = draw_weighted(task->scratch, (int)(width / FG_LANES), fg_next(&task->stream));
    const float *sums = task->scratch + LAYER_SUMS * width + topic,
                total = sums[(shape.n_layers - 1) * width];
    if (FG_RARELY(topic >= round->n_topics || !(total > 0))) return; /* every weight has underflowed */
    const float point = total * fg_fraction(fg_next(&task->stream));
    task->topic = topic, task->layer = sums[SHARED * width] <= point;
    if (shape.n_layers > LATER) task->layer += sums[EARLIER * width] <= point;
}

FG_INLINE void layers_put(const fg_lda_round *round, const fg_layers *job, layers_task *task,
                          layers_shape shape) {
    round->topics[task->token] = (uint16_t)task->topic;
    job->token_layers[task->token++] = (uint8_t)task->layer;
    count_in_layer(task, 1, shape);
}

/* A token is one long chain of dependent instructions, so the tasks take each stage in turn, and overlap. */
FG_INLINE void run_layers(fg_lda_round round, fg_layers job, layers_task *tasks, int n_tasks,
                          layers_shape shape) {
    while (n_tasks) {
        int64_t n_tokens = INT64_MAX;
        for (int i = 0; i < n_tasks; i++) n_tokens = at_most(n_tokens, tasks[i].end - tasks[i].token);
        while (n_tokens--) {
            for (int i = 0; i < n_tasks; i++) layers_take(&round, &job, tasks + i, shape);
            for (int i = 0; i < n_tasks; i++) layers_weigh(&job, tasks + i, shape);
            for (int i = 0; i < n_tasks; i++) layers_draw(&round, tasks + i, shape);
            for (int i = 0; i < n_tasks; i++) layers_put(&round, &job, tasks + i, shape);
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
#define RUN_LAYERS(width, n_layers, has_wide) \
    run_layers(*round, *job, tasks, n_tasks, (layers_shape){width, n_layers, has_wide})
#define RUN_NARROW(width) job->has_fractions ? RUN_LAYERS(width, 3, 0) : RUN_LAYERS(width, 2, 0)
    if (round->word_rows.has_wide || round->doc_rows.has_wide)
        RUN_LAYERS(round->width, 3, 1);
    else if (round->width == 2 * FG_LANES)
        RUN_NARROW(2 * FG_LANES);
    else
        RUN_NARROW(round->width);
}
