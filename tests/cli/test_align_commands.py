"""`align`, `fast-align` and `symmetrize`, and the files that they read."""

import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import poisson

import fastgibbs
from fastgibbs import IBM1, LDA, HMMAligner, symmetrize
from fastgibbs._training.workers import Workers
from fastgibbs.alignment import read_bitext
from fastgibbs.data import tokenizer
from tests.cases import planted_pairs

PAIRS, GOLD = planted_pairs(80, 6)
PAIRS[1] = (
    ["café", "10\u00a0000", "a\u3000b", "x\x0cy\x1c\u2028\x85"],
    ["10\u00a0000", "café", "a\u3000b", "=1+1"],
)
GOLD[1] = [(0, 1), (1, 0), (2, 2)]
TEXT = "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in PAIRS)


def as_text(links):
    return "".join(" ".join(f"{i}-{j}" for i, j in row) + "\n" for row in links)


@pytest.fixture
def run(run):
    """In a folder that has the file `bitext`."""
    Path("bitext").write_bytes(TEXT.encode())

    return run


@pytest.fixture(scope="module")
def expected():
    return as_text(HMMAligner().fit_predict(PAIRS))


def test_links_go_to_standard_output_and_progress_to_standard_error(expected):
    command = [sys.executable, "-m", "fastgibbs", "align"]
    result = subprocess.run(command, input=gzip.compress(TEXT.encode()), capture_output=True, check=True)
    assert result.stdout.decode() == expected
    assert b"80 pairs" in result.stderr
    assert b"%" not in result.stderr  # a bar is for a terminal


@pytest.mark.parametrize("flags", ["", "--save m.fgm --checkpoint c.fgm --lexicon words.csv"])
def test_training_does_not_wait_for_the_slow_imports(run, flags):
    command = [sys.executable, "-X", "importtime", "-m", "fastgibbs", "align", "-i", "bitext", *flags.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imports
    assert not any(name in imports for name in ("sklearn", "scipy.special", "scipy.sparse"))


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\n\ufeff", 1).encode(),
        TEXT.replace(" ", " \t ").replace("\n", " \n").encode(),
        TEXT.replace(" |||", "\r \r |||").encode(),
        TEXT[:-1].encode(),
        TEXT.replace("\n", "\r\n")[:-1].encode(),
        gzip.compress(TEXT[:90].encode()) + gzip.compress(TEXT[90:].encode()),
    ],
    ids=["Windows", "CR twice", "CR", "joined", "gaps", "pasted", "no last newline", "a last CR", "gzip"],
)
def test_a_file_as_editors_save_it_reads_the_same(data, tmp_path):
    (tmp_path / "bitext").write_bytes(data)
    assert read_bitext(tmp_path / "bitext") == PAIRS


def test_many_distinct_words_are_all_told_apart(tmp_path):
    pairs = [([f"s{n}", f"é{n}"], [f"t{n}", "the"]) for n in range(60_000)]
    (tmp_path / "bitext").write_bytes(
        "\n".join(f"{' '.join(s)} ||| {' '.join(t)}" for s, t in pairs).encode()
    )
    assert read_bitext(tmp_path / "bitext") == pairs


SAME_HASH = "+WsjkS'`} #I/87M{A%\n"


@pytest.mark.parametrize(
    "text", [TEXT, SAME_HASH, "\n\n\na b c d e f g h i j k l m n o p\n", "\n" * 9, "a\n"]
)
def test_threads_read_the_same_tokens(text, monkeypatch):
    monkeypatch.setattr(tokenizer, "PART_BYTES", 1)
    monkeypatch.setattr(tokenizer, "FIRST_CAPACITY", 1)
    with Workers(7) as workers:
        lines = tokenizer.tokenize(text.encode(), "text", workers)
    expected = [line.split(" ") if line else [] for line in text.split("\n")[:-1]]
    assert lines.split([lines.symbols[number] for number in lines.ids]) == expected


def test_two_files_an_encoding_threads_and_an_output_file(run, expected):
    for side, name in enumerate(["source", "target"]):
        Path(name).write_bytes("\r\n".join(" ".join(pair[side]) for pair in PAIRS).encode("utf-16"))
    assert run("align -s source -t target --encoding utf-16 --threads 3 --quiet -o out.gz") == ("", "")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == expected


@pytest.mark.parametrize("command", ["align", "fast-align -dov", "fast-align -rs"])
def test_one_line_out_for_each_line_in_and_identical_pairs_get_identical_links(run, command):
    clean = run(f"{command} -i bitext")[0]
    Path("gaps").write_bytes(f"\n{TEXT}new |||\n ||| neu\n|||\n \t\n{'long ' * 2001} ||| x\n\n".encode())
    out, err = run(f"{command} -i gaps")
    assert out == f"\n{clean}" + "\n" * 6
    assert "warning" in err
    assert "line 86 of gaps" in err

    Path("twice").write_bytes(2 * TEXT.encode())
    lines = run(f"{command} -i twice")[0].splitlines()
    assert lines[:80] == lines[80:]
    for text in ("", "\n\na |||\n"):
        Path("empty").write_text(text)
        assert run(f"{command} -i empty")[0] == "\n" * text.count("\n")


@pytest.mark.parametrize("command", ["align", "fast-align"])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a ||| b\n\nc d\n", "Line 3 of bad has no '|||'"),
        (b"a ||| b\r\nc ||| d ||| e\r\n", "Line 2 of bad has 2 '|||'"),
        (b"a|||b\n", "a space on either side"),
        (
            "a ||| b\ncafé ||| b".encode("cp1252"),
            "bad is not utf-8 text, at line 2. Save it as UTF-8, or name its encoding with --encoding",
        ),
        (TEXT.encode("utf-32"), "--encoding"),
        ("a ||| b".encode("utf-16-le"), "--encoding"),
        (gzip.compress(TEXT.encode())[:-30], "bad is a damaged gzip"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_cause(run, command, data, message):
    Path("bad").write_bytes(data)
    assert message in run(f"{command} -i bad", status=1)[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-s bitext -t short", "bitext has 80 lines and short has 1"),
        ("-s bitext", "both -s and -t"),
        ("-i missing", "missing"),
        ("-i bitext --encoding klingon", "klingon"),
        ("-i bitext -o ./bitext", "would overwrite"),
        ("-i bitext --save m --lexicon m", "would overwrite"),
        ("-i bitext --save nowhere/m", "--save cannot write"),
        ("-i bitext --load short", "not a fastgibbs model"),
        ("-i bitext --load topics", "LDA, not an aligner"),
        ("-i bitext --load topics --keep-case", "is for training"),
    ],
)
def test_wrong_flags_are_refused_before_any_training(run, flags, message):
    Path("short").write_text("a\n")
    LDA(1, max_iter=1).fit([["a"]]).save("topics")
    err = run(f"align {flags}", status=1)[1]
    assert message in err
    assert "%" not in err
    assert Path("bitext").read_bytes() == TEXT.encode()


def test_a_saved_model_aligns_the_same_lines_and_new_ones(run, expected, monkeypatch):
    assert run("align -i bitext --save model.fgm")[0] == expected
    assert run("align -i bitext --load model.fgm")[0] == expected
    HMMAligner(max_iter=2, checkpoint="stopped.fgm").fit(PAIRS)
    assert run("align -i bitext --checkpoint stopped.fgm")[0] == expected
    assert fastgibbs.load("stopped.fgm").n_iter_ == 6
    assert len(run("align -i bitext --load model.fgm --threshold 0.01")[0]) > len(expected)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"aawa Oslo ||| Oslo aazu\n")))
    assert run("align --load model.fgm")[0] == "0-1 1-0\n"
    model = IBM1(inference="em").fit(PAIRS)
    model.save("ibm1.fgm")
    assert run("align -i bitext --load ibm1.fgm")[0] == as_text(model.predict(PAIRS))


def test_options_reach_the_model(run):
    model = HMMAligner(fold_case=False, prefixes=(), threshold=0.3)
    assert run("align -i bitext --keep-case --prefixes --threshold 0.3")[0] == as_text(
        model.fit_predict(PAIRS)
    )


def test_a_lexicon_has_exact_words_for_programs_and_no_formula_for_spreadsheets(run):
    run("align -i bitext --lexicon words.tsv")
    run("align -i bitext --lexicon words.CSV")
    rows = [line.split("\t") for line in Path("words.tsv").read_bytes().decode().split("\n")[:-1]]
    assert [row[:2] for row in rows] == [list(row[:2]) for row in HMMAligner().fit(PAIRS).lexicon()]
    assert "=1+1" in [row[1] for row in rows]
    with Path("words.CSV").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [[word.replace("=1", "'=1") for word in row] for row in rows]


def test_gold_links_are_scored_and_those_from_1_are_noticed(run, expected):
    Path("gold").write_text("".join(expected.splitlines(keepends=True)[:20]) + "\n\n")
    out, err = run("align -i bitext --gold gold")
    assert out == expected
    assert "First 20 pairs against gold: precision 1.0000, recall 1.0000, alignment error rate 0.0000" in err
    Path("gold").write_text(as_text([[(i + 1, j + 1) for i, j in row] for row in GOLD]))
    assert "--gold-one-based" in run("align -i bitext --gold gold", status=1)[1]
    assert "error rate 0.0" in run("align -i bitext --gold gold --gold-one-based")[1]


def test_a_closed_pipe_loses_no_model_and_prints_no_traceback(run):
    command = [sys.executable, "-m", "fastgibbs", "align", "-i", "bitext", "--quiet", "--save", "model.fgm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert Path("model.fgm").exists()


@pytest.mark.parametrize(
    ("flags", "params"),
    [
        ("", {"inference": "em"}),
        ("-d -I 3", {"inference": "em", "diagonal": True, "max_iter": 2}),
        (
            "-d -o -v",
            {"inference": "variational", "translation_prior": 0.01, "diagonal": True, "learn_tension": True},
        ),
        (
            "-dv -a 0.5 -q 0.3 -T 2",
            {
                "inference": "variational",
                "translation_prior": 0.5,
                "diagonal": True,
                "null_probability": 0.3,
                "tension": 2,
            },
        ),
        ("-N", {"inference": "em", "null_weight": 0}),
    ],
)
def test_fast_aligns_flags_have_their_meanings(run, flags, params):
    model = IBM1(**{"max_iter": 4, "learn_tension": False, "smooth_unmet": False} | params)
    swapped = model.fit_predict([pair[::-1] for pair in PAIRS])
    assert run(f"fast-align -i bitext {flags} -r")[0] == as_text(
        [sorted((i, j) for j, i in row) for row in swapped]
    )

    by_target = as_text([sorted(row, key=lambda link: link[1]) for row in model.fit_predict(PAIRS)])
    assert run(f"fast-align -i bitext {flags}")[0] == by_target
    links, scores = zip(
        *(line.split(" ||| ") for line in run(f"fast-align -i bitext {flags} -s")[0].splitlines()),
        strict=True,
    )
    n_sources, n_targets = np.array([list(map(len, pair)) for pair in PAIRS]).T
    lengths = poisson.logpmf(n_targets, 0.05 + n_sources * np.mean(n_targets / n_sources))
    assert list(links) == by_target.splitlines()
    np.testing.assert_allclose(np.array(scores, float), model.score_samples(PAIRS) + lengths, rtol=1e-5)


def test_one_iteration_of_fast_align_only_aligns(run):
    Path("bitext").write_text("a b c ||| z y x\nc ||| z\n")
    assert run("fast-align -i bitext -d -I 1")[0] == "0-0 1-1 2-2\n0-0\n"


@pytest.mark.parametrize("tension", ["-T 4", "--diagonal_tension 9 -q 0.3", "-T 0"])
def test_a_tension_implies_the_diagonal(run, tension):
    Path("bitext").write_text("p p p p ||| q q q q\n")
    implied = run(f"fast-align -i bitext -s {tension}")[0]
    assert implied == run(f"fast-align -i bitext -s {tension} -d")[0] != run("fast-align -i bitext -s")[0]


def test_links_follow_the_last_bars_and_precede_a_score(run):
    lines = {
        "": "",
        "a b ||| x y ||| 0-0 1-1": "0-0 1-1",
        "2-2 ||| 3-3 ||| 1-0": "1-0",
        "a ||| 7 ||| ": "",
        "4-4": "4-4",
        "0-1 1-0 ||| -12.5": "0-1 1-0",
        " ||| -1e+02": "",
        "a ||| 3 ||| 0-0 ||| -inf": "0-0",
    }
    Path("f").write_text("\n".join(lines))
    assert run("symmetrize -i f -j f -c union")[0].splitlines() == list(lines.values())
    Path("f").write_text("a ||| b ||| 0-0\na ||| b\n")
    assert "Line 2 of f has 'b', which is not a link" in run("symmetrize -i f -j f", status=1)[1]


def test_gold_links_may_follow_their_pairs(run, expected):
    lines = zip(TEXT.split("\n"), expected.splitlines(), strict=False)
    Path("gold").write_bytes("".join(f"{pair} ||| {links}\n" for pair, links in lines).encode())
    assert "error rate 0.0000" in run("align -i bitext --gold gold")[1]


def test_symmetrize_stands_in_for_atools(run):
    forward, reverse = [[(1, 1), (0, 0), (10, 123)], [], [(1, 0)]], [[(0, 0), (1, 2)], [], []]
    Path("f").write_text(as_text(forward), newline="\r\n")
    Path("r").write_text(as_text(reverse))
    assert run("symmetrize -i f -j r -c grow-diag")[0] == "0-0 1-1 1-2\n\n\n"
    assert run("symmetrize -i f -j r")[0] == as_text(symmetrize(forward, reverse))
    assert "'fmeasure'" in run("symmetrize -i f -j r -c fmeasure", status=2)[1]
    Path("r").write_text("0-0\n")
    assert "f has 3 lines and r has 1" in run("symmetrize -i f -j r", status=1)[1]
