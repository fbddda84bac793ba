"""The rows of a table of spans, with each cell read by its column's role."""

from dataclasses import dataclass
from typing import Any

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Range
from crowdlab.io import values
from crowdlab.io.formats.table.writers import COLUMNS, unguard
from crowdlab.io.intake.columns import ROLES, Columns, plain
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.raw import ANY_LABEL, Mark, parse_spans
from crowdlab.io.values import Json, blank, name, nested, whole, wrong

Layout = dict[str, str]
"""The column of each role that the table has."""

_NO_LABELS = {"o", "none", "nothing", "noentity", "noentities", "nospan", "nospans", "empty"}


@dataclass(slots=True)
class Row:
    place: str
    cells: Json
    layout: Layout
    marks: list[Mark]
    id: str | None = None
    doc: str | None = None
    worker: str | None = None
    text: str = ""
    seconds: float | None = None

    def __getitem__(self, role: str) -> Any:
        return self.cells.get(self.layout.get(role, ""))


def find_layout(columns: Columns, sample: list[Json]) -> Layout:
    """Every role but the text's, which the spans themselves point to."""
    roles = (role for role in ROLES if role not in ("text", "token", "item"))
    layout = {role: column for role in roles if (column := columns.get(role))}
    labels = (str(row.get(layout.get("label", ""))) for row in sample)
    if "start" not in layout and any(cell.startswith(("[[", "[{", "[(")) for cell in labels):
        layout["spans"] = layout.pop("label")
    offsets = {"start", "end"} & set(layout)
    if len(offsets) == 2:
        layout.pop("spans", None)
    elif offsets or (
        "spans" not in layout and "worker" in layout and {"label", "span"} & set(layout)
    ):
        missing = "end" if "start" in offsets else "start"
        raise InputError(
            f"the table has no column for each span's {missing} offset among "
            f"{', '.join(map(repr, columns.names))}. Name it: --columns {missing}=NAME."
        )
    return layout


def read_rows(file: File, layout: Layout, job: Job) -> list[Row]:
    guarded = bool(file.header and file.header.delimiter and file.header.names == COLUMNS)
    rows = []
    for place, cells in file.each(dict):
        if "start" in layout and _is_footer(cells, layout):
            job.report.note("left out", "rows that are a footer or a remark", file.at(place))
            continue
        row = Row(
            place, {k: unguard(v) for k, v in cells.items()} if guarded else cells, layout, []
        )
        with located(place):
            row.id, row.doc, row.worker = (name(row[role]) for role in ("id", "doc", "worker"))
            row.marks = _marks(row)
        try:
            _read_extras(row)
        except InputError:
            what = "rows' seconds or confidence that are no number"
            job.report.note("left out", what, file.at(place))
        rows.append(row)
    return rows


def _read_extras(row: Row) -> None:
    row.seconds = values.number(row["seconds"], "the seconds")
    for mark in row.marks:
        mark.confidence = values.number(row["confidence"], "the confidence")


def _is_footer(cells: Json, layout: Layout) -> bool:
    filled = [key for key, cell in cells.items() if name(str(cell or ""))]
    is_total = plain(next(iter(cells.values()), "")) in ("total", "totals", "sum", "grandtotal")
    if is_total:
        return not any(isinstance(cell, str) and " " in cell for cell in list(cells.values())[1:])
    return (
        len(filled) == 1
        and filled[0] == next(iter(cells))
        and plain(filled[0]) not in ROLES["text"]
    )


def _marks(row: Row) -> list[Mark]:
    if "start" not in row.layout:
        return parse_spans(nested(row["spans"]))
    label = name(row["label"]) if "label" in row.layout else ANY_LABEL
    unlabelled = blank(label) or plain(label) in _NO_LABELS or "label" not in row.layout
    if blank(row["start"]) and blank(row["end"]):
        if unlabelled:
            return []
        raise InputError(
            f"the label {label!r} has no offsets. Add them, or empty it for “marked nothing”."
        )
    start, end = (whole(row[edge], f"the {edge} offset") for edge in ("start", "end"))
    if unlabelled and start == end <= 0:  # some scripts write "nothing" as -1 or 0
        return []
    ranges = _fragments(nested(row["fragments"])) or ((start, end),)
    return [Mark(ranges, label, place=row.place)]


def _fragments(pairs: Any) -> tuple[Range, ...]:
    try:
        return tuple((whole(a, "a fragment"), whole(b, "a fragment")) for a, b in pairs or ())
    except (TypeError, ValueError):
        raise wrong("the fragments", "a list of [start, end] pairs", pairs) from None
