import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

TILE: int

class Network:
    def __init__(
        self,
        instruction_set: str,
        inputs: Singles,
        targets: Singles,
        n_rows: int,
        n_outputs: int,
        most_units: int,
    ) -> None: ...
    def outputs(self, weights: Singles) -> Singles: ...
    def loss(self, weights: Singles) -> float: ...
    def leapfrog(
        self,
        weights: Singles,
        momenta: Singles,
        steps: Singles,
        precisions: Singles,
        factor: float,
        n_steps: int,
    ) -> float: ...
