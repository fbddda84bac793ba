"""What a table's ids and worker names turn out to mean."""

import re
from collections import Counter

from crowdlab.core.errors import InputError
from crowdlab.io.formats.table.rows import Layout, Row
from crowdlab.io.job import Job
from crowdlab.io.values import folded

_NUMBER = re.compile(r"(\d+)(?:[.,]0+)?")


def settle_ids(rows: list[Row], layout: Layout, job: Job, file: str) -> None:
    """Make each row's id that of its text."""
    for role in ("id", "doc", "worker"):
        numbers = [_NUMBER.fullmatch(getattr(row, role) or "0") for row in rows]
        for row, number in zip(rows, numbers, strict=True) if all(numbers) else ():
            if number and getattr(row, role):  # a spreadsheet's 12.0 is 12
                setattr(row, role, number[1])
    in_doc, ids = {(row.id, row.doc) for row in rows}, {row.id for row in rows}
    if "id" in layout and min(len(in_doc), len({(row.id, row.text) for row in rows})) > len(ids):
        for row in rows:  # the ids start again in each document
            row.id = row.id and f"{row.doc}/{row.id}"
    if job.options.match_by is None and any(row.marks for row in rows) and _count_rows(rows):
        what = "tables whose ids count rows and not texts, matched by text (--match-by id)"
        job.report.note("assumed", what, file)
        for row in rows:
            row.id = None
    elif "id" not in layout and len({(r.doc, r.text) for r in rows}) == len({r.doc for r in rows}):
        for row in rows:
            row.id, row.doc = row.doc, None


def _count_rows(rows: list[Row]) -> bool:
    """Whether texts keep recurring under new ids, one for each row or for each worker's answer."""
    ids = {row.id for row in rows}
    if None in ids:
        return False
    if len(ids) == len(rows) and len({row.text for row in rows}) < 0.8 * len(rows):
        return len(
            {(row.text, row.worker, *(m.ranges for m in row.marks)) for row in rows}
        ) > 0.8 * len(rows)
    readers = Counter(text for text, _ in {(row.text, row.worker) for row in rows})
    unshared = len({(row.id, row.worker) for row in rows}) == len(ids)
    return unshared and sum(count > 1 for count in readers.values()) > len(readers) / 2


def unify_spellings(rows: list[Row], job: Job, file: str) -> None:
    """People who type into a table write Ana, ana and ANA. The commonest spelling wins."""
    marks = [mark for row in rows for mark in row.marks]
    for owners, field in ((rows, "worker"), (marks, "label")):
        counts = Counter(getattr(each, field) or "" for each in owners)
        usual: dict[str, str] = {}
        right = {name: usual.setdefault(folded(name), name) for name, _ in counts.most_common()}
        for each in owners:
            if (typed := getattr(each, field)) and right[typed] != typed:
                what = f"{field}s spelled in another way, made one (--keep spellings)"
                job.report.note("repaired", what, f"{file}: {typed!r} is {right[typed]!r}")
                setattr(each, field, right[typed])


def check_one_worker(rows: list[Row], spare: list[str]) -> None:
    """Repeated spans and an unexplained column suggest workers under a name not known here."""
    spans = Counter((row.id, row.text, m.ranges, m.label) for row in rows for m in row.marks)
    if spare and sum(count > 1 for count in spans.values()) * 10 > len(spans):
        raise InputError(
            "spans repeat, but no column is known to name the worker. If one of "
            f"{', '.join(map(repr, spare))} does, use --columns worker=NAME; if the file is one "
            "person's, --workers-from file."
        )
