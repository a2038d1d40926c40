import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

class Derivations:
    log_weight: float
    def __init__(
        self,
        items: NDArray[np.int32],
        weights: Floats,
        words: Floats,
        transitions: Floats,
        maximize: bool = False,
    ) -> None: ...
    def counts(self) -> tuple[Floats, Floats, Floats]: ...
    def draw(self, n_draws: int, key: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
