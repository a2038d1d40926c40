import numpy as np
from numpy.typing import NDArray

from .segments import Counts

PLACE_BYTES: int
CELL_BYTES: int

def count_words(
    counts: Counts,
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    served: NDArray[np.int32],
    pairs: NDArray[np.int32],
) -> None: ...
def infer(
    counts: Counts,
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    maximizes: bool,
    ends: NDArray[np.float64] | None,
    log_weights: NDArray[np.float64],
    first: int,
    last: int,
) -> None: ...
