"""Reads the columns of --covariates, --time and --group-column. A column's cells decide its type."""

import argparse
import re
from dataclasses import dataclass, field

import numpy as np

from fastgibbs._reading.cells import plain_name
from fastgibbs.cli._options import refuse_flags
from fastgibbs.cli._output import say
from fastgibbs.cli._topics.cells import Cells, are_numbers, has_value, read_categories, read_numbers
from fastgibbs.data.covariates import Covariate, are_dates
from fastgibbs.data.dates import read_dates

GROUPS = "groups"  # the key of that column among the cells, where a covariate's is `key_of` its name
N_LEVELS_SHOWN = 4
UNITS = " $€£¥%"  # which may stand beside a number
STAMPS = 1e8, 4.1e9  # seconds since 1970: from 1973 to 2099


@dataclass(frozen=True)
class Covariates:
    columns: list[Covariate] = field(default_factory=list)
    smooth: list[str] = field(default_factory=list)
    time: Covariate | None = None  # which is among the columns too
    content: str | None = None
    groups: Covariate | None = None


def covariate_headings(args: argparse.Namespace) -> dict[str, str]:
    """The table's heading for each column that these flags need, by its key among the cells."""
    lists = args.covariates, args.smooth, args.categorical, [args.content], [args.time]
    names = [name for some in lists for name in some or () if name is not None]
    if not names:
        reason = "is for the effects of --covariates or --time"
        refuse_flags(args, ["group_column", "day_first", "month_first"], reason)
    headings = {_key_of(name): name for name in reversed(names)}
    in_order = {_key_of(name): headings[_key_of(name)] for name in names}
    return in_order | ({GROUPS: args.group_column} if args.group_column is not None else {})


def read_covariate_cells(args: argparse.Namespace, cells: Cells, ids: list[str]) -> Covariates:
    headings = covariate_headings(args)
    groups = _categories(headings.pop(GROUPS), cells[GROUPS]) if GROUPS in headings else None
    curves = {_key_of(name) for name in [*(args.smooth or ()), args.time] if name is not None}
    categories = {_key_of(name) for name in [*(args.categorical or ()), args.content] if name is not None}
    if both := curves & categories:
        raise ValueError(
            f"{headings[both.pop()]!r} cannot be both a curve and categories. Name it with one flag."
        )
    columns = {
        key: _read(args, name, cells[key], ids, key in curves, key in categories)
        for key, name in headings.items()
    }
    for key, column in columns.items():
        say(args, _describe(column, key in curves))
    time, content = (None if name is None else columns[_key_of(name)] for name in (args.time, args.content))
    smooth = [column.name for key, column in columns.items() if key in curves]
    return Covariates(list(columns.values()), smooth, time, content.name if content else None, groups)


def _key_of(name: str) -> str:
    return f"covariate {plain_name(name)}"


def _read(
    args: argparse.Namespace, name: str, cells: list[str], ids: list[str], is_curve: bool, is_category: bool
) -> Covariate:
    texts = [cell.strip() if has_value(cell) else None for cell in cells]
    if not (distinct := list(dict.fromkeys(filter(None, texts)))):
        raise ValueError(f"The column {name!r} is empty in every row.")
    if not is_category and are_numbers([text.strip(UNITS) for text in distinct]):
        advice = "" if is_curve else f"; or, for categories, add --categorical {name}"
        has_one_unit = len({sign for text in distinct for sign in text if sign in UNITS.strip()}) == 1
        plain = [cell.strip(UNITS) for cell in cells] if has_one_unit else cells
        numbers = Covariate.of_numbers(name, np.array(read_numbers(plain, ids, name, advice)))
        return _as_time(numbers) if name == args.time else numbers.as_time() if is_curve else numbers
    if is_curve or (not is_category and are_dates(distinct)):
        day_first = True if args.day_first else False if args.month_first else None
        return Covariate(name, "date", read_dates(f"The column {name!r}", texts, day_first, ids))
    return _categories(name, cells)


def _as_time(numbers: Covariate) -> Covariate:
    """Logs and JSON have seconds or milliseconds since 1970."""
    known = numbers.values[numbers.is_known]
    for in_second in (1, 1000):
        if in_second * STAMPS[0] <= known.min() and known.max() <= in_second * STAMPS[1]:
            return Covariate(numbers.name, "date", numbers.values / (86_400 * in_second))
    return numbers.as_time()


def _categories(name: str, cells: list[str]) -> Covariate:
    """R writes NA for a missing value. Only beside a code such as EU is it North America."""
    is_code = any(re.fullmatch("[A-Z]{2}", cell.strip()) and has_value(cell) for cell in set(cells))
    kept = [cell if has_value(cell) or (is_code and cell.strip() == "NA") else "" for cell in cells]
    return Covariate.of_categories(name, read_categories(kept))


def _describe(column: Covariate, is_curve: bool) -> str:
    """So that a column's type is never guessed in silence."""
    if levels := column.levels:
        others = ", ".join(f"{level:.30}" for level in levels[1:N_LEVELS_SHOWN]) + ", ..." * (
            len(levels) > N_LEVELS_SHOWN
        )
        compared = f"The effects compare {others} with {levels[0]:.30}."
        return f"{column.name} has {len(levels):,} categories. {compared}"
    low, high = column.texts(np.array([np.nanmin(column.values), np.nanmax(column.values)]))
    found = f"{column.name} has {column.kind}s from {low} to {high}"
    if is_curve or column.kind == "date":
        return f"{found}, and enters as a curve."
    return f"{found}, and enters as a straight line. --smooth or --categorical would change that."
