"""A document as the discourse segmenter reads it: sentences, and the stems that tell their subjects."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any, Self

import numpy as np
from icu4py.breakers import SentenceBreaker
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, is_auto, refuse_path
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.sequences import is_listing
from fastgibbs.text import _languages
from fastgibbs.text.tokenizer import Tokenizer

# Stems that begin alike count as one. That serves the languages without a stemmer, and helps the others too.
STEM_LETTERS = 5
LEAST_ENGLISH_RATIO = 0.6  # of English function words to other words. English prose has about 1

_LINE_IN_PARAGRAPH = re.compile(r"(?<=\S)[ \t]*\r?\n(?![ \t]*(?:\r?\n|[-*•#] |\d+[.)] ))")
_INITIAL_OR_TITLE = re.compile(r"(?<![\w.'’])(?:[A-HJ-Z]|Mrs?|Ms|Dr|Prof|St|vs|Fig|No)\.\s*\Z")  # noqa: RUF001
_UP_TO_A_BREAK = [re.compile(f"(?s).*{end}") for end in (r"\n\s*", r"[,;:]\s+|.*[、，；]", r"\s+")]  # noqa: RUF001


def split_sentences(text: str, max_characters: int = 400) -> list[str]:
    """The sentences of a text in any language, by Unicode's rules. They keep their white space, so they join
    up to the text again.

    A line may end within a sentence, and an empty line ends one. A longer sentence than `max_characters`, as
    in a transcript without punctuation, is cut at the end of a line, or else after a comma, or else at a
    space.
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be one string; got {text!r:.60}.")
    longest = check_integer("max_characters", max_characters, 1)
    flowing = _LINE_IN_PARAGRAPH.sub(
        lambda found: " " * len(found[0]), text.encode(errors="replace").decode()
    )
    starts, last = [0], 0
    for start, end in pairwise(accumulate(map(len, SentenceBreaker(flowing, "en")), initial=0)):
        before = flowing[starts[-1] : start]
        if before.strip() and flowing[start:end].strip() and not _INITIAL_OR_TITLE.search(before[-20:]):
            starts.append(start)
        while end - (last := starts[-1]) > longest:
            first = last + longest // 4
            found = next(
                filter(None, (own.match(text, first, last + longest) for own in _UP_TO_A_BREAK)), None
            )
            starts.append(found.end() if found else last + longest)
    return [text[start:end] for start, end in pairwise([*starts, len(text)]) if start < end]


def read_documents(X: object) -> list[list[str]]:
    refuse_path(X)
    advice = "Pass a list of sentences for each document, such as [fastgibbs.split_sentences(text)]."
    if not is_listing(X):
        raise ValueError(f"X is a {type(X).__name__}, not a list of documents. {advice}")
    documents: list[list[str]] = []
    for number, document in enumerate(X):
        sentences = list(document) if is_listing(document) else [None]
        if not all(isinstance(sentence, str) for sentence in sentences):
            raise ValueError(f"Document {number} of X is {document!r:.60}, not a list of strings. {advice}")
        documents.append(list(map(str, sentences)))
    return documents


@dataclass(frozen=True)
class Document:
    stems: Corpus  # an item for each sentence, with each of its stems once, as repeats in it show no subject
    words: list[list[str]]  # each sentence's, without the function words
    numbers: dict[str, int]  # each word's stem
    places: NDArray[np.int64]  # (sentences + 1) in characters

    @classmethod
    def read(cls, sentences: list[str], params: dict[str, Any]) -> Self:
        """From its own text alone, so that each document may have another language. `params` are those of
        `Tokenizer`."""
        words, language = _content_words(sentences, **params) if sentences else ([], "en")
        stems = distinct = sorted(set(chain.from_iterable(words)))
        with suppress(ValueError):  # a language without a stemmer
            stems = _languages.stems_of(distinct, language.partition("+")[0])
        known: dict[str, int] = {}
        numbers = {
            word: known.setdefault(stem[:STEM_LETTERS], len(known))
            for word, stem in zip(distinct, stems, strict=True)
        }
        rows = [sorted(set(map(numbers.__getitem__, own))) for own in words]
        corpus = Corpus(np.fromiter(chain.from_iterable(rows), np.int32), _offsets(rows), len(known))
        return cls(corpus, words, numbers, _offsets(sentences))

    def __len__(self) -> int:
        return len(self.words)

    def key_words(self, lengths: list[int], n_words: int) -> list[list[str]]:
        """By each stem's term in the segment's divergence from the document, in its commonest form there."""
        totals, results = self.stems.word_counts(), []
        for first, last in pairwise(np.cumsum([0, *lengths]).tolist()):
            stems, counts = np.unique(self.stems.part(first, last).words, return_counts=True)
            gains = counts * (np.log(counts / totals[stems] * len(self.stems.words) / counts.sum()) + 1e-6)
            forms = defaultdict[int, Counter[str]](Counter)
            for word in chain.from_iterable(self.words[first:last]):
                forms[self.numbers[word]][word] += 1
            best = stems[np.argsort(-gains, kind="stable")[:n_words]]
            results.append([forms[stem].most_common(1)[0][0] for stem in best.tolist()])
        return results


def _content_words(
    sentences: list[str], language: str | Collection[str], **lists: Any
) -> tuple[list[list[str]], str]:
    """With the language. English is tried first, as detection takes longer than all else."""
    for tried in ("en", language) if is_auto(language) and is_auto(lists["stop_words"]) else (language,):
        tokenizer = Tokenizer(language=tried, min_df=1, max_df=1.0, **lists)
        words = tokenizer.fit_transform(sentences)
        if sum(
            own.n_tokens for own in tokenizer.dropped_ if own.reason == "stop words"
        ) > LEAST_ENGLISH_RATIO * sum(map(len, words)):
            break
    return words, tokenizer.language_


def _offsets(items: Collection[Collection[object]]) -> NDArray[np.int64]:
    return running_sum(np.fromiter(map(len, items), np.int64, len(items)))
