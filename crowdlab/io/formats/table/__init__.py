"""A table of spans: a row a span, or a row an answer with its spans in one cell."""

from collections.abc import Iterator

from crowdlab.core.errors import InputError, located
from crowdlab.io import values
from crowdlab.io.formats.table.ids import check_one_worker, settle_ids, unify_spellings
from crowdlab.io.formats.table.rows import Layout, Row, find_layout, read_rows
from crowdlab.io.formats.table.texts import fill_texts
from crowdlab.io.intake.columns import Columns
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.raw import ANY_LABEL, Answer, Format, Record, Relation, status_of
from crowdlab.io.values import name, nested, whole


def detect(file: File) -> bool:
    columns = file.columns
    offsets = columns.get("start") and columns.get("end")
    return bool(offsets or columns.get("text") or columns.named(*file.column_names))


def read(file: File, job: Job) -> Iterator[Record]:
    columns = Columns((key for _, row in file.each(dict) for key in row), job.options.columns)
    layout = find_layout(columns, file.sample)
    rows = read_rows(file, layout, job)
    fill_texts(rows, layout, columns, job)
    if "spellings" not in job.options.keep:
        unify_spellings(rows, job, file.name)
    settle_ids(rows, layout, job, file.name)
    spare = [each for each in columns.names if each not in layout.values()]
    if "worker" not in layout and job.options.workers_from is None:
        check_one_worker(rows, spare)
    if "start" in layout and "label" not in layout:
        what = f"tables without labels, whose spans are all {ANY_LABEL} (--columns label=)"
        job.report.note("assumed", what, file.name)
    item = columns.chosen("item")
    groups: dict[object, list[Row]] = {}
    for row in rows:
        groups.setdefault((row.id or (row.doc,), row.text, _cells(row, item)), []).append(row)
    for group in groups.values():
        row = group[0]
        shared = [key for key in spare if len({_cells(each, [key]) for each in group}) == 1]
        meta = values.scalars({key: row.cells.get(key) for key in shared})
        answers = _answers(group, layout)
        yield Record(
            row.text,
            row.id,
            answers,
            row.doc,
            None,
            meta,
            _cells(row, item) or None,
            place=row.place,
        )


def _cells(row: Row, columns: list[str]) -> tuple[str, ...]:
    return tuple(str(row.cells.get(column)) for column in columns)


def _answers(rows: list[Row], layout: Layout) -> list[Answer]:
    if "start" not in layout and "spans" not in layout:
        return []
    answers: dict[object, Answer] = {}
    for number, row in enumerate(rows):
        with located(row.place):
            if row.worker or "worker" not in layout:
                status = status_of(row["status"])
                key = number if "spans" in layout else (row.worker, status)
                new = Answer(row.worker, status=status, partial="start" in layout)
                _add(row, answers.setdefault(key, new))
            elif row.marks:
                raise InputError("the span has no worker. Fill in the worker on every row.")
    return list(answers.values())


def _add(row: Row, answer: Answer) -> None:
    if (trust := values.number(row["trust"], "the trust")) is not None:
        answer.trust = trust
    answer.seconds = answer.seconds if row.seconds is None else row.seconds
    for mark in row.marks:
        mark.key = len(answer.marks)
        answer.marks.append(mark)
    links = nested(row["links"]) if str(row["links"]).startswith("[{") else None
    for link in values.objects({"links": links}, "links"):
        head = whole(link.get("head", len(answer.marks) - 1), "a link's head")
        tail = whole(link.get("tail"), "a link's tail")
        answer.relations.append(Relation(name(link.get("label")), head, tail))


FORMAT = Format("table", detect, read, strict=True)
