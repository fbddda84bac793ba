"""Texts that go out to be marked: until someone reads one, it differs from "I found nothing"."""

import re
from collections.abc import Sequence

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Judgment, Span, Unit
from crowdlab.io.load import Load
from crowdlab.io.records import Export, entries

NOT_READ = "NOT_READ"
"""The label of the mark that stands on an unread text, in a format that needs an answer."""

_NEED_NO_ANSWER = ("jsonl", "label-studio", "prodigy")
_TABLES = ("csv", "tsv", "xlsx", "parquet")
_HOW_TO_SAY_NOTHING = {
    "jsonl": 'write [] in place of null under "spans"',
    "label-studio": "submit it unmarked",
    "prodigy": "accept it unmarked",
}


def blank(corpus: Corpus) -> Consensus:
    """The bare texts, to pass to `write`. Whoever sees an answer tends to accept it."""
    return Consensus(corpus, [()] * len(corpus), method=NOT_READ)


def unread_answers(unit: Unit, to: str) -> tuple[Judgment, ...]:
    """What the format `to` holds for a text that nobody has read."""
    if to in _NEED_NO_ANSWER:
        return ()
    # A tool shows only a mark that covers something. A table's row is there to be written over.
    word = None if to in _TABLES else re.search(r"\w+|\S", unit.text)
    start, end = word.span() if word else (0, 0)
    return (Judgment("audit", (Span(start, end, NOT_READ),)),)


def how_to_say_nothing(to: str) -> str:
    return _HOW_TO_SAY_NOTHING.get(to, f"delete its label {NOT_READ}")


def leave_out_unread(exports: Sequence[Export], load: Load) -> None:
    """Any other mark shows that the text was read, even if its reader left `NOT_READ` standing."""
    for _, _, answer in entries(exports, marked=True):
        if any(mark.label == NOT_READ for mark in answer.marks):
            answer.marks = [mark for mark in answer.marks if mark.label != NOT_READ]
            answer.left_out = not answer.marks
    for export in exports:
        for record in export.records if export.reference else ():
            if all(answer.left_out for answer in record.answers):
                what = (
                    "Some texts of the gold are untouched, so they count as unread. If one has "
                    f"no spans, {how_to_say_nothing(export.format.name)}."
                )
                load.report.note("check", what, export.where(record))
