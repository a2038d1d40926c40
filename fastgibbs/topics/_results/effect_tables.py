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
    if known is None and AGAINST not in rows:
        raise ValueError(
            f"effects no longer says what kind of covariate {name!r} is. Pass rows of topic_effects."
        )
    if known is None:
        against = rows[AGAINST].dropna().tolist()
        known = (
            ["difference", against[0], None]
            if against
            else ["slope" if values.isna().all() else "curve", None, None]
        )
    kind, first, commonest = known
    listed = values.tolist()
    if kind == "curve" and isinstance(listed[0], str):
        are_dates = "-" in listed[0][1:] and "e" not in listed[0].lower()
        listed = (pd.to_datetime(listed, format="ISO8601") if are_dates else pd.to_numeric(listed)).tolist()
    return Effect(name, kind, listed, list(map(int, topics)), estimate, low, high, first, commonest)
