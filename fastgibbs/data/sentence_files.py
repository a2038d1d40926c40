"""Sentences to tag, any gold tags that come with them, and dictionaries of tags."""

import re
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

from fastgibbs._checks import check_choice, is_integer, warn
from fastgibbs._drafts import StrPath
from fastgibbs.data.cells import split_rows
from fastgibbs.data.conllu import FORM, TAG_COLUMNS, Conllu, is_word_line
from fastgibbs.data.files import name_of, read_text_lines, suffix_of
from fastgibbs.data.formats import SENTENCE_FORMATS

NO_TAG = ("", "_")

_HEADER = re.compile(r"(?i)(?:word|token|form)s?,(?:tag|pos|upos|xpos|label)s?")
_COLUMN_SUFFIXES = (".tsv", ".csv", ".conll", ".tab")


class Sentences(NamedTuple):
    """A list of tokens for each sentence, and the same for their tags: None where a token has none."""

    tokens: list[list[str]]
    tags: list[list[str | None]]


@dataclass(frozen=True)
class SentenceFile:
    sentences: Sentences
    conllu: Conllu | None = None
    tag_place: int = 0  # in CoNLL-U


def read_sentences(
    path: StrPath, *, format: str = "auto", tag_column: str | int | None = None, encoding: str = "utf-8"
) -> Sentences:
    """Returns `(tokens, tags)`, for `BayesianHMM().fit(tokens)` or `fit(tokens, tags)`.

    `format` is "text", a tokenised sentence on each line; "columns", a word and its tag on each line and a
    blank line after each sentence; or "conllu". "auto" goes by the name and the content. `tag_column` is
    "upos", the default, or "xpos" in CoNLL-U, and otherwise a number from 2.
    """
    return read_sentence_file(path, format, tag_column, encoding).sentences


def read_sentence_file(
    path: StrPath, format: str, tag_column: str | int | None, encoding: str
) -> SentenceFile:
    check_choice("format", format, ("auto", *SENTENCE_FORMATS))
    lines, source = read_text_lines(path, encoding), name_of(path)
    format = _guess_format(lines, path) if format == "auto" else format
    if format == "conllu":
        conllu = Conllu.read(lines, source)
        place = TAG_COLUMNS[
            check_choice("CoNLL-U's tag column", str(tag_column or "upos").lower(), TAG_COLUMNS)
        ]
        return SentenceFile(Sentences(conllu.column(FORM), _as_tags(conllu.column(place))), conllu, place)
    if format == "columns":
        return SentenceFile(_read_columns(_cells(lines, path), tag_column, source))
    if tag_column is not None:
        raise ValueError(f"{source} is read as a sentence on each line, so it has no column of tags.")
    tokens = list(map(_fields, lines))
    return SentenceFile(Sentences(tokens, [[None] * len(sentence) for sentence in tokens]))


def read_tag_dictionary(path: StrPath, encoding: str) -> dict[str, list[str]]:
    """A line has a word and its tags. A word may have several lines."""
    entries: dict[str, set[str]] = {}
    for number, cells in enumerate(_cells(read_text_lines(path, encoding), path), 1):
        if cells:
            if not (tags := _fields(" ".join(cells[1:]))):
                raise ValueError(
                    f"{name_of(path)} has no tag at line {number:,}. A line has a word and then its tags, "
                    "between spaces or tabs."
                )
            entries.setdefault(cells[0], set()).update(tags)
    if not entries:
        raise ValueError(f"The dictionary {name_of(path)} is empty.")
    return {word: sorted(tags) for word, tags in entries.items()}


def _guess_format(lines: list[str], path: StrPath) -> str:
    filled = [line for line in lines if line.strip()]
    first = next((line for line in filled if not line.startswith("#")), "")
    if suffix_of(path) == ".conllu" or is_word_line(first):
        return "conllu"
    if suffix_of(path) in _COLUMN_SUFFIXES or 2 * sum("\t" in line.strip() for line in filled) > len(filled):
        return "columns"
    widths = {len(_fields(line)) for line in filled}
    if len(widths) == 1 and max(widths) <= 2 and len(filled) > 1:
        if all(map(str.strip, lines[lines.index(filled[0]) :][: len(filled)])):
            raise ValueError(
                f"{name_of(path)} could be short sentences, or columns without a blank line after each "
                "sentence. Say which: --format text or --format columns (format= in Python)."
            )
        return "columns"
    return "text"


def _fields(line: str) -> list[str]:
    """Only the ASCII space and tab split tokens, as for the aligners."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _cells(lines: list[str], path: StrPath) -> list[list[str]]:
    """For each line; none for a blank one or the header. Where tabs split them, a word may hold a space."""
    filled = [line.strip() for line in lines if line.strip()]
    separator = max(",;\t", key=lambda separator: sum(separator in line for line in filled))
    n_unsplit = sum(separator in line and len(_fields(line)) == 1 for line in filled)
    is_quoted = all(len(line) > 2 and line[0] == line[-1] == '"' for line in filled)
    if suffix_of(path) == ".csv" or 2 * n_unsplit > len(filled) or is_quoted:
        rows = dict(split_rows("\n".join(lines), separator, name_of(path)))
        table = [[cell.strip(" ") for cell in rows.get(number, [])] for number in range(1, len(lines) + 1)]
    else:
        table = [
            [cell.strip(" ") for cell in line.split("\t")] if "\t" in line.strip(" \t") else _fields(line)
            for line in lines
        ]
    header = next((n for n, cells in enumerate(table[:5]) if _HEADER.fullmatch(",".join(cells[:2]))), -1)
    return [[] if n <= header else cells for n, cells in enumerate(table)]


def _read_columns(table: list[list[str]], tag_column: str | int | None, source: str) -> Sentences:
    number = int(tag_column) if isinstance(tag_column, str) and tag_column.isdecimal() else tag_column
    widest = max(map(len, table), default=0)
    if number is not None and not (is_integer(number) and 2 <= int(number) <= widest):
        raise ValueError(f"{source} has {widest} columns, so its tags cannot be in column {tag_column!r}.")
    if blank := next((n for n, cells in enumerate(table, 1) if cells and not cells[0]), None):
        raise ValueError(f"{source} has no word in the first column of line {blank:,}.")
    place = int(number or 2) - 1
    rows = [list(sentence) for is_filled, sentence in groupby(table, bool) if is_filled]
    tags = [[cells[place] if place < len(cells) else "" for cells in sentence] for sentence in rows]
    words = [[cells[0] for cells in sentence] for sentence in rows]
    if len(set(chain.from_iterable(tags))) > 2 * len(set(chain.from_iterable(words))):
        warn(f"{source} has far more tags than words. The words must be in its first column.")
    return Sentences(words, _as_tags(tags))


def _as_tags(cells: list[list[str]]) -> list[list[str | None]]:
    return [[None if cell in NO_TAG else cell for cell in sentence] for sentence in cells]
