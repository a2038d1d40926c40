"""The start and the transitions of an HMM in which some of them are fixed or forbidden."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_stored
from fastgibbs._estimator.set_tables import SUM_TOLERANCE
from fastgibbs._inference import updates
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, Floats, read_prior
from fastgibbs._inference.table import DenseTable
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers

_ONE = np.ones(1)  # the prior's scale


@dataclass(frozen=True, eq=False)
class Rules:
    """Arrays are (states + 1) x states, with the start's row last. Its fields are part of the file format."""

    fixed: Floats  # 0 where a cell is learnt
    is_learnt: NDArray[np.bool_]
    prior: Floats

    @classmethod
    def read(cls, transitions: Any, start: Any, prior: object, n_states: int, may_be_zero: bool) -> Self:
        if isinstance(transitions, str):
            check_choice("transitions", transitions, ("left-to-right",))
            transitions = np.eye(n_states, dtype=bool) | np.eye(n_states, k=1, dtype=bool)
            start = np.arange(n_states) == 0 if start is None else start
        given = np.vstack(
            [
                _read_cells("transitions", transitions, (n_states, n_states)),
                _read_cells("start", start, (n_states,)),
            ]
        )
        fixed, is_learnt = np.nan_to_num(given), np.isnan(given)
        totals = fixed.sum(axis=1)
        for row in np.flatnonzero(
            (totals > 1 + SUM_TOLERANCE) | (totals < 1 - SUM_TOLERANCE) & ~is_learnt.any(axis=1)
        )[:1]:
            raise ValueError(
                f"{'start' if row == n_states else f'transitions[{row}]'} must sum to 1, or to less and "
                f"have a cell that is learnt; its fixed cells sum to {totals[row]:.6g}."
            )
        is_learnt &= totals[:, None] < 1 - SUM_TOLERANCE
        fixed /= np.where(is_learnt.any(axis=1), 1, totals)[:, None]
        by_state = read_prior("transition_prior", prior, (n_states, n_states), "from by to", may_be_zero)
        by_state = np.broadcast_to(by_state, (n_states, n_states))
        return cls(fixed, is_learnt, np.vstack([by_state, by_state.mean(axis=0)]) * is_learnt)

    def check(self, n_states: int) -> None:
        shape = n_states + 1, n_states
        check_stored("the fixed transitions", self.fixed, np.float64, shape, 0, 1)
        check_stored("the learnt transitions", self.is_learnt, np.bool_, shape, 0, 1)
        check_stored("transition_prior", self.prior, np.float64, shape, 0, LARGEST_PRIOR)

    @property
    def is_allowed(self) -> NDArray[np.bool_]:
        return self.is_learnt | (self.fixed > 0)

    @property
    def n_parameters(self) -> int:
        return int(np.maximum(self.is_learnt.sum(axis=1) - 1, 0).sum())

    def estimates(self, counts: Floats) -> tuple[Floats, float]:
        """The table, and its term of EM's objective."""
        updates.normalize(table := self._table(), counts * self.is_learnt, _ONE, shares := table.empty())
        return self._whole(shares), updates.log_prior(table, shares, _ONE)

    def mean_field(self, counts: Floats) -> tuple[Floats, float]:
        term = updates.mean_field(
            table := self._table(), counts * self.is_learnt, _ONE, shares := table.empty()
        )
        return self._whole(shares), term

    def draw(self, counts: Floats, step: Step) -> Floats:
        updates.draw(
            table := self._table(), counts * self.is_learnt, _ONE, shares := table.empty(), step, "transition"
        )
        return self._whole(np.maximum(shares, 1e-300))  # so that rounding forbids nothing

    def _table(self) -> DenseTable:
        return DenseTable(
            self.prior, self.is_learnt, np.arange(len(self.prior), dtype=np.int32), 1, Workers(None)
        )

    def _whole(self, shares: Floats) -> Floats:
        """A row's learnt cells share what its fixed ones leave."""
        return self.fixed + self._left * shares

    @cached_property
    def _left(self) -> Floats:
        return np.asarray((1 - self.fixed.sum(axis=1, keepdims=True)) * self.is_learnt)


def _read_cells(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    """NaN where a cell is learnt."""
    if given is None:
        return np.full(shape, np.nan)
    try:
        is_mask, cells = np.asarray(given).dtype == bool, np.array(given, float)
    except (TypeError, ValueError):
        is_mask, cells = False, np.empty(0)
    if cells.shape != shape or (cells < 0).any() or (cells > 1).any():
        raise ValueError(
            f"{name} must be an array of shape {shape}: of True where a cell is allowed, or of fixed "
            f"probabilities with NaN where one is learnt. Got {given!r:.80}."
        )
    return np.where(cells, np.nan, 0) if is_mask else cells
