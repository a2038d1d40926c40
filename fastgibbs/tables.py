"""Results as pandas tables. `history_` needs no help: pandas.DataFrame(model.history_)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fastgibbs._checks import check_integer
from fastgibbs.sequences._shared.base import transitions_between_states
from fastgibbs.topics._results.tables import TopicResults

__all__ = ["convergence", "documents", "lexicon", "n_topics", "topics", "transitions", "typical_documents"]


def topics(model: Any, X: Any, *, feature_names: Any = None, **side: object) -> Any:
    """For each topic: its `share` of the tokens of `X`; its `coherence` (NPMI) and `c_v` there; its
    `top_words` and `frex_words`; the rows of its `typical_documents`; and its `name`. Side data is as for
    `transform`."""
    return pd.DataFrame(TopicResults(model, X, feature_names, None, **side).topic_table()).set_index("topic")


def documents(model: Any, X: Any, *, ids: Iterable[Any] | None = None, **side: object) -> Any:
    """For each document: its `main_topic`, which is missing if it has no words, its shares and its
    `n_tokens`. A pandas `X` gives its index for the ids."""
    ids = X.index if ids is None and hasattr(X, "iloc") else ids
    table = pd.DataFrame(TopicResults(model, X, ids=ids, **side).document_table()).set_index("id")
    return table.astype({"main_topic": "Int64"}) if table.main_topic.hasnans else table


def typical_documents(
    model: Any, X: Any, n_documents: int = 5, *, ids: Iterable[Any] | None = None, **side: object
) -> Any:
    """For each `topic`, the documents that have the most of it, the most first: their `row` in `X`, their
    `id` and their `share` of it. A very short document must have more to rank as high, and near copies are
    skipped."""
    results = TopicResults(model, X, ids=X.index if ids is None and hasattr(X, "iloc") else ids, **side)
    n_wanted, names = check_integer("n_documents", n_documents, 1), results.names
    rows = [
        (topic, row, results.ids[row], results.mixtures[row, topic], *[name] * any(names))
        for topic, name in enumerate(names)
        for row in results.typical_documents(topic, n_wanted)
    ]
    return pd.DataFrame(rows, columns=["topic", "row", "id", "share", *["name"] * any(names)])


def n_topics(choice: Any) -> Any:
    """What `choose_n_topics` measured, for each number tried."""
    return pd.DataFrame(choice._columns()).set_index("n_components")


def convergence(chains: Any) -> Any:
    """The `mean`, `r_hat` and `ess` of each trace that `run_chains` kept."""
    means = {name: np.mean(trace) for name, trace in chains.traces.items()}
    return pd.DataFrame({"mean": means, "r_hat": chains.r_hat, "ess": chains.ess})


def transitions(model: Any) -> Any:
    """An HMM's probability of each next state, in the columns, after each state."""
    table = pd.DataFrame(transitions_between_states(model), index=model.states_, columns=model.states_)
    return table.rename_axis(index="from", columns="to")


def lexicon(model: Any, min_probability: float = 0.01) -> Any:
    """An aligner's `source` words, their `target` words and each one's `probability`."""
    if not hasattr(model, "lexicon"):
        raise ValueError(f"model must be a fitted aligner; got {model!r:.80}.")
    return pd.DataFrame(model.lexicon(min_probability), columns=["source", "target", "probability"])
