"""Every model under a real kill and a full disk, in a process of its own."""

import multiprocessing
import os
import signal

import pytest

import fastgibbs
from tests.cases import EACH_MODEL, assert_same_fit

resource = pytest.importorskip("resource", reason="needs fork and resource limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def exit_code(job):
    child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
    child.start()
    child.join(120)
    return child.exitcode


@EACH_MODEL
def test_a_kill_and_then_a_full_disk_change_no_bit(case, tmp_path):
    path = tmp_path / "run.fgm"
    resuming = {"checkpoint": path, "warm_start": True}

    def die(model, iteration):
        if iteration == 15:
            os.kill(os.getpid(), signal.SIGKILL)

    def go_on_without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        with pytest.raises(OSError, match=r"run\.fgm"):
            case.fit(**resuming)

    assert exit_code(lambda: case.fit(**resuming, callbacks=[die])) == -signal.SIGKILL
    assert 1 <= fastgibbs.load(path).n_iter_ <= 15
    saved = path.read_bytes()
    assert exit_code(go_on_without_room) == 0
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], saved)
    assert_same_fit(case.trained(), case.fit(**resuming))
