"""What each worker did about each candidate span. Spans are taken whole, so they may nest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crowdlab.aggregate.decode.candidates import Candidates, span_keys, unpack_keys
from crowdlab.core.corpus import Corpus
from crowdlab.core.flat import FlatSpans
from crowdlab.core.tags import TagSet
from crowdlab.core.text import distinct, offsets, ragged, unit_of
from crowdlab.core.threads import unlocked_property


@dataclass(frozen=True)
class Roles:
    """The workers of a fit, and those whose votes are not taken as they stand."""

    workers: tuple[str, ...]
    abstaining: frozenset[str] = frozenset()  # their silence is no evidence
    ignored: frozenset[str] = frozenset()  # nothing that they do is evidence

    def numbers(self, corpus: Corpus) -> np.ndarray:
        """Each judgment's worker. Anyone unseen has the number after the last."""
        number = {name: n for n, name in enumerate(self.workers)}
        numbers = [number.get(name, len(number)) for name in corpus.flat.workers]
        return np.array(numbers, np.int64)[corpus.flat.worker]

    def among(self, names: frozenset[str]) -> np.ndarray:
        return np.array([*(name in names for name in self.workers), False])


class Tally:
    """The spans that workers marked and those `proposed`, with a row for each *pair* of a span and
    a judgment of its unit. In a pair, the worker

    - marked it `exactly`, or something that `overlaps` it, is `longer` or is `shorter`;
    - gave its label to the share `covered` of its tokens;
    - is `counted`, unless they are ignored, or abstain and said nothing against it.
    """

    def __init__(
        self, corpus: Corpus, layers: Sequence[TagSet], roles: Roles, proposed: ArrayLike = ()
    ) -> None:
        flat, bounds, worker = corpus.flat, corpus.tokens.bounds, roles.numbers(corpus)
        labels = [label for layer in layers for label in layer.labels]
        rows, marked = on_tokens(flat.spans, *corpus.touched, labels)
        owner = flat.spans.owner[rows]
        heeded = ~roles.among(roles.ignored)[worker[owner]]
        owner, marked = owner[heeded], marked[heeded]
        self.keys = distinct(np.concatenate([marked, np.asarray(proposed, np.int64)]))
        nothing = np.zeros(len(self.keys))
        self.spans = Candidates(tuple(layers), *unpack_keys(self.keys), nothing, nothing > 0)
        first, stop, label = self.spans.first, self.spans.stop, self.spans.label
        self.length = stop - first

        unit, judgments = unit_of(first, bounds), flat.unit.searchsorted(np.arange(len(bounds)))
        size = np.diff(judgments)[unit]
        self.span = np.arange(len(size)).repeat(size)
        self.judgment = ragged(judgments[unit], size)
        self.worker = worker[self.judgment]
        origin = offsets(size)[:-1] - judgments[unit]  # plus a judgment's number, a pair's row

        # A worker who gave a span twice marked it once.
        given = distinct((owner << 32) + self.keys.searchsorted(marked))
        owner, mark = given >> 32, given & 2**32 - 1
        ours, meeting = self.spans.overlapping(mark)
        theirs, pair = mark[meeting], origin[ours] + owner[meeting]

        def pairs_where(condition: np.ndarray) -> np.ndarray:
            found = np.zeros(len(self.span), bool)
            found[pair[condition]] = True
            return found

        shared = np.minimum(stop[ours], stop[theirs]) - np.maximum(first[ours], first[theirs])
        alike = label[ours] == label[theirs]
        is_part = shared == self.length[theirs]
        self.exactly = pairs_where(ours == theirs)
        self.overlaps = pairs_where(shared > 0)
        self._same_words = pairs_where(is_part & (shared == self.length[ours]))
        self.longer = pairs_where((shared == self.length[ours]) & ~is_part) & ~self.exactly
        self.shorter = pairs_where(is_part & (shared < self.length[ours])) & ~self.exactly
        covered = np.bincount(pair, shared * alike / self.length[ours], len(self.span))
        self.covered = covered.clip(max=1)
        # To mark a part of a span is to be silent on the rest.
        speaks = self.exactly | pairs_where(~(is_part & alike))
        self.counted = speaks | ~roles.among(roles.abstaining | roles.ignored)[self.worker]
        self._heeded = ~roles.among(roles.ignored)[self.worker]
        together = self.exactly[pair] & (ours != theirs)
        self.nested = self._usually_together(ours[together], theirs[together])

    def total(self, by_pair: np.ndarray) -> np.ndarray:
        """The sum for each span."""
        return np.bincount(self.span, by_pair, len(self.keys))

    def share(self, by_pair: np.ndarray) -> np.ndarray:
        """The mean for each span, over the workers who count."""
        return self.total(by_pair * self.counted) / self.voters.clip(min=1)

    @unlocked_property
    def voters(self) -> np.ndarray:
        return self.total(self.counted)

    @unlocked_property
    def marks(self) -> np.ndarray:
        return self.total(self.exactly)

    @unlocked_property
    def unanimous(self) -> np.ndarray:
        """Whether several workers count, and all gave its label to some of its tokens, or all
        marked just those tokens."""
        alike = (self.total(self.counted & each) for each in (self.covered > 0, self._same_words))
        return (self.voters > 1) & (np.maximum(*alike) == self.voters)

    @unlocked_property
    def agreed(self) -> np.ndarray:
        """Whether everyone who is heeded marked exactly it."""
        return (self.marks > 0) & (self.marks == self.total(self._heeded))

    def _usually_together(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(2, n) the overlapping spans that are no rivals: of those who marked the rarer one, at
        least half marked both."""
        pairs, both = np.unique(np.stack([one, other]), axis=1, return_counts=True)
        return pairs[:, 2 * both >= self.marks[pairs].min(axis=0)]


def on_tokens(
    spans: FlatSpans, first: np.ndarray, stop: np.ndarray, labels: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The row and key of each span or fragment that has one of `labels` and touches some token.

    Each touches the tokens `first:stop`.
    """
    number = {label: n for n, label in enumerate(labels)}
    label = np.array([number.get(name, -1) for name in spans.labels], np.int64)[spans.label]
    kept = (first < stop) & (label >= 0)
    return np.flatnonzero(kept), span_keys(first[kept], stop[kept], label[kept])
