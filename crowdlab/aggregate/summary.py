"""Who and what a corpus holds, and which labels must be aggregated apart because they overlap."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import add

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span

_DELIBERATE_SHARE = 0.02


@dataclass(frozen=True)
class CorpusSummary:
    """Counts that add up over shards. An idle worker or an unused label counts 0."""

    judgments: Counter[str]  # by worker
    spans: Counter[str]  # by label
    overlaps: Counter[tuple[str, str]]  # judgments in which two labels overlap
    shared_overlaps: Counter[tuple[str, str]]  # units in which several workers overlap them

    @classmethod
    def of(cls, corpus: Corpus) -> "CorpusSummary":
        flat, spans = corpus.flat, corpus.flat.spans
        summary = cls(_tally(corpus.workers), _tally(corpus.labels), Counter(), Counter())
        summary.judgments.update(flat.count_workers())
        summary.spans.update(spans.count_labels())
        in_a_row = (spans.owner[1:] != spans.owner[:-1]) | (spans.start[1:] >= spans.end[:-1])
        tangled = np.unique(flat.unit[spans.owner[1:][~in_a_row]])
        for position in tangled.tolist() if len(corpus.labels) > 1 else ():
            found = [
                pair
                for judgment in corpus[position].judgments
                for pair in set(_overlapping_labels(judgment.spans))
            ]
            summary.overlaps.update(found)
            summary.shared_overlaps.update(pair for pair, n in Counter(found).items() if n > 1)
        return summary

    def __add__(self, other: "CorpusSummary") -> "CorpusSummary":
        total = CorpusSummary(*map(add, vars(self).values(), vars(other).values()))
        total.judgments.update(_tally([*self.judgments, *other.judgments]))
        total.spans.update(_tally([*self.spans, *other.spans]))
        return total

    def layers(self, labels: Sequence[str]) -> list[list[str]]:
        """Few groups of labels, none holding two that the project lets overlap.

        Labels in one layer compete for a token, so a rare slip must not part them. An overlap is
        deliberate if two workers make it in one unit, or if 2% of the rarer label's spans have it.
        """
        apart = {
            pair
            for pair, count in self.overlaps.items()
            if self.shared_overlaps[pair]
            or count >= _DELIBERATE_SHARE * min(self.spans[label] for label in pair)
        }
        layers: list[list[str]] = [[]]
        for label in sorted(labels):
            free = (group for group in layers if all((old, label) not in apart for old in group))
            if (home := next(free, None)) is None:
                layers.append(home := [])
            home.append(label)
        return layers


def _tally(names: Sequence[str]) -> Counter[str]:
    return Counter(dict.fromkeys(names, 0))


def _overlapping_labels(spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    reach: dict[str, int] = {}
    for start, end, label in sorted((*each, span.label) for span in spans for each in span.ranges):
        for other, other_end in reach.items():
            if other != label and start < other_end:
                yield min(label, other), max(label, other)
        reach[label] = max(end, reach.get(label, 0))
