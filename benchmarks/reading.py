"""Time reading and writing crowdlab JSON Lines against Python's own JSON parser.

Usage: python benchmarks/reading.py [DATASET]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import crowdlab


def best_of_three(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main(name):
    corpus = crowdlab.read(name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "corpus.jsonl"
        writing = best_of_three(lambda: crowdlab.write(corpus, path))
        reading = best_of_three(lambda: crowdlab.read(path))
        parsing = best_of_three(lambda: [*map(json.loads, path.read_bytes().splitlines())])
        print(f"{name}: {len(corpus):,} units, {path.stat().st_size / 1e6:.1f} MB")
    print(f"write {writing:.2f} s; read {reading:.2f} s, {reading / parsing:.1f} times json.loads")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "pico")
