"""Sampling for documents with one topic each, which gives both their words and a point.

Each sweep draws the topics' centres, and then each document's topic given those, with the words' tables and
the topics' weights integrated out. So the centres are no part of the state.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._inference.clusters import k_means
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._inference.table_method import TableState
from fastgibbs._training.run import Array, Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs.topics._one_topic.inference import CollapsedMixture, MixtureProblem
from fastgibbs.topics.embedded.space import Singles, Space

# A priori, a centre is normal around 0, as if one point had been seen there.
PRIOR_POINTS = 1.0

# An embedding is made from the same text as the words, so much of its evidence is theirs again. On headlines,
# titles and posts, it does best with this many times its measured variance.
WIDENING = 2.0


def sums_by_topic(points: Floats, topics: Array, n_topics: int) -> tuple[Floats, Floats]:
    """Each topic's sum of its points, and as a column their number."""
    members = csr_array((np.ones(len(topics)), (topics, np.arange(len(topics)))), (n_topics, len(topics)))
    return np.asarray(members @ points), np.bincount(topics, minlength=n_topics)[:, None].astype(np.float64)


def round_variance(points: Floats, topics: Array, n_topics: int) -> float:
    """The variance of the points around their topics' means, along a direction in which they vary.

    It is the sum of the squared eigenvalues of their covariance over the sum of the eigenvalues. The plain
    mean would be far less, and would count the many directions in which nothing varies as evidence.
    """
    sums, sizes = sums_by_topic(points, topics, n_topics)
    misses = points - (sums / np.maximum(sizes, 1))[topics]
    with one_blas_thread():
        covariance = misses.T @ misses / len(points)
    least = max(1e-4 * float(np.square(points).mean()), 1e-60)  # where each topic's points are all alike
    return max(float(np.square(covariance).sum() / max(np.trace(covariance), 1e-100)), least)


def log_densities(products: Floats, centres: Floats, variance: float) -> Floats:
    """Points x topics, but for a constant in each row. `products` is points @ centres.T."""
    logs: Floats = (products - np.square(centres).sum(axis=1) / 2) / variance
    return logs


class CollapsedEmbedded(CollapsedMixture):
    def __init__(self, problem: MixtureProblem, embeddings: Singles, n_neighbors: int, weight: float) -> None:
        super().__init__(problem)
        self._n_topics = n_topics = problem.n_topics
        self._rows, self._widening = np.flatnonzero(embeddings.any(axis=1)), WIDENING / weight
        present = embeddings if len(self._rows) == len(embeddings) else embeddings[self._rows]
        # The model's data are the points that are averaged with their neighbours.
        self._space, self._own_points, self._points = Space.of(
            present, n_topics, n_neighbors, problem.workers
        )
        # Every chain has the same variance, and so the same posterior.
        self._variance = self._widening * round_variance(
            self._points, k_means(self._points, n_topics, 0), n_topics
        )

    def init(self, step: Step) -> TableState:
        topics = np.random.default_rng(step.key("start")).integers(self._n_topics, size=len(self._evidence))
        topics[self._rows] = k_means(self._points, self._n_topics, step.key("clusters"))
        return TableState(self.problem.count(path := topics.astype(np.uint16)), self._unit_scales(), path)

    def step(self, state: TableState, step: Step) -> None:
        sums, weights = self._centre_posterior(state, self._points)
        noise = np.random.default_rng(step.key("centres")).standard_normal(sums.shape)
        centres = sums / weights + noise * np.sqrt(self._variance / weights)
        with one_blas_thread():
            self._evidence[self._rows] = log_densities(self._points @ centres.T, centres, self._variance)
        self._sweep(state, step, self._evidence)

    def estimate(self, state: TableState, means: Arrays, weight: float) -> None:
        """A new document has no neighbours, so its centres and variance are those of the unaveraged
        points."""
        assert state.path is not None
        super().estimate(state, means, weight)
        sums, weights = self._centre_posterior(state, self._own_points)
        average(means, "centres", sums / weights, weight)
        variance = self._widening * round_variance(self._own_points, state.path[self._rows], self._n_topics)
        average(means, "variance", np.array([variance]), weight)
        self._space.keep_in(means)

    @cached_property
    def _evidence(self) -> Floats:
        return np.zeros((self.problem.matrix.shape[0], self._n_topics))

    def _centre_posterior(self, state: TableState, points: Floats) -> tuple[Floats, Floats]:
        """A centre is normal, with the mean sum / weight and the points' variance over that weight."""
        assert state.path is not None
        sums, sizes = sums_by_topic(points, state.path[self._rows], self._n_topics)
        return sums, sizes + PRIOR_POINTS

    def _objective(self, state: TableState) -> float:
        """With the points' density, but for a constant. The centres are integrated out."""
        sums, weights = self._centre_posterior(state, self._points)
        squares = np.square(self._points).sum() - (np.square(sums) / weights).sum()
        of_centres = sums.shape[1] * np.log(weights / PRIOR_POINTS).sum()
        return super()._objective(state) - float(squares / self._variance + of_centres) / 2
