"""The training notebook's one widget: a form, runs side by side, and a box to try them in."""

import time
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from markupsafe import Markup

from crowdlab.core.errors import InputError
from crowdlab.taggers.base import Tagger
from crowdlab.taggers.job import TrainingJob, saved_runs
from crowdlab.ui.charts import learning_curves, worker_chart
from crowdlab.ui.kit.controls import push, reveal, row
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import join, muted, note, tag
from crowdlab.ui.kit.status import explain
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import Cells, Table, columns, interval, percent, title
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.training_forms import PlanForm, TrialBox
from crowdlab.workspace import Workspace

_SECONDS_BETWEEN_REPORTS = 1
_MOST_WORKERS = 50
_benches: "WeakValueDictionary[Path, TrainingBench]" = WeakValueDictionary()


class TrainingBench(Panel):
    """`jobs` has the runs that were started here, by name. The table also lists the project's
    earlier taggers, and `model` is the one that is selected in it."""

    after_decisions = "at once"

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.jobs: dict[str, TrainingJob] = {}
        self._folder = Path(work.folder) / "taggers"
        self._earlier: dict[str, tuple[Path, dict[str, Any]]] = {}
        self._loaded: dict[str, Tagger] = {}
        self._listed_for: str | None = None
        self._reported, self._drawn_epochs = 0.0, 0
        # Running the cell again hides the old bench, and its Stop button with it.
        if earlier := _benches.get(self._folder):
            earlier.stop()
        _benches[self._folder] = self
        self._curves, self._workers = Html(), Html()
        self.form, self.trial = PlanForm(self.status), TrialBox()
        self._start = push("Start", self.guard(self.start), primary=True)
        self._stop = push("Stop", self.stop)
        self._stop.disabled = True
        self.runs = Table(on_select=self.status.guard(self._show_selected, clear=False))
        buttons = row(self._start, self._stop)
        results = (self.runs, self._curves, self.trial, self._workers)
        self.assemble(self.form, buttons, self.status, *results, tolerant=True)

    def reset(self) -> None:
        self.form.data.value = self.form.validation.value = ""

    def refresh(self) -> None:
        """Each run reads the project when it starts, and keeps what it was trained on."""
        if self._listed_for != self.snapshot.id:
            self._listed_for = self.snapshot.id
            self.jobs = {name: job for name, job in self.jobs.items() if job.running}
            saved = saved_runs(self._folder, self.snapshot.id).items()
            self._earlier = {f"#{n} {run[1]['tagger']}": run for n, run in enumerate(saved, 1)}
            self._loaded, self.runs.selected = {}, None
            self._draw_runs()

    @property
    def model(self) -> Tagger | None:
        name = self.runs.selected
        if name in self._earlier and name not in self._loaded:
            self._loaded[name] = Tagger.load(self._earlier[name][0])
        return self.jobs[name].model if name in self.jobs else self._loaded.get(name)

    @property
    def selection(self) -> pd.DataFrame:
        """The selected run, or all of them while none is selected."""
        runs = self.runs.frame
        return runs if self.runs.selected is None else runs.loc[[self.runs.selected]]

    def start(self) -> TrainingJob:
        """Train what the form says, in the background."""
        if any(job.running for job in self.jobs.values()):
            raise InputError("A run is still going. Stop it, or wait for it to finish.")
        with self.work.lock, self.status.working("Preparing the data"):
            self.update()
            plan = self.form.plan(self.snapshot)
        job = TrainingJob(plan, self._folder, self._report)
        self.jobs = {**self.jobs, f"#{len(self.runs.frame) + 1} {job.plan.tagger}": job}
        self._report(job)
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

    def _report(self, job: TrainingJob) -> None:
        name, now = next(reversed(self.jobs)), time.monotonic()
        if job.state == "training" and now - self._reported < _SECONDS_BETWEEN_REPORTS:
            return
        if job.state != "training" or len(job.steps) != self._drawn_epochs:
            self._draw_runs()
        self._reported, self._drawn_epochs = time.monotonic(), len(job.steps)
        if not job.running and job.model:
            self.runs.selected = name
        self.status.show(progress_note(name, job))
        self._start.disabled, self._stop.disabled = job.running, not job.running

    def _draw_runs(self) -> None:
        summaries = {name: summary for name, (_, summary) in self._earlier.items()}
        summaries |= {name: job.summary() for name, job in self.jobs.items()}
        self.runs.update(runs_frame(summaries), RUN_CELLS)
        reveal(self.runs, summaries)
        curves = {name: job.steps for name, job in self.jobs.items() if job.steps}
        self._curves.show(chart_markup(learning_curves(curves)) if curves else None)

    def _show_selected(self, name: str) -> None:
        if name in self._earlier and self.model:
            self.status.say(f"{name} is saved in {self._earlier[name][0]}.")
        trained = {each: job.model for each, job in self.jobs.items() if job.model}
        self.trial.offer(self._loaded | trained, name)
        self._workers.show(workers_section(self.jobs[name]) if name in self.jobs else None)
        if name in self.jobs:
            self.status.show(progress_note(name, self.jobs[name]))


_WORDS = ("data", "learned_from", "settings", "state", "epoch_kept", "scored_against")
_FIGURES = ("validation_f1", "test_f1", "low", "high", "seconds")
RUN_CELLS: Cells = {
    **columns("data", "learned from", "settings", "state"),
    **columns("validation F1", shown_as=percent),
    "test F1": lambda row: interval(row["test F1"], row["low"], row["high"]),
    **columns("scored against"),
}


def runs_frame(summaries: dict[str, dict[str, Any]]) -> pd.DataFrame:
    runs = pd.Index(list(summaries), name="run")
    frame = pd.DataFrame(summaries.values(), runs, [*_WORDS, *_FIGURES])
    return frame.astype(dict.fromkeys(_FIGURES, float)).rename(columns=title)


def progress_note(name: str, job: TrainingJob) -> Markup:
    """Where a job stands, with its warnings."""
    step = job.step
    if job.error:
        line = note(explain(job.error), kind="error")
    elif job.state == "training" and step:
        loss = "" if step.loss is None else f", loss {step.loss:.3f}"
        bar = tag("progress", value=step.epoch, max=step.epochs)
        line = note(bar, f" {name}: epoch {step.epoch:.1f} of at most {step.epochs}{loss}")
    elif job.running:
        line = note(tag("progress"), f" {name}: {job.state}…")
    else:
        saved = f"The model is saved in {job.path}." if job.path else "It has no model."
        again = " Start again with the same choices to go on." * (job.state == "stopped")
        line = note(f"{name} {job.state}. {saved}{again}", kind="good")
    return join(line, (note(worded(warning), kind="warning") for warning in job.warnings))


def workers_section(job: TrainingJob) -> Markup | None:
    if job.workers is None:
        return None
    vectors = getattr(job.model, "worker_vectors_")  # noqa: B009  only some taggers have them
    table = job.workers.table.reindex(vectors.index)
    shown = table.nlargest(_MOST_WORKERS, "units").sort_values("f1", ascending=False)
    which = f"The {len(shown)} busiest workers" if len(shown) < len(table) else "Workers"
    meaning = " A high O means a worker who marks too little." * ("O" in vectors)
    return join(
        tag("h4", "What the tagger learned about each worker"),
        muted(f"{which}, best first. {job.workers.against}{meaning}"),
        chart_markup(worker_chart(vectors, shown)),
    )
