"""One question of a review, and the keys that answer it or correct its passage."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from ipywidgets import Text, VBox

from crowdlab.core.errors import InputError
from crowdlab.core.records import Span
from crowdlab.review import Answer, Review
from crowdlab.review.cursor import Cursor
from crowdlab.review.decisions import ends_of
from crowdlab.review.polls import in_words
from crowdlab.ui import passage_view
from crowdlab.ui.kit.controls import reveal, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import flow, join
from crowdlab.ui.panels import review_controls as bars
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.spans import Passage, SpanView

Commands = Mapping[str, tuple[str, Callable[[], object]]]
"""By key: the name on its button, if it has one, and what it does."""


class QuestionBox(VBox):
    """Calls `closed` once the question is answered, and `changed` after any other key. Keys and
    clicks go to the panel's `press`, and `commands` are the panel's own keys."""

    review: Review

    def __init__(
        self,
        panel: Panel,
        press: Callable[[str], None],
        commands: Commands,
        closed: Callable[[], None],
        changed: Callable[[], None],
    ) -> None:
        self._status, self._closed, self._changed = panel.status, closed, changed
        self._commands: Commands = {
            "a": ("Accept", lambda: self._judge(True)),
            "r": ("Reject", lambda: self._judge(False)),
            "d": ("Redraw", self._redraw),
            **commands,
            "w": ("Why", lambda: self._toggle("why")),
            "c": ("Context", lambda: self._toggle("context")),
            "l": ("Link", self._link),
            "v": ("", lambda: self._move(self._open().next_value())),
            "ArrowDown": ("", lambda: self._move(self._open().step(1))),
            "ArrowUp": ("", lambda: self._move(self._open().step(-1))),
        }
        self.bar, self.takers = Html(on_action=press), Html(on_action=press)
        self.view = SpanView(
            selectable=True,
            keys=[*self._commands, *bars.ANSWER_KEYS, *ascii_uppercase],
            seen_only=True,
            on_span=panel.guard(self._point_at_span),
            on_label=panel.guard(self.label),
            on_key=press,
        )
        self.other = Text(continuous_update=False, **sized("Another value"))
        self.other.observe(panel.guard(self._type_value), "value")
        self.cursor: Cursor | None = None
        self._extras: set[str] = set()
        self._head: tuple[int, Span] | None = None  # where a new link starts: position and span
        super().__init__([self.bar, self.view, self.other, self.takers])

    def present(self, cursor: Cursor | None) -> None:
        self.cursor, poll = cursor, cursor and cursor.poll
        reveal(self.view, cursor)
        reveal(self.other, poll and not isinstance(poll.value, bool))
        if cursor is None:
            self._fill(self.bar, bars.finished(self.review))
            self._fill(self.takers)
            return
        named = {key: name for key, (name, _) in self._commands.items() if name}
        on_span = {key: named.pop(key) for key in "ardl"}
        if not self.review.link_labels:
            del on_span["l"]
        answers = bars.answers(cursor.dispute, self._answers())
        self._fill(self.bar, flow(bars.commands(named)), answers, bars.polls(cursor))
        # While a poll is current, the number keys are its values.
        self.view.menu = tuple(map(in_words, poll.options[:10])) if poll else self.view.labels
        self.view.selectable = not poll
        self.view.show(self._passage(cursor))
        self._fill(
            self.takers, bars.current_span(cursor, on_span), bars.worker_buttons(self._workers())
        )

    def press(self, key: str) -> None:
        """A key, or the action of the button that stands for it."""
        if key in self._commands:
            self._commands[key][1]()
        elif key.startswith("poll:"):
            self._move(replace(self._open(), asking=int(key.removeprefix("poll:"))))
        elif key == "Enter" or (key == "x" and not self._answers()["Enter"].spans):
            self.review.confirm(self._open().dispute)
            self._closed()
        elif answer := self._answers().get(key):
            self.review.confirm(dispute := self._open().dispute, answer.spans)
            # The values of the new spans were not on show, so any that are disputed come first.
            cursor = Cursor.opening(self.review.dispute(dispute.rank)).next_poll()
            if cursor.poll:
                self._move(cursor)
                self._status.say("The spans are saved. Check their values, then press Enter.")
            else:
                self._closed()
        elif worker := self._workers().get(key):
            self.review.take(self._open().dispute, worker)
            self._closed()

    def label(self, label: str) -> None:
        """Answer the current poll; else draw a span on the selection, or relabel the span."""
        cursor = self._open()
        if poll := cursor.poll:
            value = next((each for each in poll.options if in_words(each) == label), label)
            self.review.choose(cursor.dispute, poll, value)
            self._decided()
        elif self.view.selection:
            self._draw_span(None, label)
        else:
            self.review.relabel(cursor.dispute, cursor.span, label)
            self._decided(replace(cursor.span, label=label))

    def _judge(self, is_right: bool) -> None:
        cursor = self._open()
        if poll := cursor.poll:
            kept = poll.value if is_right else None
            self.review.choose(cursor.dispute, poll, is_right if type(poll.value) is bool else kept)
        else:
            (self.review.accept if is_right else self.review.reject)(cursor.dispute, cursor.span)
        self._decided()

    def _redraw(self) -> None:
        """Move the current span onto the selection; without one, select it to start from."""
        cursor = self._open()
        if self.view.selection:
            self._draw_span(cursor.span, cursor.span.label)
        else:
            self.view.selection = passage_view.clip(cursor.dispute.passage, cursor.span).ranges
            self._status.say(
                "Drag over the right words, or move the end with Shift and ← →. Then Redraw again.",
                kind="plain",
            )

    def _link(self) -> None:
        """Start a link at the current span, or else end it there and ask which label it has."""
        cursor = self._open()
        dispute, span = cursor.dispute, cursor.span
        (position, head), self._head = self._head or (-1, span), None
        if position != dispute.passage.position:
            self._head = dispute.passage.position, span
            self._status.say(
                "Go to the span at which the link ends. Then Link again.", kind="plain"
            )
        elif head != span and (offered := self.review.offer_links(head, span)):
            self._move(Cursor(replace(dispute, polls=(*offered, *dispute.polls)), cursor.at, 0))

    def _type_value(self, change: Any) -> None:
        self.other.value = ""
        if change.new.strip() and self._open().poll:
            self.label(change.new.strip())
            self.view.focus()

    def _draw_span(self, old: Span | None, label: str) -> None:
        dispute = self._open().dispute
        shift = dispute.passage.start
        ranges = tuple((start + shift, end + shift) for start, end in self.view.selection)
        new = Span(ranges[0][0], ranges[-1][1], label, ranges if len(ranges) > 1 else ())
        self.review.redraw(dispute, old, new.start, new.end, label, fragments=new.fragments)
        self._decided(new)

    def _open(self) -> Cursor:
        if self.cursor is None:
            raise InputError("No dispute is open.")
        return self.cursor

    def _answers(self) -> dict[str, Answer]:
        """By their keys. A passage of the sample has too many spans for a choice of answers."""
        answers = self._open().dispute.answers[: 1 if self.review.sampling else None]
        present, *others = answers
        keys = (
            key if each.spans else "x"
            for key, each in zip(bars.ANSWER_KEYS[1:], others, strict=False)
        )
        return {"Enter": present} | dict(zip(keys, others, strict=True))

    def _workers(self) -> dict[str, str]:
        """The workers on show, by the letter that takes their answer."""
        names = (row.name for row in self._open().dispute.passage.rows[1:])
        return dict(zip(ascii_uppercase, names, strict=False))

    def _decided(self, edited: Span | None = None) -> None:
        cursor = self._open()
        self._move(cursor.after(self.review.dispute(cursor.dispute.rank), edited))

    def _point_at_span(self, passage: int, row: int, index: int) -> None:
        self._move(self._open().on([self._shown.rows[row].spans[index]]))

    def _toggle(self, extra: str) -> None:
        self._extras ^= {extra}
        self.present(self.cursor)

    def _move(self, cursor: Cursor) -> None:
        self.present(cursor)
        self._changed()

    def _fill(self, html: Html, *parts: object) -> None:
        """A click that was aimed at the question before must not decide this one unseen."""
        dispute = self.cursor.dispute if self.cursor else None
        with html.hold_sync():
            html.subject = str(dispute and (dispute.passage.position, dispute.place))
            html.show(*parts)

    def _passage(self, cursor: Cursor) -> Passage:
        passage, corpus = cursor.dispute.passage, self.review.corpus
        current = [each.span for each in cursor.candidates[cursor.at : cursor.at + 1]]
        current = [*ends_of(cursor.poll.target)] if cursor.poll else current
        self._shown = passage
        if not (self.review.sampling or "context" in self._extras):
            # Lines with workers' rows are tall, and would push the place off the screen.
            places = cursor.dispute.place, *((span.start, span.end) for span in current)
            self._shown = passage.around(places)
        view = passage_view.to_view(self._shown, current, links=len(current) > 1)
        footer = [view.footer]
        if "context" in self._extras:
            footer.append(passage_view.in_context(passage, corpus))
        if "why" in self._extras and current:
            footer.append(passage_view.why(self.review.model, corpus, passage.position, current[0]))
        return replace(view, tokens=passage_view.tokens_of(passage, corpus), footer=join(footer))
