"""What a word segmenter accepts as X: strings, as runs of letters."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import is_listing, number_items

MOST_LETTERS = INT32_MAX // 8  # so that an int32 numbers the seats and tables of them all
BYTES_PER_CHARACTER = 170  # at the peak of reading, where each one outside Latin-1 is a string of its own

_LETTER = regex.compile(r"\X")


@dataclass(frozen=True)
class Utterances:
    """A letter is what a reader takes for one, with its accents: Unicode's extended grapheme cluster. Two
    that differ only in how they are composed are the same. White space ends an utterance."""

    texts: list[str]
    alphabet: list[str]  # sorted
    corpus: Corpus  # an item for each utterance; none is empty
    # Places count code points, through all texts in turn:
    starts: NDArray[np.int64]  # (letters)
    stops: NDArray[np.int64]  # (letters)
    offsets: NDArray[np.int64]  # (texts + 1)

    @classmethod
    def read(cls, X: object) -> Self:
        texts = read_texts(X)
        offsets = running_sum(np.fromiter(map(len, texts), np.int64, len(texts)))
        _check_size(offsets[-1])
        clusters = [text if text.isascii() else _clusters_of(text) for text in texts]
        symbols, ids = number_items(chain.from_iterable(clusters), sum(map(len, clusters)))
        names = [unicodedata.normalize("NFC", symbol) for symbol in symbols]
        alphabet = sorted({name for name in names if not name.isspace()})
        numbers = {name: number for number, name in enumerate(alphabet)}
        letters = np.array([numbers.get(name, -1) for name in names], np.int32)[ids]
        places, is_letter = running_sum(np.array(list(map(len, symbols)), np.int64)[ids]), letters >= 0
        starts, stops = places[:-1][is_letter], places[1:][is_letter]
        begins = np.isin(starts, offsets) | (starts != np.append([0], stops)[:-1])
        corpus = Corpus(letters[is_letter], np.append(np.flatnonzero(begins), [len(starts)]), len(alphabet))
        return cls(texts, alphabet, corpus, starts, stops, offsets)

    def numbered_by(self, alphabet: Mapping[str, int]) -> Corpus:
        """The letters by that alphabet's numbers. A letter that it lacks gets the number after its last."""
        numbers = np.array([alphabet.get(letter, len(alphabet)) for letter in self.alphabet], np.int32)
        return Corpus(numbers[self.corpus.words], self.corpus.offsets, len(alphabet) + 1)

    def between_characters(self, ends: NDArray[np.float64 | np.bool_]) -> list[NDArray[np.float64]]:
        """From a value for the end of each letter, one for each gap in each text. It is 1 beside a space."""
        values, firsts = np.zeros(self.offsets[-1] + 1), self.corpus.offsets[:-1]
        values[self.stops] = ends
        values[self.starts[firsts]] = values[self.stops[self.corpus.offsets[1:] - 1]] = 1
        return [values[start + 1 : stop] for start, stop in pairwise(self.offsets.tolist())]

    def cut(self, ends: NDArray[np.bool_]) -> list[list[str]]:
        """A run of white space is a piece too, so the pieces of a text always join up to it."""
        return [
            [text[a:b] for a, b in pairwise([0, *(gaps.nonzero()[0] + 1).tolist(), len(text)]) if text]
            for text, gaps in zip(self.texts, self.between_characters(ends), strict=True)
        ]

    def sum_by_text(self, by_utterance: NDArray[np.float64]) -> NDArray[np.float64]:
        owners = np.searchsorted(self.offsets, self.starts[self.corpus.offsets[:-1]], "right") - 1
        return np.asarray(np.bincount(owners, by_utterance, len(self.texts)), np.float64)


def _check_size(n_characters: int) -> None:
    if n_characters > MOST_LETTERS:
        raise ValueError(f"X has {n_characters:,} characters or more, past the limit of {MOST_LETTERS:,}.")
    job = f"Reading {n_characters:,} characters"
    check_memory(float(n_characters) * BYTES_PER_CHARACTER, job, "Pass less text at a time.")


def letters_of(word: str) -> list[str]:
    """The word's letters, as an alphabet names them."""
    if word.isascii():
        return list(word)
    return [unicodedata.normalize("NFC", cluster) for cluster in _clusters_of(word)]


def _clusters_of(text: str) -> list[str]:
    """The grapheme clusters, except that a space stays apart from an accent after it."""
    return [letter for part in re.split(r"(\s)", text) for letter in _LETTER.findall(part)]


def read_texts(X: object, item: str = "utterance") -> list[str]:
    if isinstance(X, PreparedCorpus):
        _check_size(X.n_tokens)
        return [" ".join(map(str, tokens)) for tokens in X._sequences().to_lists()]
    refuse_path(X)
    if isinstance(X, str):
        raise ValueError(
            f"X is one string. Pass a list with a string for each {item}, such as X.splitlines()."
        )
    if not is_listing(X) or getattr(X, "ndim", 1) != 1:
        raise ValueError(f"X must be a list or one column of strings; got a {type(X).__name__}.")
    texts = list(X)
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            is_list = isinstance(text, list | tuple)
            hint = 'Join its words: "".join(words).' if is_list else 'An empty one is "".'
            raise ValueError(f"{item.title()} {number} of X is {text!r:.80}, not a string. {hint}")
    return list(map(str, texts))
