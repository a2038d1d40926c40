"""What is known of each document in columns: categories, numbers and dates. A column's type decides which."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastgibbs._checks import warn
from fastgibbs.data.dates import as_dates, days_of_digits, looks_like_date, read_dates

Kind = Literal["category", "number", "date"]

LARGEST_NUMBER = 1e100  # a number nearer to 0 than its inverse counts as 0
N_TRIED_AS_DATES, FEWEST_FOR_STRAYS = 50, 30

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DATES = ("datetime64", "datetime", "date")


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    kind: Kind
    values: NDArray[np.float64]  # (documents) a number, days since 1970 or a place among `levels`; or NaN
    levels: list[Any] = field(default_factory=list)  # those of a category that occur, in order

    @classmethod
    def of_categories(cls, name: str, cells: Any) -> Self:
        """The levels are sorted, unless pandas has them in an order."""
        categories = pd.Categorical(cells).remove_unused_categories()
        levels = [_plain(level) for level in categories.categories.tolist()]
        return cls(name, "category", np.where(categories.codes < 0, np.nan, categories.codes), levels)

    @classmethod
    def of_numbers(cls, name: str, numbers: NDArray[np.float64]) -> Self:
        if len(wrong := np.flatnonzero(np.abs(numbers) > LARGEST_NUMBER)):
            raise ValueError(
                f"{name} has {numbers[wrong[0]]} for document {wrong[0]}, but a number must be finite, and "
                f"at most {LARGEST_NUMBER:g}. Write NaN where it is missing."
            )
        return cls(name, "number", np.where(np.abs(numbers) < 1 / LARGEST_NUMBER, 0, numbers))

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """Those documents, and only the levels that they have."""
        values = self.values[rows]
        if self.kind != "category":
            return replace(self, values=values)
        used = np.unique(values[~np.isnan(values)]).astype(np.intp)
        return replace(self, values=values).with_levels([self.levels[place] for place in used])

    def as_category(self) -> "Covariate":
        return self if self.kind == "category" else self.of_categories(self.name, self.shown(self.values))

    def as_time(self) -> Self:
        """Numbers such as 20200301 or 202003 are dates, where they stand for a time."""
        days = days_of_digits(self.values) if self.kind == "number" else None
        return self if days is None else replace(self, kind="date", values=days)

    def is_stray(self) -> NDArray[np.bool_]:
        """Which values lie further from the middle 98% than those span, as a mistyped year does."""
        known = np.sort(self.values[self.is_known])
        if len(known) < FEWEST_FOR_STRAYS:
            return np.zeros(len(self.values), np.bool_)
        low, high = known[[(n_outer := max(len(known) // 100, 1)), -1 - n_outer]]
        return np.asarray(np.maximum(low - self.values, self.values - high) > ((high - low) or np.inf))

    def with_levels(self, levels: list[Any]) -> Self:
        """With places among other levels. One that those lack becomes missing."""
        places = {level: place for place, level in enumerate(levels)}
        renumbered = np.array([*(places.get(level, np.nan) for level in self.levels), np.nan])
        return replace(self, values=renumbered[np.nan_to_num(self.values, nan=-1).astype(int)], levels=levels)

    def shown(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """Numbers or dates, as the user knows them."""
        return as_dates(values) if self.kind == "date" else values

    def texts(self, values: NDArray[np.float64]) -> list[str]:
        """Numbers or dates, written briefly. A date has its hour only if the dates span under a month."""
        if self.kind != "date":
            return [f"{value:.7g}" for value in values]
        unit: Literal["D", "m"] = "D" if np.ptp(values) > 30 or not (values % 1).any() else "m"
        return [text.replace("T", " ") for text in np.datetime_as_string(as_dates(values), unit).tolist()]


def read_covariates(table: Any, n_documents: int) -> list[Covariate]:
    """`table` is a DataFrame, a dict of columns, one named Series, or a list of columns that are read
    already. Rows go by their order, not by any index."""
    if isinstance(table, list) and table and all(isinstance(one, Covariate) for one in table):
        return table
    if isinstance(table, pd.Series):
        table = {"covariate" if table.name is None else table.name: table}
    elif hasattr(table, "columns") and not isinstance(table, pd.DataFrame):  # such as Polars's
        table = {name: table[name] for name in table.columns}
    if not isinstance(table, Mapping | pd.DataFrame) or not len(table.keys()):
        raise ValueError(
            "covariates must be a DataFrame or a dict of columns, with a row for each document, such as "
            f"frame[['party', 'date']]; got {table!r:.60}."
        )
    names = [str(name) for name, _ in table.items()]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"covariates has two columns named {repeated!r}. Leave one out, or rename it.")
    return [
        replace(read_column(f"The covariate {str(name)!r}", cells, n_documents), name=str(name))
        for name, cells in table.items()
    ]


def read_times(times: object, n_documents: int, name: str = "times") -> Covariate:
    """Numbers or dates, either of which may be written as text."""
    if isinstance(times, Covariate):
        return times
    cells = _series(name, times, n_documents)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if pd.api.types.infer_dtype(cells) == "string":
        if not all(re.fullmatch(r"\s*-?\d{1,7}(\.\d*)?\s*", text) for text in cells.dropna().unique()):
            return Covariate(name, "date", read_dates(name, _listed(cells)))
        cells = pd.to_numeric(cells)
    if (column := read_column(name, cells, n_documents)).kind == "category":
        raise ValueError(f"{name} must hold numbers or dates; got {column.levels[0]!r:.60}.")
    return column


def read_groups(groups: object, n_documents: int) -> Covariate:
    """Each document's source, by any kind of name."""
    if isinstance(groups, Covariate):
        return groups
    cells = _series("groups", groups, n_documents)
    try:
        codes, names = pd.factorize(cells)
    except TypeError:
        raise ValueError("groups must name one source for each document, by a string or a number.") from None
    return Covariate("groups", "category", np.where(codes < 0, np.nan, codes), list(names))


def read_column(name: str, column: object, n_documents: int) -> Covariate:
    """Texts are categories, unless they are plainly dates."""
    cells = _series(name, column, n_documents)
    holds = pd.api.types.infer_dtype(cells)
    if cells.isna().all():
        return Covariate(name, "number", np.full(n_documents, np.nan))
    if holds in _NUMBERS:
        return Covariate.of_numbers(name, cells.to_numpy(np.float64, na_value=np.nan))
    if holds == "period":
        cells, holds = pd.Series(pd.PeriodIndex(cells).to_timestamp()), "datetime64"
    if holds in _DATES or (holds == "string" and are_dates(cells.dropna().unique())):
        return Covariate(name, "date", read_dates(name, _listed(cells)))
    if holds in ("string", "boolean", "categorical"):
        _check_spellings(name, (categories := Covariate.of_categories(name, cells)).levels)
        return categories
    examples = {type(cell).__name__: cell for cell in cells.dropna()[::-1]}
    raise ValueError(
        f"{name} must hold texts, numbers or dates, all of one kind, but has "
        f"{' and '.join(f'{cell!r:.40}' for cell in list(examples.values())[:2])}."
    )


def are_dates(distinct: Any) -> bool:
    """Whether most of the texts are. One that is not is then a mistake, and no category."""
    tried = distinct[:N_TRIED_AS_DATES]
    return 2 * sum(map(looks_like_date, tried)) > len(tried)


def check_same_order(covariates: object, groups: object) -> None:
    """Rows go by their order, so pandas columns whose rows are in different orders are a mistake."""
    columns = [*covariates.values(), groups] if isinstance(covariates, Mapping) else [covariates, groups]
    indexes = [one.index for one in columns if isinstance(one, pd.Series | pd.DataFrame)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and set(index) == set(indexes[0]):
            warn(
                "The covariates and the groups have the same pandas index in different orders. Rows go by "
                "their order and not by the index, so each must be in the order of X."
            )


def _check_spellings(name: str, levels: list[Any]) -> None:
    firsts: dict[str, object] = {}
    for level in levels:
        if (first := firsts.setdefault(" ".join(str(level).split()).casefold(), level)) != level:
            warn(f"{name} has both {first!r:.40} and {level!r:.40}, which count as two categories.")
            return


def _series(name: str, column: Any, n_documents: int) -> "pd.Series[Any]":
    """With blank texts as missing values."""
    if getattr(column, "ndim", 1) == 2 and column.shape[1] == 1:
        column = column.iloc[:, 0] if isinstance(column, pd.DataFrame) else np.asarray(column)[:, 0]
    is_list = pd.api.types.is_list_like(column, allow_sets=False) and not isinstance(column, Mapping)
    if not is_list or getattr(column, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one column, with a value for each document; got {column!r:.60}.")
    is_typed = isinstance(column, pd.Series | pd.Index | pd.Categorical | np.ndarray)
    cells = pd.Series(column if is_typed else list(column)).reset_index(drop=True)
    if len(cells) != n_documents:
        raise ValueError(
            f"{name} has {len(cells):,} values, but X has {n_documents:,} documents. Pass one for each "
            "document, with None where it is missing."
        )
    if cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        listed = [None if isinstance(cell, str) and not cell.strip() else cell for cell in _listed(cells)]
        return pd.Series(listed, dtype=object)
    return cells


def _listed(cells: "pd.Series[Any]") -> list[Any]:
    return [None if is_missing else cell for cell, is_missing in zip(cells, cells.isna(), strict=True)]


def _plain(level: object) -> object:
    """In a form that a model file can hold. A whole number stays one, though a blank made it a float."""
    if isinstance(level, float) and level.is_integer():
        return int(level)
    return level if isinstance(level, str | int | float) else str(level)
