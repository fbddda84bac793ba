"""Choose data by path, upload or name, with its reading options, and see what was read."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import ipywidgets as widgets

from crowdlab.core.errors import InputError
from crowdlab.io import READERS
from crowdlab.io.options import CHOICES, ReadOptions
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import row, sized, tick
from crowdlab.ui.kit.html import Html, Submit
from crowdlab.ui.kit.markup import button, flow, muted, tag
from crowdlab.ui.panels.panel import Panel
from crowdlab.workspace import Workspace
from crowdlab.workspace.locations import listed, typed_paths, written_paths

DATASETS = {
    "sample": "Medication paragraphs with a simulated crowd; works offline",
    "ner": "News sentences judged by 47 MTurk workers; downloads once",
    "pico": "4,740 trial abstracts judged by 312 MTurk workers; downloads once",
}


class DataPanel(Panel):
    after_decisions = "at once"

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.path = widgets.Text(
            placeholder="A file, folder or zip; several with ; between, or *.jsonl",
            **sized("Your export", "520px"),
        )
        self.upload = widgets.FileUpload(multiple=True, description="Upload")
        self.form = OptionsForm()
        self.separate = tick("Start a new project, even if another one has the same texts")
        self._has_own_path = False
        self._filled_for: object = None
        self.report = Html()
        buttons = [button(name, action=name, title=what) for name, what in DATASETS.items()]
        public = Html(flow(muted("or try"), buttons))

        self.path.on_msg(self.guard(lambda *submitted: self.load()))  # sent on Enter
        self.path.observe(lambda change: self._follow_path(), "value")
        public.on_action(self.guard(self._load_dataset))
        self.on_change(self._load_upload, self.upload)
        self.button = Submit("Load", self.path)
        self.button.on_action(self.guard(lambda action: self.load()))
        controls = row(self.path, self.button, self.upload, public).add_class("cl-form")
        self.assemble(controls, self.separate, self.form, self.status, self.report, tolerant=True)

    def refresh(self) -> None:
        if self._filled_for != (self.snapshot.name, self.snapshot.sources, self.snapshot.options):
            self._fill()
        self.report.show()
        with self.status.working("Reading"):
            self.report.show(sections.load_report(self.snapshot))

    def load(self) -> None:
        paths, options = typed_paths(self.path.value), self.form.options()
        known = self.work.projects().index
        name = self.work.free_name(paths[0]) if paths and self.separate.value else None
        with self.status.working("Reading"):
            # An empty form lets another project's files have that project's options.
            own = self._has_own_path
            self.work.choose(paths, options=options if own else options or None, project=name)
        self._fill()
        project = tag("b", self.snapshot.name)
        if self.snapshot.name not in known:
            self.status.say("This is a new project, ", project, ", with nothing carried over.")
        elif not own:
            self.status.say("This continues ", project, ", with its exclusions and decisions.")

    def _fill(self) -> None:
        now = self.snapshot
        self._filled_for = (now.name, now.sources, now.options)
        self.path.value, self.separate.value = written_paths(now.sources), False
        self._has_own_path = True
        self.form.fill(now.options)

    def _follow_path(self) -> None:
        """A project's reading options leave the form with its path. Newly typed ones stay."""
        own = self.path.value == written_paths(self.snapshot.sources)
        if own and not self._has_own_path:
            self.form.fill(self.snapshot.options, keep=self.form.edited())
        elif self._has_own_path and not own:
            self.form.fill({}, keep=self.form.edited())
        self._has_own_path = own

    def _load_dataset(self, name: str) -> None:
        self.path.value = name
        self.form.fill(self.snapshot.options if self._has_own_path else {})
        self.load()

    def _load_upload(self) -> None:
        files = {each.name: bytes(each.content) for each in self.upload.value}
        if files:
            self.upload.value = ()  # or the same file cannot be uploaded again
            # The path comes first: if reading needs an option, the user sets it and loads again.
            self.path.value = written_paths([str(self.work.keep_uploads(files))])
            self.load()


_CHOICES = {**CHOICES, "format": READERS}
HELP = {
    "format": "The tool that made the export",
    "gold": "A file with the right answers",
    "gold_worker": "A worker whose answers are the right ones",
    "offsets": "What the export's offsets count",
    "workers_from": "What tells the workers apart",
    "match_by": "What makes two items the same unit",
    "keep": "Keep what is usually left out: " + ", ".join(CHOICES["keep"]),
    "drop_workers": "Workers to leave out, with commas between",
    "empty": "What an answer without spans means",
    "missing": "What it means that a worker has no answer",
    "columns": "role=column, … The roles: " + ", ".join(CHOICES["columns"]),
    "layers": "The layers or fields that hold the spans",
    "label_names": "old=new, … to rename or merge labels",
    "worker_names": "old=new, … to rename or merge workers",
    "tags": "How token tags are written",
    "texts": "The folder of texts, if the export only names them",
    "encoding": "Such as cp1252, if the text looks garbled",
    "mentions": "Whether a quote marks one mention or all",
    "context": "The field that says what the annotator was asked",
    "groups": "Who the experts and models are: experts=dr-*, models=gpt*",
    "costs": "What one text costs: experts=1.50, gpt*=0.02",
    "skip_invalid": "Count bad records in the report, and go on",
}


class OptionsForm(widgets.Accordion):
    def __init__(self) -> None:
        self._usual = vars(ReadOptions())
        self._filled: dict[str, object] = {}
        self.controls = {each.name: self._control(each.name) for each in fields(ReadOptions)}
        cells = [
            part
            for name, each in self.controls.items()
            for part in (each, Html(muted(HELP.get(name))))
        ]
        layout = {"grid_template_columns": "400px 1fr", "grid_gap": "0 12px"}
        super().__init__([widgets.GridBox(cells, layout=layout)])
        self.fill({})

    def fill(self, options: Mapping[str, Any], keep: Collection[str] = ()) -> None:
        """Show these options, apart from the controls named in `keep`."""
        for name, control in self.controls.items():
            if name in keep:
                continue
            value = options.get(name)
            if isinstance(control, widgets.Text):
                control.value = written_paths(listed(value)) if name == "gold" else _written(value)
            else:
                control.value = value or self._usual[name]
            self._filled[name] = control.value
        self.titles = (f"Reading options ({len(options)} set)" if options else "Reading options",)

    def edited(self) -> list[str]:
        """The controls that the user has changed since they were filled."""
        return [name for name, each in self.controls.items() if each.value != self._filled[name]]

    def options(self) -> dict[str, Any]:
        """What differs from the usual, as keywords for `crowdlab.read`."""
        given = {name: self._parse(name, each.value) for name, each in self.controls.items()}
        return {
            name: value for name, value in given.items() if value and value != self._usual[name]
        }

    def _control(self, name: str) -> Any:
        usual, flag = self._usual[name], name.replace("_", "-")
        look = {"style": {"description_width": "110px"}, "layout": {"width": "390px"}}
        if isinstance(usual, bool):
            return tick(flag)
        if name in _CHOICES and not isinstance(usual, tuple | dict):
            options = [
                *([("detect", None)] if usual is None else []),
                *((c, c) for c in _CHOICES[name]),
            ]
            return widgets.Dropdown(options=options, description=flag, **look)
        return widgets.Text(description=flag, **look)

    def _parse(self, name: str, value: Any) -> Any:
        if name == "gold":
            return typed_paths(value)
        if not isinstance(value, str) or not isinstance(self._usual[name], tuple | dict):
            return value.strip() if isinstance(value, str) else value
        items = [item.strip() for item in value.split(",") if item.strip()]
        if isinstance(self._usual[name], tuple):
            return items
        if bad := [item for item in items if "=" not in item]:
            raise InputError(f"{name.replace('_', '-')}: {bad[0]!r} has no =. Write old=new.")
        return {old.strip(): new.strip() for old, _, new in (item.partition("=") for item in items)}


def _written(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{old}={new}" for old, new in value.items())
    return ", ".join(value) if isinstance(value, list | tuple) else str(value or "")
