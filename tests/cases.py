"""The table of (model, method) pairs that the common suite runs on, and the data that tests share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from fastgibbs import LDA
from tests.reference import lda as lda_reference


def planted_corpus(n_documents, n_words, alpha, beta, length, seed=0):
    """Counts drawn from LDA with a topic for each entry of `alpha`; and the topics and mixtures."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, beta), len(alpha))
    mixtures = rng.dirichlet(alpha, n_documents)
    return rng.multinomial(rng.poisson(length, n_documents), mixtures @ topics), topics, mixtures


def as_tokens(counts):
    """Names that sort as the columns do."""
    return [[f"w{word:04}" for word in np.repeat(np.arange(len(row)), row)] for row in counts]


@cache
def _small_counts():
    counts = planted_corpus(60, 40, [0.3] * 4, 0.2, 30)[0]
    counts[0] += 1  # every word occurs
    return counts


def small_counts():
    return _small_counts().copy()


def small_documents():
    return as_tokens(small_counts())


def recount_lda(model, documents):
    counts = np.zeros((len(documents), len(model.vocabulary_)), int)
    for row, document in zip(counts, documents, strict=True):
        np.add.at(row, [model.vocabulary_[token] for token in document], 1)
    arguments = (
        counts,
        model.assignments_,
        model.n_components,
        model.doc_topic_prior_,
        model.topic_word_prior_,
    )
    doc_topic, topic_word = lda_reference.posterior_means(*arguments)
    return {
        "doc_topic_": doc_topic,
        "topic_word_": topic_word,
        "components_": lda_reference.count_tables(*arguments[:3])[1] + model.topic_word_prior_,
    }, lda_reference.log_joint(*arguments)


@dataclass
class Case:
    model: type
    params: dict[str, Any]
    items: Callable[[], list] = small_documents
    empty_item: Any = field(default_factory=list)
    unseen_item: Any = field(default_factory=lambda: ["never", "seen", "w0003"])
    # From the last state alone: the fitted tables by name, and the objective.
    recount: Callable = recount_lda

    def make(self, **params):
        schedule = {"max_iter": 27, "burn_in": 12, "thin": 2, "n_blocks": 5, "random_state": 0}
        return self.model(**(schedule | self.params | params))

    def fit(self, **params):
        return self.make(**params).fit(self.items())


CASES = {
    "lda": Case(LDA, {"n_components": 5}),
    "lda-fixed-priors": Case(LDA, {"n_components": 20, "prior_update": "fixed"}),
    "lda-sampled-priors": Case(LDA, {"n_components": 5, "prior_update": "sample"}),
    "lda-many-topics": Case(LDA, {"n_components": 460}),
    "lda-seeded": Case(LDA, {"n_components": 4, "seed_words": {0: ["w0001", "w0002"], 3: {"w0007"}}}),
    "lda-annealed": Case(LDA, {"n_components": 3, "temperature": (2, 0.5)}),
}


def fitted(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def assert_same_fit(model, other):
    """Bit for bit."""
    assert "n_iter_" in fitted(model)
    np.testing.assert_equal(fitted(model), fitted(other))
