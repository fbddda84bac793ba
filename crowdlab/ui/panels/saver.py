"""The form of every panel that writes something: a name, a button, and what came of it."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from crowdlab.core.errors import InputError
from crowdlab.io.replacing import check_replaceable
from crowdlab.ui.kit.controls import row, sized
from crowdlab.ui.kit.html import Submit
from crowdlab.ui.kit.markup import button, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.panels.panel import Panel, opening


class Saver(widgets.VBox):
    """`write(path)` does the work, and says in a few words what it wrote.

    The suggested name is the project's and then `name`, so that no project is offered another's
    file. The form asks before it replaces a file, and `force` tells `write` that the user agreed.
    A `name` without a suffix is a folder's, and then `write` must itself see that nothing is lost.
    """

    def __init__(
        self,
        panel: Panel,
        title: str,
        name: str,
        write: Callable[[Path], str],
        *controls: widgets.Widget,
    ) -> None:
        self._panel, self._write, self._name = panel, write, name
        self._asked: Path | None = None
        self._written: Path | None = None
        self.force = False
        self._project = self._key = object()
        self.path, self.status = widgets.Text(**sized("", "300px")), Status()
        self.button = Submit(title, self.path, panel.guard(self.save, self.status))
        self.status.on_action(panel.guard(self._confirm, self.status))
        panel.followers.append(self._follow)
        super().__init__([row(self.path, *controls, self.button), self.status])
        self.add_class("cl-form")

    def save(self, replace: Path | None = None) -> None:
        if not self.path.value.strip():
            raise InputError("Give a name to save it under.")
        path, panel = Path(self.path.value.strip()).expanduser(), self._panel
        if panel.work.snapshot().key != panel.snapshot.key:
            panel.update()
        self._written, self.force = None, path == replace == self._asked
        if Path(self._name).suffix and path.exists() and path != replace:
            self._ask(path)
            return
        with self.status.working(f"Writing {path}"):
            what = self._write(path)
        self._asked, self._written = None, path
        self.status.say(f"Wrote {what} to ", tag("b", str(path)), ".")

    def save_at_once(self, output: str | None) -> None:
        """As a headless run needs, in which nobody can be asked."""
        if output:
            self.path.value = output
            with opening(self.status):
                self.save(replace=Path(output).expanduser())

    def expire(self) -> None:
        """What was written no longer matches what the panel shows."""
        if self._written:
            words = " was saved before the latest change. Save again to bring it up to date."
            self.status.say(tag("b", str(self._written)), words, kind="warning")

    def _follow(self) -> None:
        now = self._panel.snapshot
        if (now.id, now.name) != self._project:
            self.path.value = f"{now.public_name}-{self._name}"
            self._asked = self._written = None
            self.status.show()
        elif now.key != self._key:
            self.expire()
        self._project, self._key = (now.id, now.name), now.key

    def _ask(self, path: Path) -> None:
        self._panel.snapshot.check_output(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a new name, such as {path / self._name}.")
        self._asked, words = path, " exists. "
        try:
            check_replaceable(path)
        except InputError:
            words = " exists, and may hold someone's marks or decisions. "
        replace_it = button("Replace it", action="replace")
        self.status.say(tag("b", str(path)), words, replace_it, kind="warning")

    def _confirm(self, action: str) -> None:
        self.path.value = self.status.typed or self.path.value
        self.save(replace=self._asked)
