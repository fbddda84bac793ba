"""A cell's output cannot follow the project as a panel does. So each cell gets a stamp, by which
a style hides its output under another project, and greys it once this one has changed."""

import ast
import hashlib
import threading
from typing import Any, NamedTuple
from uuid import uuid4

from IPython.display import display
from ipywidgets import Widget
from markupsafe import Markup

from crowdlab.core.errors import CrowdlabError
from crowdlab.ui.kit.markup import note, tag
from crowdlab.workspace import Workspace

_KERNEL = uuid4().hex  # JupyterLab shows all open notebooks on one page
_RUN_ALL = "notebook:run-all-cells"
_OUTPUT = ".jp-OutputArea-child:not(:has(.cl-panel, .cl-stamp, .jp-OutputArea-output:empty))"


class Stamp(NamedTuple):
    project: str = ""
    state: str = ""

    @classmethod
    def of(cls, work: Workspace) -> "Stamp":
        try:
            now = work.snapshot()
        except (CrowdlabError, OSError):  # the panels say what is wrong
            return cls()
        return cls(hashlib.sha256(bytes(now.decisions_file)).hexdigest()[:16], now.stamp)

    def notice(self) -> Markup:
        again = tag("button", "Run the cells again", data_commandlinker_command=_RUN_ALL)
        words = note("The project has changed since this cell ran. ", again, kind="warning")
        data = {"data_kernel": _KERNEL, "data_project": self.project, "data_state": self.state}
        return tag("div", words, class_="cl cl-stamp", style="display: none", **data)

    def style(self) -> Markup:
        """Marks the outputs that have another stamp."""
        own = f'.cl-stamp[data-kernel="{_KERNEL}"]'
        older = f'.jp-OutputArea:has({own}:not([data-state="{self.state}"]))'
        foreign = f'.jp-OutputArea:has({own}:not([data-project="{self.project}"]))'
        notice = f".jp-OutputArea-child:has({own})"  # of no use under a panel, or under nothing
        rules = f"""
            {older} > {_OUTPUT} {{ opacity: 0.4 }}
            {foreign} > {_OUTPUT} {{ display: none }}
            {notice}:not({older} > {_OUTPUT} ~ *) {{ display: none }}
            {older} .cl-stamp {{ display: block !important }}"""
        return tag("style", Markup(rules))


class Stamper:
    """Stamps each cell that a kernel runs. A cell that uses a variable from an earlier state of
    the project gets that state's stamp, since running it alone does not bring it up to date."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._variables: dict[str, Stamp | None] = {}
        shell.events.register("pre_run_cell", lambda cell: self.follow(self._work))
        shell.events.register("post_run_cell", self._stamp_cell)

    def follow(self, work: Workspace) -> None:
        """The running cell has the project as it is now, and as the cell itself changes it."""
        cell = threading.current_thread()

        def take_own_change(quiet_looks: int) -> None:
            if threading.current_thread() is cell:
                self._now = Stamp.of(work)

        self._work, work.watchers[Stamper] = work, take_own_change
        take_own_change(0)

    def _stamp_cell(self, result: Any) -> None:
        if result and not result.error_before_exec:
            stamp = self._trace(self._shell.transform_cell(result.info.raw_cell))
            display({"text/html": str(stamp.notice())}, raw=True, metadata={"crowdlab": "stamp"})

    def _trace(self, code: str) -> Stamp:
        """The stamp of code that has just run, which its variables get if it used the project."""
        names = [each for each in ast.walk(ast.parse(code)) if isinstance(each, ast.Name)]
        assigned = {each.id for each in names if isinstance(each.ctx, ast.Store)}
        values, now = self._shell.user_ns, self._now
        live = {e.id for e in names if isinstance(values.get(e.id), Workspace | Widget)}
        read = {each.id for each in names} - assigned - live
        inherited = [*filter(None, map(self._variables.get, read))]
        oldest = min([now, *inherited], key=lambda each: (each.project == now.project, each == now))
        self._variables |= dict.fromkeys(assigned, oldest if live or inherited else None)
        return oldest
