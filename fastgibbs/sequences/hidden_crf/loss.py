"""A hidden CRF's loss: minus the log of the true class's paths' weight, as a share of all classes' paths'."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax

from fastgibbs._estimator.inference import Job
from fastgibbs._inference.chains import Batch, Transitions
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.schedule import Step
from fastgibbs.sequences._features.base import Descent, Labelled, Weights
from fastgibbs.sequences._features.sums import Cells, Gradient

# At the start, state k leans to class k by this much, and the states beyond the classes to none. So states
# can be read as classes where the data allow it. The noise tells the other states apart.
START_LEANING, START_NOISE = 1.0, 0.3


def class_tables(weights: Floats, cells: Cells) -> Floats:
    """Classes x (states + 2) x states: the rows of each one's transitions, its start, and its weight for a
    token in each state. It is a view of the weights after the cells'."""
    return weights[cells.n_weights :].reshape(-1, cells.n_states + 2, cells.n_states)


def class_transitions(weights: Floats, cells: Cells) -> list[Transitions]:
    """A token's weight in a state joins every way into that state."""
    return [Transitions(table[:-1] + table[-1]) for table in class_tables(weights, cells)]


def class_logs(batch: Batch, by_class: list[Transitions]) -> Floats:
    """Sequences x classes: log p(class | sequence). It leaves the batch's table as it is."""
    return np.asarray(
        log_softmax(np.column_stack([batch.copy().log_weights(own) for own in by_class]), axis=1)
    )


def mix_marginals(
    batch: Batch, by_class: list[Transitions], factors: Floats, sums: list[Floats] | None = None
) -> None:
    """Leaves in the table the sum of each class's marginals times its `factors`, which are sequences x
    classes."""
    total = np.zeros(batch.table.shape)
    for number, (transitions, own) in enumerate(zip(by_class, factors.T.copy(), strict=True)):
        (copy := batch.copy()).marginals(transitions, sums[number] if sums else None, own)
        total += copy.table
    batch.table[:] = total


class HiddenLoss(Descent):
    def __init__(self, job: Job[Any, Labelled]) -> None:
        super().__init__(job, job.setup.l1_penalty)
        self._truths = job.data.masks[
            job.data.sets
        ]  # (sequences, classes) all false where the class is not known

    def init(self, step: Step) -> Weights:
        rng, weights = np.random.default_rng(step.key("start")), np.zeros(self._cells.n_weights + self._n_own)
        tables = class_tables(weights, self._cells)
        tables[:, :-1] = START_NOISE * rng.standard_normal(tables[:, :-1].shape)
        tables[:, -1] = START_LEANING * np.eye(*tables[:, -1].shape)
        return Weights(weights)

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        sums, by_class = self._sums, class_transitions(weights, self._cells)
        sums.load(weights)

        def work(batches: Iterator[Batch]) -> tuple[float, list[Floats], Gradient]:
            total, moves, gradient = 0.0, [own.new_sums() for own in by_class], sums.new_gradient()
            for batch in batches:
                sums.fill(batch)
                logs, truths = class_logs(batch, by_class), self._truths[batch.sequences]
                chances = np.exp(logs) * truths.any(axis=1, keepdims=True)
                mix_marginals(batch, by_class, chances - truths, moves)
                sums.add(gradient, batch)
                total -= logs[truths].sum()
            return total, moves, gradient

        totals, moves, gradients = zip(*self._batches.in_blocks(work, self._n_blocks), strict=True)
        result = sums.gathered(list(gradients), self._n_own)
        for table, transitions, own in zip(
            class_tables(result, self._cells), by_class, np.sum(moves, axis=0), strict=True
        ):
            table[:-1] = transitions.counts(own)
            table[-1] = table[:-1].sum(axis=0)
        return float(
            sum(totals) + self._l2_penalty * (weights @ weights)
        ), result + 2 * self._l2_penalty * weights
