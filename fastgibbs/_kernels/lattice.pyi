import numpy as np
from numpy.typing import NDArray

SCORE: int
MARGINALS: int
LIKELIEST_STATES: int
GRADIENT: int
BEST_PATH: int
SAMPLE_PATH: int
TRANSITION_SHIFT: int
MOST_SEGMENT_POSITIONS: int

def load_emissions(instruction_set: str, lattice: object, first: int, last: int) -> None: ...
def scratch_floats(instruction_set: str, lattice: object, longest: int) -> int: ...
def run(
    instruction_set: str,
    lattice: object,
    job: int,
    first: int,
    last: int,
    scratch: NDArray[np.float32],
    log_weights: NDArray[np.float64],
    *,
    key: int = 0,
    path: NDArray[np.uint16] | None = None,
    marginals: NDArray[np.float64] | None = None,
    transition_gradient: NDArray[np.float64] | None = None,
    emission_gradient: NDArray[np.float32] | None = None,
    slots: NDArray[np.int32] | None = None,
) -> None: ...
def assign_slots(
    symbols: NDArray[np.int32],
    block_starts: NDArray[np.int64],
    open_slots: NDArray[np.int32],
    slots: NDArray[np.int32],
    slot_symbols: NDArray[np.int32],
) -> int: ...
def gather_counts(
    instruction_set: str, lattice: object, slots: object, counts: NDArray[np.float64], first: int, last: int
) -> None: ...
