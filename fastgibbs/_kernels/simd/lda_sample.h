/* Runs the tasks of an LDA round.

   Sampling a token is one long chain of dependent instructions, and the next token of its task
   waits for the end of it. The tasks of a round share nothing, so one thread takes each step for
   several of them in turn and the chains overlap. Which tasks run together changes no result. */
#include "lda_task.h"
#include "lda_few.h"
#include "lda_many.h"

#define MAX_SLOTS 8

/* How many tasks a thread runs together. Wide ones would push each other out of the cache. */
static int slots_for(int32_t width) { return width <= 256 ? MAX_SLOTS : width <= 2048 ? 4 : 1; }

/* The callers pass constants for `width` or `shift`, and for `plain`, so each gets its own
   unrolled copy. */
FG_INLINE void sample_tokens(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                             uint16_t *no_counts, int width, int shift, int plain) {
    lda_task *end = tasks + n_tasks, *task;
#define EACH_TASK for (task = tasks; task < end; task++)
    while (n_tokens--) {
        EACH_TASK
            shift ? many_take(round, task, no_counts) : few_take(round, task, width, plain);
        EACH_TASK
            shift ? many_weigh(round, task, shift) : few_weigh(round, task, width, plain);
        EACH_TASK
            choose_lane(task, shift ? task->n_sums : width / FG_LANES);
        EACH_TASK
            shift ? many_search(round, task, shift) : few_search(round, task, width);
        EACH_TASK
            shift ? many_put(round, task) : few_put(round, task, plain);
    }
}

static void sample_with_best_copy(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                                  uint16_t *no_counts) {
#define SAMPLE(...) sample_tokens(round, tasks, n_tasks, n_tokens, no_counts, __VA_ARGS__)
    const int width = round->width, shift = round->span_shift;
    /* clang-format off */
    if (shift == 6) SAMPLE(width, 6, 0);
    else if (shift == 7) SAMPLE(width, 7, 0);
    else if (shift == 8) SAMPLE(width, 8, 0);
    else if (shift == 9) SAMPLE(width, 9, 0);
    else if (round->inverse_temperature != 1 || round->doc_rows.has_wide) SAMPLE(width, 0, 0);
    else if (width == 16) SAMPLE(16, 0, 1);
    else if (width == 32) SAMPLE(32, 0, 1);
    else if (width == 48) SAMPLE(48, 0, 1);
    else if (width == 64) SAMPLE(64, 0, 1);
    else if (width == 80) SAMPLE(80, 0, 1);
    else if (width == 96) SAMPLE(96, 0, 1);
    else if (width == 112) SAMPLE(112, 0, 1);
    else if (width == 128) SAMPLE(128, 0, 1);
    else SAMPLE(width, 0, 1);
    /* clang-format on */
}

/* Hands out zeroed scratch memory in whole cache lines. With a NULL base it only counts. */
FG_INLINE void *carve(char *base, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += (bytes + 63) / 64 * 64;
    return base ? base + start : NULL;
}

static size_t carve_scratch(const fg_lda_round *round, char *base, lda_task *tasks, int n_tasks,
                            uint16_t **no_counts) {
    size_t used = 0, row = round->width * sizeof(float);
    size_t spans = round->span_shift ? (row >> round->span_shift) * FG_LANES : 0;
    size_t sums = spans + row + (round->doc_rows.dense_from + FG_LANES) * sizeof(float);
    for (lda_task *task = tasks; task < tasks + n_tasks; task++) {
        task->totals = carve(base, &used, round->width * sizeof(topic_total));
        task->rates = carve(base, &used, row);
        task->factors = carve(base, &used, row + FG_LANES * sizeof(float));
        task->sums = carve(base, &used, sums);
        task->span_sums = carve(base, &used, spans);
        task->unpacked = carve(base, &used, spans ? row : 0);
    }
    *no_counts = carve(base, &used, row);
    return used;
}

static int lda_sample(const fg_lda_round *round, int32_t first, int32_t last) {
    lda_task tasks[MAX_SLOTS];
    uint16_t *no_counts;
    int n_slots = slots_for(round->width), n_running = 0;
    if (last - first < n_slots) n_slots = last - first;
    char *scratch = calloc(carve_scratch(round, NULL, tasks, n_slots, &no_counts) + 63, 1);
    if (!scratch) return -1;
    carve_scratch(round, scratch + (-(uintptr_t)scratch & 63), tasks, n_slots, &no_counts);

    for (int32_t group = first;;) {
        while (n_running < n_slots && group < last)
            n_running += begin_task(round, tasks + n_running, group++);
        if (!n_running) break;

        int64_t shortest = INT64_MAX;
        for (int i = 0; i < n_running; i++)
            if (tasks[i].end - tasks[i].token < shortest) shortest = tasks[i].end - tasks[i].token;
        sample_with_best_copy(round, tasks, n_running, shortest, no_counts);

        for (int i = n_running - 1; i >= 0; i--) {
            if (tasks[i].token < tasks[i].end) continue;
            lda_task finished = tasks[i]; /* swapped, so that its scratch serves the next task */
            end_task(round, &finished);
            tasks[i] = tasks[--n_running];
            tasks[n_running] = finished;
        }
    }
    free(scratch);
    return 0;
}
