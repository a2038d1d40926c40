import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

N_CLASSES: int
N_CUES: int
N_WEIGHTS: int

class Matcher:
    def __init__(self, tokens: NDArray[np.int32], offsets: NDArray[np.int64], factors: Floats) -> None: ...
    def run(
        self, first: int, last: int, scales: Floats, logits: Floats, labels: Floats | None = None
    ) -> Floats: ...
    def posteriors(self, pair: int, way: int) -> Floats: ...
