"""A topic model's results on some documents: what the report, the tables and the command all show."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastgibbs._estimator.hiding import hash_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.storage import scratch_of
from fastgibbs._training.workers import Workers
from fastgibbs.data.columns import read_feature_names
from fastgibbs.data.corpus import Corpus, column_sums, item_runs, row_sums
from fastgibbs.data.documents import fingerprint, read_training_documents, rereadable
from fastgibbs.data.prepared import TOKENS_FOR_ITEM, PreparedCorpus, joined
from fastgibbs.metrics._coherence import score_topics
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics._shared.ranking import Panel, as_cells, best_places

N_TOP_WORDS, N_TYPICAL = 10, 5

# A few tokens are all of one topic by chance, so a document is ranked as if it had this many of others too.
DOUBT_TOKENS = 20
LEAST_TYPICAL = 0.005  # the topic's share of a typical document

Table = dict[str, Any]  # columns by name


def word_names(model: Any, feature_names: Any = None) -> list[str]:
    """Columns without names go by their numbers."""
    columns = model._fit.setup.columns
    names = columns.names if feature_names is None else read_feature_names(feature_names, columns.count)
    return list(map(str, names or range(columns.count)))


class TopicResults:
    def __init__(
        self, model: Any, X: Any, feature_names: Any = None, ids: Iterable[Any] | None = None, **side: object
    ) -> None:
        """`side` has any side data that `transform` would take."""
        if not isinstance(model, TopicModel):
            raise ValueError(f"model must be a fitted topic model, such as LDA; got {model!r:.80}.")
        check_is_fitted(model)
        self.model: TopicModel[Any] = model
        self.words = word_names(model, feature_names)
        self.documents = model._read_new(X := rereadable(X))
        self.counts = model._known_counts(self.documents)
        self.lengths: Floats = row_sums(self.counts)
        self.names = self.model.topic_names_
        self.is_training_data = self._was_trained_on(X)
        self._side = model._read_evidence(len(self.lengths), side)
        ids = X.ids if ids is None and isinstance(X, PreparedCorpus) else ids
        self.ids = self.one_for_each("ids", range(len(self.lengths)) if ids is None else ids)

    def one_for_each(self, name: str, items: Iterable[Any]) -> list[Any]:
        listed = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else []
        if len(listed) != len(self.lengths):
            raise ValueError(f"{name} must list one for each of the {len(self.lengths):,} documents of X.")
        return listed

    @cached_property
    def topics(self) -> Floats:
        """`topic_word_`, without the copy that reading the attribute makes."""
        return self.model._shown_topics()

    @cached_property
    def mixtures(self) -> Floats:
        """The model's own `doc_topic_` for its training documents, and what `transform` gives for any
        others."""
        return self.model._merger().sum(self.trained_mixtures)

    @cached_property
    def trained_mixtures(self) -> Floats:
        """Before any merger."""
        if self.is_training_data:
            return np.asarray(self.model._table("doc_topic_"))
        if not self._side.is_empty:
            with Workers(self.model.n_jobs) as workers:
                return self.model._mixtures_given(self.counts, self._side, workers)
        mixtures: Floats = joined(map(self._from_words, self._runs()), scratch_of(self.counts.data))
        return mixtures

    @cached_property
    def has_evidence(self) -> NDArray[np.bool_]:
        """Whether each document has a word or an embedding. The others' shares are only the prior's."""
        embeddings = self._side.embeddings
        return (self.lengths > 0) | (embeddings is not None and embeddings.any(axis=1))

    @property
    def units(self) -> str:
        """What a topic's size counts. A document with an embedding counts even without a word."""
        return "documents" if "embeddings" in self.model._side_names else "tokens"

    @cached_property
    def shares(self) -> Floats:
        """Each topic's share of the `units`, or the prior's mean if there are none."""
        weights = self.lengths if self.units == "tokens" else self.has_evidence.astype(np.float64)
        sizes = np.einsum("d,dk", weights if weights.any() else weights + 1, self.mixtures)
        shares: Floats = sizes / sizes.sum()
        return shares

    @cached_property
    def top_columns(self) -> NDArray[np.intp]:
        return self.model._top_columns(N_TOP_WORDS)

    @cached_property
    def coherence(self) -> Floats:
        return self._coherence("npmi")

    @cached_property
    def c_v(self) -> Floats:
        return self._coherence("c_v")

    @cached_property
    def frex_words(self) -> list[list[str]]:
        return self.model.frex_words(N_TOP_WORDS, feature_names=self.words)

    def typical_documents(self, topic: int, n_wanted: int) -> list[int]:
        """Those with the most of the topic, the most first. Of documents with nearly the same words, such as
        a reply that quotes all, only the first counts."""
        shares = self.mixtures[:, topic]
        merit = shares * self.lengths / (self.lengths + DOUBT_TOKENS)
        if self.model._fit.setup.has_one_topic:  # many are surely of the topic, and the longest would win
            merit = np.where(shares > 0.5, 1 + shares * self._likeness(topic), shares)
        offsets, chosen = self.counts.indptr, dict[int, set[int]]()
        for document in best_places(merit, 10 * n_wanted).tolist():
            words = set(self.counts.indices[offsets[document] : offsets[document + 1]].tolist())
            is_new = all(len(words & other) < 0.8 * len(words | other) for other in chosen.values())
            if words and is_new and len(chosen) < n_wanted and shares[document] >= LEAST_TYPICAL:
                chosen[document] = words
        return list(chosen)

    def _likeness(self, topic: int) -> Floats:
        """From 0 to 1: the sum of sqrt(p q) over each document's words and the topic's."""
        likeness: Floats = self.counts.sqrt() @ np.sqrt(self.topics[topic])
        return likeness / np.sqrt(np.maximum(self.lengths, 1e-100))

    def _coherence(self, measure: str) -> Floats:
        """Each topic's, or NaN if the documents cannot tell."""
        if self.top_columns.shape[1] < 2 or not column_sums(self.counts)[self.top_columns].any():
            return np.full(len(self.top_columns), np.nan)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # new documents lack some words
            return score_topics(self.top_columns.tolist(), self.documents, measure, "auto", None)

    @cached_property
    def panels(self) -> list[Panel]:
        return self.model._panels()

    def describe(self, topic: int, n_words: int = N_TOP_WORDS) -> str:
        """Its top words, after any name."""
        words = " ".join(self.words[word] for word in self.top_columns[topic, :n_words])
        return f"{self.names[topic]}: {words}" if self.names[topic] else words

    def tokens_of(self, document: int) -> list[str] | None:
        """None where the documents have no word order."""
        if not isinstance(self.documents, Corpus):
            return None
        words = self.documents.words[slice(*self.documents.offsets[document : document + 2])]
        return [self.words[word] for word in words[words >= 0]]

    def topic_table(self) -> Table:
        typical = (self.typical_documents(topic, N_TYPICAL) for topic in range(len(self.names)))
        return {
            "topic": np.arange(len(self.shares)),
            "share": self.shares,
            "coherence": self.coherence,
            "top_words": [" ".join(self.words[word] for word in row) for row in self.top_columns],
            **{panel.column: panel.cells for panel in self.panels},
            "frex_words": list(map(" ".join, self.frex_words)),
            "c_v": self.c_v,
            "typical_documents": as_cells([[self.ids[document] for document in some] for some in typical]),
            "n_documents": np.bincount(self._main_topics()[self.has_evidence], minlength=len(self.names)),
            "name": list(self.names),
        }

    def document_table(self, rows: slice = slice(None)) -> Table:
        """A document without words has None for its main topic, as its shares are only the prior's."""
        mixtures, lengths = self.mixtures[rows], self.lengths[rows].tolist()
        main_topics = np.where(self.has_evidence[rows], mixtures.argmax(axis=1), np.array(None)).tolist()
        headings = [f"topic_{topic}" + f": {name}" * bool(name) for topic, name in enumerate(self.names)]
        main_names = [None if topic is None else self.names[topic] for topic in main_topics]
        return {
            "id": self.ids[rows],
            "main_topic": main_topics,
            **({"main_topic_name": main_names} if any(self.names) else {}),
            **self._predictions(rows),
            **dict(zip(headings, mixtures.T, strict=True)),
            "n_tokens": [int(n) if n == int(n) else n for n in lengths],  # counts may be fractions
        }

    def document_tables(self) -> Iterator[Table]:
        """The table of documents in runs of rows, of which there is at least one."""
        return map(self.document_table, self._runs())

    def _main_topics(self) -> NDArray[np.intp]:
        return np.concatenate([self.mixtures[rows].argmax(axis=1) for rows in self._runs()])

    def _was_trained_on(self, X: object) -> bool:
        """Whether `doc_topic_` describes these very documents."""
        setup = self.model._fit.setup
        if len(self.lengths) != setup.n_documents or not self.lengths.any() or self.model._has_set_tables():
            return False
        is_whole = isinstance(self.documents, Corpus) or not (self.documents.data % 1).any()
        if not is_whole and not setup.inference.takes_fractions:
            return False
        documents = read_training_documents(X, setup.inference.takes_fractions, setup.columns)
        if documents.n_tokens != setup.n_tokens:
            return False
        found = fingerprint(documents.corpus() if setup.inference.reads_tokens else documents.counts())
        return setup.fingerprint in (found, hash_of(found))

    def _predictions(self, rows: slice) -> Table:
        """These come from the words alone, whereas `doc_topic_` has seen the side data too."""
        if type(self.model)._predictions is TopicModel._predictions:
            return {}
        mixtures = (
            self._from_words(rows)
            if self.is_training_data or not self._side.is_empty
            else self.trained_mixtures[rows]
        )
        return self.model._predictions(self.counts[rows], mixtures)

    def _from_words(self, rows: slice) -> Floats:
        with Workers(self.model.n_jobs) as workers:
            return self.model._mixtures(self.counts[rows], workers)

    def _runs(self) -> list[slice]:
        costs = self.counts.indptr + TOKENS_FOR_ITEM * np.arange(len(self.counts.indptr))
        return [slice(*run) for run in item_runs(costs)] or [slice(0)]
