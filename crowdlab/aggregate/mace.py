"""MACE (Hovy, Berg-Kirkpatrick, Vaswani and Hovy 2013), on tokens."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.workers import WorkerModel
from crowdlab.aggregate.token_model import Iterations, Prior, TokenModel
from crowdlab.core.settings import About, Seed
from crowdlab.inference import em
from crowdlab.inference.em import expected_log
from crowdlab.inference.shards import Shards


@dataclass(frozen=True)
class KnowOrGuess(WorkerModel):
    competence_prior: float
    guessing_prior: float

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        right = np.einsum("wckk->wck", counts)
        # A wrong vote is a guess. A right one is as often as the earlier table's guesses hit it.
        lucky = 0.5 if previous is None else np.exp(previous.min(axis=3) - previous.max(axis=3))
        known = right * (1 - lucky)
        guesses = np.maximum(counts.sum(axis=3) - known, 0)
        both = np.stack([known.sum(axis=2), guesses.sum(axis=2)])[..., None, None]
        knowing, guessing = np.exp(expected_log(both + self.competence_prior, axis=0))
        habit = np.exp(expected_log(guesses + self.guessing_prior, axis=2))
        return np.log(knowing * np.eye(counts.shape[-1]) + guessing * habit[..., None])


@dataclass(kw_only=True, eq=False, repr=False)
class MACE(TokenModel):
    """Worker j knows the tag with probability θ_j, and otherwise guesses from a habit ξ_j. One
    number thus says how competent a worker is, and a spammer is one who always guesses.

        p(vote y | tag t) = θ_j × [y = t] + (1 - θ_j) × ξ_j[y], every tag being equally likely

    θ has a Beta prior and ξ a Dirichlet one. Of `restarts` variational fits, the one with the best
    likelihood wins. Hovy, Berg-Kirkpatrick, Vaswani and Hovy, "Learning Whom to Trust with MACE",
    NAACL 2013.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(MACE().fit_predict(corpus)).f1, 2)
    0.86
    """

    name = "mace"
    grid = {"guessing_prior": (1.0, 10.0, 100.0)}

    max_iter: Iterations = 50
    restarts: Annotated[int, About("fits from random starts, of which the best wins", 1)] = 10
    competence_prior: Prior = 0.5
    guessing_prior: Prior = 100.0
    seed: Seed = 0

    def _parts(self) -> Parts:
        return Parts(KnowOrGuess(self.competence_prior, self.guessing_prior), even_tags=True)

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        random, n_tags = np.random.default_rng(self.seed), len(layer.tagset)
        fits = []
        for restart in range(self.restarts):
            noise = random.uniform(1, 1.5, (*layer.votes_mask.shape, 1))
            start = em.Counts(100 * noise * (1 + n_tags * np.eye(n_tags)), np.ones(n_tags))
            fits.append(super()._fit_layer(layer, shards, start, None))
            if progress:
                progress(restart + 1, self.restarts)
        return max(fits, key=lambda fit: fit.counts.log_likelihood)
