"""The training notebook's one widget: a form, runs side by side, and a box to try them in."""

import time
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import ipywidgets as widgets

from crowdlab.core.errors import InputError
from crowdlab.taggers.base import Tagger
from crowdlab.taggers.job import TrainingJob
from crowdlab.ui.kit.controls import push, reveal, row
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.status import Status
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import Table
from crowdlab.ui.training import summary
from crowdlab.ui.training.charts import learning_curves
from crowdlab.ui.training.form import PlanForm
from crowdlab.ui.training.trial import TrialBox
from crowdlab.workspace import Workspace

_SECONDS_BETWEEN_NOTES, _SECONDS_BETWEEN_CHARTS = 0.3, 1.5
_benches: "WeakValueDictionary[Path, TrainingBench]" = WeakValueDictionary()


class TrainingBench(widgets.VBox):
    """`jobs` has every run by name, and `model` is the tagger of the run selected in the table."""

    def __init__(self, work: Workspace) -> None:
        self.jobs: dict[str, TrainingJob] = {}
        self._folder = Path(work.folder) / "taggers"
        self._noted = self._charted = 0.0
        self._charted_steps = 0
        # Running the cell again hides the old bench, and its Stop button with it.
        if earlier := _benches.get(self._folder):
            earlier.stop()
        _benches[self._folder] = self
        self.status, self._curves, self._workers = Status(), Html(), Html()
        self.form, self.trial = PlanForm(work, self.status), TrialBox()
        self._start = push("Start", self.status.guard(self.start), primary=True)
        self._stop = push("Stop", self.stop)
        self._stop.disabled = True
        self.runs = Table(summary.runs_frame({}), summary.RUN_CELLS, selectable=True)
        reveal(self.runs, False)
        self.runs.observe(self._show_selected, "selected")
        buttons = row(self._start, self._stop)
        super().__init__(
            [self.form, buttons, self.status, self.runs, self._curves, self.trial, self._workers]
        )
        self.add_class("cl-panel")

    @property
    def model(self) -> Tagger | None:
        job = self.jobs.get(self.runs.selected)
        return job.model if job else None

    def start(self) -> TrainingJob:
        """Train what the form says, in the background."""
        if any(job.running for job in self.jobs.values()):
            raise InputError("A run is still going. Stop it, or wait for it to finish.")
        job = TrainingJob(self.form.plan(), self._folder, self._follow)
        self.jobs = {**self.jobs, f"#{len(self.jobs) + 1} {job.plan.tagger}": job}
        reveal(self.runs, True)
        self._noted = self._charted = 0.0
        self._charted_steps = -1
        self._follow(job)
        job.start()
        return job

    def stop(self) -> None:
        for job in self.jobs.values():
            job.stop()

    def train(
        self, tagger: str | None = None, consensus: str | None = None, **settings: Any
    ) -> Any:
        """Fill in the form, start, and wait for the tagger. Errors are raised, as a cell needs."""
        self.form.fill(tagger, consensus, settings)
        return self.start().wait()

    def _follow(self, job: TrainingJob) -> None:
        name, now, ended = next(reversed(self.jobs)), time.monotonic(), not job.running
        if ended or (
            now - self._charted > _SECONDS_BETWEEN_CHARTS and len(job.steps) != self._charted_steps
        ):
            self._draw_runs()
            self._charted, self._charted_steps = time.monotonic(), len(job.steps)
        if ended and job.model:
            self.runs.selected = name
        if job.state != "training" or now - self._noted > _SECONDS_BETWEEN_NOTES:
            self._noted = now
            self.status.show(summary.progress_note(name, job))
        self._start.disabled, self._stop.disabled = not ended, ended

    def _draw_runs(self) -> None:
        self.runs.update(summary.runs_frame(self.jobs), summary.RUN_CELLS)
        curves = {name: job.steps for name, job in self.jobs.items() if job.steps}
        self._curves.show(chart_markup(learning_curves(curves)) if curves else None)

    def _show_selected(self, change: object) -> None:
        name = self.runs.selected
        self.trial.offer({each: job.model for each, job in self.jobs.items() if job.model}, name)
        self._workers.show(summary.workers_section(self.jobs[name]) if name else None)
        if name:
            self.status.show(summary.progress_note(name, self.jobs[name]))
