"""The hidden Markov model of counts."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln

from fastgibbs._checks import check_number, check_stored
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.chains import States, logs_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs.data.series import Series
from fastgibbs.sequences._series.base import Forecast, SeriesHMM, stand_in
from fastgibbs.sequences._series.counting import Counted, entries_of
from fastgibbs.sequences._series.emissions import Emissions, Observed
from fastgibbs.sequences._series.setup import SeriesSetup

# Past this, the three terms of a log-probability cancel to less than a hundredth of a nat's accuracy.
LARGEST_COUNT = 1e12


@dataclass(frozen=True, eq=False)
class Poisson(Emissions):
    """A rate is Gamma(weight * the feature's mean, weight), but with a shape of at most `weight`: where
    counts are large, a prior that is worth a hundredth of a step would still be narrow.

    A step's entries are its counts, ones for the features that it has, and the sum of its log-factorials.
    """

    weight: float
    centre: Floats  # (features) their means

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        check_number("emission_prior", (own := cls(**tree)).weight, 1e-6, 1e9)
        check_stored(
            "the features' means",
            own.centre,
            np.float64,
            (max(len(own.centre), 1),),
            1e-10,
            LARGEST_COUNT + 1,
        )
        return own

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @property
    def state_cells(self) -> int:
        return 2 * self.n_features + 1

    def read(self, series: Series) -> Series:
        values = (series := series.as_numbers()).values
        reason = f"but a count must be a whole number from 0 to {LARGEST_COUNT:g}. Or use GaussianHMM"
        series.refuse((values < 0) | (values > LARGEST_COUNT) | (values % 1 > 0), reason)
        return series

    def observe(self, values: Floats) -> Observed:
        counts = np.nan_to_num(values)
        entries = entries_of(np.column_stack([counts, ~np.isnan(values), gammaln(counts + 1).sum(axis=1)]))

        def under(tables: Arrays) -> Counted:
            rates = tables["rates"]
            logs = tables["logs"] if "logs" in tables else logs_of(rates)
            return Counted(entries, np.column_stack([logs, -rates, np.full(len(rates), -1)]))

        return under

    def step_bytes(self, values: Floats) -> float:
        return 64.0 * int(values.shape[1]) + 48

    def points(self, values: Floats) -> Floats:
        return np.sqrt(values)  # whose variance hardly depends on the rate

    def no_statistics(self, n_states: int) -> Arrays:
        return {"counts": np.zeros((n_states, self.state_cells))}

    def estimates(self, statistics: Arrays) -> Arrays:
        return {"rates": np.divide(*self._posterior(statistics))}

    def log_prior(self, tables: Arrays) -> float:
        ratios = tables["rates"] / self.centre
        return float((self._prior[0] * (np.log(ratios) - ratios)).sum())

    def mean_field(self, statistics: Arrays) -> tuple[Arrays, float]:
        (shapes, sizes), (prior_shapes, prior_sizes) = self._posterior(statistics), self._prior
        divergence = (shapes - prior_shapes) * digamma(shapes) - gammaln(shapes) + gammaln(prior_shapes)
        divergence += prior_shapes * np.log(sizes / prior_sizes) + shapes * (prior_sizes / sizes - 1)
        return {"rates": shapes / sizes, "logs": digamma(shapes) - np.log(sizes)}, -float(divergence.sum())

    def draw(self, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        shapes, sizes = self._posterior(statistics)
        return {"rates": np.maximum(rng.gamma(shapes) / sizes, 1e-300)}  # so that rounding forbids nothing

    def generate(self, tables: Arrays, states: States, rng: np.random.Generator) -> Any:
        return rng.poisson(tables["rates"][states])

    def n_parameters(self, n_states: int) -> int:
        return n_states * self.n_features

    def attributes(self, tables: Arrays) -> Arrays:
        return {"lambdas_": tables["rates"]}

    def check(self, statistics: Arrays, tables: Arrays) -> None:
        for name, array in (("the counts", statistics["counts"]), ("lambdas_", tables["rates"])):
            check_stored(name, array, np.float64, array.shape, 0, 1e30)

    @property
    def _prior(self) -> tuple[Floats, Floats]:
        """Each feature's shape, and its inverse scale."""
        return (shapes := self.weight * np.minimum(self.centre, 1)), shapes / self.centre

    def _posterior(self, statistics: Arrays) -> tuple[Floats, Floats]:
        sums, sizes = np.split(statistics["counts"][:, :-1], 2, axis=1)
        return sums + self._prior[0], sizes + self._prior[1]


class PoissonSetup(SeriesSetup):
    emissions_type = Poisson


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonHMM(SeriesHMM):
    """A hidden Markov model whose states emit counts, by EM, mean field or exact sampling.

        lambda_kd ~ Gamma                    for each state k and feature d
        x_td ~ Poisson(lambda_(z_t, d))      for each step t, whose state is z_t

    It has the input, parameters, attributes and methods of `GaussianHMM`, but for the means and covariances.
    `X` holds whole numbers from 0.

    Attributes
    ----------
    lambdas_ : array of shape (n_components, n_features)
        The rates, which you may set.
    """

    _name_in_file, _setup_type = "PoissonHMM", PoissonSetup

    if TYPE_CHECKING:  # which keeps it from being a field
        lambdas_: Floats = field(init=False)

    @classmethod
    def from_tables(
        cls, startprob: ArrayLike, transmat: ArrayLike, lambdas: ArrayLike, **params: Any
    ) -> Self:
        """A model with known tables, which can decode, score and sample without a fit. With
        `warm_start=True`, `fit` trains from them."""
        X, lambdas = stand_in("lambdas", lambdas, startprob)
        model: Self = cls(len(lambdas)).set_params(**params)
        model._take_tables(X, {}, {"startprob_": startprob, "transmat_": transmat, "lambdas_": lambdas})
        return model

    def predict_next(self, X: object, *, lengths: ArrayLike | None = None) -> Forecast:
        """The distribution of the step after each sequence: a mixture of the states' Poissons. The result has
        its weights as `states`, and its `mean` and `covariance`."""
        states, rates = self.next_states(X, lengths=lengths), self._table("lambdas_")
        return Forecast.of(states, rates, rates[:, :, None] * np.eye(rates.shape[1]))

    def _emissions_for(self, series: Series, weight: float, n_states: int) -> Poisson:
        values = series.as_numbers().values
        return Poisson(
            weight, (np.nansum(values, axis=0) + 0.5) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
        )

    def _emission_tables(self) -> Arrays:
        return {"rates": self._table("lambdas_")}

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"lambdas_": partial(read_finite, low=0, high=LARGEST_COUNT)}
