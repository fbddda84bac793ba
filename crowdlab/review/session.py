"""A review: a desk with a queue of questions, which learns from the answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdlab.aggregate.audit import Estimate
from crowdlab.aggregate.base import Aggregator
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Span
from crowdlab.metrics import changes
from crowdlab.metrics.passages import Passages
from crowdlab.review.decision_file import DecisionFile
from crowdlab.review.decisions import BULK, Edit, TextIndex
from crowdlab.review.desk import Desk
from crowdlab.review.disputes import Dispute, list_candidates
from crowdlab.review.final_labels import AppliedDecisions
from crowdlab.review.passage import Passage, Row, reaching
from crowdlab.review.polls import within
from crowdlab.review.progress import Progress, Tally, differences
from crowdlab.review.queue import Queue
from crowdlab.storage.files import PathLike


class Review(Desk):
    """The fitted `model`'s answers, overruled by the decisions that are kept in the file `path`.

    Each action is saved before it returns, and `final` always follows the file. The proposals and
    the `queue` change only in `next_open`, about every ten decisions, and in `refit`. `label_names`
    is the reading option, if it was used; `use_gold` and `threshold` are a project's choices.
    """

    def __init__(
        self,
        corpus: Corpus,
        model: Aggregator,
        path: PathLike | None = None,
        *,
        label_names: Mapping[str, str] | None = None,
        use_gold: bool = False,
        threshold: float | None = None,
    ) -> None:
        super().__init__(corpus, model, path, label_names or {}, use_gold, threshold)
        self._passages, self._tally = Passages(corpus), Tally()
        self._queue = self._disputes = Queue(corpus, self._passages)
        self._own = set(self.outcome.decisions)
        self._rank()

    def __repr__(self) -> str:
        done, decisions = self.queue["done"].sum(), len(self.outcome.decisions)
        return f"<Review: {done:,} of {len(self.queue):,} disputes done, {decisions:,} decisions>"

    @property
    def queue(self) -> pd.DataFrame:
        """A row for each question, by its rank: its text's `position` and `id`, its place from
        `start` to `end`, the `errors` to expect there, its `value`, and whether it is `done`."""
        return self._queue.table

    def next_open(self, after: int = -1, *, wait: bool = True) -> int | None:
        """The rank of the next question that is not done, going round to the top if need be.

        The model first learns, if that is due, and the questions past `after` are ranked afresh.
        Without `wait` it learns on a thread, and a later call takes the result.
        """
        self.sync()
        if not self.sampling and self._learner.keep_up(self.outcome, wait):
            self._rank(after)
        return self._queue.next_open(after)

    def dispute(self, rank: int) -> Dispute:
        self.sync()
        position, place, context = self._queue.question(rank)
        unit = replace(self.corpus.units[position], gold=None)
        edits, proposals = self.outcome.edits.get(position, []), self._learner.latest
        whole, marks = self._answer(position), [] if self.sampling else [place]
        passage = Passage.cut(position, unit, context, [Row.of("answer", "answer", whole)], marks)
        spans = list_candidates(passage, proposals.confidences(position), edits)
        inside = tuple(each for each in spans if reaching([each.span], place))
        nearby = tuple(each for each in spans if not reaching([each.span], place))
        polls = within(context, proposals.polls.of(position, whole, edits))
        done = bool(self.queue.at[rank, "done"])
        return Dispute(int(rank), place, passage, inside, nearby, done, polls)

    def progress(self) -> Progress:
        """How many errors the latest answers mended, and how many are probably left."""
        places, queue = self._learner.latest.places, self._disputes.table
        left = places["errors"][~places["queued"]].sum() + queue["errors"][~queue["done"]].sum()
        return self._tally.progress(self.outcome.decisions, float(left))

    def refit(self) -> pd.DataFrame:
        """Learn now, and rank the whole queue afresh. Gives the spans that changed."""
        self.sync()
        before = self.outcome.overrule(self.model, self.proposed)
        self._learner.learn(self.outcome)
        self._rank()
        return changes(before, self.outcome.overrule(self.model, self.proposed))

    def check_sample(self, spans: int = 100) -> None:
        """Queue every passage of the random texts that `crowdlab.audit` draws, until they hold the
        next multiple of about `spans` spans beyond those that are checked."""
        if spans < 1:
            raise InputError(f"A sample of {spans} spans is empty. Ask for 1 or more, such as 100.")
        self.sync()
        checked = sum(len(self.outcome.right[unit]) for unit in self.outcome.sample)
        drawn = np.fromiter(self.outcome.draw(), np.int64)
        sizes = np.cumsum([len(self.answer(position)) for position in drawn.tolist()])
        drawn = drawn[: sizes.searchsorted((checked // spans + 1) * spans) + 1]
        self._queue, self.sampling = Queue(self.corpus, self._passages, sample=drawn), True
        self._queue.mark_done(self.outcome, self.outcome.edits)

    def check_disputes(self) -> None:
        """Queue the disputes again."""
        self.sync()
        self._queue, self.sampling = self._disputes, False

    def estimate(self) -> Estimate | None:
        """The quality of the final labels, by the random sample. None until some is checked."""
        self.sync()
        return self.outcome.estimate(self._learner.untaught)

    def sync(self) -> bool:
        before = self.outcome
        if has_changed := super().sync():
            positions = self.outcome.changed_since(before)
            for queue in {self._queue, self._disputes}:
                queue.mark_done(self.outcome, positions)
        return has_changed

    def decide(
        self, action: str, subject: str, edits: Iterable[Edit], trials: Sequence[Edit] | None = None
    ) -> int:
        edits = tuple(edits)
        position = self._index.find(edits[0].anchor) if edits else None
        is_answer = action != BULK and not self.sampling
        before = self._answer(position) if is_answer and position is not None else None
        self._own.add(number := super().decide(action, subject, edits, trials))
        if position is not None and before is not None:
            proposed, after = self.proposed.answer(position), self._answer(position)
            mended = differences(proposed, after) - differences(proposed, before)
            self._tally.add(number, bool(edits[0].checked), mended)
        return number

    def latest(self) -> int | None:
        """The number of the latest decision, but for what other reviews have decided meanwhile."""
        self.sync()
        return max(self._own.intersection(self.outcome.decisions), default=None)

    def undo(self, number: int | None = None) -> int | None:
        """Withdraw a decision of `history`, or else the latest. Gives its dispute's rank.

        Later decisions that repeat it go too, so a place that was confirmed is open again. After
        a bulk decision they stay, since each of their places was read.
        """
        self.sync()
        number = next(reversed(self.outcome.decisions), None) if number is None else number
        if number is None:
            return None
        rank, is_bulk = self.locate(number), self.outcome.decisions[number].action == BULK
        self._store.undo([number] if is_bulk else [number, *self.outcome.repeating(number)])
        self.sync()
        return rank

    def describe_undo(self, number: int) -> str:
        """What to tell the reviewer once this decision is withdrawn. Ask before `undo`."""
        self.locate(number)
        decisions = self.outcome.decisions
        later = [decisions[each].action for each in self.outcome.repeating(number)]
        said = f"Undid {decisions[number].action}: {decisions[number].subject[:200].rstrip('.')}."
        if later and decisions[number].action == BULK:
            return f"{said} Where you have decided its places one by one since, they stay."
        return said + f" What repeated it is withdrawn too: {', '.join(later)}." * bool(later)

    def locate(self, number: int) -> int:
        """The rank of the question that a decision is about. It joins the queue if it is not in."""
        self.sync()
        position, edit = self.outcome.first(number)
        rank = self._queue.locate(position, edit.checked or edit.place)
        self._queue.mark_done(self.outcome, [position])
        return rank

    def _rank(self, after: int = -1) -> None:
        proposals = self._learner.latest
        self._disputes.rank(proposals.places, after)
        self._disputes.mark_done(self.outcome, self.outcome.changed_since(proposals.outcome))


def known_answers(consensus: Consensus, path: PathLike) -> dict[str, tuple[Span, ...]]:
    """The answer of each text that the file `path` has checked in full, to pass as `known`."""
    return AppliedDecisions(TextIndex(consensus.corpus), DecisionFile(path).read()).known
