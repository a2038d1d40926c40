"""The best few of many labels, for each row of a table; and the panels that list them in a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats

Label = TypeVar("Label")
# "topics" has signed values, and topics for labels. "words" has a text in place of each value.
Kind = Literal["shares", "signed", "topics", "words"]

CELLS_AT_A_TIME = 2**22
N_LISTED, N_AT_EACH_END, N_PREDICTED = 10, 4, 5


def best_places(scores: Floats, n: int) -> NDArray[np.intp]:
    """The places of the `n` highest scores: the highest first, and of equals the earliest."""
    least = np.partition(scores, -n)[-n] if n < len(scores) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:n]]


def ranked(
    score: Callable[[slice], Floats], n_rows: int, labels: Sequence[Label], n: int
) -> list[list[Label]]:
    """Each row's `n` best labels. score(rows) gives those rows x labels, so that the whole table is never
    held."""
    rows = (row for some in runs_of(n_rows, len(labels)) for row in score(some))
    return [[labels[place] for place in best_places(row, n)] for row in rows]


def runs_of(n_rows: int, n_columns: int) -> list[slice]:
    """Runs of a table's rows, each of which is small enough to hold."""
    step = max(CELLS_AT_A_TIME // max(n_columns, 1), 1)
    return [slice(first, first + step) for first in range(0, n_rows, step)]


@dataclass(frozen=True)
class Panel:
    """A list for each topic, which a model adds to its report and to its table of topics."""

    title: str
    note: str
    kind: Kind
    rows: list[list[tuple[Any, Any]]]  # for each topic, labels with values, the highest first
    column: str  # in the table of topics
    cells: Sequence[Any]

    @classmethod
    def top(cls, title: str, note: str, table: Floats, labels: Any, noun: str, kind: Kind = "shares") -> Self:
        """Lists each topic's best labels. `table` is topics x labels."""
        rows = [[(labels[place], float(row[place])) for place in best_places(row, N_LISTED)] for row in table]
        cells = as_cells([[label for label, value in row if value > 0] for row in rows])
        return cls(title, note, kind, rows, f"top_{noun}", cells)


def extremes(values: Floats, left_out: int = -1) -> set[int]:
    """The topics with the lowest values and the highest."""
    order = [topic for topic in np.argsort(values, kind="stable").tolist() if topic != left_out]
    return {*order[:N_AT_EACH_END], *order[-N_AT_EACH_END:]}


def topic_rows(topics: set[int], values: Floats) -> list[tuple[Any, float]]:
    return sorted(((topic, float(values[topic])) for topic in topics), key=lambda row: (-row[1], row[0]))


def as_cells(rankings: list[list[Any]]) -> list[str]:
    return ["; ".join(map(str, ranking)) for ranking in rankings]
