"""What a fitted topic model says of its topics and of new documents."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastgibbs._checks import check_memory
from fastgibbs._estimator import Model
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lda_fold_in import FoldIn
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.documents import (
    distinct_tokens,
    frame_names,
    keep_entries,
    read_documents,
)
from fastgibbs.topics._lda_setup import LDASetup, read_doc_prior


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model[LDASetup]):
    """All answers come from these two attributes, however they were learnt."""

    topic_word_: Floats
    doc_topic_prior_: Floats

    def fit_transform(self, X: Any, y: None = None) -> Floats:
        """The same as `fit(X).transform(X)`. The chain's own estimate is `doc_topic_`."""
        documents = X if frame_names(X) else read_documents(X, min_documents=1)  # X may be a generator
        mixtures: Floats = self.fit(documents).transform(documents)
        return mixtures

    def transform(self, X: Any) -> Floats:
        """Each document's topic mixture, documents x topics. An empty document gets the prior's mean."""
        with Workers(self.n_jobs) as workers:
            return self._fold_in(self._read_new(X), workers).mixtures()

    def transform_tokens(self, X: Any) -> list[Floats]:
        """Each token's topic probabilities: a tokens x topics array for each document.

        Tokens are in the order of `assignments_`. An unseen word gets its document's mixture.
        """
        documents = self._read_new(X)
        n_tokens = (
            len(documents.words) if isinstance(documents, Corpus) else documents.data.sum(dtype=np.int64)
        )
        check_memory(
            8.0 * n_tokens * (self._fit.setup.n_topics + 1),
            f"A table of {n_tokens:,} tokens by {self._fit.setup.n_topics:,} topics",
            "Pass the documents in smaller batches.",
        )
        corpus = documents if isinstance(documents, Corpus) else Corpus.from_counts(documents)
        with Workers(None) as workers:
            fold_in = self._fold_in(documents, workers)
            return [
                fold_in.token_probabilities(document, corpus.words[start:end])
                for document, (start, end) in enumerate(pairwise(corpus.offsets))
            ]

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Each document's main topic."""
        topics: NDArray[np.intp] = np.asarray(self.transform(X)).argmax(axis=1)
        return topics

    def score_samples(self, X: Any) -> Floats:
        """Each document's log-probability, in nats, of a random half of its tokens given the other half.

        The halves depend on the document's content alone. A document with no known word scores 0.
        """
        return self._complete(X)[0]

    def score(self, X: Any, y: None = None) -> float:
        """The sum of `score_samples`. On held-out documents, it can choose `n_components`."""
        return float(self.score_samples(X).sum())

    def perplexity(self, X: Any) -> float:
        """exp(-score / tokens scored). Lower is better; a uniform model has the size of its vocabulary."""
        scores, n_scored = self._complete(X)
        if not n_scored:
            raise ValueError("X has no perplexity, as none of its tokens is a word that training saw.")
        return float(np.exp(-scores.sum() / n_scored))

    def top_words(
        self, n_words: int = 10, *, feature_names: Collection[Any] | None = None
    ) -> list[list[Any]]:
        """Each topic's most probable words, the most probable first.

        After fitting a matrix they are column numbers, unless `feature_names` names the columns, as
        `CountVectorizer.get_feature_names_out()` does.
        """
        check_is_fitted(self)
        return self._fit.setup.columns.top_words(self.topic_word_, n_words, feature_names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.input_tags.categorical = True  # the tag that stands for whole numbers
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._fit.setup.n_topics

    def _read_new(self, X: Any) -> csr_array | Corpus:
        check_is_fitted(self)
        columns, documents = self._fit.setup.columns, read_documents(X)
        if not isinstance(documents, list):
            names = frame_names(X)
            if names and columns.tokens and names != columns.tokens:
                raise ValueError(
                    f"The {len(names)} columns of X are not the model's {columns.count} words in order. "
                    "Pass X.reindex(columns=list(model.vocabulary_), fill_value=0)."
                )
            named = X if names and not columns.tokens else documents
            validate_data(self, named, reset=False, skip_check_array=True)
            return documents
        if distinct_tokens(documents) and columns.names is None:
            raise ValueError(
                f"X holds tokens, but the model was fitted on a matrix and has no vocabulary. Pass counts "
                f"with the same {columns.count} columns, as from the vectorizer's transform."
            )
        return replace(Corpus.from_tokens(documents, columns.index), n_words=columns.count)

    def _fold_in(self, documents: csr_array | Corpus, workers: Workers) -> FoldIn:
        setup = self._fit.setup
        counts = documents.to_counts() if isinstance(documents, Corpus) else documents
        counts = keep_entries(counts, setup.known_words[counts.indices] & (counts.data > 0))
        # These are the user's to change, and the kernels rely on their shapes.
        word_topics = np.ascontiguousarray(np.transpose(self.topic_word_), np.float64)
        if word_topics.shape != (setup.columns.count, setup.n_topics):
            raise ValueError(f"topic_word_ must have shape {(setup.n_topics, setup.columns.count)}.")
        doc_prior = np.broadcast_to(read_doc_prior(self.doc_topic_prior_, setup.n_topics), setup.n_topics)
        return FoldIn(counts, word_topics, doc_prior, workers)

    def _complete(self, X: Any) -> tuple[Floats, int]:
        with Workers(self.n_jobs) as workers:
            return self._fold_in(self._read_new(X), workers).completion_scores()
