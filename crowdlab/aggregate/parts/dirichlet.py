"""Probabilities from counts that already include their prior."""

import numpy as np
from scipy.special import digamma

from crowdlab.inference.shards import InMemory

_WORTH_A_THREAD = 25_000  # counts; digamma over a vocabulary is most of an M-step


def mean(counts: np.ndarray, axis: int) -> np.ndarray:
    return counts / counts.sum(axis=axis, keepdims=True)


def expected_log(counts: np.ndarray, axis: int) -> np.ndarray:
    """The variational update: E[log p] under the Dirichlet with these counts."""
    blocks = InMemory(np.array_split(counts, counts.size // _WORTH_A_THREAD + 1))
    return np.concatenate([*blocks.map(digamma)]) - digamma(counts.sum(axis=axis, keepdims=True))
