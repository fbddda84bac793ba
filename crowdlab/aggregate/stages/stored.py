"""The fitted stages of `auto` in a saved model, and those that earlier versions of the file imply.

An earlier model keeps the weights with which it was saved, and its quality.
"""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np

from crowdlab.aggregate.decode.tally import Roles
from crowdlab.aggregate.stages.features import RIVALRIES
from crowdlab.aggregate.stages.habits import mean_recall
from crowdlab.aggregate.stages.learning import Correction, Lessons
from crowdlab.aggregate.stages.roles import Crowd
from crowdlab.aggregate.stages.scoring import Scorer, mix
from crowdlab.aggregate.stages.selecting import Selector

Stages = tuple[Crowd, Scorer, Selector, Lessons]
State = dict[str, Any]


def to_state(*stages: Crowd | Scorer | Selector | Lessons) -> list[State]:
    return [*map(asdict, stages)]


def from_state(state: State, abstaining: Collection[str], vote_share: float) -> Stages:
    """`state` is the whole model's. Its `weights` are an encoder's."""
    if "stages" in state:
        crowd, scorer, selector, lessons = state["stages"]
        lessons["corrections"] = [Correction(**each) for each in lessons["corrections"]]
        return _crowd(**crowd), Scorer(**scorer), Selector(**selector), Lessons(**lessons)
    if "decision" in state:
        return _from_version_2(**state["decision"])
    return _from_version_1(state, frozenset(abstaining), vote_share)


def _from_version_1(state: State, abstaining: frozenset[str], vote_share: float) -> Stages:
    """It held only the chain, and averaged that with a plain vote whatever the corpus's size. Half
    of either was enough, but a crowd that missed little had to have marked some of the words."""
    workers = tuple(dict(state["judgments"]))
    equal = np.ones(len(workers) + 1)
    crowd = Crowd(Roles(workers, abstaining), equal, equal, spans=0, voters=2, edges=1, length=1)
    recall = np.mean([mean_recall(each["counts"]["votes"], 3) for each in state["layers"]])
    weights = {"weighted_vote": vote_share, "chain": 1 - vote_share}
    wary = dict.fromkeys([*weights, "overlap"], 0.21)
    score = mix(weights, wary, float(np.interp(recall, [0.4, 0.6], [0, 1])))
    trust = float(np.mean(state.get("weights", 0)) > 0.5)
    selector = Selector(0.25, 0, 0, 1).trusting(trust, 0.45)
    return crowd, Scorer(weights, score, 1).trusting(trust), selector, Lessons()


def _crowd(roles: State, **rest: Any) -> Crowd:
    named = frozenset(roles["abstaining"]), frozenset(roles["ignored"])
    return Crowd(Roles(tuple(roles["workers"]), *named), **rest)


def _from_version_2(
    crowd: State,
    vote_share: float,
    flexibility: float,
    trusted: bool,
    threshold: float,
    corrections: list[State],
) -> Stages:
    """Versions 2 and 3 stored what their weights were worked out from."""
    chain = (1 - vote_share) * crowd["spans"] * np.clip((crowd["voters"] - 1) / 2, 0.5, 1)
    share = chain / max(chain + vote_share * 2000, 1e-9)
    share *= min(1, crowd["edges"] / 0.8) ** (2 * vote_share)
    phrases, weights = float(crowd["length"] >= 6), {"weighted_vote": 1 - share, "chain": share}
    score = mix(weights, {"words": 0.65, "chain_words": 0.35}, phrases / 2)
    scorer = Scorer(weights, score, 1 if phrases else 0.25).trusting(trusted)
    lessons = Lessons([_correction(len(crowd["recall"]), **each) for each in corrections])
    return _crowd(**crowd), scorer, Selector(threshold, 0, phrases, 0), lessons


def _correction(workers: int, vocabulary: np.ndarray, weights: np.ndarray) -> Correction:
    """Their weights were in units of each prior's deviation, and they had fewer features."""
    numbers, leads, terms = np.split(weights, [10, 10 + workers])
    numbers = numbers * [1, 0.25, 0.6, 0.7, *[0.5] * 6]
    kind = (vocabulary >> np.uint64(60)).astype(int)
    terms = terms * np.append(np.array([0.4, 0.8, 0.4, *[0.5] * 4])[kind], 0)
    by_worker = np.pad(0.8 * leads, (0, workers + RIVALRIES))
    return Correction(np.pad(numbers, (0, 9)), by_worker, vocabulary, terms)
