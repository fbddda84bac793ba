"""Whether disagreement comes from the guideline or from a person, and whether it has ended."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import counted
from crowdlab.core.flat import FlatJudgments
from crowdlab.core.records import Judgment, Known, Unit
from crowdlab.metrics.agreement import MEASURES, Agreement
from crowdlab.metrics.attribution import OWN, THEIRS, Problem, Topic, compare_labels, rate
from crowdlab.metrics.confusions import excerpt
from crowdlab.metrics.places import BLANK, Places
from crowdlab.metrics.rounds import split_rounds

CAUSES = ("guideline", "personal", "scattered")
EVERYONE, _CHECKED = "everyone", ""
_COLUMNS = (
    *("worker", "kind", "label", "given", "places", "rate", "usual", "current", "finding"),
    *("phrases", "id", "example"),
)
_PHRASES, _SEARCHED = 3, 50  # the commonest, among so many of the most disputed places
_HABITS = {
    "wrong label": "Gives {given} where the others give {label}",
    "boundary": "Gives {label} spans other edges than the others do",
    "missed": "Leaves out {label} spans that the others mark",
    "spurious": "Marks {given} spans that the others leave out",
}
_GAPS = {
    "wrong label": "Annotators differ between {label} and {given}",
    "boundary": "Annotators differ on where a span of {label} starts and ends",
    "missed": "Annotators differ on what counts as {label}",
}


class Diagnosis:
    """Compares every two annotators of a text within a round, on each label's kinds of difference.

    A *habit* is a difference that one annotator has far more often than the others have among
    themselves. A *gap* in the guideline is one that is still frequent without those annotators.
    `known` answers count as one more annotator's.

    - `gaps`, `habits`: a row for each that the recent work still shows, with an example
    - `problems`: both, and those that have ended, which are not `current`
    - `trends`: the rate of each problem in each round
    - `causes`: for each round, the share of marks that another annotator differs from, by cause
    - `progress`: the same within each group, beside its agreement

    >>> from crowdlab import Span
    >>> def answer(name): return Judgment(name, (Span(0, 6, "ORG" if name == "c" else "LOC"),))
    >>> corpus = Corpus(Unit(str(n), "Tarnby won.", (*map(answer, "abc"),)) for n in range(9))
    >>> Diagnosis(corpus).habits[["worker", "label", "given", "example"]].to_numpy().tolist()
    [['c', 'LOC', 'ORG', '[Tarnby] won.']]
    """

    def __init__(self, corpus: Corpus, known: Known | None = None) -> None:
        self.corpus, self.rounds = corpus, split_rounds(corpus) or {"all": corpus}
        parts = self.rounds.values()
        self._units = [_with_known(unit, known or {}) for part in parts for unit in part]
        is_same = not known and next(iter(parts)) is corpus
        self._flat = corpus.flat if is_same else FlatJudgments.of(self._units)
        self._places = Places(self._flat)
        rounds = np.arange(len(parts)).repeat([len(part) for part in parts])
        rows: list[tuple[Any, ...]] = []
        differing, marks = np.zeros((len(CAUSES), len(parts))), np.zeros(len(parts))
        topics = list(self._topics(rounds))
        compare_labels([*filter(None, chain(*topics))], len(corpus.workers))
        for topic, mirror in topics:
            problems, causes = topic.attribute(mirror)
            rows += map(self._describe, problems)
            differing += causes
            marks += topic.by_round(topic.counts[THEIRS, 1]) if topic.other == BLANK else 0
        names = pd.Index(self.rounds, name="round")
        self.causes = pd.DataFrame((differing / np.where(marks, marks, np.nan)).T, names, CAUSES)

        table = pd.DataFrame(rows, columns=[*_COLUMNS, "trend"]).astype({"current": bool})
        table = table[table["worker"] != _CHECKED]
        order = ["current", "places"]
        self.problems = table.sort_values(order, ascending=False, ignore_index=True)
        self.trends = pd.DataFrame(self.problems.pop("trend").tolist(), columns=names)
        current = self.problems[self.problems["current"]].drop(columns="current")
        self.gaps = current[current["worker"].isna()].drop(columns=["worker", "usual"])
        self.habits = current.dropna(subset="worker")

    @cached_property
    def progress(self) -> pd.DataFrame:
        """`agreement` is the figure to cite, and `low` and `high` are its 95% interval."""
        corpus, groups, rows = self.corpus, {EVERYONE: self}, []
        for name, members in (corpus.report.groups if corpus.report else {}).items():
            if len(set(members).intersection(corpus.workers)) > 1:
                groups[name] = Diagnosis(corpus.without_workers({*corpus.workers} - {*members}))
        measure = Agreement(corpus).figures[0]
        for group, own in groups.items():
            for name, part in own.rounds.items():
                agreement = Agreement(part).intervals().loc[measure]
                rows.append((group, name, *agreement, *own.causes.loc[name]))
        table = pd.DataFrame(rows, columns=["group", "round", "agreement", "low", "high", *CAUSES])
        table.attrs["measure"] = measure
        return table

    @property
    def latest(self) -> Corpus:
        return list(self.rounds.values())[-1]

    @property
    def is_followed(self) -> bool:
        """Whether there are rounds or groups to compare."""
        return len(self.rounds) > 1 or bool(self.corpus.report and self.corpus.report.groups)

    def summary(self) -> list[str]:
        """The split of the latest round's disagreement, and what has changed, in sentences."""
        latest, has_rounds = self.causes.iloc[-1], len(self.rounds) > 1
        if latest.isna().any():
            return []
        where = f"In round {latest.name}, the latest, a" if has_rounds else "A"
        lines = [f"{where} second annotator differs from {latest.sum():.0%} of the marks."]
        if latest.sum() and len(self.corpus.workers) < 3:
            lines[0] += " With two annotators, a gap in the guideline may be one person's habit."
        elif latest.sum():
            shared, personal, scattered = latest / latest.sum()
            lines[0] += (
                f" Of that, {shared:.0%} is shared by many and so the guideline's, {personal:.0%} "
                f"comes from individuals' habits, and {scattered:.0%} is scattered slips."
            )
        if has_rounds:
            measure = MEASURES[self.progress.attrs["measure"]]
            for group, own in self.progress.dropna(subset="agreement").groupby("group", sort=False):
                steps = [f"{row.agreement:.2f} in round {row.round}" for row in own.itertuples()]
                who = "Agreement" if group == EVERYONE else f"In the group {group}, agreement"
                lines += [f"{who} ({measure}) went from {steps[0]} to {steps[-1]}."] * (
                    len(own) > 1
                )
        if ended := int((~self.problems["current"]).sum()):
            work = "latest round" if has_rounds else "later texts"
            problems = counted(ended, "earlier problems")
            lines.append(f"The advice leaves out {problems}, eased or too rare in the {work}.")
        return lines

    def _topics(self, rounds: np.ndarray) -> Iterator[tuple[Topic, Topic | None]]:
        """Two labels come once, under the rarer, whose rate says more about the guideline."""
        flat, use = self._flat, np.bincount(self._flat.spans.label)
        cells = {label: self._places.of(label) for label in np.flatnonzero(use).tolist()}
        for label, own in cells.items():
            for other in sorted({BLANK, *np.unique(own.answer).tolist()}):
                if other in (BLANK, label):
                    yield Topic(own, flat, rounds, label, other), None
                elif (use[label], label) < (use[other], other):
                    mirror = Topic(cells[other], flat, rounds, other, label)
                    yield Topic(own, flat, rounds, label, other), mirror

    def _describe(self, problem: Problem) -> tuple[Any, ...]:
        """With rounds, a current problem is measured on the recent ones."""
        topic, counts = problem.topic, problem.counts
        if problem.is_current and len(self.rounds) > 1:
            counts = counts * problem.is_recent
        names, kind = self._flat.spans.labels, topic.kind
        label, given = (
            None if each == BLANK else names[each] for each in (topic.label, topic.other)
        )
        if problem.side == OWN:
            label, given, kind = given, label, "spurious" if kind == "missed" else kind
        worker = None if problem.worker is None else self._flat.workers[problem.worker]
        finding = (_GAPS if worker is None else _HABITS)[kind].format(label=label, given=given)
        weights = np.bincount(topic.cells.place[problem.cells], counts[0])
        places = np.count_nonzero(weights) if worker is None else round(weights.sum())
        places *= self._places.stride
        return (
            *(worker, kind, label, given, places, rate(counts.sum(axis=1)), problem.usual),
            *(problem.is_current, finding, *self._examples(topic, weights)),
            rate(topic.by_round(problem.counts, problem.cells)),
        )

    def _examples(self, topic: Topic, weights: np.ndarray) -> tuple[str, str, str]:
        """The phrases that weigh most, and the id and words of the first one's weightiest place."""
        phrases, examples = Counter[str](), dict[str, tuple[str, str]]()
        for place in np.argsort(-weights, kind="stable")[
            : min(_SEARCHED, np.count_nonzero(weights))
        ]:
            edges = topic.cells.edges[slice(*topic.cells.place.searchsorted([place, place + 1]))]
            usual = Counter(edges[edges != BLANK].tolist()).most_common(1)[0][0]
            text, start, end = self._places.ranges[usual].tolist()
            phrase = (unit := self._units[text]).text[start:end]
            phrases[phrase] += weights[place]
            examples.setdefault(phrase, (unit.id, excerpt(unit.text, start, end)))
        commonest = [phrase for phrase, _ in phrases.most_common(_PHRASES)]
        return "; ".join(commonest), *examples[commonest[0]]


def explain(problems: pd.DataFrame) -> list[str]:
    """Each of these rows of `gaps` or `habits` in words, with its figures and its example."""
    return [
        f"{each.finding}: {counted(each.places, 'places')}, {each.rate:.0%} of the comparisons"
        + (f" against {each.usual:.0%} among the others" if "usual" in problems else "")
        + f". Text {each.id} has “{each.example}”"
        for each in problems.itertuples()
    ]


def _with_known(unit: Unit, known: Known) -> Unit:
    if unit.id not in known:
        return unit
    return replace(unit, judgments=(*unit.judgments, Judgment(_CHECKED, tuple(known[unit.id]))))
