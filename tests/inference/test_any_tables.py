"""The shared methods, on a model that they have never seen: three tables, one of them sparse.

An item has a hidden class, a colour, and a shape, of which each class allows only some.
"""

from itertools import product

import numpy as np
import pytest
from scipy.special import digamma, gammaln

from fastgibbs._inference.online import Minibatch, Online, OnlineProblem
from fastgibbs._inference.passes import EM, StochasticEM, Uncollapsed, Variational, Viterbi
from fastgibbs._inference.table import RowTable, SparseTable
from fastgibbs._training.loop import Loop
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.stopping import Stopping
from fastgibbs._training.workers import Workers

ALLOWED = np.array([[1, 1, 0, 0, 1], [0, 1, 1, 0, 0], [1, 0, 1, 1, 1]], bool)  # classes x shapes
SHAPES, CLASSES = np.nonzero(ALLOWED.T)  # of the sparse cells, in which a class's are not together
PRIORS = {"class": np.full((1, 3), 0.5), "colour": np.full((3, 4), 0.2), "shape": 0.3 * ALLOWED}
COLOURS_SEEN, SHAPES_SEEN = np.random.default_rng(0).integers([4, 5], size=(60, 2)).T


def dense(tables):
    shapes = np.zeros(ALLOWED.shape)
    shapes[CLASSES, SHAPES] = tables["shape"]
    return tables | {"shape": shapes}


def start():
    rng = np.random.default_rng(1)
    return {  # whole numbers, and not in the tables' order
        "shape": rng.integers(1, 9, len(SHAPES)),
        "class": rng.integers(1, 9, (1, 3)),
        "colour": rng.integers(1, 9, (3, 4)),
    }


def joint(weights, colours=COLOURS_SEEN, shapes=SHAPES_SEEN):
    return weights["class"] * weights["colour"].T[colours] * weights["shape"].T[shapes]


def dense_counts(shares, colours=COLOURS_SEEN, shapes=SHAPES_SEEN):
    return {
        "class": shares.sum(axis=0, keepdims=True),
        "colour": shares.T @ np.eye(4)[colours],
        "shape": shares.T @ np.eye(5)[shapes],
    }


class Items(OnlineProblem):
    def __init__(self, items=slice(None)):
        self.seen, workers = (COLOURS_SEEN[items], SHAPES_SEEN[items]), Workers(None)
        self.tables = {
            "class": RowTable(1, PRIORS["class"][0], workers),
            "colour": RowTable(3, PRIORS["colour"][0], workers),
            "shape": SparseTable(CLASSES, PRIORS["shape"][CLASSES, SHAPES], workers),
        }

    def start_counts(self, step):
        return start()

    def expected_counts(self, weights):
        shares = joint(dense(weights), *self.seen)
        totals = shares.sum(axis=1, keepdims=True)
        return self._count(shares / totals), np.log(totals).sum()

    def start_path(self, step):
        return ALLOWED.argmax(axis=0)[self.seen[1]]

    def sample_path(self, weights, key):
        sums = joint(dense(weights), *self.seen).cumsum(axis=1)
        return (sums < np.random.default_rng(key).random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)

    def best_path(self, weights):
        shares = joint(dense(weights), *self.seen)
        return shares.argmax(axis=1), np.log(shares.max(axis=1))

    def count_path(self, path):
        return self._count(np.eye(3, dtype=np.int32)[path])

    def filled_items(self):
        return np.arange(len(self.seen[0]))

    def minibatch(self, items):
        return Minibatch({}, Items(items).latents(), len(items))

    def _count(self, shares):
        counts = dense_counts(shares, *self.seen)
        return counts | {"shape": counts["shape"][CLASSES, SHAPES]}


def fit(method, n_iterations, resumed=None, temperature=1.0):
    is_sampler = type(method) in (StochasticEM, Uncollapsed)
    loop = Loop(method, Schedule(0, 1, 1, 0, 1, 0, (temperature,) * 2, "fixed", is_sampler), resumed)
    loop.run(stopping := Stopping(n_iterations, n_iterations), lambda: False)
    return loop.result(stopping)


def normalized(counts):
    shapes = {name: counts[name] + prior for name, prior in PRIORS.items()}
    return {name: table / table.sum(axis=1, keepdims=True) for name, table in shapes.items()}


def mean_field(counts):
    shapes = {name: counts[name] + prior for name, prior in PRIORS.items()}
    return {
        name: np.exp(digamma(table + 1e-300) - digamma(table.sum(axis=1, keepdims=True)))
        for name, table in shapes.items()
    }


def log_evidence(counts):
    def log_beta(shapes):
        return gammaln(shapes[shapes > 0]).sum() - gammaln(shapes.sum(axis=1)).sum()

    return sum(log_beta(counts[name] + prior) - log_beta(prior) for name, prior in PRIORS.items())


@pytest.mark.parametrize("temperature", [1.0, 2.0])
@pytest.mark.parametrize(("method", "update"), [(EM, normalized), (Variational, mean_field)])
def test_em_and_mean_field_match_plain_numpy(method, update, temperature):
    counts = dense(start())
    for _ in range(12):
        shares = joint(update(counts)) ** (1 / temperature)
        counts = dense_counts(shares / shares.sum(axis=1, keepdims=True))
    chain, weights = fit(method(Items()), 12, temperature=temperature).chain, update(counts)
    for name, table in dense(chain.estimates).items():
        np.testing.assert_allclose(table, normalized(counts)[name], rtol=1e-7)

    logs = {name: np.log(table + (table == 0)) for name, table in weights.items()}
    if method is EM:
        of_tables = sum((PRIORS[name] * logs[name]).sum() for name in logs)
    else:
        of_tables = log_evidence(counts) - sum((counts[name] * logs[name]).sum() for name in logs)
    assert chain.objective == pytest.approx(np.log(joint(weights).sum(axis=1)).sum() + of_tables)


@pytest.mark.parametrize("method", [EM, Variational, Viterbi])
def test_the_objective_never_falls(method):
    assert np.diff(fit(method(Items()), 20).chain.history["objective"]).min() > -1e-9


def test_online_em_with_one_minibatch_moves_part_of_the_way_to_em():
    counts = dense(start())
    for n_updates in range(5):
        shares, size = joint(normalized(counts)), (n_updates + 2) ** -0.7
        found = dense_counts(shares / shares.sum(axis=1, keepdims=True))
        counts = {name: (1 - size) * counts[name] + size * found[name] for name in found}
    for name, table in dense(fit(Online(Items(), 60, 0.7, 60), 5).chain.estimates).items():
        np.testing.assert_allclose(table, normalized(counts)[name])


def test_the_uncollapsed_sampler_has_the_enumerated_posterior():
    problem, paths = Items(slice(3)), list(product(range(3), repeat=3))
    exact = np.array(
        [
            ALLOWED[path, problem.seen[1]].all() * np.exp(log_evidence(dense(problem.count_path([*path]))))
            for path in paths
        ]
    )
    # One chain can keep its classes for a hundred sweeps, so many short ones start from the posterior.
    starts = np.repeat(np.arange(len(paths)), np.round(1000 * exact / exact.sum()).astype(int))
    ends = []
    for seed, first in enumerate(starts):
        problem.start_path = lambda step, first=first: np.array(paths[first])
        state = (method := Uncollapsed(problem)).init(Step(seed, 0, 0))
        for sweep in range(1, 5):
            method.step(state, Step(seed, 0, sweep))
        ends.append(paths.index(tuple(state.path)))
    assert np.abs(np.bincount(ends, minlength=len(paths)) / len(ends) - exact / exact.sum()).max() < 0.05
    assert np.mean(starts != ends) > 0.05
    assert method.objective(state)["objective"] == pytest.approx(log_evidence(dense(state.counts)))


@pytest.mark.parametrize(
    "make", [EM, Variational, Viterbi, StochasticEM, Uncollapsed, lambda problem: Online(problem, 9, 0.7, 60)]
)
def test_a_resumed_run_equals_an_unbroken_one(make):
    resumed, unbroken = fit(make(Items()), 9, fit(make(Items()), 4)).chain, fit(make(Items()), 9).chain
    np.testing.assert_equal(vars(resumed), vars(unbroken))


@pytest.mark.parametrize(("owners", "n_priors"), [([0, -1], 2), ([0, 1], 3)])
def test_a_sparse_table_refuses_cells_that_its_kernel_could_not_index(owners, n_priors):
    with pytest.raises(ValueError, match="for each cell"):
        SparseTable(np.array(owners), np.ones(n_priors), Workers(None))
