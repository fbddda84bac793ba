"""The rows of a table of spans: each cell read by its column's role, and each row's text."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Range
from crowdlab.io import values
from crowdlab.io.files.columns import MODEL_COLUMNS, ROLES, Columns, plain
from crowdlab.io.files.file import File
from crowdlab.io.formats.table.writing import COLUMNS, unguard
from crowdlab.io.load import Load, text_field
from crowdlab.io.records import ANY_LABEL, Mark, parse_spans, with_annotator
from crowdlab.io.values import Json, blank, name, nested, whole, wrong

Layout = dict[str, str]
"""The column of each role that the table has."""

_QUOTE_COLUMNS = ("entity", "entityname", "extractiontext", "phrase", "excerpt", "snippet", "term")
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


def find_layout(columns: Columns, sample: list[Json], asked: bool = False) -> Layout:
    """Every role but the text's, which the spans themselves point to."""
    roles = (role for role in ROLES if role not in ("text", "token", "item"))
    layout = {role: column for role in roles if (column := columns.get(role))}
    labels = (str(row.get(layout.get("label", ""))) for row in sample)
    if "start" not in layout and any(cell.startswith(("[[", "[{", "[(")) for cell in labels):
        layout["spans"] = layout.pop("label")
    offsets = {"start", "end"} & set(layout)
    if quotes := quote_column(columns):
        if model := columns.named(*MODEL_COLUMNS):
            layout.setdefault("worker", model)
        if asked or not _offsets_decide(layout, quotes, sample, bool(model)):
            layout = {role: key for role, key in layout.items() if key != quotes}
            return layout | {"span": quotes, "quotes": quotes}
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


def quote_column(columns: Columns) -> str | None:
    """The column with the words of each row's span, in a table that has a row for each span."""
    if chosen := columns.chosen("span"):
        return chosen[0]
    label, text = columns.get("label"), columns.get("text")
    whole_text = Columns(name for name in columns.names if name != text).get("text")
    found = [
        columns.get("span"),
        *(columns.named(name) for name in _QUOTE_COLUMNS if label),
        text
        if label and whole_text and plain(text) == "text" and plain(whole_text) != "context"
        else None,
    ]
    return (
        None if columns.get("spans") else next((key for key in found if key and key != label), None)
    )


def _offsets_decide(layout: Layout, quotes: str, sample: list[Json], by_models: bool) -> bool:
    """They do if every quote has them, unless language models gave them."""
    edges = [layout.get("start", ""), layout.get("end", "")]
    quoted = [row for row in sample if not blank(row.get(quotes))]
    given = all(edges) and not any(blank(row.get(edge)) for row in quoted for edge in edges)
    return given and not (by_models and plain(layout["worker"]) in MODEL_COLUMNS)


def is_own(file: File) -> bool:
    """Whether crowdlab wrote this table. The units' metadata follows its columns."""
    return file.header is not None and file.header.names[: len(COLUMNS)] == COLUMNS


def read_rows(file: File, layout: Layout, load: Load) -> list[Row]:
    guarded = bool(is_own(file) and file.header and file.header.delimiter)
    rows = []
    for place, cells in file.each(with_annotator):
        if {"start", "quotes"} & set(layout) and _is_footer(cells, layout):
            load.report.note("left out", "Some rows are a footer or a remark.", file.at(place))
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
            what = "Some rows' seconds or confidence are not numbers."
            load.report.note("left out", what, file.at(place))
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
    if "quotes" in row.layout:
        return _quoted(row)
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
    if start == end < 0 or (
        unlabelled and start == end == 0
    ):  # some scripts write "nothing" as -1 or 0
        return []
    ranges = _fragments(nested(row["fragments"])) or ((start, end),)
    return [Mark(ranges, each, place=row.place) for each in _labels(label)]


def _labels(cell: str | None) -> list[str | None]:
    """pandas prints a list of labels as ['PER']."""
    if cell and cell.startswith(("['", '["')) and cell.endswith("]"):
        with suppress(InputError):
            return [name(each) for each in nested(cell)]
    return [cell]


def _quoted(row: Row) -> list[Mark]:
    words, label = _string(row["span"]).strip(), name(row["label"])
    unlabelled = blank(label) or plain(label) in _NO_LABELS
    if not words or (blank(words) and unlabelled):
        if unlabelled:
            return []
        raise InputError(
            f"the label {label!r} has no words. Add them, or empty it for “marked nothing”."
        )
    start = None if blank(row["start"]) else whole(row["start"], "the start offset")
    label = label if "label" in row.layout else ANY_LABEL
    return [Mark(((0, 0),), label, words, place=row.place, quoted=True, near=start)]


def _fragments(pairs: Any) -> tuple[Range, ...]:
    try:
        return tuple((whole(a, "a fragment"), whole(b, "a fragment")) for a, b in pairs or ())
    except (TypeError, ValueError):
        raise wrong("the fragments", "a list of [start, end] pairs", pairs) from None


def fill_texts(rows: list[Row], layout: Layout, columns: Columns, load: Load) -> None:
    """Give each row its text and each mark its quote, and add their columns to the layout."""
    if key := _text_column(rows, layout, columns, load):
        layout["text"] = key
        if key == layout.get("doc"):
            del layout["doc"]
    # Beside a `sentence` column, or without the texts, `text` is what the span covers.
    if (other := columns.named("text")) and other != key:
        layout.setdefault("span", other)
    known: dict[object, str] = {}
    for row in rows:
        row.doc = row.doc if "doc" in layout else None
        if text := _string(row["text"]):
            known.setdefault((row.id, row.doc), text)
    for row in rows:
        with located(row.place):
            row.text = load.resolve(_text(row, known, load))
        if "start" in layout and row.marks and not row.marks[0].quoted:
            row.marks[0].quote = _string(row["span"])


def _text_column(rows: list[Row], layout: Layout, columns: Columns, load: Load) -> str | None:
    if tuple(columns.names[: len(COLUMNS)]) == COLUMNS:
        return "text"
    taken = {column for role, column in layout.items() if role != "doc"}
    taken.add(columns.named(load.options.context or "") or "")
    free = [each for each in columns.names if each not in taken]
    prose = [key for key in free if any(" " in _string(row.cells.get(key)) for row in rows[:50])]
    quotes = [key for key in free if _holds_quotes(key, rows)]
    if not columns.chosen("text") and not {columns.get("text"), *prose} - {None, *quotes}:
        if load.options.texts or load.known_texts:
            return None
        raise InputError(
            "the table has no column with the whole text. Name it (--columns text=NAME), or give "
            "a folder with an ID.txt for each id (--texts FOLDER)."
        )
    cases = [({key: _string(row.cells.get(key)) for key in free}, row.marks) for row in rows]
    return text_field([case for case in cases if any(case[0].values())], load)


def _holds_quotes(column: str, rows: list[Row]) -> bool:
    """Whether each cell is just as long as its span, which does not start at 0."""
    spans = [(row.marks[0].ranges[0], row.cells.get(column)) for row in rows[:50] if row.marks]
    as_long = all(len(_string(cell)) == end - start for (start, end), cell in spans)
    return as_long and any(start for (start, _), _ in spans)


def _text(row: Row, known: dict[object, str], load: Load) -> str:
    """A table may give a text only on the first row of its id, as merged cells do."""
    source = row.doc or row.id
    if source and "text" not in row.layout:
        if text := load.known_texts.get(row.id or source):
            return text
        return load.text_named(source if source.endswith(".txt") else f"{source}.txt")
    text = _string(row["text"]) or (known.get((row.id, row.doc), "") if source else "")
    if not text and (row.marks or not source):
        raise InputError("the row has no text. Fill it in, on at least one row of each id.")
    return text


def _string(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return ""
    return cell if isinstance(cell, str) else name(cell) or ""
