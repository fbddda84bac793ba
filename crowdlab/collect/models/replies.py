"""Every reply that was paid for, under a hash of its request. No key or address is in the file."""

import orjson

from crowdlab.io.values import Json
from crowdlab.storage.database import Database, FileFormat
from crowdlab.storage.files import PathLike

DEFAULT_NAME = "crowdlab-replies.sqlite"
FORMAT = FileFormat(
    "a store of models' replies",
    b"clrp",
    (
        """CREATE TABLE replies (
            request TEXT NOT NULL,
            model TEXT NOT NULL,
            guideline TEXT NOT NULL,
            time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
            input_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL,
            response TEXT NOT NULL
        );
        CREATE INDEX replies_by_request ON replies (request)""",
    ),
)


Usage = tuple[int, int]
"""Input and output tokens."""


class Replies(Database):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path, FORMAT)
        # Each reply then outlives a kill, without a wait for the disk.
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA synchronous = NORMAL")

    def add(self, request: str, model: str, guideline: str, usage: Usage, response: str) -> None:
        columns = "request, model, guideline, input_tokens, output_tokens, response"
        values = request, model, guideline, *usage, response
        self.run(f"INSERT INTO replies ({columns}) VALUES (?, ?, ?, ?, ?, ?)", *values)

    def to(self, request: str) -> list[tuple[Json, Usage]]:
        """The replies to a request, of which the last counts."""
        columns = "response, input_tokens, output_tokens"
        rows = self.run(f"SELECT {columns} FROM replies WHERE request = ? ORDER BY rowid", request)
        return [(orjson.loads(response), (read, written)) for response, read, written in rows]
