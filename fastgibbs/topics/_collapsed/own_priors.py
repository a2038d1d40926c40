"""LDA's collapsed sampler for documents that each have a prior of their own."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros, padded
from fastgibbs._kernels import draws, rows
from fastgibbs._training.run import Array
from fastgibbs._training.schedule import Step
from fastgibbs.topics._collapsed.layers import Places
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput, SweepState
from fastgibbs.topics._collapsed.view import DOC_INFLATION


class OwnPriors(CollapsedLDA, ABC):
    """Documents of one *kind* have the same prior. That is the kind's row of `_bases` times the state's
    `doc_scales`, and a 0 in it keeps the documents from that topic."""

    has_own_weights = True

    def __init__(self, given: SamplerInput, kinds: Array, places: Places | None = None) -> None:
        """`kinds` has each document's."""
        super().__init__(given, places=places)
        self._kinds, self._ordered_kinds = kinds, kinds[self._documents.order].astype(np.int32)
        pairs = np.column_stack([kinds, self._lengths])
        self._kinds_and_lengths, self._repeats = np.unique(pairs, axis=0, return_counts=True)
        self._kernel_priors = aligned_zeros((len(kinds), self._kernel.width), np.float32)
        self._loaded = np.empty(0)

    @abstractmethod
    def _bases(self, state: SweepState) -> Floats:
        """Kinds x topics."""

    def step(self, state: SweepState, step: Step) -> None:
        priors = self._priors(state) * DOC_INFLATION**step.inflation
        if not np.array_equal(priors, self._loaded):
            padded(priors, self._kernel.width).take(self._ordered_kinds, 0, self._kernel_priors, "clip")
            self._loaded = priors
        self._sweep(state, step, self._kernel_priors, count_weight=1.0)

    def draw_mixtures(self, state: SweepState, step: Step) -> Floats:
        shapes: Floats = np.maximum(self._doc_counts(state) + self._priors(state)[self._kinds], 1e-100)
        draws.dirichlet_rows(shapes, step.key("mixtures"))
        return shapes

    def _priors(self, state: SweepState) -> Floats:
        priors: Floats = self._bases(state) * state.doc_scales
        return priors

    def _estimate_mixtures(self, state: SweepState, mean: Floats, weight: float) -> None:
        priors, kinds = self._priors(state), self._ordered_kinds
        scales = 1 / (self._documents.lengths + priors.sum(axis=1)[kinds]), np.ones(self._n_topics)
        blend = partial(
            rows.blend, state.doc_rows, priors, kinds, *scales, weight, self._documents.order, mean
        )
        self._workers.split(blend, len(mean))

    def _cells(self, state: SweepState) -> tuple[NDArray[np.int64], ...]:
        """The counts that are not 0, as their documents' kinds, their topics and themselves."""
        kinds, topics, counts, _ = state.doc_rows.tally(
            self._n_topics, self._ordered_kinds + 1, self._workers
        )
        return kinds - 1, topics, counts

    def _doc_tally(self, state: SweepState) -> dirichlet.Counts:
        if state.doc_tally is None:
            (kinds, topics, counts), bases = self._cells(state), self._bases(state)
            n_groups, (own, lengths) = len(state.doc_scales), self._kinds_and_lengths.T
            sums = bases.reshape(len(bases), n_groups, -1).sum(axis=2)[own]
            # Only a damaged file could have a token in a topic whose prior is 0.
            cell_bases = np.maximum(bases[kinds, topics], 1e-100)
            state.doc_tally = dirichlet.Counts(
                topics % n_groups, cell_bases, counts, np.ones_like(counts), sums, lengths, self._repeats
            )
        return state.doc_tally
