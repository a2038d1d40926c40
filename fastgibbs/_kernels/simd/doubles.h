/* Rows of doubles, which are padded to FG_DOUBLE_LANES. No lane ever meets another, so the size of a vector
   changes no bit, and each build takes its own. */
#include "dvec.h"

#define DVEC_ZERO dvec_splat(0)

FG_INLINE dvec dvec_times(double factor, dvec a) { return dvec_mul(dvec_splat(factor), a); }
FG_INLINE void dvec_add_to(double *p, dvec a) { dvec_store(p, dvec_add(dvec_load(p), a)); }
FG_INLINE void dvec_scale(double *p, dvec a) { dvec_store(p, dvec_mul(dvec_load(p), a)); }

FG_INLINE dvec dvec_combine(dvec a, dvec b, int maximize) {
    if (maximize) return dvec_larger(a, b);
    return dvec_add(a, b);
}

/* Where vectors are short, the last ones of a row may be all padding. This many doubles come before those. */
FG_INLINE int doubles_in_use(int n) {
    const int step = DVEC_LANES > 4 ? DVEC_LANES : 4;
    return (n + step - 1) / step * step;
}

/* Calls CALL(n) for each run of n vectors in a row, which begins at the double `k`. */
#define IN_VECTORS(width, CALL)                                             \
    do {                                                                    \
        int k = 0;                                                          \
        for (; k + 4 * DVEC_LANES <= (width); k += 4 * DVEC_LANES) CALL(4); \
        if ((width) - k == 3 * DVEC_LANES) CALL(3);                         \
        if ((width) - k == 2 * DVEC_LANES) CALL(2);                         \
        if ((width) - k == DVEC_LANES) CALL(1);                             \
    } while (0)

/* Of a number up to 0, or more, which counts as 0: e^x = 2^n e^r with |r| < 0.35. It is 0 below -700. */
FG_INLINE double exp_series(double x) {
    const int64_t bits = double_bits(x), is_small = (uint64_t)bits > (uint64_t)double_bits(-700.0);
    x = bits_double(bits & -(int64_t)((bits < 0) & !is_small));
    const double shifted = x * 1.4426950408889634 + 0x1.8p52, n = shifted - 0x1.8p52;
    const double r = (x - n * 0x1.62e42fefa3800p-1) - n * 0x1.ef35793c76730p-45, r2 = r * r, r4 = r2 * r2;
    const double low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    const double middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    const double high = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
    const uint64_t power = ((uint64_t)double_bits(shifted) + 1023) << 52;
    return (low + r4 * (middle + r4 * high)) * bits_double((int64_t)power & (is_small - 1));
}

FG_OUT_OF_LINE void exponentiate(double *values, int64_t n) {
    for (int64_t i = 0; i < n; i++) values[i] = exp_series(values[i]);
}

/* The even rows and the odd ones are summed apart, which halves the wait for a result. */
FG_INLINE void sum_rows_in_vectors(double *out, const double *rows, int width, const double *factors,
                                   int64_t stride, int64_t n, int adds, int skips, int n_vectors) {
    dvec even[4], odd[4];
    for (int v = 0; v < n_vectors; v++) even[v] = odd[v] = DVEC_ZERO;
    int64_t i = 0;
    for (; i + 1 < n; i += 2) {
        const double first = factors[i * stride], second = factors[(i + 1) * stride];
        if (skips && !(double_bits(first) | double_bits(second))) continue;
        for (int v = 0; v < n_vectors; v++) {
            even[v] = dvec_add(even[v], dvec_times(first, dvec_load(rows + i * width + v * DVEC_LANES)));
            odd[v] = dvec_add(odd[v], dvec_times(second, dvec_load(rows + (i + 1) * width + v * DVEC_LANES)));
        }
    }
    for (int v = 0; v < n_vectors; v++) {
        if (i < n)
            even[v] = dvec_add(even[v],
                               dvec_times(factors[i * stride], dvec_load(rows + i * width + v * DVEC_LANES)));
        const dvec sum = dvec_add(even[v], odd[v]);
        dvec_store(out + v * DVEC_LANES, adds ? dvec_add(dvec_load(out + v * DVEC_LANES), sum) : sum);
    }
}

/* Sets the first `n_used` of `out` to the sum of n rows times their factors, or `adds` that to them. In long
   rows, it pays to skip factors of 0. */
FG_INLINE void sum_rows(double *out, const double *rows, int width, int n_used, const double *factors,
                        int64_t stride, int64_t n, int adds) {
#define SUM_ROWS(n_vectors) \
    sum_rows_in_vectors(out + k, rows + k, width, factors, stride, n, adds, width > 32, n_vectors)
    IN_VECTORS(n_used, SUM_ROWS);
}

FG_INLINE double largest_double(const double *values, int n) {
    double even = values[0], odd = values[n - 1];
    for (int k = 0; k + 1 < n; k += 2) {
        even = values[k] > even ? values[k] : even;
        odd = values[k + 1] > odd ? values[k + 1] : odd;
    }
    return even > odd ? even : odd;
}
