"""Tells which columns of a table have the words, their tags, and the ids of their sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from fastgibbs._reading.cells import Row, as_tokens, describe_columns, listed, place_of, plain_name
from fastgibbs._reading.header import Evidence
from fastgibbs._reading.table import Layout, Table

# A column is known by the first of these patterns that a name in the header matches.
WORD_NAMES = ("word", "token", "form", "(word|token|form)s", "text", "sentence", "sentences", "utterance")
TAG_NAMES = ("tags?", "pos", "upos", "pos ?tags?", "xpos", "labels?", "ner", r"\w+ (tag|label)s?|bio|iob")
SENTENCE_NAMES = ("sent(ence)? ?(id|idx|index|no|nr|num|number|#)", "sentence", "sent", "sid")
DOCUMENT_NAMES = ("(doc|document|file|article|text|paragraph) ?(id|idx|no|nr|num|number|name)|doc(ument)?",)

NO_TAG = ("", "_")
SPAN_TAG = re.compile(r"[BIESLU]-\S+")  # as in B-product


@dataclass(frozen=True)
class SentenceColumns:
    """The columns that the user named, by their names or their numbers from 1."""

    text: str | None = None
    tag: str | None = None
    sentence: str | None = None
    layout: Layout = field(default_factory=Layout)
    # Of several columns that may be the tags, as a CRF's files have them last. It names no column.
    takes_last: bool = field(default=False, compare=False)

    def naming(self, cells: Sequence[str]) -> tuple[Evidence, int]:
        names = list(map(plain_name, cells))
        given = [name for name in (self.text, self.tag, self.sentence) if name and not name.isdecimal()]
        if any(plain_name(name) in names for name in given):
            return Evidence.SURE, 0
        if (place := first_of(WORD_NAMES, names)) is None:
            return Evidence.NONE, 0
        others = [cell for n, cell in enumerate(cells) if n != place and cell.strip()]
        unlike_words = [name for name in map(plain_name, others) if name != "sentence"]
        if first_of((*TAG_NAMES, *SENTENCE_NAMES, "id", "lemma"), unlike_words) is not None:
            return Evidence.SURE, place
        # "Text NN" is a word and its tag.
        has_capitals = any(map(str.isupper, others)) and not cells[place].isupper()
        is_tagged = has_capitals or any(map(SPAN_TAG.fullmatch, others))
        return Evidence.NONE if is_tagged else Evidence.WEAK, place


class Places(NamedTuple):
    text: int
    tag: int | None
    ids: tuple[int, ...] = ()  # of sentences or documents. A sentence starts where any of them changes.
    position: int | None = None  # of the words' numbers, which start again with each sentence
    ends_at_blanks: bool = True  # whether a blank row ends a sentence


def first_of(patterns: Sequence[str], names: list[str], but: int | None = None) -> int | None:
    found = (n for pattern in patterns for n, name in enumerate(names) if re.fullmatch(pattern, name))
    return next((n for n in found if n != but), None)


def find_places(table: Table, columns: SentenceColumns, sample: list[Row], width: int) -> Places:
    def given(name: str | None, noun: str) -> int | None:
        if name is None or (table.has_header and (name in table.names or not name.isdecimal())):
            return None if name is None else place_of(name, table.names, table.source)
        widest = max(len(row.cells) for row in sample)
        if not (name.isdecimal() and 1 <= int(name) <= widest):
            raise ValueError(
                f"{table.source} has {widest} columns, so its {noun} cannot be in column {name!r}."
            )
        return int(name) - 1

    text, tag = given(columns.text, "words"), given(columns.tag, "tags")
    sentence, names = given(columns.sentence, "sentence ids"), list(map(plain_name, table.names))
    kinds = [kind_of_column([row.cell(n) for row in sample]) for n in range(width)]
    if table.has_header:
        if "pos" in names and kinds[names.index("pos")] == "positions":
            names[names.index("pos")] = "position"
        text = first_of(WORD_NAMES, names, tag) if text is None else text
        if text is None:
            raise ValueError(f"{table.ask_for_column('words')} {describe_columns(table.names)}")
        if tag is None and columns.takes_last:
            tag = _last_tags(sample, names, text)
        tag = first_of(TAG_NAMES, names, text) if tag is None else tag
        sentence = first_of(SENTENCE_NAMES, names, text) if sentence is None else sentence
    elif text is None:
        text = _guess_text(table, sample, kinds, {tag, sentence})
    if text == tag:
        raise ValueError(f"The words of {table.source} are in column {text + 1}, so its tags cannot be.")
    if tag is None and not table.has_header:
        later = [n for n in range(text + 1, width) if n != sentence][:: -1 if columns.takes_last else 1]
        tag = next((n for n in later if _may_be_tags(sample, text, n)), None)
        if columns.text is None and tag is not None:
            _check_not_swapped(table, sample, text, tag)
    elif tag is None and sum(map(bool, names[text + 1 :])) == 1 and sentence != text + 1:
        tag = text + 1
    # Columns before the words tell where sentences start, under any name. Later ones do if nothing else does.
    n_gaps = sum(later.line > earlier.line + 1 for earlier, later in pairwise(sample))
    others = [n for n in range(min(text, width)) if n != tag and kinds[n] in ("ids", "positions")]
    if not others and not n_gaps:
        are_counts = (n for n in range(text + 1, width) if all(row.cell(n).isdecimal() for row in sample))
        others = [n for n in are_counts if n != tag and kinds[n] == "ids" and sample[0].cell(n) in ("0", "1")]
    ids = [n for n in others if kinds[n] == "ids"] if sentence is None else [sentence]
    if columns.sentence is None and (document := first_of(DOCUMENT_NAMES, names, text)) is not None:
        ids = sorted({document, *ids})
    position = next((n for n in others if kinds[n] == "positions"), None)
    # Ids under no known name may be those of documents, in which blank rows part the sentences.
    n_runs = sum(1 for _ in groupby([row.cell(n) for n in ids] for row in sample))
    ends_at_blanks = not ids or (sentence is None and n_runs - 1 <= n_gaps < len(sample) - 1)
    return Places(text, tag, tuple(ids), position, ends_at_blanks)


def _last_tags(sample: list[Row], names: list[str], text: int) -> int | None:
    """The last column that has a name for tags, or tags such as B-NP."""
    has_name = (any(re.fullmatch(pattern, name) for pattern in TAG_NAMES) for name in names)
    has_spans = (any(SPAN_TAG.fullmatch(row.cell(n)) for row in sample) for n in range(len(names)))
    return max(
        (n for n, signs in enumerate(zip(has_name, has_spans, strict=True)) if any(signs) and n != text),
        default=None,
    )


def _guess_text(table: Table, sample: list[Row], kinds: list[str | None], taken: set[int | None]) -> int:
    """The column with sentences; or else the first that has no ids and does not number the rows."""
    free = [n for n in range(len(kinds)) if n not in taken] or [0]
    if long := [n for n in free if has_sentences(sample, n)]:
        if len(long) > 2 or not _are_parallel(sample, long[0], long[-1]):
            raise ValueError(
                f"{table.ask_for_column('words')} It could be {' or '.join(str(n + 1) for n in long)}."
            )
        return long[0]
    # Symbols may be numbers too, so the last two columns are taken for a symbol and its tag.
    last = [row.cell(free[-1]) for row in sample]
    are_tags = all(cell.isupper() or cell.isdecimal() for cell in last) or len(set(last)) <= len(last) / 10
    ends_in_words = not are_tags and len(free) > 1 and any(map(str.isdigit, sample[0].cell(free[-2])))
    return next(n for n in free if not kinds[n] or n in free[-1 if ends_in_words else -2 :])


def kind_of_column(cells: list[str]) -> str | None:
    """Whether it has the "ids" of sentences or documents, the "positions" of words in their sentences, or the
    numbers of the "rows". An id may stand in just the first row of its sentence."""
    filled = list(filter(None, cells))
    runs = [cell for cell, _ in groupby(filled)]
    if not cells[0]:
        return None
    if len(filled) == len(cells) and (kind := kind_of_count(cells)):
        return kind
    is_in_long_runs = 2 * len(runs) <= len(cells) and len(cells) > 5
    if len(set(runs)) < len(runs):  # sentences may be counted anew in each document
        return "ids" if is_in_long_runs and len(set(runs)) > 2 and kind_of_count(runs) else None
    shapes = {re.sub("[0-9]+", "0", cell) for cell in filled}
    are_numbered = all("0" in shape for shape in shapes) and len(shapes) <= max(len(filled) / 4, 1)
    return None if not (are_numbered or is_in_long_runs) else "ids" if len(runs) < len(cells) else "rows"


def kind_of_count(cells: list[str]) -> str | None:
    """Numbers that rise by one are "rows", or "positions" if they start again now and then."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return None
    starts = [later for earlier, later in pairwise(map(int, cells)) if later != earlier + 1]
    return "rows" if not starts else "positions" if 2 * len(starts) < len(cells) and max(starts) < 2 else None


def _may_be_tags(sample: list[Row], text: int, place: int) -> bool:
    """A column of lemmas is not, nor one that is left blank."""
    n_lemmas = sum(row.cell(place)[:2].lower() == row.cell(text)[:2].lower() for row in sample)
    return not 2 * n_lemmas > len(sample) > 2 and any(row.cell(place) not in NO_TAG for row in sample)


def _check_not_swapped(table: Table, sample: list[Row], text: int, tag: int) -> None:
    words, tags = ({row.cell(n) for row in sample} for n in (text, tag))
    has_tags_first = all(word.isupper() for word in words if word.isalpha()) and any(map(str.islower, tags))
    if len(tags) > (1 if has_tags_first and any(map(str.isalpha, words)) else 2) * len(words):
        raise ValueError(
            f"Column {text + 1} of {table.source} has {len(words)} distinct values, and column {tag + 1} has "
            f"{len(tags)}, so either could be the words: {listed(sample[-1].cells)}. Add --text-column "
            f"{text + 1}, or --text-column {tag + 1} --tag-column {text + 1} (text_column= in Python)."
        )


def has_sentences(sample: list[Row], place: int) -> bool:
    filled = [cell for row in sample if (cell := row.cell(place))]
    return 2 * sum(" " in cell or cell.startswith(('["', "['")) for cell in filled) > len(filled)


def _are_parallel(sample: list[Row], text: int, tag: int) -> bool:
    """Whether most cells of one column have an item for each token in the other."""
    rows = (row for row in sample if row.cell(tag))
    lengths = ([len(as_tokens(row.cell(n), f"Line {row.line:,}")) for n in (text, tag)] for row in rows)
    return 2 * sum(1 if first == second else -1 for first, second in lengths) > 0


def with_tags_of_sentences(columns: SentenceColumns, sample: list[Row], places: Places) -> Places:
    """Another column may have one label for the whole sentence, which is no tag."""
    tag = places.tag
    is_kept = tag is not None and (columns.tag is not None or _are_parallel(sample, places.text, tag))
    return Places(places.text, tag if is_kept else None)
