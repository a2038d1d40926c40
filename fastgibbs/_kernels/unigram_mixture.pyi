import numpy as np
from numpy.typing import NDArray

def sweep(
    instruction_set: str,
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.int32],
    topics: NDArray[np.uint16],
    documents: NDArray[np.int32],
    word_counts: NDArray[np.int32],
    totals: NDArray[np.float64],
    doc_prior: NDArray[np.float64],
    word_priors: NDArray[np.float64],
    word_prior_rows: NDArray[np.int32],
    total_priors: NDArray[np.float64],
    evidence: NDArray[np.float64] | None,
    inverse_temperature: float,
    key: int,
    scratch: NDArray[np.float64],
    docs: NDArray[np.int64],
) -> None: ...
