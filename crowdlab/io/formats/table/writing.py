"""Tables of spans, written: CSV, TSV, xlsx and Parquet."""

import csv
import errno
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment
from crowdlab.io.formats.output import Output, Writer
from crowdlab.io.lines import as_json

_HEADER = "id doc text worker start end label span confidence fragments links meta"
COLUMNS = tuple(_HEADER.split())
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXCEL_CELL, _EXCEL_ROWS = 32_767, 1_048_575


def guard(cell: Any) -> Any:
    """An apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguard(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(rows: Iterable[Sequence[Any]], path: Path, delimiter: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, delimiter=delimiter).writerows(map(guard, row) for row in rows)


def _rows(output: Output) -> Iterator[tuple[Any, ...]]:
    """A row without a span is "marked nothing", and one without a worker a text nobody did."""
    for unit, answers in output.units:
        for answer in answers or [Judgment("")]:
            head = (unit.id, unit.doc, unit.text, answer.worker or None)
            for cells in [*_span_cells(answer, unit.text)] or [(None,) * 8]:
                yield head + cells


def _span_cells(answer: Judgment, text: str) -> Iterator[tuple[Any, ...]]:
    """A link stands on its head's row, and its `tail` counts the answer's rows from 0."""
    for number, span in enumerate(answer.spans):
        links = [{"label": k.label, "tail": k.tail} for k in answer.links if k.head == number]
        nested = map(_json, (span.fragments, links, span.meta))
        yield span.start, span.end, span.label, span.covered(text), span.confidence, *nested


def _json(value: object) -> str | None:
    return as_json(value) if value else None


def _delimited(delimiter: str, output: Output, path: Path) -> None:
    write_csv([COLUMNS, *_rows(output)], path, delimiter)


def _xlsx(output: Output, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    rows = [COLUMNS, *_rows(output)]
    rows = [tuple(_NOT_XML.sub(_hex, c) if isinstance(c, str) else c for c in row) for row in rows]
    if len(rows) > _EXCEL_ROWS or any(len(row[2]) > _EXCEL_CELL for row in rows):
        raise InputError(
            "there is too much text for Excel's cells or rows. Use --to parquet or csv."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("spans")

    def as_text(value: str) -> Any:
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # or a leading = would make it a formula
        return cell

    packed = io.BytesIO()
    try:
        for row in rows:
            sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in row])
        book.save(packed)
    except Exception as error:  # the sheet goes through a temporary file, by lxml if that is there
        with suppress(Exception):
            sheet._writer.close()  # or it fails again, aloud, when it is collected
        if isinstance(error, OSError) or str(error).startswith("IO_"):
            raise OSError(errno.ENOSPC, "No room for a temporary file", gettempdir()) from None
        raise
    path.write_bytes(packed.getvalue())


def _hex(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"


def _parquet(output: Output, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    numeric = {"start": pa.int64(), "end": pa.int64(), "confidence": pa.float64()}
    schema = pa.schema([(name, numeric.get(name, pa.large_string())) for name in COLUMNS])
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in _rows(output)]
    pq.write_table(pa.Table.from_pylist(rows, schema), path)


WRITERS = (
    Writer("csv", partial(_delimited, ","), ".csv"),
    Writer("tsv", partial(_delimited, "\t"), ".tsv"),
    Writer("xlsx", _xlsx, ".xlsx"),
    Writer("parquet", _parquet, ".parquet"),
)
