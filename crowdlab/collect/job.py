"""An annotation job, as its organiser sees it: units, rounds, and the judgments so far."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from crowdlab.collect import plan
from crowdlab.collect.plan import Mode, Role, Settings
from crowdlab.collect.quality import Rules, Stage, Standing
from crowdlab.collect.roster import REPEAT_MARK, Roster
from crowdlab.collect.schema import Schema
from crowdlab.collect.store import JOB_FORMAT, parse_answer
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Unit
from crowdlab.io import lines
from crowdlab.storage.database import Database
from crowdlab.storage.files import PathLike


class Round(NamedTuple):
    number: int  # from 1
    mode: Mode
    quota: int
    training: int


class Answered(NamedTuple):
    """One judgment of one task. `excluded` ones are a blocked worker's."""

    task: int
    unit: int
    role: Role
    judgment: Judgment
    submitted: float
    excluded: bool


class Job:
    """Open a job file. Several processes may have it open at once."""

    def __init__(self, source: PathLike | Database) -> None:
        self.store = source if isinstance(source, Database) else _open(source)
        self.roster = Roster(self.store)
        self.name, schema, settings = self.store.row("SELECT name, schema, settings FROM job")
        self.schema = Schema(orjson.loads(schema))
        stored = orjson.loads(settings)
        self.settings = Settings(**stored | {"rules": Rules(**stored["rules"])})

    def __repr__(self) -> str:
        return f"<Job {self.store.path.name!r}. {self.summary()}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.store.close()

    @cached_property
    def units(self) -> Corpus:
        """Every unit, with its gold and any judgments that the job started from."""
        rows = self.store.run("SELECT record FROM units ORDER BY number")
        units = (lines.parse_unit(orjson.loads(record)) for (record,) in rows)
        return Corpus(units, labels=self.schema.labels, name=self.name)

    @cached_property
    def roles(self) -> list[Role]:
        return [Role(role) for (role,) in self.store.run("SELECT role FROM units ORDER BY number")]

    def unit(self, number: int) -> Unit:
        """One unit, without the cost of reading them all unless that has been paid."""
        if "units" in vars(self):
            return self.units[number]
        record = self.store.value("SELECT record FROM units WHERE number = ?", number)
        return lines.parse_unit(orjson.loads(record))

    def rounds(self) -> list[Round]:
        rows = self.store.run("SELECT number, mode, quota, training FROM rounds ORDER BY number")
        return [Round(number, Mode(mode), *rest) for number, mode, *rest in rows]

    def round(self, number: int | None = None) -> Round:
        """A round by its number, or the latest, which is the one that is served."""
        rounds = self.rounds()
        if number is not None and not 1 <= number <= len(rounds):
            raise InputError(f"{self.store.path} has no round {number}. Give 1 to {len(rounds)}.")
        return rounds[-1 if number is None else number - 1]

    def tasks(self, round: int | None = None) -> dict[int, plan.Planned]:
        """A round's tasks by number, in the order of serving."""
        rows = self.store.run(
            "SELECT number, unit, role, given FROM tasks WHERE round = ? ORDER BY number",
            self.round(round).number,
        )
        return {n: plan.Planned(u, Role(role), parse_answer(g).spans) for n, u, role, g in rows}

    def wanted(self, round: int | None = None) -> int:
        """How many judgments a round still needs."""
        total = "SELECT coalesce(sum(wanted), 0) FROM tasks WHERE round = ?"
        return self.store.value(total, self.round(round).number)

    def summary(self, round: int | None = None) -> str:
        chosen = self.round(round)
        roles = Counter(task.role for task in self.tasks(round).values())
        return (
            f"Round {chosen.number} ({chosen.mode}): {roles[Role.WORK]:,} tasks, "
            f"{roles[Role.HIDDEN]:,} of hidden gold and {roles[Role.TRAINING]:,} for training; "
            f"{self.wanted(round):,} of {roles[Role.WORK] * chosen.quota:,} judgments to go."
        )

    def shortage(self) -> str | None:
        """Advice, if too few annotators are left to finish the latest round."""
        out = (Stage.REFUSED, Stage.FAILED)
        gone = {name for name, standing in self.standings().items() if standing.stage in out}
        left = sum(not (each.blocked or each.name in gone) for each in self.roster.all())
        if left >= self.round().quota or not self.wanted():
            return None
        return (
            f"Each task needs {self.round().quota} annotators, and this round has {left} who may "
            "work. Invite more, or settle for fewer judgments."
        )

    def hidden_gold(self) -> Corpus:
        """The hidden units with their gold, for quality control of work that is done elsewhere."""
        hidden = self.units.select(p for p, role in enumerate(self.roles) if role == Role.HIDDEN)
        return Corpus((replace(unit, judgments=()) for unit in hidden), name=self.name)

    def standings(self, round: int | None = None) -> dict[str, Standing]:
        """Everyone who has opened their link during a round."""
        rows = self.store.run(
            "SELECT worker, standing FROM standings WHERE round = ? ORDER BY worker",
            self.round(round).number,
        )
        return {worker: parse_standing(standing) for worker, standing in rows}

    def answers(self, round: int | None = None) -> list[Answered]:
        """Every judgment of a round in the order given, with its worker's trust in that round."""
        number = self.round(round).number
        rows = self.store.run(
            """SELECT task, unit, role, worker, answer, started, submitted, blocked_in IS round
            FROM judgments JOIN tasks ON tasks.number = task JOIN workers ON name = worker
            WHERE round = ? ORDER BY judgments.rowid""",
            number,
        )
        standings = self.standings(number)
        answers = []
        for task, unit, role, worker, answer, started, submitted, blocked in rows:
            trust, seconds = standings[worker].trust, max(0.0, submitted - started)
            judgment = replace(parse_answer(answer, worker), trust=trust, seconds=seconds)
            answers.append(Answered(task, unit, Role(role), judgment, submitted, bool(blocked)))
        return answers

    def corpus(self, round: int | None = None, *, excluded: bool = False) -> Corpus:
        """The units with a round's judgments, less training and, unless `excluded`, the blocked.

        Someone who corrected several versions of a unit is NAME, NAME#2 and so on there.
        """
        judgments: list[list[Judgment]] = [[] for _ in self.units]
        repeats: Counter[tuple[int, str]] = Counter()
        for _, unit, role, judgment, _, blocked in self.answers(round):
            if role == Role.TRAINING or (blocked and not excluded):
                continue
            repeats[unit, judgment.worker] += 1
            if (count := repeats[unit, judgment.worker]) > 1:
                judgment = replace(judgment, worker=f"{judgment.worker}{REPEAT_MARK}{count}")
            judgments[unit].append(
                replace(judgment, meta={"blocked": True}) if blocked else judgment
            )
        pairs = zip(self.units, judgments, strict=True)
        units = (replace(unit, judgments=tuple(each)) for unit, each in pairs)
        return Corpus(units, labels=self.schema.labels, name=self.name)

    def marked(self, round: int | None = None) -> Corpus:
        """Each unit with its latest judgments of spans up to a round; round 0 is the input's."""
        units = list(self.units)
        for earlier in self.rounds()[:round]:
            if earlier.mode != Mode.LINK:
                pairs = zip(self.corpus(earlier.number), units, strict=True)
                units = [new if new.judgments else old for new, old in pairs]
        return Corpus(units, labels=self.schema.labels, name=self.name)


def _open(path: PathLike) -> Database:
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: there is no such job. `crowdlab collect create` makes one.")
    if not JOB_FORMAT.matches(path):
        raise InputError(f"{path} is not a crowdlab job. Check the name.")
    return Database(path, JOB_FORMAT)


def parse_standing(text: str) -> Standing:
    stored = orjson.loads(text)
    return Standing(**stored | {"stage": Stage(stored["stage"])})
