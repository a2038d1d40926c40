"""Gibbs sampling of phrase alignments (DeNero, Bouchard-Côté and Klein 2008).

An alignment is some *blocks*, each a source phrase with a target phrase, of which no two share a word. Every
other word is unaligned. The state has a code for each source token: 0, or for the block that starts there,
its first target token << 8 | its source length << 4 | its target length.

Each operator pairs the alignments off at some place, and draws one of the two in proportion to its weight.
"""

from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .growing cimport Index, Rows
from .stream cimport fg_mix, fg_stream, fg_uniform

cdef enum:
    NONE = -1
    SOURCE = 0
    TARGET = 1


cdef struct Block:
    int32_t starts[2]
    int32_t ends[2]


cdef struct Blocks:
    int32_t n
    Block own[2]


cdef inline Block block_of(
    int32_t source, int32_t source_end, int32_t target, int32_t target_end
) noexcept nogil:
    cdef Block block
    block.starts[SOURCE], block.ends[SOURCE] = source, source_end
    block.starts[TARGET], block.ends[TARGET] = target, target_end
    return block


cdef inline Blocks some(int32_t n, Block first, Block second) noexcept nogil:
    cdef Blocks blocks
    blocks.n, blocks.own[0], blocks.own[1] = n, first, second
    return blocks


cdef inline Block with_phrase(Block block, int32_t side, int32_t start, int32_t end) noexcept nogil:
    block.starts[side], block.ends[side] = start, end
    return block


cdef class Phrases:
    """`text` is a `PhraseText`, and `options` are `PhraseOptions`; alignment/phrases/ describes both."""

    cdef const int64_t[:, ::1] offsets  # (2, pairs + 1)
    cdef const int64_t[::1] cell_offsets
    cdef const float[::1] cells
    cdef const uint64_t[::1] hashes  # (tokens) of both sides
    # (tokens, 3) its unigram probability, its factor and its null word's emission
    cdef const double[:, ::1] by_token
    cdef double concentration, adjacency, null_weight, growth, n_blocks
    cdef int32_t longest
    cdef bint is_frozen
    cdef Index index
    cdef Rows counts  # floats
    # (2, tokens) each token's block, by its first source token; those blocks
    cdef int32_t[:, ::1] owners, blocks
    cdef double[::1] distortions
    cdef int64_t firsts[2]
    cdef int32_t lengths[2]
    cdef const float* own_cells
    cdef uint64_t stream

    def __init__(self, text, options):
        self.offsets, self.cell_offsets, self.cells = text.offsets, text.cell_offsets, text.cells
        self.hashes, self.by_token = text.hashes, text.by_token
        self.concentration = options.concentration
        self.adjacency = options.adjacency
        self.null_weight = options.null_weight
        self.growth, self.longest = options.growth, options.max_phrase_length
        n = int(np.diff(text.offsets).max(initial=0)) + 2
        self.distortions = np.maximum(options.distortion ** (np.arange(2 * n + 2) / 2), 1e-30)
        self.owners, self.blocks = np.empty((2, n), np.int32), np.empty((n, 4), np.int32)
        self.index, self.counts = Index(), Rows(1)

    cdef inline uint64_t hash_of(self, const Block* block) noexcept nogil:
        cdef uint64_t key = 0
        cdef int32_t side, place
        for side in range(2):
            for place in range(block.starts[side], block.ends[side]):
                key = key * <uint64_t>0x9E3779B97F4A7C15 + self.hashes[self.firsts[side] + place]
            key = fg_mix(key)
        return key

    cdef inline double count_of(self, uint64_t key) noexcept nogil:
        cdef int64_t number = self.index.find(key)
        return 0 if number < 0 else (<float*>&self.counts.room[number, 0])[0]

    cdef int add_count(self, uint64_t key, double count) except -1 nogil:
        cdef int64_t number = self.index.number(key)
        if number == self.counts.count:
            self.counts.add()[0] = 0
        (<float*>&self.counts.room[number, 0])[0] += count
        self.n_blocks += count
        return 0

    cdef inline int32_t owner(self, int32_t side, int32_t place) noexcept nogil:
        return self.owners[side, place] if 0 <= place < self.lengths[side] else NONE

    cdef inline Block block(self, int32_t number) noexcept nogil:
        return (<Block*>&self.blocks[number, 0])[0]

    cdef inline void place(self, Block block, bint is_there) noexcept nogil:
        cdef int32_t side, place
        for side in range(2):
            for place in range(block.starts[side], block.ends[side]):
                self.owners[side, place] = block.starts[SOURCE] if is_there else NONE
        (<Block*>&self.blocks[block.starts[SOURCE], 0])[0] = block

    cdef double base(self, const Block* block, double* unaligned) noexcept nogil:
        """The geometric mean of both directions' IBM Model 1. Also writes the weight of its words if
        unaligned."""
        cdef double product = 1, total
        cdef int32_t side, place, other, n_others
        cdef const double* own
        unaligned[0] = 1
        for side in range(2):
            n_others = block.ends[1 - side] - block.starts[1 - side]
            for place in range(block.starts[side], block.ends[side]):
                own, total = &self.by_token[self.firsts[side] + place, 0], 0
                for other in range(block.starts[1 - side], block.ends[1 - side]):
                    total += self.by_token[self.firsts[1 - side] + other, 1] * self.own_cells[
                        place * self.lengths[SOURCE] + other if side else other * self.lengths[SOURCE] + place
                    ]
                product *= (
                    own[0] * (total / n_others + own[2]) * (self.growth if place > block.starts[side] else 1)
                )
                unaligned[0] *= self.null_weight * own[0]
        return sqrt(product)

    cdef double by_position(self, const Block* block) noexcept nogil:
        """It loses by its distance from the diagonal, and gains for each block or corner that it
        continues."""
        cdef int32_t before = self.owner(SOURCE, block.starts[SOURCE] - 1)
        cdef int32_t after = self.owner(SOURCE, block.ends[SOURCE])
        cdef double slope = <double>self.lengths[SOURCE] / self.lengths[TARGET]
        cdef double gap = (
            block.starts[SOURCE] + block.ends[SOURCE] - slope * (block.starts[TARGET] + block.ends[TARGET])
        )
        cdef double weight = self.distortions[<int32_t>(fabs(gap) + 0.5)]
        if before != NONE and self.block(before).ends[TARGET] == block.starts[TARGET]:
            weight *= self.adjacency
        if after != NONE and self.block(after).starts[TARGET] == block.ends[TARGET]:
            weight *= self.adjacency
        if not block.starts[SOURCE] and not block.starts[TARGET]:
            weight *= self.adjacency
        if block.ends[SOURCE] == self.lengths[SOURCE] and block.ends[TARGET] == self.lengths[TARGET]:
            weight *= self.adjacency
        return weight

    cdef double weigh(self, Blocks blocks, const uint64_t* absent, int32_t n_absent) noexcept nogil:
        """Against their words' being unaligned, and as if the blocks with the `absent` hashes were not
        counted."""
        cdef double weight = 1, unaligned, count, base
        cdef uint64_t key, earlier = 0
        cdef int32_t k, other, n_more = 0
        for k in range(blocks.n):
            key, base = self.hash_of(&blocks.own[k]), self.base(&blocks.own[k], &unaligned)
            count = self.count_of(key) + n_more * (key == earlier)
            for other in range(n_absent):
                count -= absent[other] == key
            weight *= (count + self.concentration * base) / (
                self.n_blocks - n_absent + n_more + self.concentration
            )
            weight *= self.by_position(&blocks.own[k]) / unaligned
            self.place(blocks.own[k], True)
            earlier, n_more = key, not self.is_frozen
        for k in range(blocks.n):
            self.place(blocks.own[k], False)
        return weight

    cdef int choose(self, Blocks old, Blocks new) except -1 nogil:
        cdef uint64_t keys[2]
        cdef int32_t k, side, n_absent = 0 if self.is_frozen else old.n
        for k in range(new.n):
            for side in range(2):
                if not 0 < new.own[k].ends[side] - new.own[k].starts[side] <= self.longest:
                    return 0
        for k in range(old.n):
            keys[k] = self.hash_of(&old.own[k])
            self.place(old.own[k], False)
        cdef double of_old = self.weigh(old, keys, n_absent), of_new = self.weigh(new, keys, n_absent)
        if fg_uniform(&self.stream) * (of_old + of_new) < of_new:
            for k in range(n_absent):
                self.add_count(keys[k], -1)
            for k in range(0 if self.is_frozen else new.n):
                self.add_count(self.hash_of(&new.own[k]), 1)
            old = new
        for k in range(old.n):
            self.place(old.own[k], True)
        return 0

    cdef int toggle(self, int32_t i, int32_t j) except -1 nogil:
        """Between two unaligned words and the block of just those."""
        cdef Block block = block_of(i, i + 1, j, j + 1)
        cdef int32_t number = self.owners[SOURCE, i]
        if number != self.owners[TARGET, j]:
            return 0
        if number == NONE:
            return self.choose(some(0, block, block), some(1, block, block))
        cdef Block own = self.block(number)
        if own.ends[SOURCE] - own.starts[SOURCE] == own.ends[TARGET] - own.starts[TARGET] == 1:
            return self.choose(some(1, block, block), some(0, block, block))
        return 0

    cdef int flip_two(self, int32_t i, int32_t j, bint is_crossed) except -1 nogil:
        """Between one block and the two that it falls into if it is cut before those two words."""
        cdef int32_t left = self.owners[SOURCE, i - 1], right = self.owners[SOURCE, i]
        if left == NONE or right == NONE:
            return 0
        if self.owners[TARGET, j - 1 + is_crossed] != left or self.owners[TARGET, j - is_crossed] != right:
            return 0
        cdef Block first = self.block(left), second = self.block(right)
        cdef int32_t start = min(first.starts[TARGET], second.starts[TARGET])
        cdef int32_t end = max(first.ends[TARGET], second.ends[TARGET])
        cdef Block whole = block_of(left, second.ends[SOURCE], start, end)
        if left != right:
            return self.choose(some(2, first, second), some(1, whole, whole))
        first = block_of(left, i, j if is_crossed else start, end if is_crossed else j)
        second = block_of(i, whole.ends[SOURCE], start if is_crossed else j, j if is_crossed else end)
        return self.choose(some(1, whole, whole), some(2, first, second))

    cdef int swap(self, int32_t side, int32_t one, int32_t other) except -1 nogil:
        """The phrases or unaligned words that start there trade their partners."""
        cdef int32_t number = self.owners[side, one], second = self.owners[side, other]
        if number == NONE:
            number, second, one, other = second, number, other, one
        if number == NONE or self.block(number).starts[side] != one:
            return 0
        cdef Block block = self.block(number), partner
        if second == NONE:
            if block.ends[side] == one + 1:
                self.choose(some(1, block, block), some(1, with_phrase(block, side, other, other + 1), block))
        elif side == SOURCE and second == other:  # which is the same move from the target's side
            partner = self.block(second)
            self.choose(some(2, block, partner), some(
                2,
                with_phrase(block, side, other, partner.ends[side]),
                with_phrase(partner, side, one, block.ends[side]),
            ))
        return 0

    cdef int flip(self, int32_t side, int32_t word, int32_t way) except -1 nogil:
        """Between the word's being unaligned, and the outermost of the phrase beside it in that direction."""
        cdef int32_t number = self.owner(side, word + way), own = self.owners[side, word]
        if number == NONE or own not in (NONE, number) or self.owner(side, word - way) == number:
            return 0
        cdef Block block = self.block(number), changed = block
        if way > 0:
            changed.starts[side] = word + (own == number)
        else:
            changed.ends[side] = word + (own != number)
        return self.choose(some(1, block, block), some(1, changed, changed))

    cdef int move(self, int32_t side, int32_t word) except -1 nogil:
        """Between the word's ending the phrase before it, and its starting the one after."""
        cdef int32_t left = self.owner(side, word - 1)
        cdef int32_t right = self.owner(side, word + 1)
        cdef int32_t own = self.owners[side, word]
        if left == NONE or right == NONE or left == right or own not in (left, right):
            return 0
        cdef Block first = self.block(left), second = self.block(right)
        cdef int32_t cut = word + (own == right)
        return self.choose(some(2, first, second), some(
            2,
            with_phrase(first, side, first.starts[side], cut),
            with_phrase(second, side, cut, second.ends[side]),
        ))

    cdef int visit(self) except -1 nogil:
        cdef int32_t side, i, j
        for side in range(2):
            for i in range(self.lengths[side]):
                for j in range(i + 1, self.lengths[side]):
                    self.swap(side, i, j)
                self.flip(side, i, -1)
                self.flip(side, i, 1)
                self.move(side, i)
        for i in range(self.lengths[SOURCE]):
            for j in range(self.lengths[TARGET]):
                self.toggle(i, j)
                if i and j:
                    self.flip_two(i, j, False)
                    self.flip_two(i, j, True)
        return 0

    cdef int load(self, int64_t pair, const int32_t[::1] codes) except -1 nogil:
        cdef int32_t side, i, code, place
        cdef Block block
        cdef bint is_sound = True
        for side in range(2):
            self.firsts[side] = self.offsets[side, pair]
            self.lengths[side] = self.offsets[side, pair + 1] - self.firsts[side]
            self.owners[side, : self.lengths[side]] = NONE
        if self.lengths[SOURCE]:
            self.own_cells = &self.cells[self.cell_offsets[pair]]
        for i in range(self.lengths[SOURCE]):
            code = codes[self.firsts[SOURCE] + i]
            block = block_of(i, i + (code >> 4 & 15), code >> 8, (code >> 8) + (code & 15))
            for side in range(2 if code else 0):
                is_sound &= 0 <= block.starts[side] < block.ends[side] <= self.lengths[side]
                for place in range(block.starts[side], block.ends[side] if is_sound else 0):
                    is_sound &= self.owners[side, place] == NONE
            if not is_sound:
                with gil:
                    raise ValueError("The model's phrases do not fit these pairs.")
            if code:
                self.place(block, True)
        return 0

    cdef void store(self, int32_t[::1] codes) noexcept nogil:
        cdef int32_t i, code
        cdef Block block
        for i in range(self.lengths[SOURCE]):
            codes[self.firsts[SOURCE] + i] = 0
            if self.owners[SOURCE, i] != i:
                continue
            block = self.block(i)
            code = block.starts[TARGET] << 8 | (block.ends[SOURCE] - i) << 4
            codes[self.firsts[SOURCE] + i] = code | block.ends[TARGET] - block.starts[TARGET]

    def count(self, const int32_t[::1] codes):
        """Counts the blocks afresh. Returns their hashes, and the log of the alignments' weight against
        none."""
        cdef int64_t pair, n = 0
        cdef int32_t i
        cdef Block block
        cdef double log_weight = 0
        cdef uint64_t[::1] keys = np.empty(np.count_nonzero(codes), np.uint64)
        self.index.clear()
        self.counts.count = self.n_blocks = 0
        with nogil:
            for pair in range(self.cell_offsets.shape[0] - 1):
                self.load(pair, codes)
                self.owners[SOURCE, : self.lengths[SOURCE]] = NONE
                for i in range(self.lengths[SOURCE]):
                    if codes[self.firsts[SOURCE] + i]:
                        block = self.block(i)
                        log_weight += log(max(self.weigh(some(1, block, block), NULL, 0), 1e-300))
                        self.place(block, True)
                        keys[n] = self.hash_of(&block)
                        self.add_count(keys[n], 1)
                        n += 1
        return np.asarray(keys), log_weight

    def sweep(self, int32_t[::1] codes, uint64_t key):
        """After `count`."""
        cdef int64_t pair
        with nogil:
            self.stream = fg_stream(key, 0)
            for pair in range(self.cell_offsets.shape[0] - 1):
                self.load(pair, codes)
                self.visit()
                self.store(codes)

    def freeze(self, const uint64_t[::1] keys, const double[::1] counts, double n_blocks):
        cdef int64_t k
        with nogil:
            for k in range(keys.shape[0]):
                self.add_count(keys[k], counts[k])
        self.is_frozen, self.n_blocks = True, n_blocks

    def sample(self, int64_t first, int64_t last, int32_t[:, ::1] draws, int32_t burn_in, uint64_t key):
        """After `freeze`: fills the rows of codes with successive draws, from the alignment in the first.
        Each pair's draws depend on its words alone."""
        cdef int64_t pair
        cdef int32_t sweep
        cdef Block whole
        with nogil:
            for pair in range(first, last):
                self.load(pair, draws[0])
                whole = block_of(0, self.lengths[SOURCE], 0, self.lengths[TARGET])
                self.stream = fg_stream(key, self.hash_of(&whole))
                for sweep in range(-burn_in, draws.shape[0]):
                    self.visit()
                    if sweep >= 0:
                        self.store(draws[sweep])
