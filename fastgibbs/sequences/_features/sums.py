"""From the features' weights to each token's scores, and from the tokens' marginals back to a gradient."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import INT32_MAX, check_integer, check_stored
from fastgibbs._inference.chains import Batch, SparseRows, width_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros
from fastgibbs._kernels import features
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Array
from fastgibbs.sequences._features.tokens import Tokens

# In training, a feature gets a whole row of weights, which vector instructions add, if its weights fill some
# share of one, and over all its tokens fill so many; or else if they fill a large share. Too many would leave
# the cache.
COMMON_SHARE, COMMON_ROWS, FULL_SHARE = 1 / 16, 10, 0.35

COMMON_TOKENS, COUNT_POWER = 500, 0.3  # see `weight_units`

Gradient = tuple[Floats, Floats]  # in the common features' rows, and in the others' cells


@dataclass(frozen=True, eq=False)
class Cells:
    """The pairs of a feature and a label that have weights: one for each of the label's hidden states. The
    fields are part of the file format."""

    starts: NDArray[np.int32]  # (features + 1)
    labels: NDArray[np.int32]  # (cells)
    n_labels: int
    n_hidden: int

    @classmethod
    def of(cls, is_cell: csr_array, n_hidden: int) -> Self:
        """`is_cell` is features x labels."""
        check_integer("The number of weights", is_cell.nnz * n_hidden, 0, INT32_MAX)
        is_cell.sort_indices()
        return cls(
            is_cell.indptr.astype(np.int32), is_cell.indices.astype(np.int32), is_cell.shape[1], n_hidden
        )

    def check(self, n_features: int, most_states: int) -> None:
        check_integer("The number of labels", self.n_labels, 1, most_states)
        check_integer("n_hidden", self.n_hidden, 1, most_states // self.n_labels)
        check_stored("the weights' labels", self.labels, np.int32, (len(self.labels),), 0, self.n_labels - 1)
        check_stored("the weights' features", self.starts, np.int32, (n_features + 1,), 0, len(self.labels))
        if self.starts[0] or self.starts[-1] != len(self.labels) or (np.diff(self.starts) < 0).any():
            raise ValueError("its weights are not in order.")

    @property
    def n_states(self) -> int:
        return self.n_labels * self.n_hidden

    @property
    def n_weights(self) -> int:
        return len(self.labels) * self.n_hidden

    @property
    def features(self) -> NDArray[np.intp]:
        """Each cell's."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def add_scores(self, tokens: Tokens, weights: Floats, batch: Batch) -> None:
        entries = SparseRows(tokens.entry_offsets, tokens.features, tokens.values).of(batch)
        features.add_cells(*entries, self.starts, self.labels, self.n_hidden, weights, batch.table)


class FeatureSums:
    """The training tokens, in the form that is quickest for many passes."""

    def __init__(self, tokens: Tokens, cells: Cells) -> None:
        sizes, width, self._n_hidden = np.diff(cells.starts), width_of(cells.n_states), cells.n_hidden
        n_tokens, in_order = features.occurrences(tokens.features, len(sizes))
        shares = sizes * (cells.n_hidden / width)
        is_common = ((n_tokens * shares >= COMMON_ROWS) & (shares >= COMMON_SHARE)) | (shares > FULL_SHARE)
        # The rare features are in the order of the text, so that a pass finds most of them in the cache.
        common, rare = np.flatnonzero(is_common), in_order[~is_common[in_order]]
        n_listed = int(n_tokens[rare] @ sizes[rare].astype(np.int64))
        job = f"A list of {n_listed:,} pairs of a token and a weight"
        check_memory(n_listed * (6.0 if tokens.values is None else 14), job, "Raise min_count.")
        numbers = np.arange(len(cells.labels), dtype=np.int32), cells.labels, cells.starts
        of_common, of_rare = (
            csr_array(numbers, (len(sizes), cells.n_labels))[some] for some in (common, rare)
        )
        self._common = _entries_among(tokens, common, np.arange(len(common) + 1), len(sizes))
        self._rare = _entries_among(tokens, rare, of_rare.indptr, len(sizes))
        self._columns = (of_rare.indices * cells.n_hidden).astype(np.uint16)[self._rare.ids]

        def weights_from(firsts: Array) -> NDArray[np.intp]:
            return np.add.outer(firsts.astype(np.intp) * cells.n_hidden, np.arange(cells.n_hidden)).ravel()

        self._places = (weights_from(of_common.data), weights_from(of_rare.data))
        self._n_weights = cells.n_weights
        self._in_rows = weights_from(of_common.indices)
        self._in_rows += np.repeat(np.arange(len(common)) * width, sizes[common] * cells.n_hidden)
        self._rows = aligned_zeros((len(common), width), np.float64)

    def load(self, weights: Floats) -> None:
        self._rows.ravel()[self._in_rows], self._weights = (
            weights.take(self._places[0]),
            weights.take(self._places[1]),
        )

    def fill(self, batch: Batch) -> None:
        self._common.times(self._rows, batch)
        features.use_cells(
            False, *self._rare.of(batch), self._columns, self._n_hidden, self._weights, batch.table
        )

    def new_gradient(self) -> Gradient:
        return aligned_zeros(self._rows.shape, np.float64), np.zeros(len(self._places[1]))

    def add(self, gradient: Gradient, batch: Batch) -> None:
        """Adds the table's rows, times the features' values."""
        self._common.add_to(gradient[0], batch)
        features.use_cells(
            True, *self._rare.of(batch), self._columns, self._n_hidden, gradient[1], batch.table
        )

    def gathered(self, gradients: list[Gradient], n_more: int) -> Floats:
        """Their sum, by weight, and then room for `n_more` others."""
        (rows, cells), result = gradients[0], np.zeros(self._n_weights + n_more)
        for other_rows, other_cells in gradients[1:]:
            rows += other_rows
            cells += other_cells
        result[self._places[0]], result[self._places[1]] = rows.take(self._in_rows), cells
        return result


def _entries_among(tokens: Tokens, chosen: Array, bounds: Array, n_features: int) -> SparseRows:
    """Those of the chosen features, of which the nth becomes the ids from bounds[n] up to bounds[n + 1]."""
    firsts, sizes = np.zeros((2, n_features), np.int32)
    firsts[chosen], sizes[chosen] = bounds[:-1], np.diff(bounds)
    return SparseRows(*features.expand(tokens.entry_offsets, tokens.features, tokens.values, firsts, sizes))


def weight_units(tokens: Tokens, cells: Cells, n_more: int) -> Floats:
    """How far each weight should move, beside the others: less for a feature with large values, and a little
    less for a common one. Features overlap, so to go wholly by their counts would slow the last moves
    tenfold."""
    n_tokens = features.occurrences(tokens.features, len(cells.starts) - 1)[0]
    squares = (
        n_tokens if tokens.values is None else np.bincount(tokens.features, tokens.values**2, len(n_tokens))
    )
    sizes = np.maximum(squares / np.maximum(n_tokens, 1), 1) * (1 + n_tokens / COMMON_TOKENS) ** COUNT_POWER
    of_more = np.full(n_more, (1 + len(tokens.ids) / cells.n_states / COMMON_TOKENS) ** COUNT_POWER)
    return np.append(sizes.repeat(np.diff(cells.starts) * cells.n_hidden), of_more) ** -0.5
