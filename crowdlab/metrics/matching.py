"""How much credit each span earns against the spans of another answer.

Precision is the mean credit of the predicted spans and recall that of the gold spans, so every
kind of match shares one set of scores and bootstraps. No match depends on the order of spans.
"""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import regex

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.text import UNSPACED, Tokens, classify
from crowdlab.metrics.table import Answers, SpanTable, spread

Match = Literal["exact", "overlap", "relaxed"]
MATCHES: tuple[Match, ...] = get_args(Match)

# Nguyen et al. split at white space, commas and question marks, and split off a final full stop.
_GAP, _STOP, _ALONE, _LETTER = range(1, 5)
_KINDS = regex.compile(rf"([\s,?])|(\.)|([{UNSPACED}])|(.)")
_LONG_SPAN_TOKENS = 4


class Credits(NamedTuple):
    """A row for each span of one side: its answer's index, its label and its credit, 0 to 1."""

    answer: np.ndarray
    label: np.ndarray
    credit: np.ndarray

    def totals(self, group_of_answer: np.ndarray, n_groups: int) -> np.ndarray:
        """[group, (credit, spans)]"""
        groups = group_of_answer[self.answer]
        sums = [np.bincount(groups, weights, n_groups) for weights in (self.credit, None)]
        return np.stack(sums, axis=1, dtype=float)


def match_spans(
    texts: Sequence[str], predicted: Answers, gold: Answers, match: Match
) -> tuple[Credits, Credits]:
    """The credits of the predicted and the gold spans; answer i of both is about `texts[i]`."""
    if match == "exact":
        return match_exactly(predicted, gold)
    if match == "overlap":
        return _overlapping(SpanTable(predicted), SpanTable(gold))
    if match == "relaxed":
        return _shared_words(texts, SpanTable(predicted), SpanTable(gold))
    raise InputError(f"There is no match {match!r}. Choose one of: {', '.join(MATCHES)}.")


def match_exactly(
    predicted: Sequence[Collection[Any]], gold: Sequence[Collection[Any]]
) -> tuple[Credits, Credits]:
    """For any hashable items with a `label`. An item given twice counts once."""
    ours, theirs = ([dict.fromkeys(items) for items in side] for side in (predicted, gold))
    return _exact_credits(ours, theirs), _exact_credits(theirs, ours)


def usual_match(corpus: Corpus) -> Match:
    """`relaxed` where the workers' median span is a phrase, whose edges nobody agrees on."""
    step = max(1, len(corpus) // 300)
    phrases = [
        span.covered(unit.text)
        for unit in corpus.units[::step]
        for judgment in unit.judgments or filter(None, [unit.gold])
        for span in judgment.spans
    ]
    lengths = np.diff(_split_words(phrases)[0].bounds)
    return "relaxed" if phrases and np.median(lengths) > _LONG_SPAN_TOKENS else "exact"


def _exact_credits(ours: Sequence[Collection[Any]], theirs: Sequence[Collection[Any]]) -> Credits:
    answer = np.repeat(np.arange(len(ours)), [len(items) for items in ours])
    labels = np.array([item.label for items in ours for item in items], object)
    found = [item in others for items, others in zip(ours, theirs, strict=True) for item in items]
    return Credits(answer, labels, np.array(found, float))


def _overlapping(predicted: SpanTable, gold: SpanTable) -> tuple[Credits, Credits]:
    ours, theirs = predicted.overlaps(gold)
    alike = predicted.label[ours] == gold.label[theirs]

    def credits(table: SpanTable, rows: np.ndarray) -> Credits:
        return Credits(table.answer, table.label, np.isin(range(len(table)), rows).astype(float))

    return credits(predicted, ours[alike]), credits(gold, theirs[alike])


def _shared_words(
    texts: Sequence[str], predicted: SpanTable, gold: SpanTable
) -> tuple[Credits, Credits]:
    """The paper's relaxed credit: the share of a run's words that the other side marked too.

    A run is a stretch of words with one label, cut after a full stop.
    """
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    text_of_answer = np.array([numbers[text] for text in texts], np.int64)
    words, is_last = _split_words(list(numbers))
    labels = np.array(sorted({*predicted.label, *gold.label}), object)
    shape = (len(texts), len(labels), len(is_last))

    def marked(table: SpanTable) -> np.ndarray:
        """Each marked (answer, label, word) as one sorted number."""
        row, start, end = table.ranges()
        answer, label = table.answer[row], labels.searchsorted(table.label)[row]
        index, word = spread(*words.touched(text_of_answer[answer], start, end))
        keys = np.sort((answer * shape[1] + label)[index] * shape[2] + word)
        return keys[np.diff(keys, prepend=-1) > 0]

    def credits(ours: np.ndarray, theirs: np.ndarray) -> Credits:
        answer, label, word = np.unravel_index(ours, np.maximum(shape, 1))
        opens = (np.diff(ours, prepend=-2) > 1) | is_last[word - 1]
        run = opens.cumsum() - 1
        shared = np.bincount(run, np.isin(ours, theirs, assume_unique=True)) / np.bincount(run)
        return Credits(answer[opens], labels[label[opens]], shared)

    ours, theirs = marked(predicted), marked(gold)
    return credits(ours, theirs), credits(theirs, ours)


def _split_words(texts: Sequence[str]) -> tuple[Tokens, np.ndarray]:
    """The paper's words, and whether each ends a sentence or a text."""
    kind, starts = classify(texts, _KINDS)
    solid = kind != _GAP
    inside = (kind == _LETTER) | (kind == _STOP) & np.roll(solid, -1)
    joined = inside & np.roll(inside, -1)
    words = Tokens.of_runs(solid, joined, starts)
    is_last = (kind[solid & ~joined] == _STOP) & (np.diff(words.ranges)[:, 0] == 1)
    is_last[words.bounds[words.bounds > 0] - 1] = True
    return words, is_last
