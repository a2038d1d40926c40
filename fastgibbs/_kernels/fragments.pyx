"""Gibbs sampling of where a treebank's trees are cut into fragments (Cohn, Goldwater and Blunsom 2009).

Each symbol has a Pitman-Yor restaurant, whose dishes are the fragments with that root. The state is a seat
for each node: the table of the fragment that starts there, or INSIDE. A node's *piece* is what lies between
it and the next cuts below, and is known by a hash of 64 bits.
"""

from libc.math cimport pow
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_mix, fg_stream, fg_uniform

cdef enum:
    INSIDE = -1
    NONE = -1

# A common dish has ever more tables, so it keeps a list of its customers, by which one is drawn at once.
FEWEST_LISTED, MOST_WALKED = 64, 24  # customers; tables


cdef packed struct Node:
    int32_t symbol, rule, left, right, parent  # children come before their parent


cdef struct Piece:
    uint64_t hash
    double base  # its probability under the base distribution


cdef struct Dish:
    uint64_t hash
    int32_t n_customers, n_tables, first_table, last_table
    int32_t first_place, n_places  # of its list in `customers`; it has none without places


cdef struct Table:
    int32_t size, dish, before, after


cdef class Fragments:
    """`parameters` has a row for each symbol: its concentration, its discount, and the base distribution's
    probability that a fragment ends at it."""

    cdef const int32_t[:, ::1] node_rows
    cdef const double[::1] rule_probabilities
    cdef const double[:, ::1] parameters
    cdef int32_t[::1] seats, slots, customers, places  # the last has each listed node's place
    cdef int64_t[:, ::1] totals  # (symbols, 2) customers and tables
    cdef uint64_t[:, ::1] room
    cdef const Node* nodes
    cdef Piece* pieces
    cdef Piece* others  # what the pieces above a node would be with its cut changed
    cdef Dish* dishes
    cdef Table* tables
    cdef int32_t n_nodes, n_dishes, free_table, fewest_listed, most_walked
    cdef uint64_t stream

    def __init__(self, const int32_t[:, ::1] nodes, const double[::1] rule_probabilities):
        self.node_rows, self.rule_probabilities, self.n_nodes = nodes, rule_probabilities, nodes.shape[0]
        self.nodes = <const Node*>&nodes[0, 0]
        # A sweep starts with a dish for each node at most, and adds two for each at most.
        self.room = np.zeros((18, self.n_nodes), np.uint64)
        self.pieces, self.others = <Piece*>&self.room[0, 0], <Piece*>&self.room[2, 0]
        self.tables, self.dishes = <Table*>&self.room[4, 0], <Dish*>&self.room[6, 0]
        self.slots = np.empty(1 << (3 * int(self.n_nodes)).bit_length(), np.int32)
        self.customers, self.places = np.empty(2 * self.n_nodes, np.int32), np.empty(self.n_nodes, np.int32)
        self.fewest_listed, self.most_walked = FEWEST_LISTED, MOST_WALKED

    cdef inline Piece as_child(self, int32_t node, bint is_cut, Piece own) noexcept nogil:
        cdef double stop = self.parameters[self.nodes[node].symbol, 2]
        return Piece(0, stop) if is_cut else Piece(own.hash, (1 - stop) * own.base)

    cdef inline Piece child(self, int32_t node) noexcept nogil:
        if node == NONE:
            return Piece(0, 1)
        return self.as_child(node, self.seats[node] != INSIDE, self.pieces[node])

    cdef inline Piece joined(self, int32_t node, Piece left, Piece right) noexcept nogil:
        cdef int32_t rule = self.nodes[node].rule
        return Piece(
            fg_mix(fg_mix(left.hash + <uint64_t>rule + 1) + right.hash),
            self.rule_probabilities[rule] * left.base * right.base,
        )

    cdef inline int32_t* slot_of(self, uint64_t hash) noexcept nogil:
        """It holds the dish, or NONE."""
        cdef uint64_t mask = self.slots.shape[0] - 1, place = hash & mask
        while self.slots[place] != NONE and self.dishes[self.slots[place]].hash != hash:
            place = (place + 1) & mask
        return &self.slots[place]

    cdef inline double at_old_tables(self, uint64_t hash, double discount) noexcept nogil:
        cdef int32_t dish = self.slot_of(hash)[0]
        return 0 if dish == NONE else self.dishes[dish].n_customers - discount * self.dishes[dish].n_tables

    cdef inline double at_new_table(self, int32_t symbol, double base) noexcept nogil:
        return (self.parameters[symbol, 0] + self.parameters[symbol, 1] * self.totals[symbol, 1]) * base

    cdef void open_table(self, int32_t table, int32_t node) noexcept nogil:
        cdef int32_t* slot = self.slot_of(self.pieces[node].hash)
        if slot[0] == NONE:
            self.dishes[self.n_dishes] = Dish(self.pieces[node].hash, 0, 0, NONE, NONE, 0, 0)
            slot[0], self.n_dishes = self.n_dishes, self.n_dishes + 1
        cdef Dish* dish = &self.dishes[slot[0]]
        self.tables[table] = Table(0, slot[0], dish.last_table, NONE)
        if dish.n_tables:
            self.tables[dish.last_table].after = table
        else:
            dish.first_table = table
        dish.last_table, dish.n_tables = table, dish.n_tables + 1
        self.totals[self.nodes[node].symbol, 1] += 1

    cdef inline void sit(self, int32_t node, int32_t table) noexcept nogil:
        cdef Dish* dish = &self.dishes[self.tables[table].dish]
        if dish.n_customers < dish.n_places:
            self.places[node] = dish.first_place + dish.n_customers
            self.customers[self.places[node]] = node
        else:
            dish.n_places = 0  # until the next sweep
        self.seats[node] = table
        self.tables[table].size += 1
        dish.n_customers += 1
        self.totals[self.nodes[node].symbol, 0] += 1

    cdef void leave(self, int32_t node) noexcept nogil:
        """Its seat still marks it as cut."""
        cdef Table* table = &self.tables[self.seats[node]]
        cdef Dish* dish = &self.dishes[table.dish]
        cdef int32_t last
        table.size, dish.n_customers = table.size - 1, dish.n_customers - 1
        if dish.n_places:
            last = self.customers[dish.first_place + dish.n_customers]
            self.customers[self.places[node]], self.places[last] = last, self.places[node]
        self.totals[self.nodes[node].symbol, 0] -= 1
        if table.size:
            return
        (&dish.first_table if table.before == NONE else &self.tables[table.before].after)[0] = table.after
        (&dish.last_table if table.after == NONE else &self.tables[table.after].before)[0] = table.before
        table.after, self.free_table, dish.n_tables = self.free_table, self.seats[node], dish.n_tables - 1
        self.totals[self.nodes[node].symbol, 1] -= 1

    cdef void enter(self, int32_t node, double old, double new) noexcept nogil:
        """At one of the old tables or at a new one, with those odds."""
        cdef int32_t table
        if not old or fg_uniform(&self.stream) * (old + new) >= old:
            table, self.free_table = self.free_table, self.tables[self.free_table].after
            self.open_table(table, node)
        else:
            table = self.draw_table(
                &self.dishes[self.slot_of(self.pieces[node].hash)[0]],
                self.parameters[self.nodes[node].symbol, 1],
            )
        self.sit(node, table)

    cdef inline int32_t draw_table(self, const Dish* dish, double discount) noexcept nogil:
        """By its size less the discount. A random customer's table comes by its size, and may lose."""
        cdef int32_t place, table = dish.first_table
        cdef double left
        while dish.n_places and dish.n_tables > self.most_walked:
            place = dish.first_place + <int32_t>(fg_uniform(&self.stream) * dish.n_customers)
            table = self.seats[self.customers[place]]
            if fg_uniform(&self.stream) * self.tables[table].size > discount:
                return table
        left = fg_uniform(&self.stream) * (dish.n_customers - discount * dish.n_tables)
        while table != dish.last_table and left >= self.tables[table].size - discount:
            left, table = left - (self.tables[table].size - discount), self.tables[table].after
        return table

    cdef void list_customers(self) noexcept nogil:
        """Each list has room to double."""
        cdef int32_t number, node, n_taken = 0
        cdef Dish* dish
        for number in range(self.n_dishes):
            dish = &self.dishes[number]
            if dish.n_customers >= self.fewest_listed:
                dish.first_place, dish.n_places = n_taken + dish.n_customers, 2 * dish.n_customers
                n_taken += dish.n_places
        for node in range(self.n_nodes - 1, -1, -1):
            if self.seats[node] != INSIDE:
                dish = &self.dishes[self.tables[self.seats[node]].dish]
                if dish.n_places:
                    dish.first_place -= 1
                    self.customers[dish.first_place], self.places[node] = node, dish.first_place

    cdef void resample(self, int32_t node, double power) noexcept nogil:
        """Draws whether the node is cut, and the seats of the one or two fragments around it."""
        cdef bint was_cut = self.seats[node] != INSIDE, is_cut
        cdef int32_t below = node, root = self.nodes[node].parent
        cdef Piece other = self.as_child(node, not was_cut, self.pieces[node])
        while True:
            if self.nodes[root].left == below:
                self.others[root] = self.joined(root, other, self.child(self.nodes[root].right))
            else:
                self.others[root] = self.joined(root, self.child(self.nodes[root].left), other)
            if self.seats[root] != INSIDE:
                break
            other, below, root = self.as_child(root, False, self.others[root]), root, self.nodes[root].parent
        self.leave(root)
        if was_cut:
            self.leave(node)

        cdef Piece whole = self.others[root] if was_cut else self.pieces[root], lower = self.pieces[node]
        cdef Piece upper = self.pieces[root] if was_cut else self.others[root]
        cdef int32_t top = self.nodes[root].symbol, symbol = self.nodes[node].symbol
        cdef double discount = self.parameters[symbol, 1]
        cdef double whole_old = self.at_old_tables(whole.hash, self.parameters[top, 1])
        cdef double upper_old = self.at_old_tables(upper.hash, self.parameters[top, 1])
        cdef double whole_new = self.at_new_table(top, whole.base)
        cdef double upper_new = self.at_new_table(top, upper.base)
        # The lower fragment sits down second, and in the same restaurant it finds the upper one there.
        cdef double is_shared = symbol == top, is_same = lower.hash == upper.hash
        cdef double of_lower = (
            self.at_old_tables(lower.hash, discount) + is_same + self.at_new_table(symbol, lower.base)
        )
        upper_old *= of_lower
        upper_new *= of_lower + discount * (is_shared * lower.base - is_same)
        cdef double split = (upper_old + upper_new) / (
            self.totals[symbol, 0] + is_shared + self.parameters[symbol, 0]
        )
        cdef double merged = whole_old + whole_new
        if power != 1 and split:
            merged = split * pow(merged / split, power)
        is_cut = not fg_uniform(&self.stream) * (split + merged) > split

        below = node
        while is_cut != was_cut and below != root:
            below = self.nodes[below].parent
            self.pieces[below] = self.others[below]
        if is_cut:
            self.enter(root, upper_old, upper_new)
            self.enter(node, self.at_old_tables(lower.hash, discount), self.at_new_table(symbol, lower.base))
        else:
            self.seats[node] = INSIDE
            self.enter(root, whole_old, whole_new)

    cdef load(self, int32_t[::1] seats, const double[:, ::1] parameters):
        """Everything follows from the seats, so a sweep depends on nothing else that came before it."""
        cdef int32_t node, table
        cdef bint is_sound = True
        self.seats, self.parameters, self.n_dishes, self.free_table = seats, parameters, 0, NONE
        self.totals = np.zeros((parameters.shape[0], 2), np.int64)
        with nogil:
            self.slots[:] = NONE
            for table in range(self.n_nodes):
                self.tables[table].size = 0
            for node in range(self.n_nodes):
                self.pieces[node] = self.joined(
                    node, self.child(self.nodes[node].left), self.child(self.nodes[node].right)
                )
                table = seats[node]
                if table == INSIDE:
                    is_sound &= self.nodes[node].parent != NONE
                    continue
                if not self.tables[table].size:
                    self.open_table(table, node)
                is_sound &= self.dishes[self.tables[table].dish].hash == self.pieces[node].hash
                self.sit(node, table)
            for table in range(self.n_nodes - 1, -1, -1):
                if not self.tables[table].size:
                    self.tables[table].after, self.free_table = self.free_table, table
        if not is_sound:
            raise ValueError("The model's fragments do not fit these trees.")

    def sweep(self, int32_t[::1] seats, const double[:, ::1] parameters, uint64_t key, double temperature):
        cdef int32_t node
        self.load(seats, parameters)
        with nogil:
            self.list_customers()
            self.stream = fg_stream(key, 0)
            for node in range(self.n_nodes):
                if self.nodes[node].parent != NONE:
                    self.resample(node, 1 / temperature)

    def describe(self, int32_t[::1] seats, const double[:, ::1] parameters):
        """For each node: its piece's hash, its number of words, and the root of the fragment that has its
        rule."""
        cdef int32_t node, below
        cdef int32_t[::1] roots = np.empty(self.n_nodes, np.int32), n_words = np.zeros(self.n_nodes, np.int32)
        self.load(seats, parameters)
        for node in range(self.n_nodes):
            n_words[node] += self.nodes[node].left == NONE
            if seats[node] == INSIDE:
                n_words[self.nodes[node].parent] += n_words[node]
        for below in range(self.n_nodes - 1, -1, -1):
            roots[below] = roots[self.nodes[below].parent] if seats[below] == INSIDE else below
        hashes = np.asarray(self.room)[:2].reshape(-1, 2)[:, 0].astype(np.int64)
        return hashes, np.asarray(n_words), np.asarray(roots)
