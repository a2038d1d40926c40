"""The Dirichlet-process samplers against the enumerated posteriors of tiny inputs."""

import math
from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.integrate import quad

from fastgibbs import HDP, InfiniteHMM, WordSegmenter
from fastgibbs._inference import dirichlet_process
from fastgibbs._inference.dirichlet_process import Sticks, break_sticks, sample_concentrations
from fastgibbs._kernels import segments
from fastgibbs._training.schedule import Step
from fastgibbs.sequences.infinite_hmm import sampler as hmm_beam
from fastgibbs.topics.hdp import sampler as hdp
from tests.misfit import misfit
from tests.reference import processes as reference

FIXED = {"prior_update": "fixed", "max_iter": 6, "random_state": 0}
COUNTS, DOCS, WORDS = np.array([[2, 1], [0, 1]]), (0, 0, 0, 1), (0, 0, 1, 1)
SEQUENCES = [[0, 0, 1], [1]]


def partition_misfit(model, X, posterior, n_samples=800, thin=2):
    return misfit(
        map(reference.in_order_of_use, model.fit(X).sample_posterior(X, n_samples, thin)), *posterior
    )


def hdp_misfit(**params):
    model = HDP(2, concentration=1.5, doc_concentration=2.0, topic_word_prior=0.3, **FIXED | params)
    return partition_misfit(model, COUNTS, reference.hdp_posterior(DOCS, WORDS, 1.5, 2.0, 0.3))


def test_hdp_samples_the_posterior_on_every_kernel(kernel):
    assert hdp_misfit(n_blocks=2 if kernel in ("few", "many-by-document") else 1) < 1


def beam_misfit(stickiness=0.0):
    model = InfiniteHMM(
        2, concentration=1.5, transition_concentration=2.0, stickiness=stickiness, emission_prior=0.3, **FIXED
    )
    posterior = reference.infinite_hmm_posterior(SEQUENCES, 1.5, 2.0, stickiness, 0.3)
    return partition_misfit(model, SEQUENCES, posterior)


@pytest.mark.parametrize(("stickiness", "open_weight"), [(0, 0.3), (3, hmm_beam.OPEN_WEIGHT)])
def test_the_beam_samples_the_posterior(stickiness, open_weight, monkeypatch):
    """So few tokens have heavy states, whose slices matter only under a higher bar."""
    monkeypatch.setattr(hmm_beam, "OPEN_WEIGHT", open_weight)
    assert beam_misfit(stickiness) < 1


@pytest.mark.parametrize("check", [hdp_misfit, beam_misfit])
def test_the_checks_fail_if_the_sticks_are_broken_too_coarsely(check, monkeypatch):
    monkeypatch.setattr(
        dirichlet_process, "break_sticks", lambda mass, c, least, key: break_sticks(mass, c, 0.25, key)
    )
    monkeypatch.setattr(hdp, "OPEN_SHARE", 0.01)
    assert check() > 1


def integrated(joint, *means, n_nodes=10):
    """Over exponential hyperpriors with those means, by Gauss-Laguerre quadrature."""
    nodes = zip(*np.polynomial.laguerre.laggauss(n_nodes), strict=True)
    return sum(
        math.prod(weight for _, weight in point) * joint(*np.multiply(means, [x for x, _ in point]))
        for point in product(nodes, repeat=len(means))
    )


def test_sampled_concentrations_give_the_posterior_with_them_integrated_out():
    """With one word, all components fit alike."""
    states, params = reference.partitions(4), {"concentration": 1.0, "max_iter": 6, "random_state": 0}
    weights = [integrated(partial(reference.franchise, DOCS, z), 1, 2, n_nodes=20) for z in states]
    model = HDP(2, doc_concentration=2.0, prior_update="sample", **params)
    assert partition_misfit(model, np.array([[3], [1]]), reference.normalized(states, weights), 400, 4) < 1
    weights = [integrated(partial(reference.franchise, (-1, *z[:-1]), z), 1, 2, 1.5) for z in states]
    model = InfiniteHMM(2, transition_concentration=2.0, stickiness=1.5, **params)
    assert partition_misfit(model, [[0] * 4], reference.normalized(states, weights), 400, 4) < 1


def test_a_concentration_has_the_posterior_mean_of_its_restaurants():
    customers, tables, draws = np.array([5, 0, 30]), np.array([7]), [np.ones(1)]
    for iteration in range(1500):
        draws.append(
            sample_concentrations(draws[-1], np.array([2.0]), tables, customers, Step(0, 0, iteration), "")
        )

    def moment(power):
        return quad(
            lambda x: (
                x ** (7 + power) * math.exp(-x / 2) / reference.rising(x, 5) / reference.rising(x, 30) * 1e33
            ),
            0,
            60,
        )[0]

    assert np.mean(draws) == pytest.approx(moment(1) / moment(0), rel=0.05)


def test_sticks_hold_every_atom_above_the_bar():
    """A process of mass 1 has, in the mean, the integral of c (1 - x)^(c - 1) / x of them."""
    sizes = [len(break_sticks(0.5, 3.0, 0.005, key)) for key in range(1000)]
    assert np.mean(sizes) == pytest.approx(quad(lambda x: 3 * (1 - x) ** 2 / x, 0.01, 1)[0], rel=0.03)


def test_sums_follow_components_through_deaths_births_and_moves():
    sticks, sums, step = Sticks.even(3, 1.0), {}, Step(0, 0, 1)

    def add(counts):
        sticks.redraw(np.array(counts), None, step)
        sticks.add_to(sums, {"table": (1, 0)})
        sums["table"] += counts

    add([1, 2, 3])
    add([1, 0, 3])
    add([1, 7, 3])
    assert (sums["table"].tolist(), sums["n_sweeps"].tolist()) == ([[3, 7, 9]], [3, 1, 3])
    add([0, 7, 3])
    sticks.move_to(4)
    add([7, 3, 0, 5])
    assert (sums["table"].tolist(), sums["ids"].tolist()) == ([[21, 15, 0, 5]], [3, 2, -1, 4])


TEXTS, LONGEST = ["abab", "ab", "ba"], 3
SEGMENTER = {
    "concentration": 2.0,
    "pair_concentration": 1.5,
    "stop_probability": 0.4,
    "max_word_length": LONGEST,
}
BASE = partial(reference.base_probability, texts=TEXTS, stop=0.4, longest=LONGEST)


def segmenter_misfit(order):
    """In order 2, TEXTS would keep "ab" or lose it for a hundred sweeps at a time, and the chi-square needs
    draws that are nearly independent. On these texts, eight sweeps make them so."""
    texts, weights = ["abab", "aa", "b"], {"concentration": 6.0, "pair_concentration": 4.0}
    base = partial(BASE, texts=texts)
    joint = (
        partial(reference.bigram_joint, base=base, **weights)
        if order == 2
        else partial(reference.unigram_joint, base=base, concentration=6.0)
    )
    model = WordSegmenter(order=order, **SEGMENTER | weights, **FIXED).fit(texts)
    return misfit(
        model.sample_posterior(texts, 1000, 8), *reference.segmentation_posterior(texts, joint, LONGEST)
    )


@pytest.mark.parametrize("block", [segments.BLOCK_LETTERS, 3], ids=["whole utterances", "parts"])
@pytest.mark.parametrize("order", [1, 2])
def test_the_segmenter_samples_the_posterior(order, block, monkeypatch):
    monkeypatch.setattr(segments, "BLOCK_LETTERS", block)
    assert segmenter_misfit(order) < 1


@pytest.mark.parametrize("order", [1, 2])
def test_the_check_fails_without_the_correction_for_words_within_a_block(order, monkeypatch):
    """At any temperature but 1 the kernel takes every proposal."""
    sweep = segments.sweep
    monkeypatch.setattr(segments, "sweep", lambda *a: sweep(*a[:6], 1 + 1e-9, *a[7:]))
    assert segmenter_misfit(order) > 1


def test_the_unigram_objective_is_the_log_joint():
    model = WordSegmenter(order=1, **SEGMENTER, **FIXED | {"burn_in": 5})
    joint = reference.unigram_joint(model.fit_predict(TEXTS), BASE, 2.0)
    assert model.history_["objective"][-1] == pytest.approx(math.log(joint))


@pytest.mark.parametrize("order", [1, 2])
def test_new_text_equals_brute_force(order):
    model = WordSegmenter(order=order, **SEGMENTER, **FIXED).fit(texts := [*TEXTS, "abba"] * 3)
    state, base = model._fit.shown.state, partial(BASE, texts=texts)
    letters = ["ab"[letter] for letter in state["lexicon_letters"]]
    names = ["".join(letters[a:b]) for a, b in pairwise([0, *state["lexicon_lengths"].cumsum()])] + [""]
    served = dict(zip(names, state["lexicon_served"].tolist(), strict=True))
    pairs = {(names[a], names[b]): n for a, b, n in state["lexicon_pairs"].tolist()}
    n_served, n_tokens = sum(served.values()), sum(model.lexicon_.values())
    assert sum(pairs.values()) == (n_tokens + len(texts) if order == 2 else 0)

    def chance(before, word):
        alone = (served.get(word, 0) + 2.0 * (base(word) if word else 1) / order) / (n_served + 2.0)
        if order == 2:
            followed = sum(n for (first, _), n in pairs.items() if first == before)
            return (pairs.get((before, word), 0) + 1.5 * alone) / (followed + 1.5)
        ends = (len(texts) + 1) / (n_tokens + 2)
        return alone * (1 - ends if before else 1) if word else ends

    for text in ("a", "ababbaab", "abcabba"):
        ends, ways = zip(*reference.cuts_of(text, LONGEST), strict=True)
        weights = np.array([math.prod(chance(*pair) for pair in pairwise(["", *way, ""])) for way in ways])
        assert model.score([text]) == pytest.approx(math.log(weights.sum()))
        assert weights[ways.index(model.predict([text])[0])] == pytest.approx(weights.max())
        np.testing.assert_allclose(model.transform([text])[0], (weights @ ends / weights.sum())[:-1])
