"""A chart for a context-free grammar: it loads each sentence, has simd/chart.h fill the tables, and reads
counts, posteriors, trees or forests off them. `_inference/chart.py` describes a layout and sentences."""

from libc.math cimport INFINITY, ldexp, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

import numpy as np

from .charts cimport FG_GROUP_PAIRS, FG_NO_EXPONENT, fg_chart, fg_grammar, fg_pair_group
from .dispatch cimport FG_DOUBLE_LANES, routines
from .growing cimport Rows, on_cache_line
from .stream cimport fg_stream, fg_uniform

GROUP_PAIRS = FG_GROUP_PAIRS


cdef inline int64_t lay_out(int64_t* rows, int32_t n_words) noexcept nogil:
    """Returns the places, an odd number of vectors, so that the symbols spread over the cache."""
    cdef int32_t width
    rows[0] = rows[1] = 0
    for width in range(1, n_words + 1):
        rows[width + 1] = (
            rows[width] + (n_words - width + FG_DOUBLE_LANES) // FG_DOUBLE_LANES * FG_DOUBLE_LANES
        )
    return (rows[n_words + 1] + FG_DOUBLE_LANES) | FG_DOUBLE_LANES


cdef class Chart:
    """For one thread. Its methods take the sentences from `first` up to `last`."""

    def __init__(self, str instruction_set, layout, weights, chain_weights, sentences, int32_t longest):
        """A sentence of more than `longest` words has no parse."""
        self.routine, self.longest = routines(instruction_set), longest
        self.start, self.n_visible = layout.start, layout.n_visible
        self.first_unary, self.first_lexical = layout.first_unary, layout.first_lexical
        self.rules, self.groups, self.chains = layout.rules, layout.groups, layout.chains
        self.parents, self.rights, self.pair_rules = layout.parents, layout.rights, layout.pair_rules
        self.by_parent, self.parent_rules = layout.by_parent, layout.parent_rules
        self.word_rules, self.weights, self.chain_weights = layout.word_rules, weights, chain_weights
        self.words, self.offsets = sentences.words, sentences.offsets
        self.brackets, self.bracket_offsets = sentences.brackets, sentences.bracket_offsets
        self.span_weights, self.square_offsets = sentences.span_weights, sentences.square_offsets
        self.grammar = fg_grammar(
            layout.n_symbols, self.groups.shape[0], self.chains.shape[0], layout.n_dense, NULL, NULL,
            &self.pair_rules[0], &self.parents[0], &self.weights[0], NULL, NULL, False,
        )
        if self.groups.shape[0]:
            self.grammar.groups = <const fg_pair_group*>&self.groups[0, 0]
            self.grammar.rights = &self.rights[0]
        if self.chains.shape[0]:
            self.grammar.chains, self.grammar.chain_weights = &self.chains[0, 0], &self.chain_weights[0]
        self.make_room(longest)

    cdef make_room(self, int32_t longest):
        cdef int64_t[::1] rows = np.empty(longest + 2, np.int64)
        cdef int64_t n_places = lay_out(&rows[0], longest), size = n_places * self.grammar.n_symbols
        cdef int64_t n_rows = 2 * (self.grammar.n_symbols + longest + FG_GROUP_PAIRS)
        self.tables = np.zeros(n_places + 3 * size + (n_rows + 1) * FG_DOUBLE_LANES)
        self.integers = np.zeros(n_places + 4 * (longest + 2), np.int64)
        self.waiting = np.empty((longest + 1, 3), np.int32)
        cdef double* inside = <double*>on_cache_line(&self.tables[0]) + n_places
        self.chart = fg_chart(
            0, 0, &self.integers[n_places], &self.integers[0], inside - n_places, inside, inside + size,
            inside + 2 * size, NULL, inside + 3 * size, &self.integers[n_places + longest + 2], 0, NULL, NULL,
        )

    cdef void allow_spans(self, int64_t number) noexcept nogil:
        cdef double* factors = self.chart.factors
        cdef int32_t n = self.chart.n_words, start, end, first, last
        cdef int64_t bracket
        for start in range(0 if self.span_weights is None else n):
            for end in range(start + 1, n + 1):
                factors[self.place(start, end)] = (
                    self.span_weights[self.square_offsets[number] + start * (n + 1) + end]
                )
        if self.brackets is None:
            return
        for bracket in range(self.bracket_offsets[number], self.bracket_offsets[number + 1]):
            first, last = self.brackets[bracket, 0], self.brackets[bracket, 1]
            for end in range(first + 1, last):  # one edge of a span that crosses it is inside it
                for start in range(first):
                    factors[self.place(start, end)] = 0
                for start in range(last + 1, n + 1):
                    factors[self.place(end, start)] = 0

    cdef bint load(self, const int32_t* words, int32_t n) noexcept nogil:
        """Lays the chart out with every span allowed, and fills in the words. False if one has no rule."""
        cdef fg_chart* chart = &self.chart
        cdef int64_t symbol, rule, i, width
        self.sentence, chart.n_words, chart.n_places = words, n, lay_out(chart.rows, n)
        memset(chart.factors, 0, sizeof(double) * chart.n_places)
        for width in range(1, n + 1):
            for i in range(chart.rows[width], chart.rows[width] + n - width + 1):
                chart.factors[i] = 1
        for symbol in range(self.grammar.n_symbols):
            memset(chart.inside + symbol * chart.n_places, 0, sizeof(double) * chart.rows[2])
        for i in range(n):
            if words[i] < 0:
                return False
            for rule in range(self.word_rules[words[i]], self.word_rules[words[i] + 1]):
                chart.inside[self.parents[rule] * chart.n_places + i] = self.weights[rule]
        return True

    cdef double fill_inside(self, int32_t root, bint maximize) noexcept nogil:
        """The log of that symbol's weight over all words."""
        cdef int64_t place = self.chart.rows[self.chart.n_words]
        self.routine.chart_inside(&self.grammar, &self.chart, maximize)
        cdef double weight = self.chart.inside[root * self.chart.n_places + place]
        return (
            log(weight) + self.chart.exponents[place] * 0.6931471805599453 if weight > 1e-290 else -INFINITY
        )

    cdef double fill(self, int64_t number, bint maximize) noexcept nogil:
        """The log of the sentence's weight."""
        cdef int64_t n = self.offsets[number + 1] - self.offsets[number]
        self.chart.n_words = 0
        if not n or n > self.longest or not self.load(&self.words[self.offsets[number]], n):
            return -INFINITY if n else 0
        self.allow_spans(number)
        return self.fill_inside(self.start, maximize)

    cdef void fill_outside(self, double* sums) noexcept nogil:
        cdef fg_chart* chart = &self.chart
        cdef int64_t root = self.start * chart.n_places + chart.rows[chart.n_words]
        memset(chart.outside, 0, sizeof(double) * chart.n_places * self.grammar.n_symbols)
        memset(chart.topmost, 0, sizeof(double) * chart.n_places * self.grammar.n_symbols)
        chart.outside[root], chart.sums = 1 / chart.inside[root], sums
        self.routine.chart_outside(&self.grammar, chart)

    def score(self, int64_t first, int64_t last, double[::1] log_weights):
        cdef int64_t number
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)

    def count(self, int64_t first, int64_t last, double[::1] log_weights, double[::1] sums):
        """Adds each rule's expected count over its weight."""
        cdef fg_chart* chart = &self.chart
        cdef int64_t number, rule, width, i, above, below
        cdef double total
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)
                if not chart.n_words or log_weights[number] == -INFINITY:
                    continue
                self.fill_outside(&sums[0])
                for rule in range(self.first_unary, self.first_lexical):
                    above, below = self.rules[rule, 0] * chart.n_places, self.rules[rule, 1] * chart.n_places
                    total = 0
                    for width in range(1, chart.n_words + 1):
                        for i in range(chart.rows[width], chart.rows[width] + chart.n_words - width + 1):
                            total += chart.outside[above + i] * chart.inside[below + i]
                    sums[rule] += total
                for i in range(chart.n_words):
                    for rule in range(
                        self.word_rules[self.sentence[i]], self.word_rules[self.sentence[i] + 1]
                    ):
                        sums[rule] += (
                            chart.outside[self.parents[rule] * chart.n_places + i] * chart.factors[i]
                        )

    def posteriors(
        self, int64_t first, int64_t last, double[::1] log_weights, double[::1] spans, int32_t[::1] labels
    ):
        """Adds each span's posterior to its sentence's square, and writes its likeliest symbol."""
        cdef fg_chart* chart = &self.chart
        cdef int64_t number, start, end, cell, at, symbol
        cdef double best, own
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)
                if not chart.n_words or log_weights[number] == -INFINITY:
                    continue
                self.fill_outside(NULL)
                for start in range(chart.n_words):
                    for end in range(start + 1, chart.n_words + 1):
                        cell, best = self.square_offsets[number] + start * (chart.n_words + 1) + end, 0
                        for symbol in range(self.n_visible):
                            at = symbol * chart.n_places + self.place(start, end)
                            own = chart.topmost[at] * chart.inside[at]
                            spans[cell] += own
                            if own > best:
                                best, labels[cell] = own, symbol

    cdef inline bint offer(
        self, Choice* choice, int32_t rule, int32_t split, double weight, bint maximize
    ) noexcept nogil:
        """True once a draw has reached its target. Should rounding keep it short, the last offer stands."""
        if weight > (choice.weight if maximize else 0):
            choice.rule, choice.split = rule, split
            choice.weight = weight if maximize else choice.weight - weight
        return choice.weight < 0

    cdef inline double split_share(self, int64_t place, int64_t left, int64_t right) noexcept nogil:
        """What takes the product of two children's stored weights to the scale of their parent's."""
        cdef int64_t* exponents = self.chart.exponents
        if exponents[left] == FG_NO_EXPONENT or exponents[right] == FG_NO_EXPONENT:
            return 0
        return ldexp(1, min(exponents[left] + exponents[right] - exponents[place], 1000))

    cdef Choice choose(
        self, int32_t symbol, int32_t start, int32_t end, bint maximize, double target, double span_weight
    ) noexcept nogil:
        """How that symbol is built over that span: the best way that weighs more than `target`; or else the
        way at which their running sum passes it."""
        cdef const double* inside = self.chart.inside
        cdef int64_t n_places = self.chart.n_places, place = self.place(start, end), left, right, entry
        cdef Choice choice = Choice(-1, 0, target)
        cdef int32_t rule, split
        cdef double share, weight
        if end == start + 1:
            for rule in range(
                self.word_rules[self.sentence[start]], self.word_rules[self.sentence[start] + 1]
            ):
                weight = self.weights[rule] * self.chart.factors[place]
                if self.parents[rule] == symbol and self.offer(&choice, rule, 0, weight, maximize):
                    return choice
        for split in range(start + 1, end):
            left, right = self.place(start, split), self.place(split, end)
            share = self.split_share(place, left, right) * span_weight
            for entry in range(
                self.parent_rules[2 * symbol], self.parent_rules[2 * symbol + 1] if share else 0
            ):
                rule = self.by_parent[entry]
                weight = inside[self.rules[rule, 1] * n_places + left]
                weight *= inside[self.rules[rule, 2] * n_places + right]
                if self.offer(&choice, rule, split, weight * share * self.weights[rule], maximize):
                    return choice
        for entry in range(self.parent_rules[2 * symbol + 1], self.parent_rules[2 * symbol + 2]):
            rule = self.by_parent[entry]
            weight = self.weights[rule] * inside[self.rules[rule, 1] * n_places + place]
            if self.offer(&choice, rule, 0, weight, maximize):
                break
        return choice

    cdef bint trace(self, int64_t number, uint64_t* stream, Rows nodes) except -1 nogil:
        """False if a weight was too small to follow."""
        cdef int32_t n = self.chart.n_words, n_waiting = 0, symbol = self.start, start = 0, end = n
        cdef int32_t* node
        cdef Choice choice
        cdef double span_weight = 1, target = 0
        while True:
            if self.span_weights is not None:
                span_weight = self.span_weights[self.square_offsets[number] + start * (n + 1) + end]
            if stream:
                target = self.chart.inside[symbol * self.chart.n_places + self.place(start, end)]
                target *= fg_uniform(stream)
            choice = self.choose(symbol, start, end, stream == NULL, target, span_weight)
            if choice.rule < 0:
                return False
            node = nodes.add()
            node[0], node[1], node[2] = choice.rule, start, end
            if choice.rule < self.first_unary:
                node = &self.waiting[n_waiting, 0]
                node[0], node[1], node[2] = self.rules[choice.rule, 2], choice.split, end
                n_waiting, end = n_waiting + 1, choice.split
            if choice.rule < self.first_lexical:
                symbol = self.rules[choice.rule, 1]
            elif n_waiting:
                n_waiting -= 1
                node = &self.waiting[n_waiting, 0]
                symbol, start, end = node[0], node[1], node[2]
            else:
                return True

    def trees(
        self, int64_t first, int64_t last, double[::1] log_weights, int64_t[::1] sizes, key, int64_t before
    ):
        """The best trees without a `key`, or else draws, as rows of (rule, start, end) from the top down and
        from left to right. `before` is the number of sentence 0 in the whole corpus."""
        cdef Rows nodes = Rows(3)
        cdef bint maximize = key is None
        cdef uint64_t seed = key or 0, stream
        cdef int64_t number, n_before
        with nogil:
            for number in range(first, last):
                log_weights[number], n_before = self.fill(number, maximize), nodes.count
                stream = fg_stream(seed, before + number)
                if self.chart.n_words and log_weights[number] > -INFINITY:
                    if not self.trace(number, NULL if maximize else &stream, nodes):
                        nodes.count, log_weights[number] = n_before, -INFINITY
                sizes[number] = nodes.count - n_before
        return nodes.array()


cdef class ForestChart(Chart):
    """Keeps the edges whose posterior passes a threshold. A unary rule's child must be numbered before its
    parent. simd/charts.h describes a forest."""

    # (symbols * symbols + symbols) by parent and left child, in `by_parent`
    cdef const int32_t[::1] left_rules
    # (places * symbols) 0 for none; (places, 2) and past the last
    cdef int32_t[::1] node_numbers, first_nodes
    cdef Rows nodes, edges
    cdef int64_t first_node

    cdef int add_edge(self, int32_t left, int32_t right, int32_t rule) except -1 nogil:
        cdef int32_t* edge = self.edges.add()
        edge[0], edge[1], edge[2], edge[3] = self.nodes.count - self.first_node, left, right, rule
        return 0

    cdef int add_edges(self, int32_t symbol, int32_t start, int32_t end, double least) except -1 nogil:
        """`least` is the inside weight that an edge needs."""
        cdef const double* inside = self.chart.inside
        cdef int64_t n_places = self.chart.n_places, n_symbols = self.grammar.n_symbols
        cdef int64_t place = self.place(start, end), left, right, entry, node, at
        cdef int32_t rule, split, child
        cdef double share, of_left
        if end == start + 1:
            for rule in range(
                self.word_rules[self.sentence[start]], self.word_rules[self.sentence[start] + 1]
            ):
                if self.parents[rule] == symbol and self.weights[rule] * self.chart.factors[place] >= least:
                    self.add_edge(0, 0, rule)
        for split in range(start + 1, end):
            left, right = self.place(start, split), self.place(split, end)
            if self.first_nodes[2 * right] == self.first_nodes[2 * right + 1]:
                continue
            share = self.split_share(place, left, right)
            for node in range(self.first_nodes[2 * left], self.first_nodes[2 * left + 1]):
                child = self.nodes.room[self.first_node + node, 0]
                of_left, at = inside[child * n_places + left] * share, symbol * (n_symbols + 1) + child
                for entry in range(self.left_rules[at], self.left_rules[at + 1]):
                    rule = self.by_parent[entry]
                    child = self.rules[rule, 2]
                    if self.node_numbers[right * n_symbols + child]:
                        if self.weights[rule] * of_left * inside[child * n_places + right] >= least:
                            self.add_edge(node, self.node_numbers[right * n_symbols + child], rule)
        for entry in range(self.parent_rules[2 * symbol + 1], self.parent_rules[2 * symbol + 2]):
            rule = self.by_parent[entry]
            child = self.rules[rule, 1]
            if self.node_numbers[place * n_symbols + child]:
                if self.weights[rule] * inside[child * n_places + place] >= least:
                    self.add_edge(self.node_numbers[place * n_symbols + child], 0, rule)
        return 0

    cdef bint add_forest(self, double threshold) except -1 nogil:
        """False if it has no whole tree."""
        cdef fg_chart* chart = &self.chart
        cdef int64_t n_symbols = self.grammar.n_symbols, place, at, n_edges
        cdef int32_t width, start, symbol
        cdef int32_t* node = self.nodes.add()
        node[0], node[1], node[2] = 0, 0, 0
        self.first_node = self.nodes.count - 1
        memset(&self.node_numbers[0], 0, sizeof(int32_t) * chart.n_places * n_symbols)
        for width in range(1, chart.n_words + 1):
            for start in range(chart.n_words - width + 1):
                place = self.place(start, start + width)
                self.first_nodes[2 * place] = self.nodes.count - self.first_node
                for symbol in range(n_symbols):
                    at, n_edges = symbol * chart.n_places + place, self.edges.count
                    if chart.outside[at] * chart.inside[at] >= threshold:
                        self.add_edges(symbol, start, start + width, threshold / chart.outside[at])
                    if self.edges.count > n_edges:
                        self.node_numbers[place * n_symbols + symbol] = self.nodes.count - self.first_node
                        node = self.nodes.add()
                        node[0], node[1], node[2] = symbol, start, start + width
                self.first_nodes[2 * place + 1] = self.nodes.count - self.first_node
        return self.node_numbers[chart.rows[chart.n_words] * n_symbols + self.start] != 0

    def forests(
        self,
        int64_t first,
        int64_t last,
        double[::1] log_weights,
        int64_t[:, ::1] sizes,
        left_rules,
        double threshold,
    ):
        """The nodes and the edges. `sizes` gets each sentence's number of both. The start must be the last
        symbol that is used. Where the threshold leaves no tree, it is lowered."""
        cdef int64_t number, n_nodes, n_edges, n_places = lay_out(self.chart.rows, self.longest)
        cdef double own
        self.left_rules, self.nodes, self.edges = left_rules, Rows(3), Rows(4)
        self.node_numbers = np.empty(n_places * self.grammar.n_symbols, np.int32)
        self.first_nodes = np.empty(2 * n_places, np.int32)
        with nogil:
            for number in range(first, last):
                log_weights[number] = self.fill(number, False)
                n_nodes, n_edges, own = self.nodes.count, self.edges.count, threshold
                if self.chart.n_words and log_weights[number] > -INFINITY:
                    self.fill_outside(NULL)
                    while own > 1e-12 and not self.add_forest(own):
                        self.nodes.count, self.edges.count, own = n_nodes, n_edges, own / 10
                sizes[number, 0], sizes[number, 1] = self.nodes.count - n_nodes, self.edges.count - n_edges
        return self.nodes.array(), self.edges.array()
