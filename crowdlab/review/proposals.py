"""What a model proposes to a reviewer, and when it learns from their decisions."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

import pandas as pd

from crowdlab.aggregate.base import Aggregator
from crowdlab.review.final_labels import AppliedDecisions
from crowdlab.review.places import list_marks, rank_places, weigh
from crowdlab.review.polls import Polls
from crowdlab.review.ranking import ROUND

_NEWS = 0.05  # the model learns again once its decisions have grown by this share
_HEAD_START = 0.3  # seconds, in which the next question is drawn without a rival for the processor


class Proposals:
    """The `model` that learned from `outcome`, its own `answers`, and its ranked `places`."""

    def __init__(self, untaught: Aggregator, outcome: AppliedDecisions, marks: pd.DataFrame):
        self.outcome, self.model = outcome, outcome.teach(untaught)
        self.answers = outcome.propose(self.model)
        self.polls = Polls(self.model.questions_, self.answers)
        self._spans = weigh(self.model, self.answers, outcome.threshold)
        self.places = rank_places(marks, self._spans, self.polls.doubts(outcome.edits), outcome)

    def confidences(self, position: int) -> dict[tuple[int, int, str], float]:
        """Of a text's candidates, by their start, end and label."""
        rows = self._spans.iloc[
            slice(*self._spans["position"].searchsorted([position, position + 1]))
        ]
        keys = zip(rows["start"], rows["end"], rows["label"], strict=True)
        return dict(zip(keys, rows["confidence"], strict=True))


class Learner:
    """Holds the `latest` proposals, and knows when to make new ones."""

    def __init__(self, untaught: Aggregator, outcome: AppliedDecisions) -> None:
        self.untaught, self._marks = untaught, list_marks(outcome.corpus)
        self._thread = ThreadPoolExecutor(1)
        self.learn(outcome)

    def learn(self, outcome: AppliedDecisions) -> None:
        self._coming: Future[Proposals] | None = None
        self.latest = Proposals(self.untaught, outcome, self._marks)

    def keep_up(self, outcome: AppliedDecisions, wait: bool) -> bool:
        """Learn if that is due, and tell whether `latest` is new. A method that would have to be
        fitted again is left alone."""
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            self.latest = coming.result()
            return True
        learned = len(self.latest.outcome.decisions)
        is_due = abs(len(outcome.decisions) - learned) >= max(ROUND, _NEWS * learned)
        if not (is_due and self.untaught.learns_quickly):
            return False
        if wait:
            self.learn(outcome)
        elif not self._coming:
            self._thread.submit(time.sleep, _HEAD_START)
            self._coming = self._thread.submit(Proposals, self.untaught, outcome, self._marks)
        return wait
