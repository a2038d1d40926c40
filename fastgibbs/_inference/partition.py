"""Cuts a corpus into tasks: one for each group of documents and block of words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX
from fastgibbs._kernels import tokens
from fastgibbs._kernels.dispatch import LOOK_AHEAD
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum


@dataclass(frozen=True)
class Grouping:
    """Documents, or words, renumbered so that each group is a range, its longest item first."""

    order: NDArray[np.int32]  # (items) new number to old
    lengths: NDArray[np.int32]  # (items) tokens, by new number
    bounds: list[int]  # (groups + 1)

    @classmethod
    def balance(cls, lengths: NDArray[np.int64], n_groups: int) -> "Grouping":
        """Dealing from the longest down evens out the groups, and also their shares of each block of
        the other grouping, even in a corpus that is sorted by subject."""
        longest_first = np.argsort(-lengths, kind="stable")
        groups = np.empty(len(lengths), np.int32)
        # The 1 leaves no group empty while there are items enough.
        tokens.deal(lengths[longest_first] + 1, np.zeros(n_groups, np.int64), groups)
        order = longest_first[np.argsort(groups, kind="stable")]
        bounds = running_sum(np.bincount(groups, minlength=n_groups))
        return cls(order.astype(np.int32), lengths[order].astype(np.int32), bounds.tolist())


@dataclass
class Partition:
    """The tokens sorted by document group, word and document, all in the groupings' numbers.

    A segment is the tokens of one word in one group, so a task is a range of segments.
    """

    n_blocks: int
    words: Grouping
    task_starts: NDArray[np.int64]  # (groups * blocks + 1) first segment
    segment_starts: NDArray[np.int64]  # (segments + 1) first token
    segment_words: NDArray[np.int32]  # (segments + LOOK_AHEAD)
    docs: NDArray[np.int32]  # (tokens + LOOK_AHEAD)
    positions: NDArray[np.int32 | np.int64]  # (tokens) index in the corpus


def partition_corpus(corpus: Corpus, documents: Grouping, workers: Workers) -> Partition:
    """The grouping may count other tokens of the documents too."""
    n_blocks = min(len(documents.bounds) - 1, corpus.n_words)  # a block needs a word to have a prior
    places = np.arange(n_blocks + 1) * (len(documents.bounds) - 1) // n_blocks
    groups = [documents.bounds[place] for place in places]
    words = Grouping.balance(corpus.word_counts(), n_blocks)
    word_ranks = np.argsort(words.order).astype(np.int32)
    doc_starts = running_sum(corpus.lengths[documents.order])
    n_tokens = len(corpus.words)
    docs = np.zeros(n_tokens + LOOK_AHEAD, np.int32)
    positions: NDArray[Any] = np.empty(n_tokens, np.int32 if n_tokens <= INT32_MAX else np.int64)

    def sort_group(first: int, last: int) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]:
        group = slice(doc_starts[first], doc_starts[last])
        ends = np.zeros(corpus.n_words, np.int64)
        tokens.sort_by_word(
            corpus.words, corpus.offsets, documents.order, word_ranks, first, last, ends, docs[group],
            positions[group],
        )  # fmt: skip
        counts = np.diff(ends, prepend=0)
        present = np.flatnonzero(counts)
        return present.astype(np.int32), counts[present], np.diff(np.searchsorted(present, words.bounds))

    segment_words, segment_sizes, task_sizes = map(
        np.concatenate, zip(*workers.share(sort_group, groups), strict=True)
    )
    return Partition(
        n_blocks, words, running_sum(task_sizes), running_sum(segment_sizes),
        np.pad(segment_words, (0, LOOK_AHEAD)), docs, positions,
    )  # fmt: skip
