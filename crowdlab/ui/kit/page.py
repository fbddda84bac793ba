"""The notebook around the panels: where Run All ends, and tables that say when they are stale."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import anywidget
import pandas as pd
import traitlets
from markupsafe import Markup

from crowdlab.ui.kit.markup import note, tag

_KERNEL = uuid4().hex  # JupyterLab shows all open notebooks on one page


class BackToTop(anywidget.AnyWidget):
    """Scrolls to the notebook's start once, if it was drawn by Run All."""

    _esm = (Path(__file__).parent / "back_to_top.js").read_text("utf-8")
    done = traitlets.Bool(False).tag(sync=True)


def stamp_tables(shell: Any, state: Callable[[], str]) -> None:
    """From now on, each DataFrame that a cell shows carries the `state()` that it was made in."""

    def to_html(frame: pd.DataFrame) -> str | None:
        with pd.option_context("display.precision", 3, "display.max_colwidth", 120):
            if (html := frame._repr_html_()) is None:
                return None
        again = tag("button", "Run the cells again", data_commandlinker_command=_RUN_ALL)
        words = note("The project has changed since this table was made. ", again, kind="warning")
        return str(
            tag(
                "div",
                tag("div", words, class_="cl cl-outdated", style="display: none"),
                tag("div", Markup(html), style="overflow-x: auto"),
                class_="cl-frame mathjax_ignore tex2jax_ignore",  # or $…$ in a text is typeset
                data_kernel=_KERNEL,
                data_state=state(),
            )
        )

    shell.display_formatter.formatters["text/html"].for_type(pd.DataFrame, to_html)


def mark_tables_unless(state: str) -> Markup:
    """A style that marks this kernel's tables of any other state."""
    stale = f'.cl-frame[data-kernel="{_KERNEL}"]:not([data-state="{state}"])'
    rules = f"{stale} .cl-outdated {{ display: block !important }} {stale} table {{ opacity: 0.4 }}"
    return tag("style", Markup(rules))


_RUN_ALL = "notebook:run-all-cells"
