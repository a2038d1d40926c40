from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from .charts cimport fg_chart, fg_forest, fg_grammar, fg_heads, fg_substates
from .crew cimport fg_progress
from .rows cimport fg_rows


cdef extern from "simd/routines.h" nogil:
    enum:
        FG_LANES
        FG_LOOK_AHEAD
        FG_LOGIT_BATCH
        FG_LAYERS_TASKS
        FG_LONGEST_JUMP
        FG_JUMP_KINDS
        FG_TRANSITION_SHIFT
        FG_MOST_SEGMENT_POSITIONS

    enum:
        FG_SCORE
        FG_MARGINALS
        FG_LIKELIEST_STATES
        FG_GRADIENT
        FG_BEST_PATH
        FG_SAMPLE_PATH

    ctypedef struct fg_responses:
        int32_t width
        const float* coefs
        const float* steps
        const int32_t* labels
        float* scores

    ctypedef struct fg_lda_round:
        int32_t n_topics, n_blocks, first_group, first_block, width, span_shift, has_closed, by_document
        float inverse_temperature
        uint64_t key
        const int32_t* blocks
        const int64_t* task_starts
        const int64_t* segment_starts
        const int32_t* segment_items
        const int32_t* token_items
        uint16_t* topics
        fg_rows doc_rows, word_rows
        int64_t* totals
        const double* block_priors
        const double* masses
        const float* doc_prior
        const float* word_priors
        const int32_t* word_prior_rows
        const float* doc_weights
        float count_weight
        const fg_responses* responses

    ctypedef struct fg_layers:
        int64_t n_knots, n_words
        int32_t has_fractions
        const int32_t* knots
        const float* fractions
        uint8_t* token_layers
        fg_rows local_rows
        const float* local_prior

    ctypedef struct fg_logits:
        int32_t n_topics, width
        int64_t n_docs
        uint64_t key
        const float* mean
        const float* precision
        const int32_t* places
        fg_rows counts
        double* logits
        float* mixtures

    ctypedef struct fg_lda_document:
        int32_t width, n_types, max_passes
        float tolerance
        const int32_t* words
        const float* counts
        const float* word_topics
        const float* doc_prior
        float* shares
        float* expected

    ctypedef struct fg_admixture:
        int32_t n_topics, width, max_passes, is_mean_field
        float inverse_temperature, tolerance
        const double* prior

    ctypedef struct fg_side:
        int64_t n_entries
        const int64_t* offsets
        const int32_t* others
        const float* counts
        float* weights
        double* log_units

    ctypedef struct fg_start:
        int32_t n_topics, width, n_passes
        float kept, cut, fade, gain
        const float* doc_prior
        const float* factors
        const float* word_priors
        const int32_t* word_prior_rows

    ctypedef struct fg_unigram_mixture:
        int32_t n_topics
        double inverse_temperature
        uint64_t key
        const int64_t* offsets
        const int32_t* words
        const int32_t* counts
        uint16_t* topics
        int32_t* documents
        int32_t* word_counts
        double* totals
        const double* doc_prior
        const double* word_priors
        const int32_t* word_prior_rows
        const double* total_priors
        const double* evidence
        double* scratch

    ctypedef struct fg_lattice:
        int32_t n_states, order, job, width, segment
        uint64_t key
        const float* transitions
        const float* transposed
        const float* emissions
        const double* log_units
        const int32_t* n_possible
        const uint16_t* possible
        const uint16_t* counting
        const int64_t* offsets
        const int32_t* symbols
        double* log_weights
        uint16_t* path
        double* marginals
        double* transition_gradient
        float* emission_gradient
        const int32_t* slots

    ctypedef struct fg_emissions:
        int32_t n_states, width
        int64_t n_rows
        double inverse_temperature
        const double* weights
        const double* inverses
        const double* more_weights
        const int32_t* rows
        const int32_t* sets
        const uint8_t* masks
        double* peaks
        float* emissions
        double* log_units
        int32_t* n_possible
        uint16_t* possible

    ctypedef struct fg_slots:
        int64_t n_slots
        float* gradient
        const int32_t* by_symbol
        const int64_t* starts
        const int64_t* row_starts
        const int64_t* n_tokens

    ctypedef struct fg_hmm_tokens:
        int32_t n_states, order, width
        float inverse_temperature
        uint64_t key
        int64_t n_sequences, n_words
        const int64_t* offsets
        const int32_t* words
        const int32_t* token_sets
        const int64_t* set_starts
        const uint16_t* set_states
        uint16_t* states
        int32_t* by_last
        int32_t* by_middle
        int32_t* by_first
        int32_t* contexts_by_last
        int32_t* contexts_by_first
        int32_t* emissions
        int32_t* totals
        const float* prior_by_last
        const float* prior_by_middle
        const float* context_priors
        const float* emission_priors
        const int32_t* emission_prior_rows
        const float* total_priors
        float* weights

    ctypedef struct fg_pattern:
        pass

    ctypedef struct fg_hmm_types:
        int32_t n_moved, n_features
        float heat
        const int32_t* moved
        const int64_t* starts
        const int32_t* neighbours
        int32_t* classes
        const int32_t* word_sets
        const uint8_t* masks
        const int32_t* traits
        const int32_t* trait_parents
        const double* trait_priors
        const double* feature_priors
        int32_t* trait_counts
        int32_t* pending
        fg_pattern* patterns
        double* products
        int64_t* exponents
        int32_t thread, n_threads
        int64_t* posts

    ctypedef struct fg_direction:
        const int32_t* words
        const int64_t* offsets
        const float* factors
        const float* nulls
        const float* jumps
        double* jump_counts

    ctypedef struct fg_alignment:
        fg_direction[2] directions
        float null_probability
        int32_t uses_jumps, is_training
        float forward_share
        float* cells
        double* log_weights

    enum:
        FG_DOUBLE_LANES
        FG_CHAIN_SCRATCH_ROWS

    ctypedef struct fg_chain:
        int32_t n_states, width, job
        uint64_t key
        double log_peak
        const double* logs
        const double* start
        const double* weights
        const double* transposed
        const int64_t* offsets
        const double* factors
        double* table
        double* scratch
        double* arriving
        double* log_weights
        int64_t* failures
        uint16_t* path
        double* counts

    ctypedef struct fg_sparse_rows:
        int32_t width
        const int64_t* offsets
        const int32_t* ids
        const double* values
        double* rows
        double* table

    ctypedef struct fg_gaussians:
        int32_t n_features, n_states, width, is_full
        const double* values
        const double* means
        const double* factors
        const double* constants
        double* table
        double* moments
        double* scratch

    enum: FG_NETWORK_TILE

    ctypedef struct fg_network:
        int64_t n_rows
        int32_t n_inputs, n_units, n_outputs
        const float* inputs
        const float* targets
        const float* weights
        float* scratch

    ctypedef struct fg_routines:
        size_t (*lda_scratch_bytes)(const fg_lda_round*, int32_t) noexcept nogil
        void (*lda_sample)(const fg_lda_round*, fg_progress*, char*, int32_t, int32_t) noexcept nogil
        void (*lda_layers_sample)(
            const fg_lda_round*, const fg_layers*, int32_t, int32_t, float*
        ) noexcept nogil
        void (*lda_fold_in)(const fg_lda_document*) noexcept nogil
        void (*logits_sample)(const fg_logits*, int64_t, int32_t, const double*, float*) noexcept nogil
        size_t (*lattice_scratch_floats)(const fg_lattice*, int64_t) noexcept nogil
        void (*lattice_run)(const fg_lattice*, int64_t, int64_t, float*) noexcept nogil
        void (*lattice_load)(const fg_emissions*, int64_t, int64_t, double*) noexcept nogil
        void (*lattice_gather)(
            const fg_emissions*, const fg_slots*, double*, int64_t, int64_t, double*
        ) noexcept nogil
        void (*hmm_sample_tokens)(const fg_hmm_tokens*) noexcept nogil
        void (*hmm_sample_types)(const fg_hmm_tokens*, const fg_hmm_types*) noexcept nogil
        size_t (*align_scratch_floats)(int64_t, int64_t) noexcept nogil
        void (*align_pairs)(const fg_alignment*, int64_t, int64_t, float*) noexcept nogil
        void (*digammas)(const double*, int64_t, double*) noexcept nogil
        void (*gammalns)(const double*, int64_t, double*) noexcept nogil
        size_t (*admixture_scratch_bytes)(int32_t) noexcept nogil
        void (*admixture_load)(
            const fg_admixture*, const fg_side*, const double*, int64_t, int64_t
        ) noexcept nogil
        void (*admixture_count)(
            const fg_admixture*, const fg_side*, const fg_side*, int, double*, double*, int64_t, int64_t,
            char*
        ) noexcept nogil
        void (*admixture_infer)(
            const fg_admixture*, const fg_side*, const fg_side*, int, double*, int64_t, int64_t, char*
        ) noexcept nogil
        void (*admixture_sample)(
            const fg_admixture*, const fg_side*, const fg_side*, uint64_t, uint16_t*, int64_t, int64_t, char*
        ) noexcept nogil
        void (*admixture_start_documents)(
            const fg_start*, const fg_side*, const fg_side*, float*, int64_t, int64_t, char*
        ) noexcept nogil
        void (*admixture_start_words)(
            const fg_start*, const fg_side*, const fg_side*, int64_t, int64_t, char*
        ) noexcept nogil
        void (*unigram_mixture_sample)(const fg_unigram_mixture*, const int64_t*, int64_t) noexcept nogil
        void (*chain_run)(const fg_chain*, int64_t) noexcept nogil
        void (*sparse_rows_run)(const fg_sparse_rows*, int64_t, int) noexcept nogil
        void (*gaussian_densities)(const fg_gaussians*, int64_t) noexcept nogil
        void (*gaussian_moments)(const fg_gaussians*, int64_t) noexcept nogil
        void (*chart_inside)(const fg_grammar*, const fg_chart*, int) noexcept nogil
        void (*chart_outside)(const fg_grammar*, const fg_chart*) noexcept nogil
        double (*heads_inside)(const fg_heads*, int, double*) noexcept nogil
        void (*heads_outside)(const fg_heads*, double) noexcept nogil
        double (*forest_inside)(const fg_substates*, const fg_forest*) noexcept nogil
        void (*forest_outside)(const fg_substates*, const fg_forest*) noexcept nogil
        double (*network_run)(const fg_network*, float*, float*) noexcept nogil


cdef const fg_routines* routines(str name) except NULL
