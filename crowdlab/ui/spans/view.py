"""The span view as a widget: it checks each gesture and reports it in code points."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from markupsafe import Markup

from crowdlab.core.text import Utf16, merge, tokenize
from crowdlab.ui.kit.markup import STYLE, tag
from crowdlab.ui.spans import selection as gestures
from crowdlab.ui.spans.content import Passage, for_browser, in_words, to_units

_HERE = Path(__file__).parent
DRAW_SCRIPT = (_HERE / "draw.js").read_text("utf-8")
SPAN_STYLE = STYLE + (_HERE / "spans.css").read_text("utf-8")


class SpanView(anywidget.AnyWidget):
    """Shows passages. Give the same `labels` everywhere, and each keeps its colour.

    With `selectable`, the first passage's text can be selected, and `selection` holds the ranges.
    `menu` lists the labels on offer above the text, on the keys 1 to 9 and 0. `keys` are further
    keys to report, as the browser names them ("a", "Enter"). With `seen_only`, a key or label is
    dropped if it was pressed before the present text was on the screen. `on_label` and `on_key`
    are called with these, and `on_span` with the positions of a clicked span's passage, row and
    span.
    """

    _esm = DRAW_SCRIPT + "".join(
        (_HERE / name).read_text("utf-8") for name in ("gestures.js", "widget.js")
    )
    _css = SPAN_STYLE

    selection = traitlets.Tuple()
    # The browser can overwrite a synced trait, so Python only ever writes these.
    _page = traitlets.Dict().tag(sync=True)
    _selected: Any = traitlets.List().tag(sync=True)

    def __init__(
        self,
        *passages: Passage,
        labels: Iterable[str] = (),
        selectable: bool = False,
        menu: Iterable[str] = (),
        keys: Iterable[str] = (),
        seen_only: bool = False,
        on_span: Callable[[int, int, int], object] | None = None,
        on_label: Callable[[str], object] = lambda label: None,
        on_key: Callable[[str], object] = lambda key: None,
    ) -> None:
        super().__init__()
        self.labels, self.menu, self.hotkeys = tuple(labels), tuple(menu), tuple(keys)
        self.selectable, self._seen_only = selectable, seen_only
        self._serial = 0
        self.passages: tuple[Passage, ...] = ()
        self._span_clicked, self._label_chosen, self._key_pressed = on_span, on_label, on_key
        self.on_msg(self._receive)
        self.show(*passages)

    def show(self, *passages: Passage) -> None:
        """Replace what is shown, and clear the selection."""
        # Redrawing the same text must not void a gesture that is on its way.
        old, new = (
            [(p.title, p.caption, p.text, p.outlined) for p in each]
            for each in (self.passages, passages)
        )
        self._serial += old != new
        self.passages = passages
        with self.hold_sync():
            self.selection = ()
            self._page = for_browser(passages, [*self.labels, *self.menu]) | {
                "serial": self._serial,
                "selectable": self.selectable,
                "menu": self.menu,
                "keys": self.hotkeys,
                "clickable": bool(self._span_clicked),
            }

    def focus(self) -> None:
        """Take the keyboard, as after a click on a button beside the view."""
        self.send({"type": "focus"})

    def to_html(self) -> Markup:
        """For a page without a kernel. DRAW_SCRIPT draws it over its plain words."""
        page = json.dumps(for_browser(self.passages, self.labels), ensure_ascii=False)
        return tag("div", map(in_words, self.passages), class_="cl cl-spans", data_page=page)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/html": str(self.to_html())}, metadata

    @traitlets.observe("selection")
    def _draw_selection(self, change: object) -> None:
        ranges = self.selection
        self._selected = to_units(ranges, Utf16(self.passages[0].text)) if ranges else []

    def _receive(self, widget: object, message: Any, buffers: object) -> None:
        """Act on a gesture. One that is malformed, or meant for another text, is dropped."""
        match message:
            case {"serial": serial} if self._seen_only and serial != self._serial:
                pass
            case {"type": "key", "key": str(key)} if key in self.hotkeys:
                self._key_pressed(key)
            case {"type": "label", "label": str(label)} if label in self.menu:
                self._label_chosen(label)
            case {"type": "span", "serial": self._serial, "at": [int(p), int(r), int(s)]}:
                rows = self.passages[p].rows if 0 <= p < len(self.passages) else ()
                if self._span_clicked and 0 <= r < len(rows) and 0 <= s < len(rows[r].spans):
                    self._span_clicked(p, r, s)
            case {"serial": self._serial} if self.selectable and self.passages:
                self.selection = self._select(self.passages[0], message)

    def _select(self, passage: Passage, gesture: dict[str, Any]) -> gestures.Selection:
        text = passage.text
        tokens: np.ndarray = tokenize(text) if passage.tokens is None else passage.tokens
        match gesture:
            case {"type": "drag", "range": [int(start), int(end)]} if 0 <= start < end:
                start, end = (min(Utf16(text).to_points(edge), len(text)) for edge in (start, end))
                if not gesture.get("exact"):
                    start, end = gestures.snap(text, tokens, start, end)
                kept = self.selection if gesture.get("add") else ()
                return merge(text, [*kept, (start, end)])
            case {"type": "word", "step": int(step)}:
                return gestures.neighbour(self.selection, tokens, step)
            case {"type": "end-by-word", "step": int(step)}:
                return gestures.move_end(self.selection, tokens, step)
            case {"type": "end-by-character", "step": int(step)}:
                return gestures.move_end(self.selection, gestures.characters(text), step)
            case {"type": "clear"}:
                return ()
        return self.selection
