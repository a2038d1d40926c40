"""Splits a raw sentence into words as some treebank does, by what that treebank's vocabulary has."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

_ENDS_IN_MARK = re.compile(r"\w[.,;:!?][\"'\u201d\u2019)]*$")
_INITIALS = re.compile(r"(?:[^\W\d]\.)+")
_DASH = re.compile(r"(--+|\u2014|\.\.\.|\u2026)")
_MARKS = frozenset(".,;:!?")
_SPELLINGS = {"\u2014": "--", "\u2026": "...", "\u201c": "``", "\u201d": "''", "\u2018": "`", "\u2019": "'"}


def is_raw(sentences: Iterable[list[str]], vocabulary: Collection[str]) -> bool:
    """Whether punctuation mostly clings to words, where tokenised text has it apart."""
    n_sentences = n_apart = n_clinging = 0
    for tokens in sentences:
        n_sentences += bool(tokens)
        n_apart += sum(token in _MARKS for token in tokens)
        n_clinging += any(token not in vocabulary and _ENDS_IN_MARK.search(token[-9:]) for token in tokens)
    return n_clinging > n_apart and 2 * n_clinging >= n_sentences


class WordSplitter:
    """A word of the vocabulary stays whole. From any other, punctuation is taken off, and then a clitic that
    the vocabulary has, such as n't or l'."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        self._known = vocabulary
        clitics = sorted(
            (word for word in vocabulary if "'" in word and 2 <= len(word) <= 3), key=len, reverse=True
        )
        self._endings = [word for word in clitics if word[-1].isalpha()]
        self._beginnings = [word for word in clitics if word[0].isalpha() and word[-1] == "'"]

    def split(self, chunks: list[str]) -> list[str]:
        chunks = [part for chunk in chunks for part in _DASH.split(chunk) if part]
        return [
            word for place, chunk in enumerate(chunks, 1) for word in self._words(chunk, place == len(chunks))
        ]

    def _words(self, chunk: str, is_last: bool) -> list[str]:
        if _DASH.fullmatch(chunk):
            return [self._spelt(chunk, "")]
        start, end = 0, len(chunk)
        while end - start > 1 and not self._is_known(chunk, start, end):
            if _is_mark(chunk[start]) and not (chunk[start] in "+-." and chunk[start + 1].isdigit()):
                start += 1
            elif _is_mark(chunk[end - 1]) and (
                is_last or not _INITIALS.fullmatch(chunk, start, min(end, start + 20))
            ):
                end -= 1
            else:
                break
        before, after = (
            [self._spelt(mark, quote) for mark in own]
            for own, quote in ((chunk[:start], "``"), (chunk[end:], "''"))
        )
        return [*before, *self._without_clitic(chunk[start:end]), *after]

    def _is_known(self, chunk: str, start: int, end: int) -> bool:
        return end - start < 100 and chunk[start:end] in self._known

    def _spelt(self, mark: str, as_quote: str) -> str:
        other = as_quote if mark == '"' else _SPELLINGS.get(mark, mark)
        return other if mark not in self._known and other in self._known else mark

    def _without_clitic(self, word: str) -> list[str]:
        if word in self._known:
            return [word]
        plain = word.replace("\u2019", "'")
        for ending in self._endings:
            if len(plain) > len(ending) and plain.lower().endswith(ending.lower()):
                return [plain[: -len(ending)], plain[-len(ending) :]]
        for beginning in self._beginnings:
            if len(plain) > len(beginning) and plain.lower().startswith(beginning.lower()):
                return [plain[: len(beginning)], plain[len(beginning) :]]
        return [word]


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Po", "Ps", "Pe", "Pi", "Pf", "Sc")


def split_words(text: str, vocabulary: Collection[str] = ()) -> list[str]:
    """A sentence's words and punctuation marks, for a tagger, a grammar or a model of meaning.

    Given a model's `vocabulary_`, it splits and spells as that model's training text does: "Mr." stays whole,
    and "doesn't" becomes "does" and "n't", if the vocabulary has those.
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be one string; got {text!r:.60}.")
    return _splitter(frozenset(vocabulary)).split(text.split())


_splitter = lru_cache(1)(WordSplitter)


def has_last_marks(words: Iterable[object]) -> bool:
    return any(_ENDS_IN_MARK.search(str(word)[-9:]) for word in words)


def without_last_marks(token: str) -> list[str]:
    """Parts "good." and "texas?", as `str.split` leaves them, from their marks. Initials keep theirs."""
    return WordSplitter(())._words(token, False) if _ENDS_IN_MARK.search(token[-9:]) else [token]
