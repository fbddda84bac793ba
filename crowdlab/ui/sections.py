"""Tables and summaries that the panels and the report both show."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from crowdlab.aggregate.base import Aggregator
from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import counted
from crowdlab.metrics import Agreement, evaluate, intervals, question_scores, usual_match
from crowdlab.metrics.agreement import MEASURES
from crowdlab.ui import charts
from crowdlab.ui.kit.markup import button, chip, flow, join, muted, note, tag, tiles
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.kit.table import SCORES, UNDEFINED, Cells, columns, interval, percent, table, title
from crowdlab.ui.kit.wording import READING, option_title, worded
from crowdlab.workers import WorkerAnalysis
from crowdlab.workspace import Snapshot
from crowdlab.workspace.findings import QUALITY, find

MATCHES = {
    "exact": "A span is right only if its edges and label are exactly right.",
    "overlap": "A span is right if it overlaps a right one with the same label.",
    "relaxed": "The spans are long, so each earns the share of its words that are right.",
}
SAMPLE_NOTICE = (
    "The sample is model-written and model-labelled, and its crowd is simulated: its scores are "
    "no evidence of accuracy."
)
_NOTE_KINDS = {"left out": "error", "check": "warning", "repaired": "good"}
_COUNTS = {"units": "texts", "gold units": "texts with gold"}
MOST_ROWS = 20  # of a table that cannot be paged


def findings(snapshot: Snapshot) -> Markup:
    rows = find(snapshot)
    rows.loc[rows["topic"] == QUALITY, "finding"] = rows["finding"].map(
        worded
    )  # others quote texts
    topics = (
        (tag("h2", topic), tag("ul", (tag("li", each) for each in found)))
        for topic, found in rows.groupby("topic", sort=False)["finding"]
    )
    return tag("div", topics, class_="cl-findings")


def load_report(snapshot: Snapshot, clickable: Callable[[str], bool] | None = None) -> Markup:
    """What was read, and each repair, omission and assumption. Files go by their own names.

    A reading option that is `clickable` becomes a button, with an action such as `keep draft`.
    """
    corpus = snapshot.loaded
    folders = {
        str(Path(each).parent) + os.sep for each in snapshot.inputs if Path(each).is_absolute()
    }

    def example(row: pd.Series) -> Markup:
        words = row["example"]
        for folder in sorted(folders - {os.sep * 2}, key=len, reverse=True):
            words = words.replace(folder, "")
        return tag("span", words, class_="cl-muted")

    counts = {_COUNTS.get(k, k): n for k, n in corpus.counts().items() if n or k != "gold units"}
    labels = tag("p", "Labels: ", [chip(label) for label in corpus.labels] or "none")
    assert corpus.report
    notes = corpus.report.to_frame()
    cells: Cells = {
        "kind": lambda row: chip(row["kind"], _NOTE_KINDS.get(row["kind"], "plain")),
        "what": lambda row: _with_options(row["what"], clickable),
        **columns("count"),
        "example": example,
    }
    details = table(notes, cells) if len(notes) else muted("Nothing was repaired or left out.")
    fits = corpus.report.quotes_frame()
    quotes = tag("h4", "How the quotes fitted their texts"), table(fits, most=MOST_ROWS)
    headline = tag("p", corpus.report.headline().rpartition(": ")[0], ".")
    return join(headline, tiles(counts), labels, details, quotes if len(fits) else None)


def quality(snapshot: Snapshot) -> Markup:
    """The estimate with its intervals, or how to get one."""
    if (found := snapshot.estimate) is None:
        return note(snapshot.describe_quality())
    measures = {"precision": found.precision, "recall": found.recall, "F1": found.f1}
    return join(
        tiles({f"estimated {name}": interval(*each) for name, each in measures.items()}),
        muted(
            "Percentages for exact spans in the texts that nobody checked, with 95% intervals. "
            f"They rest on a sample of {counted(found.units, 'checked texts')} with "
            f"{counted(found.spans, 'spans')}. Four times as many would halve the intervals."
        ),
    )


def scores(snapshot: Snapshot) -> Markup:
    """What the final labels hold, and how they score where there is gold that they did not use."""
    consensus, corpus = snapshot.consensus, snapshot.corpus
    heading = "Accuracy on each question (%)"
    is_scored = corpus.scoring_gold and not snapshot.use_gold
    values = question_accuracy(question_scores(consensus), heading) if is_scored else None
    if not corpus.labels and any(consensus.attributes):
        return join(tiles({"labelled texts": sum(map(bool, consensus.attributes))}), values)
    spans = [span for spans in consensus.spans for span in spans]
    figures: dict[str, object] = {"spans": len(spans)}
    if links := sum(map(len, consensus.links)):
        figures["links"] = links
    if labelled := sum(map(bool, consensus.attributes)):
        figures["labelled texts"] = labelled
    figures["spans under 80% confidence"] = sum(
        s.confidence is not None and s.confidence < 0.8 for s in spans
    )
    notes = [note(worded(each)) for each in consensus.notes]
    if not is_scored:
        counts = pd.Series([span.label for span in spans], name="label").value_counts()
        by_label = tag("p", (chip(f"{label} {count:,}") for label, count in counts.items()))
        return join(tiles(figures), by_label, notes)

    match = usual_match(corpus)
    scored = evaluate(consensus, match=match)
    for name, row in intervals(scored).iterrows():
        figures[title(str(name))] = interval(row["value"], row["low"], row["high"])
    cells = columns(*SCORES, "spans", "gold spans")
    names = {"predicted": "spans", "gold": "gold spans"}
    how = (
        f"Percentages on {counted(len(scored.units), 'texts')} with gold, with 95% intervals. "
        f"{MATCHES[match]}{_held(snapshot, [snapshot.method])}"
    )
    by_label = table(scored.by_label().rename(columns=names), cells, most=MOST_ROWS)
    return join(tiles(figures), by_label, muted(how), values, notes)


def worker_columns(workers: pd.DataFrame) -> tuple[pd.DataFrame, Cells]:
    """`WorkerAnalysis.table`, lowest first and the barely seen last, with its cells."""
    frame = workers.rename(columns={"accuracy": "estimated accuracy"})
    frame["scarce"] = frame["flags"] == charts.SCARCE
    return frame.sort_values(["scarce", "f1"]), {
        **columns("units", "spans", *SCORES),
        **columns("estimated accuracy", shown_as=percent),
        "flags": lambda row: tag("span", flag_chips(row["flags"]), title=row["reasons"]),
    }


def worker_charts(analysis: WorkerAnalysis) -> Markup:
    """The scatter and the heat map, whose actions are `worker:NAME` and `tag:[NAME, LABEL]`."""
    workers = analysis.table
    scores = analysis.by_label.rename(columns={"f1": "value"}).assign(measure="F1")
    heat = charts.worker_shares(scores, workers["units"], "F1 by label", "For each worker (%)")
    return tag("div", map(chart_markup, (charts.precision_recall(workers), heat)), class_="cl-pair")


def confusion_vectors(model: Aggregator, tags: Sequence[str]) -> Markup:
    """Each worker's chance of giving each tag where it is true, if the method learns that."""
    workers = model.workers_
    if not (learned := [name for name in tags if name in workers]):
        return muted(f"{model.name} estimates no accuracy for each tag.")
    vectors = workers.sort_values("accuracy")[learned].rename_axis(index="worker", columns="label")
    cells = vectors.stack().rename("value").reset_index().dropna().assign(measure="accuracy")
    subtitle = "How often each worker gives a tag where it is right (%), least accurate first"
    chart = charts.worker_shares(cells, workers["judgments"], "Accuracy on each tag", subtitle)
    return chart_markup(chart)


def restore_buttons(excluded: Sequence[str]) -> Markup | None:
    """A click on an excluded worker gives the action `restore:NAME`."""
    names = [button("Bring back ", tag("bdi", name), action=f"restore:{name}") for name in excluded]
    return flow(tag("b", "Excluded workers"), names) if names else None


def flag_chips(flags: str) -> Markup:
    names = filter(None, flags.split(", "))
    return join(chip(flag, "plain" if flag == charts.SCARCE else "warning") for flag in names)


def agreement_tiles(measured: Agreement) -> Markup:
    """The figures for the spans, if there are any, and a row for each question."""
    overall, questions = measured.overall(), measured.by_question()
    figures = {title(name): _agreement(overall[name]) for name in measured.figures}
    reason = note("Undefined: ", overall["reason"], kind="warning") if overall["reason"] else None
    spans = tiles(figures | {"shared texts": int(overall["units"])}), reason
    if questions.empty:
        return join(spans)

    def alpha(row: pd.Series) -> object:
        bounds = tag("small", f" {row['low']:.2f} to {row['high']:.2f}")
        return _agreement(row["alpha"]), None if pd.isna(row["low"]) else bounds

    cells = columns("about", "scale") | {"alpha": alpha}
    cells |= columns("same answer (%)", shown_as=percent) | columns("items")
    questions = questions.rename(columns={"agreement": "same answer (%)"})
    return join(
        spans if measured.corpus.labels else None,
        tag("h4", "Attributes, labels of whole texts and links"),
        table(questions, cells, most=MOST_ROWS),
    )


def question_accuracy(scores: pd.DataFrame, heading: str) -> Markup | None:
    """`question_scores`, with a row for each worker, the lowest first."""
    if scores.empty:
        return None
    rows = scores.groupby(["worker", "question"])[["accuracy", "low", "high"]].first()
    shown, wide = {key: interval(*row) for key, row in rows.iterrows()}, rows["accuracy"].unstack()
    cells = {name: lambda row, name=name: shown.get((row.name, name), UNDEFINED) for name in wide}
    lowest_first = wide.loc[wide.mean(axis=1).sort_values().index]
    return join(tag("h4", heading), table(lowest_first, cells, heading=str, most=MOST_ROWS))


def worker_questions(analysis: WorkerAnalysis) -> Markup | None:
    heading = "Accuracy on each question (%), against gold or else the other workers' vote"
    return question_accuracy(analysis.by_question, heading)


def agreement_columns(figures: pd.DataFrame) -> tuple[pd.DataFrame, Cells]:
    """One of `Agreement`'s tables, lowest first, with the cells that show it."""
    frame = figures.infer_objects().sort_values(["span_f1", "units"], ascending=[True, False])
    cells = columns(*MEASURES, shown_as=_agreement)
    cells |= columns("shared texts", shown_as="{:,.0f}".format)
    cells |= columns("why undefined") if frame["reason"].any() else {}
    return frame.rename(columns={"units": "shared texts", "reason": "why undefined"}), cells


def pair_chart(pairs: pd.DataFrame, measure: str = "span_f1") -> Markup:
    """`Agreement.by_pair` as a heat map, of the workers who share most if there are too many."""
    if pairs.empty:
        return muted("No two workers judged the same text.")
    if len(pairs) == 1:
        return join()
    return chart_markup(charts.pair_agreement(pairs, measure, MEASURES[measure]))


def scoreboard(board: pd.DataFrame, snapshot: Snapshot) -> Markup:
    """`Comparison.scoreboard`, with what it means."""

    def gap(row: pd.Series) -> object:
        if pd.isna(row["gap"]):
            return "best"
        bounds = f" {100 * row['gap_low']:+.1f} to {100 * row['gap_high']:+.1f}"
        return f"{100 * row['gap']:+.1f}", None if pd.isna(row["gap_low"]) else tag("small", bounds)

    cells, against = columns("spans", *SCORES), board.attrs["against"]
    frame = board.rename(columns={"p_value": "p-value"})
    if against == "gold":
        cells |= {"gap to the best": gap} | columns("p-value", shown_as=_p_value)
        meaning = (
            "Percentages against gold. The gap to the best F1 comes from resampling documents "
            "for both at once: if its 95% interval includes 0, this data cannot tell them apart. "
            "The p-value is how often chance alone would give two equally good methods such a gap; "
            "under 0.05 is the usual mark of a real difference."
        )
    else:
        meaning = (
            "Without gold, nothing can say which method is right. These percentages tell how "
            f"close each comes to {against}."
        )
        frame.loc[against, [*SCORES, "low", "high"]] = pd.NA  # 100 would read as a perfect score
    remarks = meaning, " ", MATCHES[board.attrs["match"]], _held(snapshot, board.index)
    return join(table(frame, cells), muted(remarks))


def score_change(before: Consensus, after: Consensus) -> str:
    """How the scores moved, where there is gold to tell."""
    if not after.corpus.scoring_gold:
        return ""
    old, new = (evaluate(e, match=usual_match(after.corpus)).to_dict() for e in (before, after))
    moves = ", ".join(
        f"{title(name)} went from {percent(old[name])} to {percent(new[name])}" for name in new
    )
    return f"Against gold, {moves}."


def _held(snapshot: Snapshot, methods: Collection[str]) -> str:
    """Whatever helped these methods to their scores."""
    remarks = []
    if snapshot.outcome.gold:
        remarks.append("The methods were given the gold, so it cannot score them.")
    elif snapshot.corpus.gold:
        flattered = "trust-vote measures trust on this gold, which flatters its score."
        remarks.append(flattered if "trust-vote" in methods else "No method saw the gold.")
    if reviewed := len(snapshot.outcome.edits):
        remarks.append(f"The reviewer's answers in {counted(reviewed, 'texts')} count too.")
    return "".join(f" {each}" for each in remarks)


def _with_options(words: str, clickable: Callable[[str], bool] | None) -> Markup:
    """Set a reading option, as in "(--keep draft)", apart from the sentence."""
    before, *rest = re.split(r"\((--[a-z-]+) ?([\w-]*)\)", words, maxsplit=1)
    if not rest or rest[0] not in READING:
        return join(worded(words))
    flag, value, after = rest
    action = f"{READING[flag]} {value}"
    shown = tag("code", option_title(READING[flag], value))
    if clickable and clickable(action):
        shown = button(shown, action=action, title="Read again with this option")
    return join(worded(before), shown, worded(after))


def _agreement(value: float) -> str:
    return "undefined" if pd.isna(value) else f"{value:.2f}"


def _p_value(value: float) -> str:
    return UNDEFINED if pd.isna(value) else f"{value:.3f}"
