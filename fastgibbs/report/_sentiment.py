"""The page of what people like and dislike about each subject."""

from typing import Any, NamedTuple

import numpy as np

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.report._page import template

N_WORDS = 12


class Subject(NamedTuple):
    number: int
    share: float  # of the sentences
    words: list[str]
    opinions: list[
        tuple[str, float, list[str]]
    ]  # each label, with its share of those sentences and its words


def subjects_of(model: Any, sentences: Floats) -> list[Subject]:
    """The largest first. `sentences` is subjects x labels."""
    labels, sizes = list(map(str, model.classes_)), sentences.sum(axis=1)
    words = [model.top_words(N_WORDS, label=label) for label in (None, *labels)]
    shares = sentences / np.maximum(sizes, 1e-9)[:, None]
    return [
        Subject(
            n,
            float(sizes[n] / max(sizes.sum(), 1e-9)),
            words[0][n],
            list(zip(labels, shares[n].tolist(), (own[n] for own in words[1:]), strict=True)),
        )
        for n in np.argsort(-sizes, kind="stable").tolist()
    ]


def render(title: str, subjects: list[Subject], shares: dict[str, float], n_documents: int) -> bytes:
    page = template("sentiment.html").render(
        title=title, subjects=subjects, shares=shares, n_documents=n_documents
    )
    return page.encode(errors="replace")
