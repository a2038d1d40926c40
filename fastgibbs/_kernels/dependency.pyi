from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class HeadChart:
    def __init__(
        self, instruction_set: str, weights: Sequence[NDArray[np.float64]], sentences: Any, longest: int
    ) -> None: ...
    def score(self, first: int, last: int, log_weights: NDArray[np.float64]) -> None: ...
    def count(
        self, first: int, last: int, log_weights: NDArray[np.float64], counts: Sequence[NDArray[np.float64]]
    ) -> None: ...
    def posteriors(
        self, first: int, last: int, log_weights: NDArray[np.float64], out: NDArray[np.float64]
    ) -> None: ...
    def trees(
        self,
        first: int,
        last: int,
        log_weights: NDArray[np.float64],
        heads: NDArray[np.int32],
        key: int | None,
    ) -> None: ...
