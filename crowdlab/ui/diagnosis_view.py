"""What annotators disagree about, and whose matter it is, for the notebook and the report."""

import pandas as pd
from markupsafe import Markup

from crowdlab.metrics import disputed_phrases
from crowdlab.metrics.diagnosis import CAUSES
from crowdlab.ui.kit.markup import join, muted, note, tag
from crowdlab.ui.kit.table import Cells, cell, columns, percent, table
from crowdlab.ui.sections import MEASURES, MOST_ROWS
from crowdlab.workers import copied_stretches
from crowdlab.workspace import Snapshot

_FEW_ROWS, _MOST_ROUNDS = 8, 4


def diagnosis(snapshot: Snapshot) -> Markup:
    """The split of the disagreement, its course over rounds and groups, and each problem."""
    found = snapshot.diagnosis()
    if not found.summary():
        return muted("No two workers judged a text that has a span.")
    trends = found.trends.iloc[:, -_MOST_ROUNDS:].add_prefix("round ").add_suffix(" (%)")
    rates = trends if len(found.rounds) > 1 else found.problems[["rate"]].add_suffix(" (%)")
    problems = found.problems.join(rates).rename(columns={"usual": "the others (%)"})
    figures = columns("finding", "places") | columns(*rates, shown_as=percent)
    example = {"example": lambda row: (tag("bdi", row["example"]), tag("small", " ", row["id"]))}
    turn = found.habits.groupby("worker").cumcount()  # so that one spammer cannot fill the table
    tables: dict[str, tuple[pd.DataFrame, Cells]] = {
        "Gaps in the guideline": (problems.loc[found.gaps.index], figures | example),
        "Habits of one person": (
            problems.loc[turn.sort_values(kind="stable").index],
            columns("worker") | figures | columns("the others (%)", shown_as=percent) | example,
        ),
        "Earlier problems that have eased, or are now too rare to judge": (
            problems[~problems["current"]].fillna({"worker": "many"}),
            columns("worker") | figures,
        ),
    }
    return join(
        tag("ul", (tag("li", line) for line in found.summary())),
        _progress(found.progress) if found.is_followed else None,
        (
            (tag("h4", name), table(rows, cells, heading=str, most=_FEW_ROWS))
            for name, (rows, cells) in tables.items()
            if len(rows)
        ),
    )


def disagreements(snapshot: Snapshot) -> Markup:
    """The intervals to cite, any copied stretches, and the phrases that are most often disputed."""
    cited = ", ".join(
        f"{MEASURES[str(name)]} {row['low']:.2f} to {row['high']:.2f}"
        for name, row in snapshot.agreement().intervals().dropna().iterrows()
    )
    stretches = copied_stretches(snapshot.corpus)["reason"]
    copies = note(
        tag("b", "Some work looks copied, which raises agreement."),
        tag("ul", (tag("li", reason) for reason in stretches[:_FEW_ROWS])),
        f"And {len(stretches) - _FEW_ROWS:,} more." if len(stretches) > _FEW_ROWS else None,
        kind="warning",
    )
    latest = snapshot.diagnosis().latest
    phrases = disputed_phrases(latest, _FEW_ROWS)
    where = "" if latest is snapshot.corpus else " in the latest round"
    return join(
        muted(f"95% intervals for all texts, from resampling documents: {cited}.")
        if cited
        else None,
        copies if len(stretches) else None,
        (tag("h4", "The most disputed phrases", where), table(phrases)) if len(phrases) else None,
    )


def _progress(progress: pd.DataFrame) -> Markup:
    def agreement(row: pd.Series) -> object:
        return cell(row["agreement"]), tag("small", f" {cell(row['low'])} to {cell(row['high'])}")

    cells = columns("group", "round") | {"agreement": agreement}
    return join(
        table(progress, cells | columns(*CAUSES, shown_as=percent), most=MOST_ROWS),
        muted(
            f"Agreement is {MEASURES[progress.attrs['measure']]} within the group, with a 95% "
            "interval. The rest are the percentages of marks that are disputed for each cause."
        ),
    )
