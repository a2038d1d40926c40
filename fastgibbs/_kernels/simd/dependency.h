/* The split-head chart for projective dependency trees (Eisner and Satta 1999), with valence.

   A head takes its dependents on each side apart, from the nearest outwards. On the right of word i:

       arc(i, j)  = weight(i -> j) * the sum over k of going(i, k) * left done(k + 1, j)
       half(i, j) = the sum over k of arc(i, k) * done(k, j), and half(i, i) = 1
       going(i, j), done(i, j) = half(i, j) * the weight of i's going on, or of its stopping

   The left is its mirror image. With maxima for sums, this gives the best tree's weight. As in chart.h, a
   vector holds neighbouring spans of one width.

   Every word has one arc into it, so scaling all arcs into a word changes no posterior. */

/* A sentence that is lighter than this is parsed again with heavier arcs. */
#define LEAST_SENTENCE 1e-200

FG_INLINE double *head_row(const fg_heads *heads, double *tables, int table, int width) {
    return tables + ((int64_t)table * (heads->n_words + 1) + width) * heads->stride;
}

/* The weights of stopping, in the places of that side's spans. Those of going on are in the next row. */
FG_INLINE double *decision_row(const fg_heads *heads, double *by_word, int is_left, int width) {
    return by_word + (4 * is_left + 2 * (width > 0)) * 2 * heads->stride + (is_left ? width : 0);
}

/* Over `n` splits, in which the first part grows by a word, and the second shrinks by it. */
FG_INLINE dvec join_parts(const double *first, const double *second, int stride, int n, int maximize) {
    dvec even = DVEC_ZERO, odd = DVEC_ZERO;
    for (; n > 1; n -= 2, first += 2 * stride, second -= 2 * (stride - 1)) {
        even = dvec_combine(even, dvec_mul(dvec_load(first), dvec_load(second)), maximize);
        odd = dvec_combine(odd, dvec_mul(dvec_load(first + stride), dvec_load(second - (stride - 1))),
                           maximize);
        if (n == 2) return dvec_combine(even, odd, maximize);
    }
    return dvec_combine(dvec_combine(even, dvec_mul(dvec_load(first), dvec_load(second)), maximize), odd,
                        maximize);
}

/* Where the two parts of a span's first split are, from the start of the tables. */
typedef struct {
    int64_t first, second;
} head_parts;

FG_INLINE head_parts parts_of(const fg_heads *heads, int is_half, int is_left, int width) {
    const int64_t size = (int64_t)(heads->n_words + 1) * heads->stride,
                  narrower = (width - 1) * heads->stride;
    if (!is_half)
        return (head_parts){(is_left ? FG_DONE : FG_GOING) * size,
                            ((is_left ? FG_GOING : FG_DONE) + 1) * size + narrower + 1};
    if (is_left) return (head_parts){(FG_DONE + 1) * size, (FG_ARCS + 1) * size + narrower + heads->stride};
    return (head_parts){FG_ARCS * size + heads->stride, FG_DONE * size + narrower + 1};
}

FG_INLINE double fill_heads(const fg_heads *heads, int maximize) {
    const int n_words = heads->n_words, stride = heads->stride;
    double *inside = heads->inside, total = 0;
    for (int width = 0; width < n_words; width++)
        for (int is_left = 0; is_left < 2; is_left++) {
            const head_parts of_arc = parts_of(heads, 0, is_left, width),
                             of_half = parts_of(heads, 1, is_left, width);
            const double *stops = decision_row(heads, heads->by_word, is_left, width);
            const double *is_word = heads->by_word + FG_SCALE_ROW * 2 * stride + width;
            for (int i = 0; i + width < n_words; i += SPANS) {
                dvec half = dvec_splat(1);
                if (width) {
                    dvec_store(
                        head_row(heads, inside, FG_ARCS + is_left, width) + i,
                        dvec_mul(dvec_load(head_row(heads, inside, FG_ARC_WEIGHTS + is_left, width) + i),
                                 join_parts(inside + of_arc.first + i, inside + of_arc.second + i, stride,
                                            width, maximize)));
                    half = join_parts(inside + of_half.first + i, inside + of_half.second + i, stride, width,
                                      maximize);
                }
                half = dvec_where_above(dvec_load(is_word + i), 0, half);
                dvec_store(head_row(heads, inside, FG_DONE + is_left, width) + i,
                           dvec_mul(half, dvec_load(stops + i)));
                dvec_store(head_row(heads, inside, FG_GOING + is_left, width) + i,
                           dvec_mul(half, dvec_load(stops + 2 * stride + i)));
            }
        }
    for (int root = 0; root < n_words; root++) {
        const double weight = heads->by_word[FG_ROOT_ROW * 2 * stride + root] *
                              head_row(heads, inside, FG_DONE + 1, root)[0] *
                              head_row(heads, inside, FG_DONE, n_words - 1 - root)[root];
        total = !maximize ? total + weight : weight > total ? weight : total;
    }
    return total;
}

/* Multiplies all arcs into each word by its entry in the row of scales. */
FG_INLINE void scale_arcs(const fg_heads *heads) {
    double *scales = heads->by_word + FG_SCALE_ROW * 2 * heads->stride, *roots = scales - 2 * heads->stride;
    for (int i = 0; i < heads->n_words; i += SPANS) dvec_scale(roots + i, dvec_load(scales + i));
    for (int width = 1; width < heads->n_words; width++)
        for (int i = 0; i + width < heads->n_words; i += SPANS) {
            dvec_scale(head_row(heads, heads->inside, FG_ARC_WEIGHTS, width) + i,
                       dvec_load(scales + i + width));
            dvec_scale(head_row(heads, heads->inside, FG_ARC_WEIGHTS + 1, width) + i, dvec_load(scales + i));
        }
}

/* What each arc must gain, to make up for how fast the spans' weights fall with their width; or 0. */
static double lost_by_arc(const fg_heads *heads) {
    for (int width = heads->n_words - 1; width; width--) {
        const int n_spans = heads->n_words - width;
        const double peak = largest_double(head_row(heads, heads->inside, FG_DONE, width), n_spans) +
                            largest_double(head_row(heads, heads->inside, FG_DONE + 1, width), n_spans);
        if (peak > LEAST_SENTENCE) return peak < 1e-50 ? pow(peak, -1.0 / (width + 1)) : 0;
    }
    return 0;
}

/* The caller has put the total weight of the arcs into each word in the row of scales. It returns the weight
   of all trees or of the best, under the scaled arcs, and writes the log of the true one. */
static double heads_inside(const fg_heads *shared, int maximize, double *log_weight) {
    const fg_heads heads = *shared;
    double *scales = heads.by_word + FG_SCALE_ROW * 2 * heads.stride, total = 0, log_scale = 0;
    FG_FLUSH_DENORMALS_BEGIN
    for (int i = 0; i < heads.n_words; i++) { /* after which no span weighs more than 1 */
        const int64_t exponent = 1022 - (double_bits(scales[i] + 1e-300) >> 52);
        scales[i] = bits_double((exponent + 1023) << 52), log_scale += (double)exponent * 0.6931471805599453;
    }
    for (int attempt = 0; attempt < 4; attempt++) {
        scale_arcs(&heads);
        total = maximize ? fill_heads(&heads, 1) : fill_heads(&heads, 0);
        const double gain = total < LEAST_SENTENCE && attempt < 3 ? lost_by_arc(&heads) : 0;
        if (!gain) break;
        for (int i = 0; i < heads.n_words; i++) scales[i] = gain;
        log_scale += heads.n_words * log(gain);
    }
    FG_FLUSH_DENORMALS_END
    if (!(total > 1e-280 && total < 1e280)) { /* which may have left infinities behind */
        memset(heads.inside, 0, sizeof(double) * FG_HEAD_TABLES * (heads.n_words + 1) * heads.stride);
        total = 0;
    }
    *log_weight = total ? log(total) - log_scale : -INFINITY;
    return total;
}

/* The way back through `join_parts`. A cell gets one term from each call, so SPANS changes no sum's order. */
FG_INLINE void pass_to_parts(const fg_heads *heads, head_parts parts, int i, int n, dvec slope) {
    int64_t first = parts.first + i, second = parts.second + i;
    for (; n; n--, first += heads->stride, second -= heads->stride - 1) {
        dvec_add_to(heads->outside + first, dvec_mul(slope, dvec_load(heads->inside + second)));
        dvec_add_to(heads->outside + second, dvec_mul(slope, dvec_load(heads->inside + first)));
    }
}

static void heads_outside(const fg_heads *shared, double total) {
    const fg_heads copy = *shared, *heads = &copy;
    const int n_words = heads->n_words, stride = heads->stride;
    double *inside = heads->inside, *outside = heads->outside;
    FG_FLUSH_DENORMALS_BEGIN
    memset(head_row(heads, outside, FG_ARCS, 0), 0,
           sizeof(double) * (FG_HEAD_TABLES - FG_ARCS) * (n_words + 1) * stride);
    memset(heads->word_counts, 0, sizeof(double) * FG_WORD_ROWS * 2 * stride);
    for (int root = 0; root < n_words; root++) {
        const double share = heads->by_word[FG_ROOT_ROW * 2 * stride + root] / total;
        const double left = head_row(heads, inside, FG_DONE + 1, root)[0];
        const double right = head_row(heads, inside, FG_DONE, n_words - 1 - root)[root];
        head_row(heads, outside, FG_DONE + 1, root)[0] = share * right;
        head_row(heads, outside, FG_DONE, n_words - 1 - root)[root] = share * left;
        heads->word_counts[FG_ROOT_ROW * 2 * stride + root] = share * left * right;
    }
    for (int width = n_words - 1; width >= 0; width--) {
        for (int is_left = 0; is_left < 2; is_left++) {
            const double *stops = decision_row(heads, heads->by_word, is_left, width);
            double *counts = decision_row(heads, heads->word_counts, is_left, width);
            for (int i = 0; i + width < n_words; i += SPANS) {
                const dvec done = dvec_load(head_row(heads, outside, FG_DONE + is_left, width) + i);
                const dvec going = dvec_load(head_row(heads, outside, FG_GOING + is_left, width) + i);
                dvec_add_to(counts + i,
                            dvec_mul(done, dvec_load(head_row(heads, inside, FG_DONE + is_left, width) + i)));
                dvec_add_to(
                    counts + 2 * stride + i,
                    dvec_mul(going, dvec_load(head_row(heads, inside, FG_GOING + is_left, width) + i)));
                pass_to_parts(heads, parts_of(heads, 1, is_left, width), i, width,
                              dvec_add(dvec_mul(done, dvec_load(stops + i)),
                                       dvec_mul(going, dvec_load(stops + 2 * stride + i))));
            }
        }
        for (int is_left = 0; width && is_left < 2; is_left++)
            for (int i = 0; i + width < n_words; i += SPANS) {
                const dvec arc = dvec_load(head_row(heads, outside, FG_ARCS + is_left, width) + i);
                dvec_store(head_row(heads, outside, FG_ARC_WEIGHTS + is_left, width) + i,
                           dvec_mul(arc, dvec_load(head_row(heads, inside, FG_ARCS + is_left, width) + i)));
                pass_to_parts(
                    heads, parts_of(heads, 0, is_left, width), i, width,
                    dvec_mul(arc, dvec_load(head_row(heads, inside, FG_ARC_WEIGHTS + is_left, width) + i)));
            }
    }
    FG_FLUSH_DENORMALS_END
}
