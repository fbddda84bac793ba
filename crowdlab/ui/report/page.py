"""Runs the report's notebook with papermill, and wraps its outputs in a self-contained page."""

import base64
import hashlib
import logging
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client.manager import AsyncKernelManager
from markupsafe import Markup
from nbconvert import HTMLExporter
from traitlets.config import Config

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.storage.files import PathLike, bundled, staged
from crowdlab.ui.kernel import KERNEL, own_kernel
from crowdlab.ui.kit.markup import tag
from crowdlab.ui.spans.view import DRAW_SCRIPT, SPAN_STYLE
from crowdlab.workspace import Workspace

_STYLE = SPAN_STYLE + (Path(__file__).parent / "page.css").read_text("utf-8")
_SCRIPT = (
    DRAW_SCRIPT
    + """
for (const root of document.querySelectorAll(".cl-spans[data-page]")) {
  const page = JSON.parse(root.dataset.page);
  const { draw } = mount(root, () => page);
  draw();
}
"""
)


def write_report(
    output: PathLike,
    source: Sequence[str],
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    workspace: PathLike | None = None,
    notebook: PathLike | None = None,
) -> None:
    """Report on `source`, with the exclusions and decisions of a `workspace`, which is not changed.

    `notebook` takes the place of the bundled report.ipynb, and gets the same parameters.
    """
    template = _read_notebook(Path(notebook or bundled("notebooks") / "report.ipynb"))
    with staged(output) as place, tempfile.TemporaryDirectory(prefix="crowdlab-") as scratch:
        folder = Path(scratch, "work")
        if workspace is not None:
            Workspace(workspace).copy_to(folder)
        parameters = {"source": [*map(str, source)], "method": method, "folder": str(folder)}
        executed = _execute(template, parameters | {"options": dict(options or {})}, scratch)
        place.write_text(_page(executed, Path(source[0]).name), "utf-8")


def _read_notebook(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook. Start from a copy of report.ipynb.") from None


def _execute(
    notebook: nbformat.NotebookNode, parameters: dict[str, Any], scratch: str
) -> nbformat.NotebookNode:
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its errors are raised as well
    # Sockets in a private folder, so that the texts never cross a port.
    short = len(scratch) < zmq.IPC_PATH_MAX_LEN - 10
    private = (
        {"transport": "ipc", "ip": str(Path(scratch, "k"))} if short and zmq.has("ipc") else {}
    )
    try:
        with own_kernel():
            return papermill.execute_notebook(
                notebook,
                None,
                parameters,
                kernel_name=KERNEL,
                config=Config(KernelManager=private),
                kernel_manager_class=_QuietKernel,
                progress_bar=sys.stderr.isatty() and {"desc": "Report", "leave": False},
            )
    except papermill.PapermillExecutionError as error:
        if error.ename in ("CrowdlabError", "InputError", "MissingExtraError"):
            raise InputError(error.evalue) from None
        raise CrowdlabError(
            f"The report's notebook failed in cell {error.exec_count} ({error.ename}: "
            f"{error.evalue}). Run it in `crowdlab lab` to see where."
        ) from None
    except RuntimeError as error:  # as which Jupyter reports a kernel that died or never started
        raise CrowdlabError(
            f"The report's kernel stopped ({error}). Check that memory is free, and that your "
            f"home folder and {tempfile.gettempdir()} have room."
        ) from None


class _QuietKernel(AsyncKernelManager):
    """What the kernel prints outside the cells, such as its own crash, is not for the user."""

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options | {"stdout": DEVNULL, "stderr": DEVNULL})


def _page(notebook: nbformat.NotebookNode, name: str) -> str:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if _belongs_on_paper(each)]
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    notebook.metadata.pop("widgets", None)  # their state holds more than the report shows
    body, _ = exporter.from_notebook_node(notebook)
    # Whatever the data holds, only the span view's script runs, and nothing is fetched.
    digest = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = [
        Markup('<meta charset="utf-8">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup('<meta http-equiv="Content-Security-Policy" content="{}">').format(policy),
        tag("title", f"Annotation report: {name}"),
        tag("style", Markup(_STYLE)),
    ]
    content = tag("main", Markup(body), class_="cl"), tag("script", Markup(_SCRIPT))
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', content), lang='en')}\n"


def _belongs_on_paper(output: nbformat.NotebookNode) -> bool:
    """Most widgets need a kernel, and what went to stderr is for whoever ran the command."""
    data = output.get("data", {})
    was_widget = data.pop("application/vnd.jupyter.widget-view+json", None)
    return "text/html" in data if was_widget else output.get("name") != "stderr"
