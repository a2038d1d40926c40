"""The sampler of an adaptor grammar (Johnson, Griffiths and Goldwater 2007).

Each adapted symbol has a Pitman-Yor restaurant, whose tables are labelled with subtrees. A *piece* is a
sentence's tree or a table's label, down to the adapted symbols within it. It lists its nodes from the top
down and from left to right: a rule's slot, or ~t for a customer at table t. A *dish* is the tables of one
symbol with the same words.

Every move takes one piece out, draws another from the chart of a PCFG whose weights are the counts as they
then stand, and accepts it by Metropolis-Hastings. That PCFG cannot seat two of a piece's customers at one new
table, so a piece that has such a pair stays. The move that reseats one customer at a time leads into and out
of those states.

Between sweeps the state is one array. It has each sentence's piece in turn, in which a customer is OPENS
followed by its table's piece, or else OPENS - 1 - t for the t-th table that was opened.
"""

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

import numpy as np

from .chart cimport Chart, Choice
from .growing cimport Index, Rows, on_cache_line
from .stream cimport fg_stream, fg_uniform

cdef enum:
    NONE = -1
    OPENS = -1

cdef double RESEATED = 0.25  # the share of one symbol's customers that a sweep reseats one at a time

MOST_WALKED = 64  # a dish with more tables is drawn from by its tickets


cdef struct Piece:
    int32_t start, length  # in the pool


cdef struct Table:
    # `node` is that of its words in the trie, and `next` is in its dish
    int32_t adaptor, node, size, next, mark
    int32_t first_word, n_words
    Piece label
    int32_t previous, n_tickets


cdef struct Dish:
    int32_t n_customers, n_tables, first_table
    int32_t box  # NONE, or a place in `boxes` that has a number of tickets, their room, and then their tables


cdef class Adaptors(Chart):
    """An *adaptor* is an adapted symbol's number, in which each comes after those that it can derive.
    `parameters` has a row for each: its concentration and its discount."""

    cdef const int32_t[::1] adapted, adaptors, unary_slots, state
    cdef const int32_t[:, ::1] unary_rules
    cdef const double[::1] priors, prior_sums, masses
    cdef const double[:, ::1] parameters
    cdef double[::1] own_weights, unary_weights, factors, cached
    cdef int32_t[::1] counts, totals, span_nodes
    cdef int32_t[:, ::1] restaurants, sentence_pieces  # (adaptors, 2) customers and tables; (sentences, 2)
    cdef Rows pool, unfinished, table_rows, dishes, boxes
    cdef Index trie  # from a node and a word to the next node, less 1
    cdef int64_t n_read, exponent
    cdef int32_t mark, word, most_walked
    cdef uint64_t stream
    cdef double ratio  # times 2^exponent: the Hastings ratio so far

    def __init__(self, str instruction_set, layout, sentences, int32_t longest, adapted, unary_slots, priors):
        """`unary_slots` has each unary rule after those of its child, and `priors` a Dirichlet's for each
        slot."""
        self.own_weights, self.unary_weights = np.zeros(len(priors)), np.zeros(len(unary_slots) + 1)
        super().__init__(instruction_set, layout, self.own_weights, self.unary_weights, sentences, longest)
        self.adapted, self.unary_slots, self.priors = adapted, unary_slots, priors
        self.unary_rules = np.append(layout.rules[unary_slots, :2], [[0, 0]], axis=0).astype(np.int32)
        self.grammar.chains, self.grammar.chain_weights = &self.unary_rules[0, 0], &self.unary_weights[0]
        self.grammar.n_chains, self.grammar.are_in_order = len(unary_slots), True
        adaptors = np.full(layout.n_symbols, NONE, np.int32)
        adaptors[adapted] = range(len(adapted))
        self.adaptors, self.prior_sums = adaptors, np.bincount(layout.parents, priors, layout.n_symbols)
        self.factors = np.ones(layout.n_symbols)
        n_places = (longest + 8) * (longest + 10) // 2 + 16
        self.cached, self.span_nodes = np.zeros(len(adapted) * n_places + 8), np.zeros(n_places, np.int32)
        self.chart.n_cached, self.chart.cached_symbols = len(adapted), &self.adapted[0]
        self.chart.cached = <double*>on_cache_line(&self.cached[0])
        self.pool, self.unfinished, self.trie, self.masses = Rows(1), Rows(1), Index(), None
        self.table_rows, self.dishes = Rows(sizeof(Table) // 4), Rows(len(adapted) * sizeof(Dish) // 4)
        self.boxes, self.most_walked = Rows(1), MOST_WALKED
        self.sentence_pieces = np.zeros((len(sentences), 2), np.int32)

    cdef clear(self, const double[:, ::1] parameters):
        self.parameters, self.restaurants = parameters, np.zeros((self.adapted.shape[0], 2), np.int32)
        self.counts = np.zeros(self.priors.shape[0], np.int32)
        self.totals = np.zeros(self.adaptors.shape[0], np.int32)
        self.pool.count = self.unfinished.count = self.table_rows.count = self.dishes.count = self.mark = 0
        self.boxes.count = 0
        self.trie.clear()
        self.add_node()

    # The tables. A pointer to one holds only until another is made.

    cdef inline Table* table(self, int32_t number) noexcept nogil:
        return <Table*>&self.table_rows.room[number, 0]

    cdef inline Dish* dish(self, int32_t node, int32_t adaptor) noexcept nogil:
        return <Dish*>&self.dishes.room[node, 0] + adaptor

    cdef int add_node(self) except -1 nogil:
        cdef Dish* dishes = <Dish*>self.dishes.add()
        cdef int32_t adaptor
        for adaptor in range(self.adapted.shape[0]):
            dishes[adaptor] = Dish(0, 0, NONE, NONE)
        return 0

    cdef int32_t node_of(self, const int32_t* words, int32_t n) except -1 nogil:
        cdef int32_t i, node = 0
        for i in range(n):
            node = self.trie.number(<uint64_t>node << 32 | words[i]) + 1
            if node == self.dishes.count:
                self.add_node()
        return node

    cdef int finish(self, int64_t first, Piece* piece) except -1 nogil:
        """Moves the unfinished nodes from `first` on to the pool."""
        cdef int64_t place
        piece[0] = Piece(self.pool.count, self.unfinished.count - first)
        for place in range(first, self.unfinished.count):
            self.pool.add()[0] = self.unfinished.room[place, 0]
        self.unfinished.count = first
        return 0

    cdef int finish_table(
        self, int32_t number, int32_t adaptor, int64_t first, int32_t word, int32_t n
    ) except -1 nogil:
        """It has no customer yet, but the piece above it gets one."""
        cdef Table table = Table(
            adaptor, self.node_of(&self.words[word], n), 0, NONE, 0, word, n, Piece(0, 0), NONE, 0
        )
        self.finish(first, &table.label)
        self.table(number)[0] = table
        self.unfinished.add()[0] = ~number
        return 0

    # Counts.

    cdef inline void multiply(self, double factor) noexcept nogil:
        cdef int exponent
        self.ratio *= factor
        if not 1e-100 < self.ratio < 1e100:
            self.ratio = frexp(self.ratio, &exponent)
            self.exponent += exponent

    cdef inline double seat_probability(self, int32_t adaptor, int32_t size) noexcept nogil:
        """Of a table with that many customers, or of a new one."""
        cdef double concentration = self.parameters[adaptor, 0], discount = self.parameters[adaptor, 1]
        cdef double weight = (
            size - discount if size else concentration + discount * self.restaurants[adaptor, 1]
        )
        return weight / (self.restaurants[adaptor, 0] + concentration)

    cdef inline double rule_probability(self, int32_t rule) noexcept nogil:
        cdef int32_t parent = self.parents[rule]
        return (self.counts[rule] + self.priors[rule]) / (self.totals[parent] + self.prior_sums[parent])

    cdef void add(self, Piece piece) noexcept nogil:
        """Multiplies the ratio by the piece's probability."""
        cdef int32_t place, entry
        cdef Table* table
        cdef Dish* dish
        for place in range(piece.start, piece.start + piece.length):
            entry = self.pool.room[place, 0]
            if entry >= 0:
                self.multiply(self.rule_probability(entry))
                self.counts[entry] += 1
                self.totals[self.parents[entry]] += 1
                continue
            table = self.table(~entry)
            dish = self.dish(table.node, table.adaptor)
            self.multiply(self.seat_probability(table.adaptor, table.size))
            table.size, dish.n_customers = table.size + 1, dish.n_customers + 1
            self.restaurants[table.adaptor, 0] += 1
            if dish.box != NONE:
                self.add_ticket(dish, ~entry)
            if table.size == 1:
                table.previous = NONE
                if dish.first_table != NONE:
                    self.table(dish.first_table).previous = ~entry
                table.next, dish.first_table, dish.n_tables = dish.first_table, ~entry, dish.n_tables + 1
                self.restaurants[table.adaptor, 1] += 1
                self.add(table.label)

    cdef void remove(self, Piece piece) noexcept nogil:
        """Divides the ratio by the piece's probability. An emptied table keeps its label, so `add` undoes
        this."""
        cdef int32_t place, entry
        cdef Table* table
        cdef Dish* dish
        for place in range(piece.start, piece.start + piece.length):
            entry = self.pool.room[place, 0]
            if entry >= 0:
                self.counts[entry] -= 1
                self.totals[self.parents[entry]] -= 1
                self.multiply(1 / self.rule_probability(entry))
                continue
            table = self.table(~entry)
            dish = self.dish(table.node, table.adaptor)
            table.size, dish.n_customers = table.size - 1, dish.n_customers - 1
            self.restaurants[table.adaptor, 0] -= 1
            if not table.size:
                if table.next != NONE:
                    self.table(table.next).previous = table.previous
                if table.previous != NONE:
                    self.table(table.previous).next = table.next
                else:
                    dish.first_table = table.next
                dish.n_tables -= 1
                self.restaurants[table.adaptor, 1] -= 1
                self.remove(table.label)
            self.multiply(1 / self.seat_probability(table.adaptor, table.size))

    # The proposal.

    cdef void weigh_rules(self, const int32_t* words, int32_t n) noexcept nogil:
        """Those for other words than these are left as they are."""
        cdef int32_t symbol, rule, i
        for symbol in range(self.grammar.n_symbols):
            self.factors[symbol] = 1 / (self.totals[symbol] + self.prior_sums[symbol])
        for i in range(self.adapted.shape[0]):
            self.factors[self.adapted[i]] *= self.seat_probability(i, 0)
        for rule in range(self.first_lexical):
            self.own_weights[rule] = (
                (self.counts[rule] + self.priors[rule]) * self.factors[self.parents[rule]]
            )
        for i in range(n):
            for rule in range(self.word_rules[words[i]], self.word_rules[words[i] + 1]):
                self.own_weights[rule] = (
                    (self.counts[rule] + self.priors[rule]) * self.factors[self.parents[rule]]
                )

    cdef double fill_with_dishes(
        self, int32_t word, int32_t n, int32_t root, int32_t skipped, bint maximize
    ) noexcept nogil:
        """Over n words from that one. The adaptor `skipped` has no dishes here."""
        cdef int32_t start, end, node, adaptor
        cdef int64_t place
        cdef Dish* dish
        self.word = word
        if not self.load(&self.words[word], n):
            return -INFINITY
        for start in range(self.unary_slots.shape[0]):
            self.unary_weights[start] = self.own_weights[self.unary_slots[start]]
        memset(self.chart.cached, 0, sizeof(double) * self.chart.n_cached * self.chart.n_places)
        for start in range(n):
            node = 0
            for end in range(start + 1, n + 1):
                node = self.trie.find(<uint64_t>node << 32 | self.sentence[end - 1]) + 1
                if not node:
                    break
                place, dish = self.place(start, end), self.dish(node, 0)
                self.span_nodes[place] = node
                for adaptor in range(self.chart.n_cached):
                    if dish[adaptor].n_tables and adaptor != skipped:
                        self.chart.cached[adaptor * self.chart.n_places + place] = (
                            self.dish_weight(dish + adaptor, adaptor)
                        )
        return self.fill_inside(root, maximize)

    cdef inline double dish_weight(self, const Dish* dish, int32_t adaptor) noexcept nogil:
        if self.masses is not None:
            return self.masses[dish.first_table]
        cdef double weight = dish.n_customers - self.parameters[adaptor, 1] * dish.n_tables
        return weight / (self.restaurants[adaptor, 0] + self.parameters[adaptor, 0])

    cdef void add_ticket(self, Dish* dish, int32_t number) noexcept nogil:
        cdef int32_t* box = &self.boxes.room[dish.box, 0]
        if box[0] == box[1]:
            self.drop_box(dish)
        else:
            box[2 + box[0]] = number
            box[0] += 1
            self.table(number).n_tickets += 1

    cdef void drop_box(self, Dish* dish) noexcept nogil:
        cdef int32_t* box = &self.boxes.room[dish.box, 0]
        cdef int32_t k
        for k in range(box[0]):
            self.table(box[2 + k]).n_tickets = 0
        dish.box = NONE

    cdef int32_t draw_by_ticket(self, Dish* dish, double discount) except -1 nogil:
        """In constant time on average, as a common word starts with a table for each of its tokens. Each
        customer leaves a ticket with its table's number, and never takes it back. So a ticket is drawn, and
        kept with the probability (size - discount) / the table's tickets."""
        cdef int32_t number = dish.first_table, _k
        cdef int32_t* box
        if dish.box != NONE and self.boxes.room[dish.box, 0] > 4 * dish.n_customers:
            self.drop_box(dish)
        if dish.box == NONE:
            dish.box = self.boxes.count
            for _k in range(2 + 2 * dish.n_customers):
                self.boxes.add()[0] = 0
            self.boxes.room[dish.box + 1, 0] = 2 * dish.n_customers
            while number != NONE:
                for _k in range(self.table(number).size):
                    self.add_ticket(dish, number)
                number = self.table(number).next
        box = &self.boxes.room[dish.box, 0]
        while True:
            number = box[2 + <int32_t>(fg_uniform(&self.stream) * box[0])]
            if fg_uniform(&self.stream) * self.table(number).n_tickets < self.table(number).size - discount:
                return number

    cdef int32_t draw_table(self, int32_t adaptor, int64_t place) except -1 nogil:
        cdef Dish* dish = self.dish(self.span_nodes[place], adaptor)
        if dish.n_tables > self.most_walked:
            return self.draw_by_ticket(dish, self.parameters[adaptor, 1])
        cdef int32_t number = dish.first_table
        cdef double discount = self.parameters[adaptor, 1]
        cdef double left = fg_uniform(&self.stream) * (dish.n_customers - discount * dish.n_tables)
        while self.table(number).next != NONE and left >= self.table(number).size - discount:
            left, number = left - (self.table(number).size - discount), self.table(number).next
        return number

    cdef bint propose(
        self, int32_t symbol, int32_t start, int32_t end, bint maximize, bint is_label
    ) except -1 nogil:
        """Adds a subtree to the unfinished nodes. False if a weight was too small to follow."""
        cdef int32_t adaptor = NONE if is_label else self.adaptors[symbol], number, split
        cdef int64_t place = self.place(start, end), first = self.unfinished.count
        cdef double target = 0, of_dish = 0
        if not maximize:
            target = fg_uniform(&self.stream) * self.chart.inside[symbol * self.chart.n_places + place]
        if adaptor != NONE:
            of_dish = ldexp(
                self.chart.cached[adaptor * self.chart.n_places + place], -self.chart.exponents[place]
            )
        cdef Choice choice = Choice(NONE, 0, 0)
        if maximize or target >= of_dish:
            choice = self.choose(symbol, start, end, maximize, of_dish if maximize else target - of_dish, 1)
        if choice.rule == NONE:
            if of_dish:
                number = self.draw_table(adaptor, place)
                self.unfinished.add()[0] = ~number
            return of_dish > 0
        self.unfinished.add()[0] = choice.rule
        if choice.rule < self.first_lexical:
            split = choice.split if choice.rule < self.first_unary else end
            if not self.propose(self.rules[choice.rule, 1], start, split, maximize, False):
                return False
            if split < end and not self.propose(self.rules[choice.rule, 2], split, end, maximize, False):
                return False
        if adaptor != NONE:
            self.table_rows.add()
            self.finish_table(self.table_rows.count - 1, adaptor, first, self.word + start, end - start)
        return True

    cdef bint weigh_proposal(self, Piece piece, bint divides) noexcept nogil:
        """Multiplies or divides the ratio by the weight with which the piece is proposed. False if it never
        is."""
        cdef int32_t place, entry
        cdef double weight
        cdef Table* table
        for place in range(piece.start, piece.start + piece.length):
            entry = self.pool.room[place, 0]
            if entry >= 0:
                weight = self.own_weights[entry]
            elif self.table(~entry).size:
                weight = self.seat_probability(self.table(~entry).adaptor, self.table(~entry).size)
            else:
                table = self.table(~entry)
                if table.mark == self.mark:
                    return False
                table.mark, weight = self.mark, 1
                if not self.weigh_proposal(table.label, divides):
                    return False
            self.multiply(1 / weight if divides else weight)
        return True

    cdef int resample(
        self, Piece* piece, int32_t symbol, int32_t word, int32_t n, bint is_label
    ) except -1 nogil:
        """`piece` covers n words from that one, and must not point into a table."""
        cdef Piece proposed
        cdef int32_t skipped = self.adaptors[symbol] if is_label else NONE
        self.ratio, self.exponent, self.mark, self.unfinished.count = 1, 0, self.mark + 1, 0
        self.remove(piece[0])
        self.weigh_rules(&self.words[word], n)
        if (
            self.weigh_proposal(piece[0], False)
            and self.fill_with_dishes(word, n, symbol, skipped, False) > -INFINITY
            and self.propose(symbol, 0, n, False, is_label)
        ):
            self.finish(0, &proposed)
            self.weigh_proposal(proposed, True)
            self.add(proposed)
            if fg_uniform(&self.stream) < ldexp(self.ratio, max(min(self.exponent, 2000), -2000)):
                piece[0] = proposed
                return 0
            self.remove(proposed)
        self.add(piece[0])
        return 0

    cdef int reseat(self, Piece piece, int32_t adaptor) except -1 nogil:
        cdef int32_t place, entry
        cdef Piece customer
        cdef Table table
        for place in range(piece.start, piece.start + piece.length):
            entry = self.pool.room[place, 0]
            if entry < 0 and self.table(~entry).adaptor == adaptor and fg_uniform(&self.stream) < RESEATED:
                table, customer = self.table(~entry)[0], Piece(place, 1)
                self.resample(&customer, self.adapted[adaptor], table.first_word, table.n_words, False)
                self.pool.room[place, 0] = self.pool.room[customer.start, 0]
        return 0

    # The state.

    cdef inline Piece* piece_of(self, int64_t sentence) noexcept nogil:
        return <Piece*>&self.sentence_pieces[sentence, 0]

    cdef bint read(self, int32_t symbol, int64_t end, int32_t depth) except -1 nogil:
        """Adds the state's next subtree to the unfinished nodes. False unless it fits the words, up to
        `end`."""
        cdef int32_t adaptor = self.adaptors[symbol], word = self.word, number = NONE, entry
        cdef int64_t first = self.unfinished.count
        cdef Table table
        if self.n_read + (adaptor != NONE) > self.state.shape[0] or word >= end or depth < 0:
            return False
        if adaptor != NONE:
            entry, self.n_read = self.state[self.n_read], self.n_read + 1
            if entry != OPENS:
                if not 0 <= OPENS - 1 - entry < self.table_rows.count:
                    return False
                table = self.table(OPENS - 1 - entry)[0]
                self.unfinished.add()[0], self.word = ~(OPENS - 1 - entry), word + table.n_words
                if table.adaptor != adaptor or self.word > end:
                    return False
                return self.node_of(&self.words[word], table.n_words) == table.node
            number = self.table_rows.count
            memset(self.table_rows.add(), 255, sizeof(Table))
        if self.n_read == self.state.shape[0]:
            return False
        entry, self.n_read = self.state[self.n_read], self.n_read + 1
        if not 0 <= entry < self.parents.shape[0] or self.parents[entry] != symbol or not self.priors[entry]:
            return False
        self.unfinished.add()[0] = entry
        if entry >= self.first_lexical:
            self.word += 1
            if self.rules[entry, 2] != self.words[word]:
                return False
        elif not self.read(self.rules[entry, 1], end, depth - 1):
            return False
        elif entry < self.first_unary and not self.read(self.rules[entry, 2], end, depth - 1):
            return False
        if adaptor != NONE:
            self.finish_table(number, adaptor, first, word, self.word - word)
        return True

    def restore(self, const int32_t[::1] state, const double[:, ::1] parameters, int32_t deepest):
        """Everything follows from the state, so a sweep depends on nothing else that came before it."""
        cdef int64_t sentence, end
        cdef bint is_sound = True
        self.clear(parameters)
        self.state, self.n_read = state, 0
        with nogil:
            for sentence in range(self.sentence_pieces.shape[0]):
                self.word, end = self.offsets[sentence], self.offsets[sentence + 1]
                is_sound = is_sound and self.read(self.start, end, deepest) and self.word == end
                if is_sound:
                    self.finish(0, self.piece_of(sentence))
                    self.add(self.piece_of(sentence)[0])
        if not is_sound or self.n_read != state.shape[0]:
            raise ValueError("The model's trees do not fit these sentences.")

    cdef int write(self, Piece piece, Rows out, int32_t* n_opened) except -1 nogil:
        """As a state, if the tables' marks are NONE. Without `n_opened`, as the rules of the whole tree."""
        cdef int32_t place, entry
        cdef Table* table
        for place in range(piece.start, piece.start + piece.length):
            entry = self.pool.room[place, 0]
            if entry >= 0:
                out.add()[0] = entry
                continue
            table = self.table(~entry)
            if n_opened:
                out.add()[0] = OPENS if table.mark == NONE else OPENS - 1 - table.mark
                if table.mark != NONE:
                    continue
                table.mark, n_opened[0] = n_opened[0], n_opened[0] + 1
            self.write(table.label, out, n_opened)
        return 0

    def export(self):
        cdef Rows out = Rows(1)
        cdef int32_t number, n_opened = 0
        with nogil:
            for number in range(self.table_rows.count):
                self.table(number).mark = NONE
            for number in range(self.sentence_pieces.shape[0]):
                self.write(self.piece_of(number)[0], out, &n_opened)
        return out.array()[:, 0].copy()

    def describe(self):
        """Just after `restore`: rows of (adaptor, dish, size, first word, words) for the tables; the rules'
        counts."""
        return self.table_rows.array()[:, [0, 1, 2, 5, 6]], np.array(self.counts)

    def whole_trees(self, const int64_t[::1] tables=None):
        """The rules of those tables' trees, or else of the sentences'; and their offsets."""
        cdef Rows out = Rows(1)
        cdef int64_t n = self.sentence_pieces.shape[0] if tables is None else tables.shape[0], k
        cdef int64_t[::1] offsets = np.zeros(n + 1, np.int64)
        with nogil:
            for k in range(n):
                self.write(self.piece_of(k)[0] if tables is None else self.table(tables[k]).label, out, NULL)
                offsets[k + 1] = out.count
        return out.array()[:, 0].copy(), np.asarray(offsets)

    # Training.

    cdef int parse(self, int64_t sentence, bint maximize) except -1 nogil:
        """Gives the sentence a piece, which is empty if it has no parse, and changes no count."""
        cdef int32_t word = self.offsets[sentence], n = self.offsets[sentence + 1] - word
        self.unfinished.count = 0
        if not (
            0 < n <= self.longest and self.fill_with_dishes(word, n, self.start, NONE, maximize) > -INFINITY
        ):
            return self.finish(0, self.piece_of(sentence))
        if not self.propose(self.start, 0, n, maximize, False):
            self.unfinished.count = 0
        return self.finish(0, self.piece_of(sentence))

    def start_afresh(self, const double[:, ::1] parameters, uint64_t key):
        """Draws every tree from the prior alone, with a new table for each customer."""
        cdef int64_t sentence
        self.clear(parameters)
        with nogil:
            self.stream = fg_stream(key, 0)
            for sentence in range(self.sentence_pieces.shape[0]):
                self.weigh_rules(
                    &self.words[self.offsets[sentence]], self.offsets[sentence + 1] - self.offsets[sentence]
                )
                self.parse(sentence, False)

    def sweep(self, uint64_t key, int32_t reseated):
        """Just after `restore`: every table's label, some customers of one adaptor, and then every sentence.

        The adaptors go from the bottom up. So the tables that a move goes through are those that `restore`
        made, in an order that the things which it resamples have no part in."""
        cdef int32_t adaptor, number, n_tables = self.table_rows.count
        cdef int64_t sentence
        cdef Table table
        with nogil:
            self.stream = fg_stream(key, 0)
            for adaptor in range(self.adapted.shape[0]):
                for number in range(n_tables):
                    table = self.table(number)[0]
                    if table.adaptor == adaptor:
                        self.resample(
                            &table.label, self.adapted[adaptor], table.first_word, table.n_words, True
                        )
                        self.table(number).label = table.label
                for number in range(n_tables if adaptor == reseated else 0):
                    if self.table(number).adaptor > adaptor:
                        self.reseat(self.table(number).label, adaptor)
                for sentence in range(self.sentence_pieces.shape[0] if adaptor == reseated else 0):
                    self.reseat(self.piece_of(sentence)[0], adaptor)
            for sentence in range(self.sentence_pieces.shape[0]):
                number = self.offsets[sentence]
                self.resample(
                    self.piece_of(sentence), self.start, number, self.offsets[sentence + 1] - number, False
                )

    # New sentences.

    def freeze(
        self,
        const double[::1] weights,
        const int32_t[::1] trees,
        const int64_t[::1] offsets,
        const double[::1] masses,
    ):
        """Gives the rules those weights, and makes a dish of each whole tree, with that weight."""
        cdef int32_t number, adaptor, node, place, entry
        self.clear(np.zeros((self.adapted.shape[0], 2)))
        self.own_weights[:], self.masses = weights, masses
        with nogil:
            for number in range(masses.shape[0]):
                node, adaptor = 0, self.adaptors[self.parents[trees[offsets[number]]]]
                for place in range(offsets[number], offsets[number + 1]):
                    self.pool.add()[0] = entry = trees[place]
                    if entry >= self.first_lexical:
                        node = self.trie.number(<uint64_t>node << 32 | self.rules[entry, 2]) + 1
                        if node == self.dishes.count:
                            self.add_node()
                (<Table*>self.table_rows.add())[0] = Table(
                    adaptor, node, 1, NONE, 0, 0, 0,
                    Piece(offsets[number], offsets[number + 1] - offsets[number]), NONE, 0
                )
                self.dish(node, adaptor)[0] = Dish(1, 1, number, NONE)

    def answer(
        self, int64_t first, int64_t last, double[::1] log_weights, uint64_t[::1] keys=None, int32_t n_draws=0
    ):
        """After `freeze`: writes those sentences' log weights. Returns the rules of each one's best tree; or
        with `keys`, of so many draws from each one's stream. Also their offsets."""
        cdef Rows out = Rows(1)
        cdef int64_t n_each = 1 if keys is None else n_draws, sentence, k, n_tables = self.table_rows.count
        cdef int64_t n_pooled = self.pool.count, word, n
        cdef int64_t[::1] offsets = np.zeros((last - first) * n_each + 1, np.int64)
        cdef Piece piece
        cdef bint has_parse
        with nogil:
            for sentence in range(first, last):
                word, n = self.offsets[sentence], self.offsets[sentence + 1] - self.offsets[sentence]
                log_weights[sentence] = -INFINITY if n else 0
                if 0 < n <= self.longest:
                    log_weights[sentence] = self.fill_with_dishes(word, n, self.start, NONE, keys is None)
                has_parse = n > 0 and log_weights[sentence] > -INFINITY
                self.stream = 0 if keys is None else keys[sentence]
                for k in range(n_each):
                    self.unfinished.count, self.pool.count, self.table_rows.count = 0, n_pooled, n_tables
                    if has_parse and self.propose(self.start, 0, n, keys is None, False):
                        self.finish(0, &piece)
                        self.write(piece, out, NULL)
                    offsets[(sentence - first) * n_each + k + 1] = out.count
            self.pool.count, self.table_rows.count = n_pooled, n_tables
        return out.array()[:, 0].copy(), np.asarray(offsets)


def spans_of(const int32_t[:, ::1] rules, const int32_t[::1] trees, const int64_t[::1] offsets):
    """For each node of some whole trees: the words of all before it, and its own number of words. Raises
    ValueError unless they are trees under those rules."""
    cdef int32_t[:, ::1] spans = np.empty((trees.shape[0], 2), np.int32)
    cdef int64_t[::1] waiting = np.empty(trees.shape[0] + 1, np.int64)
    cdef int64_t tree, node, n_waiting, n_words = 0, side
    cdef bint is_sound = True
    with nogil:
        for node in range(trees.shape[0]):
            spans[node, 0], spans[node, 1] = n_words, rules[trees[node], 1] == NONE
            n_words += spans[node, 1]
        for tree in range(offsets.shape[0] - 1):
            n_waiting = 0
            for node in range(offsets[tree + 1] - 1, offsets[tree] - 1, -1):
                for side in range(
                    1, 1 if rules[trees[node], 1] == NONE else 3 - (rules[trees[node], 2] == NONE)
                ):
                    is_sound &= n_waiting > 0
                    if is_sound:
                        n_waiting -= 1
                        is_sound = rules[trees[waiting[n_waiting]], 0] == rules[trees[node], side]
                        spans[node, 1] += spans[waiting[n_waiting], 1]
                waiting[n_waiting], n_waiting = node, n_waiting + 1
            is_sound &= n_waiting <= 1
    if not is_sound:
        raise ValueError("its trees do not follow its rules.")
    return np.asarray(spans)
