"""Word classes by exchange (Kneser and Ney 1993), and the hierarchy over them (Brown et al. 1992)."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import classes as kernels
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.sequences._shared.stretches import lasting_states, sample_stretches

# Greedy moves never take a frequent word out of a first, poor class. So burn-in adds noise to the gains, in
# step with a word's tokens.
FIRST_HEAT, LAST_HEAT = 0.4, 0.05

# A few words have poor optima that the noise does not leave, and are cheap to cluster again. So burn-in ends
# with short trials from other starts: as many as this much work allows, in bigrams times classes.
MOST_TRIALS, TRIAL_WORK = 24, 200_000
TRIAL_HEATS = (*np.geomspace(1.5, 0.1, 12), 0, 0)

# Every thread makes every move on its own counts, so further threads would add little.
MOST_THREADS, THREAD_WORDS = 8, 500


def count_threads(workers: Workers, n_words: int) -> int:
    return min(workers.n_threads, n_words // THREAD_WORDS + 1, MOST_THREADS)


class Neighbours:
    """Each word's neighbours on one side, and the counts of pairs of classes: _kernels/classes.pyx's Side."""

    def __init__(self, neighbours: "scipy.sparse.csr_array", pairs: NDArray[np.int64]) -> None:
        parts = neighbours.indptr, neighbours.indices, neighbours.data
        self.starts, self.neighbours, self.counts = (part.astype(np.int32) for part in parts)
        self.pairs = np.ascontiguousarray(pairs, np.int32)
        self.steps = np.ascontiguousarray(_n_log_n(pairs + 1) - _n_log_n(pairs), np.float32)
        self.scratch = np.zeros((2, len(pairs)), np.int32)


@dataclass
class ExchangeState:
    classes: NDArray[np.int32]  # (words + 1) the last stands for the edge of a sequence
    sizes: NDArray[np.int64]  # (classes) the tokens in each
    before: Neighbours  # with (classes + 1, classes + 1) counts of a class followed by a class
    after: Neighbours  # with those counts transposed
    log_likelihood: float  # kept up to date move by move
    copies: list["ExchangeState"] = field(default_factory=list)  # for the other threads; all stay equal


class Exchange:
    def __init__(self, corpus: Corpus, n_classes: int, burn_in: int, workers: Workers) -> None:
        """Every word occurs, and there are no fewer words than classes."""
        self._n_classes, self._burn_in, self._counts = n_classes, burn_in, corpus.word_counts()
        self._workers = workers
        self._by_count = np.argsort(-self._counts, kind="stable").astype(np.int32)
        path = np.insert(corpus.words, np.unique(corpus.offsets), corpus.n_words)
        is_repeat, shape = path[:-1] == path[1:], (corpus.n_words + 1,) * 2
        self._repeats = np.bincount(path[1:][is_repeat], minlength=corpus.n_words).astype(np.int32)
        cells = path[:-1][~is_repeat], path[1:][~is_repeat]
        self._bigrams = scipy.sparse.csr_array((np.ones(len(cells[0]), np.int64), cells), shape)
        work = (self._bigrams.nnz + 16 * n_classes) * n_classes  # the second term makes a trial's tables
        self._n_trials = min(TRIAL_WORK // work, MOST_TRIALS)
        self._sample = sample_stretches(corpus)[0]

    def init(self, step: Step) -> ExchangeState:
        """The most frequent words have a class each, and the others start anywhere."""
        classes = np.random.default_rng(step.key("start")).integers(self._n_classes, size=len(self._counts))
        classes[self._by_count[: self._n_classes]] = np.arange(self._n_classes)
        return self.start_from(classes)

    def start_from(self, classes: NDArray[np.integer]) -> ExchangeState:
        """The state with those classes of the words, of which none may be empty."""
        state = self.restore({"classes": classes, "log_likelihood": np.zeros(1)})
        pairs = state.before.pairs
        terms = pairs, self._counts, state.sizes, pairs.sum(axis=1)
        state.log_likelihood = float(np.dot([_n_log_n(term).sum() for term in terms], [1, 1, -1, -1]))
        return state

    def step(self, state: ExchangeState, step: Step) -> None:
        progress = (step.iteration - 1) / max(self._burn_in - 1, 1)
        heat = FIRST_HEAT * (LAST_HEAT / FIRST_HEAT) ** progress if step.iteration <= self._burn_in else 0
        self._sweep(state, heat, step.key("classes"))
        for trial in range(self._n_trials * (step.iteration == self._burn_in)):
            other = self._trial(Step(step.key("trial", trial), trial, 0))
            if other.log_likelihood > state.log_likelihood:
                vars(state).update(vars(other))

    def _trial(self, step: Step) -> ExchangeState:
        """Every fourth starts with the words that occur together in one class, which noise would undo."""
        state, heats = self.init(step), TRIAL_HEATS
        if step.restart % 4 == 0:
            classes = state.classes[:-1].copy()
            classes[self._sample.words] = lasting_states(self._sample, self._n_classes, step.key("stretches"))
            if len(np.unique(classes)) == self._n_classes:
                state, heats = self.start_from(classes), TRIAL_HEATS[-2:]
        for sweep, heat in enumerate(heats):
            self._sweep(state, heat, step.key("classes", sweep))
        return state

    def _sweep(self, state: ExchangeState, heat: float, key: int) -> None:
        n_threads = count_threads(self._workers, len(self._counts))
        while len(state.copies) < n_threads - 1:
            sides = state.before, state.after
            shared = {id(one): one for side in sides for one in (side.starts, side.neighbours, side.counts)}
            state.copies.append(deepcopy(replace(state, copies=[]), shared))
        words, posts = (self._by_count, self._counts, self._repeats), np.zeros(len(self._counts), np.int64)
        self._workers.together(
            partial(kernels.exchange, [state, *state.copies], *words, heat, key, posts), n_threads
        )

    def tune(self, state: ExchangeState, step: Step) -> None:
        """The model has no priors."""

    def objective(self, state: ExchangeState) -> dict[str, float]:
        """log p(words, and the end of each sequence), at the maximum-likelihood tables for the classes."""
        return {"objective": state.log_likelihood}

    def estimate(self, state: ExchangeState, means: Arrays, weight: float) -> None:
        means["pairs"] = state.before.pairs.copy()
        means["merges"] = merge_classes(state.before.pairs)

    def export(self, state: ExchangeState) -> Arrays:
        return {"classes": state.classes[:-1].copy(), "log_likelihood": np.array([state.log_likelihood])}

    def restore(self, arrays: Arrays) -> ExchangeState:
        n_classes, bigrams = self._n_classes, self._bigrams.tocoo()
        classes = np.append(arrays["classes"], [n_classes]).astype(np.int32)
        pairs = np.zeros((n_classes + 1, n_classes + 1), np.int64)
        np.add.at(pairs, (classes[bigrams.row], classes[bigrams.col]), bigrams.data)
        np.add.at(pairs, (classes[:-1], classes[:-1]), self._repeats)
        sides = Neighbours(self._bigrams.T.tocsr(), pairs), Neighbours(self._bigrams, pairs.T)
        return ExchangeState(classes, pairs.sum(axis=0)[:-1], *sides, float(arrays["log_likelihood"][0]))


def merge_classes(class_pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """Merges again and again the two classes whose union loses least likelihood. The second joins the first.

    A merge changes the other pairs' gains only through their counts with those two, so each costs at most
    the square of the number of classes.
    """
    pairs, n_classes = class_pairs.astype(np.int64), len(class_pairs) - 1
    tables, sizes = (pairs, pairs.T.copy()), pairs[:-1].sum(axis=1)
    gains = np.full((n_classes, n_classes), -np.inf)  # of i < j, while both are left
    for first in range(n_classes):
        gains[first, first + 1 :] = 0
    for table in tables:
        for counts in table:
            kernels.pool(counts[:-1], 1, gains)
    for first in range(n_classes):
        gains[first] += _gains_within(pairs, sizes, first)

    merges, is_left = np.empty((n_classes - 1, 2), np.int32), np.ones(n_classes, bool)
    for merge in merges:
        merge[:] = first, second = divmod(int(gains.argmax()), n_classes)
        for table in tables:
            kernels.pool(table[first, :-1], -1, gains)
            kernels.pool(table[second, :-1], -1, gains)
            table[first] += table[second]
            kernels.pool(table[first, :-1], 1, gains)
        for table in tables:
            table[:, first] += table[:, second]
            table[second] = table[:, second] = 0
        sizes[first], is_left[second] = sizes[first] + sizes[second], False
        own = _gains_within(pairs, sizes, first)
        for table in tables:
            kernels.pool_with(table, table[first], own)
        own[~is_left] = gains[second] = gains[:, second] = -np.inf
        gains[:first, first], gains[first, first + 1 :] = own[:first], own[first + 1 :]
    return merges


def _gains_within(pairs: NDArray[np.int64], sizes: NDArray[np.int64], first: int) -> Floats:
    """What pooling rows and pooling columns miss of merging `first` with each class: the four counts among
    the two become one, and so do their sizes."""
    own, out, back, others = pairs[first, first], pairs[first, :-1], pairs[:-1, first], pairs.diagonal()[:-1]
    of_pairs = _pooled(own + out, back + others) - _pooled(own, back) - _pooled(out, others)
    return of_pairs - 2 * _pooled(sizes[first], sizes)


def _pooled(first: NDArray[np.int64], second: NDArray[np.int64]) -> Floats:
    return _n_log_n(first + second) - _n_log_n(first) - _n_log_n(second)


def _n_log_n(counts: NDArray[np.integer]) -> Floats:
    return np.asarray(scipy.special.xlogy(counts, counts), np.float64)
