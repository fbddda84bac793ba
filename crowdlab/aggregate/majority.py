"""The token-level majority vote."""

from dataclasses import dataclass

import numpy as np

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.token_model import TokenModel, settle_tags
from crowdlab.inference import em
from crowdlab.inference.chain import Candidates
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards
from crowdlab.inference.votes import Votes
from crowdlab.tags import OUTSIDE, find_runs


@dataclass(kw_only=True, eq=False, repr=False)
class Majority(TokenModel):
    """Each token takes the label with most votes; `settle_tags` breaks the ties.

    A span's confidence is the share of the unit's workers who marked exactly its tokens.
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
        voted = np.column_stack(find_runs(settle_tags(shares, shard.bounds, np.add), shard.bounds))
        marked = np.column_stack([votes.runs.first, votes.runs.stop, votes.runs.label])
        spans, which = np.unique(np.concatenate([voted, marked]), axis=0, return_inverse=True)
        winners, marks = np.split(which.ravel(), [len(voted)])

        always_heard = layer.heard[votes.worker, 0, OUTSIDE]
        unit = shard.bounds.searchsorted(spans[:, 0], "right") - 1
        voters = np.bincount(votes.unit, always_heard, len(shard.bounds))[unit]
        voters = voters + np.bincount(marks, ~always_heard[votes.runs.owner], len(spans))
        support = np.bincount(marks, minlength=len(spans)) / np.maximum(voters, 1)
        found = Candidates(spans[:, 0], spans[:, 1], spans[:, 2], support)
        return found[np.union1d(winners, np.flatnonzero(support >= floor))], shares
