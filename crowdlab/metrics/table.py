"""Spans as columns, and which of them overlap."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from crowdlab.core.records import Span
from crowdlab.core.text import ragged

Answers = Sequence[Sequence[Span]]


class SpanTable:
    """A row for each distinct span of each answer."""

    def __init__(self, answers: Answers) -> None:
        distinct = [dict.fromkeys(spans) if len(spans) > 1 else spans for spans in answers]
        self.spans = [span for spans in distinct for span in spans]
        self.answer = np.repeat(np.arange(len(answers)), [len(spans) for spans in distinct])
        self.start = np.array([span.start for span in self.spans], np.int64)
        self.end = np.array([span.end for span in self.spans], np.int64)
        self.label = np.array([span.label for span in self.spans], object)

    def __len__(self) -> int:
        return len(self.spans)

    def ranges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, start and end of each fragment, or of each span that has none."""
        if not any(span.fragments for span in self.spans):
            return np.arange(len(self)), self.start, self.end
        pieces = [(row, *each) for row, span in enumerate(self.spans) for each in span.ranges]
        row, start, end = np.array(pieces).T
        return row, start, end

    def overlaps(self, other: "SpanTable") -> tuple[np.ndarray, np.ndarray]:
        """The pairs of rows, here and in `other`, that share a character in the same answer."""
        sides = []
        for table in (self, other):
            row, start, end = table.ranges()
            base = table.answer[row] << 32
            sides.append((row, base + start, base + end))
        # Between neighbouring edges, characters behave alike: one column stands for them all.
        edges = np.sort(np.concatenate([keys for _, *both in sides for keys in both]))
        ours, theirs = (
            cover(row, edges.searchsorted(start), edges.searchsorted(end), (len(table), len(edges)))
            for table, (row, start, end) in zip((self, other), sides, strict=True)
        )
        return (ours @ theirs.T).nonzero()


def spread(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number in the ranges first:stop, after the index of its range."""
    length = stop - first
    return np.repeat(np.arange(len(length)), length), ragged(first, length)


def cover(
    row: np.ndarray, first: np.ndarray, stop: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """A matrix with ones at [row, first:stop]."""
    index, column = spread(first, stop)
    return ones_at(row[index], column, shape)


def ones_at(row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A sparse matrix that counts each (row, column) given."""
    return sparse.csr_array((np.ones(len(row)), (row, column)), shape=shape)
