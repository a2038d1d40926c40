"""A word segmenter's counts: as the kernels take them, and as the plain lists that a model keeps."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgibbs._checks import INT32_MAX, check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import segments, word_cuts
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, even_bounds, running_sum

MOST_NODES = 2**29  # a hash table has twice as many entries, and an int32 numbers them
BYTES_EACH = 42, 26  # for a word and for a pair

# The longest word of such letters still has a probability that a double holds.
RAREST_LETTER = 1e-7
EDGE_PROBABILITY = 0.5  # in the base distribution of order 2

THREAD_LETTERS = 2000  # a job is worth a thread of its own from about this many


@dataclass(frozen=True)
class BaseDistribution:
    """A word's base probability is `unit` times the product of its `letters`."""

    order: int
    longest: int
    letters: Floats  # (letters + 1) the last is any that training did not see
    unit: float

    @classmethod
    def of(cls, order: int, longest: int, letter_counts: NDArray[np.int64], stop: float) -> Self:
        """A word's length is geometric up to `longest`, and its letters are as frequent as in the text."""
        shares = np.append(letter_counts, [1.0]) / (letter_counts.sum() + 1)
        unit = stop / (1 - stop) / (1 - (1 - stop) ** longest) * (1 - EDGE_PROBABILITY if order == 2 else 1)
        return cls(order, longest, (1 - stop) * np.maximum(shares, RAREST_LETTER), unit)


class WordCounts:
    """_kernels/lexicon.pxd describes the arrays."""

    def __init__(self, base: BaseDistribution, concentrations: Floats, expected: ArrayLike) -> None:
        """It has room for the `expected` words and pairs, and grows if there are more."""
        self.base, self.concentrations = base, concentrations
        self.words = self.pairs = _empty_index(0)
        self.nodes = np.zeros(0, segments.NODE)
        self.sizes = np.array([segments.FIRST_WORD_NODE, 0, 0, 0, 0], np.int64)  # as in `keep_sizes`
        self.reserve(expected)
        self.nodes["spelling"][segments.EDGE_NODE] = EDGE_PROBABILITY / base.unit

    def reserve(self, sizes: ArrayLike) -> None:
        """Makes room for that many words and pairs. An index that grows is empty again."""
        wanted = (np.maximum(sizes, self.sizes[:2]) + segments.SPARE_ROOM).tolist()
        n_words, n_pairs = capacities = [1 << (size - 1).bit_length() for size in wanted]
        advice = "Use less text, or lower max_word_length."
        if max(capacities) > MOST_NODES:
            raise ValueError(f"The lexicon has passed its limit of {MOST_NODES:,} entries. {advice}")
        check_memory(np.dot(capacities, BYTES_EACH), f"A lexicon of {max(capacities):,} entries", advice)
        if n_words > len(self.nodes):
            nodes, self.nodes = self.nodes, np.zeros(n_words, segments.NODE)
            self.words, self.nodes[: len(nodes)] = _empty_index(n_words), nodes
        if 2 * n_pairs > len(self.pairs[0]):
            self.pairs = _empty_index(n_pairs)

    @classmethod
    def from_lists(cls, base: BaseDistribution, lists: Arrays) -> Self:
        letters, pairs = lists["lexicon_letters"], lists["lexicon_pairs"]
        counts = cls(base, lists["concentrations"], (len(lists["lexicon_lengths"]), len(pairs)))
        offsets = running_sum(lists["lexicon_lengths"])
        word_cuts.count_words(counts, letters, offsets, lists["lexicon_served"], pairs)
        counts.sizes[-2:] = lists["lexicon_ends"]
        return counts

    @staticmethod
    def check_lists(lists: Arrays, base: BaseDistribution) -> None:
        n_words, n_pairs = max(len(lists["lexicon_lengths"]), 1), len(lists["lexicon_pairs"])
        lengths = check_stored("the lengths", lists["lexicon_lengths"], np.int32, (n_words,), 1, base.longest)
        shape, last_letter = (int(lengths.sum()),), len(base.letters) - 2
        check_stored("the words", lists["lexicon_letters"], np.int32, shape, 0, last_letter)
        check_stored("the words' counts", lists["lexicon_counts"], np.int64, (n_words,), 1, INT32_MAX)
        check_stored("the words' tables", lists["lexicon_served"], np.int32, (n_words + 1,), 0, INT32_MAX)
        check_stored("the ends", lists["lexicon_ends"], np.int64, (2,), 0, INT32_MAX)
        pairs = check_stored("the pairs", lists["lexicon_pairs"], np.int32, (n_pairs, 3), 0, INT32_MAX)
        if pairs[:, :2].max(initial=0) > n_words or pairs[:, 2].sum(dtype=np.int64) > INT32_MAX:
            raise ValueError("its pairs are not those of its words.")

    def listed(self, utterances: Corpus, ends: NDArray[np.uint8], words: NDArray[np.int32]) -> Arrays:
        """Lists the words of the text that was counted. The number after the last word's stands for the
        edge."""
        stops = np.flatnonzero(ends) + 1
        nodes, firsts, numbers, counts = np.unique(words[stops - 1], True, True, True)
        lexicon = Corpus(utterances.words, np.append([0], stops), 0).take(firsts)
        pairs = np.empty((0, 3), np.int32)
        if self.base.order == 2:
            path = np.insert(numbers, np.searchsorted(stops, utterances.offsets, "right"), len(nodes))
            keys, tokens = np.unique(path[:-1].astype(np.int64) << 32 | path[1:], return_counts=True)
            pairs = np.column_stack([*np.divmod(keys, 2**32), tokens]).astype(np.int32)
        return {
            "lexicon_letters": lexicon.words,
            "lexicon_lengths": lexicon.lengths.astype(np.int32),
            "lexicon_counts": counts.astype(np.int64),
            "lexicon_served": self.nodes["served"][np.append(nodes, [segments.EDGE_NODE])],
            "lexicon_pairs": pairs,
            "lexicon_ends": self.sizes[-2:].copy(),
        }

    def infer(self, utterances: Corpus, ends: Floats | None, maximizes: bool, workers: Workers) -> Floats:
        """Each utterance's log-probability, or that of its best cut. It writes the words' `ends`."""
        letters, offsets = utterances.words, utterances.offsets
        log_weights = np.zeros(len(offsets) - 1)
        if not len(log_weights):
            return log_weights
        n_threads = min(workers.n_threads, len(letters) // THREAD_LETTERS + 1)
        longest = int(utterances.lengths.max())
        per_letter = word_cuts.PLACE_BYTES + self.base.longest * word_cuts.CELL_BYTES
        n_bytes = min(n_threads * longest, len(letters)) * per_letter
        check_memory(n_bytes, f"An utterance of {longest:,} letters", "Cut it into sentences.")
        work = partial(word_cuts.infer, self, letters, offsets, maximizes, ends, log_weights)
        workers.share(work, even_bounds(offsets, n_threads))
        return log_weights


def _empty_index(capacity: int) -> tuple[Array, Array]:
    """The entries and the sieve."""
    return np.zeros(2 * capacity, segments.ENTRY), np.zeros(capacity // 2, np.uint32)


def spellings(lists: Arrays) -> list[tuple[int, ...]]:
    """The letters of each word that `WordCounts.listed` gave."""
    letters, offsets = lists["lexicon_letters"].tolist(), running_sum(lists["lexicon_lengths"]).tolist()
    return [tuple(letters[start:stop]) for start, stop in pairwise(offsets)]


def sorted_lists(lists: Arrays) -> Arrays:
    """The lists with the words in the order of their letters, and the pairs in the order of their words."""
    words = spellings(lists)
    order = np.array(sorted(range(len(words)), key=words.__getitem__), np.intp)
    lexicon = Corpus(lists["lexicon_letters"], running_sum(lists["lexicon_lengths"]), 0).take(order)
    with_edge = np.append(order, [len(words)])
    numbers = np.argsort(with_edge).astype(np.int32)
    pairs = np.column_stack([numbers[lists["lexicon_pairs"][:, :2]], lists["lexicon_pairs"][:, 2]])
    return {
        "lexicon_letters": lexicon.words,
        "lexicon_lengths": lists["lexicon_lengths"][order],
        "lexicon_counts": lists["lexicon_counts"][order],
        "lexicon_served": lists["lexicon_served"][with_edge],
        "lexicon_pairs": pairs[np.lexsort((pairs[:, 1], pairs[:, 0]))],
    }


def with_lexicon(lists: Arrays, lexicon: dict[tuple[int, ...], int]) -> Arrays:
    """The lists with other words or counts. The pairs of words that stay are kept. So is each one's ratio of
    tables to tokens, and a new word has a table for each token."""
    places = {word: place for place, word in enumerate(spellings(lists))}
    earlier = np.array([places.get(word, -1) for word in lexicon], np.intp)
    counts, is_old = np.array(list(lexicon.values()), np.int64), earlier >= 0
    served = -(-counts * lists["lexicon_served"][earlier] // lists["lexicon_counts"][earlier])
    numbers = np.full(len(places) + 1, -1, np.int32)  # each earlier word's new one, and last the edge's
    numbers[earlier[is_old]], numbers[-1] = np.flatnonzero(is_old), len(lexicon)
    pairs = np.column_stack([numbers[lists["lexicon_pairs"][:, :2]], lists["lexicon_pairs"][:, 2]])
    served = np.append(np.where(is_old, served, counts), lists["lexicon_served"][-1])
    return lists | {
        "lexicon_letters": np.array([letter for word in lexicon for letter in word], np.int32),
        "lexicon_lengths": np.array(list(map(len, lexicon)), np.int32),
        "lexicon_counts": counts,
        "lexicon_served": np.minimum(served, INT32_MAX).astype(np.int32),
        "lexicon_pairs": pairs[(pairs >= 0).all(axis=1)],
    }
