"""Steps under a normal distribution for each state, and their moments."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.chains import Batch, widened, width_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import chain
from fastgibbs._training.run import Arrays
from fastgibbs.sequences._series.emissions import Densities

Mask = NDArray[np.bool_]

LOG_TWO_PI = math.log(2 * math.pi)


class Diagonal(Densities):
    """The features are independent given the state, so a missing one is simply left out.

    The tables are "means" and "covariances", both states x features, and under mean field "offsets" to each
    feature's log-density.
    """

    def __init__(self, values: Floats, tables: Arrays) -> None:
        self._values, self._means, variances = values, tables["means"], tables["covariances"]
        constants = tables.get("offsets", 0) - (LOG_TWO_PI + np.log(variances)) / 2
        self._padded = [widened(table.T) for table in (self._means, np.sqrt(0.5 / variances), constants)]

    def fill(self, batch: Batch) -> None:
        if len(batch.table):
            means, factors, constants = self._padded
            chain.gaussians(
                batch.instruction_set,
                False,
                len(self._means),
                self._values[batch.steps],
                means,
                batch.table,
                factors,
                constants,
            )

    def add(self, sums: dict[Any, Floats], batch: Batch) -> None:
        means = self._padded[0]
        if "moments" not in sums:
            sums["moments"] = np.zeros((3 * len(means), means.shape[1]))
        chain.gaussians(
            batch.instruction_set,
            False,
            len(self._means),
            self._values[batch.steps],
            means,
            batch.table,
            moments=sums["moments"],
        )

    def statistics(self, sums: dict[Any, Floats]) -> Arrays:
        sizes, firsts, seconds = (
            np.ascontiguousarray(part.T[: len(self._means)]) for part in np.split(sums["moments"], 3)
        )
        shifts = firsts / np.maximum(sizes, 1e-300)
        return {
            "sizes": sizes,
            "centres": self._means + shifts,
            "scatters": np.maximum(seconds - firsts * shifts, 0),
        }


class Patterns:
    """The steps of each batch, in groups that have the same features."""

    def __init__(self, values: Floats) -> None:
        self._values, self._found = values, dict[tuple[int, int], list[tuple[bytes, Any, Floats]]]()

    def of(self, steps: slice) -> list[tuple[bytes, Any, Floats]]:
        """Each group's mask of features, its rows, and their values. Steps with no feature are in none."""
        if (key := (steps.start, steps.stop)) not in self._found:
            values = self._values[steps]
            self._found[key] = [
                (
                    mask.tobytes(),
                    rows,
                    np.ascontiguousarray(values[rows][:, slice(None) if mask.all() else mask]),
                )
                for mask, rows in groups_of(~np.isnan(values))
                if mask.any()
            ]
        return self._found[key]


def groups_of(is_known: Mask) -> list[tuple[Mask, Any]]:
    """Each distinct row, and where it stands."""
    if is_known.all():
        return [(is_known[0], slice(None))] if len(is_known) else []
    packed = np.packbits(is_known, axis=1)
    _, places, sizes = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    return [
        (is_known[rows[0]], rows)
        for rows in np.split(np.argsort(places, kind="stable"), np.cumsum(sizes)[:-1])
    ]


def given_some(covariances: Floats, is_known: Mask) -> tuple[Floats, Floats]:
    """For each state: the matrix that turns the known features' gaps from their means into all features'
    expected gaps; and the covariance around those, which is 0 for the known ones."""
    of_known = covariances[:, is_known]
    slopes = np.asarray(np.linalg.solve(of_known[:, :, is_known], of_known), np.float64).swapaxes(1, 2)
    slopes[:, is_known] = np.eye(slopes.shape[2])
    return slopes, (covariances - slopes @ of_known) * np.outer(~is_known, ~is_known)


class Full(Densities):
    """ "covariances" is states x features x features. A step that lacks some features has the others'
    marginal density, and in the statistics its expected values for them."""

    def __init__(self, patterns: Patterns, tables: Arrays) -> None:
        self._patterns, self._means, self._covariances = patterns, tables["means"], tables["covariances"]
        self._offsets = np.broadcast_to(tables.get("offsets", 0), self._means.shape).sum(
            axis=1, keepdims=True
        )
        self._padded = cache(self._pad)

    def fill(self, batch: Batch) -> None:
        groups = self._patterns.of(batch.steps)
        if not groups or not isinstance(groups[0][1], slice):
            batch.table[:] = 0
        for mask, rows, values in groups:
            means, factors, constants = self._padded(mask)
            chain.gaussians(
                batch.instruction_set,
                True,
                len(self._means),
                values,
                means,
                table := batch.table[rows],
                factors,
                constants,
            )
            batch.table[rows] = table

    def add(self, sums: dict[Any, Floats], batch: Batch) -> None:
        for mask, rows, values in self._patterns.of(batch.steps):
            if mask not in sums:
                sums[mask] = np.zeros(((n := values.shape[1]) * (n + 5) // 2, width_of(len(self._means))))
            chain.gaussians(
                batch.instruction_set,
                True,
                len(self._means),
                values,
                self._padded(mask)[0],
                batch.table[rows],
                moments=sums[mask],
            )

    def statistics(self, sums: dict[Any, Floats]) -> Arrays:
        sizes = np.zeros((len(self._means), 1))
        firsts = np.zeros(self._means.shape)
        seconds = np.zeros(self._covariances.shape)
        for mask, moments in sums.items():
            n = int(np.count_nonzero(is_known := np.frombuffer(mask, bool)))
            own_sizes, own_firsts, cells = np.split(moments.T[: len(sizes)], [n, 2 * n], axis=1)
            own_seconds, (rows, columns) = np.empty((len(sizes), n, n)), np.tril_indices(n)
            own_seconds[:, rows, columns] = own_seconds[:, columns, rows] = cells
            if not is_known.all():
                slopes, rests = given_some(self._covariances, is_known)
                own_firsts = np.einsum("kde,ke->kd", slopes, own_firsts)
                own_seconds = slopes @ own_seconds @ slopes.swapaxes(1, 2) + own_sizes[:, :1, None] * rests
            sizes, firsts, seconds = sizes + own_sizes[:, :1], firsts + own_firsts, seconds + own_seconds
        shifts = firsts / np.maximum(sizes, 1e-300)
        scatters = seconds - firsts[:, :, None] * shifts[:, None]
        # The subtraction rounds by this much, which must not leave a direction with a variance below 0.
        scatters = (scatters + scatters.swapaxes(1, 2)) / 2 + 1e-12 * seconds * np.eye(shifts.shape[1])
        return {
            "sizes": sizes.repeat(shifts.shape[1], axis=1),
            "centres": self._means + shifts,
            "scatters": scatters,
        }

    def _pad(self, mask: bytes) -> list[Floats]:
        n = int(np.count_nonzero(is_known := np.frombuffer(mask, bool)))
        roots = np.linalg.cholesky(self._covariances[:, is_known][:, :, is_known])
        sizes = np.diagonal(roots, axis1=1, axis2=2)
        # In units of their own, so that features of very different sizes do not mislead the pivoting.
        factors = np.linalg.inv(roots / sizes[:, :, None]) / sizes[:, None] * math.sqrt(0.5)
        constants = self._offsets / n - LOG_TWO_PI / 2 - np.log(sizes)
        return [
            widened(table.T)
            for table in (self._means[:, is_known], factors[:, np.tri(int(n), dtype=bool)], constants)
        ]
