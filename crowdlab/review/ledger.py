"""The stored decisions that apply to one corpus."""

import logging

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.review.decision import Decision, fingerprint, overrule
from crowdlab.review.store import DecisionStore
from crowdlab.storage.files import PathLike

log = logging.getLogger(__name__)


class Ledger:
    """Offsets mean nothing in another text, so a decision applies only while its unit has the id
    and the text that it had. The others stay in the file, and `stale` counts them.

    Without a `path`, decisions are kept in memory only.
    """

    def __init__(self, corpus: Corpus, path: PathLike | None) -> None:
        self._store = None if path is None else DecisionStore(path)
        stored = self._store.read() if self._store else {}
        self.decisions = {
            number: each
            for number, each in stored.items()
            if each.unit in corpus.positions
            and each.text_sha256 == fingerprint(corpus[each.unit].text)
        }
        self.by_unit: dict[str, list[Decision]] = {}
        for decision in self.decisions.values():
            self.by_unit.setdefault(decision.unit, []).append(decision)
        self.stale = len(stored) - len(self.decisions)
        if self.stale:
            log.warning(
                "%s: decisions whose unit is not in %s, or whose text has changed, are set aside "
                "(%d of %d). They stay in the file.",
                *(path, corpus.name, self.stale, len(stored)),
            )

    def add(self, decision: Decision) -> None:
        number = self._store.add(decision) if self._store else len(self.decisions)
        self.decisions[number] = decision
        self.by_unit.setdefault(decision.unit, []).append(decision)

    def undo(self) -> Decision | None:
        """Withdraw the latest decision, if there is one."""
        if not self.decisions:
            return None
        if self._store:
            self._store.undo(next(reversed(self.decisions)))
        _, decision = self.decisions.popitem()
        self.by_unit[decision.unit].pop()
        if not self.by_unit[decision.unit]:
            del self.by_unit[decision.unit]
        return decision

    def answer(self, consensus: Consensus, position: int) -> tuple[Span, ...]:
        unit = consensus.corpus.units[position]
        return overrule(consensus.spans[position], self.by_unit.get(unit.id, []))

    def answers(self, consensus: Consensus) -> dict[str, tuple[Span, ...]]:
        """The whole answer of each unit that has a decision."""
        positions = consensus.corpus.positions
        return {unit: self.answer(consensus, positions[unit]) for unit in self.by_unit}
