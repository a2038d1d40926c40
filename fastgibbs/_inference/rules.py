"""A context-free grammar's rules, in the order that the chart takes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, round_up
from fastgibbs._kernels.chain import LANES
from fastgibbs._kernels.chart import GROUP_PAIRS
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import running_sum

Integers = NDArray[np.int32]

NONE = -1  # in place of a child
ANY_WIDTH = 2**30

# A product of matrices is the faster way until its rules of weight 0 outnumber the others by this much.
MOST_PADDING = 3

# A loop of unary rules with a weight of 1 would have no finite sum.
HEAVIEST_LOOP = 1 - 1e-9


@dataclass(frozen=True)
class Layout:
    """A rule is a row (parent, left, right). A unary one has NONE on the right, and one for a word has NONE
    on the left and the word on the right.

    The rules are in *slots*: the binary ones by their pair of children, perhaps with padding; then the unary
    ones; then the others by their word. simd/charts.h describes what the kernel reads.
    """

    n_symbols: int
    n_visible: (
        int  # the first so many symbols are the grammar's own, and the others only make its rules binary
    )
    start: int
    n_dense: int
    rules: Integers  # (slots, 3)
    slots: NDArray[np.intp]  # (rules) where each of the given rules is
    first_unary: int
    first_lexical: int
    groups: Integers
    rights: Integers
    pair_rules: Integers
    chains: Integers
    word_rules: Integers  # (words + 1) the slots of each word's rules
    by_parent: (
        Integers  # the slots of each symbol's binary rules by their left child, and then of its unary ones
    )
    parent_rules: Integers  # (2 symbols + 1) where those two runs are

    @classmethod
    def of(cls, rules: Integers, n_symbols: int, n_words: int, start: int, n_visible: int) -> Self:
        """No two binary rules may be the same, nor two for a word."""
        parents, lefts, rights = rules.T.astype(np.int64)
        binary, unary, lexical = map(
            np.flatnonzero, [(lefts != NONE) & (rights != NONE), rights == NONE, lefts == NONE]
        )
        tops, bottoms, closure = _closure(rules[unary], np.ones(len(unary)), maximize=True)
        chains = np.stack(
            [own[at] for own, at in zip((tops, bottoms), closure.nonzero(), strict=True)], axis=1
        )
        least, most = _widths(parents[lexical], parents[binary], chains, n_symbols)
        kinds = least + 2 * (most > 1)  # so that a group's right children have the same widths
        keys = (lefts[binary] * 5 + kinds[rights[binary]]) * n_symbols + rights[binary]
        pairs, pair_of = np.unique(keys, return_inverse=True)
        pair_lefts, pair_rights = pairs // (5 * n_symbols), pairs % n_symbols

        slots = np.empty(len(rules), np.intp)
        n_dense = round_up(int(parents[binary].max(initial=-1)) + 1, LANES)
        if len(pairs) * n_dense <= MOST_PADDING * len(binary):
            slots[binary], sizes = pair_of * n_dense + parents[binary], np.full(len(pairs), n_dense)
        else:
            slots[binary[np.argsort(pair_of, kind="stable")]] = np.arange(len(binary))
            sizes, n_dense = np.bincount(pair_of), 0
        first_unary = int(sizes.sum())
        first_lexical, n_symbols = first_unary + len(unary), max(n_symbols, n_dense)
        slots[unary] = np.arange(first_unary, first_lexical)
        slots[lexical[np.argsort(rights[lexical], kind="stable")]] = first_lexical + np.arange(len(lexical))
        in_slots = np.zeros((first_lexical + len(lexical), 3), np.int32)
        in_slots[slots] = rules

        firsts = _group_starts(pair_lefts * 5 + kinds[pair_rights])
        left, right = pair_lefts[firsts], pair_rights[firsts]
        lasts = np.append(firsts, [len(pairs)])[1:]
        groups = np.stack([left, firsts, lasts, least[left], most[left], least[right], most[right]], axis=1)
        inner = np.concatenate([binary, unary])
        runs = 2 * parents[inner] + (rights[inner] == NONE)
        arrays = (
            groups, pair_rights, running_sum(sizes), chains,
            first_lexical + running_sum(np.bincount(rights[lexical], minlength=n_words)),
            slots[inner[np.lexsort([lefts[inner], runs])]],
            running_sum(np.bincount(runs, minlength=2 * n_symbols)),
        )  # fmt: skip
        return cls(
            n_symbols, n_visible, start, n_dense, in_slots, slots, first_unary, first_lexical,
            *(array.astype(np.int32) for array in arrays),
        )  # fmt: skip

    @cached_property
    def parents(self) -> Integers:
        return np.ascontiguousarray(self.rules[:, 0])

    @cached_property
    def left_rules(self) -> Integers:
        """(symbols * (symbols + 1) + 1) where a parent's rules with each left child are in `by_parent`."""
        parents, lefts, rights = self.rules[self.by_parent].T.astype(np.int64)
        keys = parents * (self.n_symbols + 1) + np.where(rights == NONE, self.n_symbols, lefts)
        return running_sum(np.bincount(keys, minlength=self.n_symbols * (self.n_symbols + 1))).astype(
            np.int32
        )

    @cached_property
    def given_rules(self) -> NDArray[np.intp]:
        """(slots) the number of the rule in each."""
        numbers = np.zeros(len(self.rules), np.intp)
        numbers[self.slots] = np.arange(len(self.slots))
        return numbers

    @property
    def has_loop(self) -> bool:
        """Whether unary rules lead from a symbol back to it."""
        return bool((self.chains[:, 0] == self.chains[:, 1]).any())

    def in_slots(self, weights: Floats) -> Floats:
        placed = aligned_zeros((len(self.rules),), np.float64)
        placed[self.slots] = weights
        return placed

    def chain_weights(self, in_slots: Floats, maximize: bool) -> Floats:
        unary = slice(self.first_unary, self.first_lexical)
        tops, bottoms, closure = _closure(self.rules[unary], in_slots[unary], maximize)
        return closure[tops.searchsorted(self.chains[:, 0]), bottoms.searchsorted(self.chains[:, 1])]


def _closure(unary: Integers, weights: Floats, maximize: bool) -> tuple[Integers, Integers, Floats]:
    """The rules' parents, their children, and the weight of all chains between each two, or of the best.
    This is Kleene's algorithm, which lets chains pass through one more symbol at a time."""
    (tops, rows), (bottoms, columns) = (np.unique(side, return_inverse=True) for side in unary.T[:2])
    check_memory(16.0 * len(tops) * len(bottoms), "Following the unary rules", "Use fewer of them.")
    closure, combine = np.zeros((len(tops), len(bottoms))), np.maximum if maximize else np.add
    combine.at(closure, (rows, columns), weights)
    for row, column in zip(*np.intersect1d(tops, bottoms, return_indices=True)[1:], strict=True):
        loops = 1.0 if maximize else 1 / (1 - min(closure[row, column], HEAVIEST_LOOP))
        above, below = closure[:, column].nonzero()[0], closure[row].nonzero()[0]
        cells = np.ix_(above, below)
        closure[cells] = combine(
            closure[cells], np.outer(closure[above, column] * loops, closure[row, below])
        )
    return tops, bottoms, closure


def _widths(
    of_words: NDArray[np.int64], of_pairs: NDArray[np.int64], chains: Integers, n_symbols: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Bounds on the words that each symbol covers, from the parents of the rules for words and for pairs."""
    may_be_one, may_be_more = (np.bincount(own, minlength=n_symbols) > 0 for own in (of_words, of_pairs))
    for flags in (may_be_one, may_be_more):
        flags[chains[flags[chains[:, 1]], 0]] = True
    return np.where(may_be_one, 1, 2), np.where(may_be_more, ANY_WIDTH, 1)


def _group_starts(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """Cuts sorted keys where they change, and where a run has filled a group."""
    return np.flatnonzero((np.arange(len(keys)) - keys.searchsorted(keys)) % GROUP_PAIRS == 0)
