"""Sentiment and subject together."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_integer, is_auto, is_integer, warn
from fastgibbs._estimator.items import ItemModel
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._system.memory import check_memory
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.meaning._shared.words import fold, read_words
from fastgibbs.meaning.sentiment.sampler import MOST_SUBJECTS, Evidence, SentimentSetup, normalized
from fastgibbs.meaning.sentiment.sentences import NEGATED, NEGATIONS, Marked, Reviews

FOLD_IN_PASSES, FIRST_TEMPERATURE = 10, 1.5


@dataclass(eq=False, repr=False)
class SentimentTopics(ItemModel[SentimentSetup, Reviews]):
    """Finds subjects and the opinions about each, from a lexicon and no labels (Lin and He 2009; Jo and Oh
    2011).

        a document has a label, and shares of the subjects ~ Dirichlet(doc_topic_prior)
        a sentence has a subject, and a label that is more often than not its document's
        a word comes from its sentence's subject, from its label, or from both together, each ~
        Dirichlet(topic_word_prior) a sentence's label also weighs exp(lexicon_weight * its words that the
        lexicon gives that label)

    `X` has a list of tokens for each document: in order, with the punctuation and the function words. The
    sampler is exact. Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    n_components : int, default=10
        The number of subjects.
    lexicon : dict
        From words to labels, such as {"good": "pos", "dull": "neg"}. It must be given.
    negations : collection of str or "auto", default="auto"
        Each turns the next three tokens against their labels, up to any punctuation. "auto" is the English
        ones.
    lexicon_weight : float, default=1.5
    max_iter : int or "auto", default="auto"
        "auto" is 300 sweeps.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
    doc_label_ : array of shape (n_documents, n_labels)
        The training documents' posteriors.
    subject_sentences_ : array of shape (n_components, n_labels)
        How many training sentences have each subject with each label.
    subject_word_ : array of shape (n_components, n_words)
    vocabulary_ : dict
        A negated word begins with "not_".
    n_iter_, converged_, history_
    """

    n_components: int = 10
    _: KW_ONLY
    lexicon: Mapping[str, str] | None = None
    negations: Collection[str] | str = "auto"
    lexicon_weight: float = 1.5
    doc_topic_prior: float = 0.3
    topic_word_prior: float = 0.1
    n_init: int = 1
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "SentimentTopics", SentimentSetup

    def fit_predict(self, X: object, y: object = None) -> NDArray[Any]:
        """Each training document's most frequent label in the samples."""
        learnt = self.fit(X)._fit.learnt
        return np.asarray(learnt["classes_"][learnt["doc_label_"].argmax(axis=1)])

    def predict(self, X: object) -> NDArray[Any]:
        """Each document's most probable label."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self._fit.learnt["classes_"][best])

    def predict_proba(self, X: object) -> Floats:
        """Documents x `classes_`."""
        return self._fold_in(X)[0]

    def transform(self, X: object) -> Floats:
        """Documents x subjects x `classes_`: the expected number of sentences of each kind."""
        return self._fold_in(X)[1]

    def score_samples(self, X: object) -> Floats:
        """The log-probability of each document's known words, with even shares of the subjects and without
        the lexicon's weights."""
        reviews, setup = self._read_new(X), self._fit.setup
        evidence = Evidence(setup, replace(reviews, leanings=0 * reviews.leanings), self._tables())
        logs = evidence.given(np.full((reviews.n_documents, setup.n_subjects), 1 / setup.n_subjects))[2]
        return np.asarray(
            np.logaddexp.reduce(logs, axis=1)
            - np.log(logs.shape[1])
            + reviews.sum_by_document(evidence.peaks)
        )

    def top_words(self, n_words: int = 10, *, label: str | None = None) -> list[list[str]]:
        """For each subject, its own words. Or with a label: the lexicon's words for it, and its other words
        negated, that are both frequent in such sentences and particular to the subject."""
        self._check_fitted()
        setup, means = self._fit.setup, self._fit.shown.estimates
        gains = means["words"][: setup.n_subjects] * [
            word.removeprefix(NEGATED) not in setup.lexicon for word in setup.words
        ]
        if label is not None:
            names = list(map(str, setup.labels))
            counts = np.split(means["opinions"], len(names))[
                own := names.index(check_choice("label", str(label), names))
            ]
            lifts = (
                np.maximum(counts, 1e-9)
                / normalized(counts.sum(axis=0))
                / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
            )
            labels = [
                (setup.lexicon.get(word.removeprefix(NEGATED)), word.startswith(NEGATED))
                for word in setup.words
            ]
            gains = (
                counts
                * (np.log(lifts) + 0.1)
                * [found is not None and (found == own) != is_negated for found, is_negated in labels]
            )
        best = np.argsort(-gains, kind="stable")[:, : check_integer("n_words", n_words, 0)]
        return [
            [setup.words[word] for word in some if row[word] > 0]
            for some, row in zip(best, gains, strict=True)
        ]

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[NDArray[Any]]:
        """Further draws of the training documents' labels. `X` is the training data."""
        states = self._sample_more(X, n_samples, thin)[1]
        return (self._fit.learnt["classes_"][state["labels"]] for state in states)

    def _plan(self, setup: SentimentSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=3, temperature=(FIRST_TEMPERATURE, 1))

    def _saved_params(self) -> dict[str, Any]:
        negations = self.negations if isinstance(self.negations, str) else sorted(self.negations)
        return super()._saved_params() | {
            "lexicon": dict(sorted(dict(self.lexicon or {}).items())),
            "negations": negations,
        }

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[SentimentSetup, Reviews]:
        tokens = read_words(X)
        n_subjects = check_integer("n_components", self.n_components, 1, MOST_SUBJECTS)
        (labels, lexicon), negations = _read_lexicon(self.lexicon), _read_negations(self.negations)
        marked = Marked.of(tokens, negations)
        words = marked.vocabulary(lexicon, 1 + sum(len(tokens.ids) >= n for n in (2000, 50_000)))
        reviews = Reviews.of(marked, words, lexicon)
        if not reviews.leanings.any():
            raise ValueError(
                "X has no word of the lexicon, so nothing tells the labels apart. Pass lists of tokens in "
                "the lexicon's language."
            )
        if (
            is_auto(self.negations)
            and len(tokens.ids) > 2000
            and marked.are_negations[tokens.ids].mean() < 1e-3
        ):
            warn(
                "X has almost no English negations. Keep its function words, or name its language's own in "
                "negations."
            )
        sizes = np.array([reviews.n_documents, len(reviews.owners), len(reviews.sentences.words)], np.int64)
        fingerprint = (
            reviews.sentences.fingerprint()
            + Corpus(reviews.owners.astype(np.int32), running_sum(sizes[1:2]), 0).fingerprint()
        )
        setup = SentimentSetup(
            n_subjects, self.doc_topic_prior, self.topic_word_prior, self.lexicon_weight, labels,
            list(lexicon), np.array(list(lexicon.values()), np.int32), negations, words, sizes, fingerprint,
        )  # fmt: skip
        needs = Needs(
            _bytes_for(setup, reviews) + 60 * len(tokens.ids), saved=8.0 * setup.rows.size * len(words)
        )
        self._check_needs(
            needs,
            None,
            f"A model of {n_subjects:,} subjects over {sizes[1]:,} sentences",
            "Use fewer subjects or documents.",
        )
        return setup, reviews

    def _read_new(self, X: object) -> Reviews:
        self._check_fitted()
        setup = self._fit.setup
        reviews = Reviews.of(Marked.of(read_words(X), setup.negations), setup.words, setup.lexicon)
        check_memory(
            _bytes_for(setup, reviews),
            f"Weighing {len(reviews.owners):,} sentences",
            "Pass fewer documents at a time.",
        )
        return reviews

    def _tables(self) -> Floats:
        return normalized(self._fit.shown.estimates["words"] + self._fit.setup.priors)

    def _fold_in(self, X: object) -> tuple[Floats, Floats]:
        """EM for each document's shares of the subjects. All else is summed out exactly."""
        reviews, setup = self._read_new(X), self._fit.setup
        evidence = Evidence(setup, reviews, self._tables())
        counts = np.zeros((reviews.n_documents, 1, setup.n_subjects))
        for _ in range(FOLD_IN_PASSES):
            weights, sums, logs = evidence.given(normalized(counts.sum(axis=1) + setup.subject_prior))
            labels = normalized(np.exp(logs - logs.max(axis=1, keepdims=True)))
            counts = reviews.sum_by_document(evidence.posteriors(weights, sums, labels))
        return labels, counts.swapaxes(1, 2)


def _bytes_for(setup: SentimentSetup, reviews: Reviews) -> float:
    n_cells = len(setup.labels) * setup.n_subjects
    return (
        40.0 * n_cells * (len(reviews.owners) + reviews.n_documents)
        + 110 * (n_cells + 1) * len(setup.words)
        + 100 * len(reviews.sentences.words)
    )


def _read_lexicon(given: Any) -> tuple[list[Any], dict[str, int]]:
    """The labels, and each word's place among them."""
    lexicon = dict(given.items()) if hasattr(given, "items") else {}
    are_names, are_numbers = (
        all(map(test, lexicon.values())) for test in (lambda own: isinstance(own, str), is_integer)
    )
    if (
        not (are_names or are_numbers)
        or len(set(lexicon.values())) < 2
        or not all(isinstance(word, str) for word in lexicon)
    ):
        raise ValueError(
            "lexicon must be a dict from words to two labels or more, such as "
            f"{{'good': 'pos', 'dull': 'neg'}}; got {given!r:.60}."
        )
    labels = sorted(set(map(str if are_names else int, lexicon.values())))  # type: ignore[type-var]
    places = {label: place for place, label in enumerate(labels)}
    return labels, dict(sorted((fold(word), places[label]) for word, label in lexicon.items()))


def _read_negations(given: Any) -> list[str]:
    if not is_auto(given) and (
        isinstance(given, str)
        or not isinstance(given, Collection)
        or not all(isinstance(own, str) for own in given)
    ):
        raise ValueError(f"negations must be a list of words, or 'auto'; got {given!r:.60}.")
    return sorted(set(map(fold, NEGATIONS if is_auto(given) else given)))
