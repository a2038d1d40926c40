"""What the HMMs of measurements accept as X: steps x features, or a list of such tables."""

import hashlib
from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, refuse_path
from fastgibbs._training.run import Array
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.labels import as_array, is_missing
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequence_input import read_lengths
from fastgibbs.data.sequences import Sequences, is_listing

LARGEST_VALUE = 1e100

_FORMS = (
    "Pass an array of steps x features, with lengths= if it has several sequences, or a list of such arrays."
)


@dataclass(frozen=True)
class Steps(Sequences):
    """Sequences whose steps are no symbols. `ids` only tells how many there are."""

    @staticmethod
    def fields_for(offsets: NDArray[np.int64]) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]:
        return [], np.broadcast_to(np.int32(0), int(offsets[-1])), offsets

    def place_of(self, token: int) -> str:
        sequence = int(np.searchsorted(self.offsets, token, side="right")) - 1
        return f"step {token - self.offsets[sequence]} of sequence {sequence}"


@dataclass(frozen=True)
class Series(Steps):
    values: Array  # (steps, features)
    names: list[str] | None  # a DataFrame's columns

    @property
    def n_observed(self) -> int:
        return len(self.values) - int(np.count_nonzero(np.isnan(self.values).all(axis=1)))

    def as_numbers(self) -> Self:
        """With floats for values, and NaN where one is missing."""
        values = self.values
        if values.dtype.kind not in "biuf":
            cells = values.astype(object).ravel().tolist()
            wrong = [
                not is_missing(cell) and (isinstance(cell, str) or not hasattr(cell, "__float__"))
                for cell in cells
            ]
            self.refuse(np.reshape(wrong, values.shape) | (values.dtype.kind in "mM"), "which is no number")
            cells = [np.nan if is_missing(cell) else cell if abs(cell) < 1e300 else np.inf for cell in cells]
            values = np.reshape(np.array(cells, float), values.shape)
        numbers = replace(self, values=np.ascontiguousarray(values, np.float64))
        reason = f"but a value must be finite, and at most {LARGEST_VALUE:g}. Write NaN where one is missing"
        numbers.refuse((numbers.values > LARGEST_VALUE) | (numbers.values < -LARGEST_VALUE), reason)
        return numbers

    def refuse(self, is_wrong: NDArray[np.bool_], reason: str) -> None:
        """`is_wrong` is steps x features."""
        if is_wrong.any():
            step, feature = divmod(int(is_wrong.argmax()), is_wrong.shape[1])
            (cell,), name = self.values[step, feature : feature + 1].tolist(), self.name_of(feature)
            raise ValueError(f"X has {cell!r:.60} for feature {name} at {self.place_of(step)}, {reason}.")

    def name_of(self, feature: int) -> str:
        return repr(self.names[feature]) if self.names else str(feature)

    def with_next_step(self) -> Self:
        """With one more step after each sequence, whose values are missing."""
        values = np.insert(self.values, self.offsets[1:], np.nan, 0)
        offsets = self.offsets + np.arange(len(self.offsets))
        return type(self)(*self.fields_for(offsets), values, self.names)

    def fingerprint(self, labels: NDArray[np.int32] | None) -> str:
        digest = hashlib.sha256(self.offsets.astype("<i8").data)
        digest.update(np.nan_to_num(self.values, nan=np.inf).astype("<f8", copy=False).data)
        digest.update(b"" if labels is None else labels.astype("<i4").data)
        return digest.hexdigest()


def read_series(
    X: Any, lengths: object, n_features: int | None = None, names: list[str] | None = None
) -> Series:
    """`n_features` and `names` are a fitted model's. A DataFrame's columns are then found by name."""
    refuse_path(X)
    if isinstance(X, PreparedCorpus) or hasattr(X, "tocsr") or not is_listing(X):
        raise ValueError(f"X is a {type(X).__name__}, which has no steps x features. {_FORMS}")
    items = (
        [X]
        if hasattr(X, "__array__") and not _holds_sequences(X)
        else _sequences_of(list(X), n_features, lengths)
    )
    names = names if n_features else next(filter(None, map(_names_of, items)), None)
    tables = [_table_of(item, number, names) for number, item in enumerate(items)]
    if lengths is not None and len(tables) != 1:
        raise ValueError("X already has a table for each sequence. Leave out lengths, or stack the tables.")
    filled = {number: table for number, table in enumerate(tables) if len(table)}
    due = n_features or next((table.shape[1] for table in filled.values()), 1)
    for number, table in filled.items():
        if table.shape[1] != due or not due:
            owner = "the model has" if n_features else "the first has" if due else "a step needs more than"
            raise ValueError(f"Sequence {number} of X has {table.shape[1]:,} features, but {owner} {due:,}.")
    is_mixed = len({table.dtype.kind in "biuf" for table in filled.values()}) > 1
    parts = [table.astype(object) if is_mixed else table for table in filled.values()] or [np.empty((0, due))]
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if len(values) > INT32_MAX:
        raise ValueError(f"X has {len(values):,} steps, past the limit of {INT32_MAX:,}. Pass fewer at once.")
    sizes = np.array(list(map(len, tables))) if lengths is None else read_lengths(lengths, len(values))
    return Series(*Series.fields_for(running_sum(sizes)), values, names)


def _holds_sequences(X: Any) -> bool:
    """An array of three axes does, and so does a column of arrays."""
    first = next(iter(X), None) if np.ndim(X) == 1 else None
    return bool(np.ndim(X) == 3 or is_listing(first))


def _sequences_of(items: list[Any], n_features: int | None, lengths: object) -> list[Any]:
    """A list of values is one sequence. So is a list of equally long rows, unless the model rules that
    out."""
    if items and not any(map(is_listing, items)):
        return [items]
    is_flat = all(isinstance(item, Sized) and is_listing(item) and not _has_rows(item) for item in items)
    if not is_flat or len(sizes := set(map(len, items))) != 1 or sizes == {0}:
        return items
    if n_features == 1 and sizes != {1}:
        return items
    has_arrays = hasattr(items[0], "__array__") and sizes != {1}
    if has_arrays and not n_features and lengths is None:
        if len(items) == 1:
            return items
        raise ValueError(
            f"X is ambiguous: it may be {len(items):,} sequences of one feature, or one sequence of "
            f"{len(items[0]):,} features. Write [x[:, None] for x in X] for the first, or np.array(X) for "
            "the second."
        )
    return [items]


def _has_rows(item: Any) -> bool:
    return getattr(item, "ndim", 1) > 1 or any(
        map(is_listing, item[:1] if isinstance(item, list | tuple) else ())
    )


def _names_of(item: Any) -> list[str] | None:
    columns = list(getattr(item, "columns", ()))
    return columns if columns and all(isinstance(name, str) for name in columns) else None


def _table_of(item: Any, number: int, names: list[str] | None) -> Array:
    if names and (own := _names_of(item)) and own != names:
        if lacking := [name for name in names if name not in own]:
            raise ValueError(f"Sequence {number} of X has no column {lacking[0]!r}.")
        item = item[names]
    try:
        table = as_array(item)
        # NumPy would turn a number beside a string into a string.
        table = np.array(item, object) if table.dtype.kind == "U" else table
    except ValueError:
        raise ValueError(f"The steps of sequence {number} of X have different numbers of features.") from None
    if table.ndim not in (1, 2):
        raise ValueError(f"Sequence {number} of X has shape {table.shape}. {_FORMS}")
    return table if table.ndim == 2 else table[:, None]
