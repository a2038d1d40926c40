"""The cells of a CSV, TSV or XLSX file, before any row is known to be the header."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from fastgibbs._checks import INT32_MAX
from fastgibbs._drafts import StrPath
from fastgibbs._extras import import_extra
from fastgibbs.data.files import name_of, read_bytes

SEPARATORS = ",;\t|"


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # not all blank


def named_separator(text: str) -> tuple[str | None, str]:
    """Excel's first line `sep=;`, and the text with that line left blank."""
    named = re.match(r'(?i)"?sep=(.)"?(?=\n)', text)
    return (named[1], text[named.end() :]) if named else (None, text)


def split_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    """Programs often write a TSV without quoting, so that a quotation mark in it is just text."""
    if separator == "\t":
        lines = enumerate(text.split("\n"), 1)
        plain = [Row(number, line.split("\t")) for number, line in lines if line.strip()]
        try:
            quoted = list(_quoted_rows(text, separator, name))
        except ValueError:
            return iter(plain)
        widths = {len(row.cells) for row in plain[len(plain) - _n_after_titles(plain) :]}
        joins_whole_rows = (
            len(widths) == 1 and widths != {1} and any("\n" in "".join(r.cells) for r in quoted)
        )
        return iter(plain if joins_whole_rows else quoted)
    return _quoted_rows(text, separator, name)


def sheet_rows(path: StrPath, sheet: str | None) -> dict[str, list[Row]]:
    """Of each visible sheet that has any, or of the one named."""
    openpyxl = import_extra("openpyxl", "xlsx", "Reading an Excel workbook")
    content = io.BytesIO(read_bytes(path))
    with (
        _refusing_damage(name_of(path)),
        closing(openpyxl.load_workbook(content, True, data_only=True)) as book,
    ):
        titles = [page.title for page in book.worksheets]
        pages = [
            page
            for page in book.worksheets
            if (page.sheet_state == "visible" if sheet is None else same_name(page.title, sheet))
        ]
        found = {page.title: list(_rows_of_sheet(page, openpyxl.utils.escape.unescape)) for page in pages}
    if not pages and sheet is not None:
        raise ValueError(f"{name_of(path)} has no sheet {sheet!r}. Its sheets are {listed(titles)}.")
    return {title: rows for title, rows in found.items() if rows}


def same_name(first: str, second: str) -> bool:
    return plain_name(first) == plain_name(second)


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").replace("\u200b", "").split()).casefold()


def listed(names: list[str]) -> str:
    return ", ".join(repr(name.strip()[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)


def cell_text(value: Any) -> str:
    """Spreadsheets and pandas turn 7 into 7.0, and a missing value into NaN."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _n_after_titles(rows: list[Row]) -> int:
    return len(rows) - next((n for n, row in enumerate(rows) if len(row.cells) > 1), 0)


def _quoted_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(INT32_MAX)  # for the whole process, as the module has no other way
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"{name} has a stray quotation mark in the row that starts at line {line:,}. A cell that starts "
            'with " must end with one, and write any other as "".'
        ) from None


def _rows_of_sheet(page: Any, unescape: Any) -> Iterator[Row]:
    page.reset_dimensions()  # some programs state wrong ones, which would lose rows
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        cells = [unescape(cell_text(value)) for value in values]
        if any(map(str.strip, cells)):
            yield Row(number, cells)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that are not read
            yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        OSError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(
            f"{name} is not an XLSX workbook, or is damaged or has a password ({error}). Save it as CSV."
        ) from None
