"""The start of an HMM of measurements: the best of several short runs of EM, each from a guess at the
states."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from fastgibbs._inference.clusters import k_means
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.labels import UNKNOWN
from fastgibbs.sequences._series.methods import EM, SeriesState
from fastgibbs.sequences._series.problem import Problem
from fastgibbs.sequences._series.transitions import Rules

# Each guess clusters the steps' means over a window of so many. States that last, and differ in their spread
# or by less than the noise, show only in a window.
WINDOWS = (1, 1, 1, 1, 3, 5, 11, 31)

# All guesses get some passes, and the better half of them as many again, until one is left.
PASSES_IN_ROUND = 5


def start_statistics(problem: Problem, rules: Rules, step: Step) -> Arrays:
    emissions = problem.emissions
    tables = emissions.estimates(emissions.no_statistics(problem.n_states))

    def from_guess(path: NDArray[np.intp]) -> SeriesState:
        statistics = problem.path_statistics(tables, path.astype(np.uint16), emissions.doubt)
        statistics["transition"] += 1  # as the guess knows nothing of them
        return SeriesState(statistics)

    em, trials = EM(problem, rules, lambda _: {}), list(map(from_guess, _guesses(problem, rules, step)))
    while len(trials) > 1:
        for trial in trials * PASSES_IN_ROUND:
            em.step(trial, step)
        # Of trials that reach one optimum, the first wins, or rounding would choose the states' order.
        objectives = np.array([em.objective(trial)["objective"] for trial in trials])
        order = np.argsort((objectives.max() - objectives).round(3), kind="stable")
        trials = [trials[number] for number in order[: len(trials) // 2]]
    return trials[0].statistics


def _guesses(problem: Problem, rules: Rules, step: Step) -> Iterator[NDArray[np.intp]]:
    n_states, lengths = problem.n_states, np.diff(problem.offsets)
    if n_states == 1:
        yield np.zeros(len(problem.values), np.intp)
        return
    times = (np.arange(len(problem.values)) - np.repeat(problem.offsets[:-1], lengths)) / np.repeat(
        lengths, lengths
    )
    is_ordered = not np.tril(rules.is_allowed[:-1], -1).any()
    if is_ordered:
        yield _with_labels((times * n_states).astype(np.intp), problem)
    points = _standardised(problem.emissions.points(problem.values))
    for number, window in enumerate(WINDOWS):
        clusters = k_means(_smoothed(points, window), n_states, step.key("guess", number), n_starts=1)
        if is_ordered:  # the earliest cluster is the first state
            mean_times = np.bincount(clusters, times) / np.maximum(np.bincount(clusters), 1)
            clusters = np.argsort(np.argsort(mean_times, kind="stable"))[clusters]
        elif not rules.is_learnt.all():
            clusters = _fitting_rules(clusters, rules, np.random.default_rng(step.key("order", number)))
        yield _with_labels(clusters, problem)


def _standardised(points: Floats) -> Floats:
    """With 0 where a coordinate is missing. It is rounded, so that the values' units change no cluster."""
    is_known = ~np.isnan(points)
    sizes = np.maximum(is_known.sum(axis=0), 1)
    gaps = np.where(is_known, points - np.nansum(points, axis=0) / sizes, 0)
    gaps /= np.maximum(np.abs(gaps).max(axis=0), 1e-300)
    return np.asarray(gaps / np.maximum(np.sqrt(np.square(gaps).sum(axis=0) / sizes), 1e-300)).round(6)


def _smoothed(points: Floats, window: int) -> Floats:
    """The means over the window, and the logs of the spreads around those."""
    if window == 1:
        return points
    means = uniform_filter1d(points, window, axis=0)
    spreads = uniform_filter1d(np.abs(points - means), window, axis=0)
    return np.hstack(
        [means, np.log(np.abs(spreads) + 0.01 * spreads.mean() + 1e-9) * (window / 30) ** 0.5]
    ).round(6)


def _fitting_rules(clusters: NDArray[np.intp], rules: Rules, rng: np.random.Generator) -> NDArray[np.intp]:
    """Numbers the clusters so that their transitions suit the fixed and forbidden ones, by random swaps."""
    n_states = rules.fixed.shape[1]
    counts = np.bincount(clusters[:-1] * n_states + clusters[1:], minlength=n_states**2).reshape(
        n_states, n_states
    )
    logs = np.log(rules.estimates(np.ones(rules.fixed.shape))[0][:-1] + 1e-3)
    order = rng.permutation(n_states)
    best = -np.inf
    for pair in rng.integers(n_states, size=(min(4 * n_states**2, 10**8 // n_states**2), 2)):
        order[pair] = order[pair[::-1]]
        if (fit := (counts * logs[np.ix_(order, order)]).sum()) < best:
            order[pair] = order[pair[::-1]]
        best = max(best, fit)
    return order[clusters]


def _with_labels(clusters: NDArray[np.intp], problem: Problem) -> NDArray[np.intp]:
    """Each cluster becomes the state that its labelled steps mostly have."""
    if (labels := problem.labels) is None:
        return clusters
    is_known, agreements = labels != UNKNOWN, np.eye(problem.n_states) / 2
    np.add.at(agreements, (clusters[is_known], labels[is_known]), 1)
    return np.where(is_known, labels, linear_sum_assignment(agreements, maximize=True)[1][clusters])
