/* From steps' observations to their states' log weights, and from their posteriors back to sums. */

FG_INLINE void gather_in_vectors(const fg_sparse_rows *job, int64_t step, int k, int n_vectors) {
    dvec sums[4];
    for (int v = 0; v < n_vectors; v++) sums[v] = DVEC_ZERO;
    for (int64_t entry = job->offsets[step]; entry < job->offsets[step + 1]; entry++) {
        const double *row = job->rows + (int64_t)job->ids[entry] * job->width + k;
        const double value = job->values ? job->values[entry] : 1;
        for (int v = 0; v < n_vectors; v++)
            sums[v] = dvec_add(sums[v], dvec_times(value, dvec_load(row + v * DVEC_LANES)));
    }
    for (int v = 0; v < n_vectors; v++)
        dvec_store(job->table + step * job->width + k + v * DVEC_LANES, sums[v]);
}

FG_INLINE void scatter_in_vectors(const fg_sparse_rows *job, int64_t step, int k, int n_vectors) {
    dvec own[4];
    for (int v = 0; v < n_vectors; v++)
        own[v] = dvec_load(job->table + step * job->width + k + v * DVEC_LANES);
    for (int64_t entry = job->offsets[step], end = job->offsets[step + 1]; entry < end; entry++) {
        double *row = job->rows + (int64_t)job->ids[entry] * job->width + k;
        const double value = job->values ? job->values[entry] : 1;
        for (int v = 0; v < n_vectors; v++) dvec_add_to(row + v * DVEC_LANES, dvec_times(value, own[v]));
    }
}

static void sparse_rows_run(const fg_sparse_rows *shared, int64_t n_steps, int scatters) {
    const fg_sparse_rows job = *shared;
#define GATHER(n_vectors) gather_in_vectors(&job, step, k, n_vectors)
#define SCATTER(n_vectors) scatter_in_vectors(&job, step, k, n_vectors)
    FG_FLUSH_DENORMALS_BEGIN
    for (int64_t step = 0; !scatters && step < n_steps; step++) IN_VECTORS(job.width, GATHER);
    for (int64_t step = 0; scatters && step < n_steps; step++) IN_VECTORS(job.width, SCATTER);
    FG_FLUSH_DENORMALS_END
}

/* So many steps stay in the first cache while each feature and each run of states passes over them. */
#define GAUSSIAN_RUN 32

/* The densities and the moments subtract the means first. An expansion in powers of the values would cancel
   where a state is narrow. */
FG_INLINE void densities_in_vectors(const fg_gaussians *job, int64_t step, int k, int is_full,
                                    int n_vectors) {
    const int64_t n = job->n_features, width = job->width;
    const double *values = job->values + step * n, *factors = job->factors + k;
    dvec totals[4], whitened[4];
    for (int v = 0; v < n_vectors; v++) totals[v] = DVEC_ZERO;
    for (int64_t d = 0; d < n; d++, factors += width) {
        if (values[d] != values[d]) continue;
        for (int v = 0; v < n_vectors; v++) whitened[v] = DVEC_ZERO;
        for (int64_t e = 0; is_full && e < d; e++, factors += width)
            for (int v = 0, at = 0; v < n_vectors; v++, at += DVEC_LANES)
                whitened[v] = dvec_add(
                    whitened[v],
                    dvec_mul(dvec_load(job->scratch + 4 * e * DVEC_LANES + at), dvec_load(factors + at)));
        for (int v = 0, at = 0; v < n_vectors; v++, at += DVEC_LANES) {
            const dvec gap = dvec_sub(dvec_splat(values[d]), dvec_load(job->means + d * width + k + at));
            dvec own = dvec_mul(gap, dvec_load(factors + at));
            if (is_full)
                own = dvec_add(own, whitened[v]), dvec_store(job->scratch + 4 * d * DVEC_LANES + at, gap);
            totals[v] = dvec_add(
                totals[v], dvec_sub(dvec_load(job->constants + d * width + k + at), dvec_mul(own, own)));
        }
    }
    for (int v = 0; v < n_vectors; v++) dvec_store(job->table + step * width + k + v * DVEC_LANES, totals[v]);
}

static void gaussian_densities(const fg_gaussians *shared, int64_t n_steps) {
    const fg_gaussians job = *shared;
    const int n_used = doubles_in_use(job.n_states);
#define DENSITIES(n_vectors, is_full) \
    for (int64_t step = first; step < last; step++) densities_in_vectors(&job, step, k, is_full, n_vectors)
#define DIAGONAL(n_vectors) DENSITIES(n_vectors, 0)
#define FULL(n_vectors) DENSITIES(n_vectors, 1)
    for (int64_t first = 0; first < n_steps; first += GAUSSIAN_RUN) {
        const int64_t last = first + GAUSSIAN_RUN < n_steps ? first + GAUSSIAN_RUN : n_steps;
        if (job.is_full)
            IN_VECTORS(n_used, FULL);
        else
            IN_VECTORS(n_used, DIAGONAL);
        for (int k = n_used; k < job.width; k += DVEC_LANES)
            for (int64_t step = first; step < last; step++)
                dvec_store(job.table + step * job.width + k, DVEC_ZERO);
    }
}

/* Those of feature d with itself, if e is d; and otherwise only its products with feature e. */
FG_INLINE void moments_in_vectors(const fg_gaussians *job, int64_t first, int64_t last, int64_t d, int64_t e,
                                  int is_own, int k, int n_vectors) {
    const int64_t n = job->n_features, width = job->width, cell = job->is_full ? d * (d + 1) / 2 + e : d;
    dvec sizes[4], sums[4], products[4];
    for (int v = 0; v < n_vectors; v++) sizes[v] = sums[v] = products[v] = DVEC_ZERO;
    for (int64_t step = first; step < last; step++) {
        const double value = job->values[step * n + d], other = job->values[step * n + e];
        if (is_own && value != value) continue;
        for (int v = 0, at = k; v < n_vectors; v++, at += DVEC_LANES) {
            const dvec share = dvec_load(job->table + step * width + at),
                       gap = dvec_sub(dvec_splat(value), dvec_load(job->means + d * width + at));
            const dvec part = dvec_mul(share, gap);
            sizes[v] = dvec_add(sizes[v], share), sums[v] = dvec_add(sums[v], part);
            products[v] =
                dvec_add(products[v],
                         dvec_mul(part, dvec_sub(dvec_splat(other), dvec_load(job->means + e * width + at))));
        }
    }
    for (int v = 0, at = k; v < n_vectors; v++, at += DVEC_LANES) {
        if (is_own)
            dvec_add_to(job->moments + d * width + at, sizes[v]),
                dvec_add_to(job->moments + (n + d) * width + at, sums[v]);
        dvec_add_to(job->moments + (2 * n + cell) * width + at, products[v]);
    }
}

static void gaussian_moments(const fg_gaussians *shared, int64_t n_steps) {
    const fg_gaussians job = *shared;
    const int n_used = doubles_in_use(job.n_states);
#define OWN_MOMENTS(n_vectors) moments_in_vectors(&job, first, last, d, d, 1, k, n_vectors)
#define PRODUCTS(n_vectors) moments_in_vectors(&job, first, last, d, e, 0, k, n_vectors)
    FG_FLUSH_DENORMALS_BEGIN
    for (int64_t first = 0; first < n_steps; first += GAUSSIAN_RUN) {
        const int64_t last = first + GAUSSIAN_RUN < n_steps ? first + GAUSSIAN_RUN : n_steps;
        for (int64_t d = 0; d < job.n_features; d++) {
            IN_VECTORS(n_used, OWN_MOMENTS);
            for (int64_t e = 0; job.is_full && e < d; e++) IN_VECTORS(n_used, PRODUCTS);
        }
    }
    FG_FLUSH_DENORMALS_END
}
