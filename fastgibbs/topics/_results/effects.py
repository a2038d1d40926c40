"""How covariates bear on each topic's share."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastgibbs._checks import check_number, warn
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs.data.covariates import Covariate, check_same_order, read_covariates, read_groups
from fastgibbs.topics._results import calibration
from fastgibbs.topics._results.effect_tables import Basis, Effect, EffectKind, join_effects
from fastgibbs.topics._results.regression import CollinearColumns, Regression
from fastgibbs.topics._results.tables import TopicResults
from fastgibbs.topics._side_data import design
from fastgibbs.topics._side_data.design import Term

LEVEL, N_GRID_POINTS = 0.95, 50

# With fewer documents or groups, a category may well lack a topic by chance, and then seems surely to.
FEW_SOURCES = 10

# A curve may get so many times its usual splines, while each column has so many documents or groups.
DETAILS, SOURCES_FOR_COLUMN = (1.5, 2.25, 3.4), 5

# A category exists from its first document to its last, and this share of the curve's range further. It then
# fades out over as much again.
REACH = 0.02


def topic_effects(
    model: Any,
    X: object,
    covariates: object,
    *,
    smooth: Collection[str] = (),
    groups: object = None,
    level: float = LEVEL,
    embeddings: object = None,
) -> pd.DataFrame:
    """How each covariate bears on each topic's expected share of a document, with the others held fixed.

    `model` is any fitted topic model, and `X` any documents. `covariates` is a DataFrame, or a dict of
    columns, with a row for each document. Each column enters by its type:

    - Texts, booleans and pandas categories have a row for each value but the first: the difference in share
      from that first one. Values are sorted, unless pandas has them in an order.
    - A number has one row: the change in share for one unit. Its `value` is None.
    - A date, or a number that `smooth` names, has a row for each point of a grid: the expected share there.
      Other numbers are at their means, and categories in their overall mix, of those that exist there.

    `groups` names each document's source, such as its speech or its author, if documents of one source are
    alike. The intervals then count sources, and not documents. `EmbeddedTopics` needs the `embeddings` of any
    documents but its training ones.

    It returns a DataFrame with the columns `topic`, `covariate`, `value`, `estimate`, `low` and `high`; and
    `name`, if any topic has one. An interval holds the truth with probability `level`. It counts the
    uncertainty of each document's shares and that of sampling documents, and takes the topics as given.
    Estimates are not shrunk towards zero, however short the documents.

    Documents without words are left out. With a warning, so are those with a missing value, or one far from
    all others on a curve. A category
    with under ten documents or groups gets a warning, and one with a single one has NaN for the ends of its
    interval. A column that is constant, or follows from others, is an error.
    """
    results = TopicResults(model, X) if embeddings is None else TopicResults(model, X, embeddings=embeddings)
    if "embeddings" in model._side_names and embeddings is None and not results.is_training_data:
        raise ValueError("X is not the training documents, so their topics need embeddings=.")
    return estimate_effects(results, covariates, smooth, groups, level)


class Study:
    """The documents that count, and the regression on their covariates. It needs no model, so a command can
    refuse bad covariates before it trains."""

    def __init__(
        self, has_words: NDArray[np.bool_], covariates: object, smooth: object, groups: object
    ) -> None:
        check_same_order(covariates, groups)
        self.all_covariates = read_covariates(covariates, len(has_words))
        self._curves = design.curve_names(self.all_covariates, smooth)
        columns = [_as_curve(one) if one.name in self._curves else one for one in self.all_covariates]
        sources = [] if groups is None else [read_groups(groups, len(has_words))]
        self.rows = rows = _complete_rows(has_words, [*columns, *sources])
        self.covariates = [one[rows] for one in columns]
        self._sources = sources[0][rows].values.astype(np.intp) if sources else np.arange(len(rows))
        self.n_groups = int(self._sources.max()) + 1 if sources else None
        if self.n_groups == 1:
            raise ValueError("All documents are in one group, so no interval can be found. Leave groups out.")
        self.terms = design.terms_of(self.covariates, self._curves, self.n_groups or len(rows))
        for covariate in self.covariates:
            _check_variety(covariate, self._sources, "groups" if sources else "documents")
        self.regression = self._regression_on(self.terms)

    def effects(self, results: TopicResults, level: float) -> pd.DataFrame:
        with one_blas_thread():
            self._refine_curves(results.trained_mixtures[self.rows])
            shares = _shares(results, self)
            effects = [
                self._effect(*own, shares, level) for own in zip(self.terms, self.covariates, strict=True)
            ]
        return join_effects(effects, results.names, Basis(level, len(self.rows), self.n_groups))

    def _regression_on(self, terms: list[Term]) -> Regression:
        n_rows, owners = len(self.rows), _owners(terms)
        if n_rows <= len(owners):
            raise ValueError(
                f"The covariates need more than {len(owners):,} documents, as they take so many columns, "
                f"but only {n_rows:,} have words and every value."
            )
        job = f"A regression of {n_rows:,} documents on {len(owners):,} columns"
        check_memory(64.0 * n_rows * len(owners), job, "Use fewer covariates, or join rare categories.")
        blocks = [_kept(term, term.at(one.values)) for term, one in zip(terms, self.covariates, strict=True)]
        try:
            with one_blas_thread():
                return Regression(np.column_stack([np.ones(n_rows), *blocks]), self._sources)
        except CollinearColumns as error:
            *others, last = map(repr, dict.fromkeys(owners[column] for column in error.columns if column))
            if not others:
                raise ValueError(f"The covariate {last} varies too little to have an effect.") from None
            raise ValueError(
                f"One of the covariates {', '.join(others)} and {last} follows from the rest, wholly or in "
                "part, so the data cannot tell their effects apart. Leave one out. If it names the "
                "documents' sources, pass it as their groups."
            ) from None

    def _refine_curves(self, shares: Floats) -> None:
        """A curve that is too stiff misses a sudden change, and its interval does not know. So the curves get
        as many splines as any topic is clearly predicted better with."""
        if not self._curves:
            return
        n_sources, fits = self.n_groups or len(self.rows), [(self.terms, self.regression)]
        with suppress(ValueError):  # the data cannot bear more
            for detail in DETAILS:
                terms = design.terms_of(self.covariates, self._curves, n_sources, detail)
                if len(_owners(fits[-1][0])) < len(_owners(terms)) <= n_sources / SOURCES_FOR_COLUMN:
                    fits.append((terms, self._regression_on(terms)))
        losses = [
            n_sources * np.log(np.maximum(regression.held_out_errors(shares), 1e-300)) + len(_owners(terms))
            for terms, regression in fits
        ]
        self.terms, self.regression = fits[np.argmin(losses, axis=0).max()]

    def _effect(self, term: Term, covariate: Covariate, shares: Floats, level: float) -> Effect:
        """The columns are centred, so a weight of 0 holds another covariate at its mean."""
        values: list[Any]
        if term.is_curve:
            grid = _grid(covariate)
            values, weights = pd.Series(covariate.shown(grid)).tolist(), term.at(grid)
        elif term.levels:
            values, at_levels = term.levels[1:], term.at(np.arange(len(term.levels), dtype=float))
            weights = at_levels[1:] - at_levels[0]
        else:
            values, weights = [None], np.array([[1 / term.scale]])
        owners = _owners(self.terms)
        contrasts = np.zeros((len(values), len(owners)))
        contrasts[:, 0], contrasts[:, owners == term.name] = term.is_curve, _kept(term, weights)
        for other, own in zip(self.terms, self.covariates, strict=True):
            if term.is_curve and other.levels:
                mix = _mix_along(grid, covariate, own) - other.means
                contrasts[:, owners == other.name] = _kept(other, mix)
        intervals = self.regression.intervals(shares, contrasts, level)
        if not term.levels and np.isnan(intervals.low).any():
            warn(f"Some effects of {term.name!r} rest on one document or group, and so have no interval.")
        lowest, highest = (0, 1) if term.is_curve else (-1, 1) if term.levels else (-np.inf, np.inf)
        estimate, low, high = (table.clip(lowest, highest) for table in intervals)
        kind: EffectKind = "curve" if term.is_curve else "difference" if term.levels else "slope"
        first, commonest = None, None
        if term.levels:
            sizes = np.bincount(covariate.values.astype(np.intp))
            first, commonest = term.levels[0], values[sizes[1:].argmax()]
        topics = list(range(shares.shape[1]))
        return Effect(term.name, kind, values, topics, estimate, low, high, first, commonest)


def estimate_effects(
    results: TopicResults, covariates: object, smooth: object, groups: object, level: float
) -> pd.DataFrame:
    level = check_number("level", level, 1e-6, 1 - 1e-6)
    return Study(results.has_evidence, covariates, smooth, groups).effects(results, level)


def _shares(results: TopicResults, study: Study) -> Floats:
    """The calibrated shares of the documents that count, x the topics that the model shows."""
    model, rows, regression = results.model, study.rows, study.regression
    counts, start = results.counts[rows], results.trained_mixtures[rows]
    job = f"The effects on {start.shape[1]:,} topics in {len(rows):,} documents"
    n_rows = len(rows) + calibration.PROBES_FOR_TOPIC * start.shape[1]
    check_memory(80.0 * n_rows * start.shape[1] + 48 * counts.nnz, job, "Pass a sample of the documents.")
    with Workers(model.n_jobs) as workers, one_blas_thread():
        if model._fit.setup.has_one_topic:
            posterior = calibration.one_topic_posterior(start, model._table("weights_"))
        else:
            training_counts = results.counts if results.is_training_data else None
            wording = model._wording_for_effects(study.all_covariates, training_counts, workers)[rows]
            means = calibration.valid_means(regression.fitted(start), start.mean(axis=0))
            posterior = calibration.mixture_posterior(counts, wording, means, workers)
        return model._merger().sum(calibration.calibrated_shares(posterior, regression, counts, start))


def _complete_rows(has_words: NDArray[np.bool_], columns: list[Covariate]) -> NDArray[np.intp]:
    if not has_words.any():
        raise ValueError("No document of X has a word that the model knows, so there are no effects.")
    n_missing = {one.name: int(np.count_nonzero(has_words & ~one.is_known)) for one in columns}
    rows = np.flatnonzero(np.logical_and.reduce([has_words, *(one.is_known for one in columns)]))
    causes = ", ".join(f"{n:,} lack {name!r}" for name, n in n_missing.items() if n)
    if not len(rows):
        raise ValueError(f"No document has both a word and every value: {causes}.")
    if causes:
        warn(
            f"The effects leave out {has_words.sum() - len(rows):,} documents with a missing value: {causes}."
        )
    return rows


def _check_variety(covariate: Covariate, groups: NDArray[np.intp], noun: str) -> None:
    if not np.ptp(covariate.values):
        raise ValueError(
            f"The covariate {covariate.name!r} has one value in all documents, so it has no effect."
        )
    if covariate.levels:
        pairs = np.unique(np.column_stack([covariate.values.astype(np.intp), groups]), axis=0)
        sizes = zip(covariate.levels, np.bincount(pairs[:, 0]), strict=True)
        if rare := [f"{level!r:.40} ({size})" for level, size in sizes if size < FEW_SOURCES]:
            warn(
                f"Some values of {covariate.name!r} have under {FEW_SOURCES} {noun}: {', '.join(rare[:5])}"
                f"{', ...' * (len(rare) > 5)}. Their intervals are rough, and with one there is none."
            )


def _as_curve(covariate: Covariate) -> Covariate:
    """One mistyped year would stretch a curve over centuries without documents."""
    if not (is_stray := (covariate := covariate.as_time()).is_stray()).any():
        return covariate
    warn(
        f"The effects leave out {is_stray.sum():,} documents whose {covariate.name!r} is far from all the "
        f"others', such as {covariate.texts(covariate.values[is_stray][:1])[0]}."
    )
    return replace(covariate, values=np.where(is_stray, np.nan, covariate.values))


def _owners(terms: list[Term]) -> NDArray[np.object_]:
    """The covariate of each column of the regression, and None for the intercept's."""
    return np.array([None, *(term.name for term in terms for _ in _kept(term, term.means[None])[0])])


def _kept(term: Term, columns: Floats) -> Floats:
    """The columns of a category or a curve add up to the intercept's, so the first is left out."""
    return columns[:, 1:] if term.levels or term.is_curve else columns


def _mix_along(grid: Floats, curve: Covariate, category: Covariate) -> Floats:
    """Grid x levels: each one's share of all documents, among the levels that exist at that point. A curve
    would otherwise tell what a party would have said a century before it was founded."""
    by_level = pd.Series(curve.values).groupby(category.values)
    firsts, lasts, sizes = by_level.agg(["min", "max", "size"]).to_numpy().T
    distances = np.maximum(firsts - grid[:, None], grid[:, None] - lasts) / np.ptp(grid)
    weights = sizes * (2 - distances / REACH).clip(1e-9, 1)
    mix: Floats = weights / weights.sum(axis=1, keepdims=True)
    return mix


def _grid(covariate: Covariate) -> Floats:
    """The distinct values if they are few. Whole days and whole numbers stay whole."""
    distinct = np.unique(covariate.values)
    if len(distinct) <= N_GRID_POINTS:
        return distinct
    grid = np.linspace(distinct[0], distinct[-1], N_GRID_POINTS)
    return grid if (distinct % 1).any() else grid.round()
