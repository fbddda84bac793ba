"""HMM-Crowd (Nguyen, Wallace, Li, Nenkova and Lease 2017)."""

from dataclasses import dataclass

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.text import Words
from crowdlab.aggregate.parts.workers import ConfusionMatrix, ConfusionVector
from crowdlab.aggregate.token_model import Iterations, Prior, TokenModel


@dataclass(kw_only=True, eq=False, repr=False)
class HMMCrowd(TokenModel):
    """A hidden Markov model whose tags emit both the words and the workers' votes. So a word that
    workers marked elsewhere counts for a span here, and so does a span's start on the token before.

        p(tags t, words v, votes y) = Π_i τ[t_(i-1), t_i] × Ω[t_i, v_i] × Π_j C_j[t_i, y_ij]

    The E-step is forward-backward. τ and Ω take the variational update, which for counts n and a
    prior a is exp(ψ(n + a) - ψ(Σ(n + a))). C_j is a confusion vector, an accuracy for each true
    tag, or with `full_matrix` a matrix. Nguyen, Wallace, Li, Nenkova and Lease, "Aggregating and
    Predicting Sequence Labels from Crowd Annotations", ACL 2017.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(HMMCrowd().fit_predict(corpus)).f1, 2)
    0.85
    """

    name = "hmm-crowd"
    grid = {"smoothing": (0.1, 1.0), "emission_prior": (0.03, 0.1, 0.3)}

    max_iter: Iterations = 20
    smoothing: Prior = 0.1
    transition_prior: Prior = 0.1
    emission_prior: Prior = 0.1
    full_matrix: bool = False

    def _parts(self) -> Parts:
        vector = ConfusionVector(self.smoothing, miss_shares=3)
        workers = ConfusionMatrix(self.smoothing) if self.full_matrix else vector
        chain = MarkovChain(self.transition_prior)
        return Parts(workers, Words(self.emission_prior), chain)
