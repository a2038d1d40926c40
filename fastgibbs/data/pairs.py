"""What an aligner accepts as X: (source tokens, target tokens) pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path, warn
from fastgibbs._kernels import sides
from fastgibbs.data.corpus import item_runs, running_sum
from fastgibbs.data.links import Links
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Sequences, first_non_string, is_listing

# A pair costs the product of its lengths, so one runaway line could outweigh a corpus.
LONGEST_SENTENCE = 2000

_TOKENISE = "Pass (source tokens, target tokens) pairs, such as [(s.split(), t.split()) for s, t in texts]."
_PLACES_NAMED = 20


@dataclass(frozen=True)
class Pairs:
    """A pair with an empty side, or one past the limit, keeps its place but has no tokens here."""

    source: Sequences
    target: Sequences
    shapes: NDArray[np.int64]  # (pairs, 2) the lengths as given

    @classmethod
    def of(cls, source: Sequences, target: Sequences, name_places: Callable[[list[int]], str]) -> "Pairs":
        shapes = np.column_stack([np.diff(source.offsets), np.diff(target.offsets)])
        is_too_long = (shapes > LONGEST_SENTENCE).any(axis=1)
        if n_long := np.count_nonzero(is_too_long):
            others = f" and {n_long - _PLACES_NAMED:,} more" if n_long > _PLACES_NAMED else ""
            warn(
                f"Left unaligned, as a side has over {LONGEST_SENTENCE:,} tokens: "
                f"{name_places(np.flatnonzero(is_too_long)[:_PLACES_NAMED].tolist())}{others}. "
                "Split long pairs into sentences."
            )
        is_kept = (shapes.min(axis=1) > 0) & ~is_too_long
        return cls(_keep(source, is_kept), _keep(target, is_kept), shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def reversed(self) -> "Pairs":
        return Pairs(self.target, self.source, self.shapes[:, ::-1])

    def runs(self) -> list[tuple[int, int]]:
        """The bounds of runs of pairs. Each run reads most of a model's table, so they are longer than
        usual."""
        return item_runs((self.source.offsets + self.target.offsets) // 8)

    def part(self, first: int, last: int) -> "Pairs":
        def cut(side: Sequences) -> Sequences:
            ends = side.offsets[first : last + 1]
            return side.runs(ends[:-1], np.diff(ends))

        return Pairs(cut(self.source), cut(self.target), self.shapes[first:last])

    def read_links(self, links: object) -> Links:
        """Known links of the first pairs, as those of all. A pair that is left out keeps none."""
        if is_listing(links):
            links = (
                () if own is None else sorted(own) if isinstance(own, set | frozenset) else own
                for own in links
            )
        given = links if isinstance(links, Links) else Links.from_lists("links", links)
        if len(given) > len(self):
            raise ValueError(f"links has {len(given):,} items, but there are only {len(self):,} pairs.")
        given = given.sorted()
        pairs, positions = given.keys() >> 32, np.column_stack(given.positions)
        if (outside := np.flatnonzero((positions >= self.shapes[pairs]).any(axis=1))).size:
            (i, j), (n, m) = positions[outside[0]], self.shapes[pair := pairs[outside[0]]]
            raise ValueError(
                f"links has ({i}, {j}) for pair {pair}, which has {n} and {m} tokens. Positions count from "
                "0, and the source's comes first."
            )
        return Links.from_keys(given.keys()[np.diff(self.target.offsets)[pairs] > 0], len(self))

    def check_trainable(self) -> None:
        if not len(self.target.ids):
            raise ValueError(
                f"There is nothing to learn from: none of the {len(self):,} pairs has from 1 to "
                f"{LONGEST_SENTENCE:,} tokens on both sides."
            )


def read_pairs(X: object) -> Pairs:
    if isinstance(X, Pairs):
        return X
    if not isinstance(X, PreparedCorpus):
        return Pairs.of(*read_sides(X), lambda numbers: f"pair {', '.join(map(str, numbers))} of X")
    source, target = X._sides()
    _check_size(max(len(source.ids), len(target.ids)))
    return Pairs.of(source, target, lambda numbers: f"line {', '.join(X[numbers].ids)} of the corpus")


def read_sides(X: object) -> tuple[Sequences, Sequences]:
    refuse_path(X)
    if not is_listing(X):
        raise ValueError(f"X is a {type(X).__name__}, not a list of pairs. {_TOKENISE}")
    items: list[Any] = list(np.asarray(X) if hasattr(X, "__array__") else X)
    if not sides.measure(items, lengths := np.empty((2, len(items)), np.int64)):
        items = [_read_pair(number, pair) for number, pair in enumerate(items)]
        sides.measure(items, lengths)
    return _number_side(items, 0, lengths[0]), _number_side(items, 1, lengths[1])


def _check_size(n_tokens: int) -> None:
    if n_tokens > INT32_MAX:
        raise ValueError(f"A side of X has {n_tokens:,} tokens, past the limit of {INT32_MAX:,}.")


def _read_pair(number: int, pair: object) -> list[Any]:
    both = [list(side) if is_listing(side) else None for side in (pair if is_listing(pair) else ())]
    if len(both) != 2 or None in both:
        raise ValueError(f"Pair {number} of X is {pair!r:.80}, not two lists of tokens. {_TOKENISE}")
    return both


def _number_side(pairs: list[Any], side: int, lengths: NDArray[np.int64]) -> Sequences:
    offsets = running_sum(lengths)
    _check_size(offsets[-1])
    try:
        words = sides.number(pairs, side, offsets, ids := np.empty(offsets[-1], np.int32))
        return Sequences(list(map(str.__str__, words)), ids, offsets)
    except TypeError:
        number, token = first_non_string(pair[side] for pair in pairs)
        raise ValueError(
            f"Pair {number} of X holds {token!r:.80}, but an aligner's tokens must be strings. "
            "Pass the words, or str() of their numbers."
        ) from None


def _keep(side: Sequences, is_kept: NDArray[np.bool_]) -> Sequences:
    """Empties the other pairs, and drops the words that only they had, which would still count towards the
    vocabulary's size."""
    lengths = np.diff(side.offsets)
    return side.runs(side.offsets[:-1], lengths * is_kept) if lengths[~is_kept].any() else side
