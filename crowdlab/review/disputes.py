"""One question of a review: a place in its context, the spans proposed, and the likely answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import permutations
from math import log
from typing import ClassVar, NamedTuple

import pandas as pd

from crowdlab.core.records import Range, Span
from crowdlab.review.decisions import Edit, provenance_of
from crowdlab.review.passage import Passage, reaching
from crowdlab.review.places import WORTH_PROPOSING
from crowdlab.review.polls import Poll

OTHER_ANSWERS = 5  # beside the present one and the empty one
_FAVOUR = 1.0  # log odds; without it, answers with few spans that nobody gave crowd out the rest


class Candidate(NamedTuple):
    span: Span
    workers: tuple[str, ...]  # who marked exactly this; nobody, if the text alone suggested it
    judgments: int
    confidence: float | None  # the model's, if it weighed the span
    chosen: bool  # whether it is in the answer now
    decided: bool  # whether the reviewer put it there, or kept it out

    @property
    def in_doubt(self) -> bool:
        return not self.decided and not (self.chosen and len(self.workers) == self.judgments)


class Answer(NamedTuple):
    spans: tuple[Span, ...]  # all that lie in the place
    workers: tuple[str, ...]  # who answered exactly so


@dataclass(frozen=True)
class Dispute:
    """A question about the range `place`, which is 0:0 for the labels of the text.

    `passage` is its context, where the `nearby` spans lie. `rank` is its row in the queue, and it
    is `done` once confirmed, or answered from a worker.
    """

    COLUMNS: ClassVar = ["id", "start", "end", "span", "label", *Candidate._fields[1:]]

    rank: int
    place: Range
    passage: Passage
    candidates: tuple[Candidate, ...]
    nearby: tuple[Candidate, ...]
    done: bool
    polls: tuple[Poll, ...] = ()  # on the attributes and links of the answer's spans in the passage

    @cached_property
    def answers(self) -> tuple[Answer, ...]:
        """Whole answers for the place: the present one, the likeliest others, and the empty one."""
        present, *given = (frozenset(reaching(r.spans, self.place)) for r in self.passage.rows)
        nested = {pair for spans in (present, *given) for pair in permutations(spans, 2)}
        odds = {each.span: _log_odds(each) for each in self.candidates}

        def likelihood(spans: frozenset[Span]) -> float:
            return sum(odds[span] + _FAVOUR for span in sorted(spans)) + _FAVOUR * (spans in given)

        likely = [frozenset[Span]()]
        for span in sorted(odds, key=odds.__getitem__, reverse=True):
            rivals = {s for s in odds if s.overlaps(span) and (s, span) not in nested}
            likely += [spans | {span} for spans in likely if rivals.isdisjoint(spans)]
            likely = nlargest(4 * OTHER_ANSWERS, likely, likelihood)
        others = (each for each in dict.fromkeys(likely + given) if each and each != present)
        names = [row.name for row in self.passage.rows[1:]]
        return tuple(
            Answer(tuple(sorted(s)), tuple(n for n, g in zip(names, given, strict=True) if g == s))
            for s in dict.fromkeys(
                [present, *nlargest(OTHER_ANSWERS, others, likelihood), frozenset()]
            )
        )

    def asks(self, poll: Poll) -> bool:
        """Whether `confirm` vouches for this poll."""
        if poll.target is None:  # the sample marks no place, and asks these with the first passage
            return self.place == (0, 0) or not (self.passage.marks or self.place[0])
        return self.place[0] <= poll.place[0] < self.place[1]

    def to_frame(self) -> pd.DataFrame:
        """A row for each candidate."""
        unit = self.passage.unit
        rows = [
            (unit.id, span.start, span.end, span.covered(unit.text), span.label, *rest)
            for span, *rest in self.candidates
        ]
        return pd.DataFrame(rows, columns=self.COLUMNS)


def subject_of(span: Span, text: str) -> str:
    return f"{span.covered(text)} ({span.label})"


def list_candidates(
    passage: Passage, confidences: Mapping[tuple[int, int, str], float], edits: Sequence[Edit]
) -> list[Candidate]:
    """The passage's first row is the answer now. `confidences` are the model's for the text."""
    answer, *workers = passage.rows
    chosen = {span: span for span in answer.spans}
    marked = {span for row in passage.rows for span in row.spans}
    likely = {key for key, confidence in confidences.items() if confidence >= WORTH_PROPOSING}
    likely -= {(span.start, span.end, span.label) for span in marked}
    suggested = reaching((Span(*key) for key in likely), (passage.start, passage.end))
    return [
        Candidate(
            Span(span.start, span.end, span.label, span.fragments),
            tuple(row.name for row in workers if span in row.spans),
            len(workers),
            confidences.get((span.start, span.end, span.label)),
            span in chosen,
            provenance_of(chosen[span]) is not None
            if span in chosen
            else any(reaching([span], each.place) for each in edits),
        )
        for span in sorted({*marked, *suggested})
    ]


def _log_odds(candidate: Candidate) -> float:
    share = len(candidate.workers) / max(candidate.judgments, 1)
    chance = share if candidate.confidence is None else candidate.confidence
    return log((chance + 0.01) / (1.01 - chance))
