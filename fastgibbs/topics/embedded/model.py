"""Topics of short texts, from their words and their sentence embeddings together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fastgibbs._checks import check_integer, check_stored, integer_or_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import product_by_row
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.side import Side
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS_WITH_MATRIX
from fastgibbs.topics._one_topic.setup import OneTopicSetup, memberships, one_topic_needs
from fastgibbs.topics._shared import fold_in
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.setup import Data, TopicInference
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup
from fastgibbs.topics.embedded import space
from fastgibbs.topics.embedded.sampler import CollapsedEmbedded, log_densities

# "auto" has this many neighbours, but no more than a quarter of an average topic's documents.
USUAL_NEIGHBOURS, MOST_NEIGHBOURS = 10, 100


def _needs(work: Workload) -> Needs:
    assert work.side.embeddings is not None
    (n_documents, n_dimensions), n_topics = work.side.embeddings.shape, work.n_topics
    n_sampled, n_compared = min(n_documents, space.MOST_SAMPLED), max(space.N_COMPARED, n_topics)
    n_kept = min(max(space.N_MODELLED, n_topics), n_dimensions)
    sampling = plus(one_topic_needs(work), -8 * work.documents.n_entries)  # a sweep needs no second matrix
    # The components are found, and then the neighbours, before any sampling.
    for_components = 32 * n_dimensions * (n_sampled + min(n_dimensions, n_documents))
    for_neighbours = 16 * space.ROWS_AT_A_TIME * n_sampled + 32 * n_documents * min(n_compared, n_dimensions)
    beyond_sampling = max(for_components, for_neighbours, sampling.memory) - sampling.memory
    throughout = n_documents * (4 * n_dimensions + 16 * n_kept + 8 * n_topics)
    return plus(sampling, beyond_sampling + throughout, saved=8 * n_dimensions * n_compared)


def _make_sampler(job: Job["EmbeddedSetup", Data]) -> CollapsedEmbedded:
    setup, embeddings = job.setup, job.data.side.embeddings
    assert embeddings is not None
    weight = setup.side_priors["embedding_weight"]
    return CollapsedEmbedded(setup.problem(job), embeddings, setup.n_neighbors, weight)


@dataclass(frozen=True, eq=False)
class EmbeddedSetup(OneTopicSetup, VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": TopicInference.named("collapsed", _make_sampler, max_iter=200, needs=_needs)
    }
    prior_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"embedding_weight": (1e-3, 1e3)}

    n_neighbors: int = 0

    def fixed_given_data(self) -> dict[str, object]:
        return {"n_neighbors": self.n_neighbors}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        check_integer("n_neighbors", tree["n_neighbors"], 0, MOST_NEIGHBOURS)
        return super().from_tree(tree)

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        means, shape = chain.estimates, (self.n_topics, space.Space.kept_in(chain.estimates).axes.shape[1])
        check_stored("the centres", means["centres"], np.float64, shape, -1e20, 1e20)
        check_stored("the embeddings' variance", means["variance"], np.float64, (1,), 1e-70, 1e50)


@dataclass(eq=False, repr=False, kw_only=True)
class EmbeddedTopics(LDAVariant[EmbeddedSetup]):
    """A model for short texts, in which a document's one topic gives both its words and its embedding.

        phi_k ~ Dirichlet(topic_word_prior),  mu_k ~ Normal(0, variance)   for each topic k
        pi ~ Dirichlet(doc_topic_prior)                                    one mixture for the whole corpus
        z_d ~ pi,  w_di ~ phi_(z_d),  e_d ~ Normal(mu_(z_d), variance)     for each document d

    Here e_d is the document's embedding in the corpus's leading 50 principal components. The variance is the
    same in every direction, and is set from the data before sampling.

    It has the parameters, attributes and methods of `UnigramMixture`'s collapsed sampler, but for labels,
    tempering and `log_likelihood`; and these.

    Given `embeddings=`, `transform` and `predict` use them as evidence, and so do the scores, which are of
    the words. Without, they go by the words alone.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        In training, each embedding is first averaged with so many of the nearest others, at most 100. That
        takes away much of what is peculiar to one text. "auto" is 10, or fewer in a small corpus.
    embedding_weight : float, default=1.0
        How much the embeddings count beside the words. It divides the variance.
    """

    doc_topic_prior: ArrayLike = 1.0
    topic_word_prior: ArrayLike = 0.1
    n_neighbors: int | str = "auto"
    embedding_weight: float = 1.0

    _name_in_file, _setup_type, _side_names = "EmbeddedTopics", EmbeddedSetup, ("embeddings",)
    _most_topics, _fold_in_bytes, _transforms_with_side = MAX_TOPICS_WITH_MATRIX, (60, 12), True

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        embeddings: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """`embeddings` is documents x dimensions, from `fastgibbs.embed` or any other model. A row of zeros
        or NaN means that the document has none, and counts by its words alone."""
        return self._learn(X, y, embeddings=embeddings, feature_names=feature_names, tokenizer=tokenizer)

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        if given.get("embeddings") is None:
            raise ValueError(
                "EmbeddedTopics needs embeddings. Write fit(X, embeddings=fastgibbs.embed(texts)); or, for "
                "the words alone, use UnigramMixture."
            )
        return Side(embeddings=space.read_embeddings(given["embeddings"], n_documents))

    def _may_be_side(self, y: object) -> bool:
        return getattr(y, "ndim", 1) == 2

    def _complete_setup(self, setup: EmbeddedSetup, data: Data) -> EmbeddedSetup:
        assert data.side.embeddings is not None
        if not (n_embedded := int(data.side.embeddings.any(axis=1).sum())):
            raise ValueError("Every row of embeddings is zeros or NaN, so no document has an embedding.")
        auto = min(USUAL_NEIGHBOURS, n_embedded // (4 * setup.n_topics))
        n_neighbors = integer_or_auto("n_neighbors", self.n_neighbors, auto, 0, MOST_NEIGHBOURS)
        return replace(super()._complete_setup(setup, data), n_neighbors=n_neighbors)

    def _mixtures(self, counts: csr_array, workers: Workers) -> Floats:
        return self._memberships(counts, workers, None)[0]

    def _mixtures_given(self, counts: csr_array, side: Side, workers: Workers) -> Floats:
        return self._memberships(counts, workers, self._evidence(side))[0]

    def _held_out_scores(
        self, observed: csr_array, held_out: csr_array, workers: Workers, evidence: Floats | None = None
    ) -> Floats:
        whole, half = (
            self._memberships(part, workers, evidence)[1] for part in (observed + held_out, observed)
        )
        return whole - half

    def _scores_given(self, counts: csr_array, side: Side, workers: Workers) -> tuple[Floats, float]:
        observed, held_out = fold_in.halves(counts, workers)
        return self._held_out_scores(observed, held_out, workers, self._evidence(side)), held_out.data.sum()

    def _memberships(
        self, counts: csr_array, workers: Workers, evidence: Floats | None
    ) -> tuple[Floats, Floats]:
        return memberships(counts, self._table("weights_"), self._word_topics(), workers, evidence)

    def _evidence(self, side: Side) -> Floats:
        """Documents x topics: the log-density of each embedding, but for a constant in each row."""
        assert side.embeddings is not None
        means, rows = self._fit.shown.estimates, np.flatnonzero(side.embeddings.any(axis=1))
        logs = np.zeros((len(side.embeddings), self._fit.setup.n_topics))
        if len(logs):
            points, centres = space.Space.kept_in(means).points(side.embeddings[rows]), means["centres"]
            logs[rows] = log_densities(product_by_row(points, centres.T), centres, means["variance"][0])
        logs -= logs.max(axis=1, keepdims=True)
        return logs

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"weights_": read_distributions}

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        with Workers(self.n_jobs) as workers:
            chances = self._mixtures_given(self._known_counts(data.words), data.side, workers)
        return {"assignments": chances.argmax(axis=1).astype(np.int32)}
