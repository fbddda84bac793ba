"""brat standoff: a .txt and an .ann for each text, and a folder for each person."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from crowdlab.errors import InputError, located
from crowdlab.io.intake.decoding import split_lines
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.output import Output, Writer, file_names
from crowdlab.io.raw import Answer, Format, Mark, Record, Relation
from crowdlab.records import Judgment, Range, Span, Unit

_SPAN = re.compile(
    r"(?P<key>T\S*)\s+(?P<label>[^\t]+?)\s+(?P<ranges>\d{1,15}\s+\d{1,15}(?:\s*;\s*\d{1,15}\s+\d{1,15})*)"
    r"(?:\s(?P<quote>.*))?"
)
_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_OTHER_LINES = {"A": "attributes", "M": "attributes", "N": "normalisations", "#": "notes"}


def detect(file: File) -> bool:
    return file.suffix == ".ann"


def read(file: File, job: Job) -> list[Record]:
    text = _text(file, job)
    answer = Answer()
    triggers: dict[str, str] = {}
    for number, line in enumerate(split_lines(file.text), 1):
        line = line.lstrip()
        if line[:1] in _OTHER_LINES:
            what = f"brat {_OTHER_LINES[line[0]]}, which are neither spans nor links"
            job.report.note("left out", what, file.at(f"line {number}"))
        elif span := _SPAN.fullmatch(line):
            edges = [int(edge) for edge in re.findall(r"\d+", span["ranges"])]
            ranges = _rejoin(text, zip(edges[::2], edges[1::2], strict=True))
            mark = Mark(ranges, span["label"], span["quote"], span["key"], place=f"line {number}")
            answer.marks.append(mark)
        elif line:
            with located(f"line {number}"):
                answer.relations += _relations(line, triggers)
    for each in answer.relations:  # an event stands for its trigger
        each.head, each.tail = (triggers.get(str(end), end) for end in (each.head, each.tail))
    return [Record(text, answers=[answer])]


def _text(file: File, job: Job) -> str:
    own = job.beside(file, f"{file.stem}.txt") or job.beside(file, f"{file.stem}.TXT")
    if own is None:
        return job.text_named(f"{file.stem}.txt")
    with located(own.name):
        return own.text


def _rejoin(text: str, ranges: Iterable[Range]) -> tuple[Range, ...]:
    """brat cuts a selection at each line break, which does not make it discontinuous."""
    joined: list[Range] = []
    for start, end in ranges:
        gap = text[joined[-1][1] : start] if joined else ""
        if gap.isspace() and any(each in gap for each in _BREAKS):
            start = joined.pop()[0]
        joined.append((start, end))
    return tuple(joined)


def _relations(line: str, triggers: dict[str, str]) -> list[Relation]:
    key, *fields = line.split()
    pairs = [field.rpartition(":")[::2] for field in fields]
    if key[0] == "R" and len(pairs) >= 3:
        ends = sorted(pairs[1:3]) if pairs[1][0].startswith("Arg") else pairs[1:3]
        return [Relation(fields[0], ends[0][1], ends[1][1])]
    if key[0] == "E" and pairs and pairs[0][0]:
        triggers[key] = pairs[0][1]
        return [Relation(role, key, target) for role, target in pairs[1:]]
    if key == "*" and len(fields) >= 3:
        return [Relation(fields[0], head, tail) for head, tail in pairwise(fields[1:])]
    raise InputError(
        f"{line!r:.60} is not a brat line. A span reads: T1, a tab, LABEL START END, a tab, its text."
    )


def write(output: Output, folder: Path) -> None:
    folder.mkdir()
    labels, link_labels = set(), set()
    names = file_names(unit.id for unit, _ in output.answers())
    for unit, answer in output.answers():
        (folder / f"{names[unit.id]}.txt").write_bytes(unit.text.encode())
        (folder / f"{names[unit.id]}.ann").write_bytes(_standoff(output, unit, answer).encode())
        labels |= {_word(span.label) for span in answer.spans}
        link_labels |= {_word(link.label) for link in answer.links}
    sections = [
        *("[entities]", *sorted(labels), "[relations]"),
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        *(f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>" for label in sorted(link_labels)),
        *("[events]", "[attributes]", ""),
    ]
    (folder / "annotation.conf").write_bytes("\n".join(sections).encode())


def _standoff(output: Output, unit: Unit, answer: Judgment) -> str:
    lines = []
    for number, span in enumerate(answer.spans, 1):
        ranges = _within_lines(unit.text, span) or span.ranges
        edges = ";".join(f"{start} {end}" for start, end in ranges)
        covered = re.sub(f"[{_BREAKS}]", " ", " ".join(unit.text[a:b] for a, b in ranges))
        lines.append(f"T{number}\t{_word(span.label)} {edges}\t{covered}\n")
    for number, link in enumerate(answer.links, 1):
        lines.append(
            f"R{number}\t{_word(link.label)} Arg1:T{link.head + 1} Arg2:T{link.tail + 1}\n"
        )
    changed = sum(_word(each.label) != each.label for each in (*answer.spans, *answer.links))
    output.losses["labels written with _ for white space"] += changed
    return "".join(lines)


def _within_lines(text: str, span: Span) -> list[Range]:
    line = re.compile(f"[^{_BREAKS}]+")
    return [piece.span() for start, end in span.ranges for piece in line.finditer(text, start, end)]


def _word(label: str) -> str:
    return re.sub(r"\s", "_", label)


FORMAT = Format("brat", detect, read, lists_unread=True, document_files=True)
WRITER = Writer("brat", write, "", several=False)
