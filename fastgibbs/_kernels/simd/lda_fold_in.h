/* The topics of a new document's tokens under fixed topics, by the zero-order collapsed
   variational update (Asuncion et al. 2009):

       share[w, k]  ∝  p(w | k) * (expected[k] - share[w, k] + alpha[k])

   It is the Gibbs conditional with expected counts in place of sampled ones. A weight below 1 leaves out
   only itself. */

FG_INLINE void fold_in_type(const fg_lda_document *doc, int32_t type, float *expected, float *recount) {
    const int width = doc->width;
    const float *word = doc->word_topics + (int64_t)doc->words[type] * width, *prior = doc->doc_prior;
    float *share = doc->shares + (int64_t)type * width;
    const vec zero = vec_splat(0), count = vec_splat(doc->counts[type]);
    const vec own = vec_min(count, vec_splat(1));

    vec total = zero;
    for (int k = 0; k < width; k += FG_LANES) {
        vec old = vec_load(share + k), all = vec_load(expected + k);
        vec others = vec_max(vec_sub(all, vec_mul(own, old)), zero); /* rounding may take it below zero */
        vec weight = vec_mul(vec_load(word + k), vec_add(others, vec_load(prior + k)));
        vec_store(expected + k, vec_sub(all, vec_mul(count, old)));
        vec_store(share + k, weight);
        total = vec_add(total, weight);
    }
    const vec scale = vec_splat(1 / vec_first(vec_last(vec_scan(total))));
    for (int k = 0; k < width; k += FG_LANES) {
        vec new_share = vec_mul(vec_load(share + k), scale), tokens = vec_mul(count, new_share);
        vec_store(share + k, new_share);
        vec_store(expected + k, vec_add(vec_load(expected + k), tokens));
        vec_store(recount + k, vec_add(vec_load(recount + k), tokens));
    }
}

static void lda_fold_in(const fg_lda_document *doc) {
    const int width = doc->width;
    const size_t row_bytes = width * sizeof(float);
    float *settled = doc->expected, *running = settled + width, *recount = running + width;
    memset(doc->shares, 0, doc->n_types * row_bytes);
    memset(settled, 0, 3 * row_bytes);

    float n_tokens = 0;
    for (int32_t type = 0; type < doc->n_types; type++) n_tokens += doc->counts[type];

    for (int pass = 0; pass < doc->max_passes; pass++) {
        for (int32_t type = 0; type < doc->n_types; type++) {
            /* The first pass weighs each word alone, so that early words do not claim the document. */
            if (pass == 0) memset(running, 0, row_bytes);
            fold_in_type(doc, type, running, recount);
        }
        /* Each pass starts from a fresh sum, so rounding errors do not build up. */
        vec moved = vec_splat(0);
        for (int k = 0; k < width; k += FG_LANES) {
            vec now = vec_load(recount + k), before = vec_load(settled + k);
            moved = vec_add(moved, vec_max(vec_sub(now, before), vec_sub(before, now)));
            vec_store(settled + k, now);
            vec_store(running + k, now);
            vec_store(recount + k, vec_splat(0));
        }
        if (vec_first(vec_last(vec_scan(moved))) <= doc->tolerance * n_tokens) break;
    }
}
