"""Sentences to tag, any gold tags that come with them, and dictionaries of tags."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice, repeat
from typing import NamedTuple

from fastgibbs._checks import check_choice, is_integer, warn
from fastgibbs._drafts import StrPath
from fastgibbs.data.cells import Row, split_rows
from fastgibbs.data.conllu import FORM, TAG_COLUMNS, Conllu, conllu_blocks, is_word_line
from fastgibbs.data.files import TextFile, batches, first_lines, name_of, paragraph_batches, suffix_of
from fastgibbs.data.formats import SENTENCE_FORMATS

NO_TAG = ("", "_")

_HEADER = re.compile(r"(?i)(?:word|token|form)s?,(?:tag|pos|upos|xpos|label)s?")
_COLUMN_SUFFIXES = (".tsv", ".csv", ".conll", ".tab")


class Sentences(NamedTuple):
    """A list of tokens for each sentence, and the same for their tags: None where a token has none."""

    tokens: list[list[str]]
    tags: list[list[str | None]]


@dataclass(frozen=True)
class SentenceBlock:
    """A run of a file's sentences."""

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
    return joined(sentence_blocks(TextFile(path, encoding), format, tag_column))


def joined(blocks: Iterable[SentenceBlock]) -> Sentences:
    whole = Sentences([], [])
    for block in blocks:
        whole.tokens.extend(block.sentences.tokens)
        whole.tags.extend(block.sentences.tags)
    return whole


def sentence_blocks(file: TextFile, format: str, tag_column: str | int | None) -> Iterator[SentenceBlock]:
    if check_choice("format", format, ("auto", *SENTENCE_FORMATS)) == "auto":
        format = _guess_format(first_lines(file), file.path)
    if format == "conllu":
        place = TAG_COLUMNS[
            check_choice("CoNLL-U's tag column", str(tag_column or "upos").lower(), TAG_COLUMNS)
        ]
        for conllu in conllu_blocks(file):
            yield SentenceBlock(Sentences(conllu.column(FORM), _as_tags(conllu.column(place))), conllu, place)
    elif format == "columns":
        yield from map(SentenceBlock, _read_columns(file, tag_column))
    elif tag_column is not None:
        raise ValueError(f"{file.name} is read as a sentence on each line, so it has no column of tags.")
    else:
        for lines in batches(file):
            tokens = list(map(_fields, lines))
            yield SentenceBlock(Sentences(tokens, [[None] * len(sentence) for sentence in tokens]))


def read_tag_dictionary(path: StrPath, encoding: str) -> dict[str, list[str]]:
    """A line has a word and its tags. A word may have several lines."""
    entries: dict[str, set[str]] = {}
    for number, cells in enumerate(_cells(TextFile(path, encoding)), 1):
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


def _cells(file: TextFile) -> Iterator[list[str]]:
    """For each line; none for a blank one or the header. Where tabs split them, a word may hold a space."""
    filled = [line.strip() for line in first_lines(file) if line.strip()]
    separator = max(",;\t", key=lambda separator: sum(separator in line for line in filled))
    n_unsplit = sum(separator in line and len(_fields(line)) == 1 for line in filled)
    is_quoted = all(len(line) > 2 and line[0] == line[-1] == '"' for line in filled)
    if suffix_of(file.path) == ".csv" or 2 * n_unsplit > len(filled) or is_quoted:
        table = _by_line(split_rows(lambda: file, separator, file.name))
    else:
        has_tabs = 2 * sum("\t" in line for line in filled) > len(filled)
        table = (_split_line(line, has_tabs) for line in file)
    top = list(islice(table, 5))
    header = next((n for n, cells in enumerate(top) if _HEADER.fullmatch(",".join(cells[:2]))), -1)
    return chain([[]] * (header + 1), top[header + 1 :], table)


def _split_line(line: str, file_has_tabs: bool) -> list[str]:
    """Where other lines have tabs between their cells, one at the end stands before an empty cell."""
    text = line.strip(" \t")
    if "\t" in text or (file_has_tabs and text and line.rstrip(" ").endswith("\t")):
        return [cell.strip(" ") for cell in line.split("\t")]
    return _fields(line)


def _by_line(rows: Iterable[Row]) -> Iterator[list[str]]:
    reached = 0
    for row in rows:
        yield from repeat([], row.line - reached - 1)
        yield [cell.strip(" ") for cell in row.cells]
        reached = row.line


def _read_columns(file: TextFile, tag_column: str | int | None) -> Iterator[Sentences]:
    number = int(tag_column) if isinstance(tag_column, str) and tag_column.isdecimal() else tag_column
    if number is not None:
        widest = max(map(len, _cells(file)), default=0)
        if not (is_integer(number) and 2 <= int(number) <= widest):
            raise ValueError(
                f"{file.name} has {widest} columns, so its tags cannot be in column {tag_column!r}."
            )
    place, n_before = int(number or 2) - 1, 0
    for table in paragraph_batches(_cells(file), bool):
        if blank := next((n for n, cells in enumerate(table, 1) if cells and not cells[0]), None):
            raise ValueError(f"{file.name} has no word in the first column of line {n_before + blank:,}.")
        rows = [list(sentence) for is_filled, sentence in groupby(table, bool) if is_filled]
        tags = [[cells[place] if place < len(cells) else "" for cells in sentence] for sentence in rows]
        words = [[cells[0] for cells in sentence] for sentence in rows]
        if not n_before and len(set(chain.from_iterable(tags))) > 2 * len(set(chain.from_iterable(words))):
            warn(f"{file.name} has far more tags than words. The words must be in its first column.")
        if not n_before:
            _warn_of_title(file, table)
        yield Sentences(words, _as_tags(tags))
        n_before += len(table)


def _warn_of_title(file: TextFile, table: list[list[str]]) -> None:
    """Without a header below it, a title cannot be told from a token with odd columns."""
    rows = [(number, sum(map(bool, cells))) for number, cells in enumerate(table[:100], 1) if cells]
    widths = {width for _, width in rows[3:]}
    if len(rows) > 8 and len(widths) == 1 and rows[0][1] not in widths:
        warn(
            f"Line {rows[0][0]} of {file.name} has other columns than those after it, and is read as a "
            "token. If it is a title, remove it, or put the header word,tag below it."
        )


def _as_tags(cells: list[list[str]]) -> list[list[str | None]]:
    return [[None if cell in NO_TAG else cell for cell in sentence] for sentence in cells]
