"""What the workers' whole spans say of them, without gold: how far they agree, which of them are
rules whose silence is no evidence, and which mark without reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdlab.aggregate.decode.tally import Roles, Tally
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import TagSet
from crowdlab.core.text import ragged
from crowdlab.inference.shards import Shards
from crowdlab.inference.spelling import Spelling


class Counts(NamedTuple):
    """Sums for each worker. The others on a text count together as much as one worker."""

    texts: np.ndarray  # that they read
    tokens: np.ndarray  # that they read beside others
    surplus: np.ndarray  # the tokens that they marked, less those that the others did
    marks: np.ndarray
    spans: np.ndarray  # their marks, each divided by the number of its voters
    log_length: np.ndarray
    compared: np.ndarray  # their marks on which others had a vote
    seconded: np.ndarray  # those that the others marked exactly
    overlapped: np.ndarray  # those that the others' spans touch
    beyond_chance: np.ndarray  # those whose words the others marked, less so many by chance
    others: np.ndarray  # the others' marks


@dataclass(frozen=True, eq=False)
class Crowd:
    """`precision` and `recall` are each worker's against the others; the last are a stranger's."""

    roles: Roles
    precision: np.ndarray
    recall: np.ndarray
    spans: float  # that the average worker would mark in the whole corpus
    voters: float  # on a typical span
    edges: float  # the share of the workers' overlapping spans that are identical
    length: float  # the geometric mean of the spans' tokens

    @property
    def phrases(self) -> float:
        """From 0 where the spans are names or terms, to 1 where they are long phrases."""
        return float(np.interp(np.log(self.length), np.log(C.phrase_tokens), [0, 1]))

    @classmethod
    def of(cls, parts: Shards, layers: Sequence[TagSet], roles: Roles, detect: bool) -> "Crowd":
        """With `detect`, the roles gain any workers who do not read, and then any rules."""
        counts = Counts(*parts.sum(_count, layers, roles))
        for role, find in (("ignored", _careless), ("abstaining", _rules)) if detect else ():
            found = find(counts, parts, roles) & ~roles.among(roles.abstaining | roles.ignored)
            if names := {roles.workers[number] for number in np.flatnonzero(found[:-1])}:
                roles = replace(roles, **{role: getattr(roles, role) | names})
                counts = Counts(*parts.sum(_count, layers, roles))
        total = Counts(*np.sum(counts, axis=1))
        seconded = counts.seconded + C.borrowed * (total.seconded + 1) / (total.compared + 2)
        return cls(
            roles,
            seconded / (counts.compared + C.borrowed),
            seconded / (counts.others + C.borrowed),
            float(total.spans),
            float(total.marks / total.spans) if total.marks else 1.0,
            float((total.seconded + 1) / (total.overlapped + 1)),
            float(np.exp(total.log_length / max(total.marks, 1))),
        )


def _careless(counts: Counts, parts: Shards, roles: Roles) -> np.ndarray:
    """Who floods the texts with marks, or marks at random: they agree with the others little more
    than by chance, and do not mark the same words again either, as a rule or a specialist would."""
    compared = counts.compared + C.borrowed
    skill, noise = counts.beyond_chance / compared, 0.5 / np.sqrt(compared)
    unskilled = skill.clip(min=0) + noise < C.poor * (skill - noise).max()
    if unskilled.any():
        again, marked = parts.sum(_count_repeats, roles, unskilled)
        unskilled &= again + C.borrowed < C.poor * (marked + C.borrowed)
    return unskilled | (counts.surplus > C.surplus * (counts.tokens + 3 * C.borrowed))


def _rules(counts: Counts, parts: Shards, roles: Roles) -> np.ndarray:
    """Rules run on every text, seldom mark what another marks, and mark the same words wherever
    they occur. Where no words recur, only sources that all but never meet are taken for rules."""
    everywhere = counts.texts >= 0.9 * parts.sum(_count_texts)
    overlap = (counts.overlapped.sum() + C.borrowed / 2) / (counts.compared.sum() + C.borrowed)
    if overlap > C.apart or not everywhere.any() or np.count_nonzero(counts.marks) < 2:
        return everywhere & False
    again, marked = parts.sum(_count_repeats, roles, everywhere & ~roles.among(roles.ignored))
    usual = (again.sum() + C.borrowed * (1 - 2 * overlap)) / (marked.sum() + C.borrowed)
    return everywhere & (again + 3 * C.borrowed * usual > C.steady * (marked + 3 * C.borrowed))


def _count_texts(corpus: Corpus) -> int:
    return sum(bool(unit.judgments) for unit in corpus)


def _count(corpus: Corpus, layers: Sequence[TagSet], roles: Roles) -> np.ndarray:
    """The `Counts` as rows, which add up over the parts of a corpus."""
    unit, worker, size = corpus.flat.unit, roles.numbers(corpus), len(roles.workers) + 1
    (first, stop), tokens = corpus.touched, np.diff(corpus.tokens.bounds)[unit]
    marked = np.minimum(np.bincount(corpus.flat.spans.owner, stop - first, len(unit)), tokens)
    peers = np.bincount(unit)[unit] - 1
    by_peers = (np.bincount(unit, marked)[unit] - marked) / peers.clip(min=1)
    by_judgment = np.ones(len(unit)), tokens * (peers > 0), (marked - by_peers) * (peers > 0)

    tally = Tally(corpus, layers, roles)
    voters = tally.voters[tally.span]
    weight = (voters > 1) * tally.counted / (voters - 1).clip(min=1)

    def others(by_pair: np.ndarray) -> np.ndarray:
        return (tally.total(by_pair * tally.counted)[tally.span] - by_pair) * weight

    chance = (by_peers / tokens.clip(min=1))[tally.judgment] * (voters > 1)
    by_mark = (
        1,
        1 / voters.clip(min=1),
        np.log(tally.length)[tally.span],
        voters > 1,
        seconded := others(tally.exactly * 1.0),
        others(tally.overlaps * 1.0),
        others(tally.covered) - chance,
    )
    return np.stack(
        [
            *(np.bincount(worker, each, size) for each in by_judgment),
            *(np.bincount(tally.worker, tally.exactly * each, size) for each in by_mark),
            np.bincount(tally.worker, seconded, size),
        ]
    )


def _count_repeats(corpus: Corpus, roles: Roles, wanted: np.ndarray) -> np.ndarray:
    """For each `wanted` worker: of their short marks whose words they met more than once, how many
    they repeated at the other meetings, and how many there are."""
    spelling, bounds, worker = Spelling.of(corpus), corpus.tokens.bounds, roles.numbers(corpus)
    (first, stop), owner = corpus.touched, corpus.flat.spans.owner
    judgments, sums = np.flatnonzero(wanted[worker]), np.zeros((2, len(wanted)))
    unit, (word, words) = corpus.flat.unit[judgments], spelling.lower
    token, reader = ragged(bounds[unit], sizes := np.diff(bounds)[unit]), judgments.repeat(sizes)
    shift = wanted.cumsum()[worker] * len(words)  # so that each worker has words of their own
    met_words = shift[reader] + word[token]
    for length in range(1, C.phrase_tokens[0] + 1):
        own = np.flatnonzero((stop - first == length) & wanted[worker[owner]])
        # Only a phrase that begins like one of their marks can be one of them.
        rows = np.flatnonzero(np.isin(met_words, shift[owner[own]] + word[first[own]]))
        rows = rows[token[rows] + length <= bounds[corpus.flat.unit[reader[rows]] + 1]]
        start, judgment = token[rows], reader[rows]
        is_marked = np.isin(judgment * bounds[-1] + start, owner[own] * bounds[-1] + first[own])
        keys = spelling.phrase(start, start + length, worker[judgment])
        _, example, phrase, met = np.unique(keys, True, True, True)
        marked = np.bincount(phrase, is_marked, len(met)) * (met > 1)
        again = marked * (marked - 1) / (met - 1).clip(min=1)
        sums += [np.bincount(worker[judgment[example]], x, len(wanted)) for x in (again, marked)]
    return sums
