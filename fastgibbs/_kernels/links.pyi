import numpy as np
from numpy.typing import NDArray

FORWARD: int
REVERSE: int

def above(
    cells: NDArray[np.float32],
    n_sources: NDArray[np.int64],
    n_targets: NDArray[np.int64],
    threshold: float,
    links: NDArray[np.uint32],
    sizes: NDArray[np.int64],
) -> int: ...
def grow(
    links: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    origins: NDArray[np.uint8],
    final_free_words: int,
    is_linked: NDArray[np.uint8],
    chosen: NDArray[np.uint8],
) -> None: ...
def print_lines(links: NDArray[np.uint32], offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> int: ...
