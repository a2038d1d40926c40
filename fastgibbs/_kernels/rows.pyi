from typing import Protocol

import numpy as np
from numpy.typing import NDArray

NARROW_MAX: int
LINE_ENTRIES: int

class Rows(Protocol):
    cells: NDArray[np.uint16]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int32]
    sizes: NDArray[np.int32]
    most_entries: int
    has_wide: bool

def sort(table: Rows, first: int, last: int) -> None: ...
def tally(
    table: Rows,
    prior_rows: NDArray[np.int32],
    histogram: NDArray[np.int64],
    others: NDArray[np.int32],
    first: int,
    last: int,
) -> int: ...
def blend(
    table: Rows,
    priors: NDArray[np.float64],
    prior_rows: NDArray[np.int32],
    row_scales: NDArray[np.float64],
    topic_scales: NDArray[np.float64],
    weight: float,
    order: NDArray[np.int32],
    mean: NDArray[np.float64],
    first: int,
    last: int,
) -> None: ...
