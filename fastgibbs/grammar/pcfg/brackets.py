"""The brackets that a user gives to bind the parses."""

from collections.abc import Iterable

import numpy as np

from fastgibbs._checks import is_integer
from fastgibbs._inference.chart import Offsets
from fastgibbs._inference.rules import Integers
from fastgibbs._trees.tree import PIECES, Tree, each_item, read_given, text_of
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.labels import is_missing


def read_brackets(y: object, lengths: Offsets) -> tuple[Integers, Offsets]:
    """Rows of (start, end), and each sentence's offset among them."""
    if len(items := list(each_item(y, "y"))) != len(lengths):
        raise ValueError(
            f"X has {len(lengths):,} sentences, but y has {len(items):,} trees. None is one with no bracket."
        )
    spans = [sorted(_spans(tree, name, n)) for (name, tree), n in zip(items, lengths.tolist(), strict=True)]
    rows = np.array([span for own in spans for span in own], np.int32).reshape(-1, 2)
    return rows, running_sum(np.array(list(map(len, spans)), np.int64))


def _spans(tree: object, name: str, n_words: int) -> set[tuple[int, int]]:
    """Only the number of words is compared with the sentence's, as its tokens may be the tree's tags."""
    if isinstance(tree, str) or hasattr(tree, "pformat"):
        read, pieces = read_given(tree, name), PIECES.findall(text_of(tree, name))
        if len(pieces) - 2 * pieces.count("(") == n_words:  # so that no piece is left over for a label
            read = Tree.of_pieces(pieces, has_labels=False)
        if pieces and len(read.words) != n_words:
            raise ValueError(
                f"{name} has {len(read.words):,} words besides its labels, but its sentence has {n_words:,}."
            )
        return {(start, end) for _, start, end in read.brackets if 1 < end - start < n_words}
    if is_missing(tree):
        return set()
    spans = (
        [tuple(span) if isinstance(span, Iterable) else () for span in tree]
        if isinstance(tree, Iterable)
        else [()]
    )
    if not all(
        len(span) == 2 and all(map(is_integer, span)) and 0 <= span[0] < span[1] <= n_words for span in spans
    ):
        raise ValueError(
            f"{name} must be a bracketed string, None, or a list of (start, end) with 0 <= start < end <= "
            f"{n_words:,}; got {tree!r:.60}."
        )
    return {(int(start), int(end)) for start, end in spans}
