/* Any job on a run of short sequences in order 1, which together fill one segment.

   Each step of a sequence waits for the one before, and leaves the processor idle meanwhile. So the
   run is cut into strands of whole sequences, which take their steps in turn, two by two. */
#include "lattice_backward.h"

#define N_STRANDS 4

/* Places count the tokens of the run. */
typedef struct {
    int64_t bounds[N_STRANDS + 1], longest;
    uint8_t *is_first; /* (places + 1) in its sequence */
} lattice_strands;

/* One product for each of two strands; none where its list is empty. */
typedef struct {
    float *out[2];
    const float *factors[2];
    state_list lists[2];
} two_products;

FG_INLINE void combine_two(const two_products *two, const float *rows, int width, int maximize) {
    if (two->lists[0].is_counting & two->lists[1].is_counting) {
        combine_pair(two->out, rows, width, two->factors, 1, two->lists[0].n, width, maximize);
        return;
    }
    for (int n = 0; n < 2; n++)
        if (two->lists[n].n)
            combine(two->out[n], rows, width, two->factors[n], 1, two->lists[n], width, maximize);
}

FG_INLINE void strands_forward(const fg_lattice *lattice, const lattice_walk *walk,
                               const lattice_strands *run, int width, int maximize) {
    const state_list one_row = {lattice->counting, 1, 0};
    float *arriving = lattice->job == FG_GRADIENT ? walk->arriving : walk->forward;
    for (int64_t step = 0; step < run->longest; step++) {
        for (const int64_t *bounds = run->bounds; bounds < run->bounds + N_STRANDS; bounds += 2) {
            two_products two = {0};
            for (int n = 0; n < 2; n++) {
                const int64_t place = bounds[n] + step;
                if (place >= bounds[n + 1]) continue;
                two.out[n] = arriving + place * width;
                two.factors[n] = run->is_first[place] ? walk->before : walk->forward + (place - 1) * width;
                two.lists[n] = run->is_first[place] ? only_the_start(lattice)
                                                    : possible_for(lattice, walk->symbols[place - 1]);
            }
            combine_two(&two, lattice->transitions, width, maximize);
            for (int n = 0; n < 2; n++) {
                const int64_t place = bounds[n] + step;
                if (place < bounds[n + 1])
                    walk->scales[place] = emit(lattice, walk->start + place, one_row, two.out[n],
                                               walk->forward + place * width, 1, width);
            }
        }
    }
}

FG_INLINE void strands_backward(const fg_lattice *lattice, const lattice_walk *walk,
                                const lattice_strands *run, int width) {
    const state_list one_row = {lattice->counting, 1, 0};
    for (int64_t step = 1; step <= run->longest; step++) {
        for (int strand = 0; strand < N_STRANDS; strand += 2) {
            two_products two = {0};
            for (int n = 0; n < 2; n++) {
                const int64_t place = run->bounds[strand + n + 1] - step;
                if (place < run->bounds[strand + n]) continue;
                float *backward = two.out[n] = walk->backward + (strand + n) * width;
                if (run->is_first[place + 1]) {
                    const vec share =
                        vec_splat(1 / total_weight(lattice, walk->forward + place * width, width));
                    for (int k = 0; k < width; k += FG_LANES) vec_store(backward + k, share);
                }
                weigh_arrivals(lattice, walk, place, one_row, backward, 1, width);
                two.factors[n] = walk->arriving + place * width;
                if (!run->is_first[place]) two.lists[n] = possible_for(lattice, walk->symbols[place]);
            }
            combine_two(&two, lattice->transposed, width, 0);
        }
    }
}

FG_INLINE void strands_trace(const fg_lattice *lattice, const lattice_walk *walk, const lattice_strands *run,
                             int width) {
    uint16_t *path = lattice->path + walk->start;
    for (int64_t step = 1; step <= run->longest; step++) {
        for (int strand = 0; strand < N_STRANDS; strand++) {
            const int64_t place = run->bounds[strand + 1] - step;
            if (place < run->bounds[strand]) continue;
            const float *weights = walk->forward + place * width;
            if (run->is_first[place + 1])
                memcpy(walk->row, weights, width * sizeof(float));
            else
                weigh_onward(walk->row, weights, lattice->transposed + (int64_t)path[place + 1] * width,
                             width);
            path[place] = choose_state(lattice, walk->row, walk->start + place, width);
        }
    }
}

FG_INLINE void follow_strands(const fg_lattice *lattice, const lattice_walk *walk, const lattice_strands *run,
                              int width) {
    if (lattice->job == FG_BEST_PATH)
        strands_forward(lattice, walk, run, width, 1);
    else
        strands_forward(lattice, walk, run, width, 0);
    if (lattice->job == FG_BEST_PATH || lattice->job == FG_SAMPLE_PATH)
        strands_trace(lattice, walk, run, width);
    else if (lattice->job != FG_SCORE)
        strands_backward(lattice, walk, run, width);
}

/* The sequences from `first` up to `last`, as if they were one. `walk->before` is the start. */
static void run_strands(const fg_lattice *shared, lattice_walk walk, int64_t first, int64_t last) {
    const fg_lattice lattice = *shared;
    const int64_t *offsets = lattice.offsets, width = lattice.width;
    walk.start = offsets[first];
    walk.symbols = lattice.symbols + walk.start;
    walk.first = 0;
    walk.last = offsets[last] - walk.start;

    for (int64_t token = walk.start; token < offsets[last]; token += 16) { /* a cache line at a time */
        FG_PREFETCH(lattice.symbols + token);
        if (lattice.job == FG_GRADIENT) FG_PREFETCH(lattice.slots + token);
    }
    uint8_t is_first[FG_MOST_SEGMENT_POSITIONS + 1];
    lattice_strands run = {.is_first = memset(is_first, 0, walk.last)};
    for (int64_t sequence = first; sequence <= last; sequence++) is_first[offsets[sequence] - walk.start] = 1;
    for (int64_t strand = 1, sequence = first; strand <= N_STRANDS; strand++) {
        while ((offsets[sequence] - walk.start) * N_STRANDS < walk.last * strand) sequence++;
        run.bounds[strand] = offsets[sequence] - walk.start;
        const int64_t length = run.bounds[strand] - run.bounds[strand - 1];
        run.longest = length > run.longest ? length : run.longest;
    }
#define FOLLOW_STRANDS(order, width) (order == 1 ? follow_strands(&lattice, &walk, &run, width) : (void)0)
    WITH_SHAPE(&lattice, FOLLOW_STRANDS);

    for (int64_t sequence = first; sequence < last; sequence++) {
        const int64_t place = offsets[sequence] - walk.start,
                      length = offsets[sequence + 1] - offsets[sequence];
        lattice.log_weights[sequence] = 0;
        if (!length) continue;
        lattice.log_weights[sequence] =
            log_taken_out(&lattice, walk.symbols + place, walk.scales + place, length) +
            log(total_weight(&lattice, walk.forward + (place + length - 1) * width, lattice.width));
        if (lattice.job != FG_GRADIENT) continue;
        /* What arrives here comes from the start, and not from the layer before. */
        add_to_doubles(lattice.transition_gradient + lattice.n_states * width, walk.arriving + place * width,
                       1, lattice.width);
        memset(walk.arriving + place * width, 0, width * sizeof(float));
    }
    if (lattice.job == FG_GRADIENT) add_segment_gradient(&lattice, &walk);
}
