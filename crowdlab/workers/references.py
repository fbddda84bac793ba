"""What each judgment is scored against: the right answer, or the other workers' consensus."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.corpus import Corpus
from crowdlab.metrics.matching import Credits, Match, match_spans
from crowdlab.records import Known, Span, Unit


@dataclass(frozen=True, eq=False)
class References:
    """A row for each judgment that has something to be scored against."""

    corpus: Corpus
    position: np.ndarray
    worker: np.ndarray  # indexes `corpus.workers`
    given: list[tuple[Span, ...]]
    reference: list[tuple[Span, ...]]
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
    corpus: Corpus, model: Aggregator, known: Known, progress: Progress
) -> References:
    """The `known` answer where there is one; else the model's answer from the other judgments.

    Round r withholds the r-th judgment of every unit, so the cost does not grow with the number
    of workers. A judgment that is alone on its unit has no reference.
    """
    found = {
        (position, rank): tuple(known[unit.id])
        for position, unit in enumerate(corpus)
        if unit.id in known
        for rank in range(len(unit.judgments))
    }
    sizes = np.array([0 if unit.id in known else len(unit.judgments) for unit in corpus])
    rounds = int(sizes[sizes > 1].max(initial=0))
    for rank in range(rounds):
        positions = np.flatnonzero(sizes > max(rank, 1)).tolist()
        rest = Corpus((_without(corpus, p, rank) for p in positions), labels=corpus.labels)
        answers = model.predict(rest).spans
        found.update(((p, rank), spans) for p, spans in zip(positions, answers, strict=True))
        progress(rank + 1, rounds)

    places = sorted(found)
    judgments = [corpus.units[position].judgments[rank] for position, rank in places]
    numbers = {worker: number for number, worker in enumerate(corpus.workers)}
    return References(
        corpus,
        np.array([position for position, _ in places], np.int64),
        np.array([numbers[judgment.worker] for judgment in judgments], np.int64),
        [judgment.spans for judgment in judgments],
        [found[place] for place in places],
    )


def _without(corpus: Corpus, position: int, rank: int) -> Unit:
    unit = corpus.units[position]
    others = unit.judgments[:rank] + unit.judgments[rank + 1 :]
    return replace(unit, judgments=others, gold=None, tokens=corpus.tokens[position])
