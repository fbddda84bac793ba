"""The organiser's view of a job, in sections that a notebook can set prose between."""

import math

import altair as alt
import ipywidgets as widgets
import pandas as pd

from crowdlab.collect.figures import EFFECTS, Figures, job_cost
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode
from crowdlab.ui.collect.votes import SCORED, VoteSection
from crowdlab.ui.kit.controls import row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, flow, muted, note, tag, tiles, toggle
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import WHOLE_NUMBERS, chart_markup
from crowdlab.ui.kit.table import Table, cell, columns, percent, table

_EFFECT_COLOURS = ["#2ca572", "#9aa5b1", "#d9534f"]


class JobBoard:
    """`progress`, `votes`, `correction` and `cost` are widgets that follow one chosen round."""

    def __init__(self, job: Job, round: int | None = None) -> None:
        self.job, self._status = job, Status()
        self._rounds = Html(on_action=self._status.guard(self._choose))
        self._counts, self._workers, self._spread = Html(), Table(), Html()
        self.progress = widgets.VBox(
            [self._rounds, self._status, self._counts, self._workers, self._spread]
        )
        self.votes, self.correction, self.cost = VoteSection(), Html(), CostSection()
        self.show(round)

    def show(self, round: int | None = None) -> None:
        """Read the job afresh, for a round or the latest."""
        self.figures = figures = Figures(self.job, round)
        shown = figures.round
        tabs = (
            toggle(f"{each.number}. {each.mode}", action=f"round:{each.number}", on=each == shown)
            for each in self.job.rounds()
        )
        again = button("Refresh", action=f"refresh:{shown.number}")
        self._rounds.show(flow("Round", tabs, again))
        advice = self.job.advice() if shown == self.job.round() else ()
        self._counts.show(
            tiles(figures.progress()),
            (note(each, kind="warning") for each in advice),
            tag("h4", "Annotators"),
            tiles(figures.funnel()),
        )
        workers = figures.workers()
        cells = columns("stage", "judgments")
        cells["hidden gold"] = lambda each: f"{each['matched']} of {each['hidden gold']}"
        cells |= columns("trust", "agreement", shown_as=percent) | columns("warnings", "f1")
        busiest = workers.sort_values("judgments", ascending=False, kind="stable")
        self._workers.update(busiest.rename(columns={"checked": "hidden gold"}), cells)
        busy = workers.judgments.any()
        self._spread.show(chart_markup(worker_histograms(workers)) if busy else None)
        self.votes.show(figures)
        self.cost.show(figures)
        self._show_correction()

    def _choose(self, action: str) -> None:
        self.show(int(action.partition(":")[2]))

    def _show_correction(self) -> None:
        corrected = [each for each in self.job.rounds() if each.mode == Mode.CORRECT]
        if not corrected:
            self.correction.show(muted("This job has had no correction round."))
            return
        figures = self.figures
        if figures.round not in corrected:
            figures = Figures(self.job, corrected[-1].number)
        effects = figures.corrections()
        if effects.empty or figures.scored_role is None:
            self.correction.show(muted("No text with gold has been corrected yet."))
            return
        about = muted(f"Round {figures.round.number}. ", SCORED[figures.scored_role])
        chart = chart_markup(correction_chart(effects))
        self.correction.show(about, tag("div", chart, table(effects), class_="cl-columns"))


class CostSection(widgets.VBox):
    """Cost and time, at a pay and a platform fee that the reader can change."""

    def __init__(self) -> None:
        self.pay = widgets.BoundedFloatText(
            0.03, max=1e9, step=0.01, **sized("Pay a judgment", "200px")
        )
        self.fee = widgets.BoundedFloatText(
            28, max=1e3, step=1, **sized("Platform fee, %", "200px")
        )
        self._table = Html()
        super().__init__([row(self.pay, self.fee), self._table])
        for control in (self.pay, self.fee):
            control.observe(lambda change: self.show(self._figures), "value")

    def show(self, figures: Figures) -> None:
        self._figures = figures
        rates = self.pay.value, self.fee.value / 100
        cost = figures.cost(*rates)
        total = cost.loc["total"]
        headline = {
            "cost of the job": f"{job_cost(figures.job, *rates).cost['total']:,.2f}",
            f"cost of round {figures.round.number}": f"{total.cost:,.2f}",
            "hours from first to last": f"{figures.elapsed_hours():,.1f}",
            "seconds a judgment": cell(3600 * total.hours / (total.judgments or math.nan)),
            "pay an hour": cell(total.pay / (total.hours or math.nan)),
        }
        self._table.show(tiles(headline), table(cost))


def correction_chart(effects: pd.DataFrame) -> alt.Chart:
    """The paper's Figure 6: the share of judgments that correction improved, kept or spoiled."""
    long = effects.reset_index().melt("label", EFFECTS, "effect", "judgments")
    return (
        alt.Chart(long.assign(order=long.effect.map(EFFECTS.index)), width=420)
        .mark_bar()
        .encode(
            x=alt.X("judgments:Q").stack("normalize").axis(tickCount=5).title("share of judgments"),
            y=alt.Y("label:N").title(None),
            color=alt.Color("effect:N").scale(domain=EFFECTS, range=_EFFECT_COLOURS).title(None),
            order="order:Q",
        )
    )


def worker_histograms(workers: pd.DataFrame) -> alt.HConcatChart:
    """The paper's Figures 5 and 7: how much each annotator did, and how well."""
    active = workers[workers.judgments > 0][["judgments", "f1"]]
    bars = alt.Chart(active, width=280, height=130).mark_bar()
    people = alt.Y("count():Q", axis=WHOLE_NUMBERS).title("annotators")
    experience = (
        alt.X("judgments:Q").bin(maxbins=10, minstep=1).axis(format="d").title("judgments each")
    )
    f1 = alt.X("f1:Q").bin(extent=(0, 1), step=0.1).axis(format="%").title("F1 against gold")
    return bars.encode(x=experience, y=people) | bars.encode(x=f1, y=people)
