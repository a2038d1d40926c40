"""A CRF's loss: minus the log of the weight of the paths that agree with the labels, as a share of all
paths'."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastgibbs._estimator.inference import Job
from fastgibbs._inference.chains import Batch, Transitions, logs_of, widened
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.schedule import Step
from fastgibbs.sequences._features.base import Descent, Labelled, Weights
from fastgibbs.sequences._features.sums import Gradient

# The weights of one feature and label are penalised by their mean squared, as if the label had one state, and
# by this times their variance.
SPREAD_PENALTY = 4.0
START_NOISE = 0.1  # which tells a label's hidden states apart


def transitions_of(weights: Floats, is_pair: NDArray[np.bool_], n_hidden: int) -> Floats:
    """(States + 1) x states, from the weights of the pairs of labels that have any. The start has none."""
    n_states, table = len(is_pair) * n_hidden, np.zeros((*is_pair.shape, n_hidden, n_hidden))
    table[is_pair] = weights.reshape(-1, n_hidden, n_hidden)
    return np.vstack([table.swapaxes(1, 2).reshape(n_states, n_states), np.zeros(n_states)])


def log_masks(masks: NDArray[np.bool_], n_hidden: int) -> Floats:
    """Sets x width: what rules the other labels' states out, when it is added to a token's scores."""
    return widened(logs_of(masks.repeat(n_hidden, axis=1).astype(np.float64)))


class CRFLoss(Descent):
    def __init__(self, job: Job[Any, Labelled]) -> None:
        data, n_hidden = job.data, job.setup.cells.n_hidden
        super().__init__(job, job.setup.l1_penalty / n_hidden)
        self._is_pair = job.setup.is_pair
        self._log_masks = log_masks(data.masks, n_hidden)
        self._sets = data.sets
        self._has_one_path = n_hidden == 1 and bool((data.masks.sum(axis=1)[data.sets] == 1).all())

    def init(self, step: Step) -> Weights:
        noise = np.random.default_rng(step.key("start")).standard_normal(self._cells.n_weights + self._n_own)
        return Weights(noise * START_NOISE if self._cells.n_hidden > 1 else np.zeros(len(noise)))

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        loss, gradient = self._pass(weights, "free" if self._has_one_path else "both")
        if self._has_one_path:
            loss -= float(weights @ self._observed)
            gradient -= self._observed
        pulls = 2 * self._l2_penalty * self._pulls(weights)
        gradient += pulls
        return loss + float(weights @ pulls) / 2, gradient

    def _pulls(self, weights: Floats) -> Floats:
        """Half the gradient of the L2 term."""
        if (n_hidden := self._cells.n_hidden) == 1:
            return weights
        parts = []
        for part, size in zip(
            np.split(weights, [self._cells.n_weights]), (n_hidden, n_hidden**2), strict=True
        ):
            means = part.reshape(-1, size) @ np.full(size, (1 - SPREAD_PENALTY) / size**2)
            parts.append(part * (SPREAD_PENALTY / size) + means.repeat(size))
        return np.concatenate(parts)

    @cached_property
    def _observed(self) -> Floats:
        """The features' counts on the one path that the labels leave."""
        return self._pass(np.zeros(self._cells.n_weights + self._n_own), "labelled")[1]

    def _pass(self, weights: Floats, kind: Literal["free", "labelled", "both"]) -> tuple[float, Floats]:
        """The log weight of the "free" paths or the "labelled" ones, and their expected counts. "both" is the
        first less the second."""
        n_hidden, sums = self._cells.n_hidden, self._sums
        transitions = Transitions(transitions_of(weights[self._cells.n_weights :], self._is_pair, n_hidden))
        sums.load(weights)

        def work(batches: Iterator[Batch]) -> tuple[float, Floats, Gradient]:
            total = 0.0
            moves, labelled_moves = (transitions.new_sums(), transitions.new_sums())
            gradient = sums.new_gradient()
            for batch in batches:
                sums.fill(batch)
                labelled = batch.copy() if kind == "both" else batch
                if kind in ("both", "labelled"):
                    np.add(labelled.table, self._log_masks[self._sets[batch.steps]], out=labelled.table)
                total += batch.marginals(transitions, moves).sum()
                if kind == "both":
                    total -= labelled.marginals(transitions, labelled_moves).sum()
                    np.subtract(batch.table, labelled.table, out=batch.table)
                sums.add(gradient, batch)
            return total, moves - labelled_moves, gradient

        totals, moves, gradients = zip(*self._batches.in_blocks(work, self._n_blocks), strict=True)
        counts, n_labels = transitions.counts(np.sum(moves, axis=0))[:-1], len(self._is_pair)
        result = sums.gathered(list(gradients), self._n_own)
        by_pair = counts.reshape(n_labels, n_hidden, n_labels, n_hidden).swapaxes(1, 2)
        result[self._cells.n_weights :] = by_pair[self._is_pair].ravel()
        return float(sum(totals)), result
