"""Choose data by path, upload or name, with its reading options, and see what was read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ipywidgets as widgets

from crowdlab.core.errors import InputError
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import push, reveal, row, sized, tick
from crowdlab.ui.kit.html import Html, Submit
from crowdlab.ui.kit.markup import button, flow, muted, tag
from crowdlab.ui.panels.forms import OptionsForm, is_complete
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.roles_form import RolesForm
from crowdlab.workspace import Workspace
from crowdlab.workspace.locations import typed_paths, written_paths
from crowdlab.workspace.projects import TEAM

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
            **sized("Your export", "420px"),
        )
        self.upload = widgets.FileUpload(multiple=True, description="Upload")
        self.form = OptionsForm()
        self.separate = tick("Start a new project, even if another one has the same texts")
        self._has_own_path = False
        self._filled_for: object = None
        self.report = Html(on_action=self.guard(self._take_option))
        buttons = [button(name, action=name, title=what) for name, what in DATASETS.items()]
        public = Html(flow(muted("or try"), buttons), on_action=self.guard(self._load_dataset))

        self.path.observe(lambda change: self._follow_path(), "value")
        self.on_change(self._load_upload, self.upload)
        self.button = Submit("Load", self.path, self.guard(self.load))
        controls = row(self.path, self.button, self.upload, public).add_class("cl-form")
        self.roles = RolesForm(self.guard(self._take_roles))
        self.assign = push("Assign roles to its fields", self.guard(self._offer_roles))
        options = self.form, row(self.separate, self.assign)
        self.assemble(controls, *options, self.status, self.roles, self.report, tolerant=True)

    def refresh(self) -> None:
        if self._filled_for != (self.snapshot.name, self.snapshot.sources, self.snapshot.options):
            self._fill()
        self.report.show()
        self.roles.hide()
        reveal(self.assign, False)
        with self.status.working("Reading"):
            self.report.show(sections.load_report(self.snapshot, is_complete))
        report = self.snapshot.corpus.report
        reveal(self.assign, report and report.paths and (report.layouts or not report.found))

    def load(self) -> None:
        paths, options = typed_paths(self.path.value), self.form.options()
        before = self.work.catalog
        name = before.free_name(paths[0]) if paths and self.separate.value else None
        with self.status.working("Reading"), self._offering_roles():
            # An empty form lets another project's files have that project's options.
            if own := self._has_own_path:
                options = dict.fromkeys(TEAM) | options
            self.work.choose(paths, options=options or None, project=name)
        self._fill()
        project = tag("b", self.snapshot.name)
        if self.snapshot.name not in before.projects:
            self.status.say("This is a new project, ", project, ", with nothing carried over.")
        elif not own:
            self.status.say("This continues ", project, ", with its options and decisions.")

    @contextmanager
    def _offering_roles(self) -> Iterator[None]:
        """A read that fails may only need roles for the fields."""
        self.roles.hide()
        try:
            yield
        except InputError as error:
            if "--columns" in str(error) or "--join" in str(error):
                with suppress(InputError):  # the first error says more
                    self._offer_roles(failed=True)
                    self.report.show()  # which is of the data that was loaded before
            raise

    def _offer_roles(self, failed: bool = False) -> None:
        self.roles.offer(typed_paths(self.path.value), self.form.options(), failed)

    def _take_roles(self, options: dict[str, Any]) -> None:
        self.form.fill(options)
        self.load()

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

    def _take_option(self, option: str) -> None:
        self._fill()
        self.form.take(option)
        self.load()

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
