"""The last steps of a project: the release, the approval sheet, and a live Label Studio."""

from pathlib import Path

import ipywidgets as widgets

from crowdlab.core.errors import InputError, counted
from crowdlab.io import WRITERS
from crowdlab.io.live_label_studio import Project
from crowdlab.ui.kit.controls import choice, offer, row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, chip, flow, rendered, tag
from crowdlab.ui.kit.table import Table, columns
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.saver import Saver
from crowdlab.workers.approval import approve
from crowdlab.workers.verdicts import APPROVE, REJECT, UNDECIDED
from crowdlab.workspace import Workspace
from crowdlab.workspace.publish import DEFAULT_SPLIT


class ReleasePanel(Panel):
    """With `output`, the release is also written there at once, as a headless run needs."""

    after_decisions = "at once"

    def __init__(self, work: Workspace, output: str | None = None) -> None:
        super().__init__(work)
        # An empty control leaves the choice to the folder's earlier release.
        usual = f"as before, or {DEFAULT_SPLIT}"
        self.split = widgets.Text(placeholder=usual, **sized("Splits", "370px"))
        self.seed = widgets.Text(placeholder="as before, or 0", **sized("Seed", "170px"))
        self.by, self.format, self.result = choice("Keep together by"), choice("Format"), Html()
        offer(self.format, sorted(set(WRITERS) - {"jsonl"}), nothing="jsonl")
        self.saver = Saver(self, "Write the release", "release", self._write, self.format)
        self.assemble(row(self.split, self.by, self.seed), self.status, self.saver, self.result)
        self.saver.save_at_once(output)

    def reset(self) -> None:
        self.split.value = self.seed.value = ""
        self.result.show()

    def refresh(self) -> None:
        fields = {field for unit in self.snapshot.corpus for field in unit.meta or ()}
        offer(self.by, sorted(fields), nothing="as before, or document")

    def _write(self, folder: Path) -> str:
        self.result.show()
        if (seed := self.seed.value.strip()) and not seed.isdecimal():
            raise InputError(f"The seed is {seed!r}. Give a whole number, or leave it empty.")
        options = {"split": self.split.value.strip() or None, "seed": int(seed) if seed else None}
        made = self.snapshot.release(folder, by=self.by.value, to=self.format.value, **options)
        _, _, card = made.card.partition("\n---\n")  # the header is for programs
        self.result.show(
            tag("h4", "The dataset card"), tag("div", rendered(card), class_="cl-card")
        )
        return f"a release of {counted(sum(map(len, made.splits.values())), 'texts')}"


class ApprovalPanel(Panel):
    after_decisions = "never"
    _COLOURS = {REJECT: "error", UNDECIDED: "warning", APPROVE: "good"}

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.summary, self.workers = Html(), Table(rows=8)
        self.saver = Saver(self, "Save the sheet", "approval-sheet.csv", self._write)
        self.assemble(self.status, self.summary, self.workers, self.saver)

    def refresh(self) -> None:
        with self.status.working("Comparing the workers"):
            approval = self.snapshot.approval()
        self.summary.show(tag("p", str(approval)))
        order = list(self._COLOURS).index
        cells = columns("assignments") | columns(
            "verdict", shown_as=lambda verdict: chip(verdict, self._COLOURS[verdict])
        )
        workers = approval.workers.sort_values("verdict", key=lambda v: v.map(order), kind="stable")
        self.workers.update(workers, cells | columns("reason"))

    def _write(self, path: Path) -> str:
        sheet = approve(self.snapshot.loaded, path, force=self.saver.force).sheet
        return f"{counted(len(sheet), 'rows')}, without sending anything,"


class LabelStudioPanel(Panel):
    """Load a running project's annotations, and send the final labels back as predictions."""

    after_decisions = "at once"

    def __init__(self, work: Workspace, address: str | None = None) -> None:
        super().__init__(work)
        example = "http://127.0.0.1:8080/projects/3"
        self.address = widgets.Text(address or "", placeholder=example, **sized("Project", "400px"))
        load = button("Load its annotations", action="load")
        send = button("Send the final labels", action="send", class_="cl-primary")
        self.buttons = Html(flow(load, send), on_action=self.guard(self._act))
        self._sent: object = None
        self.assemble(row(self.address, self.buttons).add_class("cl-form"), self.status)

    def refresh(self) -> None:
        if self._sent and self._sent != self.snapshot.key:
            self.status.say("The labels have changed since you sent them.", kind="warning")

    def reset(self) -> None:
        self._sent = None

    def _act(self, action: str) -> None:
        self.address.value = address = (self.buttons.typed or self.address.value).strip()
        project = Project(address)
        if action == "load":
            with self.status.working(f"Reading {project.address}"):
                self.work.choose(address)
            assert self.work.loaded.report
            self.status.say(self.work.loaded.report.headline())
        else:
            self._sent = None
            self.update()
            self.fit()
            with self.status.working(f"Sending to {project.address}"):
                sent = project.send(self.snapshot.labels())
            self._sent = self.snapshot.key
            self.status.say(str(sent))
