"""Quality control after the fact, over judgments that were collected elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from crowdlab.collect.quality import Rules, Stage, Standing, grade_spans
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known, Unit


@dataclass(frozen=True, eq=False)
class Replay:
    """`corpus` holds the judgments that stand, each with its worker's trust."""

    corpus: Corpus
    workers: pd.DataFrame


def replay(
    corpus: Corpus,
    gold: Known,
    rules: Rules | None = None,
    countries: Mapping[str, str | None] | None = None,
) -> Replay:
    """Run each worker through the rules, in corpus order, with `gold` as the hidden gold.

    By default there is no training, since these workers had no feedback. With it, a worker's
    first gold units are their training, and nothing counts until they pass. A blocked worker's
    units cannot be judged again. So under the default rule, a unit that would be left with nothing
    keeps the judgments of those who are not doubted once their later checks are counted too.
    """
    if not gold:
        raise InputError(f"{corpus.name}: quality control needs gold texts. Give some.")
    corpus.check_known(gold)
    rules = rules or Rules(training=0)
    standings = {worker: rules.enter((countries or {}).get(worker)) for worker in corpus.workers}
    overall = dict(standings)  # as if nobody were ever blocked
    unblocking, admitted = replace(rules, min_trust=0), set()
    for unit in corpus:
        for judgment in unit.judgments:
            name = judgment.worker
            if overall[name].stage.working:
                admitted.add((unit.id, name))
            if unit.id not in gold:
                continue
            grade = grade_spans(unit.text, judgment.spans, gold[unit.id])
            if overall[name].stage == Stage.TRAINING:
                standings[name] = overall[name] = rules.after_training(overall[name], grade.right)
            else:
                standings[name] = rules.after_check(standings[name], grade)
                overall[name] = unblocking.after_check(overall[name], grade)
    counted = {name for name, s in standings.items() if s.stage.working and not rules.doubts(s)}
    spare = {n for n, s in overall.items() if rules.rule == "agreement" and not rules.doubts(s)}

    def vetted(unit: Unit) -> Unit:
        given = [each for each in unit.judgments if (unit.id, each.worker) in admitted]
        kept = [j for j in given if j.worker in counted] or [j for j in given if j.worker in spare]
        trusted = (replace(each, trust=overall[each.worker].trust) for each in kept)
        return replace(unit, judgments=tuple(trusted))

    kept = Corpus(map(vetted, corpus), labels=corpus.labels, name=corpus.name)
    return Replay(kept, standings_table(standings))


def standings_table(standings: Mapping[str, Standing]) -> pd.DataFrame:
    counts = ["checked", "matched", "warnings", "practised", "learned"]
    rows = [
        (each.stage.value, each.trust, *(getattr(each, name) for name in counts), each.agreement)
        for each in standings.values()
    ]
    columns = ["stage", "trust", *counts, "agreement"]
    table = pd.DataFrame(rows, pd.Index(standings, name="worker"), columns)
    return table.astype({"trust": float, "agreement": float})
