"""Worker models. Counts and log probabilities are [worker, context, given tag, true tag]."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import OUTSIDE
from crowdlab.inference.em import normalised
from crowdlab.inference.packing import Votes


class WorkerModel(ABC):
    def n_contexts(self, n_tags: int) -> int:
        return 1

    def contexts(self, votes: Votes, corpus: Corpus, n_tags: int) -> np.ndarray | int:
        """For each vote, what else the worker's chance of giving it depends on."""
        return 0

    @abstractmethod
    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        """The M-step. The last worker has no counts: it stands for anyone unseen."""


def prior_counts(n_tags: int, smoothing: float) -> np.ndarray:
    """[given, true]: a worker without data is right three times as often as wrong."""
    right = 3 * max(n_tags - 1, 1) - 1
    return smoothing * (1 + right * np.eye(n_tags))


@dataclass(frozen=True)
class ConfusionMatrix(WorkerModel):
    """A probability for every pair of a true and a given tag."""

    smoothing: float

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        pooled = counts.sum(axis=1, keepdims=True) + prior_counts(counts.shape[-1], self.smoothing)
        return np.broadcast_to(np.log(normalised(pooled, axis=2)), counts.shape).copy()


@dataclass(frozen=True)
class ConfusionVector(WorkerModel):
    """An accuracy for each true tag. The wrong tags share the rest, and O, which is a miss and the
    commonest error, takes `miss_shares` shares."""

    smoothing: float
    miss_shares: float

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        n_tags = counts.shape[-1]
        pooled = counts.sum(axis=1, keepdims=True) + prior_counts(n_tags, self.smoothing)
        accuracy = np.einsum("wckk->wck", normalised(pooled, axis=2))[:, :, None, :]
        shares = 1 - np.eye(n_tags)
        shares[OUTSIDE] *= self.miss_shares
        table = np.eye(n_tags) * accuracy + (1 - accuracy) * shares / shares.sum(axis=0).clip(min=1)
        return np.broadcast_to(np.log(table), counts.shape).copy()
