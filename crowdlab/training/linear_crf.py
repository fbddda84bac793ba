"""The linear-chain CRF: its weights, and its likelihood and gradient over valid BIO sequences."""

from dataclasses import dataclass

import numpy as np

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice
from crowdlab.training.features import Features
from crowdlab.training.passages import Answers, Passages


@dataclass(frozen=True, eq=False)
class LinearChain:
    features: Features
    weights: np.ndarray  # (features, tags)
    transitions: np.ndarray  # (tags, tags)

    def scores(self, passages: Passages) -> np.ndarray:
        """(tokens, tags) log scores."""
        total = np.zeros((len(passages.word), len(self.transitions)))
        for column in self.features.columns(passages):
            total += self.weights[column]
        return total


class Chains:
    """Chains with (T, K) tag scores and (K, K) transition scores; each starts as if after O."""

    def __init__(
        self, scores: np.ndarray, bounds: np.ndarray, tagset: TagSet, transitions: np.ndarray
    ) -> None:
        lattice = Lattice.of_scores(scores, bounds, tagset, transitions)
        tops = np.add.reduceat(scores.max(axis=1), bounds[:-1], dtype=np.float64)
        self.log_partitions = lattice.log_sums + tops  # the lattice scales each row to a top of 1
        self.expected_tags = lattice.posteriors
        self.expected_pairs = lattice.pairs[:-1].copy()
        self.expected_pairs[0] += lattice.pairs[-1]
        self.best_tags = lattice.best_tags


def path_scores(tag_scores: np.ndarray, transitions: np.ndarray, answers: Answers) -> np.ndarray:
    """Each answer's total score, given the score of each of its tags."""
    steps = tag_scores + transitions[answers.previous, answers.tags]
    return np.add.reduceat(steps, answers.bounds[:-1], dtype=np.float64)


def count_pairs(answers: Answers, n_tags: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(K, K): how often each tag follows each, with a weight for each tag if given."""
    pairs = answers.previous.astype(np.int64) * n_tags + answers.tags
    return np.bincount(pairs, weights, n_tags**2).reshape(n_tags, n_tags)
