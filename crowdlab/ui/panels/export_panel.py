"""Write the final labels in any tool's format, or the report."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from crowdlab import io
from crowdlab.core.errors import InputError, counted
from crowdlab.ui.kit.controls import choice, offer, row, sized, tick
from crowdlab.ui.kit.html import Submit
from crowdlab.ui.kit.markup import button, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.panels.panel import Panel, opening
from crowdlab.workspace import Workspace


class ExportPanel(Panel):
    """With `output`, the labels are also written there at once, as a headless run needs."""

    after_decisions = "at once"

    def __init__(self, work: Workspace, output: str | None = None) -> None:
        super().__init__(work)
        self.format = choice("Format")
        offer(self.format, io.WRITERS, nothing="by the name")
        self.marked_by = tick("Name the workers who marked each span")
        name, controls = output or "consensus.jsonl", (self.format, self.marked_by)
        self.labels = Saver(self, "Save the labels", name, self._write_labels, *controls)
        self.report = Saver(self, "Save a report", "report.html", self._write_report)
        self.on_change(self._match_suffix, self.format)
        self.assemble(self.status, self.labels, self.report)
        if output:
            with opening(self.labels.status):
                self.labels.save(replace=Path(output).expanduser())

    def reset(self) -> None:
        self.marked_by.value = False

    def refresh(self) -> None:
        for saver in (self.labels, self.report):
            saver.expire()

    def _match_suffix(self) -> None:
        name = Path(self.labels.path.value)
        if self.format.value and name.name:
            self.labels.path.value = str(name.with_suffix(io.WRITERS[self.format.value].suffix))

    def _write_labels(self, path: Path) -> str:
        final = self.snapshot.export(path, self.format.value, marked_by=self.marked_by.value)
        return f"{counted(sum(map(len, final.spans)), 'spans')} in {counted(len(final), 'texts')}"

    def _write_report(self, path: Path) -> str:
        from crowdlab.ui.html_report import write_report

        write_report(path, [], workspace=self.work.folder)
        return "a report that opens offline and names the workers"


class Saver(widgets.VBox):
    """A file name and a button, which asks before it replaces anything.

    `write(path)` does the work, and says in a few words what it wrote.
    """

    def __init__(
        self,
        panel: Panel,
        title: str,
        name: str,
        write: Callable[[Path], str],
        *controls: widgets.Widget,
    ) -> None:
        self._panel, self._write, self._usual_name = panel, write, Path(name).name
        self._asked: Path | None = None
        self._written: Path | None = None
        self.path, self.status = widgets.Text(name, **sized("", "210px")), Status()
        self.button = Submit(title, self.path)
        self.button.on_action(panel.guard(lambda action: self.save(), self.status))
        self.status.on_action(panel.guard(self._confirm, self.status))
        super().__init__([row(self.path, *controls, self.button), self.status])
        self.add_class("cl-form")

    def save(self, replace: Path | None = None) -> None:
        if not self.path.value.strip():
            raise InputError("Give a name for the file.")
        path, panel = Path(self.path.value.strip()).expanduser(), self._panel
        if panel.work.snapshot().key != panel.snapshot.key:
            panel.update()
        panel.snapshot.check_output(path)
        self._written = None
        if path.is_dir() and path != replace:
            example = path / self._usual_name
            raise InputError(f"{path} is a folder. Give a name that is new, such as {example}.")
        if path.exists() and path != replace:
            self._asked = path
            replace_it = button("Replace it", action="replace")
            self.status.say(tag("b", str(path)), " exists. ", replace_it, kind="warning")
            return
        with self.status.working(f"Writing {path}"):
            what = self._write(path)
        self._written = path
        self.status.say(f"Wrote {what} to ", tag("b", str(path)), ".")

    def expire(self) -> None:
        """The project has changed, so what was written no longer matches it."""
        if self._written:
            words = " was saved before the latest change. Save again to bring it up to date."
            self.status.say(tag("b", str(self._written)), words, kind="warning")

    def _confirm(self, action: str) -> None:
        self.path.value = self.status.typed or self.path.value
        self.save(replace=self._asked)
