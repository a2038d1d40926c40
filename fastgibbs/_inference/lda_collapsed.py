"""Collapsed Gibbs sampling for LDA, parallel and exact. docs/sampler.md derives it."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.count_rows import CountRows, aligned_zeros, padded, round_up
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.partition import partition_corpus
from fastgibbs._kernels import dispatch, draws, lda, rows
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus

MAX_TOPICS = 65_000  # a topic is a uint16, and so is the padded width that marks a gap in a list

# From this many topics, the kernel for many is the faster.
MANY_TOPICS = 450
# In that kernel, a row is a list until it has this many tokens for each topic.
DENSE_DOCUMENT_TOKENS, DENSE_WORD_TOKENS = 1 / 6, 1 / 8

# The means of the exponential hyperpriors. They matter only on a handful of documents, which would
# otherwise drift to a word prior so large that all topics look alike.
EXPECTED_DOC_PRIOR, EXPECTED_WORD_PRIOR = 0.25, 0.03

# Wide priors let the first sweeps move freely, which ends in a better mode.
DOC_INFLATION, WORD_INFLATION = 3.0, 10.0

# Blocks are exact at temperature 1 only. At others a token's weights are off by about 1 / (2 n), for n
# tokens of a topic in a block, so a tempered run keeps n at least this large on average.
TEMPERED_BLOCK_TOKENS = 100

# A kernel call cannot be interrupted, so it gets only enough rounds to weigh about this many topics.
WEIGHTS_IN_CALL = 2**30


def auto_blocks(n_tokens: int, n_topics: int) -> int:
    """A power of two, so that it divides among threads. More blocks keep more threads busy, but a sweep
    loads each word's row once for each, and draws n_topics * n_blocks**2 gammas."""
    affordable = min(n_tokens ** (1 / 3) / 8, math.sqrt(n_tokens / (35 * min(n_topics, 4000))), 64)
    return 1 << max(math.floor(math.log2(affordable)), 0)


def table_bytes(n_documents: int, n_words: int, n_topics: int, n_copies: int) -> int:
    """Memory for the counts at their widest, and for copies of the fitted tables."""
    counts: int = (n_documents + n_words) * 4 * round_up(n_topics, dispatch.LANES)
    return counts + n_copies * 8 * n_topics * (n_documents + 2 * n_words)


def doc_scaling(doc_prior: Floats, n_topics: int) -> dirichlet.Scaling:
    """From a number, each topic's document prior is learnt apart; an array keeps its proportions."""
    return dirichlet.Scaling.of(doc_prior, EXPECTED_DOC_PRIOR, 1 if doc_prior.ndim else n_topics)


def word_scaling(word_prior: Floats) -> dirichlet.Scaling:
    return dirichlet.Scaling.of(word_prior, EXPECTED_WORD_PRIOR)


@dataclass(frozen=True)
class Kernel:
    """Which kernel runs, and the shape of its tables."""

    width: int
    span_shift: int = 0  # 0 is the kernel for few topics
    dense_documents_from: int = 0
    dense_words_from: int = 0

    @classmethod
    def choose(cls, n_topics: int, tempered: bool) -> "Kernel":
        if tempered or n_topics < MANY_TOPICS:
            return cls(round_up(n_topics, dispatch.LANES))
        # A token sums a few spans in full and one vector for each span; this balances the two.
        span_shift = min(round(math.log2(9 * n_topics) / 2), 9)
        return cls(
            round_up(n_topics, 2**span_shift),
            span_shift,
            math.ceil(n_topics * DENSE_DOCUMENT_TOKENS),
            math.ceil(n_topics * DENSE_WORD_TOKENS),
        )


@dataclass
class State:
    """Tokens, documents and words are in the partition's order."""

    topics: NDArray[np.uint16]  # (tokens)
    doc_scales: Floats  # (topics or 1) the priors are these times those given
    word_scales: Floats  # (1)
    doc_rows: CountRows
    word_rows: CountRows
    totals: NDArray[np.int64]  # (blocks, topics)
    tallies: tuple[dirichlet.Counts, dirichlet.Counts] | None = field(default=None)  # until the next sweep


class CollapsedLDA:
    """The method for the training loop. The priors broadcast to (topics) and (topics, words)."""

    def __init__(
        self,
        corpus: Corpus,
        n_topics: int,
        doc_prior: Floats,
        word_prior: Floats,
        scalings: list[dirichlet.Scaling],
        schedule: Schedule,
        workers: Workers,
    ) -> None:
        n_blocks = min(schedule.n_blocks, corpus.n_words)  # a block needs a word to have a prior
        if schedule.is_tempered:
            n_blocks = min(n_blocks, max(len(corpus.words) // (TEMPERED_BLOCK_TOKENS * n_topics), 1))
        partition = partition_corpus(corpus, n_blocks, workers)
        self._partition, self._n_topics, self._workers = partition, n_topics, workers
        self._samples_priors = schedule.prior_update == "sample"
        self._kernel = kernel = Kernel.choose(n_topics, schedule.is_tempered)
        self._instruction_set = dispatch.chosen()
        shape = n_blocks, kernel.width, kernel.span_shift, kernel.dense_documents_from
        self._scratch = aligned_zeros((lda.scratch_bytes(self._instruction_set, *shape),), np.uint8)

        self._doc_prior = np.broadcast_to(doc_prior, n_topics).copy()
        self._doc_scaling, self._word_scaling = scalings
        self._doc_prior_rows = np.zeros_like(partition.documents.lengths)
        self._doc_length_counts = np.unique(partition.documents.lengths.astype(np.int64), return_counts=True)

        words = partition.words
        self._mean_word_prior = word_prior.mean()
        self._word_priors, prior_rows = dirichlet.distinct_priors(word_prior, n_topics, len(words.order))
        self._word_prior_rows = prior_rows[words.order]
        self._block_priors = np.array(
            [self._sum_priors(block) for block in np.split(self._word_prior_rows, words.bounds[1:-1])]
        )
        self._topic_priors = self._block_priors.sum(axis=0)
        self._kernel_doc_prior = padded(self._doc_prior, self._kernel.width)
        self._kernel_word_priors = padded(self._word_priors, self._kernel.width)
        self._kernel_word_scale = 1.0

    def init(self, step: Step) -> State:
        topics = np.empty(len(self._partition.positions), np.uint16)
        draws.uniform_labels(self._n_topics, step.key("start"), topics)
        return self._count(topics, np.ones_like(self._doc_scaling.rates), np.ones(1))

    def step(self, state: State, step: Step) -> None:
        n_blocks, n_topics = state.totals.shape
        word_scale = state.word_scales[0] * WORD_INFLATION**step.inflation
        self._kernel_doc_prior[:n_topics] = self._doc_prior * state.doc_scales * DOC_INFLATION**step.inflation
        if word_scale != self._kernel_word_scale:
            np.multiply(self._word_priors, word_scale, out=self._kernel_word_priors[:, :n_topics])
            self._kernel_word_scale = word_scale
        n_threads = min(self._workers.n_threads, n_blocks)
        progress = aligned_zeros((n_blocks, 2 + n_threads, lda.PROGRESS_BYTES), np.uint8)
        sweep = partial(
            lda.sweep, self._instruction_set, self._partition, state, self._kernel.span_shift,
            self._kernel_doc_prior, self._kernel_word_priors, self._word_prior_rows,
            self._block_priors * word_scale, 1 / step.temperature, step.key("masses"), step.key("topics"),
            np.ones((n_blocks, n_topics)), self._scratch, progress,
        )  # fmt: skip
        state.tallies = None
        n_rounds = max(n_blocks * WEIGHTS_IN_CALL // (len(state.topics) * self._kernel.width), 1)
        for first in range(0, n_blocks, n_rounds):
            self._workers.together(partial(sweep, first, min(first + n_rounds, n_blocks)), n_threads)

    def tune(self, state: State, step: Step) -> None:
        docs, words = self._tally(state)
        if self._samples_priors:
            state.doc_scales = dirichlet.sample_scales(
                docs, state.doc_scales, self._doc_scaling, step, "alpha"
            )
            state.word_scales = dirichlet.sample_scales(
                words, state.word_scales, self._word_scaling, step, "beta"
            )
        else:
            state.doc_scales = dirichlet.optimize_scales(
                docs, state.doc_scales, self._doc_scaling, self._workers
            )
            state.word_scales = dirichlet.optimize_scales(
                words, state.word_scales, self._word_scaling, self._workers
            )

    def objective(self, state: State) -> dict[str, float]:
        """log p(words, topics | priors), whatever the temperature and inflation."""
        docs, words = self._tally(state)
        return {
            "objective": docs.log_likelihood(state.doc_scales) + words.log_likelihood(state.word_scales),
            "doc_topic_prior_mean": float(np.mean(self._doc_prior * state.doc_scales)),
            "topic_word_prior_mean": float(self._mean_word_prior * state.word_scales[0]),
        }

    def invariants(self, state: State) -> dict[str, float]:
        scales = state.doc_scales, state.word_scales
        return dirichlet.invariants(("doc_topic", "topic_word"), self._tally(state), scales)

    def estimate(self, state: State, means: Arrays, weight: float) -> None:
        """The tables' posterior means given this state: (count + prior) / (total + prior sum)."""
        documents, words, n_topics = self._partition.documents, self._partition.words, self._n_topics
        if not means:
            means["doc_topic"] = np.zeros((len(documents.order), n_topics))
            means["topic_word"] = np.zeros((len(words.order), n_topics))
            means["topic_sizes"] = np.zeros(n_topics)
        doc_prior = self._doc_prior * state.doc_scales
        sizes = state.totals.sum(axis=0) + self._topic_priors * state.word_scales
        blend_documents = partial(
            rows.blend, state.doc_rows, doc_prior[None], self._doc_prior_rows,
            1 / (documents.lengths + doc_prior.sum()), np.ones(n_topics), weight, documents.order,
            means["doc_topic"],
        )  # fmt: skip
        blend_words = partial(
            rows.blend, state.word_rows, self._word_priors * state.word_scales, self._word_prior_rows,
            np.ones(len(words.order)), 1 / sizes, weight, words.order, means["topic_word"],
        )  # fmt: skip
        self._workers.split(blend_documents, len(documents.order))
        self._workers.split(blend_words, len(words.order))
        means["topic_sizes"] = (1 - weight) * means["topic_sizes"] + weight * sizes

    def export(self, state: State) -> Arrays:
        assignments = np.empty(len(state.topics), np.int32)
        assignments[self._partition.positions] = state.topics
        return {
            "assignments": assignments,
            "doc_topic_scales": state.doc_scales.copy(),
            "topic_word_scales": state.word_scales.copy(),
        }

    def restore(self, arrays: Arrays) -> State:
        topics = arrays["assignments"].astype(np.uint16)[self._partition.positions]
        return self._count(topics, arrays["doc_topic_scales"], arrays["topic_word_scales"])

    def _count(self, topics: NDArray[np.uint16], doc_scales: Floats, word_scales: Floats) -> State:
        partition, kernel = self._partition, self._kernel
        state = State(
            topics,
            doc_scales,
            word_scales,
            CountRows.empty(partition.documents, kernel.width, kernel.dense_documents_from),
            CountRows.empty(partition.words, kernel.width, kernel.dense_words_from),
            np.zeros((partition.n_blocks, self._n_topics), np.int64),
        )
        lda.count_topics(partition, state)
        return state

    def _tally(self, state: State) -> tuple[dirichlet.Counts, dirichlet.Counts]:
        if state.tallies is None:
            _, topics, counts, repeats = state.doc_rows.tally(
                self._n_topics, self._doc_prior_rows, self._workers
            )
            n_groups = len(state.doc_scales)  # one for each topic, or one for all
            group_sums = self._doc_prior.reshape(1, n_groups, -1).sum(axis=2)
            docs = dirichlet.Counts(
                topics % n_groups,
                self._doc_prior[topics],
                counts,
                repeats,
                group_sums,
                *self._doc_length_counts,
            )
            priors, topics, counts, repeats = state.word_rows.tally(
                self._n_topics, self._word_prior_rows, self._workers
            )
            sizes = state.totals.sum(axis=0)
            words = dirichlet.Counts(
                np.zeros_like(topics), self._word_priors[priors, topics], counts, repeats,
                self._topic_priors[:, None], sizes, np.ones_like(sizes),
            )  # fmt: skip
            state.tallies = docs, words
        return state.tallies

    def _sum_priors(self, prior_rows: NDArray[np.int32]) -> Floats:
        own = prior_rows[prior_rows > 0]
        total: Floats = (
            self._word_priors[own].sum(axis=0) + (len(prior_rows) - len(own)) * self._word_priors[0]
        )
        return total
