"""The chain whose steps have weights of their own, and the optimiser."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from fastgibbs._inference import optimizer
from fastgibbs._inference.chains import Batches, Chains, NoPath, Transitions
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from tests.reference.chains import all_paths, by_recursion, expectations

KINDS = pytest.mark.parametrize("kind", ["mild", "lopsided", "forbidden"])


def problem(kind, n_states, lengths, seed=0):
    """Lopsided steps favour a state by hundreds of nats. State 0 is always possible."""
    rng = np.random.default_rng(seed)
    logs, table = rng.normal(size=(n_states + 1, n_states)), rng.normal(size=(sum(lengths), n_states))
    if kind != "mild":
        table *= rng.choice([1, 600], (len(table), 1))
        table[:, 1:][rng.random((len(table), n_states - 1)) < 0.1] = -np.inf
        logs *= 20
    if kind == "forbidden":
        logs[:, 1:][rng.random((n_states + 1, n_states - 1)) < 0.4] = -np.inf
    return logs, table, running_sum(np.array(lengths))


def chains_of(logs, table, offsets):
    def fill(batch):
        batch.table[:] = 7  # the padding may hold any finite number
        batch.table[:, : table.shape[1]] = table[batch.steps]

    return Chains(Batches(offsets, table.shape[1], Workers(1)), Transitions(logs), fill)


@KINDS
@pytest.mark.parametrize("n_states", [1, 3, 9])
def test_every_job_equals_brute_force(instruction_set, kind, n_states):
    logs, table, offsets = problem(kind, n_states, [4, 0, 1, 3, 2, 0])
    chains = chains_of(logs, table, offsets)
    parts = np.split(table, offsets[1:-1])
    factors = np.array([2, 1, -1, 0.5, 0, 1])
    totals, marginals, counts = zip(*(expectations(logs, part) for part in parts), strict=True)
    np.testing.assert_allclose(chains.log_weights(), totals, atol=1e-10)
    np.testing.assert_allclose(chains.marginals(), np.concatenate(marginals), atol=1e-10)
    path, best = chains.best_path()
    for own, weight, (paths, weights) in zip(
        np.split(path, offsets[1:-1]), best, (all_paths(logs, part) for part in parts), strict=True
    ):
        assert (own.tolist(), weight) == (paths[weights.argmax()].tolist(), pytest.approx(weights.max()))

    def weighted(batches):
        (batch,), sums = batches, chains.transitions.new_sums()
        chains.fill(batch)
        batch.marginals(chains.transitions, sums, factors)
        return chains.transitions.counts(sums)

    np.testing.assert_allclose(
        chains.batches.in_blocks(weighted)[0], np.tensordot(factors, counts, 1), atol=1e-10
    )


@KINDS
@pytest.mark.parametrize("n_states", [10, 22, 45])
def test_long_sequences_equal_a_plain_recursion(instruction_set, kind, n_states):
    logs, table, offsets = problem(kind, n_states, [150])
    total, marginals = by_recursion(logs, table)
    assert chains_of(logs, table, offsets).log_weights()[0] == pytest.approx(total, rel=1e-12)
    np.testing.assert_allclose(chains_of(logs, table, offsets).marginals(), marginals, atol=1e-9)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_samples_follow_the_posterior(has_zeros):
    logs, table, _ = problem("mild", 3, [3])
    logs[1, 2] = -np.inf if has_zeros else 0
    paths = chains_of(logs, np.tile(table, (40_000, 1)), 3 * np.arange(40_001)).sample_path(1).reshape(-1, 3)
    found, chances = np.bincount(paths @ [9, 3, 1], minlength=27), softmax(all_paths(logs, table)[1])
    assert not found[chances == 0].any()
    assert stats.chisquare(found[chances > 0], 40_000 * chances[chances > 0]).pvalue > 1e-4


@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_million_steps_do_not_underflow(has_zeros):
    logs = np.log([[0.7, 0.3], [0.7, 0.3], [0.7, 0.3]])
    logs[1] = (0, -np.inf) if has_zeros else logs[1]
    chains = chains_of(logs, np.full((10**6, 2), -50.0), np.array([0, 10**6]))
    assert chains.log_weights()[0] == pytest.approx(-5e7, rel=1e-10)
    np.testing.assert_allclose(chains.marginals()[1000:, 0], 1 / 1.3 if has_zeros else 0.7, rtol=1e-9)


def test_a_path_that_falls_far_behind_can_still_win():
    """State 1 cannot be left, so the evidence for it at first is later outweighed."""
    logs = np.array([[np.log(0.5)] * 2, [-np.inf, 0], [np.log(0.5)] * 2])
    chains = chains_of(logs, np.array([[-2000.0, 0], [0, -3000]]), np.array([0, 2]))
    assert chains.log_weights()[0] == pytest.approx(-2000 + np.log(0.25))
    np.testing.assert_array_equal(chains.marginals(), [[1, 0], [1, 0]])


@pytest.mark.parametrize("job", ["log_weights", "marginals", "best_path"])
@KINDS
def test_an_impossible_sequence_is_named_with_its_step(kind, job):
    logs, table, offsets = problem(kind, 3, [5000, 5000, 70])
    table[10_041] = -np.inf
    with pytest.raises(NoPath, match="Sequence 2 is impossible at step 41"):
        getattr(chains_of(logs, table, offsets), job)()


@pytest.mark.parametrize("l1_penalty", [0, 3.0])
def test_the_optimiser_finds_where_no_direction_gains(l1_penalty):
    rng = np.random.default_rng(0)
    design, targets = rng.normal(size=(40, 15)) * np.geomspace(0.05, 20, 15), rng.normal(size=40)

    def loss(weights):
        misses = design @ weights - targets
        return misses @ misses / 2, design.T @ misses

    start = optimizer.point_at(loss, np.zeros(15), l1_penalty)
    end = optimizer.minimize(loss, start, 1 / np.linalg.norm(design, axis=0), l1_penalty, 200, 0)
    is_zero = end.weights == 0
    np.testing.assert_allclose(
        end.gradient[~is_zero], -l1_penalty * np.sign(end.weights[~is_zero]), atol=1e-3
    )
    assert (np.abs(end.gradient[is_zero]) <= l1_penalty).all()
    assert is_zero.any() == bool(l1_penalty)
