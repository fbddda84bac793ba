"""The default method: a chain over workers' habits and the text, averaged with a vote on spans."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Annotated

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.average import SpanCandidates
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.habits import Habits, mean_recall
from crowdlab.aggregate.parts.text import NoText, WordsInContext
from crowdlab.aggregate.token_model import (
    CHAIN_START,
    DAWID_SKENE_START,
    Iterations,
    Prior,
    TokenModel,
)
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.settings import About
from crowdlab.core.tags import OUTSIDE
from crowdlab.decode.candidates import Decoded
from crowdlab.decode.selection import best_first
from crowdlab.inference import em
from crowdlab.inference.chain import Lattice, valid_steps
from crowdlab.inference.packing import Shard, Votes
from crowdlab.inference.shards import Shards


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(TokenModel):
    """One set of rules for every crowd, which needs no gold.

    The chain is HMM-Crowd's, with the worker model `Habits`. Workers err together, so a token's
    votes count as at most `crowd` independent ones, EM stops early, and in the end the votes are
    tempered against the text: the more so, the more the crowd misses.

    A span's score averages its probability under the chain with the share of workers who marked
    exactly its tokens. A span is kept if its score is what half the votes alone would give, or if
    the chain is sure of it. So the chain may add, trim and relabel spans, but it never merely drops
    one that half the workers marked. That settles ties, and bounds the harm where the model does
    not fit the crowd.
    """

    name = "auto"
    warm_up = (DAWID_SKENE_START, CHAIN_START)
    grid = {"tempering": (0.0, 3.5), "vote_share": (0.0, 0.5, 0.75)}

    max_iter: Iterations = 2
    smoothing: Prior = 5.0
    borrowing: Annotated[float, About("votes that each worker borrows from the crowd", 0)] = 20.0
    attention: Annotated[float, About("the power of a worker's recall in their weight", 0)] = 3.0
    repeats: Annotated[bool, About("model that a worker misses a word again")] = True
    crowd: Annotated[float, About("the most independent votes on a token", 1)] = 5.0
    text: Annotated[bool, About("learn which words the spans hold")] = True
    tempering: Annotated[
        float, About("the power of the crowd's recall in the votes' weight", 0)
    ] = 3.5
    vote_share: Annotated[float, About("the plain vote's share in a span's score", 0, 1)] = 0.5

    def explain(self, corpus: Corpus, position: int, span: Span) -> pd.DataFrame:
        table = super().explain(corpus, position, span)
        if self.vote_share and not self._trust(self._layer_of(span.label)):
            caveat = "A vote on whole spans can overrule it, as when few workers marked this one."
            table.attrs["caveat"] = caveat
        return table

    def _parts(self) -> Parts:
        return Parts(
            Habits(self.smoothing, self.borrowing, self.attention, self.repeats),
            WordsInContext(prior=0.3) if self.text else NoText(),
            MarkovChain(prior=0.1),
            crowd=self.crowd,
            marks_only=True,
        )

    def _first_counts(self, layer: Layer, shards: Shards) -> em.Counts:
        """Half way between the simpler models and the vote: with two workers a unit, the models
        alone come to treat whatever only one of them marked as wrong."""
        voted = reduce(add, shards.map(em.expect, _plain_vote(layer)))
        return (super()._first_counts(layer, shards) + voted) * 0.5

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        fit = super()._fit_layer(layer, shards, counts, progress)
        weight = mean_recall(fit.counts.votes, self.tempering * self.text)
        tempered = replace(fit.parameters, votes=fit.parameters.votes * weight)
        return replace(fit, parameters=tempered)

    def decode_layer(
        self, layer: Layer, parameters: em.Parameters, shard: Shard, votes: Votes, floor: float
    ) -> Decoded:
        if not layer.tagset.labels:
            return super().decode_layer(layer, parameters, shard, votes, floor)
        lattice = em.solve(shard, parameters)
        counts = self.fits_[self.layers_.index(layer)].counts.votes
        ballot = SpanCandidates(
            lattice, layer.tagset, layer.votes_mask, shard, votes, counts, self._trust(layer)
        )
        spans = ballot.with_confidence(_judge(shard, parameters))
        return best_first(spans, ballot.winners(self.vote_share)), lattice.posteriors

    def _trust(self, layer: Layer) -> bool:
        """Whether the model of the text is good enough to do without the vote and its guards."""
        return False


def _judge(shard: Shard, parameters: em.Parameters) -> Lattice:
    """The chain that ranks spans best. It leaves out the document's labels, which were learned
    from these very spans, and leans further on the words, since the vote is added after."""
    words = np.ascontiguousarray(shard.features[:, : len(WordsInContext.weights)])
    return em.solve(replace(shard, features=words), replace(parameters, text=parameters.text**1.5))


def _plain_vote(layer: Layer) -> em.Parameters:
    """Parameters under which the chain follows the majority, and a tie goes to the span."""
    n_tags = len(layer.tagset)
    label = (np.arange(n_tags) + 1) // 2
    agreement = 3.5 * (label[:, None] == label) + 1.5 * np.eye(n_tags)
    agreement[OUTSIDE, OUTSIDE] = 3.5
    text = np.ones((len(layer.vocabulary) + 1, n_tags))
    votes = agreement * layer.votes_mask[..., None]
    return em.Parameters(votes, text, np.ones(n_tags), valid_steps(layer.tagset).astype(float))
