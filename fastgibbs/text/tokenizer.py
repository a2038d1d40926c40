"""The preparation of raw text for a topic model."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, compress, count, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fastgibbs._checks import check_flag, is_auto, warn
from fastgibbs._io.storage import Scratch
from fastgibbs._kernels import numbering
from fastgibbs._reading.ahead import count_threads
from fastgibbs.data.coverage import Coverage
from fastgibbs.data.sequences import Sequences
from fastgibbs.text import _cutting, _languages, _words
from fastgibbs.text._choosing import Dropped, WordFilter
from fastgibbs.text._cutting import Cutting
from fastgibbs.text._documents import Document, Documents
from fastgibbs.text._splitting import ByFunction, Splitter
from fastgibbs.text._stop_words import StopWords, check_stop_words, read_stop_words
from fastgibbs.text._stream import Stream


class Tree(dict[str, Any]):
    """A tokenizer as a model keeps it. The user's function is no entry, and so goes into no file."""

    splitter: Callable[[str], Iterable[str]] | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Tokenizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns texts in any language into lists of tokens, as `fastgibbs topics` does.

    It splits text into words in lower case, by a dictionary where the script has no spaces, and leaves out
    numbers, web and mail addresses. `fit` detects the language, and chooses the words and phrases to keep.

    Parameters
    ----------
    language : str or list of str, default="auto"
        A code or an English name, such as "de" or "German", or several, such as "de+fr". It decides the
        function words. The first also decides the stems, and how capitals are lowered.
    stop_words : "auto", "english", list of str or None, default="auto"
        The words to leave out, in any case. "auto" is the function words of the language.
    extra_stop_words : list of str or None, default=None
        More words to leave out.
    token_pattern : str or None, default=None
        A regular expression whose whole matches are the tokens, such as `r"[#@]?\\w+(-\\w+)*"`.
    splitter : callable or None, default=None
        A function from a text to its tokens. No code is saved, so set it again on a loaded tokenizer.
    lowercase : bool, default=True
    stem : bool, default=False
        Replace each word by its Snowball stem.
    min_length : int, default=2
        The fewest characters in a word. One Han character or Korean syllable is always enough.
    min_df : int or "auto", default="auto"
        The fewest texts that a word must be in. "auto" grows from 1, under 20 texts, to 5 from 2,000.
    max_df : float or "auto", default="auto"
        The largest share of the texts that a word may be in. "auto" is 0.6, unless that would drop over a
        tenth of the words.
    phrases : bool, default=False
        Join up to four words that often stand together, as in `new_york`.
    n_jobs : int or None, default=None
        The number of threads; -1 is one for each core. It never changes the result, and is not saved.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    language_ : str
        The code of the texts' language, such as "de", or those of several, such as "de+fr".
    vocabulary_ : dict
        Each word or phrase that is kept, and its column in a model of the training texts.
    phrases_ : list of str
    dropped_ : list
        For each reason, a named tuple of `reason`, `n_words`, `n_tokens` and `examples`.
    """

    language: str | Collection[str] = "auto"
    stop_words: str | Collection[str] | None = "auto"
    extra_stop_words: Collection[str] | None = None
    token_pattern: str | None = None
    splitter: Callable[[str], Iterable[str]] | None = None
    lowercase: bool = True
    stem: bool = False
    min_length: int = 2
    min_df: int | str = "auto"
    max_df: float | str = "auto"
    phrases: bool = False
    n_jobs: int | None = None
    verbose: bool = False

    language_: str = field(init=False)
    vocabulary_: dict[str, int] = field(init=False)
    phrases_: list[str] = field(init=False)
    dropped_: list[Dropped] = field(init=False)
    _cutting: Cutting = field(init=False)
    _common_words: list[str] = field(init=False)  # those that max_df dropped

    def fit(self, X: Iterable[Document | None], y: Any = None) -> Self:
        """`X` has a string for each document, or a list of its ready tokens. None or NaN is an empty one."""
        self._learn(X, None)
        return self

    def fit_transform(self, X: Iterable[Document | None], y: Any = None) -> list[list[str]]:
        """The same as `fit(X).transform(X)`, in half the time."""
        return self._lists(self._learn(X, None))

    def partial_fit(self, X: Iterable[Document | None], y: Any = None) -> Self:
        """Adds the new words of more texts to `vocabulary_`, after the others, for a model's `partial_fit`.
        They are chosen as `fit` would among these texts. The language, stems and phrases stay."""
        if not hasattr(self, "vocabulary_"):
            return self.fit(X)
        stream = self._apply(X, None)
        stop_words, n_texts = self._stop_words(self._cutting, stream), stream.count_texts_with_words()
        # A new word that is in most of these texts is their subject, and no function word.
        words = WordFilter(self.min_length, self.min_df, 1).choose(stream, n_texts, stop_words).words
        new = sorted(set(words).difference(self.vocabulary_, self._common_words))
        self._show(self._cutting, [*self.vocabulary_, *new])
        return self

    def transform(self, X: Iterable[Document | None]) -> list[list[str]]:
        """Each text's tokens that are in `vocabulary_`, in their order."""
        return self._lists(self._apply(X, None))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The words of `vocabulary_`, in the order of their columns. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([*self.vocabulary_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _sequences(self, X: Any, scratch: Scratch) -> tuple[Sequences, Coverage | None]:
        """It is fitted to `X`. If it has been fitted before, it says instead how much of `X` it knows."""
        if not hasattr(self, "vocabulary_"):
            return self._kept(self._learn(X, scratch)), None
        stream = self._apply(X, scratch)
        stop_words, word_filter = self._stop_words(self._cutting, stream), self._word_filter()
        counts = {
            word: n_tokens
            for word, n_tokens in zip(stream.names, stream.counts.tolist(), strict=True)
            if word in self.vocabulary_ or not (not word or word in stop_words or word_filter.is_short(word))
        }
        return self._kept(stream), Coverage.of(counts, {*self.vocabulary_, *self._common_words})

    def _learn(self, X: Any, scratch: Scratch) -> Stream:
        """Fits the tokenizer, and returns the texts' words, both those that it keeps and the others."""
        word_filter, documents = self._word_filter(), Documents(X, self.verbose)
        cutting, sample = self._first_cutting(documents), _languages.Sample()
        splitter = self._splitter(cutting, documents)
        batches = sample.taken_from(documents) if is_auto(self.language) else documents
        stream = splitter.split(batches, scratch, count_threads(self.n_jobs))
        if is_auto(self.language):
            cutting = replace(cutting, language=_languages.detect(sample.texts, stream))
        stream = cutting.spelt(stream, splitter)
        stop_words, n_texts = self._stop_words(cutting, stream), stream.count_texts_with_words()

        compounds = _cutting.find_compounds(stream, stop_words) if cutting.uses_dictionary else []
        stream = _cutting.with_compounds(stream, set(compounds))
        stems = _languages.learn_stems(stream.names, cutting.main_language, stop_words) if self.stem else {}
        stream = stream.renamed(stems.values()) if self.stem else stream

        def may_be_in_phrase(word: str) -> bool:
            return word not in stop_words and not word_filter.is_short(word)

        fewest = word_filter.min_df(n_texts)
        phrases = _cutting.find_phrases(stream, may_be_in_phrase, fewest) if self.phrases else []
        stream = _cutting.with_phrases(stream, set(phrases))

        words, self.dropped_, self._common_words = word_filter.choose(stream, n_texts, stop_words)
        if self.stem:
            parts = chain.from_iterable(phrase.split(_cutting.JOINER) for phrase in phrases)
            stems = _languages.stems_to_keep(stems, {*words, *parts}, stop_words.keys)
        self._show(replace(cutting, compounds=compounds, stems=stems, phrases=phrases), words)
        return stream

    def _show(self, cutting: Cutting, words: Iterable[str]) -> None:
        self._cutting, self.vocabulary_ = cutting, dict(zip(words, count()))
        self.language_, self.phrases_ = cutting.language, list(cutting.phrases)

    def _first_cutting(self, documents: Documents) -> Cutting:
        """What the parameters and the first documents decide."""
        check_stop_words(self.stop_words, self.extra_stop_words)
        for name in ("lowercase", "stem", "phrases"):
            check_flag(name, getattr(self, name))
        if self.splitter is not None and not callable(self.splitter):
            raise ValueError(
                f"splitter must be a function from a text to its tokens; got {self.splitter!r:.80}."
            )
        ways = {
            "a token_pattern": self.token_pattern is not None,
            "a splitter": self.splitter is not None,
            "lists of tokens in X": documents.are_tokens,
        }
        if len(given := list(compress(ways, ways.values()))) > 1:
            raise ValueError(f"The tokens cannot come from both {' and '.join(given)}. Give only one.")
        cutting = Cutting(
            source="tokens" if documents.are_tokens else "text" if self.splitter is None else "splitter",
            token_pattern=self.token_pattern,
            lowercase=bool(self.lowercase),
            language="en" if is_auto(self.language) else _languages.read_language(self.language),
        )
        return replace(cutting, is_spaced=cutting.has_own_rules and _words.is_already_spaced(documents.first))

    def _word_filter(self) -> WordFilter:
        return WordFilter(self.min_length, self.min_df, self.max_df)

    def _stop_words(self, cutting: Cutting, stream: Stream) -> StopWords:
        lists = self.stop_words, self.extra_stop_words
        return read_stop_words(*lists, cutting.language, stream, cutting.has_own_rules)

    def _splitter(self, cutting: Cutting, documents: Documents) -> Splitter:
        return cutting.splitter_of_texts(self.splitter) if documents.are_texts else ByFunction(list)

    def _apply(self, X: Any, scratch: Scratch) -> Stream:
        """The words of new texts, both those that it keeps and the others."""
        check_is_fitted(self)
        splitter = self._splitter(self._cutting, documents := Documents(X, self.verbose))
        return self._cutting.words(splitter.split(documents, scratch, count_threads(self.n_jobs)), splitter)

    def _kept(self, stream: Stream) -> Sequences:
        """Its symbols are the words that are left, sorted."""
        present = compress(stream.names, stream.counts.tolist())
        words = sorted(filter(self.vocabulary_.__contains__, present))
        numbers = map(dict(zip(words, count())).get, stream.names, repeat(-1))
        corpus = stream.kept(np.fromiter(numbers, np.int32), len(words))
        return Sequences(words, corpus.words, corpus.offsets)

    def _lists(self, stream: Stream) -> list[list[str]]:
        is_kept = np.fromiter(map(self.vocabulary_.__contains__, stream.names), bool, len(stream.names))
        numbers = np.where(is_kept, np.arange(len(is_kept), dtype=np.int32), -1)
        kept = stream.kept(numbers, len(numbers))
        return numbering.to_lists(kept.words, kept.offsets, stream.names)

    def _can_split(self) -> bool:
        return self._cutting.source == "text" or (self._cutting.source == "splitter" and bool(self.splitter))

    def _marked(self, texts: list[str]) -> list[tuple[str, list[_words.Span]]]:
        """Each text, normalised and on one line, and where in it each token of `transform` is."""
        splitter = self._cutting.splitter_of_texts(self.splitter)
        texts = [" ".join(splitter.normalize(text).split()) for text in texts]
        return [
            (text, [span for span in spans if span[2] in self.vocabulary_])
            for text, spans in zip(texts, self._cutting.spans(texts, splitter), strict=True)
        ]

    def _to_tree(self) -> Tree:
        check_is_fitted(self)
        params = {name: value for name, value in self.get_params().items() if name != "n_jobs"}
        tree = Tree(
            params=params | {"verbose": False, "splitter": None},
            words=[*self.vocabulary_],
            dropped=self.dropped_,
            common_words=self._common_words,
            cutting=dict(vars(self._cutting)),
            dictionary=self._digest_of_dictionary(),
        )
        tree.splitter = self.splitter
        return tree

    @classmethod
    def _from_tree(cls, tree: dict[str, Any]) -> Self:
        if "cutting" not in tree:  # file format 1
            tree = tree | {"cutting": {"rules": 1, "phrases": tree["phrases"]}, "common_words": []}
        if not all(isinstance(word, str) and word for word in (*tree["words"], *tree["common_words"])):
            raise ValueError("its tokenizer's words must be strings.")
        tokenizer = cls(**tree["params"] | {"splitter": getattr(tree, "splitter", None)})
        tokenizer._show(Cutting.from_tree(tree["cutting"]), tree["words"])
        tokenizer._common_words = list(tree["common_words"])
        tokenizer.dropped_ = [
            Dropped(str(reason), int(n_words), int(n_tokens), list(map(str, examples)))
            for reason, n_words, n_tokens, examples in tree["dropped"]
        ]
        if tree.get("dictionary") not in (None, tokenizer._digest_of_dictionary()):
            warn(
                "The installed icu4py cuts text without spaces differently from the one that this tokenizer "
                "was fitted with, so new texts will have more unknown words. Install that version to match."
            )
        return tokenizer

    @classmethod
    def _of_words(cls, words: Iterable[str]) -> Self:
        """For a model that came without a tokenizer."""
        tokenizer = cls()
        tokenizer.dropped_, tokenizer._common_words = [], []
        tokenizer._show(Cutting(), filter(None, words))
        return tokenizer

    def _digest_of_dictionary(self) -> str | None:
        return _words.digest_of_dictionary(self.vocabulary_) if self._cutting.uses_dictionary else None
