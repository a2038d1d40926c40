"""Peak memory of one job, in a process of its own. It reads Linux's /proc."""

import ctypes
import multiprocessing
import re
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])


def _measure(job: Callable[..., Any], *args: Any) -> tuple[int, Any]:
    ctypes.CDLL(None).malloc_trim(0)  # or the job could reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_bytes("VmRSS")
    result = job(*args)
    return _status_bytes("VmHWM") - before, result


def _measure_private(job: Callable[..., Any], *args: Any) -> tuple[int, Any]:
    """The system keeps no peak of this, so a thread looks every 10 ms."""
    sizes, is_done = [_status_bytes("RssAnon")], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.01):
            sizes.append(_status_bytes("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    result = job(*args)
    is_done.set()
    return max(sizes) - sizes[0], result


def peak_private_bytes(job: Callable[..., Any], *args: Any) -> tuple[int, Any]:
    """As `peak_bytes`, but without the pages of files, which the system can take back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_private, job, *args).result()


def peak_bytes(job: Callable[..., Any], *args: Any) -> tuple[int, Any]:
    """The most that `job(*args)` adds to the process's imports and arguments, and its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, job, *args).result()
