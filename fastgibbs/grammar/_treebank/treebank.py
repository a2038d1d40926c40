"""A treebank, made binary and numbered: its symbols, its rules with their counts, and its trees as forests.

A node with more than two children branches to the right, through an *intermediate* symbol for its label. A
chain of unary nodes becomes one rule, which remembers the labels within it. Symbols may also differ by their
*context*: for a phrase its parent's label, and for an intermediate symbol that of the child just before it.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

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

Symbol = tuple[int, str, str]  # its kind, its label, and its context or else ""


@dataclass(frozen=True, eq=False)
class TreebankGrammar:
    """The last symbol is the start, whose unary rules give each tree's top. A rule's number in a forest is
    its row in `rules`; or past those, a row in `pairs`."""

    labels: list[str]
    symbols: Integers  # rows of (kind, label, context), in order
    chains: list[str]  # the labels within a unary rule, between spaces
    rules: Integers  # rows of (parent, left, right or NONE, chain), in order
    rule_counts: NDArray[np.int64]
    words: list[str]
    pairs: Integers  # rows of (word, tag), in order
    pair_counts: NDArray[np.int64]
    are_first: NDArray[np.bool_]  # (words) whether each only ever began a sentence
    root: str  # the commonest label of a root
    is_wrapper: (
        bool  # whether all roots and nothing else have it, so that it is no symbol above a single child
    )

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        own = cls(**tree)
        for name in ("labels", "chains", "words"):
            check_words(getattr(own, name), name)
        check_words([own.root], "root")
        check_flag("is_wrapper", own.is_wrapper)
        n_symbols = check_integer("the number of symbols", len(own.symbols), 2, MOST_SYMBOLS)
        check_stored("the symbols", own.symbols, np.int32, (n_symbols, 3), 0, max(len(own.labels) - 1, START))
        check_stored(
            "the rules", own.rules, np.int32, (len(own.rules), 4), NONE, max(n_symbols, len(own.chains))
        )
        check_stored("the pairs", own.pairs, np.int32, (len(own.pairs), 2), 0, max(n_symbols, len(own.words)))
        check_stored("the words that came first", own.are_first, np.bool_, (len(own.words),), 0, 1)
        for counts, rows in ((own.rule_counts, own.rules), (own.pair_counts, own.pairs)):
            check_stored("the counts", counts, np.int64, (max(len(rows), 1),), 1, 2**40)
        (kinds, *labels), (parents, lefts, rights, chains) = own.symbols.T, own.rules.T
        is_sound = [
            np.diff(kinds) >= 0, kinds[:-1] < START, kinds[-1] == START, np.max(labels) < len(own.labels),
            (lefts >= 0) & (np.maximum(lefts, rights) < own.start),
            (chains >= 0) & (chains < len(own.chains)),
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
        return ["@" * (kind == INTERMEDIATE) + self.labels[label] for kind, label, _ in self.symbols.tolist()]

    @cached_property
    def rule_probabilities(self) -> NDArray[np.float64]:
        parents = self.rules[:, 0]
        return np.asarray(self.rule_counts / np.bincount(parents, self.rule_counts)[parents])


class _Subtree(NamedTuple):
    start: int
    end: int
    node: int  # the lowest of its top nodes
    labels: list[str]  # that node's, and then those of the unary nodes above it


class _Builder:
    """Gathers nodes and edges, with symbols and rules numbered as they come."""

    def __init__(self, has_contexts: bool) -> None:
        self.symbols, self.chains, self.words = dict[Symbol, int](), {"": 0}, dict[str, int]()
        self.nodes, self.edges = list[tuple[int, int, int]](), list[tuple[int, int, int, int]]()
        self.sizes, self._first, self._has_contexts = list[int](), 0, has_contexts

    def add_tree(self, tree: Tree, root: str) -> None:
        self._first, finished = len(self.nodes), list[_Subtree]()
        self.nodes.append((0, 0, 0))
        for (label, start, end), is_tag, parent in reversed(
            [*zip(tree.brackets, tree.are_tags(), _parents(tree, root), strict=True)]
        ):
            children = []
            while finished and finished[-1].end <= end:
                children.append(finished.pop())
            if is_tag:
                word = self.words.setdefault(escaped(tree.words[start]), len(self.words))
                finished.append(
                    _Subtree(start, end, self._add((TAG, label, ""), start, end, 0, 0, word), [label])
                )
            elif len(children) == 1:
                children[0].labels.append(label)
                finished.append(children[0])
            else:
                finished.append(_Subtree(start, end, self._join(label, parent, children), [label]))
        self._add((START, root, ""), 0, len(tree.words), self._top(finished[0], root), 0, 0)
        self.sizes.append(len(self.nodes) - self._first)

    def _add(self, symbol: Symbol, start: int, end: int, left: int, right: int, detail: int) -> int:
        """An edge's `detail` is its word or its chain. Returns the new node."""
        symbol = symbol if self._has_contexts else (*symbol[:2], "")
        self.nodes.append((self.symbols.setdefault(symbol, len(self.symbols)), start, end))
        self.edges.append((node := len(self.nodes) - 1 - self._first, left, right, detail))
        return node

    def _top(self, subtree: _Subtree, parent: str) -> int:
        start, end, node, labels = subtree
        if len(labels) == 1:
            return node
        chain = self.chains.setdefault(" ".join(labels[-2:0:-1]), len(self.chains))
        return self._add((PHRASE, labels[-1], parent), start, end, node, 0, chain)

    def _join(self, label: str, parent: str, children: list[_Subtree]) -> int:
        node, end = self._top(children[-1], label), children[-1].end
        for place in reversed(range(len(children) - 1)):
            symbol = (
                (INTERMEDIATE, label, children[place - 1].labels[-1]) if place else (PHRASE, label, parent)
            )
            node = self._add(symbol, children[place].start, end, self._top(children[place], label), node, 0)
        return node


def _parents(tree: Tree, root: str) -> list[str]:
    """The label above each bracket."""
    above, parents = [(root, len(tree.words))], []
    for label, start, end in tree.brackets:
        while above[-1][1] <= start:
            above.pop()
        parents.append(above[-1][0])
        above.append((label, end))
    return parents


def number_trees(trees: list[Tree], has_contexts: bool) -> tuple[TreebankGrammar, Forests, str]:
    """Also gives a fingerprint. Each tree is whole, and has a word. A tree's edge i has the head i + 1."""
    root = min(
        (roots := Counter(tree.brackets[0][0] for tree in trees)), key=lambda label: (-roots[label], label)
    )
    inner = {label for tree in trees for label, _, _ in tree.brackets[1:]}
    wraps = [[(label, *span) for label, *span in tree.brackets[:2]] for tree in trees]
    are_wrapped = [own[0][0] == root and len(own) == 2 and own[0][1:] == own[1][1:] for own in wraps]
    is_wrapper, builder = len(roots) == 1 and root not in inner and any(are_wrapped), _Builder(has_contexts)
    for tree, is_wrapped in zip(trees, are_wrapped, strict=True):
        builder.add_tree(tree._replace(brackets=tree.brackets[is_wrapper and is_wrapped :]), root)
    if len(builder.symbols) > MOST_SYMBOLS:
        raise ValueError(
            f"The trees have {len(builder.symbols):,} tags and labels, with those that make them binary, and "
            f"the limit is {MOST_SYMBOLS:,}. Take indices, heads or features out of the "
            f"labels{', or set use_context=False' * has_contexts}."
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
    labels = sorted({label for symbol in symbols for label in symbol[1:]})
    places = {label: place for place, label in enumerate(labels)}
    rows = np.array([(kind, places[label], places[context]) for kind, label, context in symbols], np.int32)
    grammar = TreebankGrammar(
        labels, rows, chains, rules, rule_counts, words, pairs, pair_counts, are_first, root, is_wrapper
    )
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
