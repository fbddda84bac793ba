"""What more judgments would buy, and which units and workers to spend them on."""

from pathlib import Path

import ipywidgets as widgets
import pandas as pd

from crowdlab.core.errors import counted
from crowdlab.review import next_judgments, quality_curve, write_tasks
from crowdlab.ui import charts
from crowdlab.ui.kit.controls import row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import excerpt, muted, tag
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import SCORES, UNDEFINED, Table, columns, percent, table
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.saver import Saver
from crowdlab.ui.passage_view import title_column
from crowdlab.workspace import Workspace

_FORMATS = "Save it as .json for Label Studio, .jsonl for doccano or Prodigy, or .csv."
_GAIN_ALONE = (
    "Without gold, only the gain can be told: the points of F1 by which each row comes closer to "
    "the workers whom it left out, with a 95% interval. Large gains tend to be understated. To "
    "learn how good the labels are, check a random sample."
)
_TOO_FEW = "What a further judgment buys can be told only with gold, or with three for a text."


class QualityPanel(Panel):
    """`curve` holds the figures. It costs `repeats` fits for each number of judgments."""

    after_decisions = "on request"

    def __init__(self, work: Workspace, repeats: int = 3) -> None:
        super().__init__(work)
        self.repeats, self.result = repeats, Html()
        self.assemble(self.status, self.result)

    def refresh(self) -> None:
        model = self.fit().model
        with self.status.working("Refitting on fewer judgments") as progress:
            self.curve = quality_curve(
                self.snapshot.corpus, model, repeats=self.repeats, progress=progress
            )
        names = {"judgments": "at most", "mean_judgments": "on average"}
        cells = columns("at most") | columns("on average", shown_as="{:.1f}".format)
        has_gold = self.curve.attrs["against"] == "gold"
        cells |= columns(*SCORES) if has_gold else {}
        cells["gain in F1"] = _gain
        if not (has_gold or len(self.curve) > 1):
            self.result.show(muted(_TOO_FEW))
            return
        chart = chart_markup(charts.quality_curve(self.curve))
        self.result.show(
            tag("div", chart, table(self.curve.rename(columns=names), cells), class_="cl-columns"),
            muted("Percentages against gold, with 95% intervals." if has_gold else _GAIN_ALONE),
        )


def _gain(row: pd.Series) -> object:
    gain, low, high = 100 * row[["gain", "gain_low", "gain_high"]]
    bounds = None if pd.isna(low) else tag("small", f" {low:+.1f} to {high:+.1f}")
    return UNDEFINED if pd.isna(gain) else (f"{gain:+.1f}", bounds)


class NextJudgmentsPanel(Panel):
    """`plan` holds the table."""

    after_decisions = "on request"

    def __init__(self, work: Workspace, budget: int = 50) -> None:
        super().__init__(work)
        self.budget = widgets.BoundedIntText(
            budget, min=1, max=10**6, **sized("New judgments", "190px")
        )
        self.cap = widgets.BoundedIntText(
            budget, min=1, max=10**6, **sized("At most, for one worker", "230px")
        )
        self.available = widgets.TagsInput(allow_duplicates=False, placeholder="everyone")
        self.summary, self.table = Html(), Table(rows=10)
        self.saver = Saver(self, "Save as tasks", "next-judgments.json", self._write)
        self.on_change(self.assign, self.budget, self.cap, self.available)
        self.assemble(
            row(self.budget, self.cap, row(widgets.Label("Available workers"), self.available)),
            *(self.status, self.summary, self.table),
            self.saver,
        )

    @property
    def selection(self) -> pd.DataFrame:
        """The plan for the chosen budget and workers."""
        return self.plan

    def reset(self) -> None:
        self.available.value = []

    def refresh(self) -> None:
        self.fit()
        with self.status.working("Scoring the workers") as progress:
            self.analysis = self.snapshot.workers(progress=progress)
        workers = self.snapshot.corpus.workers
        self.available.value = [name for name in self.available.value if name in workers]
        self.available.allowed_tags = workers
        self.assign()

    def assign(self) -> None:
        self.plan = next_judgments(
            self.snapshot.consensus,
            self.analysis,
            available=self.available.value or None,
            limit=self.budget.value,
            per_worker=self.cap.value,
            known=self.snapshot.outcome.known,
        )
        self.saver.expire()
        self.summary.show(muted(f"The plan has {self._counts()}. ", _FORMATS))
        corpus = self.snapshot.corpus
        names = {"doubt": "priority", "worker": "ask"}
        cells = title_column(corpus) | {"text": lambda row: excerpt(corpus[row["id"]].text)}
        cells |= columns("judgments", "priority", "ask") | columns("expected_f1", shown_as=percent)
        cells |= columns("reason")
        self.table.update(self.plan.rename(columns=names), cells)

    def _write(self, path: Path) -> str:
        write_tasks(self.plan, self.snapshot.corpus, path, self.saver.force)
        return self._counts()

    def _counts(self) -> str:
        left = int(self.plan["worker"].isna().sum())
        assigned = f"{counted(len(self.plan) - left, 'tasks')} with a worker"
        return f"{assigned} and {left:,} for someone new" if left else assigned
