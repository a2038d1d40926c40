"""What a CRF accepts as X and y: tokens that are words, or lists or dicts of features; and their labels."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path
from fastgibbs._kernels import features
from fastgibbs._training.run import Array
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.labels import is_missing
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import is_listing, is_symbol_number, number_items
from fastgibbs.data.series import Steps

_FORM = "Pass a list of tokens for each sentence, such as [fastgibbs.split_words(text) for text in texts]."

MOST_LABELS = 4096
REACH = 2  # a word's features look so many tokens to either side


@dataclass(frozen=True)
class Tokens(Steps):
    """Tokens x features, as a sparse matrix."""

    entry_offsets: NDArray[np.int64]  # (tokens + 1)
    features: NDArray[np.int32]  # (entries)
    values: NDArray[np.float64] | None  # (entries) or None for ones
    n_columns: int  # of tokens that are words; 0 if they are features

    def place_of(self, token: int) -> str:
        return super().place_of(token).replace("step", "token")

    def in_order(self, names: Collection[str], min_count: int) -> tuple[Self, list[str]]:
        """With the features that so many tokens have, in their names' sorted order, which tells nothing of
        the text's. A default feature of several tokens needs two, as those that occur once could spell a
        sentence."""
        listed, n_tokens = list(names), features.occurrences(self.features, len(names))[0]
        is_kept = n_tokens >= min_count
        for number in np.flatnonzero(n_tokens == 1).tolist() if self.n_columns else ():
            is_kept[number] &= ":" not in listed[number].partition("=")[0]
        order = sorted(np.flatnonzero(is_kept).tolist(), key=listed.__getitem__)
        places = np.zeros(len(listed), np.int32)
        places[order] = np.arange(len(order))
        offsets, ids, values = features.expand(
            self.entry_offsets, self.features, self.values, places, is_kept.astype(np.int32)
        )
        return replace(self, entry_offsets=offsets, features=ids, values=values), [
            listed[number] for number in order
        ]

    def fingerprint(self, *more: Array) -> str:
        digest = hashlib.sha256()
        for array in (self.offsets, self.entry_offsets, self.features, self.values, *more):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def read_tokens(X: object, ids: dict[str, int], n_columns: int | None = None) -> Tokens:
    """`n_columns` is a fitted model's, and then features that `ids` lacks are skipped. Otherwise they join
    it."""
    refuse_path(X)
    if not is_listing(X) or hasattr(X, "tocsr") or hasattr(X, "columns"):
        raise ValueError(f"X is a {type(X).__name__}, not a collection of sentences. {_FORM}")
    reader, lengths = features.Reader(ids, n_columns is None), list[int]()
    by_distance = lru_cache(2**14)(_by_distance)
    for number, sentence in enumerate(
        chain.from_iterable(X.chunks()) if isinstance(X, PreparedCorpus) else X
    ):
        if not is_listing(sentence):
            raise ValueError(f"Sequence {number} of X is {sentence!r:.60}, not a list of tokens. {_FORM}")
        is_table = isinstance(sentence, np.ndarray) and sentence.ndim == 2 and sentence.dtype.kind in "biuf"
        tokens = [{"column": row} for row in sentence] if is_table else list(sentence)
        n_before = reader.n_tokens
        own = tokens[0].count("\t") + 1 if tokens and isinstance(tokens[0], str) else 0
        n_columns = own if tokens and n_columns is None else n_columns
        if tokens and own != n_columns:
            raise ValueError(
                f"Sequence {number} of X has {_kind(own)}, where {_kind(n_columns or 0)} are due."
            )
        try:
            reader.add(word_features(tokens, by_distance) if own else tokens)
        except ValueError as error:
            raise ValueError(
                f"Token {reader.n_tokens - n_before} of sequence {number} of X is not valid: {error}."
            ) from None
        lengths.append(len(tokens))
    offsets, entries = running_sum(np.array(lengths, np.int64)), reader.entries()
    if max(offsets[-1], len(entries[1])) > INT32_MAX:
        raise ValueError(f"X has more than {INT32_MAX:,} tokens or features of tokens. Pass fewer at once.")
    return Tokens(*Tokens.fields_for(offsets), *entries, n_columns or 0)


def _kind(n_columns: int) -> str:
    return {0: "lists or dicts of features", 1: "words"}.get(n_columns, f"words with {n_columns} columns")


def word_features(
    tokens: list[Any], by_distance: Callable[[str], dict[int, list[str]]]
) -> Iterator[list[str]]:
    """The features of plain words, and of any columns that follow them after tabs. Saved models rely on
    these names."""
    n_tabs = tokens[0].count("\t")
    for place, token in enumerate(tokens):
        if not isinstance(token, str) or token.count("\t") != n_tabs:
            yield from [[]] * place  # so that the reader knows where it is
            raise ValueError(f"it is {token!r:.60}, among {_kind(n_tabs + 1)}")
    words, *columns = zip(*(token.split("\t") for token in tokens), strict=True)
    edge = [""] * REACH
    around = list(map(by_distance, [*edge, *words, *edge]))
    lowered, padded = [*edge, *map(str.lower, words), *edge], [[*edge, *column, *edge] for column in columns]
    for at in range(REACH, REACH + len(tokens)):
        own = [name for shift in range(-REACH, REACH + 1) for name in around[at + shift][shift]]
        own += f"word[-1:0]={lowered[at - 1]} {lowered[at]}", f"word[0:1]={lowered[at]} {lowered[at + 1]}"
        for number, column in enumerate(padded, 2):
            own += (
                f"column{number}[{first}{f':{last}' * (last > first)}]="
                + " ".join(column[at + first : at + last + 1])
                for first in range(-REACH, REACH + 1)
                for last in range(first, min(first + 2, REACH) + 1)
            )
            own.append(f"word+column{number}={lowered[at]} {column[at]}")
        yield own


def _by_distance(word: str) -> dict[int, list[str]]:
    """What a word tells of the token from which it is so far."""
    lower = word.lower()
    kinds = "".join("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word)
    shape = re.sub(r"(.)\1+", r"\1", kinds)
    told = {
        shift: [f"word[{shift}]={lower}", f"shape[{shift}]={shape}"] for shift in range(-REACH, REACH + 1)
    }
    for shift, sizes in ((-1, (2, 3)), (0, (1, 2, 3, 4)), (1, (2, 3))):
        told[shift] += (f"ending[{shift}]={lower[-size:]}" for size in sizes if size < len(lower))
    told[0] += ("bias", *(f"beginning[0]={lower[:size]}" for size in (1, 2, 3) if size < len(lower)))
    return told


@dataclass(frozen=True)
class Candidates:
    """The labels that each token may have."""

    names: list[Any]  # sorted
    masks: NDArray[np.bool_]  # (sets, labels) the last set is that of a missing label, and has them all
    sets: NDArray[np.int32]  # (tokens)

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return np.less(self.sets, len(self.masks) - 1)


def read_candidates(y: Any, tokens: Tokens, names: list[Any] | None = None) -> Candidates:
    """A token has a label, None, or a set of labels; and a sentence may have None for all. Given a model's
    `names`, other labels are dropped, which may leave a set empty."""
    lengths = np.diff(tokens.offsets).tolist()
    rows: list[Any] = list(y) if is_listing(y) else []
    if len(rows) != len(lengths) or y is None:
        got = f"{len(rows):,} entries" if is_listing(y) else f"{y!r:.60}"
        raise ValueError(
            f"y must hold a list of labels for each of the {len(lengths):,} sentences; got {got}."
        )
    for number, length in enumerate(lengths):
        row = rows[number] = (
            list(rows[number])
            if is_listing(rows[number])
            else [None] * length
            if is_missing(rows[number])
            else rows[number]
        )
        if not isinstance(row, list) or len(row) != length:
            got = f"{len(row)} labels" if isinstance(row, list) else f"{row!r:.60}"
            raise ValueError(
                f"The {length} tokens of sequence {number} need a label each, but y has {got} for it."
            )
    cells = (
        frozenset(cell) if isinstance(cell, set | list | tuple) else cell
        for cell in chain.from_iterable(rows)
    )
    try:
        distinct, ids = number_items(cells, len(tokens.ids))
    except TypeError:
        raise ValueError("y must hold, for each token, a label, a set of labels or None.") from None
    sets = {
        n: cell if isinstance(cell, frozenset) else {cell}
        for n, cell in enumerate(distinct)
        if not is_missing(cell)
    }
    is_named = any(isinstance(label, str) for own in sets.values() for label in own)
    for number, own in sets.items():
        if not own or not all(
            isinstance(label, str) if is_named else is_symbol_number(label) for label in own
        ):
            raise ValueError(
                f"y has {distinct[number]!r:.60} for {tokens.place_of(int(np.argmax(ids == number)))}. "
                "Labels must be all strings, or all whole numbers from 0; write None where one is unknown."
            )
    names = names or sorted(
        {str(label) if is_named else int(label) for own in sets.values() for label in own}
    )
    if len(names) > MOST_LABELS:
        raise ValueError(f"y has {len(names):,} different labels, past the limit of {MOST_LABELS:,}.")
    places = {name: place for place, name in enumerate(names)}
    masks = np.ones((len(sets) + 1, len(names)), bool)
    masks[:-1] = False
    for mask, own in zip(masks, sets.values(), strict=False):
        mask[[places[label] for label in own if label in places]] = True
    numbers = np.full(len(distinct), len(sets), np.int32)
    numbers[list(sets)] = np.arange(len(sets))
    return Candidates(names, masks, numbers[ids])
