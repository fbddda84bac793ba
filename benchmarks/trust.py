"""How far the default method and the review can be trusted, on corpora of every kind.

    CROWDLAB_DATA=… python benchmarks/trust.py [margins] [review] [intervals] [others] [encoder]

A margin is exact F1 minus that of simple-vote. In a mean, a margin above 10 counts as 10.
"""

import argparse
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from measure import report, seconds

import crowdlab
from crowdlab import Auto, Consensus, Corpus, Judgment, Span
from crowdlab.datasets.simulate import SimulatedWorker, simulate
from crowdlab.review import Review
from crowdlab.review.passage import reaching

SOURCES = {
    "twitter": ["btc-e-loc", "btc-e-per", "btc-e-org", "btc-ab-org"],
    "crowdtruth": ["tempeval-time", "tempeval-event", "events-crowd"],
    "mbic": ["mbic"],
    "nemo": ["nemo", "nemo-pilot"],
    "timeml": ["est-timeml"],
    "pico": ["ebm-interventions", "ebm-outcomes"],
    "models": ["climate-llm", "biodiv-llm"],
    "wnut": ["wnut17-systems"],
    "ner": ["noisebench"],
    "oei": ["oei-dev", "oei-test"],
    "neurotrial": ["neurotrial-2"],
}
UNSEEN = SOURCES["oei"] + SOURCES["neurotrial"]  # not scored until the design was fixed
CORPORA = [name for names in SOURCES.values() for name in names]
SMALL_ENGLISH = [*CORPORA[:3], *SOURCES["crowdtruth"], *SOURCES["models"], *SOURCES["wnut"]]
RULES = ["bc5cdr", "ncbi", "laptop"]
BY_TOKEN = ["cast-mturk", "cast-prolific", "d2t-llm"]
VOTE_SHARES, FLEXIBILITIES = (0.35, 0.5, 0.65), (0.7, 1.0, 1.4)
DRAWS = range(20)


@cache
def load(name):
    path = Path(os.environ["CROWDLAB_DATA"], "crowds", f"{name}.jsonl")
    return crowdlab.read(path if path.exists() else name)


@cache
def blind(name):
    return load(name).without_gold()


@cache
def fitted(name, method="auto", **settings):
    lasting = {"cache": True} if method == "encoder" else {}
    return crowdlab.aggregator(method, **lasting | settings).fit(blind(name))


@cache
def answer(name, method="auto", **settings):
    return fitted(name, method, **settings).predict(blind(name)).spans


def f1(name, spans, without=(), by_token=False):
    """Exact or token F1 of the units that are not among `without`, by plain set arithmetic."""
    corpus = load(name)

    def items(position, spans):
        if not by_token:
            return {(position, span) for span in spans}
        starts = corpus.tokens[position][:, 0].tolist()
        return {(position, n, s.label) for s in spans for n in starts if s.start <= n < s.end}

    kept = [n for n, unit in enumerate(corpus) if unit.id not in without]
    ours = set().union(*(items(n, spans[n]) for n in kept))
    gold = set().union(*(items(n, corpus[n].gold.spans) for n in kept))
    return 200 * len(ours & gold) / (len(ours) + len(gold))


def half(name, spans, split):
    match = "relaxed" if name == "pico" else "exact"
    return 100 * crowdlab.evaluate(Consensus(load(name), spans), match=match, split=split).f1


def draw(name, seed):
    """Random units until they hold 100 gold spans, but a third of the corpus at most."""
    corpus = load(name)
    order = np.random.default_rng(seed).permutation(len(corpus))
    enough = np.cumsum([len(corpus[int(n)].gold.spans) for n in order]).searchsorted(100) + 1
    return corpus.select(order[: min(enough, len(corpus) // 3)].tolist()).gold


def margin(name, **settings):
    return f1(name, answer(name, **settings)) - f1(name, answer(name, "simple-vote"))


@cache
def checked(name, seed, **settings):
    """With one draw of gold: the F1 of the other units, its margin, and the confidence's excess."""
    known, corpus = draw(name, seed), load(name)
    spans = fitted(name, **settings).learn(blind(name), known).predict(blind(name)).spans
    excess = [
        span.confidence - (span in unit.gold.spans)
        for unit, kept in zip(corpus, spans, strict=True)
        if unit.id not in known
        for span in kept
    ]
    ours = f1(name, spans, known)
    return ours, ours - f1(name, answer(name, "simple-vote"), known), 100 * np.mean(excess)


def three_draws(name, **settings):
    return np.mean([checked(name, seed, **settings) for seed in range(3)], axis=0)


def places(unit):
    """The runs of overlapping spans, the workers' and the gold's, and whether each is disputed."""
    answers, runs = [set(each.spans) for each in unit.judgments], []
    for span in sorted(set(unit.gold.spans).union(*answers)):
        if not runs or span.start >= runs[-1][1]:
            runs.append([span.start, span.end, False])
        votes = sum(span in each for each in answers)
        runs[-1][1:] = max(runs[-1][1], span.end), runs[-1][2] or 0 < votes < len(answers)
    return [((start, end), disputed) for start, end, disputed in runs]


@cache
def disputed(name):
    return [(n, at) for n, unit in enumerate(load(name)) for at, split in places(unit) if split]


def budget(name):
    return min(100, len(disputed(name)) // 4)


@cache
def reviewed(name, method="auto", most=None, turn=0, **settings):
    """Gold answers the questions. Each costs its places that are disputed or wrong, or else one.

    Some questions are drawn by lot, and another `turn` of the documents draws others.
    """
    documents = load(name).documents()
    order = [position for each in documents[turn:] + documents[:turn] for position in each]
    corpus = load(name).select(order)
    review = Review(corpus.without_gold(), fitted(name, method, **settings))
    rank, spent = -1, 0
    while spent < (most or budget(name)) and (rank := review.next_open(rank)) is not None:
        question = review.dispute(rank)
        unit, proposed = corpus[question.passage.position], review.answer(question.passage.position)
        costs = (
            split or set(reaching(proposed, at)) != set(reaching(unit.gold.spans, at))
            for at, split in places(unit)
            if at[0] < question.place[1] and question.place[0] < at[1]
        )
        spent += max(1, sum(costs))
        review.confirm(question, reaching(unit.gold.spans, question.place))
    spans = review.learned_answers().spans
    return [spans[corpus.positions[unit.id]] for unit in load(name)]


def review_margin(name, method="auto", **settings):
    return f1(name, reviewed(name, method, **settings)) - f1(name, answer(name, "simple-vote"))


def in_no_order(name, seed):
    """The margin when as many disputed places are settled at random, with the vote elsewhere."""
    spans = [set(each) for each in answer(name, "simple-vote")]
    for number in np.random.default_rng(seed).permutation(len(disputed(name)))[: budget(name)]:
        position, at = disputed(name)[number]
        spans[position] -= set(reaching(spans[position], at))
        spans[position] |= set(reaching(load(name)[position].gold.spans, at))
    return f1(name, spans) - f1(name, answer(name, "simple-vote"))


def capped_mean(margins):
    return np.minimum(margins, 10).mean()


@cache
def choose(source):
    """The settings with the best sum of the mean and the worst margin on the other sources. Only
    the validation halves of NER and PICO have a say."""
    others = [name for name in CORPORA if name not in SOURCES[source]]

    def merit(margins):
        return capped_mean(margins) + min(margins)

    def without_gold(share):
        large = [name for name in ("ner-paper", "pico") if not name.startswith(source)]
        ours = [half(name, answer(name, vote_share=share), "val") for name in large]
        votes = [half(name, answer(name, "simple-vote"), "val") for name in large]
        return merit([*(margin(n, vote_share=share) for n in others), *np.subtract(ours, votes)])

    def with_gold(width):
        return merit([three_draws(n, vote_share=share, flexibility=width)[1] for n in others])

    share = max(VOTE_SHARES, key=without_gold)
    return {"vote_share": share, "flexibility": max(FLEXIBILITIES, key=with_gold)}


def summarise(title, measure, target):
    """A row for each corpus: as shipped, and with the settings that the other sources choose."""
    rows = {
        name: [
            f1(name, answer(name, "simple-vote")),
            measure(name),
            measure(name, **choose(source)),
        ]
        for source, names in SOURCES.items()
        for name in names
    }
    table = pd.DataFrame(rows, ["vote", "as shipped", "leaving one source out"]).T
    print(f"\n{title}\n{table.round(1).to_string()}")
    columns = {name: table[name] for name in table.columns[1:]}
    for name, margins in (columns | {"unseen sources": table.loc[UNSEEN, "as shipped"]}).items():
        report(f"{title}, {name}", f"{capped_mean(margins):+.2f}, {margins.min():+.2f}", target)


def margins():
    summarise("No gold", margin, "+0.8, -1.5")
    summarise("100 checked spans", lambda name, **own: three_draws(name, **own)[1], "+3, -1")
    report("Settings chosen", {source: [*choose(source).values()] for source in SOURCES})


def review():
    summarise("Review of 100 places", review_margin, "+6.8, +0.5")
    chance = [np.mean([in_no_order(name, seed) for seed in range(3)]) for name in CORPORA]
    report("In no order", f"{capped_mean(chance):+.2f}, {min(chance):+.2f}")


def intervals():
    rows = {}
    for name in CORPORA:
        found = {s: crowdlab.estimate(fitted(name), blind(name), draw(name, s)) for s in DRAWS}
        bounds = {seed: 100 * np.array(each.f1[1:]) for seed, each in found.items() if each}
        held = sum(low <= checked(name, seed)[0] <= high for seed, (low, high) in bounds.items())
        rows[name] = 100 * held / len(DRAWS), np.mean(np.diff([*bounds.values()]))
    table = pd.DataFrame(rows, ["held", "width"]).T
    print(table.round(1).to_string())
    report("Intervals that hold the true F1", "{:.1f}%, {:.1f} wide".format(*table.mean()), "90%")


def spoiled(corpus, words):
    """The texts with two workers each, without and with a third who marks so many random words."""
    rng, honest = np.random.default_rng(0), [replace(u, judgments=u.judgments[:2]) for u in corpus]

    def spam(position):
        ranges = sorted(rng.permutation(corpus.tokens[position])[:words].tolist())
        return Judgment("spam", tuple(Span(*r, str(rng.choice(corpus.labels))) for r in ranges))

    third = (replace(u, judgments=(*u.judgments, spam(n))) for n, u in enumerate(honest))
    return Corpus(honest), Corpus(third)


def with_labels(count):
    """A simulated crowd on NER's texts, in which each name has one of so many labels."""
    corpus, labels = load("ner-paper")[:2000], {}

    def relabelled(unit):
        numbers = (labels.setdefault(s.covered(unit.text), len(labels)) for s in unit.gold.spans)
        spans = (
            replace(s, label=f"L{n % count}") for s, n in zip(unit.gold.spans, numbers, strict=True)
        )
        return replace(unit, judgments=(), gold=Judgment("gold", tuple(spans)))

    crowd = [SimulatedWorker(f"w{n}", miss=0.25, confuse=0.1) for n in range(5)]
    return simulate(Corpus(map(relabelled, corpus)), crowd)


def large(method, targets):
    for name, target in zip(("ner-paper", "pico"), targets, strict=True):
        scores = {s or "all": half(name, answer(name, method), s) for s in ("val", "test", None)}
        report(f"{method} on {name}", ", ".join(f"{k} {v:.1f}" for k, v in scores.items()), target)


def others():
    large("auto", ("77 on test", 74))
    for name in RULES:
        fired = f1(name, answer(name, "majority", abstaining=load(name).workers))
        report(
            f"Rules of {name}", f"{f1(name, answer(name)):.1f}", f"those that fired, {fired:.1f}"
        )
    for name in BY_TOKEN:
        methods = "auto", "majority", "simple-vote"
        scores = (f"{m} {f1(name, answer(name, m), by_token=True):.1f}" for m in methods)
        report(f"Token F1 of {name}", ", ".join(scores))
    for name in ("ner-paper", "oei-dev", "climate-llm", "nemo-pilot", "ebm-outcomes", "btc-e-loc"):
        for words, kind in ((2, "two random words"), (None, "every word")):
            before, after = (Auto().fit_predict(each) for each in spoiled(load(name), words))
            cost = 100 * (crowdlab.evaluate(before).f1 - crowdlab.evaluate(after).f1)
            named = any("spam" in note for note in after.notes)
            report(f"A worker who marks {kind} of {name}", f"costs {cost:.1f}, named: {named}", 3)
    for count in (4, 12, 13, 40, 41, 100):
        corpus = with_labels(count)
        score = 100 * crowdlab.evaluate(Auto().fit_predict(corpus)).f1
        cost = seconds(lambda corpus=corpus: Auto().fit_predict(corpus), repeats=2)
        report(f"{count} labels", f"F1 {score:.1f} in {cost:.2f} s")


def encoder():
    def three_turns(name, method):
        return np.mean([review_margin(name, method, turn=turn) for turn in range(3)])

    rows = {name: [three_turns(name, m) for m in ("auto", "encoder")] for name in SMALL_ENGLISH}
    table = pd.DataFrame(rows, ["auto", "encoder"]).T
    print(table.round(1).to_string())
    report("Review with encoder, above auto", f"{table.diff(axis=1)['encoder'].mean():+.2f}", 1.5)
    for most in (100, 500):
        score = half("ner-paper", reviewed("ner-paper", "encoder", most), "test")
        report(f"encoder on ner-paper after {most} places", f"test {score:.1f}")
    large("encoder", ("85 on test", 78))


if __name__ == "__main__":
    parts = {each.__name__: each for each in (margins, review, intervals, others, encoder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all by default; encoder takes an hour at first")
    for part in parser.parse_args().parts or parts:
        parts[part]()
