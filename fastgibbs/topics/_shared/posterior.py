"""Further states of a topic model's chain, and credible intervals from them.

A model with an exact sampler assigns `sample_posterior` and `posterior` in its class body.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, integer_or_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.model import labels_of
from fastgibbs._inference.dirichlet import Floats, distinct_priors
from fastgibbs._inference.intervals import Interval, ends_of, tail_of
from fastgibbs._kernels import draws
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.selection import read_rows
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, table_bytes
from fastgibbs.topics._shared.base import AnySetup, TopicModel
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.setup import Data, TopicSetup

THIN = 5  # sweeps between two states, which leaves most documents' shares nearly independent


def sample_posterior(
    self: TopicModel[AnySetup], X: object, n_samples: int, thin: int = 1, **side: Any
) -> Iterator[NDArray[np.int32]]:
    """Yields `n_samples` more states like `assignments_`, `thin` sweeps apart. `X` is the training data.

    It continues a copy of an exact sampler's chain, at temperature 1, and leaves the model unchanged. A model
    with side data needs that again too, by name, as in `y=y` or `links=links`. If you have set tables, the
    copy first draws its state from them.
    """
    states = self._sample_more(X, n_samples, thin, **side)[1]
    return map(self._merger().relabel, map(labels_of, states))


def posterior(
    self: TopicModel[AnySetup], X: object, n_samples: int = 200, thin: int | str = "auto", **side: object
) -> "Posterior":
    """Draws states of the chain, and returns what gives credible intervals from them. `X` is the training
    data.

    It repeats the sweeps that the model averaged, and goes on past them if it needs more, so the intervals
    lie around the model's own estimates. `thin="auto"` spaces the states over those sweeps, or over three
    times as many if they are few. Side data and tables that you have set are as for `sample_posterior`.
    """
    self._check_fitted()
    n_samples = check_integer("n_samples", n_samples, 10)
    share = (self.n_iter_ - self._own_schedule().burn_in) / n_samples
    is_replayed = self._fit.shown.first and not self._has_set_tables()
    spacing = max(round(share), min(round(3 * share), THIN), 1) if is_replayed else THIN
    thin = integer_or_auto("thin", thin, spacing, 1)
    return Posterior(
        *self._sample_more(X, n_samples, thin, "posterior", True, **side), n_samples, self._merger()
    )


class Posterior:
    """Made by a model's `posterior`. The topics have that model's numbers, and documents are those that it
    was fitted on. An item gets the same interval whatever else is asked for with it."""

    def __init__(self, job: Job[Any, Data], states: Iterator[Arrays], n_samples: int, merger: Merger) -> None:
        setup: TopicSetup = job.setup
        data, seed, inference = job.data.words, job.schedule.seed, setup.inference
        sampler = inference.make(replace(job, workers=Workers(None))) if inference.draws_mixtures else None
        n_topics = setup.n_topics + setup.has_later_topics
        dtype = np.min_scalar_type(n_topics - 1)
        n_drawn = setup.n_documents if sampler else 0
        check_memory(
            (n_samples * dtype.itemsize + 16.0) * setup.n_assignments
            + 48.0 * (len(data.words) if isinstance(data, Corpus) else data.nnz)  # indexed here, and sampled
            + table_bytes(setup.n_documents, setup.columns.count, n_topics, 0)
            + (64.0 + 4 * n_drawn) * n_samples * setup.n_topics
            + 48.0 * n_drawn * n_topics,
            f"Keeping {n_samples:,} states of {setup.n_assignments:,} assignments",
            "Lower n_samples, and raise thin instead.",
        )
        self._setup, self._step, self._merger = setup, Step(seed, 0, 0), merger
        # Whatever has a topic, a token or a whole document, is a unit.
        self._topics = np.empty((n_samples, setup.n_assignments), dtype)
        self._doc_priors, self._sizes = np.empty((2, n_samples, n_topics))
        self._word_scales = np.empty((n_samples, 1))
        self._drawn = np.empty((n_drawn, n_samples, setup.n_topics), np.float32)
        self._has_mixtures = isinstance(data, Corpus)
        if isinstance(data, Corpus):
            self._offsets, words, self._counts = data.offsets, data.words, np.ones_like(data.words)
            self._units: Array = np.arange(len(words))
        else:
            self._offsets, words, self._counts = np.arange(setup.n_documents + 1), data.indices, data.data
            self._units = np.repeat(self._offsets[:-1], np.diff(data.indptr))
        lengths = np.bincount(self._units, self._counts, setup.n_assignments)
        order = np.argsort(words, kind="stable")
        self._units, self._counts = self._units[order], self._counts[order]
        self._word_starts = running_sum(np.bincount(words, minlength=setup.columns.count))
        self._word_priors = distinct_priors(setup.word_prior, n_topics, setup.columns.count)
        prior_sums = np.broadcast_to(setup.word_prior, (n_topics, setup.columns.count)).sum(axis=1)

        for n, state in enumerate(states):
            self._topics[n] = np.minimum(labels_of(state), n_topics - 1)
            self._word_scales[n] = state["topic_word_scales"][0]
            self._doc_priors[n] = setup.priors(state)[0]
            self._sizes[n] = np.bincount(self._topics[n], lengths, n_topics)
            if isinstance(sampler, CollapsedLDA):
                self._drawn[:, n] = sampler.draw_mixtures(sampler.restore(state), Step(seed, 0, -n))
        self._sizes += self._word_scales * prior_sums

    def doc_topic(self, documents: object = None, *, level: float = 0.9) -> Interval:
        """Documents x topics: each one's shares. `documents` are row numbers or a mask; all by default."""
        return self._intervals(self._draw_document, self._rows(documents), level)

    def topic_word(self, words: object = None, *, level: float = 0.9) -> Interval:
        """Topics x words: each word's probability. `words` are names, column numbers or a mask; all by
        default."""
        columns = self._setup.columns
        chosen = range(columns.count) if words is None else columns.find_all(words, "words")
        return Interval(*(table.T for table in self._intervals(self._draw_word, chosen, level)))

    def prevalence(self, documents: object = None, *, level: float = 0.9) -> Interval:
        """For each topic, its mean share of a group of documents, given by row numbers or a mask.

        A mask has True or False, or 1 or 0, for each document."""
        rows = self._rows(documents)
        if not len(rows):
            raise ValueError("documents selects no document, so there is no prevalence.")

        def draw_group(_: int) -> tuple[Floats, Floats]:
            totals = np.zeros((2, len(self._sizes), len(self._merger.edits.names)))
            for row in rows:
                totals += self._draw_document(row)
            return totals[0] / len(rows), totals[1] / len(rows)

        return Interval(*(table[0] for table in self._intervals(draw_group, [0], level)))

    def _intervals(
        self, draw: Callable[[int], tuple[Floats, Floats]], items: Sequence[int], level: float
    ) -> Interval:
        """draw(item) gives samples x topics twice: the means given each state, and a draw given it."""
        tail = tail_of(level)
        result = np.empty((3, len(items), len(self._merger.edits.names)))
        for place, item in enumerate(items):
            means, values = draw(item)
            result[:, place] = means.mean(axis=0), *ends_of(values, tail)
        return Interval(*result)

    def _draw_document(self, row: int) -> tuple[Floats, Floats]:
        if len(self._drawn):
            return (drawn := self._shown(self._drawn[row].astype(np.float64))), drawn
        shapes = self._count(self._topics[:, self._offsets[row] : self._offsets[row + 1]], 1)
        if not self._has_mixtures:
            return (shown := self._shown(shapes)), shown
        shapes += self._doc_priors
        means = shapes / shapes.sum(axis=1, keepdims=True)
        draws.dirichlet_rows(shapes, self._step.key("document", row))
        return self._shown(means), self._shown(shapes)

    def _draw_word(self, column: int) -> tuple[Floats, Floats]:
        """A Dirichlet's part is a beta variable."""
        entries, (priors, rows) = slice(*self._word_starts[column : column + 2]), self._word_priors
        shapes = self._count(self._topics[:, self._units[entries]], self._counts[entries])
        shapes += self._word_scales * priors[rows[column]]
        shapes, sizes = self._shown(shapes), self._shown(self._sizes)
        parts = np.ascontiguousarray(np.stack([shapes, np.maximum(sizes - shapes, 1e-300)], axis=-1))
        draws.dirichlet_rows(parts.reshape(-1, 2), self._step.key("word", column))
        return shapes / sizes, parts[..., 0]

    def _shown(self, table: Floats) -> Floats:
        """From samples x the chain's topics, of which the last may stand for later ones, to the model's."""
        return self._merger.sum(table[:, : self._setup.n_topics])

    def _count(self, topics: Array, weights: Array | int) -> Floats:
        """From samples x units to samples x topics."""
        n_cells, n_topics = self._sizes.size, self._sizes.shape[1]
        cells = topics + np.arange(0, n_cells, n_topics)[:, None]
        counts = np.bincount(cells.ravel(), np.broadcast_to(weights, cells.shape).ravel(), n_cells)
        return np.asarray(counts, np.float64).reshape(-1, n_topics)

    def _rows(self, documents: object) -> list[int]:
        n_rows = self._setup.n_documents
        return list(range(n_rows)) if documents is None else read_rows("documents", documents, n_rows)
