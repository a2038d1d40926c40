import numpy as np
from numpy.typing import NDArray

def sweep(
    features: NDArray[np.int32],
    offsets: NDArray[np.int64],
    senses: NDArray[np.int32],
    counts: NDArray[np.int32],
    prior: float,
    concentration: float,
    is_finite: bool,
    key: int,
) -> None: ...
