"""Lists with a word on each line, or a word with its morphs, translation or label, and maybe numbers."""

import re
from itertools import takewhile

from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import TextFile, first_lines
from fastgibbs._reading.cells import Row, as_text, plain_name
from fastgibbs._reading.formats import TABLES, format_by_name
from fastgibbs._reading.header import Evidence
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.table import SPACED, Layout, open_table

# The headings of the words' column, of what goes with them, and of their counts.
_HEADINGS = [
    re.compile(rf"(?:\w+ )?(?:{names})s?(?: \w+)?")
    for names in (
        "source|src|word|term|token|form",
        "target|tgt|trg|translation|morph|morpheme|segment|segmentation|label|polarity|sentiment",
        "count|freq|frequency|n",
    )
]
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?")
MOST_TITLES = 5


def read_word_rows(path: StrPath, encoding: str, notes: Notes, width: int, what: str) -> list[Row]:
    """The rows' cells without any columns of numbers, such as counts. Each has at least `width`, which `what`
    names."""
    file = TextFile(path, encoding)
    format, head = format_by_name(path), [line for line in first_lines(file) if line.strip()]
    if format not in TABLES:
        is_marked = {
            mark: 2 * sum(bool(re.search(mark, line)) for line in head) > len(head)
            for mark in ("\t", r"[,;]\S")
        }
        format = "tsv" if is_marked["\t"] else "csv" if is_marked[r"[,;]\S"] else SPACED
    table = open_table(
        file,
        format,
        Layout(header=format in ("json", "jsonl", "parquet")),
        lambda _: (Evidence.NONE, 0),
        notes,
    )
    every = table.rows(range(len(table.names)))
    rows = [
        Row(
            row.line,
            [
                as_text(cell, f"Line {row.line:,} of {file.name}").strip()
                for cell in row.cells
                if cell != "|||"
            ],
        )
        for row in every
        if row.cells
    ]
    for row in rows[: (n_above := 0 if table.has_header else _count_headings(rows, format))]:
        notes.count("skipped {} heading{}", row.line)
    kinds = list(
        map(_kind_of, table.names if table.has_header else rows[n_above - 1].cells if n_above else [])
    )
    rows = rows[n_above:]
    if 0 in kinds and (width == 1 or 1 in kinds):
        rows = [Row(row.line, [row.cell(kinds.index(kind)) for kind in range(width)]) for row in rows]
    sample = rows[:: len(rows) // 100 + 1]
    numeric = {
        n
        for n in range(max((len(row.cells) for row in sample), default=0))
        if 2 * sum(bool(_NUMBER.fullmatch(row.cell(n))) for row in sample) > len(sample)
    }
    rows = [
        Row(row.line, [cell for n, cell in enumerate(row.cells) if cell and n not in numeric]) for row in rows
    ]
    if short := next((row for row in rows if 0 < len(row.cells) < width), None):
        raise ValueError(
            f"Line {short.line:,} of {file.name} has only {short.cells[0]!r:.60}. Each line needs {what}, "
            "with a tab between."
        )
    if not any(row.cells for row in rows):
        raise ValueError(f"{file.name} has no words. Each line needs {what}.")
    return [row for row in rows if row.cells]


def _kind_of(heading: str) -> int | None:
    """The last that fits, so that "target word" and "word count" are not the words."""
    return max(
        (kind for kind, own in enumerate(_HEADINGS) if own.fullmatch(plain_name(heading))), default=None
    )


def _count_headings(rows: list[Row], format: str) -> int:
    """The header's row with any titles above it; or else the titles, which have one cell above fuller
    rows."""
    top, is_wide = rows[:MOST_TITLES], 2 * sum(row.n_filled > 1 for row in rows) > len(rows)
    for number, row in enumerate(top):
        n_named = sum(_kind_of(cell) is not None for cell in row.cells)
        is_first_of_table = not number and format != SPACED  # in a plain list, "word" is a word
        if n_named > 1 or (n_named and is_first_of_table and not is_wide):
            return number + 1
    return (
        len(list(takewhile(lambda row: row.n_filled == 1 or row.cells[0].startswith("# "), top)))
        if is_wide
        else 0
    )
