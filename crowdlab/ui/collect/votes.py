"""How the three votes score against gold in one round of a job."""

import altair as alt
import ipywidgets as widgets
import pandas as pd

from crowdlab.collect.figures import Figures
from crowdlab.collect.plan import Mode, Role
from crowdlab.collect.sweep import ALL, Sweep
from crowdlab.ui.kit.controls import choice, reveal, row
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import muted, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import SCORES, columns, table

_CURVE = [step / 20 for step in range(1, 21)]
SCORED = {
    Role.WORK: "Scored on the texts whose gold played no part in quality control.",
    Role.HIDDEN: "Scored on the hidden gold, which also chose the annotators and so flatters them.",
}
_COUNTS = {"crowd": "crowd: right, wrong", "pooled": "with the gold"}
_POOLING = columns(*_COUNTS.values(), shown_as="{0[0]:,}, {0[1]:,}".format) | columns("χ²", "p")


class VoteSection(widgets.VBox):
    """The votes at the paper's thresholds, and at the slider's."""

    def __init__(self) -> None:
        self._status, self._about, self._at, self._paper = Status(), Html(), Html(), Html()
        self._sweep: Sweep | None = None
        self.threshold = widgets.FloatSlider(
            0.4, min=0.02, max=1, step=0.02, description="Threshold", continuous_update=False
        )
        self.label = choice("Label")
        self._controls = row(self.threshold, self.label)
        super().__init__([self._about, self._controls, self._status, self._at, self._paper])
        for control in (self.threshold, self.label):
            control.observe(self._status.guard(lambda change: self._draw()), "value")

    def show(self, figures: Figures) -> None:
        self._sweep, role = None, figures.scored_role
        for part in (self._controls, self._at, self._paper):
            reveal(part, role is not None)
        if figures.sweep is None or role is None:
            self._about.show(muted("No text with gold has been judged in this round yet."))
            return
        what = "Links" if figures.round.mode == Mode.LINK else "Spans"
        self._about.show(muted(f"{what} of round {figures.round.number}. ", SCORED[role]))
        self._curves, self._published = figures.sweep.table(_CURVE), figures.sweep.table()
        self.label.options = list(self._curves.label.unique())
        self.label.value = self.label.value or ALL
        self._sweep = figures.sweep
        self._draw()

    def _draw(self) -> None:
        if self._sweep is None:
            return
        threshold, label = self.threshold.value, self.label.value
        tests = pd.DataFrame(
            [self._sweep.pooling(vote, threshold) for vote in self._sweep.votes],
            pd.Index(self._sweep.votes, name="vote"),
        )
        tests = tests.rename(columns=_COUNTS | {"chi_square": "χ²", "p_value": "p"})
        self._at.show(
            chart_markup(sweep_chart(self._curves[self._curves.label == label], threshold)),
            tag("h4", f"By label, at {threshold:.2f}"),
            _by_vote(self._sweep.table([threshold]), "label"),
            tag("h4", f"Pooling chi-square, at {threshold:.2f}"),
            table(tests, _POOLING),
            muted(
                "A high p is no evidence of a difference from the gold. It is not proof of "
                "equality: the two rows share nearly all their entities, so the test sees little."
            ),
        )
        published = self._published[self._published.label == label]
        self._paper.show(
            tag("h4", "At the paper's thresholds: ", label), _by_vote(published, "threshold")
        )


def _by_vote(scores: pd.DataFrame, index: str) -> object:
    """A small table for each vote, side by side."""
    parts = (
        tag("div", tag("b", vote), table(rows.set_index(index), columns(*SCORES)))
        for vote, rows in scores.groupby("vote", sort=False)
    )
    return tag("div", parts, class_="cl-columns")


def sweep_chart(table: pd.DataFrame, threshold: float) -> alt.FacetChart:
    """Precision, recall and F1 against the threshold, for each vote in one label's `table`."""
    long = table.melt(["vote", "threshold"], SCORES, "measure", "score").assign(at=threshold)
    base = alt.Chart(width=220, height=170)
    lines = base.mark_line().encode(
        x=alt.X("threshold:Q").scale(domain=(0, 1)).axis(tickCount=5),
        y=alt.Y("score:Q").scale(domain=(0, 1)).axis(format="%", tickCount=5).title(None),
        color=alt.Color("measure:N").sort(SCORES).title(None),
    )
    rule = base.mark_rule(strokeDash=[3, 3]).encode(x=alt.X("max(at):Q").title("threshold"))
    votes = alt.Column("vote:N").sort(list(table.vote.unique())).title(None)
    return alt.layer(lines, rule, data=long).facet(column=votes)
