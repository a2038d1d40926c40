"""Sequences of word ids, as one flat array with offsets."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
import scipy  # which loads a submodule only when it is used
from numpy.typing import NDArray

from fastgibbs._kernels import tokens

UNSEEN = -1


@dataclass(frozen=True)
class Corpus:
    """Item i is words[offsets[i]:offsets[i + 1]]. Ids are below `n_words`, or UNSEEN."""

    words: NDArray[np.int32]
    offsets: NDArray[np.int64]
    n_words: int

    @classmethod
    def from_counts(cls, counts: "scipy.sparse.csr_array") -> "Corpus":
        """Row by row, word ids ascending. `counts` is canonical and holds int32."""
        offsets = running_sum(counts.data)[counts.indptr]
        words = np.empty(offsets[-1], np.int32)
        tokens.expand(counts.indices.astype(np.int32, copy=False), counts.data, words)
        return cls(words, offsets, counts.shape[1])

    @classmethod
    def from_tokens(cls, items: Sequence[Collection[str]], vocabulary: Mapping[str, int]) -> "Corpus":
        offsets = running_sum(np.fromiter(map(len, items), np.int64, len(items)))
        ids = map(vocabulary.get, chain.from_iterable(items), repeat(UNSEEN))
        return cls(np.fromiter(ids, np.int32, offsets[-1]), offsets, len(vocabulary))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def word_counts(self) -> NDArray[np.int64]:
        """For a corpus without unseen words."""
        counts = np.zeros(self.n_words, np.int64)
        tokens.count_words(self.words, counts)
        return counts

    def take(self, items: NDArray[np.intp]) -> "Corpus":
        tokens, offsets = self.tokens_of(items)
        return Corpus(self.words[tokens], offsets, self.n_words)

    def tokens_of(self, items: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where those items' tokens are, and the items' offsets among them."""
        starts = self.offsets[items]
        lengths = self.offsets[items + 1] - starts
        offsets = running_sum(lengths)
        return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets

    def sum_by_item(self, by_token: NDArray[np.float64]) -> NDArray[np.float64]:
        sums, has_tokens = np.zeros(len(self.offsets) - 1), self.lengths > 0
        sums[has_tokens] = np.add.reduceat(by_token, self.offsets[:-1][has_tokens])
        return sums

    def to_counts(self) -> "scipy.sparse.csr_array":
        """Leaves out unseen words."""
        seen = self.words != UNSEEN
        words = self.words[seen]
        counts = scipy.sparse.csr_array(
            (np.ones_like(words), words, running_sum(seen)[self.offsets]),
            shape=(len(self.offsets) - 1, self.n_words),
        )
        counts.sum_duplicates()
        return counts

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.n_words} {len(self.offsets)}".encode())
        digest.update(self.offsets.astype("<i8", copy=False).data)
        digest.update(self.words.astype("<i4", copy=False).data)
        return digest.hexdigest()


def renumber(keys: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The distinct keys in order, and each key's place among them. No key is negative."""
    if not len(keys) or keys.max() > 8 * len(keys):
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct.astype(np.int64), places.astype(np.int32)
    is_present = np.zeros(int(keys.max()) + 1, bool)  # far quicker than sorting
    is_present[keys] = True
    distinct, places = np.flatnonzero(is_present).astype(np.int64), np.empty(len(is_present), np.int32)
    places[distinct] = np.arange(len(distinct))
    return distinct, np.take(places, keys).astype(np.int32, copy=False)


def even_bounds(offsets: NDArray[np.integer], n_parts: int) -> list[int]:
    """Bounds of at most `n_parts` runs of items, with about equal sizes. Every item is in one."""
    targets = -(-int(offsets[-1]) * np.arange(1, n_parts) // n_parts)
    inner = np.searchsorted(offsets, targets)
    return sorted({0, *inner[offsets[inner] < offsets[-1]].tolist(), len(offsets) - 1})


def running_sum(sizes: NDArray[np.integer | np.bool_]) -> NDArray[np.int64]:
    """Offsets from sizes: one entry longer, from 0, and 64-bit whatever the sizes are."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes
    return np.cumsum(offsets, out=offsets)
