"""The counts that training starts from, which decide much of where it ends.

Each word is the root with an even chance, and otherwise prefers a near head, as in Klein and Manning (2004).
Every symbol starts with the same valence, so that the first passes go by which words stand near each other.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.head_chart import LEFT, RIGHT, HeadWeights, Tokens
from fastgibbs.data.corpus import even_bounds

TOKENS_AT_A_TIME = 2**15

# A head at a distance d has the weight 1 / d + FLATNESS.
FLATNESS = 1.0

# The probability of stopping before a first dependent on a side, and before a further one.
FIRST_STOP, LATER_STOP = 0.4, 0.8


def start_counts(tokens: Tokens, are_leaves: NDArray[np.bool_]) -> HeadWeights:
    n_symbols = len(are_leaves)
    roots, arcs, sizes = np.zeros(n_symbols), np.zeros((2, n_symbols**2)), np.zeros(n_symbols)
    for first, last in pairwise(even_bounds(tokens.offsets, len(tokens.symbols) // TOKENS_AT_A_TIME + 1)):
        part = tokens.part(first, last)
        lengths = np.diff(part.offsets)
        own_lengths, symbols = np.repeat(lengths, lengths), part.symbols.astype(np.int64)
        is_used = own_lengths <= tokens.max_length
        n_after = np.repeat(part.offsets[1:], lengths) - np.arange(len(symbols)) - 1
        roots += np.bincount(symbols, is_used / own_lengths, n_symbols)
        sizes += np.bincount(symbols, is_used, n_symbols)
        may_head, totals = ~are_leaves[symbols], np.full(len(symbols), 1e-300)
        for is_counting in (
            False,
            True,
        ):  # first the total weight of each word's heads, and then their shares
            lefts, distance = np.flatnonzero(is_used), 1
            while len(lefts := lefts[n_after[lefts] >= distance]):
                for side, heads, dependents in (
                    (RIGHT, lefts, lefts + distance),
                    (LEFT, lefts + distance, lefts),
                ):
                    weights = may_head[heads] * (1 / distance + FLATNESS)
                    if is_counting:
                        shares = weights / totals[dependents] * (1 - 1 / own_lengths[dependents])
                        arcs[side] += np.bincount(
                            symbols[heads] * n_symbols + symbols[dependents], shares, n_symbols**2
                        )
                    else:
                        totals[dependents] += weights
                distance += 1
    decisions = np.outer(sizes, [FIRST_STOP, 1 - FIRST_STOP, LATER_STOP, 1 - LATER_STOP] * 2)
    return HeadWeights(
        roots[None], np.ascontiguousarray(arcs.reshape(2, n_symbols, -1).swapaxes(0, 1)), decisions
    )
