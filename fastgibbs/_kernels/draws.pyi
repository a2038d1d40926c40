import numpy as np
from numpy.typing import NDArray

def log_gammas(shapes: NDArray[np.float64], key: int, out: NDArray[np.float64]) -> None: ...
def dirichlet_columns(
    counts: NDArray[np.int64],
    priors: NDArray[np.float64],
    sharpness: float,
    key: int,
    out: NDArray[np.float64],
    first: int,
    last: int,
) -> None: ...
def table_counts(
    concentrations: NDArray[np.float64],
    customers: NDArray[np.int64],
    repeats: NDArray[np.int64],
    key: int,
    out: NDArray[np.int64],
) -> None: ...
def uniform_labels(n_labels: int, key: int, out: NDArray[np.uint16]) -> None: ...
