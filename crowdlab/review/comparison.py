"""Gold, methods and workers side by side: an index to filter and page through."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Known, Span
from crowdlab.metrics import (
    KINDS,
    Match,
    evaluate,
    find_errors,
    intervals,
    paired_bootstrap,
    usual_match,
)
from crowdlab.metrics.passages import Passages
from crowdlab.metrics.table import SpanTable
from crowdlab.review.passage import Passage, Row
from crowdlab.workers import WorkerAnalysis
from crowdlab.workers.analysis import NO_SPAN

_SPAN_COLUMNS = ["position", "source", "start", "end", "label", "confidence"]


class Comparison:
    """Some methods' answers for one corpus, by name. All the slow work is done here, once.

    A worker's errors are those of `workers` if it is given, so that its counts lead to their
    sentences; otherwise they are against gold, or the first method where there is none.
    """

    def __init__(
        self, consensuses: Mapping[str, Consensus], workers: WorkerAnalysis | None = None
    ) -> None:
        corpora = [each.corpus for each in (*consensuses.values(), workers) if each is not None]
        if not corpora:
            raise InputError("There is nothing to compare. Give at least one method's consensus.")
        if any(other.positions != corpora[0].positions for other in corpora[1:]):
            raise InputError("The answers are for different texts. Predict all on one corpus.")
        self.corpus, self.consensuses, self.workers = corpora[0], dict(consensuses), workers
        self.passages = passages = Passages(self.corpus)
        places = zip(passages.position, passages.start, passages.end, strict=True)
        self._texts = [self.corpus.units[p].text[start:end].lower() for p, start, end in places]

        units = list(enumerate(self.corpus))
        judged = [(p, each.worker, each.spans) for p, unit in units for each in unit.judgments]
        answered = [(p, n, s) for n, c in consensuses.items() for p, s in enumerate(c.spans)]
        gold = {p: unit.gold.spans for p, unit in units if unit.gold and not unit.is_example}
        self._judged = _list_sources(judged)
        self._worker_spans = _place(passages, _list_spans(judged))
        self._method_spans = _place(passages, _list_spans(answered))
        gold_spans = _place(passages, _list_spans([(p, GOLD, s) for p, s in gold.items()]))
        every = pd.concat([gold_spans, self._method_spans, self._worker_spans])
        self._all_spans = every[["passage", *_SPAN_COLUMNS]].astype({"label": "category"})
        self._method_errors = _place(
            passages, _list_errors([a for a in answered if a[0] in gold], gold)
        )
        if workers is None:
            first = dict(enumerate(next(iter(consensuses.values())).spans))
            self._worker_errors = _place(passages, _list_errors(judged, first | gold))
        else:
            self._worker_errors = _place(
                passages, workers.errors.rename(columns={"worker": "source"})
            )
        self._documents = np.array([unit.doc or unit.id for unit in self.corpus], object)
        self._scores_methods = bool(gold and consensuses)
        self._disputed = self._not_unanimous()

    def __repr__(self) -> str:
        names = ", ".join(self.consensuses) or "workers"
        return f"<Comparison of {names}: {len(self.passages):,} passages>"

    def select(
        self,
        *,
        disagree: bool = False,
        kind: str | None = None,
        label: str | None = None,
        worker: str | None = None,
        method: str | None = None,
        below: float | None = None,
        text: str | None = None,
        document: str | None = None,
        pair: tuple[str, str] | None = None,
        confusion: tuple[str, str] | None = None,
        erring: bool = False,
    ) -> "Selection":
        """The passages that pass every filter given, in reading order.

        - `disagree`: the methods differ, or with fewer than two of them the workers do
        - `kind`: an error of `worker`; else of a method against gold; without gold, of any worker
        - `erring`: any error of `worker`
        - `below`: a method's span has less confidence than this
        - `label`: the error or span has this label
        - `worker`: they judged the unit; `method`: look at this method's spans and errors alone
        - `text`: the passage holds this, in any case
        - `document`: its `doc`, or the id of a unit without one
        - `pair`: these two workers both judged the unit, and differ here
        - `confusion`: the right label and the one that `worker` gave, as in their confusion matrix
        """
        self._check(kind, worker, method)
        found = [self._disputed] if disagree else []
        if kind and worker is None and self._scores_methods:
            found.append(_where(self._method_errors, kind=kind, source=method))
        elif kind or erring:
            found.append(_where(self._worker_errors, kind=kind, source=worker))
        if below is not None:
            spans = _where(self._method_spans, source=method)
            found.append(spans[spans["confidence"] < below])
        if pair is not None:
            found.append(self._differences(*pair))
        if confusion is not None:
            found.append(self._confused(worker, *confusion))
        if label:
            found = [_with_label(each, label) for each in found or [self._spans_of(worker, method)]]

        keep = np.ones(len(self.passages), bool)
        for marks in found:
            keep &= np.bincount(marks["passage"], minlength=len(keep)) > 0
        if worker is not None:
            keep &= np.isin(self.passages.position, _where(self._judged, source=worker)["position"])
        if document is not None:
            keep &= (self._documents == document)[self.passages.position]
        if text:
            wanted = text.lower()
            keep &= np.array([wanted in each for each in self._texts], bool)
        return Selection(self, np.flatnonzero(keep), found, worker, text)

    def posteriors(self, passage: Passage, method: str) -> pd.DataFrame | None:
        """Each token's `start`, `end`, `word` and chance of each tag, if the method has them."""
        self._check(None, None, method)
        consensus = self.consensuses[method]
        if consensus.posteriors is None:
            return None
        table = consensus.token_posteriors(passage.position).rename_axis("word").reset_index()
        start, end = consensus.corpus.tokens[passage.position].T
        table = pd.concat([pd.DataFrame({"start": start, "end": end}), table], axis=1)
        return table[(start < passage.end) & (passage.start < end)].reset_index(drop=True)

    def scoreboard(
        self, match: Match | None = None, split: str | None = None, *, use_gold: bool = True
    ) -> pd.DataFrame:
        """`scoreboard` of these methods."""
        return scoreboard(self.consensuses, match, split, use_gold=use_gold)

    def _check(self, kind: str | None, worker: str | None, method: str | None) -> None:
        choices = {
            "kind of error": KINDS,
            "worker": self.corpus.workers,
            "method": self.consensuses,
        }
        for (what, names), name in zip(choices.items(), (kind, worker, method), strict=True):
            if name is not None and name not in names:
                raise InputError(f"There is no {what} {name!r} here. Check the spelling.")

    def _spans_of(self, worker: str | None, method: str | None) -> pd.DataFrame:
        if worker is not None:
            return _where(self._worker_spans, source=worker)
        if method is not None:
            return _where(self._method_spans, source=method)
        return self._all_spans

    def _confused(self, worker: str | None, right: str, given: str) -> pd.DataFrame:
        errors = _where(self._worker_errors, source=worker)
        labels = errors[["label", "given"]].astype(object).fillna(NO_SPAN)
        if right != given:
            return errors[(labels["label"] == right) & (labels["given"] == given)]
        spans = _where(self._worker_spans, source=worker, label=given)
        wrong = errors.loc[labels["label"] != labels["given"], ["passage", "start", "end"]]
        near = spans.reset_index().merge(wrong, on="passage", suffixes=("", "_wrong"))
        inside = (near["start_wrong"] <= near["start"]) & (near["end"] <= near["end_wrong"])
        return spans.drop(near.loc[inside, "index"])

    def _differences(self, first: str, second: str) -> pd.DataFrame:
        spans = self._worker_spans[self._worker_spans["source"].isin([first, second])]
        for worker in (first, second):
            self._check(None, worker, None)
            spans = spans[spans["position"].isin(_where(self._judged, source=worker)["position"])]
        return spans.drop_duplicates(["passage", "span"], keep=False)

    def _not_unanimous(self) -> pd.DataFrame:
        spans = self._method_spans if len(self.consensuses) > 1 else self._worker_spans
        voters = np.array([len(unit.judgments) for unit in self.corpus])[spans["position"]]
        votes = spans.groupby(["passage", "span"])["span"].transform("size")
        return spans[votes < (len(self.consensuses) if len(self.consensuses) > 1 else voters)]


def scoreboard(
    consensuses: Mapping[str, Consensus],
    match: Match | None = None,
    split: str | None = None,
    *,
    use_gold: bool = True,
) -> pd.DataFrame:
    """A row for each method. `low` and `high` bound its F1, and `gap` is that minus the best.

    Without gold nothing can say which method is best: the scores then tell how close each is
    to the first, with no gaps. `attrs` names what was scored `against`, and how. Turn off
    `use_gold` if the methods were given the gold, since they then cannot fail against it.
    """
    if not consensuses:
        raise InputError("There is no method to score. Choose at least one.")
    name, first = next(iter(consensuses.items()))
    corpus = first.corpus
    match = match or usual_match(corpus)
    gold = corpus.scoring_gold if use_gold else {}
    right = gold or {unit.id: answer.spans for unit, answer in first}
    scores = [evaluate(each, right, match=match, split=split) for each in consensuses.values()]
    best = max(scores, key=lambda each: np.nan_to_num(each.f1))
    rows = []
    for own, consensus in zip(scores, consensuses.values(), strict=True):
        gap = paired_bootstrap(own, best) if gold and own is not best else (np.nan,) * 4
        rows.append(
            own.to_dict()
            | dict(intervals(own).loc["f1", ["low", "high"]])
            | dict(zip(("gap", "gap_low", "gap_high", "p_value"), gap, strict=True))
            | {"spans": sum(map(len, consensus.spans))}
        )
    table = pd.DataFrame(rows, pd.Index(consensuses, name="method"))
    table.attrs = {"against": "gold" if gold else name, "match": match}
    return table


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The passages that a filter found. Only the page that is asked for gets built."""

    comparison: Comparison
    passages: np.ndarray
    marks: Sequence[pd.DataFrame]
    worker: str | None
    text: str | None

    def __len__(self) -> int:
        return len(self.passages)

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} passages>"

    def to_frame(self) -> pd.DataFrame:
        """A row for each span in these passages, with the `source` that gave it."""
        spans = self.comparison._all_spans
        spans = spans[spans["passage"].isin(self.passages)].drop_duplicates(_SPAN_COLUMNS)
        spans = spans.sort_values(["position", "start"], kind="stable")
        return with_words(spans[_SPAN_COLUMNS], self.comparison.corpus)

    def pages(self, size: int = 10) -> int:
        return -(-len(self) // size)

    def page(self, number: int, size: int = 10) -> list[Passage]:
        """Pages count from 0, and one that does not exist is empty."""
        shown = self.passages[number * size : (number + 1) * size if number >= 0 else 0]
        marks = [each[each["passage"].isin(shown)] for each in self.marks]
        rows = [
            row for each in marks for row in each[["passage", "start", "end"]].to_numpy().tolist()
        ]
        return [self._build(i, [(a, b) for at, a, b in rows if at == i]) for i in shown]

    def _build(self, index: int, marks: list[tuple[int, int]]) -> Passage:
        owner, cuts = self.comparison, self.comparison.passages
        position, start, end = (int(each[index]) for each in (cuts.position, cuts.start, cuts.end))
        unit = owner.corpus.units[position]
        rows = [] if unit.gold is None else [Row.of(GOLD, "gold", unit.gold)]
        if owner.workers is not None and self.worker is not None:
            reference = owner.workers.references.lookup(self.worker, position)
            if reference is not None and (unit.gold is None or reference != unit.gold.spans):
                rows.append(Row("scored against", "reference", reference))
        for name, consensus in owner.consensuses.items():
            rows.append(Row.of(name, "method", consensus.answer(position)))
        if self.text:
            pattern = re.compile(re.escape(self.text), re.IGNORECASE)
            marks += [hit.span() for hit in pattern.finditer(unit.text, start, end)]
        return Passage.cut(position, unit, (start, end), rows, marks)


def threshold_curve(consensus: Consensus, gold: Known | None = None) -> pd.DataFrame:
    """By `threshold`: the `spans` that reach it, their mean `confidence`, and any scores against
    `gold`. The consensus must have been predicted with a threshold of 0.05 or less."""
    match, rows = usual_match(consensus.corpus), {}
    for threshold in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        kept = [
            tuple(s for s in own if (s.confidence or 0) >= threshold) for own in consensus.spans
        ]
        confidence = pd.Series([span.confidence for own in kept for span in own], dtype=float)
        scores = evaluate(Consensus(consensus.corpus, kept), gold, match=match) if gold else None
        rows[threshold] = {"spans": len(confidence), "confidence": confidence.mean()}
        rows[threshold] |= scores.to_dict() if scores else {}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("threshold")


def with_words(places: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """The table with each unit's `id` in place of its `position`, and the `span` that it names."""
    units = [corpus.units[position] for position in places["position"]]
    words = [u.text[a:b] for u, a, b in zip(units, places["start"], places["end"], strict=True)]
    named = places.drop(columns="position").reset_index(drop=True)
    named.insert(0, "id", [unit.id for unit in units])
    named.insert(named.columns.get_loc("end") + 1, "span", words)
    return named


Answer = tuple[int, str, tuple[Span, ...]]
"""A unit's position, the source that answered it, and the spans."""


def _list_sources(answers: Sequence[Answer]) -> pd.DataFrame:
    sources = pd.DataFrame([each[:2] for each in answers], columns=["position", "source"])
    return sources.astype({"position": int, "source": "category"})


def _list_spans(answers: Sequence[Answer]) -> pd.DataFrame:
    """`span` is a number that equal spans share."""
    table = SpanTable([spans for _, _, spans in answers])
    numbers: dict[Span, int] = {}
    return (
        _list_sources(answers)
        .iloc[table.answer]
        .assign(
            start=table.start,
            end=table.end,
            label=table.label,
            span=np.array([numbers.setdefault(span, len(numbers)) for span in table.spans], int),
            confidence=np.array([span.confidence for span in table.spans], float),
        )
    )


def _list_errors(answers: Sequence[Answer], right: Mapping[int, tuple[Span, ...]]) -> pd.DataFrame:
    errors = find_errors([spans for _, _, spans in answers], [right[p] for p, _, _ in answers])
    return errors.join(_list_sources(answers), on="answer")


def _place(passages: Passages, marks: pd.DataFrame) -> pd.DataFrame:
    """A row for each passage that a span or error touches, with names that compare quickly."""
    row, passage = passages.touched(marks["position"], marks["start"], marks["end"])
    names = marks.columns.intersection(["source", "kind", "label", "given"])
    return (
        marks.astype(dict.fromkeys(names, "category"))
        .iloc[row]
        .reset_index(drop=True)
        .assign(passage=passage)
    )


def _where(marks: pd.DataFrame, **values: str | None) -> pd.DataFrame:
    for column, value in values.items():
        marks = marks if value is None else marks[marks[column] == value]
    return marks


def _with_label(marks: pd.DataFrame, label: str) -> pd.DataFrame:
    return marks[(marks.filter(["label", "given"]) == label).any(axis=1)]
