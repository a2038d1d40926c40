"""Forward-backward, Viterbi and path sampling, and the tables that go in and come out.
The arithmetic is in simd/lattice*.h, and simd/routines.h gives each array's shape."""

from libc.math cimport log, pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from .dispatch cimport (
    FG_BEST_PATH,
    FG_GRADIENT,
    FG_LIKELIEST_STATES,
    FG_MARGINALS,
    FG_SAMPLE_PATH,
    FG_SCORE,
    FG_TRANSITION_SHIFT,
    fg_lattice,
    fg_routines,
    routines,
)

SCORE, MARGINALS, GRADIENT = FG_SCORE, FG_MARGINALS, FG_GRADIENT
LIKELIEST_STATES, BEST_PATH, SAMPLE_PATH = FG_LIKELIEST_STATES, FG_BEST_PATH, FG_SAMPLE_PATH
TRANSITION_SHIFT = FG_TRANSITION_SHIFT

# A symbol that no state can emit gets this weight in all that it is allowed.
cdef double SMALLEST_PEAK = 1e-250
# An emission is left out if it is under 2^-100 of the symbol's largest.
cdef double SMALLEST_EMISSION = 2.0 ** -100
# Smaller counts are made 0, before they become denormals and slow every update.
cdef double SMALLEST_COUNT = 1e-200

cdef enum:
    TOKENS_IN_SLOT = 256  # so that a float32 sum stays accurate


def load_emissions(
    object lattice,  # its `emissions`, `peaks`, `log_units`, `n_possible` and `possible` are written
    const double[:, ::1] weights,  # (rows, states)
    double inverse_temperature,
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Turns the weights of the symbols from `first` up to `last` into the form that `run` takes."""
    cdef const int32_t[::1] rows = lattice.symbol_rows, sets = lattice.symbol_sets
    cdef const uint8_t[:, ::1] masks = lattice.masks
    cdef float[:, ::1] emissions = lattice.emissions
    cdef double[::1] peaks = lattice.peaks, log_units = lattice.log_units
    cdef int32_t[::1] n_possible = lattice.n_possible
    cdef uint16_t[:, ::1] possible = lattice.possible
    cdef Py_ssize_t symbol, k, n, n_states = weights.shape[1]
    cdef double peak, unit
    cdef float cutoff = SMALLEST_EMISSION, ratio
    cdef const double* row
    cdef const uint8_t* allowed
    cdef float* out
    with nogil:
        for symbol in range(first, last):
            row, allowed, out = &weights[rows[symbol], 0], &masks[sets[symbol], 0], &emissions[symbol, 0]
            peak = 0
            for k in range(n_states):
                peak = max(peak, row[k] * allowed[k])
            peaks[symbol] = max(peak, SMALLEST_PEAK)
            log_units[symbol] = log(peaks[symbol]) * inverse_temperature
            unit = 1 / peaks[symbol]
            if peak < SMALLEST_PEAK:
                for k in range(n_states):
                    out[k] = allowed[k]
            elif inverse_temperature == 1:
                for k in range(n_states):
                    out[k] = <float>max(row[k] * allowed[k] * unit, SMALLEST_EMISSION / 2)
            else:
                for k in range(n_states):
                    out[k] = <float>pow(row[k] * allowed[k] * unit, inverse_temperature)
            n = 0
            for k in range(n_states):
                ratio = out[k]
                out[k] = ratio if ratio >= cutoff else 0
                n += ratio >= cutoff
            n_possible[symbol] = n
            if n < n_states:
                n = 0
                for k in range(n_states):
                    possible[symbol, n] = k
                    n += out[k] > 0


cdef fg_lattice view(object lattice) except *:
    cdef const float[:, :, ::1] transitions = lattice.transitions, transposed = lattice.transposed
    cdef const float[:, ::1] emissions = lattice.emissions
    cdef const double[::1] log_units = lattice.log_units
    cdef const int32_t[::1] n_possible = lattice.n_possible, symbols = lattice.symbols
    cdef const uint16_t[:, ::1] possible = lattice.possible
    cdef const uint16_t[::1] counting = lattice.counting
    cdef const int64_t[::1] offsets = lattice.offsets
    cdef fg_lattice work
    work.n_states, work.width = transposed.shape[1], transposed.shape[2]
    work.order, work.segment = lattice.order, lattice.segment
    work.transitions, work.transposed = &transitions[0, 0, 0], &transposed[0, 0, 0]
    work.emissions, work.log_units = &emissions[0, 0], &log_units[0]
    work.n_possible, work.possible, work.counting = &n_possible[0], &possible[0, 0], &counting[0]
    work.offsets, work.symbols = &offsets[0], &symbols[0]
    return work


def scratch_floats(str instruction_set, object lattice, int64_t longest):
    """The scratch space that `run` needs for sequences up to that long."""
    cdef fg_lattice work = view(lattice)
    return routines(instruction_set).lattice_scratch_floats(&work, longest)


def run(
    str instruction_set,
    object lattice,
    int32_t job,
    int64_t first,
    int64_t last,
    float[::1] scratch,  # zero on entry
    double[::1] log_weights,
    *,
    uint64_t key=0,
    uint16_t[::1] path=None,
    double[:, ::1] marginals=None,
    double[:, :, ::1] transition_gradient=None,
    float[:, ::1] emission_gradient=None,
    const int32_t[::1] slots=None,
):
    """Does a job on the sequences from `first` up to `last`, given the arrays that the job writes."""
    cdef const fg_routines* table = routines(instruction_set)
    cdef fg_lattice work = view(lattice)
    work.job, work.key, work.log_weights = job, key, &log_weights[0]
    if job == FG_MARGINALS:
        work.marginals = &marginals[0, 0]
    elif job == FG_GRADIENT:
        work.transition_gradient = &transition_gradient[0, 0, 0]
        work.emission_gradient, work.slots = &emission_gradient[0, 0], &slots[0]
    elif job != FG_SCORE:
        work.path = &path[0]
    with nogil:
        table.lattice_run(&work, first, last, &scratch[0])


def assign_slots(
    const int32_t[::1] symbols,  # (tokens or more)
    const int64_t[::1] block_starts,  # (blocks + 1) first token
    int32_t[:, ::1] open_slots,  # (symbols, 2) -1 on entry; scratch: a slot, and its tokens so far
    int32_t[::1] slots,  # (tokens), written
    int32_t[::1] slot_symbols,  # (tokens), written up to the number returned
):
    """Gives each token a row to add its gradient to, which only its own block and symbol share."""
    cdef int32_t n_slots = 0, block_first, symbol
    cdef Py_ssize_t block, token
    with nogil:
        for block in range(block_starts.shape[0] - 1):
            block_first = n_slots
            for token in range(block_starts[block], block_starts[block + 1]):
                symbol = symbols[token]
                if open_slots[symbol, 0] < block_first or open_slots[symbol, 1] == TOKENS_IN_SLOT:
                    open_slots[symbol, 0], open_slots[symbol, 1] = n_slots, 0
                    slot_symbols[n_slots] = symbol
                    n_slots += 1
                slots[token] = open_slots[symbol, 0]
                open_slots[symbol, 1] += 1
    return n_slots


def gather_counts(
    object lattice,
    object slots,  # its `gradient` is read, and left at zero
    const double[:, ::1] weights,  # (rows, states) as loaded
    bint is_tempered,
    double[::1] sums,  # (states) scratch
    double[:, ::1] counts,  # (rows, states), written from row `first` up to `last`
    Py_ssize_t first,
    Py_ssize_t last,
):
    """Expected counts: each emission times its gradient, which is summed over slots in a fixed order."""
    cdef const int32_t[::1] sets = lattice.symbol_sets, by_symbol = slots.by_symbol
    cdef const int64_t[::1] row_starts = slots.row_starts, starts = slots.starts, n_tokens = slots.n_tokens
    cdef const uint8_t[:, ::1] masks = lattice.masks
    cdef const float[:, ::1] emissions = lattice.emissions
    cdef const double[::1] peaks = lattice.peaks
    cdef float[:, ::1] gradient = slots.gradient
    cdef Py_ssize_t row, symbol, slot, k, n_states = weights.shape[1]
    cdef double unit, count, most
    cdef float* terms
    with nogil:
        for row in range(first, last):
            for k in range(n_states):
                counts[row, k] = 0
            for symbol in range(row_starts[row], row_starts[row + 1]):
                for k in range(n_states):
                    sums[k] = 0
                for slot in range(starts[symbol], starts[symbol + 1]):
                    terms = &gradient[by_symbol[slot], 0]
                    for k in range(n_states):
                        sums[k] += terms[k]
                        terms[k] = 0
                unit, most = 1 / peaks[symbol], n_tokens[symbol]
                if is_tempered or peaks[symbol] == SMALLEST_PEAK:
                    for k in range(n_states):
                        sums[k] *= emissions[symbol, k]
                else:  # the weights themselves, so that one too small for a float can still grow
                    for k in range(n_states):
                        sums[k] *= weights[row, k] * masks[sets[symbol], k] * unit
                for k in range(n_states):
                    count = sums[k] if sums[k] < most else most
                    counts[row, k] += count if count > SMALLEST_COUNT else 0
