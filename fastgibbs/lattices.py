"""Sums, best paths and samples over any weighted acyclic graph."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import count
from operator import length_hint
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgibbs._checks import INT32_MAX, check_integer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import TextFile
from fastgibbs._kernels import graphs
from fastgibbs._reading.openfst import read_openfst
from fastgibbs._system.memory import check_memory
from fastgibbs._training.schedule import Step, read_seed
from fastgibbs.data.corpus import renumber, running_sum

__all__ = ["Lattice", "Path"]

_LARGEST = 1e100  # of a log weight, so that no path's sum overflows

_Arcs = NDArray[np.int64]


class Path(NamedTuple):
    """A way from the start to a final node. Its probability is exp(log_weight - log_z)."""

    arcs: NDArray[np.int64]  # their places among the lattice's arcs
    labels: list[Any] | None  # theirs, if the lattice has any
    log_weight: float  # with the final node's


class Lattice:
    """A graph without cycles. A path's weight is the product of its arcs' weights and its final node's.

    Parameters
    ----------
    sources, targets : arrays of shape (n_arcs,)
        Each arc's two nodes, as whole numbers from 0. They need no order, and may have gaps.
    log_weights : array of shape (n_arcs,)
        Natural logarithms. Minus infinity rules an arc out.
    labels : list, default=None
        Anything, for each arc.
    start : int, default=None
        None takes the one node that no arc enters.
    finals : list of nodes, or dict from a node to its log weight, default=None
        None takes the nodes that no arc leaves.

    Attributes
    ----------
    log_z : float
        The log of the total weight of all paths.
    sources, targets, log_weights, labels
        The arcs, in the order given. They are read-only.
    """

    def __init__(
        self,
        sources: ArrayLike,
        targets: ArrayLike,
        log_weights: ArrayLike,
        *,
        labels: Sequence[Any] | None = None,
        start: int | None = None,
        finals: Collection[int] | Mapping[int, float] | None = None,
    ) -> None:
        n_arcs = check_integer("The number of arcs", length_hint(sources), 0, INT32_MAX // 4)
        check_memory(120.0 * n_arcs, f"A lattice of {n_arcs:,} arcs", "Prune it.")
        self.sources, self.targets = _read_nodes("sources", sources), _read_nodes("targets", targets)
        self.log_weights = _read_logs("log_weights", log_weights)
        self.labels, n_arcs = None if labels is None else tuple(labels), len(self.sources)
        for name, own in {
            "targets": self.targets,
            "log_weights": self.log_weights,
            "labels": self.labels,
        }.items():
            if own is not None and len(own) != n_arcs:
                raise ValueError(f"{name} has {len(own):,} entries, but sources has {n_arcs:,}.")
        ends = _read_nodes(
            "finals", [] if finals is None else list(finals) if isinstance(finals, Collection) else [finals]
        )
        given_start = _read_nodes("start", [] if start is None else [start])
        nodes, numbers = renumber(np.concatenate([self.sources, self.targets, ends, given_start]))
        tails, heads, ends, given_start = np.split(numbers, np.cumsum([n_arcs, n_arcs, len(ends)]))  # type: ignore[assignment]

        # The kernels have the arcs in order of their sources.
        self._places = np.argsort(tails, kind="stable")
        self._starts = running_sum(np.bincount(tails, minlength=len(nodes)))
        self._heads, self._logs = heads[self._places], self.log_weights[self._places]
        self._order = np.empty(len(nodes), np.int32)
        if (node := graphs.sort_nodes(self._starts, self._heads, self._order)) >= 0:
            raise ValueError(
                f"The graph has a cycle through node {nodes[node]}, and a lattice may have none."
            )
        roots = (
            np.flatnonzero(np.bincount(heads, minlength=len(nodes)) == 0) if start is None else given_start
        )
        if len(roots) != 1:
            raise ValueError(f"No arc enters the nodes {nodes[roots][:5].tolist()}. Name one with start=.")
        self._start, self._finals = int(roots[0]), np.full(len(nodes), -np.inf)
        self._finals[np.diff(self._starts) == 0 if finals is None else ends] = (
            _read_logs("finals", list(finals.values())) if isinstance(finals, Mapping) else 0
        )
        onward, self._shares, self._likeliest_arcs = self._weigh(maximize=False)
        self.log_z = float(onward[self._start])
        if self.log_z == -np.inf:
            raise ValueError(f"No path leads from the start, node {nodes[self._start]}, to a final node.")

    @classmethod
    def from_openfst(cls, path: StrPath, *, acceptor: bool | None = None, encoding: str = "utf-8") -> Self:
        """Reads a file in OpenFst's text format, as `fstprint` writes it. It may be compressed.

        A cost is minus a log weight. Labels stay strings; a transducer's are (input, output) pairs.
        `acceptor` is needed only where every arc has four fields, and the last is a whole number.
        """
        file = TextFile(path, encoding)
        return cls(**read_openfst(file, file.name, acceptor))

    @classmethod
    def from_text(cls, text: str, *, acceptor: bool | None = None) -> Self:
        """As `from_openfst`, for the text itself."""
        return cls(**read_openfst(text.split("\n"), "the text", acceptor))

    def marginals(self) -> Floats:
        """For each arc, the probability that a path takes it."""
        visits, in_order, marginals = np.zeros(len(self._order)), *np.empty((2, len(self._heads)))
        visits[self._start] = 1
        graphs.spread(self._starts, self._heads, self._shares, self._order, visits, in_order)
        marginals[self._places] = in_order
        return np.asarray(marginals)

    def best_path(self) -> Path:
        return self.n_best(1)[0]

    def n_best(self, n: int) -> list[Path]:
        """The n paths with the most weight, the best first; or all, if there are fewer.

        Two paths may have the same labels.
        """
        n, (onward, through, best_arcs) = check_integer("n", n, 1), self._best
        found, ties, scratch = list[Path](), count(), np.empty(len(self._order), np.int64)
        # A path in waiting is what it loses to the best; the arcs that it shares with a path that was found;
        # and the turn that it then takes, which is an arc, or -1 to end. After that it goes the best way.
        waiting = [(0.0, next(ties), scratch[:0], int(best_arcs[self._start]))]
        while waiting and len(found) < n:
            loss, _, shared, turn = heapq.heappop(waiting)
            n_rest = graphs.follow(self._heads, best_arcs, self._heads[turn], scratch) if turn >= 0 else 0
            arcs = np.concatenate([shared, np.full(int(turn >= 0), turn), scratch[:n_rest]])
            found.append(self._path(arcs))
            if len(found) == n:
                break
            self._check_paths(len(found), len(arcs))
            first = len(shared) + (len(found) > 1)
            nodes = np.append([self._start], self._heads[arcs])[first:]
            sizes = self._starts[nodes + 1] - self._starts[nodes] + 1  # with the turn that ends there
            places = np.repeat(np.arange(len(nodes)), sizes)
            ranks, at = np.arange(len(places)) - running_sum(sizes)[places], nodes[places]
            turns = np.where(ranks, self._starts[at] + ranks - 1, -1)
            losses = onward[at] - self._finals[at]
            losses[ranks > 0] = onward[at[ranks > 0]] - through[turns[ranks > 0]]
            others = np.flatnonzero((turns != best_arcs[at]) & (losses < np.inf))
            for one in others[np.argsort(losses[others], kind="stable")[: n - len(found)]]:
                heapq.heappush(
                    waiting, (loss + losses[one], next(ties), arcs[: first + places[one]], turns[one])
                )
            if len(waiting) > 4 * n:
                waiting = heapq.nsmallest(n, waiting)
        return found

    def sample(self, n: int = 1, random_state: object = None) -> list[Path]:
        """Draws n paths, each independently and in proportion to its weight."""
        key, paths = Step(read_seed(random_state), 0, 0).key("paths"), list[Path]()
        graph = self._starts, self._heads, self._shares, self._finals, self._likeliest_arcs
        scratch = np.empty(len(self._order), np.int64)
        for number in range(check_integer("n", n, 0)):
            paths.append(self._path(scratch[: graphs.draw(*graph, self._start, key, number, scratch)]))
            if not number:
                self._check_paths(n, len(paths[0].arcs))
        return paths

    @cached_property
    def _best(self) -> tuple[Floats, Floats, _Arcs]:
        return self._weigh(maximize=True)

    def _weigh(self, maximize: bool) -> tuple[Floats, Floats, _Arcs]:
        onward = self._finals.copy()
        by_arc = np.empty(len(self._heads))
        best_arcs = np.empty(len(self._order), np.int64)
        graphs.weigh_onward(
            self._starts, self._heads, self._logs, self._order, maximize, onward, by_arc, best_arcs
        )
        return onward, by_arc, best_arcs

    def _path(self, in_order: _Arcs) -> Path:
        arcs, last = self._places[in_order], self._heads[in_order[-1]] if len(in_order) else self._start
        labels = None if self.labels is None else [self.labels[arc] for arc in arcs.tolist()]
        return Path(arcs, labels, float(self._logs[in_order].sum() + self._finals[last]))

    def _check_paths(self, n_paths: int, length: int) -> None:
        if (n_bytes := n_paths * (24.0 * length + 800)) > 1e8:
            check_memory(n_bytes, f"A list of {n_paths:,} paths", "Ask for fewer.")


def _read_nodes(name: str, nodes: object) -> NDArray[np.int64]:
    array = np.asarray(nodes)
    is_flat = array.ndim == 1 and array.dtype.kind in "iuf"
    if not is_flat or not ((array >= 0) & (array <= 2.0**62) & (array == np.floor(array))).all():
        raise ValueError(f"{name} must hold nodes, which are whole numbers from 0; got {nodes!r:.80}.")
    (whole := array.astype(np.int64)).flags.writeable = False
    return whole


def _read_logs(name: str, values: object) -> Floats:
    if (array := np.asarray(values)).ndim != 1 or array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must list numbers; got {values!r:.80}.")
    (logs := array.astype(np.float64)).flags.writeable = False
    if len(wrong := np.flatnonzero(~(np.abs(logs) <= _LARGEST) & (logs != -np.inf))):
        raise ValueError(
            f"Entry {wrong[0]} of {name} is {logs[wrong[0]]}, but a log weight must be minus infinity, or "
            f"from -{_LARGEST:g} to {_LARGEST:g}."
        )
    return logs
