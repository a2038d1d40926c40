"""LDA's collapsed sweep and its inference on new documents. The arithmetic is in simd/lda_*.h,
and simd/routines.h gives each array's shape."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from .crew cimport fg_progress
from .dispatch cimport fg_lda_document, fg_lda_round, fg_responses, fg_routines, routines
from .rows cimport fg_add_token, fg_rows, fg_sorter, view

import numpy as np

PROGRESS_BYTES = sizeof(fg_progress)


cdef fg_lda_round view_state(object partition, object state) except *:
    cdef const int64_t[::1] task_starts = partition.task_starts, segment_starts = partition.segment_starts
    cdef const int32_t[::1] segment_items = partition.segment_items, token_items = partition.token_items
    cdef uint16_t[::1] topics = state.topics
    cdef int64_t[:, ::1] totals = state.totals
    cdef fg_lda_round work
    work.n_blocks, work.n_topics = totals.shape[0], totals.shape[1]
    work.task_starts, work.segment_starts = &task_starts[0], &segment_starts[0]
    work.segment_items, work.token_items = &segment_items[0], &token_items[0]
    work.by_document = partition.by_document
    work.topics, work.totals = &topics[0], &totals[0, 0]
    work.doc_rows, work.word_rows = view(state.doc_rows), view(state.word_rows)
    return work


cdef fg_responses view_responses(object responses) except *:
    cdef const float[:, ::1] coefs = responses.coefs
    cdef const float[::1] steps = responses.steps
    cdef const int32_t[::1] labels = responses.labels
    cdef float[:, ::1] scores = responses.scores
    return fg_responses(coefs.shape[1], &coefs[0, 0], &steps[0], &labels[0], &scores[0, 0])


def count_topics(object partition, object state):
    """Adds `state.topics` to the state's tables."""
    cdef fg_lda_round work = view_state(partition, state)
    cdef const fg_rows* segment_rows = &work.doc_rows if work.by_document else &work.word_rows
    cdef const fg_rows* token_rows = &work.word_rows if work.by_document else &work.doc_rows
    cdef uint64_t[::1] scratch = np.zeros(sizeof(fg_sorter) // 8, np.uint64)
    cdef fg_sorter* sorter = <fg_sorter*>&scratch[0]
    cdef int64_t task, segment, token
    with nogil:
        for task in range(work.n_blocks * work.n_blocks):
            for segment in range(work.task_starts[task], work.task_starts[task + 1]):
                for token in range(work.segment_starts[segment], work.segment_starts[segment + 1]):
                    fg_add_token(token_rows, work.token_items[token], work.topics[token], sorter)
                    fg_add_token(segment_rows, work.segment_items[segment], work.topics[token], sorter)
                    work.totals[task % work.n_blocks * work.n_topics + work.topics[token]] += 1


def add_counts(
    object partition,
    object state,
    const int32_t[::1] doc_order,  # (documents) each one's row in `doc_sums`
    const int32_t[::1] word_order,
    double[:, ::1] doc_sums,  # (documents, topics), added to
    double[:, ::1] word_sums,  # (words, topics), added to
):
    """Token by token, which for many topics is far less work than adding the tables."""
    cdef fg_lda_round work = view_state(partition, state)
    cdef int64_t segment, token
    cdef int32_t doc, word
    with nogil:
        for segment in range(work.task_starts[work.n_blocks * work.n_blocks]):
            for token in range(work.segment_starts[segment], work.segment_starts[segment + 1]):
                doc, word = work.token_items[token], work.segment_items[segment]
                if work.by_document:
                    doc, word = word, doc
                doc_sums[doc_order[doc], work.topics[token]] += 1
                word_sums[word_order[word], work.topics[token]] += 1


def scratch_bytes(
    str instruction_set, int32_t n_threads, int32_t width, int32_t span_shift, int32_t most_entries
):
    """The scratch space that `sweep` needs. The tokens' rows have room for `most_entries`."""
    cdef fg_lda_round work
    work.width, work.span_shift = width, span_shift
    work.by_document, work.doc_rows.most_entries = False, most_entries
    return routines(instruction_set).lda_scratch_bytes(&work, n_threads)


def sweep(
    str instruction_set,
    object partition,
    object state,  # updated
    int32_t span_shift,
    const float[::1] doc_prior,
    const float[:, ::1] doc_weights,  # or None
    float count_weight,
    object responses,  # updated, or None
    const float[:, ::1] word_priors,
    const int32_t[::1] word_prior_rows,
    const double[:, ::1] block_priors,
    const double[:, ::1] masses,
    float inverse_temperature,
    uint64_t key,
    uint8_t[::1] scratch,
    uint8_t[:, :, ::1] progress,  # (rounds, 1 + threads, PROGRESS_BYTES) zero before the sweep
    int32_t first,
    int32_t last,
    int32_t thread,
):
    """Runs the rounds from `first` up to `last`. The threads that call it at once share the work."""
    cdef const fg_routines* table = routines(instruction_set)
    cdef fg_lda_round work = view_state(partition, state)
    cdef int32_t number, n_threads = progress.shape[1] - 1
    cdef const int32_t[:, ::1] rounds = partition.rounds
    cdef fg_responses supervision
    work.doc_weights, work.count_weight, work.responses = NULL, count_weight, NULL
    if doc_weights is not None:
        work.doc_weights = &doc_weights[0, 0]
    if responses is not None:
        supervision = view_responses(responses)
        work.responses = &supervision
    work.width, work.span_shift = doc_prior.shape[0], span_shift
    work.inverse_temperature, work.key = inverse_temperature, key
    work.first_group, work.first_block = partition.first_group, partition.first_block
    work.doc_prior, work.word_priors = &doc_prior[0], &word_priors[0, 0]
    work.word_prior_rows, work.block_priors = &word_prior_rows[0], &block_priors[0, 0]
    work.masses, work.has_closed = &masses[0, 0], False
    for number in range(work.n_topics):
        work.has_closed |= doc_prior[number] == 0
    with nogil:
        for number in range(first, last):
            work.blocks = &rounds[number, 0]
            table.lda_sample(
                &work, <fg_progress*>&progress[number, 0, 0], <char*>&scratch[0], thread, n_threads
            )


def fold_in(
    str instruction_set,
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] words,  # (entries) at least one
    const float[::1] counts,  # (entries)
    const float[:, ::1] word_topics,
    const float[:, ::1] doc_priors,  # (documents or 1, width)
    int32_t max_passes,
    float tolerance,
    float[:, ::1] shares,  # (most entries in a document, width), written: those of the last document
    float[:, ::1] scratch,  # (3, width)
    double[:, ::1] expected,  # (documents, topics), written: expected tokens
):
    """Infers the topics of some documents, each on its own."""
    cdef const fg_routines* table = routines(instruction_set)
    cdef fg_lda_document work
    cdef Py_ssize_t doc, topic
    work.width, work.max_passes, work.tolerance = doc_priors.shape[1], max_passes, tolerance
    work.word_topics = &word_topics[0, 0]
    work.shares, work.expected = &shares[0, 0], &scratch[0, 0]
    with nogil:
        for doc in range(expected.shape[0]):
            work.n_types = offsets[doc + 1] - offsets[doc]
            work.words, work.counts = &words[0] + offsets[doc], &counts[0] + offsets[doc]
            work.doc_prior = &doc_priors[doc % doc_priors.shape[0], 0]
            table.lda_fold_in(&work)
            for topic in range(expected.shape[1]):
                expected[doc, topic] = scratch[0, topic]


def log_likelihoods(
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] words,  # (entries)
    const double[::1] counts,  # (entries)
    const double[:, ::1] word_topics,  # (words, topics) p(word | topic)
    const double[:, ::1] mixtures,  # (documents, topics)
    double[::1] out,  # (documents), written
):
    """The log-probability of each document's tokens under its mixture."""
    cdef Py_ssize_t doc, topic
    cdef int64_t entry
    cdef double probability
    with nogil:
        for doc in range(out.shape[0]):
            out[doc] = 0
            for entry in range(offsets[doc], offsets[doc + 1]):
                if counts[entry]:
                    probability = 0
                    for topic in range(mixtures.shape[1]):
                        probability += mixtures[doc, topic] * word_topics[words[entry], topic]
                    out[doc] += counts[entry] * log(probability)
