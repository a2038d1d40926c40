"""The chart and the PCFG against the list of all trees."""

import re
from collections import Counter
from itertools import product

import nltk
import numpy as np
import pytest
from scipy.special import comb, softmax

from fastgibbs import PCFG
from fastgibbs._inference import rules as layouts
from fastgibbs._trees.tree import Tree
from fastgibbs.metrics import bracketing_accuracy
from tests.misfit import misfit
from tests.planted_trees import planted_grammar, planted_treebank
from tests.reference import trees as reference

A, B = ("a",), ("b",)
MIXED = [
    ("S", ("S", "X")), ("S", ("X", "Y", "X")), ("S", ("Y",)), ("S", (A,)), ("S", ("X", B, "S", "X")),
    ("X", ("X", "X")), ("X", (A,)), ("X", (B,)), ("X", (A, B)), ("Y", ("X",)), ("Y", (B, "Y")), ("Y", (A,)),
]  # fmt: skip
DENSE = [(parent, children) for parent in "SX" for children in [*product("SX", repeat=2), (A,), (B,)]]
SENTENCES = [list(text) for text in ("a", "ba", "aba", "abaa", "bbaab")]


def random_grammar(rules, seed=0):
    """Its text, and its probabilities by rule."""
    weights = dict(zip(rules, np.random.default_rng(seed).uniform(0.1, 1, len(rules)), strict=True))
    shares = {
        rule: weight / sum(weights[other] for other in rules if other[0] == rule[0])
        for rule, weight in weights.items()
    }
    return "\n".join(f"{name_of(rule)} [{share}]" for rule, share in shares.items()), shares


def name_of(rule):
    return (
        f"{rule[0]} -> {' '.join(child if isinstance(child, str) else repr(child[0]) for child in rule[1])}"
    )


def probabilities_of(model):
    return {rule: float(share) for rule, share in re.findall(r"(.*) \[(.*)\]", model.to_string())}


def listed(rules, shares, words, bracket=None):
    trees = reference.derivations(rules, "S", words)
    if bracket:
        start, end = bracket
        trees = [
            t
            for t in trees
            if not any(i < start < j < end or start < i < end < j for i, j in reference.spans_of(t)[0])
        ]
    return trees, np.array([reference.weight_of(tree, shares) for tree in trees])


@pytest.fixture(params=["mixed", "sparse", "dense"])
def rules(request, monkeypatch):
    monkeypatch.setattr(layouts, "MOST_PADDING", 100 if request.param == "dense" else 0)
    return MIXED if request.param == "mixed" else DENSE


def test_sums_posteriors_and_best_trees_equal_those_of_the_list(rules, instruction_set):
    text, shares = random_grammar(rules)
    model = PCFG.from_string(text)
    answers = model.score_samples(SENTENCES), model.transform(SENTENCES), model.predict(SENTENCES)
    for words, score, spans, best in zip(SENTENCES, *answers, strict=True):
        trees, weights = listed(rules, shares, words)
        expected = np.zeros(spans.shape)
        for tree, weight in zip(trees, weights, strict=True):
            expected[tuple(np.transpose([*reference.spans_of(tree)[0]]))] += weight / weights.sum()
        assert score == pytest.approx(np.log(weights.sum()), rel=1e-12)
        np.testing.assert_allclose(spans, expected, atol=1e-12)
        assert dict(zip(map(reference.written, trees), weights, strict=True))[best] == pytest.approx(
            weights.max()
        )


def test_a_pass_of_em_counts_as_the_list_does(rules, instruction_set):
    (text, shares), counts = random_grammar(rules, 1), Counter()
    for words in SENTENCES:
        trees, weights = listed(rules, shares, words)
        for tree, weight in zip(trees, weights / weights.sum(), strict=True):
            for rule in reference.rules_of(tree):
                counts[rule] += weight
    expected = {
        name_of(rule): counts[rule] / sum(counts[other] for other in rules if other[0] == rule[0])
        for rule in rules
    }
    assert probabilities_of(PCFG(grammar=text, max_iter=1, rule_prior=0).fit(SENTENCES)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "given", ["b (b a a) b", "(S b (X b a a) b)", "(TOP (A b) (B (C x) (C y) (C z)) (A b))", [(1, 4)]]
)
def test_a_bracket_rules_out_the_trees_that_cross_it(given):
    text, shares = random_grammar(DENSE)
    model, words = PCFG.from_string(text), SENTENCES[-1]
    trees, weights = listed(DENSE, shares, words, (1, 4))
    assert model.score([words], [given]) == pytest.approx(np.log(weights.sum()))
    bound, free = model.predict([words, words], [given, None])
    assert weights[[*map(reference.written, trees)].index(bound)] == pytest.approx(weights.max())
    assert [free] == model.predict([words])
    assert model.transform([words], [given])[0][1, 4] == pytest.approx(1)


def test_marginal_decoding_has_the_most_expected_brackets():
    (text, shares), words = random_grammar(DENSE, 2), SENTENCES[-1]
    (spans,) = (model := PCFG.from_string(text)).transform([words])
    (found,) = model.predict([words], decoding="marginal")
    best = max(
        sum(spans[span] for span in reference.spans_of(tree)[0]) for tree in listed(DENSE, shares, words)[0]
    )
    assert sum(spans[i, j] for _, i, j in Tree.read(found).brackets) == pytest.approx(best)


def numbered_misfit(samples, states, probabilities):
    numbers = {state: number for number, state in enumerate(states)}
    return misfit(
        np.int32([[numbers[one]] for one in samples]), np.arange(len(states))[:, None], probabilities
    )


def test_draws_follow_the_weights(rules):
    (text, shares), words = random_grammar(rules), list("aba")
    trees, weights = listed(rules, shares, words)
    draws = PCFG.from_string(text).sample_trees([words] * 20_000, random_state=0)
    states = [*map(reference.written, trees)]
    assert numbered_misfit(draws, states, weights / weights.sum()) < 1
    assert numbered_misfit(draws, states, weights**1.2 / (weights**1.2).sum()) > 1


def test_the_sampler_follows_the_enumerated_posterior():
    rules = [("S", ("S", "S")), ("S", ("X", "S")), ("S", (A,)), ("S", ("X",)), ("X", (A,)), ("X", (B,))]
    X = [["a", "b"], ["a"]]
    states = list(product(*(reference.derivations(rules, "S", words) for words in X)))
    model = PCFG(
        grammar=random_grammar(rules)[0], inference="uncollapsed", rule_prior=0.7, max_iter=20, random_state=0
    )
    draws = list(map(tuple, model.fit(X).sample_posterior(X, 2000, 2)))
    names = [tuple(map(reference.written, s)) for s in states]
    for prior, is_right in ((0.7, True), (3.0, False)):
        assert (
            numbered_misfit(draws, names, softmax([reference.log_marginal(s, rules, prior) for s in states]))
            < 1
        ) == is_right


def test_a_loop_of_unary_rules_is_summed_and_counted():
    """With u = p(S -> X) p(X -> S), a tree goes round u / (1 - u) times on average."""
    text = "S -> X [0.4] | 'a' [0.6]\nX -> S [0.5] | 'b' [0.5]"
    model = PCFG.from_string(text)
    assert model.score_samples([["a"], ["b"]]) == pytest.approx(np.log([0.6 / 0.8, 0.2 / 0.8]))
    assert model.predict([["a"], ["b"]]) == ["(S a)", "(S (X b))"]
    assert model.transform([["a"]])[0][0, 1] == pytest.approx(1)
    assert np.mean(
        [tree.count("X") for tree in model.sample_trees([["a"]] * 4000, random_state=0)]
    ) == pytest.approx(0.25, abs=0.04)
    assert probabilities_of(PCFG(grammar=text, max_iter=1, rule_prior=0).fit([["a"]]))[
        "S -> X"
    ] == pytest.approx(0.25 / 1.25)
    with pytest.raises(ValueError, match="back to itself"):
        PCFG(grammar=text, inference="uncollapsed").fit([["a"]])


def test_a_long_sentence_does_not_underflow(instruction_set):
    """All Catalan(n - 1) trees have the same weight, which is far below the least double."""
    n, model = 300, PCFG.from_string("S -> S S [0.001] | 'a' [0.001] | 'b' [0.998]", max_length=300)
    log_catalan = np.log(float(comb(2 * n - 2, n - 1, exact=True) // n))
    assert model.score([["a"] * n]) == pytest.approx(log_catalan + (2 * n - 1) * np.log(0.001), rel=1e-12)
    assert model.transform([["a"] * n])[0].sum() == pytest.approx(2 * n - 1)
    assert len(Tree.read(model.predict([["a"] * n])[0]).brackets) == 2 * n - 1


def test_a_sentence_without_a_parse_or_past_the_limit_gets_a_flat_tree():
    model = PCFG.from_string("S -> 'a' S [0.5] | 'b' [0.5]", max_length=4)
    X = [["a", "b"], ["b", "a"], [], ["a", "(c d)"], ["a"] * 100_000]
    with (
        pytest.warns(UserWarning, match="1 of 5 sentences has more words"),
        pytest.warns(UserWarning, match="2 of 5 .* no parse"),
    ):
        *trees, long = model.predict(X)
    assert trees == ["(S a (S b))", "(S (X b) (X a))", "", "(S (X a) (X -LRB-c_d-RRB-))"]
    assert long == f"(S{' (X a)' * 100_000})"
    with pytest.warns(UserWarning, match="scores -inf"):
        assert model.score_samples(X[:3]).tolist() == [np.log(0.25), -np.inf, 0]
    with pytest.warns(UserWarning, match="left out of training"):
        assert model.fit(X).to_string() == PCFG(grammar=model.grammar).fit(X[:1]).to_string()
    with pytest.raises(ValueError, match=r"can parse no sentence of X. It lacks words such as \['c'\]"):
        model.fit([["c"]])


@pytest.mark.parametrize("inference", ["em", "variational"])
def test_the_objective_never_falls(inference):
    X, y = planted_treebank(30)
    objective = (
        PCFG(5, inference=inference, max_iter=40, n_trials=1, tol=0, random_state=0)
        .fit(X, [*y[:10], *[None] * 20])
        .history_["objective"]
    )
    assert np.diff(objective).min() > -1e-8
    assert objective[-1] > objective[0] + 100


@pytest.mark.parametrize("seed", range(2))
def test_it_recovers_a_planted_grammar(seed):
    (X, y), (new, gold) = planted_treebank(400, seed), planted_treebank(200, 9)
    model = PCFG(24, random_state=seed, max_iter=60).fit(X, y)
    # So short a run ends in a local optimum one time in four, which costs up to 10%.
    assert model.score(new) > 1.12 * PCFG.from_string(planted_grammar()).score(new)
    # Most such runs also attach some phrases wrongly, and reach 0.89 to 0.92. The others reach 1.
    assert bracketing_accuracy(gold, model.predict(new)) > 0.86


def test_all_sentences_of_an_induced_grammar_sum_to_one_at_most_with_unseen_words():
    model = PCFG(3, max_iter=30, random_state=0).fit(
        [["a"]] * 30 + [["b"]] * 20 + [["rare"], ["odd"], ["a", "b"]]
    )
    every = [list(words) for n in (1, 2, 3) for words in product(["a", "b", "unseen"], repeat=n)]
    assert 0.999 < np.exp(model.score_samples(every)).sum() <= 1 + 1e-12
    assert np.exp(model.score([["unseen"]])) == pytest.approx(2 / 53, rel=0.1)


def test_nltk_and_this_library_read_each_others_grammars():
    X, _ = planted_treebank(10)
    theirs = nltk.PCFG.fromstring(PCFG.from_string(planted_grammar()).to_string())
    best = [next(nltk.ViterbiParser(theirs).parse(words)).pformat(margin=10**6) for words in X]
    assert PCFG.from_string(theirs).predict(X) == best
    induced = PCFG(2, max_iter=5, random_state=0).fit([*X, ["it's", 'a"']] * 2)
    parser = nltk.InsideChartParser(nltk.PCFG.fromstring(induced.to_string()))
    assert np.log(sum(tree.prob() for tree in parser.parse(["it's", "dogs"]))) == pytest.approx(
        induced.score([["it's", "dogs"]])
    )
    np.testing.assert_allclose(
        PCFG.from_string(induced.to_string()).score_samples(X), induced.score_samples(X)
    )
    assert len(nltk.PCFG.fromstring(induced.to_string(0.05)).productions()) < induced.n_rules_ / 2


def test_a_grammar_as_people_type_it():
    typed = "\ufeff# Mine\r\n\r\nN->\"dogs\"[.5]|'#'[5e-1]  # nouns\r\n"
    typed += "% start S\r\n  S -> N \\\r\n PRP$ [1.0]\rPRP$ -> 'x'"
    assert (
        PCFG.from_string(typed).to_string()
        == "S -> N PRP$ [1.0]\nN -> 'dogs' [0.5]\nN -> '#' [0.5]\nPRP$ -> 'x' [1.0]\n"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rule"),
        ("S -> 'a'\nS = 'b'", "Line 2 .* starts with a symbol and ->"),
        ("S -> dog", "Line 1 .* uses dog, which has no rule"),
        ("S -> 'a' [0.5] | 'b' [0.2]", "Line 1 .* sum to 0.7"),
        ("S -> 'a' [0.5] | 'b'", "gives S -> 'b' no probability"),
        ("S -> 'a' |", "nothing on its right"),
        ("S -> 'a' [nan]", "a probability from 0 to 1"),
        ("S -> 'a\nS -> 'b'", "Line 1 .* out of place"),
        ("S -> 'a'\n\nS -> 'a'", "Line 3 .* repeats .* line 1"),
        ("%start T\nS -> 'a'", "start symbol, T"),
        ("S -> S S", "no word"),
        (3, "the text of some rules"),
    ],
)
def test_a_faulty_grammar_is_refused_by_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        PCFG.from_string(text)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["(a b) c"], "2 sentences, but y has 1"),
        ([None, "(a b c"], "Tree 1 of y leaves 1 bracket open"),
        ([None, "(S (X a) (X b))"], "Tree 1 of y has 2 words"),
        ([[(0, 4)], None], "Tree 0 of y must be"),
        ([0, 1], "Tree 0 of y must be"),
        ("(a b) c", "y must be a list"),
    ],
)
def test_faulty_brackets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        PCFG(2).fit([list("abc")] * 2, y)
