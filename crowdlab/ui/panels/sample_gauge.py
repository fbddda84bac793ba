"""The estimated quality, and how its interval has narrowed as the random sample grew."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from crowdlab.ui import charts, sections
from crowdlab.ui.kit.markup import muted, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.workspace import Snapshot


class SampleGauge(Status):
    """An estimate takes several predictions, so it is made on a thread while the reviewer goes on.

    `steps` has F1 with its interval for each size of the sample that was measured here.
    """

    def __init__(self) -> None:
        super().__init__()
        self.steps: dict[int, tuple[float, float, float]] = {}
        self._wanted: Snapshot | None = None
        self._thread = ThreadPoolExecutor(1)

    def measure(self, snapshot: Snapshot) -> None:
        if self._wanted is None or self._wanted.key != snapshot.key:
            if self._wanted is None or self._wanted.setup != snapshot.setup:
                self.steps = {}
                self.show(muted("Estimating the quality…"))
            self._wanted = snapshot
            self.measured = self._thread.submit(self.guard(self._show, clear=False), snapshot)

    def _show(self, snapshot: Snapshot) -> None:
        if snapshot is not self._wanted:
            return
        found, size = snapshot.estimate, len(snapshot.outcome.sample)
        if self._wanted.setup != snapshot.setup:
            return
        self.steps = {units: step for units, step in self.steps.items() if units < size}
        if found:
            self.steps[size] = found.f1
        steps = pd.DataFrame.from_dict(self.steps, "index", columns=["f1", "low", "high"])
        chart = chart_markup(charts.settling(steps)) if len(steps) > 1 else None
        self.show(tag("div", tag("div", sections.quality(snapshot)), chart, class_="cl-pair cl-gauge"))
