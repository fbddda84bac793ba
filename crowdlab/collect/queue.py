"""Hands out a round's tasks under leases, so that none gets more judgments than its quota.

Every method runs inside the caller's transaction.
"""

import secrets
from dataclasses import dataclass
from sqlite3 import Row

from crowdlab.collect.plan import Role
from crowdlab.collect.roster import Annotator
from crowdlab.collect.store import Store

_HAS_ROOM = """(wanted IS NULL OR wanted > (
    SELECT count(*) FROM leases AS other
    WHERE other.task = tasks.number AND other.worker != :worker AND other.expires > :now))"""


@dataclass(frozen=True)
class Queue:
    """The queue as one annotator meets it at one moment."""

    store: Store
    round: int
    annotator: Annotator
    now: float

    def held(self) -> Row | None:
        """The task under the annotator's lease. A lapsed one is theirs until it is taken."""
        return self.store.row(
            f"""SELECT * FROM leases JOIN tasks ON tasks.number = leases.task
            WHERE worker = :worker AND round = :round AND (:blocked OR {_HAS_ROOM})""",
            **self._names,
        )

    def first(self, role: Role) -> int | None:
        """The first task in this role that has room, and that the annotator has not judged."""
        return self.store.value(
            f"""SELECT number FROM tasks
            WHERE round = :round AND role = :role AND wanted IS NOT 0
            AND NOT EXISTS (SELECT 1 FROM judgments WHERE worker = :worker AND task = tasks.number)
            AND {_HAS_ROOM} ORDER BY number LIMIT 1""",
            role=role,
            **self._names,
        )

    def lease(self, task: int, seconds: float) -> Row:
        """Take or renew the lease on `task`. A blocked annotator's keeps nobody else from it."""
        self.store.run(
            "DELETE FROM leases WHERE worker = ? AND task != ?", self.annotator.name, task
        )
        self.store.run(
            """INSERT INTO leases VALUES (:worker, :task, :ticket, :now, :expires)
            ON CONFLICT (worker) DO UPDATE
            SET started = iif(expires > :now, started, :now), expires = :expires""",
            task=task,
            ticket=secrets.token_hex(16),
            expires=0 if self.annotator.blocked else self.now + seconds,
            **self._names,
        )
        held = self.held()
        assert held is not None
        return held

    def record(self, lease: Row, answer: str) -> None:
        self.store.run(
            "INSERT INTO judgments VALUES (:task, :worker, :ticket, :answer, :started, :now)",
            **dict(lease),
            answer=answer,
            now=self.now,
        )
        self.store.run("DELETE FROM leases WHERE worker = ?", self.annotator.name)
        if not self.annotator.blocked:
            self.store.run("UPDATE tasks SET wanted = wanted - 1 WHERE number = ?", lease["task"])

    @property
    def _names(self) -> dict[str, object]:
        name, blocked = self.annotator.name, self.annotator.blocked
        return {"round": self.round, "worker": name, "blocked": blocked, "now": self.now}
