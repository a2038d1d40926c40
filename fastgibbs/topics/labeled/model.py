"""A topic for each label, which tells the words that earned it."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fastgibbs._checks import check_flag, check_integer, warn
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.covariates import Covariate
from fastgibbs.data.documents import BYTES_PER_TOKEN, rereadable
from fastgibbs.data.label_sets import LabelSets, read_label_sets
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.side import Side
from fastgibbs.data.weights import weighted_sum
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._shared.fold_in import FoldIn
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.merging import LONGEST_NAME, Edits
from fastgibbs.topics._shared.ranking import as_cells
from fastgibbs.topics._shared.setup import Data, TopicInference
from fastgibbs.topics._shared.wording import Wording
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_needs, variant_sampler
from fastgibbs.topics.labeled.prediction import LabelSearch, SetCounts, SetPrior
from fastgibbs.topics.labeled.sampler import CollapsedLabeled, label_weights

MOST_TOPICS = 5000

# More free topics take words from the labels: on news, bills and questions, accuracy falls past a few.
N_FREE_TOPICS = 2
SWEEPS = 120  # the labels leave little in doubt, however small the corpus


def _needs(work: Workload) -> Needs:
    """The start has tables of its own, and a matrix of counts."""
    of_start = 28 * work.n_topics * work.documents.columns.count + 24 * work.documents.n_tokens
    return plus(variant_needs(work, per_share=28), of_start)


def _make_sampler(job: Job["LabeledSetup", Data]) -> CollapsedLabeled:
    setup, sets = job.setup, LabelSets.of(job.data.side)
    return CollapsedLabeled(
        setup.sampler_input(job), sets.matrix(), sets.is_known, setup.set_prior.label_shares
    )


@dataclass(frozen=True, eq=False)
class LabeledSetup(VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(_make_sampler, needs=_needs, max_iter=SWEEPS, inflates=False)
    }
    kinds = ("classes",)

    set_counts: SetCounts = field(default_factory=dict)
    has_single_labels: bool = False  # whether y had a label, and no list, for each document

    @cached_property
    def set_prior(self) -> SetPrior:
        return SetPrior(self.set_counts, len(self.labels["classes"]))

    def with_side(self, data: Data) -> Self:
        sets = LabelSets.of(data.side)
        counts = Counter(tuple(own) for own in sets.lists() if own is not None)
        setup = replace(super().with_side(data), set_counts=dict(sorted(counts.items())))
        return replace(setup, has_single_labels=sets.are_single)

    def trained_names(self) -> Sequence[str | None]:
        """The labels, unless two would read alike."""
        names = [" ".join(str(label).split())[:LONGEST_NAME] for label in self.labels["classes"]]
        if len(set(names)) < len(names):
            return super().trained_names()
        return [*names, *[None] * (self.n_topics - len(names))]

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        n_labels, counts = len(setup.labels["classes"]), setup.set_counts
        check_flag("has_single_labels", setup.has_single_labels)
        for count in counts.values():
            check_integer("A set's count", count, 1)
        has_every_label = set(chain.from_iterable(counts)) == set(range(n_labels))
        if not has_every_label or not 0 < n_labels <= setup.n_topics - (() in counts):
            raise ValueError("its labels do not fit its topics.")
        return setup

    def attributes(self, chain: Chain) -> dict[str, object]:
        labels = self.labels["classes"]
        is_plain = len(set(map(type, labels))) == 1 and not isinstance(labels[0], tuple)
        classes = np.array(labels) if is_plain else np.fromiter(labels, object)
        return super().attributes(chain) | {"classes_": classes, "n_components_": self.n_topics}


@dataclass(eq=False, repr=False)
class LabeledLDA(LDAVariant[LabeledSetup]):
    """Each label has a topic, and a document uses only those of its labels and some free ones (Ramage et al.
    2009, 2011).

        phi_k ~ Dirichlet(topic_word_prior)     for each topic k
        theta_d ~ Dirichlet(doc_topic_prior)    over the topics of document d's labels, and the free topics
        z_di ~ theta_d,  w_di ~ phi_(z_di)      for each of its tokens i

    A document whose labels are not known may use every topic, with each label's prior multiplied by its share
    of the labelled documents.

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering, `init`,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Parameters
    ----------
    n_components : int, default=None
        The number of topics in all, at most 5,000: first one for each label, and then the free ones, which
        take the words that no label explains. None is two more than the labels.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
        The labels, sorted. Topic i is that of `classes_[i]`, and is named after it.
    n_components_ : int
    """

    n_components: int | None = None  # type: ignore[assignment]
    _: KW_ONLY
    doc_topic_prior: ArrayLike = 0.1

    _name_in_file, _setup_type, _side_names, _most_topics = "LabeledLDA", LabeledSetup, ("y",), MOST_TOPICS

    def fit(
        self, X: object, y: object = None, *, feature_names: object = None, tokenizer: Tokenizer | None = None
    ) -> Self:
        """`y` has a set or a list of labels for each document, or one label for each. None means that a
        document's labels are not known, and an empty set that it has none."""
        return self._learn(X, y, feature_names=feature_names, tokenizer=tokenizer)

    def fit_predict(self, X: object, y: object = None, **fit_params: Any) -> Any:
        """Fits, and gives each document's labels: those of `y`, or else the predicted ones."""
        documents, labels = rereadable(X), list(y) if hasattr(y, "__next__") else y  # type: ignore[call-overload]
        predicted = self.fit(documents, labels, **fit_params)._label_numbers(documents)
        given = read_label_sets(labels, len(predicted)).lists()
        return self._as_labels(
            [guess if own is None else own for own, guess in zip(given, predicted, strict=True)]
        )

    def predict(self, X: object) -> Any:  # type: ignore[override]
        """Each document's likeliest labels, from its words: a list, with the likeliest first, of a size that
        training saw. If `y` had one label for each document and no lists, it gives an array of those."""
        return self._as_labels(self._label_numbers(X))

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:  # type: ignore[override]
        """The share of the documents with known labels whose labels are predicted exactly. `score_samples`
        and `perplexity` are of the words."""
        predicted = self._label_numbers(X)
        sets = read_label_sets(y, len(predicted))
        if not sets.is_known.any():
            raise ValueError("y has no document's labels, so there is nothing to score.")
        truths = sets.lists(self._labels("classes"))
        are_right = [
            own is not None and sorted(own) == sorted(guess)
            for own, guess in zip(truths, predicted, strict=True)
        ]
        return weighted_sum(np.array(are_right, float), sample_weight) / weighted_sum(
            sets.is_known.astype(np.float64), sample_weight
        )

    def label_tokens(self, X: object, y: object = None) -> list[list[tuple[Any, Hashable | None]]]:
        """Tells which words earned which label: for each document, its known words, each with its likeliest
        label, or with None if it is likelier from a free topic.

        A word chooses among its document's labels in `y`, or else among the predicted ones. Lists of tokens
        keep their order. A matrix gives each row's words by column, as often as it counts them.
        """
        documents = self._read_new(X := rereadable(X))
        counts, classes = self._known_counts(documents), self._labels("classes")
        self._check_tokens(counts)
        given = [None] * counts.shape[0] if y is None else read_label_sets(y, counts.shape[0]).lists(classes)
        guesses = self._label_numbers(X) if None in given else given
        sets = [guess if own is None else own for own, guess in zip(given, guesses, strict=True)]
        corpus = documents if isinstance(documents, Corpus) else Corpus.from_counts(counts)
        words, labels = self._word_names() or range(corpus.n_words), [*classes, None]
        with Workers(None) as workers:
            priors = self._label_priors(LabelSets.from_lists(sets, classes))
            fold_in, answers = FoldIn(counts, self._word_topics(), priors, workers), []
            for document, (start, end) in enumerate(pairwise(corpus.offsets)):
                own = corpus.words[start:end]
                own = own[np.isin(own, counts.indices[slice(*counts.indptr[document : document + 2])])]
                chances = fold_in.token_probabilities(document, own)
                by_label = np.column_stack(
                    [chances[:, : len(classes)], chances[:, len(classes) :].sum(axis=1)]
                )
                answers.append(
                    [(words[w], labels[k]) for w, k in zip(own, by_label.argmax(axis=1), strict=True)]
                )
        return answers

    @in_chunks
    def _label_numbers(self, X: object) -> list[list[int]]:
        counts = self._known_counts(self._read_new(X))
        with Workers(self.n_jobs) as workers:
            return self._best_sets(counts, self._mixtures(counts, workers), workers)

    def _best_sets(self, counts: csr_array, mixtures: Floats, workers: Workers) -> list[list[int]]:
        setup = self._fit.setup
        self._check_tokens(counts)
        tables = np.ascontiguousarray(self._topics().T), super()._doc_prior()
        return LabelSearch(*tables, setup.set_prior).best_sets(counts, mixtures, workers)

    def _check_tokens(self, counts: csr_array) -> None:
        n_tokens = counts.data.sum(dtype=np.float64)
        job = f"Labelling {n_tokens:,.0f} tokens"
        check_memory(3 * BYTES_PER_TOKEN * n_tokens, job, "Pass the documents in smaller batches.")

    def _as_labels(self, sets: Sequence[Sequence[int]]) -> Any:
        if self._fit.setup.has_single_labels:
            return self.classes_[np.array([own[0] for own in sets], np.intp)]
        return [[self._labels("classes")[label] for label in own] for own in sets]

    def _doc_prior(self) -> Floats:
        """That of a document whose labels are not known."""
        prior, shares = super()._doc_prior(), self._fit.setup.set_prior.label_shares
        prior[: len(shares)] *= shares
        return prior

    def _label_priors(self, sets: LabelSets) -> Floats:
        """Documents x topics. A document with no topic at all counts as one whose labels are not known."""
        setup, labels = self._fit.setup, sets.matrix()
        is_known = sets.is_known & ((np.diff(labels.indptr) > 0) | (labels.shape[1] < setup.n_topics))
        return (
            label_weights(labels, is_known, setup.set_prior.label_shares, setup.n_topics)
            * super()._doc_prior()
        )

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        with Workers(self.n_jobs) as workers:
            priors, counts = self._label_priors(LabelSets.of(data.side)), self._known_counts(data.words)
            allowed = FoldIn(counts, self._word_topics(), priors, workers).mixtures()
        return super()._documents_state(data, allowed)

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        return read_label_sets(given.get("y"), n_documents).as_side()

    def _n_topics(self, side: Side) -> int:
        n_labels = len(side.lists["classes"].names) if side.lists else 0
        if n_labels >= MOST_TOPICS:
            raise ValueError(
                f"y has {n_labels:,} labels, past the limit of {MOST_TOPICS - 1:,}. Drop rare ones."
            )
        usual = self._default_topics(n_labels + N_FREE_TOPICS)
        if self.n_components is None:
            return usual
        if (n_topics := super()._n_topics(side)) < n_labels:
            warn(
                f"y has {n_labels} labels, which take a topic each, so n_components={n_topics} is raised to "
                f"{usual}."
            )
        return usual if n_topics < n_labels else n_topics

    def _edit(self, edits: Edits) -> Self:
        if not np.array_equal(edits.into[: len(self.classes_)], np.arange(len(self.classes_))):
            raise ValueError(
                "Each label keeps a topic of its own, so only free topics can be merged. To join labels, "
                "give them one name in the training data."
            )
        return super()._edit(edits)

    def _wording_for_effects(
        self, covariates: list[Covariate], training_counts: csr_array | None, workers: Workers
    ) -> Wording:
        for one in covariates if training_counts is not None else ():
            category = one.as_category()
            labels = [None if np.isnan(place) else category.levels[int(place)] for place in category.values]
            if self._fit.setup.has_side(self._read_side(len(labels), {"y": labels})):
                raise ValueError(
                    f"The covariate {one.name!r} has the labels that these documents were trained with, so "
                    "it has effects by construction. Pass other documents, or use LDA."
                )
        return super()._wording_for_effects(covariates, training_counts, workers)

    def _planned_length(self, setup: LabeledSetup) -> int:
        return setup.inference.max_iter

    def _complete_setup(self, setup: LabeledSetup, data: Data) -> LabeledSetup:
        setup = super()._complete_setup(setup, data)
        if not LabelSets.of(data.side).labels.corpus.lengths[data.lengths > 0].any():
            raise ValueError("No document has both a word and a label in y. Without labels, use LDA.")
        if () in setup.set_counts and setup.n_topics == len(setup.labels["classes"]):
            raise ValueError(
                f"Some documents have an empty set of labels, but n_components={setup.n_topics} leaves no "
                "free topic for their words. Raise it; or, if their labels are not known, write None for "
                "them."
            )
        return setup

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        with Workers(self.n_jobs) as workers:
            sets, classes = self._best_sets(counts, mixtures, workers), self._labels("classes")
        return {"likely_labels": as_cells([[classes[label] for label in own] for own in sets])}
