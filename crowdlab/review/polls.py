"""The closed questions that a reviewer may settle, each with the workers' votes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from crowdlab.aggregate.questions import QuestionModel
from crowdlab.core.consensus import Consensus
from crowdlab.core.questions import LINK, Question, Target, choice, collect
from crowdlab.core.records import Judgment, Range, Span
from crowdlab.review.decisions import Edit, Value, ends_of
from crowdlab.review.passage import reaching
from crowdlab.review.values import moved, values_of


@dataclass(frozen=True)
class Poll:
    """One question about one target. `value` is the answer now, or None if there is none."""

    target: Target
    question: Question
    value: Any
    options: Sequence[Any]  # the values that it was given, and then the question's others
    votes: Mapping[Any, Sequence[str]] = field(default_factory=dict)  # the workers, by value
    decided: bool = False

    @property
    def place(self) -> Range:
        """A link lies where it starts, and a label of the text in the range 0:0."""
        return _range(self.target)

    @property
    def disputed(self) -> bool:
        return bool(self.votes.keys() - {self.value})

    def describe(self, text: str) -> str:
        words = " → ".join(f"“{shortened(end.covered(text))}”" for end in ends_of(self.target))
        label = f" {self.target[0]}" if isinstance(self.target, tuple) else ""
        name = "" if self.question == LINK else f" {self.question.name}"
        return f"{words or 'The text’s'}{label}{name}"


def in_words(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " + ".join(map(in_words, value))
    return "none" if value is None else ("no", "yes")[value] if type(value) is bool else str(value)


class Polls:
    """The polls of a corpus, for which `model` has `proposed` an answer."""

    def __init__(self, model: QuestionModel, proposed: Consensus) -> None:
        self._corpus, self._linkers = proposed.corpus, model.linkers
        self._settled = list(model.settle(proposed))
        self._values = {question: ballots.values for question, ballots, *_ in self._settled}
        self._labels = {  # of the spans or links that each question is asked about
            question: {_label(target) for target in ballots.targets}
            for question, ballots, *_ in self._settled
        }

    def __bool__(self) -> bool:
        return bool(self._settled)

    @property
    def link_labels(self) -> list[str]:
        return sorted(self._labels.get(LINK, ()))

    def doubts(self, edits: Mapping[int, Sequence[Edit]]) -> pd.DataFrame:
        """The range and `doubt` of each poll on which workers differ. A decided one has none."""
        decided = {(p, *v[:2]) for p, own in edits.items() for edit in own for v in edit.values}
        rows = []
        for question, ballots, _, confidences in self._settled:
            first = ballots.value[np.searchsorted(ballots.item, ballots.item)]
            for item in np.unique(ballots.item[ballots.value != first]).tolist():
                position, target = int(ballots.positions[item]), ballots.targets[item]
                is_open = (position, target, question) not in decided
                rows.append((position, *_range(target), is_open * (1 - confidences[item])))
        kinds = {"position": int, "start": int, "end": int, "doubt": float}
        return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)

    def of(self, position: int, answer: Judgment, edits: Sequence[Edit]) -> list[Poll]:
        """A unit's polls about its `answer`, in reading order."""
        if not self:
            return []
        now = {each[:2]: choice(each.value) for each in values_of(answer)}
        given = [v for edit in edits for v in edit.values]
        decided = {each[:2] for each in moved(given, answer.spans)}
        old = [edit.place for edit in edits if edit.links is not None]
        votes = self._votes(position, answer.spans)
        targets = {"text": [None], "span": answer.spans, "link": answer.linked()}
        asked = [
            (target, question)
            for question, labels in self._labels.items()
            for target in targets.get(question.about, ())
            if _label(target) in labels
        ]
        polls = []
        for target, question in dict.fromkeys([*votes, *asked, *now, *sorted(decided, key=str)]):
            if question != LINK and question not in self._values:
                continue  # free text
            if question.about == "link" and (target, LINK) not in now:
                continue
            own, others = votes.get((target, question), {}), self._values.get(question, [False])
            is_flag = isinstance(others[0], bool)
            value = now.get((target, question), False if is_flag else None)
            options = [True, False] if is_flag else [*dict.fromkeys([*own, *others])]
            is_old = question == LINK and any(reaching(ends_of(target), each) for each in old)
            is_decided = is_old or (target, question) in decided
            polls.append(Poll(target, question, value, options, own, is_decided))
        return sorted(polls, key=lambda poll: (ends_of(poll.target), poll.question != LINK))

    def _votes(self, position: int, spans: Sequence[Span]) -> dict[Any, dict[Any, list[str]]]:
        votes: dict[Any, dict[Any, list[str]]] = defaultdict(dict)
        unit = self._corpus.select([position])
        for question, each in collect(unit, [spans], self._linkers, unraised=False).items():
            for item, worker, value in zip(each.item, each.worker, each.value, strict=True):
                own = votes[each.targets[item], question]
                own.setdefault(each.values[value], []).append(each.workers[worker])
        return {k: dict(sorted(own.items(), key=lambda v: -len(v[1]))) for k, own in votes.items()}


def within(passage: Range, polls: Iterable[Poll]) -> tuple[Poll, ...]:
    """The labels of a text are in its first passage."""
    return tuple(poll for poll in polls if passage[0] <= poll.place[0] < max(passage[1], 1))


def as_given(polls: Iterable[Poll], worker: str | None = None) -> tuple[Value, ...]:
    """The values as they stand, or as this worker gave them."""
    if worker is None:
        return tuple(Value(p.target, p.question, p.value) for p in polls if p.value is not None)
    return tuple(
        Value(poll.target, poll.question, value)
        for poll in polls
        for value, workers in poll.votes.items()
        if worker in workers
    )


def _range(target: Target) -> Range:
    return next(((end.start, end.end) for end in ends_of(target)), (0, 0))


def _label(target: Target) -> str:
    return target.label if isinstance(target, Span) else target[0] if target else ""


def shortened(words: str) -> str:
    return words if len(words) <= 40 else f"{words[:20]}…{words[-20:]}"
