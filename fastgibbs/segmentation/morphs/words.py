"""What a morph segmenter accepts as X and y: words, as runs of letters in lower case."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.labels import is_missing
from fastgibbs.data.sequences import Sequences, is_listing
from fastgibbs.data.utterances import Utterances, read_texts

APOSTROPHES = ("'", "\u2019")


@dataclass(frozen=True)
class Words:
    """A *part* is a run of letters. Each other character, such as a hyphen, is a part by itself."""

    utterances: Utterances  # one for each part
    parts: Sequences
    are_joined: NDArray[np.bool_]  # (parts) whether the next part belongs to the same morph

    @classmethod
    def read(cls, X: object) -> Self:
        read = Utterances.read(read_words(X))
        folded = [_lowered(letter) for letter in read.alphabet]
        alphabet, numbers = np.unique(np.array(folded, object), return_inverse=True)
        letters, is_first = numbers.astype(np.int32)[read.corpus.words], np.zeros(len(read.starts) + 1, bool)
        is_first[read.corpus.offsets] = True
        is_mark = np.array([unicodedata.category(own[0])[0] in "PS" for own in alphabet], bool)[letters]
        offsets = np.flatnonzero(is_first | np.append(is_mark, False) | np.append(False, is_mark))

        # An apostrophe between two parts goes with the shorter: baker 's, but l' homme.
        is_inner = np.array([own in APOSTROPHES for own in alphabet], bool)[letters[offsets[:-1]]]
        inner = np.flatnonzero(is_inner & ~is_first[offsets[:-1]] & ~is_first[offsets[1:]])
        lengths, are_joined = np.diff(offsets), np.zeros(len(offsets) - 1, bool)
        are_joined[inner - (lengths[inner - 1] < lengths[inner + 1] - 1)] = True
        parts = Sequences(alphabet.tolist(), letters, offsets)
        return cls(replace(read, corpus=Corpus(letters, offsets, len(alphabet))), parts, are_joined)

    def between_characters(self, ends: Floats) -> list[Floats]:
        """From a value for the end of each letter, one for each gap in each word."""
        corpus = self.utterances.corpus
        ends = ends.copy()
        ends[corpus.offsets[1:] - 1] = 1
        offsets = corpus.offsets[np.append(True, ~self.are_joined)]
        ends[corpus.offsets[1:][self.are_joined] - 1] = 0
        return replace(self.utterances, corpus=replace(corpus, offsets=offsets)).between_characters(ends)

    def known_ends(self, morphs: list[list[str] | None]) -> NDArray[np.int8]:
        """(letters) 1 if one of the given morphs ends with it, 0 if not, and -1 in a word without any."""
        offsets = self.utterances.offsets.tolist()
        ends = np.full(self.utterances.offsets[-1] + 1, -1, np.int8)
        for own, (start, stop) in zip(morphs, pairwise(offsets), strict=True):
            if own is not None:
                ends[start + 1 : stop + 1] = 0
                ends[[start + end for end in accumulate(map(len, own))]] = 1
        return ends[self.utterances.stops]


def read_words(X: object) -> list[str]:
    """The keys of a mapping are its words."""
    return read_texts(list(X) if isinstance(X, Mapping) else X, "word")


def read_morphs(y: object, words: list[str]) -> tuple[list[str], list[list[str] | None]]:
    """The words, with any more that `y` has, and each one's morphs or None."""
    if y is None:
        return words, [None] * len(words)
    given: list[Any] = (
        [None] * len(words) + list(y.values()) if isinstance(y, Mapping) else list(y) if is_listing(y) else []
    )
    words = words + read_words(y) if isinstance(y, Mapping) else words
    if len(given) != len(words):
        raise ValueError(
            f"y must have morphs or None for each of the {len(words):,} words, or be a dict from words to "
            "morphs."
        )
    morphs: list[list[str] | None] = []
    for word, own in zip(words, given, strict=True):
        listed: list[Any] = own.split() if isinstance(own, str) else list(own) if is_listing(own) else [own]
        if listed and not (len(listed) == 1 and is_missing(listed[0])):
            if not all(isinstance(morph, str) and morph for morph in listed) or "".join(listed) != word:
                raise ValueError(
                    f"y has {own!r:.60} for the word {word!r:.60}. It must have morphs that spell the word."
                )
            morphs.append(listed)
        else:
            morphs.append(None)
    return words, morphs


def _lowered(letter: str) -> str:
    return unicodedata.normalize("NFC", letter.lower().replace("i\u0307", "i"))
