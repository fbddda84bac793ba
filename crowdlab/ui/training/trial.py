"""A box to type a sentence into, tagged by every trained run."""

import ipywidgets as widgets

from crowdlab.taggers.base import Tagger
from crowdlab.ui.kit.controls import reveal
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.spans import Passage, Row, SpanView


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
