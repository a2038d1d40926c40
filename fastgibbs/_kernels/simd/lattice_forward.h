/* The forward pass over a segment of a lattice, summing or maximising.

   A layer holds the weights of all paths up to one position, by their last state k and, in order
   2, the state j before it. Each layer is scaled by a power of two, which is exact, so that its
   largest weight is from 1 to 2. With the shifted transitions, a step then loses only what is under
   2^-126 of its best result, however long the sequence.

   States with an emission of zero are skipped: a step costs the product of the possible states at
   the `order` positions before it, times the vectors in a row. Rows of other j hold rubbish. */

#define TRANSITION_UNIT bits_float((127 + FG_TRANSITION_SHIFT) << 23)

typedef struct {
    const uint16_t *states;
    int n;
} state_list;

/* Positions count from the start of the sequence. */
typedef struct {
    const int32_t *symbols;
    int64_t start, length; /* the sequence's place among all tokens */
    int64_t first, last;   /* the segment at hand */
    int64_t segment;       /* positions in a full segment */
    int64_t layer;         /* floats in a layer */
    const float *before;   /* the layer before the segment */
    float *forward;        /* (segment, layer) */
    float *arriving;       /* (segment, layer) the same before its emissions and scale */
    float *scales;         /* (segment) */
    float *backward;       /* (layer) */
    float *row;            /* (width) */
    uint64_t stream;
} lattice_walk;

FG_INLINE state_list possible_at(const fg_lattice *lattice, const lattice_walk *walk, int64_t t) {
    if (t < 0) return (state_list){lattice->counting + lattice->n_states, 1};
    int64_t symbol = walk->symbols[t];
    int n = lattice->n_possible[symbol];
    return (state_list){
        n == lattice->n_states ? lattice->counting : lattice->possible + symbol * lattice->n_states, n};
}

/* The rows j of layer t that hold anything. */
FG_INLINE state_list rows_at(const fg_lattice *lattice, const lattice_walk *walk, int64_t t, int order) {
    return order == 2 ? possible_at(lattice, walk, t - 1) : (state_list){lattice->counting, 1};
}

FG_INLINE void combine_vectors(float *out, const float *rows, int64_t row_stride, const float *factors,
                               int64_t factor_stride, state_list list, int n_vectors, int maximize) {
    vec totals[4];
    for (int v = 0; v < n_vectors; v++) totals[v] = vec_splat(0);
    for (int n = 0; n < list.n; n++) {
        int64_t i = list.states[n];
        vec factor = vec_splat(factors[i * factor_stride]);
        for (int v = 0; v < n_vectors; v++) {
            vec term = vec_mul(factor, vec_load(rows + i * row_stride + v * FG_LANES));
            totals[v] = maximize ? vec_larger(totals[v], term) : vec_add(totals[v], term);
        }
    }
    for (int v = 0; v < n_vectors; v++) vec_store(out + v * FG_LANES, totals[v]);
}

/* out = the sum or maximum, over i in the list, of factor i times row i. */
FG_INLINE void combine(float *out, const float *rows, int64_t row_stride, const float *factors,
                       int64_t factor_stride, state_list list, int width, int maximize) {
#define COMBINE(n) combine_vectors(out + k, rows + k, row_stride, factors, factor_stride, list, n, maximize)
    int k = 0;
    for (; k + 4 * FG_LANES <= width; k += 4 * FG_LANES) COMBINE(4);
    if (width - k == 3 * FG_LANES) COMBINE(3);
    if (width - k == 2 * FG_LANES) COMBINE(2);
    if (width - k == FG_LANES) COMBINE(1);
}

FG_INLINE void prefetch_floats(const float *row, int width) {
    for (int k = 0; k < width; k += FG_LANES) FG_PREFETCH(row + k);
}

/* Returns the log of what the segment's scales and emission units took out of the weights. */
FG_INLINE double forward_steps(const fg_lattice *lattice, lattice_walk *walk, int order, int width,
                               int maximize) {
    const int64_t layer = walk->layer, table = (int64_t)(lattice->n_states + 1) * width;
    const float *previous = walk->before;
    float *forward = walk->forward, *arriving = walk->arriving;
    int64_t exponents = 0;
    double log_units = 0;
    for (int64_t t = walk->first; t < walk->last;
         t++, previous = forward, forward += layer, arriving += layer) {
        int64_t coming = walk->symbols[t + FG_LOOK_AHEAD / 2];
        prefetch_floats(lattice->emissions + coming * width, width);
        FG_PREFETCH(lattice->possible + coming * lattice->n_states);
        FG_PREFETCH(lattice->n_possible + coming);
        const float *emissions = lattice->emissions + (int64_t)walk->symbols[t] * width;
        state_list rows = rows_at(lattice, walk, t, order), sources = possible_at(lattice, walk, t - order);
        vec peaks = vec_splat(0);
        for (int n = 0; n < rows.n; n++) {
            int64_t j = order == 2 ? rows.states[n] : 0, row = j * width;
            combine(arriving + row, lattice->transitions + j * table, width, previous + j,
                    order == 2 ? width : 1, sources, width, maximize);
            for (int k = 0; k < width; k += FG_LANES) {
                vec weights = vec_mul(vec_load(arriving + row + k), vec_load(emissions + k));
                vec_store(forward + row + k, weights);
                peaks = vec_larger(peaks, weights);
            }
        }
        int32_t exponent = (float_bits(vec_peak(peaks)) >> 23) - 127;
        float scale = walk->scales[t - walk->first] = bits_float((127 - exponent) << 23);
        for (int n = 0; n < rows.n; n++) {
            float *weights = forward + (order == 2 ? rows.states[n] * width : 0);
            for (int k = 0; k < width; k += FG_LANES)
                vec_store(weights + k, vec_mul(vec_load(weights + k), vec_splat(scale)));
        }
        exponents += exponent - FG_TRANSITION_SHIFT;
        log_units += lattice->log_units[walk->symbols[t]];
    }
    return log_units + (double)exponents * 0.6931471805599453;
}

static double forward_segment(const fg_lattice *lattice, lattice_walk *walk) {
#define FORWARD(order, width)                                                           \
    return lattice->job == FG_BEST_PATH ? forward_steps(lattice, walk, order, width, 1) \
                                        : forward_steps(lattice, walk, order, width, 0)
    WITH_SHAPE(lattice, FORWARD);
}

/* Puts the weights of the segment's last state in walk->row, and returns their sum or maximum. */
static double weigh_last_state(const fg_lattice *lattice, lattice_walk *walk) {
    const float *forward = walk->forward + (walk->last - 1 - walk->first) * walk->layer, one = 1;
    const int width = lattice->width;
    state_list rows = rows_at(lattice, walk, walk->last - 1, lattice->order);
    if (lattice->job == FG_BEST_PATH) {
        combine(walk->row, forward, width, &one, 0, rows, width, 1);
        return largest_weight(walk->row, width);
    }
    combine(walk->row, forward, width, &one, 0, rows, width, 0);
    double total = 0;
    for (int k = 0; k < lattice->n_states; k++) total += walk->row[k];
    return total;
}
