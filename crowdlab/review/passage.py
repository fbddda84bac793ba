"""A piece of a unit with several answers, ready to show."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from crowdlab.core.records import Attributes, Judgment, Link, Range, Span, Unit

Role = Literal["gold", "reference", "method", "answer", "worker"]


class Row(NamedTuple):
    name: str
    role: Role
    spans: tuple[Span, ...]
    links: tuple[Link, ...] = ()  # these index `spans`
    attributes: Attributes | None = None  # of the whole text

    @classmethod
    def of(cls, name: str, role: Role, answer: Judgment) -> "Row":
        return cls(name, role, answer.spans, answer.links, answer.attributes)

    def keeping(self, spans: tuple[Span, ...]) -> "Row":
        """With these spans instead, and the links whose ends are both among them."""
        ends = ((link, self.spans[link.head], self.spans[link.tail]) for link in self.links)
        links = tuple(
            replace(link, head=spans.index(head), tail=spans.index(tail))
            for link, head, tail in ends
            if head in spans and tail in spans
        )
        return self._replace(spans=spans, links=links)


@dataclass(frozen=True)
class Passage:
    """`unit.text[start:end]`. Offsets count from the unit's start, and a span may run past an edge.

    `marks` are the ranges that a filter found, or that a question is about.
    """

    position: int
    unit: Unit
    start: int
    end: int
    rows: tuple[Row, ...]
    marks: tuple[Range, ...] = ()

    @classmethod
    def cut(
        cls,
        position: int,
        unit: Unit,
        place: Range,
        rows: Iterable[Row],
        marks: Iterable[Range] = (),
    ) -> "Passage":
        """From rows for the whole unit, to which the workers' are added."""
        rows = (
            *rows,
            *(Row.of(each.worker, "worker", each) for each in unit.judgments),
        )
        cut = tuple(row.keeping(reaching(row.spans, place)) for row in rows)
        return cls(position, unit, *place, cut, tuple(sorted(set(marks))))

    @property
    def text(self) -> str:
        return self.unit.text[self.start : self.end]


def runs(ranges: Iterable[Range]) -> list[Range]:
    """The ranges in order, with those that overlap as one."""
    joined: list[Range] = []
    for start, end in sorted(ranges):
        low, high = joined.pop() if joined and start < joined[-1][1] else (start, end)
        joined.append((low, max(high, end)))
    return joined


def reaching(spans: Iterable[Span], place: Range) -> tuple[Span, ...]:
    """The spans whose hull reaches into the range."""
    return tuple(span for span in spans if span.start < place[1] and place[0] < span.end)
