"""Timing for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent

# A child's peak memory starts at its parent's, so a small process in between measures it.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, "-m", "crowdlab", *sys.argv[1:]], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(used.ru_utime + used.ru_stime, time.perf_counter() - began, peak)
"""


class Cost(NamedTuple):
    cpu_seconds: float  # first, so that the least cost is that of the least CPU time
    seconds: float
    megabytes: float


def seconds(work, repeats=5):
    """The least wall time of some runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def in_turns(*measures, repeats=5):
    """The least result of each. They take turns, so that a drifting host treats all alike."""
    turns = [[measure() for measure in measures] for _ in range(repeats)]
    return [min(results) for results in zip(*turns, strict=True)]


def python(code, *arguments, **variables):
    """The numbers that some code prints, run on the crowdlab of this checkout."""
    words = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    done = subprocess.run(words, capture_output=True, env=environment, cwd=ROOT)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return tuple(map(float, done.stdout.split()))


def command(*arguments, **where):
    """What a crowdlab command costs, with its child processes."""
    return Cost(*python(_MEASURE, *arguments, **where))


def report(what, figures, target=None):
    print(f"{what}: {figures}" + (f" (target: {target})" if target else ""), flush=True)
