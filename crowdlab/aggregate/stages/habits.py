"""The models of the workers and of the text in the chain of `auto`."""

from dataclasses import dataclass

import numpy as np

from crowdlab.aggregate.parts.text import Words
from crowdlab.aggregate.parts.workers import WorkerModel
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import OUTSIDE, TagSet
from crowdlab.inference import kernels
from crowdlab.inference.em import normalised
from crowdlab.inference.packing import Votes
from crowdlab.inference.spelling import Keyed, Spelling, kind_rows, side_by_side


class WordsInContext(Words):
    """Also the word in lower case and the word before; they overlap, so each counts in part. And
    the document, which says which labels are likely in it, but not whether a token has one."""

    weights = C.word_weights
    LOWER_CASE = 2  # its place among the features

    def features(self, corpus: Corpus) -> Keyed:
        spelled = Spelling.of(corpus)
        return side_by_side(
            spelled.word, spelled.initial, spelled.lower, spelled.before, spelled.document
        )

    def estimate(self, counts: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
        table = super().estimate(counts, vocabulary)
        for documents in kind_rows(vocabulary)[len(self.weights) :]:
            by_label = counts[documents, 1::2] + counts[documents, 2::2]
            usual = normalised(by_label.sum(axis=0) + 1e-3, axis=0)
            here = normalised(by_label + C.document_prior * usual, axis=1)
            table[documents, 1:] = np.sqrt(here / usual).repeat(2, axis=1)
        return table


@dataclass(frozen=True)
class Habits(WorkerModel):
    """A confusion matrix for each thing that a worker may be doing: reading on, meeting a word
    that they left unmarked the last time in this document, or following one of their own tags. So
    a long span is one decision, and so is missing every mention of a name.

    Each matrix borrows `borrowing` votes from the crowd's. A worker's evidence is weighted by their
    recall to the power `recall_weight`: those who skip most also err most alike.
    """

    smoothing: float
    borrowing: float
    recall_weight: float
    repeats: bool

    def n_contexts(self, n_tags: int) -> int:
        return max(_context_after(n_tags).max(), 1) + 1

    def contexts(self, votes: Votes, corpus: Corpus, n_tags: int) -> np.ndarray:
        contexts = votes.after_own_tags(_context_after(n_tags))
        if self.repeats and n_tags > 1:  # a project may have no spans at all
            _mark_passed_words(votes, corpus, contexts)
        return contexts

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        n_contexts, n_tags = counts.shape[1:3]
        allowed = TagSet(map(str, range(n_tags // 2))).allowed
        possible = np.tile(allowed[OUTSIDE], (n_contexts, 1))
        np.logical_or.at(possible, _context_after(n_tags), allowed)
        prior = self.smoothing * (min(1, C.smoothed_tags / n_tags) + np.eye(n_tags))
        prior = np.where(possible[..., None], prior, 1e-6)
        crowd = normalised(counts.sum(axis=0) + prior, axis=1)
        table = np.log(normalised(counts + (prior + self.borrowing * crowd), axis=2))
        table[-1] = np.log(crowd)  # anyone unseen
        weights = recalls(counts)[0] ** self.recall_weight / mean_recall(counts, self.recall_weight)
        return table * weights[:, None, None, None]


def recalls(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of true spans' tokens that each worker tags rightly, and how many they met."""
    found = np.einsum("wckk->w", counts[:, :, 1:, 1:]) + 1e-9
    true = counts[..., 1:].sum(axis=(1, 2, 3)) + 1e-9
    return (found + C.borrowed * found.sum() / true.sum()) / (true + C.borrowed), true


def mean_recall(counts: np.ndarray, power: float) -> float:
    recall, true = recalls(counts)
    return float(np.average(recall**power, weights=true))


def _context_after(n_tags: int) -> np.ndarray:
    """The context that follows each tag. 0 follows O, and 1 is kept for a word passed before.
    With very many tags a matrix after each would be empty, so there they are only B and I."""
    tags = np.arange(n_tags, dtype=np.int32)
    return np.where(tags > 0, tags + 1 if n_tags <= 1 + 2 * C.most_labels else 2 + tags % 2, 0)


def _mark_passed_words(votes: Votes, corpus: Corpus, contexts: np.ndarray) -> None:
    """Mark each vote whose worker gave O to the same word's last mention in the document.

    Its units are taken in an order that their content fixes, so that a file's order is no evidence.
    """
    spelling, runs = Spelling.of(corpus), votes.runs
    words, distinct = spelling.lower
    reader = corpus.document_numbers[votes.unit] * (votes.worker.max(initial=0) + 1) + votes.worker
    owner = votes.unit[runs.owner]
    marks = np.bincount(owner, runs.stop - corpus.tokens.bounds[owner] + runs.label, len(corpus))
    order = np.lexsort((marks[votes.unit], spelling.text[votes.unit], reader))
    judgments = votes.tags, votes.bounds, votes.first_token, reader, order
    kernels.mark_passed_words(*judgments, words, np.full(len(distinct), -1), contexts)
