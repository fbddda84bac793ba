"""SQLite files that threads and processes share, with their versions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from crowdlab.core.errors import InputError
from crowdlab.storage.files import PathLike, check_version, staged

BUSY_TIMEOUT = 60  # seconds to wait for another process's write


@dataclass(frozen=True)
class FileFormat:
    """One kind of database. Script n of `migrations` takes a file from version n to n + 1.

    The first script makes the tables, and a released script never changes. Each of a script's
    statements ends its line with a semicolon.
    """

    name: str  # as in "this is not a crowdlab job"
    signature: bytes  # four bytes, kept as SQLite's application id
    migrations: tuple[str, ...]

    def matches(self, path: PathLike) -> bool:
        """Asks SQLite: closing the file by other means would drop this process's locks on it."""
        file = Path(path).expanduser()
        if not file.is_file():
            return False
        with _explained(file), closing(sqlite3.connect(file, BUSY_TIMEOUT)) as connection:
            try:
                (found,) = connection.execute("PRAGMA application_id").fetchone()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                    return False
                raise
        return bool(found == int.from_bytes(self.signature))


class Database:
    """An open file, brought up to the newest version. A missing or empty one gets its tables.

    Any thread may use it, one at a time. With `read_only`, an older file is left as it is, and a
    copy in memory is brought up to date instead.
    """

    def __init__(self, path: PathLike, file_format: FileFormat, *, read_only: bool = False) -> None:
        self.path, self._format = Path(path).expanduser().resolve(), file_format
        self._lock = threading.RLock()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _explained(self.path):
            self._connection = _connect(self.path)
        try:
            self._migrate(read_only)
            self.run("PRAGMA foreign_keys = ON")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @classmethod
    @contextmanager
    def creating(cls, path: PathLike, file_format: FileFormat) -> Iterator[Self]:
        """A new file for a server, which appears at `path` once the block has filled it.

        Only its owner can read it, and its readers never wait for a writer.
        """
        if Path(path).expanduser().exists():
            raise InputError(f"{path} exists, and may hold people's work. Choose another name.")
        with staged(path) as place:
            place.touch(0o600)
            with cls(place, file_format) as database:
                database.run("PRAGMA journal_mode = WAL")
                yield database

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction. Any outlives a crashed process, and a `durable` one a power cut."""
        with self._lock, _explained(self.path):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def run(self, sql: str, /, *values: object, **named: object) -> list[sqlite3.Row]:
        with self._lock, _explained(self.path):
            return self._connection.execute(sql, named or values).fetchall()

    def row(self, sql: str, /, *values: object, **named: object) -> Any:
        """The first row, or None."""
        return next(iter(self.run(sql, *values, **named)), None)

    def value(self, sql: str, /, *values: object, **named: object) -> Any:
        """The first row's first column, or None."""
        row = self.row(sql, *values, **named)
        return None if row is None else row[0]

    def close(self) -> None:
        self._connection.close()

    def _migrate(self, in_memory: bool) -> None:
        scripts = self._format.migrations
        if self._version() == len(scripts):
            return
        if in_memory:
            with closing(self._connection) as file, _explained(self.path):
                self._connection = _connect(":memory:")
                file.backup(self._connection)
        with self.writing():
            for script in scripts[self._version() :]:  # another process may have been quicker
                for statement in script.split(";\n"):  # `executescript` would commit first
                    self.run(statement)
            self.run(f"PRAGMA application_id = {int.from_bytes(self._format.signature)}")
            self.run(f"PRAGMA user_version = {len(scripts)}")

    def _version(self) -> int:
        """0 for an empty file, and an error for another program's or a newer crowdlab's."""
        tables, signature, version = self.row(
            "SELECT (SELECT count(*) FROM sqlite_master), application_id, user_version "
            "FROM pragma_application_id, pragma_user_version"
        )
        if not tables:
            return 0
        if signature != int.from_bytes(self._format.signature):
            raise InputError(f"{self.path} is not {self._format.name}. Check the name.")
        check_version(version, len(self._format.migrations), self.path)
        return int(version)


def _connect(path: PathLike) -> sqlite3.Connection:
    connection = sqlite3.connect(path, BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    return connection


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Explain faults of the file. A broken constraint or a misuse stays as SQLite raised it."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise
        raise InputError(
            f"{path}: {error}. Check that it is whole and writable, on a local disk with room."
        ) from None
