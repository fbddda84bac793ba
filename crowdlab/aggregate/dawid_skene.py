"""Dawid and Skene (1979), on tokens."""

from dataclasses import dataclass

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.token_model import Prior, TokenModel


@dataclass(kw_only=True, eq=False, repr=False)
class DawidSkene(TokenModel):
    """Independent tokens, and a confusion matrix C for each worker j.

    p(tag t, votes y) = prior[t] × Π_j C_j[t, y_j]
    """

    name = "dawid-skene"
    grid = {"smoothing": (0.01, 0.1, 1.0)}

    smoothing: Prior = 0.1

    def _parts(self) -> Parts:
        return Parts(ConfusionMatrix(self.smoothing))
