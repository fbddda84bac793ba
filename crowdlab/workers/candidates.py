"""Who takes part in an assessment: the experts, the other annotators, and each group as one."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from crowdlab.aggregate.base import aggregator
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.groups import Groups, find_costs, find_groups, parse_costs, parse_groups
from crowdlab.core.records import BROKEN, COST, GOLD, GUIDELINE, INVENTED, Judgment, Known, Span

_EXPERT_GROUPS, _MODEL_GROUPS = ("experts", "expert"), ("models", "model", "llms", "llm")
_PEOPLE_GROUPS = ("people", "humans", "crowd", "annotators", "workers", "students")

Work = Mapping[int, Sequence[Span]]
"""Someone's answers, by the text's position."""


class Candidate(NamedTuple):
    kind: str  # "expert", "annotator" or "consensus"
    group: str
    answers: Work
    cost: float
    invented: Mapping[int, int] = {}  # how many quotes are not in the text, by position
    broken: Sequence[int] = ()  # the positions at which the reply could not be read
    guideline: str | None = None  # its version, where the answers say
    is_person: bool = False  # known to be one


def groups_and_costs(corpus: Corpus, groups: Any, costs: Any) -> tuple[Groups, dict[str, float]]:
    """Those given, or else those that the corpus was read with. An annotator without a stated
    cost has the mean of those that their answers record."""
    report, present = corpus.report, set(corpus.workers)
    if groups:
        found = find_groups(parse_groups(groups), corpus.workers)
    else:  # without any who have been excluded since
        named = report.groups.items() if report else ()
        found = {name: sorted(present.intersection(members)) for name, members in named}
    paid: dict[str, list[float]] = {}
    for each in (judgment for unit in corpus for judgment in unit.judgments if judgment.meta):
        if isinstance(cost := (each.meta or {}).get(COST), int | float) and 0 <= cost < np.inf:
            paid.setdefault(each.worker, []).append(cost)
    stated = report.costs if report else {}
    if costs:
        stated = find_costs(parse_costs(costs), found, corpus.workers)
    return found, {worker: fmean(own) for worker, own in paid.items()} | stated


def find_candidates(
    corpus: Corpus, groups: Groups, costs: Mapping[str, float], sample: Known, method: str
) -> dict[str, Candidate]:
    """Without a group of experts, the gold and the checked `sample` together are the one expert."""
    found = _annotators(corpus, groups, costs)
    if all(each.kind != "expert" for each in found.values()):
        corpus.check_known(sample)
        gold = {corpus.positions[key]: spans for key, spans in {**corpus.gold, **sample}.items()}
        if not gold:
            raise InputError(
                f"{corpus.name} has neither experts nor gold to score against. Name the experts, "
                "as in --groups experts=ana,ben, add their work with --gold, or check a sample."
            )
        found[GOLD] = Candidate("expert", "", gold, costs.get(GOLD, np.nan))
    for group, members in groups.items():
        done = sorted({position for worker in members for position in found[worker].answers})
        if len(members) > 1 and done and group.lower() not in _EXPERT_GROUPS:
            cost = sum(found[worker].cost * len(found[worker].answers) for worker in members)
            found[f"the consensus of {group}"] = Candidate(
                "consensus", group, consensus_of(corpus, members, done, method), cost / len(done)
            )
    return found


def consensus_of(corpus: Corpus, members: Sequence[str], texts: Sequence[int], method: str) -> Work:
    """What these workers alone make of the texts at these positions."""
    part = corpus.select(texts)
    part = part.without_workers(set(part.workers) - set(members)).without_gold()
    if not any(unit.judgments for unit in part):
        return dict.fromkeys(texts, ())
    return dict(zip(texts, aggregator(method).fit_predict(part).spans, strict=True))


def _annotators(corpus: Corpus, groups: Groups, costs: Mapping[str, float]) -> dict[str, Candidate]:
    group_of = {worker: name for name, members in groups.items() for worker in members}
    named_models = any(name.lower() in _MODEL_GROUPS for name in groups)
    quoting = corpus.report.quotes if corpus.report else ()
    answers: dict[str, dict[int, Judgment]] = {worker: {} for worker in corpus.workers}
    failures: dict[str, list[int]] = {}
    for position, unit in enumerate(corpus):
        for judgment in unit.judgments:
            answers[judgment.worker][position] = judgment
        for worker in (unit.meta or {}).get(BROKEN, ()):
            failures.setdefault(worker, []).append(position)
    found = {}
    for worker, own in answers.items():
        group, cost = group_of.get(worker, ""), costs.get(worker, np.nan)
        spans = {position: each.spans for position, each in own.items()}
        if group.lower() in _EXPERT_GROUPS:
            found[worker] = Candidate("expert", group, spans, cost)
            continue
        notes = {position: each.meta for position, each in own.items() if each.meta}
        broken = [position for position in failures.get(worker, ()) if position not in own]
        version = next((str(each[GUIDELINE]) for each in notes.values() if GUIDELINE in each), None)
        found[worker] = Candidate(
            "annotator",
            group,
            spans | dict.fromkeys(broken, ()),
            cost,
            invented={position: len(each.get(INVENTED, ())) for position, each in notes.items()},
            broken=broken,
            guideline=version,
            is_person=group.lower() in _PEOPLE_GROUPS
            or (named_models and not (group or version or worker in quoting)),
        )
    return found
