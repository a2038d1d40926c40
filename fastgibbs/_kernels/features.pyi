from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

class Reader:
    def __init__(self, ids: dict[str, int], learns: bool) -> None: ...
    def add(self, tokens: Iterable[object]) -> None: ...
    @property
    def n_tokens(self) -> int: ...
    def entries(self) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64] | None]: ...

def add_cells(
    offsets: NDArray[np.int64],
    ids: NDArray[np.int32],
    values: NDArray[np.float64] | None,
    starts: NDArray[np.int32],
    labels: NDArray[np.int32],
    n_hidden: int,
    weights: NDArray[np.float64],
    table: NDArray[np.float64],
) -> None: ...
def use_cells(
    scatters: bool,
    offsets: NDArray[np.int64],
    cells: NDArray[np.int32],
    values: NDArray[np.float64] | None,
    columns: NDArray[np.uint16],
    n_hidden: int,
    weights: NDArray[np.float64],
    table: NDArray[np.float64],
) -> None: ...
def occurrences(ids: NDArray[np.int32], n_features: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def expand(
    offsets: NDArray[np.int64],
    ids: NDArray[np.int32],
    values: NDArray[np.float64] | None,
    firsts: NDArray[np.int32],
    sizes: NDArray[np.int32],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64] | None]: ...
