"""The default method: a chain over workers' habits and the text, averaged with a vote on spans."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.habits import Habits
from crowdlab.aggregate.parts.text import NoText, WordsInContext
from crowdlab.aggregate.support import with_support
from crowdlab.aggregate.token_model import CHAIN_START, DAWID_SKENE_START, TokenModel
from crowdlab.inference import em
from crowdlab.inference.chain import LEAST_CONFIDENCE, Candidates
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards
from crowdlab.inference.votes import Votes
from crowdlab.tags import find_runs

_LEAST_SCORE_ON_PATH = 0.1


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(TokenModel):
    """One set of rules for every crowd, which needs no gold.

    The chain is HMM-Crowd's, with the worker model `Habits`. Workers err together, so a token's
    votes count as at most `crowd` independent ones, EM stops early, and in the end the votes are
    tempered by `vote_weight` against the text.

    A span's score averages its probability under the chain with the share of workers who marked
    exactly its tokens, the latter weighted by `vote_share`. A span is kept if its score is what
    half the votes alone would give, or if the chain chose it and its score reaches 0.1. So the
    chain may add, trim and relabel spans, but it never merely drops one that half the workers
    marked. That settles ties, and bounds the harm where the model does not fit the crowd.
    """

    name = "auto"
    warm_up = (DAWID_SKENE_START, CHAIN_START)
    grid = {"vote_weight": (0.3, 1.0), "vote_share": (0.0, 0.5, 0.75)}

    max_iter: int = 3
    smoothing: float = 2.0
    borrowing: float = 20.0
    attention: float = 2.0
    repeats: bool = True
    crowd: float = 5.0
    text: bool = True
    vote_weight: float = 0.3
    vote_share: float = 0.5

    def _parts(self) -> Parts:
        return Parts(
            Habits(self.smoothing, self.borrowing, self.attention, self.repeats),
            WordsInContext(prior=0.3) if self.text else NoText(),
            MarkovChain(prior=0.1),
            crowd=self.crowd,
        )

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
        path = lattice.best_tags()
        likely = lattice.spans_of(path, LEAST_CONFIDENCE)
        spans, rows = with_support(likely, layer, votes, shard.bounds, by_label=False)
        if not len(spans.first):
            return spans, lattice.posteriors

        first, stop, _ = find_runs(path, shard.bounds)
        stop_at = np.zeros(len(path), np.int64)
        stop_at[first] = stop
        on_path = stop_at[spans.first] == spans.stop
        labels = np.where(
            on_path, (path[spans.first] - 1) // 2, _likeliest_labels(spans, lattice.posteriors)
        )

        support, count = spans.probability, len(labels)
        any_label = np.bincount(rows, likely.probability, count)
        exactly = np.bincount(rows, likely.probability * (likely.label == labels[rows]), count)
        odds = logit(exactly.clip(LEAST_CONFIDENCE, 1 - 1e-12))
        found = replace(spans, label=labels, probability=expit(odds / 2 + 2 * support - 1))
        if floor < np.inf:
            return found, lattice.posteriors

        score = (1 - self.vote_share) * any_label + self.vote_share * support
        enough = self.vote_share / 2 - 1e-9 if self.vote_share else np.inf
        kept = np.flatnonzero((score >= enough) | on_path & (score >= _LEAST_SCORE_ON_PATH))
        # Of two equally good overlapping spans the longer wins, as in the majority vote.
        order = np.lexsort(((spans.first - spans.stop)[kept], -score[kept].round(9)))
        return found.without_overlaps(kept[order]), lattice.posteriors


def _likeliest_labels(spans: Candidates, posteriors: np.ndarray) -> np.ndarray:
    """The label that the chain would give each span, if it had to give one."""
    by_label = posteriors[:, 1::2] + posteriors[:, 2::2] + 1e-300
    totals = np.cumsum(by_label / by_label.sum(axis=1, keepdims=True), axis=0)
    totals = np.vstack([np.zeros_like(totals[:1]), totals])
    return (totals[spans.stop] - totals[spans.first]).round(6).argmax(axis=1)
