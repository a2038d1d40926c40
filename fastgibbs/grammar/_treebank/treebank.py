"""A treebank, made binary and numbered: its symbols, its rules with their counts, and its trees as forests.

A node with more than two children leans on *intermediate* symbols, one for each label. A chain of unary
nodes becomes one rule, which remembers the labels within it.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_flag, check_integer, check_stored
from fastgibbs._inference.forests import Forests
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs._trees.tree import Tree, escaped
from fastgibbs.data.corpus import running_sum
from fastgibbs.grammar._shared.base import check_words

TAG, PHRASE, INTERMEDIATE, START = range(4)  # the kinds of symbol, in their order
MOST_SYMBOLS = 3000

Symbol = tuple[int, str]  # its kind and its label


@dataclass(frozen=True, eq=False)
class TreebankGrammar:
    """The last symbol is the start, whose unary rules give each tree's top. A rule's number in a forest is its
    row in `rules`; or past those, a row in `pairs`."""

    labels: list[str]
    symbols: Integers  # rows of (kind, label), in order
    chains: list[str]  # the labels within a unary rule, between spaces
    rules: Integers  # rows of (parent, left, right or NONE, chain), in order
    rule_counts: NDArray[np.int64]
    words: list[str]
    pairs: Integers  # rows of (word, tag), in order
    pair_counts: NDArray[np.int64]
    are_first: NDArray[np.bool_]  # (words) whether each only ever began a sentence
    root: str  # the commonest label of a root
    is_wrapper: bool  # whether that label is never anywhere else, so that it is no symbol above a single child

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        own = cls(**tree)
        for name in ("labels", "chains", "words"):
            check_words(getattr(own, name), name)
        check_words([own.root], "root")
        check_flag("is_wrapper", own.is_wrapper)
        n_symbols = check_integer("the number of symbols", len(own.symbols), 2, MOST_SYMBOLS)
        check_stored("the symbols", own.symbols, np.int32, (n_symbols, 2), 0, max(len(own.labels) - 1, START))
        check_stored("the rules", own.rules, np.int32, (len(own.rules), 4), NONE, max(n_symbols, len(own.chains)))
        check_stored("the pairs", own.pairs, np.int32, (len(own.pairs), 2), 0, max(n_symbols, len(own.words)))
        check_stored("the words that came first", own.are_first, np.bool_, (len(own.words),), 0, 1)
        for counts, rows in ((own.rule_counts, own.rules), (own.pair_counts, own.pairs)):
            check_stored("the counts", counts, np.int64, (max(len(rows), 1),), 1, 2**40)
        (kinds, labels), (parents, lefts, rights, chains) = own.symbols.T, own.rules.T
        is_sound = [
            np.diff(kinds) >= 0, kinds[:-1] < START, kinds[-1] == START, labels < len(own.labels),
            (lefts >= 0) & (np.maximum(lefts, rights) < own.start), (chains >= 0) & (chains < len(own.chains)),
            (parents < own.start) | (rights == NONE), np.diff(parents) >= 0,
            np.array_equal(np.unique(parents), range(own.n_tags, n_symbols)),
            np.array_equal(np.unique(own.pairs[:, 0]), range(len(own.words))),
            np.array_equal(np.unique(own.pairs[:, 1]), range(own.n_tags)),
            *(np.array_equal(np.unique(rows, axis=0), rows) for rows in (own.rules, own.pairs)),
        ]  # fmt: skip
        if not all(map(np.all, is_sound)):
            raise ValueError("its symbols, rules and words do not fit together.")
        return own

    @property
    def start(self) -> int:
        return len(self.symbols) - 1

    @cached_property
    def n_tags(self) -> int:
        return int((self.symbols[:, 0] == TAG).sum())

    @cached_property
    def names(self) -> list[str]:
        """Of the symbols. An intermediate one has an @ before its label."""
        return ["@" * (kind == INTERMEDIATE) + self.labels[label] for kind, label in self.symbols.tolist()]

    @cached_property
    def rule_probabilities(self) -> NDArray[np.float64]:
        parents = self.rules[:, 0]
        return np.asarray(self.rule_counts / np.bincount(parents, self.rule_counts)[parents])


class _Builder:
    """Gathers nodes and edges, with symbols and rules numbered as they come."""

    def __init__(self) -> None:
        self.symbols, self.chains, self.words = dict[Symbol, int](), {"": 0}, dict[str, int]()
        self.nodes, self.edges = list[tuple[int, int, int]](), list[tuple[int, int, int, int]]()
        self.sizes, self._first = list[int](), 0

    def add(self, symbol: Symbol, start: int, end: int, left: int, right: int, detail: int) -> int:
        """An edge's `detail` is its word or its chain. Returns the new node."""
        self.nodes.append((self.symbols.setdefault(symbol, len(self.symbols)), start, end))
        self.edges.append((node := len(self.nodes) - 1 - self._first, left, right, detail))
        return node

    def add_tree(self, tree: Tree, root: str) -> None:
        self._first = len(self.nodes)
        self.nodes.append((0, 0, 0))
        # Each finished subtree: its words, its lowest node, and the labels of the unary nodes above that.
        finished = list[tuple[int, int, int, list[str]]]()
        for (label, start, end), is_tag in zip(tree.brackets[::-1], tree.are_tags()[::-1], strict=True):
            children = []
            while finished and finished[-1][1] <= end:
                children.append(finished.pop())
            if is_tag:
                word = self.words.setdefault(escaped(tree.words[start]), len(self.words))
                finished.append((start, end, self.add((TAG, label), start, end, 0, 0, word), []))
            elif len(children) == 1:
                children[0][3].append(label)
                finished.append(children[0])
            else:
                finished.append((start, end, self._join(label, children), []))
        self.add((START, root), 0, len(tree.words), self._top(*finished[0]), 0, 0)
        self.sizes.append(len(self.nodes) - self._first)

    def _top(self, start: int, end: int, node: int, above: list[str]) -> int:
        if not above:
            return node
        chain = self.chains.setdefault(" ".join(above[-2::-1]), len(self.chains))
        return self.add((PHRASE, above[-1]), start, end, node, 0, chain)

    def _join(self, label: str, children: list[tuple[int, int, int, list[str]]]) -> int:
        if label in RIGHTWARD or "*" in RIGHTWARD:
            node, end = self._top(*children[-1]), children[-1][1]
            for child in children[-2::-1]:
                node = self.add((PHRASE if child is children[0] else INTERMEDIATE, label), child[0], end, self._top(*child), node, 0)
            return node
        node, start = self._top(*children[0]), children[0][0]
        for child in children[1:]:
            kind = PHRASE if child is children[-1] else INTERMEDIATE
            node = self.add((kind, label), start, child[1], node, self._top(*child), 0)
        return node

RIGHTWARD = ()

def number_trees(trees: list[Tree]) -> tuple[TreebankGrammar, Forests, str]:
    """Also gives a fingerprint. Each tree is whole, and has a word. A tree's edge i has the head i + 1."""
    root = min((roots := Counter(tree.brackets[0][0] for tree in trees)), key=lambda label: (-roots[label], label))
    inner = {label for tree in trees for label, _, _ in tree.brackets[1:]}
    wraps = [[(label, *span) for label, *span in tree.brackets[:2]] for tree in trees]
    are_wrapped = [own[0][0] == root and len(own) == 2 and own[0][1:] == own[1][1:] for own in wraps]
    is_wrapper, builder = root not in inner and any(are_wrapped), _Builder()
    for tree, is_wrapped in zip(trees, are_wrapped, strict=True):
        builder.add_tree(tree._replace(brackets=tree.brackets[is_wrapper and is_wrapped :]), root)
    if len(builder.symbols) > MOST_SYMBOLS:
        raise ValueError(
            f"The trees have {len(builder.symbols):,} tags and labels, with those that make them binary, and the "
            f"limit is {MOST_SYMBOLS:,}. Take indices, heads or features out of the labels."
        )
    nodes, edges, sizes = (np.array(own, np.int32) for own in (builder.nodes, builder.edges, builder.sizes))
    symbols, chains, words = sorted(builder.symbols), sorted(builder.chains), sorted(builder.words)
    nodes[:, 0] = _places(builder.symbols, symbols)[nodes[:, 0]]
    forests = Forests(nodes, edges, running_sum(sizes), running_sum(sizes - 1))

    parents, lefts, rights = (nodes[forests.node_rows(column), 0] for column in range(3))
    is_word, details = edges[:, 1] == 0, edges[:, 3].copy()
    details[is_word] = _places(builder.words, words)[details[is_word]]
    details[~is_word] = _places(builder.chains, chains)[details[~is_word]]
    used = np.stack([parents, lefts, np.where(edges[:, 2], rights, NONE), details], axis=1)
    rules, edges[~is_word, 3], rule_counts = distinct_rows(used[~is_word])
    pairs, of_words, pair_counts = distinct_rows(used[is_word][:, [3, 0]])
    edges[is_word, 3] = len(rules) + of_words
    is_later = nodes[forests.node_rows()[is_word], 1] > 0
    are_first = np.bincount(details[is_word], is_later, len(words)) == 0
    labels = sorted({label for _, label in symbols})
    places = {label: place for place, label in enumerate(labels)}
    grammar = TreebankGrammar(
        labels, np.array([(kind, places[label]) for kind, label in symbols], np.int32), chains, rules, rule_counts,
        words, pairs, pair_counts, are_first, root, is_wrapper,
    )  # fmt: skip
    digest = hashlib.sha256(b"".join(own.astype("<i4").tobytes() for own in (nodes, edges, rules, pairs)))
    return grammar, forests, digest.hexdigest()


def distinct_rows(rows: Integers) -> tuple[Integers, NDArray[np.intp], NDArray[np.int64]]:
    """In order; each row's place among them; and their counts. It is many times as fast as `np.unique`."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    places = np.empty(len(rows), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return np.ascontiguousarray(rows[order[is_new]]), places, np.bincount(places).astype(np.int64)


def _places(numbers: dict[Any, int], in_order: list[Any]) -> Integers:
    """For each of the numbers, its item's place in that order."""
    return np.argsort([numbers[item] for item in in_order]).astype(np.int32)
