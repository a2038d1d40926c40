import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

N_TYPES: int

class Entities:
    def __init__(
        self,
        starts: NDArray[np.int64],
        candidates: NDArray[np.int32],
        chances: Floats,
        evidence: Floats,
        priors: Floats,
    ) -> None: ...
    def sweep(
        self,
        links: NDArray[np.int32],
        first: int,
        last: int,
        key: int,
        n_sweeps: int,
        sums: Floats | None = None,
    ) -> None: ...
    def decode(self, posteriors: Floats) -> NDArray[np.int32]: ...
