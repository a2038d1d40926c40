"""Documents as raw text, from a folder, a table, or a file with one on each line."""

import json
import os
import re
from collections.abc import Iterator
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from fastgibbs._checks import check_choice, check_flag, warn
from fastgibbs._drafts import StrPath
from fastgibbs._storage import Scratch
from fastgibbs.data.cells import cell_text, plain_name, sheet_rows
from fastgibbs.data.conllu import conllu_documents
from fastgibbs.data.files import TextFile, name_of, read_text, suffix_of
from fastgibbs.data.formats import COUNT_FORMATS, TABLES, TEXT_FORMATS, guess_format
from fastgibbs.data.table import Record, Table, Texts, Wanted, texts_of_separated, texts_of_sheets

TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", "")


def read_texts(
    path: StrPath,
    *,
    format: str = "auto",
    text_column: str | None = None,
    id_column: str | None = None,
    header: bool = True,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Texts:
    """Returns `(ids, texts)`, a string of each for every document, empty ones too.

    `format` is "folder", "lines", "csv", "tsv", "xlsx", "jsonl" or "conllu"; "auto" goes by the name. Any
    file may be gzipped. A column is named in any case, or with `header=False` numbered from 1.
    """
    names = (None if name is None else str(name) for name in (text_column, id_column))
    wanted = Wanted(next(names), next(names), check_flag("header", header))
    return read_table(path, format, wanted, sheet, encoding).documents


def read_table(path: StrPath, format: str, wanted: Wanted, sheet: str | None, encoding: str) -> Table:
    records = list(read_records(path, format, wanted, sheet, encoding))
    ids = [str(n) if record.id is None else record.id for n, record in enumerate(records, 1)]
    others = [[record.others[n] for record in records] for n in range(len(wanted.others))]
    return Table(Texts(ids, [record.text for record in records]), others)


def read_records(
    path: StrPath, format: str, wanted: Wanted, sheet: str | None, encoding: str, scratch: Scratch = None
) -> Iterator[Record]:
    source, names_columns = name_of(path), wanted != Wanted(None, None)
    if check_choice("format", format, ("auto", *TEXT_FORMATS)) == "auto":
        format = guess_format(path, names_columns)
    if format in COUNT_FORMATS:
        raise ValueError(f"{source} is named like a file of counts. Use read_counts, or name its format.")
    if names_columns and format not in TABLES:
        raise ValueError(f"{source} is read as {format!r}, which has no columns to name.")
    if sheet is not None and format != "xlsx":
        raise ValueError(f"{source} is read as {format!r}, which has no sheets to name.")
    if format == "folder":
        return _read_folder(Path(path), encoding)
    if format == "xlsx":
        return texts_of_sheets(sheet_rows(path, sheet), wanted, source)
    file = TextFile(path, encoding, scratch)
    match format:
        case "lines":
            return map(Record, file)
        case "jsonl":
            return _read_json_lines(file, wanted)
        case "conllu":
            return starmap(Record, conllu_documents(file))
    return texts_of_separated(file, wanted, "," if format == "csv" else "\t")


def _read_folder(folder: Path, encoding: str) -> Iterator[Record]:
    names, others = list[str](), list[str]()
    for path in _visible_files(folder):
        is_text = suffix_of(path) in TEXT_SUFFIXES or suffix_of(path)[1:].isdigit()
        (names if is_text and path.is_file() else others).append(path.relative_to(folder).as_posix())
    if not names:
        hint = f" To read a table, name the file, such as {folder / min(others)}." if others else ""
        raise ValueError(f"The folder {folder} has no .txt files.{hint}")
    if others:
        warn(f"Left out {len(others):,} files of {folder} that are not .txt, such as {min(others)}.")
    names.sort(key=_in_natural_order)
    return (Record(read_text(folder / name, encoding), name) for name in names)


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _in_natural_order(name: str) -> tuple[str, str]:
    """2.txt comes before 10.txt, as in a file manager."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(32), name.casefold()), name


def _read_json_lines(file: TextFile, wanted: Wanted) -> Iterator[Record]:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        return ((n, _read_object(line, n, file.name)) for n, line in enumerate(file, 1) if line.strip())

    if not (layouts := dict.fromkeys(tuple(values) for _, values in objects())):
        return
    keys = list(dict.fromkeys(chain.from_iterable(layouts)))
    # Keys that differ only in case are one column, unless an object has both.
    spelling = {key: plain_name(key) for key in keys}
    if any(len({spelling[key] for key in layout}) < len(layout) for layout in layouts):
        spelling = {key: key for key in keys}
    names = list({spelling[key]: key for key in keys}.values())
    (text, identifier), others = wanted.find(names, file.name), wanted.find_others(names, file.name)
    columns = [spelling[name] for name in names]
    for number, values in objects():
        cells = {spelling[key]: value for key, value in values.items()}.get
        yield Record(
            _json_text(cells(columns[text]), number, file.name),
            None if identifier is None else _json_text(cells(columns[identifier]), number, file.name),
            [_json_cell(cells(columns[place])) for place in others],
        )


def _json_cell(value: Any) -> str:
    return json.dumps(value) if isinstance(value, list | dict) else cell_text(value)


def _read_object(line: str, number: int, source: str) -> dict[str, Any]:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", "it is too deep or too long")
    else:
        if isinstance(record, dict | str):
            return record if isinstance(record, dict) else {"text": record}
        problem = f"it is a {type(record).__name__}"
    raise ValueError(
        f"{source} has no JSON object at line {number:,} ({problem}). JSON Lines has a whole object on each "
        'line, such as {"id": 1, "text": "..."}.'
    )


def _json_text(value: Any, number: int, source: str) -> str:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return " ".join(value)
    if isinstance(value, list | dict):
        raise ValueError(f"{source} has a nested value at line {number:,}, where a text or an id is due.")
    return cell_text(value)
