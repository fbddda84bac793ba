"""What `assess` saves by dropping models, and what that loses on the texts that were not checked.

    CROWDLAB_DATA=… python benchmarks/savings.py [CORPUS…]

Each of 20 draws checks random texts until they hold 100 or 400 gold spans. Costs are all equal.
Beside the advice stands the naive rule: the smallest subset that looks within the tolerance.
"""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
from measure import report

import crowdlab
from crowdlab.metrics import usual_match
from crowdlab.workers.savings import TOLERANCE

CORPORA = ("climate-llm", "biodiv-llm", "wnut17-systems", "d2t-llm")
DRAWS, SAMPLES = range(20), (100, 400)


def measure(name):
    corpus = crowdlab.read(Path(os.environ["CROWDLAB_DATA"], "crowds", f"{name}.jsonl"))
    blind, match = corpus.without_gold(), usual_match(corpus)

    @cache
    def consensus(members):
        return crowdlab.Auto().fit_predict(blind.without_workers({*blind.workers} - {*members}))

    def outcome(members, rest):
        ours, whole = (
            crowdlab.evaluate(consensus(team), rest, match=match).f1
            for team in (members, blind.workers)
        )
        return 100 * (whole - ours), 1 - len(members) / len(blind.workers)

    for spans in (each for each in SAMPLES if each < 0.8 * sum(map(len, corpus.gold.values()))):
        advised, naive = [], []
        for seed in DRAWS:
            ids = np.random.default_rng(seed).permutation(list(corpus.gold)).tolist()
            count = np.cumsum([len(corpus.gold[each]) for each in ids]).searchsorted(spans) + 1
            sample, rest = ({k: corpus.gold[k] for k in own} for own in (ids[:count], ids[count:]))
            table, keep, _ = crowdlab.assess(blind, sample=sample).savings
            close = table[table["gap"] > -TOLERANCE].sort_values(["saves", "f1"])
            advised.append(outcome(keep, rest))
            naive.append(outcome(close["members"].iloc[-1], rest))
        for rule, outcomes in {"the advice": advised, "the naive rule": naive}.items():
            loss, saving = np.array(outcomes).T
            report(
                f"{name}, {spans} checked spans, {rule}",
                f"loses {loss.mean():.1f} points (at worst {loss.max():.1f}), and saves "
                f"{saving.mean():.0%}; a saving in {(saving > 0).sum()} of {len(DRAWS)} draws",
                "loses at most 1.5" if (spans, outcomes) == (100, advised) else None,
            )


if __name__ == "__main__":
    for each in sys.argv[1:] or CORPORA:
        measure(each)
