"""A word segmenter's moves on its training text. docs/segmenter.md gives the model."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .lexicon cimport (
    EDGE,
    FIRST_LETTER,
    MOST_LETTERS,
    Lexicon,
    alone,
    backoff,
    chance,
    count,
    enter,
    enter_pair,
    has_room,
    keep_sizes,
    open_table,
    view,
)
from .stream cimport fg_next, fg_stream, fg_uniform
from .word_lattice cimport Cell, Lattice, Place, cells_at, forward, weigh_choices

import numpy as np

cdef enum:
    # A longer stretch is resampled in parts: the proposal overlooks words that it repeats.
    BLOCK = 64
    MOST_TOKENS = BLOCK + 2 * MOST_LETTERS + 2

BLOCK_LETTERS, SPARE_ROOM = BLOCK, MOST_TOKENS
LONGEST_WORD, EDGE_NODE, FIRST_LETTER_NODE = MOST_LETTERS, EDGE, FIRST_LETTER
ENTRY = np.dtype([("key", "u8"), ("value", "i4"), ("first_table", "i4")])
NODE = np.dtype([("spelling", "f8"), ("served", "i4"), ("followed", "i4")])
TABLE = np.dtype([("size", "i4"), ("pair", "i4"), ("next", "i4")])


cdef struct Text:
    const int32_t* letters
    uint8_t* ends  # (letters) whether a word ends with it
    int32_t* words  # (letters) at a word's end, its node
    int32_t* seats  # (letters + utterances) at a word's end, its table; then those of the utterances' ends
    int64_t first  # the utterance at hand: its letters, and the seat of its end
    int64_t last
    int64_t edge_seat


cdef struct Token:
    int64_t place  # in `seats`
    int32_t word
    int32_t table


cdef double seat_again(
    Lexicon* lexicon, int32_t before, int32_t word, int32_t* seat, int32_t* tables, bint scores
) noexcept nogil:
    """Counts a token at the table with that label. Returns the probability of the word and the table."""
    cdef double probability = chance(lexicon, before, word) if scores and lexicon.order == 1 else 1
    cdef int32_t pair, table = 0
    if lexicon.order == 2:
        pair, table = enter_pair(lexicon, before, word), tables[seat[0]]
        if not table or lexicon.tables[table].pair != pair:
            table = tables[seat[0]] = open_table(lexicon, pair)
        if scores:
            probability = backoff(lexicon, before) * (
                lexicon.tables[table].size / lexicon.pair_concentration or alone(lexicon, word)
            )
        seat[0] = table
    count(lexicon, before, word, table, 1)
    return probability


def count_text(
    object counts,  # empty on entry; updated
    const int32_t[::1] letters,
    const int64_t[::1] offsets,  # (utterances + 1) none is empty
    const uint8_t[::1] ends,  # every utterance ends a word, and no word is too long
    int32_t[::1] seats,  # labels on entry, renumbered
    int32_t[::1] tables,  # (labels) zero on entry; scratch
    int32_t[::1] words,  # written
    bint scores,
):
    """Returns log p(words, seating) if it `scores`; or None if the counts ran out of room."""
    cdef Lexicon lexicon = view(counts)
    cdef int64_t utterance, start, end
    cdef int32_t before, word
    cdef double total = 0, probability
    with nogil:
        for utterance in range(offsets.shape[0] - 1):
            before, start = EDGE, offsets[utterance]
            for end in range(start, offsets[utterance + 1]):
                if not ends[end]:
                    continue
                if not has_room(&lexicon, MOST_TOKENS):
                    with gil:
                        return None
                word = words[end] = enter(&lexicon, &letters[start], end + 1 - start)
                probability = seat_again(&lexicon, before, word, &seats[end], &tables[0], scores)
                total += log(probability) if scores else 0
                before, start = word, end + 1
            end = letters.shape[0] + utterance
            probability = seat_again(&lexicon, before, EDGE, &seats[end], &tables[0], scores)
            total += log(probability) if scores else 0
    keep_sizes(&lexicon, counts)
    return total


cdef inline int32_t draw_table(
    Lexicon* lexicon, int32_t before, int32_t word, uint64_t* stream
) noexcept nogil:
    if lexicon.order == 1:
        return 0
    cdef int32_t pair = enter_pair(lexicon, before, word), table = lexicon.pairs[pair].first_table
    cdef double tokens = lexicon.pairs[pair].value
    cdef double target = fg_uniform(stream) * (tokens + lexicon.pair_concentration * alone(lexicon, word))
    if target >= tokens:
        return open_table(lexicon, pair)
    cdef int32_t guest = <int32_t>target, ahead = 0
    while guest >= lexicon.tables[table].size:
        guest -= lexicon.tables[table].size
        ahead, table = table, lexicon.tables[table].next
    if ahead:  # to the front, so that the large tables are met first and the empty ones never
        lexicon.tables[ahead].next = lexicon.tables[table].next
        lexicon.tables[table].next, lexicon.pairs[pair].first_table = lexicon.pairs[pair].first_table, table
    return table


cdef inline void take_away(Lexicon* lexicon, const Token* tokens, int32_t n, double* chances) noexcept nogil:
    """Tokens 1 to n. Writes each one's probability given those before it."""
    while n:
        count(lexicon, tokens[n - 1].word, tokens[n].word, tokens[n].table, -1)
        chances[n] = chance(lexicon, tokens[n - 1].word, tokens[n].word)
        n -= 1


cdef inline int32_t propose(
    Lexicon* lexicon, const Lattice* lattice, int64_t start, int64_t length, Token* last, uint64_t* stream
) noexcept nogil:
    """Draws words from last to first, into the tokens before `last`. Returns how many."""
    cdef int32_t n_words = 0, n, following = last.word
    cdef double target
    while length:
        target = fg_uniform(stream) * weigh_choices(lattice, length, following)
        n = lattice.places[length].n_cells - 1
        while n and target >= lattice.choices[n]:
            target -= lattice.choices[n]
            n -= 1
        while not lattice.choices[n] and n < lattice.places[length].n_cells - 1:  # only after rounding
            n += 1
        following, n_words = cells_at(lattice, length)[n].word, n_words + 1
        last[-n_words] = Token(
            start + length - 1, following or enter(lexicon, lattice.text + length - n - 1, n + 1), 0
        )
        length -= n + 1
    return n_words


cdef inline void turn_to(
    Text* text, const int64_t* offsets, int64_t utterance, int64_t n_letters
) noexcept nogil:
    text.first, text.last, text.edge_seat = offsets[utterance], offsets[utterance + 1], n_letters + utterance


cdef inline int64_t word_start(const Text* text, int64_t letter) noexcept nogil:
    while letter > text.first and not text.ends[letter - 1]:
        letter -= 1
    return letter


cdef inline int64_t word_stop(const Text* text, int64_t letter) noexcept nogil:
    while not text.ends[letter]:
        letter += 1
    return letter + 1


cdef inline int32_t gather(const Text* text, int64_t start, int64_t stop, Token* tokens) noexcept nogil:
    """Token 0 is the word before those letters, and the one whose number it returns is the word after."""
    cdef int32_t n = 0
    tokens[0] = Token(0, text.words[start - 1] if start > text.first else EDGE, 0)
    while start <= stop and start < text.last:
        n, start = n + 1, word_stop(text, start)
        tokens[n] = Token(start - 1, text.words[start - 1], text.seats[start - 1])
    if stop == text.last:
        n += 1
        tokens[n] = Token(text.edge_seat, EDGE, text.seats[text.edge_seat])
    return n


cdef inline void seat(
    Lexicon* lexicon, Token* tokens, int32_t n_tokens, double* chances, uint64_t* stream
) noexcept nogil:
    """The reverse of `take_away`, at tables that it draws."""
    cdef int32_t n
    for n in range(1, n_tokens + 1):
        chances[n] = chance(lexicon, tokens[n - 1].word, tokens[n].word)
        tokens[n].table = draw_table(lexicon, tokens[n - 1].word, tokens[n].word, stream)
        count(lexicon, tokens[n - 1].word, tokens[n].word, tokens[n].table, 1)


cdef inline void put_back(Lexicon* lexicon, const Token* tokens, int32_t n_tokens) noexcept nogil:
    cdef int32_t n
    for n in range(1, n_tokens + 1):
        count(lexicon, tokens[n - 1].word, tokens[n].word, tokens[n].table, 1)


cdef inline void rewrite(
    Text* text, const Token* old, int32_t n_old, const Token* new, int32_t n_new
) noexcept nogil:
    cdef int32_t n
    for n in range(1, n_old):
        text.ends[old[n].place] = False
    for n in range(1, n_new):
        text.ends[new[n].place], text.words[new[n].place] = True, new[n].word
    for n in range(1, n_new + 1):
        text.seats[new[n].place] = new[n].table


cdef void resample(
    Lexicon* lexicon, Lattice* lattice, Text* text, int64_t low, int64_t high, uint64_t* stream
) noexcept nogil:
    """Of the boundaries strictly between `low` and `high`. It proposes the block's words from the counts
    without it, which Metropolis-Hastings corrects for the counts that its own words add."""
    cdef Token[MOST_TOKENS] old, drawn
    cdef double[MOST_TOKENS] chances, proposed
    cdef int64_t start = word_start(text, low), stop = word_stop(text, high - 1)
    cdef int32_t n_old = gather(text, start, stop, old), n_new, n
    cdef Token* new = drawn + MOST_TOKENS - 1
    cdef double log_ratio = 0
    take_away(lexicon, old, n_old, chances)
    lattice.text = text.letters + start
    if forward(lattice, old[0].word, stop - start, low + 1 - start, high - 1 - start):
        new[0] = old[n_old]
        n_new = propose(lexicon, lattice, start, stop - start, new, stream) + 1
        new -= n_new
        new[0] = old[0]
        for n in range(1, n_old + 1):
            log_ratio += log_of(chance(lexicon, old[n - 1].word, old[n].word) / chances[n])
        for n in range(1, n_new + 1):
            proposed[n] = chance(lexicon, new[n - 1].word, new[n].word)
        seat(lexicon, new, n_new, chances, stream)
        for n in range(1, n_new + 1):
            log_ratio += log_of(chances[n] / proposed[n])
        if lattice.power != 1 or log_ratio >= 0 or log(fg_uniform(stream)) < log_ratio:
            rewrite(text, old, n_old, new, n_new)
            return
        take_away(lexicon, new, n_new, chances)
    put_back(lexicon, old, n_old)


cdef inline double log_of(double ratio) noexcept nogil:
    return 0 if ratio == 1 else log(ratio)


def sweep(
    object counts,  # as `count_text` left them; updated
    const int32_t[::1] letters,
    const int64_t[::1] offsets,
    const int64_t[::1] order,  # (utterances)
    uint8_t[::1] ends,  # updated, like the next two
    int32_t[::1] seats,
    int32_t[::1] words,
    double power,
    int32_t block,  # from 2 to BLOCK_LETTERS
    uint64_t key,
):
    """Resamples every utterance. Returns False, with the arrays half done, if the counts ran out of room."""
    cdef Lexicon lexicon = view(counts)
    cdef const double[::1] heated_letters = counts.base.letters**power
    cdef Place[MOST_TOKENS] places
    cdef Cell[MOST_TOKENS * MOST_LETTERS] cells
    cdef double[MOST_LETTERS] choices
    cdef Lattice lattice = Lattice(
        &lexicon, NULL, &heated_letters[0], power, False, &places[0], &cells[0], &choices[0]
    )
    cdef Text text = Text(&letters[0], &ends[0], &words[0], &seats[0], 0, 0, 0)
    cdef uint64_t stream = fg_stream(key, 0)
    cdef int64_t turn, low, high
    with nogil:
        for turn in range(order.shape[0]):
            turn_to(&text, &offsets[0], order[turn], letters.shape[0])
            low, high = text.first, text.last
            if high - low > block:
                high = low + 1 + <int64_t>(fg_next(&stream) % block)
            while low < text.last:
                if not has_room(&lexicon, MOST_TOKENS):
                    with gil:
                        return False
                resample(&lexicon, &lattice, &text, low, high, &stream)
                low, high = high, min(high + block, text.last)
    keep_sizes(&lexicon, counts)
    return True


cdef struct Change:
    Token old[4]
    Token new[4]
    int32_t n_old
    int32_t n_new


cdef double recut(
    Lexicon* lexicon, Text* text, int64_t start, int64_t cut, int64_t stop, Change* change, uint64_t* stream
) noexcept nogil:
    """Makes one or two words into those that end at `cut` and `stop`, which may be the same. Returns the
    log of their probability over that of the old."""
    cdef double[4] chances
    cdef double log_ratio = 0
    cdef int32_t n
    change.n_old, change.n_new = gather(text, start, stop, change.old), 2 + (cut < stop)
    change.new[0], change.new[change.n_new] = change.old[0], change.old[change.n_old]
    change.new[1] = Token(cut - 1, enter(lexicon, text.letters + start, cut - start), 0)
    if cut < stop:
        change.new[2] = Token(stop - 1, enter(lexicon, text.letters + cut, stop - cut), 0)
    take_away(lexicon, change.old, change.n_old, chances)
    for n in range(1, change.n_old + 1):
        log_ratio -= log(chances[n])
    seat(lexicon, change.new, change.n_new, chances, stream)
    for n in range(1, change.n_new + 1):
        log_ratio += log(chances[n])
    rewrite(text, change.old, change.n_old, change.new, change.n_new)
    return log_ratio


def recut_types(
    object counts,  # as for `sweep`, like the next five
    const int32_t[::1] letters,
    const int64_t[::1] offsets,
    uint8_t[::1] ends,
    int32_t[::1] seats,
    int32_t[::1] words,
    const int64_t[:, ::1] runs,  # (runs, 4) of one word or two: utterance, start, first word's stop, stop
    const int64_t[:, ::1] moves,  # (moves, 3) a range of runs, and the new first word's length
    uint64_t key,
):
    """Makes each move on all of its runs that are still as listed, and keeps it if the probability rises."""
    cdef Lexicon lexicon = view(counts)
    cdef Text text = Text(&letters[0], &ends[0], &words[0], &seats[0], 0, 0, 0)
    cdef uint8_t[::1] memory = np.empty(np.ptp(moves[:, :2], axis=1).max() * sizeof(Change), np.uint8)
    cdef Change* changes = <Change*>&memory[0]
    cdef Change* change
    cdef double[4] chances
    cdef uint64_t stream = fg_stream(key, 0)
    cdef int64_t move, run, start, middle, stop
    cdef double log_ratio
    with nogil:
        for move in range(moves.shape[0]):
            change, log_ratio = changes, 0
            for run in range(moves[move, 0], moves[move, 1]):
                turn_to(&text, &offsets[0], runs[run, 0], letters.shape[0])
                start, middle, stop = runs[run, 1], runs[run, 2], runs[run, 3]
                if word_start(&text, middle - 1) != start or word_stop(&text, start) != middle:
                    continue
                if middle < stop and word_stop(&text, middle) != stop:
                    continue
                if not has_room(&lexicon, MOST_TOKENS):
                    with gil:
                        return False
                log_ratio += recut(&lexicon, &text, start, start + moves[move, 2], stop, change, &stream)
                change += 1
            while log_ratio <= 0 and change > changes:
                change -= 1
                take_away(&lexicon, change.new, change.n_new, chances)
                put_back(&lexicon, change.old, change.n_old)
                rewrite(&text, change.new, change.n_new, change.old, change.n_old)
    keep_sizes(&lexicon, counts)
    return True
