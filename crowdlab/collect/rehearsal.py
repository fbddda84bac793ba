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
from crowdlab.corpus import Corpus
from crowdlab.datasets.simulate import SimulatedWorker, simulate
from crowdlab.errors import InputError
from crowdlab.records import GOLD, Judgment, Link, Span, Unit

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
    units = {unit.text: unit for unit in job.units}
    country = next(iter(job.settings.rules.countries), None)
    desks = [Desk(job, job.roster.invite(w.name, country).key, lambda: now) for w in crowd]
    busy: list[tuple[float, int, str, Judgment]] = []

    def begin(number: int) -> None:
        page = desks[number].page()
        if page.stage == Stage.QUIZ:
            desks[number].answer_quiz([question.answer for question in job.schema.quiz])
            page = desks[number].page()
        if task := page.task:
            answer = _ANSWERS[page.mode](crowd[number], units[task.text], task.spans, job, rng)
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


def _read(worker: SimulatedWorker, unit: Unit, job: Job, rng: Random) -> Judgment:
    alone = [replace(worker, activity=1)]
    corpus = Corpus([unit], labels=job.schema.labels)
    return simulate(corpus, alone, seed=rng.getrandbits(32))[0].judgments[0]


def _annotate(worker: SimulatedWorker, unit: Unit, given: Spans, job: Job, rng: Random) -> Judgment:
    return replace(_read(worker, unit, job, rng), links=())


def _correct(worker: SimulatedWorker, unit: Unit, given: Spans, job: Job, rng: Random) -> Judgment:
    own = _read(worker, unit, job, rng)
    changed = {span for span in sorted(set(own.spans) ^ set(given)) if rng.random() < _NOTICES}
    return replace(own, spans=tuple(changed.symmetric_difference(given)), links=())


def _link(worker: SimulatedWorker, unit: Unit, given: Spans, job: Job, rng: Random) -> Judgment:
    assert unit.gold is not None
    ends = (each for each in unit.gold.linked() if each[1] in given and each[2] in given)
    truth = tuple(Link(label, given.index(head), given.index(tail)) for label, head, tail in ends)
    linker = replace(worker, skip=0, miss=0, boundary=0, confuse=0, spurious=0)
    own = _read(linker, replace(unit, gold=Judgment(GOLD, given, truth)), job, rng)
    allowed = (
        k for k in own.links if k.label in job.schema.link_labels(given[k.head], given[k.tail])
    )
    return replace(own, links=tuple(allowed))


_ANSWERS = {Mode.ANNOTATE: _annotate, Mode.CORRECT: _correct, Mode.LINK: _link}
