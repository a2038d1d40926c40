"""Scores of topics from any tool."""

from collections.abc import Iterable

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

WordLists = Iterable[Iterable[str | int]]


def topic_coherence(
    topics: WordLists, X: object, *, measure: str = "npmi", window: int | str | None = "auto"
) -> NDArray[np.float64]:
    """For each topic, how much its words occur together in the documents `X`. Higher is better.

    A topic is a list of its top words, the most probable first.
    The words are strings for lists of tokens or a DataFrame, and column numbers for any matrix.
    `measure` is "npmi", from -1 to 1; "c_v", as gensim computes it, mostly from 0 to 1; or "umass", at most
    0. Words occur together within a sliding `window` of tokens, or with None in a document. On lists of
    tokens, "auto" is 10 for NPMI and 110 for c_v. Otherwise it is None.
    """
    from fastgibbs.metrics._coherence import score_word_lists  # it needs scikit-learn, a slow import

    return score_word_lists(topics, X, measure, window)


def match_topics(topic_word: ArrayLike, other: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Pairs the topics of two topics x words tables one to one, so that they share the most probability.

    It returns, for each topic of the first, its match in `other` and their overlap: the sum over the words of
    the smaller probability, from 0 to 1. The tables have the same words, and `other` has no fewer topics.
    Rows need not sum to 1.
    """
    tables = [np.asarray(table, np.float64) for table in (topic_word, other)]
    shapes = [table.shape for table in tables]
    if any(len(shape) != 2 for shape in shapes) or shapes[0][1] != shapes[1][1] or shapes[0] > shapes[1]:
        raise ValueError(
            "The tables must be topics x words, with the same words, and the second with no fewer topics; "
            f"got shapes {shapes[0]} and {shapes[1]}."
        )
    if not all(np.isfinite(one).all() and (one >= 0).all() and one.any(axis=1).all() for one in tables):
        raise ValueError("Each topic must have finite weights, none negative and not all 0.")
    first, second = (np.ascontiguousarray(table / table.sum(axis=1, keepdims=True)) for table in tables)
    overlaps = np.maximum(1 - scipy.spatial.distance.cdist(first, second, "cityblock") / 2, 0)
    topics, matches = scipy.optimize.linear_sum_assignment(overlaps, maximize=True)
    return matches, overlaps[topics, matches]
