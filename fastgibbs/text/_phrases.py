"""Finds and joins the words that often stand side by side."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

JOINER = "_"  # which no word holds

# Each round joins pairs, so a phrase has up to four words.
N_ROUNDS = 2
FEWEST_TIMES, LEAST_NPMI = 5, 0.6


@dataclass(frozen=True)
class Stream:
    """The words of texts in turn. Id 0 is a break, and every text ends in one."""

    names: list[str]
    ids: NDArray[np.int32]
    places: NDArray[np.int64] | None = None  # each one's first word before any were joined

    def find_phrases(self, is_candidate: NDArray[np.bool_], fewest: int) -> list[str]:
        """Pairs that are frequent, with a normalised pointwise mutual information to match (Bouma 2009)."""
        pairs, times = np.unique(self._pairs()[self._are_both(is_candidate)], return_counts=True)
        is_frequent = times >= max(fewest, FEWEST_TIMES)
        times, (firsts, seconds) = times[is_frequent], np.divmod(pairs[is_frequent], len(self.names))
        counts, total = np.bincount(self.ids, minlength=len(self.names)), np.count_nonzero(self.ids)
        information = np.log(times / counts[firsts] * total / counts[seconds])
        is_phrase = (information >= LEAST_NPMI * np.log(total / times)) & (firsts != seconds)
        return list(map(self._name, firsts[is_phrase].tolist(), seconds[is_phrase].tolist()))

    def joined(self, phrases: set[str]) -> "Stream":
        """Of two phrases that overlap, the first wins."""
        if not phrases:
            return self
        parts = {part for phrase in phrases for part in phrase.split(JOINER)}
        starts = np.flatnonzero(self._are_both(np.array([n.split(JOINER)[0] in parts for n in self.names])))
        pairs, pair_numbers = np.unique(self._pairs()[starts], return_inverse=True)
        names = list(map(self._name, *(side.tolist() for side in np.divmod(pairs, len(self.names)))))
        index = dict(zip(self.names, count()))
        pair_ids = np.array([index.setdefault(n, len(index)) if n in phrases else 0 for n in names], np.int32)
        new_ids = pair_ids[pair_numbers]
        starts, new_ids = starts[new_ids > 0], new_ids[new_ids > 0]
        run_starts = np.maximum.accumulate(np.where(np.diff(starts, prepend=-2) > 1, starts, 0))
        is_taken = (starts - run_starts) % 2 == 0
        ids, seconds = self.ids.copy(), starts[is_taken] + 1
        ids[starts[is_taken]] = new_ids[is_taken]
        places = np.arange(len(ids)) if self.places is None else self.places
        return Stream(list(index), np.delete(ids, seconds), np.delete(places, seconds))

    def _pairs(self) -> NDArray[np.int64]:
        return self.ids[:-1].astype(np.int64) * len(self.names) + self.ids[1:]

    def _are_both(self, by_name: NDArray[np.bool_]) -> NDArray[np.bool_]:
        by_token = by_name[self.ids]
        both: NDArray[np.bool_] = by_token[:-1] & by_token[1:]
        return both

    def _name(self, first: int, second: int) -> str:
        return f"{self.names[first]}{JOINER}{self.names[second]}"
