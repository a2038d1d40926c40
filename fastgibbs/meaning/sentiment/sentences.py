"""Documents as the sentiment model reads them: sentences of content words, of which some are negated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.sequences import Sequences
from fastgibbs.meaning._shared.words import are_content_words, places_in

NEGATED = "not_"  # before a word in the vocabulary
NEGATION_REACH = 3  # tokens, unless punctuation comes first
LONGEST_SENTENCE = 40  # tokens. A longer one, as in text without punctuation, counts as several

NEGATIONS = ("cannot", "hardly", "n't", "neither", "never", "no", "nor", "not", "nothing", "without")

_STOPS = regex.compile(r"\p{Sentence_Terminal}+|;|…")
_MARK = regex.compile(r"[\p{P}--['\"’\-]]+", regex.V1)  # noqa: RUF001


@dataclass(frozen=True)
class Marked:
    """Tokens in lower case. A *form* is 2 x a word's number, plus 1 if it is negated."""

    tokens: Sequences
    forms: NDArray[np.int64]  # (tokens)
    sentences: NDArray[np.int64]  # (tokens) which count through all documents
    are_negations: NDArray[np.bool_]  # (words)

    @classmethod
    def of(cls, tokens: Sequences, negations: Collection[str]) -> Self:
        """A negation with an apostrophe, such as n't, may also end a word."""
        words = list(map(str, tokens.symbols))
        places = np.arange(len(tokens.ids))
        endings = tuple(own for own in negations if "'" in own)
        negates = np.array([word in negations or word.endswith(endings) for word in words], bool)
        is_first = np.zeros(len(places) + 1, bool)
        is_first[tokens.offsets] = True

        def latest(is_so: NDArray[np.bool_]) -> NDArray[np.int64]:
            """For each token, the last such place that is not after it."""
            return np.maximum.accumulate(np.where(is_so[: len(places)], places, -NEGATION_REACH))

        def after(by_word: Collection[object]) -> NDArray[np.bool_]:
            return np.append(False, np.array(list(map(bool, by_word)), bool)[tokens.ids])

        negated_from = latest(after(negates) & ~is_first)
        clause = latest(is_first | after(list(map(_MARK.fullmatch, words))))
        is_negated = (places - negated_from < NEGATION_REACH) & (negated_from >= clause)
        starts = (
            places - latest(is_first | after(list(map(_STOPS.fullmatch, words))))
        ) % LONGEST_SENTENCE == 0
        return cls(tokens, 2 * tokens.ids.astype(np.int64) + is_negated, starts.cumsum(), negates)

    def names(self) -> list[str]:
        """Of the forms."""
        return [f"{start}{word}" for word in self.tokens.symbols for start in ("", NEGATED)]

    def vocabulary(self, lexicon: Collection[str], least_count: int) -> list[str]:
        """The lexicon's words, and the content words that are frequent enough."""
        counts = np.bincount(self.forms, minlength=2 * len(self.are_negations)).reshape(-1, 2)
        is_listed = np.array([own in lexicon for own in self.tokens.symbols], bool)
        is_kept = are_content_words(self.tokens)[:, None] & (counts >= least_count) | is_listed[:, None] & (
            counts > 0
        )
        return sorted(
            {
                name
                for name, is_so in zip(
                    self.names(), (is_kept & ~self.are_negations[:, None]).ravel(), strict=True
                )
                if is_so
            }
        )


@dataclass(frozen=True)
class Reviews:
    sentences: Corpus  # those that have a word of the vocabulary or of the lexicon
    leanings: Floats  # (sentences, labels) what the lexicon says for each
    owners: NDArray[np.intp]  # (sentences) their documents
    n_documents: int

    @classmethod
    def of(cls, marked: Marked, vocabulary: list[str], lexicon: Mapping[str, int]) -> Self:
        """A word of the lexicon speaks for its label; or if it is negated, against it. The words of a longer
        list are rarer, and weigh more. That also makes up for the kind words that unhappy people use."""
        weights = np.sqrt(np.bincount(list(lexicon.values())))
        weights = (weights / weights.mean()).clip(0.5, 1.5)
        labels = np.array([lexicon.get(str(word), -1) for word in marked.tokens.symbols], np.intp)
        labels = np.where(marked.are_negations, -1, labels)[marked.tokens.ids]
        words = places_in(vocabulary, marked.names())[marked.forms]
        used = np.flatnonzero((words >= 0) | (labels >= 0))
        _, firsts, sentences = np.unique(marked.sentences[used], return_index=True, return_inverse=True)
        leanings = np.zeros((len(firsts), len(weights) + 1))
        np.add.at(
            leanings,
            (sentences, labels[used]),
            np.where(marked.forms[used] % 2, -weights.mean(), np.append(weights, [0])[labels[used]]),
        )
        offsets = running_sum(np.bincount(sentences[words[used] >= 0], minlength=len(firsts)))
        owners = np.searchsorted(marked.tokens.offsets, used[firsts], "right") - 1
        return cls(
            Corpus(words[words >= 0], offsets, len(vocabulary)),
            leanings[:, :-1],
            owners,
            len(marked.tokens.offsets) - 1,
        )

    @cached_property
    def counts(self) -> "csr_array[np.float64]":
        """Sentences x words."""
        counts: csr_array[np.float64] = self.sentences.to_counts().astype(np.float64)
        return counts

    def sum_by_document(self, by_sentence: Floats) -> Floats:
        sums = np.zeros((self.n_documents, *by_sentence.shape[1:]))
        if len(firsts := np.flatnonzero(np.diff(self.owners, prepend=-1))):
            sums[self.owners[firsts]] = np.add.reduceat(by_sentence, firsts)
        return sums
