"""Choose a method, and see its scores and what it learned about the workers."""

import re
from contextlib import suppress

import ipywidgets as widgets

from crowdlab.core.errors import CrowdlabError
from crowdlab.core.registry import METHODS, find
from crowdlab.core.settings import parse_settings
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import choice, row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import muted
from crowdlab.ui.panels.panel import Panel
from crowdlab.workspace import Workspace

ABOUT = {
    "auto": "The default: adapts to your crowd, and needs no gold.",
    "majority": "Each token takes its most frequent tag. Every worker counts the same.",
    "dawid-skene": "Learns each worker's confusions, token by token.",
    "mace": "Learns how often each worker guesses, token by token.",
    "ds-hmm": "Dawid-Skene, smoothed by a model of the words and their order.",
    "hmm-crowd": "Learns the workers' accuracy, the words and their order together.",
    "id-hmm": "Also learns how long spans tend to be.",
    "crf-ma": "Trains a CRF while it learns whom to believe. Slow on much data.",
    "bsc-seq": "Also learns how each worker's tag depends on their previous one.",
    "simple-vote": "Keeps the whole spans that enough workers marked.",
    "trust-vote": "Weighs whole spans by trust, from your export or your reviewed units.",
    "experience-vote": "Weighs whole spans by how much each worker has judged.",
    "encoder": "Also reads the text with a pretrained model, so it finds spans that nobody marked. "
    "Downloads the model once, and takes minutes.",
}


class MethodPanel(Panel):
    """Choosing a method fits it, so the controls always name what the results are from."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.method, self.about, self.scores = choice("Method"), Html(), Html()
        self.method.options = tuple(METHODS)
        self.settings = widgets.Text(
            placeholder="name=value; … then Enter",
            continuous_update=False,
            **sized("Settings", "300px"),
        )
        self.on_change(self.choose, self.method, self.settings)
        controls = row(self.method, self.settings, self.about)
        self.assemble(controls, self.status, self.scores, tolerant=True)

    def refresh(self) -> None:
        self.method.value = self.snapshot.method
        self.settings.value = "; ".join(f"{k}={v}" for k, v in self.snapshot.settings.items())
        self.about.show(muted(ABOUT.get(self.snapshot.method)))
        self.scores.show()
        self.fit()
        self.scores.show(sections.scores(self.snapshot), sections.quality(self.snapshot))

    def choose(self) -> None:
        method = self.method.value
        typed = self.settings.value if method == self.snapshot.method else ""
        self.scores.show()
        try:
            pairs = [re.sub(r"\s*=\s*", "=", each.strip()) for each in re.split("[;,]", typed)]
            settings = parse_settings(find(method, METHODS), filter(None, pairs))
            with self.status.working(f"Fitting {method}") as progress:
                self.work.choose(method=method, settings=settings, progress=progress)
        finally:
            with suppress(CrowdlabError):  # the method before could not be fitted either
                self.update()


class ConfusionPanel(Panel):
    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.chart = Html()
        self.assemble(self.status, self.chart)

    def refresh(self) -> None:
        self.chart.show()
        model, consensus, _ = self.fit()
        chart = sections.confusion_vectors(model, consensus.tags)
        self.chart.show(chart or muted(f"{model.name} estimates no accuracy for each tag."))
