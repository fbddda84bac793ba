"""Turn a model's span probabilities into the chance of being right, learned from known spans."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of the log odds. It never changes the order of the spans."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, probability: np.ndarray, right: np.ndarray) -> "Calibration":
        """A weak prior keeps a handful of spans from moving the probabilities far."""
        from scipy.optimize import minimize

        odds = logit(probability)

        def loss(guess: np.ndarray) -> float:
            scores = np.exp(guess[0]) * odds + guess[1]
            return float((np.logaddexp(0, scores) - right * scores).sum() + guess @ guess)

        log_slope, shift = minimize(loss, np.zeros(2)).x
        return cls(float(np.exp(log_slope)), float(shift))

    def __call__(self, probability: np.ndarray) -> np.ndarray:
        if self == Calibration():
            return probability
        return expit(self.slope * logit(probability) + self.shift)


def logit(probability: ArrayLike) -> np.ndarray:
    """SciPy has these two, but takes a tenth of a second to import."""
    probability = np.clip(probability, 1e-12, 1 - 1e-12)
    return np.log(probability / (1 - probability))


def expit(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
