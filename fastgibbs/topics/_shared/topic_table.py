"""Reads a fitted model's topics, which the user may have replaced with probabilities or with pseudo-counts.

Every method answers by `topic_word_`. `components_` has the same topics as pseudo-counts, and a change to it,
even in place, is carried over. To notice one, the model keeps a digest of `components_` from when the two
tables last agreed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._estimator.model import Model
from fastgibbs._estimator.set_tables import read_weights
from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.documents import frame_names
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.setup import Data

Fitted = Model[Any, Data]  # with any topic model's setup


def checked_topics(model: Fitted) -> Floats:
    """Topics x words, with every value checked."""
    _follow_components(model)
    topics: Floats = model._table("topic_word_")
    return topics


def quick_topics(model: Fitted) -> Floats:
    """Merely looking at `topic_word_` must not make a small batch slow under a large vocabulary. So that copy
    is not searched for changes in place, and the kernels check only the words that they use."""
    _follow_components(model)
    is_plain = "topic_word_" in vars(model) and "_has_assigned_topics" not in vars(model)
    topics: Floats = vars(model)["topic_word_"] if is_plain else model._table("topic_word_")
    return topics


def known_words(model: Fitted) -> NDArray[np.bool_]:
    """The words that new documents do not skip. A table that the user set can favour a word that training
    never saw, as a prior can."""
    known: NDArray[np.bool_] = model._fit.setup.known_words
    if known.all():
        return known
    topics = quick_topics(model)
    if np.array_equal(topics[:, ~known], model._learnt()["topic_word_"][:, ~known]):
        return known
    smallest = topics.min(axis=1, keepdims=True, where=topics > 0, initial=1)
    favoured: NDArray[np.bool_] = (topics > 1.01 * smallest).any(axis=0)
    return known | favoured


def merger(model: Fitted) -> Merger:
    model._check_fitted()
    return Merger(model._fit.setup.shown_edits, model._fit.shown.estimates["topic_sizes"])


def new_components(model: Fitted) -> Floats:
    components = merger(model).sum(pseudo_counts(model), 0)
    components.flags.writeable = not merger(model).edits.has_merged
    model._components_digest = _digest(components)
    return components


def assigned(model: Fitted, name: str, value: object) -> object:
    """What to store when the user assigns `topic_word_` or `components_`. The other table follows it."""
    if (words := model._fit.setup.columns.names) and frame_names(value) not in (None, words):
        raise ValueError(f"The columns of {name} must be the model's words, in their order.")
    if name == "components_":
        return _take_components(model, value)
    vars(model).pop("components_", None)
    model._has_assigned_topics = True
    return value


def set_components(model: Fitted) -> dict[str, Floats]:
    """`components_` by name, if the user has changed it and `topic_word_` has not been changed since."""
    topics, components = checked_topics(model), vars(model).get("components_")
    if components is None or not _agree(components, topics):
        return {}
    return {} if np.array_equal(components, pseudo_counts(model)) else {"components_": components}


def pseudo_counts(model: Fitted) -> Floats:
    table: Floats = (checked_topics(model).T * model._fit.shown.estimates["topic_sizes"]).T
    return table


def _follow_components(model: Fitted) -> None:
    """Notices a change to `components_` that was made in place."""
    model._check_fitted()
    components = vars(model).get("components_")
    if components is not None and not np.array_equal(_digest(components), model._components_digest):
        _take_components(model, components)


def _take_components(model: Fitted, value: object) -> Floats:
    learnt = model._learnt()["topic_word_"]
    components = read_weights("components_", value, learnt)
    # Where they agree, rounding alone would change the answers.
    if not _agree(components, vars(model).get("topic_word_", learnt)):
        vars(model)["topic_word_"] = components / components.sum(axis=1, keepdims=True)
    model._components_digest = _digest(components)
    return components


def _digest(table: Floats) -> Floats:
    """A weighted sum of each row, which changes if a cell does. It is far quicker than a checksum."""
    sums: Floats = np.einsum("kw,w->k", table, np.sqrt(np.arange(2, table.shape[1] + 2)))
    return sums


def _agree(components: Floats, topics: object) -> bool:
    if not isinstance(topics, np.ndarray) or topics.shape != components.shape:
        return False
    return np.allclose(components / components.sum(axis=1, keepdims=True), topics, 1e-9, 0)
