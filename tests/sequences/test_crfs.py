"""CRF and HiddenCRF: against brute force and finite differences, what they learn, and their input."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from sklearn.model_selection import GridSearchCV

from fastgibbs import CRF, HiddenCRF
from fastgibbs._training.workers import Workers
from fastgibbs.metrics import chunk_f_score
from fastgibbs.sequences._features import sums
from fastgibbs.sequences.hidden_crf.loss import class_tables
from tests.cases import assert_same_fit
from tests.planted_series import ordered_sequences
from tests.reference.chains import all_paths

RNG = np.random.default_rng(0)
X = [
    [{f"f{n}": RNG.normal() for n in RNG.integers(9, size=3)} | {"bias": True} for _ in range(length)]
    for length in [3, 1, 0, 4, 2] * 3
]
Y = [RNG.choice(list("abc"), len(tokens)).tolist() for tokens in X]
PARTIAL = [
    None,
    *(
        [None if n == 1 else {label, "a"} if n == 2 else label for n, label in enumerate(own)]
        for own in Y[1:]
    ),
]
CLASSES = [*"xyz" * 4, None, "x", "x"]

FITS = {
    "plain": (CRF, {}, Y),
    "partial": (CRF, {}, PARTIAL),
    "hidden": (CRF, {"n_hidden": 2, "all_possible_transitions": True}, PARTIAL),
    "sequences": (HiddenCRF, {"n_components": 4}, CLASSES),
}


def fit(name, **params):
    kind, own, y = FITS[name]
    return kind(l2_penalty=0.05, random_state=0, **own | params).fit(X, y)


def scores_of(model, tokens):
    """Tokens x states."""
    setup, cells = model._fit.setup, model._fit.setup.cells
    table = np.zeros((len(setup.features), cells.n_labels, cells.n_hidden))
    table[cells.features, cells.labels] = model._weights()[: cells.n_weights].reshape(-1, cells.n_hidden)
    rows = [sum(value * table[setup.index[name]] for name, value in token.items()) for token in tokens]
    return np.reshape(rows, (len(tokens), cells.n_states))


def labellings_of(model, tokens):
    paths, weights = all_paths(
        np.vstack([model.transitions_, 0 * model.transitions_[0]]), scores_of(model, tokens)
    )
    chances = defaultdict(float)
    for path, chance in zip(model.classes_[paths // model.n_hidden].tolist(), softmax(weights), strict=True):
        chances[tuple(path)] += chance
    return chances


@pytest.mark.parametrize("name", ["plain", "hidden"])
def test_a_crfs_answers_equal_brute_force(name):
    model = fit(name)
    answers = (
        model.transform(X),
        model.score_samples(X, PARTIAL),
        model.n_best(X, 3),
        model.predict(X),
        model.score_samples(X),
    )
    for tokens, given, marginals, score, best, predicted, sureness in zip(X, PARTIAL, *answers, strict=True):
        chances = labellings_of(model, tokens)
        expected = [
            [sum(p for own, p in chances.items() if own[t] == label) for label in "abc"]
            for t in range(len(tokens))
        ]
        np.testing.assert_allclose(marginals, np.reshape(expected, (-1, 3)), atol=1e-12)
        agreeing = (
            p
            for own, p in chances.items()
            if all(label in (due or "abc") for label, due in zip(own, given or (), strict=False))
        )
        assert np.exp(score) == pytest.approx(sum(agreeing))
        ranked = sorted(chances, key=chances.get, reverse=True)[:3]
        assert best == [(list(own), pytest.approx(chances[own])) for own in ranked]
        assert np.exp(sureness) == pytest.approx(chances[tuple(predicted)])
        assert name == "hidden" or predicted == best[0][0]


def test_a_hidden_crfs_answers_equal_brute_force():
    model = fit("sequences")
    tables = class_tables(model._weights(), model._fit.setup.cells)
    for tokens, chances, marginals, given_x in zip(
        X, model.predict_proba(X), model.transform(X), model.transform(X, ["x"] * 15), strict=True
    ):
        paths, weights = zip(
            *(all_paths(table[:-1], scores_of(model, tokens) + table[-1]) for table in tables), strict=True
        )
        np.testing.assert_allclose(chances, softmax(logsumexp(weights, axis=1)))
        is_in = paths[0][:, :, None] == np.arange(4)
        np.testing.assert_allclose(marginals, np.einsum("cp,ptk->tk", softmax(weights), is_in), atol=1e-12)
        np.testing.assert_allclose(given_x, np.einsum("p,ptk->tk", softmax(weights[0]), is_in), atol=1e-12)


@pytest.mark.parametrize("common_rows", [0, 2, 10**6])
@pytest.mark.parametrize("name", FITS)
def test_the_gradient_equals_finite_differences(name, common_rows, monkeypatch):
    monkeypatch.setattr(sums, "COMMON_ROWS", common_rows)
    monkeypatch.setattr(sums, "FULL_SHARE", 1)
    kind, params, y = FITS[name]
    job = kind(**params)._new_job(X, y, Workers(1))
    loss = job.setup.inference.make(job).loss
    weights = np.random.default_rng(0).normal(size=job.setup.n_weights)
    expected = [
        (loss(weights + step)[0] - loss(weights - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(weights))
    ]
    np.testing.assert_allclose(loss(weights)[1], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["plain", "partial", "sequences"])
def test_the_loss_is_that_of_the_answers_and_never_rises(name):
    model, y = fit(name, l1_penalty=0.1), FITS[name][2]
    weights, is_known = model._weights(), [own is not None for own in y]
    penalties = 0.1 * np.abs(weights).sum() + 0.05 * weights @ weights
    assert model.loss_ == pytest.approx(penalties - model.score_samples(X, y)[is_known].sum())
    assert (np.diff(model.history_["objective"]) >= 0).all()
    assert model.converged_
    assert 0 < model.n_weights_ < fit(name).n_weights_


def test_crfsuites_forms_of_features_are_one():
    as_dicts = [
        [
            {
                "w": "a",
                "title": True,
                "lower": False,
                "n": 2,
                "next": {"w": "b", "tags": ["x"]},
                "none": None,
            },
            {"w": "b"},
        ]
    ]
    as_lists = [[("w:a", "title", "n", "n", "next:w:b", "next:tags:x"), {"w:b"}]]
    one, other = (CRF().fit(own, [["A", "B"]]).feature_weights() for own in (as_dicts, as_lists))
    assert one == pytest.approx(other, abs=1e-4)
    assert set(one) == {("w:b", "B"), *((name, "A") for name in as_lists[0][0])}


def test_which_pairs_have_weights():
    sentences, y = [[["a"], ["b"], ["a"]]], [[0, 1, 0]]
    sizes = [
        CRF(**params).fit(sentences, y)._fit.setup.n_weights
        for params in (
            {},
            {"all_possible_states": True},
            {"all_possible_transitions": True},
            {"min_count": 2},
        )
    ]
    assert sizes == [2 + 2, 4 + 2, 2 + 4, 1 + 2]


def test_plain_words_are_tagged_by_their_spelling_and_columns():
    words = [["Ada", "walked"], ["Bo", "jumped", "quickly"], ["Cy", "talked", "slowly"]]
    model = CRF(l2_penalty=0.1).fit(words, [["N", "V", "R"][: len(own)] for own in words])
    assert model.predict([["Zed", "hopped", "oddly"], ["hopped"]]) == [["N", "V", "R"], ["V"]]
    assert "ending[0]=ed" in dict(model.top_features(8)["V"])
    assert CRF().fit([["x\tN"], ["x\tV"]], [[0], [1]]).predict([["y\tV"], ["y\tN"]]) == [[1], [0]]


def test_no_default_feature_quotes_a_pair_that_occurs_once():
    names = CRF().fit([["a", "b", "secret"], ["a", "b"]], [[0, 1, 0], [0, 1]])._fit.setup.features
    assert "word[0:1]=a b" in names
    assert not any("b secret" in name for name in names)


def test_a_score_weighs_tokens_by_their_sentences():
    X = [["a", "b"], [], ["a", "b", "b"]]
    model = CRF(l2_penalty=0.01).fit(X, [["A", "B"], [], ["A", "B", "B"]])
    y = [["A", "A"], [], ["A", "B", None]]
    assert model.score(X, y) == 3 / 4
    assert model.score(X, y, sample_weight=[3, 9, 1]) == 5 / 8


@pytest.mark.parametrize("seed", range(5))
def test_hidden_states_learn_what_labels_alone_cannot(seed):
    """Every third label is X, so the two between must be told apart, and no feature does so."""
    sentences = [[["first"]] + [["-"]] * n for n in range(3, 30)]
    y = [["XOO"[at % 3] for at in range(len(tokens))] for tokens in sentences]
    assert CRF(l2_penalty=0.1).fit(sentences, y).score(sentences, y) < 0.9
    assert CRF(n_hidden=2, l2_penalty=0.1, random_state=seed).fit(sentences, y).score(sentences, y) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_hidden_crf_solves_a_task_that_only_order_tells(seed):
    model = HiddenCRF(random_state=seed).fit(*ordered_sequences(seed, 200))
    assert model.score(*ordered_sequences(100, 200)) > 0.97


def test_a_hidden_crf_finds_the_tokens_that_tell_the_class():
    rng, y = np.random.default_rng(0), ["bad", "good"] * 60
    kinds = [np.where(rng.random(6) < 0.5, int(label == "good"), 2) for label in y]
    steps = [np.eye(3)[own] + rng.normal(0, 0.1, (6, 3)) for own in kinds]
    model = HiddenCRF(3, random_state=0).fit(steps, y)
    found, truth = np.concatenate(model.predict_states(steps)), np.concatenate(kinds)
    assert np.mean(found[truth < 2] == truth[truth < 2]) > 0.9
    assert [own[0][0] for own in model.top_features(1)[:2]] == ["column:0", "column:1"]


def test_a_grid_search_takes_both():
    sentences, y = ordered_sequences(0, 40)
    for model, labels in (
        (HiddenCRF(random_state=0), y),
        (CRF(), [[token[0] for token in own] for own in sentences]),
    ):
        assert GridSearchCV(model, {"l2_penalty": [1e5, 0.1]}, cv=2).fit(sentences, labels).best_params_ == {
            "l2_penalty": 0.1
        }


def test_blocks_give_the_same_bits_on_any_threads():
    assert_same_fit(*(CRF(n_blocks=3, n_jobs=n, max_iter=1).fit(X * 600, Y * 600) for n in (1, 3)))


@pytest.mark.parametrize(
    ("sentences", "y", "message"),
    [
        ([["a", "b"]], None, "y must hold a list of labels"),
        ([["a", "b"]], [["A"]], "2 tokens of sequence 0 need a label each"),
        ([["a", "b"]], ["AB"], "y has 'AB' for it"),
        ([["a", "b"]], [["A", 1]], "token 1 of sequence 0"),
        ([["a", "b"]], [["A", set()]], "token 1 of sequence 0"),
        ([["a", "b"]], [None], "no label"),
        ([["a", None]], [["A", "B"]], "Token 1 of sequence 0 .* among words"),
        (
            [["a"], [["f"]]],
            [["A"], ["B"]],
            "Sequence 1 of X has lists or dicts of features, where words are due",
        ),
        (
            [[{"x": 1}], [{}, {"x": np.inf}]],
            [["A"], ["A", "B"]],
            "Token 1 of sequence 1 .* 'x' has the value",
        ),
        ([[{"x": b"1"}]], [["A"]], "no string or number"),
        ([[[1]]], [["A"]], "1, which is no string"),
        ([[]], [[]], "no tokens"),
        ([["a"] * 4097], [list(range(4097))], "past the limit of 4,096"),
    ],
)
def test_wrong_input_is_named(sentences, y, message):
    with pytest.raises(ValueError, match=message):
        CRF().fit(sentences, y)


@pytest.mark.parametrize(
    ("guess", "score"),
    [
        ("B-A I-A O B-B B-B", 1),
        ("I-A I-A O I-B B-B", 1),
        ("B-A E-A O S-B U-B", 1),
        ("B-A I-B O B-B B-B", 4 / 7),
        ("B-A I-A O B-B I-B", 2 / 5),
        ("O O O O O", 0),
    ],
)
def test_chunks_count_if_their_type_and_ends_are_right(guess, score):
    assert chunk_f_score([["B-A", "I-A", "O", "B-B", "B-B"], []], [guess.split(), []]) == pytest.approx(score)


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        ([["NN"]], "'NN', which is not like B-NP"),
        ([[]], "Sentence 0"),
        ([], "as many sentences"),
        (["O"], "list of tags"),
    ],
)
def test_wrong_chunks_are_named(guess, message):
    with pytest.raises(ValueError, match=message):
        chunk_f_score([["O"]], guess)
