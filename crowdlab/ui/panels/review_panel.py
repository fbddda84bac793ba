"""The review desk: it leads through the queue, and keeps the list of decisions."""

import pandas as pd

from crowdlab.core.errors import InputError
from crowdlab.review import Dispute
from crowdlab.review.cursor import Cursor
from crowdlab.review.decisions import Decision
from crowdlab.ui.kit.controls import reveal
from crowdlab.ui.kit.html import Html
from crowdlab.ui.panels import review_controls as bars
from crowdlab.ui.panels.bulk_panel import Offers
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.review_question import QuestionBox
from crowdlab.ui.panels.sample_gauge import SampleGauge
from crowdlab.workspace import Workspace


class ReviewPanel(Panel):
    """`review` holds the queue and the history, and saves each decision before the page changes.

    With `sample`, it opens on the random sample and not on the disputes.
    """

    after_decisions = "at once"

    def __init__(self, work: Workspace, sample: bool = False) -> None:
        super().__init__(work)
        self.rank, self._sampling, self._tables = 0, sample, set[str]()
        commands = {
            "u": ("Undo", self.undo),
            "p": ("Back", lambda: self.go_to(self.rank - 1)),
            "n": ("Skip", lambda: self.go_to(self.rank + 1)),
        }
        press = self.guard(self.press)
        self.question = QuestionBox(self, press, commands, self._go_on, self._draw)
        self.head = Html(on_action=press)
        self.queue = bars.QueueTable(self.guard(self.go_to))
        self.decisions = bars.DecisionTable(rows=6)
        self.decisions.on_action(self.guard(self._revisit))
        self.gauge, self.offers, self.view = SampleGauge(), Offers(self), self.question.view
        for part in (
            self.head,
            self.queue,
            self.decisions,
            self.question.bar,
            self.question.takers,
        ):
            part.on_action(lambda action: self.view.focus())
        self.add_class("cl-keyboard")  # keys pressed anywhere in it go to the view
        self.assemble(
            self.head,
            self.queue,
            self.decisions,
            self.question,
            self.status,
            self.gauge,
            self.offers,
        )

    @property
    def dispute(self) -> Dispute | None:
        """The one on show."""
        return self.question.cursor.dispute if self.question.cursor else None

    @property
    def selection(self) -> pd.DataFrame:
        """Every span that was proposed in the place on show."""
        return self.dispute.to_frame() if self.dispute else pd.DataFrame(columns=Dispute.COLUMNS)

    def refresh(self) -> None:
        with self.status.working(f"Fitting {self.snapshot.method}") as progress:
            self.snapshot.untaught(progress=progress)
        with self.status.working("Ranking the disputes"):
            self.review = self.question.review = self.snapshot.review()
        self.view.labels = self.snapshot.loaded.labels
        self._open_queue()

    def follow_decisions(self) -> None:
        self.snapshot = self.snapshot.changed()
        self.state_basis()
        if self._sampling:
            self.gauge.measure(self.snapshot)
        self.review.sync()
        if self.review.outcome is not self._drawn:  # another notebook has decided
            if not self.dispute:
                self._go_on()
            elif self.review.dispute(self.rank) != self.dispute:
                self.go_to(self.rank)
            else:  # a selection that is under way stays
                self._draw()

    def press(self, key: str) -> None:
        """A key, or the action of the button that stands for it."""
        if key in ("sample", "disputes"):
            self._sampling = key == "sample"
            self._open_queue()
        elif key in ("queue", "decisions"):
            self._tables ^= {key}
            self._draw()
        else:
            self.question.press(key)

    def go_to(self, rank: int | None, decision: Decision | None = None) -> None:
        """Show the question of this rank, at the span of a decision or else the first in doubt."""
        if rank is None or self.review.queue.empty:
            self.question.present(None)
        else:
            self.rank = rank % len(self.review.queue)
            self.question.present(Cursor.opening(self.review.dispute(self.rank), decision))
        self._draw()

    def undo(self, number: int | None = None) -> None:
        """Withdraw this decision, or else the latest that was not made in another tab."""
        latest, outcome = self.review.latest(), self.review.outcome
        if (number := latest if number is None else number) is None:
            raise InputError("There is no decision to undo.")
        said = self.review.describe_undo(number)
        self.go_to(self.review.undo(number), outcome.decisions[number])
        self.status.say(said, kind="plain")

    def _go_on(self) -> None:
        self.go_to(self.review.next_open(self.rank, wait=False))

    def _open_queue(self) -> None:
        self.review.check_sample() if self._sampling else self.review.check_disputes()
        self.rank = -1
        self._go_on()

    def _revisit(self, action: str) -> None:
        verb, _, number = action.partition(":")
        if verb == "open":
            self.go_to(self.review.locate(int(number)), self.review.outcome.decisions[int(number)])
        elif verb == "withdraw":
            self.undo(int(number))

    def _draw(self) -> None:
        """All but the question, which comes first: whoever sees the count move may press a key."""
        self.head.show(bars.progress(self.review, self.dispute, self._tables))
        self._drawn = self.review.outcome
        reveal(self.gauge, self._sampling)
        reveal(self.offers, not self._sampling)
        if self._sampling:
            self.gauge.measure(self.snapshot)
        else:
            self.offers.follow(self.review)
        reveal(self.decisions, "decisions" in self._tables)
        if "decisions" in self._tables:
            self.decisions.present(self.review)
        reveal(self.queue, "queue" in self._tables)
        if "queue" in self._tables:
            self.queue.present(self.review, self.rank)


LinksPanel = ReviewPanel  # disputed links are in its queue
