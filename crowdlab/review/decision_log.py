"""Decisions in one SQLite file, and those of them that apply to a corpus."""

import logging
from pathlib import Path

import orjson

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Span
from crowdlab.io.lines import as_json, parse_judgment, span_json
from crowdlab.review.decisions import Decision, fingerprint, overrule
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


log = logging.getLogger(__name__)


class DecisionLog:
    """Offsets mean nothing in another text, so a decision applies only while its unit has the id
    and the text that it had. The others stay in the file, and `stale` counts them.

    Without a `path`, decisions are kept in memory only.
    """

    def __init__(self, corpus: Corpus, path: PathLike | None) -> None:
        self._store = None if path is None else DecisionStore(path)
        stored = self._store.read() if self._store else {}
        self.decisions = {
            number: each
            for number, each in stored.items()
            if each.unit in corpus.positions
            and each.text_sha256 == fingerprint(corpus[each.unit].text)
        }
        self.by_unit: dict[str, list[Decision]] = {}
        for decision in self.decisions.values():
            self.by_unit.setdefault(decision.unit, []).append(decision)
        self.stale = len(stored) - len(self.decisions)
        if self.stale:
            log.warning(
                "%s: decisions whose unit is not in %s, or whose text has changed, are set aside "
                "(%d of %d). They stay in the file.",
                *(path, corpus.name, self.stale, len(stored)),
            )

    def add(self, decision: Decision) -> None:
        number = self._store.add(decision) if self._store else len(self.decisions)
        self.decisions[number] = decision
        self.by_unit.setdefault(decision.unit, []).append(decision)

    def undo(self) -> Decision | None:
        """Withdraw the latest decision, if there is one."""
        if not self.decisions:
            return None
        if self._store:
            self._store.undo(next(reversed(self.decisions)))
        _, decision = self.decisions.popitem()
        self.by_unit[decision.unit].pop()
        if not self.by_unit[decision.unit]:
            del self.by_unit[decision.unit]
        return decision

    def answer(self, consensus: Consensus, position: int) -> tuple[Span, ...]:
        unit = consensus.corpus.units[position]
        return overrule(consensus.spans[position], self.by_unit.get(unit.id, []))

    def answers(self, consensus: Consensus) -> dict[str, tuple[Span, ...]]:
        """The whole answer of each unit that has a decision."""
        positions = consensus.corpus.positions
        return {unit: self.answer(consensus, positions[unit]) for unit in self.by_unit}
