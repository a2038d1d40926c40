"""The aligners' table: each function measures some of its rows on one corpus."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from thot.alignment import Ibm1AlignmentModel
from threadpoolctl import threadpool_limits

from benchmarks import corpora
from benchmarks.commands import cost_of, eflomal_align, fastgibbs_align
from benchmarks.table import Row
from benchmarks.timing import medians, serial_row, thread_rows
from fastgibbs import IBM1, symmetrize
from fastgibbs.alignment import read_links
from fastgibbs.cli import main
from fastgibbs.metrics import alignment_error_rate

ERROR_TARGETS = {"hansards": 0.046, "czech": 0.155}


def _error_rate(name: str, links: list[Any]) -> float:
    sure, possible = corpora.gold_links(name)
    return alignment_error_rate(sure, links[: len(sure)], possible=possible)


@contextmanager
def _files(name: str, n_pairs: int | None = None) -> Iterator[Path]:
    """A file of the corpus, in a folder for the outputs."""
    with TemporaryDirectory() as folder:
        lines = (
            f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in corpora.pairs(name)[:n_pairs]
        )
        (bitext := Path(folder, "bitext")).write_text("".join(lines), encoding="utf-8")
        yield bitext


def _cpu_seconds(job: Callable[[], object]) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        job()
        return time.process_time() - start


def ibm1_speed(name: str, repeats: int) -> Iterator[Row]:
    pairs = corpora.pairs(name)[-100_000:]

    def thot() -> None:
        model = Ibm1AlignmentModel()
        for source, target in pairs:
            model.add_sentence_pair(source, target)
        model.start_training()
        for _ in range(5):
            model.train()
        model.end_training()

    fit = partial(IBM1(inference="em", max_iter=5, tol=0).fit, pairs)
    ours, theirs = medians(repeats, partial(_cpu_seconds, fit), partial(_cpu_seconds, thot))
    yield Row.speedup("Five EM passes of `IBM1` on 100,000 pairs, against sil-thot", ours, theirs, "s", 40)


def _beside_eflomal(name: str, repeats: int, n_pairs: int | None) -> tuple[list[float], list[float]]:
    """For each tool: its error rate, CPU seconds and peak bytes. eflomal gets its better combination."""
    ours, theirs = [], []
    with _files(name, n_pairs) as bitext:
        links, forward, reverse = map(bitext.with_name, ("links", "forward", "reverse"))
        for _ in range(repeats):
            cost = fastgibbs_align(bitext, links)
            ours.append((_error_rate(name, read_links(links)[0]), *cost[1:]))
            cost = eflomal_align(bitext, forward, reverse)
            directions = [
                read_links(path)[0][: len(corpora.gold_links(name)[0])] for path in (forward, reverse)
            ]
            best = min(_error_rate(name, symmetrize(*directions, how)) for how in ("intersect", "union"))
            theirs.append((best, *cost[1:]))
    return tuple([median(column) for column in zip(*runs, strict=True)] for runs in (ours, theirs))


def command(name: str, repeats: int) -> Iterator[Row]:
    (error, seconds, peak), (their_error, their_seconds, their_peak) = _beside_eflomal(name, repeats, None)
    is_hansards = name == "hansards"
    yield Row.error_rate(
        "`fastgibbs align` against eflomal: error rate", error, their_error, ERROR_TARGETS[name]
    )
    yield Row.speedup("The same: CPU time", seconds, their_seconds, "s", 10)
    sizes = f"{peak / 1e6:,.0f} MB", f"{their_peak / 1e6:,.0f} MB"
    yield Row("The same: peak memory", *sizes, sizes[0], "< 1,000 MB" * is_hansards, peak < 1e9)


def small(name: str, repeats: int) -> Iterator[Row]:
    (error, seconds, _), (their_error, their_seconds, _) = _beside_eflomal(name, repeats, 1000)
    yield Row.error_rate("On 1,000 pairs: error rate", error, their_error)
    yield Row.speedup("The same: CPU time", seconds, their_seconds, "s", None)


def ibm1_methods(name: str, repeats: int) -> Iterator[Row]:
    pairs, n_scored = corpora.pairs(name), len(corpora.gold_links(name)[0])

    def error(**params: Any) -> float:
        return _error_rate(name, IBM1(n_jobs=-1, **params).fit(pairs).predict(pairs[:n_scored]))

    collapsed = median(error(random_state=seed) for seed in range(repeats))
    yield Row.error_rate("`IBM1`, collapsed Gibbs against EM: error rate", collapsed, error(inference="em"))
    smoothed = error(inference="em", translation_prior=0.01)
    yield Row(
        "For comparison, against EM with a prior of 0.01", f"{collapsed:.3f}", f"{smoothed:.3f}", "", "", True
    )


def threads(name: str, repeats: int) -> Iterator[Row]:
    with _files(name) as bitext:

        def seconds(n_threads: int, output: str = "") -> float:
            return fastgibbs_align(bitext, bitext.with_name(f"{n_threads}{output}"), "--threads", n_threads)[
                0
            ]

        def side_by_side() -> float:
            with ThreadPoolExecutor(2) as pool:
                return 1 / sum(1 / time for time in pool.map(partial(seconds, 1), "ab"))

        one, two, apart = medians(3 * repeats, partial(seconds, 1), partial(seconds, 2), side_by_side)
        seconds(5)
        is_same = len({bitext.with_name(n).read_bytes() for n in "125"}) == 1
    yield Row.speedup("Two threads against one, `fastgibbs align`", two, one, "s", 1.8)
    yield Row("For comparison, two separate commands at once", "", "", f"{one / apart:.2f}x", "", True)
    yield Row(
        "Bytes on 1, 2 and 5 threads", "", "", "the same" if is_same else "different", "the same", is_same
    )


def serial_share(name: str, repeats: int) -> Iterator[Row]:
    """The start is a whole command on one pair. With 16 threads, uneven pieces of work count too."""
    with _files(name, 1) as one:
        command = sys.executable, "-m", "fastgibbs", "align", "-i", one, "-o", f"{one}.links", "--quiet"
        # BLAS's own threads spin for a while after they start, but on other cores.
        start = median(cost_of(*command, OPENBLAS_NUM_THREADS="1").cpu_seconds for _ in range(3 * repeats))
    with _files(name) as bitext:
        for n_threads in (1, 16):
            flags = ["-i", bitext, "-o", bitext.with_name(f"{n_threads}"), "--quiet", "--threads", n_threads]
            job = partial(main, ["align", *map(str, flags)])
            yield serial_row(f"`fastgibbs align --threads {n_threads}`", job, repeats, start)
    yield Row("Of that, starting and ending Python", f"{start:.3f} s", "", "", "", True)


def ibm1_threads(name: str, repeats: int) -> Iterator[Row]:
    yield from thread_rows("`IBM1`", IBM1(random_state=0), corpora.pairs(name), ["assignments_"], repeats)


MEASURES = {
    ibm1_speed: ["hansards"],
    command: ["hansards", "czech"],
    small: ["hansards", "czech"],
    ibm1_methods: ["hansards", "czech"],
    threads: ["hansards"],
    serial_share: ["hansards"],
    ibm1_threads: ["hansards"],
}
