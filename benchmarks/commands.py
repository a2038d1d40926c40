"""What a whole command costs, with the processes that it starts."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss]))
"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def cost_of(*command: object, **environment: str) -> Cost:
    """The command must print nothing on standard output."""
    meter = [sys.executable, "-c", _METER, *map(str, command)]
    return Cost(*json.loads(subprocess.check_output(meter, env=os.environ | environment)))


def fastgibbs_align(bitext: Path, links: Path, *flags: object) -> Cost:
    return cost_of(sys.executable, "-m", "fastgibbs", "align", "-i", bitext, "-o", links, "--quiet", *flags)


def eflomal_align(bitext: Path, forward: Path, reverse: Path) -> Cost:
    """On one thread, as idle OpenMP threads would add to its CPU time."""
    program = Path(sys.executable).with_name("eflomal-align")
    return cost_of(program, "-i", bitext, "-f", forward, "-r", reverse, "--overwrite", OMP_NUM_THREADS="1")
