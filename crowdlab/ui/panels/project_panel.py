"""A notebook's first step: open the workspace, with its projects and exclusions in view."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from crowdlab.core.errors import InputError
from crowdlab.storage.files import PathLike
from crowdlab.ui.kit.controls import reveal, row, sized
from crowdlab.ui.kit.html import Html, Submit
from crowdlab.ui.kit.markup import button, flow, muted, note, tag, toggle
from crowdlab.ui.kit.page import BackToTop, set_up_notebook
from crowdlab.ui.kit.status import Status
from crowdlab.ui.panels.panel import Panel, opening
from crowdlab.ui.sections import SAMPLE_NOTICE, restore_buttons
from crowdlab.ui.stamps import Stamp, Stamper
from crowdlab.workspace import DEFAULT_FOLDER, Workspace
from crowdlab.workspace.locations import typed_paths, written_paths

_OPEN: dict[Path, Workspace] = {}
_stamper = cache(Stamper)


def open_workspace(
    folder: PathLike = DEFAULT_FOLDER,
    source: Any = None,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Workspace:
    """The workspace in `folder`, shown with its projects. The rest is as in `Workspace.choose`, but
    without a `source`, `options` add to the project's, which this notebook may not know."""
    set_up_notebook()
    status, shell = Status(), get_ipython()
    with opening(status), status.working("Opening your data") as progress:
        work = Workspace(folder)
        if shell:  # the panels of an earlier run keep following
            work = _OPEN.setdefault(work.folder, work)
        if source is None and options is not None:
            options = {**work.snapshot().options, **options}
        work.choose(source, method, options, progress)
    if shell:
        _stamper(shell).follow(work)
        display(ProjectPanel(work))
    return work


class ProjectPanel(Panel):
    """Switches, renames and removes projects, brings workers back and follows a file that has
    moved. It reads no data, so it always opens."""

    after_decisions = "at once"

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.bar, self.stale_outputs = Html(on_action=self.guard(self._act)), Html()
        self.new_place = widgets.Text(**sized("Its new place", "520px"))
        self.find = Submit("Use this file", self.new_place, self.guard(self._relocate))
        self.moved = row(self.new_place, self.find).add_class("cl-form")
        self.new_name = widgets.Text(**sized("Name", "320px"))
        self.rename = Submit("Rename", self.new_name, self.guard(self._rename))
        self.removal = Html(on_action=self.guard(self._act))
        self.editor = row(self.new_name, self.rename, self.removal).add_class("cl-form")
        self.reset()
        parts = self.bar, self.editor, self.moved, self.status, self.stale_outputs, BackToTop()
        self.assemble(*parts, tolerant=True)

    def reset(self) -> None:
        reveal(self.editor, False)

    def refresh(self) -> None:
        now = self.snapshot
        self._listed = catalog = self.work.catalog
        projects = (
            toggle(tag("bdi", name), action=f"project:{name}", on=name == now.name)
            for name in catalog.projects
        )
        kept = (
            f"Every notebook works on this one. Its choices are kept in {self.work.folder.name}/."
        )
        back = [button("Bring back ", tag("bdi", n), action=f"back:{n}") for n in catalog.removed]
        gone = [tag("b", written_paths([each])) for each in now.missing[:1]]
        self.bar.show(
            flow(
                tag("b", "Project"),
                projects,
                button("Rename or remove…", action="edit"),
                muted(kept),
            ),
            tag("details", tag("summary", "Removed projects"), flow(back)) if back else None,
            restore_buttons(now.project.excluded),
            note(SAMPLE_NOTICE) if now.sources == ["sample"] else None,
            note(gone, " is gone. If you moved it, say where.", kind="warning") if gone else None,
        )
        reveal(self.moved, gone)
        self.removal.subject = now.id
        self.removal.show(button("Remove ", tag("bdi", now.name), action=f"remove:{now.name}"))
        self.stale_outputs.show(Stamp.of(self.work).style())

    def state_basis(self, *warning: object) -> None:
        """That would read the data."""

    def _relocate(self) -> None:
        if len(paths := typed_paths(self.new_place.value)) != 1:
            raise InputError("Give the path of one file or folder.")
        with self.status.working("Reading"):
            self.work.relocate(self.snapshot.missing[0], paths[0])
        self.new_place.value = ""
        self.status.say("Found it, and nothing is lost. Choose Run ▸ Run All Cells to go on.")

    def _rename(self) -> None:
        self.work.rename(self.work.project, self.new_name.value.strip())
        self.reset()

    def _act(self, action: str) -> None:
        verb, _, name = action.partition(":")
        with self.status.working("Updating the panels") as progress:
            if verb == "edit":
                self.new_name.value = self.snapshot.name
                reveal(self.editor, self.editor.layout.display == "none")
            elif verb == "restore":
                self.work.exclude([each for each in self.work.excluded if each != name], progress)
            else:
                work = self.work
                {"project": work.switch, "remove": work.remove, "back": work.restore}[verb](name)
        if verb == "remove":
            self.status.say("Removed ", tag("b", name), ". Its files and decisions are kept.")

    def _is_outdated(self) -> bool:
        """Also if another notebook has renamed or removed a project that is not the current one."""
        return super()._is_outdated() or self._listed != self.work.catalog
