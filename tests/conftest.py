import os
import shlex
import signal
from pathlib import Path

import pytest

from fastgibbs import _storage
from fastgibbs._inference.count_rows import round_up
from fastgibbs._inference.lda_view import Kernel
from fastgibbs._kernels import dispatch
from fastgibbs.cli import main
from tests.cases import CASES

if "libasan" in os.environ.get("LD_PRELOAD", ""):
    _storage.CACHE_LINE = 8  # the spare bytes that align an array would hide an overrun

# The product keeps the kernel for many topics for problems too large to enumerate. These settings run it
# on small ones: with every row a list, every row dense, and some of each.
MANY_TOPIC_THRESHOLDS = {"many-lists": (1000, 1000), "many-dense": (0, 0), "many-mixed": (3, 3)}


@pytest.fixture(params=dispatch.available())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("FASTGIBBS_ISA", request.param)
    return request.param


@pytest.fixture(params=["few", *MANY_TOPIC_THRESHOLDS])
def kernel(request, monkeypatch):
    def choose(n_topics, must_be_dense):
        if request.param == "few" or must_be_dense:
            return Kernel(round_up(n_topics, dispatch.LANES))
        return Kernel(round_up(n_topics, 64), 6, *MANY_TOPIC_THRESHOLDS[request.param])

    monkeypatch.setattr(Kernel, "choose", choose)
    return request.param


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. Returns standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            result = main(shlex.split(line))
        except SystemExit as stop:
            result = stop.code
        out, err = capsys.readouterr()
        assert result == status, err
        assert status == 0 or not out
        return out, err

    return run


@pytest.fixture
def refuse(run):
    """Runs a user's mistake, and returns the one line that it gets."""

    def refuse(line, status=1):
        *_, complaint = lines = run(line, status)[1].splitlines()
        assert complaint.startswith("fastgibbs: ")
        assert not any(other.startswith(("fastgibbs: ", "usage")) for other in lines[:-1])
        return complaint

    return refuse


@pytest.fixture
def python_handles_ctrl_c():
    """A shell starts background jobs with Ctrl-C ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


@pytest.fixture
def data_folder():
    if not (folder := os.environ.get("FASTGIBBS_DATA")):
        pytest.skip("FASTGIBBS_DATA does not name the real corpora")
    return folder


@pytest.fixture
def mallet_folder(monkeypatch):
    """Where MALLET is, which it puts on the PATH with its Java; or None."""
    folder = Path(__file__).parents[1] / os.environ.get("MALLET_HOME", ".peers/mallet") / "bin"
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder if (folder / "mallet").exists() else None
