"""What every annotator of a text did at each place that one of them marked.

Answers are counted and never paired, so the cost is linear in the annotators of a text.
"""

from typing import NamedTuple

import numpy as np

from crowdlab.core.flat import FlatJudgments
from crowdlab.metrics.table import spread

BLANK = -1
_ENOUGH_CELLS = 300_000


class Cells(NamedTuple):
    """A row for each judgment at each place where somebody gave one label."""

    place: np.ndarray
    judgment: np.ndarray
    answer: np.ndarray  # that label, another in its stead, or BLANK
    edges: np.ndarray  # the row of `Places.ranges` that they gave with that label


class Places:
    """A span's place is the character in it that the most spans cover.

    So spans with loose edges meet at one place, and a long span does not join its neighbours into
    one. `ranges` has a row for each distinct (text, start, end). With hundreds of annotators for a
    text nearly every word is a place, and one in `stride` is enough to keep.
    """

    def __init__(self, flat: FlatJudgments) -> None:
        spans, self._unit = flat.spans, flat.unit
        text = flat.unit[spans.owner]
        keys = np.concatenate([(text << 32) + spans.start, (text << 32) + spans.end])
        edges, index = np.unique(keys, return_inverse=True)
        first, stop = index.reshape(2, -1)
        size = max(len(edges), 1)
        depth = (np.bincount(first, minlength=size) - np.bincount(stop, minlength=size)).cumsum()
        distinct, own = np.unique(first * size + stop, return_inverse=True)
        bounds = np.stack(np.divmod(distinct, size), axis=1)
        deepest = np.maximum.reduceat(depth * size + np.arange(size), bounds.ravel())[::2]
        anchors = np.unique(deepest % size)
        cells = np.bincount(flat.unit, minlength=1)[edges[anchors] >> 32].sum()
        self.stride = int(cells // max(_ENOUGH_CELLS, 2 * len(text))) + 1
        anchors = anchors[:: self.stride]
        self.ranges = np.column_stack([edges[bounds[:, 0]] >> 32, edges[bounds] & (2**32 - 1)])
        self.text = edges[anchors] >> 32
        row, self._place = spread(anchors.searchsorted(first), anchors.searchsorted(stop))
        self._judgment, self._label, self._edges = spans.owner[row], spans.label[row], own[row]

    def of(self, label: int) -> Cells:
        """A label that most who gave this one gave too is nested or stacked, and no rival."""
        used = np.unique(self._place[self._label == label])
        first, stop = (self._unit.searchsorted(self.text[used], side) for side in ("left", "right"))
        index, judgment = spread(first, stop)
        marks = np.flatnonzero(np.isin(self._place, used))
        at, given = used.searchsorted(self._place[marks]), self._label[marks]
        cell = index.searchsorted(np.arange(len(used)))[at] + self._judgment[marks] - first[at]

        edges = np.full(len(index), BLANK)
        edges[cell[given == label]] = self._edges[marks[given == label]]
        has = edges != BLANK
        _, alike = np.unique(at * (given.max(initial=0) + 1) + given, return_inverse=True)
        is_rival = 2 * np.bincount(alike, has[cell])[alike] <= np.bincount(index, has)[at]
        answer = np.full(len(index), BLANK)
        answer[cell[is_rival]] = given[is_rival]
        return Cells(index, judgment, np.where(has, label, answer), edges)
