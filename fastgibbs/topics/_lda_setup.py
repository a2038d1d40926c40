"""What LDA's first fit fixes about its corpus and priors, and how a chain reads as fitted attributes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, check_stored
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._inference.lda_collapsed import MAX_TOPICS, scalings
from fastgibbs._training.run import Chain, shallow_dict
from fastgibbs.data.columns import Columns


def read_doc_prior(prior: Any, n_topics: int) -> Floats:
    return read_prior("doc_topic_prior", prior, (n_topics,), "one entry for each topic")


def read_word_prior(prior: Any, n_topics: int, n_words: int) -> Floats:
    axes = f"topics by words. One prior for each topic has shape ({n_topics}, 1)"
    return read_prior("topic_word_prior", prior, (n_topics, n_words), axes)


@dataclass(frozen=True, eq=False)
class LDASetup:
    n_topics: int
    n_documents: int
    n_tokens: int
    columns: Columns
    fingerprint: str
    doc_prior: Floats  # as given; a chain holds the scales that it has learnt
    word_prior: Floats
    known_words: NDArray[np.bool_]  # (words) those that new documents do not skip

    def to_tree(self) -> dict[str, Any]:
        return shallow_dict(self) | {"columns": shallow_dict(self.columns)}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        columns = Columns(**tree["columns"])
        n_topics = check_integer("n_topics", tree["n_topics"], 1, MAX_TOPICS)
        n_words = check_integer("the number of words", columns.count, 1)
        return cls(
            n_topics,
            check_integer("n_documents", tree["n_documents"], 1),
            check_integer("n_tokens", tree["n_tokens"], 1, 2**63 - 1),
            columns,
            str(tree["fingerprint"]),
            read_doc_prior(tree["doc_prior"], n_topics),
            read_word_prior(tree["word_prior"], n_topics, n_words),
            check_stored("known_words", tree["known_words"], np.bool_, (n_words,), 0, 1),
        )

    def check_chain(self, chain: Chain) -> None:
        state, means, n_topics = chain.state, chain.estimates, self.n_topics
        check_stored("assignments_", state["assignments"], np.int32, (self.n_tokens,), 0, n_topics - 1)
        almost_one = 1 + 1e-6
        check_stored(
            "doc_topic_", means["doc_topic"], np.float64, (self.n_documents, n_topics), 0, almost_one
        )
        check_stored(
            "topic_word_", means["word_topic"], np.float64, (self.columns.count, n_topics), 0, almost_one
        )
        check_stored("the topics' sizes", means["topic_sizes"], np.float64, (n_topics,), 0, 1e100)
        docs, words = scalings(self.doc_prior, self.word_prior, n_topics)
        for name, scaling in (("doc_scales", docs), ("word_scales", words)):
            check_stored(name, state[name], np.float64, scaling.rates.shape, scaling.lowest, scaling.highest)

    def check_same_corpus(
        self, columns: Columns, n_documents: int, n_tokens: int, fingerprint: str, job: str
    ) -> None:
        same_names = not (self.columns.names and columns.names) or self.columns.names == columns.names
        ours = (self.columns.count, self.n_documents, self.n_tokens, self.fingerprint)
        if not same_names or ours != (columns.count, n_documents, n_tokens, fingerprint):
            raise ValueError(
                f"{job} needs the same data that the model was fitted on, in the same order, and X is "
                f"different. The model had {self.n_documents:,} documents, {self.columns.count:,} words and "
                f"{self.n_tokens:,} tokens; X has {n_documents:,}, {columns.count:,} and {n_tokens:,}."
            )

    def check_resumable(self, wanted: Self) -> list[str]:
        self.check_same_corpus(
            wanted.columns, wanted.n_documents, wanted.n_tokens, wanted.fingerprint, "warm_start"
        )
        if wanted.n_topics != self.n_topics:
            raise ValueError(
                f"warm_start cannot change n_components from {self.n_topics} to {wanted.n_topics}. "
                "Set warm_start=False to start again."
            )
        differs = {
            "doc_topic_prior": not np.array_equal(self.doc_prior, wanted.doc_prior),
            "topic_word_prior and seed_words": not np.array_equal(self.word_prior, wanted.word_prior),
        }
        return [name for name, is_different in differs.items() if is_different]

    def attributes(self, chain: Chain) -> dict[str, Any]:
        word_prior = self.word_prior * chain.state["word_scales"][0]
        attributes = {
            "topic_word_": chain.estimates["word_topic"].T,
            "doc_topic_": chain.estimates["doc_topic"],
            "assignments_": chain.state["assignments"],
            "doc_topic_prior_": np.broadcast_to(self.doc_prior, self.n_topics) * chain.state["doc_scales"],
            "topic_word_prior_": word_prior if word_prior.ndim else float(word_prior),
            "vocabulary_": dict(self.columns.index) if self.columns.tokens else None,
            "n_features_in_": self.columns.count,
        }
        if self.columns.frame_names:
            attributes["feature_names_in_"] = np.array(self.columns.frame_names, dtype=object)
        return attributes
