"""The sampler's draws against the enumerated posterior of tiny corpora."""

from functools import cache

import numpy as np
import pytest

from fastgibbs import LDA
from tests.misfit import misfit, on_every_set, tempered_samples
from tests.reference import lda as reference

# A repeated word, words shared between documents, and enough of both for three blocks.
COUNTS = np.array([[2, 1, 0], [0, 1, 1], [1, 0, 0]])
PRIORS = {
    "scalar": (0.7, 0.4),
    "by topic": (np.array([0.4, 1.1]), np.array([[0.3], [0.9]])),
    "matrix": (np.array([0.4, 1.1]), np.array([[0.3, 1.2, 0.5], [0.9, 0.2, 0.6]])),
}
N_SAMPLES, THIN = 6000, 2
MANY = ["many-by-word", "many-by-document"]


def fixed_prior_model(n_topics, alpha, beta, **params):
    params = {"max_iter": 20, "random_state": 0} | params
    return LDA(n_topics, doc_topic_prior=alpha, topic_word_prior=beta, prior_update="fixed", **params)


@cache
def posterior(priors):
    return reference.enumerate_posterior(COUNTS, 2, *PRIORS[priors])


@pytest.mark.parametrize(
    ("priors", "n_blocks"), [("scalar", 1), ("scalar", 2), ("by topic", 3), ("matrix", 1), ("matrix", 3)]
)
def test_samples_match_the_enumerated_posterior(kernel, priors, n_blocks):
    model = fixed_prior_model(2, *PRIORS[priors], n_blocks=n_blocks).fit(COUNTS)
    assert (
        misfit(on_every_set(lambda: model.sample_posterior(COUNTS, N_SAMPLES, THIN)), *posterior(priors)) < 1
    )


@pytest.mark.parametrize("kernel", MANY, indirect=True)
def test_a_repeated_word_is_drawn_rightly(kernel):
    """Its tokens share what the first gathered, and small priors make each one's own count matter."""
    counts = np.array([[4, 0], [0, 2]])
    model = fixed_prior_model(2, 0.6, 0.3, n_blocks=1).fit(counts)
    samples = list(model.sample_posterior(counts, N_SAMPLES, 5))
    assert misfit(samples, *reference.enumerate_posterior(counts, 2, 0.6, 0.3)) < 1


@pytest.mark.parametrize("bug", [None, "stale totals", "own count left in"])
def test_the_check_passes_the_reference_sampler_and_fails_its_planted_bugs(bug):
    rng, topics, samples = np.random.default_rng(0), np.zeros(COUNTS.sum(), np.int32), []
    for _ in range(N_SAMPLES * THIN):
        reference.sweep(COUNTS, topics, *PRIORS["matrix"], n_blocks=3, rng=rng, bug=bug)
        samples.append(topics.copy())
    assert (misfit(samples[::THIN], *posterior("matrix")) > 1) == bool(bug)


@pytest.mark.parametrize(
    ("n_topics", "among"),
    [
        (24, (2, 10, 23)),
        (40, (3, 19, 39)),
        (100, (0, 48, 99)),
        (250, (15, 143, 249)),
        (1000, (70, 86, 999)),
        (2500, (5, 2053, 2499)),
    ],
)
def test_every_part_of_a_wide_row_is_drawn_rightly(n_topics, among):
    """The kernel that the product chooses. A vanishing prior rules out all but three topics, two of which
    share a lane."""
    counts = np.array([[2, 1], [0, 1]])
    alpha = np.full(n_topics, 1e-14)
    alpha[list(among)] = 0.4, 1.1, 0.7
    beta = np.random.default_rng(0).uniform(0.2, 1.2, (n_topics, 2))
    model = fixed_prior_model(n_topics, alpha, beta, n_blocks=2 if n_topics <= 250 else 1, max_iter=200)
    samples = on_every_set(lambda: model.fit(counts).sample_posterior(counts, N_SAMPLES, THIN))
    # A draw has 24 bits, so about one in ten million lands just on the edge of a vanishing weight.
    usual = [sample for sample in samples if set(sample) <= set(among)]
    assert len(usual) >= len(samples) - 1
    assert misfit(usual, *reference.enumerate_posterior(counts, n_topics, alpha, beta, among=among)) < 1


@pytest.mark.parametrize("n_blocks", [1, 3])
def test_a_long_document_is_drawn_rightly(kernel, n_blocks):
    """With one word in each block the likelihood is flat in how a word's tokens
    divide, given vast word priors, so the document's counts are Dirichlet-multinomial."""
    counts, alpha = np.array([[30, 12, 8]]), np.array([2.0, 5.0, 3.0])
    model = fixed_prior_model(3, alpha, 1e9, n_blocks=n_blocks).fit(counts)
    shares = np.array([np.bincount(z, minlength=3) / 50 for z in model.sample_posterior(counts, 1500, 8)])
    mean = alpha / 10
    np.testing.assert_allclose(shares.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(shares.var(axis=0), mean * (1 - mean) * 60 / (50 * 11), rtol=0.2)


@pytest.mark.parametrize("kernel", MANY, indirect=True)
@pytest.mark.parametrize("n_topics", [70, 400, 1300])
def test_a_sparse_row_of_many_lines_is_drawn_rightly(kernel, n_topics):
    """The prior of a token's own row is small, so that its entries make most draws."""
    if kernel == "many-by-word":
        priors, n_words = (np.linspace(0.2, 3, n_topics), 1e9), 1
    else:
        priors, n_words = (np.linspace(6e8, 1e9, n_topics), 2.0), 5000
    counts = np.pad([[3 * n_topics]], ((0, 0), (0, n_words - 1)))
    model = fixed_prior_model(n_topics, *priors, n_blocks=1, max_iter=50).fit(counts)
    sizes = np.array([np.bincount(z, minlength=n_topics) for z in model.sample_posterior(counts, 500, 6)])
    expected = reference.one_row_moments(counts.sum(), *priors, n_words)
    for part in np.array_split(np.arange(n_topics), 5):
        np.testing.assert_allclose(
            sizes.mean(axis=0)[part].sum(), expected[0][part].sum(), rtol=0.03, atol=0.6
        )
        np.testing.assert_allclose(sizes.var(axis=0)[part].sum(), expected[1][part].sum(), rtol=0.15)


@pytest.mark.parametrize("length", [65_535, 72_900, 300_000])
def test_counts_past_sixteen_bits_are_drawn_rightly(kernel, length):
    """At 72,900 tokens, a count goes back and forth over 65,535."""
    alpha = np.full(130, 1e-14)
    alpha[[3, 70]] = 9e5, 1e5
    model = fixed_prior_model(130, alpha, 1e9, max_iter=12, burn_in=11, n_blocks=1).fit(np.array([[length]]))
    sizes = np.bincount(model.assignments_, minlength=130)
    assert sizes[3] / length == pytest.approx(0.9, abs=0.01)
    np.testing.assert_allclose(model.doc_topic_[0], (sizes + alpha) / (length + 1e6))
    np.testing.assert_allclose(model.components_[:, 0] - 1e9, sizes, atol=1e-3)


def test_counts_too_large_to_hold_as_floats_are_drawn_rightly():
    """The only word is certain in every topic, provided that its count and the topic's total stay equal."""
    length = 2**23 + 2**21
    model = fixed_prior_model(
        2, np.array([9e12, 1e12]), 0.01, max_iter=2, burn_in=1, n_blocks=1, init="random"
    )
    sizes = np.bincount(model.fit(np.array([[length]])).assignments_)
    assert sizes[0] / length == pytest.approx(0.9, abs=5e-4)
    np.testing.assert_allclose(model.components_[:, 0], sizes + 0.01, rtol=1e-12)


@pytest.mark.parametrize("kernel", MANY, indirect=True)
def test_a_bound_keeps_its_small_terms_when_its_large_one_is_taken_out(kernel):
    """A token's own count is a billion times the prior, which is all that is left without it."""
    priors = (1.0, [1e-9, 1e6]) if kernel == "many-by-word" else (1e-9, 1.0)
    model = fixed_prior_model(130, *priors, n_blocks=1).fit(counts := np.array([[1, 0]]))
    topics = np.concatenate(list(model.sample_posterior(counts, 1000)))
    assert np.mean(topics[1:] // 64 == topics[:-1] // 64) == pytest.approx(0.485, abs=0.06)


@pytest.mark.parametrize("temperature", [0.7, 2.0])
def test_a_temperature_raises_the_posterior_to_a_power(temperature):
    model = fixed_prior_model(2, *PRIORS["matrix"], temperature=temperature, n_blocks=1).fit(COUNTS)
    samples = on_every_set(lambda: tempered_samples(model, COUNTS, 2000, 5))
    tempered = reference.enumerate_posterior(COUNTS, 2, *PRIORS["matrix"], temperature=temperature)
    assert misfit(samples, *tempered) < 1
    assert misfit(samples, *posterior("matrix")) > 1


@pytest.mark.parametrize("n_blocks", [1, 2])
def test_cooling_finds_the_most_probable_assignment(n_blocks):
    model = fixed_prior_model(
        2, *PRIORS["matrix"], temperature=(2, 0.02), max_iter=1000, n_init=4, n_blocks=n_blocks
    ).fit(COUNTS)
    states, probabilities = posterior("matrix")
    np.testing.assert_array_equal(model.assignments_, states[probabilities.argmax()])


def test_samples_after_cooling_are_at_temperature_one():
    model = fixed_prior_model(2, *PRIORS["matrix"], temperature=(2, 0.02), inflate_priors=True).fit(COUNTS)
    assert misfit(model.sample_posterior(COUNTS, N_SAMPLES, THIN), *posterior("matrix")) < 1


@pytest.mark.parametrize("kernel", ["few", "many-by-word"], indirect=True)
def test_estimates_are_posterior_means(kernel):
    states, probabilities = posterior("matrix")
    means = [reference.posterior_means(COUNTS, state, 2, *PRIORS["matrix"]) for state in states]
    doc_topic, topic_word = (np.average(tables, 0, probabilities) for tables in zip(*means, strict=True))
    model = fixed_prior_model(2, *PRIORS["matrix"], n_blocks=2, max_iter=8000, burn_in=100, thin=1).fit(
        COUNTS
    )
    np.testing.assert_allclose(model.doc_topic_, doc_topic, atol=0.02)
    np.testing.assert_allclose(model.topic_word_, topic_word, atol=0.01)


def test_uncollapsed_samples_match_the_enumerated_posterior():
    model = fixed_prior_model(2, *PRIORS["matrix"], inference="uncollapsed").fit(COUNTS)
    samples = list(model.sample_posterior(COUNTS, 2000, 6))
    assert misfit(samples, *posterior("matrix")) < 1 < misfit(samples, *posterior("scalar"))


def test_every_part_of_a_wide_row_is_drawn_rightly_when_uncollapsed():
    counts, alpha, among = np.array([[2, 1], [0, 1]]), np.full(150, 1e-14), (3, 19, 149)
    alpha[list(among)] = 0.9, 2.1, 1.4
    beta = np.random.default_rng(0).uniform(0.5, 2, (150, 2))
    model = fixed_prior_model(150, alpha, beta, inference="uncollapsed", max_iter=300).fit(counts)
    samples = on_every_set(lambda: model.sample_posterior(counts, 1500, 4))
    assert misfit(samples, *reference.enumerate_posterior(counts, 150, alpha, beta, among=among)) < 1
