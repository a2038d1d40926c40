/* How the threads of one kernel call share out a round of work.

   A round can take a millisecond, and waking a sleeping thread takes a tenth of that, so threads
   stay in the kernel from round to round and wait by spinning. They claim work as they come for
   it, so any number of them, arriving at any time, finishes the job. */
#ifndef FG_CREW_H
#define FG_CREW_H

#include <stdatomic.h>
#include <stdint.h>

#include "compiler.h"

#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define FG_YIELD() SwitchToThread()
#else
#include <sched.h>
#define FG_YIELD() sched_yield()
#endif

/* The progress of one round; zero before it. It fills a cache line. */
typedef struct {
    _Atomic int64_t claimed, finished; /* items */
    _Atomic int64_t idle;              /* threads that would take over some work */
    _Atomic int64_t offered;           /* items put down for one of them, or FG_OFFER_IN_USE */
    int64_t padding[4];
} fg_progress;

#define FG_OFFER_IN_USE (-1)

/* The number of an item that no other thread has, or one past the last. */
FG_INLINE int64_t fg_claim(fg_progress *progress) { return atomic_fetch_add(&progress->claimed, 1); }
FG_INLINE void fg_finish(fg_progress *progress) { atomic_fetch_add(&progress->finished, 1); }

/* Whether a thread is idle. If so the caller must put work down for it, and call fg_close_offer. */
FG_INLINE int fg_open_offer(fg_progress *progress) {
    int64_t none = 0;
    if (atomic_load(&progress->idle) <= 0) return 0;
    if (!atomic_compare_exchange_strong(&progress->offered, &none, FG_OFFER_IN_USE)) return 0;
    atomic_fetch_sub(&progress->idle, 1);
    return 1;
}

/* Waits for an offer and returns its size, or 0 once the round is finished. The caller picks
   the items up, and calls fg_close_offer with none left. Yielding lets a thread that has work run,
   where there are more threads than cores. */
FG_INLINE int64_t fg_await_offer(fg_progress *progress, int64_t n_items) {
    atomic_fetch_add(&progress->idle, 1);
    while (atomic_load(&progress->finished) < n_items) {
        int64_t n = atomic_load(&progress->offered);
        if (n > 0 && atomic_compare_exchange_strong(&progress->offered, &n, FG_OFFER_IN_USE)) return n;
        FG_YIELD();
    }
    return 0;
}

FG_INLINE void fg_close_offer(fg_progress *progress, int64_t n_left) {
    atomic_store(&progress->offered, n_left);
}

#endif
