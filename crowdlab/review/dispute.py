"""A passage under review, with every span that anyone proposed in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crowdlab.core.records import Span
from crowdlab.review.decision import Decision, provenance_of
from crowdlab.review.passage import Passage, reaching


class Candidate(NamedTuple):
    span: Span
    workers: tuple[str, ...]  # who marked exactly this; nobody, if the text alone suggested it
    judgments: int
    confidence: float | None  # the model's, if it chose the span
    chosen: bool  # whether it is in the answer now
    decided: bool  # whether the reviewer put it there, or kept it out


@dataclass(frozen=True)
class Dispute:
    """`rank` is its row in the queue. It is `done` once confirmed, or answered from a worker."""

    rank: int
    passage: Passage
    candidates: tuple[Candidate, ...]
    done: bool


def list_candidates(
    passage: Passage, modelled: Sequence[Span], decisions: Sequence[Decision]
) -> tuple[Candidate, ...]:
    """The passage's first row is the answer now; `modelled` is the model's own for the unit."""
    answer, *workers = passage.rows
    chosen = {span: span for span in answer.spans}
    confidence = {s: s.confidence for s in reaching(modelled, (passage.start, passage.end))}
    proposed = {*confidence, *(span for row in passage.rows for span in row.spans)}
    return tuple(
        Candidate(
            Span(span.start, span.end, span.label, span.fragments),
            tuple(row.name for row in workers if span in row.spans),
            len(workers),
            confidence.get(span),
            span in chosen,
            provenance_of(chosen[span]) is not None
            if span in chosen
            else any(reaching([span], each.place) for each in decisions),
        )
        for span in sorted(proposed)
    )
