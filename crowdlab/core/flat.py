"""Spans and judgments as flat arrays, so that a fit walks the records once and a refit never."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdlab.core.records import Span, Unit
from crowdlab.core.text import ragged


@dataclass(frozen=True, eq=False)
class FlatSpans:
    """Some lists of spans, with a row for each span, or for each fragment if it has any."""

    owner: np.ndarray  # which list it is from
    start: np.ndarray
    end: np.ndarray
    fragment: np.ndarray  # its number in the span, from 1; 0 in a continuous span
    label: np.ndarray  # an index into `labels`
    labels: tuple[str, ...]

    @classmethod
    def of(cls, span_lists: Sequence[Sequence[Span]]) -> "FlatSpans":
        spans = [span for spans in span_lists for span in spans]
        owner = np.arange(len(span_lists)).repeat(_lengths(span_lists))
        label, labels = _numbered([span.label for span in spans])
        fragments = _lengths([span.fragments for span in spans])
        if not fragments.any():
            start, end = np.array([[s.start for s in spans], [s.end for s in spans]], int)
            return cls(owner, start, end, fragments, label, labels)
        rows = fragments.clip(min=1)
        start, end = np.array([each for span in spans for each in span.ranges]).T
        fragment = ragged(fragments.clip(max=1), rows)
        return cls(owner.repeat(rows), start, end, fragment, label.repeat(rows), labels)

    def take(self, owners: np.ndarray) -> "FlatSpans":
        """These lists, numbered anew."""
        owner, rows = _rows_of(owners, self.owner)
        columns = self.start[rows], self.end[rows], self.fragment[rows], self.label[rows]
        return FlatSpans(owner, *columns, self.labels)

    def count_labels(self) -> dict[str, int]:
        """The spans with each label that occurs."""
        return _counts(self.label[self.fragment <= 1], self.labels)


@dataclass(frozen=True, eq=False)
class FlatJudgments:
    """Judgment j is by `workers[worker[j]]` on `unit[j]`, and owns the rows of `spans` with j."""

    unit: np.ndarray
    worker: np.ndarray
    workers: tuple[str, ...]
    spans: FlatSpans
    links: np.ndarray  # how many each judgment has
    describes_spans: np.ndarray  # whether it has a link, or a span with attributes
    describes_text: np.ndarray  # whether it has attributes of its own

    @classmethod
    def of(cls, units: Sequence[Unit]) -> "FlatJudgments":
        judgments = [judgment for unit in units for judgment in unit.judgments]
        unit = np.arange(len(units)).repeat(_lengths([unit.judgments for unit in units]))
        worker, workers = _numbered([judgment.worker for judgment in judgments])
        spans = FlatSpans.of([each.spans for each in judgments])
        links = _lengths([each.links for each in judgments])
        described = links > 0
        described[[n for n, each in enumerate(judgments) for s in each.spans if s.attributes]] = (
            True
        )
        labelled = np.array([bool(each.attributes) for each in judgments], bool)
        return cls(unit, worker, workers, spans, links, described, labelled)

    def of_units(self, positions: Sequence[int]) -> "FlatJudgments":
        """The judgments of these units, which are numbered anew."""
        unit, rows = _rows_of(np.asarray(positions, np.int64), self.unit)
        return replace(self.take(rows), unit=unit)

    def take(self, rows: np.ndarray) -> "FlatJudgments":
        answered = self.links[rows], self.describes_spans[rows], self.describes_text[rows]
        spans = self.spans.take(rows)
        return FlatJudgments(self.unit[rows], self.worker[rows], self.workers, spans, *answered)

    def count_workers(self) -> dict[str, int]:
        """The judgments of each worker who has any."""
        return _counts(self.worker, self.workers)


def _rows_of(wanted: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows whose sorted `owner` is wanted: the owner's place in `wanted`, and the row."""
    first = owner.searchsorted(wanted)
    counts = owner.searchsorted(wanted, "right") - first
    return np.arange(len(wanted)).repeat(counts), ragged(first, counts)


def _lengths(rows: Sequence[Sequence[object]]) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def _numbered(names: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each name's place among the distinct ones, and those in order."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(numbers.__getitem__, names), np.int64, len(names)), tuple(numbers)


def _counts(numbers: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    return {names[number]: n for number, n in enumerate(np.bincount(numbers).tolist()) if n}
