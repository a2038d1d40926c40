"""The HMM's samplers against the enumerated posterior of tiny corpora."""

from functools import cache

import numpy as np
import pytest

from fastgibbs import BayesianHMM
from fastgibbs.data.spelling import Spelling
from tests.misfit import misfit, on_every_set, tempered_samples
from tests.reference import hmm as reference

# Runs of one symbol, and a b a b, make neighbouring n-grams the same. Short sequences are all edge.
BY_TOKEN = [[0, 0, 0, 1, 0], [], [1, 2], [1]]
BY_TYPE = [[0, 0, 0, 0, 1, 0, 1, 2], [], [3, 2, 2], [4], [1, 3]]
N_SAMPLES, THIN = 3000, 3

SAMPLERS = ["collapsed", "uncollapsed", "type"]


def problem(inference, has_dictionary):
    """Sequences, uneven priors, and the dictionary."""
    sequences = BY_TYPE if inference == "type" else BY_TOKEN
    n_states, n_words = 3 if has_dictionary or inference == "type" else 2, 5 if inference == "type" else 3
    rng = np.random.default_rng(0)
    alpha, beta = rng.uniform(0.3, 1, (n_states, n_states)), rng.uniform(0.6, 2, (n_states, n_words))
    if inference == "type":
        alpha += 1  # or a whole word would seldom move
    return sequences, alpha, beta, {0: {0, 2}, 1: (1, 2), 9: [1]} if has_dictionary else None


def fixed_prior_model(alpha, beta, **params):
    params = {"max_iter": 20, "random_state": 0, "prior_update": "fixed"} | params
    return BayesianHMM(len(beta), transition_prior=alpha, emission_prior=beta, **params)


@cache
def posterior(inference, order, has_dictionary, temperature=1):
    sequences, alpha, beta, dictionary = problem(inference, has_dictionary)
    allowed = [
        np.isin(range(len(beta)), list((dictionary or {}).get(w, range(3)))) for w in range(beta.shape[1])
    ]
    return reference.enumerate_posterior(
        sequences,
        order,
        alpha,
        beta * np.transpose(allowed),
        by_type=inference == "type",
        temperature=temperature,
    )


@pytest.mark.parametrize("has_dictionary", [False, True])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("inference", SAMPLERS)
def test_samples_match_the_enumerated_posterior(inference, order, has_dictionary):
    """On one instruction set: the common suite shows that the others give the same bits."""
    sequences, alpha, beta, dictionary = problem(inference, has_dictionary)
    model = fixed_prior_model(alpha, beta, inference=inference, order=order, tag_dictionary=dictionary)
    samples = model.fit(sequences).sample_posterior(sequences, N_SAMPLES, THIN)
    assert misfit(samples, *posterior(inference, order, has_dictionary)) < 1


# One shared count matters most on one short run, under small priors.
RUN, RUN_ALPHA, RUN_BETA = [[0, 0, 0, 1, 0]], np.array([0.1, 0.15]), np.array([[1.0, 0.7], [0.8, 1.5]])
RUN_THIN = 6


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("n_states", [2, 7])
def test_counts_that_neighbours_share_are_corrected(order, n_states):
    """Few states and many are weighed by different code. A vanishing prior leaves two of the many."""
    alpha, beta = np.full(n_states, 1e-14), np.ones((n_states, 2))
    alpha[:2], beta[:2] = RUN_ALPHA, RUN_BETA
    samples = (
        fixed_prior_model(alpha, beta, order=order).fit(RUN).sample_posterior(RUN, 4 * N_SAMPLES, RUN_THIN)
    )
    assert misfit(samples, *reference.enumerate_posterior(RUN, order, RUN_ALPHA, RUN_BETA)) < 1


@pytest.mark.parametrize(("order", "shares_counts"), [(1, False), (2, False), (2, True)])
def test_the_check_fails_without_the_correction_for_shared_counts(order, shares_counts):
    rng, states, samples = np.random.default_rng(0), np.zeros(5, np.int32), []
    for _ in range(1500 * RUN_THIN):
        reference.sweep(RUN, states, order, RUN_ALPHA, RUN_BETA, rng, shares_counts)
        samples.append(states.copy())
    expected = reference.enumerate_posterior(RUN, order, RUN_ALPHA, RUN_BETA)
    assert (misfit(samples[::RUN_THIN], *expected) < 1) == shares_counts


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("inference", SAMPLERS)
def test_every_part_of_a_wide_row_is_drawn_rightly(inference, order):
    """Many states are weighed by other code than few. A vanishing prior leaves two, in one lane."""
    sequences, alpha, beta, _ = problem(inference, False)
    among = [3, 19]
    wide_alpha, wide_beta = np.full((20, 20), 1e-14), np.ones((20, beta.shape[1]))
    wide_alpha[:, among], wide_beta[among] = alpha[0, :2], beta[:2]
    model = fixed_prior_model(wide_alpha, wide_beta, inference=inference, order=order).fit(sequences)
    states, probabilities = reference.enumerate_posterior(
        sequences, order, alpha[0, :2], beta[:2], by_type=inference == "type"
    )
    n_samples = N_SAMPLES // 3 if inference == "uncollapsed" else N_SAMPLES
    samples = on_every_set(lambda: model.sample_posterior(sequences, n_samples, THIN))
    assert misfit(samples, np.take(among, states), probabilities) < 1


@pytest.mark.parametrize("inference", ["collapsed", "uncollapsed"])
def test_labels_are_conditioned_on(inference):
    sequences, alpha, beta, _ = problem(inference, False)
    labels = [None, 1, None, None, 0, None, None, None]
    model = fixed_prior_model(alpha, beta, inference=inference, order=2).fit(sequences, labels)
    expected = reference.enumerate_posterior(sequences, 2, alpha, beta, labels=labels)
    assert misfit(model.sample_posterior(sequences, N_SAMPLES, THIN), *expected) < 1


def test_spelling_is_evidence_for_a_type():
    sequences, alpha, beta, _ = problem("type", False)
    words = ["Rome", "home", "running", "sing", "slang"]
    sentences = [[words[word] for word in sequence] for sequence in sequences]
    model = fixed_prior_model(alpha, beta, inference="type", features=True).fit(sentences)
    samples = list(model.sample_posterior(sentences, N_SAMPLES, THIN))
    expected = reference.enumerate_posterior(
        sequences, 1, alpha, beta, by_type=True, spelling=Spelling.of(words)
    )
    assert misfit(samples, *expected) < 1 < misfit(samples, *posterior("type", 1, False))


@pytest.mark.parametrize("inference", ["collapsed", "type"])
def test_a_temperature_raises_the_posterior_to_a_power(inference):
    sequences, alpha, beta, _ = problem(inference, False)
    model = fixed_prior_model(alpha, beta, inference=inference, order=2, temperature=2.0).fit(sequences)
    samples = list(tempered_samples(model, sequences, N_SAMPLES, THIN))
    assert (
        misfit(samples, *posterior(inference, 2, False, 2.0))
        < 1
        < misfit(samples, *posterior(inference, 2, False))
    )


@pytest.mark.parametrize("inference", ["collapsed", "type"])
def test_cooling_finds_the_most_probable_assignment(inference):
    sequences, alpha, beta, _ = problem(inference, False)
    model = fixed_prior_model(alpha, beta, inference=inference, temperature=(2, 0.02), max_iter=500, n_init=8)
    states, probabilities = posterior(inference, 1, False)
    np.testing.assert_array_equal(
        np.concatenate(model.fit_predict(sequences)), states[probabilities.argmax()]
    )


@pytest.mark.parametrize("inference", ["collapsed", "uncollapsed"])
def test_estimates_are_posterior_means(inference):
    sequences, alpha, beta, _ = problem(inference, False)
    states, probabilities = posterior(inference, 1, False)
    means = [
        reference.posterior_means(reference.count_tables(sequences, z, *beta.shape, 1), alpha, beta)
        for z in states
    ]
    model = fixed_prior_model(alpha, beta, inference=inference, max_iter=8000, burn_in=100, thin=1).fit(
        sequences
    )
    for estimate, tables in zip(reference.parameters_of(model), zip(*means, strict=True), strict=True):
        np.testing.assert_allclose(estimate, np.average(tables, 0, probabilities), atol=0.04)


def test_sampled_priors_match_their_posterior():
    """With every token labelled, each prior's posterior is one-dimensional, and quadrature gives it. Every
    sampler then takes the same steps. About a hundred sweeps make one independent draw."""
    sequences, labels = [[0, 0, 0, 1, 0, 2, 2, 2], [1, 2]], [0, 0, 0, 1, 0, 1, 1, 1, 0, 1]
    model = BayesianHMM(
        inference="collapsed", prior_update="sample", max_iter=40_000, burn_in=0, thin=1000, random_state=0
    )
    draws = model.fit(sequences, labels).history_["transition_prior_mean"][5:]
    counts, grid = reference.count_tables(sequences, labels, 2, 3, 1), np.linspace(0.005, 12, 1200)
    density = np.exp([reference.log_joint(counts, alpha, np.ones((2, 3))) - alpha for alpha in grid])
    quartiles = np.interp([0.25, 0.5, 0.75], density.cumsum() / density.sum(), grid)
    np.testing.assert_allclose([np.mean(draws < q) for q in quartiles], [0.25, 0.5, 0.75], atol=0.08)
