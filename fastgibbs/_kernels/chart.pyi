from typing import Any

import numpy as np
from numpy.typing import NDArray

GROUP_PAIRS: int

class Chart:
    def __init__(
        self,
        instruction_set: str,
        layout: Any,
        weights: NDArray[np.float64],
        chain_weights: NDArray[np.float64],
        sentences: Any,
        longest: int,
    ) -> None: ...
    def score(self, first: int, last: int, log_weights: NDArray[np.float64]) -> None: ...
    def count(
        self, first: int, last: int, log_weights: NDArray[np.float64], sums: NDArray[np.float64]
    ) -> None: ...
    def posteriors(
        self,
        first: int,
        last: int,
        log_weights: NDArray[np.float64],
        spans: NDArray[np.float64],
        labels: NDArray[np.int32],
    ) -> None: ...
    def trees(
        self,
        first: int,
        last: int,
        log_weights: NDArray[np.float64],
        sizes: NDArray[np.int64],
        key: int | None,
        before: int,
    ) -> NDArray[np.int32]: ...

class ForestChart(Chart):
    def forests(
        self,
        first: int,
        last: int,
        log_weights: NDArray[np.float64],
        sizes: NDArray[np.int64],
        left_rules: NDArray[np.int32],
        threshold: float,
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
