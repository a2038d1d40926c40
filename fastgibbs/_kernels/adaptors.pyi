from typing import Any

import numpy as np
from numpy.typing import NDArray

Trees = tuple[NDArray[np.int32], NDArray[np.int64]]

MOST_WALKED: int

class Adaptors:
    def __init__(
        self,
        instruction_set: str,
        layout: Any,
        sentences: Any,
        longest: int,
        adapted: NDArray[np.int32],
        unary_slots: NDArray[np.int32],
        priors: NDArray[np.float64],
    ) -> None: ...
    def restore(self, state: NDArray[np.int32], parameters: NDArray[np.float64], deepest: int) -> None: ...
    def export(self) -> NDArray[np.int32]: ...
    def describe(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
    def whole_trees(self, tables: NDArray[np.int64] | None = None) -> Trees: ...
    def start_afresh(self, parameters: NDArray[np.float64], key: int) -> None: ...
    def sweep(self, key: int, reseated: int) -> None: ...
    def freeze(
        self,
        weights: NDArray[np.float64],
        trees: NDArray[np.int32],
        offsets: NDArray[np.int64],
        masses: NDArray[np.float64],
    ) -> None: ...
    def answer(
        self,
        first: int,
        last: int,
        log_weights: NDArray[np.float64],
        keys: NDArray[np.uint64] | None = None,
        n_draws: int = 0,
    ) -> Trees: ...

def spans_of(
    rules: NDArray[np.int32], trees: NDArray[np.int32], offsets: NDArray[np.int64]
) -> NDArray[np.int32]: ...
