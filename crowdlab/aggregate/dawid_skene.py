"""Dawid and Skene (1979), on tokens."""

from dataclasses import dataclass

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.token_model import Prior, TokenModel


@dataclass(kw_only=True, eq=False, repr=False)
class DawidSkene(TokenModel):
    """Each token has a true tag, and each worker j a confusion matrix C_j: the chance that they
    give tag y when the truth is t. Tokens are independent, and the text is not read.

        p(tag t, votes y) = prior[t] × Π_j C_j[t, y_j]
        E-step:  q_i(t)    ∝ prior[t] × Π_j C_j[t, y_ij]
        M-step:  C_j[t, y] ∝ smoothing + Σ_i q_i(t) × [y_ij = y]

    EM starts from the vote, so a worker who often disagrees with the others comes to count less.
    Dawid and Skene, "Maximum Likelihood Estimation of Observer Error-Rates Using the EM
    Algorithm", Applied Statistics 1979.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> model = DawidSkene().fit(corpus)
    >>> round(crowdlab.evaluate(model.predict(corpus)).f1, 2)
    0.83
    >>> model.workers_["accuracy"].idxmin()
    'w11'
    """

    name = "dawid-skene"
    grid = {"smoothing": (0.01, 0.1, 1.0)}

    smoothing: Prior = 0.1

    def _parts(self) -> Parts:
        return Parts(ConfusionMatrix(self.smoothing))
