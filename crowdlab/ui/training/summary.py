"""Training jobs in words and tables."""

from operator import itemgetter

import pandas as pd
from markupsafe import Markup

from crowdlab.metrics import intervals
from crowdlab.taggers.job import TrainingJob
from crowdlab.training.epochs import best_epoch
from crowdlab.ui.kit.markup import join, muted, note, tag
from crowdlab.ui.kit.status import explain
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import UNDEFINED, Cells, interval, percent
from crowdlab.ui.training.charts import worker_chart

MOST_WORKERS = 50

RUN_CELLS: Cells = {
    **{
        name: itemgetter(name)
        for name in ("data", "learned from", "settings", "state", "epoch kept")
    },
    "validation F1": lambda row: percent(row["validation F1"]),
    "test F1": lambda row: interval(row["test F1"], row["low"], row["high"]),
    "seconds": lambda row: f"{row['seconds']:,.0f}",
}


def runs_frame(jobs: dict[str, TrainingJob]) -> pd.DataFrame:
    columns = [*RUN_CELLS, "low", "high"]
    return pd.DataFrame(map(_row, jobs.values()), pd.Index(list(jobs), name="run"), columns)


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
    return join(line, (note(warning, kind="warning") for warning in job.warnings))


def workers_section(job: TrainingJob) -> Markup | None:
    if job.workers is None:
        return None
    vectors = getattr(job.model, "worker_vectors_")  # noqa: B009  only some taggers have them
    table = job.workers.table.reindex(vectors.index)
    shown = table.nlargest(MOST_WORKERS, "units").sort_values("f1", ascending=False)
    which = f"The {len(shown)} busiest workers" if len(shown) < len(table) else "Workers"
    meaning = " A high O means a worker who marks too little." * ("O" in vectors)
    return join(
        tag("h4", "What the tagger learned about each worker"),
        muted(f"{which}, best first. {job.workers.against}{meaning}"),
        chart_markup(worker_chart(vectors, shown)),
    )


def _row(job: TrainingJob) -> list[object]:
    plan, steps, missing = job.plan, list(job.steps), float("nan")
    kept = best_epoch(steps, plan.validation is not None)
    f1 = steps[kept - 1].validation_f1 if kept else None
    test, low, high = intervals(job.scores).loc["f1"] if job.scores else [missing] * 3
    return [
        job.data,
        (plan.consensus or "judgments") + " and reviews" * bool(plan.known),
        ", ".join(f"{name}={value}" for name, value in plan.settings.items()) or "defaults",
        job.state,
        f"{kept} of {len(steps)}" if kept else UNDEFINED,
        missing if f1 is None else f1,
        test,
        job.seconds,
        low,
        high,
    ]
