"""A table of spans: a row a span, or a row an answer with its spans in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crowdlab.errors import InputError, located
from crowdlab.io import values
from crowdlab.io.evidence import squeeze, text_field
from crowdlab.io.formats.table_writers import COLUMNS, unguard
from crowdlab.io.intake.columns import ROLES, Columns, plain
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.raw import (
    ANY_LABEL,
    Answer,
    Format,
    Mark,
    Record,
    Relation,
    parse_spans,
    status_of,
)
from crowdlab.io.values import Json, blank, name, nested, whole

_NO_LABELS = {"o", "none", "nothing", "noentity", "noentities", "nospan", "nospans", "empty"}
_ROLES = [role for role in ROLES if role not in ("text", "token", "item")]
_Layout = dict[str, str]
"""The column of each role that the table has."""


@dataclass(slots=True)
class _Row:
    place: str
    cells: Json
    marks: list[Mark]
    id: str | None
    doc: str | None
    worker: str | None
    text: str = ""


def detect(file: File) -> bool:
    columns = file.columns
    offsets = columns.get("start") and columns.get("end")
    return bool(offsets or columns.get("text") or columns.named(*file.column_names))


def read(file: File, job: Job) -> Iterator[Record]:
    columns = Columns(file.columns.names, job.options.columns)
    layout = _layout(columns)
    guarded = tuple(columns.names) == COLUMNS and bool(file.header and file.header.delimiter)
    rows = []
    for place, cells in file.each(dict):
        if sum(not blank(cell) for cell in cells.values()) == 1 and "start" in layout:
            job.report.note("left out", "rows with a single cell, such as a footer", file.at(place))
            continue
        with located(place):
            rows.append(
                _row(place, {k: unguard(v) for k, v in cells.items()} if guarded else cells, layout)
            )
    used = _find_texts(rows, layout, columns, job)
    _settle_ids(rows, layout, file, job)
    spare = [each for each in columns.names if each not in (*layout.values(), used)]
    if "worker" not in layout:
        _check_one_worker(rows, spare, job)
    if "start" in layout and "label" not in layout:
        job.report.note(
            "assumed", f"tables without labels, read as {ANY_LABEL} (--columns label=)", file.name
        )
    groups: dict[object, list[_Row]] = {}
    item = columns.chosen("item")
    for row in rows:
        key = (row.id, row.doc, row.text, *(str(row.cells.get(each)) for each in item))
        groups.setdefault(key, []).append(row)
    for key, (row, *others) in groups.items():
        constant = {
            k: row.cells.get(k)
            for k in spare
            if all(o.cells.get(k) == row.cells.get(k) for o in others)
        }
        answers = _answers([row, *others], layout)
        yield Record(
            row.text,
            row.id,
            answers,
            row.doc,
            None,
            values.scalars(constant),
            key[3:] or None,
            place=row.place,
        )


def _layout(columns: Columns) -> _Layout:
    layout = {role: column for role in _ROLES if (column := columns.get(role))}
    if "spans" in layout and "start" in layout:
        del layout["spans"]
    offsets = {"start", "end"} & set(layout)
    annotated = "worker" in layout and ("label" in layout or "span" in layout)
    if len(offsets) == 1 or (annotated and not offsets and "spans" not in layout):
        missing = "end" if "start" in offsets else "start"
        raise InputError(
            f"the table has no column for each span's {missing} offset among "
            f"{', '.join(map(repr, columns.names))}. Name it: --columns {missing}=NAME."
        )
    return layout


def _row(place: str, cells: Json, layout: _Layout) -> _Row:
    def cell(role: str) -> Any:
        return cells.get(layout.get(role, ""))

    marks = parse_spans(nested(cell("spans")))
    label = name(cell("label")) if "label" in layout else ANY_LABEL
    unlabelled = blank(label) or plain(label) in _NO_LABELS
    if not (blank(cell("start")) and blank(cell("end"))):
        start, end = (whole(cell(edge), f"the {edge} offset") for edge in ("start", "end"))
        pairs = values.expect(nested(cell("fragments")) or [], list, "the fragments")
        ranges = [mark.ranges[0] for mark in parse_spans([_triple(pair) for pair in pairs])]
        if not (unlabelled and start == end <= 0):  # some scripts write "nothing" as -1 or 0
            confidence = values.number(cell("confidence"), "the confidence")
            marks = [
                Mark(tuple(ranges) or ((start, end),), label, confidence=confidence, place=place)
            ]
    elif "start" in layout and "label" in layout and not unlabelled:
        raise InputError(
            f"the label {label!r} has no offsets. Add them, or empty the label for “marked nothing”."
        )
    return _Row(place, cells, marks, name(cell("id")), name(cell("doc")), name(cell("worker")))


def _triple(pair: Any) -> Any:
    return [*pair, None] if isinstance(pair, list | tuple) else pair


def _find_texts(rows: list[_Row], layout: _Layout, columns: Columns, job: Job) -> str | None:
    """Give each row its text and each mark its quote. Returns the text's column."""
    roles = {column for role, column in layout.items() if role != "doc"}
    free = [each for each in columns.names if each not in roles]
    key = None
    if not job.options.texts or columns.chosen("text"):
        if not (
            columns.get("text")
            or any(" " in str(row.cells.get(k)) for row in rows[:50] for k in free)
        ):
            raise InputError(
                "the table has no text column. Name it (--columns text=NAME), or give a folder "
                "with an ID.txt for each id (--texts FOLDER)."
            )
        key = text_field(
            [({k: _string(row.cells.get(k)) for k in free}, row.marks) for row in rows], job
        )
    if key and key == layout.get("doc"):
        del layout["doc"]
        for row in rows:
            row.doc = None
    # Beside a `sentence` column, or without the texts, `text` is what the span covers.
    quotes = layout.get("span") or (columns.named("text") if columns.named("text") != key else None)
    known: dict[object, str] = {}
    for row in rows:
        if key and (text := _string(row.cells.get(key))):
            known.setdefault((row.id, row.doc), text)
    for row in rows:
        with located(row.place):
            row.text = job.resolve(_text(row, key, known, job))
        if quotes and "start" in layout and row.marks:
            row.marks[0].quote = _string(row.cells.get(quotes))
    if quotes:
        layout["span"] = quotes
    return key


def _text(row: _Row, key: str | None, known: dict[object, str], job: Job) -> str:
    source = row.doc or row.id
    if key is None and source:
        return job.text_named(source if source.endswith(".txt") else f"{source}.txt")
    text = _string(row.cells.get(key or "")) or (known.get((row.id, row.doc), "") if source else "")
    if not text and (row.marks or not source):
        raise InputError("the row has no text. Fill it in, on at least one row of each id.")
    return text


def _string(cell: Any) -> str:
    return (
        cell if isinstance(cell, str) else "" if isinstance(cell, dict | list) else name(cell) or ""
    )


def _settle_ids(rows: list[_Row], layout: _Layout, file: File, job: Job) -> None:
    """Make each row's id that of its text, whatever the id column turns out to count."""
    for role in ("id", "doc", "worker"):
        if all(re.fullmatch(r"\d+([.,]0+)?", getattr(row, role) or "0") for row in rows):
            for row in rows:  # a spreadsheet's 12.0 is 12
                setattr(row, role, re.sub(r"[.,]0+$", "", getattr(row, role) or "") or None)
    ids, texts = Counter(row.id for row in rows), Counter(row.text for row in rows)
    owners = {(row.id, row.worker) for row in rows}
    readers = Counter(text for text, _ in {(row.text, row.worker) for row in rows})
    numbers_rows = len(ids) == len(rows) and len(texts) < 0.8 * len(rows)
    numbers_answers = (
        len(owners) == len(ids) and sum(n > 1 for n in readers.values()) > len(readers) / 2
    )
    has_spans = "start" in layout or "spans" in layout
    if (
        None not in ids
        and has_spans
        and job.options.match_by is None
        and (numbers_rows or numbers_answers)
    ):
        what = "tables whose ids count rows and not texts, matched by text (--match-by id)"
        job.report.note("assumed", what, file.name)
        for row in rows:
            row.id = None
    if "id" not in layout and len({(row.doc, squeeze(row.text)) for row in rows}) == len(
        {row.doc for row in rows}
    ):
        for row in rows:
            row.id, row.doc = row.doc, None
    elif len({(row.id, row.doc) for row in rows}) > len(ids):  # ids start again in each document
        for row in rows:
            row.id = row.id and f"{row.doc}/{row.id}"


def _check_one_worker(rows: list[_Row], spare: list[str], job: Job) -> None:
    """Repeated spans and an unexplained column suggest workers under a name not known here."""
    spans = Counter((row.id, row.text, m.ranges, m.label) for row in rows for m in row.marks)
    if (
        spare
        and job.options.workers_from is None
        and sum(n > 1 for n in spans.values()) * 10 > len(spans)
    ):
        raise InputError(
            f"spans repeat, but no column is known to name the worker. If one of "
            f"{', '.join(map(repr, spare))} does, use --columns worker=NAME; if the file is one "
            "person's, --workers-from file."
        )


def _answers(rows: list[_Row], layout: _Layout) -> list[Answer]:
    if "start" not in layout and "spans" not in layout:
        return []
    answers: dict[object, Answer] = {}
    for number, row in enumerate(rows):
        with located(row.place):
            if "worker" in layout and row.worker is None:
                if row.marks:
                    raise InputError("the span has no worker. Fill in the worker on every row.")
                continue
            status = status_of(row.cells.get(layout.get("status", "")))
            key = number if "spans" in layout else (row.worker, status)
            _add(answers.setdefault(key, Answer(row.worker, status=status)), row, layout)
    return list(answers.values())


def _add(answer: Answer, row: _Row, layout: _Layout) -> None:
    for role in ("trust", "seconds"):
        if (value := values.number(row.cells.get(layout.get(role, "")), role)) is not None:
            setattr(answer, role, value)
    for mark in row.marks:
        mark.key = len(answer.marks)
        answer.marks.append(mark)
    for link in values.objects({"links": nested(row.cells.get(layout.get("links", "")))}, "links"):
        head = whole(link.get("head", len(answer.marks) - 1), "a link's head")
        answer.relations.append(
            Relation(name(link.get("label")), head, whole(link.get("tail"), "a link's tail"))
        )


FORMAT = Format("table", detect, read, strict=True)
