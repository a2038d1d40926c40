"""The fragments that a sampler has met, and the grammar with substates that parses by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import Substates
from fastgibbs._inference.padding import aligned_zeros
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs._kernels.dispatch import LANES
from fastgibbs._training.run import Arrays
from fastgibbs.data.corpus import running_sum
from fastgibbs.grammar._treebank.lexicon import Lexicon
from fastgibbs.grammar._treebank.treebank import TreebankGrammar

# In parsing, a word within a fragment weighs this much and the fragment makes up for it. The substates of a
# node then stay within the range of a float, for fragments of up to so many words.
WORD_WEIGHT, MOST_WORDS = 0.01, 12

LEAST_COUNT = 0.05  # the mean number of uses that a fragment needs to take part in parsing

# Every symbol's first two substates: where a fragment starts, and a child in one from the base distribution.
CUT, IN_BASE = 0, 1


@dataclass(frozen=True, eq=False)
class Pieces:
    """A *piece* is a fragment, or the part of one below some node: a rule, and for each child a piece or a
    cut. Once `added`, they are distinct, and in the order of their hashes."""

    hashes: NDArray[np.int64]
    rules: Integers
    below: NDArray[np.int64]  # (pieces, 2) the children's hashes, or 0
    values: Floats  # (pieces, 2) as a whole fragment: its uses, and its probability besides the base's share

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["hashes"], arrays["rules"], arrays["below"], arrays["values"])

    @classmethod
    def added(cls, parts: Sequence[Self]) -> Self:
        hashes, rules, below, values = (
            np.concatenate([own[name] for own in map(cls.to_arrays, parts)]) for name in parts[0].to_arrays()
        )
        hashes, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        sums = np.stack(
            [np.bincount(places, column, len(hashes)) for column in values.T], axis=1, dtype=np.float64
        )
        return cls(hashes, rules[firsts], below[firsts], sums)

    def to_arrays(self) -> Arrays:
        return {"hashes": self.hashes, "rules": self.rules, "below": self.below, "values": self.values}

    def scaled(self, factor: float) -> Self:
        return replace(self, values=self.values * factor)

    @cached_property
    def children(self) -> NDArray[np.intp]:
        """(pieces, 2) or NONE."""
        return np.where(self.below, self.hashes.searchsorted(self.below), NONE)

    @cached_property
    def levels(self) -> list[NDArray[np.intp]]:
        """The pieces by their height, so that children come first. Any in a circle are left out."""
        is_done = np.append(np.zeros(len(self.rules), bool), True)
        waiting = np.arange(len(self.rules))
        levels = []
        while (is_ready := is_done[self.children[waiting]].all(axis=1)).any():
            levels.append(waiting[is_ready])
            is_done[levels[-1]], waiting = True, waiting[~is_ready]
        return levels

    def n_words(self, grammar: TreebankGrammar) -> Floats:
        counts = np.append(self.rules >= len(grammar.rules), [0]).astype(np.float64)
        for level in self.levels:
            counts[level] += counts[self.children[level]].sum(axis=1)
        return counts[:-1]

    def check(self, grammar: TreebankGrammar) -> None:
        size, symbols = len(self.hashes), symbols_of_rules(grammar)
        check_stored("the fragments' hashes", self.hashes, np.int64, (size,), -(2**63), 2**63)
        check_stored("the fragments' rules", self.rules, np.int32, (size,), 0, len(symbols) - 1)
        check_stored("the fragments' children", self.below, np.int64, (size, 2), -(2**63), 2**63)
        check_stored("the fragments' counts", self.values, np.float64, (size, 2), 0, 2**40)
        is_inner = self.below != 0
        if not (
            (self.hashes[1:] > self.hashes[:-1]).all()
            and np.isin(self.below[is_inner], self.hashes).all()
            and (symbols[self.rules, 1:][is_inner] == symbols[self.rules[self.children[is_inner]], 0]).all()
            and sum(map(len, self.levels)) == size
            and self.n_words(grammar).max(initial=0) <= MOST_WORDS
        ):
            raise ValueError("its fragments do not fit together.")

    def substates(self, lexicon: Lexicon, stops: Floats) -> Substates:
        """Each piece within a fragment is a substate of its symbol, with one rule. `stops` are the base
        distribution's probabilities of a cut."""
        grammar, entries, n_rules = lexicon.grammar, lexicon.entries, len(lexicon.grammar.rules)
        of_rules = symbols_of_rules(grammar)
        symbols, (counts, shares) = of_rules[self.rules, 0], self.values.T
        roots = np.flatnonzero((counts >= LEAST_COUNT) & (self.rules < n_rules))
        is_inner, is_used = np.zeros((2, len(symbols) + 1), bool)
        is_used[roots] = True
        for level in reversed(self.levels):
            below = self.children[level[is_used[level]]]
            is_inner[below] = is_used[below] = True
        inner = np.flatnonzero(is_inner[:-1])
        inner, numbers = inner[np.argsort(symbols[inner], kind="stable")], np.full(len(symbols) + 1, CUT)
        sizes = np.bincount(symbols[inner], minlength=len(stops))
        numbers[inner] = IN_BASE + 1 + np.arange(len(inner)) - running_sum(sizes)[symbols[inner]]

        # First the rows that start a fragment: those of the base distribution, the words, and the others.
        parents = np.concatenate([of_rules[:n_rules, 0], entries.tags, symbols[roots]])
        to_base = np.maximum(1 - np.bincount(symbols[roots], shares[roots], len(stops)), 0)
        of_base = np.concatenate([grammar.rule_probabilities, entries.probabilities, np.zeros(len(roots))])
        at_cuts = np.concatenate([
            (to_base[parents] * of_base)[:n_rules],
            self._words_at_cuts(lexicon),
            shares[roots] / WORD_WEIGHT ** self.n_words(grammar)[roots],
        ])  # fmt: skip
        weights = np.zeros((len(parents) + len(inner), LANES), np.float32)
        weights[: len(parents), CUT] = at_cuts
        weights[: len(parents), IN_BASE] = stops[parents] * at_cuts + (1 - stops[parents]) * of_base
        is_word = self.rules[inner] >= n_rules
        weights[len(parents) + np.arange(len(inner)), numbers[inner] % LANES] = np.where(
            is_word, WORD_WEIGHT, 1
        )

        rows = np.zeros((len(weights), 3), np.int32)
        rows[:n_rules, 1:] = IN_BASE * (of_rules[:n_rules, 1:] != NONE)
        rows[len(parents) - len(roots) :, 1:] = numbers[self.children[np.concatenate([roots, inner])]]
        rows[len(parents) :, 0] = numbers[inner] // LANES * LANES
        in_parsing = np.concatenate(
            [np.arange(n_rules), n_rules + np.flatnonzero(entries.pairs < len(grammar.pairs))]
        )
        rules = np.concatenate(
            [np.arange(len(parents) - len(roots)), in_parsing[self.rules[np.concatenate([roots, inner])]]]
        )
        order = np.argsort(rules, kind="stable")
        in_order = np.take(weights, order, axis=0, out=aligned_zeros(weights.shape, np.float32))
        return Substates(
            (sizes + IN_BASE + 1).astype(np.int32),
            running_sum(np.bincount(rules)),
            rows[order],
            in_order,
            skips=True,
        )

    def _words_at_cuts(self, lexicon: Lexicon) -> Floats:
        """(entries) p(type | tag) where a fragment starts at the tag: the lexicon's, times the share of that
        word's tokens that no larger fragment has taken. An unseen word has the share of the rare ones."""
        grammar, entries = lexicon.grammar, lexicon.entries
        counts = np.bincount(self.rules, self.values[:, 0], len(grammar.rules) + len(grammar.pairs))[
            len(grammar.rules) :
        ]
        tags = grammar.pairs[:, 1]
        of_rare = (np.bincount(tags, lexicon.rarities * counts) + 0.1) / (
            np.bincount(tags, lexicon.rarities * grammar.pair_counts) + 0.1
        )
        shares = (np.append(counts, [0])[entries.pairs] + of_rare[entries.tags]) / (
            np.append(grammar.pair_counts, [0])[entries.pairs] + 1
        )
        weights = shares * entries.probabilities
        return np.asarray(weights / np.bincount(entries.tags, weights)[entries.tags])


def symbols_of_rules(grammar: TreebankGrammar) -> Integers:
    """Rows of (parent, left, right) for the rules and then for the pairs, with NONE for no child."""
    of_pairs = np.full((len(grammar.pairs), 3), NONE, np.int32)
    of_pairs[:, 0] = grammar.pairs[:, 1]
    return np.concatenate([grammar.rules[:, :3], of_pairs])
