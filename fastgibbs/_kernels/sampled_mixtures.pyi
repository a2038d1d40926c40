import numpy as np
from numpy.typing import NDArray

def posterior_means(
    offsets: NDArray[np.int64],
    rows: NDArray[np.int32],
    table: NDArray[np.float64],
    priors: NDArray[np.float64],
    starts: NDArray[np.float64],
    n_sweeps: NDArray[np.int64],
    first_key: int,
    out: NDArray[np.float64],
) -> None: ...
