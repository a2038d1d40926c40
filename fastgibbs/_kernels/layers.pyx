"""The sweep of topics that differ from document to document. The arithmetic is in simd/lda_layers.h, and
simd/routines.h gives each array's shape."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .dispatch cimport FG_LAYERS_TASKS, fg_layers, fg_lda_round, fg_routines, routines
from .lda cimport view_state
from .rows cimport fg_add_token, view


cdef fg_layers view_layers(object places, object state) except *:
    cdef const int32_t[::1] knots = places.knots
    cdef const float[::1] fractions = places.fractions
    cdef uint8_t[::1] token_layers = state.layers
    return fg_layers(
        places.n_knots, len(state.word_rows.lengths), places.has_fractions, &knots[0], &fractions[0],
        &token_layers[0], view(state.local_rows), NULL,
    )


cdef fg_lda_round view_round(object partition, object state) except *:
    cdef fg_lda_round work = view_state(partition, state)
    work.n_topics //= len(state.local_rows.bounds)  # a block's totals have a row for each layer
    return work


def count_topics(object partition, object places, object state):
    """Adds the state's tokens to its tables, which are dense."""
    cdef fg_lda_round work = view_round(partition, state)
    cdef fg_layers job = view_layers(places, state)
    cdef int64_t task, segment, token, doc, word, row, local
    with nogil:
        for task in range(work.n_blocks * work.n_blocks):
            for segment in range(work.task_starts[task], work.task_starts[task + 1]):
                word = work.segment_items[segment]
                for token in range(work.segment_starts[segment], work.segment_starts[segment + 1]):
                    doc = work.token_items[token]
                    fg_add_token(&work.doc_rows, doc, work.topics[token], NULL)
                    if job.token_layers[token]:
                        if job.fractions[doc] == 0:  # only a damaged file has a token of the next knot there
                            job.token_layers[token] = 1
                        row = min(job.knots[doc] + job.token_layers[token], job.n_knots)
                        local = (row - 1) * job.n_words + word
                        fg_add_token(&job.local_rows, local, work.topics[token], NULL)
                    else:
                        row = 0
                        fg_add_token(&work.word_rows, word, work.topics[token], NULL)
                    row += task % work.n_blocks * (1 + job.n_knots)
                    work.totals[row * work.n_topics + work.topics[token]] += 1


def scratch_shape(int64_t n_knots, int64_t width):
    return <int64_t>FG_LAYERS_TASKS, 7 + 3 * n_knots, width


def sweep(
    str instruction_set,
    object partition,
    object places,
    object state,  # updated
    const float[::1] doc_prior,
    const float[:, ::1] doc_priors,  # or None
    const float[:, ::1] word_priors,
    const int32_t[::1] word_prior_rows,
    const double[:, :, ::1] block_priors,
    const double[:, :, ::1] masses,
    const float[::1] local_prior,
    uint64_t key,
    const int32_t[::1] blocks,  # (groups) those of this round
    int32_t first,
    int32_t last,
    float[:, :, ::1] scratch,  # in the shape that `scratch_shape` gives
):
    """Runs the tasks of the groups from `first` up to `last`."""
    cdef const fg_routines* table = routines(instruction_set)
    cdef fg_lda_round work = view_round(partition, state)
    cdef fg_layers job = view_layers(places, state)
    cdef int32_t n_tasks
    work.width, work.key, work.blocks, work.doc_prior = doc_prior.shape[0], key, &blocks[0], &doc_prior[0]
    work.doc_weights, job.local_prior = NULL, &local_prior[0]
    if doc_priors is not None:
        work.doc_weights = &doc_priors[0, 0]
    work.word_priors, work.word_prior_rows = &word_priors[0, 0], &word_prior_rows[0]
    work.block_priors, work.masses = &block_priors[0, 0, 0], &masses[0, 0, 0]
    with nogil:
        while first < last:
            n_tasks = min(last - first, <int32_t>FG_LAYERS_TASKS)
            table.lda_layers_sample(&work, &job, first, n_tasks, &scratch[0, 0, 0])
            first += n_tasks
