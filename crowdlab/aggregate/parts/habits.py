"""The worker model of `auto`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlab.aggregate.parts import dirichlet
from crowdlab.aggregate.parts.workers import WorkerModel
from crowdlab.corpus import Corpus
from crowdlab.inference import kernels
from crowdlab.inference.features import Spelling
from crowdlab.inference.votes import Votes

READING, PASSED_BEFORE, AFTER_B, AFTER_I = range(4)

_LATER_LABEL_WEIGHT = 0.6  # a span's label is no fresh choice at each of its tokens
_RECALL_PRIOR = 10.0


@dataclass(frozen=True)
class Habits(WorkerModel):
    """A confusion matrix for each of four things that a worker may be doing: reading on, meeting
    a word that they left unmarked the last time in this document, or being one token or more into
    a span. So a long span is one decision, and so is missing every mention of a name.

    Each matrix borrows `borrowing` votes from the crowd's. A worker's evidence is weighted by their
    recall to the power `attention`: those who skip most also err most alike.
    """

    smoothing: float
    borrowing: float
    attention: float
    repeats: bool

    def n_contexts(self, n_tags: int) -> int:
        return 4

    def contexts(self, votes: Votes, corpus: Corpus) -> np.ndarray:
        previous = votes.previous_tags()
        outside = _passed_before(votes, corpus) if self.repeats else READING
        return np.where(previous > 0, AFTER_I - (previous & 1), outside)

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        n_tags = counts.shape[-1]
        prior = np.tile(self.smoothing * (1 + np.eye(n_tags)), (4, 1, 1))
        prior[:, 2::2] /= max(n_tags // 2, 1)  # only one label's I can follow
        prior[:AFTER_B, 2::2] = 1e-6
        crowd = _alike_for_all_labels(counts.sum(axis=0) + prior)
        table = np.log(dirichlet.mean(counts + prior + self.borrowing * crowd, axis=2))
        if n_tags > 3:
            goes_on = np.log(np.exp(table[:, :, 2::2]).sum(axis=2, keepdims=True))
            table[:, :, 2::2] = goes_on + _LATER_LABEL_WEIGHT * (table[:, :, 2::2] - goes_on)
        return table * self._weights(counts)[:, None, None, None]

    def _weights(self, counts: np.ndarray) -> np.ndarray:
        """Their mean over the true spans' tokens is 1."""
        found = np.einsum("wckk->w", counts[:, :, 1:, 1:]) + 1e-9
        true = counts[..., 1:].sum(axis=(1, 2, 3)) + 1e-9
        recall = (found + _RECALL_PRIOR * found.sum() / true.sum()) / (true + _RECALL_PRIOR)
        return recall**self.attention / np.average(recall**self.attention, weights=true)


def _alike_for_all_labels(counts: np.ndarray) -> np.ndarray:
    """[context, given, true] probabilities that depend only on O, B or I, and on whether the labels
    match. Sharing the crowd's mix-up of two labels would outvote the workers who tell them apart."""
    context, given, true = np.indices(counts.shape)
    part = np.where(np.arange(counts.shape[-1]) > 0, 2 - np.arange(counts.shape[-1]) % 2, 0)
    kind = ((context * 3 + part[given]) * 3 + part[true]) * 2 + (
        (given + 1) // 2 == (true + 1) // 2
    )
    chances = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape)
    votes, chances = (np.bincount(kind.ravel(), each.ravel())[kind] for each in (counts, chances))
    return votes / chances


def _passed_before(votes: Votes, corpus: Corpus) -> np.ndarray:
    """For each vote, whether its worker gave O to the same word's last mention in the document."""
    words, distinct = pd.factorize(Spelling(corpus).lower())
    reader = corpus.passages()[votes.unit] * (votes.worker.max(initial=0) + 1) + votes.worker
    order = np.argsort(reader, kind="stable")
    return kernels.passed_before(
        votes.tags, votes.bounds, votes.first_token, reader, order, words, len(distinct)
    )
