"""Choose a method, its settings and a threshold, and see what each choice gains and loses."""

from collections.abc import Callable
from contextlib import suppress

import ipywidgets as widgets
import pandas as pd

from crowdlab.aggregate.base import Progress
from crowdlab.core.errors import CrowdlabError
from crowdlab.core.registry import METHODS, find
from crowdlab.metrics import changes
from crowdlab.ui import charts, sections
from crowdlab.ui.kit.controls import choice, reveal, row, sized, tick
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import muted
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.panels.change_list import Changes
from crowdlab.ui.panels.forms import SettingsForm
from crowdlab.ui.panels.panel import Panel, SectionPanel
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
    "trust-vote": "Weighs whole spans by trust, from your export, your gold or your reviews.",
    "experience-vote": "Weighs whole spans by how much each worker has judged.",
    "encoder": "Also reads the text with a pretrained model, so it finds spans that nobody marked. "
    "Downloads the model once, and takes minutes.",
}


class ChoicePanel(Panel):
    """A choice takes effect at once, so the controls always name what the results are from."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.changes = Changes()

    @property
    def selection(self) -> pd.DataFrame:
        """The spans that the last choice here added, removed or changed."""
        return self.changes.frame

    def reset(self) -> None:
        self.changes.clear()

    def apply(self, title: str, choose: Callable[[Progress], object]) -> None:
        """Make a choice, and tell what it gained and lost."""
        before = None
        with suppress(CrowdlabError):  # this may be the way out of a method that cannot be fitted
            before = self.snapshot.consensus
        self.changes.clear()
        try:
            with self.status.working("Fitting") as progress:
                choose(progress)
        finally:
            with suppress(CrowdlabError):
                self.update()
        if before is not None:
            after = self.snapshot.consensus
            scored = "" if self.snapshot.use_gold else sections.score_change(before, after)
            self.changes.tell(title, changes(before, after), scored, after.corpus)


class MethodPanel(ChoicePanel):
    """The project's method, its settings, and whether it may use the gold."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.method, self.about, self.scores = choice("Method", METHODS), Html(), Html()
        self.settings = SettingsForm(self.guard(lambda change: self.choose()))
        self.use_gold = tick("Use the gold: keep its answers, and learn from them")
        self.on_change(self.choose, self.method)
        self.on_change(self._switch_gold, self.use_gold)
        controls = row(self.method, self.about), self.settings, self.use_gold
        self.assemble(*controls, self.status, self.changes, self.scores, tolerant=True)

    def refresh(self) -> None:
        now = self.snapshot
        self.method.value, self.use_gold.value = now.method, now.use_gold
        self.about.show(muted(ABOUT.get(now.method)))
        self.scores.show()
        self.settings.list(find(now.method, METHODS), hidden=["layers"])
        self.settings.fill(now.settings)
        reveal(self.use_gold, now.corpus.gold)
        self.fit()
        scored = now.corpus.scoring_gold and not now.use_gold  # then the quality is not unknown
        quality = sections.quality(now) if now.estimate or not scored else None
        self.scores.show(sections.scores(now), quality)

    def choose(self) -> None:
        method, now = self.method.value, self.snapshot

        def fit(progress: Progress) -> None:
            unlisted = {k: v for k, v in now.settings.items() if k not in self.settings.fields}
            settings = unlisted | self.settings.values() if method == now.method else {}
            self.work.choose(method=method, settings=settings, progress=progress)

        self.scores.show()
        self.apply("With these settings" if method == now.method else f"With {method}", fit)

    def _switch_gold(self) -> None:
        use = self.use_gold.value
        self.apply(f"{'With' if use else 'Without'} the gold", lambda _: self.work.use_gold(use))


class ThresholdPanel(ChoicePanel):
    """The least confidence that a span needs. `curve` has what each threshold would give."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.automatic, self.chart = tick("Let the method choose", True), Html()
        self.slider = widgets.FloatSlider(
            0.5,
            min=0.05,
            max=0.95,
            step=0.05,
            continuous_update=False,
            **sized("Threshold", "420px"),
        )
        self.on_change(lambda: self.choose(self.slider.value), self.slider)
        self.on_change(
            lambda: self.choose(None if self.automatic.value else self.slider.value), self.automatic
        )
        self.assemble(row(self.slider, self.automatic), self.status, self.chart, self.changes)

    def refresh(self) -> None:
        now, kept = self.snapshot, self.fit().consensus
        with self.status.working("Trying the thresholds"):
            self.curve = now.thresholds()
        # A method need not choose by a threshold, so this is the one that keeps as many spans.
        alike = float((self.curve["spans"] - sum(map(len, kept.spans))).abs().idxmin())
        at = alike if now.threshold is None else now.threshold
        self.automatic.value, self.slider.value = now.threshold is None, round(20 * at) / 20
        self.chart.show(chart_markup(charts.trade_off(self.curve, at)))

    def choose(self, threshold: float | None) -> None:
        threshold = threshold and round(threshold, 2)
        title = "By the method's own choice" if threshold is None else f"At {threshold:g}"
        self.apply(title, lambda _: self.work.set_threshold(threshold))


class ConfusionPanel(SectionPanel):
    def __init__(self, work: Workspace) -> None:
        super().__init__(
            work, lambda now: sections.confusion_vectors(now.model, now.consensus.tags)
        )
