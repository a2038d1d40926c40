from typing import Any

import numpy as np
from numpy.typing import NDArray

def run(
    instruction_set: str,
    grammar: Any,
    forests: Any,
    log_weights: NDArray[np.float64],
    posteriors: NDArray[np.float32] | None = None,
    sums: NDArray[np.float32] | None = None,
    shares: NDArray[np.float64] | None = None,
    losses: NDArray[np.float64] | None = None,
) -> None: ...
def best_edges(forests: Any, gains: NDArray[np.float64], sizes: NDArray[np.int64]) -> NDArray[np.int32]: ...
