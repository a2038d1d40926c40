"""The forms of words that an HMM aligner pools its counts by: their first few letters, and the whole."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.sequences import number_items


class Forms:
    """One side's words, cut to one length. The words are sorted, so those of one form are neighbours."""

    def __init__(self, words: list[str], length: int | None) -> None:
        self.names, self.of_words = words, np.arange(len(words), dtype=np.int32)
        if length:
            self.names, self.of_words = number_items(map(itemgetter(slice(length)), words), len(words))
        self.spellings = [name if name.isascii() else _without_accents(name) for name in self.names]

    def __len__(self) -> int:
        return len(self.names)

    def find(self, other: "Forms") -> NDArray[np.int32]:
        """The form of each of the other's words; one past the last if it is unseen."""
        if other is self:
            return self.of_words
        return np.fromiter(map(self._index.get, other.names, repeat(len(self))), np.int32)[other.of_words]

    def pool(self, by_word: Floats) -> Floats:
        """Sums by form, and a last 0 for the unseen one."""
        return np.bincount(self.of_words, by_word, len(self) + 1).astype(np.float64)

    def count_twins(self, other: "Forms") -> NDArray[np.int64]:
        """For each of the other's words, the forms here that are spelt like its own. It is at least 1, as a
        new pair may bring the twin that training lacked."""
        return np.fromiter(map(self._n_spelt.get, other.spellings, repeat(1)), np.int64)[other.of_words]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def _n_spelt(self) -> Counter[str]:
        return Counter(self.spellings)


@dataclass(frozen=True)
class FormMatch:
    """A text's words among a model's forms of one length. Each pair of arrays has the source side first."""

    known: tuple[Forms, Forms]
    forms: tuple[NDArray[np.int32], ...]  # (the text's words)
    spellings: tuple[NDArray[np.int32], ...]  # (the text's words) the same number for twins
    n_twins: tuple[NDArray[np.int64], ...]  # (the text's words) on the model's other side
    target_form_starts: NDArray[np.int64]  # (target forms + 2) in the model's words

    @classmethod
    def of(cls, known: tuple[Forms, Forms], wanted: tuple[Forms, Forms]) -> "FormMatch":
        source, target = wanted
        _, spellings = number_items(chain(source.spellings, target.spellings), len(source) + len(target))
        return cls(
            known,
            (known[0].find(source), known[1].find(target)),
            (spellings[source.of_words], spellings[len(source) :][target.of_words]),
            (known[1].count_twins(source), known[0].count_twins(target)),
            np.searchsorted(known[1].of_words, np.arange(len(known[1]) + 2)).astype(np.int64),
        )

    def log_shares(self, side: int, known_counts: Floats, counts: Floats) -> Floats:
        """log p(word | its form) for the text's words, given how often training saw each. An unseen word
        counts as one more token of its form."""
        totals = self.known[side].pool(known_counts)[self.forms[side]]
        logs: Floats = np.log(np.maximum(counts, 1) / (totals + (counts == 0)))
        return logs


def _without_accents(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name)
    return "".join(letter for letter in letters if not unicodedata.combining(letter)) or name
