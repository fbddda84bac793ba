"""Links between consensus spans, weighted by each worker's reliability. It needs no gold.

A worker votes for a link by drawing it, against it by marking both ends and leaving them apart,
and not at all otherwise: missing an end says nothing about the link. Each worker has a chance of
drawing a true link and of drawing a false one, as in Dawid and Skene (1979) with two classes.
Pairs that nobody joined count as false. Without them, every mistake would look common.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Link, Span, Unit

PRIOR = np.array([[4.0, 0.25], [1.0, 4.0]])
"""Pseudo-counts for the crowd as a whole, by [link is true, it was drawn]."""

SHRINKAGE = 3
"""Each worker starts with the crowd's counts for this many true links, to steady those with few."""

ITERATIONS = 10


def nearest(span: Span, anchors: Sequence[Span]) -> int | None:
    """The index of the anchor that `span` most plausibly means, if any.

    With the same label any overlap will do; with another, they must share half of their union.
    """
    best, best_rank = None, (0.0, False)
    for index, anchor in enumerate(anchors):
        if anchor.end <= span.start or span.end <= anchor.start:
            continue
        shared = sum(
            max(0, min(b, d) - max(a, c)) for a, b in span.ranges for c, d in anchor.ranges
        )
        union = sum(end - start for start, end in span.ranges + anchor.ranges) - shared
        rank = (shared / union, anchor.label == span.label)
        if shared and (rank[1] or rank[0] >= 0.5) and rank > best_rank:
            best, best_rank = index, rank
    return best


def representatives(unit: Unit) -> list[Span]:
    """One span for each group of near-identical ones: the most often marked."""
    counts = Counter(span for judgment in unit.judgments for span in judgment.spans)
    chosen: list[Span] = []
    for span in sorted(counts, key=lambda span: (-counts[span], span)):
        index = nearest(span, chosen)
        # Spans that one worker marked side by side are different things, however close.
        if index is None or any({span, chosen[index]} <= set(j.spans) for j in unit.judgments):
            chosen.append(span)
    return chosen


class Ballots:
    """The votes of `workers` on the links that somebody drew between each unit's anchors.

    `candidates` has those links as (unit position, link). `candidate`, `worker` and `drawn` have a
    row for each vote on them.
    """

    def __init__(
        self, units: Iterable[tuple[int, Unit, Sequence[Span]]], workers: Sequence[str]
    ) -> None:
        number = {worker: index for index, worker in enumerate(workers)}
        self.candidates: list[tuple[int, Link]] = []
        self.pairs = 0  # ordered pairs of anchors
        self.pairs_seen = np.zeros(len(workers))  # those whose two ends each worker marked
        votes = []
        for position, unit, anchors in units:
            views = []
            self.pairs += math.perm(len(anchors), 2)
            for judgment in unit.judgments:
                if (worker := number.get(judgment.worker)) is not None:
                    ends = [nearest(span, anchors) for span in judgment.spans]
                    links = {(k.label, ends[k.head], ends[k.tail]) for k in judgment.links}
                    views.append((worker, set(ends), links))
                    self.pairs_seen[worker] += math.perm(len(set(ends) - {None}), 2)
            for label, head, tail in sorted(_whole(link for *_, links in views for link in links)):
                votes += [
                    (len(self.candidates), worker, (label, head, tail) in links)
                    for worker, marked, links in sorted(views, key=lambda view: view[0])
                    if head in marked and tail in marked
                ]
                self.candidates.append((position, Link(label, head, tail)))
        self.candidate, self.worker, self.drawn = np.array(votes, np.intp).reshape(-1, 3).T

    def support(self) -> np.ndarray:
        """The share of each candidate's voters who drew it."""
        return np.bincount(self.candidate, self.drawn) / np.bincount(self.candidate)

    def estimate(self, true: np.ndarray) -> tuple[np.ndarray, float]:
        """The workers' rates and the share of pairs that are linked, given `true` chances."""
        counts = np.zeros((len(self.pairs_seen), 2, 2))
        np.add.at(counts[:, 0], (self.worker, self.drawn), 1 - true[self.candidate])
        np.add.at(counts[:, 1], (self.worker, self.drawn), true[self.candidate])
        counts[:, 0, 0] += np.maximum(0, self.pairs_seen - counts.sum((1, 2)))
        crowd = counts.sum(0) + PRIOR
        counts += crowd * SHRINKAGE / crowd[1].sum()
        rates = counts / counts.sum(-1, keepdims=True)
        return rates, (true.sum() + 1) / (max(self.pairs, len(true)) + 2)

    def posteriors(self, rates: np.ndarray, share: float) -> np.ndarray:
        """Each candidate's probability, from rates[worker, link is true, worker drew it]."""
        evidence = np.log(rates[:, 1] / rates[:, 0])[self.worker, self.drawn]
        odds = np.bincount(self.candidate, evidence, len(self.candidates))
        return 0.5 + 0.5 * np.tanh(0.5 * (odds + np.log(share / (1 - share))))


@dataclass(eq=False)
class LinkModel:
    """Fit it on a corpus, then `attach` links to any consensus of that corpus or a new batch."""

    rates_: dict[str, np.ndarray] = field(default_factory=dict)
    share_: float = 0.5

    def fit(self, corpus: Corpus) -> Self:
        if not (linked := _with_links(corpus)):
            self.rates_ = {}
            return self
        workers = _linkers(linked.values())
        ballots = Ballots(((p, unit, representatives(unit)) for p, unit in linked.items()), workers)
        true = ballots.support()
        for _ in range(ITERATIONS):
            rates, share = ballots.estimate(true)
            true = ballots.posteriors(rates, share)
        self.rates_, self.share_ = dict(zip(workers, rates, strict=True)), float(share)
        return self

    def attach(self, consensus: Consensus, threshold: float | None = None) -> Consensus:
        """`consensus` with the links between its spans that are at least `threshold` probable."""
        if not (linked := _with_links(consensus.corpus)):
            return consensus
        if not self.rates_:  # the fit met no links, and this batch has some
            return LinkModel().fit(consensus.corpus).attach(consensus, threshold)
        workers = _linkers(linked.values(), self.rates_)
        typical = np.mean(list(self.rates_.values()), 0)
        rates = np.array([self.rates_.get(worker, typical) for worker in workers])
        ballots = Ballots(((p, unit, consensus.spans[p]) for p, unit in linked.items()), workers)
        links: list[tuple[Link, ...]] = [()] * len(consensus)
        probabilities = ballots.posteriors(rates, self.share_).tolist()
        for (position, link), probability in zip(ballots.candidates, probabilities, strict=True):
            if probability >= (0.5 if threshold is None else threshold):
                links[position] += (replace(link, confidence=probability),)
        return replace(consensus, links=links)

    def state(self) -> dict[str, Any]:
        """The fit as JSON values."""
        return {"share": self.share_, "rates": {w: r.tolist() for w, r in self.rates_.items()}}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "LinkModel":
        return cls({w: np.array(rates) for w, rates in state["rates"].items()}, state["share"])


def _with_links(corpus: Corpus) -> dict[int, Unit]:
    """The units in which somebody drew a link, by position."""
    return {p: corpus[p] for p in corpus.flat.unit[corpus.flat.links > 0].tolist()}


def _linkers(units: Iterable[Unit], earlier: Collection[str] = ()) -> list[str]:
    """The workers who ever drew a link. The others were not asked to, so they have no vote."""
    return sorted({j.worker for unit in units for j in unit.judgments if j.links}.union(earlier))


def _whole(links: Iterable[tuple[str, int | None, int | None]]) -> set[tuple[str, int, int]]:
    """The links that still have two different ends."""
    return {(label, a, b) for label, a, b in links if a is not None and b is not None and a != b}
