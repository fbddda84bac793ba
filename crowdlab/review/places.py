"""The places of a corpus, which are its runs of overlapping spans, and the errors to expect there.

A table of ranges has the columns `position`, `start` and `end`. The range 0:0 stands for the
labels of the whole text.
"""

from collections import Counter

import numpy as np
import pandas as pd

from crowdlab.aggregate.auto import Auto
from crowdlab.aggregate.base import Aggregator
from crowdlab.aggregate.decode.candidates import MOST_LABELS
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.metrics.table import SpanTable
from crowdlab.review.final_labels import AppliedDecisions
from crowdlab.review.ranking import rank

RANGE = ["position", "start", "end"]
_KINDS: dict[str, type] = dict.fromkeys(RANGE, int)
_KINDS |= {"label": object, "confidence": float, "chosen": bool}
WORTH_PROPOSING = 0.1  # the probability at which a span that nobody marked makes a place
_WORTH_A_LOOK = 0.3  # the errors at which a place is queued although its workers agree
_SWEEPING = 4  # a rejected span around this many kept ones does not make them one question


def list_marks(corpus: Corpus) -> pd.DataFrame:
    """The range of each span that a worker marked, and whether the workers are `split` on it."""
    spans, unit = corpus.flat.spans, corpus.flat.unit
    rows = np.flatnonzero(spans.fragment <= 1)
    owner, end = spans.owner[rows], np.maximum.reduceat(spans.end, rows)
    given = {"position": unit[owner], "start": spans.start[rows], "end": end}
    marks = pd.DataFrame(given | {"label": spans.label[rows], "owner": owner}).drop_duplicates()
    marks = marks.groupby([*RANGE, "label"], as_index=False).size()
    return marks[RANGE].assign(split=marks["size"] < np.bincount(unit)[marks["position"]])


def weigh(model: Aggregator, proposed: Consensus, threshold: float | None) -> pd.DataFrame:
    """The candidates in reading order: their range, `label`, `confidence`, whether they are
    `chosen`, the chance that this is an `error`, and a number for each `phrase`."""
    if model.learns_quickly:
        table = _candidates(model, proposed.corpus)
        if threshold is not None:
            kept = SpanTable(proposed.spans)
            keys = zip(kept.answer, kept.start, kept.end, kept.label, strict=True)
            reaches = table["chosen"] & (table["confidence"] >= threshold)
            table["chosen"] = reaches | table.set_index([*RANGE, "label"]).index.isin([*keys])
        chance = table["confidence"]
    else:  # the papers' models are so sure of themselves that they would expect almost no error
        table, corpus = list_votes(proposed), proposed.corpus
        chance = table["share"]
        if len(corpus.labels) <= MOST_LABELS:
            columns, theirs = [*RANGE, "label"], _candidates(Auto().fit(corpus), corpus)
            by_auto = theirs.groupby(columns)["confidence"].max().rename("by_auto")
            chance = table.join(by_auto, columns)["by_auto"].astype(float).fillna(chance)
    table["error"] = (table["chosen"] - chance).abs()
    table["phrase"] = pd.factorize(table["span"].map(str.lower))[0]
    return table[[*_KINDS, "error", "phrase"]].astype(_KINDS)


def _candidates(model: Aggregator, corpus: Corpus) -> pd.DataFrame:
    table = model.candidates(corpus)
    return table.assign(position=pd.Index([unit.id for unit in corpus]).get_indexer(table["id"]))


def list_votes(consensus: Consensus) -> pd.DataFrame:
    """Each span of the answer or a worker, with the `share` who marked it. That is also its
    `confidence`, unless the answer gives one."""
    rows = []
    for at, (unit, answer) in enumerate(consensus):
        votes = Counter(span for each in unit.judgments for span in set(each.spans))
        kept = {span: span.confidence for span in answer.spans}
        for span in sorted({*votes, *kept}):
            share, words = votes[span] / max(len(unit.judgments), 1), span.covered(unit.text)
            judged = kept.get(span) or share, span in kept
            rows.append((at, span.start, span.end, span.label, *judged, share, words))
    return pd.DataFrame(rows, columns=[*_KINDS, "share", "span"]).astype(_KINDS)


def rank_places(
    marks: pd.DataFrame, spans: pd.DataFrame, values: pd.DataFrame, outcome: AppliedDecisions
) -> pd.DataFrame:
    """Each place's range, expected `errors`, `value`, and whether it is `done` or `queued`, in the
    order in which to ask. `spans` come from `weigh`, and `values` from `Polls.doubts`."""
    kept = spans[spans["chosen"]]
    likely = spans[~spans["chosen"] & (spans["confidence"] >= WORTH_PROPOSING)]
    others = pd.concat([marks[RANGE], likely[RANGE]])
    (low, high), (starts, ends) = _keys(others), map(np.sort, _keys(kept))
    others = others[ends.searchsorted(high, "right") - starts.searchsorted(low) < _SWEEPING]
    places = join_runs(pd.concat([others, kept[RANGE], values[RANGE]]))

    edited = [(at, *edit.place) for at, own in outcome.edits.items() for edit in own]
    decided = join_runs(pd.DataFrame(edited, columns=RANGE, dtype=int))
    error = spans["error"] * (find(decided, spans) < 0)
    place = np.append(find(places, spans), find(places, values))
    phrase = np.append(spans["phrase"], len(spans) + np.arange(len(values)))
    error = np.append(error, values["doubt"])

    done, touched = np.zeros(len(places), bool), np.flatnonzero(find(decided, places) >= 0)
    rows = places.to_numpy()[touched].tolist()
    done[touched] = [outcome.is_checked(at, (start, end)) for at, start, end in rows]
    asked = ~places["position"].isin([outcome.corpus.positions[each] for each in outcome.gold])
    is_open = np.append(asked & ~done, False)[place]
    place, phrase, error = place[is_open], phrase[is_open], error[is_open]
    order, value = rank(place, phrase, error, len(places), seed=len(outcome.decisions))

    errors = np.bincount(place, error, len(places))
    unmarked = kept[find(join_runs(marks[RANGE]), kept) < 0]  # which the text alone suggested
    disputed = pd.concat([marks.loc[marks["split"], RANGE], unmarked[RANGE], values[RANGE]])
    split = find(join_runs(disputed), places) >= 0
    queued = asked & (split | done | (errors >= _WORTH_A_LOOK))
    places = places.assign(errors=errors, value=value, done=done, queued=queued).iloc[order]
    return places.sort_values("done", kind="stable")


def find(places: pd.DataFrame, ranges: pd.DataFrame) -> np.ndarray:
    """For each range the first of these sorted, separate places that it touches, or -1."""
    (starts, ends), (low, high) = _keys(places), _keys(ranges)
    row = ends.searchsorted(low, "right")
    return np.where(row < starts.searchsorted(high), row, -1)


def join_runs(ranges: pd.DataFrame) -> pd.DataFrame:
    """The ranges in order, with those that overlap as one."""
    low, high = _keys(ranges)
    order = np.argsort(low, kind="stable")
    first = np.flatnonzero(low[order] >= np.append(0, np.maximum.accumulate(high[order]))[:-1])
    end = np.maximum.reduceat(ranges["end"].to_numpy()[order], first)
    return ranges.iloc[order[first]].assign(end=end).reset_index(drop=True)


def _keys(ranges: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The ranges on one line for the whole corpus, on which 0:0 has room before each text."""
    position, start, end = (ranges[name].to_numpy(np.int64) for name in RANGE)
    return (position << 32) + start + (end > 0), (position << 32) + end + 1
