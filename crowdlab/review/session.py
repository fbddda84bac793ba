"""Reviewing a consensus: the queue, the reviewer's actions, the refit and the final labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import Range, Span
from crowdlab.core.text import trim
from crowdlab.metrics import changes
from crowdlab.review.decision_log import DecisionLog
from crowdlab.review.decisions import (
    PROVENANCE,
    Decision,
    fingerprint,
    provenance_of,
    swap,
    vouched,
)
from crowdlab.review.disputes import Dispute, list_candidates, rank_passages
from crowdlab.review.passage import Passage, Row, reaching
from crowdlab.storage.files import PathLike


class Review:
    """The fitted `model`'s answers, overruled by the decisions that are kept in the file `path`.

    Each action is saved before it returns. `queue` has a row for each passage in doubt, the most
    valuable first; its order holds until the next refit.
    """

    def __init__(self, corpus: Corpus, model: Aggregator, path: PathLike | None = None) -> None:
        self.corpus = corpus
        self._log = DecisionLog(corpus, path)
        self._adopt(model)

    def __repr__(self) -> str:
        done, decisions = self.queue["done"].sum(), len(self._log.decisions)
        return f"<Review: {done:,} of {len(self.queue):,} disputes done, {decisions:,} decisions>"

    @property
    def stale(self) -> int:
        """How many stored decisions are set aside, because their text has changed or is gone."""
        return self._log.stale

    def next_open(self, after: int = -1) -> int | None:
        """The rank of the next dispute that is not done, going round to the top if need be."""
        ranks = np.flatnonzero(~self.queue["done"])
        return int(ranks[ranks.searchsorted(after, "right") % len(ranks)]) if len(ranks) else None

    def dispute(self, rank: int) -> Dispute:
        if not 0 <= rank < len(self.queue):
            disputes = counted(len(self.queue), "disputes")
            raise InputError(f"The queue has {disputes}, and no rank {rank}.")
        position, start, end = (int(self.queue.at[rank, c]) for c in ("position", "start", "end"))
        unit = self.corpus.units[position]
        modelled = self._consensus.spans[position], self._consensus.links[position]
        answer = Row("answer", "answer", *modelled).keeping(self._answer(position))
        passage = Passage.cut(position, replace(unit, gold=None), (start, end), [answer])
        decisions = self._log.by_unit.get(unit.id, [])
        candidates = list_candidates(passage, modelled[0], decisions)
        return Dispute(int(rank), passage, candidates, bool(self.queue.at[rank, "done"]))

    def accept(self, dispute: Dispute, span: Span) -> None:
        """Put the span in the answer, in place of its rivals."""
        self._edit(dispute, "accept", None, vouched(span, "accepted"))

    def reject(self, dispute: Dispute, span: Span) -> None:
        self._edit(dispute, "reject", span, None)

    def relabel(self, dispute: Dispute, span: Span, label: str) -> None:
        self._edit(dispute, "relabel", span, vouched(replace(span, label=label), "relabelled"))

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
        self._edit(dispute, "redraw", span, vouched(new, "redrawn" if span else "drawn"))

    def take(self, dispute: Dispute, worker: str) -> None:
        """Answer the passage as this worker did, and mark it done."""
        rows = {row.name: row for row in dispute.passage.rows if row.role == "worker"}
        if worker not in rows:
            raise InputError(f"{worker!r} did not judge this unit. Choose a worker who did.")
        self._close(dispute, "take", worker, [vouched(s, "taken") for s in rows[worker].spans])

    def confirm(self, dispute: Dispute, spans: Iterable[Span] | None = None) -> None:
        """Vouch for the passage's answer as it stands, or for `spans`, and mark it done."""
        passage = dispute.passage
        if spans is None:
            spans = reaching(self._answer(passage.position), (passage.start, passage.end))
        sure = [vouched(span, provenance_of(span) or "confirmed") for span in spans]
        self._close(dispute, "confirm", passage.text.strip(), sure)

    def undo(self) -> int | None:
        """Withdraw the latest decision, even one from an earlier day. Gives its dispute's rank."""
        if (decision := self._log.undo()) is None:
            return None
        self._mark_done([decision.unit])
        own = self.queue[self.queue["id"] == decision.unit]
        hit = own.index[(own["start"] < decision.place[1]) & (decision.place[0] < own["end"])]
        return int(hit[0]) if len(hit) else None

    def known(self) -> dict[str, tuple[Span, ...]]:
        """What a refit is held to: the answer of each unit with a decision, as it stands."""
        return self._log.answers(self._consensus)

    def refit(self, progress: Progress | None = None) -> pd.DataFrame:
        """Let the decisions correct the model. Gives the changes to the final labels."""
        before = self.final()
        self._adopt(self.model.clone().fit(self.corpus, known=self.known(), progress=progress))
        return changes(before, self.final())

    def final(self) -> Consensus:
        """Every unit's answer. A span's `meta` has its `provenance` and whom it was `marked_by`."""
        spans = [self._with_provenance(position) for position in range(len(self.corpus))]
        links = list(self._consensus.links)
        if known := self.known():
            decided = [self.corpus.positions[unit] for unit in known]
            relinked = self.model.predict(self.corpus.select(decided), known=known)
            for position, own in zip(decided, relinked.links, strict=True):
                links[position] = own
        return Consensus(self.corpus, spans, links, self.model.name, notes=self._consensus.notes)

    def history(self) -> pd.DataFrame:
        """The decisions in force, oldest first."""
        rows = [(d.time, d.unit, d.action, d.subject) for d in self._log.decisions.values()]
        return pd.DataFrame(rows, columns=["time", "id", "action", "span"])

    def _adopt(self, model: Aggregator) -> None:
        consensus = model.predict(self.corpus)
        self.queue = rank_passages(consensus, self._log.decisions.values()).assign(done=False)
        self.model, self._consensus = model, consensus
        self._mark_done(self._log.by_unit)

    def _answer(self, position: int) -> tuple[Span, ...]:
        return self._log.answer(self._consensus, position)

    def _edit(self, dispute: Dispute, action: str, old: Span | None, new: Span | None) -> None:
        unit = dispute.passage.unit
        touched = [span for span in (old, new) if span is not None]
        subject = f"{touched[-1].covered(unit.text)} ({touched[-1].label})"
        ranges = [(span.start, span.end) for span in touched]
        self._record(dispute, action, subject, ranges, [old] if old else [], [new] if new else [])

    def _close(self, dispute: Dispute, action: str, subject: str, spans: list[Span]) -> None:
        passage = dispute.passage
        place = (passage.start, passage.end)
        old = reaching(self._answer(passage.position), place)
        ranges = [place, *((span.start, span.end) for span in spans)]
        self._record(dispute, action, subject, ranges, old, spans)
        self._mark_done([passage.unit.id])

    def _record(
        self,
        dispute: Dispute,
        action: str,
        subject: str,
        ranges: list[Range],
        old: Sequence[Span],
        new: Sequence[Span],
    ) -> None:
        unit = dispute.passage.unit
        for span in (*old, *new):
            span.check(len(unit.text))
        place = min(start for start, _ in ranges), max(end for _, end in ranges)
        spans = swap(unit, reaching(self._answer(dispute.passage.position), place), old, new)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        decision = Decision(unit.id, fingerprint(unit.text), action, subject, place, spans, now)
        self._log.add(decision)

    def _mark_done(self, units: Iterable[str]) -> None:
        rows = self.queue.loc[self.queue["id"].isin(list(units)), ["id", "start", "end"]]
        self.queue.loc[rows.index, "done"] = np.array(
            [
                any(
                    each.closes and each.place[0] <= start and end <= each.place[1]
                    for each in self._log.by_unit.get(unit, [])
                )
                for unit, start, end in rows.itertuples(index=False)
            ],
            bool,
        )

    def _with_provenance(self, position: int) -> tuple[Span, ...]:
        marks = {each.worker: set(each.spans) for each in self.corpus.units[position].judgments}

        def describe(span: Span) -> Span:
            marked_by = [worker for worker, spans in marks.items() if span in spans]
            provenance = provenance_of(span) or self.model.name
            return replace(span, meta={PROVENANCE: provenance, "marked_by": marked_by})

        return tuple(map(describe, self._answer(position)))


def known_answers(consensus: Consensus, path: PathLike) -> dict[str, tuple[Span, ...]]:
    """The answer of each unit that has a decision in the file `path`, to pass as `known`."""
    return DecisionLog(consensus.corpus, path).answers(consensus)
