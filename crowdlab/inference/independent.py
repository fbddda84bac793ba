"""From tokens that were tagged one by one to valid tags."""

from collections import Counter

import numpy as np

from crowdlab.core.tags import Runs, find_runs, paint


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
