"""Guesses which tokens are vowels, from the rule that vowels and consonants tend to alternate."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.special import entr, xlogy

from fastgibbs.data.sequences import Sequences

MOST_REFINED = 200  # the commonest tokens, as a trial takes a pass over all pairs
EDGE = 2  # the class of a sentence's start and end


def guess_vowels(sentences: Sequences) -> list[str]:
    """Of the two classes, the vowels have the smaller product of their count and their perplexity."""
    n, counts = len(sentences.symbols), sentences.symbol_counts()
    padded = np.insert(sentences.ids, sentences.offsets, n)
    pairs = csr_array((np.ones(len(padded) - 1, np.int64), (padded[:-1], padded[1:])), (n + 1, n + 1))
    classes, entries = np.append(_alternating(pairs[:n, :n]), [EDGE]), pairs.tocoo()
    for token in np.tile(np.argsort(-counts, kind="stable")[:MOST_REFINED], 2):
        (other := classes.copy())[token] ^= 1
        classes = max(classes, other, key=lambda own: _log_likelihood(entries, own))
    sides = [counts[classes[:n] == side] for side in (0, 1)]
    sizes = [own.sum() * np.exp(entr(own / own.sum()).sum()) if len(own) else np.inf for own in sides]
    return sorted(str(sentences.symbols[token]) for token in np.flatnonzero(classes == np.argmin(sizes)))


def _alternating(pairs: "csr_array[np.int64]") -> NDArray[np.int64]:
    """Sukhotin's (1962) method: again and again, the token that has most neighbours in its own class, beyond
    those in the other, changes class."""
    neighbours, signs = (pairs + pairs.T).tocsr(), np.ones(pairs.shape[0], np.int64)
    neighbours.data[neighbours.indices == np.repeat(np.arange(len(signs)), np.diff(neighbours.indptr))] = 0
    sums = np.asarray(neighbours @ signs)
    while (gains := sums * signs).max() > 0:
        signs[best := int(gains.argmax())] *= -1
        row = slice(*neighbours.indptr[best : best + 2])
        sums[neighbours.indices[row]] += 2 * signs[best] * neighbours.data[row]
    return (signs < 0).astype(np.int64)


def _log_likelihood(pairs: "coo_array[np.int64]", classes: NDArray[np.int64]) -> float:
    """Of a bigram model over the classes, but for a constant. It moves the s that likes other consonants back
    among them."""
    table = np.bincount(3 * classes[pairs.row] + classes[pairs.col], pairs.data, 9).reshape(3, 3)
    joint, befores, afters = (xlogy(own, own).sum() for own in (table, table.sum(axis=1), table.sum(axis=0)))
    return float(joint - befores - afters)
