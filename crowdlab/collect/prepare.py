"""Creating a job, and opening its rounds."""

import logging
import secrets
import sys
from collections import Counter
from dataclasses import replace
from random import Random

from crowdlab.collect import plan
from crowdlab.collect.job import Job, Round
from crowdlab.collect.plan import Mode, Role, Settings
from crowdlab.collect.results import DEFAULT_METHOD, agreed_spans
from crowdlab.collect.schema import Schema
from crowdlab.collect.store import JOB_FORMAT, Store, answer_text, to_text
from crowdlab.collect.units import PART_OF, split_documents
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted, located
from crowdlab.core.records import Judgment, Span, Unit
from crowdlab.io import unit_line
from crowdlab.storage.files import PathLike

log = logging.getLogger(__name__)

_NEEDS = {
    Mode.ANNOTATE: "Give texts that have words.",
    Mode.CORRECT: "Correction needs texts that have been judged.",
    Mode.LINK: "Linking needs [[links]] in the schema, and texts with spans that they can join.",
}


def create_job(
    path: PathLike,
    corpus: Corpus,
    schema: Schema | None = None,
    settings: Settings | None = None,
    *,
    mode: str = Mode.ANNOTATE,
) -> Job:
    """Prepare a job from texts, some of them with gold, and open its first round.

    A job that starts by correcting or linking builds on the corpus's judgments; with none, linking
    starts from the gold spans.
    """
    schema, settings = schema or Schema.infer(corpus), settings or Settings()
    if settings.seed is None:
        settings = replace(settings, seed=secrets.randbits(62))
    documents = (_checked(unit, schema, mode) for unit in corpus)
    min_tokens = sys.maxsize if schema.text_labels else settings.min_tokens  # they need it whole
    with located(corpus.name):
        units = split_documents(Corpus(documents, name=corpus.name), min_tokens)
    roles = plan.assign_roles(units, settings, Random(settings.seed))
    with Store.creating(path, JOB_FORMAT) as store:
        with store.writing():
            about = corpus.name, to_text(schema.table), to_text(settings)
            store.run("INSERT INTO job VALUES (?, ?, ?)", *about)
            for number, (unit, role) in enumerate(zip(units, roles, strict=True)):
                record = unit_line(unit).decode()
                store.run("INSERT INTO units VALUES (?, ?, ?)", number, role, record)
        start_round(Job(store), mode)
    return Job(path)


def start_round(
    job: Job,
    mode: str,
    *,
    judgments: int | None = None,
    units: int | None = None,
    method: str = DEFAULT_METHOD,
    threshold: float | None = None,
    force: bool = False,
) -> Round:
    """Close the latest round, and open one that corrects or links its result.

    `units` limits a correction round to a random choice of so many. `method` and `threshold`
    choose the spans for a linking round. `force` closes a round that is unfinished.
    """
    number = len(job.rounds()) + 1
    _check_turn(job, mode, force)
    quota = job.settings.judgments if judgments is None else judgments
    if quota < 1 or (units is not None and (units < 1 or mode != Mode.CORRECT)):
        raise InputError("Give 1 or more as `judgments` and `units`, and `units` only to correct.")
    rng = Random(f"{job.settings.seed} {number}")
    if mode == Mode.ANNOTATE:
        tasks = plan.annotation_tasks(job.roles)
    elif mode == Mode.CORRECT:
        most = job.settings.judgments
        tasks = plan.correction_tasks(job.marked(), job.roles, job.schema, most, units, rng)
    else:
        spans = _spans_to_link(job, method, threshold)
        tasks = plan.linking_tasks(job.units, job.roles, spans, job.schema)
    counts = Counter(task.role for task in tasks)
    if not counts[Role.WORK]:
        raise InputError(f"{job.name} has nothing to {mode}. {_NEEDS[Mode(mode)]}")
    _note_missing_training(job.settings, number, counts)
    rng.shuffle(tasks)
    opened = Round(number, Mode(mode), quota, counts[Role.TRAINING])
    with job.store.writing():
        if len(job.rounds()) >= number:
            raise InputError(f"{job.store.path}: somebody else has just opened round {number}.")
        job.store.run("INSERT INTO rounds VALUES (?, ?, ?, ?)", *opened)
        for unit, role, given in tasks:
            wanted = {Role.WORK: quota, Role.IDLE: 0}.get(role)
            task = number, unit, role, answer_text(Judgment("", given)), wanted
            job.store.run("INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?)", *task)
    for advice in filter(None, (job.weak_checks(), job.doubts())):
        log.warning(advice)
    return opened


def revise_schema(job: Job, schema: Schema) -> None:
    """Replace a job's schema with one that keeps all that answers may have used."""
    lost = [label for label in job.schema.labels if label not in schema.labels]
    for key in ("attributes", "text_labels"):
        offered = {each.name: each for each in getattr(schema, key)}
        lost += [a.name for a in getattr(job.schema, key) if not a.within(offered.get(a.name))]
    if job.round().mode == Mode.LINK:
        lost += [kind.label for kind in job.schema.links if kind not in schema.links]
    if lost:
        raise InputError(
            f"{job.store.path} may have answers that use {lost[0]!r}. Keep it as it is."
        )
    with located(job.store.path):
        for unit in job.units:
            _checked(unit, schema, Mode.ANNOTATE)
            if schema.text_labels and PART_OF in (unit.meta or {}):
                raise InputError("its texts are cut into parts. For text labels, create a new job.")
    with job.store.writing():
        job.store.run("UPDATE job SET schema = ?", to_text(schema.table))


def _checked(unit: Unit, schema: Schema, mode: str) -> Unit:
    """The unit with the layers that the job uses. Gold that no annotator could match is refused."""
    unit = replace(unit, judgments=()) if mode == Mode.ANNOTATE else unit
    answers = [replace(judgment, links=()) for judgment in unit.judgments]
    if unit.gold:
        answers.append(unit.gold if schema.links else replace(unit.gold, links=()))
    for answer in answers:
        with located(f"text {unit.id!r}, {answer.worker}"):
            schema.check(answer)
    return unit


def _check_turn(job: Job, mode: str, force: bool) -> None:
    if mode not in tuple(Mode):
        raise InputError(f"There is no mode {mode!r}. Choose one of: {', '.join(Mode)}.")
    if not (rounds := job.rounds()):
        return
    if mode == Mode.ANNOTATE or rounds[-1].mode == Mode.LINK:
        raise InputError(
            f"{job.store.path}: annotation comes first and linking last, once each. For another "
            "such round, create a job from this one's export."
        )
    if (wanted := job.wanted()) and not force:
        raise InputError(
            f"{job.store.path}: round {len(rounds)} still needs {counted(wanted, 'judgments')}. "
            "Wait, or close it as it is with --force (force=True in Python)."
        )


def _spans_to_link(job: Job, method: str, threshold: float | None) -> list[tuple[Span, ...]]:
    marked = job.marked()
    if not job.rounds() and not any(unit.judgments for unit in marked):
        return [plan.bare(unit.gold.spans) if unit.gold else () for unit in marked]
    agreed = agreed_spans(job, marked, method, threshold)
    for note in agreed.notes:
        log.warning(note)
    return list(agreed.spans)


def _note_missing_training(settings: Settings, number: int, counts: Counter[Role]) -> None:
    offered, asked = counts[Role.TRAINING], settings.rules.training
    if asked and not offered:
        log.warning(f"Round {number} has no gold to train on, so there is no training.")
    elif offered < min(2 * asked, settings.training_units):
        log.warning(
            f"Round {number} has gold for only {counted(offered, 'training tasks')}. An "
            f"annotator must get {min(asked, offered)} right; `crowdlab collect admit` lets in one "
            "who fails."
        )
