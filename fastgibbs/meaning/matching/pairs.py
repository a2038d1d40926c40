"""Pairs of sentences as the matching kernel reads them, and how much of each the other repeats."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import is_integer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels.matching import N_CUES
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.pairs import read_sides
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Sequences, is_listing, number_items
from fastgibbs.meaning._shared.words import fold, places_in

LONGEST_SENTENCE, BYTES_PER_TOKEN = 2000, 220
STEM_LETTERS, FIRST_LETTERS = 5, 3
FREQUENCY_BOUNDS = (0.002, 0.02, 0.12)  # of the share of the distinct sentences that have a word
N_OVERLAPS = 21


def read_pairs(X: object) -> Sequences:
    """Sentences 2p and 2p + 1 are pair p."""
    sides = X._sides() if isinstance(X, PreparedCorpus) else read_sides(X)
    lengths = np.column_stack([np.diff(side.offsets) for side in sides])
    if lengths.max(initial=0) > LONGEST_SENTENCE:
        raise ValueError(
            f"Pair {lengths.max(axis=1).argmax()} of X has a side of {lengths.max():,} tokens, past the "
            f"limit of {LONGEST_SENTENCE:,}."
        )
    check_memory(
        float(BYTES_PER_TOKEN * lengths.sum()), f"Matching {len(lengths):,} pairs", "Pass fewer at a time."
    )
    both = Corpus(
        np.append(sides[0].ids, sides[1].ids + len(sides[0].symbols)), running_sum(lengths.T.ravel()), 0
    )
    both = both.take(np.arange(lengths.size).reshape(2, -1).T.ravel())
    return Sequences([*map(str, sides[0].symbols), *map(str, sides[1].symbols)], both.words, both.offsets)


def count_words(sentences: Sequences) -> tuple[list[str], Floats]:
    """The words that recur, sorted, and the share of the distinct sentences that have each. That is taken on
    the side where it is greater, as a few questions may come with many answers."""
    words, numbers = np.unique(
        np.array([fold(str(word)) for word in sentences.symbols], object), return_inverse=True
    )
    rows, shares = sentences.split(numbers[sentences.ids].tolist()), np.zeros(len(words))
    for distinct in (set(map(frozenset, rows[side::2])) for side in (0, 1)):
        counts = np.bincount(np.fromiter(chain.from_iterable(distinct), np.intp), minlength=len(words))
        shares = np.maximum(shares, (counts - 1) / (len(distinct) + 50))
    return words[shares > 0].tolist(), shares[shares > 0]


@dataclass(frozen=True)
class Pairs:
    tokens: NDArray[np.int32]  # (tokens, 7) as _kernels/matching.pyx describes
    offsets: NDArray[np.int64]  # (2 x pairs + 1)
    overlaps: Floats  # (pairs, N_OVERLAPS)

    @classmethod
    def of(cls, sentences: Sequences, heads: object, words: list[str], shares: Floats) -> Self:
        """A word's *class* tells how common it is, and whether it is a number, capitalised or a mark. The
        commonest words are *cues* of their own, so that "when" can learn to link to a number."""
        given, ids, offsets = list(map(str, sentences.symbols)), sentences.ids, sentences.offsets
        folded = list(map(fold, given))
        forms = [
            number_items((word[:n] for word in folded), len(folded))[1][ids]
            for n in (None, STEM_LETTERS, FIRST_LETTERS)
        ]
        places, cues = places_in(words, folded), np.zeros(len(words) + 1, np.int32)
        commonest = np.argsort(-shares, kind="stable")[: N_CUES - 16]
        cues[commonest] = 16 + np.arange(len(commonest))
        shapes = np.array(list(map(_shape_of, given)), np.int32)[ids]
        own_shares = np.append(shares, [0])[places][ids]
        shapes[offsets[:-1][np.diff(offsets) > 0]] &= np.where(
            shapes[offsets[:-1][np.diff(offsets) > 0]] == 1, 0, 3
        )
        classes = 4 * shapes + np.searchsorted(FREQUENCY_BOUNDS, own_shares)
        columns = *forms, classes, np.maximum(cues[places][ids], classes), *_trees(heads, offsets)
        overlaps = _overlaps(forms[0], forms[1], -np.log(own_shares + 2e-4) * (shapes < 3), shapes, offsets)
        return cls(np.stack(columns, axis=1, dtype=np.int32), offsets, overlaps)

    def __len__(self) -> int:
        return len(self.overlaps)

    @property
    def scales(self) -> Floats:
        """(pairs, 2) of the directions' log weights, which would otherwise grow with the length."""
        return np.asarray(1.5 / (np.diff(self.offsets).reshape(-1, 2) + 2.0))


def _shape_of(word: str) -> int:
    return (
        2 if any(map(str.isdigit, word)) else 3 if not any(map(str.isalpha, word)) else int(word[0].isupper())
    )


def _trees(heads: object, offsets: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each token's parent, and an order with children first. Without heads, a parent is the token before."""
    lengths, n = np.diff(offsets), offsets[-1]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(n) - offsets[owners]
    if heads is None:
        return places - 1, lengths[owners] - 1 - places
    rows: list[Any] = [list(own) if is_listing(own) else [] for own in heads] if is_listing(heads) else []
    if 2 * len(rows) != len(lengths):
        raise ValueError(
            f"heads must have the heads of both sentences for each of the {len(lengths) // 2:,} pairs."
        )
    for number, (row, sizes) in enumerate(zip(rows, lengths.reshape(-1, 2).tolist(), strict=True)):
        row[:] = [list(own) if is_listing(own) else [None] for own in row]
        if list(map(len, row)) != sizes or not all(
            (type(head) is int or is_integer(head)) and 0 <= head <= len(own) for own in row for head in own
        ):
            raise ValueError(
                f"heads has {row!r:.60} for pair {number}, whose sentences have {sizes[0]} and {sizes[1]} "
                "tokens. A head counts from 1 in its sentence, and is 0 for the root."
            )
    parents = np.fromiter(chain.from_iterable(chain.from_iterable(rows)), np.int64, n) - 1
    above = np.append(np.where(parents < 0, n, parents + offsets[owners]), [n])
    depths = np.append(np.ones(n, np.int64), [0])
    for _ in range(LONGEST_SENTENCE.bit_length()):  # each round looks twice as far up
        depths, above = depths + depths[above], above[above]
    if (above < n).any():
        raise ValueError(f"The heads of pair {owners[above.argmin()] // 2} go round in a circle.")
    return parents, places[np.lexsort((-depths[:-1], owners))]


def _overlaps(
    words: NDArray[np.int32],
    stems: NDArray[np.int32],
    rarities: Floats,
    shapes: NDArray[np.int32],
    offsets: NDArray[np.int64],
) -> Floats:
    lengths = np.diff(offsets)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    n_left = offsets[1:][owners] - np.arange(len(words))

    def sums(values: Any) -> Floats:
        return np.bincount(owners, values, len(lengths)).reshape(-1, 2).astype(np.float64)

    def are_shared(forms: NDArray[np.int32], n: int) -> NDArray[np.bool_]:
        """Whether the other sentence has the n-gram that starts at each token."""
        keys = (owners // 2).astype(np.uint64)
        for shift in range(n):
            keys = (
                keys * np.uint64(0x9E3779B97F4A7C15) + np.roll(forms, -shift).astype(np.uint64)
            ) * np.uint64(0xBF58476D1CE4E5B9)
        places, is_whole = np.unique(keys, return_inverse=True)[1], n_left >= n
        is_there = np.zeros((len(places), 2), bool)
        is_there[places[is_whole], owners[is_whole] % 2] = True
        return np.asarray(is_there[places, 1 - owners % 2] & is_whole)

    sizes, has_stem, has_word = lengths.reshape(-1, 2), are_shared(stems, 1), are_shared(words, 1)
    shares = [
        sums(own) / np.maximum(sizes, 1)
        for own in (has_word, has_stem, are_shared(stems, 2), are_shared(stems, 3))
    ]
    of_rare = [
        sums(rarities * has_stem) / np.maximum(sums(rarities), 1),
        sums(rarities * has_stem) / 30,
        sums(rarities * ~has_stem) / 30,
    ]
    lacking = [np.log1p(sums((shapes == shape) & ~has_word)) for shape in (1, 2)]
    return np.column_stack([*shares, *of_rare, *lacking, np.log1p(sizes), np.ptp(np.log1p(sizes), axis=1)])
