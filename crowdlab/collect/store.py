"""A job's one SQLite file: its tables, and transactions that many processes can share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.core.records import Judgment
from crowdlab.io import lines
from crowdlab.storage.files import PathLike, check_version, staged

VERSION = 1
APPLICATION_ID = int.from_bytes(b"CLjb")
PATIENCE = 60  # seconds to wait for another process's write

TABLES = """
CREATE TABLE job (name TEXT NOT NULL, schema TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE units (
    number INTEGER PRIMARY KEY,
    role TEXT NOT NULL,
    record TEXT NOT NULL          -- a line of crowdlab JSON Lines
);
CREATE TABLE workers (
    name TEXT PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,     -- the secret in their link
    country TEXT,
    blocked_in INTEGER REFERENCES rounds
);
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY,
    mode TEXT NOT NULL,
    quota INTEGER NOT NULL,       -- judgments for each task of work
    training INTEGER NOT NULL     -- training tasks on offer
);
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY,   -- the order of serving
    round INTEGER NOT NULL REFERENCES rounds,
    unit INTEGER NOT NULL REFERENCES units,
    role TEXT NOT NULL,
    given TEXT NOT NULL,          -- the pre-filled spans
    wanted INTEGER CHECK (wanted >= 0)  -- judgments still to come; NULL where there is no quota
);
CREATE INDEX open_tasks ON tasks (round, role, number) WHERE wanted IS NOT 0;
CREATE TABLE leases (
    worker TEXT PRIMARY KEY REFERENCES workers,
    task INTEGER NOT NULL REFERENCES tasks,
    ticket TEXT NOT NULL,
    started REAL NOT NULL,
    expires REAL NOT NULL
);
CREATE INDEX leases_by_task ON leases (task);
CREATE TABLE judgments (
    task INTEGER NOT NULL REFERENCES tasks,
    worker TEXT NOT NULL REFERENCES workers,
    ticket TEXT NOT NULL UNIQUE,
    answer TEXT NOT NULL,
    started REAL NOT NULL,
    submitted REAL NOT NULL,
    PRIMARY KEY (worker, task)
);
CREATE TABLE standings (
    round INTEGER NOT NULL REFERENCES rounds,
    worker TEXT NOT NULL REFERENCES workers,
    standing TEXT NOT NULL,
    told TEXT NOT NULL,           -- the stage as the annotator knows it
    done INTEGER NOT NULL,        -- tasks answered since training
    PRIMARY KEY (round, worker)
);
"""


class Store:
    """An open job file. Any thread may use it, one at a time."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()
        if not self.path.is_file():
            raise InputError(f"{path}: there is no such job. `crowdlab collect create` makes one.")
        if not is_job(self.path):
            raise InputError(f"{path} is not a crowdlab job. Check the name.")
        self._lock = threading.RLock()
        self._db = sqlite3.connect(
            self.path, PATIENCE, isolation_level=None, check_same_thread=False
        )
        self._db.row_factory = sqlite3.Row
        self.run("PRAGMA foreign_keys = ON")
        check_version(self.value("PRAGMA user_version"), VERSION, path)

    @classmethod
    @contextmanager
    def creating(cls, path: PathLike) -> Iterator["Store"]:
        """A new store, which appears at `path` once the block has filled it."""
        if Path(path).expanduser().exists():
            raise InputError(f"{path} exists, and may hold people's work. Choose another name.")
        with staged(path) as place:
            place.touch(0o600)  # it holds the gold and everybody's link
            with _explained(Path(path)), closing(sqlite3.connect(place)) as db:
                db.executescript(
                    f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
                    f"PRAGMA journal_mode = WAL; BEGIN; {TABLES} COMMIT;"
                )
            with closing(cls(place)) as store:
                yield store

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction. Any outlives a crashed process, and a `durable` one a power cut."""
        with self._lock, _explained(self.path):
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def run(self, sql: str, /, *values: object, **named: object) -> list[sqlite3.Row]:
        with self._lock, _explained(self.path):
            return self._db.execute(sql, named or values).fetchall()

    def row(self, sql: str, /, *values: object, **named: object) -> Any:
        """The first row, or None."""
        return next(iter(self.run(sql, *values, **named)), None)

    def value(self, sql: str, /, *values: object, **named: object) -> Any:
        row = self.row(sql, *values, **named)
        return None if row is None else row[0]

    def close(self) -> None:
        self._db.close()


def is_job(path: PathLike) -> bool:
    """Asks SQLite: closing the file by other means would drop this process's locks on it."""
    file = Path(path).expanduser()
    if not file.is_file():
        return False
    with _explained(file), closing(sqlite3.connect(file, PATIENCE)) as db:
        try:
            return db.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                return False
            raise


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise
        raise CrowdlabError(
            f"{path}: {error}. Check that it is whole and writable, on a local disk with room."
        ) from None


def to_text(value: object) -> str:
    return orjson.dumps(value).decode()


def answer_text(answer: Judgment) -> str:
    return to_text(
        {key: v for key, v in lines.to_json(answer).items() if key in ("spans", "links")}
    )


def parse_answer(text: str, worker: str = "") -> Judgment:
    return lines.parse_judgment(orjson.loads(text), worker)
