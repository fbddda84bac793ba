"""An answer in the making: what each click does to it."""

from collections.abc import Iterable

from crowdlab.collect.schema import Schema
from crowdlab.core.records import Judgment, Link, Span


class Draft:
    """`picked` is the span that is being changed, or that links are being drawn from."""

    def __init__(self, schema: Schema, spans: Iterable[Span] = ()) -> None:
        self.schema = schema
        self.spans = tuple(sorted(set(spans)))
        self.links: tuple[Link, ...] = ()
        self.picked: Span | None = None
        self.latest: Span | None = None
        self._history: list[Judgment] = []

    @property
    def answer(self) -> Judgment:
        return Judgment("", self.spans, self.links)

    @property
    def touched(self) -> bool:
        return bool(self._history)

    def mark(self, span: Span) -> None:
        """Add a span, in place of the picked one if there is one."""
        self._change(spans={*self.spans} - {self.picked} | {span})
        self.latest = span

    def remove(self, span: Span) -> None:
        self._change(spans=[old for old in self.spans if old != span])

    def pair(self, span: Span, preferred: str | None = None) -> None:
        """Take a click in a linking task: pick a span, or link or unlink it and the picked one.

        A span that can only be a tail leaves its head picked, ready for the next attribute.
        `preferred` is the label to use where the schema allows several.
        """
        first, self.picked = self.picked, None if span == self.picked else span
        for head, tail in ((first, span), (span, first)):
            if head and tail and (labels := self.schema.link_labels(head, tail)):
                label = preferred if preferred in labels else labels[0]
                link = Link(label, self.spans.index(head), self.spans.index(tail))
                self._change(links=set(self.links) ^ {link})
                leads = any(tail.label in kind.heads for kind in self.schema.links)
                self.picked = head if head == first and not leads else None
                return

    def unlink(self, link: Link) -> None:
        self._change(links=set(self.links) - {link})

    def undo(self) -> None:
        if self._history:
            earlier = self._history.pop()
            self.spans, self.links, self.picked = earlier.spans, earlier.links, None

    def _change(self, *, spans: Iterable[Span] | None = None, links: Iterable[Link] = ()) -> None:
        """Spans change only in tasks that have no links, so no index can go stale."""
        self._history.append(self.answer)
        self.spans = self.spans if spans is None else tuple(sorted(spans))
        self.links, self.picked = tuple(sorted(links)), None
