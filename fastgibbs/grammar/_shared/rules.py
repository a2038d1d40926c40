"""A context-free grammar as its user sees it, with rules of any length, and its binary form for the chart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.rules import NONE, Integers, Layout
from fastgibbs._trees.tree import ROOT
from fastgibbs.data.corpus import running_sum
from fastgibbs.grammar._shared.base import check_words


@dataclass(frozen=True, eq=False)
class Rules:
    """Rule r rewrites parents[r] as children[offsets[r]:offsets[r + 1]]. A child is a symbol's number, or ~w
    for word w. Every symbol has a rule, and no two rules are the same."""

    symbols: list[str]
    words: list[str]
    start: int
    parents: Integers
    children: Integers
    offsets: NDArray[np.int64]

    @classmethod
    def complete(cls, n_symbols: int, words: list[str]) -> Self:
        """Each symbol becomes any two symbols or any word, and one more, the start, becomes any of them."""
        pairs = np.indices((n_symbols,) * 3).reshape(3, -1).T
        of_words = np.indices((n_symbols, len(words))).reshape(2, -1)
        parents = np.concatenate([pairs[:, 0], of_words[0], np.full(n_symbols, n_symbols)], dtype=np.int32)
        children = np.concatenate([pairs[:, 1:].ravel(), ~of_words[1], np.arange(n_symbols)], dtype=np.int32)
        names = [f"N{symbol:0{len(str(n_symbols - 1))}}" for symbol in range(n_symbols)]
        offsets = running_sum(1 + (np.arange(len(parents)) < len(pairs)))
        return cls([*names, ROOT], words, n_symbols, parents, children, offsets)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        rules = cls(**tree)
        check_words(rules.symbols, "symbols")
        check_words(rules.words, "words")
        last, n_rules = len(rules.symbols) - 1, check_integer("the number of rules", len(rules.parents), 1)
        check_integer("the start symbol", rules.start, 0, last)
        check_stored("the rules' parents", rules.parents, np.int32, (n_rules,), 0, last)
        check_stored("the rules' offsets", rules.offsets, np.int64, (n_rules + 1,), 0, len(rules.children))
        check_stored(
            "the rules' children", rules.children, np.int32, (rules.offsets[-1],), -len(rules.words), last
        )
        if rules.offsets[0] or np.diff(rules.offsets).min() < 1:
            raise ValueError("each of its rules needs a child.")
        return rules

    def __len__(self) -> int:
        return len(self.parents)

    def __iter__(self) -> Iterator[tuple[int, list[int]]]:
        children = self.children.tolist()
        runs = (children[start:end] for start, end in pairwise(self.offsets.tolist()))
        return zip(self.parents.tolist(), runs, strict=True)

    @cached_property
    def binary(self) -> Integers:
        """The chart's rules. The first are the grammar's own. In a longer rule, a hidden symbol stands for
        all children after the first, and in a rule with several children, one stands for each word."""
        sizes = np.diff(self.offsets)
        firsts = self.children[self.offsets[:-1]]
        lasts = self.children[self.offsets[1:] - 1]
        rights = np.where(sizes > 1, lasts, np.where(firsts < 0, ~firsts, NONE))
        own = np.stack([self.parents, np.maximum(firsts, NONE), rights], axis=1)
        hidden: dict[tuple[int, int], int] = {}  # by the two children of its one rule

        def symbol_for(left: int, right: int) -> int:
            return hidden.setdefault((left, right), len(self.symbols) + len(hidden))

        for rule in np.flatnonzero((sizes > 2) | (sizes > 1) & ((firsts < 0) | (lasts < 0))):
            children = self.children[self.offsets[rule] : self.offsets[rule + 1]].tolist()
            first, *middle, rest = (child if child >= 0 else symbol_for(NONE, ~child) for child in children)
            for child in reversed(middle):
                rest = symbol_for(child, rest)
            own[rule, 1:] = first, rest
        more = np.array([(symbol, *pair) for pair, symbol in hidden.items()], np.int32).reshape(-1, 3)
        return np.concatenate([own, more], dtype=np.int32)

    @cached_property
    def layout(self) -> Layout:
        n_hidden = len(self.binary) - len(self)
        return Layout.of(
            self.binary, len(self.symbols) + n_hidden, len(self.words), self.start, len(self.symbols)
        )

    def with_hidden(self, weights: Floats) -> Floats:
        """The weights of the chart's rules."""
        return np.concatenate([weights, np.ones(len(self.binary) - len(self))])

    def normalized(self, weights: Floats) -> Floats:
        shares: Floats = weights / np.bincount(self.parents, weights)[self.parents]
        return shares
