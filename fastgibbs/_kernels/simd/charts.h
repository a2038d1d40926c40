/* The arguments of the routines over trees: chart.h, dependency.h and forest.h. Each takes one sentence. */

/* The most pairs in a group. */
#define FG_GROUP_PAIRS 64

/* The exponent of a span or node that has no weight. */
#define FG_NO_EXPONENT (-(1 << 29))

/* Some pairs of children with the same left one. A child covers from `least` to `most` words. */
typedef struct {
    int32_t left, first_pair, last_pair, least_left, most_left, least_right, most_right;
} fg_pair_group;

/* Weighted rules with two children, listed by their pair of children; and the chains of rules with one. */
typedef struct {
    int32_t n_symbols, n_groups, n_chains;
    /* 0; or else every pair has a rule for each of so many first symbols, in whole vectors. */
    int32_t n_dense;
    const fg_pair_group *groups;
    const int32_t *rights;       /* (pairs) */
    const int32_t *pair_rules;   /* (pairs + 1) */
    const int32_t *parents;      /* (rules) */
    const double *weights;       /* (rules) */
    const int32_t *chains;       /* (n_chains, 2) the symbols at the top and at the bottom */
    const double *chain_weights; /* (n_chains) of all chains between those two, or of the best */
    /* For `inside` alone: whether the chains are just the unary rules, with each after those of its child. */
    int32_t are_in_order;
} fg_grammar;

/* The span of w words from word i has the place rows[w] + i. Rows are padded to FG_DOUBLE_LANES, and every
   table is finite throughout. A span's true inside weight is its stored one times 2^exponent. */
typedef struct {
    int32_t n_words;
    int64_t n_places;   /* with a vector to spare */
    int64_t *rows;      /* (n_words + 2) */
    int64_t *exponents; /* (n_places) */
    double *factors;    /* (n_places) each span's own weight, or 0; `inside` multiplies it by its scaling */
    double *inside; /* (n_symbols, n_places) the caller fills the single words with their rules' weights */
    /* (n_symbols, n_places) each. The caller zeroes both, and sets the root in the first. Then, times
       `inside`, the first gives how often a symbol is expected over a span, and the second how often at its
       top. */
    double *outside, *topmost;
    double *sums;    /* (rules) or NULL. `outside` adds each rule's expected count over its weight */
    double *scratch; /* (2 n_symbols + 2 n_words + 2 FG_GROUP_PAIRS, FG_DOUBLE_LANES) */
    int64_t *splits; /* (3, n_words + 1) more scratch */
    /* For `inside` alone: symbols that may also cover a span whole, as a cached subtree does; and those
     * weights. */
    int32_t n_cached;
    const int32_t *cached_symbols;
    double *cached; /* (n_cached, n_places) */
} fg_chart;

/* The tables of a split-head chart. Each comes twice: for the right of a head, and then for its left. */
enum {
    FG_ARC_WEIGHTS = 0, /* of the arc between the span's ends. The caller fills these */
    FG_ARCS = 2,        /* the span with that arc */
    FG_GOING = 4,       /* a head's half, times the weight of taking another dependent */
    FG_DONE = 6,        /* a head's half, times the weight of stopping */
    FG_HEAD_TABLES = 8
};

/* The rows of `by_word`, which the caller fills. Those of decisions are by side, then by whether the head has
   a dependent there already, and then stopping before going on. */
enum { FG_ROOT_ROW = 8, FG_SCALE_ROW, FG_WORD_ROWS };

/* The span from word i to word i + w is at [w, i]. Every table is finite throughout. */
typedef struct {
    int32_t n_words, stride; /* the words, padded to FG_DOUBLE_LANES */
    double *inside;  /* (FG_HEAD_TABLES, n_words + 1, stride) whose weights are 0 past the last word */
    double *by_word; /* (FG_WORD_ROWS, 2 stride) and 0 past the last word */
    /* Like those two. `outside` leaves each weight's expected count in the weight's place. */
    double *outside, *word_counts;
} fg_heads;

/* A grammar whose symbols have substates. A rule has rows: each has one substate of either child, and a
   weight for `width` substates of the parent, from a first one. */
typedef struct {
    int32_t width;            /* in whole vectors */
    int32_t skips;            /* whether most rows meet a weight of 0. If not, every first substate is 0 */
    const int32_t *sizes;     /* (symbols) their substates, padded to FG_LANES */
    const int64_t *rule_rows; /* (rules + 1) */
    const int32_t *rows;  /* (rows, 3) the parent's first substate, the left child's and the right one's */
    const float *weights; /* (rows, width) */
    float *sums;          /* (rows, width) or NULL. `outside` adds each expected count over its weight */
} fg_substates;

/* An edge builds its head from two earlier nodes by a rule. Node 0 stands for no child, and has a weight
   of 1. A rule of -1 copies the left child. */
typedef struct {
    int32_t head, left, right, rule;
} fg_edge;

typedef struct {
    int32_t symbol, start, end;
} fg_node;

/* Some trees of a sentence. Its edges are in the order of their heads, and its root is the last node. */
typedef struct {
    int32_t n_nodes, n_edges;
    const fg_node *nodes;
    const fg_edge *edges;
    int64_t *places;         /* (n_nodes + 1) written: where each node's substates are in the two tables */
    int32_t *exponents;      /* (n_nodes) */
    float *factors;          /* (n_nodes) by which each was scaled */
    float *inside, *outside; /* (the nodes' substates, and FG_LANES more) whose product is a posterior */
    float *posteriors;       /* (n_edges) or NULL */
} fg_forest;
