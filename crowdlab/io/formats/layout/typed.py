"""The ids and names of a table that people typed, made consistent."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from crowdlab.io.formats.layout.plan import Layout
from crowdlab.io.formats.layout.rows import Row
from crowdlab.io.load import Load
from crowdlab.io.records import Answer
from crowdlab.io.values import folded

_NUMBER = re.compile(r"(\d+)(?:[.,]0+)?")


@dataclass(slots=True)
class Line:
    """A row, as its roles read it. `answer` has only this row's part of the worker's answer."""

    row: Row
    id: str | None
    doc: str | None
    worker: str | None
    text: str = ""
    tokens: np.ndarray | None = None
    answer: Answer | None = None


def settle_ids(lines: list[Line], layout: Layout, load: Load) -> None:
    """Make each line's id that of its text."""
    for role in ("id", "doc", "worker"):
        numbers = [_NUMBER.fullmatch(getattr(line, role) or "0") for line in lines]
        for line, number in zip(lines, numbers, strict=True) if all(numbers) else ():
            if number and getattr(line, role):  # a spreadsheet's 12.0 is 12
                setattr(line, role, number[1])
    ids, in_doc = {line.id for line in lines}, {(line.id, line.doc) for line in lines}
    texts = Counter(own for own, _ in {(line.id, line.text) for line in lines})
    shared = sum(count > 1 for count in texts.values())
    if "id" in layout.roles and min(len(in_doc), texts.total()) > len(ids):
        for line in lines:  # the ids start again in each document
            line.id = line.id and f"{line.doc}/{line.id}"
    elif "id" in layout.roles and shared > max(1, len(ids) / 2) and not load.options.match_by:
        what = "Most ids have several texts, so they were read as those of documents."
        load.report.note("assumed", what, lines[0].row.file.name)
        for line in lines:
            line.id, line.doc = None, line.doc or line.id
    if load.options.match_by is None and _ids_count_rows(lines):
        what = "A table's ids count rows, so its rows were matched by text (--match-by id)."
        load.report.note("assumed", what, lines[0].row.file.name)
        for line in lines:
            line.id = None
    elif "id" not in layout.roles and len(in_doc) == len({(e.doc, e.text) for e in lines}):
        for line in lines:
            line.id, line.doc = line.doc, None


def _ids_count_rows(lines: list[Line]) -> bool:
    """Whether texts keep recurring under new ids, one for each row or for each worker's answer."""
    ids = {line.id for line in lines}
    if None in ids or not any(line.answer and line.answer.marks for line in lines):
        return False
    if len(ids) == len(lines) and len({line.text for line in lines}) < 0.8 * len(lines):
        said = {
            (line.text, line.worker, *((m.ranges, m.quote) for m in line.answer.marks))
            for line in lines
            if line.answer
        }
        if len(said) > 0.8 * len(lines):
            return True
    readers = Counter(text for text, _ in {(line.text, line.worker) for line in lines})
    unshared = len({(line.id, line.worker) for line in lines}) == len(ids)
    return unshared and sum(count > 1 for count in readers.values()) > len(readers) / 2


def unify_spellings(lines: list[Line], load: Load) -> None:
    """People who type into a table write Ana, ana and ANA. The commonest spelling wins."""
    marks = [mark for line in lines if line.answer for mark in line.answer.marks]
    for owners, role in ((lines, "worker"), (marks, "label")):
        counts = Counter(getattr(each, role) or "" for each in owners)
        usual: dict[str, str] = {}
        right = {name: usual.setdefault(folded(name), name) for name, _ in counts.most_common()}
        for each in owners:
            if (typed := getattr(each, role)) and right[typed] != typed:
                what = f"{role.title()}s spelled in another way were made one (--keep spellings)."
                example = f"{lines[0].row.file.name}: {typed!r} is {right[typed]!r}"
                load.report.note("repaired", what, example)
                setattr(each, role, right[typed])
