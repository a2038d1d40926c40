import numpy as np
from numpy.typing import NDArray

LANES: int
SCRATCH_ROWS: int

def run(
    instruction_set: str,
    job: int,
    logs: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    log_peak: float,
    offsets: NDArray[np.int64],
    table: NDArray[np.float64],
    scratch: NDArray[np.float64],
    log_weights: NDArray[np.float64],
    failures: NDArray[np.int64],
    key: int = 0,
    path: NDArray[np.uint16] | None = None,
    counts: NDArray[np.float64] | None = None,
    factors: NDArray[np.float64] | None = None,
) -> None: ...
def sparse_rows(
    instruction_set: str,
    scatters: bool,
    offsets: NDArray[np.int64],
    ids: NDArray[np.int32],
    values: NDArray[np.float64] | None,
    rows: NDArray[np.float64],
    table: NDArray[np.float64],
) -> None: ...
def gaussians(
    instruction_set: str,
    is_full: bool,
    n_states: int,
    values: NDArray[np.float64],
    means: NDArray[np.float64],
    table: NDArray[np.float64],
    factors: NDArray[np.float64] | None = None,
    constants: NDArray[np.float64] | None = None,
    moments: NDArray[np.float64] | None = None,
) -> None: ...
