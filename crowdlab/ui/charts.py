"""The workbench's charts, as Altair objects. Users' names are only ever data, never fields.

A chart that can be clicked has an `action` in its data, and a `description` as its tooltip.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from crowdlab.core.colours import ACCENT, WARNING
from crowdlab.core.errors import counted
from crowdlab.neural.data import Step
from crowdlab.ui.kit.svg import WHOLE_NUMBERS
from crowdlab.ui.kit.table import SCORES, cell

SCARCE = "too little data"  # the one flag that says nothing against a worker
_CELL = 26  # pixels
_MOST_COLUMNS, _MOST_NAMES = 26, 14
_MOST_PAIRED, _MOST_SIDE_BY_SIDE = 25, 50  # workers: hundreds are unreadable, and slow each click
SHARE_AXIS = alt.Axis(format="%", tickCount=5)
# Half-transparent, so that the page's own text colour reads on it in either theme.
_LOW_TO_HIGH = ["rgba(232,110,42,0.8)", "rgba(150,150,150,0.12)", "rgba(59,130,214,0.6)"]


def heat_map(
    cells: pd.DataFrame, title: str, subtitle: list[str], order: list[str] | None = None
) -> alt.VConcatChart:
    """`cells` has a `row`, a `column`, a `value` from 0 to 1 and its `figure`. They come in the
    order to show them, unless `order` lists both axes. Too many columns continue below."""
    number = pd.factorize(cells["column"])[0]
    parts = 1 if order else number.max(initial=0) // _MOST_COLUMNS + 1
    cells = cells.assign(part=number // -(-(number.max(initial=0) + 1) // parts))
    scale = alt.Scale(domain=order or alt.Undefined)
    grid = alt.Chart().encode(
        x=alt.X("column:N", sort=None, title=None, scale=scale).axis(labelAngle=-50),
        y=alt.Y("row:N", sort=None, title=None, scale=scale),
    )
    colour = alt.Color("value:Q", legend=None).scale(
        domain=[0, 0.6, 1], range=_LOW_TO_HIGH, interpolate="rgb", clamp=True
    )
    patches = grid.mark_rect(invalid=None).encode(color=colour, description="description:N")
    figures = grid.mark_text(fontSize=10, aria=False).encode(text="figure:N")
    whole = alt.layer(patches, figures).properties(width=alt.Step(_CELL), height=alt.Step(22))
    pieces = (whole.transform_filter(alt.datum.part == part) for part in range(parts))
    return alt.vconcat(*pieces, data=cells, title=alt.Title(title, subtitle=subtitle))


def worker_shares(
    cells: pd.DataFrame, units: pd.Series, title: str, subtitle: str
) -> alt.VConcatChart:
    """`cells` has a `worker`, a `label` or tag, a `measure` and its `value`. Workers go across if
    they are many, and down if they are few: a page has more width."""
    workers, remark = _busiest(units, _MOST_SIDE_BY_SIDE, "judged")
    cells = cells[cells["worker"].isin(workers)]
    down, across = sorted(["label", "worker"], key=lambda name: cells[name].nunique())
    figures = ["–" if pd.isna(value) else str(round(100 * value)) for value in cells["value"]]
    cells = cells.assign(row=cells[down], column=cells[across], figure=figures)
    rows = list(cells.itertuples())
    cells["description"] = [
        f"{r.worker} has an {r.measure} of {r.figure}% on {r.label}" for r in rows
    ]
    cells["action"] = [f"tag:{json.dumps([each.worker, each.label])}" for each in rows]
    return heat_map(cells, title, [subtitle, *remark])


def pair_agreement(pairs: pd.DataFrame, measure: str, name: str) -> alt.VConcatChart:
    """From `Agreement.by_pair`. Pairs that share no unit stay blank."""
    shared = pairs.melt("units", ["first", "second"]).groupby("value")["units"].sum()
    workers, remark = _busiest(shared, _MOST_PAIRED, "share")
    pairs = pairs[pairs["first"].isin(workers) & pairs["second"].isin(workers)]
    names, counts = pair_names(pairs), pairs["units"].map("; {:,} shared texts; ".format)
    pairs = pairs.assign(
        value=pairs[measure],
        figure=pairs[measure].map(cell),
        action=names,
        description=(names + counts + pairs["reason"]).str.rstrip("; "),
    )
    both_ways = [{"first": "row", "second": "column"}, {"first": "column", "second": "row"}]
    cells = pd.concat([pairs.rename(columns=way) for way in both_ways], ignore_index=True)
    subtitle = ["Blank: no text in common. –: undefined.", *remark]
    return heat_map(cells, f"Agreement of each pair of workers, by {name}", subtitle, workers)


def pair_names(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["first"].astype(str) + " and " + pairs["second"].astype(str)).rename("pair")


def precision_recall(table: pd.DataFrame) -> alt.LayerChart:
    """From `WorkerAnalysis.table`."""
    points = table.dropna(subset=["precision", "recall"]).sort_values("units", ascending=False)
    points = points.reset_index()
    points["state"] = points["flags"].map({"": "not flagged", SCARCE: SCARCE}).fillna("flagged")
    points["description"] = [
        f"{each.worker}; precision {each.precision:.0%}, recall {each.recall:.0%}; "
        f"{counted(each.units, 'texts')}; {each.flags}".strip("; ")
        for each in points.itertuples()
    ]
    points["action"] = "worker:" + points["worker"]
    share = alt.Scale(domain=[0, 1])
    marks = judged_points(alt.Undefined, ["not flagged", "flagged", SCARCE]).encode(
        alt.X("recall:Q", title="recall", scale=share, axis=SHARE_AXIS),
        alt.Y("precision:Q", title="precision", scale=share, axis=SHARE_AXIS),
        alt.Size("units:Q", legend=None).scale(range=[30, 220]),
    )
    # The names stand in a column beside the plot, each on a line to its point, so none overlap.
    named = points.sort_values(
        ["state", "f1"], key=lambda c: c if c.name == "f1" else c != "flagged"
    )
    named = named[(named["state"] != SCARCE) | (len(points) <= _MOST_NAMES)].head(_MOST_NAMES)
    named = named.sort_values("precision")[["worker", "precision", "recall"]]
    names = alt.Chart(named.assign(edge=1.04, height=_spread_out(named["precision"])))
    lines = names.mark_rule(opacity=0.3, aria=False).encode(
        x="recall:Q", y="precision:Q", x2="edge:Q", y2="height:Q"
    )
    words = names.mark_text(align="left", dx=3, fontSize=11, limit=170, aria=False)
    subtitle = "Larger marks judged more texts."
    subtitle += " The flagged and the weakest are named." * (len(named) < len(points))
    shown = points[["precision", "recall", "units", "state", "description", "action"]]
    return alt.layer(
        lines, marks, words.encode(x="edge:Q", y="height:Q", text="worker:N"), data=shown
    ).properties(width=280, height=230, title=alt.Title("Precision and recall", subtitle=subtitle))


def trade_off(curve: pd.DataFrame, threshold: float) -> alt.HConcatChart:
    """From `review.threshold_curve`: how many spans stay and how good they are, with a rule at the
    present `threshold`."""
    x, scored = alt.X("threshold:Q", title="Threshold").scale(domain=[0, 1]), "f1" in curve
    rule = alt.Chart(pd.DataFrame({"threshold": [threshold]})).mark_rule(strokeDash=[4, 3])
    shares = curve[[*SCORES] if scored else ["confidence"]].rename(columns={"f1": "F1"})
    shares = shares.reset_index().melt("threshold")
    kept = _lines(curve.reset_index(), "Spans kept", x, "spans", ",d", zero=True)
    good = _lines(shares, "Against gold" if scored else "Their mean confidence", x, "value", "%")
    good = good.encode(alt.Color("variable:N", legend=alt.Legend(title=None) if scored else None))
    return alt.hconcat(kept + rule.encode(x), good + rule.encode(x))


def _lines(
    data: pd.DataFrame, title: str, x: alt.X, measure: str, style: str, zero: bool = False
) -> alt.Chart:
    y = alt.Y(f"{measure}:Q", title=None).scale(zero=zero).axis(format=style, tickCount=5)
    chart = alt.Chart(data.dropna(subset=measure), title=title, width=250, height=160)
    return chart.mark_line(point={"size": 20}).encode(x, y)


def quality_curve(curve: pd.DataFrame) -> alt.LayerChart:
    """From `review.quality_curve`: F1 by the number of judgments, or without gold its gain."""
    has_gold = curve["f1"].notna().any()
    value, low, high = ("f1", "low", "high") if has_gold else ("gain", "gain_low", "gain_high")
    count = alt.X("judgments:Q", title="Most judgments of each text", axis=WHOLE_NUMBERS)
    base = alt.Chart(curve.dropna(subset=value), width=400, height=220)
    base = base.encode(count.scale(zero=False, nice=False))
    share = alt.Y(f"{low}:Q", title="F1" if has_gold else "Gain in F1", axis=SHARE_AXIS)
    band = base.mark_area(opacity=0.18, aria=False).encode(share.scale(zero=not has_gold), y2=high)
    return band + base.mark_line(point=True).encode(y=f"{value}:Q")


def judged_points(data: Any, states: Sequence[str]) -> alt.Chart:
    """Points with a `description`, whose `state` is good, bad or unknown, as `states` names these.
    It shows in the shape as well as in the colour."""
    legend = alt.Legend(title=None, orient="bottom", offset=6)
    colours, shapes = [ACCENT, WARNING, "gray"], ["circle", "triangle-up", "square"]
    points = alt.Chart(data).mark_point(filled=True, size=70, opacity=0.8)
    return points.encode(
        alt.Color("state:N", legend=legend).scale(domain=states, range=colours),
        alt.Shape("state:N").scale(domain=states, range=shapes),
        description="description:N",
    )


def _spread_out(heights: pd.Series, gap: float = 0.06) -> np.ndarray:
    """Rising shares, moved apart until there is a `gap` between any two."""
    steps = gap * np.arange(len(heights))
    lifted = np.maximum.accumulate(heights.to_numpy() - steps)
    return np.minimum(lifted, 1 - steps.max(initial=0)) + steps


def _busiest(units: pd.Series, most: int, verb: str) -> tuple[list[str], list[str]]:
    """The workers to draw, and a line that says so if they are not all."""
    remark = f"These are the {most} of {len(units):,} workers who {verb} the most texts."
    return sorted(units.nlargest(most).index), [remark] * (len(units) > most)


_CURVES = {
    "loss": ("Training loss", "~g"),
    "validation_loss": ("Validation loss", "~g"),
    "validation_f1": ("Validation F1", ".0%"),
}


def learning_curves(runs: Mapping[str, Sequence[Step]]) -> Any:
    """Each measure by epoch, with a line for each run."""
    frame = pd.DataFrame({"run": run, **asdict(s)} for run, steps in runs.items() for s in steps)
    epoch, run = alt.X("epoch:Q", axis=WHOLE_NUMBERS), alt.Color("run:N").scale(domain=list(runs))
    curves = (_lines(frame, title, epoch, name, style) for name, (title, style) in _CURVES.items())
    return alt.hconcat(*(each.encode(run) for each in curves if len(each.data)))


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
    share = alt.X("share:Q", title="Share of the training documents")
    share = share.scale(type="log", nice=False, padding=15)
    share = share.axis(format=".0%", values=sorted(set(results["share"])))
    lines = _lines(results[["row", "share", "f1"]], "F1", share, "f1", "~g")
    rows = alt.Color("row:N", title=None), alt.StrokeDash("row:N", title=None)
    return lines.encode(*rows).properties(width=420, height=260)
