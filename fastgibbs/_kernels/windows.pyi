from typing import Any

import numpy as np
from numpy.typing import NDArray

def count(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    width: int,
    forgets: bool,
    word_starts: NDArray[np.int64],
    partners: NDArray[np.int32],
    pairs: NDArray[np.int64],
    counts: NDArray[np.int64],
    shared: NDArray[np.int64],
) -> int: ...
def look_up(documents: list[Any], numbers: dict[str, int], out: NDArray[np.int32]) -> bool: ...
