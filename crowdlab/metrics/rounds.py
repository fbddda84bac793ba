"""Which round each judgment is from, and which work is recent enough to base advice on."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from natsort import natsorted
from scipy.special import xlogy

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Unit
from crowdlab.io.lines import earlier, parse_judgment

NO_ROUND = "(none)"
_FIELDS = ("round", "iteration", "phase")
_BEYOND_CHANCE = 4  # a log likelihood ratio that the best of all cuts seldom reaches by chance
_BLOCKS = 16
_ENOUGH_TEXTS, _ENOUGH_SHARE = 50, 0.2  # either makes a round large enough to judge by


def _rounds_of(corpus: Corpus, unit: Unit, field: str | None) -> Iterator[tuple[str, Judgment]]:
    """Each answer to a text, those that were later replaced too, after the name of its round.

    A batch counts only as a text's: the answers to one text often come in several batches.
    """
    declared = None
    if corpus.report and not field:
        declared, field = corpus.report.rounds.get(unit.id), corpus.report.round_field

    def named(meta: Mapping[str, Any] | None, *usual: str) -> str | None:
        wanted = [field.casefold()] if field else usual
        return next((str(v) for k, v in (meta or {}).items() if str(k).casefold() in wanted), None)

    usual = declared or named(unit.meta, *_FIELDS, "batch") or NO_ROUND
    for last in unit.judgments:
        if declared or not last.meta:
            yield usual, last
            continue
        for each in (*(parse_judgment(old, last.worker) for old in earlier(last)), last):
            yield named(each.meta, *_FIELDS) or usual, each


def split_rounds(corpus: Corpus, field: str | None = None) -> dict[str, Corpus]:
    """Each round's texts with its judgments, earliest first; nothing if there are no rounds.

    Rounds whose names differ only in numbers are sorted, and others come as they first appear.
    """
    rounds: dict[str, dict[int, dict[str, Judgment]]] = defaultdict(lambda: defaultdict(dict))
    for position, unit in enumerate(corpus):
        for name, judgment in _rounds_of(corpus, unit, field):
            rounds[name][position][judgment.worker] = judgment
    names = [name for name in rounds if name != NO_ROUND]
    if field and not names:
        raise InputError(f"No text of {corpus.name} has the field {field!r}. Name another.")
    if len({re.sub(r"\d+", "", name.casefold()) for name in names}) == 1:
        names = natsorted(names)

    def part(name: str) -> Corpus:
        texts = rounds[name].items()
        units = (replace(corpus.units[p], judgments=tuple(own.values())) for p, own in texts)
        return Corpus(units, labels=corpus.labels, name=corpus.name)

    return {name: part(name) for name in [NO_ROUND, *names] if names and name in rounds}


def recent(faults: np.ndarray, trials: np.ndarray, rounds: np.ndarray) -> int:
    """Where the recent part of some work begins. The arrays have an entry for each text, in order.

    It is the latest round, with the rounds before it for as long as it is too small to judge by.
    Within a single round, it begins where the rate of faults clearly fell by half or more.
    """
    if len(rounds) < 2:
        return 0
    if rounds[0] != rounds[-1]:
        needed = min(_ENOUGH_TEXTS, int(np.ceil(_ENOUGH_SHARE * len(rounds))))
        return int(rounds.searchsorted(rounds[-needed]))

    def fit(hits: np.ndarray, count: np.ndarray) -> np.ndarray:
        rate = (hits / count.clip(1e-9)).clip(1e-9, 1 - 1e-9)
        return xlogy(hits, rate) + xlogy(count - hits, 1 - rate)

    before = np.cumsum([faults, trials], axis=1)
    after = before[:, -1:] - before
    halved = 2 * after[0] * before[1] < before[0] * after[1]
    evidence = np.where(halved, fit(*before) + fit(*after) - fit(*before[:, -1:]), 0)
    if evidence.max() < _BEYOND_CHANCE:
        return 0
    # Faults come in bursts, by topic. The fall must stand out from those on either side of it.
    cut = int(evidence.argmax())
    ends = np.union1d(np.linspace(0, len(rounds) - 1, _BLOCKS + 1, dtype=int)[1:], cut)
    bursts = fit(*np.diff(before[:, ends], prepend=0)).sum() - (fit(*before) + fit(*after))[cut]
    return cut + 1 if evidence[cut] > _BEYOND_CHANCE * bursts / (_BLOCKS - 1) else 0
