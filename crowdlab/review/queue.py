"""The order in which passages are worth a reviewer's time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdlab.core.consensus import Consensus
from crowdlab.metrics.passages import Passages
from crowdlab.review.decision import Decision
from crowdlab.review.doubt import find_doubts

_WORTH_A_LOOK = 0.3  # the doubt at which a passage is queued although its workers all agree


def rank_passages(consensus: Consensus, decisions: Iterable[Decision] = ()) -> pd.DataFrame:
    """`position`, `id`, `start`, `end` and `value`, the doubt that no decision has settled.

    A passage is queued if its workers differ from each other or from the answer, if the model is
    unsure of it, or if it has a decision.
    """
    corpus, doubts = consensus.corpus, find_doubts(consensus)
    passages = Passages(corpus)
    places = pd.DataFrame(
        [(corpus.positions[each.unit], *each.place) for each in decisions],
        columns=["position", "low", "high"],
        dtype=np.int64,
    )
    near = doubts.reset_index().merge(places, on="position")
    settled = near.loc[(near["start"] < near["high"]) & (near["low"] < near["end"]), "index"]

    passage = passages.holding(doubts["position"], doubts["start"])
    value = np.bincount(passage, doubts["doubt"] * ~doubts.index.isin(settled), len(passages))
    queued = value >= _WORTH_A_LOOK
    queued[passage[doubts["split"]]] = True
    queued[passages.touched(places["position"], places["low"], places["high"])[1]] = True

    ids = np.array([unit.id for unit in corpus], object)[passages.position]
    columns = {"position": passages.position, "id": ids, "start": passages.start}
    queue = pd.DataFrame(columns | {"end": passages.end, "value": value})[queued]
    return queue.sort_values("value", ascending=False, kind="stable", ignore_index=True)
