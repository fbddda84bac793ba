"""A job's instructions, labels and examples, and how to use the page."""

import re

from ipywidgets import Layout, VBox

from crowdlab.collect.plan import Mode
from crowdlab.collect.schema import Schema
from crowdlab.ui.collect.parts import chip
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import tag
from crowdlab.ui.spans import Passage, Row, SpanView

_MARKING = {
    "Select": "Drag over words, or double-click one. Hold Alt to take exact characters.",
    "Label": "Click a label, or press its number.",
    "Move the end": "Extend and Shrink, or + and −, move it by a character.",
    "Words apart": "Hold Ctrl or ⌘ while you select each further part.",
    "Change a mark": "Click it, then move its end or choose another label. Delete removes it.",
}
_LINKING = {
    "Link": "Click a marked span, then each span that belongs with it.",
    "Unlink": "Click the pair again, or Remove in the list.",
    "Let go": "Click the chosen span again, or press Esc.",
}


class Instructions(VBox):
    """A panel that scrolls by itself, so that the task stays in sight."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._examples, self._gestures = SpanView(labels=schema.labels), Html()
        paragraphs = re.split(r"\n\s*\n", schema.instructions.strip())
        labels = (
            tag("tr", tag("td", chip(schema, label)), tag("td", meaning, dir="auto"))
            for label, meaning in schema.labels.items()
        )
        text = Html(
            (tag("p", words, dir="auto", style="white-space: pre-line") for words in paragraphs),
            tag("table", labels),
            tag("h4", "Examples") if schema.examples else None,
        )
        panel = Layout(
            flex="2 1 360px",
            min_width="0",
            max_height="calc(100vh - 90px)",
            overflow="auto",
            padding="0 4px 0 18px",
            margin="8px 0",
            border_left="1px solid #8884",
        )
        super().__init__([text, self._examples, self._gestures], layout=panel)

    @property
    def visible(self) -> bool:
        return self.layout.display != "none"

    def toggle(self) -> None:
        self.layout.display = "none" if self.visible else None

    def explain(self, mode: Mode) -> None:
        """Show the examples and gestures of this kind of task."""
        linking = mode == Mode.LINK
        passages = (
            Passage(text, [Row("", answer.spans, answer.links * linking, main=True)], caption=note)
            for text, answer, note in self._schema.examples
        )
        self._examples.show(*passages)
        gestures = (_LINKING if linking else _MARKING).items()
        rows = (tag("tr", tag("th", name), tag("td", how)) for name, how in gestures)
        self._gestures.show(tag("h4", "Mouse and keys"), tag("table", rows))
