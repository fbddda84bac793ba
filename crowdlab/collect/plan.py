"""A job's settings, the part that each unit plays in it, and the tasks of each round."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from random import Random
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from crowdlab.collect.quality import Rules
from crowdlab.collect.schema import Schema, check_fields
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Link, Span, Unit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """`gold_share` is hidden gold's share of the units, and of each annotator's tasks.
    `empty_share` caps the share of gold units that have no spans."""

    judgments: PositiveInt = 5  # for each task
    gold_share: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    empty_share: Annotated[float, Field(ge=0, lt=1)] | None = None
    min_tokens: PositiveInt = 50
    training_units: NonNegativeInt = 10  # of which `rules.training` must be right
    lease_minutes: PositiveFloat = 30  # after which an unanswered task returns to the queue
    seed: int | None = None  # None draws a secret one: the seed tells where the gold falls
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.training_units < self.rules.training:
            raise InputError(
                f"training_units is {self.training_units}. Give at least the "
                f"{self.rules.training} that must be right."
            )


class Mode(StrEnum):
    ANNOTATE = "annotate"
    CORRECT = "correct"
    LINK = "link"


class Role(StrEnum):
    WORK = "work"
    HIDDEN = "hidden"  # gold, served as if it were work
    TRAINING = "training"
    IDLE = "idle"  # never served


class Planned(NamedTuple):
    """A task: a unit's position, and the spans that are filled in for the annotator."""

    unit: int
    role: Role
    given: tuple[Span, ...] = ()


def assign_roles(units: Corpus, settings: Settings, rng: Random) -> list[Role]:
    """A role for each unit, for the life of the job. Gold beyond the share stays unused, on work
    units, where it can measure the result."""
    roles = [Role.WORK if unit.text.strip() else Role.IDLE for unit in units]
    gold = [p for p, unit in enumerate(units) if unit.gold and roles[p] == Role.WORK]
    rng.shuffle(gold)
    if settings.empty_share is not None:
        for position in _surplus_empty(units, gold, settings.empty_share):
            roles[position] = Role.IDLE
        gold = [position for position in gold if roles[position] == Role.WORK]

    wanted = min(settings.training_units, len(gold) // 2) if settings.rules.training else 0
    for position in _training_units(units, gold, wanted):
        roles[position] = Role.TRAINING
    wanted = round(settings.gold_share * roles.count(Role.WORK))
    hidden = [position for position in gold if roles[position] == Role.WORK][:wanted]
    for position in hidden:
        roles[position] = Role.HIDDEN
    if 0 < len(hidden) < wanted:
        log.warning(
            f"There is gold for {len(hidden):,} of the {wanted:,} hidden texts that the share asks "
            "for. An annotator who has met them all goes unchecked from then on."
        )
    return roles


def annotation_tasks(roles: Sequence[Role]) -> list[Planned]:
    return [Planned(position, role) for position, role in enumerate(roles) if role != Role.IDLE]


def correction_tasks(
    judged: Corpus,
    roles: Sequence[Role],
    schema: Schema,
    quota: int,
    limit: int | None,
    rng: Random,
) -> list[Planned]:
    """A task for each distinct judgment of each unit, or of `limit` work units.

    Hidden units get several tasks too, or they would be the only texts that never came again.
    """
    work = [p for p, role in enumerate(roles) if role == Role.WORK and judged[p].judgments]
    chosen = set(work if limit is None else rng.sample(work, min(limit, len(work))))
    tasks = []
    for position, (unit, role) in enumerate(zip(judged, roles, strict=True)):
        if position in chosen or role in (Role.HIDDEN, Role.TRAINING):
            versions = _versions(unit, schema) or [_flawed(unit, schema, rng)]
            most = {Role.TRAINING: 1, Role.HIDDEN: quota}.get(role, len(versions))
            tasks += [
                Planned(position, role, spans)
                for spans in rng.sample(versions, min(most, len(versions)))
            ]
    return tasks


def linking_tasks(
    units: Corpus, roles: Sequence[Role], spans: Sequence[tuple[Span, ...]], schema: Schema
) -> list[Planned]:
    """A task for each unit, to hold its spans; it is served only if two of them can be linked."""
    gold_has_links = any(unit.gold and unit.gold.links for unit in units)

    def role_now(position: int) -> Role:
        gradable = gold_has_links or roles[position] in (Role.WORK, Role.IDLE)
        if not schema.linkable(spans[position]):
            return Role.IDLE
        return roles[position] if gradable else Role.WORK

    return [
        Planned(position, role_now(position), spans[position]) for position in range(len(units))
    ]


def bare(spans: Sequence[Span]) -> tuple[Span, ...]:
    """In order, once each, and with nothing that tells where they came from."""
    return tuple(sorted({replace(span, confidence=None, meta=None) for span in spans}))


def links_between(spans: Sequence[Span], answer: Judgment) -> tuple[Link, ...]:
    """The links of `answer`, once each and in order, as indices into `spans`."""
    ends = ((label, spans.index(head), spans.index(tail)) for label, head, tail in answer.linked())
    return tuple(sorted({Link(*each) for each in ends}))


def _versions(unit: Unit, schema: Schema) -> list[tuple[Span, ...]]:
    """The judgments that look different on the page. Spans' equality ignores their attributes."""
    answers = (bare(each.spans) for each in unit.judgments)
    looks = {(a, str([schema.allowed(s.attributes, s.label) for s in a])): a for a in answers}
    return sorted(looks.values())


def _flawed(unit: Unit, schema: Schema, rng: Random) -> tuple[Span, ...]:
    """A stand-in judgment for a gold unit that nobody has met: its gold, less some spans. It has
    every choice made, as a real one would."""

    def answered(span: Span) -> Span:
        asked = (a for a in schema.attributes if span.label in a.labels and a.choices[1:])
        guesses = {each.name: rng.choice(each.choices) for each in asked}
        return replace(span, attributes={**guesses, **(span.attributes or {})})

    return bare([answered(s) for s in (unit.gold.spans if unit.gold else ()) if rng.random() < 0.7])


def _training_units(units: Corpus, gold: list[int], count: int) -> list[int]:
    """Half are chosen for their links, so that linking can be trained. A fifth at most are empty,
    so that nobody passes by marking nothing."""
    linked = [position for position in gold if units[position].gold.links]
    empty = [position for position in gold if not units[position].gold.spans]
    last_resort = set(empty[count // 5 :])
    usual = sorted(gold, key=last_resort.__contains__)
    return [*dict.fromkeys(linked[: (count + 1) // 2] + usual)][:count]


def _surplus_empty(units: Corpus, gold: list[int], share: float) -> list[int]:
    if not gold:
        raise InputError(
            f"{units.name} has no gold to say which texts are empty. Add gold, or leave the share "
            "of empty texts unset."
        )
    empty = [position for position in gold if not units[position].gold.spans]
    wanted = round((len(gold) - len(empty)) * share / (1 - share))
    if len(empty) < wanted:
        log.warning(f"Only {len(empty) / len(gold):.0%} of the gold texts are empty: all stay in.")
    return empty[wanted:]
