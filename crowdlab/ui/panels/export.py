"""Write the final labels in any tool's format, or the report."""

from pathlib import Path

from crowdlab import io
from crowdlab.core.errors import counted
from crowdlab.ui.kit.controls import choice, offer
from crowdlab.ui.panels.base import Panel, opening
from crowdlab.ui.panels.saver import Saver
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
        from crowdlab.ui.report import write_report  # papermill is slow to import

        work = self.work
        write_report(path, work.sources, work.method, work.options, workspace=work.folder)
        return "a report that opens offline"
