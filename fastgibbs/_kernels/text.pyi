import numpy as np
from numpy.typing import NDArray

def count_tokens(text: bytes | memoryview, ends: NDArray[np.int64]) -> None: ...
def number_tokens(
    text: bytes | memoryview, slots: NDArray[np.int32], spans: NDArray[np.int64], ids: NDArray[np.int32]
) -> int: ...
