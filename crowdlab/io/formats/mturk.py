"""Amazon Mechanical Turk batch results: a row an assignment, with the spans as JSON."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from crowdlab.core.errors import InputError, located
from crowdlab.io import values
from crowdlab.io.fields import Fields
from crowdlab.io.files.columns import Columns, plain
from crowdlab.io.files.file import File
from crowdlab.io.formats import layout
from crowdlab.io.load import Load, text_field
from crowdlab.io.records import (
    Answer,
    Export,
    Format,
    Mark,
    Record,
    holds_spans,
    parse_spans,
    status_of,
    text_of,
)
from crowdlab.io.values import Json, name

ESCAPED_TEXT, ESCAPED_ID = "Input.text_html", "Input.id_html"
"""MTurk pastes a cell into the page as it is, so the batches that crowdlab wrote hold HTML."""
_ENTITIES = ".entities"
FIELDS = Fields(
    used="Answer* HITId WorkerId AssignmentStatus Reject SubmitTime WorkTimeInSeconds",
    kept="Input*",
    ignored={
        "bookkeeping": "HITTypeId Title Description Keywords Reward *Time *InSeconds Expiration "
        "MaxAssignments Requester* NumberOfSimilarHITs AssignmentId *ApprovalRate Approve"
    },
)


@dataclass
class _Assignment:
    hit: str | None
    inputs: Json
    answer: Answer
    spans: dict[str, list[Mark]]  # by widget

    def shown(self, columns: list[str]) -> tuple[str, ...]:
        return tuple(" ".join(str(self.inputs.get(each) or "").split()) for each in columns)


def detect(file: File) -> bool:
    return bool(file.keys.named("WorkerId") and _starting(file.keys, "answer"))


def read(file: File, load: Load) -> list[Record] | Export | None:
    columns = Columns(file.columns.names, load.options.columns)
    placed = file.each(lambda row: _assignment(row, columns))
    if not any(row.spans for _, row in placed):  # the requester designed the answers
        return layout.read(file, load)
    return [*_records(placed, columns, file, load)]


def _records(
    placed: list[tuple[str, _Assignment]], columns: Columns, file: File, load: Load
) -> Iterator[Record]:
    rows = [row for _, row in placed]
    widgets = list(dict.fromkeys(widget for row in rows for widget in row.spans))
    escaped = columns.named(ESCAPED_TEXT)
    for widget in widgets:
        key = escaped or text_field([(row.inputs, row.spans.get(widget, [])) for row in rows], load)
        item = columns.chosen("item") or _item_columns(rows, key)
        if len({row.shown([key, *item]) for row in rows}) > len({row.shown([key]) for row in rows}):
            what = "The same words shown with other inputs count as another text (--match-by text)."
            load.report.note("assumed", what, f"{file.name}: {', '.join(item)}")
        for place, row in placed:
            with located(place):
                text = load.resolve(text_of(row.inputs, key))
            yield Record(
                html.unescape(text) if escaped else text,
                f"{row.hit}:{widget}" if row.hit and len(widgets) > 1 else row.hit,
                [replace(row.answer, marks=row.spans.get(widget, []))],
                meta=values.metadata(row.inputs, without=(key,)),
                item=row.shown(item) + (widget,) * (len(widgets) > 1) or None,
                place=place,
            )


def read_form(form: Any) -> tuple[dict[str, list[Mark]], Json]:
    """A form's spans by widget, and its other answers. The requester names the widgets."""
    spans, others = {}, {}
    for widget, value in _widgets(form, ""):
        if f".{widget}".endswith(_ENTITIES) or holds_spans(value):
            spans[widget.removesuffix(_ENTITIES)] = parse_spans(values.nested(value))
        elif not (values.blank(value) or widget.endswith("labels")):  # those that were offered
            others[widget.removeprefix("Answer.")] = value
    return spans, others


def _widgets(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and "".join(value[:20].split()).startswith(("[{", '{"', "{'")):
        value = values.nested(value)
    is_list = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _widgets(
                part, f"{path}.{key}".lstrip(".").removeprefix("Answer.taskAnswers.")
            )
    elif is_list and not (holds_spans(value) or path.endswith(("entities", "labels"))):
        yield from (found for each in value for found in _widgets(each, path))
    else:
        yield path, value


def _assignment(row: Json, columns: Columns) -> _Assignment:
    cell = partial(columns.cell, row)
    answer = Answer(
        name(cell(*columns.chosen("worker"), "WorkerId")),
        status="rejected" if name(cell("Reject")) else status_of(cell("AssignmentStatus")),
        time=values.moment(cell("SubmitTime")),
        seconds=values.number(cell("WorkTimeInSeconds"), "WorkTimeInSeconds"),
        row=row,
    )
    if answer.worker is None:
        raise InputError("the row has no WorkerId. Remove it, or download the results again.")
    inputs, answers = (
        {column: row.get(column) for column in _starting(columns, prefix)}
        for prefix in ("input", "answer")
    )
    spans, answer.attributes = read_form(answers)
    if all(map(values.blank, answers.values())):
        answer.status = answer.status or "unfinished"
    hit = name(cell(*columns.chosen("id"), "Input.id", "HITId"))
    if own_id := name(cell(ESCAPED_ID)):
        hit = html.unescape(own_id)
    return _Assignment(hit, inputs, answer, spans)


def _starting(columns: Columns, prefix: str) -> list[str]:
    return [
        each for each in columns.names if plain(each).startswith(prefix) and plain(each) != prefix
    ]


def _item_columns(rows: list[_Assignment], text: str) -> list[str]:
    """The other inputs, which may change the task as a query does, except for a row number."""

    def numbers_rows(column: str) -> bool:
        cells = {row.shown([column])[0] for row in rows}
        return len(cells) == len(rows) and not any(" " in cell for cell in cells)

    return [column for column in rows[0].inputs if column != text and not numbers_rows(column)]


FORMAT = Format(
    "mturk", detect, read, passing_ids=True, fields=FIELDS, honours="text id worker item"
)
