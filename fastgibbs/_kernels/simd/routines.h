/* The vector routines as their callers see them: arguments, and one table per instruction set. */
#ifndef FG_ROUTINES_H
#define FG_ROUTINES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../count_rows.h"
#include "../crew.h"
#include "../stream.h"

#define FG_LANES 16

/* How far ahead rows are prefetched. The arrays that name them are padded by as many zeros. */
#define FG_LOOK_AHEAD 8

/* One round of an LDA sweep: document group a samples its tokens in word block
   (a + round) mod n_blocks. A segment is the tokens of one word in one such task. */
typedef struct {
    int32_t n_topics, n_blocks, round;
    int32_t width;      /* n_topics, padded to whole vectors and whole spans */
    int32_t span_shift; /* the kernel for many topics sums spans of 2^6 to 2^9 topics; 0: few */
    float inverse_temperature;
    uint64_t key;
    const int64_t *task_starts;    /* (n_blocks^2 + 1) first segment of each (group, block) */
    const int64_t *segment_starts; /* (segments + 1) first token */
    const int32_t *segment_words;  /* (segments + FG_LOOK_AHEAD) */
    const int32_t *docs;           /* (tokens + FG_LOOK_AHEAD) */
    uint16_t *topics;              /* (tokens) */
    fg_rows doc_rows, word_rows;
    int64_t *totals;                /* (n_blocks, n_topics) tokens */
    const double *block_priors;     /* (n_blocks, n_topics) word priors summed over the block */
    const double *masses;           /* (n_blocks, n_topics) a topic's probability of the block */
    const float *doc_prior;         /* (width) */
    const float *word_priors;       /* (distinct priors, width) */
    const int32_t *word_prior_rows; /* (words) */
} fg_lda_round;

/* One new document under fixed topics. */
typedef struct {
    int32_t width, n_types, max_passes;
    float tolerance;
    const int32_t *words;     /* (n_types) rows of `word_topics` */
    const int32_t *counts;    /* (n_types) */
    const float *word_topics; /* (words, width) proportional to p(word | topic) */
    const float *doc_prior;   /* (width) */
    float *shares;            /* (n_types, width) written: p(topic | a token of this type) */
    float *expected;          /* (3, width) written: expected topic counts, then scratch */
} fg_lda_document;

typedef struct {
    size_t (*lda_scratch_bytes)(const fg_lda_round *round);
    /* Called by up to `n_threads` threads at once; returns when every task of the round is done.
       `progress` is the round's, then one for each thread's share of it.
       `scratch` is aligned to 64 bytes, and zero before its first round. */
    void (*lda_sample)(const fg_lda_round *round, fg_progress *progress, char *scratch, int32_t thread,
                       int32_t n_threads);
    void (*lda_fold_in)(const fg_lda_document *document);
} fg_routines;

enum { FG_BASELINE, FG_NEON, FG_AVX2, FG_AVX512, FG_N_INSTRUCTION_SETS };

/* NULL where this build or this processor lacks the instruction set. */
const fg_routines *fg_routines_for(int instruction_set);

#endif
