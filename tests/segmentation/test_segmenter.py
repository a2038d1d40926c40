import tracemalloc
import unicodedata
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from fastgibbs import WordSegmenter, load, metrics
from fastgibbs._system import memory
from fastgibbs.data.utterances import Utterances
from fastgibbs.segmentation.words import word_counts
from tests.cases import CASES, assert_same_fit, planted_utterances

GOLD = planted_utterances(400)
TEXTS = list(map("".join, GOLD))


def quick(**params):
    return WordSegmenter(**{"max_iter": 30, "random_state": 0} | params)


@pytest.mark.parametrize("order", [1, 2])
def test_it_finds_planted_words_in_old_text_and_new(order):
    model, new = quick(order=order), planted_utterances(50, seed=1)
    assert metrics.token_f_score(GOLD, model.fit_predict(TEXTS)) > 0.9
    assert metrics.token_f_score(new, model.predict(map("".join, new))) > 0.9
    assert next(iter(model.lexicon_)) == "ta"


def test_the_lexicon_counts_the_last_sweeps_words():
    model = quick(burn_in=29)
    assert Counter(chain(*model.fit_predict(TEXTS))) == model.lexicon_
    assert model.history_["n_words"][-1] == len(model.lexicon_)
    assert model.history_["n_tokens"][-1] == model.assignments_.sum()


def test_recutting_whole_types_finds_a_more_probable_state():
    objectives = [
        quick(order=1, burn_in=n, temperature=1).fit(TEXTS).history_["objective"][-1] for n in (0, 20)
    ]
    assert objectives[1] > objectives[0] + 100


def test_a_longer_text_has_fewer_sweeps_and_still_converges():
    short, long = (WordSegmenter(order=1, max_word_length=4).fit(TEXTS * n) for n in (1, 14))
    assert (short.n_iter_, long.n_iter_, short.converged_, long.converged_) == (200, 180, True, True)


def test_any_text_comes_back_whole_and_no_letter_is_split():
    family, flag, accented = "👩\u200d👩\u200d👧", "🇨🇿", "e\u0301"
    texts = [
        f"我们{family}是{flag}学生",
        f" caf{accented}\u3000café\t\r\n",
        "",
        " ",
        "नमस्ते",
        "a\0b\ud800",
        "ก็",
    ] * 3
    model = quick(max_word_length=1)
    for found in (model.fit_predict(texts), model.predict(texts)):
        assert list(map("".join, found)) == texts
        assert {family, flag, accented, "\u3000", "\t\r\n"} <= set(chain(*found))
    assert model.lexicon_[unicodedata.normalize("NFC", accented)] == 6
    assert [len(row) for row in model.transform(texts)] == [max(len(text) - 1, 0) for text in texts]
    assert model.transform([f"f{accented} c"])[0].tolist() == pytest.approx([1, 0, 1, 1])
    assert model.score(["caf é", " "]) == pytest.approx(model.score(["caf", accented]))


def test_no_word_is_too_long_or_holds_a_space():
    found = quick(max_word_length=4).fit_predict(["a" * 200, "ab \u0301cd"])
    assert max(map(len, found[0])) <= 4
    assert " " in found[1]


def test_a_very_long_utterance_is_learnt_and_cut_without_underflow():
    gold, model = [list(chain(*GOLD))], quick(order=1)
    assert metrics.token_f_score(gold, model.fit_predict(["".join(TEXTS)])) > 0.9
    text = "".join(TEXTS) * 30 + "?" * 1000
    assert model.score([text[:-1000]]) == pytest.approx(30 * model.score(["".join(TEXTS)]), rel=0.01)
    assert "".join(model.predict([text])[0]) == text
    assert np.isfinite(model.transform([text])[0]).all()


def test_the_counts_grow_without_changing_a_bit_up_to_their_limit(monkeypatch):
    case, make = CASES["segmenter-order-2"], word_counts.WordCounts.__init__
    grown = case.fit()
    monkeypatch.setattr(word_counts, "MOST_NODES", 512)
    with pytest.raises(ValueError, match="limit of 512"):
        case.fit()
    monkeypatch.undo()
    monkeypatch.setattr(word_counts.WordCounts, "__init__", lambda *a: make(*a[:3], [2**15] * 2))
    assert_same_fit(grown, case.fit())


@pytest.mark.parametrize(
    "params",
    [
        {"concentration": 1e-3, "pair_concentration": 1e-3, "stop_probability": 0.9, "max_word_length": 32},
        {"concentration": 1e5, "stop_probability": 0.01, "temperature": (1000, 0.1), "max_word_length": 32},
    ],
)
def test_extreme_parameters_give_finite_answers(params):
    texts = [*TEXTS[:30], *["".join(map(chr, range(0x4E00, 0x4E40)))] * 5]
    assert np.isfinite(quick(**params).fit(texts).score_samples([*texts, "?" * 200])).all()


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        ("one text", {}, "splitlines"),
        ([["a", "b"]], {}, "Utterance 0 .* Join its words"),
        (["a", None], {}, "Utterance 1"),
        (["", " "], {}, "no letters"),
        (TEXTS, {"order": 3}, "order"),
        (TEXTS, {"max_word_length": 33}, "max_word_length"),
        (TEXTS, {"stop_probability": 1}, "stop_probability"),
        (TEXTS, {"temperature": 0.01}, "temperature"),
    ],
)
def test_a_mistake_is_named(X, params, message):
    with pytest.raises(ValueError, match=message):
        quick(**params).fit(X)


@pytest.mark.parametrize("order", [1, 2])
def test_new_text_is_cut_by_a_lexicon_that_the_user_has_changed(order, tmp_path):
    model = quick(order=order).fit(TEXTS)
    assert model.predict(["kiromun", "nisel"]) == [["kiro", "mun"], ["ni", "sel"]]
    scores = model.score_samples(TEXTS)
    model.lexicon_["sumo"] = 0
    np.testing.assert_array_equal(model.score_samples(TEXTS), scores)
    del model.lexicon_["kiro"]
    model.lexicon_ |= {"ki": 100, "ro": 100, "nisel": 5000}
    model.save(tmp_path / "m")
    for each in (model, load(tmp_path / "m")):
        assert each.predict(["kiromun", "nisel"]) == [["ki", "ro", "mun"], ["nisel"]]
    score = model.score(["mimi"])
    model.concentration_ *= 10
    assert model.score(["mimi"]) > score


@pytest.mark.parametrize("order", [1, 2])
def test_sampling_and_a_warm_start_begin_with_the_text_as_a_set_lexicon_cuts_it(order):
    model = quick(order=order, warm_start=True).fit(TEXTS)
    del model.lexicon_["kiro"]
    model.lexicon_ |= {"ki": 100, "ro": 100}
    assert next(model.sample_posterior(TEXTS, 1)).sum() > 1.1 * model.assignments_.sum()
    lexicon = model.set_params(max_iter=1, burn_in=0).fit(TEXTS).lexicon_
    assert lexicon["ki"] > lexicon.get("kiro", 0)


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [({"taxi": 1}, "never saw a letter 'x'"), ({"a" * 21: 1}, "1 to 20"), ({"ta": 0.5}, "'ta'"), ({}, "sum")],
)
def test_a_wrong_lexicon_is_named(lexicon, message, tmp_path):
    model = quick(max_iter=2).fit(TEXTS)
    model.lexicon_ = lexicon
    for call in (lambda: model.predict(["ta"]), lambda: model.save(tmp_path / "m")):
        with pytest.raises(ValueError, match=message):
            call()


def varied_text(n_letters):
    """As in Chinese, many letters, of which a few are common."""
    letters = np.minimum(np.random.default_rng(0).zipf(1.2, (n_letters // 20, 20)), 5000)
    return ["".join(map(chr, row + 0x4E00)) for row in letters]


@pytest.mark.parametrize("n_letters", [24_000, 33_000])  # the counts double somewhere between
@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_memory_that_is_asked_for_covers_the_measured_peak(order, n_letters, monkeypatch):
    """Order 0 stands for reading alone."""
    texts = varied_text(n_letters)
    job = quick(order=order, max_iter=9, n_init=2).fit_predict if order else Utterances.read
    job(texts[:5])
    tracemalloc.start()
    try:
        job(texts)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(memory, "machine_memory", lambda: 2.5 * peak)
    job(texts)
    monkeypatch.setattr(memory, "machine_memory", lambda: peak)
    with pytest.raises(MemoryError, match=f"(Segmenting|Reading) {n_letters:,}"):
        job(texts)


def test_the_scores_of_a_worked_example():
    true, found = [["look", "at", "it"], [], ["at"]], [["lookat", " ", "it"], [], ["a", "t"]]
    assert metrics.token_f_score(true, found) == pytest.approx(2 * 1 / (4 + 4))
    assert metrics.boundary_f_score(true, found) == pytest.approx(2 * 1 / (2 + 2))
    assert metrics.lexicon_f_score(true, found) == pytest.approx(2 * 1 / (3 + 4))
    for wrong, message in (
        (["look at it", "", "at"], "split"),
        (found[:2], "same number"),
        (found[::-1], "Utterance 0"),
    ):
        with pytest.raises(ValueError, match=message):
            metrics.token_f_score(true, wrong)


def test_the_command_segments_scores_saves_and_loads(run, refuse):
    Path("gold.txt").write_text("\ufeff" + "\r\n".join(["", *map(" ".join, GOLD)]), "utf-8")
    Path("plain.txt").write_text("\n".join(["", *TEXTS]))
    flags = "--order 1 --iterations 30"
    out, err = run(f"segment gold.txt --gold {flags} --save m.fgm --lexicon words.tsv")
    assert float(err.split("token F ")[1][:6]) > 0.9
    assert out.replace(" ", "").splitlines() == ["", *TEXTS]
    assert run(f"segment plain.txt {flags}")[0] == out
    assert Path("words.tsv").read_text().startswith("ta\t")
    assert run("segment plain.txt --load m.fgm")[0].splitlines()[1:4] == list(map(" ".join, GOLD[:3]))
    assert "known boundaries" in run("segment gold.txt --load m.fgm")[1]
    assert "WordSegmenter" in run("info m.fgm")[0]
    run("segment plain.txt --iterations 2 --checkpoint c.fgm")
    assert "Delete the checkpoint" in refuse("segment plain.txt --order 1 --checkpoint c.fgm")
    assert "has none" in refuse("segment plain.txt --gold")
    assert "--order is for training" in refuse("segment plain.txt --load m.fgm --order 2")
    assert "not a tagger" in refuse("tag gold.txt --load m.fgm --format text")


def test_it_finds_the_words_of_speech_to_children(data_folder):
    gold = [line.split() for line in Path(data_folder, "structure/br-phono.txt").read_text().splitlines()]
    assert metrics.token_f_score(gold, quick(max_iter=45).fit_predict(map("".join, gold))) > 0.67
