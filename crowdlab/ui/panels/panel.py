"""What every panel shares: a workspace to open and follow, progress, and plain errors."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython import get_ipython
from IPython.display import display

from crowdlab.core.errors import CrowdlabError, counted
from crowdlab.storage.files import PathLike
from crowdlab.ui.kit.controls import reveal
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, excerpt, note, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import enable_offline_charts
from crowdlab.ui.kit.table import Table, columns
from crowdlab.ui.sections import SAMPLE_NOTICE
from crowdlab.workspace import DEFAULT_FOLDER, Workspace
from crowdlab.workspace.workspace import Fit


class Panel(widgets.VBox):
    """A subclass makes its widgets, hands them to `assemble`, and fills them in `refresh`."""

    def __init__(self, work: Workspace) -> None:
        super().__init__()
        self.add_class("cl-panel")
        self.work, self.status = work, Status()

    def refresh(self) -> None:
        raise NotImplementedError

    def assemble(self, *children: widgets.Widget, tolerant: bool = False) -> None:
        """An error fails the cell, unless the panel is `tolerant` because it holds the cure."""
        self.children = children
        follow = self.status.guard(self.refresh)
        # Keyed by class, so that running a cell again leaves no unseen panel working.
        self.work.watch(type(self), follow)
        with opening(self.status), self.work.lock:
            follow() if tolerant else self.refresh()
        if get_ipython():
            _settle_memory()

    def fit(self, method: str | None = None) -> Fit:
        with self.status.working(f"Fitting {method or self.work.method}") as progress:
            return self.work.fit(method, progress)

    def on_change(self, action: Callable[[], object], *controls: Any) -> None:
        for control in controls:
            control.observe(self.status.guard(lambda change: action()), "value")


def _settle_memory() -> None:
    """Hide the loaded data from the garbage collector, whose walk over it would stall a click."""
    gc.unfreeze()  # or data that was loaded earlier could never be freed
    gc.collect()
    gc.freeze()


@contextmanager
def opening(status: Status) -> Iterator[None]:
    """Show `status` while a cell works, and give the user's own errors no traceback."""
    handle = display(status, display_id=True) if get_ipython() else None
    try:
        yield
    except CrowdlabError as error:
        lines = [str(error)]
        error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
        raise
    finally:
        if handle:
            handle.update({"text/html": ""}, raw=True)


def open_workspace(
    folder: PathLike = DEFAULT_FOLDER,
    source: Any = None,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Workspace:
    """The workspace in `folder`, with a line that says what it holds. None keeps a choice."""
    enable_offline_charts()
    status, line = Status(), Html()
    with opening(status), status.working("Opening your data") as progress:
        work = Workspace(folder).choose(source, method, options, progress)

    def describe() -> None:
        # Nothing is read here: if the file has gone, the data panel must still open.
        names = [Path(each).name for each in work.sources]
        shown = ", ".join(names) if len(names) < 4 else counted(len(names), "files")
        line.show(
            note(
                ["Working on ", tag("b", shown), " with ", tag("b", work.method), ". "],
                f"Your choices and decisions are kept in {work.folder.name}/. ",
                SAMPLE_NOTICE if work.sources == ["sample"] else None,
            )
        )

    work.watch(open_workspace, describe)
    describe()
    if get_ipython():
        display(line)
    return work


_TITLES = {"id": "unit", "before": "label before", "after": "label after"}


class Changes(widgets.VBox):
    """Hidden until there is something to tell, and again once it is dismissed."""

    def __init__(self) -> None:
        self.summary, self.table = Html(), Table(pd.DataFrame(), rows=6)
        super().__init__([self.summary, self.table])
        self.summary.on_action(lambda action: reveal(self, False))
        reveal(self, False)

    def tell(self, title: str, changed: pd.DataFrame, remark: str = "") -> None:
        """`changed` is a table from `metrics.changes`."""
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in changed["change"].value_counts().items())
        where = counted(changed["id"].nunique(), "units")
        what = f"spans changed in {where}: {kinds}." if kinds else "no span changed."
        hide = button("Hide", action="hide")
        self.summary.show(note(tag("b", title), f", {what} {remark} ", hide, kind="good"))
        cells = columns("unit", "change") | columns("span", shown_as=excerpt)
        cells |= columns("label before", "label after")
        self.table.update(changed.rename(columns=_TITLES), cells)
        reveal(self.table, kinds)
        reveal(self, True)
