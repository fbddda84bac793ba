"""What every panel shares: a workspace to follow, progress while it opens, and plain errors."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from crowdlab.core.errors import CrowdlabError
from crowdlab.ui.kit.status import Status
from crowdlab.workspace import Workspace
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
