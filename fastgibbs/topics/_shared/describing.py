"""What a table of topics x words says of its topics: which words set each apart, and which are alike."""

import numpy as np
import scipy

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._system.memory import check_memory

# A word's exclusivity is drawn towards an even share as if it had this many more tokens, spread over all
# topics. A word of three tokens is all in one topic by chance, and would crowd out the telling ones.
DOUBT_TOKENS = 10


def frex_scores(topics: Floats, word_counts: Floats, weight: float) -> Floats:
    """Topics x words: a harmonic mean of each word's ranks, within the topic, by its exclusivity and by its
    probability (Bischof and Airoldi 2012). `weight` is that of exclusivity."""
    shares = topics / np.maximum(topics.sum(axis=0), 1e-300)
    exclusivity: Floats = (word_counts * shares + DOUBT_TOKENS / len(topics)) / (word_counts + DOUBT_TOKENS)
    for own_shares, chances in zip(exclusivity, topics, strict=True):  # a row at a time, to save memory
        ranks = scipy.stats.rankdata([own_shares, chances], axis=1) / len(chances)
        own_shares[:] = 1 / (weight / ranks[0] + (1 - weight) / ranks[1])
    return exclusivity


def topic_distances(topics: Floats) -> Floats:
    """Hellinger distances: 0 between equal topics, and 1 between two that share no word."""
    check_memory(32.0 * len(topics) ** 2, f"Comparing {len(topics):,} topics", "Use fewer topics.")
    roots = np.sqrt(topics)
    with one_blas_thread():
        distances: Floats = np.sqrt(np.maximum(1 - roots @ roots.T, 0)).round(6)
    np.fill_diagonal(distances, 0)
    return distances


def tree_of(distances: Floats) -> Floats:
    """SciPy's linkage. Ward's rule gives branches of like size, where the others add topics one by one to a
    single heap."""
    if len(distances) < 2:
        return np.empty((0, 4))
    pairs = scipy.spatial.distance.squareform(distances, checks=False)
    return np.asarray(scipy.cluster.hierarchy.linkage(pairs, "ward"), np.float64)
