"""The cells of a CSV, TSV or XLSX file, before any row is known to be the header."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import dropwhile
from typing import Any, NamedTuple

from fastgibbs._checks import INT32_MAX
from fastgibbs._drafts import StrPath
from fastgibbs._extras import import_extra
from fastgibbs.data.files import TextFile, name_of

SEPARATORS = ",;\t|"


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # not all blank


def named_separator(first_line: str) -> str | None:
    """From Excel's first line `sep=;`."""
    named = re.fullmatch(r'(?i)"?sep=(.)"?', first_line)
    return named[1] if named else None


def split_rows(lines: Callable[[], Iterable[str]], separator: str, name: str) -> Iterator[Row]:
    """Programs often write a TSV without quoting, so that a quotation mark in it is just text. To tell, it
    may read the lines more than once."""

    def plain() -> Iterator[Row]:
        return (Row(number, line.split("\t")) for number, line in enumerate(lines(), 1) if line.strip())

    if separator == "\t":
        try:
            n_joined = sum("\n" in "".join(row.cells) for row in _quoted_rows(lines(), separator, name))
        except ValueError:
            return plain()
        after_titles = dropwhile(lambda row: len(row.cells) == 1, plain())
        if n_joined and len({len(row.cells) for row in after_titles}) == 1:
            return plain()
    return _quoted_rows(lines(), separator, name)


def sheet_rows(path: StrPath, sheet: str | None) -> dict[str, list[Row]]:
    """Of each visible sheet that has any, or of the one named."""
    openpyxl = import_extra("openpyxl", "xlsx", "Reading an Excel workbook")
    content = io.BytesIO(b"".join(TextFile(path).byte_blocks()))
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


def _quoted_rows(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(INT32_MAX)  # for the whole process, as the module has no other way
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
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
