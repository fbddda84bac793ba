"""The annotator's page. It shows what a desk hands over, and nothing else can reach the browser."""

import logging
import time
from collections.abc import Callable
from typing import Any

from ipywidgets import HBox, Layout, VBox

from crowdlab.collect.desk import Desk, NoAccessError, Receipt
from crowdlab.collect.draft import Draft
from crowdlab.collect.plan import Mode
from crowdlab.collect.quality import Stage
from crowdlab.core.records import Span
from crowdlab.ui.collect import parts
from crowdlab.ui.collect.instructions import Instructions
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import note
from crowdlab.ui.spans import Passage, Row, SpanView
from crowdlab.ui.spans.selection import characters, move_end

log = logging.getLogger(__name__)

_KEYS = {"Enter": "submit", "n": "nothing", "u": "undo", "Delete": "remove", "Backspace": "remove"}
_BOUNCE = 0.4  # seconds in which a key is taken for a repeat of the one that ended the last task


class Annotator(VBox):
    """The quiz, training and tasks of one annotator, in any mode."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._schema = desk, desk.schema
        self._link_label: str | None = None
        self._choices: dict[int, str] = {}
        self._header, self._notice, self._below = Html(), Html(), Html()
        self._view = SpanView(labels=self._schema.labels)
        self._guide = Instructions(self._schema)
        work = VBox(
            [self._notice, self._view, self._below], layout=Layout(flex="4 1 520px", min_width="0")
        )
        columns = Layout(flex_flow="row wrap", align_items="flex-start", grid_gap="0 18px")
        super().__init__([self._header, HBox([work, self._guide], layout=columns)])

        for part in (self._header, self._below):
            part.on_action(self._guarded(self._act))
        self._view.on_key(self._guarded(self._press))
        self._view.on_label(self._guarded(self._choose_label))
        self._view.on_span(self._guarded(self._click_span))
        self._view.on_msg(self._guarded(self._watch_selection))
        self._advance()
        if self._page.done:
            self._toggle_guide()

    def _advance(self, *messages: object) -> None:
        """Go on to whatever the desk has next."""
        self._page, self._shown_at = self._desk.page(), time.monotonic()
        self._draft = Draft(self._schema, self._page.task.spans if self._page.task else ())
        self._feedback: Passage | None = None
        self._guide.explain(self._page.mode)
        self._notice.show(messages, parts.standing(self._page))
        self._draw()

    def _draw(self) -> None:
        page, view = self._page, self._view
        linking = page.mode == Mode.LINK
        self._header.show(parts.header(self._schema, page, self._guide.visible))
        view.layout.display = None if page.task or self._feedback else "none"
        view.selectable = not (linking or self._feedback)
        view.menu = tuple(self._schema.labels) if view.selectable else ()
        view.hotkeys = (*_KEYS, *(["Escape"] if linking else []))
        if self._feedback:
            view.show(self._feedback)
            self._below.show(parts.carry_on())
        elif page.task:
            row = Row.of(
                self._draft.answer,
                main=True,
                active=[self._draft.picked] if linking and self._draft.picked else [],
            )
            view.show(Passage(page.task.text, [row], tokens=page.task.tokens))
            self._draw_controls()
        else:
            view.show()
            quiz = page.stage == Stage.QUIZ
            self._below.show(parts.quiz(self._schema, self._choices) if quiz else parts.idle(page))
        view.focus()

    def _draw_controls(self, hint: str = "") -> None:
        self._below.show(parts.controls(self._page, self._draft, self._link_label, hint))

    def _act(self, action: str) -> None:
        """Carry out a button's action. One for a task ends in its ticket, lest it hit the next."""
        ticket = self._page.task.ticket if self._page.task and not self._feedback else None
        in_quiz = self._page.stage == Stage.QUIZ
        match action.split(":"):
            case ["guide"]:
                self._toggle_guide()
            case ["next"] if ticket is None:
                self._advance()
            case ["choose", question, choice] if in_quiz:
                self._choose_answer(question, choice)
            case ["quiz"] if in_quiz and len(self._choices) == len(self._schema.quiz):
                choices, self._choices = self._choices, {}
                passed = self._desk.answer_quiz([choices[number] for number in sorted(choices)])
                self._advance(parts.quiz_result(passed))
            case [verb, *rest, given] if given == ticket:
                self._edit(verb, rest)

    def _edit(self, verb: str, rest: list[str]) -> None:
        draft = self._draft
        items = draft.links if self._page.mode == Mode.LINK else draft.spans
        match verb, rest:
            case "submit" | "nothing", []:
                self._submit(nothing=verb == "nothing", empty=not items)
                return
            case "undo", []:
                draft.undo()
            case "remove", [] if draft.picked and self._page.mode != Mode.LINK:
                draft.remove(draft.picked)
            case "remove", [name] if span := parts.named(draft.spans).get(name):
                if self._page.mode != Mode.LINK:
                    draft.remove(span)
            case "unlink", [name] if link := parts.named(draft.links).get(name):
                draft.unlink(link)
            case "kind", [name]:
                self._link_label = parts.named(parts.link_labels(self._schema)).get(name)
        draft.picked = None
        self._draw()

    def _submit(self, *, nothing: bool, empty: bool) -> None:
        task, draft, picked = self._page.task, self._draft, self._draft.picked
        assert task is not None
        if self._view.selection and self._view.selection != (picked and picked.ranges):
            self._draw_controls("Choose a label for the selected words, or press Esc to drop them.")
        elif nothing != empty:
            self._draw_controls(parts.mismatch(self._page.mode, empty))
        else:
            self._acknowledge(self._desk.submit(task.ticket, draft.spans, draft.links), task.text)

    def _acknowledge(self, receipt: Receipt, text: str) -> None:
        if receipt.solution is None or receipt.right:
            self._advance(parts.receipt(receipt))
            return
        self._feedback = parts.feedback(text, self._draft.answer, receipt.solution)
        self._notice.show(parts.receipt(receipt))
        self._draw()

    def _press(self, key: str) -> None:
        if time.monotonic() - self._shown_at < _BOUNCE and not self._draft.touched:
            return
        if self._feedback:
            self._act("next" if key == "Enter" else "")
        elif self._page.task:
            self._edit(_KEYS.get(key, "drop"), [])

    def _choose_label(self, label: str) -> None:
        if span := self._view.selected_span(label):
            self._draft.mark(span)
            self._draw()
        elif self._page.task:
            self._draw_controls("First select some words: drag over them, or double-click one.")

    def _click_span(self, passage: int, row: int, index: int) -> None:
        if self._feedback or not self._page.task:
            return
        span = self._draft.spans[index]
        if self._page.mode == Mode.LINK:
            self._draft.pair(span, self._link_label)
            self._draw()
        else:
            self._pick(span)

    def _watch_selection(self, view: object, gesture: Any, buffers: object) -> None:
        """After the view has acted: a fresh selection is for a new span, whereas moving an end
        reshapes the picked span or, with nothing selected, the one just marked."""
        draft = self._draft
        if not (self._page.task and self._view.selectable):
            return
        match gesture:
            case {"type": "clear" | "word"} | {"type": "drag", "add": False} if draft.picked:
                draft.picked = None
                self._draw_controls()
            case {"type": "end-by-character", "step": int(step)} if not self._view.selection:
                if draft.latest and draft.latest in draft.spans:
                    draft.picked, stops = draft.latest, characters(self._page.task.text)
                    self._view.selection = move_end(draft.latest.ranges, stops, step)
                    self._reshape()
            case {"type": "end-by-character" | "end-by-word" | "drag"}:
                self._reshape()

    def _reshape(self) -> None:
        if self._draft.picked and (span := self._view.selected_span(self._draft.picked.label)):
            self._draft.mark(span)
            self._draw()
            self._pick(span)

    def _pick(self, span: Span) -> None:
        self._draft.picked, self._view.selection = span, span.ranges
        self._draw_controls()

    def _choose_answer(self, question: str, choice: str) -> None:
        for number, asked in enumerate(self._schema.quiz):
            if question == str(number) and (chosen := parts.named(asked.choices).get(choice)):
                self._choices[number] = chosen
        self._draw()

    def _toggle_guide(self) -> None:
        self._guide.toggle()
        self._header.show(parts.header(self._schema, self._page, self._guide.visible))

    def _guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """An error keeps the draft. It may name files, so only the organiser's log gets it."""

        def guarded(*arguments: object) -> None:
            try:
                callback(*arguments)
            except NoAccessError as error:
                self._notice.show(note(str(error), kind="error"))
            except Exception:
                log.exception(f"The page of {self._page.name} met an error.")
                advice = "That did not work. Try again, and tell the organiser if it goes on."
                self._notice.show(note(advice, kind="error"))

        return guarded
