/* Inside and outside weights of every span of a sentence, under a weighted context-free grammar.

       pair[B, C](i, j) = the sum over splits k of inside[B](i, k) * inside[C](k, j)
       base[A](i, j)    = the sum over rules of weight(A -> B C) * pair[B, C](i, j)
       inside[A](i, j)  = base[A](i, j) + the sum over chains from A down to B of their weight * base[B](i, j)

   That takes n^3 pairs + n^2 rules steps. With maxima for sums, it gives the best tree's weight.

   A vector holds neighbouring spans of one width, so the rules may be as sparse as they like, and no lane
   meets another. Each span is scaled by a power of two, so a sentence's length causes no underflow. */

#define SPANS DVEC_LANES

/* Less than this, beside a span's heaviest split, is 0. The outside weights then cannot overflow. */
#define LEAST_INSIDE 1e-290

/* The spans that one vector holds, and their splits that have any weight. */
typedef struct {
    int width, n_splits, first_lane, last_lane;
    int64_t place, tops[SPANS];  /* the exponents of their heaviest splits */
    int64_t *left_at, *right_at; /* (n_splits) the children's places */
    int64_t *splits_before;      /* (width + 1) how many have a narrower left child */
    double *shares, *lefts;      /* (n_splits) each split's scale; and the left child at hand, times it */
    double *pairs, *slopes;      /* (a group's pairs) */
    double *by_symbol, *by_lane; /* (n_symbols); and the same weights, with a row for each span */
} chart_spans;

FG_INLINE void multiply_tile(double *out, int64_t out_step, const double *factors, int64_t i_step,
                             int64_t k_step, const double *rows, int64_t row_step, int n_k, int n_i,
                             int n_v) {
    dvec sums[4][2];
    for (int i = 0; i < n_i; i++)
        for (int v = 0; v < n_v; v++) sums[i][v] = dvec_load(out + i * out_step + v * SPANS);
    for (int k = 0; k < n_k; k++)
        for (int i = 0; i < n_i; i++)
            for (int v = 0; v < n_v; v++)
                sums[i][v] = dvec_add(sums[i][v], dvec_times(factors[i * i_step + k * k_step],
                                                             dvec_load(rows + k * row_step + v * SPANS)));
    for (int i = 0; i < n_i; i++)
        for (int v = 0; v < n_v; v++) dvec_store(out + i * out_step + v * SPANS, sums[i][v]);
}

/* out[i] += the sum over k of factors[i, k] * rows[k], in the order of k. Rows are `width` long. */
FG_INLINE void multiply_rows(double *out, const double *factors, int64_t i_step, int64_t k_step,
                             const double *rows, int width, int n_i, int n_k) {
#define TILE(n_rows, n_vectors)                                                                        \
    multiply_tile(out + (int64_t)i * width + v, width, factors + i * i_step, i_step, k_step, rows + v, \
                  width, n_k, n_rows, n_vectors)
#define TILES(n_rows)                                                   \
    for (; i + n_rows <= n_i; i += n_rows) {                            \
        int v = 0;                                                      \
        for (; v + 2 * SPANS <= width; v += 2 * SPANS) TILE(n_rows, 2); \
        if (v < width) TILE(n_rows, 1);                                 \
    }
    int i = 0;
    TILES(4) TILES(2) TILES(1)
#undef TILES
#undef TILE
}

/* False if all of those spans are forbidden. */
FG_INLINE int open_spans(chart_spans *spans, const fg_grammar *grammar, const fg_chart *chart, int width,
                         int start) {
    const int n_words = chart->n_words;
    const double *factors = chart->factors + (spans->place = chart->rows[width] + start);
    spans->width = width, spans->n_splits = 0, spans->first_lane = SPANS, spans->last_lane = 0;
    spans->left_at = chart->splits, spans->right_at = spans->left_at + n_words + 1;
    spans->splits_before = spans->right_at + n_words + 1;
    spans->shares = chart->scratch, spans->lefts = spans->shares + n_words * SPANS;
    spans->pairs = spans->lefts + n_words * SPANS, spans->slopes = spans->pairs + FG_GROUP_PAIRS * SPANS;
    spans->by_symbol = spans->slopes + FG_GROUP_PAIRS * SPANS;
    spans->by_lane = spans->by_symbol + (int64_t)grammar->n_symbols * SPANS;
    for (int lane = 0; lane < SPANS; lane++) {
        spans->tops[lane] = width == 1 ? 0 : FG_NO_EXPONENT / 2;
        if (!factors[lane]) continue;
        spans->last_lane = lane + 1;
        if (lane < spans->first_lane) spans->first_lane = lane;
    }
    if (!spans->last_lane) return 0;
    for (int64_t k = 0; k < chart->n_cached; k++)
        for (int lane = 0; lane < SPANS; lane++)
            if (chart->cached[k * chart->n_places + spans->place + lane]) spans->tops[lane] = 0;
    for (int m = 1; m < width; m++) {
        const int64_t *left = chart->exponents + chart->rows[m] + start;
        const int64_t *right = chart->exponents + chart->rows[width - m] + start + m;
        FG_KEEP_ROLLED
        for (int lane = 0; lane < SPANS; lane++)
            spans->tops[lane] =
                left[lane] + right[lane] > spans->tops[lane] ? left[lane] + right[lane] : spans->tops[lane];
    }
    for (int m = 1; m < width; m++) {
        const int n = spans->n_splits;
        const int64_t left = chart->rows[m] + start, right = chart->rows[width - m] + start + m;
        int64_t bits[SPANS], any = 0;
        FG_KEEP_ROLLED
        for (int lane = 0; lane < SPANS; lane++) {
            const int64_t biased =
                chart->exponents[left + lane] + chart->exponents[right + lane] - spans->tops[lane] + 1023;
            bits[lane] = (int64_t)((uint64_t)biased << 52) & -(int64_t)((biased > 0) & (factors[lane] != 0));
            any |= bits[lane];
        }
        memcpy(spans->shares + n * SPANS, bits, sizeof bits);
        spans->left_at[n] = left, spans->right_at[n] = right;
        spans->splits_before[m] = n, spans->n_splits += any != 0;
    }
    spans->splits_before[width] = spans->n_splits;
    return 1;
}

/* Loads a group's left child, for the splits that suit both children. False if it has no weight in any. */
FG_INLINE int open_group(const chart_spans *spans, const fg_chart *chart, const fg_pair_group *group,
                         int *first, int *last) {
    const int width = spans->width;
    const int least =
        group->least_left > width - group->most_right ? group->least_left : width - group->most_right;
    const int most =
        group->most_left < width - group->least_right ? group->most_left : width - group->least_right;
    if (least > most) return 0;
    *first = (int)spans->splits_before[least], *last = (int)spans->splits_before[most + 1];
    const double *inside = chart->inside + group->left * chart->n_places;
    dvec total = DVEC_ZERO;
    for (int s = *first; s < *last; s++) {
        const dvec left =
            dvec_mul(dvec_load(inside + spans->left_at[s]), dvec_load(spans->shares + s * SPANS));
        dvec_store(spans->lefts + s * SPANS, left);
        total = dvec_add(total, left);
    }
    return dvec_any(total);
}

FG_INLINE void sum_some_pairs(double *out, const chart_spans *spans, const fg_chart *chart,
                              const int32_t *rights, int first, int last, int maximize, int n_pairs) {
    dvec sums[4];
    const double *inside[4];
    for (int p = 0; p < n_pairs; p++)
        sums[p] = DVEC_ZERO, inside[p] = chart->inside + rights[p] * chart->n_places;
    for (int s = first; s < last; s++) {
        const dvec left = dvec_load(spans->lefts + s * SPANS);
        for (int p = 0; p < n_pairs; p++)
            sums[p] =
                dvec_combine(sums[p], dvec_mul(left, dvec_load(inside[p] + spans->right_at[s])), maximize);
    }
    for (int p = 0; p < n_pairs; p++) dvec_store(out + p * SPANS, sums[p]);
}

FG_INLINE void sum_pairs(const chart_spans *spans, const fg_chart *chart, const int32_t *rights, int n_pairs,
                         int first, int last, int maximize) {
    int p = 0;
    for (; p + 4 <= n_pairs; p += 4)
        sum_some_pairs(spans->pairs + p * SPANS, spans, chart, rights + p, first, last, maximize, 4);
    for (; p < n_pairs; p++)
        sum_some_pairs(spans->pairs + p * SPANS, spans, chart, rights + p, first, last, maximize, 1);
}

/* Leaves `base` in `by_symbol`. Dense rules are a product of matrices, which has no work for idle lanes. */
FG_INLINE void apply_rules(const chart_spans *spans, const fg_grammar *grammar, const fg_chart *chart,
                           int maximize) {
    const int n_dense = maximize ? 0 : grammar->n_dense;
    memset(spans->by_symbol, 0, sizeof(double) * SPANS * (grammar->n_symbols + n_dense));
    for (const fg_pair_group *group = grammar->groups; group < grammar->groups + grammar->n_groups; group++) {
        const int32_t *pair_rules = grammar->pair_rules + group->first_pair;
        int first, last, n_pairs = group->last_pair - group->first_pair;
        if (!open_group(spans, chart, group, &first, &last)) continue;
        sum_pairs(spans, chart, grammar->rights + group->first_pair, n_pairs, first, last, maximize);
        if (n_dense)
            multiply_rows(spans->by_lane + spans->first_lane * n_dense, spans->pairs + spans->first_lane, 1,
                          SPANS, grammar->weights + pair_rules[0], n_dense,
                          spans->last_lane - spans->first_lane, n_pairs);
        for (int p = 0; !n_dense && p < n_pairs; p++) {
            const dvec pair = dvec_load(spans->pairs + p * SPANS);
            for (int32_t rule = pair_rules[p], end = pair_rules[p + 1]; rule < end; rule++) {
                double *base = spans->by_symbol + (int64_t)grammar->parents[rule] * SPANS;
                dvec_store(base,
                           dvec_combine(dvec_load(base), dvec_times(grammar->weights[rule], pair), maximize));
            }
        }
    }
    for (int symbol = 0; symbol < n_dense; symbol++)
        for (int lane = 0; lane < SPANS; lane++)
            spans->by_symbol[symbol * SPANS + lane] = spans->by_lane[lane * n_dense + symbol];
}

FG_INLINE void add_cached(const chart_spans *spans, const fg_chart *chart, int maximize) {
    double scales[SPANS];
    for (int lane = 0; lane < SPANS; lane++) {
        const int64_t top = spans->tops[lane];
        scales[lane] = top >= 0 && top < 1023 ? bits_double((1023 - top) << 52) : 0;
    }
    for (int64_t k = 0; k < chart->n_cached; k++) {
        double *base = spans->by_symbol + (int64_t)chart->cached_symbols[k] * SPANS;
        dvec_store(base, dvec_combine(dvec_load(base),
                                      dvec_mul(dvec_load(scales),
                                               dvec_load(chart->cached + k * chart->n_places + spans->place)),
                                      maximize));
    }
}

/* From `base` to `inside`, scaled so that each span's largest is from 1 up to 2. */
FG_INLINE void close_spans(const chart_spans *spans, const fg_grammar *grammar, const fg_chart *chart,
                           int maximize) {
    double *closed = memcpy(spans->by_lane, spans->by_symbol, sizeof(double) * SPANS * grammar->n_symbols);
    const double *bottoms = grammar->are_in_order ? closed : spans->by_symbol;
    for (int64_t chain = 0; chain < grammar->n_chains; chain++) {
        double *top = closed + (int64_t)grammar->chains[2 * chain] * SPANS;
        const dvec bottom = dvec_load(bottoms + (int64_t)grammar->chains[2 * chain + 1] * SPANS);
        dvec_store(top,
                   dvec_combine(dvec_load(top), dvec_times(grammar->chain_weights[chain], bottom), maximize));
    }
    dvec largest = DVEC_ZERO;
    for (int64_t k = 0; k < (int64_t)grammar->n_symbols * SPANS; k += SPANS) {
        dvec_store(closed + k, dvec_where_above(dvec_load(closed + k), LEAST_INSIDE, dvec_load(closed + k)));
        largest = dvec_larger(largest, dvec_load(closed + k));
    }
    double peaks[SPANS], *factors = chart->factors + spans->place;
    dvec_store(peaks, dvec_mul(largest, dvec_load(factors)));
    for (int lane = 0; lane < SPANS; lane++) {
        const int64_t biased = double_bits(peaks[lane]) >> 52;
        factors[lane] *= biased ? bits_double((2046 - biased) << 52) : 0;
        chart->exponents[spans->place + lane] = biased ? spans->tops[lane] + biased - 1023 : FG_NO_EXPONENT;
    }
    for (int64_t symbol = 0; symbol < grammar->n_symbols; symbol++)
        dvec_store(chart->inside + symbol * chart->n_places + spans->place,
                   dvec_mul(dvec_load(closed + symbol * SPANS), dvec_load(factors)));
}

FG_INLINE void fill_chart(const fg_grammar *grammar, const fg_chart *chart, int maximize) {
    for (int width = 1; width <= chart->n_words; width++)
        for (int start = 0; start + width <= chart->n_words; start += SPANS) {
            chart_spans spans;
            if (!open_spans(&spans, grammar, chart, width, start))
                memset(spans.by_symbol, 0, sizeof(double) * SPANS * grammar->n_symbols);
            else if (width > 1)
                apply_rules(&spans, grammar, chart, maximize);
            for (int64_t symbol = 0; width == 1 && symbol < grammar->n_symbols; symbol++)
                dvec_store(spans.by_symbol + symbol * SPANS,
                           dvec_load(chart->inside + symbol * chart->n_places + spans.place));
            if (chart->n_cached) add_cached(&spans, chart, maximize);
            close_spans(&spans, grammar, chart, maximize);
        }
}

static void chart_inside(const fg_grammar *shared_grammar, const fg_chart *shared_chart, int maximize) {
    const fg_grammar grammar = *shared_grammar;
    const fg_chart chart = *shared_chart;
    FG_FLUSH_DENORMALS_BEGIN
    if (maximize)
        fill_chart(&grammar, &chart, 1);
    else
        fill_chart(&grammar, &chart, 0);
    FG_FLUSH_DENORMALS_END
}

/* Finishes the spans' outside weights, and leaves those of `base` in `by_symbol`. Until now, `outside` has
   had what a span gets as a left child and `topmost` as a right one, so that no sum's order depends on SPANS.
 */
FG_INLINE void open_outside(const chart_spans *spans, const fg_grammar *grammar, const fg_chart *chart) {
    for (int64_t symbol = 0, at = spans->place; symbol < grammar->n_symbols;
         symbol++, at += chart->n_places) {
        const dvec whole = dvec_add(dvec_load(chart->outside + at), dvec_load(chart->topmost + at));
        const dvec kept = dvec_where_above(dvec_load(chart->inside + at), 0, whole);
        dvec_store(spans->by_symbol + symbol * SPANS, kept), dvec_store(chart->topmost + at, kept);
    }
    for (int64_t chain = 0; chain < grammar->n_chains; chain++)
        dvec_add_to(spans->by_symbol + (int64_t)grammar->chains[2 * chain + 1] * SPANS,
                    dvec_times(grammar->chain_weights[chain],
                               dvec_load(chart->topmost + grammar->chains[2 * chain] * chart->n_places +
                                         spans->place)));
    for (int64_t symbol = 0, at = spans->place; symbol < grammar->n_symbols;
         symbol++, at += chart->n_places) {
        double *base = spans->by_symbol + symbol * SPANS;
        dvec_store(chart->outside + at, dvec_where_above(dvec_load(chart->inside + at), 0, dvec_load(base)));
        dvec_store(base, dvec_mul(dvec_load(chart->outside + at), dvec_load(chart->factors + spans->place)));
    }
    for (int symbol = 0; symbol < grammar->n_dense; symbol++)
        for (int lane = 0; lane < SPANS; lane++)
            spans->by_lane[lane * grammar->n_dense + symbol] = spans->by_symbol[symbol * SPANS + lane];
}

/* Adds to the rules' sums span by span, which is one order for every size of vector. */
FG_INLINE void count_rules(const chart_spans *spans, const fg_grammar *grammar, double *sums,
                           const int32_t *pair_rules, int n_pairs) {
    const int n_dense = grammar->n_dense, first = spans->first_lane, last = spans->last_lane;
    if (n_dense)
        multiply_rows(sums + pair_rules[0], spans->pairs + first, SPANS, 1, spans->by_lane + first * n_dense,
                      n_dense, n_pairs, last - first);
    for (int p = 0; !n_dense && p < n_pairs; p++)
        for (int32_t rule = pair_rules[p]; rule < pair_rules[p + 1]; rule++) {
            const double *parent = spans->by_symbol + (int64_t)grammar->parents[rule] * SPANS;
            double sum = sums[rule];
            for (int lane = first; lane < last; lane++) sum += parent[lane] * spans->pairs[p * SPANS + lane];
            sums[rule] = sum;
        }
}

/* The outside weights of a group's pairs, and from those its children's. */
FG_INLINE void pass_down(const chart_spans *spans, const fg_grammar *grammar, const fg_chart *chart,
                         const fg_pair_group *group, int first, int last) {
    const int32_t *pair_rules = grammar->pair_rules + group->first_pair,
                  *rights = grammar->rights + group->first_pair;
    const int n_pairs = group->last_pair - group->first_pair, n_dense = grammar->n_dense;
    for (int p = 0; p < n_pairs; p++) {
        dvec slope = DVEC_ZERO;
        for (int32_t rule = pair_rules[p]; !n_dense && rule < pair_rules[p + 1]; rule++)
            slope = dvec_add(
                slope, dvec_times(grammar->weights[rule],
                                  dvec_load(spans->by_symbol + (int64_t)grammar->parents[rule] * SPANS)));
        dvec_store(spans->slopes + p * SPANS, slope);
    }
    if (n_dense)
        multiply_rows(spans->slopes, grammar->weights + pair_rules[0], n_dense, 1, spans->by_symbol, SPANS,
                      n_pairs, n_dense);
    for (int s = first; s < last; s++) {
        const dvec left = dvec_load(spans->lefts + s * SPANS);
        const double *inside = chart->inside + spans->right_at[s];
        double *as_right = chart->topmost + spans->right_at[s];
        dvec sum = DVEC_ZERO;
        for (int p = 0; p < n_pairs; p++) {
            const dvec slope = dvec_load(spans->slopes + p * SPANS);
            const int64_t at = rights[p] * chart->n_places;
            sum = dvec_add(sum, dvec_mul(slope, dvec_load(inside + at)));
            dvec_add_to(as_right + at, dvec_mul(slope, left));
        }
        dvec_add_to(chart->outside + group->left * chart->n_places + spans->left_at[s],
                    dvec_mul(sum, dvec_load(spans->shares + s * SPANS)));
    }
}

static void chart_outside(const fg_grammar *shared_grammar, const fg_chart *shared_chart) {
    const fg_grammar grammar = *shared_grammar;
    const fg_chart chart = *shared_chart;
    FG_FLUSH_DENORMALS_BEGIN
    for (int width = chart.n_words; width; width--)
        for (int start = 0; start + width <= chart.n_words; start += SPANS) {
            chart_spans spans;
            const int is_allowed = open_spans(&spans, &grammar, &chart, width, start);
            open_outside(&spans, &grammar, &chart);
            for (int g = 0, first, last; is_allowed && g < grammar.n_groups; g++) {
                const fg_pair_group *group = grammar.groups + g;
                const int n_pairs = group->last_pair - group->first_pair;
                if (!open_group(&spans, &chart, group, &first, &last)) continue;
                if (chart.sums) {
                    sum_pairs(&spans, &chart, grammar.rights + group->first_pair, n_pairs, first, last, 0);
                    count_rules(&spans, &grammar, chart.sums, grammar.pair_rules + group->first_pair,
                                n_pairs);
                }
                pass_down(&spans, &grammar, &chart, group, first, last);
            }
        }
    FG_FLUSH_DENORMALS_END
}
