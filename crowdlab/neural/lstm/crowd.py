"""The LSTM taggers of Nguyen et al. (2017), which give each worker a vector for their errors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from crowdlab.core.records import GOLD
from crowdlab.core.settings import About
from crowdlab.core.tags import TagSet
from crowdlab.neural.lstm.network import Crowd
from crowdlab.neural.lstm.tagger import LSTM
from crowdlab.taggers.lesson import Lesson
from crowdlab.taggers.passages import Answers, Passages
from crowdlab.taggers.reliability import agreement, consensus_tags

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False, kw_only=True)
class LSTMCrowd(LSTM):
    """A worker's vector is added to the tag scores in training, and is zero in prediction.

    The likelihood cannot tell a shift of every vector from a shift of the tag scores, and an L2
    penalty alone puts zero at the average worker, who misses much. So the vectors are measured
    from their mean weighted by (1 - F1) ** -anchor, with F1 against the Dawid-Skene consensus.
    """

    name = "lstm-crowd"

    l2: Annotated[float, About("penalty on the squared worker vectors", 0)] = 1.0
    anchor: Annotated[
        float, About("how far to follow the best workers; 0 for all alike", 0, 50)
    ] = 4.0

    @property
    def worker_vectors_(self) -> "pd.DataFrame":
        """A row for each worker: what they add to each tag's score."""
        import pandas as pd

        self._check_fitted()
        vectors = self._network.worker_vectors()[:-1].numpy(force=True)
        return pd.DataFrame(vectors, pd.Index(self._workers, name="worker"), self._columns())

    def _columns(self) -> list[str]:
        return list(TagSet(self.labels_).names)

    def _rate_workers(self, lesson: Lesson) -> dict[str, float]:
        corpus, tagset = lesson.corpus, TagSet(self.labels_)
        workers = tuple(worker for worker in corpus.workers if worker != GOLD)
        if lesson.aggregated or not workers:
            return {}
        passages = Passages.of(corpus)
        agreed = consensus_tags(corpus, passages, tagset)
        f1 = agreement(Answers.of(corpus, passages, tagset, workers), agreed, len(workers))[:-1]
        weights = ((1 - f1.max()) / (1 - f1)) ** self.anchor
        return dict(zip(workers, (weights / np.sum(weights)).tolist(), strict=True))

    def _crowd(self) -> Crowd:
        return Crowd(list(self._workers.values()), self.l2)


@dataclass(eq=False, repr=False, kw_only=True)
class LSTMCrowdCat(LSTMCrowd):
    """The worker's vector joins the hidden layer's input, so its effect can depend on the text."""

    name = "lstm-crowd-cat"

    worker_width: Annotated[int, About("length of a worker's vector", 1)] = 10

    def _columns(self) -> list[str]:
        return [f"v{number + 1}" for number in range(self.worker_width)]

    def _crowd(self) -> Crowd:
        return Crowd(list(self._workers.values()), self.l2, self.worker_width)
