"""What an HMM aligner knows before it reads its pairs: a dictionary, an earlier fit, and whether spelling
tells."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.alignment._shared.base import Fold
from fastgibbs.alignment._shared.cooccurrence import Pattern
from fastgibbs.alignment.hmm.forms import FormPair
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.sequences import is_listing

LINKS_OF_ENTRY = (
    0.5  # what an entry of a dictionary counts as. More made worse links, as its word may be inflected
)

USUAL_SPELLING_PRIOR, SAMPLED_PAIRS = 0.5, 2000
# Spelling counts for nothing where twins meet this rarely beyond chance, and in full from the second share.
MEETING_SHARES = 0.05, 0.2


@dataclass(frozen=True)
class WordLinks:
    """Counts of links between some words, which are sorted."""

    words: tuple[list[str], ...]
    pattern: Pattern
    counts: NDArray[np.float32]  # (entries)
    word_counts: list[Floats]  # (words) the tokens of each side

    @classmethod
    def of_dictionary(cls, dictionary: object, fold: Fold) -> Self | None:
        """An entry with several words on a side shares its weight out among them."""
        rows = [
            (source, target, LINKS_OF_ENTRY / max(len(sources), len(targets)))
            for sources, targets in sorted(_entries(dictionary, fold))
            for source in sources
            for target in targets
        ]
        if not rows:
            return None
        *columns, counts = zip(*rows, strict=True)
        (sources, of_sources), (targets, of_targets) = (
            np.unique(np.array(own, object), return_inverse=True) for own in columns
        )
        pattern, places = _pattern_of(of_targets << 32 | of_sources, len(targets))
        word_counts = [np.maximum(np.bincount(own, counts), 1.0) for own in (of_sources, of_targets)]
        return cls(
            (sources.tolist(), targets.tolist()),
            pattern,
            np.bincount(places, counts).astype(np.float32),
            word_counts,
        )

    def joined(self, other: Self) -> tuple[Self, NDArray[np.intp]]:
        """The sum of both, and where the other's entries are in it."""
        words = tuple(sorted({*ours, *theirs}) for ours, theirs in zip(self.words, other.words, strict=True))
        indices = [{word: number for number, word in enumerate(own)} for own in words]
        keys, word_counts = [], [np.zeros(len(own)) for own in words]
        for part in (self, other):
            numbers = [
                np.array([index[word] for word in own], np.int64)
                for index, own in zip(indices, part.words, strict=True)
            ]
            keys.append(numbers[1][part.pattern.targets()] << 32 | numbers[0][part.pattern.sources])
            for side in (0, 1):
                word_counts[side][numbers[side]] += part.word_counts[side]
        pattern, places = _pattern_of(np.concatenate(keys), len(words[1]))
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.float32)
        return type(self)(words, pattern, counts, word_counts), places[len(self.counts) :]

    def fingerprint(self) -> str:
        order = self.pattern.sorting_order()
        arrays = (
            self.pattern.starts.astype("<i8"),
            self.pattern.sources[order].astype("<i4"),
            self.counts[order].astype("<f4"),
        )
        return hashlib.sha256(
            ascii(self.words).encode() + b"".join(own.tobytes() for own in arrays)
        ).hexdigest()


@dataclass(frozen=True)
class Earlier:
    """What training adds a text's counts to."""

    counts: NDArray[np.float32]  # (the model's entries)
    places: NDArray[np.intp]  # (the text's entries) among those
    jumps: Floats | None  # of an earlier fit
    n_tokens: float  # that those were learnt from


def spelling_priors(forms: list[FormPair], corpora: tuple[Corpus, Corpus]) -> Floats:
    """For each length of form. It goes by how often a source form has its twin in the same pair, beyond how
    often it has it in another pair. Every form counts alike, so punctuation does not decide."""
    filled = np.flatnonzero(corpora[0].lengths)
    sample = filled[:: len(filled) // SAMPLED_PAIRS + 1]
    sides, priors = [corpus.take(sample) for corpus in corpora], []
    pairs = [np.repeat(np.arange(len(sample)), side.lengths) for side in sides]
    for own in forms:
        source, target = (
            own.numbers[n][own.sides[n].of_words][sides[n].words].astype(np.int64) for n in (0, 1)
        )
        has_twin = np.isin(source, target)
        twins, weights = source[has_twin], 1 / np.bincount(source)[source[has_twin]]
        true, by_chance = (
            weights[
                np.isin(pairs[0][has_twin] << 32 | twins, (pairs[1] + shift) % len(sample) << 32 | target)
            ].sum()
            for shift in (0, len(sample) // 2)
        )
        share = (true - by_chance * (len(sample) > 1) + 0.25) / (
            weights.sum() + 0.5
        )  # with no twins, it is 0.5
        priors.append(np.interp(share, MEETING_SHARES, (0, USUAL_SPELLING_PRIOR)))
    return np.array(priors, np.float64)


def _pattern_of(keys: NDArray[np.int64], n_targets: int) -> tuple[Pattern, NDArray[np.intp]]:
    """From keys of target * 2^32 + source; with each key's entry."""
    distinct, places = np.unique(keys, return_inverse=True)
    starts = np.searchsorted(distinct >> 32, np.arange(n_targets + 1)).astype(np.int64)
    return Pattern(starts, (distinct & 0xFFFFFFFF).astype(np.int32)), places


def _entries(dictionary: Any, fold: Fold) -> set[tuple[tuple[str, ...], ...]]:
    if isinstance(dictionary, Mapping):
        dictionary = [
            (word, one)
            for word, own in dictionary.items()
            for one in (own if isinstance(own, list | tuple | set | frozenset) else [own])
        ]
    rows = (
        np.asarray(dictionary)
        if hasattr(dictionary, "__array__")
        else ()
        if dictionary is None
        else dictionary
    )
    entries = set()
    for row in rows if is_listing(rows) or isinstance(rows, set | frozenset) else [rows]:
        sides: list[Any] = list(row) if is_listing(row) else []
        if len(sides) != 2 or not all(isinstance(side, str) and side.strip(" ") for side in sides):
            raise ValueError(
                "dictionary must have (source word, target word) pairs, or be a dict from words to their "
                f"translations; it has {row!r:.60}."
            )
        entries.add(tuple(tuple(fold(list(filter(None, str(side).split(" "))))) for side in sides))
    return entries
