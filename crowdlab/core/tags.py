"""Spans to and from BIO tags, the projection that the sequence models work on.

BIO cannot hold everything, so these rules apply, and `Runs.losses` counts each use:
a span covers every token that it touches; each fragment of a discontinuous span is a run of its
own; overlapping runs of one label merge; between labels the longer run wins, then the earlier,
then the label that sorts first.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.flat import FlatSpans
from crowdlab.core.records import Span
from crowdlab.core.text import Tokens, ragged

OUTSIDE = 0

_LOSSES = {
    "overlapping": "overlapped another of the same answer, and merged or lost to the longer",
    "inside a token": "began or ended inside a token, and counted for the whole token",
    "discontinuous": "were discontinuous, and counted fragment by fragment",
    "on no token": "covered no token, and were left out",
    "new label": "had a label that the fitted model does not know, and went to a plain vote",
}


def describe_losses(losses: Counter[str]) -> list[str]:
    return [f"Spans that {_LOSSES[kind]}: {count:,}." for kind, count in losses.items()]


def new_label_losses(corpus: Corpus, known_labels: Collection[str]) -> Counter[str]:
    """The judged spans that `TagSet.project` passes over in every layer of a fitted model."""
    counts = corpus.flat.spans.count_labels()
    return +Counter({"new label": sum(counts[name] for name in counts.keys() - known_labels)})


@dataclass(frozen=True, eq=False)
class Runs:
    """Labelled runs of tokens, sorted by owner and position; one owner's runs never overlap."""

    owner: np.ndarray  # which of the span lists the run came from
    first: np.ndarray  # its tokens are the rows first:stop of the flat token array
    stop: np.ndarray
    label: np.ndarray
    losses: Counter[str]


class TagSet:
    """Tag 0 is O; the label with the `index` k has the tags 1 + 2k (B) and 2 + 2k (I).

    The last `pooled` labels share one index, so their tags say only where such spans are.
    """

    def __init__(self, labels: Iterable[str], pooled: int = 0) -> None:
        self.labels, self.pooled = tuple(labels), pooled
        own = len(self.labels) - pooled
        stems = [*self.labels[:own], f"{pooled} other labels"] if pooled else self.labels
        self.names = ("O", *(f"{part}-{stem}" for stem in stems for part in "BI"))
        self.index = {label: min(number, own) for number, label in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def allowed(self) -> np.ndarray:
        """[previous, tag]: whether the tag may follow. A unit starts as if after O."""
        previous, tag = np.indices((len(self), len(self)))
        inside = (tag > 0) & (tag % 2 == 0)
        return ~inside | (previous == tag) | (previous == tag - 1)

    def project(
        self,
        span_lists: Sequence[Sequence[Span]] | FlatSpans,
        units: Sequence[int] | np.ndarray,
        tokens: Tokens,
    ) -> Runs:
        """The runs of many span lists at once; list i belongs to the text `units[i]`.

        Spans with a label outside this tag set are passed over.
        """
        spans = span_lists if isinstance(span_lists, FlatSpans) else FlatSpans.of(span_lists)
        owner, start, end = spans.owner, spans.start, spans.end
        label = np.array([self.index.get(name, -1) for name in spans.labels], np.int64)[spans.label]
        losses = Counter({"discontinuous": int(((spans.fragment == 1) & (label >= 0)).sum())})
        first, stop = tokens.touched(np.asarray(units, np.int64)[owner], start, end)
        losses["on no token"] = int(((first >= stop) & (label >= 0)).sum())
        kept = np.flatnonzero((first < stop) & (label >= 0))
        widened = (tokens.ranges[first[kept], 0] < start[kept]) | (
            tokens.ranges[stop[kept] - 1, 1] > end[kept]
        )
        losses["inside a token"] = int(widened.sum())
        table = _without_overlaps(np.stack([owner, first, stop, label], axis=1)[kept])
        losses["overlapping"] = len(kept) - len(table)
        owner, first, stop, label = np.ascontiguousarray(table.T)
        return Runs(owner, first, stop, label, +losses)

    def encode(self, spans: Sequence[Span], tokens: np.ndarray) -> np.ndarray:
        """One unit's tags, given its (n, 2) token ranges."""
        return paint(self.project([spans], [0], Tokens.join([tokens])), len(tokens))

    def decode(self, tags: Sequence[int] | np.ndarray, tokens: np.ndarray) -> list[Span]:
        """One unit's spans. An I that continues nothing opens a span."""
        runs = find_runs(np.asarray(tags, np.int64), np.array([0, len(tokens)]))
        return [
            Span(int(tokens[first, 0]), int(tokens[stop - 1, 1]), self.labels[label])
            for first, stop, label in zip(*runs, strict=True)
        ]


def expand(runs: Runs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The owner, token row and tag of every token inside a run."""
    length = runs.stop - runs.first
    rows = ragged(runs.first, length)
    tag = 1 + 2 * runs.label.repeat(length) + (rows > runs.first.repeat(length))
    return runs.owner.repeat(length), rows, tag


def paint(runs: Runs, n_tokens: int, background: int | np.ndarray = OUTSIDE) -> np.ndarray:
    """A tag for each token row, from runs that have one owner for each unit."""
    tags = np.full(n_tokens, background, np.int64)
    _, rows, inside = expand(runs)
    tags[rows] = inside
    return tags


def find_runs(
    tags: np.ndarray, bounds: np.ndarray, *, strict: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row, stop row and label of each run in flat tags; no run crosses `bounds`.

    An I that continues nothing opens a run, unless `strict`, which drops that run.
    """
    label = (tags.astype(np.int64) - 1) // 2
    continues = np.zeros(len(tags) + 1, bool)
    continues[1:-1] = (tags[1:] > 0) & (tags[1:] % 2 == 0) & (label[1:] == label[:-1])
    continues[bounds] = False
    first = np.flatnonzero((tags > 0) & ~continues[:-1])
    stop = np.flatnonzero((tags > 0) & ~continues[1:]) + 1
    if strict:
        opened = tags[first] % 2 == 1
        first, stop = first[opened], stop[opened]
    return first, stop, label[first]


def _without_overlaps(table: np.ndarray) -> np.ndarray:
    """Sort rows of (owner, first, stop, label), and settle the overlaps within each owner."""
    table = table[np.argsort((table[:, 0] << 32) + table[:, 1], kind="stable")]
    owner, first, stop, _ = table.T
    clashing = np.unique(owner[1:][(owner[1:] == owner[:-1]) & (first[1:] < stop[:-1])])
    if not len(clashing):
        return table
    groups = zip(owner.searchsorted(clashing), owner.searchsorted(clashing, "right"), strict=True)
    settled = [row for low, high in groups for row in _settle(table[low:high].tolist())]
    return _without_overlaps(np.concatenate([table[~np.isin(owner, clashing)], settled]))


def _settle(rows: list[list[int]]) -> list[list[int]]:
    merged: list[list[int]] = []
    for owner, first, stop, label in sorted(rows, key=lambda row: (row[3], row[1])):
        if merged and merged[-1][3] == label and first < merged[-1][2]:
            merged[-1][2] = max(merged[-1][2], stop)
        else:
            merged.append([owner, first, stop, label])
    taken: set[int] = set()
    kept = []
    for row in sorted(merged, key=lambda row: (row[1] - row[2], row[1], row[3])):
        if taken.isdisjoint(range(row[1], row[2])):
            taken.update(range(row[1], row[2]))
            kept.append(row)
    return kept
