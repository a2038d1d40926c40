"""The preparation of raw text for a topic model."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, compress, count, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from fastgibbs._checks import check_flag, check_integer, check_number, integer_or_auto, is_auto
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.text import _words
from fastgibbs.text._phrases import JOINER, N_ROUNDS, Stream
from fastgibbs.text._stop_words import read_stop_words

# From these many texts, "auto" asks a word to be in 2, 3, 4 and 5 of them.
TEXTS_FOR_MIN_DF = (20, 200, 1000, 2000)
AUTO_MAX_DF = 0.6
# Where more of the words than this are common, the texts are few or long, and "auto" keeps them all.
MOST_COMMON_SHARE = 0.1

N_EXAMPLES = 5


class Dropped(NamedTuple):
    reason: str
    n_words: int
    n_tokens: int
    examples: list[str]  # the most frequent


class Tokenizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns texts into lists of tokens, as `fastgibbs topics` does.

    It splits Unicode text into words in lower case, and leaves out numbers, web and mail addresses. Chinese
    without spaces gives pairs of characters. `fit` chooses the words and phrases to keep.

    Parameters
    ----------
    stop_words : "english", list of str or None, default="english"
    min_length : int, default=2
        The fewest characters in a word. One Han character is always enough.
    min_df : int or "auto", default="auto"
        The fewest texts that a word must be in. "auto" grows from 1, under 20 texts, to 5 from 2,000.
    max_df : float or "auto", default="auto"
        The largest share of the texts that a word may be in. "auto" is 0.6, unless that would drop over a
        tenth of the words.
    phrases : bool, default=False
        Join up to four words that often stand together, as in `new_york`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    vocabulary_ : dict
        Each word or phrase that is kept, and its column in a model of the training texts.
    phrases_ : list of str
    dropped_ : list
        For each reason, a named tuple of `reason`, `n_words`, `n_tokens` and `examples`.
    """

    vocabulary_: dict[str, int]
    phrases_: list[str]
    dropped_: list[Dropped]

    def __init__(
        self,
        *,
        stop_words: str | Collection[str] | None = "english",
        min_length: int = 2,
        min_df: int | str = "auto",
        max_df: float | str = "auto",
        phrases: bool = False,
        verbose: bool = False,
    ) -> None:
        self.stop_words = stop_words
        self.min_length = min_length
        self.min_df = min_df
        self.max_df = max_df
        self.phrases = phrases
        self.verbose = verbose

    def fit(self, X: Iterable[str | None], y: Any = None) -> Self:
        """`X` has a string for each document; None or NaN is an empty one."""
        self._learn(X)
        return self

    def fit_transform(self, X: Iterable[str | None], y: Any = None) -> list[list[str]]:
        """The same as `fit(X).transform(X)`, in half the time."""
        return self._kept_tokens(*self._learn(X))

    def transform(self, X: Iterable[str | None]) -> list[list[str]]:
        """Each text's tokens that are in `vocabulary_`, in their order."""
        check_is_fitted(self)
        stream, offsets = self._split(X)
        return self._kept_tokens(*self._with_phrases(stream, offsets))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _learn(self, X: Any) -> tuple[Stream, NDArray[np.int64]]:
        stop_words, min_length = (
            read_stop_words(self.stop_words),
            check_integer("min_length", self.min_length, 1),
        )
        max_df = AUTO_MAX_DF if is_auto(self.max_df) else check_number("max_df", self.max_df, 0, 1, "'auto'")
        check_flag("phrases", self.phrases)
        stream, offsets = self._split(X)
        n_texts = int(np.count_nonzero(np.diff(running_sum(stream.ids > 0)[offsets])))
        min_df = integer_or_auto("min_df", self.min_df, 1 + sum(n_texts >= n for n in TEXTS_FOR_MIN_DF), 1)

        def unwanted(names: list[str]) -> dict[str, NDArray[np.bool_]]:
            is_short = [len(name) < min_length and not (name and _words.is_han(name)) for name in names]
            return {
                "stop words": np.array([name in stop_words for name in names]),
                f"words of fewer than {min_length} letters": np.array(is_short),
            }

        phrases, joined = set[str](), stream
        for _ in range(N_ROUNDS if self.phrases else 0):
            phrases.update(joined.find_phrases(~np.any([*unwanted(joined.names).values()], axis=0), min_df))
            joined = joined.joined(phrases)
        stream, offsets = self._with_phrases(stream, offsets, phrases)

        matrix = Corpus(stream.ids, offsets, len(stream.names)).to_counts()
        totals, n_holding = matrix.sum(axis=0), np.bincount(matrix.indices, minlength=len(stream.names))
        reasons = unwanted(stream.names) | {
            f"rare words, in fewer than {min_df} documents": n_holding < min_df
        }
        is_wanted, is_common = ~np.any([*reasons.values()], axis=0), n_holding > max_df * n_texts
        if not is_auto(self.max_df) or (is_common & is_wanted).sum() <= MOST_COMMON_SHARE * is_wanted.sum():
            reasons[f"common words, in over {max_df:.0%} of the documents"] = is_common

        is_kept, self.dropped_ = totals > 0, []
        is_kept[0] = False
        for reason, applies in reasons.items():
            if (words := np.flatnonzero(is_kept & applies)).size:
                examples = [
                    stream.names[n] for n in words[np.argsort(-totals[words], kind="stable")[:N_EXAMPLES]]
                ]
                self.dropped_.append(Dropped(reason, len(words), int(totals[words].sum()), examples))
                is_kept[words] = False
        self.vocabulary_ = dict(zip(sorted(compress(stream.names, is_kept)), count()))
        self.phrases_ = sorted(phrases)
        return stream, offsets

    def _split(self, X: Any) -> tuple[Stream, NDArray[np.int64]]:
        numbering = _Numbering()
        by_text = [
            np.fromiter(chain.from_iterable(map(numbering.__getitem__, [*text.split(), "."])), np.int32)
            for text in map(_words.normalize, tqdm(check_texts(X), "Tokenizer", disable=not self.verbose))
        ]
        offsets = running_sum(np.fromiter(map(len, by_text), np.int64))
        return Stream(list(numbering.words), np.concatenate([np.empty(0, np.int32), *by_text])), offsets

    def _with_phrases(
        self, stream: Stream, offsets: NDArray[np.int64], phrases: set[str] | None = None
    ) -> tuple[Stream, NDArray[np.int64]]:
        phrases = set(self.phrases_) if phrases is None else phrases
        for _ in range(N_ROUNDS):
            stream = stream.joined(phrases)
        return stream, offsets if stream.places is None else np.searchsorted(stream.places, offsets)

    def _kept_tokens(self, stream: Stream, offsets: NDArray[np.int64]) -> list[list[str]]:
        is_kept = np.array([name in self.vocabulary_ for name in stream.names])[stream.ids]
        tokens = np.array(stream.names, object)[stream.ids[is_kept]].tolist()
        return [tokens[start:end] for start, end in pairwise(running_sum(is_kept)[offsets].tolist())]

    def _spans(self, texts: list[str]) -> list[list[_words.Span]]:
        """Where each token of `transform` is in those normalised texts."""
        by_text = [[*_words.spans(text), (0, 0, _words.BREAK)] for text in texts]
        spans, numbering = list(chain.from_iterable(by_text)), _Numbering()
        ids = np.array([numbering.of(word) for _, _, word in spans], np.int32)
        offsets = running_sum(np.fromiter(map(len, by_text), np.int64))
        stream, offsets = self._with_phrases(Stream(list(numbering.words), ids), offsets)
        firsts = range(len(spans)) if stream.places is None else stream.places.tolist()
        names = [stream.names[n] for n in stream.ids.tolist()]
        found = [
            (spans[first][0], spans[first + name.count(JOINER)][1], name)
            for first, name in zip(firsts, names, strict=True)
        ]
        return [[s for s in found[start:end] if s[2] in self.vocabulary_] for start, end in pairwise(offsets)]

    def _to_tree(self) -> dict[str, Any]:
        check_is_fitted(self)
        params = self.get_params() | {"verbose": False}
        return {
            "params": params,
            "words": [*self.vocabulary_],
            "phrases": self.phrases_,
            "dropped": self.dropped_,
        }

    @classmethod
    def _from_tree(cls, tree: dict[str, Any]) -> Self:
        if not all(isinstance(word, str) and word for word in (*tree["words"], *tree["phrases"])):
            raise ValueError("its tokenizer's words must be strings.")
        tokenizer = cls(**tree["params"])
        tokenizer.vocabulary_, tokenizer.phrases_ = dict(zip(tree["words"], count())), list(tree["phrases"])
        tokenizer.dropped_ = [
            Dropped(str(reason), int(n_words), int(n_tokens), list(map(str, examples)))
            for reason, n_words, n_tokens, examples in tree["dropped"]
        ]
        return tokenizer

    @classmethod
    def _of_words(cls, words: Iterable[str]) -> Self:
        """For a model that came without a tokenizer."""
        return cls._from_tree(
            {"params": {}, "words": list(filter(None, words)), "phrases": [], "dropped": []}
        )


class _Numbering(dict[str, tuple[int, ...]]):
    """From each run without white space to its words' numbers. Few runs are new, so few are split."""

    def __init__(self) -> None:
        self.words = {_words.BREAK: 0}

    def of(self, word: str) -> int:
        return self.words.setdefault(word, len(self.words))

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        self[chunk] = numbers = tuple(self.of(word) for _, _, word in _words.chunk_spans(chunk))
        return numbers


def check_texts(X: Any) -> list[str]:
    if isinstance(X, str | bytes | Mapping) or hasattr(X, "columns") or not isinstance(X, Iterable):
        raise ValueError(f"X must be a list of texts, or one column of a table; got a {type(X).__name__}.")
    texts = list(X)
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            if str(text) not in ("None", "nan", "<NA>"):
                raise ValueError(f"Document {number} of X is a {type(text).__name__}, not a string of text.")
            texts[number] = ""
    return texts
