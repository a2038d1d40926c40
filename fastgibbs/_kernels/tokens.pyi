from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def count_words(words: NDArray[np.int32], counts: NDArray[np.int64]) -> None: ...
def expand(words: NDArray[np.int32], counts: NDArray[np.int32], out: NDArray[np.int32]) -> None: ...
def number(items: Iterable[Any], ids: NDArray[np.int32]) -> list[Any]: ...
def relabel(words: NDArray[np.int32], labels: NDArray[np.int32], out: NDArray[np.int32]) -> None: ...
def copy_runs(
    words: NDArray[np.int32], starts: NDArray[np.int64], offsets: NDArray[np.int64], out: NDArray[np.int32]
) -> None: ...
def deal(sizes: NDArray[np.int64], loads: NDArray[np.int64], groups: NDArray[np.int32]) -> None: ...
def sort_by_word(
    words: NDArray[np.int32],
    offsets: NDArray[np.int64],
    doc_order: NDArray[np.int32],
    word_ranks: NDArray[np.int32],
    first: int,
    last: int,
    ends: NDArray[np.int64],
    docs: NDArray[np.int32],
    positions: NDArray[np.int32 | np.int64],
) -> None: ...
def hold_out_half(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.int32],
    held_out: NDArray[np.int32],
) -> None: ...
