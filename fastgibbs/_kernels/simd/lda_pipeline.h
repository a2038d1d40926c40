/* Runs the kernel for few topics on several tasks at once.

   A token has four stages, and the tasks form four *squads*. While one squad ends its tokens and takes the
   next, the three after it are each a stage further back. So a stage finds its input ready, and the
   processor's integer and vector units work at the same time. A squad is one task; or two with short rows,
   whose stages are too brief to hide their own latency. More tasks with long rows would crowd the first
   cache. */
#include "lda_few.h"
#include "lda_response.h"

enum { PUT_AND_TAKE, SEARCH, CHOOSE_LANE, WEIGH, N_SQUADS };

FG_INLINE int few_slots(int width) { return width <= SHORT_ROW ? 2 * N_SQUADS : N_SQUADS; }

typedef struct {
    const fg_lda_round *shared; /* for calls, so that the caller's copy can stay in registers */
    lda_task *tasks;
    int64_t reviewed_from;
    float *across, *down; /* (tasks) the fractions that choose a lane, and a place in it */
} pipeline;

FG_INLINE lda_task *task_in(pipeline line, int slot, few_shape shape) {
    return task_at(line.tasks, slot, few_task_bytes(shape.width));
}

FG_INLINE void run_stage(const fg_lda_round *round, pipeline line, int slot, int stage, few_shape shape) {
    lda_task *task = task_in(line, slot, shape);
    if (stage == WEIGH) few_weigh(round, task, shape);
    if (stage == CHOOSE_LANE) few_choose_lane(task, line.across[slot], shape);
    if (stage != SEARCH) return;
    few_search(task, line.down[slot], shape);
    if (FG_RARELY(task->topic >= line.reviewed_from)) review_draw(line.shared, task);
}

/* Takes a token, and goes on until `stage` is next. */
FG_OUT_OF_LINE void enter_pipeline(pipeline line, int slot, int stage, few_shape shape) {
    few_take(line.shared, task_in(line, slot, shape), shape);
    for (int earlier = WEIGH; earlier > stage; earlier--) run_stage(line.shared, line, slot, earlier, shape);
}

FG_OUT_OF_LINE void leave_pipeline(pipeline line, int slot, int stage, few_shape shape) {
    for (; stage > PUT_AND_TAKE; stage--) run_stage(line.shared, line, slot, stage, shape);
    few_put(line.shared, task_in(line, slot, shape), shape);
}

FG_INLINE void run_squad(const fg_lda_round *round, pipeline line, int squad, int stage, int size,
                         int n_tasks, few_shape shape) {
    const int slot = squad % N_SQUADS * size;
    if (size == 1 && FG_RARELY(slot >= n_tasks)) return;
    if (stage == PUT_AND_TAKE) {
        few_put(round, task_in(line, slot, shape), shape);
        if (size == 2) few_put(round, task_in(line, slot + 1, shape), shape);
        few_take(round, task_in(line, slot, shape), shape);
        if (size == 2) few_take(round, task_in(line, slot + 1, shape), shape);
    } else {
        run_stage(round, line, slot, stage, shape);
        if (size == 2) run_stage(round, line, slot + 1, stage, shape);
    }
}

/* Squads of two are all full; squads of one may be empty. */
FG_INLINE void run_pipeline(const fg_lda_round *shared, lda_task *tasks, int n_tasks, int64_t n_tokens,
                            int size, few_shape shape) {
    const fg_lda_round round = *shared;
    fg_sources sources = {0};
    float across[FG_MAX_SOURCES], down[FG_MAX_SOURCES];
    const pipeline line = {shared, tasks, first_to_review(shared), across, down};
    for (int slot = 0; slot < n_tasks; slot++)
        for (int word = 0; word < 4; word++)
            sources.words[word][slot] = task_in(line, slot, shape)->source[word];
    fg_fractions(&sources, N_SQUADS * size, across);
    fg_fractions(&sources, N_SQUADS * size, down);
    for (int slot = 0; slot < n_tasks; slot++) enter_pipeline(line, slot, slot / size, shape);
#define RUN(first, stage) run_squad(&round, line, first + stage, stage, size, n_tasks, shape)
#define TURN(first) RUN(first, PUT_AND_TAKE), RUN(first, SEARCH), RUN(first, CHOOSE_LANE), RUN(first, WEIGH)
    while (--n_tokens) {
        TURN(0), TURN(1);
        fg_fractions(&sources, N_SQUADS * size, across);
        TURN(2);
        fg_fractions(&sources, N_SQUADS * size, down);
        TURN(3);
    }
    for (int slot = 0; slot < n_tasks; slot++) {
        leave_pipeline(line, slot, slot / size, shape);
        for (int word = 0; word < 4; word++)
            task_in(line, slot, shape)->source[word] = sources.words[word][slot];
    }
}

/* A function for each shape, in which the compiler gives it all the registers. */
#define DEFINE_COPY(name, shape)                                                                          \
    FG_OUT_OF_LINE void name(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens) { \
        if (HAS_PAIRS && shape.n_lanes < FG_LANES && n_tasks == 2 * N_SQUADS)                                          \
            run_pipeline(round, tasks, n_tasks, n_tokens, 2, shape);                                      \
        else                                                                                              \
            for (; n_tasks > 0;                                                                           \
                 n_tasks -= N_SQUADS, tasks = task_at(tasks, N_SQUADS, few_task_bytes(shape.width)))      \
                run_pipeline(round, tasks, n_tasks < N_SQUADS ? n_tasks : N_SQUADS, n_tokens, 1, shape);  \
    }
#define ANY_WIDTH(form) ((few_shape){form, round->width, FG_LANES, round->width})
#ifdef VEC_IS_PLAIN_C /* whose copies are slow to compile; sums of padding change no draw */
#define FOR_EACH_SIZE(DO) DO(16) DO(32) DO(48)
#define HAS_PAIRS 0
#else
#define HAS_PAIRS 1
#define FOR_EACH_SIZE(DO) DO(16) DO(24) DO(32) DO(48) DO(64) DO(80) DO(96) DO(112) DO(128)
#endif
#define DEFINE_PLAIN_COPY(n_sums) DEFINE_COPY(sample_##n_sums, plain_shape(n_sums))
#define TRY_PLAIN_COPY(n_sums) \
    if (round->n_topics <= n_sums) return sample_##n_sums;

FOR_EACH_SIZE(DEFINE_PLAIN_COPY)
DEFINE_COPY(sample_plain, ANY_WIDTH(PLAIN))
DEFINE_COPY(sample_any_form, ANY_WIDTH(ANY_FORM))
DEFINE_COPY(sample_given_mixtures, ANY_WIDTH(GIVEN_MIXTURES))

typedef void few_sampler(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens);

static few_sampler *best_copy(const fg_lda_round *round) {
    if (round->mixtures) return sample_given_mixtures;
    if (round->inverse_temperature != 1 || round->doc_rows.has_wide) return sample_any_form;
    FOR_EACH_SIZE(TRY_PLAIN_COPY)
    return sample_plain;
}
