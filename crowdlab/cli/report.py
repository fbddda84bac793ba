"""`crowdlab report`."""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from crowdlab import ui
from crowdlab.cli.data import OUT, Data, Force
from crowdlab.cli.guard import Input, OwnFile
from crowdlab.cli.method import METHOD, UseGold, require_gold
from crowdlab.core.errors import InputError

log = logging.getLogger(__name__)


def run(
    data: Data = Data(),
    *,
    output: Annotated[OwnFile, OUT],
    force: Force = False,
    method: Annotated[str | None, METHOD] = None,
    use_gold: UseGold = False,
    margin: float | None = None,
    notebook: Annotated[Input | None, Parameter(metavar="FILE")] = None,
) -> None:
    """
    Args:
        margin: How much worse than the experts a cheaper annotator may be, as in assess.
        notebook: Run your own copy of report.ipynb.
    """
    # If it is installed, Altair's import builds this grammar for two seconds. No chart needs it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

    from crowdlab.workspace import Workspace

    write_report, workspace = ui.write_report, data.workspace
    if not data.inputs or (data.project and not workspace):
        data.read()
    elif workspace and not Path(workspace).expanduser().is_dir():
        raise InputError(f"{workspace} is not a folder. Give the one that the notebooks use.")
    inputs = [*map(str, data.inputs)] or None
    given: dict[str, Any] = {"source": inputs, "method": method, "options": data.options or None}
    with tempfile.TemporaryDirectory(prefix="crowdlab-") as scratch:
        work = Workspace(Path(scratch, "work"))
        if workspace:  # these choices are for this run alone
            Workspace(workspace).copy_to(work.folder)
        work.choose(project=data.project).choose(**given).set_team(margin=margin)
        if data.inputs:
            data.accept(work.loaded)
        if use_gold:
            require_gold(work.loaded)
            work.use_gold()
        log.info("Making the report.")
        write_report(output, work, notebook, **given)
    log.info("Wrote %s.", output)
