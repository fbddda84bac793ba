"""The estimated quality, and how its interval has narrowed as the random sample grew."""

import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from crowdlab.ui import charts, sections
from crowdlab.ui.kit.markup import muted, tag
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.workspace import Snapshot

_HEAD_START = 0.4  # seconds, in which the next passage is drawn without a rival for the processor


class SampleGauge(Status):
    """An estimate takes several predictions, so it is made on a thread while the reviewer goes on.

    `steps` has F1 with its interval for each size of the sample that was measured here.
    """

    def __init__(self) -> None:
        super().__init__()
        self.steps: dict[int, tuple[float, float, float]] = {}
        self._shown: Snapshot | None = None
        self._requests = 0
        self._thread = ThreadPoolExecutor(1)

    def measure(self, snapshot: Snapshot) -> None:
        """Estimate for the project of this snapshot, with the decisions that it has by then."""
        if self._shown is None or self._shown.setup != snapshot.setup:
            self._shown = None
            self.show(muted("Estimating the quality…"))
        self._requests += 1
        show = self.guard(self._show, clear=False)
        self.measured = self._thread.submit(show, snapshot, self._requests)

    def _show(self, snapshot: Snapshot, request: int) -> None:
        if request == self._requests:
            time.sleep(_HEAD_START)
        if request != self._requests:
            return
        now, before = snapshot.changed(), self._shown
        if before and before.key == now.key:
            return
        found, size = now.estimate, len(now.outcome.sample)
        earlier = self.steps if before and before.setup == now.setup else {}
        self.steps = {units: step for units, step in earlier.items() if units < size}
        if found:
            self.steps[size] = found.f1
        steps = pd.DataFrame.from_dict(self.steps, "index", columns=["f1", "low", "high"])
        chart = chart_markup(charts.settling(steps)) if len(steps) > 1 else None
        waiting = muted("The estimate appears here once the first three texts are confirmed.")
        figures = waiting if not found and size < 3 else sections.quality(now)
        self.show(
            tag("div", tag("div", figures, style="max-width: 480px"), chart, class_="cl-columns")
        )
        self._shown = now
