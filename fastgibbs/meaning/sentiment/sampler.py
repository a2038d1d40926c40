"""The sentiment model's tables, its exact uncollapsed sampler, and what its first fit fixes.

The tables of words have a row for each subject; then for each label; then for each label and subject. A
token's *role*, 0 to 2, says from which of the three it comes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from fastgibbs._checks import check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats
from fastgibbs._training.run import Arrays, Chain, average
from fastgibbs._training.schedule import Step
from fastgibbs.grammar._shared.base import check_words
from fastgibbs.meaning.sentiment.sentences import NEGATED, Reviews

MOST_SUBJECTS, MOST_LABELS = 500, 20
ROLES = np.array([0.7, 0.15, 0.15])  # their probabilities
AGREEMENT = 0.6  # the chance that a sentence takes its document's label, and does not draw one evenly
LISTED_IN_SUBJECT = 0.001  # the prior of a word of the lexicon there, as a share of the usual one


def draw(weights: Floats, random: np.random.Generator) -> NDArray[np.int32]:
    """A column for each row."""
    sums = weights.cumsum(axis=1)
    return np.asarray((sums[:, :-1] < random.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1), np.int32)


def normalized(weights: Floats) -> Floats:
    weights = np.maximum(weights, 1e-100)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class Evidence:
    """What some tables of words say of each sentence's label and subject."""

    def __init__(
        self, setup: "SentimentSetup", reviews: Reviews, tables: Floats, temperature: float = 1.0
    ) -> None:
        self._reviews, n_labels = reviews, len(setup.labels)
        self._of_sentence = AGREEMENT * np.eye(n_labels) + (1 - AGREEMENT) / n_labels
        mixed = (ROLES[:, None, None] * tables[setup.rows]).sum(axis=0)
        logs = (reviews.counts @ np.log(mixed.T.copy()) / temperature).reshape(
            -1, n_labels, setup.n_subjects
        ) + setup.lexicon_weight * reviews.leanings[:, :, None]
        self.peaks = logs.max(axis=(1, 2), initial=-np.inf)
        self._weights = np.exp(logs - self.peaks[:, None, None])

    def given(self, subjects: Floats) -> tuple[Floats, Floats, Floats]:
        """With each document's shares of the subjects. Returns sentences x labels x subjects of weights;
        their sums under each label of the document; and documents x labels of the log of those."""
        weights = self._weights * subjects[self._reviews.owners, None]
        sums = (weights.sum(axis=2)[:, None] * self._of_sentence).sum(axis=2)
        return weights, sums, self._reviews.sum_by_document(np.log(sums))

    def posteriors(self, weights: Floats, sums: Floats, labels: Floats) -> Floats:
        """Sentences x labels x subjects, given each document's distribution over labels."""
        return np.asarray(
            weights
            * ((labels[self._reviews.owners] / sums)[:, None] * self._of_sentence).sum(axis=2)[:, :, None]
        )


class SentimentSampler(ArrayMethod):
    """Its state has each sentence's label x subjects + subject, each token's role and each document's
    label."""

    def __init__(self, job: Job["SentimentSetup", Reviews]) -> None:
        self._setup, self._reviews, self._words = job.setup, job.data, job.data.sentences.words

    def init(self, step: Step) -> Arrays:
        random, reviews = np.random.default_rng(step.key("start")), self._reviews
        of_documents = reviews.sum_by_document(reviews.leanings) + 0.1 * random.random(
            (reviews.n_documents, len(self._setup.labels))
        )
        labels = (of_documents[reviews.owners] / 10 + reviews.leanings).argmax(axis=1)
        cells = labels * self._setup.n_subjects + random.integers(self._setup.n_subjects, size=len(labels))
        roles = draw(np.tile(ROLES, (len(self._words), 1)), random)
        return {
            "assignments": cells.astype(np.int32),
            "roles": roles,
            "labels": of_documents.argmax(axis=1).astype(np.int32),
        }

    def step(self, state: Arrays, step: Step) -> None:
        random = np.random.default_rng(step.key("sentiment"))
        setup = self._setup
        words, subjects = self._counts(state)
        tables, shares = (
            normalized(random.gamma(own)) for own in (words + setup.priors, subjects + setup.subject_prior)
        )
        evidence = Evidence(setup, self._reviews, tables, step.temperature)
        weights, sums, logs = evidence.given(shares)
        state["labels"] = draw(np.exp(logs - logs.max(axis=1, keepdims=True)), random)
        posteriors = evidence.posteriors(weights, sums, np.eye(len(setup.labels))[state["labels"]])
        state["assignments"] = draw(posteriors.reshape(len(weights), -1), random)
        rows = setup.rows.T[np.repeat(state["assignments"], self._reviews.sentences.lengths)]
        state["roles"] = draw(ROLES * tables[rows, self._words[:, None]], random)

    def objective(self, state: Arrays) -> dict[str, float]:
        """The log of the state's weight, but for a constant."""
        (words, subjects), setup, reviews = self._counts(state), self._setup, self._reviews
        total, labels = np.log(ROLES)[state["roles"]].sum(), state["assignments"] // setup.n_subjects
        for counts, priors in (
            (words, setup.priors),
            (subjects, np.full(subjects.shape, setup.subject_prior)),
        ):
            total += (gammaln((counts + priors)[counts > 0]) - gammaln(priors[counts > 0])).sum()
            total -= (gammaln((counts + priors).sum(axis=1)) - gammaln(priors.sum(axis=1))).sum()
        total += np.log(
            AGREEMENT * (labels == state["labels"][reviews.owners]) + (1 - AGREEMENT) / len(setup.labels)
        ).sum()
        return {
            "objective": float(
                total + setup.lexicon_weight * reviews.leanings[np.arange(len(labels)), labels].sum()
            )
        }

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        average(means, "words", self._counts(state)[0], weight)
        cells = np.repeat(state["assignments"], self._reviews.sentences.lengths)
        shape = (self._setup.rows.shape[1], len(self._setup.words))
        average(
            means,
            "opinions",
            np.bincount(
                np.ravel_multi_index((cells, self._words), shape), minlength=shape[0] * shape[1]
            ).reshape(shape),
            weight,
        )
        average(
            means, "sentences", np.bincount(state["assignments"], minlength=self._setup.rows.shape[1]), weight
        )
        average(means, "labels", np.eye(len(self._setup.labels))[state["labels"]], weight)

    def _counts(self, state: Arrays) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Rows x words, and documents x subjects."""
        setup, reviews, cells = self._setup, self._reviews, state["assignments"]
        rows, n = setup.rows[state["roles"], np.repeat(cells, reviews.sentences.lengths)], setup.n_subjects
        words = np.bincount(rows * len(setup.words) + self._words, minlength=setup.priors.size).reshape(
            setup.priors.shape
        )
        return words, np.bincount(reviews.owners * n + cells % n, minlength=reviews.n_documents * n).reshape(
            -1, n
        )


@dataclass(frozen=True, eq=False)
class SentimentSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "uncollapsed": Inference.named(
            "uncollapsed",
            SentimentSampler,
            max_iter=300,
            prior_update="fixed",
            prior_updates=("fixed",),
            distributes="never",
        )
    }
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {"fingerprint": ("assignments", "roles")}

    n_subjects: int
    subject_prior: float
    word_prior: float
    lexicon_weight: float
    labels: list[str | int]
    lexicon_words: list[str]
    lexicon_labels: NDArray[np.int32]
    negations: list[str]
    words: list[str]
    sizes: NDArray[np.int64]  # the documents, sentences and tokens
    fingerprint: str

    def __post_init__(self) -> None:
        check_integer("n_components", self.n_subjects, 1, MOST_SUBJECTS)
        check_number("doc_topic_prior", self.subject_prior, SMALLEST_PRIOR, LARGEST_PRIOR)
        check_number("topic_word_prior", self.word_prior, SMALLEST_PRIOR, LARGEST_PRIOR)
        check_number("lexicon_weight", self.lexicon_weight, 0, 20)
        check_integer("The number of the lexicon's labels", len(self.labels), 2, MOST_LABELS)
        for name in ("lexicon_words", "negations", "words"):
            check_words(getattr(self, name), name)
        check_stored(
            "the lexicon", self.lexicon_labels, np.int32, (len(self.lexicon_words),), 0, len(self.labels) - 1
        )
        check_stored("the sizes", self.sizes, np.int64, (3,), 1, 2**62)

    @cached_property
    def lexicon(self) -> dict[str, int]:
        return dict(zip(self.lexicon_words, self.lexicon_labels.tolist(), strict=True))

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """(roles, labels x subjects) in the tables of words."""
        n, cells = self.n_subjects, np.arange(len(self.labels) * self.n_subjects)
        return np.stack([cells % n, n + cells // n, n + len(self.labels) + cells])

    @cached_property
    def priors(self) -> Floats:
        """Of the tables of words. Opinions are kept out of the subjects' own rows."""
        priors = np.full((self.rows.max() + 1, len(self.words)), float(self.word_prior))
        priors[: self.n_subjects, [word.removeprefix(NEGATED) in self.lexicon for word in self.words]] *= (
            LISTED_IN_SUBJECT
        )
        return priors

    def identity(self) -> Identity:
        return Identity(
            dict(zip(("documents", "sentences", "tokens"), self.sizes.tolist(), strict=True)),
            (self.fingerprint, self.words),
        )

    def fixed_params(self) -> dict[str, object]:
        return {
            "n_components": self.n_subjects,
            "lexicon": [self.labels, self.lexicon],
            "negations": self.negations,
        }

    def kept_params(self) -> dict[str, object]:
        return {
            "doc_topic_prior": self.subject_prior,
            "topic_word_prior": self.word_prior,
            "lexicon_weight": self.lexicon_weight,
        }

    def check_chain(self, chain: Chain) -> None:
        n_cells, n_labels = self.rows.shape[1], len(self.labels)
        for name, size, n_values in zip(
            ("labels", "assignments", "roles"), self.sizes.tolist(), (n_labels, n_cells, 3), strict=True
        ):
            check_stored(f"the {name}", chain.state[name], np.int32, (size,), 0, n_values - 1)
        for name, shape in {
            "words": (n_cells + n_labels + self.n_subjects, len(self.words)),
            "opinions": (n_cells, len(self.words)),
            "sentences": (n_cells,),
            "labels": (self.sizes[0], n_labels),
        }.items():
            check_stored(f"the mean {name}", chain.estimates[name], np.float64, shape, 0, 2**40)

    def attributes(self, chain: Chain) -> dict[str, object]:
        tables, n = normalized(chain.estimates["words"] + self.priors), self.n_subjects
        return {
            "classes_": np.array(self.labels),
            "vocabulary_": {word: number for number, word in enumerate(self.words)},
            "subject_word_": tables[:n],
            "subject_sentences_": chain.estimates["sentences"].reshape(-1, n).T.copy(),
            "doc_label_": chain.estimates["labels"],
        }
