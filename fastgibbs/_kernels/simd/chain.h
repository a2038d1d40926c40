/* Dynamic programs over a chain of order 1 in which every step has log weights of its own.

   lattice.h works in floats, and raises small weights to a floor. That suits symbols, whose probabilities are
   never far apart. A density can favour a state by a factor of e^1000, and a forbidden transition must stay
   forbidden even then, so this works in doubles and has no floor.

   Where all transitions are within 1e100 of each other, a weight that underflows could never have mattered,
   and the passes multiply. Otherwise they add logarithms.

   The way back needs no emissions. With `arriving` for the previous forward row times the transitions,
   P(i, then k) = forward[i] * transition[i, k] * posterior[k] / arriving[k]. */

/* So many steps' transitions are counted at a time. */
#define CHAIN_RUN (FG_CHAIN_SCRATCH_ROWS / 2 - 1)

/* A sequence's rows of the table. */
typedef struct {
    double *rows;
    int64_t start, length, number;
} chain_walk;

static double no_path(const fg_chain *chain, chain_walk walk, int64_t step) {
    chain->failures[walk.number] = step;
    return -INFINITY;
}

/* A step's weights are worked out so many steps ahead, while the processor waits for the sums at hand. */
#define CHAIN_LEAD 4

/* Turns a row of logs into weights, and returns the log of the largest, which becomes 1. */
FG_INLINE double to_weights(double *row, int n_states, int width, int n_used) {
    const double peak = largest_double(row, n_states);
    FG_KEEP_ROLLED
    for (int k = 0; k < n_used; k++) row[k] = exp_series(row[k] - peak);
    for (int k = n_used; k < width; k++) row[k] = 0;
    return peak;
}

FG_INLINE double multiply_forward(const fg_chain *chain, chain_walk walk, int width, int n_used) {
    const int n_states = chain->n_states;
    double log_weight = 0, *restrict arriving = chain->scratch;
    int64_t exponents = 0;
    for (int64_t ahead = 0, t = -CHAIN_LEAD; t < walk.length; ahead++, t++) {
        if (ahead < walk.length) {
            const double peak = to_weights(walk.rows + ahead * width, n_states, width, n_used);
            if (!(peak > -INFINITY)) return no_path(chain, walk, ahead);
            log_weight += peak;
        }
        if (t < 1) continue;
        double *row = walk.rows + t * width;
        sum_rows(arriving, chain->weights, width, n_used, row - width, 1, n_states, 0);
        /* Every state is reached from the largest, so any one of them tells when to scale the row. */
        const int64_t exponent = (double_bits(arriving[0]) >> 52) - 1023;
        if (FG_RARELY(exponent < -100 || exponent > 100)) {
            for (int k = 0; k < n_used; k++) arriving[k] *= bits_double((1023 - exponent) << 52);
            exponents += exponent;
        }
        for (int k = 0; k < n_used; k += DVEC_LANES) dvec_scale(row + k, dvec_load(arriving + k));
    }
    log_weight += (double)exponents * 0.6931471805599453 + (double)(walk.length - 1) * chain->log_peak;
    return log_weight + log_series(sum_doubles(walk.rows + (walk.length - 1) * width, width));
}

/* It works `arriving` out again, which costs less than to keep it. */
FG_INLINE void multiply_backward(const fg_chain *chain, chain_walk walk, double factor, int width, int n_used) {
    const int n_states = chain->n_states;
    double *restrict onward = chain->scratch, *restrict arriving = onward + width;
    double *restrict ratios = arriving + width, *restrict befores = ratios + CHAIN_RUN * width;
    const double total = sum_doubles(walk.rows + (walk.length - 1) * width, width);
    for (int k = 0; k < width; k++) onward[k] = factor / total;
    for (int64_t t = walk.length - 1, n = 0; t > 0; t--) {
        double *row = walk.rows + t * width, *ratio = ratios + n * width; /* posterior / arriving */
        for (int k = 0; k < width; k += FG_DOUBLE_LANES) FG_PREFETCH_AHEAD(row + k, -96 * (int64_t)width);
        sum_rows(arriving, chain->weights, width, n_used, row - width, 1, n_states, 0);
        for (int k = 0; k < n_used; k += DVEC_LANES) {
            const dvec forward = dvec_load(row + k), after = dvec_load(onward + k);
            dvec_store(ratio + k,
                       dvec_mul(dvec_div(forward, dvec_add(dvec_load(arriving + k), dvec_splat(1e-300))),
                                after)); /* the padding would be 0 / 0 */
            dvec_store(row + k, dvec_mul(forward, after)),
                dvec_store(befores + n * width + k, dvec_load(row - width + k));
        }
        sum_rows(onward, chain->transposed, width, n_used, ratio, 1, n_states, 0);
        if (++n < CHAIN_RUN && t > 1) continue;
        for (int i = 0; chain->counts && i < n_states; i++)
            sum_rows(chain->counts + (int64_t)i * width, ratios, width, n_used, befores + i, width, n, 1);
        n = 0;
    }
    for (int k = 0; k < n_used; k += DVEC_LANES) dvec_scale(walk.rows + k, dvec_load(onward + k));
}

/* The shares exp(before[i] + log transition[i, k] - arriving[k]) of one i. A state that nothing reaches has
   the lowest finite number in `arriving`, and so shares of 0. */
FG_INLINE void shares_from(const fg_chain *chain, double *out, double before, int i, const double *arriving) {
    const double *logs = chain->logs + (int64_t)i * chain->width;
    for (int k = 0; k < chain->width; k += DVEC_LANES)
        dvec_store(out + k,
                   dvec_sub(dvec_add(dvec_splat(before), dvec_load(logs + k)), dvec_load(arriving + k)));
    exponentiate(out, chain->width);
}

/* Each row is left with a largest entry of 0. */
static double add_forward(const fg_chain *chain, chain_walk walk, int maximize) {
    const int n_states = chain->n_states, width = chain->width;
    double log_weight = 0, *restrict sums = chain->scratch, *restrict shares = chain->scratch + width;
    for (int64_t t = 0; t < walk.length; t++) {
        double *row = walk.rows + t * width;
        double *restrict arriving = chain->arriving + (maximize ? 0 : t * width);
        if (t) {
            for (int k = 0; k < width; k++) arriving[k] = -DBL_MAX, sums[k] = 0;
            for (int i = 0; i < n_states; i++) {
                const double before = row[i - width], *logs = chain->logs + (int64_t)i * width;
                for (int k = 0; k < width; k++)
                    arriving[k] = before + logs[k] > arriving[k] ? before + logs[k] : arriving[k];
            }
            for (int i = 0; !maximize && i < n_states; i++) {
                if (row[i - width] == -INFINITY) continue;
                shares_from(chain, shares, row[i - width], i, arriving);
                for (int k = 0; k < width; k++) sums[k] += shares[k];
            }
            for (int k = 0; !maximize && k < width; k++) arriving[k] += log_series(sums[k] + 1e-300);
            for (int k = 0; k < width; k++)
                row[k] = arriving[k] > -DBL_MAX ? row[k] + arriving[k] : -INFINITY;
        }
        const double peak = largest_double(row, n_states);
        if (!(peak > -INFINITY)) return no_path(chain, walk, t);
        for (int k = 0; k < width; k++) row[k] -= peak;
        log_weight += peak;
    }
    if (maximize) return log_weight;
    exponentiate(memcpy(sums, walk.rows + (walk.length - 1) * width, width * sizeof *sums), width);
    return log_weight + log_series(sum_doubles(sums, width));
}

static void add_backward(const fg_chain *chain, chain_walk walk, double factor) {
    const int width = chain->width;
    double *row = walk.rows + (walk.length - 1) * width, *restrict shares = chain->scratch;
    exponentiate(row, width);
    for (int64_t t = walk.length - 1; t >= 0; t--, row -= t >= 0 ? width : 0) {
        const double total = sum_doubles(row, width); /* so that rounding cannot pile up */
        for (int k = 0; k < width; k++) row[k] *= total ? factor / total : 0;
        for (int i = 0; t && i < chain->n_states; i++) {
            shares_from(chain, shares, row[i - width], i, chain->arriving + t * width);
            for (int k = 0; k < width; k++) shares[k] *= row[k];
            for (int k = 0; chain->counts && k < width; k++)
                chain->counts[(int64_t)i * width + k] += shares[k];
            row[i - width] = sum_doubles(shares, width);
        }
        for (int k = chain->n_states; t && k < width; k++) row[k - width] = 0;
    }
}

/* Chooses the states from last to first, each given the next. */
static void trace_chain(const fg_chain *chain, chain_walk walk, int is_in_logs) {
    const int n_states = chain->n_states, width = chain->width;
    double *weights = chain->scratch;
    uint16_t *path = chain->path + walk.start;
    for (int64_t t = walk.length - 1; t >= 0; t--) {
        memcpy(weights, walk.rows + t * width, width * sizeof *weights);
        for (int64_t i = 0, next = t + 1 < walk.length ? path[t + 1] : -1; next >= 0 && i < n_states; i++)
            weights[i] = is_in_logs ? weights[i] + chain->logs[i * width + next]
                                    : weights[i] * chain->transposed[next * width + i];
        const double peak = largest_double(weights, n_states);
        int state = 0;
        while (state < n_states - 1 && weights[state] != peak) state++;
        if (chain->job == FG_SAMPLE_PATH) {
            for (int k = 0; is_in_logs && k < width; k++) weights[k] -= peak;
            if (is_in_logs) exponentiate(weights, width);
            uint64_t stream = fg_stream(chain->key, (uint64_t)(walk.start + t));
            double left = fg_uniform(&stream) * sum_doubles(weights, width);
            int drawn = 0;
            while (drawn < n_states && (left -= weights[drawn]) >= 0) drawn++;
            state = drawn < n_states ? drawn : state; /* which rounding can cause */
        }
        path[t] = (uint16_t)state;
    }
}

FG_INLINE double run_chain(const fg_chain *chain, chain_walk walk, int n_used) {
    const int width = (n_used + FG_DOUBLE_LANES - 1) / FG_DOUBLE_LANES * FG_DOUBLE_LANES;
    const int job = chain->job, is_in_logs = job == FG_BEST_PATH || !chain->weights;
    for (int k = 0; k < width; k += DVEC_LANES) dvec_add_to(walk.rows + k, dvec_load(chain->start + k));
    const double log_weight = is_in_logs ? add_forward(chain, walk, job == FG_BEST_PATH)
                                         : multiply_forward(chain, walk, width, n_used);
    if (job == FG_SCORE || log_weight == -INFINITY) return log_weight;
    if (job != FG_MARGINALS) {
        trace_chain(chain, walk, is_in_logs);
        return log_weight;
    }
    const double factor = chain->factors ? chain->factors[walk.number] : 1;
    if (is_in_logs)
        add_backward(chain, walk, factor);
    else
        multiply_backward(chain, walk, factor, width, n_used);
    for (int k = 0; chain->counts && k < width; k++)
        chain->counts[(int64_t)chain->n_states * width + k] += walk.rows[k];
    return log_weight;
}

static void chain_run(const fg_chain *shared, int64_t n_sequences) {
    const fg_chain chain = *shared;
    const int width = chain.width, n_used = doubles_in_use(chain.n_states);
    FG_FLUSH_DENORMALS_BEGIN
    for (int64_t n = 0; n < n_sequences; n++) {
        const int64_t start = chain.offsets[n];
        const chain_walk walk = {chain.table + (start - chain.offsets[0]) * width, start,
                                 chain.offsets[n + 1] - start, n};
        chain.log_weights[n] = !walk.length   ? 0
                               : n_used == 4  ? run_chain(&chain, walk, 4)
                               : n_used == 8  ? run_chain(&chain, walk, 8)
                               : n_used == 12 ? run_chain(&chain, walk, 12)
                               : n_used == 16 ? run_chain(&chain, walk, 16)
                               : n_used == 24 ? run_chain(&chain, walk, 24)
                                              : run_chain(&chain, walk, n_used);
    }
    FG_FLUSH_DENORMALS_END
}
