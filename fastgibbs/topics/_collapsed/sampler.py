"""Collapsed Gibbs sampling for LDA, parallel and exact. docs/sampler.md derives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import padded, round_up
from fastgibbs._io import storage
from fastgibbs._kernels import dispatch, draws, lda
from fastgibbs._training.run import Array, Arrays, average
from fastgibbs._training.schedule import MAX_BLOCKS, Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._collapsed.count_rows import CountRows, merge_cells
from fastgibbs.topics._collapsed.layers import LayeredView, Places
from fastgibbs.topics._collapsed.partition import Grouping
from fastgibbs.topics._collapsed.view import DOC_INFLATION, DocumentTerms, Kernel, Tokens, View, ViewState
from fastgibbs.topics._shared.start import start_topics

MAX_TOPICS = 65_000  # a topic is a uint16, and so is the padded width that marks a gap in a list
MAX_TOPICS_WITH_MATRIX = 1000  # a model with a K x K matrix spends K^3 on it in a sweep

# The means of the exponential hyperpriors. They matter only on a handful of documents, which would
# otherwise drift to a word prior so large that all topics look alike.
EXPECTED_DOC_PRIOR, EXPECTED_WORD_PRIOR = 0.25, 0.03

# Blocks are exact at temperature 1 only. At others a token's weights are off by about 1 / (2 n), for n
# tokens of a topic in a block, so a tempered run keeps n at least this large on average.
TEMPERED_BLOCK_TOKENS = 100


def auto_blocks(n_tokens: int, n_topics: int) -> int:
    """A power of two, so that it divides among threads. More blocks keep more threads busy, but a sweep
    loads each word's row once for each, and each of its n_blocks**2 tasks reads every topic's total."""
    affordable = min(n_tokens ** (1 / 3) / 8, math.sqrt(n_tokens / (35 * min(n_topics, 4000))), MAX_BLOCKS)
    return 1 << max(math.floor(math.log2(affordable)), 0)


def sweeps_for(n_tokens: int, fewest: int) -> int:
    """The planned length. With few tokens the posterior is wide, and its mean takes many sweeps to find,
    though the objective has long been level. Those sweeps are cheap. A tiny corpus mixes quickly again."""
    sizes, lengths = [5e3, 3e4, 8e4, min(8e4 * 3000 / fewest, 1e6)], [600, 3000, 3000, fewest]
    return 20 * round(math.exp(np.interp(math.log(n_tokens), np.log(sizes), np.log(lengths))) / 20)


def table_bytes(n_documents: int, n_words: int, n_topics: int, n_copies: int) -> int:
    """Memory for the counts at their widest, and for copies of the fitted tables."""
    counts: int = (n_documents + n_words) * 5 * round_up(n_topics, dispatch.LANES)
    return counts + n_copies * 8 * n_topics * (n_documents + 2 * n_words)


def doc_scaling(doc_prior: Floats, n_topics: int) -> dirichlet.Scaling:
    """From a number, each topic's document prior is learnt apart; an array keeps its proportions."""
    return dirichlet.Scaling.of(doc_prior, EXPECTED_DOC_PRIOR, 1 if doc_prior.ndim else n_topics)


def word_scaling(word_prior: Floats) -> dirichlet.Scaling:
    return dirichlet.Scaling.of(word_prior, EXPECTED_WORD_PRIOR)


def assignments_name(table: str) -> str:
    return "assignments" if table == "topic_word" else f"{table}_assignments"


def table_of(assignments: str) -> str:
    """Undoes `assignments_name`."""
    return "topic_word" if assignments == "assignments" else assignments.removesuffix("_assignments")


class SamplerInput(NamedTuple):
    """What the sampler is built from. It drops the corpus once it has started, which can so be freed."""

    corpus: Corpus
    n_topics: int
    doc_prior: Floats  # broadcasts to (topics)
    word_prior: Floats  # broadcasts to (topics, words)
    scalings: list[dirichlet.Scaling]  # how each of the two is learnt
    schedule: Schedule
    workers: Workers


@dataclass
class SweepState:
    views: list[ViewState]  # one for each vocabulary, the words' first
    doc_rows: CountRows  # (documents, topics) the tokens of all views, in the partition's order
    doc_scales: Floats  # (topics or 1) the prior is these times the one given
    more: Arrays = field(default_factory=dict)  # the other variables of a variant of LDA
    doc_tally: dirichlet.Counts | None = None  # the histogram of `doc_rows`, until the next sweep


class CollapsedLDA:
    """The method for the training loop, which the samplers of LDA's variants extend."""

    variables: tuple[str, ...] = ()  # the names in a state's `more`
    has_doc_prior = True  # whether the history reports it
    has_own_weights = has_responses = False  # whether `_sweep` will be passed those, which decides the kernel

    def __init__(
        self, given: SamplerInput, other_views: Sequence[Tokens] = (), places: Places | None = None
    ) -> None:
        """With `places`, the topics' words differ from document to document."""
        corpus, n_topics, doc_prior, word_prior, scalings, schedule, workers = given
        n_blocks = min(schedule.n_blocks, corpus.n_words)
        if schedule.is_tempered:
            n_blocks = min(n_blocks, max(len(corpus.words) // (TEMPERED_BLOCK_TOKENS * n_topics), 1))
        self._n_topics, self._schedule, self._workers = n_topics, schedule, workers
        kernel = Kernel.choose(n_topics, schedule.is_tempered or self.has_own_weights or places is not None)
        words_are_alike = word_prior.shape[-1:] in ((), (1,))
        if words_are_alike and not other_views and not self.has_responses:
            kernel = kernel.oriented(corpus, n_blocks)
        self._kernel = kernel
        self._lengths = sum((tokens.corpus.lengths for tokens in other_views), corpus.lengths)
        self._documents = documents = Grouping.balance(self._lengths, n_blocks)
        self._tokens = [Tokens("topic_word", corpus, word_prior, scalings[1]), *other_views]
        self._scratch, self._make_view = corpus.scratch, partial(LayeredView, places) if places else View
        self._start = (corpus, word_prior) if schedule.starts_online else None
        self._doc_prior, self._doc_scaling = np.broadcast_to(doc_prior, n_topics).copy(), scalings[0]
        self._doc_prior_rows = np.zeros_like(documents.lengths)
        self._doc_length_counts = np.unique(self._lengths, return_counts=True)

    @cached_property
    def _views(self) -> list[View]:
        """Made on first use, so that they and the online start do not take memory at the same time."""
        shared = self._documents, self._n_topics, self._kernel, self._workers
        tokens, self._tokens = self._tokens, []
        return [self._make_view(one, number, *shared) for number, one in enumerate(tokens)]

    def init(self, step: Step) -> SweepState:
        topics = [self._start_topics(*self._start, step)] if self._start else []
        self._release_corpus()
        topics = [storage.take(started, self._views[0].positions, np.uint16) for started in topics]
        for view in self._views[len(topics) :]:
            topics.append(storage.zeros(view.positions.shape, np.uint16, self._scratch))
            draws.uniform_labels(self._n_topics, step.key("start", view.number), topics[-1])
        scales = [np.ones_like(view.scaling.rates) for view in self._views]
        return self._count(topics, np.ones_like(self._doc_scaling.rates), scales, {})

    def step(self, state: SweepState, step: Step) -> None:
        self._sweep(state, step)

    def tune(self, state: SweepState, step: Step) -> None:
        def learn(counts: dirichlet.Counts, scales: Floats, scaling: dirichlet.Scaling, name: str) -> Floats:
            if scaling.is_fixed:
                return scales
            if self._schedule.prior_update == "sample":
                return dirichlet.sample_scales(counts, scales, scaling, step, name)
            return dirichlet.optimize_scales(counts, scales, scaling, self._workers)

        state.doc_scales = learn(self._doc_tally(state), state.doc_scales, self._doc_scaling, "alpha")
        for view, own in self._counted_views(state):
            name = view.table if view.number else "beta"
            own.scales = learn(view.tally(own), own.scales, view.scaling, name)

    def objective(self, state: SweepState) -> dict[str, float]:
        """log p(words, topics | priors), whatever the temperature and inflation."""
        views = self._counted_views(state)
        of_views = sum(view.log_likelihood(own) for view, own in views)
        history = {"objective": self._documents_log_likelihood(state) + of_views}
        if self.has_doc_prior:
            history["doc_topic_prior_mean"] = float(np.mean(self._doc_prior * state.doc_scales))
        means = {f"{view.table}_prior_mean": float(view.mean_prior * own.scales[0]) for view, own in views}
        return history | means

    def invariants(self, state: SweepState) -> dict[str, float]:
        views = self._counted_views(state)[::-1]
        names, tallies = [view.table for view, _ in views], [view.tally(own) for view, own in views]
        of_views = dirichlet.invariants(names, tallies, [own.scales for _, own in views])
        return {"doc_topic_log_likelihood": self._documents_log_likelihood(state)} | of_views

    def estimate(self, state: SweepState, means: Arrays, weight: float) -> None:
        """The tables' posterior means given this state: (count + prior) / (total + prior sum)."""
        self._average_mixtures(state, means, weight)
        for view, own in self._counted_views(state):
            view.estimate(own, means, weight)
        average(means, "topic_sizes", self._views[0].sizes(state.views[0]), weight)

    def draw_mixtures(self, state: SweepState, step: Step) -> Floats:
        """Documents x topics, given this state."""
        shapes = self._doc_counts(state) + self._doc_prior * state.doc_scales
        draws.dirichlet_rows(shapes, step.key("mixtures"))
        return shapes

    def export(self, state: SweepState) -> Arrays:
        arrays, others = {}, {"doc_topic_scales": state.doc_scales}
        for view, own in zip(self._views, state.views, strict=True):
            arrays[assignments_name(view.table)] = storage.put(own.topics, view.positions, np.int32)
            arrays |= view.export(own)
            others[f"{view.table}_scales"] = own.scales
        return arrays | {name: array.copy() for name, array in (others | state.more).items()}

    def restore(self, arrays: Arrays) -> SweepState:
        views = self._views
        topics = [storage.take(arrays[assignments_name(v.table)], v.positions, np.uint16) for v in views]
        scales = [arrays[f"{view.table}_scales"] for view in views]
        state = self._count(topics, arrays["doc_topic_scales"], scales, arrays)
        state.more = {name: arrays[name].copy() for name in self.variables}
        return state

    def _counted_views(self, state: SweepState) -> list[tuple[View, ViewState]]:
        """Each view with its state, whose counts of the words are up to date."""
        return list(zip(self._views, state.views, strict=True))

    def _start_topics(self, corpus: Corpus, word_prior: Floats, step: Step) -> NDArray[np.uint16]:
        """A topic for each token, in the corpus's order."""
        return start_topics(corpus, word_prior, self._n_topics, step, self._workers)

    def _release_corpus(self) -> None:
        """Once a chain has begun, only a further restart has a use for the corpus in its own order."""
        self._start = self._start if self._schedule.n_init > 1 else None

    def _count(
        self, topics: list[Array], doc_scales: Floats, scales: list[Floats], arrays: Arrays
    ) -> SweepState:
        self._release_corpus()
        doc_rows = CountRows.empty(self._documents, self._kernel.width, self._kernel.is_sparse, self._scratch)
        views = [view.count(topics[n], scales[n], doc_rows, arrays) for n, view in enumerate(self._views)]
        return SweepState(views, doc_rows, doc_scales)

    def _sweep(
        self,
        state: SweepState,
        step: Step,
        own_weights: NDArray[np.float32] | None = None,
        count_weight: float = 0.0,
        responses: "lda.Responses | None" = None,
    ) -> None:
        """`DocumentTerms` describes the further arguments."""
        prior = padded(self._inflated_prior(state, step), self._kernel.width)
        state.doc_tally = None
        for view, own in zip(self._views, state.views, strict=True):
            view.sweep(own, DocumentTerms(prior, own_weights, count_weight, responses), step)

    def _inflated_prior(self, state: SweepState, step: Step) -> Floats:
        prior: Floats = self._doc_prior * state.doc_scales * DOC_INFLATION**step.inflation
        return prior

    def _doc_counts(self, state: SweepState, row_scales: Floats | None = None) -> Floats:
        """Documents x topics, in the corpus's order."""
        counts = np.zeros((len(self._lengths), self._n_topics))
        row_scales = np.ones(len(counts)) if row_scales is None else row_scales[self._documents.order]
        prior, order = np.zeros(self._n_topics), self._documents.order
        state.doc_rows.blend(prior, row_scales, 1.0, order, counts, self._workers)
        return counts

    def _average_mixtures(self, state: SweepState, means: Arrays, weight: float) -> None:
        if not means:
            shape = len(self._lengths), self._n_topics
            means["doc_topic"] = storage.zeros(shape, np.float64, self._scratch)
        self._estimate_mixtures(state, means["doc_topic"], weight)

    def _estimate_mixtures(self, state: SweepState, mean: Floats, weight: float) -> None:
        prior = self._doc_prior * state.doc_scales
        row_scales = 1 / (self._documents.lengths + prior.sum())
        state.doc_rows.blend(prior, row_scales, weight, self._documents.order, mean, self._workers)

    def _documents_log_likelihood(self, state: SweepState) -> float:
        """The log joint probability, without the terms of the views' tables."""
        return self._doc_tally(state).log_likelihood(state.doc_scales)

    def _doc_tally(self, state: SweepState) -> dirichlet.Counts:
        if state.doc_tally is None:
            cells = merge_cells(self._tally_rows(state))
            state.doc_tally = self._tally_of(*cells, *self._doc_length_counts)
        return state.doc_tally

    def _tally_rows(self, state: SweepState) -> list[tuple[NDArray[np.int64], ...]]:
        return [state.doc_rows.tally(self._n_topics, self._doc_prior_rows, self._workers)]

    def _tally_of(self, *histograms: NDArray[np.int64]) -> dirichlet.Counts:
        """Takes a histogram of the cells (topics, counts, repeats), and one of the mixtures (totals,
        repeats)."""
        topics, counts, repeats, totals, total_repeats = histograms
        n_groups = len(self._doc_scaling.rates)  # one for each topic, or one for all
        group_sums = self._doc_prior.reshape(1, n_groups, -1).sum(axis=2)
        return dirichlet.Counts(
            topics % n_groups, self._doc_prior[topics], counts, repeats, group_sums, totals, total_repeats
        )
