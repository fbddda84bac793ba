"""A reviewer's decision, and how decisions overrule a consensus."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from crowdlab.records import Range, Span, Unit
from crowdlab.review.passage import reaching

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
    spans = tuple(spans)
    for decision in decisions:
        replaced = set(reaching(spans, decision.place)).union(decision.spans)
        spans = (*(span for span in spans if span not in replaced), *decision.spans)
    return tuple(sorted(spans))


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
