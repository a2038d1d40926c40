"""The steps of an HMM aligner's pass: from counts to weights, on to each pair's cells, and back to counts.

cooccurrence.pyx describes the tables, and simd/align.h the work on one pair.
"""

from libc.stdint cimport int32_t, int64_t

from .dispatch cimport FG_JUMP_KINDS, FG_LONGEST_JUMP, fg_alignment, fg_direction, fg_routines, routines
from .occurrence cimport AHEAD, Occurrence, first_cell, prefetch

LONGEST_JUMP = FG_LONGEST_JUMP
JUMP_KINDS = FG_JUMP_KINDS

# Counts are added as whole numbers of this part of a link, so that their order changes no bit. A word has
# under 2^31 tokens, and a token at most one link in all.
cdef float UNITS_IN_LINK = 2.0**32
COUNT_UNIT = 1 / UNITS_IN_LINK


def multiply_by_pooled(
    table,  # the model's `Pattern`
    const float[::1] counts,  # (its entries)
    wanted,  # the text's `Pattern`
    match,  # a `FormMatch` of their words
    double prior,
    double twin_prior,
    Py_ssize_t first,
    Py_ssize_t last,
    double[::1] dense,  # (source forms + 1), zero on entry and on return
    double[::1] products,  # (the entries of those wanted words), multiplied
):
    """Multiplies by the prior plus the count of all word pairs that have the same two forms."""
    cdef const int64_t[::1] starts = table.starts, wanted_starts = wanted.starts
    cdef const int32_t[::1] sources = table.sources, wanted_sources = wanted.sources
    cdef const int32_t[::1] known_forms = match.known[0].of_words
    cdef const int32_t[::1] source_forms = match.forms[0], target_forms = match.forms[1]
    cdef const int32_t[::1] source_spellings = match.spellings[0], target_spellings = match.spellings[1]
    cdef const int64_t[::1] form_starts = match.target_form_starts
    cdef Py_ssize_t word = first, entry, start, end, origin = wanted_starts[first]
    cdef int32_t form, source, spelling
    cdef double[2] priors = [prior, prior + twin_prior]
    with nogil:
        while word < last:
            form = target_forms[word]
            start, end = starts[form_starts[form]], starts[form_starts[form + 1]]
            for entry in range(start, end):
                dense[known_forms[sources[entry]]] += counts[entry]
            while word < last and target_forms[word] == form:
                spelling = target_spellings[word]
                for entry in range(wanted_starts[word], wanted_starts[word + 1]):
                    source = wanted_sources[entry]
                    products[entry - origin] *= (
                        dense[source_forms[source]] + priors[source_spellings[source] == spelling]
                    )
                word += 1
            if end - start > dense.shape[0] // 8:
                dense[:] = 0
            else:
                for entry in range(start, end):
                    dense[known_forms[sources[entry]]] = 0


cdef inline Py_ssize_t first_from(
    const Occurrence* occurrences, Py_ssize_t low, Py_ssize_t high, int64_t pair
) noexcept nogil:
    """The first of one word's occurrences that lies in `pair` or later."""
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if occurrences[middle].pair < pair:
            low = middle + 1
        else:
            high = middle
    return low


ctypedef fused carried:
    float  # weights, from the table to the cells
    int64_t  # counts, from the cells to the table


def carry(
    text,  # an `Occurrences`
    table,  # its `Pattern`
    carried[::1] values,  # (entries)
    float[::1] cells,  # those of a run of pairs
    int64_t first_pair,
    int64_t last_pair,
    Py_ssize_t first,
    Py_ssize_t last,
    carried[::1] dense,  # (source words)
):
    """Of weights, writes each cell's value. Of counts, adds each cell to its value."""
    cdef const Occurrence[::1] records = text.records
    cdef const int64_t[::1] word_starts = text.starts, starts = table.starts, offsets = text.cell_offsets
    cdef int64_t origin = offsets[first_pair]
    cdef const int32_t[::1] source_words = text.source.words, sources = table.sources
    cdef const Occurrence* occurrences = &records[0]
    cdef const Occurrence* coming
    cdef const int32_t* words
    cdef float* row
    cdef float unit = UNITS_IN_LINK
    cdef Py_ssize_t word, entry, n, low, high, i, final = records.shape[0] - 1
    with nogil:
        for word in range(first, last):
            low = first_from(occurrences, word_starts[word], word_starts[word + 1], first_pair)
            high = first_from(occurrences, low, word_starts[word + 1], last_pair)
            if low == high:
                continue
            for entry in range(starts[word], starts[word + 1]):
                dense[sources[entry]] = values[entry]
            for n in range(low, high):
                prefetch(&offsets[occurrences[min(n + 2 * AHEAD, final)].pair], 0)
                coming = &occurrences[min(n + AHEAD, final)]
                words = &source_words[coming.source]
                row = &cells[min(max(first_cell(coming, &offsets[0]) - origin, 0), cells.shape[0] - 1)]
                prefetch(words, 0)
                prefetch(words, 4 * coming.n_sources - 4)
                prefetch(row, 0)
                prefetch(row, 4 * coming.n_sources - 4)

                words = &source_words[occurrences[n].source]
                row = &cells[first_cell(occurrences + n, &offsets[0]) - origin]
                for i in range(occurrences[n].n_sources):
                    if carried is float:
                        row[i] = dense[words[i]]
                    else:
                        dense[words[i]] += <int64_t>(row[i] * unit)
            if carried is int64_t:
                for entry in range(starts[word], starts[word + 1]):
                    values[entry] = dense[sources[entry]]


def scratch_floats(str instruction_set, const int64_t[::1] n_sources, const int64_t[::1] n_targets):
    """What `align_pairs` needs for the largest of pairs with these lengths."""
    cdef const fg_routines* table = routines(instruction_set)
    cdef Py_ssize_t pair
    cdef size_t most = 0
    with nogil:
        for pair in range(n_sources.shape[0]):
            most = max(most, table.align_scratch_floats(n_sources[pair], n_targets[pair]))
    return most


cdef fg_direction direction(given, weights, double[:, ::1] jump_counts):
    """The arrays must outlive the result."""
    cdef const int32_t[::1] words = given.words
    cdef const int64_t[::1] offsets = given.offsets
    cdef const float[::1] factors = weights.factors, nulls = weights.nulls, jumps = weights.jumps
    return fg_direction(&words[0], &offsets[0], &factors[0], &nulls[0], &jumps[0], &jump_counts[0, 0])


def align_pairs(
    str instruction_set,
    text,  # an `Occurrences`
    directions,  # a `Direction` from source to target, and one back
    float null_probability,
    bint uses_jumps,
    bint is_training,
    float forward_share,
    float[::1] cells,  # from the first pair's on. Weights on entry; routines.h says what is written
    Py_ssize_t first,
    Py_ssize_t last,
    float[::1] scratch,  # aligned to 64 bytes
    double[:, ::1] log_weights,  # (pairs, 2), written
    double[:, :, ::1] jump_counts,  # (2, 2, JUMP_KINDS), added to
):
    cdef const fg_routines* table = routines(instruction_set)
    cdef fg_alignment job
    job.directions[0] = direction(text.source, directions[0], jump_counts[0])
    job.directions[1] = direction(text.target, directions[1], jump_counts[1])
    job.null_probability, job.uses_jumps, job.is_training = null_probability, uses_jumps, is_training
    job.cells, job.log_weights, job.forward_share = &cells[0], &log_weights[0, 0], forward_share
    with nogil:
        table.align_pairs(&job, first, last, &scratch[0])
