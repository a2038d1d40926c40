/* The vector routines as their callers see them: arguments, and one table per instruction set. */
#ifndef FG_ROUTINES_H
#define FG_ROUTINES_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../count_rows.h"
#include "../crew.h"
#include "../stream.h"
#include "charts.h"

#define FG_LANES 16

/* How far ahead rows are prefetched. The arrays that name them are padded by as many zeros. */
#define FG_LOOK_AHEAD 8

/* What the documents' topics explain besides their words: a number each, or a class. A document's
   scores are offsets plus the mean of its tokens' rows of `coefs`; lda_response.h has their units. */
typedef struct {
    int32_t width;         /* 1 for a number; or else the classes, padded to whole vectors */
    const float *coefs;    /* (n_topics, width) */
    const float *steps;    /* (documents) 1 / tokens, or 0 without a response */
    const int32_t *labels; /* (documents) the class */
    float *scores;         /* (documents, width) */
} fg_responses;

/* One round of an LDA sweep: document group a samples its tokens in word block blocks[a].
   A segment is the tokens of one word in one such task; or of one document, if it goes by document. */
typedef struct {
    int32_t n_topics, n_blocks;
    int32_t first_group, first_block; /* in the whole corpus, whose numbers name the random streams */
    int32_t width;                    /* n_topics, padded to whole vectors and whole spans */
    int32_t span_shift;               /* the kernel for many topics sums spans of 2^6 to 2^9 topics; 0: few */
    int32_t has_closed;  /* whether a topic's doc_prior is 0: no token then enters or leaves it */
    int32_t by_document; /* only with many topics, one row of word priors, and no responses */
    float inverse_temperature;
    uint64_t key;
    const int32_t *blocks;         /* (n_blocks) no two the same */
    const int64_t *task_starts;    /* (n_blocks^2 + 1) first segment of each (group, block) */
    const int64_t *segment_starts; /* (segments + 1) first token */
    const int32_t *segment_items;  /* (segments + FG_LOOK_AHEAD) its word, or its document */
    const int32_t *token_items;    /* (tokens + FG_LOOK_AHEAD) the other of the two */
    uint16_t *topics;              /* (tokens) */
    fg_rows doc_rows, word_rows;
    int64_t *totals;                /* (n_blocks, n_topics) tokens */
    const double *block_priors;     /* (n_blocks, n_topics) word priors summed over the block */
    const double *masses;           /* (n_blocks, n_topics) a topic's probability of the block */
    const float *doc_prior;         /* (width) */
    const float *word_priors;       /* (distinct priors, width) */
    const int32_t *word_prior_rows; /* (words) */
    /* (documents, width) or NULL. They stand in for `doc_prior`, and are added to the counts times
       `count_weight`: 1 if they are the documents' own priors, and 0 if they are their mixtures. */
    const float *doc_weights;
    float count_weight;
    const fg_responses *responses; /* or NULL */
} fg_lda_round;

/* What topics that differ from document to document add to a round: see lda_layers.h. The round's `word_rows`
   are then the shared layer's. Its totals, priors and masses of the blocks are (n_blocks, 1 + n_knots,
   n_topics), with the shared layer first. */
typedef struct {
    int64_t n_knots, n_words;
    int32_t has_fractions;    /* whether any document lies between two knots */
    const int32_t *knots;     /* (documents) the knot at or before each */
    const float *fractions;   /* (documents) of the way to the next knot */
    uint8_t *token_layers;    /* (tokens) */
    fg_rows local_rows;       /* (n_knots * n_words) dense, and wide where the word's shared row is */
    const float *local_prior; /* (width) */
} fg_layers;

/* The tasks of such a round that one thread runs side by side. */
#define FG_LAYERS_TASKS 8

/* The documents whose logits are sampled side by side. */
#define FG_LOGIT_BATCH 64

/* Documents' logits under a normal prior. There are two topics or more. */
typedef struct {
    int32_t n_topics, width;
    int64_t n_docs;
    uint64_t key;
    const float *mean;      /* (n_topics) */
    const float *precision; /* (n_topics, n_topics) */
    const int32_t *places;  /* (documents) each one's row of `counts` and of `mixtures` */
    fg_rows counts;         /* dense */
    double *logits;         /* (documents, n_topics) updated; a row sums to 0 */
    float *mixtures;        /* (documents, width) written, but for the padding: the logits' softmax */
} fg_logits;

/* One new document under fixed topics. */
typedef struct {
    int32_t width, n_types, max_passes;
    float tolerance;
    const int32_t *words;     /* (n_types) rows of `word_topics` */
    const float *counts;      /* (n_types) */
    const float *word_topics; /* (words, width) proportional to p(word | topic) */
    const float *doc_prior;   /* (width) */
    float *shares;            /* (n_types, width) written: p(topic | a token of this type) */
    float *expected;          /* (3, width) written: expected topic counts, then scratch */
} fg_lda_document;

/* Documents that mix topics. The passes, tolerance and prior are for inferring a document's own weights. */
typedef struct {
    int32_t n_topics, width, max_passes, is_mean_field;
    float inverse_temperature, tolerance;
    const double *prior; /* (n_topics) */
} fg_admixture;

/* The documents or the words: each one's entries in the matrix of counts, and its topics' weights. */
typedef struct {
    int64_t n_entries;
    const int64_t *offsets; /* (items + 1) */
    const int32_t *others;  /* (entries) an item of the other side */
    const float *counts;    /* (entries) */
    float *weights;         /* (items, width) the largest of a row is 1 */
    double *log_units;      /* (items) the log of what that 1 stands for */
} fg_side;

/* One minibatch of online EM. The arrays' padding is 0. */
typedef struct {
    int32_t n_topics, width, n_passes;
    float kept, cut;                  /* for the documents */
    float fade, gain;                 /* for the words */
    const float *doc_prior, *factors; /* (width) */
    const float *word_priors;         /* (distinct priors, width) */
    const int32_t *word_prior_rows;   /* (words) */
} fg_start;

/* Documents with one topic each, and the parameters integrated out. */
typedef struct {
    int32_t n_topics;
    double inverse_temperature;
    uint64_t key;
    const int64_t *offsets;         /* (documents + 1) */
    const int32_t *words, *counts;  /* (entries) */
    uint16_t *topics;               /* (documents) */
    int32_t *documents;             /* (n_topics) how many have each */
    int32_t *word_counts;           /* (words, n_topics) */
    double *totals;                 /* (n_topics) tokens */
    const double *doc_prior;        /* (n_topics) */
    const double *word_priors;      /* (distinct priors, n_topics) */
    const int32_t *word_prior_rows; /* (words) */
    const double *total_priors;     /* (n_topics) summed over the words */
    const double *evidence;         /* (documents, n_topics) or NULL: the log-likelihood of other data */
    double *scratch;                /* (3, n_topics) */
} fg_unigram_mixture;

/* What to work out for each sequence of a lattice, besides the log of its weight. */
enum { FG_SCORE, FG_MARGINALS, FG_LIKELIEST_STATES, FG_GRADIENT, FG_BEST_PATH, FG_SAMPLE_PATH };

/* The transitions of a lattice are stored times 2 to this power, and are then at least 1. */
#define FG_TRANSITION_SHIFT 100

/* The most that fg_lattice.segment may be. */
#define FG_MOST_SEGMENT_POSITIONS 2048

/* Sequences of symbols under a chain of states. A path weighs the product of its transitions and
   emissions. A transition goes from state i, or in order 2 from i and then j, to state k. In
   order 1, j is always 0. Before a sequence begins, the state is n_states. */
typedef struct {
    int32_t n_states, order, job;
    int32_t width;   /* n_states + order - 1, padded to whole vectors */
    int32_t segment; /* how many positions are in memory at once, at least */
    uint64_t key;
    const float *transitions;  /* (j, n_states + 1, width) by j, i, k; shifted */
    const float *transposed;   /* (j, n_states, width) by j, k, i; not shifted */
    const float *emissions;    /* (symbols, width) the largest of a row is 1 */
    const double *log_units;   /* (symbols) the log of what that 1 stands for */
    const int32_t *n_possible; /* (symbols) how many emissions are not zero */
    const uint16_t *possible;  /* (symbols, n_states) their states, unless that is all of them */
    const uint16_t *counting;  /* 0, 1, 2 and so on, up to 65,535 */
    const int64_t *offsets;    /* (sequences + 1) */
    const int32_t *symbols;    /* (tokens + FG_LOOK_AHEAD) */
    double *log_weights;       /* (sequences) written: of all paths, or of the best */
    uint16_t *path;            /* (tokens) written by the jobs that choose states */
    double *marginals;         /* (tokens, n_states) written for FG_MARGINALS */
    /* FG_GRADIENT adds the derivatives of the log weight. Times its parameter, a derivative is an
       expected count, and stays right for a parameter that is too small for a float. */
    double *transition_gradient; /* like `transitions`, not shifted */
    float *emission_gradient;    /* (slots, width) */
    const int32_t *slots;        /* (tokens) */
} fg_lattice;

/* A model's emission weights, and a lattice's, which are made from them. A symbol is a row of weights
   and a set of the states that it may take; set 0 is all of them. */
typedef struct {
    int32_t n_states, width;
    int64_t n_rows;
    double inverse_temperature;
    const double *weights;      /* (n_rows, n_states) */
    const double *inverses;     /* (n_states) if not NULL, `weights` are counts, and these normalise them */
    const double *more_weights; /* the rows after those */
    const int32_t *rows, *sets; /* (symbols) */
    const uint8_t *masks;       /* (sets, n_states) */
    double *peaks;              /* (symbols) the largest allowed weight */
    /* As in fg_lattice: */
    float *emissions;
    double *log_units;
    int32_t *n_possible;
    uint16_t *possible;
} fg_emissions;

/* The rows of fg_lattice's emission gradient. Each belongs to one symbol, and symbols are sorted by row. */
typedef struct {
    int64_t n_slots;
    float *gradient;           /* (n_slots, width) */
    const int32_t *by_symbol;  /* (n_slots) */
    const int64_t *starts;     /* (symbols + 1) in `by_symbol` */
    const int64_t *row_starts; /* (rows + 1) each row's first symbol */
    const int64_t *n_tokens;   /* (symbols) */
} fg_slots;

/* An HMM with its parameters integrated out. An n-gram of states is (x, y, z), and its context
   is (x, y); in order 1, x is always 0. Before a sequence begins, the state is n_states.
   Each table is kept in every order in which the sampler reads it. */
typedef struct {
    int32_t n_states, order, width;
    float inverse_temperature;
    uint64_t key;
    int64_t n_sequences, n_words;
    const int64_t *offsets;             /* (sequences + 1) */
    const int32_t *words;               /* (tokens + FG_LOOK_AHEAD) n_words is a missing observation */
    const int32_t *token_sets;          /* (tokens) the set of states that a token may take */
    const int64_t *set_starts;          /* (sets + 1) */
    const uint16_t *set_states;         /* the sets, one after another */
    uint16_t *states;                   /* (tokens) */
    int32_t *by_last;                   /* (x, n_states + 1, width) n-grams by x, y, z */
    int32_t *by_middle;                 /* the same by x, z, y */
    int32_t *by_first;                  /* the same by y, z, x; order 2 only */
    int32_t *contexts_by_last;          /* (x, width) */
    int32_t *contexts_by_first;         /* (y, width) order 2 only */
    int32_t *emissions;                 /* (words, width) */
    int32_t *totals;                    /* (width) observed tokens */
    const float *prior_by_last;         /* (n_states + 1, width) of the transition from y to z */
    const float *prior_by_middle;       /* (n_states, width) the same by z, y */
    const float *context_priors;        /* (width) summed over z; the padding is 1 */
    const float *emission_priors;       /* (distinct priors, width) zero where a state is ruled out */
    const int32_t *emission_prior_rows; /* (words) */
    const float *total_priors;          /* (width) summed over the words; never zero */
    float *weights;                     /* (5, width) scratch */
} fg_hmm_tokens;

/* Some n-grams of one word, in which n_states + 1 stands for the word's own class. */
typedef struct {
    int32_t x, y, z, times;
} fg_pattern;

/* What a sampler of whole words needs besides the counts of fg_hmm_tokens. A trait is one value
   of one feature, such as an ending. Each class draws a word's trait given the trait's parent,
   which is another of the word's traits, or else trait 0, which every word has. */
typedef struct {
    int32_t n_moved, n_features;
    float heat;                   /* a word's temperature is times 1 + heat * its tokens */
    const int32_t *moved;         /* (n_moved) the words to sample, in order */
    const int64_t *starts;        /* (n_moved + 1) their tokens in `neighbours` */
    const int32_t *neighbours;    /* (tokens, 2 * order) the words around; the last word is none */
    int32_t *classes;             /* (words + missing observations + 1) the last is n_states */
    const int32_t *word_sets;     /* (words + missing observations) the classes that each may take */
    const uint8_t *masks;         /* (sets, width) 1 for those */
    const int32_t *traits;        /* (words, n_features) */
    const int32_t *trait_parents; /* (traits) */
    const double *trait_priors;   /* (traits) */
    const double *feature_priors; /* (n_features) summed over the traits of one parent */
    int32_t *trait_counts;        /* (traits, width) words */
    int32_t *pending;             /* (n_states + 2)^(order + 1) zeros; scratch */
    fg_pattern *patterns;         /* scratch for one word's distinct patterns, and one more */
    double *products;             /* (3, width) scratch */
    int64_t *exponents;           /* (2, width) scratch */
    int32_t thread, n_threads;    /* all share the emissions' counts; the others are each one's own */
    int64_t *posts;               /* (n_moved) see turns.h */
} fg_hmm_types;

/* Calls a routine with constants for the order and the common widths, so each gets an unrolled copy.
   The plain C build does without, as its copies would take most of the time to compile. */
#ifdef FG_ANY_WIDTH
#define WITH_SHAPE(chain, call) ((chain)->order == 2 ? call(2, (chain)->width) : call(1, (chain)->width))
#else
#define WITH_SHAPE(chain, call)          \
    do {                                 \
        if ((chain)->order == 2) {       \
            if ((chain)->width == 48)    \
                call(2, 48);             \
            else                         \
                call(2, (chain)->width); \
        } else if ((chain)->width == 16) \
            call(1, 16);                 \
        else if ((chain)->width == 32)   \
            call(1, 32);                 \
        else if ((chain)->width == 48)   \
            call(1, 48);                 \
        else if ((chain)->width == 64)   \
            call(1, 64);                 \
        else                             \
            call(1, (chain)->width);     \
    } while (0)
#endif

/* Jumps of up to this many tokens either way have a weight each, and all further ones share the last. */
#define FG_LONGEST_JUMP 7
#define FG_JUMP_KINDS (2 * FG_LONGEST_JUMP + 2)

/* One side of the sentence pairs, and the model that is given that side and emits the other. */
typedef struct {
    const int32_t *words;   /* (given tokens) */
    const int64_t *offsets; /* (pairs + 1); a pair has tokens on both sides or on neither */
    const float *factors;   /* (given words) an emission is its cell's weight times this */
    const float *nulls;     /* (emitted words) the null word's emissions */
    const float *jumps;     /* (FG_JUMP_KINDS) positive, and none below the last */
    double *jump_counts;    /* (2, FG_JUMP_KINDS) added to: taken and offered, as in align_chain.h */
} fg_direction;

typedef struct {
    fg_direction directions[2]; /* given the source, and given the target */
    float null_probability;
    int32_t uses_jumps, is_training;
    float forward_share; /* of the direction that is given the source, in the mean */
    /* Targets x sources for each pair in turn. Their weights are replaced: in training by the product of
       the directions' link posteriors, and otherwise by the mean, as sources x targets. */
    float *cells;
    double *log_weights; /* (pairs, 2) written: each direction's */
} fg_alignment;

/* A row of doubles is padded to a multiple of this, with finite numbers unless said otherwise. */
#define FG_DOUBLE_LANES 8
#define FG_CHAIN_SCRATCH_ROWS 66

/* Sequences whose steps have log weights of their own. A path weighs the product of its start, its
   transitions and its steps' weights. */
typedef struct {
    int32_t n_states, width, job; /* FG_SCORE, FG_MARGINALS, FG_BEST_PATH or FG_SAMPLE_PATH */
    uint64_t key;
    double log_peak;
    const double *logs, *start; /* (n_states, width) and (width), padded with minus infinity */
    /* (n_states, width) exp(logs - log_peak), padded with 0; or NULL if any is too small to multiply by. */
    const double *weights, *transposed;
    const int64_t *offsets; /* (sequences + 1) the first is the step of the table's first row */
    const double *factors;  /* (sequences) or NULL; they multiply the marginals and the counts */
    double *table;          /* (steps, width) overwritten; by FG_MARGINALS, with those */
    double *scratch;        /* (FG_CHAIN_SCRATCH_ROWS, width) */
    double *arriving;       /* (the longest sequence, width) more scratch, for the passes in logs */
    double *log_weights;    /* (sequences) written: of all paths, or of the best */
    int64_t *failures;      /* (sequences) written for one without a path: the first step that none reaches */
    uint16_t *path;         /* (all steps) written by the jobs that choose states */
    /* (n_states + 1, width) or NULL. FG_MARGINALS adds the expected transitions, over any `weights`, and in
       the last row the expected starts. */
    double *counts;
} fg_chain;

/* Steps with a few features each, and a row for each feature. */
typedef struct {
    int32_t width;
    const int64_t *offsets; /* (steps + 1) among the entries */
    const int32_t *ids;     /* (entries) their features */
    const double *values;   /* (entries) or NULL for ones */
    double *rows;           /* (features, width) */
    double *table;          /* (steps, width) */
} fg_sparse_rows;

/* Steps' values under a normal distribution for each state. A cell is a feature; or if it `is_full`, a pair
   of features d >= e, by d and then e. */
typedef struct {
    int32_t n_features, n_states, width, is_full;
    const double *values;    /* (steps, n_features) in which NaN is skipped; none if it is full */
    const double *means;     /* (n_features, width) */
    const double *factors;   /* (cells, width) the inverse of the Cholesky factor of twice the covariance */
    const double *constants; /* (n_features, width) whose sum is the log-density at the mean */
    double *table;           /* (steps, width) the log-densities, or the posteriors */
    /* (2 n_features + cells, width) sums of the posteriors; times the gaps from the means; times their
       products */
    double *moments;
    double *scratch; /* (n_features, 4, FG_DOUBLE_LANES) */
} fg_gaussians;

enum { FG_NETWORK_TILE = 128 }; /* rows */

/* With one output, a target is a number; with more, a class. */
typedef struct {
    int64_t n_rows;
    int32_t n_inputs, n_units, n_outputs; /* the last input is 1 */
    const float *inputs;                  /* (tiles, n_inputs, FG_NETWORK_TILE) */
    const float *targets;                 /* (tiles, FG_NETWORK_TILE) */
    const float *weights;                 /* (n_units, n_inputs + n_outputs), and then the outputs' biases */
    float *scratch; /* aligned to 64 bytes: a tile for each unit and output, and FG_LANES for each weight */
} fg_network;

typedef struct {
    size_t (*lda_scratch_bytes)(const fg_lda_round *round, int32_t n_threads);
    /* Called by up to `n_threads` threads at once; returns when every task of the round is done.
       `progress` is the round's, then one for each thread's share of it.
       `scratch` is aligned to 64 bytes, and zero before its first round. */
    void (*lda_sample)(const fg_lda_round *round, fg_progress *progress, char *scratch, int32_t thread,
                       int32_t n_threads);
    /* Up to FG_LAYERS_TASKS groups, from `first`. `scratch` is (n_tasks, 7 + 3 * n_knots, width). */
    void (*lda_layers_sample)(const fg_lda_round *round, const fg_layers *job, int32_t first, int32_t n_tasks,
                              float *scratch);
    void (*lda_fold_in)(const fg_lda_document *document);
    /* A batch or less. `gammas` has a draw of Gamma(tokens, 1) for each document, and `scratch` is
       (3, n_topics, FG_LOGIT_BATCH). */
    void (*logits_sample)(const fg_logits *job, int64_t first, int32_t n_docs, const double *gammas,
                          float *scratch);
    size_t (*lattice_scratch_floats)(const fg_lattice *lattice, int64_t longest);
    /* The sequences from `first` up to `last`. `scratch` is aligned to 64 bytes. */
    void (*lattice_run)(const fg_lattice *lattice, int64_t first, int64_t last, float *scratch);
    /* The symbols from `first` up to `last`; then the rows of `counts`. `scratch` is (2, width). */
    void (*lattice_load)(const fg_emissions *table, int64_t first, int64_t last, double *scratch);
    void (*lattice_gather)(const fg_emissions *table, const fg_slots *slots, double *counts, int64_t first,
                           int64_t last, double *scratch);
    void (*hmm_sample_tokens)(const fg_hmm_tokens *hmm);
    void (*hmm_sample_types)(const fg_hmm_tokens *hmm, const fg_hmm_types *types);
    size_t (*align_scratch_floats)(int64_t n_sources, int64_t n_targets);
    /* The pairs from `first` up to `last`. `scratch` is aligned to 64 bytes. */
    void (*align_pairs)(const fg_alignment *job, int64_t first, int64_t last, float *scratch);
    void (*digammas)(const double *x, int64_t n, double *out);
    void (*gammalns)(const double *x, int64_t n, double *out);
    size_t (*admixture_scratch_bytes)(int32_t width);
    /* The items from `first` up to `last`. `scratch` is aligned to 64 bytes. */
    void (*admixture_load)(const fg_admixture *job, const fg_side *side, const double *table, int64_t first,
                           int64_t last);
    void (*admixture_count)(const fg_admixture *job, const fg_side *side, const fg_side *other, int adds,
                            double *counts, double *log_weights, int64_t first, int64_t last, char *scratch);
    void (*admixture_infer)(const fg_admixture *job, const fg_side *docs, const fg_side *words,
                            int keeps_better, double *counts, int64_t first, int64_t last, char *scratch);
    void (*admixture_sample)(const fg_admixture *job, const fg_side *docs, const fg_side *words, uint64_t key,
                             uint16_t *topics, int64_t first, int64_t last, char *scratch);
    /* `counts` is (documents, width), and is read and written. */
    void (*admixture_start_documents)(const fg_start *job, const fg_side *docs, const fg_side *words,
                                      float *counts, int64_t first, int64_t last, char *scratch);
    void (*admixture_start_words)(const fg_start *job, const fg_side *words, const fg_side *docs, int64_t first,
                                  int64_t last, char *scratch);
    void (*unigram_mixture_sample)(const fg_unigram_mixture *job, const int64_t *docs, int64_t n_docs);
    void (*chain_run)(const fg_chain *chain, int64_t n_sequences);
    void (*sparse_rows_run)(const fg_sparse_rows *job, int64_t n_steps, int scatters);
    void (*gaussian_densities)(const fg_gaussians *job, int64_t n_steps);
    void (*gaussian_moments)(const fg_gaussians *job, int64_t n_steps);
    void (*chart_inside)(const fg_grammar *grammar, const fg_chart *chart, int maximize);
    void (*chart_outside)(const fg_grammar *grammar, const fg_chart *chart);
    double (*heads_inside)(const fg_heads *heads, int maximize, double *log_weight);
    void (*heads_outside)(const fg_heads *heads, double total);
    double (*forest_inside)(const fg_substates *grammar, const fg_forest *forest);
    void (*forest_outside)(const fg_substates *grammar, const fg_forest *forest);
    /* Half the squared errors, or minus the classes' log-probability. It writes any `gradient`; or else only
       the `outputs`, which are (tiles, n_outputs, FG_NETWORK_TILE). */
    double (*network_run)(const fg_network *job, float *gradient, float *outputs);
} fg_routines;

enum { FG_BASELINE, FG_NEON, FG_AVX2, FG_AVX512, FG_N_INSTRUCTION_SETS };

/* A build for one machine, as the demo's is, saves a third of its time by leaving the other sets out. */
#if !defined(FG_ONLY_AVX2) && !defined(FG_ONLY_AVX512)
#define FG_WITH_BASELINE
#endif
#if defined(FG_X86) && !defined(FG_ONLY_AVX512)
#define FG_WITH_AVX2
#endif
#if defined(FG_X86) && !defined(FG_ONLY_AVX2)
#define FG_WITH_AVX512
#endif

/* NULL where this build or this processor lacks the instruction set. */
const fg_routines *fg_routines_for(int instruction_set);

#endif
