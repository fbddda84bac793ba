"""A piece of a unit with several answers, ready to show."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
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

    def around(self, places: Iterable[Range]) -> "Passage":
        """With only those of the workers' spans that reach into these places."""
        ranges = list(places)

        def narrowed(row: Row) -> Row:
            kept = (span for span in row.spans if any(reaching([span], each) for each in ranges))
            return row.keeping(tuple(kept)) if row.role == "worker" else row

        return replace(self, rows=tuple(map(narrowed, self.rows)))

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


class SpanIndex:
    """One answer's spans, for `reaching` into many places of a long text."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = sorted(spans, key=lambda span: span.start)
        self._starts = [span.start for span in self._spans]
        self._reach = [*accumulate([span.end for span in self._spans], max)]

    def reaching(self, place: Range) -> tuple[Span, ...]:
        low, high = bisect_right(self._reach, place[0]), bisect_left(self._starts, place[1])
        return reaching(self._spans[low:high], place) if low < high else ()


class Covered:
    """The characters of a text that lie in any of some ranges."""

    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        self._flags = bytearray()
        for start, end in ranges:
            self.add(start, end)

    def add(self, start: int, end: int) -> None:
        self._flags += bytes(max(0, end - len(self._flags)))
        self._flags[start:end] = b"\1" * (end - start)

    def touches(self, start: int, end: int) -> bool:
        return self._flags.find(1, start, end) >= 0
