/* Collapsed Gibbs sampling of one topic for each document. With the document out of the counts,

       p(z = k | rest)  ∝  (documents[k] + alpha[k]) * the product over its tokens of
                           (n[k, w] + beta[k, w] + its earlier tokens of w) / (n[k] + B[k] + its earlier
   tokens) */

/* This many factors cannot take a double out of range, under any allowed prior. */
#define FACTORS_IN_PRODUCT 6

FG_INLINE void count_document(const fg_unigram_mixture *job, int64_t doc, int sign) {
    const int topic = job->topics[doc];
    job->documents[topic] += sign;
    for (int64_t entry = job->offsets[doc]; entry < job->offsets[doc + 1]; entry++) {
        job->word_counts[(int64_t)job->words[entry] * job->n_topics + topic] += sign * job->counts[entry];
        job->totals[topic] += sign * job->counts[entry];
    }
}

FG_INLINE void take_logs(int n_topics, double *logs, double *above, double *below) {
    for (int k = 0; k < n_topics; k++) {
        logs[k] += log_series(above[k] / below[k]);
        above[k] = below[k] = 1;
    }
}

static void weigh_memberships(const fg_unigram_mixture *job, int64_t doc, double *logs, double *above,
                              double *below) {
    const int n_topics = job->n_topics;
    const double *totals = job->totals, *total_priors = job->total_priors;
    for (int k = 0; k < n_topics; k++)
        logs[k] = 0, above[k] = job->documents[k] + job->doc_prior[k], below[k] = 1;
    if (job->evidence) memcpy(logs, job->evidence + doc * n_topics, n_topics * sizeof(double));
    int64_t n_earlier = 0;
    for (int64_t entry = job->offsets[doc]; entry < job->offsets[doc + 1]; entry++) {
        const int64_t word = job->words[entry];
        const int32_t *counts = job->word_counts + word * n_topics;
        const double *prior = job->word_priors + (int64_t)job->word_prior_rows[word] * n_topics;
        for (int32_t repeat = 0; repeat < job->counts[entry]; repeat++) {
            for (int k = 0; k < n_topics; k++) above[k] *= (counts[k] + repeat) + prior[k];
            for (int k = 0; k < n_topics; k++) below[k] *= (totals[k] + (double)n_earlier) + total_priors[k];
            if (++n_earlier % FACTORS_IN_PRODUCT == 0) take_logs(n_topics, logs, above, below);
        }
    }
    take_logs(n_topics, logs, above, below);
}

static void unigram_mixture_sample(const fg_unigram_mixture *job, const int64_t *docs, int64_t n_docs) {
    const int n_topics = job->n_topics;
    double *logs = job->scratch;
    for (int64_t i = 0; i < n_docs; i++) {
        const int64_t doc = docs[i];
        count_document(job, doc, -1);
        weigh_memberships(job, doc, logs, logs + n_topics, logs + 2 * n_topics);
        double peak = logs[0], total = 0;
        for (int k = 1; k < n_topics; k++) peak = logs[k] > peak ? logs[k] : peak;
        for (int k = 0; k < n_topics; k++) {
            const double power = (logs[k] - peak) * job->inverse_temperature;
            logs[k] = total += power > -40 ? exp(power) : 0; /* less would be lost in the sum */
        }
        uint64_t stream = fg_stream(job->key, doc);
        const double point = fg_uniform(&stream) * total;
        int topic = 0;
        while (topic < n_topics - 1 && logs[topic] < point) topic++;
        job->topics[doc] = (uint16_t)topic;
        count_document(job, doc, 1);
    }
}
