"""Saving is atomic, and loading trusts nothing."""

import hashlib
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fastgibbs
from fastgibbs import LDA
from fastgibbs._io import model_file
from tests import SAVED
from tests.cases import CASES, assert_same_fit, small_counts

DOCUMENTS = [["tea", "milk", "tea"], ["car", "road", "car", "fuel"], [], ["café", "milk", "tea"]]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.fgm"
    LDA(2, max_iter=12, random_state=0).fit(DOCUMENTS).save(path)
    return path


def assert_refused(path, reason=""):
    with pytest.raises(ValueError, match=rf"model\.fgm.*{reason}"):
        fastgibbs.load(path)


def test_format_1_opens_whole_and_goes_on():
    model = fastgibbs.load(SAVED / "lda-format-1.fgm")
    assert (model.n_iter_, model.seed_words) == (40, {0: ["tea"]})
    assert model.top_words(2) == [["tea", "milk"], ["car", "fuel"]]
    np.testing.assert_allclose(model.transform([["tea", "milk"]]), [[0.8055, 0.1945]], atol=1e-3)
    assert model.set_params(warm_start=True, max_iter=60).fit(DOCUMENTS).n_iter_ == 60


@pytest.mark.parametrize(
    ("name", "y", "shares", "label"),
    [
        ("lda-online", None, [0.0460, 0.9540], 0),
        ("plsi", None, [0.0457, 0.9543], 0),
        ("mixture", ["drink", "drive", None, None], [0.9886, 0.0114], "drive"),
    ],
)
def test_the_other_topic_models_of_format_1_open_whole_and_go_on(name, y, shares, label):
    model = fastgibbs.load(SAVED / f"{name}-format-1.fgm")
    assert (model.n_iter_, model.predict([["car"]])[0]) == (8, label)
    np.testing.assert_allclose(model.transform([["tea", "milk"]]), [shares], atol=1e-3)
    assert model.set_params(warm_start=True, max_iter=12).fit(DOCUMENTS, y).n_iter_ == 12


SAVED_TEXTS = ["teamilk", "milktea", "", "tea", "cafémilk"] * 3


@pytest.mark.parametrize(
    ("name", "X", "new", "score"),
    [
        ("hdp", DOCUMENTS, [["tea", "milk", "cars"]], -1.5968),
        ("infinite-hmm", DOCUMENTS, [["car", "road"]], -3.7386),
        ("feature-hmm", DOCUMENTS, [["car", "road"]], -2.8365),
        ("brown", DOCUMENTS, [["car", "road"]], -2.8119),
        ("segmenter-1", SAVED_TEXTS, ["milkteas"], -10.5945),
        ("segmenter-2", SAVED_TEXTS, ["milkteas"], -10.9471),
    ],
)
def test_the_models_that_find_their_structure_open_whole_and_go_on(name, X, new, score):
    model = fastgibbs.load(SAVED / f"{name}-format-1.fgm")
    assert (model.n_iter_, model.score(new)) == (20, pytest.approx(score, abs=1e-3))
    assert model.set_params(warm_start=True, max_iter=24).fit(X).n_iter_ == 24


@pytest.mark.parametrize("name", ["hdp", "infinite-hmm", "feature-hmm", "brown", "segmenter-2"])
def test_any_array_of_theirs_that_is_cut_or_out_of_range_is_refused(name, tmp_path):
    tree, path = model_file.read(SAVED / f"{name}-format-1.fgm"), tmp_path / "model.fgm"
    for part in ("state", "estimates"):
        arrays = tree["run"]["chains"][0][part]
        for key, array in list(arrays.items()):
            for arrays[key] in (array[:-1], np.full_like(array, np.nan if array.dtype.kind == "f" else -2)):
                model_file.write(path, tree)
                if (key, arrays[key].shape) != (
                    "lexicon_pairs",
                    array[:-1].shape,
                ):  # any list of pairs is one
                    assert_refused(path)
            arrays[key] = array


def test_every_cut_and_every_changed_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert_refused(path)
    path.write_bytes(whole + b"\0")
    assert_refused(path, "checksum")


class Trap:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_a_pickle_is_refused_and_does_not_run(path):
    path.write_bytes(pickle.dumps(Trap(path.parent / "ran")))
    assert_refused(path, "not a fastgibbs model")
    assert not (path.parent / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    tree = model_file.read(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        model_file.write(path, tree)
    assert_refused(path, "upgrade")


@pytest.mark.parametrize(
    ("old", "new"), [(b'"<f8"', b'"|O8"'), (b'"<i4", [10]', b'"<i4", [99]'), (b'"<i4", [10]', b'"<i4", [-1]')]
)
def test_a_false_list_of_arrays_is_refused_despite_a_right_checksum(path, old, new):
    body = path.read_bytes()[:-32]
    assert old in body
    body = body.replace(old, new)
    path.write_bytes(body + hashlib.sha256(body).digest())
    assert_refused(path)


CHAIN = ("run", "chains", 0)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ((*CHAIN, "state", "assignments"), np.full(10, 2, np.int32)),
        ((*CHAIN, "state", "assignments"), np.full(10, -1, np.int32)),
        ((*CHAIN, "state", "assignments"), np.zeros(9, np.int32)),
        ((*CHAIN, "state", "doc_topic_scales"), np.array([1.0, np.nan])),
        ((*CHAIN, "state", "topic_word_scales"), np.array([0.0])),
        ((*CHAIN, "estimates", "topic_word"), np.zeros((2, 2))),
        ((*CHAIN, "estimates", "doc_topic"), np.full((4, 2), np.inf)),
        ((*CHAIN, "history"), {}),
        ((*CHAIN, "iteration"), -1),
        (("run", "chains"), []),
        (("run", "schedule", "n_blocks"), 10**9),
        (("run", "schedule", "thin"), 0),
        (("setup", "n_topics"), 3),
        (("setup", "word_counts"), np.ones(2)),
        (("setup", "options", "inference"), "em"),
        (("setup", "options", "batch_size"), 0),
        (("setup", "columns", "tokens"), ["one"]),
        (("setup", "word_prior"), np.array(-1.0)),
        (("params", "no_such_parameter"), 1),
        (("model",), "os.system"),
    ],
)
def test_wrong_content_is_refused_despite_a_right_checksum(path, keys, value):
    branch = tree = model_file.read(path)
    for key in keys[:-1]:
        branch = branch[key]
    assert keys[-1] in branch or keys[0] == "params"
    branch[keys[-1]] = value
    model_file.write(path, tree)
    assert_refused(path)


def save_in_child(path, preparation):
    loading = "import fastgibbs, os, sys; model = fastgibbs.load(sys.argv[1], max_iter=99)"
    script = f"{loading}\n{preparation}\nmodel.save(sys.argv[1])"
    return subprocess.run(
        [sys.executable, "-B", "-c", script, path], capture_output=True, text=True, check=False
    )


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_disk_leaves_the_old_file_and_nothing_else(path):
    old = path.read_bytes()
    result = save_in_child(path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))")
    assert "OSError" in result.stderr.splitlines()[-1]
    assert str(path) in result.stderr.splitlines()[-1]
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_during_a_save_leaves_the_old_file(path):
    old = path.read_bytes()
    result = save_in_child(path, "os.fsync = lambda file: os.kill(os.getpid(), 9)")
    assert result.returncode == -signal.SIGKILL
    assert path.read_bytes() == old


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_file_mode(path):
    link = path.with_name("link.fgm")
    link.symlink_to(path)
    path.chmod(0o600)
    fastgibbs.load(path, max_iter=99).save(link)
    assert link.is_symlink()
    assert fastgibbs.load(path).max_iter == 99
    assert path.stat().st_mode & 0o777 == 0o600


def test_saving_over_a_folder_says_so(path):
    with pytest.raises(OSError, match="not an ordinary file"):
        fastgibbs.load(path).save(path.parent)


def test_loading_a_folder_says_so(path):
    with pytest.raises(ValueError, match="it is a folder"):
        fastgibbs.load(path.parent)


def test_only_a_checkpoint_itself_keeps_the_checkpoint_path(path):
    CASES["lda"].fit(checkpoint=path).save(path.with_name("other.fgm"))
    assert fastgibbs.load(path).checkpoint == str(path)
    assert fastgibbs.load(path.with_name("other.fgm")).checkpoint is None


def test_parameters_and_names_of_every_kind_survive(path):
    frame = pd.DataFrame(small_counts()[:, :4], columns=["naïve", "a\0b", "\u3000", "=1+1"])
    model = LDA(
        np.int64(2),
        doc_topic_prior=pd.Series([0.2, 0.3]),
        topic_word_prior=np.asfortranarray(np.full((2, 4), 0.5, np.float32)),
        seed_words={np.int32(0): np.array(["naïve"]), 1: range(1, 3)},
        temperature=(np.float32(2), 1),
        max_iter=12,
        random_state=2**100,
    )
    model.fit(frame).save(path)
    assert_same_fit(model, fastgibbs.load(path))
    assert_same_fit(model, fastgibbs.load(path).fit(frame))
