"""Lists of tokens, and which of their words carry content."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastgibbs._trees.words import without_last_marks
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequence_input import WholeSequences, read_sequences
from fastgibbs.data.sequences import Sequences, is_listing
from fastgibbs.text.tokenizer import Tokenizer

SAMPLED_LISTS = 2000  # for detecting the language


def read_tokens(X: object) -> Sequences:
    """Each item is a list of tokens, even if it has just one. A number stands for its digits."""
    items = WholeSequences(X) if is_listing(X) and not isinstance(X, PreparedCorpus) else X
    read = read_sequences(items, "Write a token of your own in its place.")
    return Sequences(list(map(str, read.symbols)), read.ids, read.offsets)


def read_words(X: object) -> Sequences:
    """In lower case, and with any punctuation that clings to a word's end as a token of its own. It is for
    the models whose answers do not go by a token's place."""
    tokens = read_tokens(X)
    parts = {word: without_last_marks(word) for word in map(str, tokens.symbols)}
    if any(len(own) > 1 for own in parts.values()):
        tokens = read_tokens(
            [[part for word in own for part in parts[str(word)]] for own in tokens.to_lists()]
        )
    return in_lower_case(tokens)


def in_lower_case(tokens: Sequences) -> Sequences:
    """Its words are sorted. A curly apostrophe becomes a straight one."""
    words, numbers = np.unique(
        np.array([fold(str(word)) for word in tokens.symbols], object), return_inverse=True
    )
    return replace(tokens, symbols=words.tolist(), ids=numbers.astype(np.int32)[tokens.ids])


def fold(word: str) -> str:
    return word.lower().replace("\u2019", "'")


def are_content_words(tokens: Sequences) -> NDArray[np.bool_]:
    """For each word: whether it has a letter, and is no function word of the language that `Tokenizer`
    detects."""
    words, (starts, lengths) = list(map(str, tokens.symbols)), (tokens.offsets[:-1], np.diff(tokens.offsets))
    some = slice(None, None, len(starts) // SAMPLED_LISTS + 1)
    words = [word.partition("'")[0] for word in words]  # so that it's is a function word
    lists = [*tokens.runs(starts[some].copy(), lengths[some].copy()).to_lists(), list(filter(None, words))]
    kept = Tokenizer(min_df=1, max_df=1.0).fit(lists).vocabulary_ if words else {}
    return np.array([word in kept and any(map(str.isalpha, word)) for word in words], bool)


def places_in(known: Iterable[str], words: Iterable[object]) -> NDArray[np.int32]:
    """Each word's place among the known ones, or -1."""
    places: dict[object, int] = {word: place for place, word in enumerate(known)}
    return np.array([places.get(word, -1) for word in words], np.int32)
