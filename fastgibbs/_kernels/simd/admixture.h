/* Documents that mix topics, under given weights: a token of word w in document d takes topic k in
   proportion to doc[d, k] * word[w, k].

   A document's expected counts are doc[d, :] * (the sum over its words of word[w, :] * count / their dot
   product), and a word's are the same with the two sides swapped. So one routine serves both, every
   row of counts belongs to one thread, and no token's posterior is ever stored. */

/* The least weight beside a row's largest. The product of two is still a normal float. */
#define LEAST_WEIGHT 0x1p-60f

/* Sums of floats go into doubles after this many entries. */
#define ENTRIES_IN_SUM 512
#define ENTRIES_IN_BATCH 16

typedef struct {
    float *weights, *prior, *sums, *dots;
    double *expected, *earlier, *terms;
} admixture_scratch;

FG_INLINE int larger_int(int a, int b) { return a > b ? a : b; }

static size_t admixture_scratch_bytes(int32_t width) {
    return (3 * (size_t)width + ENTRIES_IN_SUM) * (sizeof(float) + sizeof(double));
}

FG_INLINE admixture_scratch carve_scratch(char *memory, int width) {
    float *floats = (float *)memory;
    double *doubles = (double *)(floats + 3 * width + ENTRIES_IN_SUM);
    return (admixture_scratch){floats,  floats + width,  floats + 2 * width, floats + 3 * width,
                               doubles, doubles + width, doubles + 2 * width};
}

/* From weights whose largest is 1. The padding becomes 0. */
FG_INLINE void finish_weights(float *weights, const fg_admixture *job) {
    if (job->inverse_temperature != 1) temper(weights, job->width, job->inverse_temperature);
    const int32_t n_topics = job->n_topics, width = job->width, least = float_bits(LEAST_WEIGHT);
    for (int32_t k = 0; k < width; k++)
        weights[k] = bits_float(larger_int(float_bits(weights[k]), least) & -(k < n_topics));
}

static void admixture_load(const fg_admixture *job, const fg_side *side, const double *table, int64_t first,
                           int64_t last) {
    FG_FLUSH_DENORMALS_BEGIN
    const int n_topics = job->n_topics;
    for (int64_t item = first; item < last; item++) {
        const double *row = table + item * n_topics;
        float *weights = side->weights + item * job->width;
        int64_t peak_bits = 0;
        for (int k = 0; k < n_topics; k++)
            peak_bits = double_bits(row[k]) > peak_bits ? double_bits(row[k]) : peak_bits;
        /* A row that has vanished is even. */
        const double least = 1e-300, peak = bits_double(peak_bits) + least, scale = 1 / peak;
        for (int k = 0; k < n_topics; k++) weights[k] = (float)((row[k] + least) * scale);
        finish_weights(weights, job);
        side->log_units[item] = log_series(peak) * job->inverse_temperature;
    }
    FG_FLUSH_DENORMALS_END
}

FG_INLINE void prefetch_weights(const float *row, int n_vectors) {
    for (int v = 0; v < n_vectors && v < 8; v++)
        FG_PREFETCH(row + v * FG_LANES); /* the processor does the rest */
}

/* sums = the sum of row * count / dot over some entries, whose dot products it keeps. The rows of `n_cold`
   entries, which may run on into the next items, are not yet in the cache. */
FG_INLINE void weigh_entries(const float *own, const float *rows, const int32_t *others, const float *counts,
                             int n_entries, int64_t n_cold, float *sums, float *dots, int n_vectors,
                             int fit_registers) {
    vec weights[8], totals[8];
    const int64_t width = n_vectors * FG_LANES;
    if (fit_registers) {
        FG_UNROLL
        for (int v = 0; v < n_vectors; v++)
            weights[v] = vec_load(own + v * FG_LANES), totals[v] = vec_splat(0);
    } else {
        memset(sums, 0, width * sizeof(float));
    }
    /* A batch's dot products come first and its terms after, so that no step waits for the one before. */
    for (int first = 0; first < n_entries; first += ENTRIES_IN_BATCH) {
        const int last = first + ENTRIES_IN_BATCH < n_entries ? first + ENTRIES_IN_BATCH : n_entries;
        float ratios[ENTRIES_IN_BATCH];
        for (int entry = first; entry < last; entry++) {
            const float *row = rows + others[entry] * width;
            vec products = vec_mul(vec_load(row), fit_registers ? weights[0] : vec_load(own));
            for (int v = 1; v < n_vectors; v++) {
                const vec weight = fit_registers ? weights[v] : vec_load(own + v * FG_LANES);
                products = vec_add(products, vec_mul(vec_load(row + v * FG_LANES), weight));
            }
            dots[entry] = vec_sum(products);
            ratios[entry - first] = counts[entry] / dots[entry];
        }
        for (int entry = first; entry < last; entry++) {
            const float *row = rows + others[entry] * width;
            const vec ratio = vec_splat(ratios[entry - first]);
            if (entry + ENTRIES_IN_BATCH < n_cold)
                prefetch_weights(rows + others[entry + ENTRIES_IN_BATCH] * width, n_vectors);
            for (int v = 0; v < n_vectors; v++) {
                const vec term = vec_mul(vec_load(row + v * FG_LANES), ratio);
                if (fit_registers)
                    totals[v] = vec_add(totals[v], term);
                else
                    vec_store(sums + v * FG_LANES, vec_add(vec_load(sums + v * FG_LANES), term));
            }
        }
    }
    if (!fit_registers) return;
    FG_UNROLL
    for (int v = 0; v < n_vectors; v++) vec_store(sums + v * FG_LANES, totals[v]);
}

static void weigh_rows(const float *own, const float *rows, const int32_t *others, const float *counts,
                       int n_entries, int64_t n_cold, float *sums, float *dots, int n_vectors) {
#define WEIGH(n, fit_registers) \
    weigh_entries(own, rows, others, counts, n_entries, n_cold, sums, dots, n, fit_registers)
#ifdef FG_ANY_WIDTH
    WEIGH(n_vectors, 0);
#else
    switch (n_vectors) {
        case 1:
            WEIGH(1, 1);
            break;
        case 2:
            WEIGH(2, 1);
            break;
        case 3:
            WEIGH(3, 1);
            break;
        case 4:
            WEIGH(4, 1);
            break;
        case 5:
            WEIGH(5, 1);
            break;
        case 6:
            WEIGH(6, 1);
            break;
        case 7:
            WEIGH(7, 1);
            break;
        case 8:
            WEIGH(8, 1);
            break;
        default:
            WEIGH(n_vectors, 0);
    }
#endif
}

enum { WANTS_LOG = 1, IS_COLD = 2, ADDS = 4 };

/* Writes an item's expected counts under its weights `own`. If asked, it returns the log weight of its
   entries, without the unit of `own`. */
static double expect(const fg_admixture *job, const fg_side *side, const fg_side *other, int64_t item,
                     const float *own, double *expected, const admixture_scratch *scratch, int flags) {
    const int n_topics = job->n_topics;
    const int64_t end = side->offsets[item + 1];
    const float *sums = scratch->sums, *dots = scratch->dots;
    double log_weight = 0, *terms = scratch->terms;
    if (!(flags & ADDS)) memset(expected, 0, n_topics * sizeof(double));
    for (int64_t start = side->offsets[item]; start < end; start += ENTRIES_IN_SUM) {
        const int n = end - start < ENTRIES_IN_SUM ? (int)(end - start) : ENTRIES_IN_SUM;
        const int32_t *others = side->others + start;
        const float *counts = side->counts + start;
        const int64_t n_cold = flags & IS_COLD ? side->n_entries - start : 0;
        weigh_rows(own, other->weights, others, counts, n, n_cold, scratch->sums, scratch->dots,
                   job->width / FG_LANES);
        for (int k = 0; k < n_topics; k++) expected[k] += own[k] * sums[k];
        if (!(flags & WANTS_LOG)) continue;
        for (int i = 0; i < n; i++) terms[i] = other->log_units[others[i]];
        for (int i = 0; i < n; i++) terms[i] = counts[i] * (terms[i] + log_series(dots[i]));
        log_weight += sum_doubles(terms, n);
    }
    return log_weight;
}

static void admixture_count(const fg_admixture *job, const fg_side *side, const fg_side *other, int adds,
                            double *counts, double *log_weights, int64_t first, int64_t last, char *memory) {
    FG_FLUSH_DENORMALS_BEGIN
    const admixture_scratch scratch = carve_scratch(memory, job->width);
    const int flags = IS_COLD | (log_weights ? WANTS_LOG : 0) | (adds ? ADDS : 0);
    for (int64_t item = first; item < last; item++) {
        const float *own = side->weights + item * job->width;
        double *expected = counts ? counts + item * job->n_topics : scratch.expected;
        const double log_weight = expect(job, side, other, item, own, expected, &scratch, flags);
        if (log_weights) log_weights[item] = log_weight;
    }
    FG_FLUSH_DENORMALS_END
}

static void admixture_sample(const fg_admixture *job, const fg_side *docs, const fg_side *words, uint64_t key,
                             uint16_t *topics, int64_t first, int64_t last, char *memory) {
    const int64_t width = job->width;
    float *products = (float *)memory;
    for (int64_t doc = first; doc < last; doc++) {
        const float *own = docs->weights + doc * width;
        const int64_t end = docs->offsets[doc + 1];
        uint64_t stream = fg_stream(key, doc);
        for (int64_t token = docs->offsets[doc]; token < end; token++) {
            const float *row = words->weights + docs->others[token] * width;
            if (token + FG_LOOK_AHEAD < docs->n_entries)
                prefetch_weights(words->weights + docs->others[token + FG_LOOK_AHEAD] * width,
                                 job->width / FG_LANES);
            for (int k = 0; k < width; k += FG_LANES)
                vec_store(products + k, vec_mul(vec_load(own + k), vec_load(row + k)));
            topics[token] = (uint16_t)draw_weighted(products, job->width / FG_LANES, fg_next(&stream));
        }
    }
}
