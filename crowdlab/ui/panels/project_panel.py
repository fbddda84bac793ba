"""A notebook's first step: open the workspace, with its projects and exclusions in view."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import display

from crowdlab.storage.files import PathLike
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import flow, muted, note, tag, toggle
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import enable_offline_charts
from crowdlab.ui.panels.panel import Panel, opening
from crowdlab.ui.sections import SAMPLE_NOTICE, restore_buttons
from crowdlab.workspace import DEFAULT_FOLDER, Workspace

_OPEN: dict[Path, Workspace] = {}


def open_workspace(
    folder: PathLike = DEFAULT_FOLDER,
    source: Any = None,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    project: str | None = None,
) -> Workspace:
    """The workspace in `folder`, shown with its projects. The rest is as in `Workspace.choose`."""
    enable_offline_charts()
    status = Status()
    with opening(status), status.working("Opening your data") as progress:
        work = Workspace(folder)
        if get_ipython():  # the panels of an earlier run keep following
            work = _OPEN.setdefault(work.folder, work)
        work.choose(source, method, options, progress, settings=settings, project=project)
    if get_ipython():
        display(ProjectPanel(work))
    return work


class ProjectPanel(Panel):
    """Switches projects and brings workers back. It reads no data, so it always opens."""

    after_decisions = "never"

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.bar = Html()
        self.bar.on_action(self.guard(self._act))
        self.assemble(self.bar, self.status, tolerant=True)

    def refresh(self) -> None:
        now = self.snapshot
        projects = (
            toggle(tag("bdi", name), action=f"project:{name}", on=name == now.name)
            for name in self.work.projects().index
        )
        kept = (
            f"Every notebook works on this one. Its choices are kept in {self.work.folder.name}/."
        )
        self.bar.show(
            flow(tag("b", "Project"), projects, muted(kept)),
            restore_buttons(now.project.excluded),
            note(SAMPLE_NOTICE) if now.sources == ["sample"] else None,
        )

    def state_basis(self, *warning: object) -> None:
        """That would read the data."""

    def _act(self, action: str) -> None:
        verb, _, name = action.partition(":")
        with self.status.working("Updating the panels") as progress:
            if verb == "project":
                self.work.switch(name)
            else:
                self.work.exclude([each for each in self.work.excluded if each != name], progress)
