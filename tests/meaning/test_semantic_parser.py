from collections import Counter
from itertools import product

import numpy as np
import pytest

import fastgibbs
from fastgibbs import SemanticParser
from fastgibbs._kernels.categories import Derivations
from fastgibbs.meaning.parser.chart import Chart, Sentence
from fastgibbs.meaning.parser.forms import chained_symbols, in_pairs, read_form, write_form
from tests.cases import assert_same_fit
from tests.misfit import misfit
from tests.planted_meaning import NUMBERS, execute, planted_questions

# Two without an argument, of which one must cover token 1; two with one; and two with two.
ITEMS = np.array(
    [
        [0, 0, -1, -1, 99, 0],
        [1, 0, 1, -1, 1, 0],
        [2, 0, 1, 2, 1, 0],
        [1, 1, -1, -1, 1, 2],
        [0, 1, 2, -1, 0, 0],
        [2, 1, 2, 1, 1, 1],
    ],
    np.int32,
)


def derivations(slot, start, end, weights, words, transitions):
    """Each one's rows of (item, start, end), and its weight."""
    for (number, (meaning, symbol, first, second, side, other_side)), a, b in product(
        enumerate(ITEMS.tolist()), range(start, end), range(start + 1, end + 1)
    ):
        if first < 0:
            ways = [[]] * ((a, b) == (start, end) and start <= side and other_side <= end)
        elif second < 0:
            ways = [[(first, b, end)]] * (a == start) if side else [[(first, start, a)]] * (b == end)
        else:
            ways = (
                [[(first, b, k), (second, k, end)] for k in range(b, end)] * (a == start)
                if other_side
                else [[(first, b, end), (second, start, a)]]
            )
        for parts in (
            parts
            for way in ways * (a < b)
            for parts in product(*(list(derivations(*own, weights, words, transitions)) for own in way))
        ):
            own = transitions[slot, symbol] * weights[number] * words[a:b, meaning].prod()
            yield (
                ((number, a, b), *(row for rows, _ in parts for row in rows)),
                own * np.prod([weight for _, weight in parts]),
            )


def test_the_chart_equals_brute_force():
    rng = np.random.default_rng(0)
    tables = [rng.uniform(0.5, 1.5, shape) for shape in (6, (4, 3), (3, 2))]
    every, chart = dict(derivations(0, 0, 4, *tables)), Derivations(ITEMS, *tables)
    assert chart.log_weight == pytest.approx(np.log(total := sum(every.values())))
    assert tuple(map(tuple, Derivations(ITEMS, *tables, True).draw(1, 0)[0].tolist())) == max(
        every, key=every.get
    )
    for table, counts in zip(tables, chart.counts(), strict=True):
        table *= np.exp(direction := 1e-6 * rng.normal(size=table.shape))
        assert Derivations(ITEMS, *tables).log_weight - chart.log_weight == pytest.approx(
            (counts * direction).sum(), rel=1e-3
        )
        table /= np.exp(direction)
    (rows, offsets), numbers = chart.draw(20_000, 1), {own: number for number, own in enumerate(every)}
    samples = [
        np.array([numbers[tuple(map(tuple, own.tolist()))]], np.int32)
        for own in np.split(rows, offsets[1:-1])
    ]
    assert misfit(samples, np.arange(len(every))[:, None], np.array([*every.values()]) / total) < 1


@pytest.fixture(scope="module")
def model():
    return SemanticParser(random_state=0).fit(*planted_questions(200))


def test_forms_sum_to_one_and_the_gradient_equals_finite_differences(model):
    language, rng = model._fit.setup.language, np.random.default_rng(0)
    weights, sentence = rng.normal(size=language.bounds[-1]) / 9, Sentence(language, ("twice", "ada", "zed"))
    chart = Chart(sentence, language.views(weights))
    forms = list(map(sentence.restricted, Counter(chart.draw_forms(20_000, 0))))
    assert chart.gradient(forms)[0] == pytest.approx(0, abs=5e-3)
    (log, places, slopes), direction = chart.gradient(forms[:3]), 1e-7 * rng.normal(size=len(weights))
    assert Chart(sentence, language.views(weights + direction)).gradient(forms[:3])[0] - log == pytest.approx(
        slopes @ direction[places], rel=1e-3
    )


def test_it_parses_new_sentences_and_shows_how(model):
    assert model.score(*planted_questions(100, 1)) > 0.9
    X = [["twice", "Zoe", "squared"], [], ["bo", "plus", "cy"]]
    assert model.predict(X) == ["double(square(number(zoe)))", None, "add(number(bo), number(cy))"]
    assert model.derivations(X)[2] == [
        ("bo", "T0", "number(bo)"),
        ("plus", "(T0\\T0)/T0", "add(Y, X)"),
        ("cy", "T0", "number(cy)"),
    ]
    assert ("squared", "T0\\T0", "square(X)") in dict(model.lexicon(planted_questions(100)[0])[:15])
    assert {("squared", "T0\\T0", "square(X)"), ("twice", "T0/T0", "double(X)")} <= dict(
        model.lexicon()
    ).keys()
    assert model.score_samples(X[2:] * 2, [model.predict(X)[2], "other(a)"]) == pytest.approx(
        [np.log(model.transform(X)[2][0][1]), -1000]
    )


def test_it_learns_lambda_terms_and_given_names():
    kinds, colours, places = ("cat", "dog"), ("red", "big", ""), ("rome", "new york", "oslo", "lima")

    def form(kind, colour, place):
        parts = [f"({own}:<e,t> $0)" for own in (colour, kind) if own]
        owner = f"(lambda $1:e (and:<t*,t> (in $1 {place.replace(' ', '_')}:c) (owns $1 $0)))"
        return f"(lambda $0:e (and:<t*,t> {' '.join(parts)} (exists:<<e,t>,t> {owner})))"

    rows = list(product(kinds, colours, places)) * 2
    X = [f"the {colour} {kind} of someone in {place}".split() for kind, colour, place in rows]
    y = [form(*row) for row in rows]
    model = SemanticParser(random_state=0).fit(X, y, names={"the big apple": "nyc:c"})
    new = [
        ["the", "red", "dog", "of", "someone", "in", "san", "jose"],
        ["the", "cat", "of", "someone", "in", "the", "big", "apple"],
    ]
    assert model.predict(new) == [form("dog", "red", "san jose"), form("cat", "", "nyc")]
    assert model.fit_predict([*X, new[1]], [*y, form("cat", "", "nyc")], names={"the big apple": "nyc:c"})[
        -1
    ] == form("cat", "", "nyc")


def test_it_learns_from_answers_alone_and_goes_on_from_a_file(tmp_path):
    (X, y), (new, new_y) = planted_questions(200), planted_questions(100, 1)
    forms = [
        "add(number(ada), number(ada))",
        *(f"{a}({b}(number(ada)))" for a, b in product(("double", "next", "square"), repeat=2)),
        "add(next(number(bo)), next(number(bo)))",
    ]
    given = {"names": {name: f"number({name})" for name in NUMBERS}, "execute": execute, "forms": forms}
    model = SemanticParser(max_iter=8, random_state=0).fit(X, map(execute, y), **given)
    assert (
        np.mean(
            [execute(found) == execute(true) for found, true in zip(model.predict(new), new_y, strict=True)]
        )
        > 0.8
    )
    SemanticParser(max_iter=6, random_state=0).fit(X, map(execute, y), **given).save(tmp_path / "m")
    assert_same_fit(
        model, fastgibbs.load(tmp_path / "m", warm_start=True, max_iter=8).fit(X, map(execute, y), **given)
    )
    with pytest.raises(ValueError, match=r"execute failed on every form.*ZeroDivisionError"):
        model.fit(X[:3], [1] * 3, **given | {"execute": lambda _: 1 / 0})


@pytest.mark.parametrize(
    "text",
    [
        "f(a b, 'c, (d)', g(e), _)",
        "(f (lambda $0:e (lambda $1 ($0 $1 x y))) (lambda $2 $2))",
        "(and a (and b c) (and a (and b c)))",
        "a",
    ],
)
def test_a_form_is_written_as_it_was_read(text):
    chained = chained_symbols([term := read_form(text, text[0] == "(", "")])
    assert write_form(in_pairs(term, chained), text[0] == "(", chained) == text


@pytest.mark.parametrize(
    "form",
    [
        "f(a",
        "f(a))",
        "f(,a)",
        "f()",
        "",
        None,
        "f(" * 51 + "a" + ")" * 51,
        "f(" * 10**5,
        "__import__('os').system('true')",
    ],
)
def test_a_malformed_form_is_named(form):
    with pytest.raises(ValueError, match="Form 1 of y is"):
        SemanticParser().fit([["a"], ["b"]], ["f(a)", form])


def test_a_rare_bracket_too_many_is_mended_with_a_warning():
    with pytest.warns(UserWarning, match="Form 0 of y has a closing bracket too many"):
        assert SemanticParser(max_iter=1).fit([["a"]] * 200, ["f(a))", *["f(a)"] * 199]).n_reached_ == 200
