"""Decisions in one SQLite file. Each is committed before its call returns."""

from pathlib import Path

import orjson

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Span
from crowdlab.io.lines import as_json, parse_judgment, span_json
from crowdlab.review.decision import Decision
from crowdlab.storage.database import Database, FileFormat
from crowdlab.storage.files import PathLike

_VERSION_1 = """
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    unit TEXT NOT NULL,
    text_sha256 TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    spans TEXT NOT NULL,
    time TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
"""
DECISIONS = FileFormat("a file of decisions", b"CLRV", (_VERSION_1,))
_COLUMNS = "unit, text_sha256, action, subject, start, end, spans, time"


class DecisionStore:
    """Nothing is ever deleted: undoing only marks a row. The first decision creates the file."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def read(self) -> dict[int, Decision]:
        """The decisions in force by their numbers, oldest first."""
        if not self.path.exists():
            return {}
        with Database(self.path, DECISIONS) as database:
            rows = database.run(
                f"SELECT number, {_COLUMNS} FROM decisions WHERE NOT undone ORDER BY number"
            )
        with located(self.path):
            return {
                number: Decision(unit, sha, action, subject, (start, end), _parse(spans), time)
                for number, unit, sha, action, subject, start, end, spans, time in rows
            }

    def add(self, decision: Decision) -> int:
        spans = as_json([span_json(span) for span in decision.spans])
        head = (decision.unit, decision.text_sha256, decision.action, decision.subject)
        with Database(self.path, DECISIONS) as database, database.writing():
            return database.value(
                f"INSERT INTO decisions ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
                "RETURNING number",
                *(*head, *decision.place, spans, decision.time),
            )

    def undo(self, number: int) -> None:
        with Database(self.path, DECISIONS) as database, database.writing():
            database.run("UPDATE decisions SET undone = 1 WHERE number = ?", number)


def _parse(spans: str) -> tuple[Span, ...]:
    try:
        return parse_judgment({"spans": orjson.loads(spans)}, "reviewer").spans
    except ValueError:
        raise InputError(f"a decision's spans are damaged: {spans:.60}. Mend that row.") from None
