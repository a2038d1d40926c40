"""Forward-backward, Viterbi and path sampling, against brute force and then against NumPy at larger sizes."""

import tracemalloc

import numpy as np
import pytest

from fastgibbs._inference.lattice import Lattice
from fastgibbs._kernels import lattice as kernel
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from tests.misfit import misfit
from tests.reference import hmm as reference

N_WORDS = 6


def random_tables(n_states, order, density=1.0):
    """Weights that do not sum to 1, as the lattice knows no model. Every word keeps a state."""
    rng = np.random.default_rng(n_states)
    emissions = rng.gamma(0.5, size=(n_states, N_WORDS)) * (rng.random((n_states, N_WORDS)) < density)
    emissions[rng.integers(n_states, size=N_WORDS), range(N_WORDS)] = 0.3
    return rng.gamma(0.5, size=(n_states + 1,) * order + (n_states,)) + 1e-6, emissions


def random_sequences(lengths):
    rng = np.random.default_rng(1)
    return [rng.integers(N_WORDS, size=length) for length in lengths]


def loaded(sequences, transitions, emissions, temperature=1.0):
    words, n_states = np.concatenate(sequences).astype(np.int32), len(emissions)
    offsets, masks = running_sum(np.array([len(s) for s in sequences])), np.ones((1, n_states), bool)
    lattice = Lattice(offsets, words, 0 * words, masks, transitions.ndim - 1, Workers(None))
    lattice.load(
        transitions.reshape(-1, n_states), np.ascontiguousarray(emissions.T), temperature=temperature
    )
    return lattice


def expected_counts(lattice, transitions, emissions):
    counts = np.empty((transitions.size // len(emissions), len(emissions))), np.empty(emissions.T.shape)
    lattice.expected_counts(*counts)
    return counts[0].reshape(transitions.shape), counts[1].T


@pytest.mark.parametrize("temperature", [1, 0.6])
@pytest.mark.parametrize("density", [1, 0.5])
@pytest.mark.parametrize("order", [1, 2])
def test_every_job_equals_brute_force(instruction_set, order, density, temperature):
    tables, sequences = random_tables(3, order, density), random_sequences([1, 7, 0, 2, 3, 6])
    lattice = loaded(sequences, *tables, temperature)
    tempered = [table ** (1 / temperature) for table in tables]
    totals, marginals, best, counts = [], [], [], [0, 0]
    for words in sequences:
        paths, weights = reference.all_paths(words, *tempered)
        totals.append(weights.sum())
        best.append(paths[weights.argmax()])
        marginals.append(np.average(paths[..., None] == range(3), 0, weights))
        for path, share in zip(paths, weights / weights.sum(), strict=True):
            for n, table in enumerate(reference.count_tables([words], path, 3, N_WORDS, order)):
                counts[n] += share * table
    np.testing.assert_allclose(lattice.log_weights(), np.log(totals), atol=1e-5)
    np.testing.assert_allclose(lattice.marginals(), np.vstack(marginals), atol=1e-6)
    np.testing.assert_array_equal(lattice.likeliest_states(), np.vstack(marginals).argmax(axis=1))
    np.testing.assert_array_equal(lattice.best_path()[0], np.concatenate(best))
    for table, expected in zip(expected_counts(lattice, *tables), counts, strict=True):
        np.testing.assert_allclose(table, expected, atol=1e-5)


@pytest.mark.parametrize("density", [1, 0.2])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("n_states", [1, 15, 16, 17, 45, 48, 64, 90])
def test_every_width_and_many_segments_equal_numpy(instruction_set, monkeypatch, n_states, order, density):
    monkeypatch.setattr(kernel, "MOST_SEGMENT_POSITIONS", 9)
    tables, sequences = random_tables(n_states, order, density), random_sequences([9, 19, 0, 1, 10])
    lattice = loaded(sequences, *tables)
    log_weights, marginals, _ = zip(
        *(reference.forward_backward(words, *tables) for words in sequences), strict=True
    )
    np.testing.assert_allclose(lattice.log_weights(), log_weights, atol=1e-4)
    np.testing.assert_allclose(lattice.marginals(), np.vstack(marginals), atol=1e-5)
    for table, expected in zip(
        expected_counts(lattice, *tables), reference.expected_counts(sequences, *tables), strict=True
    ):
        np.testing.assert_allclose(table, expected, atol=1e-5)
    states, best = lattice.best_path()
    np.testing.assert_allclose(
        best, [reference.best_log_weight(words, *tables) for words in sequences], atol=1e-4
    )
    paths = reference.split_like(states, sequences)
    of_paths = [reference.log_weight_of(*pair, *tables) for pair in zip(paths, sequences, strict=True)]
    np.testing.assert_allclose(of_paths, best, atol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_sampled_paths_match_their_weights_across_segments(monkeypatch, order):
    monkeypatch.setattr(kernel, "MOST_SEGMENT_POSITIONS", 2)
    tables, (words,) = random_tables(3, order), random_sequences([5])
    samples = loaded([words] * 20_000, *tables).sample_path(key=7).reshape(-1, 5).astype(np.int32)
    paths, weights = reference.all_paths(words, *tables)
    assert (
        misfit(samples, paths, weights / weights.sum())
        < 1
        < misfit(samples, paths, weights**0.9 / (weights**0.9).sum())
    )


@pytest.mark.parametrize("order", [1, 2])
def test_a_million_tokens_neither_underflow_nor_take_a_layer_each(order):
    """Every context has the same next states, so the tokens are independent and the answers are known."""
    transitions, emissions = random_tables(5, order)
    transitions[...] = shares = transitions[(0,) * order].copy()
    (words,) = random_sequences([1_000_000])
    lattice, joint = loaded([words], transitions, emissions), shares[:, None] * emissions
    tracemalloc.start()
    log_weight, likeliest, (path, _) = lattice.log_weights(), lattice.likeliest_states(), lattice.best_path()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(words)
    assert log_weight[0] == pytest.approx(np.log(joint.sum(axis=0))[words].sum(), rel=1e-6)
    np.testing.assert_array_equal([likeliest, path], [joint.argmax(axis=0)[words]] * 2)
    expected = joint / joint.sum(axis=0) * np.bincount(words)
    np.testing.assert_allclose(expected_counts(lattice, transitions, emissions)[1], expected, rtol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_lopsided_tables_give_finite_answers(order):
    rng = np.random.default_rng(0)
    for _ in range(40):
        tables = [
            table * 10.0 ** -rng.choice([0, 0, 20, 45, 320], table.shape) * (rng.random(table.shape) < 0.7)
            for table in random_tables(4, order)
        ]
        lattice = loaded(random_sequences([30, 3]), *tables)
        assert np.isfinite([*lattice.log_weights(), *lattice.best_path()[1]]).all()
        np.testing.assert_allclose(lattice.marginals().sum(axis=1), 1)
        assert all(np.isfinite(table).all() for table in expected_counts(lattice, *tables))
        assert lattice.sample_path(1).max() < 4
