from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

BLOCK_LETTERS: int
SPARE_ROOM: int
LONGEST_WORD: int
EDGE_NODE: int
FIRST_LETTER_NODE: int
ENTRY: np.dtype[np.void]
NODE: np.dtype[np.void]
TABLE: np.dtype[np.void]

class Counts(Protocol):
    concentrations: NDArray[np.float64]
    children: NDArray[np.void]
    pairs: NDArray[np.void]
    nodes: NDArray[np.void]
    tables: NDArray[np.void]
    sizes: NDArray[np.int64]
    @property
    def base(self) -> Any: ...

def count_text(
    counts: Counts,
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    ends: NDArray[np.uint8],
    seats: NDArray[np.int32],
    tables: NDArray[np.int32],
    words: NDArray[np.int32],
    scores: bool,
) -> float | None: ...
def sweep(
    counts: Counts,
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    order: NDArray[np.int64],
    ends: NDArray[np.uint8],
    seats: NDArray[np.int32],
    words: NDArray[np.int32],
    power: float,
    block: int,
    key: int,
) -> bool: ...
def recut_types(
    counts: Counts,
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    ends: NDArray[np.uint8],
    seats: NDArray[np.int32],
    words: NDArray[np.int32],
    runs: NDArray[np.int64],
    moves: NDArray[np.int64],
    key: int,
) -> bool: ...
