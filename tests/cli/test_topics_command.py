"""`fastgibbs topics` and `info`."""

import csv
import errno
import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest

from fastgibbs import LDA, BayesianHMM, Tokenizer, load, load_corpus
from fastgibbs._training.loop import Loop
from tests import SAVED
from tests.texts import THEMES, as_table, themed_texts

TEXTS = [*themed_texts(), "", "of the 1999"]
ROWS = [["id", "text"], *([f"n{n}", text] for n, text in enumerate(TEXTS))]
FILES = ["documents.csv", "model.fgm", "report.html", "topics.csv"]
QUICK = "-k 4 --iterations 60"
COMMAND = [sys.executable, "-m", "fastgibbs"]


@pytest.fixture
def run(run):
    """In a folder that has the file `in.csv`."""
    Path("in.csv").write_bytes(as_table(ROWS).encode())
    return run


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def finds_the_themes(folder):
    topics = [row["main_topic"] for row in table(f"{folder}/documents.csv")[:60]]
    return len(set(topics[:4])) == 4 and topics == topics[:4] * 15


def test_a_table_becomes_a_model_two_tables_and_a_report(run):
    out, err = run("topics in.csv -k 4 --seed 1 -o new/out")
    assert sorted(contents("new/out")) == FILES
    assert finds_the_themes("new/out")
    assert "Dropped stop words" in err
    assert "2 of the documents have no word" in err

    topics = table("new/out/topics.csv")
    documents = table("new/out/documents.csv")
    model = load("new/out/model.fgm")
    assert [row["topic"] for row in topics] == ["0", "1", "2", "3"]
    assert [row["top_words"].split() for row in topics] == model.top_words(10)
    assert all(row["top_words"] in out for row in topics)
    assert sum(float(row["share"]) for row in topics) == pytest.approx(1, abs=1e-5)
    tokens = model.tokenizer_.transform(TEXTS)
    np.testing.assert_allclose([float(row["coherence"]) for row in topics], model.coherence(tokens), 1e-5)
    assert list(documents[0]) == ["id", "main_topic", "topic_0", "topic_1", "topic_2", "topic_3", "n_tokens"]
    assert [row["id"] for row in documents] == [row[0] for row in ROWS[1:]]
    shares = [list(map(float, list(row.values())[2:-1])) for row in documents]
    np.testing.assert_allclose(shares, model.doc_topic_, 1e-5)


def test_neither_threads_nor_the_form_of_the_table_change_a_byte(run):
    run(f"topics in.csv {QUICK} -o clean --threads 1")
    messy = as_table(
        [["A survey"], [], [" ID", "Text "], *ROWS[1:], ["", ""]], delimiter=";", lineterminator="\r\n"
    )
    Path("in.csv").write_bytes(messy.encode("utf-8-sig"))
    assert run(f"topics in.csv {QUICK} -o messy --threads 3 --text-column text --id-column id --quiet") == (
        "",
        "",
    )
    assert contents("clean") == contents("messy")


def test_blank_lines_keep_their_rows_and_change_no_topic(run):
    for name, separator in (("tight", "\n"), ("loose", "\n\n")):
        Path(name).write_bytes(separator.join(TEXTS[:60]).encode())
        run(f"topics {name} {QUICK} -o {name}.out")
    assert len(table("loose.out/documents.csv")) == 119
    np.testing.assert_array_equal(
        load("tight.out/model.fgm").topic_word_, load("loose.out/model.fgm").topic_word_
    )


@pytest.mark.parametrize(
    ("flags", "kind", "inference"),
    [
        ("--model Mixture", "UnigramMixture", "collapsed"),
        ("--model plsi", "PLSI", "em"),
        ("--model hdp", "HDP", "collapsed"),
        ("--inference variational", "LDA", "variational"),
    ],
)
def test_other_models_and_methods(run, flags, kind, inference):
    run(f"topics in.csv -k 4 {flags} -o out")
    model = load("out/model.fgm")
    assert (type(model).__name__, model.inference) == (kind, inference)
    assert finds_the_themes("out")


def test_it_chooses_the_number_of_topics(run):
    assert "Chose -k 4" in run("topics in.csv -k auto --iterations 100 -o out")[1]
    assert finds_the_themes("out")


def test_a_saved_model_prepares_new_documents_as_it_did_its_own(run):
    Path("stop").write_text("Moon | a comment on orbit\n# goal\nteam, coach")
    Path("in.csv").write_bytes(
        as_table([["text"], *([f"{t} New York" if n % 4 else t] for n, t in enumerate(TEXTS[:40]))]).encode()
    )
    run(f"topics in.csv {QUICK} --phrases --max-df 0.8 --stop-words english stop -o out")
    words = load("out/model.fgm").vocabulary_.keys()
    assert {"orbit", "goal", "new_york"} <= words
    assert not {"moon", "team", "coach", "the"} & words
    run("topics in.csv --load out -o again")
    assert contents("again") == {name: data for name, data in contents("out").items() if name != "model.fgm"}

    Path("new.txt").write_text("ROCKET to orbit, unheard of\n")
    run("topics new.txt --load out/model.fgm -o new")
    assert table("new/documents.csv")[0]["main_topic"] == table("out/documents.csv")[0]["main_topic"]
    Path("new.txt").write_text("nothing known\n")
    assert "no word that the model knows" in run("topics new.txt --load out -o new")[1]
    assert table("new/topics.csv")[0]["coherence"] == ""


def test_a_model_from_python_reads_text_too(run):
    LDA(4, random_state=0).fit(Tokenizer().fit_transform(TEXTS)).save("plain.fgm")
    assert "does not say how" in run("topics in.csv --load plain.fgm -o out")[1]
    assert finds_the_themes("out")


def test_counts_are_matched_to_a_model_by_their_words(run):
    def write(words):
        Path("vocab.txt").write_bytes("\n".join(words).encode())
        bags = ([f"{words.index(word)}:2" for word in THEMES[n % 4][n % 3 :]] for n in range(60))
        Path("in.dat").write_text("".join(f"{len(bag)} {' '.join(bag)}\n" for bag in bags))

    write(words := [word for theme in THEMES for word in theme])
    run("topics in.dat -k 4 -o out")
    assert finds_the_themes("out")
    assert list(load("out/model.fgm").vocabulary_) == words
    write(["new", *words[::-1]])
    run("topics in.dat --load out -o again")
    assert table("again/documents.csv") == table("out/documents.csv")


def test_no_text_becomes_a_formula(run):
    ids = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "x;=1+1", "\uff1d1", "a-b"]
    Path("in.csv").write_bytes(as_table([ROWS[0], *zip(ids, TEXTS, strict=False)]).encode())
    run(f"topics in.csv {QUICK} -o out")
    assert [row["id"] for row in table("out/documents.csv")] == [
        "'=1+1", "'+1+1", "'-1+1", "'@SUM(A1)", "x;'=1+1", "'\uff1d1", "a-b",
    ]  # fmt: skip
    Path("vocab.txt").write_text("=cmd\n")
    Path("in.dat").write_text("1 0:3\n")
    run("topics in.dat -k 1 -o out")
    assert table("out/topics.csv")[0]["top_words"] == "'=cmd"


@pytest.mark.parametrize("flags", [QUICK, "-k 4 --model plsi"])
def test_a_stopped_run_goes_on_to_the_same_bytes(python_handles_ctrl_c, run, monkeypatch, flags):
    run(f"topics in.csv {flags} -o whole")
    iterate = Loop._iterate

    def interrupt_at_three(loop):
        iterate(loop)
        if loop.iteration == 3:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_iterate", interrupt_at_three)
        assert "Run the same command" in run(f"topics in.csv {flags} -o out", status=130)[1]
    (checkpoint,) = Path("out").iterdir()
    assert "3 of at most" in run(f"info {checkpoint}")[0]
    assert "Going on" not in run(f"topics in.csv {flags} --seed 2 -o out")[1]
    assert "after 3 iterations" in run(f"topics in.csv {flags} -o out")[1]
    assert contents("out") == contents("whole")


def test_a_failed_run_harms_no_earlier_output(run, refuse, monkeypatch):
    run(f"topics in.csv {QUICK} -o out")
    earlier, save = contents("out"), LDA.save

    def fill_the_disk(model, path):
        save(model, path)
        if model.checkpoint is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(LDA, "save", fill_the_disk)
    assert "model.fgm: Cannot save: No space" in refuse("topics in.csv -k 2 --iterations 5 -o out")
    assert {name: data for name, data in contents("out").items() if "checkpoint" not in name} == earlier


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("in.csv", 2, "-o"),
        ("in.csv -o out -k many", 2, "or auto"),
        ("in.csv -o out -k 0", 2, "from 1"),
        ("in.csv -o out --model lsa", 2, "mixture"),
        ("in.csv -o out --thread 2", 2, "fastgibbs topics --help"),
        ("gone.csv -o out", 1, "gone.csv: No such file"),
        ("empty.txt -o out", 1, "no documents"),
        ("numbers.txt -o out", 1, "no words"),
        ("in.csv -o in.csv", 1, "cannot write"),
        ("in.csv -o in.csv/out", 1, "cannot write"),
        ("documents.csv -o .", 1, "would overwrite"),
        ("in.csv -o out --text-column body", 1, "'id', 'text'"),
        ("in.csv -o out --min-df 1000", 1, "--min-df 1"),
        ("in.csv -o out --stop-words french", 1, "no file 'french'"),
        ("in.csv -o out --inference gibbs", 1, "--inference for lda must be one of 'collapsed'"),
        ("in.csv -o out --encoding klingon", 1, "no text encoding"),
        ("in.csv -o out --vocabulary in.csv", 1, "is for counts"),
        ("in.dat -o out --phrases", 1, "is for text"),
        ("in.csv -o out --load in.csv", 1, "not a fastgibbs model"),
        ("in.csv -o out --load hmm.fgm", 1, "not a topic model"),
        ("in.csv -o out --load hmm.fgm --seed 0", 1, "--seed is for training"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(refuse, flags, status, message):
    Path("empty.txt").touch()
    Path("numbers.txt").write_text("1 2 3\n")
    Path("documents.csv").write_text("text\nwords\n")
    BayesianHMM(1, max_iter=1).fit([["a"]]).save("hmm.fgm")
    assert message in refuse(f"topics {flags}", status)
    assert not Path("out").exists()


def test_progress_shows_on_a_terminal_only_and_a_closed_pipe_ends_quietly(run):
    assert "%|" not in run(f"topics in.csv {QUICK} -o out")[1]
    (screen, terminal), (unread, pipe) = pty.openpty(), os.pipe()
    termios.tcsetwinsize(terminal, (24, 100))
    os.close(unread)
    status = subprocess.call(
        [*COMMAND, *f"topics in.csv {QUICK} -o piped".split()], stdout=pipe, stderr=terminal
    )
    shown = os.read(screen, 2**16)
    for descriptor in (screen, terminal, pipe):
        os.close(descriptor)
    assert status == 141
    assert b"60/60" in shown
    assert b"Error" not in shown
    assert contents("piped") == contents("out")


@pytest.mark.parametrize(("words", "slow"), [([], "numpy"), (["topics"], "sklearn"), (["tag"], "sklearn")])
def test_help_does_not_wait_for_slow_imports(words, slow):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: fastgibbs" in result.stdout
    assert "argparse" in result.stderr
    assert slow not in result.stderr


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.fgm")), ids=lambda path: path.stem)
def test_info_describes_any_model(run, path):
    model, lines = load(path), run(f"info '{path}'")[0].splitlines()
    assert lines[0].split() == ["model", type(model).__name__]
    assert any(line.split()[:2] == ["iterations", str(model.n_iter_)] for line in lines)


def test_it_says_in_one_line_what_it_read(run):
    texts = [f"Sie sagen, dass {word} aber nicht mit uns ist" for word in ("Krieg", "Geld")] * 10
    rows = [["Umfrage"], ["ID", "Text"], *enumerate(texts[:2]), [], *enumerate(texts[2:], 2)]
    Path("de.csv").write_text(as_table(rows, delimiter=";"), "utf-8")
    assert run("topics de.csv -k 2 -o out")[1].startswith(
        "Read 20 documents (csv, with semicolons, column 'Text', ids from 'ID'; skipped 1 row above the "
        "header at line 1; skipped 1 empty row at line 5) in German, and kept 20 tokens of 2 words.\n"
    )
    assert "(csv, with semicolons, column 'Text'," in (
        line := run("prepare de.csv -o de.fgc")[1].split("\n")[0]
    )
    assert line.endswith("in German.")
    assert "in French" in run("topics de.csv -k 2 -o out --language fr")[1]


def test_load_says_how_much_of_the_new_text_is_unknown(run):
    Path("old.txt").write_text("rocket moon\nhockey goal\n" * 5)
    Path("new.txt").write_text("The rocket to the moon\nhockey tennis\nthe\n")
    run("topics old.txt -k 2 -o old")
    run("prepare new.txt -o new.fgc")
    for line in ("topics new.fgc -o b", "prepare new.txt -o c.fgc", "topics new.txt -o a"):
        assert "25.0% of the tokens are unknown to the model, such as tennis." in run(f"{line} --load old")[1]
    assert [(row["main_topic"] == "", row["n_tokens"]) for row in table("a/documents.csv")] == [
        (False, "2"), (False, "1"), (True, "0"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", {"nasa", "mail", "rockets"}),
        ("--stem", {"nasa", "mail", "rocket"}),
        ("--keep-case --token-pattern '#?\\w+(-\\w+)*'", {"#NASA", "e-mail", "rockets"}),
        ("--stop-words auto stop.txt", {"nasa", "rockets"}),
        ("--stop-words stop.txt", {"the", "nasa", "rockets"}),
        ("--tokens-column lemmas", {"New York", "C++"}),
    ],
)
def test_users_choose_how_words_are_found(run, flags, words):
    Path("a.csv").write_text(
        as_table([["text", "lemmas"], ["The #NASA e-mail rockets", ["New York", "C++"]]])
    )
    Path("stop.txt").write_text("mail")
    run(f"topics a.csv -k 1 -o out {flags}")
    assert load("out/model.fgm").vocabulary_.keys() == words
    run(f"prepare a.csv -o a.fgc {flags}")
    assert set(load_corpus("a.fgc").words) == words
