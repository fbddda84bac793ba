"""How an annotator's work gets from their browser to the job without loss.

The browser writes each gesture into a journal under the ticket of the task on screen, keeps it in
local storage, and sends the whole of it until the server has taken it all. Replaying a journal
gives the same draft or answer in any kernel, and a ticket is stored once. So a reload, an outage
and a lost reply all have one cure, which is to send the journal again.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import traitlets

from crowdlab.ui.kit.markup import STYLE

Gesture = dict[str, Any]


class Outcome(NamedTuple):
    """How a ticket ended, after which the browser may forget its journal."""

    ticket: str = ""
    state: str = ""  # "saved" or "refused", and neither for a screen without a task
    reason: str = ""


class Journal(anywidget.AnyWidget):
    """The line that says whether work is saved. It records the gestures of the box that it is in.

    `owner` tells this annotator's journal from others in the same browser.
    """

    _esm = Path(__file__).with_name("journal.js").read_text("utf-8")
    _css = STYLE
    _reply = traitlets.Dict().tag(sync=True)

    def __init__(self, owner: str, take: Callable[[str, list[Gesture]], object]) -> None:
        super().__init__()
        self._owner, self._take, self._replies = owner, take, 0
        self.on_msg(self._receive)

    def reply(self, ticket: str, task: bool, applied: int, outcome: Outcome, problem: str) -> None:
        """Say what is on screen, how many of its gestures are applied, and what stops more."""
        self._replies += 1  # so that the browser hears even a reply that is like the last
        self._reply = {
            "number": self._replies,
            "owner": self._owner,
            "ticket": ticket,
            "task": task,
            "applied": applied,
            "outcome": outcome._asdict(),
            "problem": problem,
        }

    def _receive(self, widget: object, message: Any, buffers: object) -> None:
        match message:
            case {"ticket": str(ticket), "gestures": list(gestures)}:
                self._take(ticket, gestures)
