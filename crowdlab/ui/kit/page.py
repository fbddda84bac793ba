"""The notebook around the panels: where Run All ends, and how errors and DataFrames look."""

from pathlib import Path
from typing import Any

import anywidget
import pandas as pd
import traitlets
from IPython import get_ipython
from markupsafe import Markup

from crowdlab.core.errors import CrowdlabError
from crowdlab.ui.kit.markup import tag
from crowdlab.ui.kit.svg import enable_offline_charts
from crowdlab.ui.kit.wording import worded

_LONGEST_CELL = 400  # characters, so that a finding or a reason stays whole


class BackToTop(anywidget.AnyWidget):
    """Scrolls to the notebook's start once, if it was drawn by Run All."""

    _esm = (Path(__file__).parent / "back_to_top.js").read_text("utf-8")
    done = traitlets.Bool(False).tag(sync=True)


def set_up_notebook() -> None:
    """From now on, charts need no network, tables are easy to read, and errors are short."""
    enable_offline_charts()
    if shell := get_ipython():
        shorten_errors(shell)
        shell.display_formatter.formatters["text/html"].for_type(pd.DataFrame, frame_html)


def shorten_errors(shell: Any) -> None:
    """From now on, an error in the user's data or choices shows its message without a traceback."""

    def show(shell: Any, kind: type, error: Any, trace: Any, tb_offset: object = None) -> None:
        error._render_traceback_ = lambda: [worded(error)]
        shell.showtraceback((kind, error, trace))

    shell.set_custom_exc((CrowdlabError,), show)


def frame_html(frame: pd.DataFrame) -> str:
    """A DataFrame that is a cell's value."""
    with pd.option_context("display.precision", 3, "display.max_colwidth", _LONGEST_CELL):
        html = Markup(frame._repr_html_() or tag("pre", repr(frame)))
    empty = tag("p", tag("i", "This table has no rows.")) if frame.empty else None
    look = "cl-frame mathjax_ignore tex2jax_ignore"  # or $…$ in a text is typeset
    parts = _words_flush_left(frame), html, empty
    return str(tag("div", parts, class_=look, style="overflow-x: auto"))


def _words_flush_left(frame: pd.DataFrame) -> Markup:
    """Columns are counted from the right, since rows differ in how many cells their index takes."""
    kinds = enumerate(reversed(frame.dtypes.tolist()), 1)
    places = (place for place, kind in kinds if not pd.api.types.is_numeric_dtype(kind))
    cells = ", ".join(f":nth-last-child({place})" for place in places)
    return tag("style", f"@scope {{ :is(th, td):is({cells}) {{ text-align: left !important }} }}")
