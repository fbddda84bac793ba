"""The form that chooses the data, the tagger and its settings."""

from typing import Any

import ipywidgets as widgets

from crowdlab import datasets
from crowdlab.core import registry
from crowdlab.core.errors import MissingExtraError
from crowdlab.core.records import GOLD
from crowdlab.core.settings import Setting, settings_of
from crowdlab.taggers.job import Plan
from crowdlab.ui.kit.controls import row, tick
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import muted
from crowdlab.ui.kit.status import Status
from crowdlab.workspace import Workspace

_LOOK: dict[str, Any] = {"style": {"description_width": "110px"}, "layout": {"width": "380px"}}
_ANSWERS = [
    ("every judgment", ""),
    *((f"the {method} consensus", method) for method in registry.METHODS),
    ("the gold layer", GOLD),
]


class PlanForm(widgets.VBox):
    def __init__(self, work: Workspace, status: Status) -> None:
        self._work = work
        self.data = _source("Data", "this workspace's, or a path or dataset")
        self.validation = _source("Validation gold", "none: stop on held-out judgments")
        self.tagger = widgets.Dropdown(
            options=list(registry.TAGGERS), value=_first_tagger(), description="Tagger", **_LOOK
        )
        self.consensus = widgets.Dropdown(options=_ANSWERS, description="Learn from", **_LOOK)
        self.reviewed = tick("Learn the workspace's reviewed answers", True)
        self.test = tick("Set aside a fifth of the gold documents to score on", True)
        self.fields: dict[str, tuple[Setting, widgets.Text]] = {}
        self._settings = widgets.VBox()
        pairs = (
            [self.data, self.validation],
            [self.tagger, self.consensus],
            [self.reviewed, self.test],
        )
        super().__init__(
            [
                *(row(*pair) for pair in pairs),
                widgets.Accordion([self._settings], titles=["Settings"]),
            ]
        )
        self.tagger.observe(status.guard(self._list_settings), "value")
        self._list_settings()

    def fill(self, tagger: str | None, consensus: str | None, settings: dict[str, Any]) -> None:
        """Choose as a user would; None keeps the tagger."""
        kind = registry.find(tagger or self.tagger.value, registry.TAGGERS)
        values = kind(**settings).get_params()
        if consensus not in (None, GOLD):
            registry.find(str(consensus), registry.METHODS)
        self.tagger.value, self.consensus.value = kind.name, consensus or ""
        for name, (_, field) in self.fields.items():
            field.value = str(values[name])

    def plan(self) -> Plan:
        source = self.data.value.strip()
        typed = ((setting, field.value.strip()) for setting, field in self.fields.values())
        return Plan(
            source or self._work.corpus,
            self.tagger.value,
            self.consensus.value or None,
            {
                each.name: each.parse(text)
                for each, text in typed
                if text not in ("", str(each.default))
            },
            self._work.known if self.reviewed.value and not source else {},
            self.validation.value.strip() or None,
            self.test.value,
        )

    def _list_settings(self, change: object = None) -> None:
        """A setting that the user changed stays changed for the next tagger that has it."""
        changed = {n: f.value for n, (s, f) in self.fields.items() if f.value != str(s.default)}
        self.fields, self._settings.children = {}, ()
        for name, setting in settings_of(
            registry.find(self.tagger.value, registry.TAGGERS)
        ).items():
            value = changed.get(name, str(setting.default))
            self.fields[name] = setting, widgets.Text(value, description=name, **_LOOK)
        self._settings.children = [
            row(field, Html(muted(setting.about.help))) for setting, field in self.fields.values()
        ]


def _source(name: str, placeholder: str) -> widgets.Combobox:
    return widgets.Combobox(
        options=datasets.NAMES, description=name, placeholder=placeholder, **_LOOK
    )


def _first_tagger() -> str:
    try:
        registry.find(registry.DEFAULT_TAGGER, registry.TAGGERS)
    except MissingExtraError:
        return "crf"
    return registry.DEFAULT_TAGGER
