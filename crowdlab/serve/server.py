"""Serves a job with Voilà, less every route that an annotator's page does not need."""

import asyncio
import logging
import re
import signal
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME
from jupyter_server.base.handlers import FileFindHandler
from jupyter_server.services.kernels.handlers import KernelHandler
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from jupyterlab_server.themes_handler import ThemesHandler
from tornado import web
from tornado.log import gen_log
from tornado.websocket import WebSocketClosedError
from traitlets import Dict
from traitlets.config import Config
from voila.app import Voila
from voila.shutdown_kernel_handler import VoilaShutdownKernelHandler
from voila.static_file_handler import MultiStaticFileHandler
from voila.tornado.handler import TornadoVoilaHandler
from voila.tornado.kernel_websocket_handler import VoilaKernelWebsocketHandler

from crowdlab.collect.job import Job
from crowdlab.core.errors import InputError
from crowdlab.serve.gate import HEADERS, KEY_HEADER, Address, Gate
from crowdlab.serve.served import JOB_VARIABLE, KEY_VARIABLE, open_page

IDLE_SECONDS = 2 * 3600
LOADING_SECONDS = 180
RETURN_SECONDS = 180  # for pages to send what they held through an outage, before others take it
_TEMPLATE = Path(__file__).with_name("template")
_EXTENSIONS = [
    "anywidget",
    "@jupyter-widgets/jupyterlab-manager",
    "@voila-dashboards/widgets-manager8",
]
_ERROR_PAGE = {"error.html": "{{ status_code }}"}  # Jupyter's needs assets that Voilà lacks
_NEEDED = (
    *(KernelHandler, VoilaKernelWebsocketHandler, VoilaShutdownKernelHandler),
    *(MultiStaticFileHandler, ThemesHandler, FileFindHandler),
)


def serve_job(job: Job, address: Address, ready: Callable[[], object] = lambda: None) -> None:
    """Listen until interrupted, calling `ready` once the port is open."""
    ignore_hang_ups()
    with tempfile.TemporaryDirectory(prefix="crowdlab-") as folder:
        asyncio.run(_run(job, Path(folder), address, ready))


class Kernels(AsyncMappingKernelManager):
    """One kernel for each annotator: a new page ends their previous one."""

    job_path = ""
    by_key = Dict()

    async def start_kernel(self, **options: Any) -> str:  # type: ignore[override]
        key = options["env"].pop(f"HTTP_{KEY_HEADER.upper().replace('-', '_')}")
        options["env"] |= {JOB_VARIABLE: self.job_path, KEY_VARIABLE: key}
        private = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False"]
        kernel = await super().start_kernel(**options, extra_arguments=private)
        earlier, self.by_key[key] = self.by_key.get(key), kernel
        if earlier and earlier in self:
            await self.shutdown_kernel(earlier, now=True)
        return kernel


class PageHandler(TornadoVoilaHandler):
    async def get(self, path: str | None = None) -> None:
        """One load at a time for each key, or a reload would end a kernel that is starting."""
        async with self.settings["loading"][self.request.headers[KEY_HEADER]]:
            await asyncio.wait_for(super().get(), LOADING_SECONDS)

    @property
    def base_url(self) -> str:
        """Everything that the page loads goes through the gate under the same key."""
        return f"{self.settings['address'].prefix}/{self.request.headers[KEY_HEADER]}/"


class OwnKernelHandler(web.RequestHandler):
    def get(self) -> None:
        """The key's latest kernel, by which a page can tell a restart from a second window."""
        kernels = self.settings["kernel_manager"]
        kernel = kernels.by_key.get(self.request.headers[KEY_HEADER])
        self.set_header("Cache-Control", "no-store")
        self.finish({"id": kernel, "alive": kernel in kernels})


async def _run(job: Job, folder: Path, address: Address, ready: Callable[[], object]) -> None:
    host, port = address.host, address.port
    voila = _voila(folder, job.schema.title)
    settings = voila.init_settings() | {
        "address": address,
        "disable_check_xsrf": True,  # there is no cookie to ride on: each request needs the key
        "headers": HEADERS,
        "jinja2_env": jinja2.Environment(loader=jinja2.DictLoader(_ERROR_PAGE)),
        "loading": defaultdict(asyncio.Lock),
        "log_function": lambda handler: None,
        # In milliseconds. A pong is as old as the interval when it is checked, so this is longer.
        "ws_ping_interval": 20_000,
        "ws_ping_timeout": 90_000,
    }
    # Tornado reads the same two numbers as seconds, for pings of its own that never come due.
    gen_log.addFilter(lambda record: "websocket_ping_timeout" not in str(record.msg))
    voila.kernel_spec_manager.kernel_dirs = []  # which leaves this interpreter's own kernel
    kernels = voila.kernel_manager
    kernels.job_path = str(job.store.path)
    routes = voila.init_handlers()
    handlers = [route for route in routes if route[1] in _NEEDED]
    handlers += [
        ("/", PageHandler, route[2]) for route in routes if route[1] is TornadoVoilaHandler
    ]
    handlers.append(("/kernel", OwnKernelHandler))
    try:
        server = Gate(handlers, settings, job.roster, address, kernels.by_key.get).listen(
            port, host
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Change --port or --host."
        ) from None
    stop = asyncio.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows, where an interrupt cancels this task
            asyncio.get_running_loop().add_signal_handler(name, stop.set)
    job.extend_leases(RETURN_SECONDS)
    ready()
    try:
        await stop.wait()
    finally:
        server.stop()
        await server.close_all_connections()
        await kernels.shutdown_all(now=True)


def ignore_hang_ups() -> None:
    """A page may close while a message is on its way, and Jupyter leaves that error unhandled.
    The kernel's stream logs it if the write fails at once, and asyncio if it fails later."""
    for log in (gen_log, logging.getLogger("asyncio")):
        log.addFilter(_is_no_hang_up)


def _is_no_hang_up(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def _voila(folder: Path, title: str) -> Voila:
    """Voilà for a one-cell notebook, alone in its folder, with none of the user's settings."""
    notebook = folder / "page" / "page.ipynb"
    notebook.parent.mkdir()
    code = f"from {open_page.__module__} import open_page\nopen_page()"
    metadata = {
        "kernelspec": {
            "name": NATIVE_KERNEL_NAME,
            "display_name": NATIVE_KERNEL_NAME,
            "language": "python",
        }
    }
    cells = [nbformat.v4.new_code_cell(code)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), notebook)
    config = Config(
        VoilaConfiguration={
            "allow_template_override": "NO",
            "allow_theme_override": "NO",
            "extension_allowlist": _EXTENSIONS,
            "file_allowlist": [],
            "http_header_envs": [KEY_HEADER],
            "multi_kernel_manager_class": Kernels,
            "resources": {"page_title": title},
        },
        MappingKernelManager={
            "allow_tracebacks": False,
            "cull_connected": True,
            "cull_idle_timeout": IDLE_SECONDS,
            "transport_encryption": "auto",
        },
    )
    voila = Voila(config=config, config_file_paths=[], log_level=logging.WARNING)
    voila.notebook_path, voila.connection_dir = str(notebook), str(folder)
    voila.initialize([])
    # The notebook has no outputs to trust, and no cookie lets anybody in.
    voila.log.addFilter(
        lambda record: not re.search("is not trusted|login cookie", str(record.msg))
    )
    voila.template_paths.insert(0, str(_TEMPLATE))
    return voila
