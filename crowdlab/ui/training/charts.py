"""Learning curves, worker vectors, and F1 against the share of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import altair as alt
import pandas as pd

from crowdlab.training.data import Step
from crowdlab.ui.kit.palette import label_colours

_CURVES = {
    "loss": ("Training loss", "~g"),
    "validation_loss": ("Validation loss", "~g"),
    "validation_f1": ("Validation F1", ".0%"),
}


def learning_curves(runs: Mapping[str, Sequence[Step]]) -> Any:
    """Each measure by epoch, with a line for each run."""
    frame = pd.DataFrame({"run": run, **asdict(s)} for run, steps in runs.items() for s in steps)
    colours = label_colours(runs)
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.hconcat(
        *(
            alt.Chart(frame[["run", "epoch", measure]].dropna(), title=title, width=220, height=170)
            .mark_line(point={"size": 14})
            .encode(
                alt.X("epoch:Q").axis(tickMinStep=1, format="d"),
                alt.Y(f"{measure}:Q", title=None).scale(zero=False).axis(format=style),
                alt.Color("run:N", scale=scale),
            )
            for measure, (title, style) in _CURVES.items()
            if frame[measure].notna().any()
        )
    )


def worker_chart(vectors: pd.DataFrame, measured: pd.DataFrame) -> Any:
    """Each worker's vector beside their error rates, in the order of `measured`."""
    order = list(measured.index)
    cells = vectors.loc[order].reset_index().melt("worker", var_name="entry")
    reach = float(cells["value"].abs().max()) or 1
    heat = (
        alt.Chart(cells, title="Learned vector", width=alt.Step(26), height=alt.Step(17))
        .mark_rect()
        .encode(
            alt.X("entry:N", title=None, sort=list(vectors.columns)).axis(labelAngle=-45),
            alt.Y("worker:N", title=None, sort=order),
            alt.Color("value:Q", title=None)
            .scale(scheme="blueorange", domain=[-reach, reach])
            .legend(orient="left"),
        )
    )
    errors = (1 - measured[["recall", "precision"]]).reset_index()
    bars = (
        alt.Chart(
            errors.rename(columns={score: "share"}), title=title, width=170, height=alt.Step(17)
        )
        .mark_bar()
        .encode(
            alt.X("share:Q", title=None).scale(domain=[0, 1]).axis(format="%"),
            alt.Y("worker:N", sort=order, axis=None),
        )
        for score, title in [("recall", "Right spans missed"), ("precision", "Own spans wrong")]
    )
    return alt.hconcat(heat, *bars)


def share_chart(results: pd.DataFrame) -> Any:
    """Figure 4, from the results of `reproduction.figure_runs`."""
    return (
        alt.Chart(results[["row", "share", "f1"]], width=420, height=260)
        .mark_line(point=True)
        .encode(
            alt.X("share:Q", title="Share of the training documents")
            .scale(type="log", nice=False, padding=15)
            .axis(format=".0%", values=sorted(set(results["share"]))),
            alt.Y("f1:Q", title="F1").scale(zero=False),
            alt.Color("row:N", title=None),
            alt.StrokeDash("row:N", title=None),
        )
    )
