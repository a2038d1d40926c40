import numpy as np
from numpy.typing import NDArray

def share_out(
    doc_counts: NDArray[np.float64],
    offsets: NDArray[np.int64],
    authors: NDArray[np.int32],
    mixtures: NDArray[np.float64],
    key: int,
    out: NDArray[np.int32],
    first: int,
    last: int,
) -> None: ...
