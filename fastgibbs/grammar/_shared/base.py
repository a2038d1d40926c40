"""The base of every grammar: how it reads sentences, and what it says of those that it cannot parse."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, warn
from fastgibbs._estimator.inference import Data
from fastgibbs._estimator.items import ItemModel
from fastgibbs._estimator.model import AnySetup
from fastgibbs._inference.chart import LONGEST, check_squares
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._trees.words import has_last_marks, is_raw
from fastgibbs.data.corpus import UNSEEN
from fastgibbs.data.sequence_input import read_sequences
from fastgibbs.data.sequences import Sequences

UNKNOWN = "<unk>"  # the word that stands for all that a grammar lacks


def read_sentences(X: object) -> Sequences:
    """A token that is a number stands for its digits."""
    sentences = read_sequences(X, "A grammar needs every word. Write a token of your own in its place.")
    return replace(sentences, symbols=list(map(str, sentences.symbols)))


def numbered(sentences: Sequences, words: list[str]) -> NDArray[np.int32]:
    """Each token's place among the words; or else that of UNKNOWN, if it is one of them."""
    places: dict[object, int] = {word: place for place, word in enumerate(words)}
    otherwise = places.get(UNKNOWN, UNSEEN)
    own = np.array([places.get(word, otherwise) for word in sentences.symbols], np.int32)
    return sentences.relabelled(own, len(words)).words


def check_words(words: object, name: str) -> None:
    """Of a list from a model file."""
    if not isinstance(words, list) or set(map(type, words)) - {str} or len(set(words)) < len(words):
        raise ValueError(f"its {name} must be distinct strings.")


def as_squares(cells: Floats, sentences: Sequences, max_length: int, extra_rows: int) -> list[Floats]:
    """A table for each sentence of n words, with n + `extra_rows` rows and n + 1 columns. Those of sentences
    past `max_length` have no cells of their own, and are 0."""
    lengths = np.diff(sentences.offsets)
    check_squares(float((lengths.astype(np.float64) ** 2).sum()) / 2)
    ends = np.cumsum((lengths + extra_rows) * (lengths + 1) * (lengths <= max_length)).tolist()
    return [
        cells[start:end].reshape(n + extra_rows, n + 1)
        if n <= max_length
        else np.zeros((n + extra_rows, n + 1))
        for n, (start, end) in zip(lengths.tolist(), pairwise([0, *ends]), strict=True)
    ]


@dataclass(eq=False, repr=False, kw_only=True)
class Grammar(ItemModel[AnySetup, Data], Generic[AnySetup, Data]):
    max_length: int = 200

    def _check_params(self) -> None:
        super()._check_params()
        self._max_length()

    def _max_length(self) -> int:
        return check_integer("max_length", self.max_length, 1, LONGEST)

    def _read_new(self, X: object) -> Sequences:
        self._check_fitted()
        sentences, known = read_sentences(X), getattr(self, "vocabulary_", None)
        if (
            known is not None
            and has_last_marks(sentences.symbols)
            and is_raw(sentences.to_lists(), set(known))
        ):
            warn(
                "Punctuation clings to the words of X, which the grammar does not know in that form. Split "
                "each sentence by fastgibbs.split_words(text, model.vocabulary_)."
            )
        return sentences

    def _read_some(self, X: object) -> Sequences:
        """For training."""
        self._check_has_some(sentences := read_sentences(X))
        return sentences

    def _check_has_some(self, sentences: Sequences) -> None:
        lengths = np.diff(sentences.offsets)
        if not ((lengths > 0) & (lengths <= self._max_length())).any():
            raise ValueError(
                f"X has no sentence to learn from: all {len(lengths):,} are empty, or longer than "
                f"max_length={self.max_length}."
            )

    def _warn_of_unparsed(self, sentences: Sequences, has_none: NDArray[np.bool_], fate: str) -> None:
        """`fate` says what becomes of each of those that have no parse."""
        lengths = np.diff(sentences.offsets)
        is_long = lengths > self.max_length
        causes = {
            f"more words than max_length={self.max_length}": is_long,
            "no parse": has_none & ~is_long & (lengths > 0),
        }
        for cause, is_so in causes.items():
            if n := int(is_so.sum()):
                which = (
                    f"1 of {len(lengths):,} sentences has"
                    if n == 1
                    else f"{n:,} of {len(lengths):,} sentences have"
                )
                warn(
                    f"{which} {cause}. Each {fate}. The first is number {is_so.argmax():,}, counting from 0."
                )
