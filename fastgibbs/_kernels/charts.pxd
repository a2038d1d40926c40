"""The structures of simd/charts.h."""

from libc.stdint cimport int32_t, int64_t


cdef extern from "simd/routines.h" nogil:
    enum:
        FG_GROUP_PAIRS
        FG_NO_EXPONENT

    ctypedef struct fg_pair_group:
        pass

    ctypedef struct fg_grammar:
        int32_t n_symbols, n_groups, n_chains, n_dense
        const fg_pair_group* groups
        const int32_t* rights
        const int32_t* pair_rules
        const int32_t* parents
        const double* weights
        const int32_t* chains
        const double* chain_weights
        int32_t are_in_order

    ctypedef struct fg_chart:
        int32_t n_words
        int64_t n_places
        int64_t* rows
        int64_t* exponents
        double* factors
        double* inside
        double* outside
        double* topmost
        double* sums
        double* scratch
        int64_t* splits
        int32_t n_cached
        const int32_t* cached_symbols
        double* cached

    enum:
        FG_ARC_WEIGHTS
        FG_ARCS
        FG_GOING
        FG_DONE
        FG_HEAD_TABLES
        FG_ROOT_ROW
        FG_SCALE_ROW
        FG_WORD_ROWS

    ctypedef struct fg_heads:
        int32_t n_words, stride
        double* inside
        double* by_word
        double* outside
        double* word_counts

    ctypedef struct fg_substates:
        int32_t width, skips
        const int32_t* sizes
        const int64_t* rule_rows
        const int32_t* rows
        const float* weights
        float* sums

    ctypedef struct fg_edge:
        int32_t head, left, right, rule

    ctypedef struct fg_node:
        int32_t symbol, start, end

    ctypedef struct fg_forest:
        int32_t n_nodes, n_edges
        const fg_node* nodes
        const fg_edge* edges
        int64_t* places
        int32_t* exponents
        float* factors
        float* inside
        float* outside
        float* posteriors
