"""What a word list says for or against a cut between two letters (Harris 1955; Hafer and Weiss 1974).

A string of letters is known by a 64-bit hash, so that every table is a sorted array.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.corpus import Corpus

Keys = NDArray[np.uint64]
Places = NDArray[np.int64]

BASE = 0x9E3779B97F4A7C15
SHORTEST_WORD = 3  # shorter strings are words by chance
CONTEXTS = ((0, 2), (0, 3), (1, 1), (2, 2), (2, 0))  # letters before a gap and after it
N_STATISTICS = 2 * 9 + len(CONTEXTS)


class Gaps:
    """The gap after each letter of some words, and the hashes of the strings around it."""

    def __init__(self, words: Corpus) -> None:
        self.before = np.arange(1, len(words.words) + 1) - np.repeat(words.offsets[:-1], words.lengths)
        self.after = np.repeat(words.lengths, words.lengths) - self.before
        powers, self._inverses = (
            np.full(len(words.words) + 1, own, np.uint64).cumprod() for own in (BASE, pow(BASE, -1, 2**64))
        )
        self._sums = np.append(np.uint64(0), ((words.words + 1).astype(np.uint64) * powers[:-1]).cumsum())
        self._words = words

    def reversed(self) -> "Gaps":
        words = self._words
        return Gaps(Corpus(words.words[::-1], words.offsets[-1] - words.offsets[::-1], words.n_words))

    def keys(self, n_before: Places | int, n_after: Places | int) -> Keys:
        """Of so many letters on either side of each gap, or as many as its word has."""
        places = np.arange(1, len(self.before) + 1)
        starts, ends = places - np.minimum(n_before, self.before), places + np.minimum(n_after, self.after)
        return np.asarray((self._sums[ends] - self._sums[starts]) * self._inverses[starts] * np.uint64(BASE))

    def context(self, n_before: int, n_after: int) -> Keys:
        """Unlike `keys`, it tells where the gap is in the string."""
        return self.keys(n_before, 0) * np.uint64(BASE**33 % 2**64) + self.keys(0, n_after)


@dataclass(frozen=True)
class Table:
    keys: Keys  # sorted
    sums: Floats  # (keys + 1, columns) with a last row of zeros

    @classmethod
    def of(cls, keys: Keys, *columns: NDArray[np.floating | np.bool_] | None) -> "Table":
        """A column of None counts the keys."""
        distinct, places = np.unique(keys, return_inverse=True)
        return cls(
            distinct,
            np.stack(
                [np.bincount(places, own, len(distinct) + 1) for own in columns], axis=1, dtype=np.float64
            ),
        )

    def places(self, keys: Keys) -> NDArray[np.intp]:
        places = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, np.uint64(0))[places] == keys, places, len(self.keys))

    def __getitem__(self, keys: Keys) -> Floats:
        """(columns, keys)."""
        return self.sums[self.places(keys)].T


class Beginnings:
    """Counts of how the words of a list begin. Given reversed words, they are of how they end."""

    def __init__(self, gaps: Gaps) -> None:
        starts, is_last = gaps.keys(gaps.before, 0), gaps.after == 0
        self.words = Table.of(starts[is_last], None)
        counts = Table.of(starts, None)
        n_next = np.where(is_last, 1, counts[gaps.keys(gaps.before, 1)][0])
        leaves_word = (gaps.after >= SHORTEST_WORD) & (self.words[gaps.keys(0, gaps.after)][0] > 0)
        self._starts = Table.of(starts, None, np.log(n_next), leaves_word)

    def statistics(self, gaps: Gaps) -> list[Floats]:
        """A word that the list lacks counts as if it had it."""
        starts, is_new = gaps.keys(gaps.before, 0), self.words[gaps.keys(gaps.before, gaps.after)][0] == 0
        (n, logs, n_leaving_word), n_next = self._starts[starts], self._starts[gaps.keys(gaps.before, 1)][0]
        logs = logs + is_new * (xlogy(n_next + 1, n_next + 1) - xlogy(n_next, n_next))
        n, n_next = n + is_new, n_next + is_new
        entropy = np.log(n) - logs / n  # of the next letter
        return [
            self.words[starts][0] * (gaps.before - 2).clip(0, 2) / 2,
            entropy,
            (entropy - np.roll(entropy, 1)) * (gaps.before > 1),
            np.log(n),
            np.log(n_next / n),
            np.log1p(n_leaving_word),
            n_leaving_word / (n + 3),
            1.0 * (gaps.before == 1),
            1.0 * (gaps.before == 2),
        ]


class Evidence:
    """Of a list of distinct words. Each statistic is less its mean over that list, so that the same weights
    serve lists of any size."""

    def __init__(self, words: Corpus) -> None:
        gaps = Gaps(words)
        self._beginnings, self._endings = Beginnings(gaps), Beginnings(gaps.reversed())
        is_counted = (gaps.before >= SHORTEST_WORD) & (gaps.after > 0)
        follows_word = self._beginnings.words[gaps.keys(gaps.before, 0)][0][is_counted]
        self._usual_share = (follows_word.sum() + 1) / (len(follows_word) + 2)
        self._contexts = [
            Table.of(gaps.context(*sizes)[is_counted], None, follows_word) for sizes in CONTEXTS
        ]
        self._firsts = Table.of(gaps.keys(gaps.before, 0)[gaps.after == 0], None, 1.0 * words.offsets[:-1])
        self._means = [
            own[gaps.after > 0].sum() / max((gaps.after > 0).sum(), 1) for own in self._statistics(gaps)
        ]

    def __call__(self, gaps: Gaps) -> Iterator[Floats]:
        """Each statistic's value for the gap after each letter. That of a word's last means nothing."""
        return (own - mean for own, mean in zip(self._statistics(gaps), self._means, strict=True))

    def places(self, gaps: Gaps) -> Places:
        """Each letter's place in the list, or -1 if that lacks its word."""
        is_listed, firsts = self._firsts[gaps.keys(gaps.before, gaps.after)]
        return np.where(is_listed == 1, firsts.astype(np.int64) + gaps.before - 1, -1)

    def _statistics(self, gaps: Gaps) -> Iterator[Floats]:
        yield from self._beginnings.statistics(gaps)
        yield from (np.roll(own[::-1], -1) for own in self._endings.statistics(gaps.reversed()))
        for sizes, table in zip(
            CONTEXTS, self._contexts, strict=True
        ):  # how often a word ends between those letters
            n, n_following_word = table[gaps.context(*sizes)]
            yield np.log((n_following_word + 5 * self._usual_share) / (n + 5))
