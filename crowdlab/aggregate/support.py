"""How many of a unit's workers marked exactly a span."""

import numpy as np

from crowdlab.aggregate.layer import Layer
from crowdlab.core.tags import OUTSIDE
from crowdlab.inference.chain import Candidates
from crowdlab.inference.votes import Votes


def with_support(
    offered: Candidates, layer: Layer, votes: Votes, bounds: np.ndarray, *, by_label: bool
) -> tuple[Candidates, np.ndarray]:
    """The spans that are offered or that any worker marked, with the share of votes for each, and
    the row of each offered span among them.

    Unless `by_label`, spans on the same tokens are one, whose label is 0. A worker who may abstain
    counts only for the spans that they marked.
    """
    sizes = bounds[-1] + 1, bounds[-1] + 1, max(len(layer.tagset.labels), 1)
    keys = [
        np.ravel_multi_index((each.first, each.stop, each.label * by_label), sizes)
        for each in (offered, votes.runs)
    ]
    distinct, rows = np.unique(np.concatenate(keys), return_inverse=True)
    first, stop, label = np.unravel_index(distinct, sizes)
    offers, marks = np.split(rows, [len(keys[0])])

    always_heard = layer.heard[votes.worker, 0, OUTSIDE]
    unit = bounds.searchsorted(first, "right") - 1
    voters = np.bincount(votes.unit, always_heard, len(bounds))[unit]
    voters = voters + np.bincount(marks, ~always_heard[votes.runs.owner], len(distinct))
    share = np.bincount(marks, minlength=len(distinct)) / np.maximum(voters, 1)
    return Candidates(first, stop, label, share), offers
