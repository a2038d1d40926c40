"""The counts that an HMM's collapsed samplers share, and the search for word classes that it starts from.

_kernels/simd/routines.h describes the counts and priors, and hmm_types.h there derives the classes' sampler.
A type is a distinct word, or one missing observation. Its class is the state that all its tokens have.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.padding import aligned_zeros, padded, round_up
from fastgibbs._inference.table_method import TableMethod, TableState
from fastgibbs._io import storage
from fastgibbs._kernels import dispatch, hmm
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import running_sum
from fastgibbs.sequences._shared.problem import HMMProblem

SEARCH_SWEEPS = 24
SEARCH_PRIORS = (1.0, 0.003)  # of the transitions and the emissions
FIRST_HEAT, LAST_HEAT = 0.5, 0.05  # how much hotter each of its tokens makes a word

# A thread's work is wasted if an earlier word moves, as a quarter do, so further threads would add little.
MOST_THREADS, THREAD_WORDS = 4, 500


class KernelCounts:
    """The n-grams of states are held once for each place in them, so that a kernel reads whole rows."""

    def __init__(self, problem: HMMProblem, states: NDArray[np.uint16]) -> None:
        n_states, corpus = problem.n_states, problem.corpus
        width, n_olders = round_up(n_states, dispatch.LANES), n_states + 1 if problem.order == 2 else 1
        shape = n_olders, n_states + 1, width
        self.by_last, self.by_middle, self.by_first = (aligned_zeros(shape, np.int32) for _ in range(3))
        self.contexts_by_last = aligned_zeros((n_olders, width), np.int32)
        self.contexts_by_first = aligned_zeros((n_olders, width), np.int32)
        self.emissions = aligned_zeros((problem.n_words, width), np.int32)
        self.weights = aligned_zeros((5 * width,), np.float32)

        hmm.count_states(corpus.offsets, corpus.words, states, self.by_last, self.emissions)
        ngrams = self.by_last[:, :, :n_states]
        self.totals = self.emissions.sum(axis=0, dtype=np.int32)
        self.by_middle[:, :n_states, :n_states] = ngrams[:, :n_states].transpose(0, 2, 1)
        self.contexts_by_last[:, :n_states] = ngrams[:, :n_states].sum(axis=2)
        if problem.order == 2:
            self.by_first[:, :n_states, :n_states] = ngrams[:n_states].transpose(1, 2, 0)
            self.contexts_by_first[:n_states, :n_states] = self.contexts_by_last[:n_states, :n_states].T
        self.tables: Arrays = {
            "transition": self.by_last.reshape(-1, width)[:, :n_states],
            "emission": self.emissions[:, :n_states],
        }


@dataclass(frozen=True)
class KernelPriors:
    by_last: NDArray[np.float32]
    by_middle: NDArray[np.float32]
    contexts: NDArray[np.float32]
    emissions: NDArray[np.float32]
    emission_rows: NDArray[np.int32]
    totals: NDArray[np.float32]

    @classmethod
    def of(cls, problem: HMMProblem, scales: Arrays) -> "KernelPriors":
        (transitions, emissions), n_states = problem.tables.values(), problem.n_states
        width, by_last = round_up(n_states, dispatch.LANES), transitions.bases * scales["transition"]
        contexts = padded(by_last[:n_states].sum(axis=1), width)
        totals = padded(emissions.base_sums * scales["emission"], width)
        for denominators in (contexts, totals):
            denominators[denominators == 0] = 1  # in the padding, and for a state that can emit nothing
        by_middle = padded(by_last[:n_states].T, width)
        by_word = padded(emissions.bases * scales["emission"], width)
        return cls(padded(by_last, width), by_middle, contexts, by_word, emissions.prior_rows, totals)


@dataclass(kw_only=True)
class CollapsedState(TableState):
    kernel_counts: KernelCounts  # `counts` has views of these
    kernel_priors: KernelPriors | None = None  # a cache, until the scales change


class CollapsedMethod(TableMethod[HMMProblem]):
    def tune(self, state: TableState, step: Step) -> None:
        assert isinstance(state, CollapsedState)
        state.kernel_priors = None
        super().tune(state, step)

    def _kernel_priors(self, state: CollapsedState) -> KernelPriors:
        state.kernel_priors = state.kernel_priors or KernelPriors.of(self.problem, state.scales)
        return state.kernel_priors


@dataclass(kw_only=True)
class TypeState(CollapsedState):
    classes: NDArray[np.int32]  # (types + 1) the last stands for no word, and is n_states
    trait_counts: NDArray[np.int32]  # (traits, padded states) how many of a class's words have each trait
    copies: list["ThreadCopy"] = field(default_factory=list)  # from the first sweep on


class ThreadCopy:
    """What one thread writes in a sweep. The first has the state's own arrays, and all stay equal."""

    def __init__(self, state: TypeState, order: int, most_tokens: int, thread: int) -> None:
        counts, n_states = state.kernel_counts, int(state.classes[-1])
        self.counts, self.classes, self.trait_counts = counts, state.classes, state.trait_counts
        if thread:  # it never writes the emissions, which the first thread keeps
            self.counts = copy(counts)
            for name in vars(counts).keys() - {"emissions", "tables"}:
                setattr(self.counts, name, storage.copy(getattr(counts, name)))
            self.classes, self.trait_counts = storage.copy(state.classes), storage.copy(state.trait_counts)
        self.pending = aligned_zeros(((n_states + 2) ** (order + 1),), np.int32)
        self.patterns = aligned_zeros((min(6 * most_tokens, len(self.pending)) + 1, 4), np.int32)
        self.products = aligned_zeros((3, len(counts.totals)), np.float64)
        self.exponents = aligned_zeros((2, len(counts.totals)), np.int64)


class MovableWords:
    """The words that can change class, the most frequent first, and the words around their tokens."""

    def __init__(self, problem: HMMProblem) -> None:
        corpus, n_states, order = problem.types, problem.n_states, problem.order
        self.counts = counts = corpus.word_counts()
        width = round_up(n_states, dispatch.LANES)
        self.sets = _sets_with_labels(problem)
        self.masks = np.zeros((len(problem.masks), width), np.uint8)
        self.masks[:, :n_states] = problem.masks
        is_moved = (counts > 0) & (problem.masks.sum(axis=1) > 1)[self.sets]
        by_count = np.argsort(-counts * is_moved, kind="stable").astype(np.int32)
        self.moved = by_count[: is_moved.sum()]
        self.starts = running_sum(counts[self.moved])

        # The words again, with `order` gaps before each sequence and after the last.
        places = order * np.repeat(np.arange(1, len(corpus.offsets)), corpus.lengths)
        places += np.arange(len(corpus.words))
        spaced = np.full(places[-1] + order + 1, corpus.n_words, np.int32)
        spaced[places] = corpus.words
        places = places[np.argsort(np.argsort(by_count)[corpus.words], kind="stable")[: self.starts[-1]]]
        self.neighbours = np.column_stack([spaced[places + n] for n in range(-order, order + 1) if n])


class ClassSampler(CollapsedMethod):
    """Samples the collapsed HMM's posterior, given that all tokens of a type have the same state."""

    def __init__(self, problem: HMMProblem) -> None:
        super().__init__(problem)
        self._instruction_set, self._words = dispatch.chosen(), MovableWords(problem)

    def init(self, step: Step) -> TypeState:
        return self._count(self._seed(step), self._unit_scales())

    def step(self, state: TypeState, step: Step, heat: float = 0.0, search: int = 0) -> None:
        state.tallies, problem, words = {}, self.problem, self._words
        if not len(words.moved):
            return
        n_threads = min(problem.workers.n_threads, len(words.moved) // THREAD_WORDS + 1, MOST_THREADS)
        for thread in range(len(state.copies), n_threads):
            state.copies.append(ThreadCopy(state, problem.order, int(words.counts.max()), thread))
        sweep = partial(
            hmm.sample_types, self._instruction_set, state.copies, self._kernel_priors(state),
            1 / step.temperature, step.key("classes", search), words, problem.spelling, heat,
            np.zeros(len(words.moved), np.int64),
        )  # fmt: skip
        problem.workers.together(sweep, n_threads)

    def _seed(self, step: Step) -> NDArray[np.intp]:
        """Draws allowed classes. The most frequent words get different ones, as they seldom move later."""
        words, masks = self._words, self.problem.masks
        sizes, rng = masks.sum(axis=1), np.random.default_rng(step.key("seed"))
        choices = rng.integers(sizes[words.sets]) * (words.counts > 0)
        classes: NDArray[np.intp] = np.nonzero(masks)[1][running_sum(sizes)[words.sets] + choices]
        unclaimed = np.setdiff1d(np.arange(masks.shape[1]), classes[sizes[words.sets] == 1])
        frequent = words.moved[words.sets[words.moved] == 0][: len(unclaimed)]
        classes[frequent] = rng.permutation(unclaimed)[: len(frequent)]
        return classes

    def _count(self, classes: NDArray[np.integer], scales: Arrays) -> TypeState:
        problem = self.problem
        counts = KernelCounts(problem, classes.astype(np.uint16)[problem.types.words])
        by_trait = aligned_zeros((len(problem.spelling.parents), len(counts.totals)), np.int32)
        known = np.flatnonzero(problem.is_known)
        by_trait[0] = np.bincount(classes[known], minlength=len(counts.totals))
        np.add.at(by_trait, (problem.spelling.traits[known], classes[known, None]), 1)
        with_gap = np.append(classes, [problem.n_states]).astype(np.int32)
        return TypeState(counts.tables, scales, classes=with_gap, kernel_counts=counts, trait_counts=by_trait)


def search_classes(problem: HMMProblem, step: Step, n_sweeps: int = SEARCH_SWEEPS) -> NDArray[np.int32]:
    """Finds each type's class, for any method to start from.

    A frequent word's posterior is so sharp that sampling never moves it from a first, poor class. So each
    word is heated in step with its tokens, and all are cooled together.
    """
    priors = [
        np.maximum(given, 1e-6) if given.ndim else np.array(default)
        for given, default in zip(problem.priors, SEARCH_PRIORS, strict=True)
    ]
    sampler = ClassSampler(replace(problem, order=1, priors=priors, prior_update="optimize"))
    state = sampler.init(step)
    for sweep, heat in enumerate([*np.geomspace(FIRST_HEAT, LAST_HEAT, n_sweeps - 2), 0, 0]):
        sampler.step(state, step, heat, sweep)
        if sweep >= n_sweeps // 4 and sweep % 4 == 0:  # not before the classes have taken shape
            sampler.tune(state, step)
    return state.classes[:-1]


def _sets_with_labels(problem: HMMProblem) -> NDArray[np.int32]:
    """Each type's set of allowed states. A word with labelled tokens takes its most frequent label."""
    words, n_sets = problem.types.words, np.int64(len(problem.masks))
    sets = np.pad(problem.word_sets, (0, problem.types.n_words - problem.n_words))
    is_labelled = problem.token_sets != sets[words]
    keys = words[is_labelled] * n_sets + problem.token_sets[is_labelled]
    keys, counts = np.unique(keys, return_counts=True)
    labelled, labels = np.divmod(keys[np.argsort(-counts, kind="stable")], n_sets)
    labelled, first = np.unique(labelled, return_index=True)
    sets[labelled] = labels[first]
    return sets
