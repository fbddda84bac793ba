"""Chromium and JupyterLab for browser tests. Import the fixtures that a test module uses."""

import json
import os
import secrets
import shutil
import sys
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlsplit

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import free_port, serving

PATIENCE = 180  # seconds: a first run compiles the kernels, perhaps on a busy machine
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
MARKUP = "</script><script>window.injected=1</script><img src=x onerror='window.injected=1'>"
"""Text that must stay text. If it runs, `window.injected` is set, which fails `visit`."""
PATIENT_WIDGETS = """{
  const timeout = AbortSignal.timeout.bind(AbortSignal);
  AbortSignal.timeout = (ms) => timeout(ms === 2000 ? 180000 : ms);
}"""
"""anywidget gives up on a widget whose script takes two seconds to load, as on a busy machine."""

expect.set_options(timeout=PATIENCE * 1000 / 3)


@contextmanager
def launch_chromium():
    """The browser named by CROWDLAB_CHROMIUM, or else the one on PATH."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CROWDLAB_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Chromium: put it on PATH or set CROWDLAB_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, width=1280, height=1400, **options):
    """A new visitor's page. It fails if it asks for anything off this machine, or runs MARKUP."""
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    outside = []

    def is_outside(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname != "127.0.0.1"

    context.route(is_outside, lambda route: (outside.append(route.request.url), route.abort()))
    context.add_init_script(PATIENT_WIDGETS)
    page = context.new_page()
    page.set_default_timeout(PATIENCE * 1000 / 3)
    try:
        yield page
        assert not outside
        assert page.evaluate("window.injected") is None
    finally:
        context.close()


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with visit(chromium) as page:
        yield page


class Lab:
    """A running `crowdlab lab`, whose notebooks lie in `folder`."""

    def __init__(self, folder, port, token):
        self.folder, self.address, self.token = folder, f"http://127.0.0.1:{port}", token

    def write(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)

    def open(self, page, name):
        workspace = secrets.token_hex(4)
        page.goto(f"{self.address}/lab/workspaces/{workspace}/tree/{name}?token={self.token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'",
            timeout=PATIENCE * 1000,
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")

    def run(self, page, name):
        """Open a notebook, run all its cells, and wait for the last. No cell may fail."""
        self.open(page, name)
        self.command(page, "notebook:run-all-cells")
        errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        assert errors.count() == 0, errors.all_inner_texts()

    def command(self, page, name, **arguments):
        page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    def evaluate(self, page, expression):
        """The repr of a Python expression in the open notebook's kernel."""
        reply = page.evaluate(
            """async (value) => {
              const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
              const request = { code: "", silent: true, user_expressions: { value } };
              return (await kernel.requestExecute(request).done).content.user_expressions.value;
            }""",
            expression,
        )
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"]

    def close_kernels(self):
        """End every session, so that the next test starts with fresh kernels."""
        for session in json.loads(self._request("GET", "sessions")):
            self._request("DELETE", f"sessions/{session['id']}")

    def _request(self, method, path):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.address}/api/{path}", None, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()


@contextmanager
def start_lab(root, python=sys.executable):
    """`crowdlab lab` in `root`/work, with Jupyter's own settings kept under `root` too."""
    port, token = free_port(), secrets.token_hex(16)
    private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(root / name.lower()) for name in private}
    settings = root / "jupyter_config_dir/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    command = [python, "-m", "crowdlab", "lab", str(root / "work"), "--no-browser"]
    command += ["--port", str(port), "--jupyter", "--expose-app-in-browser"]
    command += ["--ip=127.0.0.1", f"--IdentityProvider.token={token}"]
    (root / "work").mkdir(exist_ok=True)
    with serving(command, port, root / "lab.log", env=environment, cwd=root):
        yield Lab(root / "work", port, token)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with start_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


def text_box(view, words):
    """The screen box of the first `words` in a span view, which must lie on one line."""
    view.locator(".cl-text", has_text=words).first.scroll_into_view_if_needed()
    return view.evaluate(
        """(view, words) => {
          const lines = [...view.querySelectorAll(".cl-text")];
          const line = lines.find((each) => each.textContent.includes(words));
          const range = new Range(), start = line.textContent.indexOf(words);
          range.setStart(line.firstChild, start);
          range.setEnd(line.firstChild, start + words.length);
          return range.getBoundingClientRect().toJSON();
        }""",
        words,
    )


@contextmanager
def holding(page, key):
    if key:
        page.keyboard.down(key)
    yield
    if key:
        page.keyboard.up(key)


def drag_over(view, words, until=None, hold=None):
    """Drag from the left of `words` to the right of them, or of `until`, holding a key."""
    first, last = text_box(view, words), text_box(view, until or words)
    with holding(view.page, hold):
        view.page.mouse.move(first["left"] + 1, first["top"] + first["height"] / 2)
        view.page.mouse.down()
        view.page.mouse.move(last["right"] - 1, last["top"] + last["height"] / 2, steps=3)
        view.page.mouse.up()


def click_on(view, words, clicks=1, hold=None):
    """Click in the middle of `words`; `clicks=2` is a double click."""
    box = text_box(view, words)
    with holding(view.page, hold):
        x, y = box["left"] + box["width"] / 2, box["top"] + box["height"] / 2
        view.page.mouse.click(x, y, click_count=clicks)
