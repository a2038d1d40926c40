/* Every routine, compiled once by each build_*.c after its vec_*.h, into the table FG_TABLE. */
#ifndef VEC_KEEP_IN_REGISTER
#define VEC_KEEP_IN_REGISTER(a) ((void)0)
#endif

/* The others build on these. */
#include "draw.h"
#include "special.h"

#include "doubles.h"

#include "lda_fold_in.h"
#include "lda_layers.h"
#include "lda_sample.h"

/* In plain C, forcing the rest inline gains nothing, and is slow to compile. */
#ifdef VEC_IS_PLAIN_C
#undef FG_INLINE
#define FG_INLINE static inline
#endif

#include "admixture.h"
#include "admixture_infer.h"
#include "admixture_start.h"
#include "align.h"
#include "chain.h"
#include "chart.h"
#include "dependency.h"
#include "evidence.h"
#include "forest.h"
#include "hmm_types.h"
#include "lattice.h"
#include "lattice_tables.h"
#include "logits.h"
#include "network.h"
#include "unigram_mixture.h"

const fg_routines FG_TABLE = {
    lda_scratch_bytes,
    lda_sample,
    lda_layers_sample,
    lda_fold_in,
    logits_sample,
    lattice_scratch_floats,
    lattice_run,
    lattice_load,
    lattice_gather,
    hmm_sample_tokens,
    hmm_sample_types,
    align_scratch_floats,
    align_pairs,
    digammas,
    gammalns,
    admixture_scratch_bytes,
    admixture_load,
    admixture_count,
    admixture_infer,
    admixture_sample,
    admixture_start_documents,
    admixture_start_words,
    unigram_mixture_sample,
    chain_run,
    sparse_rows_run,
    gaussian_densities,
    gaussian_moments,
    chart_inside,
    chart_outside,
    heads_inside,
    heads_outside,
    forest_inside,
    forest_outside,
    network_run,
};
