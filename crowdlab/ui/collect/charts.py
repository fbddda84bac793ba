"""The charts of a job."""

import altair as alt
import pandas as pd

from crowdlab.collect.figures import OUTCOMES

_OUTCOME_COLOURS = ["#2ca572", "#9aa5b1", "#d9534f"]


def sweep_chart(table: pd.DataFrame, threshold: float) -> alt.FacetChart:
    """Precision, recall and F1 against the threshold, for each vote in one label's `table`."""
    measures = ["precision", "recall", "f1"]
    long = table.melt(["vote", "threshold"], measures, "measure", "score").assign(at=threshold)
    base = alt.Chart(width=220, height=170)
    lines = base.mark_line().encode(
        x=alt.X("threshold:Q").scale(domain=(0, 1)).axis(tickCount=5),
        y=alt.Y("score:Q").scale(domain=(0, 1)).axis(format="%", tickCount=5).title(None),
        color=alt.Color("measure:N").sort(measures).title(None),
    )
    rule = base.mark_rule(strokeDash=[3, 3]).encode(x=alt.X("max(at):Q").title("threshold"))
    votes = alt.Column("vote:N").sort(list(table.vote.unique())).title(None)
    return alt.layer(lines, rule, data=long).facet(column=votes)


def correction_chart(outcomes: pd.DataFrame) -> alt.Chart:
    """The paper's Figure 6: the share of judgments that correction improved, kept or spoiled."""
    long = outcomes.reset_index().melt("label", OUTCOMES, "outcome", "judgments")
    return (
        alt.Chart(long.assign(order=long.outcome.map(OUTCOMES.index)), width=420)
        .mark_bar()
        .encode(
            x=alt.X("judgments:Q").stack("normalize").axis(tickCount=5).title("share of judgments"),
            y=alt.Y("label:N").title(None),
            color=alt.Color("outcome:N").scale(domain=OUTCOMES, range=_OUTCOME_COLOURS).title(None),
            order="order:Q",
        )
    )


def worker_histograms(workers: pd.DataFrame) -> alt.HConcatChart:
    """The paper's Figures 5 and 7: how much each annotator did, and how well."""
    active = workers[workers.judgments > 0][["judgments", "f1"]]
    bars = alt.Chart(active, width=280, height=130).mark_bar()
    people = alt.Y("count():Q").axis(tickMinStep=1, format="d").title("annotators")
    experience = (
        alt.X("judgments:Q").bin(maxbins=10, minstep=1).axis(format="d").title("judgments each")
    )
    f1 = alt.X("f1:Q").bin(extent=(0, 1), step=0.1).axis(format="%").title("F1 against gold")
    return bars.encode(x=experience, y=people) | bars.encode(x=f1, y=people)
