"""From a user's embeddings to the few dimensions in which a topic is a round normal distribution."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread, product_by_row
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays
from fastgibbs._training.workers import Workers

Singles = NDArray[np.float32]

MOST_DIMENSIONS, LARGEST_VALUE = 8192, 1e15

# With fewer dimensions, as from UMAP, an embedding is a point. With more, only its direction counts.
FEWEST_FOR_DIRECTIONS = 16

# Of the principal components, the model keeps so many, or one for each topic; and so many find neighbours.
N_MODELLED, N_COMPARED = 50, 128
MOST_SAMPLED = 20_000  # documents, for the components, and as others' possible neighbours
ROWS_AT_A_TIME = 256


def read_embeddings(embeddings: Any, n_documents: int) -> Singles:
    """Documents x dimensions. A row of NaN becomes zeros, which stand for no embedding."""
    wanted = "embeddings must be an array of numbers, with a row for each document"
    if sparse.issparse(embeddings):
        raise ValueError(f"{wanted}, not a sparse matrix. Reduce it first, as by TruncatedSVD.")
    is_column = (
        getattr(embeddings, "ndim", 2) == 1 and embeddings.dtype.kind == "O"
    )  # of arrays, as in pandas
    try:
        table = np.asarray(list(embeddings) if is_column else embeddings)
    except ValueError:
        raise ValueError(f"{wanted}, and all rows of one length.") from None
    if not n_documents and not table.size:
        return np.empty((0, 0), np.float32)
    if table.dtype.kind not in "iuf" or table.ndim != 2 or not 0 < table.shape[1] <= MOST_DIMENSIONS:
        raise ValueError(
            f"{wanted} and at most {MOST_DIMENSIONS:,} columns, as from fastgibbs.embed(texts); got "
            f"{table.dtype} of shape {table.shape}."
        )
    if len(table) != n_documents:
        raise ValueError(f"embeddings has {len(table):,} rows, but X has {n_documents:,} documents.")
    check_memory(10.0 * table.size, f"Reading embeddings of shape {table.shape}", "Use fewer documents.")
    is_missing = np.isnan(table).all(axis=1)
    is_valid = (table.max(axis=1) <= np.float64(LARGEST_VALUE)) & (
        table.min(axis=1) >= np.float64(-LARGEST_VALUE)
    )
    if len(wrong := np.flatnonzero(~is_valid & ~is_missing)):
        raise ValueError(
            f"embeddings has NaN, or a number past {LARGEST_VALUE:g}, in row {wrong[0]}. For a document "
            "without an embedding, write a whole row of zeros or NaN."
        )
    return np.where(is_missing[:, None], 0, table).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Space:
    mean: Floats  # (dimensions) of the training documents' embeddings
    axes: Floats  # (dimensions, components) the leading principal ones

    @classmethod
    def of(
        cls, embeddings: Singles, n_topics: int, n_neighbors: int, workers: Workers
    ) -> tuple[Self, Floats, Floats]:
        """Also gives the training documents' points: their own, and each averaged with its nearest
        neighbours'. Every one of them has an embedding."""
        sample = embeddings[:: -(-len(embeddings) // MOST_SAMPLED)]
        whole = cls(_lengthless(sample).mean(axis=0), np.empty(0))
        centred, n_kept = whole._centred(sample), max(N_MODELLED, n_topics)
        with one_blas_thread():
            if len(centred) < centred.shape[1]:
                axes = np.linalg.svd(centred, full_matrices=False)[2].T
            else:
                axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
            axes = axes[:, : max(N_COMPARED, n_kept)]
            # LAPACK's signs depend on the machine, and a run may be resumed on another.
            axes = axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], 0))
            starts = range(0, len(embeddings), MOST_SAMPLED)
            points = np.concatenate([whole._centred(embeddings[n : n + MOST_SAMPLED]) @ axes for n in starts])
            space = cls(whole.mean, np.ascontiguousarray(axes[:, :n_kept]))
            means = _with_neighbours(points, n_neighbors, workers) if n_neighbors else points
        return space, space._scaled(points[:, :n_kept]), space._scaled(means[:, :n_kept])

    @classmethod
    def kept_in(cls, estimates: Arrays) -> Self:
        """The checked space of a chain, which may come from a file."""
        space = cls(estimates["embedding_mean"], estimates["embedding_axes"])
        check_stored("the embeddings' mean", space.mean, np.float64, space.axes.shape[:1], -1e16, 1e16)
        check_stored(
            "their axes", space.axes, np.float64, (len(space.mean), space.axes.shape[-1]), -1.01, 1.01
        )
        return space

    def keep_in(self, estimates: Arrays) -> None:
        estimates.update(embedding_mean=self.mean, embedding_axes=self.axes)

    def points(self, embeddings: Singles) -> Floats:
        """Documents x components, each from its own embedding alone."""
        if embeddings.shape[1] != len(self.mean):
            raise ValueError(
                f"embeddings has {embeddings.shape[1]:,} columns, but the model was fitted on "
                f"{len(self.mean):,}."
            )
        starts = range(0, len(embeddings), 16 * ROWS_AT_A_TIME)
        parts = [product_by_row(self._centred(embeddings[n : n + starts.step]), self.axes) for n in starts]
        return self._scaled(np.concatenate([np.empty((0, self.axes.shape[1])), *parts]))

    def _centred(self, embeddings: Singles) -> Floats:
        return self._scaled(_lengthless(embeddings) - self.mean)

    def _scaled(self, points: Floats) -> Floats:
        return _unit(points) if len(self.mean) >= FEWEST_FOR_DIRECTIONS else np.ascontiguousarray(points)


def _lengthless(embeddings: Singles) -> Floats:
    doubles = embeddings.astype(np.float64)
    return _unit(doubles) if embeddings.shape[1] >= FEWEST_FOR_DIRECTIONS else doubles


def _unit(points: Floats) -> Floats:
    units: Floats = points / np.maximum(np.sqrt(np.square(points).sum(axis=1, keepdims=True)), 1e-100)
    return units


def _with_neighbours(points: Floats, n_neighbors: int, workers: Workers) -> Floats:
    """Each point's mean with its nearest others. Past MOST_SAMPLED points, those come from an even sample."""
    stride, unit = -(-len(points) // MOST_SAMPLED), max(np.abs(points).max(), 1e-100)
    others = points[::stride]
    singles, n = (others / unit).astype(np.float32), min(n_neighbors, len(others) - 1)
    half_squares = np.square(singles).sum(axis=1) / 2

    def average(first: int, last: int) -> Floats:
        gaps = half_squares - (points[first:last] / unit).astype(np.float32) @ singles.T
        own = np.arange(-(-first // stride) * stride, last, stride)
        gaps[own - first, own // stride] = np.inf
        nearest = np.sort(np.argpartition(gaps, n, axis=1)[:, :n], axis=1)
        means: Floats = (points[first:last] + others[nearest].sum(axis=1)) / (n + 1)
        return means

    return np.concatenate(workers.share(average, [*range(0, len(points), ROWS_AT_A_TIME), len(points)]))
