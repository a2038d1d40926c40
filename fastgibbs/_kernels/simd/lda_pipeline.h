/* Runs the LDA kernel for few topics on several tasks at once.

   A token has four stages, and the tasks form four *squads*. While one squad ends its tokens and takes the
   next, the three after it are each a stage further back. So a stage finds its input ready, and the
   processor's integer and vector units work at the same time. A squad is one task; or two with short rows,
   whose stages are too brief to hide their own latency. More tasks with long rows would crowd the first
   cache. */
#include "lda_few.h"
#include "lda_response.h"

enum { PUT_AND_TAKE, SEARCH, CHOOSE_LANE, WEIGH, N_SQUADS };

typedef struct {
    const fg_lda_round *round;
    const fg_lda_round *shared; /* for calls, so that `round` can be a copy in registers */
    int64_t reviewed_from;
} pipeline;

/* Any but the last. */
FG_INLINE void run_stage(pipeline line, lda_task *task, int stage, float fraction, row_shape shape) {
    if (stage == WEIGH) few_weigh(shape.form == ANY_FORM ? line.shared : line.round, task, shape);
    if (stage == CHOOSE_LANE) few_choose_lane(task, fraction, shape);
    if (stage == SEARCH) few_search(task, fraction, shape);
    if (stage == SEARCH && FG_RARELY(task->topic >= line.reviewed_from)) review_draw(line.shared, task);
}

FG_INLINE void run_stage_alone(pipeline line, lda_task *task, int stage, row_shape shape) {
    float fraction = 0;
    if (stage != WEIGH) fg_fractions(task->sources + stage - SEARCH, 1, &fraction);
    run_stage(line, task, stage, fraction, shape);
}

/* Takes a token, and goes on until `stage` is next. */
FG_OUT_OF_LINE void enter_pipeline(pipeline line, lda_task *task, int stage, row_shape shape) {
    few_take(line.round, line.shared, task, shape);
    for (int earlier = WEIGH; earlier > stage; earlier--) run_stage_alone(line, task, earlier, shape);
}

FG_OUT_OF_LINE void leave_pipeline(pipeline line, lda_task *task, int stage, row_shape shape) {
    for (; stage > PUT_AND_TAKE; stage--) run_stage_alone(line, task, stage, shape);
    few_put(line.round, task, shape);
}

/* The tasks' sources are stepped side by side, once in four turns. Their order is that of use: for the SEARCH
   of each turn, and then for the CHOOSE_LANE of each. */
FG_INLINE uint32_t *shared_word(fg_sources *sources, int stage, int slot, int word, int size) {
    const int n_slots = N_SQUADS * size;
    const int source = (stage - SEARCH) * n_slots + (slot + n_slots - stage * size) % n_slots;
    return &sources[source / FG_MAX_SOURCES].words[word][source % FG_MAX_SOURCES];
}

FG_INLINE void run_squad(pipeline line, lda_task *squad, int stage, const float *fractions, int size,
                         row_shape shape) {
    lda_task *second = task_at(squad, size - 1, few_task_bytes(shape.width));
    if (stage == PUT_AND_TAKE) {
        few_put(line.round, squad, shape);
        if (size == 2) few_put(line.round, second, shape);
        few_take(line.round, line.shared, squad, shape);
        if (size == 2) few_take(line.round, line.shared, second, shape);
    } else {
        run_stage(line, squad, stage, fractions[0], shape);
        if (size == 2) run_stage(line, second, stage, fractions[1], shape);
    }
}

/* A squad is full or empty. The inner loop has one turn of the stages and not all four, which would crowd the
   processor's cache of decoded instructions. */
FG_INLINE void run_pipeline(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                            int size, row_shape shape) {
    const int n_slots = N_SQUADS * size;
    const fg_lda_round copy = *round;
    const pipeline alone = {round, round, first_to_review(round)};
    const pipeline line = {&copy, round, alone.reviewed_from};
    fg_sources sources[2] = {0};
    float fractions[2 * FG_MAX_SOURCES];
#define TASK(slot) task_at(tasks, slot, few_task_bytes(shape.width))
#define FOR_EACH_WORD                                       \
    for (int stage = SEARCH; stage <= CHOOSE_LANE; stage++) \
        for (int word = 0; word < 4; word++)
#define OWN_WORD TASK(slot)->sources[stage - SEARCH].words[word][0]
#define SHARED_WORD *shared_word(sources, stage, slot, word, size)
    for (int slot = 0; slot < n_tasks; slot++) {
        enter_pipeline(alone, TASK(slot), slot / size, shape);
        FOR_EACH_WORD SHARED_WORD = OWN_WORD;
    }
#define SQUAD(number) (number * size < n_tasks ? TASK(number * size) : NULL)
#define RUN(squad, stage, fractions) \
    if (n_tasks == n_slots || squad) run_squad(line, squad, stage, fractions, size, shape)
    lda_task *putting = tasks, *searching = SQUAD(1), *choosing = SQUAD(2), *weighing = SQUAD(3);
    while (--n_tokens) {
        for (int i = 0; i < size; i++)
            fg_fractions(sources + i, FG_MAX_SOURCES, fractions + i * FG_MAX_SOURCES);
        FG_KEEP_ROLLED
        for (const float *own = fractions; own < fractions + n_slots; own += size) {
            RUN(putting, PUT_AND_TAKE, own);
            RUN(searching, SEARCH, own);
            RUN(choosing, CHOOSE_LANE, own + n_slots);
            RUN(weighing, WEIGH, own);
            lda_task *const taken = putting;
            putting = searching, searching = choosing, choosing = weighing, weighing = taken;
        }
    }
    for (int slot = 0; slot < n_tasks; slot++) {
        FOR_EACH_WORD OWN_WORD = SHARED_WORD;
        leave_pipeline(alone, TASK(slot), slot / size, shape);
    }
}

/* Up to this width, a squad is two tasks. A scan across all lanes would be more work than the weights, so
   PLAIN sums run down half of them. */
#define SHORT_ROW 48

#ifdef VEC_IS_PLAIN_C /* whose copies are slow to compile; sums of padding change no draw */
#define HAS_FULL_COPIES 0
#define FOR_EACH_SIZE(DO) DO(16) DO(32) DO(48)
#define FOR_EACH_LONG_SIZE(DO)
#else
#define HAS_FULL_COPIES 1
#define FOR_EACH_SIZE(DO) DO(16) DO(24) DO(32) DO(48) DO(64) DO(80) DO(96) DO(112) DO(128)
/* clang-format off */
#define FOR_EACH_LONG_SIZE(DO) \
    DO(144) DO(160) DO(176) DO(192) DO(208) DO(224) DO(240) DO(256) DO(272) DO(288) DO(304) DO(320)
/* clang-format on */
#endif

FG_INLINE int squad_size(int width) { return width <= SHORT_ROW ? 2 : 1; }

FG_INLINE void sample_few(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                          int is_sized, row_shape shape) {
    const int size = squad_size(shape.width);
    if (HAS_FULL_COPIES && is_sized && n_tasks == N_SQUADS * size) {
        run_pipeline(round, tasks, N_SQUADS * size, n_tokens, size, shape);
        return;
    }
    for (; n_tasks > 0; n_tasks -= N_SQUADS, tasks = task_at(tasks, N_SQUADS, few_task_bytes(shape.width)))
        run_pipeline(round, tasks, (int)at_most(n_tasks, N_SQUADS), n_tokens, 1, shape);
}

FG_INLINE row_shape sized_shape(int form, int n_used) {
    const int width = (n_used + FG_LANES - 1) / FG_LANES * FG_LANES;
    return (row_shape){form, width, n_used, width <= SHORT_ROW ? FG_LANES / 2 : FG_LANES};
}

/* A function for each shape, in which the compiler gives it all the registers. */
#define COPY(name) \
    FG_OUT_OF_LINE void name(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens)
#define FEW_COPY(name, is_sized, shape) \
    COPY(name) { sample_few(round, tasks, n_tasks, n_tokens, is_sized, shape); }
#define PLAIN_COPY(n_used) FEW_COPY(sample_##n_used, 1, sized_shape(PLAIN, n_used))
#define OWN_COPY(n_used) FEW_COPY(sample_own_##n_used, 1, sized_shape(OWN_WEIGHTS, n_used))

/* clang-format off */
FOR_EACH_SIZE(PLAIN_COPY)
FOR_EACH_LONG_SIZE(PLAIN_COPY)
FOR_EACH_SIZE(OWN_COPY)
FEW_COPY(sample_plain, 0, ANY_WIDTH(PLAIN))
FEW_COPY(sample_any_form, 0, ANY_WIDTH(ANY_FORM))
FEW_COPY(sample_own_weights, 0, ANY_WIDTH(OWN_WEIGHTS))
/* clang-format on */

typedef void token_sampler(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens);

static token_sampler *best_few_copy(const fg_lda_round *round) {
#define TRY_PLAIN_COPY(n_used) \
    if (round->n_topics <= n_used) return sample_##n_used;
#define TRY_OWN_COPY(n_used) \
    if (round->doc_weights && round->n_topics <= n_used) return sample_own_##n_used;
    FOR_EACH_SIZE(TRY_OWN_COPY)
    if (round->doc_weights) return sample_own_weights;
    if (round->inverse_temperature != 1 || round->doc_rows.has_wide) return sample_any_form;
    FOR_EACH_SIZE(TRY_PLAIN_COPY)
    FOR_EACH_LONG_SIZE(TRY_PLAIN_COPY)
    return sample_plain;
}
