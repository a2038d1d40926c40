"""What a sequence model accepts as X: sequences of string tokens, or of integer symbols."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path
from fastgibbs.data.corpus import renumber, running_sum
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Sequences, number_items

_TOKENISE = (
    "Pass a list of tokens for each sequence, such as [text.split() for text in texts]; "
    "for a model of characters, [list(text) for text in texts]."
)


def read_sequences(X: Any, lengths: Any = None) -> Sequences:
    """A flat array or a single column of integers is one sequence, unless `lengths` cuts it."""
    if isinstance(X, PreparedCorpus):
        if lengths is not None:
            raise ValueError("A prepared corpus knows its own sequences. Leave out lengths.")
        _check_size(X.n_tokens)
        return X._sequences()
    refuse_path(X)
    if isinstance(X, str | bytes):
        raise ValueError(f"X is one string, not a collection of sequences. {_TOKENISE}")
    if scipy.sparse.issparse(X) or isinstance(X, Mapping | Set) or not isinstance(X, Iterable):
        raise ValueError(f"X is a {type(X).__name__}, which has no sequences of tokens in order. {_TOKENISE}")
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        if X.ndim not in (1, 2):
            raise ValueError(
                f"X has shape {X.shape}. An array is flat, one column, or a row for each sequence."
            )
    items = X if isinstance(X, list | np.ndarray) else list(X)
    is_numeric = isinstance(items, np.ndarray) and items.dtype.kind not in "OUST"

    if lengths is not None:
        parts = [_flat_tokens(items)]
        offsets = running_sum(read_lengths(lengths, len(parts[0])))
    elif is_numeric and np.ndim(items) == 2 and np.shape(items)[1] != 1:
        parts, offsets = [np.ravel(items)], np.arange(len(items) + 1, dtype=np.int64) * np.shape(items)[1]
    elif len(items) and (is_numeric or isinstance(items[0], Real)):
        parts, offsets = [_flat_tokens(items)], np.array([0, len(items)], np.int64)
    else:
        parts = list(items)
        if not set(map(type, parts)) <= {list, tuple}:
            parts = [_read_sequence(number, sequence) for number, sequence in enumerate(parts)]
        offsets = running_sum(np.fromiter(map(len, parts), np.int64, len(parts)))
    _check_size(offsets[-1])
    return _number_tokens(parts, offsets)


def _check_size(n_tokens: int) -> None:
    if n_tokens > INT32_MAX:
        raise ValueError(f"X has {n_tokens:,} tokens, past the limit of {INT32_MAX:,}. Pass fewer at once.")


def read_lengths(lengths: Any, n_tokens: int | None = None) -> NDArray[np.int64]:
    array = np.asarray(list(lengths) if isinstance(lengths, Iterator) else lengths)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or _not_whole(array, INT32_MAX).any():
        raise ValueError(f"lengths must list whole numbers from 0 to {INT32_MAX:,}; got {lengths!r:.200}.")
    array = array.astype(np.int64)
    if n_tokens is not None and array.sum() != n_tokens:
        raise ValueError(f"lengths add up to {array.sum():,}, but X has {n_tokens:,} tokens.")
    return array


def _read_sequence(number: int, sequence: Any) -> Any:
    if isinstance(sequence, str | bytes):
        raise ValueError(f"Sequence {number} of X is a raw string, not a list of tokens. {_TOKENISE}")
    if hasattr(sequence, "__array__"):
        array = np.asarray(sequence)
        if array.ndim == 1 or array.shape[1:] == (1,):
            return array.ravel()
    elif isinstance(sequence, Iterable) and not isinstance(sequence, Mapping | Set):
        return list(sequence)
    raise ValueError(
        f"Sequence {number} of X is {sequence!r:.80}, not a flat list of tokens. An empty sequence is []."
    )


def _flat_tokens(items: Any) -> Any:
    if isinstance(items, np.ndarray) and items.shape[1:] == (1,):
        return items[:, 0]
    if len(items) and isinstance(items[0], Collection) and not isinstance(items[0], str | bytes):
        if all(isinstance(item, Collection) and len(item) == 1 for item in items):
            return list(chain.from_iterable(items))
        raise ValueError(
            "X already holds a list of tokens for each sequence. Leave out lengths, or flatten X."
        )
    return items


def _number_tokens(parts: list[Any], offsets: NDArray[np.int64]) -> Sequences:
    if parts and all(isinstance(part, np.ndarray) and part.dtype.kind in "biuf" for part in parts):
        numbers = np.concatenate(parts)
        if not _not_whole(numbers, 2**62).any():
            distinct, ids = renumber(numbers.astype(np.int64, copy=False))
            return Sequences(distinct.tolist(), ids, offsets)
    else:
        try:
            symbols, ids = number_items(chain.from_iterable(parts), int(offsets[-1]))
        except TypeError:  # the search below names the token
            pass
        else:
            kinds = set(map(type, symbols))
            if all(issubclass(kind, str) for kind in kinds):
                return Sequences(symbols if kinds == {str} else list(map(str, symbols)), ids, offsets)
            if all(map(is_symbol_number, symbols)):
                return Sequences(list(map(int, symbols)), ids, offsets)

    is_named = isinstance(next(chain.from_iterable(parts)), str)
    place, token = next(
        (place, token)
        for place, token in enumerate(chain.from_iterable(parts))
        if not (isinstance(token, str) if is_named else is_symbol_number(token))
    )
    hint = " Pass the words as X and their tags as y." if isinstance(token, tuple) else ""
    raise ValueError(
        f"Sequence {np.searchsorted(offsets, place, side='right') - 1} of X holds {token!r:.80}, but tokens "
        f"must be all strings, or all whole numbers from 0.{hint}"
    )


def is_symbol_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and bool(0 <= value <= 2**62 and value % 1 == 0)  # type: ignore[operator]


def _not_whole(numbers: NDArray[Any], highest: int) -> NDArray[np.bool_]:
    is_wrong: NDArray[np.bool_] = ~((numbers >= 0) & (numbers <= np.float64(highest)))
    return is_wrong | (numbers != np.floor(numbers)) if numbers.dtype.kind == "f" else is_wrong
