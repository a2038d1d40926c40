"""Finds and joins the words that often stand side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from fastgibbs import _storage
from fastgibbs._storage import Spool
from fastgibbs.data.corpus import Corpus, item_runs, running_sum

JOINER = "_"  # which no word holds

# Each round joins pairs, so a phrase has up to four words.
N_ROUNDS = 2
FEWEST_TIMES, LEAST_NPMI = 5, 0.6


@dataclass(frozen=True)
class Stream:
    """The words of texts, in memory or on disk. Id 0 is a break, and every text ends in one."""

    names: list[str]
    texts: Corpus

    def runs(self) -> Iterator[Corpus]:
        """Of whole texts, in memory."""
        for run in item_runs(self.texts.offsets):
            part = self.texts.part(*run)
            yield Corpus(np.array(part.words), part.offsets, part.n_words)

    def kept(self, numbers: NDArray[np.int32], n_words: int) -> Corpus:
        """With a new number for each id, or a negative one to leave it out."""
        return self._rewritten(((run.offsets, numbers[run.words]) for run in self.runs()), n_words)

    def find_phrases(self, is_candidate: NDArray[np.bool_], fewest: int) -> list[str]:
        """Pairs that are frequent, with a normalised pointwise mutual information to match (Bouma 2009)."""
        spool, fewest = Spool(np.int64, self.texts.scratch), max(fewest, FEWEST_TIMES)
        for run in self.runs():
            spool.add(self._pairs(run.words)[_are_both(is_candidate, run.words)])
        (every := spool.array()).sort()
        earlier, later = every[: max(len(every) + 1 - fewest, 0)], every[fewest - 1 :]
        frequent = [np.unique(later[run][later[run] == earlier[run]]) for run in _storage.runs(len(later))]
        pairs = np.unique(np.concatenate([np.empty(0, np.int64), *frequent]))
        times = np.searchsorted(every, pairs, "right") - np.searchsorted(every, pairs)
        (firsts, seconds), counts = np.divmod(pairs, len(self.names)), self.texts.word_counts()
        total = counts[1:].sum()
        information = np.log(times / counts[firsts] * total / counts[seconds])
        is_phrase = (information >= LEAST_NPMI * np.log(total / times)) & (firsts != seconds)
        return list(map(self._name, firsts[is_phrase].tolist(), seconds[is_phrase].tolist()))

    def joined(self, phrases: set[str]) -> "Stream":
        """Of two phrases that overlap, the first wins."""
        if not phrases:
            return self
        parts = {part for phrase in phrases for part in phrase.split(JOINER)}
        may_join = np.array([name.split(JOINER)[0] in parts for name in self.names])
        index = dict(zip(dict.fromkeys([*self.names, *sorted(phrases)]), count()))

        def join(run: Corpus) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
            ids, starts = run.words, np.flatnonzero(_are_both(may_join, run.words))
            pairs, pair_numbers = np.unique(self._pairs(ids)[starts], return_inverse=True)
            names = map(self._name, *(side.tolist() for side in np.divmod(pairs, len(self.names))))
            new_ids = np.array([index[name] if name in phrases else 0 for name in names], np.int32)[
                pair_numbers
            ]
            starts, new_ids = starts[new_ids > 0], new_ids[new_ids > 0]
            run_starts = np.maximum.accumulate(np.where(np.diff(starts, prepend=-2) > 1, starts, 0))
            is_taken = (starts - run_starts) % 2 == 0
            ids[starts[is_taken]], ids[starts[is_taken] + 1] = new_ids[is_taken], -1
            return run.offsets, ids

        return Stream(list(index), self._rewritten(map(join, self.runs()), len(index)))

    def _rewritten(self, runs: Iterator[tuple[NDArray[np.int64], NDArray[np.int32]]], n_words: int) -> Corpus:
        words, lengths = Spool(np.int32, self.texts.scratch), Spool(np.int64, None)
        for offsets, ids in runs:
            words.add(ids[ids >= 0])
            lengths.add(np.diff(running_sum(ids >= 0)[offsets]))
        return Corpus(words.array(), running_sum(lengths.array()), n_words)

    def _pairs(self, ids: NDArray[np.int32]) -> NDArray[np.int64]:
        return ids[:-1].astype(np.int64) * len(self.names) + ids[1:]

    def _name(self, first: int, second: int) -> str:
        return f"{self.names[first]}{JOINER}{self.names[second]}"


def _are_both(by_name: NDArray[np.bool_], ids: NDArray[np.int32]) -> NDArray[np.bool_]:
    by_token = by_name[ids]
    both: NDArray[np.bool_] = by_token[:-1] & by_token[1:]
    return both
