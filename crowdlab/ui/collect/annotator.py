"""The annotator's page. It shows what a desk hands over, and nothing else can reach the browser."""

import logging
import secrets
from contextlib import ExitStack

from ipywidgets import HBox, Layout, VBox

from crowdlab.collect.desk import BadAnswerError, Desk, NoAccessError, Page, Receipt
from crowdlab.collect.draft import Draft
from crowdlab.collect.plan import Mode
from crowdlab.collect.quality import Stage
from crowdlab.core.errors import CrowdlabError
from crowdlab.core.records import Span
from crowdlab.ui.collect import parts
from crowdlab.ui.collect.instructions import Instructions
from crowdlab.ui.collect.journal import Gesture, Journal, Outcome
from crowdlab.ui.kit.html import Html
from crowdlab.ui.spans import Passage, Row, SpanView
from crowdlab.ui.spans.selection import characters, move_end

log = logging.getLogger(__name__)

_KEYS = {"Enter": "submit", "n": "nothing", "u": "undo", "Delete": "remove", "Backspace": "remove"}
_NO_TASK = "screen-"  # starts the ticket of the quiz, of feedback and of the wait for a task


class Annotator(VBox):
    """The quiz, training and tasks of one annotator, in any mode."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._schema = desk, desk.schema
        self._outcome = Outcome()
        self._journal = Journal(desk.id, self._take)
        self._header, self._notice, self._below = Html(), Html(), Html()
        self._view = SpanView(labels=self._schema.labels)
        self._guide = Instructions(self._schema)
        work = VBox(
            [self._journal, self._notice, self._view, self._below],
            layout=Layout(flex="4 1 520px", min_width="0"),
        ).add_class("cl-task")
        columns = Layout(flex_flow="row wrap", align_items="flex-start", grid_gap="0 18px")
        super().__init__([self._header, HBox([work, self._guide], layout=columns)])
        self.add_class("cl-annotator")

        self._header.on_action(lambda action: self._toggle_guide())
        self._view.on_span(self._click_span)
        self._advance()
        self._reply()
        if self._page.done:
            self._toggle_guide()

    def _take(self, ticket: str, gestures: list[Gesture]) -> None:
        """Catch up with a journal. After a fault of the job's file, the browser sends it again."""
        shown = (self._header, self._notice, self._view, self._below, self._view.layout)
        before, problem = (self._ticket, len(self._applied)), ""
        with ExitStack() as stack:
            for part in shown:
                stack.enter_context(part.hold_sync())
            try:
                self._catch_up(ticket, gestures)
            except NoAccessError as error:
                problem = str(error)
            except CrowdlabError as error:  # it names files, so only the organiser's log gets it
                log.error(f"The page of {self._page.name} cannot use the job. {error}")
                problem = (
                    "The server cannot store answers just now. Tell the organiser if it lasts."
                )
        if before == (self._ticket, len(self._applied)):  # so the last reply may have been lost
            for part in shown:
                part.send_state()
        self._reply(problem)

    def _catch_up(self, ticket: str, gestures: list[Gesture]) -> None:
        if ticket == self._outcome.ticket != self._ticket:
            return
        if ticket != self._ticket or gestures[: len(self._applied)] != self._applied:
            self._advance()
        if ticket == self._ticket:
            self._replay(gestures)
        elif ticket.startswith(_NO_TASK):
            self._outcome = Outcome(ticket)
        elif answered := self._desk.answered(ticket):
            self._show(answered)  # only a replay can tell whether this is the stored answer
            self._replay(gestures)
            if self._ticket == ticket:
                self._advance()
                self._outcome = Outcome(ticket, "refused", self._desk.why_closed(ticket))
        else:
            self._outcome = Outcome(ticket, "refused", self._desk.why_closed(ticket))

    def _replay(self, gestures: list[Gesture]) -> None:
        """Apply the new gestures. Those after the end of their task never reach the next."""
        ticket, applied = self._ticket, self._applied
        for gesture in gestures[len(applied) :]:
            match gesture:
                case {"action": str(action)}:
                    self._act(action)
                case {"type": "key", "key": str(key)}:
                    self._press(key)
                case {"type": "label", "label": str(label)} if label in self._view.menu:
                    self._choose_label(label)
                case dict():
                    self._view.act(gesture)
                    self._follow_selection(gesture)
            applied.append(gesture)
            if self._ticket != ticket:
                if ticket.startswith(_NO_TASK):
                    self._outcome = Outcome(ticket)
                return

    def _reply(self, problem: str = "") -> None:
        task = not self._ticket.startswith(_NO_TASK)
        self._journal.reply(self._ticket, task, len(self._applied), self._outcome, problem)

    def _advance(self, *messages: object) -> None:
        """Go on to whatever the desk has next."""
        self._show(self._desk.page(), messages)

    def _show(self, page: Page, messages: object = None, feedback: Passage | None = None) -> None:
        self._page, self._feedback = page, feedback
        self._draft = Draft(self._schema, page.task.spans if page.task else ())
        self._applied: list[Gesture] = []
        self._choices: dict[int, str] = {}
        self._link_label: str | None = None
        if page.task and not feedback:
            self._ticket = page.task.ticket
        elif page.stage == Stage.QUIZ:
            self._ticket = f"{_NO_TASK}quiz-{page.quiz_tries}"
        else:
            self._ticket = _NO_TASK + secrets.token_hex(8)
        self._guide.explain(page.mode)
        self._notice.show(messages, None if feedback else parts.standing(page))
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
            task = page.task
            view.show(Passage(task.text, [row], tokens=task.tokens, context=task.context))
            self._draw_controls()
        else:
            view.show()
            quiz = page.stage == Stage.QUIZ
            self._below.show(parts.quiz(self._schema, self._choices) if quiz else parts.idle(page))
        view.focus()

    def _draw_controls(self, hint: str = "") -> None:
        self._below.show(parts.controls(self._page, self._draft, self._link_label, hint))

    def _act(self, action: str) -> None:
        in_task, in_quiz = not self._ticket.startswith(_NO_TASK), self._page.stage == Stage.QUIZ
        match action.split(":"):
            case [verb, *rest] if in_task:
                self._edit(verb, rest)
            case ["next"] if not in_quiz:
                self._advance()
            case ["choose", question, choice] if in_quiz:
                self._choose_answer(question, choice)
            case ["quiz"] if in_quiz and len(self._choices) == len(self._schema.quiz):
                passed = self._desk.answer_quiz([c for _, c in sorted(self._choices.items())])
                self._advance(parts.quiz_result(passed))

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
            try:
                receipt = self._desk.submit(task.ticket, draft.spans, draft.links)
            except BadAnswerError as error:
                self._draw_controls(f"The answer was refused, because {error}")
            else:
                self._acknowledge(receipt, task.ticket, task.text)

    def _acknowledge(self, receipt: Receipt, ticket: str, text: str) -> None:
        if receipt.solution is None or receipt.right:
            self._advance(parts.receipt(receipt))
        else:
            feedback = parts.feedback(text, self._draft.answer, receipt.solution)
            self._show(self._page, parts.receipt(receipt), feedback)
        self._outcome = Outcome(ticket, "refused" if receipt.reason else "saved", receipt.reason)

    def _press(self, key: str) -> None:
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

    def _follow_selection(self, gesture: Gesture) -> None:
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
