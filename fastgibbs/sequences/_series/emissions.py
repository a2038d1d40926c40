"""What an HMM of measurements needs to know of its emissions.

*Tables* are the emissions' parameters, and *statistics* are the sums over the steps from which those follow.
Both are dicts of arrays with a row for each state.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from fastgibbs._inference.chains import Batch, States
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs.data.series import Series


class Densities(ABC):
    """Some steps under some tables."""

    @abstractmethod
    def fill(self, batch: Batch) -> None:
        """Writes the steps' log-probabilities as the batch's table."""

    @abstractmethod
    def add(self, sums: dict[Any, Floats], batch: Batch) -> None:
        """Adds the steps to `sums`, which starts empty, with the batch's table as their states' weights."""

    @abstractmethod
    def statistics(self, sums: dict[Any, Floats]) -> Arrays: ...


Observed = Callable[[Arrays], Densities]  # some steps, ready to be put under any tables


class Emissions(ABC):
    """A family of distributions, with its conjugate prior. A subclass is a frozen dataclass, whose fields are
    part of the file format."""

    # A start gives this share of each step to the other states, so that none is ruled out from the first.
    doubt: ClassVar[float] = 0.0

    weight: float  # the prior is worth so many steps

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @property
    @abstractmethod
    def state_cells(self) -> int:
        """About how many numbers a state has in the statistics."""

    @property
    def n_coordinates(self) -> int:
        """Of the `points`."""
        return self.n_features

    @property
    def layout(self) -> object:
        """Equal where the tables' columns mean the same."""
        return self.n_features

    @classmethod
    @abstractmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        """With every field checked."""

    @abstractmethod
    def read(self, series: Series) -> Series:
        """With checked floats for values, and NaN where one is missing."""

    @abstractmethod
    def observe(self, values: Floats) -> Observed: ...

    @abstractmethod
    def points(self, values: Floats) -> Floats:
        """The steps as points for k-means, with NaN where a coordinate is missing."""

    @abstractmethod
    def no_statistics(self, n_states: int) -> Arrays:
        """Those of no step."""

    @abstractmethod
    def estimates(self, statistics: Arrays) -> Arrays:
        """The tables' posterior means, which are also where `log_prior` and the likelihood peak together."""

    @abstractmethod
    def log_prior(self, tables: Arrays) -> float: ...

    @abstractmethod
    def mean_field(self, statistics: Arrays) -> tuple[Arrays, float]:
        """Tables that give each step its expected log-probability, and -KL(posterior || prior)."""

    @abstractmethod
    def draw(self, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        """Tables from their posterior."""

    @abstractmethod
    def generate(self, tables: Arrays, states: States, rng: np.random.Generator) -> Any:
        """A step for each of those states."""

    @abstractmethod
    def n_parameters(self, n_states: int) -> int: ...

    @abstractmethod
    def attributes(self, tables: Arrays) -> Arrays:
        """The tables that training has, as the fitted attributes."""

    @abstractmethod
    def check(self, statistics: Arrays, tables: Arrays) -> None:
        """Raises ValueError unless training and the kernels can rely on these, which have the right
        shapes."""

    def learnt_part(self, values: Floats) -> Floats:
        """The features that training looks at."""
        return values

    def for_training(self, tables: Arrays) -> Arrays:
        """The part of a fitted model's tables that is about those features."""
        return tables

    def completed(self, values: Floats, tables: Arrays, states: States, rng: np.random.Generator) -> Floats:
        """With draws for any missing values that the statistics cannot simply leave out."""
        return values

    def log_units(self, values: Floats) -> float:
        """What the objective adds to the steps' log-probability, so that it does not depend on their
        units."""
        return 0.0

    def step_bytes(self, values: Floats) -> float:
        """The memory that `observe` takes for a step."""
        return 0.0
