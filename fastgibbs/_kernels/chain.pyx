"""A chain whose steps have log weights of their own, and the sums that make and use those.
The arithmetic is in simd/chain.h and simd/evidence.h, and simd/routines.h gives each array's shape."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

import numpy as np

from .dispatch cimport (
    FG_CHAIN_SCRATCH_ROWS,
    FG_DOUBLE_LANES,
    fg_chain,
    fg_gaussians,
    fg_routines,
    fg_sparse_rows,
    routines,
)

LANES, SCRATCH_ROWS = FG_DOUBLE_LANES, FG_CHAIN_SCRATCH_ROWS


def run(
    str instruction_set,
    int32_t job,
    const double[:, ::1] logs,  # (states + 1, width) whose last row is the start's
    const double[:, :, ::1] weights,  # (2, states, width) as they are and transposed; or None
    double log_peak,
    const int64_t[::1] offsets,
    double[:, ::1] table,  # with a row at least
    double[:, ::1] scratch,  # (SCRATCH_ROWS + the longest sequence, width)
    double[::1] log_weights,
    int64_t[::1] failures,
    uint64_t key=0,
    uint16_t[::1] path=None,
    double[:, ::1] counts=None,
    const double[::1] factors=None,
):
    cdef const fg_routines* routine = routines(instruction_set)
    cdef int32_t n_states = logs.shape[0] - 1
    cdef fg_chain chain = fg_chain(
        n_states, logs.shape[1], job, key, log_peak, &logs[0, 0], &logs[n_states, 0], NULL, NULL, &offsets[0],
        NULL, &table[0, 0], &scratch[0, 0], &scratch[FG_CHAIN_SCRATCH_ROWS, 0], &log_weights[0], &failures[0],
        NULL, NULL,
    )
    if weights is not None:
        chain.weights, chain.transposed = &weights[0, 0, 0], &weights[1, 0, 0]
    if factors is not None:
        chain.factors = &factors[0]
    if path is not None:
        chain.path = &path[0]
    if counts is not None:
        chain.counts = &counts[0, 0]
    with nogil:
        routine.chain_run(&chain, offsets.shape[0] - 1)


def sparse_rows(
    str instruction_set,
    bint scatters,
    const int64_t[::1] offsets,
    const int32_t[::1] ids,
    const double[::1] values,  # or None
    double[:, ::1] rows,
    double[:, ::1] table,
):
    """table = entries @ rows; or, if it `scatters`, rows += entries.T @ table."""
    cdef const fg_routines* routine = routines(instruction_set)
    if not table.shape[0] or not ids.shape[0]:
        if not scatters:
            table[:] = 0
        return
    cdef fg_sparse_rows job = fg_sparse_rows(
        rows.shape[1], &offsets[0], &ids[0], NULL, &rows[0, 0], &table[0, 0]
    )
    if values is not None:
        job.values = &values[0]
    with nogil:
        routine.sparse_rows_run(&job, table.shape[0], scatters)


def gaussians(
    str instruction_set,
    bint is_full,
    int32_t n_states,
    const double[:, ::1] values,  # with a row and a column at least
    const double[:, ::1] means,
    double[:, ::1] table,
    const double[:, ::1] factors=None,
    const double[:, ::1] constants=None,
    double[:, ::1] moments=None,
):
    """Adds the table's posteriors to the `moments`, if there are any; or else writes its log-densities."""
    cdef const fg_routines* routine = routines(instruction_set)
    cdef double[::1] scratch = np.empty(4 * FG_DOUBLE_LANES * values.shape[1])
    cdef fg_gaussians job = fg_gaussians(
        values.shape[1], n_states, means.shape[1], is_full, &values[0, 0], &means[0, 0], NULL, NULL,
        &table[0, 0], NULL, &scratch[0],
    )
    if moments is None:
        job.factors, job.constants = &factors[0, 0], &constants[0, 0]
        with nogil:
            routine.gaussian_densities(&job, values.shape[0])
    else:
        job.moments = &moments[0, 0]
        with nogil:
            routine.gaussian_moments(&job, values.shape[0])
