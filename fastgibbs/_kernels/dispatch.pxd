from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from .crew cimport fg_progress
from .rows cimport fg_rows


cdef extern from "simd/routines.h" nogil:
    enum:
        FG_LANES
        FG_LOOK_AHEAD

    ctypedef struct fg_lda_round:
        int32_t n_topics, n_blocks, round, width, span_shift
        float inverse_temperature
        uint64_t key
        const int64_t* task_starts
        const int64_t* segment_starts
        const int32_t* segment_words
        const int32_t* docs
        uint16_t* topics
        fg_rows doc_rows, word_rows
        int64_t* totals
        const double* block_priors
        const double* masses
        const float* doc_prior
        const float* word_priors
        const int32_t* word_prior_rows

    ctypedef struct fg_lda_document:
        int32_t width, n_types, max_passes
        float tolerance
        const int32_t* words
        const int32_t* counts
        const float* word_topics
        const float* doc_prior
        float* shares
        float* expected

    ctypedef struct fg_routines:
        size_t (*lda_scratch_bytes)(const fg_lda_round*) noexcept nogil
        void (*lda_sample)(const fg_lda_round*, fg_progress*, char*, int32_t, int32_t) noexcept nogil
        void (*lda_fold_in)(const fg_lda_document*) noexcept nogil


cdef const fg_routines* routines(str name) except NULL
