"""Why `auto` kept a span or left it out, and what it assumed about the workers."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from crowdlab.aggregate.decode.candidates import Candidates
from crowdlab.aggregate.decode.probability import logit
from crowdlab.aggregate.decode.tally import Roles
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.features import log_odds
from crowdlab.aggregate.stages.scoring import Scorer
from crowdlab.core.records import Unit

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMES = 8


def explain(
    unit: Unit, evidence: Evidence, found: Candidates, row: int, scorer: Scorer, taught: bool
) -> "pd.DataFrame":
    """What each worker of the text, the chain and the checks add to a candidate's score, in log
    odds that add up to its lead over its threshold."""
    import pandas as pd

    tally, prior = evidence.tally, scorer(evidence)[-1, row]
    score, threshold = (found.evidence[name][row] for name in ("score", "threshold"))
    weights = Counter({"weighted_vote": 1} if row in found.nested[0] else scorer.score)
    workers = weights["weighted_vote"] * evidence.say * (tally.exactly - threshold)
    even = tally.counted / max(tally.voters[row], 1)
    workers = (workers + weights["words"] * even * (tally.covered - threshold))[tally.span == row]
    leads = np.append(workers, prior - threshold - workers.sum())
    slope = np.diff(log_odds(np.array([threshold, prior + 1e-9])))[0] / (leads.sum() + 1e-9)

    sources = [*((each.worker, "worker") for each in unit.judgments), ("text", "text")]
    table = pd.DataFrame(sources, columns=["source", "kind"]).assign(evidence=slope * leads)
    if taught:
        lead = logit(score) - logit(threshold)
        table.loc[len(table)] = "checked answers", "checks", lead - table["evidence"].sum()
    if score >= threshold and not found.chosen[row]:
        table.attrs["caveat"] = "It reaches the threshold, but overlaps a span that ranks higher."
    elif score < threshold and found.chosen[row]:
        table.attrs["caveat"] = "It is kept because every worker marked some of these words."
    return table


def describe_roles(roles: Roles, declared: Collection[str]) -> list[str]:
    """A sentence for each role that was detected, and not `declared` by the user."""
    notes, undo = [], "To turn this off, use --set detect=false"
    if rules := roles.abstaining.difference(declared):
        notes.append(
            "Some sources were taken for rules that abstain, because they seldom mark what "
            f"another marks: {_listed(rules)}. Their silence is no vote against a span. "
            f"{undo}, and name any that do abstain with --abstaining."
        )
    if roles.ignored:
        notes.append(
            "Workers who seem to mark at random, or who mark most words, were ignored: "
            f"{_listed(roles.ignored)}. {undo}."
        )
    return notes


def _listed(names: frozenset[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(sorted(names)[:_MOST_NAMES]) + more
