"""A job's result: one answer for each unit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from crowdlab.aggregate.base import aggregator
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode, Role, bare, links_between
from crowdlab.collect.units import GOLD_ROLE
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known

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
    if chosen.mode != Mode.LINK:
        return agreed_spans(job.marked(chosen.number), job.roles, method, threshold)
    corpus, tasks = job.corpus(chosen.number), sorted(job.tasks(chosen.number).values())
    given = {corpus[task.unit].id: task.given for task in tasks}
    found = _aggregate(corpus, [task.role for task in tasks], given, method, threshold)
    links = [
        links if role == Role.WORK or role == Role.IDLE else links_between(spans, corpus[unit].gold)
        for (unit, role, spans), links in zip(tasks, found.links, strict=True)
    ]
    # A unit with nothing to link was not served in this round, but it has been judged.
    pairs = zip(corpus, job.marked(chosen.number), strict=True)
    units = (linked if linked.judgments else earlier for linked, earlier in pairs)
    judged = Corpus(units, labels=corpus.labels, name=corpus.name)
    return replace(found, corpus=judged, spans=[task.given for task in tasks], links=links)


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
    units = (
        replace(unit, meta={**(unit.meta or {}), GOLD_ROLE: role.value})
        if unit.gold and role != Role.WORK
        else unit
        for unit, role in zip(corpus, job.roles, strict=True)
    )
    return Corpus(units, labels=corpus.labels, name=corpus.name)


def agreed_spans(
    marked: Corpus, roles: Sequence[Role], method: str, threshold: float | None
) -> Consensus:
    pairs = zip(marked, roles, strict=True)
    gold = {u.id: bare(u.gold.spans) for u, role in pairs if u.gold and role != Role.WORK}
    return _aggregate(marked, roles, gold, method, threshold)


def _aggregate(
    corpus: Corpus, roles: Sequence[Role], known: Known, method: str, threshold: float | None
) -> Consensus:
    if not any(unit.judgments for unit in corpus):
        raise InputError(
            f"The job on {corpus.name} has no judgments for this round yet. Wait for some, or "
            "choose an earlier round."
        )
    found = aggregator(method).fit(corpus).predict(corpus, known=known, threshold=threshold)
    pairs = zip(corpus, roles, strict=True)
    if unjudged := sum(role == Role.WORK and not unit.judgments for unit, role in pairs):
        found.notes.append(f"Units left unanswered because nobody has judged them: {unjudged:,}.")
    return found
