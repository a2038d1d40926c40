"""Least squares of many outcomes on one design, with intervals that hold whatever the outcomes' variances,
and however alike the documents of one group are.

The errors are the bias-reduced cluster sandwich, with Satterthwaite's degrees of freedom (Bell and McCaffrey
2002). The plain sandwich is too small where a contrast rests on a few groups, as for a rare category.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats

# A column is collinear if the earlier ones leave less than this share of its length.
COLLINEAR = 1e-7

# The fit passes through a group in any direction in which that group alone has data, so no residual shows
# its noise. A contrast has no interval if more than this share of its variance lies in such directions.
MOST_UNSEEN = 0.1

N_FOLDS = 10


class CollinearColumns(ValueError):
    def __init__(self, columns: list[int]) -> None:
        super().__init__(f"Columns {columns} of the design are collinear.")
        self.columns = columns


class Intervals(NamedTuple):
    """Each is contrasts x outcomes. An end is NaN where the data cannot tell it."""

    estimate: Floats
    low: Floats
    high: Floats


class Regression:
    def __init__(self, design: Floats, groups: NDArray[np.intp]) -> None:
        """`groups` numbers each row's group from 0, with no gap."""
        lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        self.basis, triangle = np.linalg.qr(design / lengths)
        if len(dependent := np.flatnonzero(np.abs(np.diag(triangle)) < COLLINEAR)):
            last = int(dependent[0])
            weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
            raise CollinearColumns([*np.flatnonzero(np.abs(weights) > 1e-6).tolist(), last])
        self._triangle, n_rows = triangle * lengths, len(design)
        self._group_sums = csr_array((np.ones(n_rows), (groups, np.arange(n_rows))))
        self._folds = groups % N_FOLDS
        self._widened, self._seen = self._adjusted_bases(groups)

    def fitted(self, outcomes: Floats) -> Floats:
        values: Floats = self.basis @ (self.basis.T @ outcomes)
        return values

    def held_out_errors(self, outcomes: Floats) -> Floats:
        """For each outcome, the sum of the squared errors of predicting each fold of groups from the rest."""
        errors, sums = np.zeros(outcomes.shape[1]), self.basis.T @ outcomes
        for fold in range(N_FOLDS):
            basis, own = self.basis[self._folds == fold], outcomes[self._folds == fold]
            weights = np.linalg.lstsq(np.eye(len(sums)) - basis.T @ basis, sums - basis.T @ own, 1e-9)[0]
            errors += np.square(own - basis @ weights).sum(axis=0)
        return errors

    def intervals(self, outcomes: Floats, contrasts: Floats, level: float) -> Intervals:
        """`outcomes` is rows x outcomes, and `contrasts` has a row of weights for the design's columns."""
        directions = scipy.linalg.solve_triangular(self._triangle, contrasts.T, trans="T").T
        estimates, residuals = directions @ (self.basis.T @ outcomes), outcomes - self.fitted(outcomes)
        margins = np.full(estimates.shape, np.nan)
        for margin, direction in zip(margins, directions, strict=True):
            if np.square(self._seen @ direction).sum() >= (1 - MOST_UNSEEN) * np.square(direction).sum():
                weighted = csr_array(self._group_sums * (self._widened @ direction))
                errors = np.linalg.norm(weighted @ residuals, axis=0)
                margin[:] = errors * scipy.special.stdtrit(self._freedom(weighted), (1 + level) / 2)
        return Intervals(estimates, estimates - margins, estimates + margins)

    def _freedom(self, weighted: csr_array) -> float:
        """With A for `weighted`, which is groups x rows, the variance's estimate is a quadratic form in the
        noise, whose matrix has the eigenvalues of G = A (I - basis basis') A'. The answer is tr(G)^2 /
        tr(G^2)."""
        own, projected = np.asarray(weighted.power(2).sum(axis=1)), weighted @ self.basis
        lost = np.square(projected).sum(axis=1)
        squares = np.square(own).sum() - 2 * own @ lost + np.square(projected.T @ projected).sum()
        return max(float((own - lost).sum() ** 2 / max(squares, 1e-300)), 1.0)

    def _adjusted_bases(self, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """A group's rows B of the basis as (I - B B')^(-1/2) B, which undoes the shrinking of its residuals;
        and as B again. Both leave out the directions in which the group has no residual."""
        widened, seen = np.empty_like(self.basis), np.empty_like(self.basis)
        sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
        for size in np.unique(sizes):  # groups of one size are decomposed at once
            rows = order[sizes[groups[order]] == size].reshape(-1, size)
            left, values, right = np.linalg.svd(self.basis[rows], full_matrices=False)
            rests = 1 - np.square(values)
            kept = np.where(rests > 1e-9, values, 0)
            widened[rows] = left * (kept / np.sqrt(np.maximum(rests, 1e-9)))[:, None] @ right
            seen[rows] = left * kept[:, None] @ right
        return widened, seen
