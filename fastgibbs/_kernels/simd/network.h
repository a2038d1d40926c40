/* The loss of a network with one hidden layer, and its gradient. A vector holds one value of sixteen rows. */

enum { NETWORK_VECS = FG_NETWORK_TILE / FG_LANES };

#define EACH_VEC for (int v = 0; v < NETWORK_VECS; v++)

/* A Padé approximant of tanh, within 0.002 of it. The model is defined by this function. */
FG_INLINE vec squash(vec a) {
    a = vec_max(vec_min(a, vec_splat(3.647f)), vec_splat(-3.647f));
    const vec s = vec_mul(a, a);
    const vec above = vec_add(vec_mul(vec_add(s, vec_splat(105)), s), vec_splat(945));
    const vec below = vec_add(vec_mul(vec_add(vec_mul(s, vec_splat(15)), vec_splat(420)), s), vec_splat(945));
    return vec_div(vec_mul(a, above), below);
}

FG_INLINE void add_multiple(vec sums[NETWORK_VECS], const float *row, float factor) {
    EACH_VEC sums[v] = vec_add(sums[v], vec_mul(vec_load(row + v * FG_LANES), vec_splat(factor)));
}

FG_INLINE void add_product(float *lanes, const vec first[NETWORK_VECS], const float *row) {
    vec sum = vec_load(lanes);
    EACH_VEC sum = vec_add(sum, vec_mul(first[v], vec_load(row + v * FG_LANES)));
    vec_store(lanes, sum);
}

FG_INLINE void network_forward(const fg_network *job, const float *inputs, float *hidden, float *outputs) {
    const int n_inputs = job->n_inputs, width = n_inputs + job->n_outputs;
    vec sums[NETWORK_VECS];
    for (int unit = 0; unit < job->n_units; unit++) {
        EACH_VEC sums[v] = vec_splat(0);
        for (int i = 0; i < n_inputs; i++)
            add_multiple(sums, inputs + (size_t)i * FG_NETWORK_TILE, job->weights[(size_t)unit * width + i]);
        EACH_VEC vec_store(hidden + unit * FG_NETWORK_TILE + v * FG_LANES, squash(sums[v]));
    }
    for (int k = 0; k < job->n_outputs; k++) {
        const float *own = job->weights + n_inputs + k;
        EACH_VEC sums[v] = vec_splat(job->weights[(size_t)job->n_units * width + k]);
        for (int unit = 0; unit < job->n_units; unit++)
            add_multiple(sums, hidden + unit * FG_NETWORK_TILE, own[(size_t)unit * width]);
        EACH_VEC vec_store(outputs + k * FG_NETWORK_TILE + v * FG_LANES, sums[v]);
    }
}

/* Replaces the outputs by the loss's slopes, which are 0 past the last row. */
FG_INLINE double network_loss(const fg_network *job, const float *targets, int n_rows, float *outputs) {
    double loss = 0;
    if (job->n_outputs == 1) {
        for (int row = 0; row < FG_NETWORK_TILE; row++)
            outputs[row] = row < n_rows ? outputs[row] - targets[row] : 0;
        vec sum = vec_splat(0);
        EACH_VEC sum =
            vec_add(sum, vec_mul(vec_load(outputs + v * FG_LANES), vec_load(outputs + v * FG_LANES)));
        return vec_sum(sum) / 2;
    }
    for (int row = 0; row < FG_NETWORK_TILE; row++) {
        float *own = outputs + row, peak = own[0], total = 0;
        if (row >= n_rows) {
            for (int k = 0; k < job->n_outputs; k++) own[k * FG_NETWORK_TILE] = 0;
            continue;
        }
        const int truth = (int)targets[row] * FG_NETWORK_TILE, end = job->n_outputs * FG_NETWORK_TILE;
        for (int k = 0; k < end; k += FG_NETWORK_TILE) peak = own[k] > peak ? own[k] : peak;
        loss += peak - own[truth];
        for (int k = 0; k < end; k += FG_NETWORK_TILE)
            total += own[k] = own[k] == peak ? 1 : expf(own[k] - peak);
        for (int k = 0; k < end; k += FG_NETWORK_TILE) own[k] /= total;
        loss += logf(total), own[truth] -= 1;
    }
    return loss;
}

/* It takes the slope of `squash` to be that of tanh. Hamiltonian steps stay exact with any force. */
FG_INLINE void network_backward(const fg_network *job, const float *inputs, const float *hidden,
                                const float *slopes, float *lanes) {
    const int n_inputs = job->n_inputs, n_outputs = job->n_outputs, width = n_inputs + n_outputs;
    vec own[NETWORK_VECS], sums[NETWORK_VECS];
    for (int unit = 0; unit < job->n_units; unit++, lanes += (size_t)width * FG_LANES) {
        EACH_VEC own[v] = vec_load(hidden + unit * FG_NETWORK_TILE + v * FG_LANES), sums[v] = vec_splat(0);
        for (int k = 0; k < n_outputs; k++) {
            add_multiple(sums, slopes + k * FG_NETWORK_TILE,
                         job->weights[(size_t)unit * width + n_inputs + k]);
            add_product(lanes + (size_t)(n_inputs + k) * FG_LANES, own, slopes + k * FG_NETWORK_TILE);
        }
        EACH_VEC sums[v] = vec_mul(sums[v], vec_sub(vec_splat(1), vec_mul(own[v], own[v])));
        for (int i = 0; i < n_inputs; i++)
            add_product(lanes + (size_t)i * FG_LANES, sums, inputs + (size_t)i * FG_NETWORK_TILE);
    }
    EACH_VEC own[v] = vec_splat(1);
    for (int k = 0; k < n_outputs; k++) add_product(lanes + k * FG_LANES, own, slopes + k * FG_NETWORK_TILE);
}

static double network_run(const fg_network *job, float *gradient, float *all_outputs) {
    FG_FLUSH_DENORMALS_BEGIN
    const size_t n_weights = (size_t)job->n_units * (job->n_inputs + job->n_outputs) + job->n_outputs;
    float *hidden = job->scratch, *outputs = hidden + job->n_units * FG_NETWORK_TILE;
    float *lanes = outputs + job->n_outputs * FG_NETWORK_TILE;
    double loss = 0;
    if (gradient) memset(lanes, 0, n_weights * FG_LANES * sizeof(float));
    for (int64_t first = 0; first < job->n_rows; first += FG_NETWORK_TILE) {
        const float *inputs = job->inputs + first * job->n_inputs;
        const int64_t n_left = job->n_rows - first;
        network_forward(job, inputs, hidden, all_outputs ? all_outputs + first * job->n_outputs : outputs);
        if (all_outputs) continue;
        loss += network_loss(job, job->targets + first,
                             n_left < FG_NETWORK_TILE ? (int)n_left : FG_NETWORK_TILE, outputs);
        if (gradient) network_backward(job, inputs, hidden, outputs, lanes);
    }
    for (size_t n = 0; gradient && n < n_weights; n++) gradient[n] = vec_sum(vec_load(lanes + n * FG_LANES));
    FG_FLUSH_DENORMALS_END
    return loss;
}
