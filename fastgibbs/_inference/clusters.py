"""k-means, as a start for a model's own method."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread

N_STARTS, MOST_STARTED = 3, 20_000  # runs, and the points that they see

_controller = cache(ThreadpoolController)  # finding the libraries takes longer than a small clustering


def k_means(points: Floats, n_clusters: int, seed: int, n_starts: int = N_STARTS) -> NDArray[np.intp]:
    """Each point's cluster."""
    sample = points[:: -(-len(points) // MOST_STARTED)]
    n_distinct = len(np.unique((sample / max(np.abs(sample).max(), 1e-100)).round(5), axis=0))
    clusterer = KMeans(min(n_clusters, n_distinct), n_init=n_starts, random_state=seed >> 32)
    with one_blas_thread(), _controller().limit(limits=1, user_api="openmp"):  # sums depend on threads
        clusters: NDArray[np.intp] = clusterer.fit(sample).predict(points)
    return clusters
