"""The token-level majority vote."""

from dataclasses import dataclass

import numpy as np

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.support import with_support
from crowdlab.aggregate.token_model import TokenModel
from crowdlab.core.tags import find_runs
from crowdlab.inference import em
from crowdlab.inference.chain import Candidates
from crowdlab.inference.independent import settle_tags
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards
from crowdlab.inference.votes import Votes


@dataclass(kw_only=True, eq=False, repr=False)
class Majority(TokenModel):
    """Each token takes the label with most votes; `settle_tags` breaks the ties.

    A span's confidence is the share of the unit's workers who marked exactly its tokens.
    Nothing is iterated, so `max_iter` and `tol` have no effect.
    """

    name = "majority"

    def _parts(self) -> Parts:
        return Parts(ConfusionMatrix(smoothing=0.1))

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        counts = layer.count_plain_votes(shards)
        return em.Fit(layer.maximise(counts), counts, iterations=0, converged=True)

    def _candidates(
        self, layer: Layer, parameters: em.Parameters, shard: Shard, votes: Votes, floor: float
    ) -> tuple[Candidates, np.ndarray]:
        shares = em.vote_shares(shard, layer.heard)[shard.patterns]
        first, stop, label = find_runs(settle_tags(shares, shard.bounds, np.add), shard.bounds)
        voted = Candidates(first, stop, label, np.ones(len(first)))
        found, winners = with_support(voted, layer, votes, shard.bounds, by_label=True)
        return found[np.union1d(winners, np.flatnonzero(found.probability >= floor))], shares
