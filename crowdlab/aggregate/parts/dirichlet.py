"""Probabilities from counts that already include their prior."""

import numpy as np
from scipy.special import digamma


def mean(counts: np.ndarray, axis: int) -> np.ndarray:
    return counts / counts.sum(axis=axis, keepdims=True)


def expected_log(counts: np.ndarray, axis: int) -> np.ndarray:
    """The variational update: E[log p] under the Dirichlet with these counts."""
    return digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True))
