"""How `auto` averages its chain with the vote, span by span."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc, expit, logit

from crowdlab.aggregate.parts.habits import mean_recall, miss_rates
from crowdlab.core.tags import OUTSIDE, TagSet, find_runs
from crowdlab.decode.candidates import (
    LEAST_CONFIDENCE,
    Candidates,
    span_keys,
    unit_of,
    unpack_keys,
)
from crowdlab.inference import em
from crowdlab.inference.chain import Lattice
from crowdlab.inference.packing import Shard, Votes

_SURE = 0.8  # that a span's tokens are in some span, though its edges may be in doubt
_SAY_A_TOKEN = 0.15  # the text knows names, but along a phrase it adds up noise
_PLAUSIBLE_MISS = 0.01
_POOR_TO_GOOD = 0.4, 0.6  # in the mean cube of the workers' recall


class SpanCandidates:
    """Every span that a worker marked or the chain finds likely, with what each says of it.

    `counts` are the fit's counts of votes. If the model of the text is `trusted`, the votes never
    overrule it.
    """

    def __init__(
        self,
        lattice: Lattice,
        tagset: TagSet,
        votes_mask: np.ndarray,
        shard: Shard,
        votes: Votes,
        counts: np.ndarray,
        trusted: bool,
    ) -> None:
        self._path, self._trusted = lattice.best_tags(), trusted
        first, stop, _, probability = lattice.spans(self._path, LEAST_CONFIDENCE)
        runs, always_votes = votes.runs, votes_mask[votes.worker, 0, OUTSIDE]
        places = span_keys(first, stop, 0 * first), span_keys(runs.first, runs.stop, 0 * runs.first)
        keys = np.union1d(*places)
        rows, marks = map(keys.searchsorted, places)
        unit = unit_of(keys >> 33, shard.bounds)
        counted = np.bincount(votes.unit, always_votes, len(shard.bounds))[unit]
        counted = counted + np.bincount(marks, ~always_votes[runs.owner], len(keys))
        share = np.bincount(marks, minlength=len(keys)) / np.maximum(counted, 1)
        spans = Candidates((tagset,), *unpack_keys(keys), share, share > 0)
        voters = np.bincount(votes.unit, minlength=len(shard.bounds))[unit]
        self._support = spans.confidence
        self._unanimous = (self._support == 1) & (voters >= 3)
        self._on_path = _is_run(spans, self._path, shard.bounds)

        shares = em.vote_shares(shard, votes_mask)[shard.patterns]
        length = spans.stop - spans.first
        voted = _label_shares(spans, shares)
        quality = mean_recall(counts, 3)
        labels = self._labels(spans, lattice, voted, quality)
        self.spans = replace(spans, label=labels)

        # The chain's word counts only if so many of these workers might miss a true span.
        log_misses = np.zeros((len(shard.bounds), voted.shape[1]))
        np.add.at(log_misses, votes.unit, np.log(miss_rates(counts))[votes.worker])
        miss_rate = np.exp(log_misses[unit, labels] / voters.clip(min=1))
        missed = voters * _sums(spans, shares[:, OUTSIDE]) / length
        as_many = betainc(missed + 1e-9, voters - missed + 1, miss_rate)  # the binomial tail
        # And edges that nobody gave count only in a poor crowd.
        own_edges = np.where(self._support > 0, 1, np.interp(quality, _POOR_TO_GOOD, (1, 0)))
        self._credit = np.minimum(as_many / _PLAUSIBLE_MISS, own_edges).clip(trusted, 1)
        inside = _sums(spans, 1 - lattice.posteriors[:, OUTSIDE]) / length
        self._inside = self._credit * inside
        self._mostly_marked = (self._support > 0) & (missed < voters / 2) & (inside >= _SURE)
        self._chance = self._credit * np.bincount(rows, probability, len(labels))

    def with_confidence(self, judge: Lattice) -> Candidates:
        """The spans, each with its exact probability under `judge`, moved towards its support."""
        first, stop, label, probability = judge.spans(self._path, LEAST_CONFIDENCE)
        spans = self.spans
        keys = span_keys(spans.first, spans.stop, spans.label), span_keys(first, stop, label)
        _, ours, theirs = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
        exactly = np.zeros(len(keys[0]))
        exactly[ours] = probability[theirs]
        odds = logit((self._credit * exactly).clip(LEAST_CONFIDENCE, 1 - 1e-12))
        return replace(self.spans, confidence=expit(0.4 * odds + 2 * self._support - 1))

    def winners(self, vote_share: float) -> np.ndarray:
        """The rows of the spans that score what half the votes alone would, and of those on the
        chain's best path that it is sure of; the best first. Last come the workers' versions of
        what most of them marked, for when no two agree on its edges."""
        share, lead = vote_share * (not self._trusted), self._support - self._chance
        enough = self._chance + share * lead >= share / 2 - 1e-9
        sure = self._on_path & (self._inside >= _SURE)
        first_choice = enough | sure if share else self._on_path
        kept = np.flatnonzero(first_choice | self._mostly_marked & (share > 0))
        length = self.spans.stop - self.spans.first
        rank = self._chance + np.minimum(share, _SAY_A_TOKEN * length) * lead
        rank += self._unanimous * (not self._trusted)
        return kept[np.lexsort((-length[kept], -rank[kept].round(9), ~first_choice[kept]))]

    def _labels(
        self, spans: Candidates, lattice: Lattice, voted: np.ndarray, quality: float
    ) -> np.ndarray:
        """The chain's; but the votes' if the span is long, the crowd good or all agree."""
        labels = _label_shares(spans, lattice.posteriors).argmax(axis=1)
        labels[self._on_path] = (self._path[spans.first[self._on_path]] - 1) // 2
        say = np.maximum(_SAY_A_TOKEN * (spans.stop - spans.first), quality).clip(max=0.9)
        say[self._unanimous & (voted.max(axis=1) == 1)] = 1
        say = say[:, None] * (not self._trusted)
        return (say * voted + (1 - say) * np.eye(voted.shape[1])[labels]).argmax(axis=1)


def _is_run(spans: Candidates, tags: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    first, stop, _ = find_runs(tags, bounds)
    stop_at = np.zeros(len(tags), np.int64)
    stop_at[first] = stop
    return stop_at[spans.first] == spans.stop


def _label_shares(spans: Candidates, by_tag: np.ndarray) -> np.ndarray:
    """[span, label] how each span's tokens divide among the labels, leaving O aside."""
    sums = _sums(spans, by_tag[:, 1::2] + by_tag[:, 2::2])
    return (sums / sums.sum(axis=1, keepdims=True).clip(min=1e-300)).round(9)


def _sums(spans: Candidates, by_token: np.ndarray) -> np.ndarray:
    padded = np.concatenate([by_token, by_token[:1]])
    return np.add.reduceat(padded, np.column_stack([spans.first, spans.stop]).ravel())[::2]
