"""A project in a few sentences: how good it is, who needs attention, and what to do next."""

from collections.abc import Iterator

import pandas as pd

from crowdlab.core.errors import counted
from crowdlab.metrics import (
    Agreement,
    Diagnosis,
    disputed_phrases,
    evaluate,
    intervals,
    usual_match,
)
from crowdlab.metrics.diagnosis import explain
from crowdlab.workspace.snapshot import Snapshot

QUALITY, WORKERS, NEXT = "How good the labels are", "Who needs attention", "What to do next"
CAUSES = "Is it the guideline or the people?"
_GRAVITY = {"spammer": 0, "copies another worker": 1, "skips text": 2, "confuses two labels": 3}
_MOST_NAMED = 5
_MOST_PROBLEMS = 3
_WORTH_EXAMPLES = 0.1  # the guideline's share of the disagreement
_WIDE = 0.15  # an interval of F1 that says too little


def find(project: Snapshot) -> pd.DataFrame:
    """A row for each `finding`, under its `topic`."""
    agreement = project.agreement()
    topics = {
        QUALITY: _quality(project, agreement),
        CAUSES: project.diagnosis().summary(),
        WORKERS: _workers(project),
        NEXT: _next_steps(project),
    }
    rows = [(topic, finding) for topic, findings in topics.items() for finding in findings]
    return pd.DataFrame(rows, columns=["topic", "finding"])


def _quality(project: Snapshot, agreement: Agreement) -> Iterator[str]:
    corpus, labels = project.corpus, project.consensus
    scored = bool(corpus.scoring_gold) and not project.use_gold
    if scored:
        match = usual_match(corpus)
        f1 = 100 * intervals(evaluate(labels, match=match)).loc["f1"]
        bounds = f" (95% interval: {f1['low']:.1f} to {f1['high']:.1f})" * pd.notna(f1["low"])
        partly = ", with partial credit for long spans" * (match == "relaxed")
        if pd.notna(f1["value"]):
            gold = counted(len(corpus.scoring_gold), "texts")
            yield f"Against the gold of {gold}, F1 is {f1['value']:.1f}%{bounds}{partly}."
    if project.estimate or not scored:
        yield project.describe_quality()
    spans, checked = sum(map(len, labels.spans)), len(project.outcome.known)
    yield (
        f"The labels hold {counted(spans, 'spans')} in {counted(len(corpus), 'texts')}, of which a "
        f"reviewer has checked {checked or 'none'} in full."
    )
    lead = agreement.figures[0]
    if pd.notna(same := agreement.overall()[lead]):
        what = "exact spans (span F1)" if lead == "span_f1" else "overlapping spans (overlap F1)"
        pooled = " over all rounds" * (len(project.diagnosis().rounds) > 1)
        yield f"The workers' agreement on {what} is {same:.2f}{pooled}, where 1 is perfect."
    if len(alphas := agreement.by_question()["alpha"].dropna()):
        listed = ", ".join(f"{alpha:.2f} for {name}" for name, alpha in alphas.items())
        yield f"Krippendorff's alpha, which is 0 at chance, is {listed}."
    yield from project.fit().model.assumptions_
    yield from (note for note in labels.notes if note.startswith("Warning"))


def _workers(project: Snapshot) -> Iterator[str]:
    analysis = project.workers()
    table, flags = analysis.table, analysis.flags[analysis.flags["flag"].isin(_GRAVITY)]
    # The gravest flag first, and then whoever did the most work.
    flags = flags.join(table["units"], on="worker").assign(gravity=flags["flag"].map(_GRAVITY))
    flags = flags.sort_values(["gravity", "units"], ascending=[True, False])
    flagged = flags.drop_duplicates("worker")
    for each in flagged.head(_MOST_NAMED).itertuples():
        texts = counted(each.units, "texts")
        yield f"{each.worker} ({texts}) is flagged “{each.flag}”. {each.reason}"
    if len(flagged) > _MOST_NAMED:
        yield f"In all, {len(flagged):,} of the {len(table):,} workers are flagged."
    if flagged.empty:
        f1 = 100 * table.loc[table["flags"] == "", "f1"].dropna()
        if len(f1) < 2 and len(own := analysis.by_question):
            lowest = own.loc[own["high"].idxmin()]
            yield (
                f"{lowest['worker']} is the least accurate: {lowest['accuracy']:.0%} of "
                f"{counted(lowest['answers'], 'answers')} on {lowest['question']}."
            )
        elif len(f1) < 2:
            yield "There is too little shared work to compare the workers."
        else:
            yield (
                f"Nobody is flagged. The workers' F1 runs from {f1.min():.1f}% ({f1.idxmin()}) to "
                f"{f1.max():.1f}% ({f1.idxmax()}). {analysis.against}"
            )
    habits = project.diagnosis().habits.drop_duplicates("worker")
    habits = habits[~habits["worker"].isin(flagged["worker"])].head(_MOST_PROBLEMS)
    for worker, habit in zip(habits["worker"], explain(habits), strict=True):
        yield f"{worker} has a habit of their own. {habit}"


def _guideline(diagnosis: Diagnosis) -> Iterator[str]:
    for gap in explain(diagnosis.gaps.head(_MOST_PROBLEMS)):
        yield f"Clarify the guideline. {gap}"
    causes = diagnosis.causes.iloc[-1]
    if diagnosis.gaps.empty and causes["guideline"] > _WORTH_EXAMPLES * causes.sum():
        work = diagnosis.latest
        recent = work if len(diagnosis.rounds) > 1 else work[len(work) // 2 :]
        phrases = ", ".join(f"“{each}”" for each in disputed_phrases(recent, _MOST_NAMED)["phrase"])
        yield f"Settle the cases that split the workers, as examples in the guideline: {phrases}."


def _next_steps(project: Snapshot) -> Iterator[str]:
    corpus, found = project.corpus, project.estimate
    unchecked = [unit for unit in corpus if unit.judgments and unit.id not in project.outcome.right]
    if unchecked and not found and (project.use_gold or not corpus.scoring_gold):
        yield "Check a random sample of about 100 spans. It measures and improves the labels."
    elif found and found.f1.high - found.f1.low > _WIDE:
        yield "Check more of the random sample, to narrow the estimate."
    yield from _guideline(project.diagnosis())
    if project.workers().flags["flag"].isin(_GRAVITY).any():
        yield "Read the flagged workers' errors, and exclude or retrain them if the flag is right."
    queue = project.disputes().queue
    if left := int((~queue["done"]).sum()):
        yield f"Review the disputes from the top, where most errors are. There are {left:,} open."
    if alone := sum(len(unit.judgments) == 1 for unit in unchecked):
        yield f"Get a second opinion where only one worker looked: {counted(alone, 'texts')}."
    yield "Release the dataset once the quality is what you need."
