"""Bulk decisions: what a rule would change, the rules that a decision suggests, and the phrases
and labels that are worth one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from random import Random
from typing import ClassVar, NamedTuple

import pandas as pd

from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import Range, Span, Unit, shifted
from crowdlab.review.decisions import BULK, Edit, overrule, touches, vouched
from crowdlab.review.passage import Covered, reaching, runs
from crowdlab.review.rules import (
    Answers,
    EdgeRule,
    LabelRule,
    Rule,
    SameCorrection,
    marked,
    other_labels,
)
from crowdlab.review.session import Review

NO_SPAN = "(no span)"
_CONTEXT = 60  # characters on each side


class Change(NamedTuple):
    position: int
    before: tuple[Span, ...]
    edit: Edit
    support: int  # of the unit's `workers`, those who answered as the edit does
    workers: int


class Preview:
    """What some rules would do; where two meet, the first. Nothing is stored before `apply`.

    `changes` come with those that the fewest workers support first. Places that were decided one
    by one are never touched, and `kept` counts those that the rules would have changed. The rules
    work on the final labels, or with `proposals` on the answers that the reviewer has before them.
    """

    COLUMNS: ClassVar = ["id", "left", "now", "becomes", "right", "support", "workers"]

    def __init__(self, review: Review, *rules: Rule, proposals: bool = False) -> None:
        review.sync()
        self.review, self.rules, self.kept, self._proposals = review, rules, 0, proposals
        self.changes: list[Change] = []
        self._obeying: list[Edit] = []  # fixed too, so that the model cannot go back on them
        spans_at = review.answer if proposals else review.learned_answers().spans.__getitem__
        stored = {(at, e.place): e for at, own in review.outcome.edits.items() for e in own}
        for position, edit, (before, *given) in self._edits(spans_at):
            if self._is_checked(position, edit.place):
                self.kept += before != edit.spans
            elif before != edit.spans:
                support = sum({*own} == {*edit.spans} for own in given)
                self.changes.append(Change(position, before, edit, support, len(given)))
            elif edit != stored.get((position, edit.place)):
                self._obeying.append(edit)
        self.changes.sort(key=lambda change: change.support / change.workers)

    @property
    def subject(self) -> str:
        return "; ".join(map(str, self.rules))

    @property
    def obeying(self) -> int:
        """How many more places are right already, and are settled with the rest."""
        return len(self._obeying)

    def __len__(self) -> int:
        return len(self.changes)

    def __repr__(self) -> str:
        texts = counted(len({change.position for change in self.changes}), "texts")
        kept = f" It leaves alone {counted(self.kept, 'places')} that you decided otherwise."
        agreeing = f" The answer agrees already in {counted(self.obeying, 'places')}."
        changing = f"{self.subject}: this changes {counted(len(self), 'places')} in {texts}."
        return changing + agreeing * bool(self.obeying) + kept * bool(self.kept)

    def to_frame(self) -> pd.DataFrame:
        """A row for each change. `support` of the unit's `workers` answered as the rule does."""
        rows = []
        for change in self.changes:
            unit, (start, end) = self.review.corpus.units[change.position], change.edit.place
            shown = (marked(unit.text, s, (start, end)) for s in (change.before, change.edit.spans))
            left = "…" * (start > _CONTEXT) + unit.text[max(0, start - _CONTEXT) : start]
            right = unit.text[end : end + _CONTEXT] + "…" * (end + _CONTEXT < len(unit.text))
            rows.append((unit.id, left, *shown, right, change.support, change.workers))
        return pd.DataFrame(rows, columns=self.COLUMNS)

    def apply(self, skip: Collection[int] = ()) -> int:
        """Store the changes, but for the rows to `skip`, as one decision. Gives their number."""
        now = Preview(self.review, *self.rules, proposals=self._proposals)
        if (now.changes, now._obeying) != (self.changes, self._obeying):
            raise InputError("The answers have changed since this preview. Preview it again.")
        edits = [change.edit for row, change in enumerate(self.changes) if row not in skip]
        if not edits and not self._obeying:
            raise InputError("There is no place to apply this to.")
        trials, applied = self._trials(), len(edits) / len(self) if self.changes else 1
        trials = Random(0).sample(trials, round(applied * len(trials)))  # some would be skipped too
        self.review.decide(BULK, self.subject, edits + self._obeying, trials)
        return len(edits)

    def _edits(
        self, spans_at: Callable[[int], Sequence[Span]]
    ) -> Iterator[tuple[int, Edit, list[tuple[Span, ...]]]]:
        """Each with its text's position, and the answers in its place."""
        answers, taken = Answers(self.review.corpus, spans_at), defaultdict[int, Covered](Covered)
        for rule in self.rules:
            for position, old, new in rule.swaps(self.review.corpus, answers):
                place = min(s.start for s in (*old, *new)), max(s.end for s in (*old, *new))
                if not taken[position].touches(*place):
                    taken[position].add(*place)
                    near, ruled = answers.near(position, place), [vouched(s, BULK) for s in new]
                    edit = self.review.edit(position, old, ruled, answer=near[0], given=near[1:])
                    yield position, edit, near

    def _trials(self) -> list[Edit]:
        """What the rules would do in the checked places, had these kept the model's answer."""
        corpus, outcome = self.review.corpus, self.review.outcome
        checked = sorted({*outcome.by_hand, *map(corpus.positions.__getitem__, outcome.gold)})
        if not checked:
            return []
        own = self.review.model.predict(corpus.select(checked), threshold=outcome.threshold).spans
        answers = {
            position: overrule(spans, outcome.by_rule.get(position, ()))
            for position, spans in zip(checked, own, strict=True)
        }
        edits = self._edits(lambda position: answers.get(position, ()))
        return [edit for position, edit, _ in edits if self._is_checked(position, edit.place)]

    def _is_checked(self, position: int, place: Range) -> bool:
        outcome = self.review.outcome
        by_hand = (edit.place for edit in outcome.by_hand.get(position, ()))
        return outcome.corpus.units[position].id in outcome.gold or touches(by_hand, place)


def offers(review: Review) -> list[Preview]:
    """A preview for each correction in the latest dispute that fits elsewhere, largest first."""
    review.sync()
    outcome, run = review.outcome, list[int]()
    for number, decision in reversed(outcome.decisions.items()):
        moved_on = run and (
            decision.edits[0].checked or outcome.first(number)[0] != outcome.first(run[0])[0]
        )
        if moved_on or len(decision.edits) > 1 or decision.action == BULK:
            break
        run.append(number)
    if not run:
        return []
    position = outcome.first(run[0])[0]
    before = overrule(review.proposed.spans[position], outcome.edits[position][: -len(run)])
    after = review.answer(position)
    rules = dict.fromkeys(_corrections(review.corpus.units[position], before, after))
    previews = (Preview(review, rule, proposals=True) for rule in rules)
    return sorted(filter(len, previews), key=len, reverse=True)


def recurring(review: Review) -> pd.DataFrame:
    """The phrases whose undecided places have the most `doubt`, each with its `answer` so far,
    the workers' `votes`, and the `label` that they gave it most. A phrase must have two such
    `places` at least."""
    review.sync()
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    doubt: dict[str, float] = defaultdict(float)
    index = Answers(review.corpus, review.answer)
    for position, unit in enumerate(review.corpus):
        decided = Covered(edit.place for edit in review.outcome.edits.get(position, ()))
        spans = chain(review.answer(position), *(each.spans for each in unit.judgments))
        for place in sorted({(s.start, s.end) for s in spans if not s.fragments}):
            given, *said = (_label_at(near, place) for near in index.near(position, place))
            if given is None or decided.touches(*place) or not said:
                continue
            phrase = unit.text[slice(*place)]
            answers[phrase][given] += 1
            votes[phrase].update(filter(None, said))
            doubt[phrase] += (1 - said.count(given) / len(said)) ** 2
    rows = [
        (phrase, own.total(), _listed(own), _listed(votes[phrase]), doubt[phrase])
        for phrase, own in answers.items()
        if own.total() > 1 and doubt[phrase]
    ]
    table = pd.DataFrame(rows, columns=["phrase", "places", "answer", "votes", "doubt"])
    table["label"] = [_commonest_label(votes[phrase]) for phrase in table["phrase"]]
    return table.sort_values(["doubt", "phrase"], ascending=[False, True]).set_index("phrase")


def _corrections(unit: Unit, before: Sequence[Span], after: Sequence[Span]) -> Iterator[Rule]:
    """A rule for each stretch of overlapping spans that differs, and for each label or edge that
    changed."""
    for start, end in runs((span.start, span.end) for span in (*before, *after)):
        old, new = (shifted(reaching(each, (start, end)), -start) for each in (before, after))
        words = unit.text[start:end]
        if old != new and words == " ".join(words.split()):
            yield SameCorrection(words, old, new)
        if len(old) != 1 or len(new) != 1:
            continue
        (was,), (now,) = old, new
        if was.ranges == now.ranges and was.label != now.label:
            yield LabelRule(was.label, now.label, unit.doc)
        elif was.label == now.label:
            if leading := words[: max(was.start, now.start)].strip():
                yield EdgeRule(leading.lower(), "start", now.label, include=now.start < was.start)
            if trailing := words[min(was.end, now.end) :].strip():
                yield EdgeRule(trailing.lower(), "end", now.label, include=now.end > was.end)


def recurring_labels(review: Review) -> pd.DataFrame:
    """The `LabelRule`s that would change two undecided `places` or more, by what they say.

    Each `rule` is for one document where units have one, since a name can be a city in one report
    and a team in the next. `doubt` sums the share of the two labels' votes that the new one has.
    """
    review.sync()
    shares: dict[LabelRule, list[float]] = defaultdict(list)
    for position, unit in enumerate(review.corpus):
        decided = Covered(edit.place for edit in review.outcome.edits.get(position, ()))
        votes = Counter(span for each in unit.judgments for span in each.spans)
        for old, new in other_labels(unit, review.answer(position)):
            if not decided.touches(old.start, old.end):
                share = votes[new] / (votes[new] + votes[old])
                shares[LabelRule(old.label, new.label, unit.doc)].append(share)
    rows = [(str(r), r, len(own), sum(own)) for r, own in shares.items() if len(own) > 1]
    table = pd.DataFrame(rows, columns=["label rule", "rule", "places", "doubt"])
    table = table.sort_values(["doubt", "label rule"], ascending=[False, True])
    return table.set_index("label rule")


def _label_at(near: Sequence[Span], place: Range) -> str | None:
    """The label of exactly this range; None if the spans there have other edges."""
    return next((s.label for s in near if s.ranges == (place,)), None) if near else NO_SPAN


def _commonest_label(votes: Counter[str]) -> str | None:
    return next((label for label, _ in votes.most_common() if label != NO_SPAN), None)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.most_common())
