"""The form that chooses the data, tagger and settings, and a box to try the taggers in."""

from typing import Any

import ipywidgets as widgets

from crowdlab import datasets
from crowdlab.core import registry
from crowdlab.core.errors import MissingExtraError
from crowdlab.core.records import GOLD
from crowdlab.io.reading import read
from crowdlab.taggers.base import Tagger
from crowdlab.taggers.job import Plan
from crowdlab.ui.kit.controls import ALIGNED, reveal, row, tick
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.panels.forms import SettingsForm
from crowdlab.ui.spans import Passage, Row, SpanView
from crowdlab.workspace import Snapshot
from crowdlab.workspace.locations import typed_paths

_ANSWERS = [
    ("every judgment", ""),
    *((f"the {method} consensus", method) for method in registry.METHODS),
    ("the gold layer", GOLD),
]


class PlanForm(widgets.VBox):
    def __init__(self, status: Status) -> None:
        self.data = _source("Data", "this project's, or a path or pattern")
        self.validation = _source("Validation gold", "none: stop on held-out judgments")
        self.tagger = widgets.Dropdown(
            options=list(registry.TAGGERS), value=_first_tagger(), description="Tagger", **ALIGNED
        )
        self.consensus = widgets.Dropdown(options=_ANSWERS, description="Learn from", **ALIGNED)
        self.reviewed = tick("Learn from the project's review decisions", True)
        self.test = tick("Set aside a fifth of the documents to score on", True)
        self.settings = SettingsForm()
        sources, kind = row(self.data, self.validation), row(self.tagger, self.consensus)
        super().__init__([sources, kind, row(self.reviewed, self.test), self.settings])
        self.tagger.observe(status.guard(self._list_settings), "value")
        self._list_settings()

    def fill(self, tagger: str | None, consensus: str | None, settings: dict[str, Any]) -> None:
        """Choose as a user would; None keeps the tagger."""
        kind = registry.find(tagger or self.tagger.value, registry.TAGGERS)
        values = kind(**settings).get_params()
        if consensus not in (None, GOLD):
            registry.find(str(consensus), registry.METHODS)
        self.tagger.value, self.consensus.value = kind.name, consensus or ""
        self.settings.fill(values)

    def plan(self, snapshot: Snapshot) -> Plan:
        typed, validation = self.data.value.strip(), typed_paths(self.validation.value)
        corpus, reviewed = snapshot.for_training(typed, self.consensus.value)
        needs_reference = self.test.value and not corpus.gold
        return Plan(
            corpus,
            self.tagger.value,
            self.consensus.value or None,
            self.settings.values(),
            reviewed if self.reviewed.value else {},
            read(*validation) if validation else None,
            self.test.value,
            snapshot.for_training(typed, snapshot.method)[1] if needs_reference else {},
            snapshot.id,
        )

    def _list_settings(self, change: object = None) -> None:
        self.settings.list(registry.find(self.tagger.value, registry.TAGGERS))


def _source(name: str, placeholder: str) -> widgets.Combobox:
    return widgets.Combobox(
        options=datasets.NAMES, description=name, placeholder=placeholder, **ALIGNED
    )


def _first_tagger() -> str:
    try:
        registry.find(registry.DEFAULT_TAGGER, registry.TAGGERS)
    except MissingExtraError:
        return "crf"
    return registry.DEFAULT_TAGGER


class TrialBox(widgets.VBox):
    def __init__(self) -> None:
        self._models: dict[str, Tagger] = {}
        self._main: str | None = None
        self.text = widgets.Textarea(placeholder="Type a sentence", rows=2, layout={"width": "98%"})
        self.view, status = SpanView(), Status()
        self._draw = status.guard(self._tag)
        self.text.observe(self._draw, "value")
        parts = [Html(tag("h4", "Try it")), self.text, status, self.view]
        super().__init__(parts, layout={"display": "none"})

    def offer(self, models: dict[str, Tagger], main: str | None) -> None:
        """Tag with these models; the one named `main` tints the text."""
        self._models, self._main = models, main
        self.view.labels = tuple(sorted({label for m in models.values() for label in m.labels_}))
        reveal(self, models)
        self._draw()

    def _tag(self, change: object = None) -> None:
        text = self.text.value
        rows = [
            Row(name, model.tag(text), main=name == self._main, empty="found nothing")
            for name, model in self._models.items()
        ]
        self.view.show(*([Passage(text, rows)] if text.strip() else []))
