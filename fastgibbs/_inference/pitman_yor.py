"""Restaurants under Pitman-Yor processes: the probability of their seating, and their hyperparameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import LARGEST_CONCENTRATION, SMALLEST_CONCENTRATION
from fastgibbs.data.corpus import running_sum

FIRST_DISCOUNT, LARGEST_DISCOUNT = 0.5, 0.99
EXPECTED_CONCENTRATION = 100.0  # the mean of its exponential hyperprior. The discount's is uniform


@dataclass(frozen=True)
class Restaurants:
    owners: NDArray[np.integer]  # (tables) their restaurants
    sizes: NDArray[np.integer]  # (tables)
    parameters: Floats  # (restaurants, 2 or more) the concentration, and the discount

    @cached_property
    def n_customers(self) -> Floats:
        return self._sums(self.owners, self.sizes)

    def shares(self) -> Floats:
        """(tables) the probability that its restaurant's next customer joins each."""
        concentrations, discounts = self.parameters.T[:2]
        return np.asarray(
            (self.sizes - discounts[self.owners]) / (self.n_customers + concentrations)[self.owners]
        )

    def log_probability(self) -> float:
        """Of the seating, without the tables' dishes."""
        (concentrations, discounts), (owners, earlier) = self.parameters.T[:2], self._later_tables()
        terms = [
            np.log(concentrations[owners] + discounts[owners] * earlier),
            (gammaln(concentrations + 1) - gammaln(concentrations + self.n_customers))
            * (self.n_customers > 0),
            gammaln(self.sizes - discounts[self.owners]) - gammaln(1 - discounts[self.owners]),
        ]
        return sum(float(own.sum()) for own in terms)

    def sample_parameters(self, random: np.random.Generator, learns_discounts: bool) -> None:
        """Updates them in place by a Gibbs step, with the auxiliary variables of Teh (2006, appendix C)."""
        (concentrations, discounts), (owners, earlier) = self.parameters.T[:2], self._later_tables()
        weights = concentrations[owners] + discounts[owners] * earlier
        by_concentration = random.random(len(owners)) * weights < concentrations[owners]
        shares = random.beta(concentrations + 1, np.maximum(self.n_customers - 1, 1))
        rates = 1 / EXPECTED_CONCENTRATION - np.log(shares) * (self.n_customers > 1)
        if learns_discounts:
            tables, earlier = _counting(self.sizes - 1)  # each customer after a table's first
            are_lone = random.random(len(tables)) * (earlier - discounts[self.owners[tables]]) >= earlier - 1
            drawn = random.beta(
                1 + self._sums(owners, ~by_concentration), 1 + self._sums(self.owners[tables], are_lone)
            )
            discounts[:] = np.where(drawn <= LARGEST_DISCOUNT, drawn, discounts)
        drawn = random.gamma(1 + self._sums(owners, by_concentration)) / rates
        concentrations[:] = drawn.clip(SMALLEST_CONCENTRATION, LARGEST_CONCENTRATION)

    def _later_tables(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """For each table after a restaurant's first: the restaurant, and how many came before."""
        return _counting(np.maximum(np.bincount(self.owners, minlength=len(self.parameters)) - 1, 0))

    def _sums(self, owners: NDArray[np.integer], values: NDArray[np.integer | np.bool_]) -> Floats:
        return np.asarray(np.bincount(owners, values, len(self.parameters)), np.float64)


def check_parameters(table: object, shape: tuple[int, int]) -> Floats:
    """Of a model file. A mean may pass a limit by rounding."""
    checked = check_stored("the hyperparameters", table, np.float64, shape, 0, LARGEST_CONCENTRATION + 1e-6)
    if checked[:, 0].min() < SMALLEST_CONCENTRATION / 2 or checked[:, 1].max() > LARGEST_DISCOUNT + 1e-9:
        raise ValueError("a concentration or a discount is out of its range.")
    return checked


def _counting(sizes: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Each owner once for each of 1, 2, ... up to its size; and those numbers."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(1, len(owners) + 1) - running_sum(sizes)[owners]
