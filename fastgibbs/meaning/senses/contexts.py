"""The features of a word's uses."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import is_integer, refuse_path
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.sequences import Sequences, is_listing, number_items
from fastgibbs.meaning._shared.words import are_content_words, in_lower_case, read_tokens

NEAR = 5  # tokens to either side
NEIGHBOURS = (-2, -1, 0, 1, 2)

# A feature is named by its kind, a space and a word. The other kinds are the NEIGHBOURS, such as "+1".
ANYWHERE, NEARBY = "in", "near"


@dataclass(frozen=True)
class Uses:
    tokens: Sequences  # in lower case, and cut to the window
    positions: NDArray[np.int64]

    @classmethod
    def read(cls, X: object, window: int) -> Self:
        refuse_path(X)
        advice = "Pass (tokens, position) for each use, such as ('the bank closed'.split(), 1)."
        contexts, positions = [], []
        for number, use in enumerate(X if is_listing(X) else [X]):
            both: list[Any] = list(use) if is_listing(use) else []
            if len(both) != 2 or not is_listing(both[0]) or not is_integer(position := both[1]):
                raise ValueError(f"Use {number} of X is {use!r:.60}. {advice}")
            if not 0 <= position < len(tokens := list(both[0])):
                raise ValueError(
                    f"Use {number} of X has the position {position}, outside its {len(tokens):,} tokens. "
                    "Positions count from 0."
                )
            contexts.append(tokens[max(position - window, 0) : position + window + 1])
            positions.append(min(position, window))
        return cls(in_lower_case(read_tokens(contexts)), np.array(positions, np.int64))

    def content_words(self) -> set[str]:
        return {
            str(word)
            for word, is_so in zip(self.tokens.symbols, are_content_words(self.tokens), strict=True)
            if is_so
        }

    def features(self, content_words: set[str]) -> list[set[str]]:
        """Of each use. A word nearby counts twice, as it says more."""
        return [
            {f"{ANYWHERE} {word}" for word in content_words.intersection(tokens[:at] + tokens[at + 1 :])}
            | {
                f"{NEARBY} {word}"
                for word in content_words.intersection(
                    tokens[max(at - NEAR, 0) : at] + tokens[at + 1 : at + NEAR + 1]
                )
            }
            | {f"{shift:+} {tokens[at + shift]}" for shift in NEIGHBOURS if 0 <= at + shift < len(tokens)}
            for tokens, at in zip(self.tokens.to_lists(), self.positions.tolist(), strict=True)
        ]


def recurring(features: list[set[str]]) -> list[str]:
    """Those of two uses or more, sorted. One use's own would tell nothing, but would give its text away."""
    names, ids = number_items(chain.from_iterable(features), sum(map(len, features)))
    return sorted(name for name, count in zip(names, np.bincount(ids).tolist(), strict=True) if count > 1)


def numbered(features: list[set[str]], known: list[str]) -> Corpus:
    places = {name: place for place, name in enumerate(known)}
    rows = [sorted(places[name] for name in own if name in places) for own in features]
    offsets = running_sum(np.fromiter(map(len, rows), np.int64, len(rows)))
    return Corpus(np.fromiter(chain.from_iterable(rows), np.int32), offsets, len(known))
