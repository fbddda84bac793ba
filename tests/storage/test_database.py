import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from crowdlab.core.errors import InputError
from crowdlab.storage.database import Database, FileFormat

OLD = FileFormat("a list", b"TEST", ("CREATE TABLE items (name TEXT UNIQUE); -- a; b\n",))
NEW = replace(
    OLD, migrations=(*OLD.migrations, "ALTER TABLE items ADD size;\nUPDATE items SET size = 7;\n")
)


@pytest.fixture
def path(tmp_path):
    with Database.creating(tmp_path / "list.sqlite", OLD) as database:
        database.run("INSERT INTO items VALUES (?)", "pen")
    return tmp_path / "list.sqlite"


def test_an_old_file_is_migrated_once_however_many_open_it(path):
    def read(_):
        with Database(path, NEW) as database:
            return tuple(database.row("SELECT * FROM items"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(4))) == [("pen", 7)] * 4
    with pytest.raises(InputError, match="format version 2"):
        Database(path, OLD)


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(InputError, match=r"list\.sqlite"):
        Database(path, replace(NEW, migrations=(*NEW.migrations, "DROP TABLE absent;\n")))
    with Database(path, OLD) as database:
        assert tuple(database.row("SELECT * FROM items")) == ("pen",)


def test_a_transaction_is_whole_or_nothing(path):
    with Database(path, OLD) as database:
        with pytest.raises(sqlite3.IntegrityError), database.writing():
            database.run("INSERT INTO items VALUES ('ink')")
            database.run("INSERT INTO items VALUES ('pen')")
        assert database.value("SELECT count(*) FROM items") == 1


def test_other_files_are_refused_and_left_alone(path, tmp_path):
    other, text = replace(OLD, name="a job", signature=b"JOBS"), tmp_path / "notes.txt"
    text.write_text("Not a database. " * 20)
    assert OLD.matches(path) and not other.matches(path) and not OLD.matches(text)
    with pytest.raises(InputError, match="is not a job"):
        Database(path, other)
    with pytest.raises(InputError, match=r"notes\.txt"):
        Database(text, OLD)
    with pytest.raises(InputError, match="exists"), Database.creating(text, OLD):
        pass
    assert text.read_text() == "Not a database. " * 20
