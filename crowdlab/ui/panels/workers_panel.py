"""Whom to trust: every worker in a table and two charts, and one worker's errors in full."""

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from crowdlab.core.errors import counted
from crowdlab.review import Comparison
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import reveal, row, tick
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, flow, join, muted, note, tag, toggle
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.table import Table
from crowdlab.ui.panels.change_list import Changes
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.passage_list import PassageList
from crowdlab.workspace import Workspace


class WorkersPanel(Panel):
    """`analysis` holds the tables, and `table.selected` the worker on show."""

    after_decisions = "on request"

    def __init__(self, work: Workspace, use_gold: bool = True) -> None:
        super().__init__(work)
        self.use_gold, self.against = tick("Use gold", use_gold), Html()
        self.charts, self.excluded, self.detail = Html(), Html(), Html()
        self.table = Table(pd.DataFrame(), rows=12, selectable=True)
        self.changes, self.acting = Changes(), Status()
        self.sentences = PassageList(self, self.acting, size=4)
        self.kind: str | None = None

        self.on_change(self.update, self.use_gold)
        self.table.observe(self.guard(lambda change: self._show_worker(), self.acting), "selected")
        for part in (self.charts, self.excluded, self.detail):
            part.on_action(self.guard(self._act, self.acting))
        below = widgets.VBox(
            [self.acting, self.excluded, self.changes, self.detail, self.sentences]
        )
        self.assemble(row(self.use_gold, self.against), self.status, self.charts, self.table, below)

    def reset(self) -> None:
        self.table.selected = None

    def refresh(self) -> None:
        reveal(self.changes, False)
        model, consensus, _ = self.fit()
        with self.status.working("Scoring the workers") as progress:
            self.analysis = analysis = self.snapshot.workers(self.use_gold.value, progress)
            self.comparison = Comparison({}, analysis)
        reveal(self.use_gold, self.snapshot.corpus.gold)
        self.against.show(muted(analysis.against, " ", sections.MATCHES[analysis.match]))
        self.charts.show(sections.worker_charts(analysis, model, consensus.tags))
        self.table.update(*sections.worker_columns(analysis.table))
        self.excluded.show(sections.restore_buttons(self.snapshot.excluded))
        if self.table.selected not in analysis.table.index:
            self.table.selected = None
        self._show_worker()

    def _act(self, action: str) -> None:
        verb, _, what = action.partition(":")
        if verb == "worker":
            self.table.selected = what
        elif verb == "kind":
            self._show_worker(what)
        elif verb == "exclude":
            self._exclude({*self.work.excluded, what}, f"Without {what}")
        elif verb == "restore":
            self._exclude({*self.work.excluded} - {what}, f"With {what} back")

    def _exclude(self, workers: set[str], title: str) -> None:
        if workers == set(self.work.excluded):
            return
        before = self.work.consensus
        with self.acting.working("Refitting") as progress:
            changed = self.work.exclude(workers, progress)
        self.changes.tell(title, changed, sections.score_change(before, self.work.consensus))

    def _show_worker(self, kind: str | None = None) -> None:
        """Their errors of one kind, or else of their commonest."""
        worker = self.table.selected
        self.charts.current = "" if worker is None else f"worker:{worker}"
        if worker is None:
            self.detail.show(muted("Select a worker in the table or a chart to see their errors."))
            reveal(self.sentences, False)
            return
        counts = self.analysis.error_counts.loc[worker]
        self.kind = kind or (str(counts.idxmax()) if counts.any() else None)
        flags = self.analysis.flags[self.analysis.flags["worker"] == worker]
        reasons = flags.groupby("flag", sort=False)["reason"]
        kinds = [
            toggle(
                [name, " ", tag("b", f"{count:,}")],
                action=f"kind:{name}",
                on=name == self.kind,
                disabled=None if count else "",
            )
            for name, count in counts.items()
        ]
        exclude = button("Exclude and refit", action=f"exclude:{worker}")
        self.detail.show(
            flow(tag("h3", tag("bdi", worker)), exclude),
            (note(sections.flag_chips(flag), " ".join(why)) for flag, why in reasons),
            _confusion(self.analysis.confusion(worker)),
            flow(tag("b", counted(int(counts.sum()), "errors")), kinds),
        )
        self.sentences.present(self.comparison.select(worker=worker, kind=self.kind), [worker])


def _confusion(counts: pd.DataFrame) -> Markup:
    """Each row is shaded by its own shares, so that a rare label shows as well as a common one."""
    used = counts.any(axis=0) | counts.any(axis=1)
    counts = counts.loc[used, used]

    def patch(right: str, given: str) -> Markup:
        count = counts.at[right, given]
        style = f"--cl-value: {55 * count / max(counts.loc[right].sum(), 1):.0f}%"
        kind = "cl-good" if right == given else "cl-error"
        return tag("td", f"{count:,}" if count else "·", class_=kind, style=style)

    title = tag("th", "This worker's label", colspan=len(counts.columns))
    names = tag("th", "Reference label"), (tag("th", name) for name in counts.columns)
    head = tag("tr", tag("th"), title), tag("tr", names)
    body = (
        tag("tr", tag("th", right), (patch(right, given) for given in counts.columns))
        for right in counts.index
    )
    matrix = tag("table", tag("thead", head), tag("tbody", body), class_="cl-matrix")
    return tag("div", matrix, class_="cl-scroll") if used.any() else join()
