/* Runs either LDA kernel on several tasks at once.

   A token has four stages, and the tasks form four *squads*. While one squad ends its tokens and takes the
   next, the three after it are each a stage further back. So a stage finds its input ready, and the
   processor's integer and vector units work at the same time. A squad is one task; or two with short rows,
   whose stages are too brief to hide their own latency. More tasks with long rows would crowd the first
   cache. */
#include "lda_few.h"
#include "lda_many.h"

enum { PUT_AND_TAKE, SEARCH, CHOOSE_LANE, WEIGH, N_SQUADS };
enum { MANY = N_FEW_FORMS };

typedef struct {
    const fg_lda_round *round;
    const fg_lda_round *shared; /* for calls, so that `round` can be a copy in registers */
    const many_job *many;
    lda_task *tasks;
    int64_t reviewed_from;
    float *across, *down; /* (tasks) the fractions that choose a lane, and a place in it */
} pipeline;

FG_INLINE lda_task *task_in(pipeline line, int slot, few_shape shape) {
    return task_at(line.tasks, slot,
                   shape.form == MANY ? line.many->task_bytes : few_task_bytes(shape.width));
}

FG_INLINE void take(pipeline line, int slot, few_shape shape) {
    lda_task *task = task_in(line, slot, shape);
    shape.form == MANY ? many_take(line.many, task) : few_take(line.round, task, shape);
}

FG_INLINE void put(pipeline line, int slot, few_shape shape) {
    lda_task *task = task_in(line, slot, shape);
    shape.form == MANY ? many_put(line.many, task, line.reviewed_from) : few_put(line.round, task, shape);
}

/* Any but the last. */
FG_INLINE void run_stage(pipeline line, int slot, int stage, few_shape shape) {
    lda_task *task = task_in(line, slot, shape);
    if (shape.form == MANY) {
        if (stage == WEIGH) many_weigh(line.many, task);
        if (stage == CHOOSE_LANE) many_choose_lane(line.many, task, line.across[slot]);
        if (stage == SEARCH) many_search(line.many, task, line.down[slot]);
        return;
    }
    if (stage == WEIGH) few_weigh(line.round, task, shape);
    if (stage == CHOOSE_LANE) few_choose_lane(task, line.across[slot], shape);
    if (stage == SEARCH) few_search(task, line.down[slot], shape);
    if (stage == SEARCH && FG_RARELY(task->topic >= line.reviewed_from)) review_draw(line.shared, task);
}

/* Takes a token, and goes on until `stage` is next. */
FG_OUT_OF_LINE void enter_pipeline(pipeline line, int slot, int stage, few_shape shape) {
    take(line, slot, shape);
    for (int earlier = WEIGH; earlier > stage; earlier--) run_stage(line, slot, earlier, shape);
}

FG_OUT_OF_LINE void leave_pipeline(pipeline line, int slot, int stage, few_shape shape) {
    for (; stage > PUT_AND_TAKE; stage--) run_stage(line, slot, stage, shape);
    put(line, slot, shape);
}

FG_INLINE void run_squad(pipeline line, int squad, int stage, int size, int n_tasks, few_shape shape) {
    const int slot = squad % N_SQUADS * size;
    if (size == 1 && FG_RARELY(slot >= n_tasks)) return;
    if (stage == PUT_AND_TAKE) {
        put(line, slot, shape);
        if (size == 2) put(line, slot + 1, shape);
        take(line, slot, shape);
        if (size == 2) take(line, slot + 1, shape);
    } else {
        run_stage(line, slot, stage, shape);
        if (size == 2) run_stage(line, slot + 1, stage, shape);
    }
}

/* Squads of two are all full; squads of one may be empty. */
FG_INLINE void run_pipeline(const fg_lda_round *round, const many_job *many, lda_task *tasks, int n_tasks,
                            int64_t n_tokens, int size, few_shape shape) {
    fg_sources sources = {0};
    float across[FG_MAX_SOURCES], down[FG_MAX_SOURCES];
    const pipeline line = {round, round, many, tasks, first_to_review(round), across, down};
    for (int slot = 0; slot < n_tasks; slot++)
        for (int word = 0; word < 4; word++)
            sources.words[word][slot] = task_in(line, slot, shape)->source[word];
    fg_fractions(&sources, N_SQUADS * size, across);
    fg_fractions(&sources, N_SQUADS * size, down);
    for (int slot = 0; slot < n_tasks; slot++) enter_pipeline(line, slot, slot / size, shape);
    const fg_lda_round copy = *round;
    pipeline inner = line;
    inner.round = &copy;
#define RUN(first, stage) run_squad(inner, first + stage, stage, size, n_tasks, shape)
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

#ifdef VEC_IS_PLAIN_C /* whose copies are slow to compile; sums of padding change no draw */
#define HAS_PAIRS 0
#define FOR_EACH_SIZE(DO) DO(16) DO(32) DO(48)
#else
#define HAS_PAIRS 1
#define FOR_EACH_SIZE(DO) DO(16) DO(24) DO(32) DO(48) DO(64) DO(80) DO(96) DO(112) DO(128)
#endif

FG_INLINE int count_slots(const fg_lda_round *round) {
    return round->width <= SHORT_ROW ? 2 * N_SQUADS : N_SQUADS;
}

FG_INLINE void sample_few(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                          few_shape shape) {
    if (HAS_PAIRS && shape.n_lanes < FG_LANES && n_tasks == 2 * N_SQUADS) {
        run_pipeline(round, NULL, tasks, n_tasks, n_tokens, 2, shape);
        return;
    }
    for (; n_tasks > 0; n_tasks -= N_SQUADS, tasks = task_at(tasks, N_SQUADS, few_task_bytes(shape.width)))
        run_pipeline(round, NULL, tasks, n_tasks < N_SQUADS ? n_tasks : N_SQUADS, n_tokens, 1, shape);
}

/* A function for each shape, in which the compiler gives it all the registers. */
#define COPY(name) \
    FG_OUT_OF_LINE void name(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens)
#define FEW_COPY(name, shape) \
    COPY(name) { sample_few(round, tasks, n_tasks, n_tokens, shape); }
#define PLAIN_COPY(n_sums) FEW_COPY(sample_##n_sums, plain_shape(n_sums))
#define ANY_WIDTH(form) ((few_shape){form, round->width, FG_LANES, round->width})

/* clang-format off */
FOR_EACH_SIZE(PLAIN_COPY)
FEW_COPY(sample_plain, ANY_WIDTH(PLAIN))
FEW_COPY(sample_any_form, ANY_WIDTH(ANY_FORM))
FEW_COPY(sample_given_mixtures, ANY_WIDTH(GIVEN_MIXTURES))
COPY(sample_many) {
    const many_job job = plan_many(round);
    run_pipeline(round, &job, tasks, n_tasks, n_tokens, 1, ANY_WIDTH(MANY));
}
/* clang-format on */

typedef void token_sampler(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens);

static token_sampler *best_copy(const fg_lda_round *round) {
#define TRY_PLAIN_COPY(n_sums) \
    if (round->n_topics <= n_sums) return sample_##n_sums;
    if (round->span_shift) return sample_many;
    if (round->mixtures) return sample_given_mixtures;
    if (round->inverse_temperature != 1 || round->doc_rows.has_wide) return sample_any_form;
    FOR_EACH_SIZE(TRY_PLAIN_COPY)
    return sample_plain;
}
