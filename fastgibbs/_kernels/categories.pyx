"""The chart of a categorial grammar in which any run of words may be the phrase of a lexical item.

An item gives a *symbol*, once it has taken up to two arguments, each to its left or its right. An argument
fills a *slot*, and `transitions` weigh each symbol in each slot. Slot 0 is that of the whole sentence.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .growing cimport Rows
from .stream cimport fg_stream, fg_uniform

cdef enum:
    NONE = -1


cdef struct Item:
    int32_t meaning, symbol  # the first is its column of the words' weights
    int32_t first_slot, second_slot  # or NONE
    # Whether each argument is to the right. Without any, these are a start and an end that its phrase must
    # cover.
    int32_t first_side, second_side


cdef class Derivations:
    """`items` are sorted by symbol. `words` is (tokens, meanings): a phrase weighs the product of its
    words'."""

    cdef const int32_t[:, ::1] table
    cdef const Item* items
    cdef const int64_t[::1] item_starts
    cdef const double[::1] weights
    cdef const double[:, ::1] words, transitions
    # By span: each item's phrase with any first argument; each symbol; and each slot.
    cdef double[:, ::1] partials, symbols, slots
    cdef int32_t n
    cdef bint maximize
    cdef uint64_t stream
    cdef readonly double log_weight

    def __init__(self, items, weights, words, transitions, bint maximize=False):
        self.table, self.weights, self.words, self.transitions = items, weights, words, transitions
        self.items, self.n, self.maximize = <const Item*>&self.table[0, 0], len(words), maximize
        self.item_starts = np.searchsorted(items[:, 1], np.arange(transitions.shape[1] + 1)).astype(np.int64)
        self.partials, self.slots, self.symbols = (
            np.zeros((self.n * (self.n + 1) // 2, size)) for size in (len(items), *transitions.shape)
        )
        with nogil:
            self.fill()
        total = self.slots[self.span(0, self.n), 0]
        self.log_weight = log(total) if 0 < total < INFINITY else -INFINITY

    cdef inline int64_t span(self, int32_t start, int32_t end) noexcept nogil:
        return end * (end - 1) // 2 + start

    cdef inline double plus(self, double first, double second) noexcept nogil:
        return max(first, second) if self.maximize else first + second

    cdef inline double by_split(
        self, int32_t number, int32_t start, int32_t split, int32_t end
    ) noexcept nogil:
        """Of an item with two arguments."""
        cdef int64_t left = self.span(start, split), right = self.span(split, end)
        if self.items[number].second_side:
            return self.partials[left, number] * self.slots[right, self.items[number].second_slot]
        return self.slots[left, self.items[number].second_slot] * self.partials[right, number]

    cdef inline double whole(self, int32_t number, int32_t start, int32_t end) noexcept nogil:
        """An item with all its arguments, without its own weight."""
        cdef const Item* item = &self.items[number]
        cdef double total = 0
        cdef int32_t split
        if item.second_slot != NONE:
            for split in range(start + 1, end):
                total = self.plus(total, self.by_split(number, start, split, end))
            return total
        if item.first_slot == NONE and (item.first_side < start or item.second_side > end):
            return 0
        return self.partials[self.span(start, end), number]

    cdef void fill(self) noexcept nogil:
        """A partial item grows by a word on the side away from its first argument."""
        cdef int32_t length, start, end, number, slot, symbol
        cdef int64_t here, inner
        cdef const Item* item
        cdef double total
        cdef bint is_right
        for length in range(1, self.n + 1):
            for start in range(self.n - length + 1):
                end = start + length
                here = self.span(start, end)
                for number in range(self.table.shape[0]):
                    item = &self.items[number]
                    is_right, total = item.first_slot != NONE and item.first_side, item.first_slot == NONE
                    if length > 1:
                        inner = self.span(start + is_right, end - 1 + is_right)
                        total = self.partials[inner, number]
                        if item.first_slot != NONE:
                            total = self.plus(total, self.slots[inner, item.first_slot])
                    self.partials[here, number] = (
                        total * self.words[start if is_right else end - 1, item.meaning]
                    )
                    self.symbols[here, item.symbol] = self.plus(
                        self.symbols[here, item.symbol], self.weights[number] * self.whole(number, start, end)
                    )
                for slot in range(self.transitions.shape[0]):
                    total = 0
                    for symbol in range(self.transitions.shape[1]):
                        total = self.plus(total, self.transitions[slot, symbol] * self.symbols[here, symbol])
                    self.slots[here, slot] = total

    def counts(self):
        """If there is a derivation: the expected uses of the items, of the words' weights and of the
        transitions."""
        cdef double[::1] of_items = np.zeros(self.table.shape[0])
        cdef double[::1] of_symbols = np.empty(self.transitions.shape[1])
        cdef double[:, ::1] of_words = np.zeros_like(self.words)
        cdef double[:, ::1] of_transitions = np.zeros_like(self.transitions)
        # The outside weights, over the total:
        cdef double[:, ::1] partials = np.zeros_like(self.partials), slots = np.zeros_like(self.slots)
        cdef int32_t length, start, end, number, slot, symbol, split, word
        cdef int64_t here, inner, other
        cdef const Item* item
        cdef double weight
        cdef bint is_right
        with nogil:
            slots[self.span(0, self.n), 0] = 1 / self.slots[self.span(0, self.n), 0]
            for length in range(self.n, 0, -1):
                for start in range(self.n - length + 1):
                    end = start + length
                    here = self.span(start, end)
                    of_symbols[:] = 0
                    for slot in range(self.transitions.shape[0]):
                        for symbol in range(self.transitions.shape[1]):
                            weight = slots[here, slot] * self.transitions[slot, symbol]
                            of_symbols[symbol] += weight
                            of_transitions[slot, symbol] += weight * self.symbols[here, symbol]
                    for number in range(self.table.shape[0]):
                        item = &self.items[number]
                        weight = of_symbols[item.symbol] * self.weights[number]
                        if weight and self.whole(number, start, end):
                            of_items[number] += weight * self.whole(number, start, end)
                            if item.second_slot == NONE:
                                partials[here, number] += weight
                            for split in range(start + 1, end * (item.second_slot != NONE)):
                                inner, other = self.span(start, split), self.span(split, end)
                                if not item.second_side:
                                    inner, other = other, inner
                                partials[inner, number] += weight * self.slots[other, item.second_slot]
                                slots[other, item.second_slot] += weight * self.partials[inner, number]
                        is_right = item.first_slot != NONE and item.first_side
                        word = start if is_right else end - 1
                        of_words[word, item.meaning] += partials[here, number] * self.partials[here, number]
                        if length > 1:
                            inner = self.span(start + is_right, end - 1 + is_right)
                            weight = partials[here, number] * self.words[word, item.meaning]
                            partials[inner, number] += weight
                            if item.first_slot != NONE:
                                slots[inner, item.first_slot] += weight
        return np.asarray(of_items), np.asarray(of_words), np.asarray(of_transitions)

    cdef inline bint takes(self, double weight, double* so_far) noexcept nogil:
        """Of options that come one at a time, the last that it takes is a draw, or the best."""
        if self.maximize and weight <= so_far[0]:
            return False
        so_far[0] = self.plus(so_far[0], weight)
        return weight > 0 and (self.maximize or fg_uniform(&self.stream) * so_far[0] < weight)

    cdef int follow(self, int32_t slot, int32_t start, int32_t end, Rows out) except -1 nogil:
        cdef int32_t option, symbol = 0, number = 0, split = 0, first = start, last = end
        cdef int64_t row = out.count, inner
        cdef double so_far = 0
        for option in range(self.transitions.shape[1]):
            if self.takes(
                self.transitions[slot, option] * self.symbols[self.span(start, end), option], &so_far
            ):
                symbol = option
        so_far = 0
        for option in range(self.item_starts[symbol], self.item_starts[symbol + 1]):
            if self.takes(self.weights[option] * self.whole(option, start, end), &so_far):
                number = option
        cdef const Item* item = &self.items[number]
        if item.second_slot != NONE:
            so_far = 0
            for option in range(start + 1, end):
                if self.takes(self.by_split(number, start, option, end), &so_far):
                    split = option
            first, last = (start, split) if item.second_side else (split, end)
        out.add()
        out.room[row, 0], out.room[row, 1], out.room[row, 2] = number, first, last
        while item.first_slot != NONE:
            first, last = first + item.first_side, last - 1 + item.first_side
            inner, so_far = self.span(first, last), self.partials[self.span(first, last), number]
            if self.takes(self.slots[inner, item.first_slot], &so_far):
                out.room[row, 1 + item.first_side] = first if item.first_side else last
                self.follow(item.first_slot, first, last, out)
                break
        if item.second_slot != NONE:
            first, last = (split, end) if item.second_side else (start, split)
            self.follow(item.second_slot, first, last, out)
        return 0

    def draw(self, int32_t n_draws, uint64_t key):
        """If there is a derivation: rows of an item and its phrase's start and end, each before those of its
        first argument and then its second; and each draw's first row."""
        cdef Rows out = Rows(3)
        cdef int64_t[::1] offsets = np.zeros(n_draws + 1, np.int64)
        cdef int32_t number
        with nogil:
            self.stream = fg_stream(key, 0)
            for number in range(n_draws):
                self.follow(0, 0, self.n, out)
                offsets[number + 1] = out.count
        return out.array(), np.asarray(offsets)
