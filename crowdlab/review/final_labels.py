"""What follows from decisions: what they teach a model, and the final labels.

Everything here is a function of a corpus, the decisions in force and a model that has seen none
of them. So the labels cannot depend on the order of refits, undos and restarts.
"""

import logging
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress, dropwhile, islice
from operator import ne

import pandas as pd

from crowdlab.aggregate.audit import Amended, Estimate, drawing_order, estimate
from crowdlab.aggregate.base import Aggregator
from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import InputError
from crowdlab.core.questions import Question
from crowdlab.core.records import Check, Judgment, Known, Range, Span
from crowdlab.core.text import merge, trim
from crowdlab.review.decisions import (
    BULK,
    PROVENANCE,
    Decision,
    Edit,
    TextIndex,
    Value,
    overrule,
    provenance_of,
)
from crowdlab.review.passage import reaching
from crowdlab.review.values import gold_flags, with_decisions, with_gold_values

log = logging.getLogger(__name__)

_GROWING = ("stored", "decisions", "edits", "by_hand", "by_rule", "_placed", "_sampled", "_turns")


class AppliedDecisions:
    """Some decisions, applied to the corpus of `index`, which was read with `label_names`.

    `decisions` are those that have a text here, and `edits` lists their edits by the position of
    the unit; `by_hand` lacks those of bulk decisions, which `by_rule` has with their trials.
    Offsets mean nothing in another text, so `stale` counts the other decisions. With `use_gold`,
    the corpus's gold counts as checked too, and no bulk decision changes it. `threshold` is that
    of `predict`.
    """

    def __init__(
        self,
        index: TextIndex,
        stored: Mapping[int, Decision],
        label_names: Mapping[str, str] | None = None,
        use_gold: bool = False,
        threshold: float | None = None,
    ) -> None:
        self.gold: Known = index.corpus.gold if use_gold else {}
        self.threshold = threshold
        self.corpus, self._index, self._label_names = index.corpus, index, label_names or {}
        self.stored: Mapping[int, Decision] = {}
        self.decisions: dict[int, Decision] = {}
        self.edits: dict[int, list[Edit]] = {}
        self.by_hand: dict[int, list[Edit]] = {}
        self.by_rule: dict[int, list[Edit]] = {}
        self._placed: dict[int, list[tuple[int, Edit]]] = {}
        self._sampled: dict[int, list[Edit]] = {}
        self._turns: dict[int, int] = {}
        self._read: dict[tuple[int, bool], tuple[Range, ...]] = {}
        self._extend(stored)

    def following(self, stored: Mapping[int, Decision]) -> "AppliedDecisions":
        """The same at a later moment. Unless a decision went, only the new ones are applied."""
        if stored is self.stored or stored == self.stored:
            return self
        later = AppliedDecisions(
            self._index, {}, self._label_names, bool(self.gold), self.threshold
        )
        if dict(islice(stored.items(), len(self.stored))) == self.stored:
            vars(later).update({name: copy(vars(self)[name]) for name in _GROWING})
        later._extend(stored)
        return later

    def changed_since(self, earlier: "AppliedDecisions") -> list[int]:
        """The positions of the texts whose edits differ."""
        old, new = earlier.edits, self.edits
        differing = compress(new, map(ne, new.values(), map(old.get, new)))
        return [*differing, *(old.keys() - new.keys())]

    def is_checked(self, position: int, place: Range | None = None, sampled: bool = False) -> bool:
        """Whether the reviewer vouched for every word in this range, or in the whole text. The
        range 0:0 stands for the labels of the text."""
        text = self.corpus.units[position].text
        edits = (self._sampled if sampled else self.edits).get(position, ())
        if place == (0, 0):
            closing = (each for each in edits if each.checked)
            return any(e.checked == place or any(not v.target for v in e.values) for e in closing)
        if (position, sampled) not in self._read:
            self._read[position, sampled] = merge(text, (e.checked for e in edits if e.checked))
        (start, end), read = trim(text, *place or (0, len(text))), self._read[position, sampled]
        if start == end:
            return any(each.checked for each in edits)
        before = bisect(read, (start, len(text)))
        return before > 0 and end <= read[before - 1][1]

    def to_frame(self) -> pd.DataFrame:
        """A row for each decision, by its number. `id` is the first unit that it edits."""
        rows = [
            (d.time, self.corpus.units[self.first(number)[0]].id, d.action, d.subject, len(d.edits))
            for number, d in self.decisions.items()
        ]
        numbers = pd.Index(self.decisions, name="decision", dtype=int)
        return pd.DataFrame(rows, numbers, ["time", "id", "action", "span", "places"])

    def first(self, number: int) -> tuple[int, Edit]:
        """A decision's first edit, after its unit's position."""
        if number not in self.decisions:
            raise InputError(f"Decision {number} is not in force. Choose one from the list.")
        return self._placed[number][0]

    def repeating(self, number: int) -> list[int]:
        """The later decisions by hand that would keep this one in force, as a confirmation does."""
        edits: dict[int, list[Edit]] = {}
        for position, edit in self._placed[number]:
            edits.setdefault(position, []).append(edit)
        return [
            later
            for later, placed in self._placed.items()
            if later > number and self.decisions[later].action != BULK
            if any(edit.repeats(each) for at, edit in placed for each in edits.get(at, ()))
        ]

    @cached_property
    def known(self) -> dict[str, tuple[Span, ...]]:
        """The right spans of the units that were checked from end to end."""
        return {
            self.corpus.units[position].id: overrule((), edits)
            for position, edits in sorted(self.edits.items())
            if self.is_checked(position)
        }

    @cached_property
    def right(self) -> dict[str, tuple[Span, ...]]:
        """As `known`, with the gold if that is used."""
        edits = {self.corpus.units[position].id: own for position, own in self.edits.items()}
        return {u: overrule(gold, edits.get(u, ())) for u, gold in self.gold.items()} | self.known

    @cached_property
    def checks(self) -> list[Check]:
        """What was decided by hand in the other units, and no more."""
        return [
            Check(unit.id, *place, reaching(overrule((), self.edits[position]), place))
            for position, edits in sorted(self.by_hand.items())
            if (unit := self.corpus.units[position]).id not in self.right
            for place in merge(unit.text, [edit.place for edit in edits if edit.is_about_spans])
        ]

    def draw(self) -> Iterator[int]:
        """The positions of the random sample's units, in the order in which to check them.

        The sample speaks for the units without a right answer, so it passes over those that got
        theirs in another way.
        """
        for position in drawing_order(self.corpus):
            unit = self.corpus.units[position]
            if unit.id not in self.right or self.is_checked(position, sampled=True):
                yield position

    @cached_property
    def sample(self) -> list[str]:
        """The ids of the units of the draw that were checked, up to the first that was skipped.

        The ones that a reviewer would rather skip are the hard ones. A text that arrived later
        was not skipped: a unit that has moved back n turns may have n open units before it.
        """
        sample, still_open = [], 0
        for turn, position in enumerate(drawing_order(self.corpus) if self._sampled else ()):
            unit = self.corpus.units[position]
            if position not in self._sampled or not self.is_checked(position, sampled=True):
                still_open += unit.id not in self.right
            elif still_open <= max(0, turn - self._turns[position]):
                sample.append(unit.id)
        return sample

    def teach(self, model: Aggregator) -> Aggregator:
        """A model that has learned from the decisions. `model` stays as it is."""
        known, checks = self.lessons(model)
        return model.learn(self.corpus, known, checks) if self.right or checks else model

    def lessons(self, model: Aggregator) -> tuple[Known, list[Check]]:
        """What this method learns from. One that must be fitted again takes only whole units."""
        # Trust is by definition measured on gold, so choosing that vote offers the gold.
        gold = self.corpus.gold if model.name == "trust-vote" else {}
        return {**gold, **self.right}, self.checks if model.learns_quickly else []

    def propose(self, model: Aggregator) -> Consensus:
        """The model's own answer for each unit, or its gold if that is used."""
        proposed = model.predict(self.corpus, known=self.gold, threshold=self.threshold)
        return with_gold_values(proposed, self._gold_flags) if self.gold else proposed

    def predict(self, model: Aggregator) -> Consensus:
        """The model's answer for each unit, overruled by the decisions."""
        return self.overrule(model, self.propose(model))

    def estimate(self, model: Aggregator) -> Estimate | None:
        """The quality of the final labels that nobody checked, by the random sample and any gold.

        `model` has not learned from the decisions.
        """
        if self._hides_a_rule():
            log.warning(
                "A bulk decision has no record of what it would do to the checked sample, so the "
                "quality is unknown. Withdraw it, and state its rule again."
            )
            return None
        right = self.right
        return estimate(
            model,
            self.corpus,
            {unit: right[unit] for unit in (*self.gold, *self.sample)},
            known=right,
            checks=self.checks,
            threshold=self.threshold,
            amend=self._amend,
        )

    @cached_property
    def _gold_flags(self) -> set[Question]:
        return gold_flags(self.corpus)

    def _amend(self, position: int, spans: tuple[Span, ...]) -> Amended:
        """A checked unit stands for the others, so it gets the rules and not its corrections."""
        if self.corpus.units[position].id in self.right:
            return spans, overrule(spans, self.by_rule.get(position, ()))
        corrected = overrule(spans, self.by_hand.get(position, ()))
        return corrected, overrule(spans, self.edits.get(position, ()))

    def _hides_a_rule(self) -> bool:
        """Whether a bulk decision without trials came after some of the sample."""
        since = dropwhile(lambda each: not each.sampled, self.decisions.values())
        return any(each.action == BULK and each.trials is None for each in since)

    def overrule(self, model: Aggregator, proposed: Consensus) -> Consensus:
        """As `predict`, from the model's own answer for the corpus."""
        return proposed.amended(self.answers(model, proposed, sorted(self.edits)))

    def answers(
        self, model: Aggregator, proposed: Consensus, positions: Sequence[int]
    ) -> dict[int, Judgment]:
        """The same for these units. The workers' values follow spans that were edited."""
        edits = [self.edits.get(position, []) for position in positions]
        spans = [overrule(proposed.spans[p], own) for p, own in zip(positions, edits, strict=True)]
        again = model.complete(Consensus(self.corpus.select(positions), spans), self.threshold)
        again = with_gold_values(again, self._gold_flags) if self.gold else again
        return {p: with_decisions(again.answer(n), edits[n]) for n, p in enumerate(positions)}

    def _extend(self, stored: Mapping[int, Decision]) -> None:
        """Lists are replaced and never changed, since an earlier moment may share them."""
        for number, decision in islice(stored.items(), len(self.stored), None):
            if placed := self._place(decision, decision.edits):
                self.decisions[number], self._placed[number] = decision, placed
            is_bulk = decision.action == BULK
            for position, edit in placed + self._place(decision, decision.trials or ()):
                _append(self.by_rule if is_bulk else self.by_hand, position, edit)
            for position, edit in placed:
                if not (is_bulk and self.corpus.units[position].id in self.gold):
                    _append(self.edits, position, edit)
                if decision.sampled and not is_bulk:
                    _append(self._sampled, position, edit)
                    self._turns.setdefault(position, decision.turn)
        self.stored, self.stale = stored, len(stored) - len(self.decisions)

    def _place(self, decision: Decision, edits: Sequence[Edit]) -> list[tuple[int, Edit]]:
        """Those of the edits whose text is here, each after its unit's position."""
        if decision.label_names != self._label_names:
            edits = self._renamed(edits, decision.label_names)
        return [(at, edit) for edit in edits if (at := self._index.find(edit.anchor)) is not None]

    def _renamed(self, edits: Sequence[Edit], then: Mapping[str, str]) -> list[Edit]:
        """The edits, following labels that reading options have renamed since they were made."""
        now = self._label_names

        def rename(span: Span) -> Span:
            in_export = [old for old, new in then.items() if new == span.label] or [span.label]
            names = {now.get(old, old) for old in in_export}
            kept = len(names) > 1 or (span.label in self.corpus.labels and span.label not in now)
            return span if kept else replace(span, label=names.pop())

        def about(each: Value) -> Value:
            target = each.target
            if isinstance(target, tuple):
                return each._replace(target=(target[0], rename(target[1]), rename(target[2])))
            return each._replace(target=target and rename(target))

        return [
            replace(
                edit,
                values=tuple(map(about, edit.values)),
                spans=tuple(sorted(set(map(rename, edit.spans)))),
                links=edit.links and tuple((k, rename(a), rename(b)) for k, a, b in edit.links),
            )
            for edit in edits
        ]


def _append(edits: dict[int, list[Edit]], position: int, edit: Edit) -> None:
    edits[position] = [*edits.get(position, ()), edit]


def with_provenance(consensus: Consensus, marked_by: bool) -> Consensus:
    """Each span's `meta` says where it came from, and with `marked_by` which workers marked it."""

    def describe(span: Span, judgments: Iterable[Judgment]) -> Span:
        meta: dict[str, object] = {PROVENANCE: provenance_of(span) or consensus.method}
        if marked_by:
            meta["marked_by"] = [each.worker for each in judgments if span in each.spans]
        return replace(span, meta=meta)

    spans = [tuple(describe(s, unit.judgments) for s in own.spans) for unit, own in consensus]
    return replace(consensus, spans=spans)
