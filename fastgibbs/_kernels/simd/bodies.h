/* Every routine, compiled once by each build_*.c after its vec_*.h, into the table FG_TABLE. */
#ifndef VEC_KEEP_IN_REGISTER
#define VEC_KEEP_IN_REGISTER(a) ((void)0)
#endif

#include "align.h"
#include "draw.h"
#include "hmm_types.h"
#include "lattice.h"
#include "lattice_tables.h"
#include "lda_fold_in.h"
#include "lda_sample.h"

const fg_routines FG_TABLE = {lda_scratch_bytes, lda_sample,           lda_fold_in,    lattice_scratch_floats,
                              lattice_run,       lattice_load,         lattice_gather, hmm_sample_tokens,
                              hmm_sample_types,  align_scratch_floats, align_pairs};
