/* Collapsed Gibbs sampling of an HMM's states, token by token.

   A token between the states a, b and c, d is in the n-grams (a, b, k), (b, k, c) and (k, c, d);
   order 1 has the first two, without their oldest state. With those out of the counts, state k has
   the probability of adding them back one after another, each as

       (n-gram's count + its prior) / (context's count + the priors' sum),

   times the same for the emission. The first context does not depend on k, so it stays counted and
   its denominator drops out. Two of the others can be the same only where b = c, and k is a or b;
   the later one then finds the earlier one already counted.

   The next token leaves out the same n-grams but the first, and one more. So a step of the sweep
   counts one n-gram and takes out one, whatever the order. */

/* Up to four small fractions are multiplied; this keeps their product a normal float. */
#define WEIGHT_SCALE 0x1p60f

/* A token with this many allowed states, or fewer, weighs them one by one. */
#define FEW_STATES 4

#define NO_STATE (-1) /* past the end of the sequence */

typedef struct {
    int64_t a, b, c, d;
    const int32_t *emissions;
    const float *emission_priors;
} hmm_token;

FG_INLINE int64_t ngram_row(const fg_hmm_tokens *hmm, int64_t older, int64_t newer, int order) {
    return ((order == 2 ? older * (hmm->n_states + 1) : 0) + newer) * hmm->width;
}

FG_INLINE int64_t context_row(const fg_hmm_tokens *hmm, int64_t state, int order) {
    return order == 2 ? state * hmm->width : 0;
}

FG_INLINE void count_ngram(const fg_hmm_tokens *hmm, int64_t x, int64_t y, int64_t z, int change, int order) {
    hmm->by_last[ngram_row(hmm, x, y, order) + z] += change;
    if (y < hmm->n_states) hmm->by_middle[ngram_row(hmm, x, z, order) + y] += change;
    if (order == 2 && x < hmm->n_states) hmm->by_first[ngram_row(hmm, y, z, order) + x] += change;
}

FG_INLINE void count_context(const fg_hmm_tokens *hmm, int64_t x, int64_t y, int change, int order) {
    hmm->contexts_by_last[context_row(hmm, x, order) + y] += change;
    if (order == 2 && x < hmm->n_states) hmm->contexts_by_first[context_row(hmm, y, order) + x] += change;
}

/* Takes out the n-gram that ends at position t, with its context, unless that is the start's. */
FG_INLINE void take_ngram(const fg_hmm_tokens *hmm, const uint16_t *states, int64_t t, int order) {
    int64_t x = t >= 2 ? states[t - 2] : hmm->n_states, y = t >= 1 ? states[t - 1] : hmm->n_states;
    count_ngram(hmm, x, y, states[t], -1, order);
    if (t) count_context(hmm, x, y, -1, order);
}

FG_INLINE float weigh_state(const fg_hmm_tokens *hmm, const hmm_token *token, int64_t k, int order) {
    const int64_t a = token->a, b = token->b, c = token->c, d = token->d, width = hmm->width;
    float weight =
        ((float)hmm->by_last[ngram_row(hmm, a, b, order) + k] + hmm->prior_by_last[b * width + k]) *
        WEIGHT_SCALE;
    weight *= ((float)token->emissions[k] + token->emission_priors[k]) /
              ((float)hmm->totals[k] + hmm->total_priors[k]);
    if (c == NO_STATE) return weight;

    const int all_alike = (b == k) & (k == c);
    int32_t count = hmm->by_middle[ngram_row(hmm, b, c, order) + k] + (all_alike & (order == 1 || a == b));
    int32_t total = hmm->contexts_by_last[context_row(hmm, b, order) + k];
    weight *= ((float)count + hmm->prior_by_middle[c * width + k]) / ((float)total + hmm->context_priors[k]);
    if (d == NO_STATE) return weight;

    count = hmm->by_first[ngram_row(hmm, c, d, order) + k] + ((k == a) & (c == b) & (d == k)) +
            (all_alike & (d == c));
    total = hmm->contexts_by_first[context_row(hmm, c, order) + k] + all_alike;
    return weight *
           (((float)count + hmm->prior_by_last[c * width + d]) / ((float)total + hmm->context_priors[c]));
}

FG_INLINE vec smoothed(const int32_t *counts, vec priors) { return vec_add(vec_load_wide(counts), priors); }

/* weigh_state for every state, but as if no two n-grams were the same. */
FG_INLINE void weigh_states(const fg_hmm_tokens *hmm, const hmm_token *token, int order) {
    const int64_t a = token->a, b = token->b, c = token->c, d = token->d, width = hmm->width;
    for (int k = 0; k < width; k += FG_LANES) {
        vec weights = smoothed(hmm->by_last + ngram_row(hmm, a, b, order) + k,
                               vec_load(hmm->prior_by_last + b * width + k));
        weights = vec_mul(vec_mul(weights, vec_splat(WEIGHT_SCALE)),
                          vec_div(smoothed(token->emissions + k, vec_load(token->emission_priors + k)),
                                  smoothed(hmm->totals + k, vec_load(hmm->total_priors + k))));
        if (c != NO_STATE)
            weights =
                vec_mul(weights, vec_div(smoothed(hmm->by_middle + ngram_row(hmm, b, c, order) + k,
                                                  vec_load(hmm->prior_by_middle + c * width + k)),
                                         smoothed(hmm->contexts_by_last + context_row(hmm, b, order) + k,
                                                  vec_load(hmm->context_priors + k))));
        if (d != NO_STATE)
            weights =
                vec_mul(weights, vec_div(smoothed(hmm->by_first + ngram_row(hmm, c, d, order) + k,
                                                  vec_splat(hmm->prior_by_last[c * width + d])),
                                         smoothed(hmm->contexts_by_first + context_row(hmm, c, order) + k,
                                                  vec_splat(hmm->context_priors[c]))));
        vec_store(hmm->weights + k, weights);
    }
}

/* Only weights that all underflow could lead to a state that is ruled out; the token then stays put. */
FG_INLINE int draw_state(const fg_hmm_tokens *hmm, const hmm_token *token, const uint16_t *allowed,
                         int n_allowed, int old, uint64_t bits, int order) {
    const int is_few = n_allowed <= FEW_STATES, width = is_few ? FG_LANES : hmm->width;
    float *weights = hmm->weights;
    if (is_few) {
        vec_store(weights, vec_splat(0));
        for (int n = 0; n < n_allowed; n++) weights[n] = weigh_state(hmm, token, allowed[n], order);
    } else {
        weigh_states(hmm, token, order);
        if (token->b == token->c) {
            weights[token->b] = weigh_state(hmm, token, token->b, order);
            if (order == 2 && token->a < hmm->n_states)
                weights[token->a] = weigh_state(hmm, token, token->a, order);
        }
    }
    if (hmm->inverse_temperature != 1) temper(weights, width, hmm->inverse_temperature);
    int place = draw_weighted(weights, width / FG_LANES, bits);
    if (is_few) return place < n_allowed ? allowed[place] : old;
    return FG_RARELY(token->emission_priors[place] == 0) ? old : place;
}

FG_INLINE void sample_sequence(const fg_hmm_tokens *hmm, int64_t sequence, int order) {
    const int64_t start = hmm->offsets[sequence], length = hmm->offsets[sequence + 1] - start,
                  width = hmm->width;
    const int32_t *words = hmm->words + start;
    uint16_t *states = hmm->states + start;
    uint64_t stream = fg_stream(hmm->key, (uint64_t)sequence);
    hmm_token token = {.a = hmm->n_states, .b = hmm->n_states};
    for (int64_t t = 0; t < order && t < length; t++) take_ngram(hmm, states, t, order);

    for (int64_t t = 0; t < length; t++) {
        if (t + order < length) take_ngram(hmm, states, t + order, order);
        for (int k = 0; k < width; k += FG_LANES)
            FG_PREFETCH(hmm->emissions + words[t + FG_LOOK_AHEAD / 2] * width + k);
        const int64_t *set = hmm->set_starts + hmm->token_sets[start + t];
        int state = states[t], n_allowed = (int)(set[1] - set[0]);
        if (n_allowed > 1) {
            int32_t *emissions = hmm->emissions + words[t] * width;
            emissions[state]--;
            hmm->totals[state]--;
            token.c = t + 1 < length ? states[t + 1] : NO_STATE;
            token.d = order == 2 && t + 2 < length ? states[t + 2] : NO_STATE;
            token.emissions = emissions;
            token.emission_priors = hmm->emission_priors + hmm->emission_prior_rows[words[t]] * width;
            state =
                draw_state(hmm, &token, hmm->set_states + set[0], n_allowed, state, fg_next(&stream), order);
            states[t] = (uint16_t)state;
            emissions[state]++;
            hmm->totals[state]++;
        }
        count_ngram(hmm, token.a, token.b, state, 1, order);
        if (t + 1 < length) count_context(hmm, token.b, state, 1, order);
        token.a = token.b;
        token.b = state;
    }
}

static void hmm_sample_tokens(const fg_hmm_tokens *shared) {
    const fg_hmm_tokens hmm = *shared; /* which the compiler then knows that no count overwrites */
    FG_FLUSH_DENORMALS_BEGIN
    for (int64_t sequence = 0; sequence < hmm.n_sequences; sequence++)
        hmm.order == 2 ? sample_sequence(&hmm, sequence, 2) : sample_sequence(&hmm, sequence, 1);
    FG_FLUSH_DENORMALS_END
}
