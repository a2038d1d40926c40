"""A pass over a corpus in parts, each of which is a problem of its own under the same weights.

A table with a row for each item is a `PartedTable`: its arrays are `Pieces`, which stay with their parts.
Every part reads all of any other table, and adds to all of its counts.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from operator import methodcaller
from typing import Any, Self

import numpy as np

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.parted_table import PartedTable
from fastgibbs._inference.passes import Latents, PassProblem
from fastgibbs._inference.table_method import Path
from fastgibbs._io.storage import Scratch
from fastgibbs._training.executor import Executor, Pieces
from fastgibbs._training.parts import Job, Part, Parts, Results
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import even_bounds

# A part reads and writes a whole table of words, which these many tokens make a small share of its work.
LEAST_TOKENS, TOKENS_FOR_EACH_WORD, MOST_PARTS = 2**22, 64, 256


def auto_parts(n_tokens: int, n_words: int) -> int:
    affordable = min(n_tokens / max(LEAST_TOKENS, TOKENS_FOR_EACH_WORD * n_words), MOST_PARTS)
    return 1 << max(math.floor(math.log2(affordable)), 0)


@dataclass(frozen=True)
class PartedProblem(PassProblem):
    """A problem whose items can be cut into parts, for a corpus on disk or on a cluster."""

    parts: Parts | None = field(default=None, kw_only=True)  # None if the corpus is in one part

    @property
    @abstractmethod
    def path_offsets(self) -> Array | None:
        """Where each item's variables are in a path; None if an item has one."""

    @abstractmethod
    def part(self, first: int, last: int, workers: Workers) -> Self:
        """The problem of those items alone."""

    @abstractmethod
    def whole_latents(self) -> Latents:
        """`latents`, for a corpus in one part."""

    @abstractmethod
    def count(self, path: Path) -> Arrays:
        """`count_path`, for a corpus in one part."""

    def latents(self) -> Latents:
        return PartedLatents(self, self.parts) if self.parts else self.whole_latents()

    def count_path(self, path: Path | Pieces) -> Arrays:
        if not self.parts:
            assert not isinstance(path, Pieces)
            return self.count(path)
        pieces = path if isinstance(path, Pieces) else _new_path(self, self.parts).holding(path)
        own = {name: one.empty(np.int32) for name, one in self.tables.items() if isinstance(one, PartedTable)}
        job = partial(_count_path, [name in own for name in self.tables])
        sums = iter(self.parts.run(job, pieces, into=[*own.values()]))
        counts: dict[str, Any] = {name: own[name] if name in own else next(sums) for name in self.tables}
        return counts

    def _cut(
        self, offsets: Array, n_parts: int, scratch: Scratch, cluster: Executor | None, workers: Workers
    ) -> Self:
        """A copy whose parts are runs of items with about equal tokens. Item i's start at offsets[i]."""
        if len(bounds := even_bounds(offsets, n_parts)) <= 2:
            return self
        executor = cluster or Executor()
        executor.scratch = scratch
        return replace(self, parts=Parts(executor, bounds, self.part, methodcaller("latents"), workers))


class PartedLatents:
    """Each method calls the one of that name on every part's latents. Log weights come as one sum."""

    def __init__(self, problem: PartedProblem, parts: Parts) -> None:
        self._problem, self._parts = problem, parts

    def load(self, *weights: Floats | Pieces, temperature: float) -> None:
        send = self._parts.executor.send
        self._weights = [table if isinstance(table, Pieces) else send(table) for table in weights]
        self._temperature = temperature

    def log_weights(self) -> Floats:
        return np.array(self._run(_log_weight))

    def expected_counts(self, *counts: Floats | Pieces) -> Floats:
        return self._count("expected_counts", counts, {})

    def infer_and_count(self, *counts: Floats | Pieces, **options: object) -> None:
        """For latents that take each item to its own fixed point before they count."""
        self._count("infer_and_count", counts, options)

    def sampled_counts(self, *counts: Floats | Pieces, key: int) -> None:
        """Every part gets the same key, so its items' streams must go by their places in the whole corpus."""
        self._count("sampled_counts", counts, {"key": key})

    def sample_path(self, key: int) -> Any:
        self._run(partial(_sample_path, key), path := _new_path(self._problem, self._parts))
        return path

    def best_path(self) -> tuple[Pieces, Floats]:
        path = _new_path(self._problem, self._parts)
        return path, np.array(self._run(_best_path, path))

    def posterior(self) -> tuple[Floats, Floats]:
        """For latents with one variable an item, whose values are the columns of the last table."""
        *_, last_table = self._problem.tables.values()
        shares = self._parts.pieces(None, last_table.shape[1:], np.float64)
        log_weights = np.array(self._run(_posterior, shares))
        return shares.gather(), log_weights

    def _count(self, method: str, counts: Sequence[Floats | Pieces], options: dict[str, object]) -> Floats:
        job = partial(_count, method, options, [isinstance(table, Pieces) for table in counts])
        log_weight, *sums = self._run(job, *(table for table in counts if isinstance(table, Pieces)))
        summed = [table for table in counts if not isinstance(table, Pieces)]
        for out, total in zip(summed, sums, strict=True):
            out[:] = total
        return np.array([log_weight])

    def _run(self, job: Job, *into: Pieces) -> Sequence[Any]:
        return self._parts.run(partial(_loaded, job, self._temperature), *self._weights, into=into)


def _new_path(problem: PartedProblem, parts: Parts) -> Pieces:
    return parts.pieces(problem.path_offsets, (), np.uint16)


# The jobs that run on one part, whose `items` are its problem and whose `index` is its latents.


def _loaded(job: Job, temperature: float, part: Part, *weights: Floats) -> Results:
    part.index.load(*weights, temperature=temperature)
    return job(part)


def _log_weight(part: Part) -> Results:
    return (), [part.index.log_weights().sum()]


def _count(method: str, options: dict[str, object], is_parted: list[bool], part: Part) -> Results:
    counts = part.items.empty_tables()
    log_weights = getattr(part.index, method)(*counts.values(), **options)
    pieces, terms = _pieces_and_terms(counts, is_parted)
    return pieces, [0.0 if log_weights is None else log_weights.sum(), *terms]


def _sample_path(key: int, part: Part) -> Results:
    return [part.index.sample_path((key + part.number * 0x9E3779B97F4A7C15) % 2**64)], ()


def _best_path(part: Part) -> Results:
    path, log_weights = part.index.best_path()
    return [path], [log_weights.sum()]


def _posterior(part: Part) -> Results:
    shares, log_weights = part.index.posterior()
    return [shares], [log_weights.sum()]


def _count_path(is_parted: list[bool], part: Part, path: Path) -> Results:
    counts = part.items.count(path)
    return _pieces_and_terms({name: counts[name] for name in part.items.tables}, is_parted)


def _pieces_and_terms(counts: Arrays, is_parted: list[bool]) -> Results:
    is_summed = [not flag for flag in is_parted]
    return [*compress(counts.values(), is_parted)], [*compress(counts.values(), is_summed)]
