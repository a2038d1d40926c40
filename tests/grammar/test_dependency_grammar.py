"""The split-head chart and the dependency model against the list of all projective trees."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import comb, softmax

from fastgibbs import DependencyGrammar
from fastgibbs._inference.head_chart import HeadChart, HeadWeights, Tokens
from fastgibbs._training.workers import Workers
from fastgibbs.grammar.dependency import logistic_normal
from fastgibbs.metrics import attachment_accuracy
from fastgibbs.readers import read_dependencies
from tests.misfit import misfit
from tests.reference import trees as reference

SENTENCES = [list(text) for text in ("a", "cb", "abc", "bbca", "cabac")]


def random_model(**params):
    model, rng = DependencyGrammar(max_iter=1, **params).fit(SENTENCES), np.random.default_rng(0)
    model.root_, model.dependent_ = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(4), (4, 2))
    model.stop_ = rng.uniform(0.1, 0.9, (4, 2, 2))
    return model


def listed(model, words):
    trees, symbols = reference.projective_trees(len(words)), list(map(model.symbols_.index, words))
    return np.array(trees), np.array([reference.valence_weight(heads, symbols, model) for heads in trees])


def test_sums_posteriors_and_both_decodings_equal_those_of_the_list(instruction_set):
    model = random_model()
    for words, score, table in zip(
        SENTENCES, model.score_samples(SENTENCES), model.transform(SENTENCES), strict=True
    ):
        (trees, weights), n = listed(model, words), len(words)
        assert score == pytest.approx(np.log(weights.sum()), rel=1e-12)
        np.testing.assert_allclose(
            table, np.einsum("t,twh->wh", weights / weights.sum(), np.eye(n + 1)[trees]), atol=1e-12
        )
        assert model.predict([words], decoding="viterbi") == [trees[weights.argmax()].tolist()]
        assert model.predict([words]) == [trees[table[range(n), trees].sum(axis=1).argmax()].tolist()]


def test_a_pass_of_em_counts_as_the_list_does(instruction_set):
    """A warm start counts under the tables that are set, and its first pass counts again."""
    model, expected = random_model(inference="em", rule_prior=0), random_model()
    for _ in range(2):
        counts = Counter()
        for words in SENTENCES:
            trees, weights = listed(expected, words)
            for heads, weight in zip(trees.tolist(), weights / weights.sum(), strict=True):
                for event in reference.valence_events(heads, list(map(model.symbols_.index, words))):
                    counts[event] += weight
        tables = {"root": np.zeros(4), "dependent": np.zeros((4, 2, 4)), "stop": np.zeros((4, 2, 2, 2))}
        for (name, *cell), count in counts.items():
            tables[name][tuple(map(int, cell))] = count
        expected.root_, expected.dependent_, decisions = (
            softmax(np.log(own + 1e-300), axis=-1) for own in tables.values()
        )
        expected.stop_ = decisions[..., 1]
    model.set_params(warm_start=True).fit(SENTENCES)
    for name in ("root_", "dependent_", "stop_"):
        np.testing.assert_allclose(getattr(model, name), getattr(expected, name), atol=1e-12)


def test_draws_follow_the_weights():
    trees, weights = listed(model := random_model(), SENTENCES[3])
    draws = np.int32(model.sample_trees([SENTENCES[3]] * 20_000, random_state=0))
    assert (
        misfit(draws, trees, weights / weights.sum())
        < 1
        < misfit(draws, trees, weights**1.2 / (weights**1.2).sum())
    )


@pytest.mark.parametrize("decision", [1.0, 0.5, 1e-3])
def test_a_long_sentence_neither_underflows_nor_overflows(decision, instruction_set):
    """All C(3n - 2, n - 1) / n trees have n arcs and 3n - 1 decisions."""
    n = 300
    alike = np.zeros(n, np.int32)
    weights = HeadWeights(np.full((1, 1), 1e-4), np.full((1, 2, 1), 1e-4), np.full((1, 8), decision))
    chart = HeadChart(weights, Tokens(alike, alike, np.array([0, n]), n), Workers(1))
    posteriors, (log_weight,) = chart.posteriors()
    log_trees = np.log(float(comb(3 * n - 2, n - 1, exact=True) // n))
    assert log_weight == pytest.approx(
        log_trees + n * np.log(1e-4) + (3 * n - 1) * np.log(decision), rel=1e-12
    )
    np.testing.assert_allclose(posteriors.reshape(n, n + 1).sum(axis=1), 1)
    assert np.count_nonzero(chart.trees()[0] == 0) == 1


@pytest.mark.parametrize("inference", ["em", "variational", "logistic_normal"])
def test_the_objective_never_falls(inference, monkeypatch):
    monkeypatch.setattr(logistic_normal, "CELLS_AT_A_TIME", 100)
    objective = (
        DependencyGrammar(inference=inference, leaves=["c"], max_iter=15, tol=0)
        .fit(SENTENCES * 4)
        .history_["objective"]
    )
    assert np.diff(objective).min() > -1e-9
    assert objective[-1] > objective[0] + 1


def test_the_logistic_normals_bound_is_just_below_the_evidence():
    """One sentence's evidence under the first normals, by drawing the multinomials."""
    X, rng = [list("ab")], np.random.default_rng(0)
    model = DependencyGrammar(inference="logistic_normal", max_iter=1, warm_start=True).fit(X)
    state, drawn = model._fit.shown.state, {}
    log_prior = 0
    for name in ("root", "dependent", "decision"):
        means, covariances = state[f"{name}_means"], state[f"{name}_covariances"]
        noise = np.einsum(
            "omij,omjd->omid", np.linalg.cholesky(covariances), rng.normal(size=(*means.shape, 20_000))
        )
        drawn[name], variances = softmax(means[..., None] + noise, axis=2), np.linalg.eigvalsh(covariances)
        log_prior -= (np.log(variances) + 1 / variances).sum() / 2
    bound = model.set_params(max_iter=2).fit(X).history_["objective"][-1] - log_prior

    class Draws:
        root_, dependent_ = drawn["root"][0, 0], drawn["dependent"][:, ::-1]
        stop_ = drawn["decision"].reshape(3, 2, 2, 2, -1)[:, ::-1, :, 0]

    evidence = np.log(
        np.mean(
            sum(reference.valence_weight(heads, [1, 2], Draws) for heads in reference.projective_trees(2))
        )
    )
    assert evidence - 2.5 < bound < evidence


def test_leaves_take_no_dependents_unless_they_are_alone():
    X = [["DET", "NOUN", "VERB"], ["NOUN", "VERB", "ADP", "DET", "NOUN", "PUNCT"], ["DET", "ADP"]] * 3
    model = DependencyGrammar().fit(X)
    assert model.leaves_ == ["ADP", "DET", "PUNCT"]
    *found, alone = model.predict(X[:3])
    assert {words[head - 1] for words, heads in zip(X, found, strict=False) for head in heads if head} <= {
        "NOUN",
        "VERB",
    }
    assert sorted(alone) in ([0, 1], [0, 2])
    assert (
        DependencyGrammar().fit([*X, ["the"]]).leaves_ == DependencyGrammar(leaves=None).fit(X).leaves_ == []
    )
    with pytest.warns(UserWarning, match="None of the leaves"):
        DependencyGrammar(leaves=["DT"]).fit(X)
    with pytest.raises(ValueError, match="leaves must be a list"):
        DependencyGrammar(leaves="DET").fit(X)


def test_rare_words_are_one_symbol_and_long_sentences_are_flat():
    with pytest.warns(
        UserWarning, match="1 of 5 sentences has more words than max_length=4. Each is left out"
    ):
        model = DependencyGrammar(max_symbols=2, max_length=4).fit(SENTENCES)
    assert model.symbols_ == ["<unk>", "a", "b"]
    assert model.score([["c", "a"]]) == model.score([["never", "a"]])
    with pytest.warns(UserWarning, match="gets a flat tree"):
        assert model.predict([[], ["a"] * 100_000]) == [[], [0] + [1] * 99_999]


def test_it_beats_the_next_word_on_real_tags(data_folder):
    _, tags, heads = read_dependencies(f"{data_folder}/trees/wsj.train.conllu.gz")
    tags, heads = ([own for own in side if len(own) <= 10] for side in (tags, heads))
    assert attachment_accuracy(heads, DependencyGrammar().fit_predict(tags)) > 0.44
