from typing import Any

import numpy as np
from numpy.typing import NDArray

def count_topics(partition: Any, places: Any, state: Any) -> None: ...
def scratch_shape(n_knots: int, width: int) -> tuple[int, int, int]: ...
def sweep(
    instruction_set: str,
    partition: Any,
    places: Any,
    state: Any,
    doc_prior: NDArray[np.float32],
    doc_priors: NDArray[np.float32] | None,
    word_priors: NDArray[np.float32],
    word_prior_rows: NDArray[np.int32],
    block_priors: NDArray[np.float64],
    masses: NDArray[np.float64],
    local_prior: NDArray[np.float32],
    key: int,
    blocks: NDArray[np.int32],
    first: int,
    last: int,
    scratch: NDArray[np.float32],
) -> None: ...
