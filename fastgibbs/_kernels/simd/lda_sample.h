/* Runs the tasks of an LDA round.

   Sampling a token is one long chain of dependent instructions, and the next token of its task
   waits for the end of it. The tasks of a round share nothing, so one thread takes each step for
   several of them in turn and the chains overlap. Which tasks run together changes no result. */
#include "lda_few.h"
#include "lda_many.h"
#include "lda_response.h"

/* How many tasks a thread runs together. Wide ones would push each other out of the cache. */
static int slots_for(int32_t width) { return width <= 160 ? MAX_SLOTS : width <= 4096 ? 4 : 1; }

/* The callers pass constants for `width` or `shift`, and for `form`, so each gets its own
   unrolled copy. */
FG_INLINE void sample_tokens(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens,
                             int width, int shift, int form) {
    lda_task *end = tasks + n_tasks, *task;
#define EACH_TASK for (task = tasks; task < end; task++)
    while (n_tokens--) {
        if (shift) {
            EACH_TASK
                many_take(round, task, shift);
            EACH_TASK
                many_bound(round, task, shift);
            EACH_TASK
                sum_bounds(round, task, shift);
            EACH_TASK
                choose_lane(task, task->n_sums);
            EACH_TASK
                choose_span(round, task, shift);
            EACH_TASK
                search_span(round, task, shift);
        } else {
            EACH_TASK
                few_take(round, task, width, form);
            EACH_TASK
                few_weigh(round, task, width, form);
            EACH_TASK
                choose_lane(task, width / FG_LANES);
            EACH_TASK
                few_search(round, task, width);
        }
        if (round->has_closed)
            EACH_TASK
                stay_if_closed(round, task);
        if (round->responses) respond(round, tasks, n_tasks);
        EACH_TASK
            shift ? many_put(round, task, shift) : few_put(round, task, form);
    }
}

static void sample_with_best_copy(const fg_lda_round *round, lda_task *tasks, int n_tasks, int64_t n_tokens) {
#define SAMPLE(...) sample_tokens(round, tasks, n_tasks, n_tokens, __VA_ARGS__)
    const int width = round->width, shift = round->span_shift;
    /* clang-format off */
    if (shift == 6) SAMPLE(width, 6, ANY_FORM);
    else if (shift == 7) SAMPLE(width, 7, ANY_FORM);
    else if (shift == 8) SAMPLE(width, 8, ANY_FORM);
    else if (shift == 9) SAMPLE(width, 9, ANY_FORM);
    else if (round->mixtures) SAMPLE(width, 0, GIVEN_MIXTURES);
    else if (round->inverse_temperature != 1 || round->doc_rows.has_wide) SAMPLE(width, 0, ANY_FORM);
    else if (width == 16) SAMPLE(16, 0, PLAIN);
    else if (width == 32) SAMPLE(32, 0, PLAIN);
    else if (width == 48) SAMPLE(48, 0, PLAIN);
    else if (width == 64) SAMPLE(64, 0, PLAIN);
    else if (width == 80) SAMPLE(80, 0, PLAIN);
    else if (width == 96) SAMPLE(96, 0, PLAIN);
    else if (width == 112) SAMPLE(112, 0, PLAIN);
    else if (width == 128) SAMPLE(128, 0, PLAIN);
    else SAMPLE(width, 0, PLAIN);
    /* clang-format on */
}

/* Hands out scratch memory in whole cache lines. With a NULL base it only counts. */
FG_INLINE void *carve(char *base, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += (bytes + 63) / 64 * 64;
    return base ? base + start : NULL;
}

static size_t carve_task(const fg_lda_round *round, char *base, lda_task *task) {
    size_t used = 0, row = round->width * sizeof(float);
    size_t spans =
        round->span_shift ? span_vectors(round->width, round->span_shift) * FG_LANES * sizeof(float) : 0;
    task->totals = carve(base, &used, round->width * sizeof(topic_total));
    task->rates = carve(base, &used, row);
    task->factors = carve(base, &used, row + FG_LANES * sizeof(float));
    task->sums = carve(base, &used, spans + row + (round->doc_rows.dense_from + FG_LANES) * sizeof(float));
    task->prior_bounds = carve(base, &used, spans);
    task->doc_bounds = carve(base, &used, spans);
    task->levels = carve(base, &used, spans ? round->width * sizeof(int16_t) : 0);
    task->unpacked = carve(base, &used, spans ? round->width * sizeof(uint16_t) : 0);
    return used;
}

/* The scratch begins with room for the tasks on offer; each group's own arrays follow. */
#define OFFER_BYTES ((MAX_SLOTS * sizeof(lda_task) + 63) / 64 * 64)

/* A processor reads ahead to the end of a page, and also by the stride from one task to the next.
   Lest it take the lines that another thread is writing, each thread's share of the groups is
   followed by a gap as long as the share, and a page more. */
#define PAGE_BYTES 4096

static size_t lda_scratch_bytes(const fg_lda_round *round) {
    lda_task task;
    return OFFER_BYTES + round->n_blocks * (2 * carve_task(round, NULL, &task) + PAGE_BYTES);
}

/* A thread looks for idle ones after this many tokens of each task. */
#define TOKENS_BETWEEN_OFFERS 128

static void lda_sample(const fg_lda_round *round, fg_progress *progress, char *scratch, int32_t thread,
                       int32_t n_threads) {
    lda_task tasks[MAX_SLOTS], *on_offer = (lda_task *)scratch;
    const size_t task_bytes = carve_task(round, NULL, tasks);
    int n_running = 0;

    /* A thread takes the same share of the groups in every round, whose counts are in its cache.
       It goes on to the others' shares only when it has nothing left. */
    for (int32_t n_shares_done = 0;;) {
        while (n_running < slots_for(round->width) && n_shares_done < n_threads) {
            int64_t share = (thread + n_shares_done) % n_threads;
            int64_t first = share * round->n_blocks / n_threads;
            int64_t group = first + fg_claim(progress + 1 + share);
            if (group >= (share + 1) * round->n_blocks / n_threads) {
                if (n_running) break;
                n_shares_done++;
                continue;
            }
            size_t gaps = first * task_bytes + share * PAGE_BYTES;
            carve_task(round, scratch + OFFER_BYTES + group * task_bytes + gaps, tasks + n_running);
            if (begin_task(round, tasks + n_running, (int32_t)group))
                n_running++;
            else
                fg_finish(progress);
        }
        if (!n_running) {
            n_running = (int)fg_await_offer(progress, round->n_blocks);
            if (!n_running) return;
            memcpy(tasks, on_offer, n_running * sizeof(lda_task));
            fg_close_offer(progress, 0);
        }

        int64_t n_tokens = TOKENS_BETWEEN_OFFERS;
        for (int i = 0; i < n_running; i++)
            if (tasks[i].end - tasks[i].token < n_tokens) n_tokens = tasks[i].end - tasks[i].token;
        sample_with_best_copy(round, tasks, n_running, n_tokens);

        for (int i = n_running - 1; i >= 0; i--) {
            if (tasks[i].token < tasks[i].end) continue;
            end_task(round, tasks + i);
            fg_finish(progress);
            tasks[i] = tasks[--n_running];
        }
        /* Cores run at different speeds, so a thread that is done takes half of another's tasks. */
        if (n_running > 1 && fg_open_offer(progress)) {
            int n_given = n_running / 2;
            n_running -= n_given;
            memcpy(on_offer, tasks + n_running, n_given * sizeof(lda_task));
            fg_close_offer(progress, n_given);
        }
    }
}
