/* Runs the tasks of an LDA round.

   Sampling a token is one long chain of dependent instructions, and the next token of its task
   waits for the end of it. The tasks of a round share nothing, so one thread takes each step for
   several of them in turn and the chains overlap. Which tasks run together changes no result. */
#include "lda_task.h"

#include "lda_few.h"
#include "lda_many.h"

/* The callers pass constants for `width` or `shift`, and for `tempered`, so each gets its own
   unrolled copy. */
FG_INLINE void sample_tokens(const fg_lda_round *shared, lda_task *tasks, int n_tasks, int64_t n_tokens,
                             int32_t *no_counts, int width, int shift, int tempered) {
    const fg_lda_round copy = *shared, *round = &copy; /* no store can alias a local copy */
    lda_task *end = tasks + n_tasks;
    while (n_tokens--) {
        for (lda_task *task = tasks; task < end; task++)
            shift ? many_take(round, task, no_counts) : few_take(round, task, width);
        for (lda_task *task = tasks; task < end; task++)
            shift ? many_weigh(round, task, shift) : few_weigh(round, task, width, tempered);
        for (lda_task *task = tasks; task < end; task++)
            shift ? many_search(round, task, shift) : few_search(round, task, width);
        for (lda_task *task = tasks; task < end; task++) shift ? many_put(round, task) : few_put(round, task);
    }
}

static void sample_with_best_copy(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                                  int32_t *no_counts) {
#define SAMPLE(width, shift, tempered) sample_tokens(round, tasks, n_tasks, n_tokens, no_counts, width, shift, tempered)
#define FEW(width) case width: SAMPLE(width, 0, 0); break
#define MANY(shift) case shift: SAMPLE(round->width, shift, 0); break
    if (round->span_shift) {
        switch (round->span_shift) { MANY(5); MANY(6); MANY(7); MANY(8); MANY(9); }
    } else if (round->inverse_temperature != 1) {
        SAMPLE(round->width, 0, 1);
    } else {
        switch (round->width) {
            FEW(16); FEW(32); FEW(48); FEW(64); FEW(80); FEW(96); FEW(112); FEW(128);
            default: SAMPLE(round->width, 0, 0);
        }
    }
}

/* Hands out zeroed scratch memory in whole cache lines. With a NULL base it only counts. */
FG_INLINE void *carve(char *base, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += (bytes + 63) / 64 * 64;
    return base ? base + start : NULL;
}

static size_t carve_scratch(const fg_lda_round *round, char *base, lda_task *tasks, int n_tasks, int32_t **no_counts) {
    size_t used = 0, row = round->width * sizeof(float);
    size_t spans = round->span_shift ? (row >> round->span_shift) * FG_LANES : 0;
    size_t sums = round->span_shift ? spans + (round->doc_rows.dense_from + FG_LANES) * sizeof(float) : row;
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
    lda_task tasks[FG_SLOTS];
    int32_t *no_counts;
    int n_slots = last - first < FG_SLOTS ? last - first : FG_SLOTS, n_running = 0;
    if (getenv("SLOTS") && atoi(getenv("SLOTS")) < n_slots) n_slots = atoi(getenv("SLOTS"));
    char *scratch = calloc(carve_scratch(round, NULL, tasks, n_slots, &no_counts) + 63, 1);
    if (!scratch) return -1;
    carve_scratch(round, scratch + (-(uintptr_t)scratch & 63), tasks, n_slots, &no_counts);

    for (int32_t group = first;;) {
        while (n_running < n_slots && group < last) n_running += begin_task(round, tasks + n_running, group++);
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
