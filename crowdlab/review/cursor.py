"""Where a reviewer stands in a dispute: at one span of its passage, or at one of its polls."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from crowdlab.core.errors import InputError
from crowdlab.core.records import Span
from crowdlab.review.decisions import Decision
from crowdlab.review.disputes import Candidate, Dispute, subject_of
from crowdlab.review.passage import reaching
from crowdlab.review.polls import Poll


@dataclass(frozen=True)
class Cursor:
    """`at` counts the `candidates`, and `asking` the dispute's polls. A poll takes precedence."""

    dispute: Dispute
    at: int = 0
    asking: int | None = None

    @classmethod
    def opening(cls, dispute: Dispute, decision: Decision | None = None) -> "Cursor":
        """At what a decision was about, or else at the place's first span or poll in doubt."""
        cursor = cls(dispute).on(each.span for each in dispute.candidates)._next_span()
        if decision is None or (edit := decision.edits[0]).checked:
            return (
                cursor if any(each.in_doubt for each in dispute.candidates) else cursor.next_poll()
            )
        if not edit.is_about_spans:
            return cursor._on_poll([each[:2] for each in edit.values])
        near = reaching((each.span for each in cursor.candidates), edit.place)
        named = [s for s in near if subject_of(s, dispute.passage.unit.text) == decision.subject]
        chosen = [each.span for each in cursor.candidates if each.chosen and each.span in near]
        replaced = decision.action in ("relabel", "redraw")  # its subject is the new span
        return cursor.on([*chosen * replaced, *named, *near])

    @cached_property
    def candidates(self) -> list[Candidate]:
        return sorted((*self.dispute.candidates, *self.dispute.nearby), key=lambda each: each.span)

    @property
    def span(self) -> Span:
        if not self.candidates:
            raise InputError("Nobody proposed a span here. Select some text and choose a label.")
        return self.candidates[self.at].span

    @property
    def poll(self) -> Poll | None:
        return None if self.asking is None else self.dispute.polls[self.asking]

    def point(self, at: int) -> "Cursor":
        return Cursor(self.dispute, at % max(len(self.candidates), 1))

    def step(self, step: int) -> "Cursor":
        """From a poll, the first step only goes back to the spans."""
        return self.point(self.at + step * (self.asking is None))

    def on(self, spans: Iterable[Span]) -> "Cursor":
        """At the first of these spans that is a candidate."""
        numbers = {each.span: number for number, each in enumerate(self.candidates)}
        return self.point(next((numbers[span] for span in spans if span in numbers), self.at))

    def next_poll(self) -> "Cursor":
        """At the place's next poll that is disputed and undecided, if there is one."""
        polls = enumerate(self.dispute.polls)
        doubtful = [n for n, p in polls if p.disputed and not p.decided and self.dispute.asks(p)]
        return replace(self, asking=_next(doubtful, self.asking))

    def next_value(self) -> "Cursor":
        """At the first poll in doubt, and from there on at each of the passage's in turn."""
        if self.asking is not None:
            return replace(self, asking=(self.asking + 1) % len(self.dispute.polls))
        return replace(self, asking=self.next_poll().asking or 0) if self.dispute.polls else self

    def after(self, dispute: Dispute, edited: Span | None = None) -> "Cursor":
        """In the dispute as a decision left it. An `edited` span stays current, for a second edit;
        otherwise the next span or poll in doubt follows."""
        cursor = Cursor(dispute).point(self.at)
        if poll := self.poll:
            return cursor._on_poll([(poll.target, poll.question)]).next_poll()
        return cursor.on([edited]) if edited else cursor._next_span()

    def _next_span(self) -> "Cursor":
        own = self.dispute.candidates
        doubtful = [n for n, each in enumerate(self.candidates) if each.in_doubt and each in own]
        return self.point(_next(doubtful, self.at) or 0)

    def _on_poll(self, asked: list[tuple[object, ...]]) -> "Cursor":
        found = (n for n, p in enumerate(self.dispute.polls) if (p.target, p.question) in asked)
        return replace(self, asking=next(found, None))


def _next(numbers: list[int], start: int | None) -> int | None:
    """The first from `start` on, going round to the top; `start` if there is none."""
    return min(numbers, key=lambda number: (number < (start or 0), number), default=start)
