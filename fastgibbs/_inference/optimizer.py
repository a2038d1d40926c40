"""Minimises a smooth function, plus any L1 penalty, by L-BFGS (Nocedal 1980) and its orthant-wise form
(Andrew and Gao 2007).

SciPy's L-BFGS-B has no L1 penalty, and with half a million weights its own work takes longer than the
function. A call here starts afresh, so a model's state is its weights alone.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import saxpy

from fastgibbs._inference.dirichlet import Floats

Singles = NDArray[np.float32]
Function = Callable[[Floats], tuple[float, Floats]]  # from a point to the value and the gradient

MEMORY = 12  # pairs of a move and the gradient's change
WINDOW = 10  # moves, whose gain tells whether to go on
FIRST_SHARE, LONGEST_MOVE = 0.01, 1e6  # the first move is this share of the slopes, and at most 1 long
SUFFICIENT, MOST_SHORTENINGS = 1e-4, 25  # a move must gain this share of what its slope promises


@dataclass(frozen=True)
class Point:
    weights: Floats
    loss: float  # with the L1 penalty
    gradient: Floats  # without it


def point_at(function: Function, weights: Floats, l1_penalty: float) -> Point:
    value, gradient = function(weights)
    return Point(weights, value + (l1_penalty and l1_penalty * float(np.abs(weights).sum())), gradient)


def minimize(
    function: Function, point: Point, units: Floats, l1_penalty: float, n_moves: int, tol: float
) -> Point:
    """Makes `n_moves`, unless the last few have gained no more than `tol` times the loss. It measures each
    weight in its `units`, and there single precision serves to remember the moves."""
    pairs, losses = deque[tuple[Singles, Singles, float]](maxlen=MEMORY), [point.loss]
    for _ in range(n_moves):
        slopes = _steepest_slopes(point, l1_penalty) if l1_penalty else point.gradient
        direction = _direction(_product(slopes, units), pairs) * units
        if l1_penalty:  # a weight may leave 0 only downhill
            direction *= (point.weights != 0) | (direction * slopes < 0)
        if (moved := _search(function, point, direction, slopes, l1_penalty)) is None:
            if not pairs:
                break
            pairs.clear()
            continue
        move = np.divide(moved.weights - point.weights, units, dtype=np.float32)
        change = _product(moved.gradient - point.gradient, units)
        if (product := float(move @ change)) > 1e-30:  # which may fail where the function is not convex
            pairs.append((move, change, product))
        losses.append((point := moved).loss)
        if losses[-2] == point.loss or (
            len(losses) > WINDOW and losses[-1 - WINDOW] - point.loss <= tol * point.loss
        ):
            break
    return point


def _product(first: Floats, second: Floats) -> Singles:
    return np.multiply(first, second, out=np.empty(len(first), np.float32))


def _steepest_slopes(point: Point, l1_penalty: float) -> Floats:
    """The gradient with the penalty's. At 0, that takes whatever value brings the sum nearest to 0."""
    at_zero = -point.gradient.clip(-l1_penalty, l1_penalty)
    return point.gradient + np.where(point.weights, np.copysign(l1_penalty, point.weights), at_zero)


def _direction(slopes: Singles, pairs: deque[tuple[Singles, Singles, float]]) -> Singles:
    """Minus the inverse Hessian's estimate times the slopes, which it overwrites."""
    if not pairs:
        return slopes * -min(FIRST_SHARE, 1 / (float(np.linalg.norm(slopes.astype(np.float64))) + 1e-30))
    shares = []
    for move, change, product in reversed(pairs):
        shares.append(float(move @ slopes) / product)
        slopes = saxpy(change, slopes, a=-shares[-1])
    slopes *= -pairs[-1][2] / max(float(pairs[-1][1] @ pairs[-1][1]), 1e-30)
    for (move, change, product), share in zip(pairs, reversed(shares), strict=True):
        slopes = saxpy(move, slopes, a=-share - float(change @ slopes) / product)
    return slopes


def _search(
    function: Function, point: Point, direction: Floats, slopes: Floats, l1_penalty: float
) -> Point | None:
    """The first of ever shorter moves that gains enough, or None."""
    length = min(1.0, LONGEST_MOVE / max(float(direction.max()), -float(direction.min()), 1e-300))
    if not (slope := float(direction @ slopes)) < 0:
        return None
    for _ in range(MOST_SHORTENINGS):
        weights = point.weights + (direction if length == 1 else length * direction)
        if l1_penalty:  # a weight stops at 0
            weights *= weights * point.weights >= 0
        moved, promised = point_at(function, weights, l1_penalty), slope * length
        if moved.loss <= point.loss + SUFFICIENT * promised:
            return moved
        # Towards the lowest point of the parabola through both values and the slope.
        length *= min(0.5, max(0.1, -promised / (2 * (moved.loss - point.loss - promised))))
    return None
