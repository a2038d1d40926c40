import numpy as np
from numpy.typing import NDArray

FEWEST_LISTED: int
MOST_WALKED: int

class Fragments:
    def __init__(self, nodes: NDArray[np.int32], rule_probabilities: NDArray[np.float64]) -> None: ...
    def sweep(
        self, seats: NDArray[np.int32], parameters: NDArray[np.float64], key: int, temperature: float
    ) -> None: ...
    def describe(
        self, seats: NDArray[np.int32], parameters: NDArray[np.float64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]: ...
