from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_JUMP: int
JUMP_KINDS: int
COUNT_UNIT: float

def multiply_by_pooled(
    table: Any,
    counts: NDArray[np.float32],
    wanted: Any,
    match: Any,
    prior: float,
    twin_prior: float,
    first: int,
    last: int,
    dense: NDArray[np.float64],
    products: NDArray[np.float64],
) -> None: ...
def carry(
    text: Any,
    table: Any,
    values: NDArray[np.float32] | NDArray[np.int64],
    cells: NDArray[np.float32],
    first_pair: int,
    last_pair: int,
    first: int,
    last: int,
    dense: NDArray[np.float32] | NDArray[np.int64],
) -> None: ...
def scratch_floats(
    instruction_set: str, n_sources: NDArray[np.int64], n_targets: NDArray[np.int64]
) -> int: ...
def align_pairs(
    instruction_set: str,
    text: Any,
    directions: Any,
    null_probability: float,
    uses_jumps: bool,
    is_training: bool,
    forward_share: float,
    cells: NDArray[np.float32],
    first: int,
    last: int,
    scratch: NDArray[np.float32],
    log_weights: NDArray[np.float64],
    jump_counts: NDArray[np.float64],
) -> None: ...
