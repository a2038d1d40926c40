"""Word segmentation by a Dirichlet process over words, or a hierarchical one over pairs of words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import sample_concentrations
from fastgibbs._kernels import segments
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import Corpus
from fastgibbs.segmentation.words.word_counts import BaseDistribution, WordCounts

START_BOUNDARIES = 0.3  # the share of places

# One token seldom leaves a frequent word, right or wrong. So burn-in also moves them all.
RECUT_EVERY = 5


@dataclass
class SegmenterState:
    ends: NDArray[np.uint8]  # (letters) whether a word ends with it
    opens: NDArray[
        np.uint8
    ]  # (words' tokens + utterances) whether each, or an utterance's end, opens a table
    concentrations: Floats  # (2) of the words, and of the pairs


@dataclass
class CountedText:
    counts: WordCounts
    words: NDArray[np.int32]  # (letters) the node of the word that ends there
    log_joint: float  # only if it was asked for


class SegmentSampler:
    """Every sweep counts its state afresh, so no trace of earlier sweeps can change a resumed run."""

    def __init__(self, text: Corpus, base: BaseDistribution, concentrations: Floats, burn_in: int) -> None:
        """The items of `text` are utterances, and none is empty."""
        self._letters, self._offsets, self._base = text.words, text.offsets, base
        self._given, self._burn_in = concentrations, burn_in
        self._sizes = {"count": np.zeros(2, np.int64)}  # the words and pairs that each job last had

    def init(self, step: Step) -> SegmenterState:
        ends = np.random.default_rng(step.key("start")).random(len(self._letters)) < START_BOUNDARIES
        return self.start_from(ends)

    def start_from(self, ends: NDArray[np.bool_]) -> SegmenterState:
        allowed = self._allowed(ends)
        opens = np.ones(np.count_nonzero(allowed) + len(self._offsets) - 1, np.uint8)
        return SegmenterState(allowed, opens, self._given.copy())

    def step(self, state: SegmenterState, step: Step) -> None:
        if self._burn_in // 4 < step.iteration < self._burn_in and not step.iteration % RECUT_EVERY:
            self._recut(state, step)
        order = np.random.default_rng(step.key("order")).permutation(len(self._offsets) - 1)
        with self._changing(state, "sweep", step) as counted:
            segments.sweep(
                counted.counts, self._letters, self._offsets, order, state.ends, counted.words,
                1 / step.temperature, segments.BLOCK_LETTERS, step.key("words"),
            )  # fmt: skip

    def _recut(self, state: SegmenterState, step: Step) -> None:
        with self._changing(state, "recut", step) as counted:
            runs, moves = type_moves(self._offsets, state.ends, counted.words, self._base)
            if len(moves):
                segments.recut_types(
                    counted.counts, self._letters, self._offsets, state.ends, counted.words, runs, moves,
                    step.key("types"),
                )  # fmt: skip

    def tune(self, state: SegmenterState, step: Step) -> None:
        counts, learn = self._count(state).counts, partial(sample_concentrations, step=step)
        nodes, (words, pairs) = counts.nodes, state.concentrations[:, None]
        used = np.flatnonzero(nodes["served"])
        served = nodes["served"][used].astype(np.int64)
        priors = words * self._base.unit * nodes["spelling"][used]
        tables = dirichlet.draw_tables(priors, served, np.ones_like(served), step.key("tables"))
        n_served = served.sum(keepdims=True)
        words = learn(words, self._given[:1], tables.sum(keepdims=True), n_served, purpose="words")
        if self._base.order == 2:
            customers = nodes["followed"][nodes["followed"] > 0].astype(np.int64)
            pairs = learn(pairs, self._given[1:], n_served, customers, purpose="pairs")
        state.concentrations = np.concatenate([words, pairs])

    def objective(self, state: SegmenterState) -> dict[str, float]:
        """log p(words | concentrations); in order 2, and which tokens open tables too."""
        counted, names = self._count(state, scores=True), ("concentration", "pair_concentration")
        return {
            "objective": counted.log_joint,
            "n_tokens": float(np.count_nonzero(state.ends)),
            "n_words": float(np.count_nonzero(counted.counts.nodes["served"][segments.FIRST_WORD_NODE :])),
        } | dict(zip(names[: self._base.order], state.concentrations.tolist(), strict=False))

    def estimate(self, state: SegmenterState, means: Arrays, weight: float) -> None:
        mean = means.setdefault("ends", np.zeros(len(state.ends)))
        mean += weight * (state.ends - mean)

    def export(self, state: SegmenterState) -> Arrays:
        """Adds the lexicon, which a model needs for new text, as it does not keep its corpus.

        A file has seats: a token opens a table if it is the first in the text with its number.
        """
        counted, seats = self._count(state), np.zeros(len(state.ends) + len(self._offsets) - 1, np.int32)
        seats[self._places(state.ends)[state.opens > 0]] = np.arange(np.count_nonzero(state.opens))
        return counted.counts.listed(Corpus(self._letters, self._offsets, 0), state.ends, counted.words) | {
            "assignments": state.ends.astype(np.int32),
            "seats": seats,
            "concentrations": state.concentrations.copy(),
        }

    def restore(self, arrays: Arrays) -> SegmenterState:
        ends = self._allowed(arrays["assignments"] > 0)
        seats = arrays["seats"][self._places(ends)]
        opens = np.zeros(len(seats), np.uint8)
        opens[np.unique(seats, return_index=True)[1]] = 1
        return SegmenterState(ends, opens, arrays["concentrations"].copy())

    def _places(self, ends: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Each token's place among a file's seats: its last letter, or after all letters if it is an edge."""
        lasts = np.flatnonzero(ends)
        edges = np.arange(len(self._offsets) - 1) + len(ends)
        return np.insert(lasts, np.searchsorted(lasts, self._offsets[1:]), edges)

    def _allowed(self, ends: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """Adds ends where an utterance has none, or a word would be too long."""
        ends[self._offsets[1:] - 1] = True
        places = np.arange(1, len(ends) + 1)
        since_last = places - np.maximum.accumulate(places * ends)
        allowed: NDArray[np.uint8] = (since_last % self._base.longest == 0).view(np.uint8)
        return allowed

    def _count(
        self, state: SegmenterState, scores: bool = False, job: str = "count", key: int | None = None
    ) -> CountedText:
        counts = WordCounts(self._base, state.concentrations, self._sizes.get(job, self._sizes["count"]))
        words = np.zeros(len(state.ends), np.int32)
        segments.find_words(counts, self._letters, np.flatnonzero(state.ends.view(bool)) + 1, words)
        log_joint = segments.count_path(counts, self._path(state.ends, words), state.opens, scores, key)
        self._sizes["count"] = counts.sizes[:2].copy()
        return CountedText(counts, words, log_joint)

    def _path(self, ends: NDArray[np.uint8], words: NDArray[np.int32]) -> NDArray[np.int32]:
        path = np.empty(np.count_nonzero(ends) + len(self._offsets), np.int32)
        segments.list_path(self._offsets, ends, words, path)
        return path

    @contextmanager
    def _changing(self, state: SegmenterState, job: str, step: Step) -> Iterator[CountedText]:
        """For a kernel that updates the counts, the words and the state's ends. It moves only the tops of the
        pairs' stacks, so all their bits are drawn again first."""
        yield (counted := self._count(state, job=job, key=step.key(f"tables before {job}")))
        path = self._path(state.ends, counted.words)
        state.opens = np.zeros(len(path) - 1, np.uint8)
        if self._base.order == 2:
            segments.take_bits(counted.counts, path, state.opens)
        self._sizes[job] = counted.counts.sizes[:2] * 9 // 8


def type_moves(
    offsets: NDArray[np.int64], ends: NDArray[np.uint8], words: NDArray[np.int32], base: BaseDistribution
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For `recut_types`: each cut of a word that recurs, and the joining and shifting of such a pair."""
    stops = np.flatnonzero(ends) + 1
    starts, nodes = np.append([0], stops[:-1]), words[stops - 1].astype(np.int64)
    owners = np.searchsorted(offsets, stops) - 1
    pairs = np.flatnonzero(owners[:-1] == owners[1:])
    firsts, seconds = (np.append(np.arange(len(stops)), pairs + n) for n in (0, 1))
    keys = nodes[firsts] << 32 | nodes[seconds] * (seconds > firsts)
    order = np.argsort(keys, kind="stable")
    runs = np.column_stack([owners[firsts], starts[firsts], stops[firsts], stops[seconds]])[order]
    bounds = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    ranges = np.column_stack([bounds[:-1], bounds[1:]])[np.diff(bounds) > 1]
    _, start, middle, stop = runs[ranges[:, 0]].T[:, :, None]
    cuts = start + np.arange(1, base.longest + 1)
    is_move = np.where(middle == stop, True, (abs(cuts - middle) == 1) | (cuts == stop))
    types, lengths = np.nonzero(is_move & (cuts != middle) & (cuts <= stop) & (stop - cuts <= base.longest))
    # Joins go first, the most frequent first: once a word has been split, its pieces are slow to rejoin.
    # Order 1 joins too much as it is, so there only a lone letter goes first.
    is_first = (cuts == stop) & ((np.minimum(middle - start, stop - middle) == 1) | (base.order == 2))
    sizes = np.ptp(ranges, axis=1)[types]
    ties = start[types, 0] if base.order == 1 else -sizes
    turns = np.lexsort((ties, -sizes * is_first[types, lengths]))
    return runs, np.column_stack([ranges[types], lengths + 1])[turns]
