"""Figures of results. Each function returns a matplotlib Figure, to show or to `savefig`."""

from fastgibbs.plots._models import (
    alignment,
    effects,
    n_topics,
    series,
    top_words,
    topic_tree,
    traces,
    transitions,
)
from fastgibbs.plots._passages import passages
from fastgibbs.plots._trees import spans, tree

__all__ = [
    "alignment",
    "effects",
    "n_topics",
    "passages",
    "series",
    "spans",
    "top_words",
    "topic_tree",
    "traces",
    "transitions",
    "tree",
]
