"""What a coreference model accepts as X: documents with their mentions, which it puts in the text's order."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import is_integer, refuse_path
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.sequences import is_listing
from fastgibbs.meaning._shared.words import fold
from fastgibbs.meaning.coreference.agreement import DEFINITE, INDEFINITE, agreement

KINDS = ("name", "noun", "pronoun")
NAME, NOUN, PRONOUN, SPEAKER = range(4)  # the last is a pronoun of the first or second person
MOST_WORDS = 12  # of a mention, that are compared

_OPENING, _CLOSING = ("“", "``", "«", "„", "「"), ("”", "''", "»", "」")


class Mention(NamedTuple):
    place: int  # among its document's mentions, as they were given
    sentence: int
    start: int  # in the document
    end: int
    kind: int
    person: int
    types: int  # as agreement.py has them
    quotation: int  # the quotations that have begun so far
    is_quoted: int
    article: int  # 1 if it is definite, and -1 if it is indefinite
    is_after_comma: int
    speaks: int  # the quotation that it comes just after, as in "said he"; or 0
    order: int  # its start; but a speaker comes before the quotation, whose mentions can then link to it
    head: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Mentions:
    rows: list[Mention]
    offsets: NDArray[np.int64]  # (documents + 1)

    @classmethod
    def read(cls, X: object) -> Self:
        refuse_path(X)
        if isinstance(X, Mapping):
            raise ValueError("X is one dict. Pass a list of documents, such as [X].")
        documents = [
            sorted(_mentions_of(own, number), key=lambda row: (row.order, row.start, -row.end))
            for number, own in enumerate(X if is_listing(X) else [None])
        ]
        return cls(
            list(chain.from_iterable(documents)), running_sum(np.array(list(map(len, documents)), np.int64))
        )

    def column(self, name: str) -> NDArray[np.int64]:
        return np.array([getattr(row, name) for row in self.rows], np.int64)

    @property
    def firsts(self) -> NDArray[np.int64]:
        """Each mention's document's first."""
        return np.repeat(self.offsets[:-1], np.diff(self.offsets))

    def in_given_order(self, by_mention: Any) -> list[Any]:
        """A part for each document."""
        ordered = by_mention[np.argsort(self.firsts + self.column("place"))]
        return np.split(ordered, self.offsets[1:-1])[: len(self.offsets) - 1]

    def read_entities(self, y: object) -> NDArray[np.int64]:
        """Each mention's entity in `y`, or -1 in a document that has None there."""
        rows: list[Any] = [list(own) if is_listing(own) else own for own in y] if is_listing(y) else []
        if len(rows) != len(self.offsets) - 1:
            raise ValueError(
                f"y must have the mentions' entities, or None, for each of the {len(self.offsets) - 1:,} "
                "documents."
            )
        entities, numbers = list[int](), dict[str, int]()
        for number, (row, n) in enumerate(zip(rows, np.diff(self.offsets).tolist(), strict=True)):
            if row is not None and (not isinstance(row, list) or len(row) != n):
                raise ValueError(f"y has {row!r:.60} for document {number}, which has {n:,} mentions.")
            entities += (
                [-1] * n if row is None else [numbers.setdefault(str(own), len(numbers)) for own in row]
            )
        return np.asarray(np.take(np.array(entities, np.int64), self.firsts + self.column("place")))

    def signs(self) -> list[tuple[str, str]]:
        """What may tell the type of each name or noun: its head, and how that ends."""
        return [
            ("", "") if row.kind >= PRONOUN else (f"head {row.head}", f"{KINDS[row.kind]} -{row.head[-1:]}")
            for row in self.rows
        ]

    def recurring_signs(self) -> list[str]:
        return sorted(
            sign for sign, count in Counter(chain.from_iterable(self.signs())).items() if sign and count > 1
        )


def _mentions_of(document: Any, number: int) -> Iterator[Mention]:
    if (
        not isinstance(document, Mapping)
        or not is_listing(document.get("sentences"))
        or not is_listing(document.get("mentions"))
    ):
        raise ValueError(
            f"Document {number} of X is {document!r:.60}. Pass a list of dicts with the keys 'sentences' and "
            "'mentions', as fastgibbs.interop.read_corefud gives."
            " A sentence is a list of tokens, such as split_words(text)."
        )
    sentences: list[Any] = [list(own) if is_listing(own) else [None] for own in document["sentences"]]
    if not all(isinstance(token, str) for token in chain.from_iterable(sentences)):
        raise ValueError(
            f"Document {number} of X must have a list of strings for each sentence, such as "
            "split_words(text)."
        )
    tokens = list(map(fold, chain.from_iterable(sentences)))
    starts = [*accumulate(map(len, sentences), initial=0)]
    quotations = list(accumulate(tokens, _after_token, initial=(0, 0)))
    openings = {state[0]: place for place, state in reversed(list(enumerate(quotations)))}
    for place, given in enumerate(document["mentions"]):
        where = f"Mention {place} of document {number}"
        numbers: list[Any] = [
            given.get(name) if isinstance(given, Mapping) else None
            for name in ("sentence", "start", "end", "head")
        ]
        if not all(map(is_integer, numbers)) or given.get("kind") not in KINDS:
            raise ValueError(
                f"{where} is {given!r:.100}. It needs the integers 'sentence', 'start', 'end' and 'head', "
                f"and a 'kind' of {', '.join(map(repr, KINDS))}."
            )
        sentence, start, end, head = map(int, numbers)
        if not (0 <= sentence < len(sentences) and 0 <= start <= head < end <= len(sentences[sentence])):
            raise ValueError(
                f"{where} is outside its sentence, or its head is outside it: {given!r:.100}. Positions "
                "count from 0 in the sentence, and 'end' is the one after it."
            )
        start, end, head = (starts[sentence] + own for own in (start, end, head))
        words = tokens[start : min(end, start + MOST_WORDS)]
        person, types = agreement(given["kind"], tokens[head], words, str(given.get("features", "")))
        article = (words[0] in DEFINITE) - (words[0] in INDEFINITE)
        is_after_comma = start > 0 and tokens[start - 1] in ",("
        n_begun, is_quoted = quotations[start]
        speaks = n_begun * (not is_quoted and any(own for _, own in quotations[max(start - 2, 0) : start]))
        kind = KINDS.index(given["kind"]) + (person < 3 and given["kind"] == "pronoun")
        order = openings[speaks] - 1 if speaks else start
        yield Mention(
            place, sentence, start, end, kind, person, types, n_begun, is_quoted, article, is_after_comma,
            speaks, order, tokens[head], tuple(words),
        )  # fmt: skip


def _after_token(state: tuple[int, int], token: str) -> tuple[int, int]:
    n_begun, is_quoted = state
    if token in _OPENING or (token == '"' and not is_quoted):
        return n_begun + 1, 1
    return (n_begun, 0) if token in _CLOSING or token == '"' else state
