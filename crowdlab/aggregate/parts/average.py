"""How `auto` averages its chain with the vote, span by span."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from crowdlab.aggregate.layer import Layer
from crowdlab.aggregate.parts.habits import mean_recall, miss_rates
from crowdlab.aggregate.support import with_support
from crowdlab.inference import em
from crowdlab.inference.chain import LEAST_CONFIDENCE, Candidates, Lattice
from crowdlab.inference.packing import Shard
from crowdlab.inference.votes import Votes
from crowdlab.tags import find_runs

_ON_PATH_DISCOUNT = 0.8  # a span of the chain's best path needs this much of the usual score
_SAY_A_TOKEN = 0.15  # the text knows names, but along a phrase it adds up noise
_PLAUSIBLE_MISS = 0.01


@dataclass(frozen=True, eq=False)
class Ballot:
    """Every span that a worker marked or the chain finds likely, whatever its label."""

    spans: Candidates  # with their labels and confidences
    chance: np.ndarray  # the chain's probability of a span on exactly these tokens
    support: np.ndarray  # the share of workers who marked exactly these tokens
    on_path: np.ndarray  # whether the chain's best path has it
    settled: np.ndarray  # whether three or more workers looked, and all marked exactly these tokens

    @classmethod
    def cast(
        cls,
        lattice: Lattice,
        layer: Layer,
        shard: Shard,
        votes: Votes,
        counts: np.ndarray,
        trust: float,
    ) -> "Ballot":
        """With `trust` in the model of the text, the votes overrule it less."""
        path = lattice.best_tags()
        likely = lattice.spans_of(path, LEAST_CONFIDENCE)
        spans, rows = with_support(likely, layer, votes, shard.bounds, by_label=False)
        support, count = spans.probability, len(spans.first)
        on_path = _is_run(spans, path, shard.bounds)
        unit = shard.bounds.searchsorted(spans.first, "right") - 1
        settled = (support == 1) & (np.bincount(votes.unit, minlength=len(shard.bounds))[unit] >= 3)
        if not count:
            return cls(spans, support, support, on_path, settled)

        voted = _label_shares(spans, em.vote_shares(shard, layer.heard)[shard.patterns])
        labels = _label_shares(spans, lattice.posteriors).argmax(axis=1)
        labels[on_path] = (path[spans.first[on_path]] - 1) // 2
        # The votes overrule the chain's label if the span is long, the crowd good or all agree.
        say = np.maximum(_SAY_A_TOKEN * (spans.stop - spans.first), mean_recall(counts, 3))
        say = np.where(settled & (voted.max(axis=1) == 1), 1, say.clip(max=0.9))
        say = say[:, None] * (1 - trust)
        labels = (say * voted + (1 - say) * np.eye(voted.shape[1])[labels]).argmax(axis=1)

        # The text may bring in a span that nobody touched only if these workers might all miss it.
        all_miss = np.zeros((len(shard.bounds), voted.shape[1]))
        np.add.at(all_miss, votes.unit, np.log(miss_rates(counts))[votes.worker])
        credit = np.clip(np.exp(all_miss[unit, labels]) / _PLAUSIBLE_MISS, trust, 1)
        probability = likely.probability * np.where(voted.any(axis=1), 1, credit)[rows]

        exactly = np.bincount(rows, probability * (likely.label == labels[rows]), count)
        odds = logit(exactly.clip(LEAST_CONFIDENCE, 1 - 1e-12)) / 2 + 2 * support - 1
        spans = replace(spans, label=labels, probability=expit(odds))
        return cls(
            spans, np.bincount(rows, probability, count), support, on_path, settled & (trust == 0)
        )

    def winners(self, vote_share: float) -> Candidates:
        """The spans that score what half the votes alone would; of two that overlap, the better."""
        lead = self.support - self.chance
        needed = vote_share / 2 * np.where(self.on_path, _ON_PATH_DISCOUNT, 1) - 1e-9
        enough = self.chance + vote_share * lead >= needed
        kept = np.flatnonzero(enough if vote_share else self.on_path)
        length = self.spans.stop - self.spans.first
        rank = self.chance + np.minimum(vote_share, _SAY_A_TOKEN * length) * lead + self.settled
        return self.spans.without_overlaps(kept[np.lexsort((-length[kept], -rank[kept].round(9)))])


def _is_run(spans: Candidates, tags: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    first, stop, _ = find_runs(tags, bounds)
    stop_at = np.zeros(len(tags), np.int64)
    stop_at[first] = stop
    return stop_at[spans.first] == spans.stop


def _label_shares(spans: Candidates, by_tag: np.ndarray) -> np.ndarray:
    """[span, label] how each span's tokens divide among the labels, leaving O aside."""
    by_label = np.vstack([by_tag[:, 1::2] + by_tag[:, 2::2], np.zeros_like(by_tag[:1, 1::2])])
    sums = np.add.reduceat(by_label, np.column_stack([spans.first, spans.stop]).ravel())[::2]
    return (sums / sums.sum(axis=1, keepdims=True).clip(min=1e-300)).round(9)
