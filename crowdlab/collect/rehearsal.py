"""Simulated annotators who work through a round, to try settings before paying anyone.

The scratch jobs on the sample, which the notebook shows, start afresh with each call.
"""

import atexit
import heapq
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from crowdlab.collect.desk import Desk
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode, Settings
from crowdlab.collect.prepare import create_job, start_round
from crowdlab.collect.quality import Stage
from crowdlab.collect.schema import Schema
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Judgment, Link, Span
from crowdlab.datasets.sample import load_sample
from crowdlab.datasets.simulate import GoldTask, SimulatedWorker, make_crowd

Spans = tuple[Span, ...]

_NOTICES = 0.7  # the chance that a correcting worker acts on a difference from their own reading


def rehearse(job: Job, crowd: Sequence[SimulatedWorker], *, seed: int = 0) -> None:
    """Invite `crowd`, and have them work at the same desks as people until nothing is left.

    Their judgments stay in the job, so use one made for the purpose. Every unit needs gold.
    Copiers stay away, since a desk shows them nobody's answer.
    """
    if any(unit.gold is None for unit in job.units):
        raise InputError(f"{job.name}: simulated workers need gold for every text. Add it.")
    if real := {each.name for each in job.roster.all()}.difference(w.name for w in crowd):
        raise InputError(f"{job.store.path} has an annotator, {min(real)}. Rehearse on a new job.")
    crowd = [worker for worker in crowd if worker.copies is None]
    rng, now = Random(seed), time.time()
    texts = {unit.text: _Text(job, position) for position, unit in enumerate(job.units)}
    country = next(iter(job.settings.rules.countries), None)
    keys = [job.roster.invite(worker.name, country).key for worker in crowd]
    desks = [Desk(job, key, lambda: now) for key in keys]
    busy: list[tuple[float, int, str, Judgment]] = []

    def begin(number: int) -> None:
        page = desks[number].page()
        if page.stage == Stage.QUIZ:
            desks[number].answer_quiz([question.answer for question in job.schema.quiz])
            page = desks[number].page()
        if task := page.task:
            answer = texts[task.text].answer(page.mode, task.spans, crowd[number], rng)
            heapq.heappush(busy, (now + (answer.seconds or 1), number, task.ticket, answer))

    with job.store.writing():  # as one transaction, since no answer need wait for the disk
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
        gold, allowed = self._unit.gold, job.schema.allowed
        spans = (replace(s, attributes=allowed(s.attributes, s.label)) for s in gold.spans)
        self._reading = self._prepare(replace(gold, spans=tuple(spans)))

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


def sample_job() -> Job:
    """A job that simulated workers have annotated, corrected in part, and linked."""
    job = _scratch_job()
    crowd = make_crowd(careful=16, lazy=3, sloppy=3, confused=3, spammer=2)
    rehearse(job, crowd)
    for mode, units in ((Mode.CORRECT, 25), (Mode.LINK, None)):
        start_round(job, mode, units=units, force=True)
        rehearse(job, crowd)
    return job


def sample_desk() -> Desk:
    """The desk of the first annotator on a new job."""
    job = _scratch_job()
    return Desk(job, job.roster.invite("you").key)


def _scratch_job() -> Job:
    folder = tempfile.mkdtemp(prefix="crowdlab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    settings = Settings(seed=0, training_units=18)  # not every unit has links to train on
    return create_job(Path(folder, "sample.job"), load_sample(), _schema(), settings)


def _schema() -> Schema:
    """The medication schema with its nine attributes as one, as the sample has them."""
    full = Schema.load("medication")
    entities = full.links[0].heads
    meaning = "How, when or how much of it is taken: 500 mg, oral, twice daily, prior, stopped"
    examples = [
        each | {"spans": {k: v if v in entities else "ATTRIBUTE" for k, v in each["spans"].items()}}
        for each in full.table["examples"]
        if "spans" in each
    ]
    changes = {
        "labels": {label: full.labels[label] for label in entities} | {"ATTRIBUTE": meaning},
        "links": [full.table["links"][0] | {"to": ["ATTRIBUTE"]}],
        "examples": examples,
        "quiz": [],
    }
    return Schema(full.table | changes)
