import numpy as np
from numpy.typing import NDArray

def score_segments(
    words: NDArray[np.int32],
    offsets: NDArray[np.int64],
    priors: NDArray[np.float64],
    total: float,
    table: NDArray[np.float64],
) -> None: ...

class Cuts:
    def __init__(
        self,
        table: NDArray[np.float64],
        lowest: NDArray[np.int64] | None = None,
        width: int = 1,
        n_segments: int = 0,
    ) -> None: ...
    def log_weight(self) -> float: ...
    def posteriors(self) -> tuple[NDArray[np.float64], float]: ...
    def best(self) -> list[int] | None: ...
