"""The workbench's charts, as Altair objects. Users' names are only ever data, never fields.

A chart that can be clicked has a `description` column in its data, which is also its tooltip."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import altair as alt
import pandas as pd

from crowdlab.core.errors import counted
from crowdlab.training.data import Step
from crowdlab.ui.kit.markup import ACCENT, WARNING, label_colours
from crowdlab.ui.kit.svg import WHOLE_NUMBERS

SCARCE = "too little data"  # the one flag that says nothing against a worker
_CELL = 24  # pixels
_SHARE_AXIS = alt.Axis(format="%", tickCount=5)
# Half-transparent, so that the page's own text colour reads on it in either theme.
_LOW_TO_HIGH = ["rgba(232,110,42,0.8)", "rgba(150,150,150,0.12)", "rgba(59,130,214,0.6)"]


def heat_map(cells: pd.DataFrame, title: str, subtitle: str) -> alt.LayerChart:
    """`cells` has a `row`, a `column` and a `value` from 0 to 1, in the order to show them."""
    cells = cells.assign(figure=[_figure(value) for value in cells["value"]])
    grid = alt.Chart().encode(
        x=alt.X("column:N", sort=None, title=None, axis=_names(labelAngle=-50)),
        y=alt.Y("row:N", sort=None, title=None, axis=_names()),
    )
    colour = alt.Color("value:Q", legend=None).scale(
        domain=[0, 0.6, 1], range=_LOW_TO_HIGH, interpolate="rgb", clamp=True
    )
    patches = grid.mark_rect(invalid=None).encode(color=colour, description="description:N")
    figures = grid.mark_text(fontSize=10, aria=False).encode(text="figure:N")
    return alt.layer(patches, figures, data=cells).properties(
        width=alt.Step(_CELL), height=alt.Step(_CELL - 2), title=_title(title, subtitle)
    )


def confusion_vectors(workers: pd.DataFrame, tags: list[str]) -> alt.LayerChart:
    """From a model's `workers_`: each worker's chance of giving each tag where it is true."""
    vectors = workers.sort_values("accuracy")[tags].rename_axis(index="worker", columns="tag")
    cells = vectors.stack().rename("value").reset_index().dropna()
    cells["description"] = [
        f"{worker} gives {tag} in {value:.0%} of the places where it is right"
        for worker, tag, value in cells.itertuples(index=False)
    ]
    subtitle = "How often each worker gives a tag where it is right (%), least accurate first"
    return heat_map(_lying_flat(cells, "tag"), "Accuracy on each tag", subtitle)


def label_scores(by_label: pd.DataFrame) -> alt.LayerChart:
    """From `WorkerAnalysis.by_label`, for methods that have no confusion vectors."""
    cells = by_label.rename(columns={"f1": "value"})
    cells["description"] = [
        f"{each.worker} has an F1 of {each.value:.0%} on {each.label}"
        for each in cells.itertuples()
    ]
    return heat_map(_lying_flat(cells, "label"), "F1 by label", "For each worker (%)")


def pair_agreement(
    pairs: pd.DataFrame, measure: str, name: str, workers: list[str]
) -> alt.LayerChart:
    """From `Agreement.by_pair`, for these workers. Pairs that share no unit stay blank."""
    pairs = pairs[pairs["first"].isin(workers) & pairs["second"].isin(workers)]
    pairs = pairs.assign(
        value=pairs[measure],
        description=[
            f"{each.first} and {each.second}; {each.units:,} shared units; {each.reason}".strip(
                "; "
            )
            for each in pairs.itertuples()
        ],
    )
    both_ways = [{"first": "row", "second": "column"}, {"first": "column", "second": "row"}]
    cells = pd.concat([pairs.rename(columns=names) for names in both_ways], ignore_index=True)
    subtitle = "In hundredths. Blank: no unit in common. –: undefined."
    chart = heat_map(cells, f"{name} of each pair of workers", subtitle)
    for layer in chart.layer:
        layer.encoding.x.scale = layer.encoding.y.scale = alt.Scale(domain=workers)
    return chart


def precision_recall(table: pd.DataFrame) -> alt.Chart:
    """From `WorkerAnalysis.table`. Flagged workers differ in shape as well as in colour."""
    points = table.dropna(subset=["precision", "recall"]).sort_values("units", ascending=False)
    points = points.reset_index()
    points["state"] = [
        {"": "not flagged", SCARCE: SCARCE}.get(f, "flagged") for f in points["flags"]
    ]
    points["description"] = [
        f"{each.worker}; precision {each.precision:.0%}, recall {each.recall:.0%}; "
        f"{counted(each.units, 'units')}; {each.flags}".strip("; ")
        for each in points.itertuples()
    ]
    states, share = ["not flagged", "flagged", SCARCE], alt.Scale(domain=[0, 1])
    legend = alt.Legend(title=None, orient="bottom", offset=6)
    return (
        alt.Chart(points[["worker", "precision", "recall", "units", "state", "description"]])
        .mark_point(filled=True, opacity=0.75)
        .encode(
            x=alt.X("recall:Q", scale=share, axis=_SHARE_AXIS),
            y=alt.Y("precision:Q", scale=share, axis=_SHARE_AXIS),
            size=alt.Size("units:Q", scale=alt.Scale(range=[30, 220]), legend=None),
            color=alt.Color("state:N", legend=legend).scale(
                domain=states, range=[ACCENT, WARNING, "gray"]
            ),
            shape=alt.Shape("state:N").scale(
                domain=states, range=["circle", "triangle-up", "cross"]
            ),
            description="description:N",
        )
        .properties(width=250, height=210)
        .properties(title=_title("Precision and recall", "Larger marks judged more units"))
    )


def score_intervals(board: pd.DataFrame) -> alt.LayerChart:
    """From `Comparison.scoreboard`: each method's F1 with its 95% interval."""
    base = alt.Chart().encode(y=alt.Y("method:N", sort=None, title=None, axis=_names()))
    axis = alt.X("low:Q", title="F1", axis=_SHARE_AXIS, scale=alt.Scale(zero=False, padding=10))
    return alt.layer(
        base.mark_rule(color=ACCENT, strokeWidth=2).encode(x=axis, x2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(x="f1:Q"),
        data=board.reset_index()[["method", "f1", "low", "high"]],
    ).properties(width=230, height=alt.Step(26))


def quality_curve(curve: pd.DataFrame) -> alt.LayerChart:
    """From `review.quality_curve`: F1 by the number of judgments that a unit gets."""
    count = alt.X("judgments:Q", title="Most judgments for each unit", axis=WHOLE_NUMBERS)
    base = alt.Chart().encode(x=count.scale(zero=False, nice=False, padding=20))
    share = alt.Y("low:Q", title="F1", axis=_SHARE_AXIS, scale=alt.Scale(zero=False))
    return alt.layer(
        base.mark_area(opacity=0.18, aria=False).encode(y=share, y2="high:Q"),
        base.mark_line(point=True).encode(y="f1:Q"),
        data=curve,
    ).properties(width=400, height=220)


def settling(steps: pd.DataFrame) -> alt.LayerChart:
    """The estimated `f1`, `low` and `high`, indexed by the number of checked units."""
    base = alt.Chart().encode(
        x=alt.X("units:Q", title="Checked units", axis=WHOLE_NUMBERS).scale(zero=False, nice=False)
    )
    share = alt.Y("low:Q", title="Estimated F1", axis=_SHARE_AXIS, scale=alt.Scale(domain=[0, 1]))
    return alt.layer(
        base.mark_area(opacity=0.18, aria=False).encode(y=share, y2="high:Q"),
        base.mark_line().encode(y="f1:Q"),
        data=steps.rename_axis("units").reset_index(),
    ).properties(width=260, height=90)


def _lying_flat(cells: pd.DataFrame, other: str) -> pd.DataFrame:
    """Workers across if they are many, and down if they are few: a page has more width."""
    down, across = sorted([other, "worker"], key=lambda name: cells[name].nunique())
    return cells.assign(row=cells[down], column=cells[across])


def _figure(value: float) -> str:
    return "–" if pd.isna(value) else str(round(100 * value))


def _names(**options: object) -> alt.Axis:
    return alt.Axis(domain=False, ticks=False, labelPadding=5, labelLimit=150, **options)


def _title(title: str, subtitle: str) -> alt.Title:
    return alt.Title(title, subtitle=subtitle, subtitleFontSize=11, frame="bounds")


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
                alt.X("epoch:Q", axis=WHOLE_NUMBERS),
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
        for score, title in [("recall", "Reference spans missed"), ("precision", "Own spans wrong")]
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
