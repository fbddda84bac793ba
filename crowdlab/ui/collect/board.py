"""The organiser's view of a job, in sections that a notebook can set prose between."""

import ipywidgets as widgets
import pandas as pd

from crowdlab.collect.figures import Figures
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode
from crowdlab.ui.collect import charts
from crowdlab.ui.collect.cost import CostSection
from crowdlab.ui.collect.votes import SCORED, VoteSection
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, muted, note, tag, tiles
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import Table, cell, percent, table


class JobBoard:
    """`progress`, `votes`, `correction` and `cost` are widgets that follow one chosen round."""

    def __init__(self, job: Job, round: int | None = None) -> None:
        self.job, self._status = job, Status()
        self._rounds, self._counts, self._spread = Html(), Html(), Html()
        self._workers = Table(pd.DataFrame())
        self.progress = widgets.VBox(
            [self._rounds, self._status, self._counts, self._workers, self._spread]
        )
        self.votes, self.correction, self.cost = VoteSection(), Html(), CostSection()
        self._rounds.on_action(
            self._status.guard(lambda action: self.show(int(action.partition(":")[2])))
        )
        self.show(round)

    def show(self, round: int | None = None) -> None:
        """Read the job afresh, for a round or the latest."""
        self.figures = figures = Figures(self.job, round)
        tabs = (
            button(
                f"{each.number}. {each.mode}",
                action=f"round:{each.number}",
                aria_pressed=str(each == figures.round).lower(),
            )
            for each in self.job.rounds()
        )
        again = button("Refresh", action=f"refresh:{figures.round.number}")
        self._rounds.show(tag("div", "Round", tabs, again, class_="cl-flow"))
        advice = self.job.shortage() if figures.round == self.job.round() else None
        self._counts.show(
            tiles(figures.progress()),
            note(advice, kind="warning") if advice else None,
            tag("h4", "Annotators"),
            tiles(figures.funnel()),
        )
        workers = figures.workers()
        shown = workers.rename(columns={"f1": "F1", "checked": "hidden gold"})
        columns = {
            "stage": lambda each: each["stage"],
            "judgments": lambda each: cell(each["judgments"]),
            "hidden gold": lambda each: f"{each['matched']} of {each['hidden gold']}",
            "trust": lambda each: percent(each["trust"]),
            "warnings": lambda each: cell(each["warnings"]),
            "F1": lambda each: percent(each["F1"]),
        }
        self._workers.update(
            shown.sort_values("judgments", ascending=False, kind="stable"), columns
        )
        busy = workers.judgments.any()
        self._spread.show(chart_markup(charts.worker_histograms(workers)) if busy else None)
        self.votes.show(figures)
        self.cost.show(figures)
        self._show_correction()

    def _show_correction(self) -> None:
        corrected = [each for each in self.job.rounds() if each.mode == Mode.CORRECT]
        if not corrected:
            self.correction.show(muted("This job has had no correction round."))
            return
        figures = (
            self.figures
            if self.figures.round in corrected
            else Figures(self.job, corrected[-1].number)
        )
        outcomes = figures.corrections()
        if outcomes.empty or figures.scored_role is None:
            self.correction.show(muted("No unit with gold has been corrected yet."))
            return
        self.correction.show(
            muted(f"Round {figures.round.number}. ", SCORED[figures.scored_role]),
            tag(
                "div",
                chart_markup(charts.correction_chart(outcomes)),
                table(outcomes),
                class_="cl-columns",
            ),
        )
