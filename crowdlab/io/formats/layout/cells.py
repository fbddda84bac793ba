"""What a column's cells hold, whatever it is called: numbers, lists, texts or quotes of them."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.io.counting import COUNTINGS, fits
from crowdlab.io.files.columns import ROLES
from crowdlab.io.formats.layout.marks import string
from crowdlab.io.formats.layout.plan import Layout
from crowdlab.io.formats.layout.rows import ITEM, KEY, Row, is_within, last
from crowdlab.io.formats.model_answers import read_reply
from crowdlab.io.records import ANY_LABEL, Mark
from crowdlab.io.values import blank, whole

SAMPLE, SMALL_SAMPLE = 500, 40
"""The rows that a guess looks at, and those for one that is costly."""


def texts_in(row: Row, but: str) -> list[str]:
    """A row's longest strings, one of which is its text. Those with a usual name come first."""
    found = [(k, v) for k, v in row.cells.items() if isinstance(v, str) and not is_within(k, but)]
    found.sort(key=lambda pair: (last(pair[0]) not in ROLES["text"], -len(pair[1])))
    return [text for _, text in found[:4]]


def quotes_of(row: Row, path: str, is_expected: bool) -> list[Mark]:
    """The marks of a reply, if their words are in the row's text. A field with a usual name needs
    only labels, since its text may be in another file."""
    texts, marks = texts_in(row, path), []
    for text in texts or [""]:
        marks = [mark for mark in read_reply(row.cells.get(path), text).marks if not mark.fault]
        if any((mark.quote or "").casefold() in text.casefold() for mark in marks):
            return marks
    return [mark for mark in marks if is_expected and mark.label != ANY_LABEL]


def are_quotes(rows: list[Row], column: str) -> bool:
    """Whether most of a column's cells are a part of another of their row."""
    filled = [*islice((row for row in rows if string(row.cells.get(column)).strip()), SAMPLE)]
    found = 0
    for row in filled:
        words = string(row.cells[column]).strip().casefold()
        texts = (text.casefold() for text in texts_in(row, column))
        found += len(words) > 1 and any(words in text and len(words) < len(text) for text in texts)
    return (
        found * 2 > len(filled)
        and not column.endswith((KEY, ITEM))
        and not are_numbers(rows, column)
    )


def is_sound(row: Row, layout: Layout) -> bool:
    """Whether some counting covers the quote, or the offsets cover whole words that overlap it."""
    words, start = (
        string(row.cells[layout.roles["span"]]),
        whole(row.cells[layout.roles["start"]], ""),
    )
    end = row.cells.get(layout.roles.get("end", ""))
    ranges = ((start, whole(end, "") if is_number(end) else start + len(words)),)
    texts = [text for text in texts_in(row, layout.column or layout.roles["span"]) if words in text]
    near = slice(max(0, start - len(words) + 1), ranges[0][1] + len(words) - 1)
    return not texts or any(
        any(fits(text, way.convert(text, ranges), words) for way in COUNTINGS.values())
        or (fits(text, ranges, None) and words in text[near])
        for text in texts
    )


def is_number(cell: Any) -> bool:
    with suppress(InputError):
        return whole(cell, "") is not None
    return False


def are_numbers(rows: list[Row], column: str) -> bool:
    cells = [*islice((c for row in rows if not blank(c := row.cells.get(column))), SMALL_SAMPLE)]
    return bool(cells) and all(map(is_number, cells))


def are_lists(rows: list[Row], column: str, numbers: bool = False) -> bool:
    """Whether a column holds lists of strings, however they are printed."""
    start = r"""(?:array\()?\[\s*(?:np\.str_\()?u?['"]""" + r"|\[\s*\d" * numbers
    return any(re.match(start, str(row.cells.get(column))[:40]) for row in rows[:9])
