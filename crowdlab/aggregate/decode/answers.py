"""Candidates as text: the chosen ones as a consensus, and all of them as a DataFrame."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdlab.aggregate.decode.candidates import Candidates, join_parts, unpack_keys
from crowdlab.aggregate.decode.places import with_unanimous, without_rivals
from crowdlab.aggregate.decode.selection import above
from crowdlab.aggregate.decode.tally import on_tokens
from crowdlab.aggregate.decode.whole_vote import tally
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import counted
from crowdlab.core.records import Span, Unit
from crowdlab.core.tags import describe_losses, new_label_losses
from crowdlab.core.text import unit_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Weighed:
    """What a method made of a corpus, or of a part of one."""

    found: Candidates
    posteriors: np.ndarray
    losses: Counter[str]
    reconcile: bool = False  # whether its layers of labels compete for a place

    @classmethod
    def join(cls, corpus: Corpus, parts: Sequence["Weighed"], reconcile: bool) -> "Weighed":
        found, posteriors = join_parts([(part.found, part.posteriors) for part in parts])
        losses = sum((part.losses for part in parts), new_label_losses(corpus, found.labels))
        return cls(found, posteriors, losses, reconcile)

    def to_consensus(self, corpus: Corpus, threshold: float | None = None) -> Consensus:
        consensus = to_consensus(corpus, self.found, self.posteriors, threshold, self.losses)
        if not self.reconcile or threshold == 0:  # 0 asks for every span that was weighed
            return consensus
        spans = [*map(without_rivals, corpus, consensus.spans)]
        spans = [*map(with_unanimous, corpus, spans)] if threshold is None else spans
        return replace(consensus, spans=spans)

    def to_frame(self, corpus: Corpus) -> "pd.DataFrame":
        table = to_frame(corpus, self.found)
        if self.reconcile:
            answer, keys = self.to_consensus(corpus).to_frame(), ["id", "start", "end", "label"]
            table["chosen"] = table.set_index(keys).index.isin(answer.set_index(keys).index)
        return table


def to_consensus(
    corpus: Corpus,
    found: Candidates,
    posteriors: np.ndarray,
    threshold: float | None = None,
    losses: Counter[str] | None = None,
) -> Consensus:
    """The chosen spans, or with `threshold` those that reach it.

    `losses` counts what became of the workers' spans on their way to tokens. Edges inside a token
    and fragments are given back.
    """
    found, losses = found if threshold is None else above(found, threshold), losses or Counter()
    rows = _in_reading_order(found, np.flatnonzero(found.chosen))
    start, end, label = _in_text(corpus, found, rows)
    tangled = _tangled(corpus) if losses["discontinuous"] or losses["inside a token"] else []
    if losses["inside a token"]:
        _take_workers_edges(corpus, found.labels, found.keys[rows], start, end, tangled)
    columns = start, end, label, found.confidence[rows]
    spans = [
        Span(start, end, label, (), confidence)
        for start, end, label, confidence in zip(*(each.tolist() for each in columns), strict=True)
    ]
    cuts = found.first[rows].searchsorted(corpus.tokens.bounds).tolist()
    answers = [tuple(spans[low:high]) for low, high in pairwise(cuts)]
    if len(found.layers) > 1 or found.nested.size:
        answers = [tuple(sorted(each)) for each in answers]
    for n in tangled:
        if answers[n]:
            answers[n] = _restore(corpus[n], corpus.tokens[n], answers[n])
    if losses["new label"]:
        answers = [
            tuple(sorted([*spans, *_vote_on_others(unit, found.labels, threshold)]))
            for unit, spans in zip(corpus, answers, strict=True)
        ]
    tags = ("O", *(name for layer in found.layers for name in layer.names[1:]))
    notes = describe_losses(losses)
    return Consensus(corpus, answers, tags=tags, posteriors=posteriors, notes=notes, losses=losses)


def to_frame(corpus: Corpus, found: Candidates) -> "pd.DataFrame":
    """A row for each candidate: where it is, its evidence, its confidence, and the choice."""
    import pandas as pd

    rows = _in_reading_order(found, np.arange(len(found)))
    units = [corpus.units[n] for n in unit_of(found.first[rows], corpus.tokens.bounds).tolist()]
    start, end, label = _in_text(corpus, found, rows)
    words = [unit.text[a:b] for unit, a, b in zip(units, start, end, strict=True)]
    place = {"id": [unit.id for unit in units], "start": start, "end": end, "label": label}
    judged = {**found.evidence, "confidence": found.confidence, "chosen": found.chosen}
    return pd.DataFrame(place | {"span": words} | {k: v[rows] for k, v in judged.items()})


def _vote_on_others(unit: Unit, labels: Sequence[str], threshold: float | None) -> list[Span]:
    """A model has nothing to say about a label that it never saw, but the workers do."""
    least = 0.5 if threshold is None else threshold
    shares = tally(unit, lambda judgment: 1.0, lambda judgment: judgment.spans, least)
    return [
        Span(span.start, span.end, span.label, span.fragments, share)
        for span, share in shares.items()
        if span.label not in labels
    ]


def _in_reading_order(found: Candidates, rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(found.keys[rows])]


def _in_text(corpus: Corpus, found: Candidates, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The start, end and label of these rows."""
    ranges, labels = corpus.tokens.ranges, np.array(found.labels, object)
    return ranges[found.first[rows], 0], ranges[found.stop[rows] - 1, 1], labels[found.label[rows]]


def _tangled(corpus: Corpus) -> list[int]:
    """The positions of the texts in which a worker's spans and runs of tokens do not pair off: one
    is discontinuous, or several touch the same tokens."""
    spans, (first, stop) = corpus.flat.spans, corpus.touched
    order = np.lexsort((stop, first, spans.label, spans.owner))
    same = [np.diff(column[order]) == 0 for column in (stop, first, spans.label, spans.owner)]
    rows = np.append(np.flatnonzero(spans.fragment == 1), order[1:][np.all(same, axis=0)])
    return np.unique(corpus.flat.unit[spans.owner[rows]]).tolist()


def _take_workers_edges(
    corpus: Corpus,
    labels: Sequence[str],
    keys: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    tangled: list[int],
) -> None:
    """Move `start` and `end` of the spans with these sorted `keys` to where most of the workers who
    marked those tokens put them; in a tie, to the longer form and then the earlier. The
    `tangled` texts are left to `_restore`."""
    spans, unit = corpus.flat.spans, corpus.flat.unit
    may_cut = np.array([each.tokens is None for each in corpus])  # the user's own tokens stay whole
    may_cut[tangled] = False
    rows, marked = on_tokens(spans, *corpus.touched, labels)
    low, high, owner = spans.start[rows], spans.end[rows], spans.owner[rows]
    (first, stop, _), ranges = unpack_keys(marked), corpus.tokens.ranges
    # Only the few spans that somebody marked off their tokens' edges need a vote.
    off_edges = (low != ranges[first, 0]) | (high != ranges[stop - 1, 1])
    in_doubt = np.intersect1d(keys, marked[off_edges & may_cut[unit[owner]]])
    given = np.stack([marked, low, high, owner], axis=1)[np.isin(marked, in_doubt)]
    forms, votes = np.unique(np.unique(given, axis=0)[:, :3], axis=0, return_counts=True)
    key, low, high = forms[:, 0], forms[:, 1], forms[:, 2]
    answer = keys.searchsorted(key)
    worst_first = np.lexsort((-low, high - low, votes, answer))
    best = worst_first[np.diff(answer[worst_first], append=-1) != 0]
    start[answer[best]], end[answer[best]] = low[best], high[best]


def _restore(unit: Unit, tokens: np.ndarray, spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """Each span takes the form that most of the workers who marked those tokens gave it, or the
    several forms that they gave side by side. Fragments are joined again."""
    givers: dict[Span, set[int]] = defaultdict(set)
    for number, judgment in enumerate(unit.judgments):
        for mark in judgment.spans:
            givers[mark].add(number)
    edges = np.array([each for mark in givers for each in mark.ranges]).reshape(-1, 2)
    first = tokens[:, 1].searchsorted(edges[:, 0], "right").clip(max=len(tokens) - 1)
    last = (tokens[:, 0].searchsorted(edges[:, 1]) - 1).clip(min=0)
    snapped = zip(tokens[first, 0].tolist(), tokens[last, 1].tolist(), strict=True)
    pieces = {m: tuple(Span(*next(snapped), m.label) for _ in m.ranges) for m in givers}
    votes = Counter(pieces[mark] for mark in givers for _ in givers[mark])

    def rank(mark: Span) -> tuple[Any, ...]:
        return -votes[pieces[mark]], pieces[mark], -len(givers[mark]), mark.start - mark.end, mark

    chosen, restored = {span: span for span in spans}, set()
    taken: dict[Span, set[int]] = {}  # who gave the first form of each piece
    for mark in sorted((m for m in givers if chosen.keys() >= {*pieces[m]}), key=rank):
        earlier = (taken[piece] for piece in pieces[mark] if piece in taken)
        if all(2 * len(givers[mark] & others) > len(others) for others in earlier):
            parts = [chosen[piece] for piece in dict.fromkeys(pieces[mark])]
            taken = dict.fromkeys(parts, givers[mark]) | taken
            if unit.tokens is not None:  # the user's own tokens are not to be cut
                fragments = tuple((part.start, part.end) for part in parts) if parts[1:] else ()
                mark = Span(parts[0].start, parts[-1].end, mark.label, fragments)
            confidence = min(part.confidence or 0 for part in parts)
            restored.add(Span(mark.start, mark.end, mark.label, mark.fragments, confidence))
    return tuple(sorted([*restored, *(span for span in spans if span not in taken)]))


def usual_spans(corpus: Corpus) -> float:
    """How many spans the average worker of each unit marked, in all."""
    unit, spans = corpus.flat.unit, corpus.flat.spans
    return float((1 / np.bincount(unit)[unit[spans.owner[spans.fragment <= 1]]]).sum())


def warn_if_empty(kept: int, usual: float, threshold: float | None) -> list[str]:
    """A warning with the likely cause, if an answer has far fewer spans than its workers gave."""
    if kept > usual / 5:
        return []
    if not usual:
        cause = "No worker marked a span. If they did, see what the load report left out."
    elif threshold is not None:
        cause = f"Few spans reach the threshold of {threshold:g}. Lower it, or leave it out."
    else:
        cause = (
            "The workers seldom mark the same span, so they outvote one another. If they are rules "
            "that abstain, and do not vote against a span by their silence, name them with "
            "--abstaining. The method auto recognises such sources, and needs no fixed majority."
        )
    size = f"nearly empty, with {counted(kept, 'spans')}" if kept else "empty"
    return [f"Warning: the answer is {size}. {cause}"]
