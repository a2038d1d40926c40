"""The grammars that learn from trees: sums over substates and fragments against brute force, and recovery."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

import fastgibbs
from fastgibbs import LatentPCFG, TreeSubstitutionGrammar
from fastgibbs._inference.forests import Substates
from fastgibbs._io import model_file
from fastgibbs._kernels import fragments
from fastgibbs._training.schedule import Step
from fastgibbs._trees.tree import Tree
from fastgibbs.grammar._treebank import parser
from fastgibbs.grammar._treebank.lexicon import Lexicon
from fastgibbs.grammar._treebank.treebank import number_trees
from fastgibbs.grammar.fragments import pieces, sampler
from fastgibbs.grammar.latent.emissions import Emissions
from tests.misfit import misfit
from tests.planted_trees import planted_treebank, some_tree
from tests.reference import trees as reference

EACH_MODEL = pytest.mark.parametrize(
    "make",
    [
        lambda **own: LatentPCFG(4, n_grammars=2, **own),
        lambda **own: TreeSubstitutionGrammar(max_iter=120, **own),
    ],
    ids=["latent", "fragments"],
)


def fit(model, trees):
    return model.fit([Tree.read(tree).cleaned().words for tree in trees], trees)


@pytest.mark.parametrize("skips", [False, True])
def test_a_trees_substates_are_summed_and_counted_as_by_brute_force(skips, instruction_set):
    grammar, trees, _ = number_trees([Tree.read("(S (A (T a)) (T b))")], False)
    rng, sizes = np.random.default_rng(0), np.array([2, 18, 3, 1], np.int32)  # of T, A, S and the start
    symbols = pieces.symbols_of_rules(grammar)
    blocks = [rng.random([sizes[own] if own >= 0 else 1 for own in rule]) * 1e-15 for rule in symbols]
    rows = [
        (rule, first, b, c)
        for rule, own in enumerate(blocks)
        for first in range(0, len(own), 16 if skips else 32)
        for b, c in np.ndindex(own.shape[1:])
    ]
    weights = np.zeros((len(rows), 16 if skips else 32), np.float32)
    for row, (rule, first, b, c) in zip(weights, rows, strict=True):
        row[: len(blocks[rule]) - first] = blocks[rule][first : first + len(row), b, c]
    rows, total, expected = np.int32(rows), 0, np.zeros(weights.shape)
    for states in product([0], *(range(sizes[symbol]) for symbol, _, _ in trees.nodes[1:])):
        cells = [(rule, states[head], states[left], states[right]) for head, left, right, rule in trees.edges]
        total += (weight := math.prod(blocks[rule][a, b, c] for rule, a, b, c in cells))
        for rule, a, b, c in cells:
            expected[(rows == (rule, a - a % weights.shape[1], b, c)).all(axis=1), a % weights.shape[1]] += (
                weight
            )
    substates = Substates(
        sizes, rows[:, 0].searchsorted(range(len(blocks) + 1)), rows[:, 1:].copy(), weights, skips
    )
    counts, (log_weight,) = trees.expected_counts(substates)
    assert log_weight == pytest.approx(np.log(total), rel=1e-6)
    np.testing.assert_allclose(counts, expected / total, atol=1e-6)


def all_parses(model, words):
    """Each binary tree that the treebank's rules allow, with its weight under each of the model's
    grammars."""
    own = model._parser()
    grammar = own.lexicon.grammar
    entries = own.lexicon.entries
    types = own.lexicon.types_of(model._read_new([words]))

    def inside(rule, symbol, *children):
        for fine, (left, right, *_) in zip(
            own.grammars, zip(*children, *[[[1]] * len(own.grammars)] * 2, strict=True), strict=True
        ):
            out = np.zeros(fine.sizes[symbol] + 32)
            for row in range(*fine.rule_rows[rule : rule + 2]):
                first, b, c = fine.rows[row]
                out[first : first + fine.weights.shape[1]] += (
                    fine.weights[row].astype(float) * left[b] * right[c]
                )
            yield out

    def over(symbol, i, j, may_be_unary=True):
        for entry in np.flatnonzero((entries.types == types[i]) & (entries.tags == symbol) & (j == i + 1)):
            yield {(len(grammar.rules) + entry, i, i, j)}, [*inside(len(grammar.rules) + entry, symbol)]
        for rule, (parent, left, right, _) in enumerate(grammar.rules):
            if parent == symbol and right < 0 and may_be_unary:
                yield from (
                    (used | {(rule, i, i, j)}, [*inside(rule, symbol, below)])
                    for used, below in over(left, i, j, symbol == grammar.start)
                )
            for k in range(i + 1, j) if parent == symbol and right >= 0 else ():
                for (first, of_left), (second, of_right) in product(over(left, i, k), over(right, k, j)):
                    yield first | second | {(rule, i, k, j)}, [*inside(rule, symbol, of_left, of_right)]

    used, vectors = zip(*over(grammar.start, 0, len(words)), strict=True)
    return used, np.array([[vector[0] for vector in own] for own in vectors])


@EACH_MODEL
def test_without_pruning_parsing_sums_over_all_trees_and_finds_the_max_rule_one(make, monkeypatch):
    monkeypatch.setattr(parser, "COARSE_THRESHOLD", 1e-11)
    monkeypatch.setattr(parser, "FINE_THRESHOLD", 0)
    model = make(random_state=0).fit(*planted_treebank(60))
    words, grammar = ["we", "see", "dogs", "of", "zebras", "with", "cats"], model._fit.setup.grammar
    used, weights = all_parses(model, words)
    assert len(used) > 2
    assert model.score([words]) == pytest.approx(np.log(weights.sum(axis=0).mean()), rel=1e-5)
    shares, posteriors, spans = weights / weights.sum(axis=0), Counter(), np.zeros((len(words) + 1,) * 2)
    for rules, own in zip(used, shares, strict=True):
        for rule in rules:
            posteriors[rule] += own
        for span in {
            (i, j) for rule, i, _, j in rules if j == i + 1 or grammar.symbols[grammar.rules[rule, 0], 0] == 1
        }:
            spans[span] += own.mean()
    np.testing.assert_allclose(model.transform([words])[0], spans, atol=1e-5)
    best = max(used, key=lambda rules: sum(np.log(posteriors[rule]).sum() for rule in rules))
    expected = {
        (grammar.names[grammar.rules[rule, 0]], i, j) for rule, i, _, j in best if rule < len(grammar.rules)
    }
    found = Tree.read(model.predict([words], decoding="max-rule")[0]).phrases()
    assert set(found) == {bracket for bracket in expected if "@" not in bracket[0]}


def test_the_words_and_classes_of_each_substate_sum_to_one():
    model = LatentPCFG(4, n_grammars=1, random_state=0).fit(*planted_treebank(60))
    lexicon, (refined,) = model._fit.setup.lexicon, model._fit.setup.refined(model._fit.shown.state)
    weights = refined.substates(Emissions(lexicon, lexicon.entries)).weights
    sums = np.zeros((len(refined.sizes), 16))
    np.add.at(sums, np.append(refined.parents[: len(refined.rows)], lexicon.entries.tags), weights)
    np.testing.assert_allclose(sums, np.arange(16) < refined.sizes[:, None], atol=1e-5)


def test_a_trees_probability_is_its_sum_over_cuts(monkeypatch):
    monkeypatch.setattr(pieces, "LEAST_COUNT", 1e-9)
    monkeypatch.setattr(parser, "COARSE_THRESHOLD", 0.5)  # which leaves the one tree
    model = TreeSubstitutionGrammar(max_iter=60, random_state=0).fit(*planted_treebank(200))
    setup, estimates, words = model._fit.setup, model._fit.shown.estimates, ["we", "see", "a", "dog"]
    grammar, kept, entries = setup.grammar, pieces.Pieces.from_arrays(estimates), setup.lexicon.entries
    forest = model._parser().coarse.forests(
        parser.Sentences(setup.lexicon.types_of(model._read_new([words])), np.array([0, 4]), 9), 0.5
    )
    edges = {head: own for head, *own in forest.edges.tolist()}
    n_rules = len(grammar.rules)
    stops = estimates["parameters"][:, 2]
    symbols, at_cuts = pieces.symbols_of_rules(grammar)[kept.rules, 0], kept._words_at_cuts(setup.lexicon)
    known = {
        (rule, *below): number
        for number, (rule, below) in enumerate(zip(kept.rules.tolist(), kept.children.tolist(), strict=True))
    }

    def fragments(node):
        """Each with its piece or None, its base probability, and the weight of all that is below it."""
        left, right, rule = edges[node]
        if rule < 0:
            return fragments(left)
        if rule >= n_rules:
            return [
                (
                    known.get((n_rules + entries.pairs[rule - n_rules], -1, -1)),
                    entries.probabilities[rule - n_rules],
                    1,
                )
            ]
        ways = [
            [
                (-1, stop := stops[forest.nodes[child, 0]], from_cut(child)),
                *((a, (1 - stop) * b, c) for a, b, c in fragments(child)),
            ]
            if child
            else [(-1, 1, 1)]
            for child in (left, right)
        ]
        return [
            (known.get((rule, a, d)), grammar.rule_probabilities[rule] * b * e, c * f)
            for (a, b, c), (d, e, f) in product(*ways)
        ]

    def from_cut(node):
        if edges[node][2] >= n_rules:
            return at_cuts[edges[node][2] - n_rules]
        to_base = 1 - kept.values[symbols == forest.nodes[node, 0], 1].sum()
        return sum(
            (to_base * base + (0 if piece is None else kept.values[piece, 1])) * below
            for piece, base, below in fragments(node)
        )

    assert model.score([words]) == pytest.approx(np.log(from_cut(len(forest.nodes) - 1)), rel=1e-5)


def tiny_sampler(texts, concentration, discount):
    grammar, trees, _ = number_trees([Tree.read(text) for text in texts], False)
    method = sampler.FragmentSampler(Lexicon(grammar), trees, (concentration, discount), True)
    nodes = [
        (symbol, rule, [child for child in children if child >= 0])
        for symbol, rule, *children, _ in method._nodes.tolist()
    ]
    states = np.array(list(product(*([1] if parent < 0 else [0, 1] for parent in method._nodes[:, 4]))))
    return method, nodes, states


def draws_of(method, n_draws, tunes=False):
    state = method.init(Step(0, 0, 0))
    for iteration in range(1, 2 * n_draws + 1):
        method.step(state, step := Step(0, 0, iteration))
        if iteration % 2:
            yield np.int32(state.seats >= 0)
        elif tunes:
            method.tune(state, step)


@pytest.mark.parametrize("discount", [0.0, 0.6])
@pytest.mark.parametrize(
    "texts", [["(S (T a) (S (T a) (S (T a) (T b))))"], ["(S (T a) (T b))", "(S (T a) (T a))"]]
)
@pytest.mark.parametrize("fewest_listed", [64, 1], ids=["walks", "lists"])
def test_the_cuts_follow_the_enumerated_posterior(texts, discount, fewest_listed, monkeypatch):
    monkeypatch.setattr(fragments, "FEWEST_LISTED", fewest_listed)
    monkeypatch.setattr(fragments, "MOST_WALKED", 1)
    method, nodes, states = tiny_sampler(texts, 0.4, discount)
    draws = list(draws_of(method, 20_000))
    for own, is_right in ((discount, True), (discount + 0.15, False)):
        weights = np.array(
            [reference.cut_probability(nodes, cuts, method._probabilities, 0.4, own, 0.5) for cuts in states]
        )
        assert (misfit(draws, states, weights / weights.sum()) < 1) == is_right


def test_the_hyperparameters_follow_their_posterior_given_the_seats():
    """Against a grid. The tag's restaurant has tables of 5, 2, 1, 1 and 1."""
    method, _, _ = tiny_sampler(["(T a)"] * 10, 1.0, 0.5)
    seats = np.stack([[0, 0, 0, 0, 0, 1, 1, 2, 3, 4], 5 + np.arange(10)], axis=1, dtype=np.int32).ravel()
    state, draws = sampler.FragmentState(seats, method._first.copy()), []
    for iteration in range(4000):
        method.tune(state, Step(0, 0, iteration))
        draws.append(state.parameters[0].copy())
    a, d = np.meshgrid(np.arange(0.025, 300, 0.05), np.arange(0.005, 0.99, 0.01))
    weights = (
        math.prod(a + d * k for k in range(1, 5)) / math.prod(a + i for i in range(1, 10)) * np.exp(-a / 100)
    )
    weights *= (1 - d) * math.prod(j - d for j in range(1, 5))
    expected = [np.average(np.log1p(a), weights=weights), np.average(d, weights=weights), 11 / 12]
    assert np.mean(np.c_[np.log1p(np.array(draws)[:, 0]), np.array(draws)[:, 1:]], axis=0) == pytest.approx(
        expected, rel=0.08
    )


@EACH_MODEL
@pytest.mark.parametrize("seed", range(2))
def test_they_learn_where_a_phrase_attaches_and_the_plain_grammar_does_not(make, seed):
    (X, y), (new, gold) = planted_treebank(400, seed), planted_treebank(200, 9)
    plain, model = LatentPCFG(1, n_grammars=1).fit(X, y), make(random_state=seed).fit(X, y)
    assert model.score(new, gold) > 0.98 > plain.score(new, gold) + 0.01
    assert model.score(new) > plain.score(new) + 100


def test_they_show_what_they_have_learnt():
    X, y = planted_treebank(400)
    latent = LatentPCFG(8, n_grammars=1, random_state=0).fit(X, y)
    assert {own.expansions[0][0] for own in latent.substates("I") if own.expansions[0][1] > 0.9} == {
        "of",
        "with",
    }
    assert sum(own.share for own in latent.substates("NP")) == pytest.approx(1)
    model = TreeSubstitutionGrammar(max_iter=200, random_state=0).fit(X, y)
    assert [own.uses for own in model.fragments()] == sorted(
        (own.uses for own in model.fragments()), reverse=True
    )
    assert any("(PP (I of) NP)" in own.text for own in model.fragments(40))
    assert all(own.text.startswith("(NP ") for own in model.fragments(symbol="NP", min_rules=1))
    for call in (lambda: latent.substates("Z"), lambda: model.fragments(symbol="Z")):
        with pytest.raises(ValueError, match="no symbol 'Z'"):
            call()


@EACH_MODEL
@pytest.mark.parametrize("decoding", ["max-rule", "marginal"])
@pytest.mark.parametrize(
    "trees",
    [
        [
            "(ROOT (S (VP (X (V go) (N home) (A now) (P !)))))",
            "(ROOT (S (N -LRB-) (W is)) (Q ?))",
            "(ROOT (U hi))",
        ],
        ["(S (NP (N we)) (S (V go) (N home)))", "(FRAG (NP (NP (U a) (W b))))", "(Q ?)"],
    ],
    ids=["wrapped", "bare"],
)
def test_chains_long_rules_and_roots_come_back_as_they_were(make, trees, decoding):
    model, X = fit(make(random_state=0), trees * 20), [Tree.read(tree).words for tree in trees]
    assert (
        model.predict([[word.replace("-LRB-", "(") for word in words] for words in X], decoding=decoding)
        == trees
    )


@EACH_MODEL
def test_raw_trees_give_the_model_that_clean_ones_do(make):
    raw = "( (S (NP-SBJ-1 (N we)) \n (VP=2 (V go) (NP (-NONE- *T*-1)))) )"
    models = [fit(make(random_state=0), [tree] * 3) for tree in (raw, "(TOP (S (NP (N we)) (VP (V go))))")]
    np.testing.assert_equal(*(model.history_ for model in models))
    assert models[0].predict([["we", "go"]]) == ["(TOP (S (NP (N we)) (VP (V go))))"]
    assert "NP-SBJ-1" in fit(make(keep_function_tags=True), [raw]).predict([["we", "go"]])[0]


@EACH_MODEL
@pytest.mark.parametrize("endings", [("ing", "ion"), ("ать", "ник"), ("する", "たち")])
def test_an_unseen_word_is_tagged_by_its_ending_in_any_script(make, endings):
    stems = ["".join(own) for own in product(endings[0] + endings[1], repeat=2)]
    trees = [
        f"(S ({tag} {stem}{ending}) (E .))"
        for tag, ending in zip("VN", endings, strict=True)
        for stem in stems
    ]
    found = fit(make(random_state=0), trees).predict([[endings[0] * 2 + ending, "."] for ending in endings])
    assert [Tree.read(tree).tags()[0] for tree in found] == ["V", "N"]


@EACH_MODEL
def test_a_sentence_without_a_parse_or_past_the_limit_gets_a_flat_tree(make):
    model = fit(make(max_length=5), ["(TOP (S (N we) (V go)))"] * 50)
    with (
        pytest.warns(UserWarning, match="1 of 4 sentences has more words"),
        pytest.warns(UserWarning, match="1 of 4 .* no parse"),
    ):
        found = model.predict([["we", "go"], [], ["go"], ["we"] * 100_000])
    assert found == ["(TOP (S (N we) (V go)))", "", "(TOP (V go))", f"(TOP{' (N we)' * 100_000})"]


@EACH_MODEL
def test_a_long_tree_does_not_underflow(make):
    words = [f"w{n}" for n in range(2000)]
    model = make(random_state=0).set_params(max_iter=3).fit([words], [some_tree(words)])
    assert -np.inf < model.history_["objective"][-1] < -2000
    assert -np.inf < model.score([words[:150]]) < -745


def test_a_file_holds_no_phrase_that_occurs_once(tmp_path):
    _, y = planted_treebank(20)
    secret = "(TOP (S (Z my) (Z password) (Z is) (Z swordfish)))"
    fit(TreeSubstitutionGrammar(max_iter=200, thin=1, random_state=0), [*y, secret]).save(tmp_path / "m")
    listed = [own.text for own in fastgibbs.load(tmp_path / "m").fragments(10**6, min_rules=1)]
    assert max(text.count("(Z ") for text in listed) == 1
    assert model_file.read(tmp_path / "m")["run"]["hidden"] == {"fingerprint": ["assignments"]}


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "learns from trees"),
        (["(S (N a) (V b))"], "2 sentences, but y has 1"),
        (["(S (N a) (V b))", "(S (N a) (V b)"], "Tree 1 of y leaves 1 bracket open"),
        (["(S (N a) (V b))", "(S (N a))"], "Tree 1 of y has 1 words"),
        (["(S (N a) b)"] * 2, "Tree 0 of y has the word 'b' without a tag"),
        (["(N a) (V b)"] * 2, "no bracket around all"),
        (["(S ((N a) (V b)))"] * 2, "a bracket without a label"),
        ([["N", "V"]] * 2, "must be a bracketed string"),
        (["(S " * 100_000] * 2, "within each other"),
    ],
)
def test_faulty_trees_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        LatentPCFG().fit([["a", "b"]] * 2, y)
