"""The token-level majority vote."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.decode.candidates import Decoded, from_votes
from crowdlab.aggregate.decode.selection import settle_tags
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.workers import ConfusionMatrix
from crowdlab.aggregate.token_model import TokenModel
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import OUTSIDE
from crowdlab.inference import em
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards


@dataclass(kw_only=True, eq=False, repr=False)
class Majority(TokenModel):
    """Each token takes the label that most workers gave it.

        label_i = argmax_l Σ_j [worker j gave token i the label l]

    This is the first baseline of Nguyen, Wallace, Li, Nenkova and Lease, "Aggregating and
    Predicting Sequence Labels from Crowd Annotations", ACL 2017. `settle_tags` breaks the ties.
    A span's confidence is the share of the unit's workers who marked exactly its tokens. Nothing
    is iterated, so `max_iter` and `tol` have no effect.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(Majority().fit_predict(corpus)).f1, 2)
    0.83
    """

    name = "majority"
    weighs_workers = False

    def explain(self, corpus: Corpus, position: int, span: Span) -> pd.DataFrame:
        """Each worker has one vote on each of the span's tokens, for its label or against it."""
        self._check_fitted()
        span.check(len(corpus[position].text))
        layer, unit = self.layer_of(span.label), corpus.select([position])
        wanted, votes = layer.tagset.encode([span], unit.tokens[0]), layer.votes(unit)
        given = votes.tags.reshape(len(votes.worker), len(wanted))[:, wanted > 0]
        counts = layer.votes_mask[votes.worker[:, None], 0, given]
        agrees = (given + 1) // 2 == layer.tagset.index[span.label] + 1
        evidence = (np.where(agrees, 1, -1) * counts).sum(axis=1) / max(given.shape[1], 1)
        workers = [judgment.worker for judgment in unit[0].judgments]
        table = pd.DataFrame({"source": workers, "kind": "worker", "evidence": evidence})
        table.attrs["scale"] = "one vote for each worker, shared among the span's tokens"
        return table

    def _parts(self) -> Parts:
        return Parts(ConfusionMatrix(smoothing=0.1))

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        counts = layer.count_plain_votes(shards)
        return em.Fit(layer.maximise(counts), counts, iterations=0, converged=True)

    def _decode_layer(
        self, layer: Layer, parameters: em.Parameters, shard: Shard, corpus: Corpus, floor: float
    ) -> Decoded:
        shares = em.vote_shares(shard, layer.votes_mask)[shard.patterns]
        tags = settle_tags(shares, shard.bounds, np.add)
        votes = layer.votes(corpus)
        always_votes = layer.votes_mask[votes.worker, 0, OUTSIDE]
        return from_votes(votes, always_votes, shard.bounds, layer.tagset, tags), shares
