from typing import Protocol

import numpy as np
from numpy.typing import NDArray

class Side(Protocol):
    starts: NDArray[np.int32]
    neighbours: NDArray[np.int32]
    counts: NDArray[np.int32]
    pairs: NDArray[np.int32]
    steps: NDArray[np.float32]
    scratch: NDArray[np.int32]

def exchange(
    before: Side,
    after: Side,
    words: NDArray[np.int32],
    word_counts: NDArray[np.int64],
    repeats: NDArray[np.int32],
    classes: NDArray[np.int32],
    sizes: NDArray[np.int64],
    heat: float,
    key: int,
) -> float: ...
def pool(counts: NDArray[np.int64], sign: float, gains: NDArray[np.float64]) -> None: ...
def pool_with(pairs: NDArray[np.int64], counts: NDArray[np.int64], gains: NDArray[np.float64]) -> None: ...
