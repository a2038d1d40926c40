from itertools import product

import numpy as np
import pytest

from fastgibbs import PairMatcher
from fastgibbs._estimator.inference import Job
from fastgibbs._kernels.matching import N_CLASSES, N_WEIGHTS, Matcher
from fastgibbs._training.workers import Workers
from fastgibbs.meaning.matching.model import N_ALL, MatcherDescent
from fastgibbs.meaning.matching.pairs import Pairs, read_pairs

PAIR = ["Who", "walked", "walls", "3"], ["walker", "walked", "Ann", "3", "walked"]


@pytest.mark.parametrize("heads", [None, ([2, 0, 2, 3], [2, 0, 4, 5, 2]), ([0, 0, 1, 1], [5, 5, 5, 5, 0])])
def test_the_sums_over_alignments_equal_brute_force(heads):
    pairs = Pairs.of(read_pairs([PAIR]), heads and [heads], ["who"], np.array([0.5]))
    factors = np.random.default_rng(0).lognormal(size=(2, N_WEIGHTS))
    kernel = Matcher(pairs.tokens, pairs.offsets, factors)
    for way, (own, other) in enumerate([np.split(pairs.tokens, [4]), np.split(pairs.tokens, [4])[::-1]]):
        m, of_relations, parents = len(other), factors[way, -5:], [*other[:, 5], -1, -1]

        def of_link(token, j, way=way, m=m, other=other):
            if j == m:
                return factors[way, -5 - N_CLASSES + token[3]]
            if same := [n for n in range(3) if token[n] == other[j, n]]:
                return factors[way, same[0] * N_CLASSES + token[3]]
            return factors[way, (3 + token[4]) * N_CLASSES + other[j, 3]] / m

        posteriors = np.zeros((len(own), m + 1))
        for links in product(range(m + 1), repeat=len(own)):
            weight = np.prod([of_link(token, j) for token, j in zip(own, links, strict=True)])
            for j, above in (
                (j, links[token[5]]) for token, j in zip(own, links, strict=True) if token[5] >= 0
            ):
                relations = [
                    parents[j] == above,
                    parents[parents[j]] == above,
                    parents[above] == j,
                    j == above < m,
                    j == above == m,
                ]
                weight *= of_relations[relations].prod()
            posteriors[range(len(own)), links] += weight
        kernel.run(0, 1, np.eye(2)[[way]], logits := np.zeros(1))
        assert logits[0] == pytest.approx(np.log(posteriors[0].sum()))
        np.testing.assert_allclose(kernel.posteriors(0, way), posteriors / posteriors[0].sum())


def test_the_gradient_equals_finite_differences():
    X, rng = [PAIR, PAIR[::-1], (PAIR[0], []), (PAIR[1], PAIR[1])], np.random.default_rng(0)
    method = MatcherDescent(Job(*PairMatcher()._read_training(X, [0, 1, 0, 1], Workers(1)), None, Workers(1)))
    weights = rng.normal(size=N_ALL) / 2
    for direction in 1e-6 * rng.normal(size=(5, N_ALL)):
        change = (method.loss(weights + direction)[0] - method.loss(weights - direction)[0]) / 2
        assert change == pytest.approx(method.loss(weights)[1] @ direction, rel=1e-4)


def questions(n_pairs, seed):
    """Every answer has the question's words, and a number or a name. Only the right one of those answers
    it."""
    rng, X, y = np.random.default_rng(seed), [], []
    for asks, gives, *words in rng.integers([2, 2, 900, 900], size=(n_pairs, 4)).tolist():
        shared = ["".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{word:03}") for word in words]
        X.append(([["when", "who"][asks], *shared], [*shared, [str(words[0]), "Z" + shared[0][::-1]][gives]]))
        y.append(int(asks == gives))
    return X, y


def test_the_alignment_learns_what_overlaps_cannot_and_is_shown():
    model, bare = (
        PairMatcher(use_alignment=own, l2_penalty=0.05).fit(*questions(600, 0)) for own in (True, False)
    )
    X, y = questions(300, 1)
    assert model.score(X, y) > 0.95 > 0.65 > bare.score(X, y)
    assert (np.diff(model.history_["objective"]) >= 0).all()
    np.testing.assert_allclose(np.exp(model.score_samples(X, y)), model.predict_proba(X)[range(300), y])
    assert model.transform(X[y.index(1) :][:1])[0].argmax(axis=1).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("heads", "message"),
    [
        (([2, 3, 1, 0], [0] * 5), "pair 1 go round in a circle"),
        (([1, 0, 0, 0], [0] * 5), "circle"),
        (([5, 0, 0, 0], [0] * 5), "for pair 1"),
        (([0], [0]), "for pair 1"),
    ],
)
def test_wrong_heads_are_named(heads, message):
    with pytest.raises(ValueError, match=message):
        PairMatcher().fit([PAIR] * 2, [0, 1], heads=[([0] * 4, [0] * 5), heads])


def test_other_wrong_input_is_named():
    with pytest.raises(ValueError, match="fitted with heads"):
        PairMatcher().fit([PAIR] * 2, [0, 1], heads=[([0] * 4, [0] * 5)] * 2).predict([PAIR])
    for X, y, message in [
        ([PAIR] * 2, [0, 2], "0 or 1"),
        ([PAIR] * 2, [1, 1], "both"),
        ([PAIR, (["a"] * 2001, [])], [0, 1], "Pair 1 .* limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            PairMatcher().fit(X, y)
