"""Covariates as the columns of a regression: one for each level of a category, one for a number, and a few
splines for a curve."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline

from fastgibbs._checks import check_choice, check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs.data.covariates import LARGEST_NUMBER, Covariate, Kind

MOST_COLUMNS = 500
FEWEST_SPLINES, MOST_SPLINES, DEGREE = 4, 20, 3

_PLURALS = {"category": "categories", "number": "numbers", "date": "dates"}


@dataclass(frozen=True, eq=False)
class Term:
    """How one covariate enters a regression. Its fields are part of the file format."""

    name: str
    kind: Kind
    levels: list[Any]  # of a category
    knots: Floats  # of a curve, with its ends repeated as splines need; otherwise empty
    scale: float  # a number is divided by this
    means: Floats  # (columns) over the training documents that have a value

    @classmethod
    def of(cls, covariate: Covariate, is_smooth: bool, n_sources: int, detail: float = 1) -> Self:
        """`n_sources` is the number of independent documents or groups, which decides a curve's usual number
        of splines. `detail` multiplies that."""
        known, name = covariate.values[covariate.is_known], covariate.name
        if not len(known):
            raise ValueError(f"The covariate {name!r} has no value for any document with words.")
        if len(covariate.levels) > MOST_COLUMNS:
            raise ValueError(
                f"The covariate {name!r} has {len(covariate.levels):,} categories, such as "
                f"{covariate.levels[0]!r:.40}, and the limit is {MOST_COLUMNS}. Convert it if it holds "
                "numbers or dates. If it names the documents' sources, pass it as their groups."
            )
        is_curve = is_smooth and np.ptp(known) > 0
        knots = (
            _knots(covariate.values[covariate.is_known & ~covariate.is_stray()], n_sources, detail)
            if is_curve
            else np.empty(0)
        )
        scale = float(known.std()) if covariate.kind != "category" and not is_curve and np.ptp(known) else 0
        term = cls(name, covariate.kind, covariate.levels, knots, scale or 1.0, np.zeros(1))
        return replace(term, means=term.at(known).mean(axis=0))

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        term = cls(**tree)
        check_choice("a covariate's kind", term.kind, _PLURALS)
        check_stored("the knots", term.knots, np.float64, (len(term.knots),), -LARGEST_NUMBER, LARGEST_NUMBER)
        if not isinstance(term.name, str) or not 0 < term.scale < np.inf or (term.levels and term.is_curve):
            raise ValueError(f"its covariate {term.name!r:.40} is not valid.")
        shape = term.at(np.zeros(1)).shape[1:]
        check_stored("a covariate's means", term.means, np.float64, shape, -1e300, 1e300)
        return term

    @property
    def is_curve(self) -> bool:
        return len(self.knots) > 0

    def at(self, values: Floats) -> Floats:
        """Values x columns, less the means. A missing value is at the means, and a curve is level past its
        ends."""
        is_known = ~np.isnan(values)
        known, columns = values[is_known], np.empty((0, 0))
        if self.kind == "category":
            columns = known[:, None] == np.arange(len(self.levels))
        elif not self.is_curve:
            columns = known[:, None] / self.scale
        elif len(known):
            degree = int(np.count_nonzero(self.knots == self.knots[0])) - 1
            columns = BSpline.design_matrix(known.clip(*self.knots[[0, -1]]), self.knots, degree).toarray()
        result = np.zeros((len(values), max(columns.shape[1], len(self.means))))
        if len(known):
            result[is_known] = columns - self.means
        return result

    def values_of(self, covariate: Covariate) -> Floats:
        """Those of new documents, as training numbered its own. A new level counts as missing."""
        if self.kind == "category" and covariate.kind == "number" and not isinstance(self.levels[0], str):
            covariate = covariate.as_category()
        covariate = covariate.as_time() if self.kind == "date" else covariate
        if covariate.kind != self.kind and covariate.is_known.any():
            raise ValueError(
                f"The covariate {self.name!r} has {_PLURALS[covariate.kind]}, but it had "
                f"{_PLURALS[self.kind]} in training."
            )
        return covariate.with_levels(self.levels).values if covariate.levels else covariate.values

    def column_names(self) -> list[str]:
        if self.is_curve:
            return [f"{self.name}: spline {number}" for number in range(len(self.means))]
        return [f"{self.name}: {level}" for level in self.levels] or [self.name]


def curve_names(covariates: Sequence[Covariate], smooth: object) -> set[str]:
    """The covariates that enter as curves: dates, and those that `smooth` names."""
    kinds = {one.name: one.kind for one in covariates}
    names = [smooth] if isinstance(smooth, str) else smooth
    if not isinstance(names, Collection):
        raise ValueError(f"smooth must list the names of covariates; got {smooth!r:.60}.")
    for name in map(str, names):
        if kinds[check_choice("Each name in smooth", name, kinds)] == "category":
            raise ValueError(f"smooth names {name!r}, which has categories, and a curve needs numbers.")
    return {*map(str, names), *(name for name, kind in kinds.items() if kind == "date")}


def terms_of(
    covariates: Sequence[Covariate], smooth: object, n_sources: int, detail: float = 1
) -> list[Term]:
    curves = curve_names(covariates, smooth)
    terms = [
        Term.of(one.as_time() if one.name in curves else one, one.name in curves, n_sources, detail)
        for one in covariates
    ]
    if (n_columns := sum(len(term.means) for term in terms)) > MOST_COLUMNS:
        raise ValueError(
            f"The covariates take {n_columns:,} columns, one for each category, and the limit is "
            f"{MOST_COLUMNS}. Leave some out, or join rare categories."
        )
    return terms


def only_columns(table: Any, names: Collection[str]) -> object:
    """Those columns of a table, unless it has none of them."""
    if not hasattr(table, "columns") and not isinstance(table, Mapping):
        return table
    return {name: table[name] for name in getattr(table, "columns", table) if str(name) in names} or table


def matching(terms: Sequence[Term], covariates: Sequence[Covariate]) -> list[Floats]:
    """Each term's values for new documents, found by name. Other columns are ignored."""
    by_name = {one.name: one for one in covariates}
    if lacking := [term.name for term in terms if term.name not in by_name]:
        raise ValueError(f"covariates has no column {lacking[0]!r}, which the model was fitted with.")
    return [term.values_of(by_name[term.name]) for term in terms]


def distinct_rows(terms: Sequence[Term], values: Sequence[Floats]) -> tuple[Floats, Any]:
    """The regression's distinct rows, which are often few, with a first column of ones; and each document's
    place among them."""
    keys = np.nan_to_num(np.column_stack(values), nan=np.inf)
    _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    n_columns = 1 + sum(len(term.means) for term in terms)
    job = f"A regression of {len(firsts):,} documents on {n_columns:,} columns"
    check_memory(32.0 * len(firsts) * n_columns, job, "Use fewer covariates, or join rare categories.")
    columns = [term.at(own[firsts]) for term, own in zip(terms, values, strict=True)]
    return np.column_stack([np.ones(len(firsts)), *columns]), places.ravel()


def _knots(values: Floats, n_sources: int, detail: float) -> Floats:
    """Each piece of the curve has equally many distinct values, so every spline has data."""
    distinct = np.unique(values)
    affordable = round(min(n_sources ** (1 / 2), len(values) ** (1 / 3)))
    n_splines = round(detail * min(max(affordable, FEWEST_SPLINES), MOST_SPLINES))
    if len(distinct) <= n_splines:  # straight lines between them, so each has a share of its own
        return np.pad(distinct, 1, "edge")
    return np.pad(np.quantile(distinct, np.linspace(0, 1, n_splines - DEGREE + 1)), DEGREE, "edge")
