/* Inside and outside weights of the substates in a forest: one tree of a treebank, or what is left of a chart
   after pruning. A vector holds substates of one node, and each node is scaled by a power of two.

       inside[head][a] = the sum over its edges and their rules' rows of weight[a] * inside[left][b] *
   inside[right][c]
*/

/* Less than this, beside a node's heaviest edge, is 0. The outside weights then cannot overflow. */
#define LEAST_SUBSTATE 1e-30f

FG_INLINE float power_of_two(int32_t exponent) {
    const int32_t bits = exponent > -127 ? (exponent + 127) << 23 : 0;
    float power;
    return *(float *)memcpy(&power, &bits, sizeof power);
}

FG_INLINE int32_t edge_exponent(const fg_forest *forest, const fg_edge *edge) {
    return forest->exponents[edge->left] + forest->exponents[edge->right];
}

/* The exponent of the heaviest of those edges. */
FG_INLINE int32_t top_exponent(const fg_forest *forest, const fg_edge *edge, const fg_edge *end) {
    int32_t top = FG_NO_EXPONENT / 2;
    for (; edge < end; edge++) top = edge_exponent(forest, edge) > top ? edge_exponent(forest, edge) : top;
    return top;
}

FG_INLINE void edge_inside(const fg_substates *grammar, const fg_forest *forest, const fg_edge *edge,
                           int size, float share, int skips) {
    float *head = forest->inside + forest->places[edge->head];
    const float *left = forest->inside + forest->places[edge->left];
    const float *right = forest->inside + forest->places[edge->right];
    for (int k = 0; edge->rule < 0 && k < size; k += FG_LANES)
        vec_store(head + k, vec_add(vec_load(head + k), vec_mul(vec_splat(share), vec_load(left + k))));
    for (int k = 0; edge->rule >= 0 && k < grammar->width && k < size; k += FG_LANES) {
        const int64_t first = grammar->rule_rows[edge->rule], last = grammar->rule_rows[edge->rule + 1];
        const float *weights = grammar->weights + first * grammar->width + k;
        vec sum = vec_splat(0);
        for (const int32_t *row = grammar->rows + 3 * first; row < grammar->rows + 3 * last;
             row += 3, weights += grammar->width) {
            const float pair = left[row[1]] * right[row[2]];
            if (!skips) {
                sum = vec_add(sum, vec_mul(vec_splat(pair), vec_load(weights)));
            } else if (pair) {
                float *own = head + row[0] + k;
                vec_store(own, vec_add(vec_load(own), vec_mul(vec_splat(pair * share), vec_load(weights))));
            }
        }
        if (!skips) vec_store(head + k, vec_add(vec_load(head + k), vec_mul(vec_splat(share), sum)));
    }
}

/* The log of the weight of the root's first substate. */
static double forest_inside(const fg_substates *shared_grammar, const fg_forest *shared_forest) {
    const fg_substates grammar = *shared_grammar;
    const fg_forest forest = *shared_forest;
    const fg_edge *edge = forest.edges, *const last = edge + forest.n_edges;
    FG_FLUSH_DENORMALS_BEGIN
    vec_store(forest.inside, vec_splat(0));
    forest.inside[0] = 1, forest.exponents[0] = 0, forest.places[0] = 0, forest.places[1] = FG_LANES;
    for (int node = 1; node < forest.n_nodes; node++) {
        const fg_edge *end = edge;
        while (end < last && end->head == node) end++;
        const int size = end > edge ? grammar.sizes[forest.nodes[node].symbol] : 0;
        const int32_t top = top_exponent(&forest, edge, end);
        float *inside = forest.inside + forest.places[node];
        forest.places[node + 1] = forest.places[node] + size;
        for (int k = 0; k < size; k += FG_LANES) vec_store(inside + k, vec_splat(0));
        for (; edge < end; edge++) {
            const float share = power_of_two(edge_exponent(&forest, edge) - top);
            if (share && grammar.skips) edge_inside(&grammar, &forest, edge, size, share, 1);
            if (share && !grammar.skips) edge_inside(&grammar, &forest, edge, size, share, 0);
        }
        vec largest = vec_splat(0);
        for (int k = 0; k < size; k += FG_LANES) largest = vec_larger(largest, vec_load(inside + k));
        const float peak = vec_peak(largest);
        const int32_t exponent = (int32_t)(double_bits(peak) >> 52) - 1023;
        forest.factors[node] = peak > LEAST_SUBSTATE ? power_of_two(-exponent) : 0;
        forest.exponents[node] = forest.factors[node] ? top + exponent : FG_NO_EXPONENT;
        for (int k = 0; k < size; k += FG_LANES) {
            const vec own = vec_load(inside + k),
                      kept = vec_where_positive(vec_sub(own, vec_splat(LEAST_SUBSTATE)), own);
            vec_store(inside + k, vec_mul(kept, vec_splat(forest.factors[node])));
        }
    }
    FG_FLUSH_DENORMALS_END
    const int root = forest.n_nodes - 1;
    if (!root || !forest.factors[root] || !(forest.inside[forest.places[root]] > 0)) return -INFINITY;
    return log(forest.inside[forest.places[root]]) + forest.exponents[root] * 0.6931471805599453;
}

/* Returns the edge's posterior. `share` takes the head's scaling back to its children's. */
FG_INLINE float edge_outside(const fg_substates *grammar, const fg_forest *forest, const fg_edge *edge,
                             int size, float share, int skips) {
    const int64_t at_left = forest->places[edge->left], at_right = forest->places[edge->right];
    const float *head = forest->outside + forest->places[edge->head];
    const float *left = forest->inside + at_left, *right = forest->inside + at_right;
    float *to_left = forest->outside + at_left, *to_right = forest->outside + at_right, posterior = 0;
    for (int k = 0; edge->rule < 0 && k < size; k += FG_LANES) {
        const vec slope = vec_mul(vec_splat(share), vec_load(head + k));
        vec_store(to_left + k, vec_add(vec_load(to_left + k), slope));
        posterior += vec_sum(vec_mul(slope, vec_load(left + k)));
    }
    for (int k = 0; edge->rule >= 0 && k < grammar->width && k < size; k += FG_LANES) {
        const int64_t last = grammar->rule_rows[edge->rule + 1];
        vec parent = vec_mul(vec_splat(share), vec_load(head + k));
        for (int64_t number = grammar->rule_rows[edge->rule]; number < last; number++) {
            const int32_t *row = grammar->rows + 3 * number;
            const int64_t at = number * grammar->width + k;
            const float of_left = left[row[1]], of_right = right[row[2]], pair = of_left * of_right;
            if (skips && !pair) continue;
            if (skips) parent = vec_mul(vec_splat(share), vec_load(head + row[0] + k));
            const float slope = vec_sum(vec_mul(parent, vec_load(grammar->weights + at)));
            to_left[row[1]] += slope * of_right, to_right[row[2]] += slope * of_left,
                posterior += slope * pair;
            if (grammar->sums)
                vec_store(grammar->sums + at,
                          vec_add(vec_load(grammar->sums + at), vec_mul(vec_splat(pair), parent)));
        }
    }
    return posterior;
}

/* After `forest_inside` has found a weight. */
static void forest_outside(const fg_substates *shared_grammar, const fg_forest *shared_forest) {
    const fg_substates grammar = *shared_grammar;
    const fg_forest forest = *shared_forest;
    const int64_t root = forest.places[forest.n_nodes - 1];
    FG_FLUSH_DENORMALS_BEGIN
    memset(forest.outside, 0, sizeof(float) * forest.places[forest.n_nodes]);
    forest.outside[root] = 1 / forest.inside[root];
    for (const fg_edge *end = forest.edges + forest.n_edges, *first; end > forest.edges; end = first) {
        const int node = end[-1].head;
        for (first = end - 1; first > forest.edges && first[-1].head == node;) first--;
        const int size = grammar.sizes[forest.nodes[node].symbol];
        const int32_t top = top_exponent(&forest, first, end);
        vec largest = vec_splat(0);
        for (int64_t k = forest.places[node]; k < forest.places[node + 1]; k += FG_LANES) {
            const vec own = vec_where_positive(vec_load(forest.inside + k), vec_load(forest.outside + k));
            vec_store(forest.outside + k, own), largest = vec_larger(largest, own);
        }
        const float factor = vec_peak(largest) ? forest.factors[node] : 0;
        for (const fg_edge *edge = first; edge < end; edge++) {
            const float share = factor * power_of_two(edge_exponent(&forest, edge) - top);
            const float posterior = !share          ? 0
                                    : grammar.skips ? edge_outside(&grammar, &forest, edge, size, share, 1)
                                                    : edge_outside(&grammar, &forest, edge, size, share, 0);
            if (forest.posteriors) forest.posteriors[edge - forest.edges] = posterior;
        }
    }
    FG_FLUSH_DENORMALS_END
}
