"""The quality control of Zhai et al. (JMIR 2013), as a state machine that does no input or output.

refused    quiz ──> training ──> trusted <──> warned ──> blocked
             └─> failed <─┘
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from crowdlab.collect.schema import check_fields
from crowdlab.core.consensus import reaches
from crowdlab.core.records import Span


class Stage(StrEnum):
    REFUSED = "refused"
    QUIZ = "quiz"
    TRAINING = "training"
    FAILED = "failed"
    TRUSTED = "trusted"
    WARNED = "warned"
    BLOCKED = "blocked"

    @property
    def working(self) -> bool:
        return self in (Stage.TRUSTED, Stage.WARNED)


@dataclass(frozen=True)
class Standing:
    """Where one worker stands in one round."""

    stage: Stage
    quiz_tries: int = 0
    practised: int = 0  # training units answered
    learned: int = 0  # and answered rightly
    checked: int = 0  # hidden gold units answered
    matched: int = 0  # and matched exactly
    chances: int = 0  # hidden gold units left in which to recover
    warnings: int = 0

    @property
    def trust(self) -> float | None:
        return self.matched / self.checked if self.checked else None


@dataclass(frozen=True)
class Rules:
    """The thresholds, and the transitions that they govern. The defaults are the paper's."""

    countries: tuple[str, ...] = ()  # the allow-list; empty admits everyone
    quiz_tries: PositiveInt = 2
    training: NonNegativeInt = 4  # training units to get right
    min_trust: Annotated[float, Field(ge=0, le=1)] = 0.5
    chances: PositiveInt = 2  # hidden gold units in which a warned worker may recover
    min_checks: PositiveInt = 1  # hidden gold units before a warning is possible

    def __post_init__(self) -> None:
        given = self.countries.split(",") if isinstance(self.countries, str) else self.countries
        object.__setattr__(self, "countries", tuple(c.strip().upper() for c in given if c.strip()))
        check_fields(self)

    def admits(self, country: str | None) -> bool:
        return not self.countries or (country or "").strip().upper() in self.countries

    def enter(self, country: str | None = None, *, quiz: bool = False) -> Standing:
        if not self.admits(country):
            return Standing(Stage.REFUSED)
        return Standing(Stage.QUIZ if quiz else self._after_quiz)

    def after_quiz(self, standing: Standing, passed: bool) -> Standing:
        if standing.stage != Stage.QUIZ:
            return standing
        tries = standing.quiz_tries + 1
        missed = Stage.QUIZ if tries < self.quiz_tries else Stage.FAILED
        return replace(standing, stage=self._after_quiz if passed else missed, quiz_tries=tries)

    def after_training(self, standing: Standing, right: bool, pool: int | None = None) -> Standing:
        """One training unit. A worker fails once the `pool` of them is too small to pass in."""
        if standing.stage != Stage.TRAINING:
            return standing
        practised, learned = standing.practised + 1, standing.learned + right
        stage = Stage.TRAINING
        if learned >= self.training:
            stage = Stage.TRUSTED
        elif pool is not None and learned + pool - practised < self.training:
            stage = Stage.FAILED
        return replace(standing, stage=stage, practised=practised, learned=learned)

    def after_check(self, standing: Standing, right: bool) -> Standing:
        """One hidden gold unit."""
        if not standing.stage.working:
            return standing
        now = replace(standing, checked=standing.checked + 1, matched=standing.matched + right)
        if now.checked < self.min_checks or reaches(now.matched / now.checked, self.min_trust):
            return replace(now, stage=Stage.TRUSTED, chances=0)
        if now.stage == Stage.TRUSTED:
            return replace(now, stage=Stage.WARNED, chances=self.chances, warnings=now.warnings + 1)
        stage = Stage.WARNED if now.chances > 1 else Stage.BLOCKED
        return replace(now, stage=stage, chances=now.chances - 1)

    def blocks(self, standing: Standing) -> bool:
        """Whether these rules are what blocked a worker, rather than the organiser."""
        spent = standing.stage == Stage.BLOCKED and standing.warnings > 0 and not standing.chances
        return spent and not reaches(standing.trust or 0, self.min_trust)

    @property
    def _after_quiz(self) -> Stage:
        return Stage.TRAINING if self.training else Stage.TRUSTED


def same_spans(text: str, ours: Iterable[Span], theirs: Iterable[Span]) -> bool:
    """Compares labels and visible characters, since an annotator cannot control white space."""

    def visible(span: Span) -> tuple[str, tuple[int, ...]]:
        places = (place for start, end in span.ranges for place in range(start, end))
        return span.label, tuple(place for place in places if not text[place].isspace())

    return set(map(visible, ours)) == set(map(visible, theirs))
