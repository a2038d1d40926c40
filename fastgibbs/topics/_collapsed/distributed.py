"""Collapsed LDA on a cluster. docs/sampler.md says why it is the same chain.

The document groups are cut into S runs, the *shards*, and the word blocks into as many *slices*. A sweep has
S stages. In each, every shard takes one slice, and runs all rounds of their *cell* of the partition.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter, mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import padded
from fastgibbs._training.executor import Executor, Pieces, Reference, place_of
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import renumber
from fastgibbs.topics._collapsed.count_rows import CountRows, merge_cells
from fastgibbs.topics._collapsed.partition import Tasks, latin_square, prime_factors
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput, SweepState
from fastgibbs.topics._collapsed.view import DocumentTerms, Kernel, View, ViewState, WordTerms, sweep_tasks

# Each more shard moves the word table once more, so it takes the fewest that keep the workers this busy.
ENOUGH_USE = 0.85


def count_shards(n_blocks: int, n_workers: int) -> int:
    def use(n_shards: int) -> float:
        return min(n_shards / (-(-n_shards // n_workers) * n_workers), ENOUGH_USE)

    return max(accumulate(prime_factors(n_blocks), mul, initial=1), key=use)


@dataclass(frozen=True)
class Shard:
    topics: list[NDArray[np.uint16]]  # of its cell with each slice
    rows: CountRows  # (its documents, topics)


@dataclass(frozen=True)
class Slice:
    rows: CountRows  # (its words, topics)
    totals: NDArray[np.int64]  # (blocks, topics)
    priors: Floats  # (distinct priors, topics)
    prior_rows: NDArray[np.int32]  # (words)


@dataclass(kw_only=True)
class ClusterState(SweepState):
    """Of the arrays that it inherits, only the totals are always up to date."""

    runs: list[range]  # of groups for each shard, and of blocks for each slice
    shards: list[Reference] = field(default_factory=list)  # to each `Shard`, on its worker
    slices: list[Reference] = field(default_factory=list)  # to each `Slice`, wherever it was last used
    has_word_rows: bool = True  # whether this process's copy of the words' counts is up to date


class ClusterLDA(CollapsedLDA):
    def __init__(self, given: SamplerInput, cluster: Executor) -> None:
        super().__init__(given)
        self._cluster, (self._view,) = cluster, self._views
        cluster.scratch = self._scratch

    def export(self, state: SweepState) -> Arrays:
        assert isinstance(state, ClusterState)
        for n, groups in enumerate(state.runs):
            (cells,) = self._cluster.fetch([self._call(state, n, attrgetter("topics"), state.shards[n])])
            for blocks, topics in zip(state.runs, cells, strict=True):
                for run in self._view.partition.token_runs(groups, blocks):
                    state.views[0].topics[run], topics = np.split(topics, [run.stop - run.start])
        return super().export(state)

    def _release_corpus(self) -> None:
        """A start is made again if a worker is lost before the first snapshot."""

    def _count(
        self, topics: list[Array], doc_scales: Floats, scales: list[Floats], arrays: Arrays
    ) -> ClusterState:
        view, n_blocks = self._view, self._view.partition.n_blocks
        bounds = range(0, n_blocks + 1, n_blocks // count_shards(n_blocks, self._cluster.n_workers))
        counted = super()._count(topics, doc_scales, scales, arrays)
        state = ClusterState(**vars(counted), runs=[range(*run) for run in pairwise(bounds)])
        own, word_bounds = state.views[0], view.partition.words.bounds
        for n, run in enumerate(state.runs):
            cells = [
                np.concatenate([own.topics[tokens] for tokens in view.partition.token_runs(run, blocks)])
                for blocks in state.runs
            ]
            used, prior_rows = renumber(view.prior_rows[word_bounds[run.start] : word_bounds[run.stop]])
            words = Slice(own.word_rows.part(run), own.totals[run], view.priors[used], prior_rows)
            place = place_of(n, len(state.runs))
            state.shards.append(self._cluster.send(Shard(cells, state.doc_rows.part(run)), place))
            state.slices.append(self._cluster.send(words, place))
        return state

    def _sweep(self, state: SweepState, step: Step, *_: object, **__: object) -> None:
        assert isinstance(state, ClusterState)
        own, n_shards = state.views[0], len(state.runs)
        scale, block_priors, masses = self._view.draw_masses(own, step)
        doc_prior, threads = self._inflated_prior(state, step), self._threads(state)
        for stage in latin_square(n_shards).tolist():
            for n, other in enumerate(stage):
                blocks = state.runs[other]
                terms = doc_prior, scale, block_priors[blocks], masses[blocks]
                task = partial(_sweep_cell, other, other == n, self._kernel, terms, step, threads)
                cell = self._cluster.keep(("cell", n, other), partial(self._send_cell, state, n, blocks))
                result = self._call(state, n, task, cell, state.shards[n], state.slices[other])
                state.shards[n] = self._call(state, n, itemgetter(0), result)
                state.slices[other] = self._call(state, n, itemgetter(1), result)
        places = zip(
            np.argsort(stage).tolist(), state.slices, strict=True
        )  # of each slice, in the last stage
        totals = [self._call(state, n, attrgetter("totals"), words) for n, words in places]
        own.totals[:] = np.concatenate(self._cluster.fetch(totals))
        state.doc_tally, own.tally, state.has_word_rows = None, None, False

    def _average_mixtures(self, state: SweepState, means: Any, weight: float) -> None:
        assert isinstance(state, ClusterState)
        earlier, order, bounds = means.get("doc_topic"), self._documents.order, self._documents.bounds
        if not isinstance(earlier, Pieces):
            documents = [order[bounds[run.start] : bounds[run.stop]] for run in state.runs]
            pieces = self._cluster.pieces(documents, (len(order), self._n_topics), np.float64)
            means["doc_topic"] = pieces if earlier is None else pieces.holding(earlier)
        task = partial(_average_shard, self._doc_prior * state.doc_scales, weight, self._threads(state))
        for n, shard in enumerate(state.shards):
            mean = None if earlier is None else means["doc_topic"][n]
            means["doc_topic"][n] = self._call(state, n, task, shard, mean)

    def _tally_rows(self, state: SweepState) -> list[tuple[NDArray[np.int64], ...]]:
        assert isinstance(state, ClusterState)
        task = partial(_tally_shard, self._n_topics, self._threads(state))
        tallies = [self._call(state, n, task, shard) for n, shard in enumerate(state.shards)]
        return self._cluster.fetch(tallies)

    def _counted_views(self, state: SweepState) -> list[tuple[View, ViewState]]:
        assert isinstance(state, ClusterState)
        if not state.has_word_rows:
            for run, words in zip(state.runs, self._cluster.fetch(state.slices), strict=True):
                part = state.views[0].word_rows.part(run)
                part.cells[:], part.sizes[:] = words.rows.cells, words.rows.sizes
            state.has_word_rows = True
        return super()._counted_views(state)

    def _send_cell(self, state: ClusterState, shard: int, blocks: range) -> Reference:
        groups = state.runs[shard]
        cell = self._view.partition.cell(groups, blocks, self._documents.bounds[groups.start])
        return self._cluster.send(cell, place_of(shard, len(state.runs)))

    def _call(self, state: ClusterState, shard: int, task: Callable[..., Any], *args: Reference) -> Reference:
        return self._cluster.call(task, *args, place=place_of(shard, len(state.runs)))

    def _threads(self, state: ClusterState) -> Workers:
        return self._cluster.threads(len(state.runs), self._workers)


def _sweep_cell(
    number: int,
    is_first_stage: bool,
    kernel: Kernel,
    terms: tuple[Floats, float, Floats, Floats],
    step: Step,
    threads: Workers,
    tasks: Tasks,
    shard: Shard,
    words: Slice,
) -> tuple[Shard, Slice]:
    doc_prior, scale, *by_block = terms
    rows = shard.rows.copy(threads), words.rows.copy(threads)
    state = ViewState(shard.topics[number].copy(), np.ones(1), *rows, words.totals.copy())
    doc_terms = DocumentTerms(padded(doc_prior, kernel.width))
    word_terms = WordTerms(padded(words.priors * scale, kernel.width), words.prior_rows, *by_block)
    if is_first_stage:
        state.token_rows(tasks).sort(threads)
    if len(state.topics):
        key = step.key("topics")
        sweep_tasks(tasks, state, kernel, doc_terms, word_terms, step.temperature, key, threads)
    topics = [*shard.topics[:number], state.topics, *shard.topics[number + 1 :]]
    return Shard(topics, state.doc_rows), replace(words, rows=state.word_rows, totals=state.totals)


def _average_shard(
    prior: Floats, weight: float, threads: Workers, shard: Shard, mean: Floats | None
) -> Floats:
    lengths = shard.rows.lengths
    mean = np.zeros((len(lengths), len(prior))) if mean is None else mean.copy()
    order = np.arange(len(lengths), dtype=np.int32)
    shard.rows.blend(prior, 1 / (lengths + prior.sum()), weight, order, mean, threads)
    return mean


def _tally_shard(n_topics: int, threads: Workers, shard: Shard) -> tuple[NDArray[np.int64], ...]:
    cells = merge_cells([shard.rows.tally(n_topics, np.zeros_like(shard.rows.lengths), threads)])
    return np.zeros_like(cells[0]), *cells
