"""One annotator's side of a job. What a desk returns is safe to show to them.

Work comes in batches that each hold one hidden gold task, at a secret place. A warning or block
is told only when a batch ends: told at once, it would point at the gold.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from random import Random
from sqlite3 import Row

import numpy as np

from crowdlab.collect.job import Job, Round, parse_standing
from crowdlab.collect.plan import Mode, Role, bare, links_between
from crowdlab.collect.quality import Rules, Stage, Standing, same_spans
from crowdlab.collect.roster import exclude
from crowdlab.collect.store import Queue, answer_text, parse_answer, to_text
from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.core.records import Judgment, Link, Span, Unit


class NoAccessError(CrowdlabError):
    """The key is nobody's."""


class BadAnswerError(InputError):
    """The task does not allow this answer, so sending it again is of no use."""


@dataclass(frozen=True)
class Task:
    """`ticket` is the round's number and a random part: it names neither unit nor role."""

    ticket: str
    text: str
    spans: tuple[Span, ...]
    tokens: np.ndarray | None = field(default=None, compare=False)
    context: str = ""


@dataclass(frozen=True)
class Page:
    """Where an annotator stands, as far as they may know, and their task if there is one."""

    name: str
    mode: Mode
    stage: Stage
    done: int  # tasks since training
    to_learn: int  # training tasks still to get right
    quiz_tries: int  # that are left
    task: Task | None
    blocked_by_organiser: bool = False


@dataclass(frozen=True)
class Receipt:
    """`saved` says that the ticket has a stored answer, and `reason` why this answer is not it.

    Only training has a `solution`.
    """

    saved: bool
    right: bool | None = None
    solution: Judgment | None = None
    reason: str = ""


@dataclass
class _Visit:
    """One annotator's state during one transaction."""

    queue: Queue
    round: Round
    rules: Rules
    standing: Standing
    told: Stage
    done: int


class Desk:
    """A `durable` desk waits for the disk after each answer, so that it outlives a power cut."""

    def __init__(
        self, job: Job, key: str, clock: Callable[[], float] = time.time, *, durable: bool = True
    ) -> None:
        self._job, self._key, self._clock, self._durable = job, key, clock, durable
        self._share = Fraction(job.settings.gold_share).limit_denominator(1000)
        self.schema = job.schema
        self.id = hashlib.sha256(key.encode()).hexdigest()[:16]  # names the desk, but opens nothing

    def page(self) -> Page:
        """The same task until it is answered, and then the next."""
        with self._visit(durable=False) as visit:
            held = visit.queue.held() if visit.told != Stage.BLOCKED else None
            number = held["task"] if held else self._choose(visit)
            if number is None:
                return self._page(visit, None, visit.round.mode)
            lease = visit.queue.lease(number, 60 * self._job.settings.lease_minutes)
            return self._page(visit, lease, visit.round.mode)

    def answered(self, ticket: str) -> Page | None:
        """The page with a task that this annotator has answered, as it was given."""
        with self._visit(durable=False) as visit:
            earlier = visit.queue.answered(ticket)
            return self._page(visit, earlier, Mode(earlier["mode"])) if earlier else None

    def why_closed(self, ticket: str) -> str:
        """Why a ticket that the annotator no longer holds takes no answer."""
        with self._visit(durable=False) as visit:
            return self._why_closed(visit, ticket)

    def answer_quiz(self, choices: Sequence[str]) -> bool:
        """One try at the quiz, which needs every answer right. Returns whether they are past it."""
        with self._visit() as visit:
            if visit.told == Stage.QUIZ:
                passed = list(choices) == [question.answer for question in self.schema.quiz]
                visit.standing = visit.rules.after_quiz(visit.standing, passed)
                visit.told = visit.standing.stage
            return visit.told == Stage.TRAINING or visit.told.working

    def submit(
        self, ticket: str, spans: Sequence[Span] = (), links: Sequence[Link] = ()
    ) -> Receipt:
        """Answer a task. It is on disk when this returns, and sending it again changes nothing."""
        with self._visit() as visit:
            name, lease = visit.queue.worker, visit.queue.held()
            if lease is None or lease["ticket"] != ticket:
                return self._submit_again(visit, ticket, Judgment(name, tuple(spans), tuple(links)))
            unit = self._job.unit(lease["unit"])
            try:
                answer = self._checked(
                    Judgment(name, tuple(spans), tuple(links)), unit, lease, visit
                )
            except InputError as error:
                raise BadAnswerError(str(error)) from None
            visit.queue.record(lease, answer_text(answer))
            if lease["role"] == Role.TRAINING:
                receipt = _graded(visit.round.mode, unit, answer)
                right, pool = bool(receipt.right), visit.round.training
                visit.standing = visit.rules.after_training(visit.standing, right, pool)
                visit.told = visit.standing.stage
                return receipt
            if lease["role"] == Role.HIDDEN:
                right = _is_right(visit.round.mode, unit, answer)
                visit.standing = visit.rules.after_check(visit.standing, right)
                if visit.standing.stage == Stage.BLOCKED:
                    exclude(self._job.store, name)
            visit.done += 1
            if self._batch(visit.done).start == visit.done:
                visit.told = visit.standing.stage
            return Receipt(True)

    def _submit_again(self, visit: _Visit, ticket: str, answer: Judgment) -> Receipt:
        """The same answer gets the same receipt, in case the first was lost on its way."""
        earlier = visit.queue.answered(ticket)
        if earlier is None or _content(parse_answer(earlier["answer"])) != _content(answer):
            return Receipt(earlier is not None, reason=self._why_closed(visit, ticket))
        if earlier["role"] == Role.TRAINING:
            return _graded(Mode(earlier["mode"]), self._job.unit(earlier["unit"]), answer)
        return Receipt(True)

    def _why_closed(self, visit: _Visit, ticket: str) -> str:
        if visit.queue.answered(ticket):
            return "You had answered that task in another window, and that answer stands."
        if visit.told == Stage.BLOCKED:
            return "You were blocked before your answer arrived."
        if ticket.rpartition("-")[0] not in ("", str(visit.round.number)):
            return "The organiser closed that task's round before your answer arrived."
        minutes = self._job.settings.lease_minutes
        return f"That task was open for over {minutes:g} minutes, and went to other annotators."

    def _page(self, visit: _Visit, row: Row | None, mode: Mode) -> Page:
        task = None
        if row is not None:
            unit, given = self._job.unit(row["unit"]), parse_answer(row["given"])
            task = Task(row["ticket"], unit.text, bare(given.spans), unit.tokens, unit.context)
        name, rules = visit.queue.worker, visit.rules
        return Page(
            name,
            mode,
            visit.told,
            visit.done,
            max(0, rules.training - visit.standing.learned),
            rules.quiz_tries - visit.standing.quiz_tries,
            task,
            visit.told == Stage.BLOCKED and not self._blocked_by_rules(name),
        )

    def _blocked_by_rules(self, name: str) -> bool:
        rows = self._job.store.run("SELECT standing FROM standings WHERE worker = ?", name)
        return any(self._job.settings.rules.blocks(parse_standing(text)) for (text,) in rows)

    def _checked(self, answer: Judgment, unit: Unit, lease: Row, visit: _Visit) -> Judgment:
        """The answer in order, without repeats or metadata, if the task allows it."""
        answer.check(len(unit.text))
        self.schema.check(answer)
        spans = bare(answer.spans)
        if visit.round.mode != Mode.LINK and answer.links:
            raise InputError("this task asks for spans. Leave the links out.")
        if visit.round.mode == Mode.LINK and spans != bare(parse_answer(lease["given"]).spans):
            raise InputError("this task asks for links. Leave its spans as they are.")
        return Judgment(answer.worker, spans, links_between(spans, answer))

    def _choose(self, visit: _Visit) -> int | None:
        if visit.told == Stage.TRAINING:
            return visit.queue.first(Role.TRAINING)
        if not visit.told.working:
            return None
        work, batch = visit.queue.first(Role.WORK), self._batch(visit.done)
        if not self._share or visit.standing.checked > math.floor(visit.done * self._share):
            return work
        gold = visit.queue.first(Role.HIDDEN)
        if gold is None:
            return None if visit.told == Stage.WARNED else work  # they cannot recover
        if work is None:  # check the last batch too, if it has begun
            return gold if visit.done > batch.start else None
        secret = f"{self._job.settings.seed} {visit.round.number} {visit.queue.worker}"
        return gold if visit.done >= Random(f"{secret} {batch}").choice(batch) else work

    def _batch(self, done: int) -> range:
        """The batch that the task after `done` others belongs to."""
        if not self._share:
            return range(done, done + 1)
        number = math.floor(done * self._share)
        return range(math.ceil(number / self._share), math.ceil((number + 1) / self._share))

    @contextmanager
    def _visit(self, *, durable: bool = True) -> Iterator[_Visit]:
        store = self._job.store
        with store.writing(durable=durable and self._durable):
            annotator = self._job.roster.holder(self._key)
            if annotator is None:
                raise NoAccessError("This link is not valid. Ask the job's organiser for yours.")
            current = self._job.round()
            rules = self._job.settings.rules
            rules = replace(rules, training=min(rules.training, current.training))
            rows = store.run(
                "SELECT * FROM standings WHERE worker = ? ORDER BY round", annotator.name
            )
            queue = Queue(store, current.number, annotator.name, annotator.blocked, self._clock())
            if rows and rows[-1]["round"] == current.number:
                _, _, standing, told, done = rows[-1]
                visit = _Visit(queue, current, rules, parse_standing(standing), Stage(told), done)
            else:
                quiz = bool(self.schema.quiz) and not any(_passed_quiz(row) for row in rows)
                entry = rules.enter(annotator.country, quiz=quiz)
                entry = Standing(Stage.BLOCKED) if annotator.blocked else entry
                visit = _Visit(queue, current, rules, entry, entry.stage, 0)
            yield visit
            store.run(
                "INSERT OR REPLACE INTO standings VALUES (?, ?, ?, ?, ?)",
                *(current.number, annotator.name, to_text(visit.standing), visit.told, visit.done),
            )


def _passed_quiz(row: Row) -> bool:
    standing = parse_standing(row["standing"])
    return standing.stage == Stage.TRAINING or standing.stage.working or standing.practised > 0


def _content(answer: Judgment) -> tuple[set, set]:
    return set(answer.spans), set(answer.linked())


def _graded(mode: Mode, unit: Unit, answer: Judgment) -> Receipt:
    assert unit.gold is not None
    solution = unit.gold if mode == Mode.LINK else replace(unit.gold, links=())
    return Receipt(True, _is_right(mode, unit, answer), solution)


def _is_right(mode: Mode, unit: Unit, answer: Judgment) -> bool:
    assert unit.gold is not None
    if mode == Mode.LINK:
        return set(answer.linked()) == set(unit.gold.linked())
    return same_spans(unit.text, answer.spans, unit.gold.spans)
