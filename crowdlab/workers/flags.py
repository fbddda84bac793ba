"""Workers who need a look, each with the reason.

A rule compares a worker with the typical one, so that a hard task flags nobody, and it uses the
cautious end of a 95% interval, so that a few unlucky spans flag nobody either. It looks at
the worker's recent work, so that a fault that has ended flags nobody.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.metrics.bootstrap import wilson
from crowdlab.metrics.diagnosis import Diagnosis, explain
from crowdlab.metrics.matching import Credits
from crowdlab.metrics.passages import Passages
from crowdlab.metrics.rounds import recent, split_rounds
from crowdlab.metrics.table import SpanTable
from crowdlab.workers.copying import find_copies
from crowdlab.workers.leave_out import References

FLAGS = ("spammer", "skips text", "confuses two labels", "copies another worker", "too little data")

ENOUGH_SPANS = 10
_SPAM_SKILL = 0.5  # of the typical worker's precision beyond chance
_SKIP_MARGIN = 0.15  # above the typical worker's share of blank sentences
_SKIP_FACTOR = 1.25  # times the blank sentences that their own leniency explains

Reasons = Iterator[tuple[str, str]]
"""Workers, each with a sentence that says why."""


def find_flags(references: References, diagnosis: Callable[[], Diagnosis]) -> pd.DataFrame:
    """A row for each flag: `worker`, `flag` and `reason`."""
    given, right = SpanTable(references.given), SpanTable(references.reference)
    scarce = dict(_scarce(references, given, right))
    lately, corpus = _recent_work(references)
    spammers = {w: why for w, why in _spammers(lately, given, right) if w not in scarce}
    explained = scarce.keys() | spammers.keys()
    found = (
        spammers.items(),
        [each for each in _skippers(lately, given, right) if each[0] not in explained],
        [each for each in _confused(references.corpus, diagnosis) if each[0] not in explained],
        find_copies(corpus.without_workers(spammers))[["worker", "reason"]].to_numpy(),
        scarce.items(),
    )
    rows = [(w, flag, why) for flag, each in zip(FLAGS, found, strict=True) for w, why in each]
    flags = pd.DataFrame(rows, columns=["worker", "flag", "reason"], dtype=str)
    return flags.sort_values("worker", kind="stable", ignore_index=True)


def _recent_work(references: References) -> tuple[References, Corpus]:
    """The references that count each worker's recent work alone, and the corpus without their
    earlier rounds."""
    corpus, size = references.corpus, len(references.worker)
    parts = enumerate(split_rounds(corpus).values())
    numbers = {(u.id, j.worker): n for n, part in parts for u in part for j in u.judgments}
    ids = (corpus.units[position].id for position in references.position)
    answers = list(zip(ids, references.names(np.arange(size)), strict=True))
    rounds = np.array([numbers.get(each, 0) for each in answers], np.int64)
    sides = (each.totals(np.arange(size), size) for each in references.credits("relaxed"))
    credit, spans = np.add(*sides).T
    is_recent, order = np.ones(size, bool), np.lexsort((rounds, references.worker))
    for own in np.split(order, np.flatnonzero(np.diff(references.worker[order])) + 1):
        start = recent(spans[own] - credit[own], spans[own], rounds[own])
        is_recent[own[:start]] = False
    if numbers:
        old = set(compress(answers, ~is_recent))
        is_kept = [(u.id, j.worker) not in old for u in corpus for j in u.judgments]
        corpus = corpus.with_judgments(np.array(is_kept, bool))
    return replace(references, is_counted=is_recent), corpus


def _scarce(references: References, given: SpanTable, right: SpanTable) -> Reasons:
    active = {judgment.worker for unit in references.corpus for judgment in unit.judgments}
    spans = np.maximum(references.by_worker(given.answer), references.by_worker(right.answer))
    scored = set(references.worker.tolist())
    for number, worker in enumerate(references.corpus.workers):
        if worker not in active:
            yield worker, "No data: they judged no text."
        elif number not in scored:
            yield worker, "No data: nobody else judged their texts, and these have no gold."
        elif spans[number] < ENOUGH_SPANS:
            yield (
                worker,
                f"Too few spans to judge by: {spans[number]} of the {ENOUGH_SPANS} needed.",
            )


def _spammers(references: References, given: SpanTable, right: SpanTable) -> Reasons:
    """Those who mark nothing, or whose marks are little better than random ones.

    A strict worker marks more than the others, so seems imprecise, but finds what they found.
    """
    marks, found = references.credits("relaxed")
    precision, chance, at_best, n_marks = _beyond_chance(references, marks, right)
    recall, luck, _, n_found = _beyond_chance(references, found, given)
    typical = _typical(precision - chance, n_marks)
    is_poor = at_best < _SPAM_SKILL * typical
    is_strict = recall - luck >= _SPAM_SKILL * _typical(recall - luck, n_found)
    n_given, n_right = references.by_worker(given.answer), references.by_worker(right.answer)
    for i, worker in enumerate(references.corpus.workers):
        if n_given[i] == 0:
            yield worker, f"Marked nothing where there are {n_right[i]:,} spans."
        elif is_poor[i] and not is_strict[i]:
            yield (
                worker,
                f"{precision[i]:.0%} of what they mark is right; random marks would get "
                f"{chance[i]:.0%}, and the typical worker gets {_typical(precision, n_marks):.0%}.",
            )


def _beyond_chance(references: References, spans: Credits, others: SpanTable) -> list[np.ndarray]:
    """For each worker: the share of these spans that meet the others, the share that would by
    chance, the most that the first may exceed the second by, and the number of spans."""
    count, hits = (references.by_worker(spans.answer, each) for each in (None, spans.credit))
    lengths = np.array([len(references.corpus.units[p].text) for p in references.position])
    seen = references.by_worker(np.arange(len(lengths)), lengths)
    lucky = np.zeros(len(seen))
    for label in set(spans.label):
        own = others.label == label
        covered = references.by_worker(others.answer[own], (others.end - others.start)[own])
        lucky += references.by_worker(spans.answer[spans.label == label]) * covered / seen.clip(1)
    chance = lucky / count.clip(1)
    return [hits / count.clip(1), chance, wilson(hits, count)[1] - chance, count]


def _skippers(references: References, given: SpanTable, right: SpanTable) -> Reasons:
    """Those who leave blank many of the sentences that hold a span.

    A lenient worker leaves some blank too, but also marks less in the others.
    """
    sentences = Passages(references.corpus, longest_whole=0)

    def places(table: SpanTable) -> pd.Series:
        """How many spans each sentence of each judgment has."""
        row, sentence = sentences.touched(references.position[table.answer], table.start, table.end)
        return pd.Series(table.answer[row] * len(sentences) + sentence).value_counts()

    due = places(right)
    rows, size = due.index.to_numpy() // len(sentences), due.to_numpy()
    own = places(given).reindex(due.index, fill_value=0).to_numpy()
    n_due, blank = references.by_worker(rows), references.by_worker(rows[own == 0])
    # Given one mark in a sentence, the share of its further spans that get one.
    further = (references.by_worker(rows, (own > 0) * (n - 1)) for n in (own.clip(max=size), size))
    keenness = np.divide(*(each + 1 for each in further))
    missed = references.by_worker(rows, (1 - keenness[references.worker[rows]]) ** size)
    typical = _typical(blank / n_due.clip(1), n_due)
    is_lenient = blank <= _SKIP_FACTOR * missed
    for i in np.flatnonzero((wilson(blank, n_due)[0] > typical + _SKIP_MARGIN) & ~is_lenient):
        yield (
            references.corpus.workers[i],
            f"Marked nothing in {blank[i]:,} of {n_due[i]:,} sentences that hold a span "
            f"({blank[i] / n_due[i]:.0%}; the typical worker {typical:.0%}).",
        )


def _confused(corpus: Corpus, diagnosis: Callable[[], Diagnosis]) -> Reasons:
    """Those with a habit of their own. A confusion that many share is a gap in the guideline."""
    if len(corpus.labels) > 1:
        habits = diagnosis().habits.query("kind == 'wrong label'")
        yield from zip(habits["worker"], explain(habits), strict=True)


def _typical(shares: np.ndarray, trials: np.ndarray) -> float:
    """The median among the workers with enough data; NaN, which flags nobody, if there are none."""
    enough = shares[trials >= ENOUGH_SPANS]
    return float(np.median(enough)) if len(enough) else np.nan
