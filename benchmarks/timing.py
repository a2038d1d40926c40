"""Wall-clock times on a noisy machine."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from benchmarks.table import Row


def timed(job: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job(*args, **kwargs)
    return time.perf_counter() - start, result


def medians(repeats: int, *jobs: Callable[[], float]) -> list[float]:
    """The jobs take turns, so that a busy spell on the machine falls on them all."""
    return [median(times) for times in zip(*([job() for job in jobs] for _ in range(repeats)), strict=True)]


def fit_seconds(model: BaseEstimator, X: Any) -> float:
    return timed(model.fit, X)[0]


def thread_rows(label: str, model: BaseEstimator, X: Any, tables: list[str], repeats: int) -> Iterator[Row]:
    models = [clone(model).set_params(n_jobs=n_jobs) for n_jobs in (1, 2, 5)]

    def side_by_side() -> float:
        """Two unrelated fits at once: what the machine itself gains from its second core."""
        with ThreadPoolExecutor(2) as pool:
            return 1 / sum(1 / seconds for seconds in pool.map(fit_seconds, clone([models[0]] * 2), [X] * 2))

    one, two, apart = medians(
        repeats, *(partial(fit_seconds, model, X) for model in models[:2]), side_by_side
    )
    yield Row.speedup(f"Two threads against one, {label}", two, one, "s", 1.8)
    yield Row("For comparison, two separate fits at once", "", "", f"{one / apart:.2f}x", "", True)
    models[2].fit(X)
    same = all(
        np.array_equal(getattr(models[0], name), getattr(model, name)) for model in models for name in tables
    )
    yield Row("Bits on 1, 2 and 5 threads", "", "", "the same" if same else "different", "the same", same)
