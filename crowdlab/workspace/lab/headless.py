"""Runs a notebook with papermill, and puts its failure in one message."""

import logging
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME
from jupyter_client.manager import AsyncKernelManager
from nbconvert import HTMLExporter
from traitlets import default
from traitlets.config import Config

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.workspace.lab.kernels import Kernels


def notebook_as_html(path: Path, parameters: dict[str, Any]) -> str:
    """Its text and outputs once it has run, without its code."""
    with tempfile.TemporaryDirectory(prefix="crowdlab-") as scratch:
        notebook = _run(path, parameters, scratch)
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
    return exporter.from_notebook_node(notebook)[0]


def _belongs_on_paper(output: nbformat.NotebookNode) -> bool:
    """Most widgets need a kernel, and what went to stderr is for whoever ran the command."""
    if output.get("metadata", {}).get("crowdlab") == "stamp":
        return False
    data = output.get("data", {})
    was_widget = data.pop("application/vnd.jupyter.widget-view+json", None)
    return "text/html" in data if was_widget else output.get("name") != "stderr"


def _run(path: Path, parameters: dict[str, Any], scratch: str) -> nbformat.NotebookNode:
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook. Start from a copy of report.ipynb.") from None
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its errors are raised as well
    # Sockets in a private folder, so that the texts never cross a port.
    short = len(scratch) < zmq.IPC_PATH_MAX_LEN - 10
    private = (
        {"transport": "ipc", "ip": str(Path(scratch, "k"))} if short and zmq.has("ipc") else {}
    )
    try:
        return papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name=NATIVE_KERNEL_NAME,
            config=Config(KernelManager=private),
            kernel_manager_class=OwnKernel,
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


class OwnKernel(AsyncKernelManager):
    """This Python. What it prints outside the cells, such as its own crash, is not for the user."""

    @default("kernel_spec_manager")
    def _own_kernels(self) -> Kernels:
        return Kernels()

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options | {"stdout": DEVNULL, "stderr": DEVNULL})
