"""Which models are worth paying for? A test of non-inferiority for each promising subset.

The subset that looks best on a small sample is partly lucky, and does worse on the other texts. So
the burden of proof is on the saving. A subset may replace all the models only if a one-sided paired
test at 5%, with Bonferroni's correction for the subsets tried, rejects

    H0: F1(subset) - F1(all) <= -tolerance
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlab.core.errors import counted
from crowdlab.workers.candidates import Candidate, Work, consensus_of
from crowdlab.workers.reference import Reference, in_points

TOLERANCE = 0.02
_RISK = 0.05
_SIZES = 6  # spaced by ratio, since each subset costs a fit, and late members add little
_MOST_NAMES = 3


class Savings(NamedTuple):
    """`table` has all the models together, and then each subset tried, the cheapest first. Its
    `gap` to all lies between `low` and `high`, it `saves` a share of the cost, and it is `enough`
    if `low` is within the tolerance. `keep` is the cheapest such subset, or else every model."""

    table: pd.DataFrame
    keep: tuple[str, ...]
    advice: str


def find_savings(
    reference: Reference, models: Mapping[str, Candidate], tolerance: float, method: str
) -> Savings:
    """Without a cost for each of the `models`, all cost the same."""
    everyone = tuple(models)
    costs = pd.Series({name: each.cost for name, each in models.items()})
    is_priced = costs.notna().all() and costs.any()
    costs = costs if is_priced else pd.Series(1.0, costs.index)
    texts = reference.shared_texts([each.answers for each in models.values()])

    def work(members: tuple[str, ...]) -> Work:
        if len(members) == 1:
            return {position: models[members[0]].answers[position] for position in texts}
        return consensus_of(reference.corpus, members, texts, method)

    whole, mixes = work(everyone), _sizes(len(models))
    tail = _RISK / (len(models) + len(mixes) * (1 + (costs.nunique() > 1)))
    alone: list[tuple[str, ...]] = [(name,) for name in models]
    rows = {members: reference.gap(work(members), whole, tail) for members in alone}
    best_first = sorted(models, key=lambda name: -np.nan_to_num(rows[name,]["f1"]))
    orders = best_first, sorted(best_first, key=costs.get)
    for members in {tuple(sorted(order[:size])) for order in orders for size in mixes}:
        rows[members] = reference.gap(work(members), whole, tail)
    rows[everyone] = reference.gap(whole, whole) | {"low": 0.0, "high": 0.0}

    table = pd.DataFrame(list(rows.values())).assign(members=list(rows))
    table["saves"] = [1 - costs[list(members)].sum() / costs.sum() for members in rows]
    table["enough"] = table["low"] >= -tolerance
    table.index = pd.Index([_named(members, everyone) for members in rows], name="subset")
    subsets = table[:-1].sort_values(["saves", "f1", "members"], ascending=[False, False, True])
    table = pd.concat([table[-1:], subsets])
    cheaper = subsets[subsets["saves"] > 1e-9]
    keep = next(iter(cheaper.loc[cheaper["enough"], "members"]), everyone)
    return Savings(table, keep, _advice(cheaper, len(models), tolerance, is_priced))


def _sizes(models: int) -> set[int]:
    """The sizes of the subsets to try, other than one."""
    return set(np.geomspace(2, models - 1, _SIZES).round().astype(int)) if models > 2 else set()


def _named(members: tuple[str, ...], everyone: tuple[str, ...]) -> str:
    if members == everyone:
        return f"all {len(everyone)}"
    others = [name for name in everyone if name not in members]
    if len(members) > _MOST_NAMES and len(others) < len(members):
        return f"all but {', '.join(others)}"
    return " + ".join(members)


def _advice(cheaper: pd.DataFrame, models: int, tolerance: float, is_priced: bool) -> str:
    allowed, proven = f"{100 * tolerance:g} points", cheaper[cheaper["enough"]]
    if (measured := cheaper.dropna(subset="low")).empty:
        return f"Keep all {models} for now: too few checked texts with spans were done by all."
    row = proven.iloc[0] if len(proven) else measured.loc[measured["low"].idxmax()]
    figures = (
        f"saves {row['saves']:.0%} of the {'cost' if is_priced else 'answers'}, and changes the "
        f"F1 of all {models} together by {in_points(row['gap'], row['low'], row['high'])}"
    )
    checked = counted(row["texts"], "checked texts")
    if len(proven):
        return f"Keep {row.name}. That {figures}. On {checked}, any loss is under {allowed}."
    return (
        f"Keep all {models}: on {checked}, no cheaper subset is shown to lose under {allowed}. "
        f"The nearest is {row.name}, which {figures}."
        + " More checked texts may settle it."
        * bool(row["gap"] > -tolerance)
    )
