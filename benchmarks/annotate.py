"""`crowdlab annotate`, start-up included, against a mock that answers in 100 ms."""

import compileall
import json
import tempfile
import time
from pathlib import Path

from chat_mock import chat_service, marks_names
from measure import ROOT, command, report

import crowdlab

TEXTS, AT_A_TIME, SECONDS = 5000, 32, 0.1


def slowly(seen):
    time.sleep(SECONDS)
    return marks_names(seen)


def main(folder):
    sample = crowdlab.read("sample")
    lines = ({"id": n, "text": f"{n}. {sample[n % len(sample)].text}"} for n in range(TEXTS))
    (folder / "texts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    # The paper's guideline, so that each request has a real size.
    guideline = (ROOT / "crowdlab/collect/medication.toml").read_text("utf-8")
    (folder / "schema.toml").write_text(guideline.replace("MED_NAME", "PER"), "utf-8")
    with chat_service(slowly) as mock:
        words = ["annotate", folder / "texts.jsonl", "-o", folder / "answers.jsonl"]
        words += ["--schema", folder / "schema.toml", "--model", "mock", "--base-url", mock.url]
        first, again = (command(*words, "--concurrency", AT_A_TIME) for _ in range(2))
    answers = crowdlab.read(folder / "answers.jsonl").counts()["judgments"]
    assert len(mock.seen) == answers == TEXTS
    ideal = TEXTS * SECONDS / AT_A_TIME
    figures = f"{first.seconds:.1f} s, {first.seconds / ideal:.2f} times the ideal"
    report(f"{TEXTS:,} texts, {AT_A_TIME} at a time", figures, "at most 1.3 times")
    report("From the first request to the last", f"{mock.seen[-1].time - mock.seen[0].time:.1f} s")
    report("CPU time a request", f"{(first.cpu_seconds - again.cpu_seconds) / TEXTS * 1e3:.2f} ms")
    report("The rerun", f"{again.seconds:.1f} s, of which {again.cpu_seconds:.1f} s of CPU time")


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "crowdlab", quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
