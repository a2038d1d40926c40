"""The names that a user gives to topics, and the topics that they merge.

A merger is a view. The chain and the tables keep the topics as they were trained, and every answer adds up
those that are merged. So no other topic's share changes, and a merger can be undone.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from fastgibbs._checks import check_integer, is_integer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Array

LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Edits:
    """What the user has made of the trained topics. Its fields are part of the file format."""

    into: NDArray[np.int32]  # (trained topics) the shown topic that each is, or is a part of
    names: list[str | None]  # (shown topics)

    @classmethod
    def none(cls, names: Sequence[str | None]) -> Self:
        return cls(np.arange(len(names), dtype=np.int32), list(names))

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        into, names = (edits := cls(**tree)).into, edits.names
        if into.dtype != np.int32 or into.ndim != 1 or np.unique(into).tolist() != list(range(len(names))):
            raise ValueError("its merged topics are not numbered from 0.")
        return edits.named(names)

    @property
    def has_merged(self) -> bool:
        return len(self.names) < len(self.into)

    def named(self, names: object) -> Self:
        """`names` maps some topics to their names, or lists all. A blank or None takes a name away."""
        n_topics = len(self.names)
        if hasattr(names, "to_dict"):  # a pandas Series, whose index has the topics
            names = names.to_dict()
        if not isinstance(names, Mapping):
            listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str | set) else []
            if len(listed) != n_topics:
                raise ValueError(
                    f"The names must be a dict such as {{0: 'Trade'}}, or a list with one for each of the "
                    f"{n_topics:,} topics; got {names!r:.80}."
                )
            names = dict(enumerate(listed))
        new = list(self.names)
        for topic, name in names.items():
            new[check_integer("A topic to name", topic, 0, n_topics - 1)] = _read_name(topic, name)
        firsts: dict[str, int] = {}
        for topic, name in enumerate(new):
            if name is not None and firsts.setdefault(name, topic) != topic:
                raise ValueError(
                    f"Topics {firsts[name]} and {topic} would both be named {name!r:.60}. Merge them, or "
                    "give each a name of its own."
                )
        return type(self)(self.into, new)

    def merged(self, groups: Any) -> Self:
        """Groups that share a topic become one. The topics keep their order, with each group in the place of
        its first. A group has the first name that any of its topics has, in the order that it lists them."""
        lists, n_topics = _read_groups(groups, len(self.names)), len(self.names)
        pairs = np.array([(group[0], topic) for group in lists for topic in group], np.int32).reshape(-1, 2)
        links = csr_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), (n_topics, n_topics))
        parts = connected_components(links, directed=False)[1]
        firsts = np.unique(parts, return_index=True)[1]
        numbers = np.argsort(np.argsort(firsts))[parts].astype(np.int32)
        names: list[str | None] = [None] * len(firsts)
        for topic in [*pairs[:, 1], *range(n_topics)]:
            names[numbers[topic]] = names[numbers[topic]] or self.names[topic]
        return type(self)(numbers[self.into], names)

    def unmerged(self, trained_names: Sequence[str | None]) -> Self:
        """A topic that was merged with no other keeps its name."""
        is_alone = np.bincount(self.into) == 1
        names = [self.names[own] if is_alone[own] else None for own in self.into]
        return self.none(
            [
                name or (None if usual in names else usual)
                for name, usual in zip(names, trained_names, strict=True)
            ]
        )


@dataclass(frozen=True, eq=False)
class Merger:
    """Turns tables of the trained topics into those of the shown ones. `axis` is that of the topics."""

    edits: Edits
    sizes: Floats  # (trained topics) their tokens

    def sum(self, table: Array, axis: int = -1) -> Floats:
        """For shares and counts."""
        return self._combine(table, axis, np.ones(len(self.sizes))) if self.edits.has_merged else table

    def mean(self, table: Array, axis: int = 0) -> Floats:
        """For what each topic has of its own, such as its words. A topic weighs as much as its tokens."""
        return self._combine(table, axis, self._weights) if self.edits.has_merged else table

    def relabel(self, topics: Array) -> Array:
        """A number past the last topic, as HDP has for later ones, stays as far past it."""
        if not self.edits.has_merged:
            return topics
        into, n_gone = self.edits.into, len(self.sizes) - len(self.edits.names)
        return np.where(topics < len(into), into.take(topics, mode="clip"), topics - n_gone)

    def members(self) -> list[list[int]]:
        return [np.flatnonzero(self.edits.into == topic).tolist() for topic in range(len(self.edits.names))]

    @cached_property
    def _weights(self) -> Floats:
        sizes = np.maximum(self.sizes, 1e-100)
        weights: Floats = sizes / np.bincount(self.edits.into, sizes)[self.edits.into]
        return weights

    def _combine(self, table: Array, axis: int, weights: Floats) -> Floats:
        by_topic = np.moveaxis(table, axis, 0)
        sums = csr_array((weights, (self.edits.into, np.arange(len(weights)))))
        combined = sums @ by_topic.reshape(len(weights), by_topic[0].size)
        return np.moveaxis(combined.reshape(len(combined), *by_topic.shape[1:]), 0, axis)


def _read_name(topic: object, name: object) -> str | None:
    if name is None or name != name:  # NaN is a blank cell to pandas
        return None
    if not isinstance(name, str) or len(name) > LONGEST_NAME:
        raise ValueError(
            f"The name of topic {topic} must be a text of at most {LONGEST_NAME} characters; got "
            f"{name!r:.60}."
        )
    return " ".join(name.split()) or None


def _read_groups(groups: Any, n_topics: int) -> list[list[int]]:
    def is_list(value: object) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str | Mapping)

    lists: list[Any] = list(groups) if is_list(groups) else [None]
    lists = [lists] if lists and all(map(is_integer, lists)) else lists
    if not all(map(is_list, lists)):
        raise ValueError(
            f"The topics to merge must be a list such as [3, 7], or a list of such lists; got {groups!r:.80}."
        )
    lists = [[check_integer("A topic to merge", topic, 0, n_topics - 1) for topic in some] for some in lists]
    if alone := next((some for some in lists if len(set(some)) < 2), None):
        raise ValueError(f"A merger needs two topics or more; got {alone}.")
    return [some for some in lists if some]
