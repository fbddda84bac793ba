"""A notebook's first step: open the workspace and say what is in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import display

from crowdlab.core.errors import counted
from crowdlab.storage.files import PathLike
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import note, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import enable_offline_charts
from crowdlab.ui.panels.base import opening
from crowdlab.ui.sections import SAMPLE_NOTICE
from crowdlab.workspace import DEFAULT_FOLDER, Workspace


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
