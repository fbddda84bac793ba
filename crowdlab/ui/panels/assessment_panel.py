"""Name the project's experts, costs and margin, and see who could take over from whom."""

import ipywidgets as widgets
import pandas as pd

from crowdlab.ui import assessment_view
from crowdlab.ui.kit.controls import row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import note
from crowdlab.ui.panels.forms import as_typed
from crowdlab.ui.panels.panel import Panel
from crowdlab.workspace import Workspace

_BOXES = {
    "groups": ("Groups", "experts=dr-*, models=gpt*", "340px"),
    "costs": ("Cost of a text", "experts=1.50, gpt*=0.02", "320px"),
    "margin": ("Margin", "0.2", "130px"),
}


class AssessmentPanel(Panel):
    """It shows the report's section."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.boxes = {
            name: widgets.Text(placeholder=example, continuous_update=False, **sized(title, width))
            for name, (title, example, width) in _BOXES.items()
        }
        self.result = Html()
        self.on_change(self.choose, *self.boxes.values())
        self.assemble(row(*self.boxes.values()), self.status, self.result, tolerant=True)

    @property
    def selection(self) -> pd.DataFrame:
        """Each candidate's figures."""
        return self.snapshot.assessment().table if self.snapshot.is_assessed else pd.DataFrame()

    def refresh(self) -> None:
        now = self.snapshot
        chosen = now.options | {"margin": now.project.margin}
        for name, box in self.boxes.items():
            box.value = "" if chosen.get(name) is None else as_typed(chosen[name])
        self.result.show()
        with self.status.working("Comparing everyone with the experts"):
            shown = assessment_view.assessment(now.assessment()) if now.is_assessed else None
        self.result.show(shown or note("Name the experts under Groups, and press Enter."))

    def choose(self) -> None:
        with self.status.working("Reading"):
            self.work.set_team(**{name: box.value.strip() for name, box in self.boxes.items()})
