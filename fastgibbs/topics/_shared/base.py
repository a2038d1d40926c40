"""The base of the topic models: how they read their documents, and what they say once they are fitted."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastgibbs._checks import check_choice, check_integer, check_number, is_auto
from fastgibbs._estimator.inference import Job, describe_need_for_more
from fastgibbs._estimator.model import Fit, Model
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._io.model_file import Tree
from fastgibbs._io.storage import scratch_of
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Schedule, Step, auto_thin
from fastgibbs._training.workers import Workers
from fastgibbs.data.bags import Bags
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.covariates import Covariate
from fastgibbs.data.documents import (
    TrainingDocuments,
    known_entries,
    read_training_documents,
    rereadable,
)
from fastgibbs.data.prepared import PreparedCorpus, in_chunks
from fastgibbs.data.side import Side
from fastgibbs.data.weights import weighted_sum
from fastgibbs.metrics._coherence import score_topics
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS, sweeps_for
from fastgibbs.topics._shared import describing, fold_in, new_documents, topic_table
from fastgibbs.topics._shared.admixture import PIECE_CELLS
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.merging import Edits, Merger
from fastgibbs.topics._shared.ranking import Panel
from fastgibbs.topics._shared.setup import Data, TopicInference, TopicOptions, TopicSetup, topics_for_seeds
from fastgibbs.topics._shared.start import MOST_STARTED
from fastgibbs.topics._shared.wording import Wording

AnySetup = TypeVar("AnySetup", bound=TopicSetup)


class NotOnlineError(ValueError, AttributeError):
    """It is an AttributeError too, as scikit-learn asks `hasattr` whether a model can stream."""


@dataclass(eq=False, repr=False, kw_only=True)
class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model[AnySetup, Data], BaseEstimator):
    """All answers come from the fitted attributes, however they were learnt.

    A model that has them assigns `partial_fit`, below, and the two functions of posterior.py in its own body.
    """

    n_init: int = 1

    _kind_of_items = "documents"
    _side_names: ClassVar[tuple[str, ...]] = ()  # the keywords of the side data that its methods take
    _most_topics: ClassVar[int] = MAX_TOPICS
    # The bytes that new documents take for each topic: for a document, and for a word that they use.
    _fold_in_bytes: ClassVar[tuple[int, int]] = 9, 8

    if TYPE_CHECKING:  # which keeps them from being fields
        topic_word_: Floats = field(init=False)
        doc_topic_: Floats = field(init=False)
        doc_topic_prior_: Floats = field(init=False)
        topic_word_prior_: float | Floats = field(init=False)
        vocabulary_: dict[str, int] | None = field(init=False)
        tokenizer_: Tokenizer | None = field(init=False)
        topic_names_: tuple[str | None, ...] = field(init=False)

    def fit(
        self, X: object, y: object = None, *, feature_names: object = None, tokenizer: Tokenizer | None = None
    ) -> Self:
        """Learns the topics of `X`. `y` is ignored, unless the model takes labels.

        `feature_names` names a matrix's columns, in order or as gensim's Dictionary, and gives the model a
        vocabulary. The `tokenizer` that made `X` is kept as `tokenizer_`, and saved with the model.

        Ctrl-C stops at the end of the sweep, leaves the model as trained so far, and raises.
        """
        return self._learn(X, y, feature_names=feature_names, tokenizer=tokenizer)

    def fit_transform(self, X: object, y: object = None, **fit_params: Any) -> Floats:
        """The same as `fit(X, y).transform(X)`. The run's own estimate is `doc_topic_`."""
        documents = rereadable(X)
        # `set_output` gives a table the index of X only if this method returns an array.
        return np.asanyarray(self.fit(documents, y, **fit_params).transform(documents))

    def fit_predict(self, X: object, y: object = None, **fit_params: Any) -> Array:
        """Fits, and predicts from the run's own estimate, `doc_topic_`, which has seen any side data."""
        return self.fit(X, y, **fit_params)._predict_from(self._table("doc_topic_"))

    def transform(self, X: object, **side: object) -> Floats:
        """Each document's shares, documents x topics: from its words, and any side data that is passed. An
        empty document gets the prior's mean."""
        return self._merger().sum(self._trained_shares(X, **side))

    def predict(self, X: object, **side: object) -> Array:
        """Each document's main topic."""
        return self._predict_from(self._trained_shares(X, **side))

    def score_samples(self, X: object, **side: object) -> Floats:
        """Each document's log-probability, in nats, of a random half of its tokens given the other half.

        The halves depend on the document's content alone. One with fractional weights has each weight
        halved instead. A document with no known word scores 0. A model with side data says how that counts.
        """
        return self._complete(X, **side)[0]

    def score(self, X: object, y: object = None, *, sample_weight: object = None, **side: object) -> float:
        """The sum of `score_samples`, each times its `sample_weight` if there are any.

        On held-out documents, it can choose `n_components`. `y` is ignored.
        """
        self._refuse_side_as_y(y, side, "score")
        return weighted_sum(self.score_samples(X, **side), sample_weight)

    def perplexity(self, X: object, **side: object) -> float:
        """exp(-score / tokens scored). Lower is better; a uniform model has the size of its vocabulary."""
        return fold_in.perplexity(*self._complete(X, **side))

    def top_words(
        self, n_words: int = 10, *, feature_names: Collection[object] | None = None, relevance: float = 1.0
    ) -> list[list[Any]]:
        """Each topic's most probable words, the most probable first.

        After fitting a matrix they are column numbers, unless `feature_names` names the columns, as
        `CountVectorizer.get_feature_names_out()` does.

        A `relevance` below 1 favours the words that set a topic apart (Sievert and Shirley 2014). Try 0.6.
        It ranks by p(word | topic) / p(word) ** (1 - relevance).
        """
        table, setup = self._shown_topics(), self._fit.setup
        if check_number("relevance", relevance, 0, 1) < 1:
            in_corpus = np.einsum("k,kw", self._shown_sizes(), table)
            table = table * topic_table.known_words(self) / np.maximum(in_corpus, 1e-300) ** (1 - relevance)
        return setup.columns.top_words(table, n_words, feature_names)

    def frex_words(
        self, n_words: int = 10, *, feature_names: Collection[object] | None = None, weight: float = 0.5
    ) -> list[list[Any]]:
        """Each topic's words that are both frequent in it and exclusive to it, by FREX, as in R's stm.

        `weight`, from 0 to 1, is that of exclusivity. `feature_names` is as for `top_words`.
        """
        table, setup = self._shown_topics(), self._fit.setup
        scores = describing.frex_scores(table, setup.word_counts, check_number("weight", weight, 0, 1))
        return setup.columns.top_words(scores * topic_table.known_words(self), n_words, feature_names)

    def coherence(
        self, X: object, *, measure: str = "npmi", n_words: int = 10, window: int | str | None = "auto"
    ) -> Floats:
        """For each topic, how much its top words occur together in the documents `X`. Higher is better.

        `fastgibbs.metrics.topic_coherence` describes `measure` and `window`.
        """
        top = self._top_columns(check_integer("n_words", n_words, 2))
        if top.shape[1] < 2:
            raise ValueError("Coherence is a score of pairs of words, and the model knows only one word.")
        documents = self._read_new(X, fractions=True)
        return score_topics(top.tolist(), documents, measure, window, self._word_names())

    def diversity(self, n_words: int = 25) -> float:
        """The share of all topics' top words that are distinct: 1 if no two topics share one."""
        top = self._top_columns(n_words)
        return len(np.unique(top)) / top.size

    def exclusivity(self, n_words: int = 10) -> Floats:
        """For each topic, its mean share of its top words' probabilities in all topics: from 1 / K, where
        the topics are alike, to 1, where no other has those words."""
        top, topics = self._top_columns(n_words), self._shown_topics()
        totals = np.maximum(topics.sum(axis=0), np.finfo(np.float64).tiny)
        shares: Floats = (np.take_along_axis(topics, top, axis=1) / totals[top]).mean(axis=1)
        return shares

    def topic_tree(self) -> Floats:
        """The topics as a tree, in which those with like words join first: a linkage matrix of SciPy's.

        `fastgibbs.plots.topic_tree` draws it. It joins by Ward's rule, on Hellinger distances.
        """
        return describing.tree_of(describing.topic_distances(self._shown_topics()))

    def name_topics(self, names: Mapping[int, str | None] | Iterable[str | None]) -> Self:
        """Names some topics, as in `{0: "Trade"}`, or all from a list. None takes a name away.

        The names are `topic_names_`. They are saved with the model, and shown in its tables, plots and
        report.
        """
        return self._edit(self._setup().shown_edits.named(names))

    def merge_topics(self, groups: Iterable[int] | Iterable[Iterable[int]] | None) -> Self:
        """Merges topics, as in `[3, 7]`, or several groups of them, as in `[[3, 7], [0, 4]]`.

        The topics are numbered anew from 0, in their old order, with each group in the place of its first.
        Every method and attribute then gives the merged topics: a document's share of one is the sum of its
        parts'. Scores do not change. The merger is saved with the model, and None undoes every merger.
        """
        setup = self._setup()
        if groups is None:
            return self._edit(setup.shown_edits.unmerged(setup.trained_names()))
        if tables := self._set_tables():
            raise ValueError(f"Topics cannot be merged once you have set {next(iter(tables))}.")
        return self._edit(setup.shown_edits.merged(groups))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The names of `transform`'s columns, such as "lda0" and "lda1", or those of `name_topics`."""
        # A model with a vocabulary finds its words by name, so an earlier step may well know other words.
        by_name = self._setup().columns.tokens is not None
        usual = super().get_feature_names_out(None if by_name else input_features)
        return np.array([own or name for own, name in zip(self.topic_names_, usual, strict=True)], object)

    @property
    def _n_features_out(self) -> int:
        return len(self._fit.setup.shown_edits.names)

    def __sklearn_tags__(self) -> Tags:
        tags, inference = super().__sklearn_tags__(), self._inference_if_valid()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        # The tag that stands for whole numbers.
        tags.input_tags.categorical = inference is not None and not inference.takes_fractions
        return tags

    # Reading the training documents.

    def _read_training(self, X: object, y: object, workers: Workers, **given: Any) -> tuple[AnySetup, Data]:
        """`given` has `fit`'s keywords. Without a `tokenizer`, it `keeps_tokenizer` of a prepared corpus."""
        feature_names, tokenizer = given.pop("feature_names", None), _saved(given.pop("tokenizer", None))
        keeps_tokenizer, notes = given.pop("keeps_tokenizer", True), given.pop("notes", {})
        self._check_side_names(given)
        self._refuse_side_as_y(y, given, "fit")
        inference = self._inference()
        documents = read_training_documents(X, inference.takes_fractions).with_names(feature_names)
        side = self._read_side(documents.n_documents, given | {"y": y})
        n_topics = self._n_topics(side)
        data = self._expand(documents, side, inference, n_topics, trains=True)
        priors = self._given_priors(documents, side, n_topics)
        setup = self._setup_type.of(self._options(), n_topics, documents, data, *priors)
        setup = setup.seeded(getattr(self, "seed_words", None))
        tree = X._content.tokenizer if keeps_tokenizer and isinstance(X, PreparedCorpus) else None
        setup = replace(setup, tokenizer=tokenizer or tree, notes=notes)
        return self._complete_setup(setup, data), data

    def _read_more(
        self, X: object, y: object, workers: Workers, **given: Any
    ) -> tuple[AnySetup, Data] | None:
        setup = self._with_set_doc_prior()[0]
        setup = replace(setup, tokenizer=_saved(given.get("tokenizer")) or setup.tokenizer)
        if (
            documents := new_documents.read_more(self, X, setup.columns, setup.inference.takes_fractions)
        ) is None:
            return None
        side = self._read_side(documents.n_documents, {"y": y})
        data = self._expand(documents, side, setup.inference, setup.n_topics, trains=True)
        return setup.extended(documents, data), data

    def _read_again(self, X: object, workers: Workers, **given: object) -> tuple[AnySetup, Data]:
        self._check_side_names(given)
        setup, documents = self._fit.setup, read_training_documents(X)
        if isinstance(documents.source, Bags) or setup.has_earlier_documents:  # X may lack some words
            documents = read_training_documents(documents.source, earlier=setup.columns)
        side = self._read_side(documents.n_documents, given)
        data = self._expand(documents, side, setup.inference, setup.n_topics, trains=False)
        return setup.describing(documents, data), data

    def _expand(
        self, documents: TrainingDocuments, side: Side, method: TopicInference, n_topics: int, trains: bool
    ) -> Data:
        """The documents as the method takes them, unless the job would not fit in memory."""
        n_copies = min(check_integer("n_init", self.n_init, 1), 2) if trains else 0
        work = Workload(documents, side, method, n_topics, n_copies, self._params())
        advice = "Use fewer topics or documents, or drop rare words."
        self._check_needs(plus(method.needs(work), work.common_bytes), documents.scratch, str(work), advice)
        return Data(documents.corpus() if method.reads_tokens else documents.counts(), side)

    def _check_side_names(self, names: Collection[str], ignored: str = "") -> None:
        if unknown := sorted(set(names) - (set(self._side_names) - {ignored})):
            raise TypeError(f"{type(self).__name__} takes no side data named {unknown[0]!r}.")

    def _refuse_side_as_y(self, y: object, given: Mapping[str, object], verb: str) -> None:
        """A model whose side data goes by keyword refuses it in the place of the unused `y`."""

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        """`given` has any of `y` and the `_side_names`, as the user passed them."""
        return Side()

    def _given_priors(self, documents: TrainingDocuments, side: Side, n_topics: int) -> tuple[object, object]:
        return self.doc_topic_prior, self.topic_word_prior

    def _complete_setup(self, setup: AnySetup, data: Data) -> AnySetup:
        """Fills in the fields that the model's own setup adds."""
        return setup

    # Parameters.

    def _check_params(self) -> None:
        super()._check_params()
        self._n_topics(Side())
        self._options()

    def _inference(self) -> TopicInference:
        inference: TopicInference = self._setup_type.inferences[self._inference_name()]
        return inference

    def _inference_if_valid(self) -> TopicInference | None:
        """For scikit-learn's questions, which must not fail on a parameter that `fit` will refuse."""
        return self._setup_type.inferences.get(self.inference) if isinstance(self.inference, str) else None

    def _n_topics(self, side: Side) -> int:
        """Side data decides it where `n_components` is None."""
        return check_integer("n_components", self.n_components, 1, self._most_topics)

    def _default_topics(self, usual: int) -> int:
        """For n_components=None: as many as a prior has entries for, or else enough for the seed words."""
        for prior, n_axes in ((self.doc_topic_prior, 1), (self.topic_word_prior, 2)):
            with suppress(ValueError):  # a ragged prior is refused by name when it is read
                if np.ndim(prior) == n_axes and len(prior) > 1:
                    return min(len(prior), self._most_topics)
        return min(max(usual, topics_for_seeds(self.seed_words)), self._most_topics)

    def _options(self) -> TopicOptions:
        online = {name: vars(self)[name] for name in ("batch_size", "learning_decay") if name in vars(self)}
        return TopicOptions(self._inference_name(), self._prior_update() != "fixed", **online)

    def _starts_online(self, setup: AnySetup) -> bool:
        init = check_choice("init", getattr(self, "init", "auto"), ("auto", "online", "random"))
        if not setup.inference.online_sweeps or init == "random":
            return False
        is_textbook = not setup.options.learns_priors and not is_auto(self._params()["max_iter"])
        is_hot = np.any(np.asarray(getattr(self, "temperature", 1), object) != 1)  # which would undo a start
        return init == "online" or (setup.n_topics <= MOST_STARTED and not is_textbook and not is_hot)

    def _planned_length(self, setup: AnySetup) -> int:
        inference = setup.inference
        fewest = inference.online_sweeps if self._starts_online(setup) else inference.max_iter
        return sweeps_for(setup.n_swept_tokens, fewest) if inference.runs_sweep else fewest

    def _plan(self, setup: AnySetup, **overrides: object) -> Schedule:
        inference, n_words = setup.inference, setup.columns.count
        if self._starts_online(setup):
            # A long run can afford more burn-in, which weak topics need before the priors are learnt from
            # them.
            shares = inference.online_burn_in_share, max(inference.online_burn_in_share, 0.4)
            share = float(np.interp(self._stopping(setup).length, (300, 2000), shares))
            overrides |= {"starts_online": True, "burn_in_share": share}
        schedule = self._schedule(
            setup,
            auto_blocks=inference.auto_blocks(setup.n_tokens, n_words, setup.n_topics),
            auto_thin=auto_thin(setup.n_tokens, (setup.n_documents + n_words) * setup.n_topics),
            inflate_priors=inference.inflates and getattr(self, "inflate_priors", inference.inflates),
            **overrides,
        )
        keeps_first = inference.is_exact and not setup.has_later_topics
        return replace(schedule, keeps_first=keeps_first)

    # New documents.

    @in_chunks
    def _trained_shares(self, X: object, **side: object) -> Floats:
        """Documents x topics, before any merger."""
        counts = self._known_counts(self._read_new(X))
        with Workers(self.n_jobs) as workers:
            if (evidence := self._read_evidence(counts.shape[0], side)).is_empty:
                return self._mixtures(counts, workers)
            return self._mixtures_given(counts, evidence, workers)

    def _read_evidence(self, n_documents: int, given: Mapping[str, object]) -> Side:
        """The side data of new documents. A response is what a model predicts, and so is none."""
        self._check_side_names(given, ignored="y")
        has_any = any(value is not None for value in given.values())
        return self._read_side(n_documents, given) if has_any else Side()

    def _mixtures(self, counts: csr_array, workers: Workers) -> Floats:
        """Documents x topics, from their words alone."""
        return fold_in.FoldIn(counts, self._word_topics(), self._doc_prior(), workers).mixtures()

    def _mixtures_given(self, counts: csr_array, side: Side, workers: Workers) -> Floats:
        """Documents x topics, from their words and their side data."""
        return self._wording(side).mixtures(counts, self._doc_priors(side), workers)

    def _scores_given(self, counts: csr_array, side: Side, workers: Workers) -> tuple[Floats, float]:
        """As `_complete`, for documents with side data."""
        observed, held_out = fold_in.halves(counts, workers)
        mixtures = self._mixtures_given(observed, side, workers)
        return self._wording(side).log_probabilities(held_out, mixtures, workers), float(held_out.data.sum())

    def _wording(self, side: Side) -> Wording:
        """The topics of documents with that side data."""
        return Wording(self._word_topics())

    def _doc_priors(self, side: Side) -> Floats:
        """Their prior: one for all, or a row for each."""
        return self._doc_prior()

    def _wording_for_effects(
        self, covariates: list[Covariate], training_counts: csr_array | None, workers: Workers
    ) -> Wording:
        """The topics of documents with those covariates. The counts are given if they are training's."""
        return self._wording(Side())

    def _predict_from(self, mixtures: Floats) -> Array:
        """What `predict` gives for documents with those shares of the trained topics."""
        topics: Array = self._merger().sum(mixtures).argmax(axis=1)
        return topics

    def _read_new(self, X: object, fractions: bool | None = None) -> csr_array | Corpus:
        """By default, it takes fractions if training did."""
        setup = self._setup()
        fractions = setup.inference.takes_fractions if fractions is None else fractions
        return new_documents.read_new(self, X, setup.columns, fractions)

    def _known_counts(self, documents: csr_array | Corpus, *, to_halve: bool = False) -> csr_array:
        """Without the words that the model skips. It refuses documents whose mixtures would not fit in
        memory."""
        counts = documents.to_counts() if isinstance(documents, Corpus) else documents
        if not scratch_of(counts.data):
            job = f"A table of {counts.shape[0]:,} documents by {self._fit.setup.n_topics:,} topics"
            n_bytes = self._bytes_to_fold_in(counts) + 56 * counts.nnz * to_halve
            check_memory(n_bytes, job, "Pass the documents in smaller batches.")
        return known_entries(counts, topic_table.known_words(self))

    def _bytes_to_fold_in(self, counts: csr_array) -> float:
        """The words' rows are converted a piece at a time, so that copy has a bound."""
        n_topics, (per_document, per_word) = self._fit.setup.n_topics, self._fold_in_bytes
        n_documents, n_used = counts.shape[0], min(counts.nnz, counts.shape[1])
        of_words = n_used * (n_topics * per_word + 90) + 6 * min(n_used * n_topics, PIECE_CELLS)
        return float(n_documents * (n_topics * per_document + 72) + of_words + 32 * counts.nnz)

    def _complete(self, X: object, **side: object) -> tuple[Floats, float]:
        """Each document's score by document completion, and the number of tokens scored."""
        self._topics()  # a score is a probability only if each topic sums to 1

        def complete(documents: object) -> tuple[Floats, float]:
            counts = self._known_counts(self._read_new(documents), to_halve=True)
            if (evidence := self._read_evidence(counts.shape[0], side)).is_empty:
                return self._complete_counts(counts, workers)
            return self._scores_given(counts, evidence, workers)

        # Side data has entries for all documents, and so cannot go with a chunk.
        is_whole = any(value is not None for value in side.values())
        chunks = X.chunks() if isinstance(X, PreparedCorpus) and len(X) and not is_whole else [X]
        with Workers(self.n_jobs) as workers:
            parts = list(map(complete, chunks))
        return np.concatenate([scores for scores, _ in parts]), sum(n_scored for _, n_scored in parts)

    def _complete_counts(self, counts: csr_array, workers: Workers) -> tuple[Floats, float]:
        observed, held_out = fold_in.halves(counts, workers)
        return self._held_out_scores(observed, held_out, workers), float(held_out.data.sum())

    def _held_out_scores(self, observed: csr_array, held_out: csr_array, workers: Workers) -> Floats:
        mixtures = self._mixtures(observed, workers)
        return fold_in.log_probabilities(held_out, mixtures, self._word_topics(), workers)

    # What a model adds to its report and tables.

    def _panels(self) -> list[Panel]:
        return []

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        """Columns for the table of documents, from their words alone. `mixtures` has the trained topics."""
        return {}

    # The fitted tables, which the user may set.

    @cached_property
    def components_(self) -> Floats:
        """Made on first use, as it is a second table as large as `topic_word_`."""
        return topic_table.new_components(self)

    def __getattr__(self, name: str) -> Any:
        if name == "partial_fit" and hasattr(type(self), name):  # `available_if` has just refused it
            raise NotOnlineError(f"{describe_need_for_more(self._setup_type.inferences)}.")
        if self._has_merged() and (merged := self._merged_attribute(name, self._merger())) is not None:
            return np.broadcast_to(merged, merged.shape) if isinstance(merged, np.ndarray) else merged
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "topic_names_" and self._learnt():
            self.name_topics(value)  # type: ignore[arg-type]
            return
        if self._has_merged() and (name == "components_" or self._is_table(name)):
            raise ValueError(f"{name} cannot be set while topics are merged. Call merge_topics(None) first.")
        if name in ("topic_word_", "components_") and self._learnt():
            value = topic_table.assigned(self, name, value)
        if name == "tokenizer_" and self._learnt():
            if not isinstance(value, Tokenizer | None):
                raise ValueError(f"tokenizer_ must be a fitted fastgibbs.Tokenizer; got {value!r:.80}.")
            self._keep_in_setup(name, value, tokenizer=value._to_tree() if value else None)
        else:
            super().__setattr__(name, value)

    def _keep_in_setup(self, name: str, value: object, **fields: Any) -> None:
        """Sets an attribute that training does not learn, and that so outlasts a warm start too."""
        setup, learnt = replace(self._fit.setup, **fields), self._fit.learnt | {name: value}
        self._fit = replace(self._fit, setup=setup, learnt=learnt)
        self.__dict__[name] = value

    def _resuming(self, job: Job[AnySetup, Data]) -> Job[AnySetup, Data]:
        job = super()._resuming(job)
        if not job.setup.edits or not (run := job.resumed) or (run.best is None and not run.restarts_left):
            return job
        # Names and mergers are of the shown chain's topics, so no other chain may take its place.
        return replace(job, resumed=replace(run, chain=run.leader, best=None, restarts_left=0))

    def _edit(self, edits: Edits) -> Self:
        usual = {f"{type(self).__name__.lower()}{k}" for k, name in enumerate(edits.names) if name is None}
        if taken := usual.intersection(edits.names):
            raise ValueError(f"{min(taken)!r} already stands for a topic without a name. Choose another.")
        if not self._set_tables():
            self.__dict__.pop("components_", None)
        self._keep_in_setup("topic_names_", tuple(edits.names), edits=edits)
        self._hide_trained_tables()
        return self

    def _show(self, fit: Fit[AnySetup]) -> None:
        super()._show(fit)
        self._hide_trained_tables()

    def _hide_trained_tables(self) -> None:
        """Takes away the attributes that a merger changes, so that `__getattr__` answers for them."""
        for name in self._learnt() if self._has_merged() else ():
            if name in vars(self) and self._merged_attribute(name, self._merger()) is not None:
                del self.__dict__[name]

    def _has_merged(self) -> bool:
        return "_fit" in vars(self) and self._fit.setup.shown_edits.has_merged

    def _merger(self) -> Merger:
        return topic_table.merger(self)

    def _merged_attribute(self, name: str, merger: Merger) -> Any:
        """An attribute as the merged topics have it, or None if it does not go by topic. A model adds those
        that are not named as `topic_word_` and `doc_topic_` are."""
        if (value := self._learnt().get(name)) is None:
            return None
        if name.endswith("_topic_") or name in ("doc_topic_prior_", "weights_"):
            return merger.sum(value)
        if name.startswith("topic_") and isinstance(value, np.ndarray) and value.ndim == 2 and len(value) > 1:
            return merger.sum(value, 0) if name.endswith("_prior_") else merger.mean(value)
        if name == "assignments_":
            return merger.relabel(value)
        return len(merger.edits.names) if name == "n_components_" else None

    def _setup(self) -> AnySetup:
        self._check_fitted()
        return self._fit.setup

    def _word_names(self) -> list[str] | None:
        return self._fit.setup.columns.names

    def _topics(self) -> Floats:
        """Topics x words, as they were trained or set."""
        return topic_table.checked_topics(self)

    def _shown_topics(self) -> Floats:
        """`topic_word_`, without the copy that reading the attribute makes."""
        return self._merger().mean(self._topics())

    def _shown_sizes(self) -> Floats:
        return (merger := self._merger()).sum(merger.sizes)

    def _word_topics(self) -> Floats:
        """Words x topics, for the kernels."""
        return np.ascontiguousarray(topic_table.quick_topics(self).T)

    def _top_columns(self, n_words: int) -> NDArray[np.intp]:
        """Topics x n_words, or as many words as the model knows."""
        return np.array(self.top_words(n_words, feature_names=range(self._setup().columns.count)))

    def _doc_prior(self) -> Floats:
        return np.full(self._fit.setup.n_topics, self._table("doc_topic_prior_"))

    def _settable(self) -> dict[str, Check]:
        prior = {"doc_topic_prior_": self._read_doc_prior} if self._setup_type.has_doc_prior else {}
        return {"topic_word_": read_distributions, **prior}

    def _read_doc_prior(self, name: str, value: object, learnt: Floats) -> Floats | float:
        may_be_zero = self._setup_type.pseudo_counts(self._fit.setup.options)[0]
        prior = read_prior(name, value, learnt.shape, "one entry for each topic", may_be_zero)
        return prior if prior.ndim else float(prior)

    def _set_tables(self) -> Tree:
        components = topic_table.set_components(self)  # first, as it may change topic_word_
        return super()._set_tables() | components

    def _restore_tables(self, tables: Tree) -> None:
        super()._restore_tables({name: table for name, table in tables.items() if name != "components_"})
        if "components_" in tables:
            self.components_ = tables["components_"]

    def _state_from_tables(self, data: Data | None) -> tuple[AnySetup, Arrays]:
        setup, state = self._with_set_doc_prior()
        if "topic_word_counts" in state:
            sizes = np.maximum(state["topic_word_counts"].sum(axis=0), 1)
            state["topic_word_counts"] = self._word_topics() * sizes
        if data is not None:
            with Workers(self.n_jobs) as workers:
                state |= self._documents_state(data, self._mixtures(self._known_counts(data.words), workers))
        return setup, state

    def _with_set_doc_prior(self) -> tuple[AnySetup, Arrays]:
        """The setup and a copy of the shown state, whose prior is any `doc_topic_prior_` that is set."""
        setup, state = self._fit.setup, dict(self._fit.shown.state)
        if self._is_set("doc_topic_prior_") and "doc_topic_scales" in state:
            if len(state["doc_topic_scales"]) > 1:  # each topic's is being learnt apart
                state["doc_topic_scales"] = self._doc_prior() / setup.doc_prior
            else:
                setup, state["doc_topic_scales"] = replace(setup, doc_prior=self._doc_prior()), np.ones(1)
        return setup, state

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        """What a state says of the training documents, if they have those mixtures."""
        if isinstance(data.words, Corpus):
            return {"assignments": self._draw_topics(data.words, mixtures, self._word_topics())}
        return {"doc_topic_counts": mixtures * data.lengths[:, None]}

    def _draw_topics(self, corpus: Corpus, mixtures: Floats, word_topics: Floats) -> NDArray[np.int32]:
        key = Step(self._fit.run.schedule.seed, 0, 0).key("set")
        with Workers(self.n_jobs) as workers:
            return fold_in.draw_topics(corpus, mixtures, word_topics, key, workers).astype(np.int32)


AnyModel = TypeVar("AnyModel", bound=TopicModel[Any])


@available_if(lambda self: (inference := self._inference_if_valid()) and inference.learns_more)  # type: ignore[untyped-decorator]
def partial_fit(
    self: AnyModel, X: object, y: object = None, *, tokenizer: Tokenizer | None = None
) -> AnyModel:
    """Goes on training with more documents, and needs memory for these alone. Lists of tokens may have new
    words. The first call fixes the number of topics and the priors.

    With inference="online", it makes one pass. `LDA`'s default sampler samples the new documents, with what
    it has counted so far as their prior. A `tokenizer` replaces `tokenizer_`.
    """
    # A prepared corpus's own tokenizer would drop the words of later documents.
    return self._learn_more(X, y, tokenizer=tokenizer, keeps_tokenizer=False)


def _saved(tokenizer: object) -> Tree | None:
    if not isinstance(tokenizer, Tokenizer | None):
        raise ValueError(f"tokenizer must be the fastgibbs.Tokenizer that made X; got {tokenizer!r:.80}.")
    return tokenizer._to_tree() if tokenizer else None
