"""A topic model's training data, the entries of its table of methods, and what its first fit fixes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_choice, check_flag, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, Floats, Scaling, read_prior
from fastgibbs._inference.parted_passes import auto_parts
from fastgibbs._io import storage
from fastgibbs._io.model_file import Tree
from fastgibbs._training.loop import Method
from fastgibbs._training.run import Array, Arrays, Chain, Run
from fastgibbs.data.columns import Columns
from fastgibbs.data.corpus import Corpus, column_sums, row_sums
from fastgibbs.data.documents import TrainingDocuments, fingerprint, token_matrix
from fastgibbs.data.side import Side
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed import sampler
from fastgibbs.topics._shared.memory import Workload, passes_needs, sweep_needs
from fastgibbs.topics._shared.merging import Edits
from fastgibbs.topics._shared.problem import TABLES, AdmixtureProblem, TopicProblem

SWEEPS, ONLINE_SWEEPS = 600, 260  # of a collapsed sampler, from a random start and from online EM

# A file may show the tokens' topics if their top words are at most this share of the tokens. On real text,
# runs of words begin to come back at about twice that.
MOST_GUESSED = 0.1

# A seed's extra prior is this share of its count in the corpus, and at least 1. A fixed weight would
# be lost among the tokens of a common word.
SEED_WEIGHT = 0.5


@dataclass(frozen=True)
class Data:
    """The training documents, in the model's own numbers."""

    words: Corpus | csr_array  # tokens for a method that `reads_tokens`, and otherwise documents x words
    side: Side = field(default_factory=Side)

    @property
    def corpus(self) -> Corpus:
        assert isinstance(self.words, Corpus)
        return self.words

    @property
    def lengths(self) -> Array:
        return self.words.lengths if isinstance(self.words, Corpus) else row_sums(self.words)

    def matrix(self) -> csr_array:
        """Documents x words. Tokens get an entry each."""
        return token_matrix(self.words) if isinstance(self.words, Corpus) else self.words

    def word_counts(self) -> Floats:
        counts = self.words.word_counts() if isinstance(self.words, Corpus) else column_sums(self.words)
        return np.asarray(counts, np.float64)


@dataclass(frozen=True)
class TopicInference(Inference):
    needs: Callable[[Workload], Needs] = passes_needs
    reads_tokens: bool = False  # it gives each token a topic, and so takes a Corpus in place of counts
    runs_sweep: bool = False  # it runs LDA's collapsed sweep, in blocks of documents and words
    draws_mixtures: bool = False  # for `posterior`: the mixtures depend on more than the words' topics
    inflates: bool | str = False  # its `inflate_priors`; a model's own parameter overrides any but False
    # These two replace `max_iter` and `burn_in_share` for a chain that starts from online EM, as none does if
    # the first is 0. With good topics it needs less burn-in, and gains most from averaging for long.
    online_sweeps: int = 0
    online_burn_in_share: float = 1 / 8

    @classmethod
    def sweep(cls, make: Callable[[Job[Any, Data]], Method[Any]], **fields: object) -> Self:
        """For LDA's collapsed sampler, or a variant of it."""
        usual = {"max_iter": SWEEPS, "needs": sweep_needs, "inflates": "auto"}
        return cls.named("collapsed", make, reads_tokens=True, runs_sweep=True, **usual | fields)

    @classmethod
    def passes(cls, name: str, method: Callable[[Any], Method[Any]], **fields: object) -> Self:
        """For a method of the setup's `problem` that takes the documents in parts, unless it `distributes`
        "never"."""
        return cls.named(name, partial(_in_parts, method), **fields)

    @property
    def takes_fractions(self) -> bool:
        return not self.keeps_assignments

    def auto_blocks(self, n_tokens: int, n_words: int, n_topics: int) -> int:
        if self.runs_sweep:
            return sampler.auto_blocks(n_tokens, n_topics)
        return auto_parts(n_tokens, n_words) if self.distributes == "in blocks" else 1


@dataclass(frozen=True)
class TopicOptions:
    """The parameters that choose and tune the method, with "auto" settled."""

    inference: str
    learns_priors: bool
    batch_size: int = 1  # this and the others are for an online method
    learning_decay: float = 1.0
    inflates_online: bool = False

    def __post_init__(self) -> None:
        check_flag("learns_priors", self.learns_priors)
        check_flag("inflates_online", self.inflates_online)
        check_integer("batch_size", self.batch_size, 1)
        check_number("learning_decay", self.learning_decay, 0.5, 1)


@dataclass(frozen=True, eq=False)
class TopicSetup(Setup):
    """The sizes and priors of a model like LDA. Each model's subclass has its table of methods."""

    inferences: ClassVar[Mapping[str, TopicInference]]
    has_doc_prior: ClassVar[bool] = True  # whether documents' mixtures have a Dirichlet prior
    has_one_topic: ClassVar[bool] = False  # whether a document has one topic, so that its shares are chances
    has_later_topics: ClassVar[bool] = False  # whether the chain goes on to others, which `priors` puts last
    word_prior_params: ClassVar[str] = "topic_word_prior and seed_words"  # for a message

    options: TopicOptions
    n_topics: int
    n_documents: int  # this, the tokens and the fingerprint are of the last data that `partial_fit` had
    n_tokens: int
    columns: Columns
    fingerprint: str
    doc_prior: Floats  # as given; a chain holds the scales that it has learnt
    word_prior: Floats
    word_counts: Floats  # (words) in all data so far
    tokenizer: Tree | None = None  # a copy, which no later change to the user's own can reach
    edits: Edits | None = None  # the user's names and mergers
    notes: Tree = field(
        default_factory=dict
    )  # the command's: how it chose the number of topics, and embedded

    @classmethod
    def of(
        cls, options: TopicOptions, n_topics: int, documents: TrainingDocuments, data: Data, *priors: object
    ) -> Self:
        """`priors` are the documents' and the words', as the user gave them."""
        doc_prior, word_prior = cls._read_priors(options, n_topics, documents.columns.count, *priors)
        sizes = documents.n_documents, documents.n_tokens, documents.columns, fingerprint(data.words)
        return cls(options, n_topics, *sizes, doc_prior, word_prior, data.word_counts())

    def seeded(self, seed_words: Mapping[int, object] | None) -> Self:
        """With a matrix of word priors that favours any `seed_words`."""
        if seed_words is None:
            return self
        if (n_seeded := topics_for_seeds(seed_words)) > self.n_topics:
            raise ValueError(
                f"seed_words has topic {n_seeded - 1}, but the topics are numbered from 0 to "
                f"{self.n_topics - 1}. Set n_components to {n_seeded} or more."
            )
        prior = np.broadcast_to(self.word_prior, (self.n_topics, self.columns.count)).copy()
        for topic, words in seed_words.items():
            # Every fit reads the words again, so they cannot be an iterator.
            if isinstance(words, str | bytes | Mapping) or not isinstance(words, Collection):
                raise ValueError(f"seed_words[{topic}] must be a list of words; got {words!r}.")
            seeds = self.columns.find_all(words, "seed_words")
            boosted = prior[topic, seeds] + np.maximum(SEED_WEIGHT * self.word_counts[seeds], 1)
            prior[topic, seeds] = np.minimum(boosted, LARGEST_PRIOR)
        return replace(self, word_prior=prior)

    def describing(self, documents: TrainingDocuments, data: Data) -> Self:
        """With the sizes and the fingerprint of other documents."""
        described = replace(self, n_documents=documents.n_documents, n_tokens=documents.n_tokens)
        return replace(described, columns=documents.columns, fingerprint=fingerprint(data.words))

    def extended(self, documents: TrainingDocuments, data: Data) -> Self:
        """For `partial_fit`: with more documents, whose new words get each topic's smallest prior."""
        word_counts, word_prior = data.word_counts(), self.word_prior
        word_counts[: self.columns.count] += self.word_counts
        if word_prior.ndim and word_prior.shape[-1] > 1:
            widths = [(0, 0)] * (word_prior.ndim - 1) + [(0, len(word_counts) - word_prior.shape[-1])]
            word_prior = np.pad(word_prior, widths, "minimum")
        return replace(self.describing(documents, data), word_prior=word_prior, word_counts=word_counts)

    @property
    def inference_name(self) -> str:
        return self.options.inference

    @property
    def inference(self) -> TopicInference:
        return self.inferences[self.inference_name]

    @classmethod
    def pseudo_counts(cls, options: TopicOptions) -> tuple[bool, bool]:
        """Whether each prior is only added to a point estimate's counts, and so may be 0."""
        return False, cls.inferences[options.inference].is_point_estimate

    @cached_property
    def known_words(self) -> NDArray[np.bool_]:
        """The words that new documents do not skip. A prior that favours a word says something of it, even
        if the corpus does not."""
        by_topic = np.atleast_2d(self.word_prior)
        favoured: NDArray[np.bool_] = (by_topic > by_topic.min(axis=1, keepdims=True)).any(axis=0)
        return (self.word_counts > 0) | favoured

    @property
    def has_earlier_documents(self) -> bool:
        """Whether `partial_fit` has added the last documents to others."""
        return bool(self.word_counts.sum() > self.n_tokens + 0.5)

    def trained_names(self) -> Sequence[str | None]:
        """Each topic's name, until the user gives another."""
        return [None] * self.n_topics

    @cached_property
    def shown_edits(self) -> Edits:
        if self.edits and len(self.edits.into) != self.n_topics:
            raise ValueError(f"its names are for {len(self.edits.into):,} topics, not {self.n_topics:,}.")
        return self.edits or Edits.none(self.trained_names())

    @property
    def n_mixtures(self) -> int:
        return self.n_documents

    @property
    def n_counted_mixtures(self) -> int:
        """The mixtures that a state has counts for."""
        return self.n_mixtures

    @property
    def n_assignments(self) -> int:
        return self.n_tokens

    @property
    def n_swept_tokens(self) -> int:
        """The tokens of every kind that a sweep gives topics to."""
        return self.n_tokens

    def scalings(self) -> list[Scaling]:
        """How the documents' prior and the words' are learnt."""
        if not self.options.learns_priors:
            return [Scaling.fixed()] * 2
        is_given = self.pseudo_counts(self.options)[1]
        docs = sampler.doc_scaling(self.doc_prior, self.n_topics) if self.has_doc_prior else Scaling.fixed()
        return [docs, Scaling.fixed() if is_given else sampler.word_scaling(self.word_prior)]

    def problem(self, job: Job[Self, Data]) -> TopicProblem:
        """What the methods with passes work on."""
        priors, learning = [self.doc_prior, self.word_prior], (job.schedule.prior_update, self.scalings())
        return AdmixtureProblem(job.data.matrix(), self.n_topics, priors, *learning, job.workers)

    def sampler_input(self, job: Job[Self, Data]) -> sampler.SamplerInput:
        """What LDA's collapsed sampler and its variants work on."""
        priors = self.doc_prior, self.word_prior, self.scalings()
        return sampler.SamplerInput(job.data.corpus, self.n_topics, *priors, job.schedule, job.workers)

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        options, columns = TopicOptions(**tree["options"]), Columns(**tree["columns"])
        check_choice("inference", options.inference, cls.inferences)
        n_topics = check_integer("n_topics", tree["n_topics"], 1, sampler.MAX_TOPICS)
        n_words = check_integer("the number of words", columns.count, 1)
        check_integer("n_documents", tree["n_documents"], 1)
        check_integer("n_tokens", tree["n_tokens"], 1, 2**63 - 1)
        if not check_stored("word_counts", tree["word_counts"], np.float64, (n_words,), 0, 1e100).any():
            raise ValueError("it has seen no word.")
        doc, word = cls._read_priors(options, n_topics, n_words, tree["doc_prior"], tree["word_prior"])
        if not isinstance(tree.get("notes", {}), dict):
            raise ValueError("its notes must have names.")
        edits = Edits.from_tree(tree["edits"]) if tree.get("edits") else None
        setup = replace(cls(**tree), options=options, columns=columns, doc_prior=doc, word_prior=word)
        return replace(setup, edits=edits)

    def check_chain(self, chain: Chain) -> None:
        state, means, n_topics = chain.state, chain.estimates, self.n_topics
        if keeps_assignments := self.inference.keeps_assignments:
            topics = state["assignments"]
            check_stored("assignments_", topics, np.int32, (self.n_assignments,), 0, n_topics - 1)
        if self.inference.is_online:
            check_stored("the number of updates", state["n_updates"], np.int64, (1,), 0, 2**62)
        check_stored("the topics' sizes", means["topic_sizes"], np.float64, (n_topics,), 0, 1e100)
        sizes = self.n_mixtures, self.columns.count
        for name, n_rows, scaling in zip(TABLES, sizes, self.scalings(), strict=True):
            check_probabilities(f"{name}_", means[name], n_rows, n_topics)
            check_scales(name, state, scaling)
            if not keeps_assignments:
                shape = self.n_counted_mixtures if name == "doc_topic" else n_rows, n_topics
                check_stored(f"{name}_counts", state[f"{name}_counts"], np.float64, shape, 0, 1e30)

    def identity(self) -> Identity:
        sizes = {"documents": self.n_documents, "words": self.columns.count, "tokens": self.n_tokens}
        return Identity(sizes, self.fingerprint)

    def describe_other_data(self, given: Self) -> str | None:
        """The words' names count only if both have them, as a matrix can stand for lists of tokens."""
        problem, ours, theirs = super().describe_other_data(given), self.columns.names, given.columns.names
        if problem and self.has_earlier_documents and not given.has_earlier_documents:
            return f"{problem.removesuffix('.')}. After partial_fit, go on with partial_fit"
        if not problem and ours and theirs and ours != theirs:
            return "needs the same data that the model was fitted on, and X has other words"
        return problem

    def fixed_params(self) -> dict[str, object]:
        return {} if self.has_later_topics else {"n_components": self.n_topics}

    def kept_params(self) -> dict[str, object]:
        return {
            "doc_topic_prior": self.doc_prior,
            self.word_prior_params: self.word_prior,
            "batch_size": self.options.batch_size,
            "learning_decay": self.options.learning_decay,
            "inflate_priors": self.options.inflates_online,
        }

    def tells_text(self, name: str, chain: Chain) -> bool:
        """Topics know nothing of word order, so they spell the text only if their top words take much of
        it. A knot's own words may be few, so the tokens' layers are always hidden."""
        if name == "layers":
            return True
        table, topics = chain.estimates[sampler.table_of(name)], chain.state[name]
        top_shares = table.max(axis=0) / np.maximum(table.sum(axis=0), 1e-300)
        n_guessed = sum(top_shares.take(topics[run]).sum() for run in storage.runs(len(topics)))
        return bool(n_guessed > MOST_GUESSED * len(topics))

    def grown_run(self, run: Run, earlier: Self) -> Run:
        """An online run whose counts stand for all tokens so far, and have rows for the new words."""
        chain, growth = run.leader, self.word_counts.sum() / earlier.word_counts.sum()
        earlier.check_chain(chain)
        word_counts = np.zeros((self.columns.count, self.n_topics))
        np.multiply(chain.state["topic_word_counts"], growth, out=word_counts[: earlier.columns.count])
        doc_counts = self._grown_doc_counts(chain.state["doc_topic_counts"], growth)
        state = chain.state | {"doc_topic_counts": doc_counts, "topic_word_counts": word_counts}
        return Run(run.schedule, replace(chain, state=state, estimates={}), None, 0)

    def priors(self, state: Arrays) -> tuple[Floats, Floats]:
        """The documents' prior and the words', as a chain's state has scaled them."""
        doc_prior = np.broadcast_to(self.doc_prior, self.n_topics) * state["doc_topic_scales"]
        return doc_prior, self.word_prior * state["topic_word_scales"][0]

    def attributes(self, chain: Chain) -> dict[str, object]:
        doc_prior, word_prior = self.priors(chain.state)
        attributes: dict[str, object] = {
            "topic_word_": chain.estimates["topic_word"].T,
            "doc_topic_": chain.estimates["doc_topic"],
            **({"doc_topic_prior_": doc_prior} if self.has_doc_prior else {}),
            "topic_word_prior_": word_prior if word_prior.ndim else float(word_prior),
            "vocabulary_": dict(self.columns.index) if self.columns.tokens else None,
            "tokenizer_": None if self.tokenizer is None else Tokenizer._from_tree(self.tokenizer),
            "n_features_in_": self.columns.count,
            "topic_names_": tuple(self.shown_edits.names),
        }
        if "assignments" in chain.state:
            attributes["assignments_"] = chain.state["assignments"]
        if self.columns.frame_names:
            attributes["feature_names_in_"] = np.array(self.columns.frame_names, dtype=object)
        return attributes

    def _grown_doc_counts(self, counts: Floats, growth: float) -> Floats:
        return np.zeros((self.n_documents, self.n_topics))

    @classmethod
    def _read_priors(
        cls, options: TopicOptions, n_topics: int, n_words: int, doc_prior: object, word_prior: object
    ) -> tuple[Floats, Floats]:
        may_be_zero = cls.pseudo_counts(options)
        axes = f"topics by words. One prior for each topic has shape ({n_topics}, 1)"
        return (
            read_prior("doc_topic_prior", doc_prior, (n_topics,), "one entry for each topic", may_be_zero[0]),
            read_prior("topic_word_prior", word_prior, (n_topics, n_words), axes, may_be_zero[1]),
        )


def _in_parts(method: Callable[[TopicProblem], Method[Any]], job: Job[TopicSetup, Data]) -> Method[Any]:
    n_parts = 1 if job.setup.inference.distributes == "never" else job.schedule.n_blocks
    return method(job.setup.problem(job).in_parts(n_parts, job.cluster))


def topics_for_seeds(seed_words: object) -> int:
    """The fewest topics that include every seeded one."""
    if seed_words is None:
        return 0
    if not isinstance(seed_words, Mapping):
        raise ValueError(
            f"seed_words must map topics to words, as in {{0: ['ball', 'team']}}; got {seed_words!r}."
        )
    return max((check_integer("Each topic in seed_words", topic, 0) + 1 for topic in seed_words), default=0)


def check_probabilities(name: str, table: object, *shape: int) -> None:
    check_stored(name, table, np.float64, shape, 0, 1 + 1e-6)


def check_scales(table: str, state: Arrays, scaling: Scaling) -> None:
    name = f"{table}_scales"
    check_stored(name, state[name], np.float64, scaling.rates.shape, scaling.lowest, scaling.highest)
