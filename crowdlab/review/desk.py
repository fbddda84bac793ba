"""A reviewer's actions, each stored as a decision, and the final labels that follow."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from crowdlab.aggregate.audit import drawing_order
from crowdlab.aggregate.base import Aggregator
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.questions import LINK, choice
from crowdlab.core.records import Judgment, Range, Span
from crowdlab.core.text import trim
from crowdlab.review.decision_file import DecisionFile, DecisionsInMemory
from crowdlab.review.decisions import (
    Decision,
    Edit,
    TextIndex,
    Value,
    overrule,
    provenance_of,
    swap,
    vouched,
)
from crowdlab.review.disputes import Dispute, subject_of
from crowdlab.review.final_labels import AppliedDecisions, with_provenance
from crowdlab.review.passage import reaching, runs
from crowdlab.review.polls import Poll, as_given, in_words, within
from crowdlab.review.proposals import Learner
from crowdlab.review.values import values_of
from crowdlab.storage.files import PathLike

log = logging.getLogger(__name__)


class Desk:
    """The part of a `Review` that needs no queue. `outcome` holds the decisions in force."""

    sampling = False
    """Whether the reviewer is checking the random sample, and not the disputes."""

    def __init__(
        self,
        corpus: Corpus,
        model: Aggregator,
        path: PathLike | None,
        label_names: Mapping[str, str],
        use_gold: bool,
        threshold: float | None,
    ) -> None:
        self.corpus, self._index, self._label_names = corpus, TextIndex(corpus), dict(label_names)
        self._store = DecisionsInMemory() if path is None else DecisionFile(path)
        stored = self._store.read()
        self.outcome = AppliedDecisions(self._index, stored, label_names, use_gold, threshold)
        if self.stale:
            log.warning(
                f"{path}: {self.stale:,} of the decisions are about texts that {corpus.name} does "
                "not have, or has changed. They are set aside, and stay in the file."
            )
        self._learner = Learner(model, self.outcome)

    @property
    def model(self) -> Aggregator:
        """As it last learned."""
        return self._learner.latest.model

    @property
    def proposed(self) -> Consensus:
        """The `model`'s own answers."""
        return self._learner.latest.answers

    @property
    def stale(self) -> int:
        """How many stored decisions are set aside, because their text has changed or is gone."""
        return self.outcome.stale

    @property
    def link_labels(self) -> list[str]:
        return self._learner.latest.polls.link_labels

    def sync(self) -> bool:
        """Take in what other reviews wrote to the file. Tells whether anything changed."""
        before, self.outcome = self.outcome, self.outcome.following(self._store.read())
        return self.outcome is not before

    def answer(self, position: int) -> tuple[Span, ...]:
        """A text's spans as the reviewer sees them: the proposals, overruled by the decisions."""
        return overrule(self.proposed.spans[position], self.outcome.edits.get(position, []))

    def polls(self, position: int) -> list[Poll]:
        """The closed questions about a text: its labels, its spans' attributes, and its links."""
        self.sync()
        edits = self.outcome.edits.get(position, [])
        return self._learner.latest.polls.of(position, self._answer(position), edits)

    def offer_links(self, head: Span, tail: Span) -> list[Poll]:
        """A poll for each label that a new link between these spans could have."""
        return [Poll((k, head, tail), LINK, False, [True, False]) for k in self.link_labels]

    def choose(self, dispute: Dispute, poll: Poll, value: Any) -> None:
        """Settle one of the dispute's `polls`. A link or a flag is True or False."""
        subject = f"{poll.describe(dispute.passage.unit.text)}: {in_words(value)}"
        values = [Value(poll.target, poll.question, choice(value))]
        self.settle(dispute.passage.position, values, subject)

    def settle(self, position: int, values: Sequence[Value], subject: str) -> None:
        """Store values as one decision. The spans that they are about stay from now on."""
        self.sync()
        answer = {span: span for span in self.answer(position)}
        if not values or any(len(answer.keys() & v.ends) < len(v.ends) for v in values):
            raise InputError(
                f"Text {self.corpus.units[position].id!r}: an attribute needs a span of the "
                "answer, and a link two different spans of the answer. Settle the spans first."
            )
        ends = dict.fromkeys(answer[end] for each in values for end in each.ends)
        kept = (vouched(end, provenance_of(end) or "kept") for end in ends)
        edits = [self.edit(position, [], [end]) for end in kept]
        edits = edits or [Edit(self._index.anchor(position), (0, 0), ())]
        self.decide("choose", subject, [replace(edit, values=tuple(values)) for edit in edits])

    def accept(self, dispute: Dispute, span: Span) -> None:
        """Put the span in the answer, in place of its rivals."""
        self._change(dispute, "accept", None, vouched(span, "accepted"))

    def reject(self, dispute: Dispute, span: Span) -> None:
        self._change(dispute, "reject", span, None)

    def relabel(self, dispute: Dispute, span: Span, label: str) -> None:
        self._change(dispute, "relabel", span, vouched(replace(span, label=label), "relabelled"))

    def redraw(
        self,
        dispute: Dispute,
        span: Span | None,
        start: int,
        end: int,
        label: str | None = None,
        *,
        fragments: tuple[Range, ...] = (),
    ) -> None:
        """Move a span's edges, or without `span` draw a new one."""
        text = dispute.passage.unit.text
        new = Span(int(start), int(end), label or (span.label if span else ""), tuple(fragments))
        new.check(len(text))
        if not fragments:
            new = Span(*trim(text, new.start, new.end), new.label)
        self._change(dispute, "redraw", span, vouched(new, "redrawn" if span else "drawn"))

    def take(self, dispute: Dispute, worker: str) -> None:
        """Answer the whole passage as this worker did, which closes every place in it."""
        rows = {row.name: row for row in dispute.passage.rows if row.role == "worker"}
        if worker not in rows:
            raise InputError(f"{worker!r} did not judge this text. Choose a worker who did.")
        position, place = dispute.passage.position, (dispute.passage.start, dispute.passage.end)
        edit = self._closing(position, place, [vouched(s, "taken") for s in rows[worker].spans])
        taken = Judgment(worker, overrule(self.answer(position), [edit]))
        polls = within(place, self._learner.latest.polls.of(position, taken, []))
        self.decide("take", worker, [replace(edit, values=as_given(polls, worker))])

    def confirm(self, dispute: Dispute, spans: Iterable[Span] | None = None) -> None:
        """Close the dispute's place: vouch for its answer as it stands, with the values of its
        polls, or else for `spans` and their attributes.

        Any of `spans` that reach beyond the place are taken too, but not the words between them.
        """
        position, place = dispute.passage.position, dispute.place
        if spans is None:
            polls = self.polls(position)
            spans, values = (
                reaching(self.answer(position), place),
                as_given(filter(dispute.asks, polls)),
            )
        else:
            values = tuple(values_of(Judgment("", spans := tuple(spans))))
        sure = [vouched(span, provenance_of(span) or "confirmed") for span in spans]
        stretches = runs([place, *((span.start, span.end) for span in sure)])
        own = next(each for each in stretches if each[0] <= place[0] and place[1] <= each[1])
        edits = [replace(self._closing(position, place, reaching(sure, own)), values=values)]
        for new in (reaching(sure, each) for each in stretches if each != own):
            edits.append(
                self.edit(position, [], new, answer=overrule(self.answer(position), edits))
            )
        text = dispute.passage.unit.text
        nothing = f"no span in {text[slice(*place)].strip()}" if place[1] else dispute.passage.text
        self.decide("confirm", ", ".join(subject_of(s, text) for s in sure) or nothing, edits)

    def edit(
        self,
        position: int,
        old: Sequence[Span],
        new: Sequence[Span],
        checked: Range | None = None,
        answer: Sequence[Span] | None = None,
        given: Iterable[Sequence[Span]] = (),
    ) -> Edit:
        """The edit that puts `new` in place of `old` in a text's answer, or in another `answer`
        for it. `given` may have the workers' spans there. Nothing is stored yet."""
        answer = self.answer(position) if answer is None else answer
        unit = self.corpus.units[position]
        for span in (*old, *new):
            span.check(len(unit.text))
        ranges = [(span.start, span.end) for span in (new if checked else (*old, *new))]
        ranges += [checked] if checked else []
        place = min(start for start, _ in ranges), max(end for _, end in ranges)
        kept = swap(given or [j.spans for j in unit.judgments], reaching(answer, place), old, new)
        spans = tuple(replace(span, attributes=None) for span in kept)  # those are for `values`
        return Edit(self._index.anchor(position), place, spans, checked)

    def decide(
        self, action: str, subject: str, edits: Iterable[Edit], trials: Sequence[Edit] | None = None
    ) -> int:
        """Store any number of edits as one decision, which one undo withdraws. Gives its number."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        edits, turn = tuple(edits), 0
        if self.sampling and edits:
            order, position = drawing_order(self.corpus), self._index.find(edits[0].anchor)
            turn = order.index(position) if position in order else 0
        made = Decision(action, subject, edits, now, self.sampling, self._label_names, turn, trials)
        number = self._store.add(made)
        self.sync()
        return number

    def history(self) -> pd.DataFrame:
        """The decisions in force by their numbers, oldest first. `id` is the first text edited."""
        self.sync()
        return self.outcome.to_frame()

    def known(self) -> dict[str, tuple[Span, ...]]:
        """The answer of each text that was checked from end to end."""
        self.sync()
        return dict(self.outcome.known)

    def final(self, marked_by: bool = True) -> Consensus:
        """Every text's answer, once the model has learned from all the decisions.

        A span's `meta` has its `provenance`, and with `marked_by` the workers who marked it.
        """
        self.sync()
        return with_provenance(self.learned_answers(), marked_by)

    def learned_answers(self) -> Consensus:
        """As `final`, but only the spans that were decided on have a provenance."""
        untaught, outcome = self._learner.untaught, self.outcome
        if outcome.lessons(untaught) == self._learner.latest.outcome.lessons(untaught):
            return outcome.overrule(self.model, self.proposed)
        return outcome.predict(outcome.teach(untaught))

    def _change(self, dispute: Dispute, action: str, old: Span | None, new: Span | None) -> None:
        span, passage = new or old, dispute.passage
        assert span
        edit = self.edit(passage.position, [old] if old else [], [new] if new else [])
        self.decide(action, subject_of(span, passage.unit.text), [edit])

    def _closing(self, position: int, place: Range, spans: Sequence[Span]) -> Edit:
        return self.edit(position, reaching(self.answer(position), place), spans, checked=place)

    def _answer(self, position: int) -> Judgment:
        """As `answer`, with the attributes and links."""
        return self.outcome.answers(self.model, self.proposed, [position])[position]
