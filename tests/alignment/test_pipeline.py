"""The HMM aligner with more evidence, and among other programs."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fastgibbs
from fastgibbs import HMMAligner
from fastgibbs.cli import main
from fastgibbs.metrics import alignment_error_rate
from tests.cases import assert_same_fit, planted_pairs

PAIRS, LINKS = planted_pairs(400, 9)
COMMAND = [sys.executable, "-m", "fastgibbs"]


def as_lines(pairs):
    return "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in pairs)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text(as_lines(PAIRS))


def test_scores_tell_shuffled_and_cut_pairs_from_true_ones():
    model, new = HMMAligner().fit(PAIRS), planted_pairs(100, 12, seed=1)[0]
    shuffled = [(source, target) for (source, _), (_, target) in zip(new, new[::-1], strict=True)]
    for spoilt in (shuffled, [(source, target[: len(target) // 2]) for source, target in new]):
        assert roc_auc_score([1] * 100 + [0] * 100, model.pair_scores(new + spoilt)[:, 0]) > 0.98
    odd = model.pair_scores([([], ["a"]), (new[0][0],) * 2, (["never"], ["seen"])])
    assert (odd[0] == -1000).all()
    assert (odd <= 0).all()
    np.testing.assert_array_equal(model.pair_scores(new)[7], model.pair_scores(new[7:8])[0])


def test_each_direction_links_its_tokens_once_at_most():
    forward, reverse = (
        HMMAligner().fit(PAIRS).predict_directions(iter([(source * 2, target) for source, target in PAIRS]))
    )
    assert all(len({j for _, j in own}) == len(own) for own in forward)
    assert all(len({i for i, _ in own}) == len(own) for own in reverse)
    assert sum(map(len, reverse)) > sum(map(len, forward))


def test_spelling_counts_only_where_look_alikes_are_translations():
    rng = np.random.default_rng(0)
    rows, orders = rng.integers(300, size=(150, 30)), [rng.permutation(30) for _ in range(150)]
    links = [sorted((i, j) for j, i in enumerate(order.tolist())) for order in orders]
    for shift, prior in ((0, 0.5), (1, 0.0)):
        X = [
            ([*map(str, row)], [*map(str, (row[order] + shift) % 300)])
            for row, order in zip(rows, orders, strict=True)
        ]
        found = (model := HMMAligner()).fit_predict(X)
        assert model.spelling_prior_ == (prior,) * 3
        assert found == HMMAligner(spelling_prior=prior).fit_predict(X)
        assert found != HMMAligner(spelling_prior=0.5 - prior).fit_predict(X)
        assert alignment_error_rate(links, found) < 0.1


def test_known_links_are_kept_and_learnt_from():
    X = [(["a", "b"], ["x", "y"])] * 10
    assert HMMAligner().fit_predict(X, links=[[(0, 1), (1, 0)]] * 5 + [None]) == [[(0, 1), (1, 0)]] * 10
    assert HMMAligner().fit_transform(X, links=[[(0, 1), (1, 0)]] * 5)[-1].argmax(axis=1).tolist() == [1, 0]
    model = HMMAligner().fit(X)
    assert model.predict(X[:1]) == [[(0, 0), (1, 1)]]
    assert (0, 1) in model.predict([([], []), X[0]], links=[[], {(0, 1)}])[1]
    with pytest.raises(ValueError, match=r"\(2, 0\) for pair 1, which has 2 and 2"):
        model.fit(X, links=[[], [(2, 0)]])
    with pytest.raises(ValueError, match="same data"):
        model.set_params(warm_start=True).fit(X, links=[[(0, 1)]])


def test_a_dictionary_decides_what_the_text_leaves_open_and_survives_a_resume():
    X = [*PAIRS, (["red", "wine"], ["vin", "rouge"])]
    dictionary = {"Red": ["rouge"], "wine": "vin", "ice cream": "glace"}
    model = HMMAligner()
    assert model.fit_predict(X)[-1] != model.fit_predict(X, dictionary=dictionary)[-1] == [(0, 1), (1, 0)]
    assert model.translations("cream") == [("glace", 1)]
    HMMAligner(max_iter=2).fit(X, dictionary=dictionary).save("m")
    assert_same_fit(model, fastgibbs.load("m", warm_start=True, max_iter=6).fit(X, dictionary=dictionary))
    with pytest.raises(ValueError, match="dictionary must have"):
        model.fit(X, dictionary=["red"])


def test_a_saved_model_learns_new_words_and_keeps_the_old():
    pairs, links = planted_pairs(300, 9, seed=2)
    new = [([f"q{word}" for word in source], [f"j{word}" for word in target]) for source, target in pairs]
    (model := HMMAligner().fit(PAIRS)).save("m")
    before = alignment_error_rate(links, model.predict(new))
    assert_same_fit(model.partial_fit(new).partial_fit([]), fastgibbs.load("m").partial_fit(new))
    assert alignment_error_rate(links, model.predict(new)) < min(before, 0.05)
    assert alignment_error_rate(LINKS, model.predict(PAIRS)) < 0.05


def test_one_command_writes_scores_both_directions_and_the_pairs_to_keep(tmp_path):
    spoilt = [(source, target) for (source, _), (_, target) in zip(PAIRS[:20], PAIRS[20:], strict=False)]
    (tmp_path / "text").write_text(as_lines(X := [*spoilt, ([], []), *PAIRS]))
    (tmp_path / "words.csv").write_text("Note,Target,Source\nsure,aazu,aawa\n")
    (tmp_path / "known").write_text("0-0\n")
    flags = (
        "--scores s --kept k --forward f --reverse r --dictionary words.csv --links known --save m -o links"
    )
    assert main(["align", "-i", "text", *flags.split()]) == 0
    model, kept = fastgibbs.load("m"), (tmp_path / "k").read_text().splitlines()
    np.testing.assert_allclose(np.loadtxt("s"), model.pair_scores(X), rtol=1e-5)
    assert len(set(kept) & set(as_lines(spoilt).splitlines())) <= 1 < 360 < len(kept)
    assert tuple(fastgibbs.alignment.read_links(name)[0] for name in "fr") == model.predict_directions(X)
    assert "sure" not in model.source_vocabulary_ | model.target_vocabulary_
    assert "aazu" not in model.source_vocabulary_
    assert (tmp_path / "links").read_text().startswith("0-0")
    (tmp_path / "text").write_text("fresh ||| frais\n")
    assert main(["align", "-i", "text", "--load", "m", "--update", "--save", "m2"]) == 0
    assert fastgibbs.load("m2").translations("fresh") == [("frais", 1)]


def test_the_command_writes_a_phrase_table(tmp_path):
    assert main(["align", "-i", "text", "--phrase-table", "table.gz", "--save", "m"]) == 0
    assert (
        gzip.decompress((tmp_path / "table.gz").read_bytes()).decode().splitlines()
        == fastgibbs.load("m").phrase_table()
    )
    assert main(["align", "-i", "text", "--load", "m", "--scores", "s"]) == 1


@pytest.mark.parametrize("flags", ["-d -o", "-r", "-d -N -r"])
def test_a_table_from_p_gives_the_same_links_and_scores_under_f(flags, capsys):
    assert main(["fast-align", "-i", "text", "-s", "-p", "table", "-t", "-1000", *flags.split()]) == 0
    trained, said = capsys.readouterr()
    ratio, tension = (
        next(line for line in said.splitlines() if words in line).split()[-1]
        for words in ("expected target length", "final tension")
    )
    assert (
        main(
            [
                "fast-align",
                "-i",
                "text",
                "-f",
                "table",
                "-m",
                ratio,
                *flags.split(),
                *["-T", tension] * ("-d" in flags),
            ]
        )
        == 0
    )
    rows = [[line.split(" |||") for line in text.splitlines()] for text in (trained, capsys.readouterr().out)]
    assert "".join(f"{row[0]} |||{row[1]}\n" for row in rows[1]) == as_lines(PAIRS)
    assert (
        np.mean([old[0] == new[2].strip() for old, new in zip(*rows, strict=True)]) > 0.9
    )  # ties may differ
    np.testing.assert_allclose(*([float(row[-1]) for row in own] for own in rows), rtol=1e-3)


@pytest.mark.parametrize("command", ["align --load m", "fast-align -i - -f table"])
def test_a_resident_command_answers_each_line_before_it_gets_the_next(command, capsys):
    assert (
        main(["fast-align", "-i", "text", "-p", "table"]) == main(["align", "-i", "text", "--save", "m"]) == 0
    )
    capsys.readouterr()
    assert main([*command.split(), "-i", "text"]) == 0
    expected, pipes = capsys.readouterr().out, dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *command.split()], text=True, **pipes) as process:
        for pair, line in zip(PAIRS[:3], expected.splitlines(True), strict=False):
            print(as_lines([pair]), end="", file=process.stdin, flush=True)
            assert process.stdout.readline() == line
        print("no separator", file=process.stdin, flush=True)
        assert process.wait(60) == 1
        assert "Line 4 of standard input" in process.stderr.read()
    packed = gzip.compress(as_lines(PAIRS).encode())
    assert (
        subprocess.run(
            [*COMMAND, *command.split()], input=packed, capture_output=True, check=True
        ).stdout.decode()
        == expected
    )
