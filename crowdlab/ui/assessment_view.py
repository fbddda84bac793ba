"""How annotators compare with the experts, and what they disagree about: charts and sections."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd
from markupsafe import Markup

from crowdlab.ui.charts import SHARE_AXIS, judged_points
from crowdlab.ui.kit.markup import chip, join, muted, tag
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import SCORES, UNDEFINED, Cells, columns, percent, table
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.sections import MATCHES
from crowdlab.workers import Assessment
from crowdlab.workers.reference import in_points

_MOST_ROWS, _MOST_CANDIDATES = 8, 30
_OUTCOMES = {True: "passed", False: "not passed", None: "not tested"}
_F1 = {"title": "F1 against the experts", "axis": SHARE_AXIS}


def quality_chart(scores: pd.DataFrame) -> alt.LayerChart:
    """From `Assessment.table`: each F1 with its interval, over a band for the experts' own."""
    points = _points(scores[~scores["kind"].isin(["experts", "expert"])])
    name = alt.Y("annotator:N", sort=None, title=None).axis(labelLimit=200)
    scale, marks = alt.Scale(zero=False, padding=10), judged_points(points, [*_OUTCOMES.values()])
    ranges = alt.Chart(points).mark_rule(strokeWidth=2, aria=False)
    return alt.layer(
        _experts(scores).encode(x=alt.X("low:Q", scale=scale, **_F1), x2="high:Q"),
        ranges.encode(x="low:Q", x2="high:Q", y=name, color=marks.encoding.color),
        marks.encode(x="f1:Q", y=name),
    ).properties(width=300, height=alt.Step(22), title=_title("Quality", scores))


def cost_chart(scores: pd.DataFrame) -> alt.LayerChart:
    """From `Assessment.table`: F1 against the cost of a text. The best buys are named."""
    points = _points(scores[scores["kind"] != "expert"].dropna(subset="cost"))
    by_cost = points.sort_values(["cost", "f1"], ascending=[True, False])
    unbeaten = by_cost[by_cost["f1"] > by_cost["f1"].cummax().shift(fill_value=-1)]
    named = points[points.index.isin(unbeaten.index) | (points["kind"] != "annotator")]
    wide = 0 < 30 * points["cost"].min() < points["cost"].max()
    scale = alt.Scale(type="log" if wide else "linear", padding=45, nice=False, zero=False)
    axis = alt.Axis(format="~g", tickCount=4, labelExpr="datum.value < 0 ? '' : datum.label")
    cost = alt.X("cost:Q", title="Cost of a text", scale=scale, axis=axis)
    f1 = alt.Y("f1:Q", scale=alt.Scale(zero=False, padding=20), **_F1)
    names = alt.Chart(named).mark_text(dy=-11, fontSize=10, aria=False)
    return alt.layer(
        judged_points(points, [*_OUTCOMES.values()]).encode(x=cost, y=f1),
        _experts(scores).encode(y="low:Q", y2="high:Q"),
        names.encode(x=cost, y=f1, text="annotator:N"),
    ).properties(width=380, height=240, title=_title("Quality against cost", scores))


def assessment(found: Assessment) -> Markup:
    """The verdicts, the charts and the table, and then what to change about the models."""
    titles = {"experts_f1": "experts' F1 there", "advantage": "at least as good", "passed": "test"}
    frame = found.table.rename(columns=titles)
    cells = columns(*["group"] * bool(found.groups), "units", *SCORES)
    optional: Cells = {
        **columns("experts' F1 there", "at least as good", shown_as=percent),
        **columns("cost", shown_as=lambda cost: UNDEFINED if pd.isna(cost) else f"{cost:,.4g}"),
        "test": lambda row: _outcome(row["test"], found.verdicts.get(row.name)),
    }
    cells |= {name: show for name, show in optional.items() if frame[name].notna().any()}
    charts = [quality_chart, cost_chart] if "cost" in cells else [quality_chart]
    about_the_test = muted(
        "The test is the alternative annotator test (Calderon, Reichart and Dror 2025). “At least "
        "as good” is the share of texts on which the candidate was as close to the other experts "
        "as a person was."
    )
    return join(
        tag("p", found.against, " ", MATCHES[found.match]),
        tag("ul", (tag("li", worded(line)) for line in found.summary()[:_MOST_CANDIDATES])),
        tag("div", (chart_markup(chart(found.table)) for chart in charts), class_="cl-pair"),
        table(frame, cells, most=_MOST_CANDIDATES),
        about_the_test if "test" in cells else None,
        _changes(found),
    )


def _changes(found: Assessment) -> Iterator[object]:
    gap: dict[str, Any] = {
        **columns("f1", shown_as=percent),
        "gap": lambda row: in_points(row["gap"], row["low"], row["high"]),
    }
    if found.savings:
        saves, enough = columns("saves", shown_as="{:.0%}".format), columns("enough")
        yield tag("h4", "Which are worth paying for?")
        yield table(found.savings.table, saves | gap | enough, most=_MOST_CANDIDATES)
        yield muted(
            "Each subset's consensus is compared with that of all, on the same texts. It is enough "
            f"if its whole interval shows a loss of under {100 * found.tolerance:g} points."
        )
    if len(found.versions):
        yield tag("h4", "What did a new version of the guideline change?")
        yield table(
            found.versions, columns("before", "after", "texts") | gap, most=_MOST_CANDIDATES
        )
    if len(found.shared_errors):
        yield tag("h4", "What should the guideline say?")
        yield muted("Most of them make these errors in the same places.")
        yield table(found.shared_errors[:_MOST_ROWS])
    if found.examples:
        yield muted("Read these checked sentences, and add them to the schema file as they are:")
        yield tag("pre", found.examples)


def _outcome(passed: bool | None, verdict: str | None) -> object:
    if passed is None:
        return UNDEFINED
    return tag("span", chip(_OUTCOMES[passed], "good" if passed else "warning"), title=verdict)


def _points(scores: pd.DataFrame) -> pd.DataFrame:
    points = scores.dropna(subset="f1").head(_MOST_CANDIDATES).reset_index()
    points["state"] = [_OUTCOMES[passed] for passed in points["passed"]]
    points["description"] = [
        f"{each.annotator}; F1 {each.f1:.1%} ({each.low:.1%} to {each.high:.1%})"
        for each in points.itertuples()
    ]
    return points[["annotator", "kind", "f1", "low", "high", "cost", "state", "description"]]


def _experts(scores: pd.DataFrame) -> alt.Chart:
    band = scores.loc[scores["kind"] == "experts", ["low", "high"]].dropna()
    return alt.Chart(band).mark_rect(color="gray", opacity=0.2, aria=False)


def _title(title: str, scores: pd.DataFrame) -> alt.Title:
    band = "The grey band is the experts' agreement with each other." * len(_experts(scores).data)
    more = f"The best {_MOST_CANDIDATES} are shown." * (len(scores) > _MOST_CANDIDATES + 1)
    return alt.Title(title, subtitle=f"{band} {more}".strip())
