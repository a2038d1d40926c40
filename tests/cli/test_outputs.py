"""What the commands may replace, and what is left when they fail."""

import bz2
import csv
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import pytest

import fastgibbs
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._training.loop import Loop
from fastgibbs.cli import _output_files, _own_files
from fastgibbs.readers import read_texts

TOPICS = "topics posts.txt -k 2 --iterations 4 -o out"
ALIGN = "align -i bitext -o links --save model --lexicon words"
SEGMENT = "segment unspaced --iterations 2 -o spaced --save model --lexicon words"

# Each command line, and the files that it writes.
RUNS = {
    TOPICS: ["out/topics.csv", "out/documents.csv", "out/model.fgm", "out/report.html"],
    ALIGN: ["words", "links", "model"],
    SEGMENT: ["words", "spaced", "model"],
    "tag posts.txt -k 2 --iterations 2 -o tags --save model": ["tags", "model"],
    "cluster posts.txt -k 2 -o paths --save model": ["paths", "model"],
    "symmetrize -i gold -j gold -o links": ["links"],
    "prepare posts.txt -o corpus": ["corpus"],
}
every_command = pytest.mark.parametrize("line", RUNS, ids=lambda line: line.split()[0])


@pytest.fixture(autouse=True)
def inputs(run, tmp_path_factory, monkeypatch):
    state = tmp_path_factory.mktemp("state")
    monkeypatch.setattr(_own_files, "_folder", lambda: state / "written")
    Path("texts/more").mkdir(parents=True)
    for name, text in {
        "posts.txt": "rocket moon orbit\nhockey goal team\n" * 8,
        "bitext": "a b ||| x y\nb c ||| y z\n",
        "unspaced": "thedog\nthecat\n",
        "gold": "0-0 1-1\n1-1\n",
        "other": "a b\nb c\n",
        "counts.dat": "2 0:1 1:2\n1 1:1\n",
        "vocab.txt": "ant\nbee\n",
        "texts/a.txt": "rocket moon",
        "texts/more/b": "hockey goal",
    }.items():
        Path(name).write_text(text)


@pytest.fixture
def no_attributes(monkeypatch):
    monkeypatch.setattr(os, "setxattr", failing(errno.ENOTSUP), raising=False)


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def contents():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_all(line, data):
    for path in map(Path, RUNS[line]):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)


def lock_on_replace(patch, name):
    """As Windows does with a file that Excel has open."""
    replace = os.replace

    def locked(source, target):
        if Path(name).resolve() in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        replace(source, target)

    patch.setattr(os, "replace", locked)


def during_training(patch, act):
    iterate = Loop._iterate
    patch.setattr(Loop, "_iterate", lambda loop: (act(), iterate(loop))[1])


def kept_files(err):
    return {name: Path(place) for name, place in re.findall(r"new (\S+) is kept as (\S+)[,.]\s", err)}


@every_command
def test_a_users_file_is_refused_before_any_work_unless_forced(run, line):
    for name in RUNS[line]:
        write_all(line, b"")
        Path(name).write_text("my only copy")
        before = contents()
        (complaint,) = run(line, status=1)[1].splitlines()
        assert f"would overwrite {name}" in complaint
        assert "--force" in complaint
        assert contents() == before
    run(f"{line} --force")
    assert b"my only copy" not in contents().values()
    assert contents().keys() == before.keys()


@every_command
def test_a_command_replaces_its_own_files_until_they_are_changed(run, refuse, no_attributes, line):
    write_all(line, b"")
    run(line)
    first = contents()
    for name in ("posts.txt", "bitext", "unspaced", "gold"):
        Path(name).write_text("".join(Path(name).read_text().splitlines(keepends=True)[:-1]))
    run(line)
    assert all(contents()[name] != first[name] for name in RUNS[line])
    with Path(RUNS[line][0]).open("ab") as file:
        file.write(b"a note")
    assert "has changed" in refuse(line)


def test_a_slip_of_flag_or_command_replaces_nothing(run, refuse):
    run(ALIGN)
    Path("words").rename("best words")
    for line in ("align -i bitext -o model", SEGMENT, "align -i bitext --lexicon 'best words'"):
        assert "would overwrite" in refuse(line)


def test_a_folder_of_topics_is_known_wherever_it_is_copied(run, refuse, no_attributes):
    run(TOPICS)
    shutil.rmtree(_own_files._folder())
    for name in ("topics.csv", "report.html"):
        shutil.copytree("out", "changed", dirs_exist_ok=True)
        Path("changed", name).write_bytes(Path("out", name).read_bytes().replace(b"rocket", b"Space"))
        assert "would overwrite" in refuse(TOPICS.replace("out", "changed"))
    shutil.copytree("out", "copy")
    run("topics posts.txt -k 3 --iterations 4 -o copy")
    assert fastgibbs.load("copy/model.fgm").n_components == 3


def test_a_report_does_not_vouch_for_a_model_from_elsewhere(run, refuse):
    fastgibbs.LDA(2, max_iter=2).fit([["rocket", "moon"], ["goal"]]).save("mine")
    run("topics posts.txt --load mine -o out")
    Path("mine").rename("out/model.fgm")
    assert "would overwrite out/model.fgm" in refuse(TOPICS)


def test_a_state_folder_that_cannot_be_written_fails_no_run(run, monkeypatch):
    monkeypatch.setattr(_own_files, "_folder", lambda: Path("gold/written"))
    run("symmetrize -i gold -j gold -o links")
    assert Path("links").read_text() == Path("gold").read_text()
    try:
        os.setxattr("gold", "user.test", b"")
    except (OSError, AttributeError):
        pytest.skip("The file system has no extended attributes")
    Path("gold").write_text("2-2\n")
    run("symmetrize -i gold -j gold -o links")
    assert Path("links").read_text() == "2-2\n"


def test_the_record_is_bounded_and_takes_many_writers_at_once(no_attributes, monkeypatch):
    def remember(number):
        _own_files.remember("tag", Path(str(number)), Path("gold"))

    def remembers(number):
        return _own_files.remembers("tag", Path(str(number)), _own_files.digest_of(Path("gold")))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(remember, range(100)))
    assert all(map(remembers, range(100)))
    for mark in _own_files._folder().iterdir():
        os.utime(mark, (0, 0))
    monkeypatch.setattr(_own_files, "MOST_MARKS", 20)
    remember(100)
    assert remembers(100)
    assert sum(map(remembers, range(101))) == 18


@pytest.mark.parametrize(
    "line",
    [
        "prepare texts -o texts/a.txt",
        "prepare texts -o texts/more/b",
        "prepare texts -o hard",
        "prepare texts -o soft",
        "prepare texts -o other",
        "prepare texts -o far/c.txt",
        "prepare counts.dat -o vocab.txt",
        "prepare posts.txt --stop-words none gold -o gold",
        "prepare other --kind pairs --target gold -o gold",
        "prepare posts.txt --load far -o far/model.fgm",
        "topics texts -o far",
        "align -i bitext --gold gold -o gold",
        "align -s other -t gold --lexicon gold",
        "align -i bitext --load far/model.fgm --save far/model.fgm",
        "align -o bitext",
        "tag posts.txt --dictionary other -o other",
        "tag posts.txt --checkpoint posts.txt",
        "cluster - --save bitext",
        "segment unspaced --lexicon ./unspaced",
        "symmetrize -i gold -j other -o other",
    ],
)
def test_no_input_is_replaced_even_by_force(refuse, monkeypatch, line):
    Path("far").mkdir()
    for name in ("far/c.txt", "far/model.fgm"):
        Path(name).write_text("words")
    for name in ("hard", "far/topics.csv"):
        os.link("texts/a.txt", name)
    for name, target in {
        "soft": "texts/a.txt",
        "texts/c.txt": "other",
        "texts/far": "far",
        "far/up": "texts",
    }.items():
        Path(name).symlink_to(Path(target).resolve())
    before = contents()
    with Path("bitext").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert re.search("would overwrite .* input", refuse(f"{line} --force"))
    assert contents() == before


def test_results_may_lie_among_the_documents_unless_they_would_be_read(run, refuse):
    for line in 2 * ["prepare texts -o texts/corpus.fgc", "topics texts -k 2 --iterations 4 -o texts/more"]:
        run(line)
    for name in ("new.txt", "more/new", "17.1", "new.md.gz"):
        assert "would read it as a document" in refuse(f"prepare texts -o texts/{name} --force")
    with pytest.warns(UserWarning, match="Left out"):
        assert read_texts("texts").ids == ["a.txt", "more/b"]


def test_the_function_prepare_keeps_its_inputs_too():
    Path("texts/notes.pdf").write_text("notes")
    corpus, before = fastgibbs.prepare("posts.txt", "corpus"), contents()
    with Path("posts.txt").open() as file:
        for source, path, reading in [
            ("texts", "texts/a.txt", {}),
            (Path("texts"), "texts/notes.pdf", {}),
            ("counts.dat", "vocab.txt", {}),
            ("counts.dat", "other", {"vocabulary": "other"}),
            ("other", "gold", {"kind": "pairs", "target_path": "gold"}),
            (file, "posts.txt", {}),
            (corpus, "corpus", {}),
        ]:
            with pytest.raises(ValueError, match="The corpus would overwrite"):
                fastgibbs.prepare(source, path, **reading)
    assert contents() == before


def test_a_link_to_itself_gets_one_line(refuse):
    Path("circle").symlink_to("circle")
    assert "circle: Too many levels" in refuse("align -i bitext -o circle")


def test_standard_output_is_an_output_too(refuse, monkeypatch):
    with Path("links").open("w") as redirected, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", redirected)
        assert "another output" in refuse("align -i bitext --save links")


@every_command
def test_a_read_only_file_is_found_before_any_work(run, line):
    write_all(line, b"")
    Path(RUNS[line][-1]).chmod(0o444)
    (complaint,) = run(f"{line} --force", status=1)[1].splitlines()
    assert "read-only or locked" in complaint


@every_command
@pytest.mark.parametrize("earlier", ["none", "linked", "copied"])
def test_one_locked_file_leaves_all_as_they_were_and_the_work_is_kept(run, monkeypatch, line, earlier):
    if earlier != "none":
        write_all(line, b"earlier")
    if earlier == "copied":
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    before = contents()
    with monkeypatch.context() as patch:
        lock_on_replace(patch, RUNS[line][-1])
        err = run(f"{line} --force", status=1)[1]
    assert err.splitlines()[-1] == f"fastgibbs: {RUNS[line][-1]}: Cannot save: Permission denied."
    after, kept = contents(), kept_files(err)
    assert before.items() <= after.items()
    assert all(name in err for name in after.keys() - before.keys())
    assert list(kept) == ([] if line.startswith(("topics", "symmetrize")) else RUNS[line])
    run(f"{line} --force")
    assert all(place.read_bytes() == Path(name).read_bytes() for name, place in kept.items())


@pytest.mark.parametrize("flags", ["--iterations 4", "--model plsi", "--model hdp --iterations 4"])
def test_after_a_failure_topics_finishes_without_training(run, monkeypatch, flags):
    line = f"topics posts.txt -k 2 {flags} -o"
    run(f"{line} whole")
    with monkeypatch.context() as patch:
        lock_on_replace(patch, "out/documents.csv")
        assert "model is kept in out/checkpoint-" in run(f"{line} out", status=1)[1]
    during_training(monkeypatch, lambda: pytest.fail("It trained again."))
    run(f"{line} out")
    whole, out = (
        {path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("whole", "out")
    )
    assert out == whole


def test_a_real_lock_is_found_before_training_and_after_it(run, monkeypatch):
    def chattr(change):
        return subprocess.run(["chattr", change, "spaced"], capture_output=True, check=False).returncode

    write_all(SEGMENT, b"earlier")
    if not shutil.which("chattr") or chattr("+i"):
        pytest.skip("No file can be made immutable here")
    try:
        (complaint,) = run(f"{SEGMENT} --force", status=1)[1].splitlines()
        chattr("-i")
        during_training(monkeypatch, lambda: chattr("+i"))
        err = run(f"{SEGMENT} --force", status=1)[1]
    finally:
        chattr("-i")
    assert "locked" in complaint
    assert err.endswith(f"{complaint}\n")
    assert {Path(name).read_text() for name in RUNS[SEGMENT]} == {"earlier"}
    assert fastgibbs.load(kept_files(err)["model"]).n_iter_ == 2


def test_a_file_that_appears_during_training_stays_unless_it_is_the_same(run, monkeypatch):
    line = "segment unspaced --iterations 2"
    expected, text = run(line)[0], "my only copy"
    during_training(monkeypatch, lambda: Path("spaced").write_text(text))
    assert kept_files(run(f"{line} -o spaced", status=1)[1])["spaced"].read_text() == expected
    assert Path("spaced").read_text() == text
    Path("spaced").unlink()
    text = expected
    assert "kept" not in run(f"{line} -o spaced")[1]


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.ENOSPC, "Full"), 1), (KeyboardInterrupt(), 130)]
)
def test_the_model_is_kept_when_another_file_cannot_be_finished(run, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(_output_files, "write_packed", fail)
    before = contents()
    (place,) = kept_files(run(ALIGN, status)[1]).values()
    assert contents().keys() - before.keys() == {place.name}
    assert isinstance(fastgibbs.load(place), fastgibbs.HMMAligner)


def test_a_file_that_cannot_be_put_back_is_not_deleted(run, monkeypatch):
    write_all(ALIGN, b"earlier")
    replace, fail = os.replace, failing(errno.EIO)

    def break_after_one(source, target):
        replace(source, target)
        if Path(target).name == "words":
            monkeypatch.setattr(os, "replace", fail)

    monkeypatch.setattr(os, "replace", break_after_one)
    err = run(f"{ALIGN} --force", status=1)[1]
    assert Path(re.search(r"earlier content is in (\S+)\.\n", err)[1]).read_text() == "earlier"


def test_devices_pipes_and_links_are_written_through(run):
    os.mkfifo("pipe")
    Path("link").symlink_to("words")
    piped = []  # by a daemon, which cannot hold the tests up if nothing is ever written
    (reader := Thread(target=lambda: piped.append(Path("pipe").read_bytes()), daemon=True)).start()
    run(f"align -i bitext -o {os.devnull} --save pipe --lexicon link")
    run("align -i bitext --save model --lexicon words")
    reader.join(60)
    assert piped == [Path("model").read_bytes()]
    assert Path("link").is_symlink()


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".XZ", lzma), (".bz2", bz2)])
def test_a_name_says_how_to_compress(run, suffix, module):
    expected = run("align -i bitext")[0]
    for name in "ab":
        run(f"align -i bitext -o {name}{suffix}")
    assert module.decompress(Path(f"a{suffix}").read_bytes()).decode() == expected
    assert Path(f"a{suffix}").read_bytes() == Path(f"b{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("name", "unpack"), [("x.CSV", bytes), ("x.csv.gz", gzip.decompress), ("x.csv.xz", lzma.decompress)]
)
@pytest.mark.parametrize(
    "line",
    [
        "segment formulas --format lines --iterations 2 -o",
        "segment formulas --format lines --iterations 2 --lexicon",
        "tag formulas --format text -k 2 --iterations 2 -o",
        "tag formulas --format columns --supervised --iterations 2 -o",
        "cluster formulas --format text -k 2 -o",
        "align -s formulas -t formulas --lexicon",
        "write_paths",
    ],
)
def test_no_csv_has_a_formula(run, line, name, unpack):
    Path("formulas").write_text('=1+1\t@A1\na,=2\t+3\n-4\t"=5"\nb;=6\tc\n')
    if line == "write_paths":
        sentences = [text.split() for text in Path("formulas").read_text().splitlines()]
        fastgibbs.BrownClusters(2).fit(sentences).write_paths(name)
    else:
        run(f"{line} {name}")
    text = unpack(Path(name).read_bytes()).decode("utf-8-sig")
    assert "'=" in text
    for separator in ",;":
        rows = csv.reader(io.StringIO(text), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_header_made_of_the_users_text_is_no_formula():
    assert b"".join(csv_pieces(["=a"], [[-1.5]])).decode("utf-8-sig") == "'=a\r\n-1.5\r\n"
