"""The linear-chain CRF's likelihood and gradient, over valid BIO sequences only."""

import numpy as np

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice
from crowdlab.taggers.passages import Answers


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
