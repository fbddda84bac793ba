"""What leaves a job: its consensus, its judgments, or a round's tasks."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crowdlab.aggregate.base import aggregator
from crowdlab.aggregate.questions import QuestionModel
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode, Role, bare, links_between
from crowdlab.collect.units import GOLD_ROLE
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Attributes, Judgment, Known, Span, Unit

log = logging.getLogger(__name__)

DEFAULT_METHOD = "simple-vote"
"""The paper's best, and one that keeps every overlapping and discontinuous span whole."""


def job_consensus(
    job: Job,
    method: str = DEFAULT_METHOD,
    *,
    threshold: float | None = None,
    round: int | None = None,
) -> Consensus:
    """The answers after a round, by default the latest. Training and hidden units get their gold.

    After a linking round the spans are those that it was given, and `method` chooses the links.
    """
    chosen = job.round(round)
    marked = job.marked(chosen.number)
    if chosen.mode == Mode.LINK:
        found = _agreed_links(job, chosen.number, marked, method, threshold)
    else:
        found = agreed_spans(job, marked, method, threshold)
    found.notes.extend(filter(None, [job.doubts(chosen.number)]))
    return _with_gold_attributes(found, job.roles)


def job_judgments(job: Job, round: int | None = None, *, excluded: bool = False) -> Corpus:
    """A round's judgments, for the rest of crowdlab. By default, each unit's latest of spans.

    Those of a linking round all have the spans that it was given, so they say nothing of who marks
    well. Training and hidden units are noted as such, which lets `reviewed_documents` finish them.
    """
    corpus = job.marked(excluded=excluded)
    if round is not None or not corpus.workers:
        corpus = job.corpus(round, excluded=excluded)
        if job.round(round).mode == Mode.LINK:
            log.warning(
                "In a linking round everybody was given the same spans. These judgments differ in "
                "their links alone, and scores of their spans mean nothing."
            )
    elif (last := job.round()).mode == Mode.LINK:
        log.warning(f"These are the judgments of spans. `--round {last.number}` gives the links.")
    if not excluded and (doubts := job.doubts(round)):
        log.warning(doubts)
    units = (
        replace(unit, meta={**(unit.meta or {}), GOLD_ROLE: role.value})
        if unit.gold and role != Role.WORK
        else unit
        for unit, role in zip(corpus, job.roles, strict=True)
    )
    return Corpus(units, labels=corpus.labels, name=corpus.name)


def round_tasks(job: Job, round: int | None = None) -> Consensus:
    """The tasks for another platform, shuffled. Hidden gold is mixed in, and nothing marks it."""
    served = [task for task in job.tasks(round).values() if task.role in (Role.WORK, Role.HIDDEN)]
    seen: Counter[int] = Counter()
    units = []
    for task in served:
        unit = job.units[task.unit]
        seen[task.unit] += 1
        version = f"~{seen[task.unit]}" if seen[task.unit] > 1 else ""
        units.append(Unit(unit.id + version, unit.text))
    corpus = Corpus(units, labels=job.schema.labels, name=job.name)
    spans = [tuple(replace(span, attributes=None) for span in task.given) for task in served]
    return Consensus(corpus, spans, method="pre-filled")


def agreed_spans(job: Job, marked: Corpus, method: str, threshold: float | None) -> Consensus:
    pairs = zip(marked, job.roles, strict=True)
    gold = {u.id: bare(u.gold.spans) for u, role in pairs if u.gold and role != Role.WORK}
    return _aggregate(job, marked, job.roles, gold, method, threshold)


def _agreed_links(
    job: Job, round: int, marked: Corpus, method: str, threshold: float | None
) -> Consensus:
    """The links between a round's given spans, less the spans that only excluded work has."""
    corpus, tasks = job.corpus(round), sorted(job.tasks(round).values())
    given = {corpus[task.unit].id: task.given for task in tasks}
    found = _aggregate(job, corpus, [task.role for task in tasks], given, method, threshold)
    excluded: dict[int, set[Span]] = defaultdict(set)
    for answer in (each for earlier in range(1, round) for each in job.answers(earlier)):
        if answer.excluded and job.roles[answer.unit] == Role.WORK:
            excluded[answer.unit].update(answer.judgment.spans)
    spans, links = [], []
    for (unit, role, shown), voted in zip(tasks, found.links, strict=True):
        junk = excluded[unit].difference(*(each.spans for each in marked[unit].judgments))
        kept = tuple(span for span in shown if span not in junk)
        revoted = job.roles[unit] == Role.WORK and marked[unit].judgments
        spans.append(tuple(replace(span, attributes=None) for span in kept) if revoted else kept)
        if role in (Role.TRAINING, Role.HIDDEN):
            voted = links_between(shown, corpus[unit].gold)
        ends = ((k, shown[k.head], shown[k.tail]) for k in voted)
        links.append(
            tuple(
                replace(link, head=kept.index(head), tail=kept.index(tail))
                for link, head, tail in ends
                if head in kept and tail in kept
            )
        )
    questions = QuestionModel(aggregator(method).weighs_workers)  # a linking round asks none
    answered = questions.answer(Consensus(marked, spans), keep_links=True)
    # A unit with nothing to link was not served in this round, but it has been judged.
    units = (new if new.judgments else old for new, old in zip(corpus, marked, strict=True))
    judged = Corpus(units, labels=corpus.labels, name=corpus.name)
    return replace(
        found, corpus=judged, spans=answered.spans, links=links, attributes=answered.attributes
    )


def _aggregate(
    job: Job,
    corpus: Corpus,
    roles: Sequence[Role],
    known: Known,
    method: str,
    threshold: float | None,
) -> Consensus:
    if not any(unit.judgments for unit in corpus):
        cure = "Wait for some, or choose an earlier round with --round (round= in Python)."
        raise InputError(
            f"The job on {corpus.name} has no judgments that count in this round yet. "
            f"{job.doubts() or cure}"
        )
    found = aggregator(method).fit(corpus).predict(corpus, known=known, threshold=threshold)
    pairs = zip(corpus, roles, strict=True)
    if unjudged := sum(role == Role.WORK and not unit.judgments for unit, role in pairs):
        found.notes.append(f"Texts left unanswered because nobody has judged them: {unjudged:,}.")
    return found


def _with_gold_attributes(found: Consensus, roles: Sequence[Role]) -> Consensus:
    """In training and hidden units, the gold settles each question that it answers anywhere."""
    golds = [unit.gold for unit in found.corpus if unit.gold]
    given = [gold.attributes for gold in golds] + [s.attributes for g in golds for s in g.spans]
    known = {name for each in given for name in each or ()}

    def overruled(voted: Span | Judgment, gold: Span | Judgment) -> Attributes | None:
        others = {k: value for k, value in (voted.attributes or {}).items() if k not in known}
        return {**others, **(gold.attributes or {})} or None

    spans, attributes = [], []
    for (unit, answer), role in zip(found, roles, strict=True):
        gold = unit.gold if known and role != Role.WORK else None
        right = {span: span for span in gold.spans} if gold else {}
        spans.append(
            tuple(
                replace(span, attributes=overruled(span, right[span])) if span in right else span
                for span in answer.spans
            )
        )
        attributes.append(overruled(answer, gold) if gold else answer.attributes)
    return replace(found, spans=spans, attributes=attributes)
