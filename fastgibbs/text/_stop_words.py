"""Words that say nothing of a topic."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
import stopwordsiso
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from fastgibbs.text import _words
from fastgibbs.text._function_words import MISPRINTS, MORE_FUNCTION_WORDS, SUBJECT_WORDS, TRADITIONAL
from fastgibbs.text._stream import Stream

# scikit-learn's list has these, which do name things.
_CONTENT = (
    "amount bill bottom cry detail empty fire front full interest mill move part serious system thick thin"
)

_MORE = """
actually ain't anybody aren't came can't come comes couldn't did didn't does doesn't doing don't everybody
gets getting goes going got hadn't hasn't haven't having isn't just know let like ll lot mustn't needn't oh
ok okay quite really said say says shall shan't shouldn't somebody theirs thing things think use used using
ve want wasn't way weren't won't wouldn't yeah yes
"""

ENGLISH = frozenset(ENGLISH_STOP_WORDS.difference(_CONTENT.split()).union(_MORE.split()))

# English titles turn up in any language. Most other English function words mean something in one of them.
_PLAINLY_ENGLISH = ("the", "of", "and", "with")

# These use the list of a close relative. They have none, except Malay, whose own is mostly words of the news.
_RELATIVES = {"bs": "hr", "sr": "hr", "ms": "id"}

# A further language's function word is kept if texts in the main language have over this share of its uses.
MOST_MAIN_SHARE = 0.25

# Where a language has no list, or a shorter one than this, its short and frequent words are stop words too.
# That holds only for running text, which has many distinct words.
SHORTEST_WHOLE_LIST, FEWEST_WORDS = 100, 300
MOST_LETTERS, LEAST_SHARE, FEWEST_TIMES = 3, 0.002, 20

# Spellings that writers mix freely. The lists have only one of each.
_SAME_LETTERS = str.maketrans(
    "\u0623\u0625\u0622\u0649\u06cc\u06a9" "\u0451" "şţ" "άέήίόύώ",
    "\u0627\u0627\u0627\u064a\u064a\u0643" "\u0435" "șț" "αεηιουω",
    "\u200c",
)  # fmt: skip

Listed = Collection[str] | None

_LATIN = regex.compile(r"\p{Latin}")

# Japanese writes its particles and endings in hiragana, and a dictionary cuts them into short pieces.
_JAPANESE_ENDING = regex.compile(r"[\p{Hiragana}ー]{1,2}|[っんゃゅょ]\p{Hiragana}*")


@dataclass(frozen=True)
class StopWords:
    """It holds a word in any case."""

    keys: frozenset[str]
    has_japanese_endings: bool = False

    def __contains__(self, word: object) -> bool:
        if (word := str(word)).isascii():
            return word.lower() in self.keys
        is_ending = self.has_japanese_endings and bool(_JAPANESE_ENDING.fullmatch(word))
        return is_ending or _key(word) in self.keys

    def among(self, words: list[str]) -> NDArray[np.bool_]:
        """Whether it holds each word. Those in ASCII take no step of Python's."""
        held = np.fromiter(map(self.keys.__contains__, map(str.lower, words)), bool, len(words))
        others = _words.places_beyond_ascii(words)
        held[others] = [words[n] in self for n in others]
        return held


def check_stop_words(stop_words: object, extra_stop_words: object) -> None:
    if not (stop_words in ("auto", "english") if isinstance(stop_words, str) else _is_list(stop_words)):
        raise ValueError(
            f"stop_words must be 'auto', 'english', a list of words or None; got {stop_words!r:.80}. To name "
            "the texts' language, use language=."
        )
    if not _is_list(extra_stop_words):
        raise ValueError(f"extra_stop_words must be a list of words or None; got {extra_stop_words!r:.80}.")


def read_stop_words(
    stop_words: Listed, extra: Listed, language: str, stream: Stream, splits_entries: bool
) -> StopWords:
    """`stream` has the texts' words, which tell the function words of a language that has no list."""
    choice, codes = stop_words if isinstance(stop_words, str) else None, language.split("+")
    listed = [*(() if choice or stop_words is None else stop_words), *(() if extra is None else extra)]
    words = _pieces(listed) if splits_entries else (*listed, *" ".join(listed).replace(",", " ").split())
    keys = _keys_of(ENGLISH.union(words) if choice == "english" else frozenset(words), codes[0])
    if choice == "auto":
        main, *others = (_keys_of(_function_words(code, stream), codes[0]) for code in codes)
        keys = main.union(keys, *(other - _used_in_main_language(other, main, stream) for other in others))
    return StopWords(keys, choice == "auto" and "ja" in codes)


@lru_cache(maxsize=16)  # as the discourse segmenter fits a tokenizer to each document
def _keys_of(words: frozenset[str], language: str) -> frozenset[str]:
    spellings = _words.folded(list(map(_words.normalize, words)), language, True)
    return frozenset(map(_key, spellings)) - {_words.BREAK}


def _used_in_main_language(other: frozenset[str], main: frozenset[str], stream: Stream) -> set[str]:
    """Those of another language's function words that the main language uses too, as English does the German
    "war" and "die". A text is in the language of which it has more function words."""
    keys = list(map(_key, stream.names))
    votes, in_main = np.array([(key in main) - (key in other) for key in keys]), np.zeros(len(keys))
    for run in stream.runs():
        counts = run.to_counts()
        in_main += (counts @ votes > 0) @ counts
    return {keys[n] for n in np.flatnonzero(in_main > MOST_MAIN_SHARE * stream.counts)}


def _is_list(words: object) -> bool:
    if isinstance(words, Collection) and not isinstance(words, str):
        return all(isinstance(word, str) for word in words)
    return words is None


def _key(word: str) -> str:
    return word.lower() if word.isascii() else word.casefold().translate(_SAME_LETTERS)


def _pieces(entries: Iterable[str]) -> Iterable[str]:
    """An entry is split as a text is, so that "Don't", "we'll" and "e-mail" stop what they would give."""
    for chunk in _words.normalize(" ".join(entries)).split():
        yield chunk  # which may be a word that the texts teach
        yield from (piece.removeprefix(_words.APOSTROPHE) for _, _, piece in _words.chunk_spans(chunk))


def _function_words(code: str, stream: Stream) -> frozenset[str]:
    if code == "en":
        return ENGLISH
    source = _RELATIVES.get(code, code)
    words = {word.translate(MISPRINTS.get(code, {})) for word in stopwordsiso.stopwords(source)}
    words -= set(SUBJECT_WORDS.get(source, "").split())
    words.update(MORE_FUNCTION_WORDS.get(code, "").split())
    frequent = [word for word, _ in stream.shares(LEAST_SHARE, FEWEST_TIMES)]
    is_latin = 2 * sum(1 for word in words or frequent if _LATIN.match(word)) >= len(words or frequent)
    if len(words) < SHORTEST_WHOLE_LIST and len(stream.names) >= FEWEST_WORDS:
        words.update(word for word in frequent if len(word) <= MOST_LETTERS)
    # In another script, no English function word can name a subject.
    words.update(_PLAINLY_ENGLISH if is_latin else ENGLISH)
    if code == "ar":  # "and" is written as the first letter of the next word
        words |= {f"\u0648{word}" for word in words if len(word) > 2}
    if code == "zh":
        words |= {word.translate(TRADITIONAL) for word in words}
    return frozenset(words)
