"""The whole jobs that users wait for.

Run it with `make bench` on an idle machine, or name some parts. Both sides of every ratio get the
same number of runs, in turns, and the best of each counts. Times are CPU times.
"""

import argparse
import compileall
import tempfile
import time
import timeit
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from zlib import crc32

from measure import ROOT, command, in_turns, python, report

import crowdlab
from crowdlab import Corpus, Judgment, Unit
from crowdlab.core.records import shifted
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.review import PhraseRule, Preview, Review, recurring

PARSE = """
import json, sys, time
began = time.process_time()
records = [json.loads(line) for line in open(sys.argv[1], "rb")]
print(time.process_time() - began)
"""


def job(folder, name, data, *more):
    """A command to time. It writes to a new place each time."""
    return lambda: command(name, data, *more, "-o", Path(tempfile.mkdtemp(dir=folder), "out"))


def ratio(what, cost, beside, target, unit="s"):
    figures = (f"{each:.0f}" if unit == "MB" else f"{each:.3g}" for each in (cost, beside))
    both = f" {unit} and ".join(figures)
    report(what, f"{both} {unit}; {cost / beside:.1f} times", f"at most {target}")


def pico(folder):
    """Beside the least that any program would have to do with the same file."""
    crowdlab.write(crowdlab.read("pico"), lines := folder / "pico.jsonl")
    jobs = partial(python, PARSE, lines), *(job(folder, n, lines) for n in ("aggregate", "report"))
    (parsing,), labels, page = in_turns(*jobs, repeats=4)
    ratio("aggregate on PICO, and parsing its JSON", labels.cpu_seconds, parsing, 12)
    ratio("report on PICO, and aggregate", page.cpu_seconds, labels.cpu_seconds, 4)


def crowd(folder):
    """200 simulated annotators who all judge 200 sentences of ner. There is no gold, which would
    spare the report its refits."""
    people = make_crowd(careful=100, lazy=40, sloppy=40, confused=20)
    judged = simulate(crowdlab.read("ner")[:200], people, per_unit=200).without_gold()
    crowdlab.write(judged, lines := folder / "crowd.jsonl")
    jobs = (job(folder, name, lines) for name in ("aggregate", "report", "release"))
    labels, page, dataset = in_turns(*jobs, repeats=3)
    ratio(
        "report with 200 annotators a text, and aggregate", page.cpu_seconds, labels.cpu_seconds, 6
    )
    what = "The peak memory of release with 200 annotators a text, and of aggregate"
    ratio(what, dataset.megabytes, labels.megabytes, 1.5, "MB")


def as_one_text(units):
    """Five workers' answers to all of these texts, end to end."""
    text, answers = "", [[] for _ in range(5)]
    for unit in units:
        for spans, judgment in zip(answers, unit.judgments, strict=False):
            spans += shifted(judgment.spans, len(text))
        text += f"{unit.text}\n"
    judgments = tuple(Judgment(f"w{number}", tuple(own)) for number, own in enumerate(answers))
    return Corpus([Unit("long", text, judgments)])


def long_text(folder):
    """The longer text repeats the shorter, so that it has ten times as much of everything."""
    sentences = crowdlab.read("ner").units[:100]
    corpora = (as_one_text(sentences * times) for times in (20, 2))
    reviews = [Review(each, crowdlab.Auto().fit(each)) for each in corpora]
    rule = PhraseRule(recurring(reviews[0])["places"].idxmax(), "MISC")
    for name, work in {"recurring": recurring, "Preview": lambda r: Preview(r, rule)}.items():
        timers = (timeit.Timer(partial(work, each), timer=time.process_time) for each in reviews)
        long, short = in_turns(*(partial(each.timeit, 1) for each in timers))
        ratio(f"{name} on a text ten times as long, and on the short one", long, short, 12)


def first_run(folder):
    """An installation has Python's bytecode, and none of Numba's."""
    run = partial(command, "aggregate", "sample", "-o", folder / "out.jsonl")
    runs = (
        lambda: run(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)),
        run,
        partial(command, "--help"),
    )
    first, later, helping = (each.cpu_seconds for each in in_turns(*runs, repeats=3))
    ratio("The first aggregate sample, and a later one", first, later, 3)
    report("--help", f"{helping:.2f} s")


def spread(corpus, labels, workers):
    """The same texts and spans among more labels and workers. Equal spans keep equal labels."""
    names = cycle(f"w{number}" for number in range(workers))

    def relabelled(span, text):
        return replace(span, label=f"L{crc32((span.label + span.covered(text)).encode()) % labels}")

    def judgments(unit):
        for each in unit.judgments:
            yield Judgment(next(names), tuple(relabelled(span, unit.text) for span in each.spans))

    return Corpus(replace(unit, judgments=tuple(judgments(unit)), gold=None) for unit in corpus)


def wide(folder):
    ner, shapes, jobs = crowdlab.read("ner"), [(5, 50), (300, 500), (50, 5000)], []
    for labels, workers in shapes:
        crowdlab.write(spread(ner, labels, workers), path := folder / f"{labels}-{workers}.jsonl")
        jobs.append(job(folder, "aggregate", path))
    narrow, *others = in_turns(*jobs, repeats=3)
    for (labels, workers), cost in zip(shapes[1:], others, strict=True):
        what = f"aggregate with {labels} labels and {workers:,} workers, and with 5 and 50"
        ratio(what, cost.cpu_seconds, narrow.cpu_seconds, 3)
        ratio("The same in peak memory", cost.megabytes, narrow.megabytes, 2, "MB")


def assess(folder):
    """Three experts and twelve others on each of 3,000 sentences of ner. Even among 1,000 people,
    each has enough of them for the alternative annotator test."""
    busy = [unit for unit in crowdlab.read("ner") if len(unit.judgments) > 3 and unit.gold.spans]

    def shared_among(people):
        names = cycle(f"w{number}" for number in range(people))

        def judgments(unit):
            panel = "dr0", "dr1", "dr2", *(next(names) for _ in range(12))
            return tuple(map(Judgment, panel, cycle(each.spans for each in unit.judgments)))

        units = (replace(unit, judgments=judgments(unit), gold=None) for unit in busy[:3000])
        crowdlab.write(Corpus(units), path := folder / f"{people}-people.jsonl")
        return job(folder, "assess", path, "--groups", "experts=dr*")

    many, few = in_turns(shared_among(1000), shared_among(100), repeats=3)
    ratio("assess with 1,000 people, and with 100", many.cpu_seconds, few.cpu_seconds, 2)


PARTS = {part.__name__: part for part in (pico, crowd, assess, long_text, wide, first_run)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    compileall.compile_dir(ROOT / "crowdlab", quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as name:
        for part in parser.parse_args().parts or PARTS:
            PARTS[part](Path(name))
