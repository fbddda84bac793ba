"""Timing for the benchmarks."""

import subprocess
import sys
import time

# A child's peak memory starts at its parent's, so a small process in between measures it.
_PEAK = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, "-m", "crowdlab", *sys.argv[1:]], check=True, stdout=sys.stderr)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - began, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def seconds(work, repeats=5):
    """The least wall time of some runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def command(*arguments):
    """The seconds and peak megabytes of a crowdlab command."""
    done = subprocess.run([sys.executable, "-c", _PEAK, *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return tuple(map(float, done.stdout.split()))


def report(what, figures):
    print(f"{what}: {figures}", flush=True)
