"""Credible intervals from draws."""

from typing import NamedTuple

import numpy as np

from fastgibbs._checks import check_number
from fastgibbs._inference.dirichlet import Floats


class Interval(NamedTuple):
    """The posterior mean, and the ends of an interval that leaves as much probability on either side."""

    mean: Floats
    low: Floats
    high: Floats


def tail_of(level: object) -> float:
    return (1 - check_number("level", level, 0, 1)) / 2


def ends_of(draws: Floats, tail: float) -> Floats:
    """Along the first axis. Under this rule, an interval of n draws holds the next as often as it should."""
    return np.quantile(draws, [tail, 1 - tail], 0, method="weibull")
