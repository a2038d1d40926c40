/* One direction of one sentence pair: the posterior of each emitted token's link to a given one.

   Slot 0 is the start, and slot i the given token i - 1. A step stays in its slot with the null
   probability, and emits from the null word; or it jumps to a given token and emits from that
   (Och and Ney 2003). A jump of d has the weight far + near[d], and near is 0 past FG_LONGEST_JUMP,
   so a step costs one sum and a short convolution, not the square of the length. */

typedef struct {
    int n_given, n_emitted;
    int width;        /* of a row: the slots, up to a whole vector */
    float *emissions; /* (n_emitted, width), 0 in slots with no token */
    float *links;     /* (n_emitted, width), written: the posteriors */
    float *nulls;     /* (n_emitted) the null word's emissions */
} chain;

#define N_NEAR (2 * FG_LONGEST_JUMP + 1)

typedef struct {
    float far, near[N_NEAR];
    /* For each near jump, then for all jumps together; each lane has a part of the sum. */
    vec taken[N_NEAR + 1];   /* expected counts; a near one's is still to be multiplied by its weight */
    vec offered[N_NEAR + 1]; /* over the departures: such jumps that were open / the weight of all open */
} jump_model;

/* The log of a product of floats, with one logarithm for many of them. */
typedef struct {
    double product, log;
} log_product;

FG_INLINE void log_multiply(log_product *total, float factor) {
    total->product *= factor;
    if (FG_RARELY(total->product < 1e-250 || total->product > 1e250))
        *total = (log_product){1, total->log + log(total->product)};
}

FG_INLINE double log_of(log_product total) { return total.log + log(total.product); }

/* In every lane. */
FG_INLINE vec vec_total(vec a) { return vec_last(vec_scan(a)); }

/* The sum over d of near[d] * row[sign * d]. Three partial sums shorten the chain of additions.
   With `tallies`, it also adds factor * row[sign * d] to each. */
FG_INLINE vec convolve(const float *row, const float *near, int sign, vec *tallies, vec factor) {
    vec parts[3];
    FG_UNROLL
    for (int k = 0; k < N_NEAR; k++) {
        vec shifted = vec_load(row + sign * (k - FG_LONGEST_JUMP));
        VEC_KEEP_IN_REGISTER(shifted);
        const vec term = vec_mul(shifted, vec_splat(near[k]));
        parts[k % 3] = k < 3 ? term : vec_add(parts[k % 3], term);
        if (tallies) tallies[k] = vec_add(tallies[k], vec_mul(factor, shifted));
    }
    return vec_add(vec_add(parts[0], parts[1]), parts[2]);
}

FG_INLINE size_t chain_scratch_floats(int64_t width, int64_t n_emitted) {
    return (n_emitted + 7) * width + 3 * FG_LANES + n_emitted;
}

/* IBM Model 1, in which every given token is as likely. Returns the log of the sentence's weight. */
FG_INLINE double link_without_jumps(const chain *c, float null_probability) {
    const float each = (1 - null_probability) / (float)c->n_given;
    log_product weight = {1, 0};
    for (int j = 0; j < c->n_emitted; j++) {
        const float *emissions = c->emissions + (size_t)j * c->width;
        vec sum = vec_load(emissions);
        for (int k = FG_LANES; k < c->width; k += FG_LANES) sum = vec_add(sum, vec_load(emissions + k));
        const float total = each * vec_first(vec_total(sum)) + null_probability * c->nulls[j];
        const vec scale = vec_splat(each / total);
        for (int k = 0; k < c->width; k += FG_LANES)
            vec_store(c->links + (size_t)j * c->width + k, vec_mul(vec_load(emissions + k), scale));
        log_multiply(&weight, total);
    }
    return log_of(weight);
}

/* Forward-backward. `width` is the chain's, as a constant where it can be. */
FG_INLINE double link_with_jumps(const chain *c, const int width, float null_probability, jump_model *model,
                                 float *scratch) {
    /* These two rows are read shifted, and so have a vector of zeros on either side. */
    float *has_token = scratch + FG_LANES, *moving = has_token + width + FG_LANES;
    float *leaving = moving + width + FG_LANES; /* the chance of a jump / the weight of all open ones */
    float *resting = leaving + width;           /* forward: the mass in each slot; backward: its future */
    float *departed = resting + width;
    float *departures = departed + width; /* (n_emitted, width) resting * leaving before each step */
    float *inverses = departures + (size_t)c->n_emitted * width; /* (n_emitted) 1 / each step's weight */
    const vec zero = vec_splat(0), far = vec_splat(model->far);

    for (int k = 0; k < 5 * width + 3 * FG_LANES; k += FG_LANES) vec_store(scratch + k, zero);
    for (int i = 1; i <= c->n_given; i++) has_token[i] = 1;
    resting[0] = 1;
    for (int k = 0; k < width; k += FG_LANES) {
        const vec open = vec_add(convolve(has_token + k, model->near, 1, NULL, zero),
                                 vec_splat(model->far * (float)c->n_given));
        vec_store(leaving + k, vec_div(vec_splat(1 - null_probability), open));
    }

    /* `resting` is left unscaled, so that the division need not wait for the convolution. */
    log_product weight = {1, 0};
    vec inverse = vec_splat(1);
    for (int j = 0; j < c->n_emitted; j++) {
        const size_t row = (size_t)j * width;
        vec sum = zero, total = zero;
        for (int k = 0; k < width; k += FG_LANES) {
            const vec mass = vec_mul(vec_load(resting + k), vec_load(leaving + k));
            vec_store(moving + k, mass);
            vec_store(departures + row + k, vec_mul(mass, inverse));
            sum = k ? vec_add(sum, mass) : mass;
        }
        const vec from_afar = vec_mul(vec_total(sum), far);
        const vec stays = vec_mul(vec_splat(null_probability * c->nulls[j]), inverse);
        for (int k = 0; k < width; k += FG_LANES) {
            const vec arriving = vec_add(convolve(moving + k, model->near, -1, NULL, zero), from_afar);
            const vec linked = vec_mul(arriving, vec_mul(vec_load(c->emissions + row + k), inverse));
            const vec mass = vec_add(linked, vec_mul(vec_load(resting + k), stays));
            vec_store(c->links + row + k, linked);
            vec_store(resting + k, mass);
            total = k ? vec_add(total, mass) : mass;
        }
        total = vec_total(total);
        inverse = vec_splat(inverses[j] = 1 / vec_first(total));
        log_multiply(&weight, vec_first(total));
    }

    vec taken[N_NEAR];
    for (int d = 0; d < N_NEAR; d++) taken[d] = model->taken[d];
    for (int k = 0; k < width; k += FG_LANES) vec_store(resting + k, vec_splat(1));
    for (int j = c->n_emitted - 1; j >= 0; j--) {
        const size_t row = (size_t)j * width;
        vec sum = zero;
        inverse = vec_splat(inverses[j]);
        for (int k = 0; k < width; k += FG_LANES) {
            const vec future = vec_load(resting + k);
            const vec arrived = vec_mul(future, vec_mul(vec_load(c->emissions + row + k), inverse));
            vec_store(c->links + row + k, vec_mul(vec_mul(vec_load(c->links + row + k), inverse), future));
            vec_store(moving + k, arrived);
            sum = k ? vec_add(sum, arrived) : arrived;
        }
        const vec to_afar = vec_mul(vec_total(sum), far);
        const vec stays = vec_mul(vec_splat(null_probability * c->nulls[j]), inverse);
        for (int k = 0; k < width; k += FG_LANES) {
            const vec mass = vec_load(departures + row + k);
            const vec ahead = vec_add(convolve(moving + k, model->near, 1, taken, mass), to_afar);
            vec_store(departed + k, vec_add(vec_load(departed + k), vec_mul(mass, ahead)));
            vec_store(resting + k,
                      vec_add(vec_mul(ahead, vec_load(leaving + k)), vec_mul(vec_load(resting + k), stays)));
        }
    }
    for (int d = 0; d < N_NEAR; d++) model->taken[d] = taken[d];

    for (int k = 0; k < width; k += FG_LANES) {
        const vec count = vec_load(departed + k);
        const vec rate =
            vec_mul(count, vec_mul(vec_load(leaving + k), vec_splat(1 / (1 - null_probability))));
        (void)convolve(has_token + k, model->near, 1, model->offered, rate);
        model->taken[N_NEAR] = vec_add(model->taken[N_NEAR], count);
        model->offered[N_NEAR] = vec_add(model->offered[N_NEAR], vec_mul(rate, vec_splat((float)c->n_given)));
    }
    return log_of(weight);
}
