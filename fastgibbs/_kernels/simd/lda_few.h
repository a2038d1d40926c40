/* The LDA kernel for few topics: every row is dense, and every token weighs every topic.
   It is also the only kernel that can temper, as a power of the weights has no sparse form. */

FG_INLINE void few_take(const fg_lda_round *round, lda_task *task, int width) {
    int64_t token = task->token;
    if (token == task->segment_end) {
        int32_t word = round->segment_words[++task->segment];
        load_word(round, task, word, round->word_rows.cells + (int64_t)word * width, width);
    }
    int32_t topic = round->topics[token];
    task->doc_counts = round->doc_rows.cells + (int64_t)round->docs[token] * width;
    task->doc_counts[topic]--;
    count_word(task, topic, -1);
#if PF
    const int32_t *ahead = round->doc_rows.cells + (int64_t)round->docs[token + PF] * width;
    for (int k = 0; k < width; k += FG_LANES) FG_PREFETCH(ahead + k);
#endif
}

FG_INLINE void few_weigh(const fg_lda_round *round, lda_task *task, int width, int tempered) {
    const int32_t *counts = task->doc_counts;
    const float *prior = round->doc_prior, *factors = task->factors;
    float *sums = task->sums;
    if (tempered) {
        for (int k = 0; k < width; k += FG_LANES) vec_store(sums + k, topic_weights(counts, prior, factors, k));
        temper(sums, width, round->inverse_temperature);
    }
    vec sum = tempered ? vec_load(sums) : topic_weights(counts, prior, factors, 0);
    vec_store(sums, sum);
    for (int k = FG_LANES; k < width; k += FG_LANES) {
        sum = vec_add(sum, tempered ? vec_load(sums + k) : topic_weights(counts, prior, factors, k));
        vec_store(sums + k, sum);
    }
    choose_lane(task, sum);
}

FG_INLINE void few_search(const fg_lda_round *round, lda_task *task, int width) {
    int row = draw_down_lane(task->sums + task->lane, width / FG_LANES, fg_fraction(task->bits >> 40));
    choose_topic(round, task, row * FG_LANES + task->lane);
}

FG_INLINE void few_put(const fg_lda_round *round, lda_task *task) {
    int32_t topic = task->topic;
    round->topics[task->token++] = (uint16_t)topic;
    task->doc_counts[topic]++;
    count_word(task, topic, 1);
}
