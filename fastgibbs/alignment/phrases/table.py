"""The phrase pairs that a model has learnt, and their lines in a phrase table for Moses."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs.alignment._shared.base import Translations
from fastgibbs.alignment.phrases.text import Blocks, PhraseText
from fastgibbs.data.corpus import Corpus, running_sum

LONGEST_PHRASE = 15
LEAST_WEIGHT = 1e-7  # of a word given another, as Moses takes its logarithm

# In a table, these would part the fields or mark a symbol of a grammar. Moses' tokenizer writes them so too.
_ESCAPES = str.maketrans(
    {"|": "&#124;", "[": "&#91;", "]": "&#93;", " ": "&#32;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


@dataclass(frozen=True)
class PhraseCounts:
    """In the order of their hashes."""

    keys: NDArray[np.int64]
    counts: Floats
    lengths: NDArray[np.int64]  # (phrase pairs, 2)
    words: NDArray[np.int32]  # each one's source words, and then its target words

    @classmethod
    def of_sample(cls, text: PhraseText, blocks: Blocks, keys: NDArray[np.uint64]) -> Self:
        """A longer pair that is used once could be a sentence, which a model file must not give away."""
        distinct, firsts, counts = np.unique(keys.view(np.int64), return_index=True, return_counts=True)
        is_kept = (counts > 1) | (blocks.lengths[firsts].max(axis=1, initial=0) == 1)
        lengths = blocks.lengths[firsts := firsts[is_kept]]
        starts = (text.offsets[:, blocks.pairs[firsts]].T + blocks.starts[firsts]).ravel()
        tokens = np.repeat(starts - running_sum(lengths.ravel())[:-1], lengths.ravel()) + np.arange(
            lengths.sum()
        )
        return cls(distinct[is_kept], counts[is_kept].astype(np.float64), lengths, text.words[tokens])

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["keys"], arrays["counts"], arrays["lengths"], arrays["words"])

    def check(self, n_words: tuple[int, int]) -> None:
        n = len(self.keys)
        check_stored("the phrases' hashes", self.keys, np.int64, (n,), -np.inf, np.inf)
        check_stored("the phrases' counts", self.counts, np.float64, (n,), 1e-12, 2**32)
        check_stored("the phrases' lengths", self.lengths, np.int64, (n, 2), 1, LONGEST_PHRASE)
        check_stored("the phrases", self.words, np.int32, (self.lengths.sum(),), 0, np.inf)
        if (self.words >= np.repeat(np.tile(n_words, n), self.lengths.ravel())).any():
            raise ValueError("its phrases have words that it lacks.")

    def averaged(self, earlier: Self, weight: float) -> Self:
        keys, firsts, places = np.unique(
            np.append(self.keys, earlier.keys), return_index=True, return_inverse=True
        )
        counts = np.bincount(places, np.append(weight * self.counts, (1 - weight) * earlier.counts)).astype(
            np.float64
        )
        lengths = np.vstack([self.lengths, earlier.lengths])
        words = (
            Corpus(np.append(self.words, earlier.words), running_sum(lengths.sum(axis=1)), 0)
            .take(firsts)
            .words
        )
        return type(self)(keys, counts, lengths[firsts], words)

    def moses_lines(self, table: Translations, min_count: float) -> list[str]:
        """source ||| target ||| p(source | target), its lexical weight, and both the other way ||| links |||
        the counts of the target, the source and the pair."""
        runs = [
            tuple(self.words[a:b].tolist()) for a, b in pairwise(running_sum(self.lengths.ravel()).tolist())
        ]
        rows = list(zip(runs[::2], runs[1::2], self.counts.tolist(), strict=True))
        of_sources, of_targets, lines = Counter[tuple[int, ...]](), Counter[tuple[int, ...]](), []
        for source, target, count in rows:
            of_sources[source] += count
            of_targets[target] += count
        rows = [row for row in rows if row[2] >= min_count]
        shares = _word_shares(table, {cell for source, target, _ in rows for cell in product(source, target)})
        for source, target, count in rows:
            backward = prod(sum(shares[e, f][1] for f in target) / len(target) for e in source)
            forward = prod(sum(shares[e, f][0] for e in source) / len(source) for f in target)
            fields = [
                (table.source_words[e].translate(_ESCAPES) for e in source),
                (table.target_words[f].translate(_ESCAPES) for f in target),
                (
                    f"{max(p, 1e-37):.6g}"
                    for p in (count / of_targets[target], backward, count / of_sources[source], forward)
                ),
                (f"{i}-{j}" for i, j in np.ndindex(len(source), len(target))),
                (f"{own:.6g}" for own in (of_targets[target], of_sources[source], count)),
            ]
            lines.append(" ||| ".join(map(" ".join, fields)))
        return sorted(lines)


def _word_shares(table: Translations, cells: set[tuple[int, int]]) -> dict[tuple[int, int], list[float]]:
    """For each source word and target word, p(target | source) and p(source | target). The table is
    sorted."""
    targets, wanted = table.pattern.targets().astype(np.int64), np.array(list(cells), np.int64).reshape(-1, 2)
    entries = np.searchsorted(targets << 32 | table.pattern.sources, wanted[:, 1] << 32 | wanted[:, 0]).clip(
        max=len(targets) - 1
    )
    backward = table.weights[entries] / np.maximum(np.bincount(targets, table.weights)[wanted[:, 1]], 1e-300)
    return dict(
        zip(
            cells,
            np.column_stack([table.probabilities(entries), backward]).clip(LEAST_WEIGHT, 1).tolist(),
            strict=True,
        )
    )
