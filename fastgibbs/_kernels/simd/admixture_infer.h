/* A document's own weights under fixed word weights: the fixed point of mean field, or of EM. */

/* exp(digamma(x)) = exp(digamma(x + 3)) * exp(-1 / x - 1 / (x + 1) - 1 / (x + 2)). These are the first
   factor, to 2e-5, and the log to base 2 of the second. */
FG_INLINE float digamma_factor(float x) {
    const float u = x + 2.5f, r = 1 / u;
    return u + r * (1.f / 24 - r * r * (37.f / 5760));
}

FG_INLINE float digamma_power(float x) {
    return -1.44269504f * (x * (3 * x + 6) + 2) / (x * (x + 1) * (x + 2));
}

/* weights ∝ exp(digamma(expected + prior)), or for a point estimate expected + prior. */
static void update_weights(const fg_admixture *job, const double *expected, const float *prior,
                           float *weights) {
    const int n_topics = job->n_topics, width = job->width;
    for (int k = 0; k < n_topics; k++) weights[k] = (float)expected[k] + prior[k];
    const float peak = largest_weight(weights, width) + 1e-37f;
    if (job->is_mean_field) {
        const float scale = 1 / digamma_factor(peak), power = digamma_power(peak);
        for (int k = 0; k < width; k++)
            weights[k] = scale * digamma_factor(weights[k]) * exp2_series(digamma_power(weights[k]) - power);
    } else {
        for (int k = 0; k < width; k++) weights[k] /= peak;
    }
    finish_weights(weights, job);
}

/* Goes on from `expected`, the counts under `weights`, until a pass moves few tokens. */
static void settle(const fg_admixture *job, const fg_side *docs, const fg_side *words, int64_t doc,
                   float *weights, double *expected, const admixture_scratch *scratch) {
    const int n_topics = job->n_topics;
    const double enough = job->tolerance * sum_doubles(expected, n_topics);
    double *moved = scratch->earlier;
    for (int pass = 1; pass < job->max_passes; pass++) {
        memcpy(moved, expected, n_topics * sizeof(double));
        update_weights(job, expected, scratch->prior, weights);
        expect(job, docs, words, doc, weights, expected, scratch, 0);
        for (int k = 0; k < n_topics; k++) moved[k] = fabs(moved[k] - expected[k]);
        if (sum_doubles(moved, n_topics) <= enough) break;
    }
}

/* The document's part of mean field's bound, less a constant, where its tokens follow these weights and
   its mixture is the best for them. It holds for any weights, so theirs need not be precise. */
static double bound(const fg_admixture *job, const fg_side *docs, const fg_side *words, int64_t doc,
                    const float *weights, double *expected, const admixture_scratch *scratch) {
    const int n_topics = job->n_topics;
    const double log_weight = expect(job, docs, words, doc, weights, expected, scratch, WANTS_LOG),
                 *prior = job->prior;
    double *terms = scratch->terms;
    for (int k = 0; k < n_topics; k++)
        terms[k] = gammaln_series(expected[k] + prior[k]) - expected[k] * log_series(weights[k]);
    return log_weight + sum_doubles(terms, n_topics);
}

/* Each document starts afresh from even weights, or it would stay with the topics that it took while they
   were still noise. With `keeps_better`, one that ends below its loaded weights goes on from those instead,
   so that the bound never falls. */
static void admixture_infer(const fg_admixture *job, const fg_side *docs, const fg_side *words,
                            int keeps_better, double *counts, int64_t first, int64_t last, char *memory) {
    FG_FLUSH_DENORMALS_BEGIN
    const int n_topics = job->n_topics, width = job->width;
    const admixture_scratch scratch = carve_scratch(memory, width);
    for (int k = 0; k < n_topics; k++) scratch.prior[k] = (float)job->prior[k];
    for (int64_t doc = first; doc < last; doc++) {
        float *loaded = docs->weights + doc * width, *fresh = scratch.weights;
        double *expected = counts + doc * n_topics;
        for (int k = 0; k < width; k++) fresh[k] = k < n_topics;
        expect(job, docs, words, doc, fresh, expected, &scratch, IS_COLD);
        settle(job, docs, words, doc, fresh, expected, &scratch);
        if (keeps_better && bound(job, docs, words, doc, fresh, expected, &scratch) <
                                bound(job, docs, words, doc, loaded, scratch.expected, &scratch)) {
            memcpy(expected, scratch.expected, n_topics * sizeof(double));
            settle(job, docs, words, doc, loaded, expected, &scratch);
        } else {
            memcpy(loaded, fresh, width * sizeof(float));
        }
    }
    FG_FLUSH_DENORMALS_END
}
