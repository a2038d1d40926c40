"""The counts of a word segmenter: words in a trie, pairs of words, and the tables that serve the pairs.

The trie reads a word from its last letter, so one walk finds all words that end at a place. Nothing is ever
taken out: a count falls to 0. Callers check `has_room` first.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef enum:
    UNKNOWN = 0  # the node of any string that has none; its counts stay 0
    EDGE = 1  # of an utterance, at either end
    FIRST_LETTER = 2  # the nodes of single letters follow
    MOST_LETTERS = 32  # in a word


cdef struct Entry:
    uint64_t key  # 0 in a free entry
    int32_t value  # a node; or a pair's tokens
    int32_t first_table


cdef struct Node:
    double spelling  # the product of its letters' weights
    int32_t served  # its tokens in order 1, and its tables in order 2
    int32_t followed  # its tokens that have a successor, in order 2


cdef struct Table:
    int32_t size
    int32_t pair
    int32_t next  # of the same pair; table 0 is none


cdef struct Lexicon:
    int32_t order
    int32_t longest
    int32_t shift  # a hash table has 2^(64 - shift) entries, and at most half are in use
    double concentration
    double pair_concentration
    double unit  # a word's base probability is this times its spelling
    const double* letters
    Entry* children
    Entry* pairs
    Node* nodes
    Table* tables
    int64_t n_nodes
    int64_t n_pairs
    int64_t n_tables
    int64_t capacity  # of each of those
    int64_t n_served
    int64_t n_ends  # in order 1, the words that end an utterance
    int64_t n_joins  # and those that do not


cdef inline Lexicon view(object counts) except *:
    cdef Entry[::1] children = counts.children, pairs = counts.pairs
    cdef Node[::1] nodes = counts.nodes
    cdef Table[::1] tables = counts.tables
    cdef const double[::1] letters = counts.base.letters
    cdef const int64_t[::1] sizes = counts.sizes
    return Lexicon(
        counts.base.order, counts.base.longest, 65 - len(counts.children).bit_length(),
        counts.concentrations[0], counts.concentrations[1], counts.base.unit, &letters[0], &children[0],
        &pairs[0], &nodes[0], &tables[0], sizes[0], sizes[1], sizes[2], nodes.shape[0], sizes[3], sizes[4],
        sizes[5],
    )


cdef inline keep_sizes(const Lexicon* lexicon, object counts):
    counts.sizes[:] = (
        lexicon.n_nodes, lexicon.n_pairs, lexicon.n_tables, lexicon.n_served, lexicon.n_ends, lexicon.n_joins
    )


cdef inline bint has_room(const Lexicon* lexicon, int64_t n) noexcept nogil:
    return max(lexicon.n_nodes, lexicon.n_pairs, lexicon.n_tables) + n <= lexicon.capacity


cdef inline uint64_t key_of(int32_t first, int32_t second) noexcept nogil:
    return <uint64_t>first << 32 | <uint64_t>second


cdef inline Entry* find(Entry* entries, int32_t shift, uint64_t key) noexcept nogil:
    """The key's entry, or the free one where it belongs, whose value is 0."""
    cdef uint64_t place = (key * <uint64_t>0x9e3779b97f4a7c15ULL) >> shift
    while entries[place].key != key and entries[place].key:
        place = (place + 1) & (~<uint64_t>0 >> shift)
    return entries + place


cdef inline int32_t longer(const Lexicon* lexicon, int32_t node, int32_t letter) noexcept nogil:
    return find(lexicon.children, lexicon.shift, key_of(node, letter)).value


cdef inline int32_t enter(Lexicon* lexicon, const int32_t* word, int64_t length) noexcept nogil:
    """The word's node, which it makes if need be."""
    cdef int32_t node = FIRST_LETTER + word[length - 1]
    cdef int64_t place
    cdef Entry* entry
    for place in range(length - 2, -1, -1):
        entry = find(lexicon.children, lexicon.shift, key_of(node, word[place]))
        if not entry.key:
            entry.key, entry.value = key_of(node, word[place]), <int32_t>lexicon.n_nodes
            lexicon.nodes[entry.value].spelling = lexicon.nodes[node].spelling * lexicon.letters[word[place]]
            lexicon.n_nodes += 1
        node = entry.value
    return node


cdef inline int32_t enter_pair(Lexicon* lexicon, int32_t before, int32_t word) noexcept nogil:
    cdef Entry* entry = find(lexicon.pairs, lexicon.shift, key_of(before, word))
    lexicon.n_pairs += not entry.key
    entry.key = key_of(before, word)
    return <int32_t>(entry - lexicon.pairs)


cdef inline int32_t open_table(Lexicon* lexicon, int32_t pair) noexcept nogil:
    cdef int32_t table = <int32_t>lexicon.n_tables
    lexicon.tables[table] = Table(0, pair, lexicon.pairs[pair].first_table)
    lexicon.pairs[pair].first_table = table
    lexicon.n_tables += 1
    return table


cdef inline void count(
    Lexicon* lexicon, int32_t before, int32_t word, int32_t table, int32_t change
) noexcept nogil:
    """Adds a token, or with a change of -1 takes it away. Order 1 has no tables."""
    cdef Table* seats = lexicon.tables + table
    if lexicon.order == 2:
        lexicon.pairs[seats.pair].value += change
        lexicon.nodes[before].followed += change
        seats.size += change
        if seats.size != (change > 0):  # it was neither opened nor emptied
            return
    elif word == EDGE:
        lexicon.n_ends += change
        return
    elif before != EDGE:
        lexicon.n_joins += change
    lexicon.nodes[word].served += change
    lexicon.n_served += change


# p(word | before) = backoff(before) * alone(word) + pair's tokens / (before's tokens + pair_concentration)

cdef inline double alone(const Lexicon* lexicon, int32_t word) noexcept nogil:
    cdef const Node* node = lexicon.nodes + word
    cdef double prior = lexicon.concentration * lexicon.unit * node.spelling
    return (node.served + prior) / (lexicon.n_served + lexicon.concentration)


cdef inline double backoff(const Lexicon* lexicon, int32_t before) noexcept nogil:
    if lexicon.order == 2:
        return lexicon.pair_concentration / (lexicon.nodes[before].followed + lexicon.pair_concentration)
    return 1 if before == EDGE else (lexicon.n_joins + 1.0) / (lexicon.n_joins + lexicon.n_ends + 2.0)


cdef inline int32_t pair_tokens(const Lexicon* lexicon, int32_t before, int32_t word) noexcept nogil:
    if not lexicon.nodes[before].followed:
        return 0
    return find(lexicon.pairs, lexicon.shift, key_of(before, word)).value


cdef inline double chance(const Lexicon* lexicon, int32_t before, int32_t word) noexcept nogil:
    if lexicon.order == 2:
        return (
            (pair_tokens(lexicon, before, word) + lexicon.pair_concentration * alone(lexicon, word))
            / (lexicon.nodes[before].followed + lexicon.pair_concentration)
        )
    if word == EDGE:
        return (lexicon.n_ends + 1.0) / (lexicon.n_joins + lexicon.n_ends + 2.0)
    return backoff(lexicon, before) * alone(lexicon, word)
