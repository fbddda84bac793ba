"""How well the worker scores, flags, sample, plan, diagnosis and curve do on the NER crowd.

python benchmarks/analysis.py [workers] [flags] [sample] [plan] [diagnosis] [curve]

Gold only scores the results and stands in for the reviewer. Nothing that is measured sees it.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.metrics import Diagnosis, evaluate
from crowdlab.review import Review, next_judgments, quality_curve
from crowdlab.review.passage import reaching
from crowdlab.review.planning import thin
from crowdlab.workers import WorkerAnalysis

REVIEWED = 0.1
SEEDS = range(3)


def workers(corpus: Corpus, method: str) -> None:
    model = crowdlab.aggregator(method).fit(corpus)
    blind, true = (WorkerAnalysis(corpus, model, use_gold=each).table for each in (False, True))
    print(f"Spearman of estimated and true F1: {blind['f1'].corr(true['f1'], 'spearman'):.3f}")
    print(f"Mean error of the estimates: {100 * (blind['f1'] - true['f1']).abs().mean():.1f} F1")


def flags(corpus: Corpus, method: str) -> None:
    for seed in SEEDS:
        planted, expected = plant(corpus.without_gold(), Random(seed))
        table = WorkerAnalysis(planted, crowdlab.aggregator(method).fit(planted)).flags
        grave = table[table["flag"].isin(["spammer", "copies another worker"])]
        found = set(zip(grave["worker"], grave["flag"], strict=True))
        print(
            f"Seed {seed}: {len(found & expected)} of {len(expected)} planted flags raised; "
            f"missed {sorted(expected - found)}; others {sorted(found - expected)}"
        )


def plant(corpus: Corpus, random: Random) -> tuple[Corpus, set[tuple[str, str]]]:
    """Three spammers on 30 documents each, and three copiers of workers with 200 units or more."""
    busy = corpus.to_frame().groupby("worker")["id"].nunique().loc[lambda units: units >= 200]
    losses = dict(zip(random.sample(list(busy.index), 3), (0, 0.05, 0.1), strict=True))
    spam = {
        "marks nothing": lambda word: False,
        "marks at random": lambda word: random.random() < 0.1,
        "labels capitals at random": str.istitle,
    }
    documents = {name: random.sample(sorted({unit.doc for unit in corpus}), 30) for name in spam}

    def join(unit: Unit) -> Unit:
        added = []
        for name, marks in spam.items():
            if unit.doc in documents[name]:
                ranges = [(a, b) for a, b in unit.tokens.tolist() if marks(unit.text[a:b])]
                spans = (Span(*each, random.choice(corpus.labels)) for each in ranges)
                added.append(Judgment(name, tuple(spans)))
        for own in unit.judgments:
            if own.worker in losses:
                kept = (span for span in own.spans if random.random() >= losses[own.worker])
                added.append(Judgment(f"copy of {own.worker}", tuple(kept)))
        return replace(unit, judgments=(*unit.judgments, *added))

    pairs = [name for worker in losses for name in (worker, f"copy of {worker}")]
    expected = {(name, "spammer") for name in spam} | {(n, "copies another worker") for n in pairs}
    return Corpus(map(join, corpus)), expected


def sample(corpus: Corpus, method: str) -> None:
    """Does the estimate hold the true F1 of the unchecked units, before and after more review?"""
    blind = corpus.without_gold()
    session = Review(blind, crowdlab.aggregator(method).fit(blind))

    def show(when: str) -> None:
        rest = {
            unit: gold for unit, gold in corpus.gold.items() if unit not in session.outcome.known
        }
        found, true = session.estimate(), evaluate(session.final(), rest).f1
        print(f"{when}: estimated F1 {found and found.f1}, true F1 {100 * true:.1f}")

    session.check_sample()
    answer_with_gold(session, session.queue.index, corpus)
    show("After the sample")
    session.check_disputes()
    answer_with_gold(session, session.queue.index[: round(REVIEWED * len(corpus))], corpus)
    show("After the top disputes too")


def answer_with_gold(session: Review, ranks: Iterable[int], corpus: Corpus) -> None:
    for dispute in map(session.dispute, ranks):
        right = corpus.gold[dispute.passage.unit.id]
        session.confirm(dispute, reaching(right, dispute.place))


def plan(corpus: Corpus, method: str) -> None:
    """From two judgments a sentence, buy one more for a fifth of them, from those who did judge."""
    gains: dict[str, list[float]] = {
        "planned units, best worker": [],
        "planned units, any worker": [],
        "at random": [],
    }
    for seed in SEEDS:
        random, few = Random(seed), thin(corpus.without_gold(), 2, seed)
        model = crowdlab.aggregator(method).fit(few)
        consensus, analysis = model.predict(few), WorkerAnalysis(few, model)
        spare = {u.id: [j for j in corpus[u.id].judgments if j not in u.judgments] for u in few}
        spent = {unit: () for unit, judgments in spare.items() if not judgments}
        planned = next_judgments(consensus, analysis, limit=len(few) // 5, known=spent)["id"]
        skill = analysis.table["f1_low"].fillna(0)
        anywhere = random.sample([unit for unit in spare if spare[unit]], len(planned))
        purchases = (
            {
                unit: max(spare[unit], key=lambda each, skill=skill: skill[each.worker])
                for unit in planned
            },
            {unit: random.choice(spare[unit]) for unit in planned},
            {unit: random.choice(spare[unit]) for unit in anywhere},
        )
        for runs, bought in zip(gains.values(), purchases, strict=True):
            more = Corpus(
                replace(u, judgments=(*u.judgments, bought[u.id])) if u.id in bought else u
                for u in few
            )
            after = crowdlab.aggregator(method).fit_predict(more)
            runs.append(evaluate(after, corpus.gold).f1 - evaluate(consensus, corpus.gold).f1)
    for name, runs in gains.items():
        print(f"More judgments, {name}: {100 * mean(runs):+.2f} F1")


def diagnosis(corpus: Corpus, method: str) -> None:
    """In how many of 20 simulated pilots of 300 texts is just what was planted reported?"""
    for size in 3, 5, 12:
        right = Counter[str]()
        for seed in range(200, 220):
            first, *rest = crowd = make_crowd(careful=size, seed=seed)
            pilots = {
                "nothing": (crowd, []),
                "guideline": ([replace(w, mixes=("ORG", "LOC", 0.3)) for w in crowd], [""]),
                "person": ([replace(first, mixes=("ORG", "LOC", 0.4)), *rest], [first.name]),
            }
            for name, (planted, blamed) in pilots.items():
                pilot = simulate(corpus[:300], planted, per_unit=size, seed=seed)
                rows = Diagnosis(pilot).problems.query("current").astype(object).fillna("")
                found = [(each.worker, {each.label, each.given}) for each in rows.itertuples()]
                right[name] += found == [(who, {"ORG", "LOC"}) for who in blamed]
        print(f"{size} annotators: {dict(right)}")


def curve(corpus: Corpus, method: str) -> None:
    """The gains that are stated without gold, beside those against it. Other corpora are read
    from the folder `crowds` in CROWDLAB_DATA."""
    names = "nemo-pilot oei-dev tempeval-time events-crowd btc-e-per climate-llm wnut17-systems"
    paths = (Path(os.environ["CROWDLAB_DATA"], "crowds", f"{n}.jsonl") for n in names.split())
    errors = []
    for each in corpus, *map(crowdlab.read, paths):
        model, part = crowdlab.aggregator(method), each[:400]
        blind, true = (quality_curve(part, model, repeats=2, use_gold=g) for g in (False, True))
        stated, real = (100 * table["gain"][1 : len(blind)] for table in (blind, true))
        errors += [*(stated - real)]
        print(f"{each.name}: stated {stated.round(1).tolist()}, true {real.round(1).tolist()}")
    print(f"Mean error {mean(map(abs, errors)):.1f}, bias {mean(errors):+.1f} F1 a step")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, flags, sample, plan, diagnosis, curve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--dataset", default="ner", choices=["ner", "ner-paper"])
    args = parser.parse_args()
    ner = crowdlab.read(args.dataset)
    for name in args.parts:
        parts[name](ner, args.method)
