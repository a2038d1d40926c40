"""Where an HMM's methods start: from the user's tables, from the best of many short runs of EM, from word
classes or from chance. Every start obeys the labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.sequences._shared.problem import HMMProblem, Pair
from fastgibbs.sequences._shared.stretches import lasting_states, sample_stretches
from fastgibbs.sequences._shared.word_classes import search_classes

States = NDArray[np.uint16]  # (tokens) n_states + 1 where unknown

# EM cannot leave a zero, so this much of every start is shared among all that is allowed.
SMOOTHING = 0.1

TRIAL_PRIORS = (0.1, 0.01)  # of the transitions and the emissions
ROUNDS = ((6, 5), (2, 12), (1, 25))  # how many trials of each kind go on, and for how many passes


def start_tables(problem: HMMProblem, step: Step) -> Pair | None:
    if problem.start_tables or not problem.has_trials:
        return problem.start_tables
    corpus, tokens = sample_stretches(problem.corpus)
    return _best_trial(replace(problem, corpus=corpus, token_sets=problem.token_sets[tokens]), step)


def start_states(problem: HMMProblem, step: Step) -> States:
    """An allowed state for each token."""
    if tables := start_tables(problem, step):
        return problem.path_under(tables, step.key("start"))
    states = first_guesses(problem, step)
    if len(unknown := np.flatnonzero(states > problem.n_states)):
        # One running sum over all words' shares, in which a token searches its own word's part.
        shares = _shares(problem, problem.count(states)["emission"], step)
        sums = np.append([0], np.cumsum(np.append(shares, np.ones(problem.n_states))))  # even, where missing
        first = problem.corpus.words[unknown] * np.int64(problem.n_states)
        low, high = sums[first], sums[first + problem.n_states]
        draws = np.random.default_rng(step.key("start")).uniform(low, high)
        targets = np.minimum(draws, np.nextafter(high, 0), out=draws)
        states[unknown] = np.searchsorted(sums, targets, side="right") - 1 - first
    return states


def first_guesses(problem: HMMProblem, step: Step) -> States:
    states = problem.certain_states()
    if problem.starts_from_types:
        unknown = states > problem.n_states
        states[unknown] = search_classes(problem, step)[problem.types.words[unknown]]
    return states


def smoothed_counts(problem: HMMProblem, guessed: Arrays, step: Step) -> Arrays:
    """Expected counts for all tokens, above 0 wherever they may be, from the counts of some guesses."""
    transitions, emissions = guessed.values()
    n_counted = max(transitions.sum(dtype=np.int64), 1)
    shares = (1 - SMOOTHING) * transitions / n_counted + SMOOTHING / transitions.size
    return {
        "transition": shares * (len(problem.corpus.words) / shares.sum()),
        "emission": _shares(problem, emissions, step) * problem.word_counts[:, None],
    }


def _shares(problem: HMMProblem, known_counts: NDArray[np.int32], step: Step) -> Floats:
    """Each word's share in each state, words x states. Noise sets the states apart, except where the
    dictionary already does."""
    shares = np.random.default_rng(step.key("shares")).exponential(size=known_counts.shape)
    is_listed = problem.word_sets > 0
    shares[is_listed] = problem.masks[problem.word_sets[is_listed]]
    shares *= SMOOTHING / shares.sum(axis=1, keepdims=True)
    shares += (1 - SMOOTHING) * known_counts / np.maximum(known_counts.sum(axis=1, keepdims=True), 1)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


@dataclass
class _Trial:
    counts: Pair
    tables: Pair | None = None  # under which those were expected
    objective: float = -np.inf  # of the tables


def _best_trial(problem: HMMProblem, step: Step) -> Pair | None:
    """Runs EM from three kinds of guess, and drops the worse trials of each kind from round to round.

    The kinds meet only at the end, since a trial from noise begins far behind, and may still win.
    """
    lattice = problem.lattice()
    priors = [
        np.maximum(table.prior(np.ones(1), slice(None)), 1e-6) if given.ndim else default
        for table, given, default in zip(problem.tables.values(), problem.priors, TRIAL_PRIORS, strict=True)
    ]
    priors[1] = priors[1] * problem.masks[problem.word_sets] + 1e-200  # whose log is finite

    def climb(trial: _Trial, n_passes: int) -> _Trial:
        for _ in range(n_passes):
            moves, emissions = (counts + prior for counts, prior in zip(trial.counts, priors, strict=True))
            trial.tables = [moves / moves.sum(axis=1, keepdims=True), emissions / emissions.sum(axis=0)]
            lattice.load(trial.tables[0], trial.tables[1])
            earlier, trial.objective = trial.objective, lattice.expected_counts(*trial.counts).sum()
            for prior, table in zip(priors, trial.tables, strict=True):
                trial.objective += (prior * np.log(table)).sum()
            if abs(trial.objective - earlier) < 1e-3:
                break
        return trial

    def first_trial(guess: Callable[[HMMProblem, Step], States], seed: int) -> _Trial:
        own = Step(seed, 0, 0)
        return _Trial([*smoothed_counts(problem, problem.count(guess(problem, own)), own).values()])

    finalists = []
    for kind, guess in enumerate((_by_labels, _by_classes, _by_stretches)):
        trials = [first_trial(guess, step.key(f"trial {kind}", n)) for n in range(ROUNDS[0][0])]
        for n_kept, n_passes in ROUNDS:
            trials = [climb(trial, n_passes) for trial in trials[:n_kept]]
            trials.sort(key=lambda trial: -trial.objective)
        finalists.append(trials[0])
    return max(finalists, key=lambda one: one.objective).tables


def _by_labels(problem: HMMProblem, step: Step) -> States:
    """What is certain, which leaves the rest to noise."""
    return problem.certain_states()


def _by_classes(problem: HMMProblem, step: Step) -> States:
    """For states that have symbols of their own."""
    return search_classes(problem, step, 4).astype(np.uint16)[problem.types.words]


def _by_stretches(problem: HMMProblem, step: Step) -> States:
    """For states that last."""
    return lasting_states(problem.corpus, problem.n_states, step.key("stretches"))
