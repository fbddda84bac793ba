"""Where each row of a table finds its text."""

from typing import Any

from crowdlab.core.errors import InputError, located
from crowdlab.io.evidence import text_field
from crowdlab.io.formats.table.rows import Layout, Row
from crowdlab.io.intake.columns import Columns
from crowdlab.io.job import Job
from crowdlab.io.values import name


def fill_texts(rows: list[Row], layout: Layout, columns: Columns, job: Job) -> None:
    """Give each row its text and each mark its quote, and add their columns to the layout."""
    if key := _text_column(rows, layout, columns, job):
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
            row.text = job.resolve(_text(row, known, job))
        if "start" in layout and row.marks:
            row.marks[0].quote = _string(row["span"])


def _text_column(rows: list[Row], layout: Layout, columns: Columns, job: Job) -> str | None:
    taken = {column for role, column in layout.items() if role != "doc"}
    free = [each for each in columns.names if each not in taken]
    prose = [key for key in free if any(" " in _string(row.cells.get(key)) for row in rows[:50])]
    quotes = [key for key in free if _holds_quotes(key, rows)]
    if not columns.chosen("text") and not {columns.get("text"), *prose} - {None, *quotes}:
        if job.options.texts or job.known_texts:
            return None
        raise InputError(
            "the table has no column with the whole text. Name it (--columns text=NAME), or give "
            "a folder with an ID.txt for each id (--texts FOLDER)."
        )
    cases = [({key: _string(row.cells.get(key)) for key in free}, row.marks) for row in rows]
    return text_field([case for case in cases if any(case[0].values())], job)


def _holds_quotes(column: str, rows: list[Row]) -> bool:
    """Whether each cell is just as long as its span, which does not start at 0."""
    spans = [(row.marks[0].ranges[0], row.cells.get(column)) for row in rows[:50] if row.marks]
    as_long = all(len(_string(cell)) == end - start for (start, end), cell in spans)
    return as_long and any(start for (start, _), _ in spans)


def _text(row: Row, known: dict[object, str], job: Job) -> str:
    """A table may give a text only on the first row of its id, as merged cells do."""
    source = row.doc or row.id
    if source and "text" not in row.layout:
        if text := job.known_texts.get(row.id or source):
            return text
        return job.text_named(source if source.endswith(".txt") else f"{source}.txt")
    text = _string(row["text"]) or (known.get((row.id, row.doc), "") if source else "")
    if not text and (row.marks or not source):
        raise InputError("the row has no text. Fill it in, on at least one row of each id.")
    return text


def _string(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return ""
    return cell if isinstance(cell, str) else name(cell) or ""
