"""Progress, notices and errors in the widget, where Jupyter would hide them in its log."""

import logging
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import anywidget
from markupsafe import Markup

from crowdlab.core.errors import CrowdlabError
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import note, tag
from crowdlab.ui.kit.wording import worded

_SECONDS_BETWEEN_UPDATES = 0.1


class Status(Html):
    """One line under a widget's controls. `error` is the last action's exception, if any."""

    def __init__(self) -> None:
        super().__init__()
        self.error: Exception | None = None
        self._warnings = BufferingHandler(capacity=sys.maxsize)
        self._warnings.setLevel(logging.WARNING)

    def say(self, *parts: object, kind: str = "good") -> None:
        """Show a message, or with no parts none, above the warnings of the present action."""
        messages = dict.fromkeys(record.getMessage() for record in self._warnings.buffer)
        warnings = (note(worded(message), kind="warning") for message in messages)
        self.show(note(*parts, kind=kind) if parts else None, warnings)

    def guard(self, action: Callable[..., object], clear: bool = True) -> Callable[..., None]:
        """Wrap a callback so that its error appears here. `clear` removes the last message.

        Only callbacks are guarded: an error in a cell's own work must still fail a headless run.
        """

        def guarded(*arguments: Any) -> None:
            if clear:
                self.error = None
                self._warnings.flush()
                self.say()
            try:
                action(*arguments)
            except Exception as error:
                self.error = error
                self.say(explain(error), kind="error")

        return guarded

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int], None]]:
        """Show a bar while the block runs, then any warnings. Yields `progress(done, total)`."""
        last = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_UPDATES:
                last = time.monotonic()
                self.say(tag("progress", value=done, max=max(total, 1)), f" {what}…", kind="plain")

        self.say(tag("progress"), f" {what}…", kind="plain")
        logging.getLogger("crowdlab").addHandler(self._warnings)
        try:
            yield progress
        finally:
            logging.getLogger("crowdlab").removeHandler(self._warnings)
            self.say(*[explain(self.error)] if self.error else [], kind="error")


class KernelNotice(anywidget.AnyWidget):
    """Says so when the kernel has died, and disables the widgets that follow it in their box."""

    _esm = (Path(__file__).parent / "kernel_notice.js").read_text("utf-8")


def explain(error: Exception) -> str | Markup:
    """An error in plain words; one that the user cannot cure comes with its traceback."""
    if isinstance(error, CrowdlabError):
        return worded(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'}: {error.strerror}."
    summary = f"crowdlab met an error that it did not expect ({type(error).__name__}: {error})."
    trace = "".join(traceback.format_exception(error))
    return tag("details", tag("summary", summary), tag("pre", trace))
