"""A column's cells, as people type them, read as numbers or as names."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import Any

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")

Cells = dict[str, list[str]]  # by the column's declared name, or a covariate's key


def are_numbers(values: Collection[str]) -> bool:
    """Whether most are. One that is not is then a mistake."""
    return 2 * sum(1 for value in values if _NUMBER.fullmatch(value)) > len(values)


def read_categories(cells: list[str]) -> list[str | None]:
    """Only a blank is none: NA may be North America."""
    return [some[0] if some else None for some in one_spelling([[cell] for cell in cells])]


def read_numbers(cells: list[str], ids: list[str], noun: str, advice: str) -> list[float]:
    """NaN for a blank. The `noun` names a cell in a message, and the `advice` ends the one on a wrong
    cell."""
    values = [cell.strip().replace("\u2212", "-") if has_value(cell) else "" for cell in cells]
    for value, name in zip(values, ids, strict=True):
        if value and not (_NUMBER.fullmatch(value) and math.isfinite(float(value.replace(",", ".")))):
            raise ValueError(
                f"The {noun} of document {name:.40} is {value!r:.40}, which is no plain number. Correct it "
                f"or leave it blank{advice}."
            )
    with_commas = [value for value in values if "," in value]
    if with_commas and all(re.fullmatch("[-+]?[1-9][0-9]{0,2},[0-9]{3}", value) for value in with_commas):
        raise ValueError(
            f"The comma in the {noun} {with_commas[0]} could mark thousands or decimals. Save the numbers "
            "with a decimal point, and without a mark for thousands."
        )
    if with_commas and (with_point := next((value for value in values if "." in value), None)):
        raise ValueError(
            f"The {noun} column has both {with_commas[0]} and {with_point}, so one mark may be for "
            "thousands. Save them all with a decimal point, and without a mark for thousands."
        )
    return [float(value.replace(",", ".") or "nan") for value in values]


def one_spelling(lists: list[list[str]], matches_case: bool = False) -> list[list[Any]]:
    """Without blanks. Names that differ only in spaces or in case take their commonest spelling."""
    lists = [[tidy(name) for name in some if name.strip()] for some in lists]
    fold = str if matches_case else str.casefold
    usual = {fold(name): name for name, _ in reversed(Counter(chain.from_iterable(lists)).most_common())}
    return [[usual[fold(name)] for name in some] for some in lists]


def tidy(name: str) -> str:
    """pandas writes 7.0 for 7 in a column that has a blank."""
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", name).split()))


def has_value(cell: str) -> bool:
    return cell.strip().casefold() not in NO_VALUE
