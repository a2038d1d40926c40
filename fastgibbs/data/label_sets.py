"""A set of labels for each document, which may be empty or not known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.labels import is_missing
from fastgibbs.data.side import Lists, Side, entries_of, read_classes, read_lists


@dataclass(frozen=True, eq=False)
class LabelSets:
    labels: Lists
    is_known: NDArray[np.bool_]  # (documents)
    are_single: bool = False  # whether the user gave one label for each document, and no lists

    @classmethod
    def of(cls, side: Side) -> Self:
        """Undoes `as_side`."""
        assert side.responses is not None
        return cls(side.lists["classes"], ~np.isnan(side.responses), bool((side.responses == 1).any()))

    @classmethod
    def from_lists(cls, lists: Sequence[Any], names: list[Any]) -> Self:
        """From each document's places among the names. One below 0 is left out."""
        known = [sorted(place for place in some if place >= 0) for some in lists]
        offsets = running_sum(np.array(list(map(len, known)), np.int64))
        corpus = Corpus(np.fromiter(chain.from_iterable(known), np.int32), offsets, len(names))
        return cls(Lists(names, corpus), np.ones(len(known), bool))

    def as_side(self) -> Side:
        """A document's response is NaN if its labels are not known, and otherwise `are_single`."""
        return Side({"classes": self.labels}, np.where(self.is_known, float(self.are_single), np.nan))

    def matrix(self) -> sparse.csr_array:
        """Documents x labels."""
        return self.labels.corpus.to_counts()

    def lists(self, names: Sequence[object] | None = None) -> list[list[int] | None]:
        """Each document's places among those names, or among its own; None if they are not known."""
        corpus = self.labels.corpus if names is None else self.labels.numbered_by(names)
        bounds = zip(pairwise(corpus.offsets), self.is_known, strict=True)
        return [corpus.words[start:end].tolist() if known else None for (start, end), known in bounds]


def read_label_sets(y: Any, n_documents: int) -> LabelSets:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None. Pass it as y=y.")
    if sparse.issparse(y) or (getattr(y, "ndim", 1) == 2 and y.shape[1] > 1):
        read_lists("y", y, n_documents)  # which refuses a matrix of zeros and ones
    entries = entries_of("y", y, n_documents)
    are_lists = [isinstance(one, Iterable) and not isinstance(one, str | bytes | Mapping) for one in entries]
    if not any(are_lists):
        classes = read_classes(entries, n_documents)
        return LabelSets(classes, classes.corpus.lengths > 0, are_single=True)
    is_blank = [is_missing(one) or (isinstance(one, str) and not one.strip()) for one in entries]
    lists = [one if is_list else [one] for one, is_list in zip(entries, are_lists, strict=True)]
    return LabelSets(read_lists("y", lists, n_documents, distinct=True), ~np.array(is_blank, bool))
