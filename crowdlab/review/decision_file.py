"""Decisions in one SQLite file. Each is committed before its call returns."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Row
from typing import Any

from filelock import FileLock

from crowdlab.core.errors import InputError
from crowdlab.core.questions import Question, choice
from crowdlab.core.records import Span
from crowdlab.io.lines import as_json, parse_judgment, span_json
from crowdlab.io.values import Json
from crowdlab.review.decisions import Anchor, Decision, Edit, Value
from crowdlab.storage.database import Database, FileFormat
from crowdlab.storage.files import PathLike, staged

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
_VERSION_2 = """
ALTER TABLE decisions RENAME TO version_1;
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    time TEXT NOT NULL,
    sampled INTEGER NOT NULL,
    label_names TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE edits (
    decision INTEGER NOT NULL REFERENCES decisions,
    unit TEXT NOT NULL,
    text_sha256 TEXT NOT NULL,
    copy INTEGER NOT NULL,
    copies INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    spans TEXT NOT NULL,
    checked TEXT NOT NULL,
    links TEXT NOT NULL
);
CREATE INDEX edits_by_decision ON edits (decision);
INSERT INTO decisions SELECT number, action, subject, time, 0, '{}', undone FROM version_1;
INSERT INTO edits SELECT number, unit, text_sha256, 0, 1, start, end, spans,
    iif(action IN ('confirm', 'take'), json_array(start, end), 'null'), 'null' FROM version_1;
DROP TABLE version_1;
"""
_VERSION_3 = """
ALTER TABLE decisions ADD turn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE decisions ADD trials TEXT NOT NULL DEFAULT 'null';
ALTER TABLE edits ADD "values" TEXT NOT NULL DEFAULT '[]';
"""
DECISIONS = FileFormat("a file of decisions", b"CLRV", (_VERSION_1, _VERSION_2, _VERSION_3))
_SMALLEST_DATABASE = 512  # bytes
_IN_FORCE = "SELECT * FROM decisions WHERE NOT undone AND number >= ? ORDER BY number"
_CHECKSUM = "SELECT sum(number) FROM decisions WHERE NOT undone AND number <= ?"


class DecisionFile:
    """Nothing is ever deleted: undoing only marks a row. The first decision creates the file."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._read: dict[int, Decision] = {}

    def read(self) -> Mapping[int, Decision]:
        """The decisions in force by their numbers, oldest first. Only new ones are parsed."""
        if not self.path.exists():
            return {}
        before = self._read
        last = next(reversed(before), 0)
        with self._open(read_only=True) as database:
            rows = database.run(_IN_FORCE, last)
            goes_on = rows and _is_same(before.get(last), rows[0])
            if not (goes_on and database.value(_CHECKSUM, last) == sum(before)):
                goes_on, rows = False, database.run(_IN_FORCE, 0)
            new = [row for row in rows if not _is_same(before.get(row["number"]), row)]
            edits = defaultdict(list)
            if new:
                query = "SELECT * FROM edits WHERE decision >= ? ORDER BY decision, rowid"
                for edit in database.run(query, new[0]["number"]):
                    edits[edit["decision"]].append(edit[1:])
        parsed = {row["number"]: self._parse(row, edits[row["number"]]) for row in new}
        now = before | parsed if parsed else before
        self._read = now = now if goes_on else {row["number"]: now[row["number"]] for row in rows}
        return now

    def add(self, decision: Decision) -> int:
        if not self.path.exists():
            self._create()
        with self._open() as database, database.writing():
            number = database.value(
                "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, 0, ?, ?) RETURNING number",
                *(decision.action, decision.subject, decision.time, decision.sampled),
                as_json(dict(decision.label_names)),
                decision.turn,
                as_json(decision.trials and [*map(_as_row, decision.trials)]),
            )
            for row in map(_as_row, decision.edits):
                database.run(
                    "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", number, *row
                )
        return int(number)

    def undo(self, numbers: Iterable[int]) -> None:
        with self._open() as database, database.writing():
            for number in map(int, numbers):  # SQLite would take NumPy's for bytes, and match none
                database.run("UPDATE decisions SET undone = 1 WHERE number = ?", number)

    def copy_to(self, path: Path) -> None:
        with self._open(read_only=True) as database:
            path.unlink(missing_ok=True)
            database.run("VACUUM INTO ?", str(path))

    def _create(self) -> None:
        """The file appears with its tables, so an empty one is always a damaged one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            if not self.path.exists():
                with staged(self.path) as place:
                    Database(place, DECISIONS).close()

    def _open(self, read_only: bool = False) -> Database:
        if self.path.stat().st_size < _SMALLEST_DATABASE:
            raise InputError(
                f"{self.path} is empty or cut short, as after a copy that failed. Restore it from "
                "a backup, or delete it to go on without its decisions."
            )
        return Database(self.path, DECISIONS, read_only=read_only)

    def _parse(self, row: Row, edits: Iterable[Sequence[Any]]) -> Decision:
        try:
            trials = json.loads(row["trials"])
            return Decision(
                *(row["action"], row["subject"], tuple(map(_parse_edit, edits)), row["time"]),
                sampled=bool(row["sampled"]),
                label_names=json.loads(row["label_names"]),
                turn=row["turn"],
                trials=None if trials is None else tuple(map(_parse_edit, trials)),
            )
        except (ValueError, LookupError) as error:
            raise InputError(
                f"{self.path}: decision {row['number']} is damaged ({error}). Mend its rows, or "
                "set its `undone` to 1."
            ) from None


class DecisionsInMemory:
    """Stands in for the file, in a review that need not outlive its program."""

    def __init__(self) -> None:
        self._decisions: dict[int, Decision] = {}
        self._added = 0

    def read(self) -> Mapping[int, Decision]:
        return self._decisions

    def add(self, decision: Decision) -> int:
        self._added += 1
        self._decisions = self._decisions | {self._added: decision}
        return self._added

    def undo(self, numbers: Collection[int]) -> None:
        self._decisions = {n: each for n, each in self._decisions.items() if n not in numbers}


def _is_same(seen: Decision | None, row: Row) -> bool:
    """The number alone is not enough, since a backup may have taken the file's place."""
    return seen is not None and (seen.time, seen.subject) == (row["time"], row["subject"])


def _as_row(edit: Edit) -> list[Any]:
    """The cells of the table `edits`, after the decision's number."""
    nested = [*map(span_json, edit.spans)], edit.checked, None, [*map(_value_json, edit.values)]
    return [*edit.anchor, *edit.place, *map(as_json, nested)]


def _parse_edit(row: Sequence[Any]) -> Edit:
    spans, checked, links, values = map(json.loads, row[6:])
    return Edit(
        Anchor(*row[:4]),
        (row[4], row[5]),
        parse_judgment({"spans": spans}, "reviewer").spans,
        checked and tuple(checked),
        None if links is None else tuple(parse_judgment(links, "reviewer").linked()),
        tuple(map(_parse_value, values)),
    )


def _value_json(each: Value) -> Json:
    ends = [span_json(Span(end.start, end.end, end.label, end.fragments)) for end in each.ends]
    link = {"link": each.target[0]} if isinstance(each.target, tuple) else {}
    return {**each.question._asdict(), "spans": ends, **link, "value": each.value}


def _parse_value(record: Json) -> Value:
    ends = parse_judgment({"spans": record["spans"]}, "reviewer").spans
    target = (record["link"], ends[0], ends[1]) if "link" in record else next(iter(ends), None)
    return Value(target, Question(record["about"], record["name"]), choice(record["value"]))
