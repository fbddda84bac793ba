"""Simulated annotators who work through a round, to try settings before paying anyone."""

import heapq
import time
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from crowdlab.collect.desk import Desk
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode
from crowdlab.collect.quality import Stage
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Judgment, Link, Span
from crowdlab.datasets.simulate import GoldTask, SimulatedWorker

Spans = tuple[Span, ...]

_NOTICES = 0.7  # the chance that a correcting worker acts on a difference from their own reading


def rehearse(job: Job, crowd: Sequence[SimulatedWorker], *, seed: int = 0) -> None:
    """Invite `crowd`, and have them work at the same desks as people until nothing is left.

    Their judgments stay in the job, so use one made for the purpose. Every unit needs gold.
    Copiers stay away, since a desk shows them nobody's answer.
    """
    if any(unit.gold is None for unit in job.units):
        raise InputError(f"{job.name}: simulated workers need gold for every unit. Add it.")
    if real := {each.name for each in job.roster.all()}.difference(w.name for w in crowd):
        raise InputError(f"{job.store.path} has an annotator, {min(real)}. Rehearse on a new job.")
    crowd = [worker for worker in crowd if worker.copies is None]
    rng, now = Random(seed), time.time()
    texts = {unit.text: _Text(job, position) for position, unit in enumerate(job.units)}
    country = next(iter(job.settings.rules.countries), None)
    keys = [job.roster.invite(worker.name, country).key for worker in crowd]
    desks = [Desk(job, key, lambda: now, durable=False) for key in keys]
    busy: list[tuple[float, int, str, Judgment]] = []

    def begin(number: int) -> None:
        page = desks[number].page()
        if page.stage == Stage.QUIZ:
            desks[number].answer_quiz([question.answer for question in job.schema.quiz])
            page = desks[number].page()
        if task := page.task:
            answer = texts[task.text].answer(page.mode, task.spans, crowd[number], rng)
            heapq.heappush(busy, (now + (answer.seconds or 1), number, task.ticket, answer))

    while True:
        for number in range(len(desks)):  # again after a lull, for tasks that were queued anew
            begin(number)
        if not busy:
            return
        while busy:
            now, number, ticket, answer = heapq.heappop(busy)
            desks[number].submit(ticket, answer.spans, answer.links)
            begin(number)


class _Text:
    """One unit as simulated workers read it."""

    def __init__(self, job: Job, position: int) -> None:
        self._unit, self._schema = job.units[position], job.schema
        self._tokens = job.units.tokens[position].tolist()
        self._reading = self._prepare(self._unit.gold)

    def answer(self, mode: Mode, given: Spans, worker: SimulatedWorker, rng: Random) -> Judgment:
        if mode == Mode.LINK:
            return self._link(given, worker, rng)
        own = replace(self._reading.answer(worker, rng), links=())
        if mode == Mode.ANNOTATE:
            return own
        changed = {span for span in sorted({*own.spans} ^ {*given}) if rng.random() < _NOTICES}
        return replace(own, spans=tuple(changed.symmetric_difference(given)))

    def _link(self, given: Spans, worker: SimulatedWorker, rng: Random) -> Judgment:
        ends = (link for link in self._unit.gold.linked() if {*link[1:]} <= {*given})
        truth = tuple(Link(label, given.index(a), given.index(b)) for label, a, b in ends)
        linker = replace(worker, skip=0, miss=0, boundary=0, confuse=0, spurious=0)
        own = self._prepare(Judgment(GOLD, given, truth)).answer(linker, rng)
        allowed = self._schema.link_labels
        links = (k for k in own.links if k.label in allowed(given[k.head], given[k.tail]))
        return replace(own, links=tuple(links))

    def _prepare(self, gold: Judgment) -> GoldTask:
        return GoldTask(self._unit, gold, self._tokens, list(self._schema.labels), set())
