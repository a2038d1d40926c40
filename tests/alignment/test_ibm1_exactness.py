"""IBM Model 1's samplers against the enumerated posterior, and its optimisers against dense references."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from fastgibbs import IBM1
from tests.cases import dense_table, small_pairs
from tests.misfit import misfit
from tests.reference import ibm1 as reference

# Words repeat within and between pairs, some never meet, and there are target words for three blocks.
TINY = [(["a", "b"], ["x", "y", "x"]), (["a"], ["z", "y"]), (["c"], ["z"])]
NUMBERED, SHAPE = reference.numbered(TINY)
MATRIX = np.random.default_rng(0).uniform(0.1, 1.2, SHAPE)
HAVE_MET = reference.expected_counts(NUMBERED, np.ones(SHAPE)) > 0
DIAGONAL = {"tension": 1.5, "null_probability": 0.3, "null_weight": 2}

# The model's parameters, then the reference's prior and positions.
MODELS = {
    "sparse": ({"translation_prior": 0.2}, np.full(SHAPE, 0.2), {}),
    "matrix, diagonal": (
        {"translation_prior": MATRIX, "diagonal": True, "learn_tension": False, **DIAGONAL},
        MATRIX,
        DIAGONAL,
    ),
    "met only": ({"translation_prior": 0.4, "smooth_unmet": False}, 0.4 * HAVE_MET, {}),
}
SAMPLERS = [
    ("sparse", "collapsed", 1),
    ("sparse", "collapsed", 3),
    ("matrix, diagonal", "collapsed", 2),
    ("met only", "collapsed", 3),
    ("matrix, diagonal", "uncollapsed", 1),
    ("met only", "uncollapsed", 1),
]
N_SAMPLES, THIN = 4000, 4


@cache
def posterior(name):
    _, prior, positions = MODELS[name]
    return reference.enumerate_posterior(NUMBERED, prior, **positions)


def samples(n_samples=N_SAMPLES, **params):
    return IBM1(max_iter=20, random_state=0, **params).fit(TINY).sample_posterior(TINY, n_samples, THIN)


@pytest.mark.parametrize(("name", "inference", "n_blocks"), SAMPLERS)
def test_samples_match_the_enumerated_posterior(name, inference, n_blocks):
    assert misfit(samples(inference=inference, n_blocks=n_blocks, **MODELS[name][0]), *posterior(name)) < 1


@pytest.mark.parametrize("n_blocks", [1, 2])
def test_each_target_word_sees_the_totals_that_the_last_one_left(n_blocks):
    """No target word repeats, so the tokens interact through the source words' totals alone."""
    pairs = [(["a"], ["w", "x"]), (["a"], ["y", "z"])]
    numbered, shape = reference.numbered(pairs)
    model = IBM1(translation_prior=0.05, n_blocks=n_blocks, max_iter=20, random_state=0).fit(pairs)
    exact = reference.enumerate_posterior(numbered, np.full(shape, 0.05))
    assert misfit(model.sample_posterior(pairs, N_SAMPLES, THIN), *exact) < 1


def test_the_check_fails_a_sampler_that_forgets_the_words_that_never_meet():
    assert misfit(samples(translation_prior=0.2, smooth_unmet=False, n_blocks=3), *posterior("sparse")) > 1


def test_a_sampled_prior_is_integrated_out():
    """The hyperprior makes the prior's sum over the three target words Exponential(1)."""
    states, values = reference.all_links(NUMBERED), np.geomspace(1e-4, 10, 40)
    logs = [
        [reference.log_joint(NUMBERED, links, np.full(SHAPE, v)) - 3 * v + np.log(v) for v in values]
        for links in states
    ]
    weights = np.exp(logsumexp(logs, axis=1))
    model = IBM1(translation_prior=0.3, prior_update="sample", n_blocks=2, max_iter=20, random_state=0).fit(
        TINY
    )
    assert misfit(model.sample_posterior(TINY, 2000, 10), states, weights / weights.sum()) < 1


@pytest.mark.parametrize("positions", [{}, {"null_weight": 3}, DIAGONAL], ids=str)
@pytest.mark.parametrize(
    ("inference", "prior"),
    [("em", 0), ("em", 0.05), ("em", "matrix"), ("variational", 0.05), ("variational", "column")],
)
def test_the_table_posteriors_and_scores_equal_the_reference(inference, prior, positions):
    pairs, shape = reference.numbered(small_pairs())
    rng = np.random.default_rng(0)
    prior = {"matrix": rng.uniform(0.01, 1, shape), "column": rng.uniform(0.01, 1, (shape[0], 1))}.get(
        prior, prior
    )
    model = IBM1(
        inference=inference, translation_prior=prior, diagonal="tension" in positions, learn_tension=False,
        max_iter=4, tol=0, **positions,
    ).fit(small_pairs())  # fmt: skip
    update = reference.normalize if inference == "em" else reference.mean_field
    table = reference.train(pairs, np.ones(shape), prior, 4, update, **positions)
    have_met = reference.expected_counts(pairs, np.ones(shape)) > 0
    np.testing.assert_allclose(dense_table(model), table * have_met, rtol=1e-10)

    # Mismatched sides hold words that never met.
    new = [(small_pairs()[n][0], small_pairs()[n + 1][1]) for n in range(10)]
    numbered, table = [(pairs[n][0], pairs[n + 1][1]) for n in range(10)], np.maximum(table, 1e-12)
    np.testing.assert_allclose(
        model.score_samples(new), reference.log_likelihoods(numbered, table, **positions)
    )
    for posteriors, links, pair in zip(model.transform(new), model.predict(new), numbered, strict=True):
        joint = reference.joint(pair, table, **positions)
        np.testing.assert_allclose(posteriors, (joint / joint.sum(axis=0))[:-1])
        assert links == sorted(
            (i, j) for j, i in enumerate(joint.round(14).argmax(axis=0)) if i < len(joint) - 1
        )


def test_a_temperature_flattens_the_posterior():
    pairs, shape = reference.numbered(small_pairs())
    model = IBM1(inference="em", temperature=2, max_iter=3, tol=0).fit(small_pairs())
    np.testing.assert_allclose(dense_table(model), reference.train(pairs, np.ones(shape), 0, 3, power=0.5))


def test_the_start_from_association_is_moores():
    pairs, shape = reference.numbered(small_pairs())
    start = reference.association(pairs, shape)
    start[:-1] += 1e-3 / shape[1]
    model = IBM1(inference="em", init="association", max_iter=1).fit(small_pairs())
    np.testing.assert_allclose(dense_table(model), reference.train(pairs, start, 0, 1), rtol=1e-7)


def test_the_tension_maximises_the_expected_log_probability_of_the_positions():
    pairs, shape = reference.numbered(small_pairs())
    table = reference.train(pairs, np.ones(shape), 0, 1, tension=1, null_probability=0.08)
    first, second = (
        IBM1(inference="em", diagonal=True, tension=1, max_iter=2).fit(small_pairs()).history_["tension"]
    )
    joints = [reference.joint(pair, table, tension=first, null_probability=0.08) for pair in pairs]

    def cost(tension):
        return -sum(
            (
                joint
                / joint.sum(axis=0)
                * np.log(reference.position_prior(len(joint) - 1, joint.shape[1], tension))
            ).sum()
            for joint in joints
        )

    assert first == pytest.approx(1, abs=1e-3)  # a uniform table says nothing new
    assert second == pytest.approx(minimize_scalar(cost, bounds=(0.1, 14)).x, abs=1e-3)
    assert second > 1.1


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"inference": "em"},
        {"inference": "em", "translation_prior": 0.1},
        {"inference": "viterbi"},
        {"inference": "variational"},
        {"inference": "variational", "prior_update": "optimize", "smooth_unmet": False},
    ],
    ids=str,
)
def test_the_objective_never_falls(params, diagonal):
    objective = IBM1(max_iter=30, tol=0, diagonal=diagonal, **params).fit(small_pairs()).history_["objective"]
    assert np.diff(objective).min() > -1e-7
    assert objective[-1] > objective[0] or params["inference"] == "viterbi"  # whose first links can be final
