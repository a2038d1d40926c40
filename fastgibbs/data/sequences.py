"""Sequences of string tokens or of integer symbols, numbered."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from itertools import compress, filterfalse, pairwise, repeat
from numbers import Real
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fastgibbs._io import storage
from fastgibbs._kernels import tokens
from fastgibbs.data.columns import Columns
from fastgibbs.data.corpus import UNSEEN, Corpus, running_sum

Symbol = str | int  # a token as the user gave it


@dataclass(frozen=True)
class Sequences:
    """Sequence i is symbols[ids[offsets[i]:offsets[i + 1]]]."""

    symbols: list[str] | list[int]  # distinct
    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @property
    def has_names(self) -> bool:
        return bool(self.symbols) and isinstance(self.symbols[0], str)

    def place_of(self, token: int) -> str:
        """Says where a token is, for a message."""
        sequence = int(np.searchsorted(self.offsets, token, side="right")) - 1
        symbol = [*self.symbols, None][self.ids[token]]
        return f"{symbol!r}, token {token - self.offsets[sequence]} of sequence {sequence}"

    def split(self, by_token: Any) -> list[Any]:
        return [by_token[start:end] for start, end in pairwise(self.offsets.tolist())]

    def symbol_counts(self) -> NDArray[np.int64]:
        return Corpus(self.ids, self.offsets, len(self.symbols)).word_counts()

    def to_lists(self) -> list[list[Any]]:
        return self.split(np.array(self.symbols, object)[self.ids].tolist())

    def runs(self, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> "Sequences":
        """A sequence for each of those runs of tokens, and only the symbols that they have."""
        offsets, counts = running_sum(lengths), np.zeros(len(self.symbols), np.int64)
        ids = storage.zeros((int(offsets[-1]),), np.int32, storage.scratch_for(self.ids, offsets[-1]))
        tokens.copy_runs(self.ids, starts, offsets, ids)
        tokens.count_words(ids, counts)
        tokens.relabel(ids, running_sum(counts > 0).astype(np.int32), ids)
        symbols: list[Any] = list(compress(self.symbols, counts.tolist()))
        return Sequences(symbols, ids, offsets)

    def relabelled(self, labels: NDArray[np.int32], n_words: int) -> Corpus:
        """The corpus in which each symbol has become its entry in `labels`."""
        if np.array_equal(labels, np.arange(len(labels))):
            return Corpus(self.ids, self.offsets, n_words)
        words = storage.zeros(self.ids.shape, np.int32, storage.scratch_of(self.ids))
        tokens.relabel(self.ids, labels, words)
        return Corpus(words, self.offsets, n_words)

    def columns(self, earlier: Columns | None = None) -> Columns:
        """The columns for these symbols. Names are sorted, after any earlier ones. An integer is its own
        column."""
        if earlier:
            self._check_kind(earlier)
        symbols: list[Any] = self.symbols
        if not self.has_names:
            return Columns(max(max(symbols) + 1, earlier.count if earlier else 0))
        known = earlier.index if earlier else {}
        names = [*known, *sorted(filterfalse(known.__contains__, symbols))]
        return Columns(len(names), tokens=names)

    def symbol_columns(self, columns: Columns) -> NDArray[np.int32]:
        """Each symbol's column, or UNSEEN."""
        self._check_kind(columns)
        symbols: list[Any] = self.symbols
        if columns.names:
            return np.fromiter(map(columns.index.get, symbols, repeat(UNSEEN)), np.int32, len(symbols))
        numbers = np.fromiter(symbols, np.int64, len(symbols))
        return np.where(numbers < columns.count, numbers, UNSEEN).astype(np.int32)

    def corpus(self, columns: Columns) -> Corpus:
        return self.relabelled(self.symbol_columns(columns), columns.count)

    def _check_kind(self, columns: Columns) -> None:
        if self.symbols and self.has_names != bool(columns.names and isinstance(columns.names[0], str)):
            given, due = ("string tokens", "integers") if self.has_names else ("integers", "string tokens")
            raise ValueError(f"X holds {given}, but the model was fitted on {due}. Pass {due}.")


@dataclass(frozen=True)
class Observations(Sequences):
    """Sequences as a sequence model reads them. A missing observation has the id len(symbols)."""

    has_missing: bool = False
    is_column: bool = False  # whether X was flat or one column, and not a collection of sequences

    @property
    def n_observed(self) -> int:
        return int(np.count_nonzero(self.ids < len(self.symbols))) if self.has_missing else len(self.ids)

    def with_next_step(self) -> Self:
        """With a missing observation after each sequence."""
        ids = np.insert(self.ids, self.offsets[1:], len(self.symbols))
        return replace(self, ids=ids, offsets=self.offsets + np.arange(len(self.offsets)), has_missing=True)

    def check_has_tokens(self) -> None:
        if not self.symbols:
            missing = f"{len(self.ids):,} observations are missing"
            what = missing if self.has_missing else f"{len(self.offsets) - 1} sequences are empty"
            raise ValueError(f"X has no tokens to learn from: all of its {what}.")

    def refuse_missing(self, reason: str) -> None:
        if self.has_missing:
            place = self.place_of(int(np.argmax(self.ids == len(self.symbols))))
            raise ValueError(f"X has a missing observation ({place}). {reason}")


def is_listing(value: object) -> TypeGuard[Iterable[object]]:
    """Whether the value has items in an order, and is not a string."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def is_symbol_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_) and bool(0 <= value <= 2**62 and value % 1 == 0)  # type: ignore[operator]


def first_non_string(items: Iterable[Iterable[object]]) -> tuple[int, object]:
    """The number of the first item with a token that is not a string, and that token."""
    return next((n, token) for n, item in enumerate(items) for token in item if not isinstance(token, str))


def number_items(items: Iterable[object], n_items: int) -> tuple[list[Any], NDArray[np.int32]]:
    """The distinct items, and each item's place among them. Raises TypeError if one cannot be hashed."""
    ids = np.empty(n_items, np.int32)
    return tokens.number(items, ids), ids
