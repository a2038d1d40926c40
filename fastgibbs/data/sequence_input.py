"""What a sequence model accepts as X: sequences of string tokens, or of integer symbols.

One form has two readings. [[0], [1], [0]] may be a column, which is one sequence, or three sequences of one
token. `read_training_sequences` and `read_new_sequences` settle that, and share everything else.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain, compress
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import scipy
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path
from fastgibbs._training.run import Array
from fastgibbs.data.corpus import renumber, running_sum
from fastgibbs.data.labels import as_array, is_missing
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Observations, Sequences, is_symbol_number, number_items

AnySequences = TypeVar("AnySequences", bound=Sequences)
Items = list[Any] | Array  # sequences or tokens, not yet checked

# A batch of one-token sequences has little reason to repeat itself, and a column of symbols must.
REPEATS_OF_A_COLUMN = 10

_TOKENISE = (
    "Pass a list of tokens for each sequence, such as [fastgibbs.split_words(text) for text in texts]; "
    "for a model of characters, [list(text) for text in texts]."
)
_AS_ONE_SEQUENCE = "If the strings are the symbols of one sequence, pass [X]."


class WholeSequences(list[object]):
    """A list of sequences that is never taken for a column, such as the sentences of a file."""


def read_training_sequences(X: object, y: object, lengths: object) -> Observations:
    """Sequences of one token have no transitions to learn from, so a list of them is hardly meant as that."""
    sequences = _read(X, lengths)
    if not _may_be_column(X, lengths, sequences):
        return sequences
    if sequences.has_names and isinstance(y, list | tuple) and any(isinstance(t, list | tuple) for t in y):
        return sequences  # a list of words with a list of tags for each, from which the emissions are learnt
    return replace(_as_column(sequences), is_column=True)


def read_new_sequences(X: object, lengths: object, expects_columns: bool) -> Observations:
    """A list of one-token lists is a column only for a model that was fitted on flat data or on a column."""
    sequences = _read(X, lengths)
    if not _may_be_column(X, lengths, sequences):
        return sequences
    if expects_columns:
        return _joined(sequences)
    if not sequences.has_names and len(sequences.ids) - len(sequences.symbols) >= REPEATS_OF_A_COLUMN:
        raise _ambiguity(sequences)
    return sequences


def read_sequences(
    X: object, reason: str = "A prepared corpus cannot hold one. Give the model the sequences themselves."
) -> Observations:
    """Reads sequences in which no observation may be missing, for that `reason`."""
    sequences = _read(X, None)
    sequences.refuse_missing(reason)
    return sequences


def read_batch(items: Iterable[object]) -> Observations:
    """Some items of a corpus that is being prepared. Raw sentences are split at white space. Each entry of a
    flat array or of a column is a sequence until `settle_column` has seen the whole corpus."""
    rows = as_array(items) if hasattr(items, "__array__") else items
    if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf"):
        rows = rows[:, 0] if isinstance(rows, np.ndarray) and rows.shape[1:] == (1,) else rows
        rows = [row.split() if isinstance(row, str) else row for row in rows]
    sequences = read_sequences(rows)
    if sequences.is_column:
        return replace(sequences, offsets=np.arange(len(sequences.ids) + 1, dtype=np.int64))
    return sequences


def settle_column(corpus: Sequences) -> Sequences:
    """A whole corpus that was gathered by `read_batch`, as training would read it."""
    advice = "For one sequence, pass a list that holds one flat list of its tokens."
    return _as_column(corpus, advice) if _has_single_tokens(corpus) else corpus


def read_lengths(lengths: object, n_tokens: int | None = None) -> NDArray[np.int64]:
    array = as_array(list(lengths) if isinstance(lengths, Iterator) else lengths)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or _not_whole(array, INT32_MAX).any():
        raise ValueError(f"lengths must list whole numbers from 0 to {INT32_MAX:,}; got {lengths!r:.200}.")
    array = array.astype(np.int64)
    if n_tokens is not None and array.sum() != n_tokens:
        raise ValueError(f"lengths add up to {array.sum():,}, but X has {n_tokens:,} tokens.")
    return array


def _may_be_column(X: object, lengths: object, sequences: Sequences) -> bool:
    is_explicit = lengths is not None or isinstance(X, PreparedCorpus | WholeSequences)
    return not is_explicit and _has_single_tokens(sequences)


def _has_single_tokens(sequences: Sequences) -> bool:
    """Whether there are several sequences, and each has one token."""
    offsets = sequences.offsets
    return 1 < len(sequences.ids) == len(offsets) - 1 and bool((np.diff(offsets) == 1).all())


def _as_column(sequences: AnySequences, advice: str = "") -> AnySequences:
    """Strings are refused, as a list of one-word sentences is as ordinary as a column of them."""
    if sequences.has_names:
        raise _ambiguity(sequences, advice)
    return _joined(sequences)


def _joined(sequences: AnySequences) -> AnySequences:
    return replace(sequences, offsets=sequences.offsets[[0, -1]])


def _ambiguity(sequences: Sequences, advice: str = "") -> ValueError:
    n = len(sequences.ids)
    advice = advice or f"Add lengths=[{n}] for the first, or lengths=[1] * {n} for the second."
    return ValueError(
        f"X is ambiguous: it may be a column, which is one sequence of {n:,} tokens, or {n:,} sequences of "
        f"one token. {advice}"
    )


def _read(X: object, lengths: object) -> Observations:
    if isinstance(X, PreparedCorpus):
        if lengths is not None:
            raise ValueError("A prepared corpus knows its own sequences. Leave out lengths.")
        _check_size(X.n_tokens)
        return Observations(**vars(X._sequences()))
    items = _items_of(X)
    if lengths is not None:
        parts = [_flat_tokens(items)]
        offsets, is_flat = running_sum(read_lengths(lengths, len(parts[0]))), True
    elif is_flat := _is_one_sequence(X, items):
        parts, offsets = [_flat_tokens(items)], np.array([0, len(items)], np.int64)
    elif isinstance(items, np.ndarray) and items.dtype.kind not in "OUST" and items.ndim == 2:
        parts, offsets = [items.ravel()], np.arange(len(items) + 1, dtype=np.int64) * items.shape[1]
    else:
        parts = list(_without_column_axis(items))
        if not set(map(type, parts)) <= {list, tuple}:
            parts = [_read_sequence(number, sequence) for number, sequence in enumerate(parts)]
        offsets = running_sum(np.fromiter(map(len, parts), np.int64, len(parts)))
    _check_size(offsets[-1])
    sequences = _number_tokens(parts, offsets)
    # Words that `lengths` cuts into sentences are text, whose one-word sentences stay apart.
    return replace(sequences, is_column=is_flat and not (sequences.has_names and lengths is not None))


def _items_of(X: object) -> Items:
    refuse_path(X)
    if isinstance(X, str | bytes):
        raise ValueError(f"X is one string, not a collection of sequences. {_TOKENISE}")
    if scipy.sparse.issparse(X) or isinstance(X, Mapping | Set) or not isinstance(X, Iterable):
        raise ValueError(f"X is a {type(X).__name__}, which has no sequences of tokens in order. {_TOKENISE}")
    if not hasattr(X, "__array__"):
        return X if isinstance(X, list) else list(X)
    array = as_array(X)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"X has shape {array.shape}. An array is flat, one column, or a row for each sequence."
        )
    return array


def _is_one_sequence(X: object, items: Items) -> bool:
    """Whether X is flat, or an array with one column, and holds symbols rather than sequences or texts."""
    is_column = isinstance(items, np.ndarray) and items.ndim == 2
    cells = _without_column_axis(items)
    if not len(items) or getattr(cells, "ndim", 1) == 2:
        return False
    if isinstance(cells, np.ndarray) and cells.dtype.kind not in "OUST":
        return True
    first = next((cell for cell in cells if not is_missing(cell)), 0)
    if not isinstance(first, str):
        return isinstance(first, Real | np.bool_)
    # Strings may also be raw texts. Categories are not, nor is a column in which no cell has two words.
    is_categorical = getattr(getattr(X, "dtype", None), "name", "") == "category"
    if is_column and (text := next((c for c in cells if isinstance(c, str) and c.split()[1:]), None)):
        raise ValueError(
            f"X is a column with raw strings, such as {text!r:.60}. {_TOKENISE} {_AS_ONE_SEQUENCE}"
        )
    return is_column or is_categorical


def _check_size(n_tokens: int) -> None:
    if n_tokens > INT32_MAX:
        raise ValueError(f"X has {n_tokens:,} tokens, past the limit of {INT32_MAX:,}. Pass fewer at once.")


def _read_sequence(number: int, sequence: object) -> Items:
    if isinstance(sequence, str | bytes):
        raise ValueError(
            f"Sequence {number} of X is a raw string, not a list of tokens. {_TOKENISE} {_AS_ONE_SEQUENCE}"
        )
    if hasattr(sequence, "__array__"):
        array = as_array(sequence)
        if array.ndim == 1 or array.shape[1:] == (1,):
            return array.ravel()
    elif isinstance(sequence, Iterable) and not isinstance(sequence, Mapping | Set):
        return list(sequence)
    raise ValueError(
        f"Sequence {number} of X is {sequence!r:.80}, not a flat list of tokens. An empty sequence is []."
    )


def _without_column_axis(items: Items) -> Items:
    """An array of one column becomes flat. Anything else is returned as it is."""
    return items[:, 0] if isinstance(items, np.ndarray) and items.shape[1:] == (1,) else items


def _flat_tokens(items: Items) -> Items:
    if isinstance(items, np.ndarray) and items.shape[1:] == (1,):
        return items[:, 0]
    if len(items) and _is_nested(items[0]):
        if _holds_single_tokens(items):
            return list(chain.from_iterable(items))
        raise ValueError(
            "X already holds a list of tokens for each sequence. Leave out lengths, or flatten X."
        )
    return items


def _is_nested(item: object) -> bool:
    return isinstance(item, Collection) and not isinstance(item, str | bytes) and getattr(item, "ndim", 1) > 0


def _holds_single_tokens(items: Items) -> bool:
    return all(_is_nested(item) and len(item) == 1 for item in items)


def _number_tokens(parts: list[Items], offsets: NDArray[np.int64]) -> Observations:
    if parts and all(isinstance(part, np.ndarray) and part.dtype.kind in "biuf" for part in parts):
        found = _number_array(np.concatenate(parts), offsets)
    else:
        found = _number_objects(chain.from_iterable(parts), offsets)
    if found is None:
        # The slow way also reads masked values in a list, and sequences that are columns of nested lists.
        if all(map(_holds_single_tokens, parts)):
            parts = list(map(_flat_tokens, parts))
        tokens = [None if is_missing(token) else token for token in chain.from_iterable(parts)]
        if (found := _number_objects(tokens, offsets)) is None:
            raise _wrong_token(tokens, offsets)
    return found


def _number_array(numbers: Array, offsets: NDArray[np.int64]) -> Observations | None:
    """Returns None if a number is neither a symbol nor NaN."""
    is_gap = np.isnan(numbers) if numbers.dtype.kind == "f" else np.False_
    observed = numbers[~is_gap] if (has_missing := bool(is_gap.any())) else numbers
    if _not_whole(observed, 2**62).any():
        return None
    distinct, ids = renumber(observed.astype(np.int64, copy=False))
    if has_missing:
        ids, observed_ids = np.full(len(numbers), len(distinct), np.int32), ids
        ids[~is_gap] = observed_ids
    return Observations(distinct.tolist(), ids, offsets, has_missing)


def _number_objects(tokens: Iterable[object], offsets: NDArray[np.int64]) -> Observations | None:
    """Returns None unless the tokens that are not missing are all strings, or all whole numbers."""
    try:
        symbols, ids = number_items(tokens, int(offsets[-1]))
    except TypeError:
        return None
    if set(map(type, symbols)) == {str}:
        return Observations(symbols, ids, offsets)
    is_observed = np.array([not is_missing(symbol) for symbol in symbols], bool)
    if has_missing := not is_observed.all():  # each NaN has had a number of its own
        symbols = list(compress(symbols, is_observed))
        ids = np.where(is_observed, np.cumsum(is_observed) - 1, len(symbols)).astype(np.int32)[ids]
    if all(isinstance(symbol, str) for symbol in symbols):
        return Observations(list(map(str, symbols)), ids, offsets, has_missing)
    if all(map(is_symbol_number, symbols)):
        return Observations(list(map(int, symbols)), ids, offsets, has_missing)
    return None


def _wrong_token(tokens: list[object], offsets: NDArray[np.int64]) -> ValueError:
    observed = [(place, token) for place, token in enumerate(tokens) if token is not None]
    is_right = (lambda token: isinstance(token, str)) if isinstance(observed[0][1], str) else is_symbol_number
    place, token = next((place, token) for place, token in observed if not is_right(token))
    hint = " Pass the words as X and their tags as y." if isinstance(token, tuple) else ""
    return ValueError(
        f"Sequence {np.searchsorted(offsets, place, side='right') - 1} of X holds {token!r:.80}, but tokens "
        f"must be all strings, or all whole numbers from 0, with None or NaN where one is missing.{hint}"
    )


def _not_whole(numbers: Array, highest: int) -> NDArray[np.bool_]:
    is_wrong: NDArray[np.bool_] = ~((numbers >= 0) & (numbers <= np.float64(highest)))
    return is_wrong | (numbers != np.floor(numbers)) if numbers.dtype.kind == "f" else is_wrong
