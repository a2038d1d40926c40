import gc
import os
import re
import shlex
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fastgibbs._inference.padding import round_up
from fastgibbs._io import storage
from fastgibbs._kernels import dispatch
from fastgibbs._training.schedule import Step
from fastgibbs.cli import main
from fastgibbs.text import _embedding
from fastgibbs.topics._collapsed.view import Kernel
from tests.cases import CASES

if "libasan" in os.environ.get("LD_PRELOAD", ""):
    storage.CACHE_LINE = 8  # the spare bytes that align an array would hide an overrun


def pytest_addoption(parser):
    parser.addoption("--reseed", type=int, default=0, help="mixes this number into every seed")


def pytest_configure(config):
    """Other seeds for the models and for the tests' own data. Tests of saved bits then fail, of course."""
    if salt := config.getoption("--reseed"):
        key, default_rng = Step.key, np.random.default_rng
        Step.key = lambda step, purpose, block=0: key(step, f"{purpose} {salt}", block)
        np.random.default_rng = lambda seed=None: default_rng([seed, salt] if isinstance(seed, int) else seed)


# The tests that compare draws with a distribution, or estimates with a planted truth.
STATISTICAL = re.compile(
    r"exactness|geweke|enumerated|samples_the|posterior_mean|_cover|planted|recover|placebo"
    r"|is_exact|posterior_says|posterior_draws|raises_the_posterior|draws_follow|drawn_rightly|sampled_paths"
    r"|check_fails"
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if STATISTICAL.search(item.nodeid.partition("[")[0]):
            item.add_marker("statistical")
    gc.freeze()  # or every collection of garbage walks all that the imports made


@pytest.fixture(autouse=True, scope="session")
def state_folder(tmp_path_factory):
    """Where the commands note what they wrote, which must not be the developer's own."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(params=dispatch.available())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("FASTGIBBS_ISA", request.param)
    return request.param


@pytest.fixture(params=["few", "many-by-word", "many-by-document"])
def kernel(request, monkeypatch):
    """The product keeps the kernel for many topics for problems too large to enumerate. This runs it on small
    ones. It goes by word all the same where the model or its priors need that."""

    def choose(n_topics, must_be_dense):
        if request.param == "few" or must_be_dense:
            return Kernel(round_up(n_topics, dispatch.LANES))
        return Kernel(round_up(n_topics, 64), 6)

    def oriented(kernel, corpus, n_blocks):
        return replace(kernel, by_document=kernel.is_sparse and request.param == "many-by-document")

    monkeypatch.setattr(Kernel, "choose", choose)
    monkeypatch.setattr(Kernel, "oriented", oriented)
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


@pytest.fixture(scope="session")
def embedding_folder():
    """Where the model that embeds texts is, which is downloaded once."""
    try:
        return _embedding._download()[1].parent
    except (OSError, ImportError) as error:
        pytest.skip(str(error))
