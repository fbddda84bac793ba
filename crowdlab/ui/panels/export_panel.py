"""Write the final labels in any tool's format, or the report."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from crowdlab import io
from crowdlab.core.errors import InputError, counted
from crowdlab.ui.kit.controls import choice, offer, push, row, sized
from crowdlab.ui.kit.markup import button, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.panels.panel import Panel, opening
from crowdlab.workspace import Workspace


class ExportPanel(Panel):
    """With `output`, the labels are also written there at once, as a headless run needs."""

    def __init__(self, work: Workspace, output: str | None = None) -> None:
        super().__init__(work)
        self.format = choice("Format")
        offer(self.format, io.WRITERS, nothing="by the name")
        name = output or "consensus.jsonl"
        self.labels = Saver(work, "Save the labels", name, self._write_labels, self.format)
        self.report = Saver(work, "Save a report", "report.html", self._write_report)
        self.on_change(self._match_suffix, self.format)
        self.assemble(self.labels, self.report)
        if output:
            with opening(self.labels.status):
                self.labels.save(replace=Path(output).expanduser())

    def refresh(self) -> None:
        self.labels.status.show()
        self.report.status.show()

    def _match_suffix(self) -> None:
        name = Path(self.labels.path.value)
        if self.format.value and name.name:
            self.labels.path.value = str(name.with_suffix(io.WRITERS[self.format.value].suffix))

    def _write_labels(self, path: Path) -> str:
        final = self.work.export(path, self.format.value)
        return f"{counted(sum(map(len, final.spans)), 'spans')} in {counted(len(final), 'units')}"

    def _write_report(self, path: Path) -> str:
        from crowdlab.ui.html_report import write_report  # papermill is slow to import

        work = self.work
        write_report(path, work.sources, work.method, work.options, workspace=work.folder)
        return "a report that opens offline"


class Saver(widgets.VBox):
    """`write(path)` does the work, and says in a few words what it wrote."""

    def __init__(
        self,
        work: Workspace,
        title: str,
        name: str,
        write: Callable[[Path], str],
        *controls: widgets.Widget,
    ) -> None:
        self._work, self._write = work, write
        self.path, self.status = widgets.Text(name, **sized("", "300px")), Status()
        self.status.on_action(self.status.guard(lambda action: self.save(replace=self._asked)))
        save = push(title, self.status.guard(self.save), primary=True)
        super().__init__([row(self.path, *controls, save), self.status])
        self._asked: Path | None = None

    def save(self, replace: Path | None = None) -> None:
        if not self.path.value.strip():
            raise InputError("Give a name for the file.")
        path = Path(self.path.value.strip()).expanduser()
        self._work.check_output(path)
        if path.exists() and path != replace:
            self._asked = path
            replace_it = button("Replace it", action="replace")
            self.status.say(tag("b", str(path)), " exists. ", replace_it, kind="warning")
            return
        with self.status.working(f"Writing {path}"):
            what = self._write(path)
        self.status.say(f"Wrote {what} to ", tag("b", str(path)), ".")
