from collections import Counter
from itertools import product
from math import prod

import numpy as np
import pytest

import fastgibbs
from fastgibbs import PhraseAligner
from fastgibbs._training.workers import Workers
from fastgibbs.alignment.phrases.text import PhraseText
from fastgibbs.data.pairs import read_pairs
from fastgibbs.metrics import alignment_error_rate
from tests.cases import planted_pairs
from tests.misfit import misfit


def alignments(n, m, longest, start=0, taken=frozenset()):
    """Every set of blocks, of which no two share a word."""
    if start == n:
        yield ()
        return
    yield from alignments(n, m, longest, start + 1, taken)
    for end, j, size in product(
        range(start + 1, min(start + longest, n) + 1), range(m), range(1, longest + 1)
    ):
        if j + size <= m and taken.isdisjoint(span := range(j, j + size)):
            yield from (
                (((start, end), (j, j + size)), *rest)
                for rest in alignments(n, m, longest, end, taken | {*span})
            )


def weight(model, X, text, chosen):
    """The model's formula, in which a block is weighed against leaving its words unaligned."""
    counts, result = Counter(), 1.0
    for number, (pair, blocks) in enumerate(zip(X, chosen, strict=True)):
        n, m = map(len, pair)
        own = [text.by_token[slice(*text.offsets[side, number : number + 2])] for side in (0, 1)]
        cells = text.cells[slice(*text.cell_offsets[number : number + 2])].reshape(m, n).astype(float)
        for (a, b), (c, d) in blocks:
            e, f, table = own[0][a:b], own[1][c:d], cells[c:d, a:b]
            forward = (table @ e[:, 1] / (b - a) + f[:, 2]).prod()
            backward = (f[:, 1] @ table / (d - c) + e[:, 2]).prod()
            unigrams, key = e[:, 0].prod() * f[:, 0].prod(), (tuple(pair[0][a:b]), tuple(pair[1][c:d]))
            base = np.sqrt(unigrams * forward * backward * model.growth ** (b - a + d - c - 2))
            result *= (counts[key] + model.concentration * base) / (counts.total() + model.concentration)
            result *= (
                model.distortion ** (int(abs(a + b - n / m * (c + d)) + 0.5) / 2)
                / unigrams
                / model.null_weight ** (b - a + d - c)
            )
            counts[key] += 1
        ends = {(0, 0), *((b, d) for (_, b), (_, d) in blocks)}
        result *= model.adjacency ** sum(
            start in ends for start in [(n, m), *((a, c) for (a, _), (c, _) in blocks)]
        )
    return result


@pytest.mark.parametrize("texts", [[("aba", "xyx")], [("ab", "xy"), ("ba", "xyx")], [("abcd", "xy")]])
def test_the_operators_reach_every_alignment_as_often_as_the_posterior_says(texts):
    X = [tuple(map(list, pair)) for pair in texts]
    params = {"concentration": 4.0, "null_weight": 1.0, "growth": 0.8, "distortion": 0.8, "adjacency": 1.5}
    model = PhraseAligner(max_iter=4, random_state=0, **params).fit(X)
    model._fit.setup.word_run.chain.state["counts"] += 1  # so that no alignment is too rare to be seen
    text = PhraseText.read(model._fit.setup.word_aligner, read_pairs(X), Workers(1))
    every = list(product(*(alignments(len(source), len(target), 4) for source, target in X)))
    numbers = {own: number for number, own in enumerate(every)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PhraseText, "read", lambda *_: text)
        samples = [
            np.array([numbers[tuple(map(tuple, own))]], np.int32)
            for own in model.sample_posterior(X, 20_000, 4)
        ]
    weights = np.array([weight(model, X, text, own) for own in every])
    assert misfit(samples, np.arange(len(every))[:, None], weights / weights.sum()) < 1
    assert len(np.unique(samples)) == len(every) or len(X) > 1
    wrong = np.array([weight(model.set_params(adjacency=1.2), X, text, own) for own in every])
    assert misfit(samples, np.arange(len(every))[:, None], wrong / wrong.sum()) > 1


@pytest.fixture(scope="module")
def idioms():
    """Each half of "hot dog" has another translation by itself."""
    pairs, links = planted_pairs(600, 6)
    more = [(["hot", "dog"], ["[saucisse|s]"]), (["hot"], ["chaud"]), (["dog"], ["chien"])]
    pairs = [(source + more[n % 3][0], target + more[n % 3][1]) for n, (source, target) in enumerate(pairs)]
    return pairs, links, PhraseAligner(random_state=0).fit(pairs)


def test_it_finds_words_and_an_idiom(idioms):
    pairs, links, model = idioms
    found = [
        [(i, j) for i, j in own if j < len(pair[1]) - 1]
        for own, pair in zip(model.predict(pairs), pairs, strict=True)
    ]
    assert alignment_error_rate(links, found) < 0.08
    lasts = [
        (own[-1], len(source), len(target))
        for own, (source, target) in zip(model.phrase_pairs(pairs[::3]), pairs[::3], strict=True)
    ]
    assert np.mean([last == ((n - 2, n), (m - 1, m)) for last, n, m in lasts]) > 0.8


def test_the_table_is_in_moses_format(idioms, tmp_path):
    lines = idioms[2].phrase_table(tmp_path / "table", min_count=0)
    assert (tmp_path / "table").read_text().splitlines() == lines == sorted(lines)
    rows, sums = [line.split(" ||| ") for line in lines], [Counter(), Counter()]
    assert ["hot dog", "&#91;saucisse&#124;s&#93;", "0-0 1-0"] in [[row[0], row[1], row[3]] for row in rows]
    for source, target, scores, _, counts in rows:
        (of_target, of_source, joint), numbers = map(float, counts.split()), list(map(float, scores.split()))
        assert numbers[::2] == pytest.approx([joint / of_target, joint / of_source], rel=1e-4)
        assert 0 < prod(numbers) <= max(numbers) <= 1
        sums[0][target] += numbers[0]
        sums[1][source] += numbers[2]
    np.testing.assert_allclose([*sums[0].values(), *sums[1].values()], 1, atol=1e-4)


def test_a_longer_phrase_pair_that_is_used_once_stays_out_of_the_file(tmp_path):
    pairs = [*planted_pairs(50, 4)[0], (["a", "secret"], ["un", "mystere"])]
    PhraseAligner(growth=1, concentration=1, random_state=0).fit(pairs).save(tmp_path / "m")
    assert not [
        line
        for line in fastgibbs.load(tmp_path / "m").phrase_table(min_count=0)
        if "a secret" in line or "un mystere" in line
    ]


@pytest.mark.parametrize(
    "params", [{"max_phrase_length": 16}, {"growth": 0}, {"adjacency": np.nan}, {"threshold": 2}]
)
def test_a_wrong_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        PhraseAligner(**params).fit([(["a"], ["b"])])
