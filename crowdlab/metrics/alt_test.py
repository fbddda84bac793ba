"""The alternative annotator test: can a candidate take the place of the people?

Each person in turn is left out, and on each unit that person and the candidate are scored against
the remaining people. Let d be 1 where the person scores higher, -1 where the candidate does, and 0
on a tie. The candidate is as good as that person if a one-sided t-test rejects

    H0: mean(d) >= margin

after Benjamini and Yekutieli's correction for testing several people, at a false discovery rate of
5%. It passes if that holds for at least half of them. The margin allows for its being cheaper.

Calderon, Reichart and Dror (2025), The Alternative Annotator Test for LLM-as-a-Judge. ACL.

Against Ana the candidate wins 8 of 40 units and loses 6, so mean(d) = -0.05 and t = -2.65:

>>> ana = Duel(np.repeat([1, 0, 1], [8, 6, 26]), np.repeat([0, 1, 1], [8, 6, 26]), np.arange(40))
>>> alt_test({"Ana": ana}, margin=0.2).round(3).loc["Ana"].to_dict()
{'units': 40, 'advantage': 0.85, 'gap': -0.05, 'p_value': 0.006, 'won': True}
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from crowdlab.metrics.scores import resampling_groups

FEWEST_UNITS = 30
"""A person with fewer is not tested, since the t-test needs so many."""
_FALSE_DISCOVERIES = 0.05


class Duel(NamedTuple):
    """The candidate's and one person's scores on the units that both did, and their documents."""

    candidate: np.ndarray
    person: np.ndarray
    document: np.ndarray


def alt_test(duels: Mapping[str, Duel], margin: float) -> pd.DataFrame:
    """A row for each person with enough units, which says whether the candidate `won`.

    `advantage` is the share of units where the candidate is at least as good, and `gap` is mean(d).
    """
    rows = {}
    for name, duel in duels.items():
        if len(duel.person) >= FEWEST_UNITS:
            d = np.sign(np.round(duel.person - duel.candidate, 9))
            rows[name] = len(d), np.mean(d <= 0), d.mean(), _p_value(d - margin, duel.document)
    columns = ["units", "advantage", "gap", "p_value"]
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="person"), columns)
    corrected = scipy.stats.false_discovery_control(table["p_value"].to_numpy(float), method="by")
    return table.assign(won=corrected <= _FALSE_DISCOVERIES)


def _p_value(values: np.ndarray, document: np.ndarray) -> float:
    """The t-test that the mean is below 0, with errors clustered by document.

    Where each unit is a document this is the published test. Where not, that would count the
    sentences of one document as independent, and pass too many.
    """
    sums = np.bincount(resampling_groups(document), values - values.mean())
    error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values)
    return float(scipy.stats.t.cdf(values.mean() / max(error, 1e-12), len(sums) - 1))
