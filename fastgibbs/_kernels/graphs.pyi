import numpy as np
from numpy.typing import NDArray

def sort_nodes(starts: NDArray[np.int64], targets: NDArray[np.int32], order: NDArray[np.int32]) -> int: ...
def weigh_onward(
    starts: NDArray[np.int64],
    targets: NDArray[np.int32],
    log_weights: NDArray[np.float64],
    order: NDArray[np.int32],
    maximize: bool,
    onward: NDArray[np.float64],
    shares: NDArray[np.float64],
    best_arcs: NDArray[np.int64],
) -> None: ...
def spread(
    starts: NDArray[np.int64],
    targets: NDArray[np.int32],
    shares: NDArray[np.float64],
    order: NDArray[np.int32],
    visits: NDArray[np.float64],
    marginals: NDArray[np.float64],
) -> None: ...
def follow(
    targets: NDArray[np.int32], best_arcs: NDArray[np.int64], node: int, path: NDArray[np.int64]
) -> int: ...
def draw(
    starts: NDArray[np.int64],
    targets: NDArray[np.int32],
    shares: NDArray[np.float64],
    finals: NDArray[np.float64],
    best_arcs: NDArray[np.int64],
    node: int,
    key: int,
    number: int,
    path: NDArray[np.int64],
) -> int: ...
