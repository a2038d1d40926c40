"""What the report draws of the covariates' effects."""

from typing import Any

import numpy as np
import pandas as pd

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.topics._results.effect_tables import Effect, split_effects

LONGEST_NAME, MOST_TICKS = 100, 6


def describe_effects(table: pd.DataFrame | None, n_topics: int, shown: list[int]) -> dict[str, Any]:
    """`shown` has the topics that the report lists."""
    if table is None:
        return {"effects": [], "basis": ""}
    effects, basis = split_effects(table, n_topics)
    sentence = "Lines and bands are intervals."
    if basis:
        groups = (
            f" in {basis.n_groups:,} groups"
            if basis.n_groups
            else ", each taken as independent of the others"
        )
        source = f"{basis.n_documents:,} documents{groups}"
        sentence = f"Lines and bands are {100 * basis.level:g}% intervals, from {source}."
    held = " Each covariate's effect holds the others fixed." * (len(effects) > 1)
    return {"effects": [_described(effect, set(shown)) for effect in effects], "basis": sentence + held}


def _described(effect: Effect, shown: set[int]) -> dict[str, Any]:
    """Each topic has [estimate, low, high] for each value."""
    ends = np.stack([effect.estimate.T, effect.low.T, effect.high.T], axis=-1)
    by_topic = [
        [topic, _plain(own)] for topic, own in zip(effect.topics, ends, strict=True) if topic in shown
    ]
    described = {"name": effect.name[:LONGEST_NAME], "kind": effect.kind, "topics": by_topic}
    if effect.kind == "curve":
        return described | _axis(effect.values)
    return described | {
        "values": [str(value)[:LONGEST_NAME] for value in effect.values],
        "first": str(effect.first)[:LONGEST_NAME],
        "start": effect.values.index(effect.commonest) if effect.commonest in effect.values else 0,
    }


def _plain(table: Floats) -> list[list[float | None]]:
    """JSON has no NaN."""
    return [[None if np.isnan(value) else float(f"{value:.3g}") for value in row] for row in table]


def _axis(values: list[Any]) -> dict[str, Any]:
    """Each value's place from 0 to 1, and the ticks as [place, text]."""
    if isinstance(values[0], pd.Timestamp):
        moments = np.array([value.to_datetime64() for value in values], "datetime64[s]")
        numbers, ticks = moments.astype(np.float64), _date_ticks(moments[0], moments[-1])
    else:
        numbers = np.array(values, np.float64)
        ticks = [(tick, f"{tick:.10g}") for tick in _round_numbers(numbers[0], numbers[-1], 0)]
    span = numbers[-1] - numbers[0] or 1
    places = ((numbers - numbers[0]) / span).round(4).tolist()
    return {"places": places, "ticks": [[round((tick - numbers[0]) / span, 4), text] for tick, text in ticks]}


def _date_ticks(first: np.datetime64, last: np.datetime64) -> list[tuple[float, str]]:
    """In the longest unit of which at least two begin between the ends."""
    for unit in "YMDhms":
        low, high = (int(end.astype(f"datetime64[{unit}]").astype(np.int64)) for end in (first, last))
        if high - low >= 2:
            break
    origin = 1970 if unit == "Y" else 0  # so that the years are round ones
    numbers = (_round_numbers(low + origin, high + origin, 1) - origin).astype(np.int64)
    ticks = [tick for tick in numbers.astype(f"datetime64[{unit}]") if tick >= first]
    texts = (str(tick).replace("T", " ") + "h" * (unit == "h") for tick in ticks)
    return [
        (float(tick.astype("datetime64[s]").astype(np.int64)), text)
        for tick, text in zip(ticks, texts, strict=True)
    ]


def _round_numbers(low: float, high: float, least_step: float) -> Floats:
    rough = max((high - low) / MOST_TICKS, least_step, 1e-300)
    power = 10.0 ** np.floor(np.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    multiples: Floats = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return multiples + 0.0  # which turns -0 into 0
