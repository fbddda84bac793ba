"""What the consensus is without some workers: to score them against, or to exclude them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known, Span
from crowdlab.metrics import changes
from crowdlab.metrics.matching import Credits, Match, match_spans

_FOLDS, _FOLDS_IF_LARGE, _LARGE_TOKENS = 10, 5, 300_000  # each fold costs a fit


@dataclass(frozen=True, eq=False)
class References:
    """A row for each judgment that has something to be scored against."""

    corpus: Corpus
    position: np.ndarray
    worker: np.ndarray  # indexes `corpus.workers`
    given: list[tuple[Span, ...]]
    reference: list[tuple[Span, ...]]
    is_counted: np.ndarray | None = None  # by `by_worker`; None stands for every row
    _credits: dict[Match, tuple[Credits, Credits]] = field(default_factory=dict, repr=False)

    def credits(self, match: Match) -> tuple[Credits, Credits]:
        if match not in self._credits:
            texts = [self.corpus.units[position].text for position in self.position]
            self._credits[match] = match_spans(texts, self.given, self.reference, match)
        return self._credits[match]

    def names(self, rows: np.ndarray) -> np.ndarray:
        return np.array(self.corpus.workers, object)[self.worker[rows]]

    def by_worker(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """How many of `rows`, or how much of their `weights`, belongs to each worker."""
        if self.is_counted is not None:
            counted = self.is_counted[rows]
            rows, weights = rows[counted], None if weights is None else weights[counted]
        return np.bincount(self.worker[rows], weights, len(self.corpus.workers))

    def lookup(self, worker: str, position: int) -> tuple[Span, ...] | None:
        return self._by_place.get((worker, position))

    @cached_property
    def _by_place(self) -> dict[tuple[str, int], tuple[Span, ...]]:
        names = self.names(np.arange(len(self.worker)))
        return dict(
            zip(zip(names, self.position.tolist(), strict=True), self.reference, strict=True)
        )


def find_references(
    corpus: Corpus, model: Aggregator, right: Known, known: Known, progress: Progress
) -> References:
    """The `right` answer where there is one; else the answer of a refit without the worker.

    Hiding their votes from the fitted model would not do: it has learned the words that they
    marked. A judgment that the refit has nothing to set against gets no reference.
    """
    found = {
        (position, judgment.worker): tuple(right[unit.id])
        for position, unit in enumerate(corpus)
        if unit.id in right
        for judgment in unit.judgments
    }
    panels = {p: {j.worker for j in u.judgments} for p, u in enumerate(corpus) if u.id not in right}
    folds = split_crowd(corpus)
    for done, fold in enumerate(folds, 1):
        if positions := [p for p, panel in panels.items() if panel & fold and panel - fold]:
            rest = corpus.without_workers(fold)
            # Predicting all that was fitted is cheaper than a part, which must be packed anew.
            spans = model.clone().fit(rest, known=known).predict(rest).spans
            found.update({(p, worker): spans[p] for p in positions for worker in panels[p] & fold})
        progress(done, len(folds))

    numbers = {worker: number for number, worker in enumerate(corpus.workers)}
    rows = [
        (p, j) for p, unit in enumerate(corpus) for j in unit.judgments if (p, j.worker) in found
    ]
    return References(
        corpus,
        np.array([position for position, _ in rows], np.int64),
        np.array([numbers[judgment.worker] for _, judgment in rows], np.int64),
        [judgment.spans for _, judgment in rows],
        [found[position, judgment.worker] for position, judgment in rows],
    )


def split_crowd(corpus: Corpus) -> list[set[str]]:
    """Groups of workers to leave out together: one each, or in a crowd those who seldom meet."""
    units: dict[str, list[int]] = {}
    for position, unit in enumerate(corpus):
        for judgment in unit.judgments:
            units.setdefault(judgment.worker, []).append(position)
    count = _FOLDS if len(corpus.tokens.ranges) < _LARGE_TOKENS else _FOLDS_IF_LARGE
    folds: list[set[str]] = [set() for _ in range(min(count, len(units)))]
    absent = np.zeros((len(folds), len(corpus)), np.int64)
    for worker in sorted(units, key=lambda name: (-len(units[name]), name)):
        best = np.lexsort((absent.sum(axis=1), absent[:, units[worker]].sum(axis=1)))[0]
        folds[best].add(worker)
        absent[best, units[worker]] += 1
    return folds


@dataclass(frozen=True, eq=False, repr=False)
class Exclusion:
    """The corpus without the workers, the model refitted on it, and the answers that changed."""

    corpus: Corpus
    model: Aggregator
    before: Consensus
    after: Consensus
    changes: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<Exclusion: {len(self.changes):,} changes in {self.changes['id'].nunique():,} texts>"
        )


def exclude(
    corpus: Corpus,
    model: Aggregator,
    workers: Collection[str],
    *,
    known: Known | None = None,
    progress: Progress | None = None,
) -> Exclusion:
    """Refit a copy of the fitted `model` as if these workers had not looked."""
    rest = corpus.without_workers(workers)
    refitted = model.clone().fit(rest, known=known, progress=progress)
    before, after = model.predict(corpus, known=known), refitted.predict(rest, known=known)
    return Exclusion(rest, refitted, before, after, changes(before, after))
