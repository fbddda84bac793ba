"""HMM-Crowd (Nguyen, Wallace, Li, Nenkova and Lease 2017)."""

from dataclasses import dataclass

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.text import Words
from crowdlab.aggregate.parts.workers import ConfusionMatrix, ConfusionVector
from crowdlab.aggregate.token_model import Iterations, Prior, TokenModel


@dataclass(kw_only=True, eq=False, repr=False)
class HMMCrowd(TokenModel):
    """A hidden Markov model whose tags emit both the words and the workers' votes.

        p(tags t, words v, votes y) = Π_i τ[t_(i-1), t_i] × Ω[t_i, v_i] × Π_j C_j[t_i, y_ij]

    τ and Ω take the variational update. C_j is a confusion vector, or with `full_matrix` a matrix.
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
