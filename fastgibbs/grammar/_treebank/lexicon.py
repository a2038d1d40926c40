"""How tags emit words, also those that training has seen rarely or never.

Words fall into ever finer *classes* by their spelling: their shape, and then their last one, two and three
letters. A word's tags are smoothed towards its finest class's, and each class's towards the coarser one's. An
unseen word stands for the finest class that it shares with a training word, and a tag's probabilities sum
to 1 over the words and the classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.rules import Integers
from fastgibbs._system.memory import check_memory
from fastgibbs._trees.tree import escaped
from fastgibbs.data.sequences import Sequences
from fastgibbs.data.spelling import traits_of
from fastgibbs.grammar._treebank.treebank import TreebankGrammar

# Unseen words are like rare ones, so a token counts for its class as 1 / (its word's count)^RARITY.
RARITY = 1.5

# In tokens: what a word's class counts for beside the word, and a coarser class beside a finer one.
WORD_SMOOTHING, CLASS_SMOOTHING = 0.5, 3.0

LEAST_SHARE = 1e-3  # a word cannot have a tag that training never gave it, and that is less likely than this


class Entries(NamedTuple):
    """The tags that each type may have. A *type* is a word's number, or past those, a class's."""

    types: NDArray[np.intp]
    tags: NDArray[np.intp]
    probabilities: Floats  # of the type, given the tag
    pairs: NDArray[np.intp]  # the row in the grammar's pairs, or past the last


def sums_by(owners: NDArray[np.integer], n_owners: int, weights: Floats | None = None) -> csr_array:
    """A matrix that adds up the rows of another by their owners."""
    values = np.ones(len(owners), np.float32) if weights is None else weights.astype(np.float32)
    return csr_array((values, (owners, np.arange(len(owners)))), (n_owners, len(owners)))


def _classes_of(word: str, is_first: bool) -> list[tuple[object, ...]]:
    """A capital says little where it begins a sentence."""
    shape, *endings = traits_of(word)
    top = shape, is_first and shape.startswith("A")
    return [(), top, *((*top, ending) for ending in endings)]


@dataclass(frozen=True, eq=False)
class Lexicon:
    grammar: TreebankGrammar

    @cached_property
    def _classes(self) -> tuple[dict[tuple[object, ...], int], Integers]:
        numbers: dict[tuple[object, ...], int] = {}
        words = zip(self.grammar.words, self.grammar.are_first.tolist(), strict=True)
        paths = [[numbers.setdefault(own, len(numbers)) for own in _classes_of(*word)] for word in words]
        return numbers, np.array(paths, np.int32)

    @cached_property
    def paths(self) -> Integers:
        """(types, levels) each one's classes from the coarsest, which all share. A class repeats itself."""
        numbers, of_words = self._classes
        of_classes = np.empty((len(numbers), of_words.shape[1]), np.int32)
        for level in range(of_words.shape[1]):
            of_classes[of_words[:, level]] = of_words[:, np.minimum(np.arange(of_words.shape[1]), level)]
        return np.concatenate([of_words, of_classes])

    @cached_property
    def word_counts(self) -> Floats:
        return np.asarray(np.bincount(self.grammar.pairs[:, 0], self.grammar.pair_counts), np.float64)

    @cached_property
    def rarities(self) -> Floats:
        """(pairs)"""
        return self.word_counts[self.grammar.pairs[:, 0]] ** -RARITY

    @cached_property
    def training_entries(self) -> Entries:
        """The pairs themselves, at their relative frequencies."""
        (words, tags), counts = self.grammar.pairs.T.astype(np.intp), self.grammar.pair_counts
        return Entries(words, tags, counts / np.bincount(tags, counts)[tags], np.arange(len(counts)))

    @cached_property
    def entries(self) -> Entries:
        """In the order of their types. By Bayes' rule, p(type | tag) ~ p(tag | type) p(type)."""
        grammar, n_words, paths = self.grammar, len(self.grammar.words), self.paths
        check_memory(40.0 * len(paths) * grammar.n_tags, "A table of words by tags", "Use fewer tags.")
        words, tags = grammar.pairs.T
        shares = np.zeros((len(paths), grammar.n_tags))
        of_classes = shares[n_words:]
        for classes in paths[words].T:
            np.add.at(of_classes, (classes, tags), grammar.pair_counts * self.rarities)
        of_classes[0] /= of_classes[0].sum()
        for coarser, finer in zip(paths[:n_words].T, paths[:n_words].T[1:], strict=False):
            own, firsts = np.unique(finer, return_index=True)
            of_classes[own] += CLASS_SMOOTHING * of_classes[coarser[firsts]]
            of_classes[own] /= of_classes[own].sum(axis=1, keepdims=True)
        shares[:n_words] = WORD_SMOOTHING * of_classes[paths[:n_words, -1]]
        shares[words, tags] += grammar.pair_counts
        shares /= shares.sum(axis=1, keepdims=True)
        pairs = np.full(shares.shape, len(words), np.int32)
        pairs[words, tags] = np.arange(len(words))
        types, tags = np.nonzero(
            (shares >= np.minimum(LEAST_SHARE, shares.max(axis=1, keepdims=True))) | (pairs < len(words))
        )
        # The classes are as likely together as the words that occur once (Good 1953).
        singles = np.bincount(paths[:n_words].ravel(), np.repeat(self.word_counts**-4.0, paths.shape[1]))
        joint = shares[types, tags] * np.concatenate([self.word_counts, singles / paths.shape[1]])[types]
        return Entries(
            types, tags, joint / np.bincount(tags, joint)[tags], pairs[types, tags].astype(np.intp)
        )

    def types_of(self, sentences: Sequences) -> Integers:
        """(tokens) An unseen word that begins a sentence is first tried in lower case."""
        words = [escaped(str(word)) for word in sentences.symbols]
        types = np.array([self._type_of(word, False) for word in words], np.int32)[sentences.ids]
        firsts = sentences.offsets[:-1][np.diff(sentences.offsets) > 0]
        types[firsts] = [self._type_of(words[word], True) for word in sentences.ids[firsts].tolist()]
        return types

    @cached_property
    def _word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.grammar.words)}

    def _type_of(self, word: str, is_first: bool) -> int:
        for form in (word, word.lower())[: 1 + is_first]:
            if form in self._word_numbers:
                return self._word_numbers[form]
        numbers = self._classes[0]
        return len(self.grammar.words) + next(
            numbers[own] for own in _classes_of(word, is_first)[::-1] if own in numbers
        )
