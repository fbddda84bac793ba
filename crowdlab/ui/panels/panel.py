"""What every panel shares: it shows one snapshot of a project, names it, and follows changes."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, Literal

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, note, tag
from crowdlab.ui.kit.page import shorten_errors
from crowdlab.ui.kit.status import KernelNotice, Status
from crowdlab.workspace import Snapshot, Workspace
from crowdlab.workspace.snapshot import Fit

_SECONDS_BETWEEN_LOOKS = 1.0
_PAUSE = 2  # looks without a change, before slower work may begin


class Panel(widgets.VBox):
    """A subclass makes its widgets, hands them to `assemble`, and in `refresh` fills them from
    `snapshot`. Any change to the project refreshes it at once, apart from decisions. These come
    in runs, so `after_decisions` says when it follows them.
    """

    after_decisions: ClassVar[Literal["at once", "at a pause", "on request", "never"]] = (
        "at a pause"
    )
    snapshot: Snapshot

    def __init_subclass__(cls) -> None:
        """A `selection` is never of an earlier project, not even if this one cannot be shown."""
        super().__init_subclass__()
        if own := vars(cls).get("selection"):

            def selection(panel: Panel) -> Any:
                with panel.work.lock:
                    if not panel._updating and panel._is_outdated():
                        panel.update()
                    return own.fget(panel)

            cls.selection = property(selection, doc=own.__doc__)

    def __init__(self, work: Workspace) -> None:
        super().__init__()
        self.add_class("cl-panel")
        self.work, self.status = work, Status().add_class("cl-status")
        self.snapshot = work.snapshot()
        self.followers: list[Callable[[], object]] = []  # called after each refresh
        self._tolerant = self._updating = self._behind = self._failed = False
        self.basis = Html(on_action=self.guard(lambda action: self.update()))

    def refresh(self) -> None:
        """Fill the widgets from `snapshot`."""

    def reset(self) -> None:
        """Forget the filters and selections that were made for another project."""

    def assemble(self, *children: widgets.Widget, tolerant: bool = False) -> None:
        """An error fails the cell, unless the panel is `tolerant` because it holds the cure."""
        self.children, self._tolerant = (KernelNotice(), self.basis, *children), tolerant
        shell = get_ipython()
        # Keyed by cell, so that running it again leaves no unseen panel working.
        cell = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
        with opening(self.status), self.work.lock:
            self.work.notice()
            self.work.watchers[type(self), cell] = self._watch
            self.status.guard(self.update)() if tolerant else self.update()
        if shell:
            _settle_memory()
            _keep_looking(self.work)

    def update(self) -> None:
        """Show the project as it is on disk now."""
        self._updating, self._behind = True, False
        try:
            before, self.snapshot = self.snapshot, self.work.snapshot()
            if before.id != self.snapshot.id:
                for status in _inside(self, Status):
                    status.show()
                self.reset()
            self.basis.show()
            self.refresh()
            for follow in self.followers:
                follow()
            self.state_basis()
            self._failed = False
            self.remove_class("cl-failed")
        except Exception:
            self._failed = True
            if not self._tolerant:  # what it still shows belongs to an earlier state
                self.add_class("cl-failed")
            raise
        finally:
            self._updating = False

    def state_basis(self, *warning: object) -> None:
        self.basis.show(tag("p", self.snapshot.describe(), class_="cl-muted cl-basis"), warning)

    def follow_decisions(self) -> None:
        """Called when the decisions alone have changed."""
        if self.after_decisions == "at once":
            self.update()
        elif self.after_decisions != "never":
            self._behind = True
            words = "The review decisions have changed since this was computed. "
            self.state_basis(note(words, button("Update", action="update"), kind="warning"))

    def fit(self, method: str | None = None) -> Fit:
        with self.status.working(f"Fitting {method or self.snapshot.method}") as progress:
            return self.snapshot.fit(method, progress)

    def guard(
        self, action: Callable[..., object], status: Status | None = None
    ) -> Callable[..., None]:
        """Wrap a control's callback. It shows its errors, and never acts on another project."""

        def on_this_project(*arguments: Any) -> None:
            catalog = self.work.catalog
            if catalog.projects[now := catalog.current].id != self.snapshot.id:
                self.work.notice()
                raise InputError(f"Another notebook switched to {now}, so nothing was done.")
            action(*arguments)

        def guarded(*arguments: Any) -> None:
            with self.work.lock:
                if not self._updating:  # else `refresh` has set the control, and not the user
                    (status or self.status).guard(on_this_project)(*arguments)

        return guarded

    def on_change(self, action: Callable[[], object], *controls: Any) -> None:
        for control in controls:
            control.observe(self.guard(lambda change: action()), "value")

    def _watch(self, quiet_looks: int) -> None:
        if quiet_looks == 0:
            self._follow()
        elif quiet_looks == _PAUSE and self._behind and self.after_decisions == "at a pause":
            self.status.guard(self.update, clear=False)()

    def _follow(self) -> None:
        if self._is_outdated():
            self.status.guard(self.update)()
        elif self._behind or self.work.snapshot().key != self.snapshot.key:
            self.status.guard(self.follow_decisions, clear=False)()

    def _is_outdated(self) -> bool:
        try:
            return self._failed or self.work.snapshot().setup != self.snapshot.setup
        except (CrowdlabError, OSError):  # `update` meets it too, and shows it
            return True


class SectionPanel(Panel):
    """Shows `section(snapshot)`, and keeps it up to date."""

    def __init__(self, work: Workspace, section: Callable[[Snapshot], object]) -> None:
        super().__init__(work)
        self._section, self.content = section, Html()
        self.assemble(self.status, self.content)

    def refresh(self) -> None:
        self.content.show()
        with self.status.working("Computing"):
            self.content.show(self._section(self.snapshot))


def _inside(box: widgets.Widget, kind: type) -> Iterator[Any]:
    for child in getattr(box, "children", ()):
        yield from [child] if isinstance(child, kind) else _inside(child, kind)


@cache
def _keep_looking(work: Workspace) -> None:
    """On one thread for each workspace. File events would miss changes on a network disk."""

    def look() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            work.notice()

    threading.Thread(target=look, daemon=True).start()


def _settle_memory() -> None:
    """Hide the loaded data from the garbage collector, whose walk over it would stall a click."""
    gc.unfreeze()  # or data that was loaded earlier could never be freed
    gc.collect()
    gc.freeze()


@contextmanager
def opening(status: Status) -> Iterator[None]:
    """Show `status` while a cell works, and give the user's own errors no traceback."""
    handle = None
    if shell := get_ipython():
        shorten_errors(shell)
        handle = display(status, display_id=True)
    try:
        yield
    finally:
        if handle:
            handle.update({"text/html": ""}, raw=True)
