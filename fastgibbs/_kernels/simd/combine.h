/* Products of a vector and a matrix, summing or maximising, with the result kept in registers.
   Every lane takes its terms in the same order, so all these routes give the same bits. */

typedef struct {
    const uint16_t *states;
    int n;
    int is_counting; /* the states are 0, 1, 2 and so on, and a loop need not read them */
} state_list;

FG_INLINE vec with_term(vec total, vec term, int maximize) {
    return maximize ? vec_larger(total, term) : vec_add(total, term);
}

FG_INLINE void combine_row(vec *totals, const float *row, float factor, int n_vectors, int maximize) {
    for (int v = 0; v < n_vectors; v++)
        totals[v] = with_term(totals[v], vec_mul(vec_splat(factor), vec_load(row + v * FG_LANES)), maximize);
}

FG_INLINE void combine_vectors(float *out, const float *rows, int64_t row_stride, const float *factors,
                               int64_t factor_stride, state_list list, int n_vectors, int maximize) {
    vec totals[4];
    for (int v = 0; v < n_vectors; v++) totals[v] = vec_splat(0);
    if (list.is_counting) {
        for (int64_t i = 0; i < list.n; i++)
            combine_row(totals, rows + i * row_stride, factors[i * factor_stride], n_vectors, maximize);
    } else {
        for (int n = 0; n < list.n; n++) {
            const int64_t i = list.states[n];
            combine_row(totals, rows + i * row_stride, factors[i * factor_stride], n_vectors, maximize);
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

FG_INLINE void combine_pair_vectors(float *const out[2], int k, const float *rows, int64_t row_stride,
                                    const float *const factors[2], int64_t factor_stride, int64_t n_rows,
                                    int n_vectors, int maximize) {
    vec totals[2][3];
    for (int v = 0; v < n_vectors; v++) totals[0][v] = totals[1][v] = vec_splat(0);
    for (int64_t i = 0; i < n_rows; i++) {
        const vec pair[2] = {vec_splat(factors[0][i * factor_stride]),
                             vec_splat(factors[1][i * factor_stride])};
        for (int v = 0; v < n_vectors; v++) {
            vec row = vec_load(rows + i * row_stride + k + v * FG_LANES);
            VEC_KEEP_IN_REGISTER(row);
            totals[0][v] = with_term(totals[0][v], vec_mul(pair[0], row), maximize);
            totals[1][v] = with_term(totals[1][v], vec_mul(pair[1], row), maximize);
        }
    }
    for (int v = 0; v < n_vectors; v++) vec_store(out[0] + k + v * FG_LANES, totals[0][v]);
    for (int v = 0; v < n_vectors; v++) vec_store(out[1] + k + v * FG_LANES, totals[1][v]);
}

/* Two products with all the same rows, which are then loaded once for both. */
FG_INLINE void combine_pair(float *const out[2], const float *rows, int64_t row_stride,
                            const float *const factors[2], int64_t factor_stride, int64_t n_rows, int width,
                            int maximize) {
#define COMBINE_PAIR(n) \
    combine_pair_vectors(out, k, rows, row_stride, factors, factor_stride, n_rows, n, maximize)
    int k = 0;
    for (; k + 3 * FG_LANES <= width; k += 3 * FG_LANES) COMBINE_PAIR(3);
    if (width - k == 2 * FG_LANES) COMBINE_PAIR(2);
    if (width - k == FG_LANES) COMBINE_PAIR(1);
}
