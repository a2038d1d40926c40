"""Sentence pairs as the phrase kernel reads them, weighed by a fitted word aligner."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs.alignment.hmm.bare_model import BareHMMAligner
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs

Codes = NDArray[np.int32]  # one for each source token, as _kernels/phrases.pyx describes


@dataclass(frozen=True)
class Blocks:
    """A *block* is a source phrase with its target phrase, in one pair."""

    pairs: NDArray[np.intp]  # (blocks)
    starts: NDArray[np.int64]  # (blocks, 2) in the pair's sentences
    lengths: NDArray[np.int64]  # (blocks, 2)

    def links(self) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.int64]]:
        """The block, source position and target position of each pair of words within one."""
        sizes = self.lengths.prod(axis=1)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        i, j = np.divmod(np.arange(len(owners)) - running_sum(sizes)[owners], self.lengths[owners, 1])
        return owners, self.starts[owners, 0] + i, self.starts[owners, 1] + j


@dataclass(frozen=True)
class PhraseText:
    """The tokens of all sources come first, and then those of all targets."""

    offsets: NDArray[np.int64]  # (2, pairs + 1)
    cell_offsets: NDArray[np.int64]  # (pairs + 1)
    cells: NDArray[
        np.float32
    ]  # each pair's targets x sources. Times a word's factor, it is p(the other | that word)
    words: NDArray[np.int32]  # (tokens) by the word aligner's numbers for that side
    hashes: NDArray[np.uint64]  # (tokens)
    by_token: Floats  # (tokens, 3) its unigram probability, its factor, and the null word's share of p(it)
    start: Codes  # the word aligner's links, as blocks of one word each

    @classmethod
    def read(cls, aligner: BareHMMAligner, pairs: Pairs, workers: Workers) -> Self:
        (passes, text, log_shares), setup = aligner._read(pairs, workers), aligner._fit.setup
        n_tokens, n_words = len(pairs.source.ids) + len(pairs.target.ids), sum(map(len, text.words))
        n_bytes = (
            8.0 * text.occurrences.cell_offsets[-1] + 130 * n_tokens + 60 * len(text.pattern) + 700 * n_words
        )
        check_memory(n_bytes, f"Aligning the phrases of {len(pairs):,} pairs", "Pass fewer pairs at a time.")
        weights, shares, (source, target) = passes.weights, [np.exp(own) for own in log_shares], text.corpora
        entries = weights.entries * shares[0][text.pattern.sources] * shares[1][text.pattern.targets()]
        cells = passes.cells.weights_of_cells(replace(weights, entries=entries.astype(np.float32)))
        by_word = [
            np.column_stack(
                [np.exp(unigram), own.factors / share, weights.null_probability * other.nulls * share]
            )
            for unigram, share, own, other in zip(
                setup.log_unigrams(text), shares, weights.directions, weights.directions[::-1], strict=True
            )
        ]
        words = np.concatenate(
            [own[side.words] for own, side in zip(setup.numbers(text), text.corpora, strict=True)]
        )
        offsets = np.stack([source.offsets, target.offsets + len(source.words)])
        by_token = np.vstack([by_word[0][source.words], by_word[1][target.words]])
        hashes = (words + 1).astype(np.uint64) * np.uint64(0xBF58476D1CE4E5B9)
        start = _one_to_one(passes.links(0.5), offsets)
        return cls(
            offsets,
            text.occurrences.cell_offsets,
            cells,
            words.astype(np.int32),
            hashes ^ hashes >> np.uint64(31),
            by_token,
            start,
        )

    def blocks(self, codes: Codes) -> Blocks:
        tokens = np.flatnonzero(codes)
        pairs, own = np.searchsorted(self.offsets[0], tokens, "right") - 1, codes[tokens].astype(np.int64)
        return Blocks(
            pairs,
            np.column_stack([tokens - self.offsets[0, pairs], own >> 8]),
            np.column_stack([own >> 4 & 15, own & 15]),
        )


def _one_to_one(links: Links, offsets: NDArray[np.int64]) -> Codes:
    pairs, (i, j) = np.repeat(np.arange(len(links)), np.diff(links.offsets)), links.positions
    kept = np.unique(offsets[0, pairs] + i, return_index=True)[1]
    kept = kept[np.unique((offsets[1, pairs] + j)[kept], return_index=True)[1]]
    codes = np.zeros(offsets[0, -1], np.int32)
    codes[(offsets[0, pairs] + i)[kept]] = j[kept] << 8 | 1 << 4 | 1
    return codes
