"""Which topics are near each other, and where they go on a plane."""

import numpy as np
from threadpoolctl import threadpool_limits

from fastgibbs._inference.dirichlet import Floats

# With fewer topics, scaling keeps their distances well; with more, it heaps most of them in the middle.
FEWEST_FOR_NEIGHBOURS = 12
N_SHOVES = 60


def place_topics(distances: Floats) -> Floats:
    """Topics x 2, from -1 to 1: by classical scaling, which t-SNE then refines."""
    n_topics, squares = len(distances), distances**2
    products = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()) / 2
    points = np.zeros((n_topics, 2))
    with threadpool_limits(1):
        values, vectors = np.linalg.eigh(products)
        points[:, :n_topics] = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :2]
        if n_topics >= FEWEST_FOR_NEIGHBOURS and points.any():
            from sklearn.manifold import TSNE  # slow, so only now

            start, perplexity = 1e-4 * points / points.std(), min(n_topics / 4, 10)
            points = TSNE(metric="precomputed", init=start, perplexity=perplexity).fit_transform(distances)
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray((2 * points - low - high) / np.maximum(high - low, 1e-6), np.float64)


def shove_apart(points: Floats, radii: Floats) -> Floats:
    """Moves circles until few overlap."""
    angles = np.arange(len(points))
    points = points + 1e-3 * np.column_stack([np.cos(angles), np.sin(angles)])  # or equal ones never part
    for _ in range(N_SHOVES):
        offsets = points[:, None] - points
        gaps = np.maximum(np.hypot(*offsets.T), 1e-9)
        overlaps = np.maximum(1.05 * (radii[:, None] + radii) - gaps, 0)
        points = np.clip(points + np.einsum("ijx,ij->ix", offsets, overlaps / gaps) / 2, -1, 1)
    return np.asarray(points)
