"""Threads for one call. A pool that outlived the call would hang a process forked after it."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

from fastgibbs._checks import is_integer

Result = TypeVar("Result")

MAX_THREADS = 1024


class Workers:
    """Runs kernels, which release the GIL, on ranges of independent items."""

    def __init__(self, n_jobs: Any) -> None:
        if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
            raise ValueError(f"n_jobs must be a number of threads, -1 for all, or None; got {n_jobs!r}.")
        n_jobs = int(n_jobs or 1)
        if n_jobs < 0:
            from joblib import cpu_count  # slow, so only now

            n_jobs = max(cpu_count() + 1 + n_jobs, 1)
        self.n_threads: int = min(n_jobs, MAX_THREADS)
        self._pool = ThreadPoolExecutor(self.n_threads, "fastgibbs")  # starts threads only when used

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.n_threads,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def together(self, work: Callable[[int], object], n_threads: int) -> None:
        """Calls work(thread) on that many threads at once, for a kernel that shares out its own work."""
        self._run([partial(work, thread) for thread in range(n_threads)])

    def split(self, work: Callable[[int, int], Result], n_items: int) -> list[Result]:
        """Calls work(first, last) on one equal range a thread."""
        n_ranges = max(min(self.n_threads, n_items), 1)
        bounds = [n_items * i // n_ranges for i in range(n_ranges + 1)]
        return self._run([partial(work, first, last) for first, last in pairwise(bounds)])

    def share(self, work: Callable[[int, int], Result], bounds: Sequence[int]) -> list[Result]:
        """Calls work(first, last) on each range between the bounds, on whichever thread is free."""
        waiting, results = deque(enumerate(pairwise(bounds))), dict[int, Result]()

        def take_turns() -> None:
            try:
                while (piece := _next_of(waiting)) is not None:
                    results[piece[0]] = work(*piece[1])
            finally:
                waiting.clear()  # so that an error or Ctrl-C stops the other threads too

        self._run([take_turns] * max(min(self.n_threads, len(waiting)), 1))
        return [results[place] for place in range(len(bounds) - 1)]

    def _run(self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """The calling thread takes the first call."""
        futures = [self._pool.submit(call) for call in calls[1:]]
        return [calls[0](), *(future.result() for future in futures)]


def _next_of(waiting: deque[Result]) -> Result | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
