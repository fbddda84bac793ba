"""Stretches of units in which one annotator's work is a copy of another's, or of a pre-annotation.

Two careful annotators often give the same answer, so a match counts only as far as it surprises.
The chance p of a match on a unit comes from all pairs on units like it, with as many spans and as
much support from third annotators, scaled in odds by how well these two match elsewhere. A copy
matches with the chance c. A stretch's evidence is the log likelihood ratio

    Σ log(c / p) over its matches + Σ log((1 - c) / (1 - p)) over its other units

and the strongest stretch of each pair is reported if chance would hardly give one so strong in the
whole corpus. Copies raise agreement without making the labels any better.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.core.text import offsets
from crowdlab.metrics.pairs import Judgments
from crowdlab.metrics.scores import resampling_groups
from crowdlab.metrics.table import spread

PRE_ANNOTATION = "the pre-annotation"
COLUMNS = ["worker", "other", "first", "last", "units", "same", "expected", "evidence", "reason"]

_SHARED = ["pair", "position", "same", "kind", "other_kind"]
_COPY_MATCHES = 0.98  # a copier changes an answer now and then
_FALSE_ALARM = 0.01  # in a whole corpus
_ROWS_AT_ONCE = 500_000
_KINDS = 1_000  # more than any answer's number. Pre-annotations count down from it.


def copied_stretches(corpus: Corpus, suggested: Known | None = None) -> pd.DataFrame:
    """A row for each stretch, from the unit `first` to `last`, in the order of the corpus.

    Of its `units` with spans that `worker` and `other` both did, they gave the `same` answer where
    so many were `expected`. Answers cannot tell who copied whom. `suggested` has pre-annotations
    by unit id, and defaults to those that the export held.
    """
    tables = [*_shared_units(corpus), _offered_units(corpus, suggested)]
    # A stretch starts with a pair's first unit, or after one on which they differ.
    starts = sum(each["pair"].nunique() + (~each["same"]).sum() for each in tables)
    needed, chance = np.log(max(starts, 1) / _FALSE_ALARM), _usual_chance(tables)
    names, rows = [*corpus.workers, PRE_ANNOTATION], []
    for shared in map(pd.DataFrame.copy, tables):
        shared["odds"] = logit((chance[shared["kind"]] + chance[shared["other_kind"]]) / 2)
        shared["document"] = resampling_groups(corpus.document_numbers)[shared["position"]]
        # The same names recur through a document, so each further unit of it says less.
        shared["weight"] = 1 / np.sqrt(1 + shared.groupby(["pair", "document"]).cumcount())
        for pair, stretch, evidence in _stretches(shared, needed):
            worker, other = (names[number] for number in divmod(pair, len(names)))
            first, last = (corpus.units[p].id for p in stretch["position"].iloc[[0, -1]])
            same, expected = int(stretch["same"].sum()), float(stretch["expected"].sum())
            reason = (
                f"From text {first} to {last}, {worker} and {other} gave the very same answer in "
                f"{same:,} of {len(stretch):,} texts with spans, where about {expected:,.0f} would "
                "be usual."
            )
            rows.append(
                (worker, other, first, last, len(stretch), same, expected, evidence, reason)
            )
    return pd.DataFrame(sorted(rows, key=lambda row: (-row[7], row[:2])), columns=COLUMNS)


def _shared_units(corpus: Corpus) -> Iterator[pd.DataFrame]:
    """A row for each two answers to a unit that are not both blank, with the `kind` of each. A
    `pair` of workers has all its rows in one table, together and in order."""
    described: list[tuple[int, ...]] = []
    for unit in corpus:
        answers = [frozenset(judgment.spans) for judgment in unit.judgments]
        counts, thirds = Counter(answers), len(answers) - 2
        kinds = {}
        for number, (spans, count) in enumerate(counts.items(), 1):
            size = 10 * (min(len(spans), 3) + len(spans).bit_length())
            supports = (size + _support(max(count - 1 - same, 0), thirds) for same in (0, 1))
            kinds[spans] = number * bool(spans), *supports
        described += map(kinds.__getitem__, answers)
    table = np.array(described, np.int32).reshape(-1, 3)
    answer, kind = table[:, 0], table[:, 1:].astype(np.int16)
    judgments = Judgments(corpus)
    worker, position, bounds = judgments.worker, judgments.unit, offsets(judgments.sizes)
    count = 1 + (judgments.sizes**2).sum() // _ROWS_AT_ONCE
    for own in (np.flatnonzero(worker % count == batch) for batch in range(count)):
        own = own[worker[own].argsort(kind="stable")]
        index, theirs = spread(bounds[position[own]], bounds[position[own] + 1])
        ours = own[index]
        kept = np.flatnonzero((worker[ours] < worker[theirs]) & (answer[ours] + answer[theirs] > 0))
        pair = worker[ours[kept]] * (len(corpus.workers) + 1) + worker[theirs[kept]]
        order = pair.argsort(kind="stable")
        ours, theirs = ours[kept[order]], theirs[kept[order]]
        same = answer[ours] == answer[theirs]
        columns = pair[order], position[ours], same, kind[ours, same * 1], kind[theirs, same * 1]
        yield pd.DataFrame(dict(zip(_SHARED, columns, strict=True)))


def _offered_units(corpus: Corpus, suggested: Known | None) -> pd.DataFrame:
    """The same for each answer and its pre-annotation, which comes after the last worker."""
    rows, recorded = [], corpus.report.suggested if corpus.report else {}
    last = len(corpus.workers)
    pairs = {worker: number * (last + 1) + last for number, worker in enumerate(corpus.workers)}
    for position, unit in enumerate(corpus if suggested or recorded else ()):
        for judgment in unit.judgments:
            shown = recorded.get(unit.id, {}).get(judgment.worker, ())
            if offered := set(shown if suggested is None else suggested.get(unit.id, ())):
                kind = _KINDS - len(offered).bit_length()  # third annotators may have copied it too
                same = offered == set(judgment.spans)
                rows.append((pairs[judgment.worker], position, same, kind, kind))
    return pd.DataFrame(sorted(rows), columns=_SHARED).astype(int).astype({"same": bool})


def _support(agreeing: int, thirds: int) -> int:
    """0 without third annotators, then from 1 if none gave this answer to 6 if all did."""
    return 0 if thirds < 1 else 6 if agreeing == thirds else 1 + -(-4 * agreeing // thirds)


def _usual_chance(tables: list[pd.DataFrame]) -> np.ndarray:
    """The chance that an answer of each kind is matched."""
    sides = [(each[side], each["same"]) for each in tables for side in ("kind", "other_kind")]
    matches = np.sum([np.bincount(kind, same, _KINDS) for kind, same in sides], axis=0)
    return (matches + 1) / (sum(np.bincount(kind, None, _KINDS) for kind, _ in sides) + 2)


def _stretches(shared: pd.DataFrame, needed: float) -> Iterator[tuple[int, pd.DataFrame, float]]:
    """Each stretch with its pair and its evidence. A round finds each pair's strongest."""
    shared = shared[shared.groupby("pair")["same"].transform("sum") > 1].assign(claimed=False)
    while len(shared):
        shared = _strongest(shared, shared["odds"], needed / 2)
        odds = shared["odds"] + _affinity(shared, ~(shared["claimed"] | shared["inside"]))
        shared = _strongest(shared.assign(expected=expit(odds)), odds, needed)
        for pair, stretch in shared[shared["inside"]].groupby("pair"):
            yield pair, stretch, stretch["evidence"].iloc[0]
        shared = shared.assign(claimed=shared["claimed"] | shared["inside"])


def _strongest(shared: pd.DataFrame, odds: pd.Series, needed: float) -> pd.DataFrame:
    """The pairs whose strongest run has the `evidence` needed, and which rows are `inside` it."""
    same, chance = shared["same"].to_numpy(), expit(odds.to_numpy()).clip(max=_COPY_MATCHES)
    ratio = np.where(same, _COPY_MATCHES / chance, (1 - _COPY_MATCHES) / (1 - chance))
    scores = np.where(shared["claimed"], -1e6, np.log(ratio) * np.where(same, shared["weight"], 1))
    opens = np.diff(shared["pair"], prepend=-1) > 0
    pair = opens.cumsum() - 1
    sums = pd.Series(scores).groupby(pair).cumsum()
    gain = sums - sums.groupby(pair).cummin().clip(upper=0)
    last = gain.groupby(pair).idxmax().to_numpy(int)[pair]
    run = (opens | (gain.shift() <= 0)).cumsum().to_numpy()
    inside = (run == run[last]) & (np.arange(len(pair)) <= last)
    evidence = gain.to_numpy()[last]
    return shared.assign(inside=inside, evidence=evidence)[evidence >= needed]


def _affinity(shared: pd.DataFrame, counts: pd.Series) -> np.ndarray:
    """How much likelier than usual each row's pair is to match on the rows that count, in log
    odds, under a unit normal prior."""
    pair, pairs = pd.factorize(shared["pair"])
    own, same, odds = pair[counts], *(shared.loc[counts, c].to_numpy() for c in ("same", "odds"))
    shift = np.zeros(len(pairs))
    for _ in range(20):
        chance = expit(odds + shift[own])
        slope = np.bincount(own, same - chance, len(pairs)) - shift
        step = slope / (np.bincount(own, chance * (1 - chance), len(pairs)) + 1)
        shift += step.clip(-1, 1)
        if not (abs(step) > 1e-6).any():
            break
    return shift[pair]
