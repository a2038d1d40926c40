import numpy as np
from numpy.typing import NDArray

def log_evidences(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    word_topics: NDArray[np.float64],
    prior: NDArray[np.float64],
    n_labels: int,
    chosen: NDArray[np.int32],
    candidates: NDArray[np.int32],
    out: NDArray[np.float64],
    first: int,
    last: int,
) -> None: ...
