/* Both directions of each sentence pair, and what they agree on. */
#include "align_chain.h"

FG_INLINE int64_t whole_vectors(int64_t n) { return (n + FG_LANES - 1) / FG_LANES * FG_LANES; }

static size_t align_scratch_floats(int64_t n_sources, int64_t n_targets) {
    const int64_t lengths[2] = {n_sources, n_targets};
    size_t n_floats = 0;
    for (int way = 0; way < 2; way++) {
        const int64_t width = whole_vectors(lengths[way] + 1), n_emitted = lengths[!way];
        n_floats += 2 * n_emitted * width + whole_vectors(n_emitted) + chain_scratch_floats(width, n_emitted);
    }
    return n_floats;
}

/* Lays out a direction's rows from `scratch` on, with no emissions yet. Returns the scratch after them. */
FG_INLINE float *lay_out(chain *c, const fg_alignment *job, int way, int64_t pair, float *scratch) {
    const fg_direction *given = &job->directions[way], *emitted = &job->directions[!way];
    c->n_given = (int)(given->offsets[pair + 1] - given->offsets[pair]);
    c->n_emitted = (int)(emitted->offsets[pair + 1] - emitted->offsets[pair]);
    c->width = (int)whole_vectors(c->n_given + 1);
    c->emissions = scratch;
    c->links = c->emissions + (size_t)c->n_emitted * c->width;
    c->nulls = c->links + (size_t)c->n_emitted * c->width;
    const int32_t *words = emitted->words + emitted->offsets[pair];
    for (int j = 0; j < c->n_emitted; j++) {
        float *row = c->emissions + (size_t)j * c->width;
        vec_store(row + c->width - FG_LANES, vec_splat(0));
        row[0] = 0;
        c->nulls[j] = given->nulls[words[j]];
    }
    return c->nulls + whole_vectors(c->n_emitted);
}

FG_INLINE void load_emissions(const chain chains[2], const fg_alignment *job, int64_t pair,
                              const float *cells, float *source_factors) {
    const fg_direction *source = &job->directions[0], *target = &job->directions[1];
    const int n_sources = chains[0].n_given, n_targets = chains[1].n_given;
    const size_t stride = chains[1].width;
    for (int i = 0; i < n_sources; i++)
        source_factors[i] = source->factors[source->words[source->offsets[pair] + i]];
    for (int j = 0; j < n_targets; j++, cells += n_sources) {
        const float factor = target->factors[target->words[target->offsets[pair] + j]];
        float *forward = chains[0].emissions + (size_t)j * chains[0].width + 1;
        float *reverse = chains[1].emissions + j + 1;
        for (int i = 0; i < n_sources; i++) {
            const float weight = cells[i];
            forward[i] = weight * source_factors[i];
            reverse[i * stride] = weight * factor;
        }
    }
}

/* The product of both posteriors, or their mean with that `share` for `columns`, in a row for each token that
 * `rows` emits. */
FG_INLINE void store_links(const chain *rows, const chain *columns, int multiplies, float share,
                           float *cells) {
    const size_t stride = columns->width;
    for (int j = 0; j < rows->n_emitted; j++, cells += rows->n_given) {
        const float *along = rows->links + (size_t)j * rows->width + 1, *across = columns->links + j + 1;
        for (int i = 0; i < rows->n_given; i++) {
            const float mean = along[i] * (1 - share) + across[i * stride] * share;
            cells[i] = multiplies ? along[i] * across[i * stride] : mean < 1 ? mean : 1;
        }
    }
}

static double link_chain(const chain *c, const fg_alignment *job, jump_model *model, float *scratch) {
    if (!job->uses_jumps) return link_without_jumps(c, job->null_probability);
    if (c->width == FG_LANES) return link_with_jumps(c, FG_LANES, job->null_probability, model, scratch);
    if (c->width == 2 * FG_LANES)
        return link_with_jumps(c, 2 * FG_LANES, job->null_probability, model, scratch);
    return link_with_jumps(c, c->width, job->null_probability, model, scratch);
}

/* The far jumps are what the near ones leave of all. */
FG_INLINE void add_jump_counts(const jump_model *model, const fg_direction *direction) {
    double *taken = direction->jump_counts, *offered = taken + FG_JUMP_KINDS;
    taken[N_NEAR] += vec_first(vec_total(model->taken[N_NEAR]));
    offered[N_NEAR] += vec_first(vec_total(model->offered[N_NEAR]));
    for (int d = 0; d < N_NEAR; d++) {
        const double count = (double)vec_first(vec_total(model->taken[d])) * direction->jumps[d];
        const double rate = vec_first(vec_total(model->offered[d]));
        taken[d] += count, taken[N_NEAR] -= count;
        offered[d] += rate, offered[N_NEAR] -= rate;
    }
}

static void align_pairs(const fg_alignment *job, int64_t first, int64_t last, float *scratch) {
    FG_FLUSH_DENORMALS_BEGIN
    jump_model models[2];
    memset(models, 0, sizeof models);
    for (int way = 0; way < 2; way++) {
        const float *jumps = job->directions[way].jumps;
        models[way].far = jumps[N_NEAR];
        for (int d = 0; d < N_NEAR; d++) models[way].near[d] = jumps[d] - jumps[N_NEAR];
    }
    float *cells = job->cells;
    for (int64_t pair = first; pair < last; pair++) {
        chain chains[2];
        float *spare = lay_out(&chains[1], job, 1, pair, lay_out(&chains[0], job, 0, pair, scratch));
        job->log_weights[2 * pair] = job->log_weights[2 * pair + 1] = 0;
        if (!chains[0].n_given) continue;
        load_emissions(chains, job, pair, cells, spare);
        for (int way = 0; way < 2; way++)
            job->log_weights[2 * pair + way] = link_chain(&chains[way], job, &models[way], spare);
        if (job->is_training)
            store_links(&chains[0], &chains[1], 1, 0, cells);
        else
            store_links(&chains[1], &chains[0], 0, job->forward_share, cells);
        cells += (size_t)chains[0].n_given * chains[0].n_emitted;
    }
    for (int way = 0; way < 2; way++) add_jump_counts(&models[way], &job->directions[way]);
    FG_FLUSH_DENORMALS_END
}
