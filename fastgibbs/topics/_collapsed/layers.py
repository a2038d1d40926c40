"""The words' part in a collapsed sweep, for topics that differ from document to document.

Each topic mixes a *shared* distribution over the words with *local* ones, which stand at *knots*: points in
time, or the values of a category. _kernels/simd/lda_layers.h has a token's weights.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, padded
from fastgibbs._io import storage
from fastgibbs._kernels import dispatch, draws, layers, rows
from fastgibbs._training.run import Array, Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.topics._collapsed.count_rows import CountRows
from fastgibbs.topics._collapsed.partition import Grouping
from fastgibbs.topics._collapsed.view import WORD_INFLATION, DocumentTerms, Kernel, Tokens, View, ViewState

SHARED, EARLIER, LATER = 0, 1, 2  # a token's layer: the last two are the knots on either side of its document
NOWHERE = -1

# At the start, one token in this many is local.
LOCAL_ONE_IN = 4


@dataclass(frozen=True, eq=False)
class Places:
    """Where each document lies among the knots."""

    n_knots: int
    knots: NDArray[np.int32]  # (documents) the one at or before it, or NOWHERE
    fractions: NDArray[np.float32]  # (documents) of the way to the next

    @classmethod
    def between(cls, values: Floats, knot_values: Floats) -> Self:
        """A value past either end is at that end, and NaN is nowhere."""
        places = np.interp(np.nan_to_num(values), knot_values, np.arange(len(knot_values)))
        # The kernels index by these, and np.interp overflows between knots that are too close.
        places = np.where(np.isnan(values), NOWHERE, np.nan_to_num(places).clip(0, len(knot_values) - 1))
        return cls(len(knot_values), places.astype(np.int32), (places % 1).astype(np.float32))

    def __getitem__(self, documents: Array | slice) -> Self:
        return type(self)(self.n_knots, self.knots[documents], self.fractions[documents])

    @cached_property
    def has_fractions(self) -> bool:
        return bool(self.fractions.any())

    def for_training(self) -> Self:
        """Any documents that are nowhere get a further knot of their own."""
        if not (is_nowhere := self.knots == NOWHERE).any():
            return self
        knots = np.where(is_nowhere, np.int32(self.n_knots), self.knots)
        return type(self)(self.n_knots + 1, knots, self.fractions)


@dataclass(kw_only=True)
class LayeredState(ViewState):
    """Its `word_rows` count the shared layer. A block's `totals` are those of the shared layer, and then
    those of each knot. The last of its `scales` is that of the local prior."""

    layers: NDArray[np.uint8]  # (tokens)
    local_rows: CountRows  # (knots * words, topics)


class LayeredView(View):
    """A topic's chance of a local word has a uniform prior, and is drawn afresh in each sweep."""

    def __init__(
        self, places: Places, tokens: Tokens, number: int, docs: Grouping, n_topics: int, kernel: Kernel,
        workers: Workers,
    ) -> None:  # fmt: skip
        super().__init__(tokens, number, docs, n_topics, kernel, workers)
        self._places, self._local_prior = places.for_training()[docs.order], float(tokens.prior.min())
        self._n_knots, words = self._places.n_knots, self.partition.words
        local_sums = np.diff(words.bounds)[:, None, None] * np.full(
            (self._n_knots, n_topics), self._local_prior
        )
        self._layer_priors = np.concatenate([self._block_priors[:, None], local_sums], axis=1)
        self._is_local = np.minimum(np.arange(1 + self._n_knots), 1)
        fractions = self._places.fractions.astype(np.float64)
        nearness = np.column_stack([np.ones_like(fractions), 1 - fractions, fractions])
        self._log_nearness = np.log(np.maximum(nearness, 1e-300))

    def count(self, topics: Array, scales: Floats, doc_rows: CountRows, arrays: Arrays) -> LayeredState:
        words, width, n_knots = self.partition.words, self._kernel.width, self._n_knots
        by_knot = (len(words.order) * np.arange(n_knots + 1)).tolist()
        local_words = Grouping(np.empty(0, np.int32), np.tile(words.lengths, n_knots), by_knot)
        own = storage.take(arrays["layers"], self.positions, np.uint8) if arrays else self._first_layers()
        state = LayeredState(
            topics, scales, doc_rows, CountRows.empty(words, width, False),
            np.zeros((self.partition.n_blocks, (1 + n_knots) * self._n_topics), np.int64),
            layers=own,
            local_rows=CountRows.empty(local_words, width, False),
        )  # fmt: skip
        layers.count_topics(self.partition, self._places, state)
        return state

    def export(self, state: ViewState) -> Arrays:
        assert isinstance(state, LayeredState)
        return {"layers": storage.put(state.layers, self.positions, np.int32)}

    def sweep(self, state: ViewState, documents: DocumentTerms, step: Step) -> None:
        scales = self._layer_scales(state) * WORD_INFLATION**step.inflation
        block_priors, totals = self._layer_priors * scales[:, None], self._totals(state)
        masses = np.ascontiguousarray((totals + block_priors).transpose(1, 2, 0))
        draws.dirichlet_rows(masses.reshape(-1, len(totals)), step.key("masses"))
        chances = np.ascontiguousarray(self._shared_and_local(state).T + 1, np.float64)
        draws.dirichlet_rows(chances, step.key("local chances"))
        masses = np.ascontiguousarray(masses.transpose(2, 0, 1) * chances.T[self._is_local])

        np.multiply(self.priors, scales[0], out=self._kernel_priors[:, : self._n_topics])
        local_prior = padded(np.full(self._n_topics, self._local_prior * scales[-1]), self._kernel.width)
        state.tally = None
        sweep = partial(
            layers.sweep, dispatch.chosen(), self.partition, self._places, state, documents.prior,
            documents.own_weights, self._kernel_priors, self.prior_rows, block_priors, masses, local_prior,
            step.key("topics"),
        )  # fmt: skip
        shape = layers.scratch_shape(self._n_knots, self._kernel.width)

        def run(blocks: Array, first: int, last: int) -> None:
            sweep(blocks, first, last, aligned_zeros(shape, np.float32))

        for blocks in self.partition.rounds:
            self._workers.split(partial(run, blocks), len(blocks))

    def tally(self, state: ViewState) -> dirichlet.Counts:
        assert isinstance(state, LayeredState)
        if state.tally is None:
            n_topics, last = self._n_topics, len(state.scales) - 1
            priors, topics, *shared = state.word_rows.tally(n_topics, self.prior_rows, self._workers)
            local = state.local_rows.tally(n_topics, np.zeros_like(state.local_rows.lengths), self._workers)[
                2:
            ]
            sizes, n_local = self._totals(state).sum(axis=0).ravel(), len(local[0])
            base_sums = np.zeros((len(sizes), last + 1))
            groups = np.repeat(last * self._is_local, n_topics)
            base_sums[np.arange(len(sizes)), groups] = self._layer_priors.sum(axis=0).ravel()
            state.tally = dirichlet.Counts(
                np.repeat([0, last], [len(topics), n_local]),
                np.append(self.priors[priors, topics], np.full(n_local, self._local_prior)),
                np.append(shared[0], local[0]), np.append(shared[1], local[1]),
                base_sums, sizes, np.ones_like(sizes),
            )  # fmt: skip
        return state.tally

    def log_likelihood(self, state: ViewState) -> float:
        """With the tokens' layers."""
        assert isinstance(state, LayeredState)
        docs, runs = self.partition.token_items, storage.runs(len(state.layers))
        of_knots = sum(
            self._log_nearness[docs[run][: len(state.layers[run])], state.layers[run]].sum() for run in runs
        )
        of_layers = betaln(*self._shared_and_local(state) + 1).sum()
        return super().log_likelihood(state) + float(of_knots + of_layers)

    def sizes(self, state: ViewState) -> Floats:
        sizes: Floats = self._totals(state).sum(axis=(0, 1)) + self._topic_priors * state.scales[0]
        return sizes

    def estimate(self, state: ViewState, means: Arrays, weight: float) -> None:
        """A topic at a knot is the sum of "shared_words" and that knot's "local_words". The view's own table
        has the mean over the knots, which weigh as much as their tokens."""
        assert isinstance(state, LayeredState)
        order = self.partition.words.order
        scales = self._layer_scales(state)
        sizes = self._totals(state).sum(0)
        if self.table not in means:
            shape = len(order), self._n_topics
            means.update(shared_words=np.zeros(shape), local_words=np.zeros((self._n_knots, *shape)))
        chances = self._shared_and_local(state) + 1.0
        chances /= chances.sum(axis=0)
        factors = chances[self._is_local] / (sizes + self._layer_priors.sum(axis=0) * scales[:, None])
        local_prior = np.full((1, self._n_topics), self._local_prior * scales[-1]), 0 * self.prior_rows

        ones = np.ones(len(order))

        def blend(first: int, last: int) -> None:
            for layer in range(first, last):
                counts = state.local_rows.part(range(layer - 1, layer)) if layer else state.word_rows
                priors, prior_rows = local_prior if layer else (self.priors * scales[0], self.prior_rows)
                mean = means["local_words"][layer - 1] if layer else means["shared_words"]
                rows.blend(
                    counts, priors, prior_rows, ones, factors[layer], weight, order, mean, 0, len(ones)
                )

        self._workers.split(blend, 1 + self._n_knots)
        average(means, "knot_shares", (sizes[1:] + 1e-9) / (sizes[1:] + 1e-9).sum(axis=0), weight)
        means[self.table] = np.einsum("jwk,jk->wk", means["local_words"], means["knot_shares"])
        means[self.table] += means["shared_words"]

    def _first_layers(self) -> NDArray[np.uint8]:
        nearer = np.where(self._places.fractions > 0.5, LATER, EARLIER).astype(np.uint8)
        token_layers = storage.zeros(self.positions.shape, np.uint8, storage.scratch_of(self.positions))
        token_layers[::LOCAL_ONE_IN] = nearer[self.partition.token_items[: len(token_layers) : LOCAL_ONE_IN]]
        return token_layers

    def _totals(self, state: ViewState) -> NDArray[np.int64]:
        """Blocks x (1 + knots) x topics."""
        return state.totals.reshape(len(state.totals), -1, self._n_topics)

    def _shared_and_local(self, state: ViewState) -> NDArray[np.int64]:
        """2 x topics: their tokens."""
        sizes = self._totals(state).sum(axis=0)
        return np.stack([sizes[0], sizes[1:].sum(axis=0)])

    def _layer_scales(self, state: ViewState) -> Floats:
        """(1 + knots) the scale of each one's prior."""
        scales: Floats = state.scales[[0, -1]][self._is_local]
        return scales
