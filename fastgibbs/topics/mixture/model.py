"""A mixture of unigram models: one topic for each document."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import count, islice
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_integer, check_stored, is_integer, warn
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference import passes
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.online import Online
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Array, Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.documents import TrainingDocuments
from fastgibbs.data.labels import UNKNOWN, read_document_labels
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.side import Lists, Side
from fastgibbs.topics._one_topic.inference import CollapsedMixture
from fastgibbs.topics._one_topic.setup import OneTopicSetup, memberships, one_topic_needs
from fastgibbs.topics._shared.base import TopicModel, partial_fit
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.posterior import posterior, sample_posterior
from fastgibbs.topics._shared.setup import Data, TopicInference, TopicOptions

DEFAULT_TOPICS = 10


def name_topics(names: Sequence[str | int], n_topics: int) -> list[str | int]:
    """The labels, and made-up ones for the other topics. Integers below `n_topics` name their own."""
    n_spare, taken = n_topics - len(names), set(names)
    if isinstance(names[0], str):
        spare = (name for n in count(len(names)) if (name := f"topic_{n}") not in taken)
        return [*names, *islice(spare, n_spare)]
    return sorted([*names, *islice((n for n in count() if n not in taken), n_spare)])


def _online_needs(work: Workload) -> Needs:
    """A minibatch has copies of its entries."""
    share = min(check_integer("batch_size", work.params["batch_size"], 1) / work.documents.n_documents, 1)
    return plus(one_topic_needs(work), 28 * work.documents.n_entries * share)


def _make_online(job: Job["MixtureSetup", Data]) -> Online:
    setup, options = job.setup, job.setup.options
    return Online(setup.problem(job), options.batch_size, options.learning_decay, setup.word_counts.sum())


_passes = partial(TopicInference.passes, max_iter=100, needs=one_topic_needs)


@dataclass(frozen=True, eq=False)
class MixtureSetup(OneTopicSetup):
    """It keeps the documents' labels."""

    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": _passes("collapsed", CollapsedMixture),
        "uncollapsed": _passes("uncollapsed", passes.Uncollapsed),
        "em": _passes("em", passes.EM),
        "viterbi": _passes("viterbi", passes.Viterbi),
        "stochastic_em": _passes("stochastic_em", passes.StochasticEM),
        "online": TopicInference.named("online", _make_online, max_iter=10, needs=_online_needs),
        "variational": _passes("variational", passes.Variational),
    }

    classes: list[str | int] | None = None  # (topics) each one's label
    labels: NDArray[np.int32] | None = None  # (documents) a topic, or UNKNOWN

    def with_labels(self, side: Side) -> Self:
        """With each document's label as a topic's number."""
        if (given := side.lists.get("labels")) is None:
            return replace(self, labels=None)
        known = self.classes or list(range(self.n_topics))
        if unknown := sorted(set(given.names).difference(known)):
            raise ValueError(
                f"y has the label {unknown[0]!r}, but the first call fixed the labels as {known!r:.200}."
            )
        labels = np.full(self.n_documents, UNKNOWN, np.int32)
        labels[given.corpus.lengths > 0] = given.numbered_by(known).words
        return replace(self, labels=labels)

    def extended(self, documents: TrainingDocuments, data: Data) -> Self:
        return super().extended(documents, data).with_labels(data.side)

    @classmethod
    def pseudo_counts(cls, options: TopicOptions) -> tuple[bool, bool]:
        are_given = cls.inferences[options.inference].is_point_estimate and not options.learns_priors
        return are_given, are_given

    @property
    def known_topics(self) -> Array | None:
        return self.labels

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        if (labels := setup.labels) is not None:
            check_stored("the labels", labels, np.int32, (setup.n_documents,), UNKNOWN, setup.n_topics - 1)
        if setup.classes is not None and not len(setup.classes) == len(set(setup.classes)) == setup.n_topics:
            raise ValueError(f"the {setup.n_topics} topics need a label each.")
        return setup

    def describe_other_data(self, given: Self) -> str | None:
        if problem := super().describe_other_data(given):
            return problem
        # Topics that were fitted without labels may have been named since.
        if given.classes not in (None, self.classes) or not np.all(self.labels == given.labels):
            return "needs the same labels that the model was fitted on, and y is different"
        return None

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {"classes_": np.array(self.classes or range(self.n_topics))}

    def _grown_doc_counts(self, counts: Floats, growth: float) -> Floats:
        return counts * growth


@dataclass(eq=False, repr=False)
class UnigramMixture(TopicModel[MixtureSetup]):
    """The model for short texts, in which all words of a document come from one topic (Nigam et al. 2000).

        phi_k ~ Dirichlet(topic_word_prior)    for each topic k
        pi ~ Dirichlet(doc_topic_prior)        one mixture for the whole corpus
        z_d ~ pi,  w_di ~ phi_(z_d)            for each document d, and each of its tokens i

    `X` is as for `LDA`. In `fit(X, y)`, `y` holds a string or a whole number for each document whose topic is
    known, and None or -1 for the others. With every label, it is naive Bayes.

    Parameters
    ----------
    n_components : int, default=None
        The number of topics. None is one for each label in `y`, or 10 without labels; or more, if
        `seed_words` or an array of priors calls for them.
    inference : str, default="collapsed"
        The exact samplers "collapsed" and "uncollapsed"; "em", "online" and "variational", which take
        fractional weights too; "viterbi" or "stochastic_em".
    doc_topic_prior : float or array of shape (n_components,), default=1.0
        The Dirichlet parameter of each topic's share of the documents.
    topic_word_prior : float or array, default=0.1
        As for `LDA`. To the point estimates both priors are pseudo-counts, and may be 0.
    max_iter : int or "auto", default="auto"
        Sweeps or passes in all. "auto" is 100, or 10 for "online".
    seed_words, prior_update, batch_size, learning_decay, tol, burn_in, thin, temperature, n_init, n_blocks
    n_jobs, warm_start, checkpoint, random_state, verbose, callbacks
        As for `LDA`.

    Attributes
    ----------
    weights_ : array of shape (n_components,)
        Each topic's probability for a new document.
    classes_ : array of shape (n_components,)
        Each topic's label, which `predict` gives; its number, without labels.
    doc_topic_ : array of shape (n_documents, n_components)
        The probability that each training document has each topic.
    assignments_ : array of shape (n_documents,)
        Each document's topic in the last state of a sampler or of "viterbi".
    topic_word_, components_, doc_topic_prior_, topic_word_prior_, vocabulary_, n_iter_, history_
        As for `LDA`.
    tokenizer_ : Tokenizer or None
    """

    n_components: int | None = None
    _: KW_ONLY
    inference: str = "collapsed"
    doc_topic_prior: ArrayLike = 1.0
    topic_word_prior: ArrayLike = 0.1
    seed_words: Mapping[int, Collection[str | int]] | None = None
    prior_update: str = "auto"
    batch_size: int = 512
    learning_decay: float = 0.6
    max_iter: int | str = "auto"
    tol: float = 1e-5
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    temperature: float | tuple[float, float] = 1.0
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type, _fold_in_bytes = "UnigramMixture", MixtureSetup, (36, 12)

    partial_fit = partial_fit
    sample_posterior = sample_posterior
    posterior = posterior

    def predict(self, X: object, **side: object) -> Array:
        """The label of each document's likeliest topic."""
        return super().predict(X, **side)

    @in_chunks
    def log_likelihood(self, X: object) -> Floats:
        """Each whole document's log-probability, in nats. It is exact."""
        self._topics()  # a score is a probability only if each topic sums to 1
        with Workers(self.n_jobs) as workers:
            return self._memberships(self._known_counts(self._read_new(X)), workers)[1]

    def __setattr__(self, name: str, value: object) -> None:
        if name != "classes_" or not self._learnt():
            return super().__setattr__(name, value)
        if self._has_merged():
            raise ValueError("classes_ cannot be set while topics are merged. Use name_topics.")
        n_topics, given = self._fit.setup.n_topics, np.asarray(value, object)
        classes = given.tolist() if given.shape == (n_topics,) else []
        is_valid = all(isinstance(label, str) for label in classes) or all(map(is_integer, classes))
        if not is_valid or len(set(classes)) < n_topics:
            raise ValueError(
                f"classes_ must have a different label for each of the {n_topics:,} topics, all strings or "
                f"all whole numbers; got {value!r:.80}."
            )
        self._keep_in_setup(name, names := np.array(classes), classes=names.tolist())

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"weights_": read_distributions}

    def _state_from_tables(self, data: Data | None) -> tuple[MixtureSetup, Arrays]:
        setup, state = super()._state_from_tables(data)
        if "doc_topic_counts" in state:
            state["doc_topic_counts"] = self._table("weights_")[None] * state["doc_topic_counts"].sum()
        return setup, state

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        setup, topics = self._fit.setup, mixtures.argmax(axis=1)
        if setup.labels is not None:
            topics = np.where(setup.labels == UNKNOWN, topics, setup.labels)
        return {"assignments": topics.astype(np.int32)} if "assignments" in self._fit.shown.state else {}

    def _predict_from(self, mixtures: Floats) -> Array:
        labels: Array = self.classes_[super()._predict_from(mixtures)]
        return labels

    def _merged_attribute(self, name: str, merger: Merger) -> object:
        """A merged topic has the label of its first part."""
        if name != "classes_":
            return super()._merged_attribute(name, merger)
        firsts = [members[0] for members in merger.members()]
        return self._learnt()[name][firsts] if self._fit.setup.classes else np.arange(len(firsts))

    def _mixtures(self, counts: csr_array, workers: Workers) -> Floats:
        return self._memberships(counts, workers)[0]

    def _held_out_scores(self, observed: csr_array, held_out: csr_array, workers: Workers) -> Floats:
        return self._memberships(observed + held_out, workers)[1] - self._memberships(observed, workers)[1]

    def _memberships(self, counts: csr_array, workers: Workers) -> tuple[Floats, Floats]:
        """Each document's probability of each topic, and the log-probability of its words."""
        return memberships(counts, self._table("weights_"), self._word_topics(), workers)

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        if (labels := read_document_labels(given.get("y"), n_documents)) is None:
            return Side()
        is_known = labels.ids != UNKNOWN
        corpus = Corpus(labels.ids[is_known], running_sum(is_known), len(labels.names))
        return Side({"labels": Lists(labels.names, corpus)})

    def _n_topics(self, side: Side) -> int:
        n_labels = len(side.lists["labels"].names) if side.lists else 0
        check_integer("The number of labels in y", n_labels, 0, self._most_topics)
        if self.n_components is None:
            return max(self._default_topics(n_labels or DEFAULT_TOPICS), n_labels)
        if (n_topics := super()._n_topics(side)) < n_labels:
            warn(f"y has {n_labels} labels, so n_components={n_topics} is raised to that.")
        return max(n_topics, n_labels)

    def _complete_setup(self, setup: MixtureSetup, data: Data) -> MixtureSetup:
        if labels := data.side.lists.get("labels"):
            setup = replace(setup, classes=name_topics(labels.names, setup.n_topics))
        return setup.with_labels(data.side)
