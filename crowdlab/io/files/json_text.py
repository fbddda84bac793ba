"""JSON text to values: one document, JSON Lines, or documents one after another."""

import json
import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from crowdlab.core.errors import InputError, located
from crowdlab.io import limits
from crowdlab.io.files.decoding import decode, split_lines

_START = re.compile(r'\s*(?:\[\s*)*\{\s*["}]')
_TWO_OPENINGS = re.compile(r"\s*+(\{[^\r\n]*+)([\s\ufeff]++)\{")
_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD]")
_ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
# Python's own exports write NaN, and hand-made ones leave tabs inside strings. orjson refuses both.
_PARSER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def loads(source: str | bytes) -> Any:
    values = _values(source if isinstance(source, str) else decode(source, "utf-8")[0])
    if len(values) != 1:
        raise InputError("expected one JSON value here. Put each record on a line of its own.")
    return values[0]


def is_lines(text: str) -> bool:
    """Whether the text has a record a line, even if the first of them is broken."""
    match = _TWO_OPENINGS.match(text)
    return bool(match and (match[1].rstrip().endswith("}") or not match[2].endswith((" ", "\t"))))


def lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(split_lines(text), 1):
        if line and not _SPACE.fullmatch(line) and line != "\x1a":
            try:
                yield f"line {number}", loads(line)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None


def document(text: str) -> list[tuple[str, Any]]:
    """The records of a text that is not JSON Lines."""
    one_line = "\n" not in text.strip()
    with located("line 1") if one_line else nullcontext():
        values = _values(text)
    records = [record for value in values for record in _unwrapped(value)]
    if one_line and records == values:
        return [("line 1", record) for record in records]
    return [(f"record {number}", record) for number, record in enumerate(records, 1)]


def _unwrapped(value: Any) -> list[Any]:
    """The records, where an API has put their list inside an object, or a table library has
    stored them by column or by id."""
    if isinstance(value, dict) and (rows := _from_columns(value) or _from_index(value)):
        return rows
    if isinstance(value, dict) and "text" not in value:
        for key in ("tasks", "records", "items", "results", "data", "examples", "rows"):
            if isinstance(value.get(key), list):
                return value[key]
    return value if isinstance(value, list) else [value]


def _from_columns(table: dict[str, Any]) -> list[Any]:
    texts = table.get("fields") or table.get("text") or table.get("id")
    columns = [[*each.values()] if isinstance(each, dict) else each for each in table.values()]
    if not (texts and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns)):
        return []
    return [dict(zip(table, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _from_index(table: dict[str, Any]) -> list[Any]:
    rows = table.items()
    if not all(isinstance(row, dict) and ("id" in row or "text" in row) for _, row in rows):
        return []
    return [{"id": key} | row for key, row in rows] if "data" not in table else []


def _values(text: str) -> list[Any]:
    if _SURROGATE.search(text):  # half an emoji cannot be written out again
        text = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    values, position = [], 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _PARSER.raw_decode(text, position)
            values.append(value)
        return values
    except RecursionError:
        raise limits.too_deep() from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            raise InputError(
                f"the JSON breaks off at {line}column {error.colno}, so the file is probably "
                "truncated. Export or copy it again."
            ) from None
        raise InputError(
            f"the JSON is not valid at {line}column {error.colno} ({error.msg.lower()}). "
            "Correct it there, or export the file again."
        ) from None
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits. Remove it.") from None
