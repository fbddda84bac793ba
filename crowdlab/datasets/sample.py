"""The embedded sample: model-written, model-labelled paragraphs with a simulated crowd.

data/README.md describes the markup.
"""

import re

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import GOLD, Judgment, Link, Range, Span, Unit
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.storage.files import bundled

SAMPLE_CROWD = make_crowd(careful=4, lazy=2, sloppy=2, confused=2, spammer=1, copier=1)
"""The true settings of the sample's workers."""

_MARK = re.compile(r"\[([^|\]]+)\|([^\]]+)\]")
_LABELS = {"N": "MED_NAME", "T": "MED_TYPE", "A": "ATTRIBUTE"}


def load_sample() -> Corpus:
    """150 paragraphs with gold, each judged by five or six of twelve simulated workers."""
    units = []
    for document in (bundled("data") / "sample.txt").read_text("utf-8").split("\n\n"):
        heading, *lines = document.splitlines()
        doc = heading.removeprefix("# ")
        for number, line in enumerate(lines, 1):
            text, gold = _parse(line)
            units.append(Unit(f"{doc}-{number}", text, gold=gold, doc=doc))
    return simulate(Corpus(units, name="sample"), SAMPLE_CROWD, shared_misses=0.05)


def _parse(line: str) -> tuple[str, Judgment]:
    pieces: dict[tuple[str, int], list[Range]] = {}
    markup = 0
    for found in _MARK.finditer(line):
        words, mark = found.groups()
        start = found.start() - markup
        markup += len(found[0]) - len(words)
        may_recur = mark[0] != "A" and len(mark) > 1
        pieces.setdefault((mark, 0 if may_recur else start), []).append((start, start + len(words)))
    marks = [mark for mark, _ in pieces]
    spans = tuple(
        Span(ranges[0][0], ranges[-1][1], _LABELS[mark[0]], tuple(ranges) if ranges[1:] else ())
        for mark, ranges in zip(marks, pieces.values(), strict=True)
    )
    medications = {mark[1:]: index for index, mark in enumerate(marks) if mark[0] != "A"}
    links = tuple(
        Link("attribute", medications[part[1:]], index)
        for index, mark in enumerate(marks)
        if mark[0] == "A"
        for part in mark.split()
    )
    return _MARK.sub(r"\1", line), Judgment(GOLD, spans, links)
