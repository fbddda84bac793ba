"""A file name and a button that writes it, which asks before it replaces anything."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from crowdlab.core.errors import InputError
from crowdlab.ui.kit.controls import push, row, sized
from crowdlab.ui.kit.markup import button, tag
from crowdlab.ui.kit.status import Status
from crowdlab.workspace import Workspace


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
