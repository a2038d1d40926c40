import numpy as np
from numpy.typing import NDArray

def log_probability(
    words: NDArray[np.int32],
    word_topics: NDArray[np.float64],
    prior_sums: NDArray[np.float64],
    prior_total: float,
    n_samples: int,
    key: int,
    first: int,
    last: int,
    topics: NDArray[np.int32],
    lists: NDArray[np.int32],
    scratch: NDArray[np.float64],
) -> float: ...
