"""The mixture's collapsed sweep. simd/unigram_mixture.h derives it, and simd/routines.h gives the shapes."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from .dispatch cimport fg_routines, fg_unigram_mixture, routines


def sweep(
    str instruction_set,
    const int64_t[::1] offsets,
    const int32_t[::1] words,
    const int32_t[::1] counts,
    uint16_t[::1] topics,  # updated, like the next three
    int32_t[::1] documents,
    int32_t[:, ::1] word_counts,
    double[::1] totals,
    const double[::1] doc_prior,
    const double[:, ::1] word_priors,
    const int32_t[::1] word_prior_rows,
    const double[::1] total_priors,
    const double[:, ::1] evidence,  # or None
    double inverse_temperature,
    uint64_t key,
    double[:, ::1] scratch,
    const int64_t[::1] docs,  # those to sample, in order; at least one
):
    cdef const fg_routines* vector = routines(instruction_set)
    cdef fg_unigram_mixture job = fg_unigram_mixture(
        documents.shape[0], inverse_temperature, key, &offsets[0], &words[0], &counts[0], &topics[0],
        &documents[0], &word_counts[0, 0], &totals[0], &doc_prior[0], &word_priors[0, 0], &word_prior_rows[0],
        &total_priors[0], NULL, &scratch[0, 0],
    )
    if evidence is not None:
        job.evidence = &evidence[0, 0]
    with nogil:
        vector.unigram_mixture_sample(&job, &docs[0], docs.shape[0])
