"""Which spans an answer keeps: by their probability, or by way of a tag for each token."""

from collections import Counter
from dataclasses import replace

import numpy as np

from crowdlab.aggregate.decode.candidates import Candidates
from crowdlab.core.tags import Runs, find_runs, paint


def above(found: Candidates, threshold: float) -> Candidates:
    """Choose the spans whose confidence reaches `threshold`; of two that overlap, the likelier."""
    likely = np.flatnonzero(found.confidence >= threshold - 1e-9)
    return best_first(found, likely[np.argsort(-found.confidence[likely], kind="stable")])


def best_first(found: Candidates, rows: np.ndarray) -> Candidates:
    """Choose these rows in turn, passing over each that overlaps an earlier choice of its layer,
    unless the two are `nested`."""
    (first, stop), rivals = found.places(), _rivals_of_nested(found)
    taken, chosen = bytearray(int(stop.max(initial=0))), np.zeros(len(found), bool)
    # Most spans overlap none of the others, and need no turn.
    ends = np.sort(stop[rows]).searchsorted(first[rows], "right")
    alone = np.sort(first[rows]).searchsorted(stop[rows]) - ends == 1
    chosen[rows[alone]], rows = True, rows[~alone]
    for row, low, high in zip(*(c.tolist() for c in (rows, first[rows], stop[rows])), strict=True):
        if taken.find(1, low, high) < 0 or (row in rivals and not chosen[rivals[row]].any()):
            taken[low:high] = b"\1" * (high - low)
            chosen[row] = True
    return replace(found, chosen=chosen)


def _rivals_of_nested(found: Candidates) -> dict[int, list[int]]:
    rows, allowed = np.unique(found.nested[0]), set(map(tuple, found.nested.T.tolist()))
    rivals: dict[int, list[int]] = {row: [] for row in rows.tolist()}
    if rivals:
        other, place = found.overlapping(rows)
        for pair in zip(rows[place].tolist(), other.tolist(), strict=True):
            if pair not in allowed:
                rivals[pair[0]].append(pair[1])
    return rivals


def settle_tags(
    posteriors: np.ndarray, bounds: np.ndarray, merge: np.ufunc = np.maximum
) -> np.ndarray:
    """Valid tags from independent tokens: first each token's label, then whether it begins a span.

    `merge` makes a label's score of its B and I. A tie goes to a label rather than O, then to the
    label that sorts first, then to the longer span. An I that continues nothing is dropped, unless
    there is only one label: long spans with ragged starts have no agreed B.
    """
    begin, inside = posteriors[:, 1::2], posteriors[:, 2::2]
    n_labels = begin.shape[1]
    label = np.column_stack([merge(begin, inside), posteriors[:, 0]]).round(12).argmax(axis=1)
    rows = np.flatnonzero(label < n_labels)
    lead = (begin[rows, label[rows]] - inside[rows, label[rows]]).round(12)
    continues = (np.roll(label, 1)[rows] == label[rows]) & ~np.isin(rows, bounds)
    tags = np.zeros(len(label), np.int64)
    tags[rows] = 1 + 2 * label[rows] + np.where(continues, lead <= 0, lead < 0)
    first, stop, label = find_runs(tags, bounds, strict=n_labels > 1)
    return paint(Runs(first, first, stop, label, Counter()), len(tags))
