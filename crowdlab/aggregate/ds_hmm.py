"""Dawid-Skene, then an HMM: a baseline of Nguyen et al. (2017)."""

from dataclasses import dataclass, replace

import numpy as np

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.text import Words
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.token_model import Prior, TokenModel
from crowdlab.inference import em
from crowdlab.inference.shards import Shards


@dataclass(kw_only=True, eq=False, repr=False)
class DSHMM(TokenModel):
    """Dawid-Skene merges the votes into a probability q_i(t) of each tag at each token. A hidden
    Markov model learns from those which tags follow which (τ) and which words they emit (Ω). It
    then tags the text alone: the votes have no part in the final answer.

        Ω[t, v] ∝ prior + Σ_i q_i(t) × [v_i = v]
        p(tags t, words v) = Π_i τ[t_(i-1), t_i] × Ω[t_i, v_i]

    It is a baseline of Nguyen, Wallace, Li, Nenkova and Lease, "Aggregating and Predicting
    Sequence Labels from Crowd Annotations", ACL 2017.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(DSHMM().fit_predict(corpus)).f1, 2)
    0.83
    """

    name = "ds-hmm"
    grid = {"emission_prior": (0.01, 0.03, 0.1, 0.3)}

    smoothing: Prior = 0.1
    transition_prior: Prior = 0.1
    emission_prior: Prior = 0.1

    def _parts(self) -> Parts:
        chain = MarkovChain(self.transition_prior)
        return Parts(ConfusionMatrix(self.smoothing), Words(self.emission_prior), chain)

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        dawid_skene = layer.simpler(Parts(layer.parts.workers))
        votes = super()._fit_layer(dawid_skene, shards, None, progress)
        words = em.run(shards, layer.maximise(votes.counts), layer.maximise, max_iter=1, tol=0)
        deaf = replace(words.parameters, votes=np.zeros_like(words.parameters.votes))
        return replace(votes, parameters=deaf)
