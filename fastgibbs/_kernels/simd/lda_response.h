/* Supervision, as a Metropolis-Hastings step after either kernel's draw.

   LDA's conditional proposes the topic, and does not depend on the token's old one. So the proposal is
   kept with probability min(1, p(response | new) / p(response | old)). A token moves the scores by one part
   in the document's length, so nearly all are kept, and the cost does not grow with the topics. */
#ifndef FG_LDA_RESPONSE_H
#define FG_LDA_RESPONSE_H

#include "lda_task.h"

FG_INLINE float positive_uniform(lda_task *task) { return fg_fraction(fg_next(&task->stream)) + 0x1p-25f; }

/* The score is the residual, in units such that log2 p(response) = -score^2 + a constant. */
FG_INLINE void respond_with_number(const fg_lda_round *round, lda_task *task) {
    const fg_responses *responses = round->responses;
    const int32_t doc = round->token_items[task->token], old = round->topics[task->token];
    const float score = responses->scores[doc];
    const float move = (responses->coefs[task->topic] - responses->coefs[old]) * responses->steps[doc];
    if (FG_RARELY(-move * (score + score + move) < log2_series(positive_uniform(task))))
        task->topic = old;
    else
        responses->scores[doc] = score + move;
}

typedef struct {
    const float *scores, *gained, *lost;
    float step;
} class_move;

FG_INLINE vec coef_changes(class_move move, int k) {
    return vec_sub(vec_load(move.gained + k), vec_load(move.lost + k));
}

FG_INLINE vec moved_scores(class_move move, int k) {
    return vec_add(vec_load(move.scores + k), vec_mul(coef_changes(move, k), vec_splat(move.step)));
}

/* -log2 p(label). The scores are logits in bits. Those of the padding are far below any other. */
FG_INLINE float class_loss(class_move move, int32_t label, int width) {
    const vec own = vec_splat(move.scores[label] + (move.gained[label] - move.lost[label]) * move.step);
    vec peaks = vec_splat(0), sums = vec_splat(0);
    for (int k = 0; k < width; k += FG_LANES) peaks = vec_max(vec_sub(moved_scores(move, k), own), peaks);
    const float peak = vec_peak(peaks);
    for (int k = 0; k < width; k += FG_LANES) {
        float terms[FG_LANES];
        vec_store(terms, vec_sub(vec_sub(moved_scores(move, k), own), vec_splat(peak)));
        for (int lane = 0; lane < FG_LANES; lane++) terms[lane] = exp2_series(terms[lane]);
        sums = vec_add(sums, vec_load(terms));
    }
    return peak + log2_series(vec_sum(sums));
}

/* The loss rises by no more than any class gains on the label, and 2^-rise >= 1 - rise * log 2. */
FG_INLINE float least_chance_to_keep(class_move move, int32_t label, int width) {
    vec peaks = vec_splat(0);
    for (int k = 0; k < width; k += FG_LANES) peaks = vec_max(coef_changes(move, k), peaks);
    return 1 - (vec_peak(peaks) - (move.gained[label] - move.lost[label])) * (move.step * 0.693147181f);
}

static void respond_with_class(const fg_lda_round *round, lda_task *task) {
    const fg_responses *responses = round->responses;
    const int32_t doc = round->token_items[task->token], old = round->topics[task->token];
    const int64_t width = responses->width;
    float *scores = responses->scores + doc * width;
    const class_move move = {scores, responses->coefs + task->topic * width, responses->coefs + old * width,
                             responses->steps[doc]};
    if (move.step == 0) return;
    const int32_t label = responses->labels[doc];
    const float uniform = positive_uniform(task);
    if (FG_RARELY(uniform > least_chance_to_keep(move, label, width))) {
        const float old_loss = class_loss((class_move){scores, move.lost, move.lost, 0}, label, width);
        if (old_loss - class_loss(move, label, width) < log2_series(uniform)) {
            task->topic = old;
            return;
        }
    }
    for (int k = 0; k < width; k += FG_LANES) vec_store(scores + k, moved_scores(move, k));
}

/* A drawn topic below this number is the token's at once. */
FG_INLINE int64_t first_to_review(const fg_lda_round *round) {
    return round->has_closed || round->responses ? 0 : round->n_topics;
}

/* Keeps task->topic, or puts the token's old one back. */
FG_OUT_OF_LINE void review_draw(const fg_lda_round *round, lda_task *task) {
    const int32_t old = round->topics[task->token];
    /* Only weights that all underflow could lead into the padding. */
    if (task->topic >= round->n_topics || round->doc_prior[old] == 0) task->topic = old;
    if (!round->responses) return;
    const int64_t width = round->responses->width;
    if (width == 1) {
        respond_with_number(round, task);
        return;
    }
    const float *ahead = round->responses->scores + round->token_items[task->token + 1] * width;
    FG_PREFETCH(ahead);
    FG_PREFETCH_AHEAD(ahead, 64);
    if (task->topic != old) respond_with_class(round, task);
}

#endif
