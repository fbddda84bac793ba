"""The default method: a chain over workers' habits and the text, averaged with a vote on spans."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Annotated

import numpy as np
from scipy.special import expit, logit

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.habits import Habits
from crowdlab.aggregate.parts.text import NoText, WordsInContext
from crowdlab.aggregate.support import with_support
from crowdlab.aggregate.token_model import (
    CHAIN_START,
    DAWID_SKENE_START,
    Iterations,
    Prior,
    TokenModel,
)
from crowdlab.inference import em
from crowdlab.inference.chain import LEAST_CONFIDENCE, Candidates, valid_steps
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards
from crowdlab.inference.votes import Votes
from crowdlab.settings import About
from crowdlab.tags import OUTSIDE, find_runs

_LEAST_SCORE_ON_PATH = 0.2
_VOTE_SHARE_A_TOKEN = 0.15


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(TokenModel):
    """One set of rules for every crowd, which needs no gold.

    The chain is HMM-Crowd's, with the worker model `Habits`. Workers err together, so a token's
    votes count as at most `crowd` independent ones, EM stops early, and in the end the votes are
    tempered against the text.

    A span's score averages its probability under the chain with the share of workers who marked
    exactly its tokens. A span is kept if its score is what half the votes alone would give, or a
    little less if the chain chose it. So the chain may add, trim and relabel spans, but it never
    merely drops one that half the workers marked. That settles ties, and bounds the harm where the
    model does not fit the crowd.
    """

    name = "auto"
    warm_up = (DAWID_SKENE_START, CHAIN_START)
    grid = {"vote_weight": (0.3, 1.0), "vote_share": (0.0, 0.5, 0.75)}

    max_iter: Iterations = 3
    smoothing: Prior = 5.0
    borrowing: Annotated[float, About("votes that each worker borrows from the crowd", 0)] = 20.0
    attention: Annotated[float, About("the power of a worker's recall in their weight", 0)] = 2.0
    repeats: Annotated[bool, About("model that a worker misses a word again")] = True
    crowd: Annotated[float, About("the most independent votes on a token", 1)] = 5.0
    text: Annotated[bool, About("learn which words the spans hold")] = True
    vote_weight: Annotated[float, About("the final weight of the votes against the text", 0)] = 0.3
    vote_share: Annotated[float, About("the plain vote's share in a span's score", 0, 1)] = 0.5

    def _parts(self) -> Parts:
        return Parts(
            Habits(self.smoothing, self.borrowing, self.attention, self.repeats),
            WordsInContext(prior=0.3) if self.text else NoText(),
            MarkovChain(prior=0.1),
            crowd=self.crowd,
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
        tempered = replace(fit.parameters, votes=fit.parameters.votes * self.vote_weight)
        return replace(fit, parameters=tempered)

    def _candidates(
        self, layer: Layer, parameters: em.Parameters, shard: Shard, votes: Votes, floor: float
    ) -> tuple[Candidates, np.ndarray]:
        lattice = em.solve(shard, parameters)
        path, posteriors = lattice.best_tags(), lattice.posteriors
        likely = lattice.spans_of(path, LEAST_CONFIDENCE)
        spans, rows = with_support(likely, layer, votes, shard.bounds, by_label=False)
        if not len(spans.first):
            return spans, posteriors

        on_path = _is_run(spans, path, shard.bounds)
        labels = np.where(
            on_path, (path[spans.first] - 1) // 2, _likeliest_labels(spans, posteriors)
        )
        support, count = spans.probability, len(labels)
        exactly = np.bincount(rows, likely.probability * (likely.label == labels[rows]), count)
        odds = logit(exactly.clip(LEAST_CONFIDENCE, 1 - 1e-12))
        found = replace(spans, label=labels, probability=expit(odds / 2 + 2 * support - 1))
        if floor < np.inf:
            return found, posteriors
        chance = np.bincount(rows, likely.probability, count)
        return self._choose(found, chance, support, on_path), posteriors

    def _choose(
        self, spans: Candidates, chance: np.ndarray, support: np.ndarray, on_path: np.ndarray
    ) -> Candidates:
        score = chance + self.vote_share * (support - chance)
        half = self.vote_share / 2 - 1e-9 if self.vote_share else np.inf
        least = _LEAST_SCORE_ON_PATH * 2 * self.vote_share
        kept = np.flatnonzero((score >= half) | on_path & (score >= least))
        # Between overlapping spans, the text knows the edges of names and the vote those of phrases.
        length = spans.stop - spans.first
        rank = chance + np.minimum(self.vote_share, _VOTE_SHARE_A_TOKEN * length) * (
            support - chance
        )
        return spans.without_overlaps(kept[np.lexsort((-length[kept], -rank[kept].round(9)))])


def _plain_vote(layer: Layer) -> em.Parameters:
    """Parameters under which the chain follows the majority, and a tie goes to the span."""
    n_tags = len(layer.tagset)
    label = (np.arange(n_tags) + 1) // 2
    agreement = 3.5 * (label[:, None] == label) + 1.5 * np.eye(n_tags)
    agreement[OUTSIDE, OUTSIDE] = 3.5
    text = np.ones((len(layer.vocabulary) + 1, n_tags))
    votes = agreement * layer.heard[..., None]
    return em.Parameters(votes, text, np.ones(n_tags), valid_steps(layer.tagset).astype(float))


def _is_run(spans: Candidates, tags: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    first, stop, _ = find_runs(tags, bounds)
    stop_at = np.zeros(len(tags), np.int64)
    stop_at[first] = stop
    return stop_at[spans.first] == spans.stop


def _likeliest_labels(spans: Candidates, posteriors: np.ndarray) -> np.ndarray:
    """The label that the chain would give each span, if it had to give one."""
    by_label = posteriors[:, 1::2] + posteriors[:, 2::2] + 1e-300
    totals = np.cumsum(by_label / by_label.sum(axis=1, keepdims=True), axis=0)
    totals = np.vstack([np.zeros_like(totals[:1]), totals])
    return (totals[spans.stop] - totals[spans.first]).round(6).argmax(axis=1)
