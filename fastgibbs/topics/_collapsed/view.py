"""One vocabulary's part in a collapsed sweep. A *view* of the documents is one kind of token, with its own
distribution for every topic. LDA has one view, the words; a variant may have more, such as the links."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, padded, round_up
from fastgibbs._kernels import dispatch, draws, lda, rows
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._collapsed.count_rows import CountRows
from fastgibbs.topics._collapsed.partition import Grouping, Tasks, partition_corpus

# From this many topics, the kernel for many is the faster.
MANY_TOPICS = 320
# A document, and a word, of n tokens has about c log(1 + n / c) topics with these c, if there are many.
DOC_VARIETY, WORD_VARIETY = 50, 15

# Wide priors let the first sweeps move freely, which ends in a better mode.
DOC_INFLATION, WORD_INFLATION = 3.0, 10.0

# A kernel call cannot be interrupted, so it gets only enough rounds to weigh about this many topics.
WEIGHTS_IN_CALL = 2**30


@dataclass(frozen=True)
class Kernel:
    """Which kernel runs, and the shape of its tables."""

    width: int
    span_shift: int = 0  # 0 is the kernel for few topics
    by_document: bool = False  # or else by word

    @classmethod
    def choose(cls, n_topics: int, must_be_dense: bool) -> "Kernel":
        if must_be_dense or n_topics < MANY_TOPICS:
            return cls(round_up(n_topics, dispatch.LANES))
        # A token adds up the bounds of all spans, and some tokens weigh one in full; this balances the two.
        span_shift = max(round(math.log2(4 * n_topics) / 2), 6)
        return cls(round_up(n_topics, 2**span_shift), span_shift)

    @property
    def is_sparse(self) -> bool:
        return self.span_shift > 0

    def oriented(self, corpus: Corpus, n_blocks: int) -> "Kernel":
        """By document if that is less work, as it is where documents are long and words have few topics."""
        if not self.is_sparse:
            return self
        documents = self._work(corpus.lengths, DOC_VARIETY, n_blocks)
        words = self._work(corpus.word_counts(), WORD_VARIETY, n_blocks)
        return replace(self, by_document=documents[0] + words[1] < words[0] + documents[1])

    def _work(self, lengths: NDArray[np.int64], variety: int, n_blocks: int) -> tuple[float, float]:
        """Instructions for these rows in a sweep: if each segment expands its row, and if each token
        reads its own."""
        sizes = np.minimum(variety * np.log1p(lengths / variety), self.width)
        n_segments = -n_blocks * np.expm1(-lengths / n_blocks)
        return float(np.sum(n_segments * (self.width / 2 + 40 * sizes))), float(np.sum(lengths * 3 * sizes))


class Tokens(NamedTuple):
    """What a view is built from."""

    table: str  # its name among the estimates, such as "topic_word"
    corpus: Corpus  # which has at least one token
    prior: Floats  # broadcasts to (topics, words)
    scaling: dirichlet.Scaling


class DocumentTerms(NamedTuple):
    """The documents' side of a token's weights, as the kernel takes it."""

    prior: NDArray[np.float32]
    # (documents, width) in the partition's order. They stand in for the prior, and are added to the counts
    # times `count_weight`. So they are the documents' own priors if that is 1, and their mixtures if it is 0.
    own_weights: NDArray[np.float32] | None = None
    count_weight: float = 0.0
    responses: "lda.Responses | None" = None


class WordTerms(NamedTuple):
    """The words' side of a token's weights."""

    priors: NDArray[np.float32]  # (distinct priors, width)
    prior_rows: NDArray[np.int32]  # (words)
    block_priors: Floats  # (blocks, topics)
    masses: Floats  # (blocks, topics)


@dataclass
class ViewState:
    """Tokens, documents and words are in the partition's order."""

    topics: NDArray[np.uint16]  # (tokens) each one's topic
    scales: Floats  # (1) the prior is this times the one given
    doc_rows: CountRows  # (documents, topics) counts, which all views share
    word_rows: CountRows  # (words, topics) counts
    totals: NDArray[np.int64]  # (blocks, topics) the counts of each block of words
    tally: dirichlet.Counts | None = None  # the histogram of `word_rows`, until the next sweep

    def token_rows(self, tasks: Tasks) -> CountRows:
        """The table of which each token reads a row of its own. It must be sorted before a sweep."""
        return self.word_rows if tasks.by_document else self.doc_rows


def sweep_tasks(
    tasks: Tasks,
    state: ViewState,
    kernel: Kernel,
    documents: DocumentTerms,
    words: WordTerms,
    temperature: float,
    key: int,
    workers: Workers,
) -> None:
    instruction_set, n_blocks = dispatch.chosen(), tasks.n_blocks
    n_threads = min(workers.n_threads, n_blocks)
    shape = n_threads, kernel.width, kernel.span_shift, state.token_rows(tasks).most_entries
    scratch = aligned_zeros((lda.scratch_bytes(instruction_set, *shape),), np.uint8)
    progress = aligned_zeros((n_blocks, 1 + n_threads, lda.PROGRESS_BYTES), np.uint8)
    sweep = partial(
        lda.sweep, instruction_set, tasks, state, kernel.span_shift, *documents, words.priors,
        words.prior_rows, words.block_priors, words.masses, 1 / temperature, key, scratch, progress,
    )  # fmt: skip
    n_rounds = max(n_blocks * WEIGHTS_IN_CALL // (len(state.topics) * kernel.width), 1)
    for first in range(0, n_blocks, n_rounds):
        workers.together(partial(sweep, first, min(first + n_rounds, n_blocks)), n_threads)


class View:
    """The tokens of one vocabulary, cut into tasks, with their prior."""

    def __init__(
        self, tokens: Tokens, number: int, docs: Grouping, n_topics: int, kernel: Kernel, workers: Workers
    ) -> None:
        self.table, self.scaling, self.mean_prior = tokens.table, tokens.scaling, tokens.prior.mean()
        self.number, self._n_topics, self._kernel, self._workers = number, n_topics, kernel, workers
        self.partition = partition = partition_corpus(tokens.corpus, docs, kernel.by_document, workers)
        self.positions = partition.positions

        words = partition.words
        self.priors, prior_rows = dirichlet.distinct_priors(tokens.prior, n_topics, len(words.order))
        self.prior_rows = prior_rows[words.order]
        blocks = np.split(self.prior_rows, words.bounds[1:-1])
        self._block_priors = np.array([self._sum_priors(block) for block in blocks])
        self._topic_priors = self._block_priors.sum(axis=0)
        self._kernel_priors, self._kernel_scale = padded(self.priors, kernel.width), 1.0

    def count(self, topics: Array, scales: Floats, doc_rows: CountRows, arrays: Arrays) -> ViewState:
        """The state in which the tokens have those topics. It adds their counts to `doc_rows`. `arrays` has
        what `export` gave, or nothing at the start."""
        word_rows = CountRows.empty(self.partition.words, self._kernel.width, self._kernel.is_sparse)
        totals = np.zeros((self.partition.n_blocks, self._n_topics), np.int64)
        lda.count_topics(self.partition, state := ViewState(topics, scales, doc_rows, word_rows, totals))
        return state

    def export(self, state: ViewState) -> Arrays:
        """Any variables besides the topics and the prior's scales."""
        return {}

    def sweep(self, state: ViewState, documents: DocumentTerms, step: Step) -> None:
        scale, block_priors, masses = self.draw_masses(state, step)
        if scale != self._kernel_scale:
            np.multiply(self.priors, scale, out=self._kernel_priors[:, : self._n_topics])
            self._kernel_scale = scale
        state.tally = None
        words = WordTerms(self._kernel_priors, self.prior_rows, block_priors, masses)
        tasks, key = self.partition, step.key("topics", self.number)
        state.token_rows(tasks).sort(self._workers)
        sweep_tasks(tasks, state, self._kernel, documents, words, step.temperature, key, self._workers)

    def draw_masses(self, state: ViewState, step: Step) -> tuple[float, Floats, Floats]:
        """The prior's scale in this sweep; and as blocks x topics, its sums and the topics' masses."""
        scale = float(state.scales[0] * WORD_INFLATION**step.inflation)
        block_priors = self._block_priors * scale
        shapes = np.ascontiguousarray((state.totals + block_priors).T / step.temperature)
        draws.dirichlet_rows(shapes, step.key("masses", self.number))
        return scale, block_priors, np.ascontiguousarray(shapes.T)

    def tally(self, state: ViewState) -> dirichlet.Counts:
        if state.tally is None:
            cells = state.word_rows.tally(self._n_topics, self.prior_rows, self._workers)
            (priors, topics, counts, repeats), sizes = cells, state.totals.sum(axis=0)
            state.tally = dirichlet.Counts(
                np.zeros_like(topics), self.priors[priors, topics], counts, repeats,
                self._topic_priors[:, None], sizes, np.ones_like(sizes),
            )  # fmt: skip
        return state.tally

    def log_likelihood(self, state: ViewState) -> float:
        """log p(words | topics)."""
        return self.tally(state).log_likelihood(state.scales)

    def sizes(self, state: ViewState) -> Floats:
        """Each topic's tokens and prior."""
        sizes: Floats = state.totals.sum(axis=0) + self._topic_priors * state.scales
        return sizes

    def estimate(self, state: ViewState, means: Arrays, weight: float) -> None:
        order = self.partition.words.order
        if self.table not in means:
            means[self.table] = np.zeros((len(order), self._n_topics))
        blend = partial(
            rows.blend, state.word_rows, self.priors * state.scales, self.prior_rows, np.ones(len(order)),
            1 / self.sizes(state), weight, order, means[self.table],
        )  # fmt: skip
        self._workers.split(blend, len(order))

    def add_counts(self, state: ViewState, documents: Grouping, *sums: Floats) -> None:
        """Adds the counts to documents x topics and words x topics, in the corpus's order."""
        lda.add_counts(self.partition, state, documents.order, self.partition.words.order, *sums)

    def _sum_priors(self, prior_rows: NDArray[np.int32]) -> Floats:
        own = prior_rows[prior_rows > 0]
        total: Floats = self.priors[own].sum(axis=0) + (len(prior_rows) - len(own)) * self.priors[0]
        return total
