"""Choose a method, and see its scores and what it learned about the workers."""

from crowdlab.core.registry import METHODS
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import choice, push, row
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
    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.method, self.about, self.scores = choice("Method"), Html(), Html()
        self.method.options = tuple(METHODS)
        self.method.observe(lambda change: self.about.show(muted(ABOUT.get(change.new))), "value")
        fit = push("Fit", self.status.guard(self.choose), primary=True)
        self.assemble(row(self.method, fit, self.about), self.status, self.scores, tolerant=True)

    def refresh(self) -> None:
        self.method.value = self.work.method
        self.scores.show()
        fit = self.fit()
        self.scores.show(sections.scores(fit.consensus, len(fit.known)))

    def choose(self) -> None:
        with self.status.working(f"Fitting {self.method.value}") as progress:
            self.work.choose(method=self.method.value, progress=progress)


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
