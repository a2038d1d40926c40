"""What a word's letters say of its class: its shape, and its endings of growing length."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

LONGEST_ENDING = 3

# How many words it takes a class to outweigh the whole vocabulary's shares of shapes, and of each ending
# given the one a letter shorter.
CONCENTRATIONS = (0.3, 1.0, 5.0, 20.0)

# By Unicode's general category, so that every script has them. Marks belong to the letter before.
_KINDS = {"Lu": "A", "Lt": "A", "Ll": "a", "Lo": "o", "Nd": "9", "Nl": "9", "No": "9", "Pd": "-"}


def shape_of(word: str) -> str:
    """The kinds of its first three runs of characters: "Aa" for Paris, "9.9" for 3,000.5."""
    categories = (unicodedata.category(character) for character in word)
    kinds = (_KINDS.get(category, ".") for category in categories if category[0] != "M" and category != "Lm")
    return "".join(kind for kind, _ in groupby(kinds))[:3]


def traits_of(word: str) -> tuple[str, ...]:
    """Its shape, then its endings. Every digit is the same, as which one ends a number says nothing."""
    folded = unicodedata.normalize("NFC", word.casefold())[-LONGEST_ENDING:].rjust(LONGEST_ENDING)
    ending = "".join("9" if character.isdigit() else character for character in folded)
    return shape_of(word), *(ending[-length:] for length in range(1, LONGEST_ENDING + 1))


@dataclass(frozen=True)
class Spelling:
    """A trait is one value of one feature. A class draws each of a word's traits given that trait's parent,
    under a Dirichlet prior. An ending's parent is the next shorter; trait 0, which all words have, is the
    parent of the others."""

    traits: NDArray[np.int32]  # (words, features)
    parents: NDArray[np.int32]  # (traits)
    trait_priors: NDArray[np.float64]  # (traits)
    feature_priors: NDArray[np.float64]  # (features) summed over the traits of one parent

    @classmethod
    def none(cls, n_words: int) -> "Spelling":
        return cls(np.empty((n_words, 0), np.int32), np.zeros(1, np.int32), np.ones(1), np.empty(0))

    @classmethod
    def of(cls, words: Sequence[str]) -> "Spelling":
        traits = np.empty((len(words), len(CONCENTRATIONS)), np.int32)
        n_traits = 1
        for feature, values in enumerate(zip(*map(traits_of, words), strict=True)):
            numbers = {value: n_traits + number for number, value in enumerate(Counter(values))}
            traits[:, feature] = [numbers[value] for value in values]
            n_traits += len(numbers)
        parents, priors = np.zeros(n_traits, np.int32), np.ones(n_traits)
        parents[traits[:, 2:]] = traits[:, 1:-1]
        sizes = np.bincount(traits.ravel(), minlength=n_traits)
        sizes[0] = len(words)
        priors[traits] = CONCENTRATIONS * (sizes / sizes[parents])[traits]
        return cls(traits, parents, priors, np.array(CONCENTRATIONS))

    def log_likelihood(self, trait_counts: NDArray[np.int32]) -> float:
        """log p(traits | classes), from traits x classes counts of words."""
        total = _log_rising(self.trait_priors[1:, None], trait_counts[1:])
        for traits, prior in zip(self.traits.T, self.feature_priors, strict=True):
            total -= _log_rising(prior, trait_counts[np.unique(self.parents[traits])])
        return total


def _log_rising(priors: NDArray[np.float64], counts: NDArray[np.int32]) -> float:
    is_used = counts > 0
    used_priors = np.broadcast_to(priors, counts.shape)[is_used]
    return float((gammaln(used_priors + counts[is_used]) - gammaln(used_priors)).sum())
