"""The table that `topic_effects` returns, and the same by covariate, as the plots and the report draw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fastgibbs._inference.dirichlet import Floats

EffectKind = Literal["difference", "slope", "curve"]

ENDS = ("estimate", "low", "high")
AGAINST = "against"  # the further column of effects.csv
COLUMNS = ("topic", "covariate", "value", *ENDS)


class Basis(NamedTuple):
    """What the intervals rest on."""

    level: float
    n_documents: int
    n_groups: int | None


@dataclass(frozen=True, eq=False)
class Effect:
    """One covariate's. The three tables are values x topics."""

    name: str
    kind: EffectKind
    values: list[Any]
    topics: list[int]
    estimate: Floats
    low: Floats
    high: Floats
    first: Any = None  # the category that the others are compared with
    commonest: Any = None  # of those others


def join_effects(effects: Sequence[Effect], names: Sequence[str | None], basis: Basis) -> pd.DataFrame:
    """What the rows do not tell goes into the table's `attrs`, which pandas keeps when rows are selected."""
    covariates = [effect.name for effect in effects for _ in effect.values]
    topics = np.repeat(np.arange(len(names)), len(covariates))
    table = pd.DataFrame({"topic": topics, "covariate": covariates * len(names)})
    table["value"] = pd.Series(
        [value for effect in effects for value in effect.values] * len(names), dtype=object
    )
    for end in ENDS:
        table[end] = np.concatenate([getattr(effect, end) for effect in effects]).T.ravel()
    if any(names):
        table["name"] = [names[topic] for topic in topics.tolist()]
    table.attrs["basis"] = list(basis)
    table.attrs["covariates"] = {one.name: [one.kind, one.first, one.commonest] for one in effects}
    return table


def split_effects(table: Any, n_topics: int) -> tuple[list[Effect], Basis | None]:
    """Undoes `join_effects`, even for some of the rows, or for a table that was read from effects.csv."""
    if not isinstance(table, pd.DataFrame) or not set(COLUMNS) <= set(table.columns) or not len(table):
        raise ValueError(
            f"effects must be a table from topic_effects, with the columns {', '.join(COLUMNS)}."
        )
    if not table["topic"].isin(range(n_topics)).all():
        raise ValueError(
            f"effects has topics that are not among the model's {n_topics:,}. Estimate them again."
        )
    known, basis = table.attrs.get("covariates", {}), table.attrs.get("basis")
    effects = [
        _effect_of(str(name), rows, known.get(name)) for name, rows in table.groupby("covariate", sort=False)
    ]
    return effects, Basis(*basis) if basis else None


def _effect_of(name: str, rows: pd.DataFrame, known: list[Any] | None) -> Effect:
    places, values = pd.factorize(rows["value"], use_na_sentinel=False)
    columns, topics = pd.factorize(rows["topic"], sort=True)
    estimate, low, high = np.full((len(ENDS), len(values), len(topics)), np.nan)
    for table, end in zip((estimate, low, high), ENDS, strict=True):
        table[places, columns] = rows[end]
    kind, first, commonest = known or _kind_in_file(rows, values)
    listed = values.tolist() if kind != "curve" else _as_places(values).tolist()
    return Effect(name, kind, listed, list(map(int, topics)), estimate, low, high, first, commonest)


def _kind_in_file(rows: pd.DataFrame, values: Any) -> list[Any]:
    """A file has no `attrs`. That of the command has the column `against`; in any other, only a curve has
    places for its values and no end below 0."""
    if values.isna().all():
        return ["slope", None, None]
    if AGAINST in rows:
        against = rows[AGAINST].dropna().tolist()
        return ["difference", against[0], None] if against else ["curve", None, None]
    is_curve = (
        len(values) > 1 and _as_places(values).notna().all() and not (rows[list(ENDS)] < 0).any(axis=None)
    )
    return ["curve", None, None] if is_curve else ["difference", "the first category", None]


def _as_places(values: Any) -> Any:
    """Numbers or dates, from any texts of those."""
    if not isinstance(values[0], str):
        return values
    numbers = pd.Index(pd.to_numeric(values, errors="coerce"))
    return numbers if numbers.notna().all() else pd.to_datetime(values, format="ISO8601", errors="coerce")
