"""A piece of a unit with several answers, ready to show."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from crowdlab.core.records import Link, Range, Span, Unit


class Row(NamedTuple):
    name: str
    role: Literal["gold", "reference", "method", "answer", "worker"]
    spans: tuple[Span, ...]
    links: tuple[Link, ...] = ()  # these index `spans`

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

    `marks` are the ranges that a filter found.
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
            *(Row(each.worker, "worker", each.spans, each.links) for each in unit.judgments),
        )
        cut = tuple(row.keeping(reaching(row.spans, place)) for row in rows)
        return cls(position, unit, *place, cut, tuple(sorted(set(marks))))

    @property
    def text(self) -> str:
        return self.unit.text[self.start : self.end]


def reaching(spans: Iterable[Span], place: Range) -> tuple[Span, ...]:
    """The spans whose hull reaches into the range."""
    return tuple(span for span in spans if span.start < place[1] and place[0] < span.end)
