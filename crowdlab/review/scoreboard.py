"""Methods' scores in one table, with the evidence that one beats another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import InputError
from crowdlab.metrics import Match, evaluate, intervals, paired_bootstrap, usual_match


def scoreboard(
    consensuses: Mapping[str, Consensus], *, match: Match | None = None, split: str | None = None
) -> pd.DataFrame:
    """A row for each method. `low` and `high` bound its F1; `gap` is its F1 minus the best one's.

    Without gold nothing can say which method is best: the scores then tell how close each comes
    to the first, and the gaps are undefined. `attrs` names what was scored `against`, and how.
    """
    if not consensuses:
        raise InputError("There is no method to score. Choose at least one.")
    name, first = next(iter(consensuses.items()))
    corpus = first.corpus
    match = match or usual_match(corpus)
    right = corpus.gold or {unit.id: answer.spans for unit, answer in first}
    scores = [evaluate(each, right, match=match, split=split) for each in consensuses.values()]
    best = max(scores, key=lambda each: np.nan_to_num(each.f1))
    rows = []
    for own, consensus in zip(scores, consensuses.values(), strict=True):
        gap = paired_bootstrap(own, best) if corpus.gold and own is not best else (np.nan,) * 4
        rows.append(
            own.to_dict()
            | dict(intervals(own).loc["f1", ["low", "high"]])
            | dict(zip(("gap", "gap_low", "gap_high", "p_value"), gap, strict=True))
            | {"spans": sum(map(len, consensus.spans))}
        )
    table = pd.DataFrame(rows, pd.Index(consensuses, name="method"))
    table.attrs = {"against": "gold" if corpus.gold else name, "match": match}
    return table
