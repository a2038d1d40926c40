"""The hidden Markov model with several symbols at each step."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgibbs._checks import check_number, check_stored
from fastgibbs._estimator.set_tables import Check, read_distributions, read_finite
from fastgibbs._inference import updates
from fastgibbs._inference.chains import SparseRows, States, logs_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.table import SparseTable
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.labels import is_missing
from fastgibbs.data.sequences import is_symbol_number, number_items
from fastgibbs.data.series import Series
from fastgibbs.sequences._series.base import SeriesHMM
from fastgibbs.sequences._series.counting import Counted
from fastgibbs.sequences._series.emissions import Emissions, Observed
from fastgibbs.sequences._series.setup import SeriesSetup
from fastgibbs.sequences._shared.answers import count_states

N_COORDINATES = 12  # of a step's point, which is the sum of a random one for each of its symbols

_ONE = np.ones(1)  # the prior's scale


def _symbols_of(series: Series, feature: int) -> tuple[list[Any], NDArray[np.int32]]:
    """A feature's distinct symbols, with None for a missing one, and each step's place among them."""
    try:
        distinct, ids = number_items(series.values[:, feature].tolist(), len(series.values))
    except TypeError:
        raise ValueError(
            f"Feature {series.name_of(feature)} of X has a list where a symbol is due."
        ) from None
    symbols = [
        None
        if is_missing(one)
        else str(one)
        if isinstance(one, str)
        else int(one)
        if is_symbol_number(one)
        else ...
        for one in distinct
    ]
    _refuse(
        series,
        feature,
        np.array([one is ... for one in symbols], bool)[ids],
        "but a symbol is a string or a whole number from 0",
    )
    return symbols, ids


def _refuse(series: Series, feature: int, is_wrong: NDArray[np.bool_], reason: str) -> None:
    if is_wrong.any():
        series.refuse(np.outer(is_wrong, np.arange(series.values.shape[1]) == feature), reason)


@dataclass(frozen=True, eq=False)
class Categorical(Emissions):
    """The tables have a column for each symbol of each feature in turn, and a value is its symbol's
    column."""

    weight: float  # each symbol's Dirichlet parameter
    categories: list[list[Any]]  # each feature's symbols

    doubt: ClassVar[float] = 0.2

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        check_number("emission_prior", tree["weight"], 1e-6, 1e9)
        return cls(tree["weight"], _read_categories(tree["categories"]))

    @property
    def n_features(self) -> int:
        return len(self.categories)

    @property
    def state_cells(self) -> int:
        return int(self.bounds[-1])

    @property
    def n_coordinates(self) -> int:
        return N_COORDINATES

    @property
    def layout(self) -> object:
        return self.categories

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        return running_sum(np.array(list(map(len, self.categories))))

    def read(self, series: Series) -> Series:
        values = np.empty(series.values.shape)
        for feature, known in enumerate(self.categories):
            symbols, ids = _symbols_of(series, feature)
            columns = dict(zip(known, range(self.bounds[feature], self.bounds[-1]), strict=False))
            values[:, feature] = np.array(
                [np.nan if one is None else columns.get(one, -1) for one in symbols]
            )[ids]
            reason = (
                "which is not among its symbols. List them all in categories, or write None for a missing one"
            )
            _refuse(series, feature, values[:, feature] < 0, reason)
        return replace(series, values=values)

    def observe(self, values: Floats) -> Observed:
        is_known = ~np.isnan(values)
        entries = SparseRows(running_sum(is_known.sum(axis=1)), values[is_known].astype(np.int32), None)
        return lambda tables: Counted(entries, logs_of(tables["emission"]))

    def step_bytes(self, values: Floats) -> float:
        return 22.0 * int(values.shape[1]) + 16

    def points(self, values: Floats) -> Floats:
        by_symbol = np.random.default_rng(0).standard_normal((self.state_cells + 1, N_COORDINATES))
        by_symbol[-1] = 0
        return np.asarray(
            sum(by_symbol[np.nan_to_num(column, nan=-1).astype(np.intp)] for column in values.T)
        )

    def no_statistics(self, n_states: int) -> Arrays:
        return {"counts": np.zeros((n_states, self.state_cells))}

    def estimates(self, statistics: Arrays) -> Arrays:
        counts = statistics["counts"]
        updates.normalize(
            self._table(counts), counts.ravel(), _ONE, (shares := np.empty(counts.shape)).ravel()
        )
        return {"emission": shares}

    def log_prior(self, tables: Arrays) -> float:
        return updates.log_prior(self._table(tables["emission"]), tables["emission"].ravel(), _ONE)

    def mean_field(self, statistics: Arrays) -> tuple[Arrays, float]:
        counts = statistics["counts"]
        term = updates.mean_field(
            self._table(counts), counts.ravel(), _ONE, (weights := np.empty(counts.shape)).ravel()
        )
        return {"emission": weights}, term

    def draw(self, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        counts, step = statistics["counts"], Step(int(rng.integers(2**62)), 0, 0)
        updates.draw(
            self._table(counts),
            counts.ravel(),
            _ONE,
            (shares := np.empty(counts.shape)).ravel(),
            step,
            "emission",
        )
        return {"emission": np.maximum(shares, 1e-300)}  # so that rounding forbids nothing

    def generate(self, tables: Arrays, states: States, rng: np.random.Generator) -> Any:
        are_numbers = not any(isinstance(symbol, str) for symbols in self.categories for symbol in symbols)
        values = np.empty((len(states), self.n_features), np.int64 if are_numbers else object)
        for feature, table in enumerate(self.split(tables["emission"])):
            # Each state's running sums lie from its own number to the next, so one search serves all.
            sums = (
                table.cumsum(axis=1) / table.sum(axis=1, keepdims=True) + np.arange(len(table))[:, None]
            ).ravel()
            cells = np.searchsorted(sums, states + rng.random(len(states)) * (1 - 1e-9), "right")
            values[:, feature] = np.array(self.categories[feature], values.dtype)[cells % table.shape[1]]
        return values

    def n_parameters(self, n_states: int) -> int:
        return n_states * (self.state_cells - self.n_features)

    def attributes(self, tables: Arrays) -> Arrays:
        return {"emissionprob_": tables["emission"]}

    def check(self, statistics: Arrays, tables: Arrays) -> None:
        for name, array in (("the counts", statistics["counts"]), ("emissionprob_", tables["emission"])):
            check_stored(name, array, np.float64, array.shape, 0, 1e18)

    def split(self, table: Floats) -> list[Floats]:
        return np.split(table, self.bounds[1:-1], axis=-1)

    def _table(self, like: Floats) -> SparseTable:
        features = np.repeat(np.arange(self.n_features), np.diff(self.bounds))
        owners = np.add.outer(np.arange(len(like)) * self.n_features, features).ravel()
        return SparseTable(owners, np.full(like.size, self.weight), Workers(None))


def _read_categories(given: Any) -> list[list[Any]]:
    def read(own: Any) -> list[Any]:
        listed = list(own) if isinstance(own, Sequence | np.ndarray) and not isinstance(own, str) else []
        if (
            not listed
            or not all(isinstance(one, str) or is_symbol_number(one) for one in listed)
            or len(set(listed)) < len(listed)
        ):
            raise ValueError(
                "categories must have a list of distinct strings or whole numbers for each feature; got "
                f"{own!r:.80}."
            )
        return [str(one) if isinstance(one, str) else int(one) for one in listed]

    return list(map(read, given if isinstance(given, Sequence | np.ndarray) and len(given) else [given]))


class CategoricalSetup(SeriesSetup):
    emissions_type = Categorical
    emissions: Categorical

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {"categories_": list(map(list, self.emissions.categories))}


@dataclass(eq=False, repr=False, kw_only=True)
class CategoricalHMM(SeriesHMM):
    """A hidden Markov model whose states emit a symbol for each of several features, independently.

        phi_kd ~ Dirichlet(emission_prior)     for each state k and feature d
        x_td ~ Categorical(phi_(z_t, d))       for each step t, whose state is z_t

    It has the input, parameters, attributes and methods of `GaussianHMM`, but for the means and covariances.
    `X` holds strings, or whole numbers from 0. For one symbol a step, `BayesianHMM` is faster, has more
    methods and takes unseen symbols; this model can also fix or forbid transitions.

    Parameters
    ----------
    categories : list of lists, default=None
        Each feature's symbols, in order. None takes them from `X`, sorted. Any other symbol is refused.
    emission_prior : float, default=0.1
        The Dirichlet parameter of each symbol. EM adds it to the counts.

    Attributes
    ----------
    categories_ : list of lists
    emissionprob_ : array of shape (n_components, n_symbols)
        With the columns of each feature's symbols in turn. You may set it.
    """

    categories: Sequence[Sequence[str | int]] | None = None
    emission_prior: float = 0.1

    _name_in_file, _setup_type = "CategoricalHMM", CategoricalSetup

    if TYPE_CHECKING:  # which keeps it from being a field
        emissionprob_: Floats = field(init=False)

    @classmethod
    def from_tables(cls, startprob: ArrayLike, transmat: ArrayLike, emissionprob: Any, **params: Any) -> Self:
        """A model with known tables, which can decode, score and sample without a fit.

        `emissionprob` is states x symbols, or a list of such tables with one for each feature. The symbols
        count from 0, unless `categories` names them. With `warm_start=True`, `fit` trains from the tables.
        """
        n_states = count_states(startprob)
        tables = list(
            map(
                np.asarray,
                emissionprob if len(emissionprob) and np.ndim(emissionprob[0]) == 2 else [emissionprob],
            )
        )
        if any(table.ndim != 2 or len(table) != n_states for table in tables):
            raise ValueError(
                f"emissionprob must have a row for each of the {n_states} states, in each of its tables."
            )
        model: Self = cls(n_states, categories=[list(range(table.shape[1])) for table in tables]).set_params(
            **params
        )
        X = np.array([[symbols[0] for symbols in _read_categories(model.categories)]], object)
        model._take_tables(
            X, {}, {"startprob_": startprob, "transmat_": transmat, "emissionprob_": np.hstack(tables)}
        )
        return model

    def predict_next(self, X: object, *, lengths: ArrayLike | None = None) -> list[Floats]:
        """For each feature, sequences x its symbols: their probabilities at the step after each sequence."""
        chances = np.einsum("sk,kw->sw", self.next_states(X, lengths=lengths), self._table("emissionprob_"))
        return self._categorical().split(chances)

    def _emissions_for(self, series: Series, weight: float, n_states: int) -> Categorical:
        n_features = series.values.shape[1]
        if self.categories is None:
            found = (set(_symbols_of(series, feature)[0]) - {None} or {0} for feature in range(n_features))
            return Categorical(
                weight, [sorted(own, key=lambda one: (isinstance(one, str), one)) for own in found]
            )
        if len(categories := _read_categories(self.categories)) != n_features:
            raise ValueError(f"categories has {len(categories):,} lists, but X has {n_features:,} features.")
        return Categorical(weight, categories)

    def _columns_of(self, sequences: Series) -> dict[str, Any]:
        symbols = np.array([*(one for own in self._categorical().categories for one in own), None], object)
        return {
            name: symbols[np.nan_to_num(own, nan=-1).astype(int)]
            for name, own in super()._columns_of(sequences).items()
        }

    def _categorical(self) -> Categorical:
        emissions = self._fit.setup.emissions
        assert isinstance(emissions, Categorical)
        return emissions

    def _emission_tables(self) -> Arrays:
        return {"emission": self._table("emissionprob_")}

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"emissionprob_": self._read_emissions}

    def _read_emissions(self, name: str, value: object, learnt: Floats) -> Floats:
        table: Floats = read_finite(name, value, learnt, low=0)
        for feature, own in enumerate(self._categorical().split(table)):
            read_distributions(f"Feature {feature}'s part of {name}", own, own)
        return table
