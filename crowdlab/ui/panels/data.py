"""Choose data by path, upload or name, and see what was read."""

import ipywidgets as widgets

from crowdlab.ui import sections
from crowdlab.ui.kit.controls import push, row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import button, flow, muted
from crowdlab.ui.panels.base import Panel
from crowdlab.ui.panels.options import OptionsForm
from crowdlab.ui.panels.paths import typed_paths, written_paths
from crowdlab.workspace import Workspace

DATASETS = {
    "sample": "Medication paragraphs with a simulated crowd; works offline",
    "ner": "News sentences judged by 47 MTurk workers; downloads once",
    "pico": "4,740 trial abstracts judged by 312 MTurk workers; downloads once",
}


class DataPanel(Panel):
    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.path = widgets.Text(
            placeholder="A file, folder or zip; several with ; between, or *.jsonl",
            **sized("Your export", "520px"),
        )
        self.upload = widgets.FileUpload(multiple=True, description="Upload")
        self.form = OptionsForm()
        self.report = Html()
        buttons = [button(name, action=name, title=what) for name, what in DATASETS.items()]
        public = Html(flow(muted("or try"), buttons))

        self.path.on_msg(self.status.guard(lambda *submitted: self.load()))  # sent on Enter
        public.on_action(self.status.guard(self._load_dataset))
        self.on_change(self._load_upload, self.upload)
        load = push("Load", self.status.guard(self.load), primary=True)
        controls = row(self.path, load, self.upload, public)
        self.assemble(controls, self.form, self.status, self.report, tolerant=True)

    def refresh(self) -> None:
        self.path.value = written_paths(self.work.sources)
        self.form.fill(self.work.options)
        with self.status.working("Reading"):
            self.report.show(sections.load_report(self.work))

    def load(self) -> None:
        with self.status.working("Reading"):
            self.work.choose(typed_paths(self.path.value), options=self.form.options())

    def _load_dataset(self, name: str) -> None:
        self.path.value = name
        self.form.fill({})
        self.load()

    def _load_upload(self) -> None:
        files = {each.name: bytes(each.content) for each in self.upload.value}
        if files:
            self.upload.value = ()  # or the same file cannot be uploaded again
            # The path comes first: if reading needs an option, the user sets it and loads again.
            self.path.value = written_paths([str(self.work.keep_uploads(files))])
            self.load()
