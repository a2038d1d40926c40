"""Finds a table's header, and its columns of texts and ids."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from fastgibbs.data.cells import SEPARATORS, Row, listed, named_separator, plain_name, split_rows
from fastgibbs.data.files import TextFile, first_lines

# The first that a table has is taken if it is "text", or else if the table has no other of them.
TEXT_NAMES = (
    "text", "texts", "full text", "content", "contents", "body", "document", "abstract", "article", "comment",
    "comments", "review", "message", "post", "tweet", "description", "response", "answer",
)  # fmt: skip

# The header is among this many rows that are not blank.
TOP_ROWS = 50


class Texts(NamedTuple):
    """Documents in the order of their file, each with its id."""

    ids: list[str]
    texts: list[str]


class Record(NamedTuple):
    """One document."""

    text: str
    id: str | None = None  # documents without one count from 1
    others: Sequence[str] = ()  # its cell in each other column that was wanted


class Table(NamedTuple):
    documents: Texts
    others: list[list[str]]  # the cells of each other column that was wanted


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named. Without a header, their names are their numbers from 1."""

    text_column: str | None
    id_column: str | None
    has_header: bool = True
    others: tuple[str, ...] = ()

    def is_text(self, name: str) -> bool:
        if self.text_column is not None:
            return plain_name(name) == plain_name(self.text_column)
        return plain_name(name) in TEXT_NAMES and plain_name(name) not in map(plain_name, self.others)

    def find_others(self, names: Sequence[str], source: str) -> list[int]:
        return [place_of(name, names, source) for name in self.others]

    def find(self, names: Sequence[str], source: str) -> tuple[int, int | None]:
        """The places of the text and of the id."""
        if self.text_column is not None:
            text = place_of(self.text_column, names, source)
        elif len(names) == 1 and not self.has_header:
            text = 0
        else:
            likely = [name for name in names if plain_name(name) == "text"] or list(
                filter(self.is_text, names)
            )
            if len(likely) != 1:
                raise ValueError(
                    f"Name the column of {source} that holds the texts, with --text-column (text_column= in "
                    f"Python). {_columns(names)}"
                )
            text = names.index(likely[0])
        if self.id_column is not None:
            return text, place_of(self.id_column, names, source)
        return text, next((n for n, name in enumerate(names) if plain_name(name) == "id"), None)


def texts_of_separated(file: TextFile, wanted: Wanted, usual: str) -> Iterator[Record]:
    """Takes the separator that gives the widest header, and of those the fewest rows that are wider."""
    named = named_separator(next(iter(file), ""))

    def lines() -> Iterator[str]:
        return chain([""], islice(file, 1, None)) if named else iter(file)

    head = first_lines(lines())

    def merit(separator: str) -> tuple[int, int, int]:
        top: list[Row] = []
        with suppress(ValueError):  # a wrong separator makes good quotation marks stray
            top.extend(islice(split_rows(lambda: head, separator, file.name), TOP_ROWS))
        if not top:
            return -1, 0, 0
        if not wanted.has_header:
            return 0, min(len(row.cells) for row in top), len(top)
        header, is_found = _find_header(top, wanted)
        width = _n_filled(header) if is_found else min(len(row.cells) for row in top if row >= header)
        return is_found, width, sum(len(row.cells) <= len(header.cells) for row in top if row > header)

    separator = named or max(usual + SEPARATORS, key=merit)
    return texts_of_rows(split_rows(lines, separator, file.name), wanted, file.name)


def texts_of_sheets(sheets: dict[str, list[Row]], wanted: Wanted, source: str) -> Iterator[Record]:
    likely = [title for title, rows in sheets.items() if _find_header(rows[:TOP_ROWS], wanted)[1]] or [
        *sheets
    ]
    if len(likely) > 1:
        raise ValueError(
            f"Name the sheet of {source} to read, with --sheet (sheet= in Python). It could be "
            f"{listed(likely)}."
        )
    rows = sheets[likely[0]] if likely else []
    width = max((len(row.cells) for row in rows), default=0)
    for row in rows[:TOP_ROWS]:  # a sheet's cells cannot spill over, so one past the header is a note
        row.cells.extend([""] * (width - len(row.cells)))
    return texts_of_rows(iter(rows), wanted, source)


def texts_of_rows(rows: Iterator[Row], wanted: Wanted, source: str) -> Iterator[Record]:
    if not (top := list(islice(rows, TOP_ROWS))):
        return
    rows = chain(top, rows)
    if wanted.has_header:
        header = _find_header(top, wanted)[0]
        # Files joined by `cat` repeat the header.
        names, rows = header.cells, (row for row in rows if row > header and row.cells != header.cells)
    else:
        names = list(map(str, range(1, len(top[0].cells) + 1)))
    (text, identifier), others = wanted.find(names, source), wanted.find_others(names, source)
    for row in rows:
        if any(map(str.strip, row.cells[len(names) :])):
            raise ValueError(
                f"{source} has {len(row.cells)} cells at line {row.line:,}, but {len(names)} columns. Put "
                "quotation marks around a text that holds the separator."
            )
        cells = row.cells + [""] * (len(names) - len(row.cells))
        yield Record(
            cells[text], None if identifier is None else cells[identifier].strip(), [cells[n] for n in others]
        )


def _find_header(top: list[Row], wanted: Wanted) -> tuple[Row, bool]:
    """The first row that names the text, or else the first full one; and whether it names the text. A title
    can be a column's name too, but it stands alone."""
    widest = max(map(_n_filled, top))
    naming = [row for row in top if any(map(wanted.is_text, row.cells))]
    full = next(row for row in top if _n_filled(row) >= min(widest, 2))
    if not naming:
        return next((row for row in top if 2 * _n_filled(row) > widest), full), False
    # A cell of data can be a column's name too, but a header fills as many cells as the rows above it.
    header = next((row for row in naming if _n_filled(row) > 1), naming[0])
    is_data = sum(_n_filled(row) >= _n_filled(header) > 1 for row in top if row < header) > 1
    return (full, False) if is_data and wanted.text_column is None else (header, True)


def _n_filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def place_of(wanted: str, names: Sequence[str], source: str) -> int:
    places = [n for n, name in enumerate(names) if name == wanted] or [
        n for n, name in enumerate(names) if plain_name(name) == plain_name(wanted)
    ]
    if not places:
        raise ValueError(f"{source} has no column {wanted!r}. {_columns(names)}")
    if len(places) > 1:
        raise ValueError(f"{source} has {len(places)} columns named {wanted!r}. Rename all but one.")
    return places[0]


def _columns(names: Sequence[str]) -> str:
    named = [name for name in names if name.strip()]
    looks_like_data = any(len(name.split()) > 5 for name in named)
    return f"Its columns are {listed(named)}." + " If it has no header, add --no-header." * looks_like_data
