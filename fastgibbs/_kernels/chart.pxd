from libc.stdint cimport int32_t, int64_t, uint64_t

from .charts cimport fg_chart, fg_grammar
from .dispatch cimport fg_routines
from .growing cimport Rows


cdef struct Choice:
    int32_t rule, split
    double weight  # the best so far; or for a draw, what is left of its target


cdef class Chart:
    cdef const fg_routines* routine
    cdef fg_grammar grammar
    cdef fg_chart chart
    cdef int32_t start, n_visible, first_unary, first_lexical
    cdef int64_t longest
    cdef const int32_t[:, ::1] rules, groups, chains, brackets
    cdef const int32_t[::1] parents, rights, pair_rules, by_parent, parent_rules, word_rules, words
    cdef const int64_t[::1] offsets, bracket_offsets, square_offsets
    cdef const double[::1] weights, chain_weights, span_weights
    cdef double[::1] tables
    cdef int64_t[::1] integers
    cdef int32_t[:, ::1] waiting
    cdef const int32_t* sentence

    cdef make_room(self, int32_t longest)
    cdef void allow_spans(self, int64_t number) noexcept nogil
    cdef bint load(self, const int32_t* words, int32_t n) noexcept nogil
    cdef double fill_inside(self, int32_t root, bint maximize) noexcept nogil
    cdef double fill(self, int64_t number, bint maximize) noexcept nogil
    cdef void fill_outside(self, double* sums) noexcept nogil
    cdef inline bint offer(
        self, Choice* choice, int32_t rule, int32_t split, double weight, bint maximize
    ) noexcept nogil
    cdef inline double split_share(self, int64_t place, int64_t left, int64_t right) noexcept nogil
    cdef Choice choose(
        self, int32_t symbol, int32_t start, int32_t end, bint maximize, double target, double span_weight
    ) noexcept nogil
    cdef bint trace(self, int64_t number, uint64_t* stream, Rows nodes) except -1 nogil

    cdef inline int64_t place(self, int32_t start, int32_t end) noexcept nogil:
        return self.chart.rows[end - start] + start
