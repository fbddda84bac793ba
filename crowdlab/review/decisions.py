"""A reviewer's decision, and how decisions overrule a consensus."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from crowdlab.core.records import Range, Span, Unit

PROVENANCE = "provenance"
"""The key of `Span.meta` that says how a span came to be in the final labels."""


@dataclass(frozen=True)
class Decision:
    """From now on, the spans that reach into `place` are exactly `spans`.

    Every action is stored in this one form, so a refit cannot change what was decided.
    """

    unit: str
    text_sha256: str
    action: str
    subject: str  # what the action was about, in words
    place: Range
    spans: tuple[Span, ...]
    time: str

    @property
    def closes(self) -> bool:
        """Whether the reviewer vouched for the whole place, and not only for one span in it."""
        return self.action in ("confirm", "take")


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def overrule(spans: Iterable[Span], decisions: Sequence[Decision]) -> tuple[Span, ...]:
    """One unit's spans after its decisions, of which the later prevail."""
    decided: list[Span] = []
    for decision in decisions:
        start, end = decision.place
        decided = [span for span in decided if span.end <= start or end <= span.start]
        decided += decision.spans
    # A span reaches no place if as many places end before it as start before its end.
    starts, ends = (sorted(each.place[side] for each in decisions) for side in (0, 1))
    free = (s for s in spans if bisect_right(ends, s.start) == bisect_left(starts, s.end))
    return tuple(sorted([*free, *decided]))


def swap(
    unit: Unit, answer: Sequence[Span], old: Sequence[Span], new: Sequence[Span]
) -> tuple[Span, ...]:
    """The answer with `new` in place of `old`, and without the rivals of `new`.

    Spans that overlap are rivals, unless a worker or the answer already nests them.
    """
    answers = [answer, *(judgment.spans for judgment in unit.judgments)]

    def stays(other: Span) -> bool:
        if other in old or other in new:
            return False
        return not any(map(other.overlaps, new)) or any(
            other in each and span in each and other.overlaps(span)
            for span in (*old, *new)
            for each in answers
        )

    return tuple(sorted({*new, *filter(stays, answer)}))


def vouched(span: Span, provenance: str) -> Span:
    return replace(span, confidence=1.0, meta={PROVENANCE: provenance})


def provenance_of(span: Span) -> str | None:
    """What a reviewer did to this span, if anything."""
    return (span.meta or {}).get(PROVENANCE)
