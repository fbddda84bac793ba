"""Decisions in one SQLite file. Each is committed before its call returns."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import orjson

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Span
from crowdlab.io.lines import as_json, parse_judgment, span_json
from crowdlab.review.decision import Decision
from crowdlab.storage.files import PathLike, check_version

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"CLRV")
_COLUMNS = "unit, text_sha256, action, subject, start, end, spans, time"
_SCHEMA = (
    """CREATE TABLE decisions (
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
    )""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class DecisionStore:
    """Nothing is ever deleted: undoing only marks a row. The first decision creates the file.

    Each call opens its own connection, because notebooks run callbacks on other threads.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def read(self) -> dict[int, Decision]:
        """The decisions in force by their numbers, oldest first."""
        if not self.path.exists():
            return {}
        with self._transaction() as database:
            if not self._has_table(database):
                return {}
            rows = database.execute(
                f"SELECT number, {_COLUMNS} FROM decisions WHERE NOT undone ORDER BY number"
            ).fetchall()
        with located(self.path):
            return {
                number: Decision(unit, sha, action, subject, (start, end), _parse(spans), time)
                for number, unit, sha, action, subject, start, end, spans, time in rows
            }

    def add(self, decision: Decision) -> int:
        spans = as_json([span_json(span) for span in decision.spans])
        head = (decision.unit, decision.text_sha256, decision.action, decision.subject)
        with self._transaction(write=True) as database:
            if not self._has_table(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            added = database.execute(
                f"INSERT INTO decisions ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*head, *decision.place, spans, decision.time),
            )
        return added.lastrowid or 0

    def undo(self, number: int) -> None:
        with self._transaction(write=True) as database:
            database.execute("UPDATE decisions SET undone = 1 WHERE number = ?", (number,))

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"{self.path} cannot be {'written' if write else 'read'} as a file of decisions "
                f"({error}). Nothing in it has changed. Check the file, or choose another name."
            ) from None

    def _has_table(self, database: sqlite3.Connection) -> bool:
        """False for an empty file; an error for another program's, or a newer crowdlab's."""
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return False
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{self.path} is a database of something else. Choose another name.")
        check_version(database.execute("PRAGMA user_version").fetchone()[0], VERSION, self.path)
        return True


def _parse(spans: str) -> tuple[Span, ...]:
    try:
        return parse_judgment({"spans": orjson.loads(spans)}, "reviewer").spans
    except ValueError:
        raise InputError(f"a decision's spans are damaged: {spans:.60}. Mend that row.") from None
