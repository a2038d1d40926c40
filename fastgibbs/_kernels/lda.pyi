from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .rows import Rows

PROGRESS_BYTES: int

class Partition(Protocol):
    first_group: int
    first_block: int
    by_document: bool
    rounds: NDArray[np.int32]
    task_starts: NDArray[np.int64]
    segment_starts: NDArray[np.int64]
    segment_items: NDArray[np.int32]
    token_items: NDArray[np.int32]

class State(Protocol):
    topics: NDArray[np.uint16]
    totals: NDArray[np.int64]
    @property
    def doc_rows(self) -> Rows: ...
    @property
    def word_rows(self) -> Rows: ...

class Responses(Protocol):
    coefs: NDArray[np.float32]
    steps: NDArray[np.float32]
    labels: NDArray[np.int32]
    scores: NDArray[np.float32]

def count_topics(partition: Partition, state: State) -> None: ...
def add_counts(
    partition: Partition,
    state: State,
    doc_order: NDArray[np.int32],
    word_order: NDArray[np.int32],
    doc_sums: NDArray[np.float64],
    word_sums: NDArray[np.float64],
) -> None: ...
def scratch_bytes(
    instruction_set: str, n_threads: int, width: int, span_shift: int, most_entries: int
) -> int: ...
def sweep(
    instruction_set: str,
    partition: Partition,
    state: State,
    span_shift: int,
    doc_prior: NDArray[np.float32],
    doc_weights: NDArray[np.float32] | None,
    count_weight: float,
    responses: Responses | None,
    word_priors: NDArray[np.float32],
    word_prior_rows: NDArray[np.int32],
    block_priors: NDArray[np.float64],
    masses: NDArray[np.float64],
    inverse_temperature: float,
    key: int,
    scratch: NDArray[np.uint8],
    progress: NDArray[np.uint8],
    first: int,
    last: int,
    thread: int,
) -> None: ...
def fold_in(
    instruction_set: str,
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.float32],
    word_topics: NDArray[np.float32],
    doc_priors: NDArray[np.float32],
    max_passes: int,
    tolerance: float,
    shares: NDArray[np.float32],
    scratch: NDArray[np.float32],
    expected: NDArray[np.float64],
) -> None: ...
def log_likelihoods(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.float64],
    word_topics: NDArray[np.float64],
    mixtures: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
