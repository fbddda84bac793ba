"""Rules that decide many places at once. Each only finds its places; `Preview` applies one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Range, Span, Unit, shifted
from crowdlab.core.text import trim
from crowdlab.review.passage import SpanIndex, reaching

_GAP = 3  # spaces, at most, between a span and the words that it takes in


class Answers:
    """The present spans of the text at each position, which `spans_at` gives, and its workers'."""

    def __init__(self, corpus: Corpus, spans_at: Callable[[int], Sequence[Span]]) -> None:
        self._units, self.spans_at, self._position = corpus.units, spans_at, -1

    def near(self, position: int, place: Range) -> list[tuple[Span, ...]]:
        """Those that reach into a place: the present ones, and then each worker's."""
        if position != self._position:
            given = (each.spans for each in self._units[position].judgments)
            self._indexes = [*map(SpanIndex, (self.spans_at(position), *given))]
            self._position = position
        return [index.reaching(place) for index in self._indexes]


class Swap(NamedTuple):
    position: int
    old: Sequence[Span]
    new: Sequence[Span]


class Rule(ABC):
    """`str()` says it in words."""

    @abstractmethod
    def swaps(self, corpus: Corpus, answers: Answers) -> Iterator[Swap]:
        """The places that the rule is about, also those where the answer obeys it already."""


@dataclass(frozen=True)
class PhraseRule(Rule):
    """These words are a span with this label, or with None, are no span.

    Where they are part of a longer span, as "York" is of "New York", the rule says nothing.
    """

    phrase: str
    label: str | None
    match_case: bool = True

    def __str__(self) -> str:
        verdict = "no span" if self.label is None else self.label
        return f"“{self.phrase}”{' in any case' * (not self.match_case)} is {verdict}"

    def swaps(self, corpus: Corpus, answers: Answers) -> Iterator[Swap]:
        _check_label(self.label, corpus)
        for position, place in occurrences(corpus, self.phrase, self.match_case):
            present, *given = answers.near(position, place)
            if not _inside(present, place):
                continue
            old = [span for span in chain(present, *given) if span.ranges == (place,)]
            if old or self.label:
                yield Swap(position, old, [Span(*place, self.label)] if self.label else [])


@dataclass(frozen=True)
class EdgeRule(Rule):
    """Spans leave out these words at one edge, or with `include`, take them in. Case is ignored.

    With `label`, only the spans that have it.
    """

    words: str
    edge: Literal["start", "end"] = "start"
    label: str | None = None
    include: bool = False

    def __str__(self) -> str:
        verb = "take in" if self.include else "leave out"
        side = "leading" if self.edge == "start" else "trailing"
        return f"{self.label or 'All'} spans {verb} a {side} “{self.words}”"

    def swaps(self, corpus: Corpus, answers: Answers) -> Iterator[Swap]:
        _check_label(self.label, corpus)
        if self.edge not in ("start", "end"):
            raise InputError(f"The edge is {self.edge!r}. Give 'start' or 'end'.")
        for position, place in occurrences(corpus, self.words, match_case=False):
            text = corpus.units[position].text
            spans, *_ = answers.near(position, (place[0] - _GAP - 1, place[1] + _GAP + 1))
            for span in spans:
                moved = not span.fragments and self._move(text, span, *place)
                free = not (self.include and reaching(spans, place))
                if moved and free and self.label in (None, span.label):
                    yield Swap(position, [span], [Span(*moved, span.label)])

    def _move(self, text: str, span: Span, start: int, end: int) -> Range | None:
        leading = self.edge == "start"
        if self.include:
            low, high = (end, span.start) if leading else (span.end, start)
            touches = low <= high <= low + _GAP and not text[low:high].strip(" \xa0")
            return (min(start, span.start), max(end, span.end)) if touches else None
        at_edge = span.start == start if leading else span.end == end
        if not at_edge or span.end - span.start <= end - start:
            return None
        low, high = trim(text, *((end, span.end) if leading else (span.start, start)))
        return (low, high) if low < high else None


@dataclass(frozen=True)
class LabelRule(Rule):
    """Spans with the label `old` get the label `new`, wherever a worker gave them that one.

    With `document`, only in the units that have this `doc`.
    """

    old: str
    new: str
    document: str | None = None

    def __str__(self) -> str:
        where = "" if self.document is None else f" in the document {self.document}"
        return f"{self.old} becomes {self.new} wherever a worker says so{where}"

    def swaps(self, corpus: Corpus, answers: Answers) -> Iterator[Swap]:
        _check_label(self.old, corpus)
        _check_label(self.new, corpus)
        positions = [p for p, unit in enumerate(corpus) if self.document in (None, unit.doc)]
        if not positions:
            raise InputError(f"No text has the doc {self.document!r}. Check the spelling.")
        for position in positions:
            for old, new in other_labels(corpus.units[position], answers.spans_at(position)):
                if (old.label, new.label) == (self.old, self.new):
                    yield Swap(position, [old], [new])


@dataclass(frozen=True)
class SameCorrection(Rule):
    """A correction, repeated where its words have the answer that was corrected, or where a worker
    gave the corrected one. Offsets count from the start of `words`."""

    words: str
    before: tuple[Span, ...]
    after: tuple[Span, ...]

    def __str__(self) -> str:
        return f"{marked(self.words, self.before)} becomes {marked(self.words, self.after)}"

    def swaps(self, corpus: Corpus, answers: Answers) -> Iterator[Swap]:
        for position, place in occurrences(corpus, self.words, match_case=False):
            unit, (start, end) = corpus.units[position], place
            (present, *given), new = answers.near(position, place), shifted(self.after, start)
            spelled_alike = unit.text[start:end] == self.words
            # "US" was missed and "us" was not, so without any mark the case must match.
            same = present == shifted(self.before, start) and (present or spelled_alike)
            proposed = new and any({*own} == {*new} for own in given)
            fits = end - start == len(self.words) and _inside(present, place)
            if fits and (same or proposed) and present != new:
                yield Swap(position, present, new)


def occurrences(corpus: Corpus, words: str, match_case: bool) -> Iterator[tuple[int, Range]]:
    """Where the words stand whole, in the units that someone judged.

    A worker's edge counts as a word's, for the prefixes that some languages do not set apart.
    """
    if not words.strip():
        raise InputError("The rule has no words. Give the words that it is about.")
    pattern = re.compile(r"\s+".join(map(re.escape, words.split())), 0 if match_case else re.I)
    for position, unit in enumerate(corpus):
        if unit.judgments and (found := [each.span() for each in pattern.finditer(unit.text)]):
            edges = set(corpus.tokens[position].ravel().tolist())
            edges.update(at for j in unit.judgments for s in j.spans for at in (s.start, s.end))
            yield from ((position, place) for place in found if edges.issuperset(place))


def other_labels(unit: Unit, answer: Sequence[Span]) -> Iterator[tuple[Span, Span]]:
    """Each span of the answer, with each that a worker gave the same words in its place."""
    if not answer:
        return
    given, index = [set(each.spans) for each in unit.judgments], SpanIndex(answer)
    for span in sorted(set().union(*given).difference(answer)):
        for kept in index.reaching((span.start, span.end)):
            if kept.ranges == span.ranges and any(span in own and kept not in own for own in given):
                yield kept, span


def marked(text: str, spans: Sequence[Span], place: Range | None = None) -> str:
    """The text in `place` with its spans, as in "the [Senate]ORG"."""
    start, end = place or (0, len(text))
    ranges = [(*each, span.label) for span in spans for each in span.ranges]
    marks = [(low, 1, -high, "[") for low, high, _ in ranges]
    marks += [(high, 0, -low, f"]{label}") for low, high, label in ranges]
    parts = []
    for at, _, _, mark in sorted(marks):
        parts += [text[start:at], mark]
        start = max(start, at)
    return "".join([*parts, text[start:end]])


def _inside(spans: Iterable[Span], place: Range) -> bool:
    return all(place[0] <= span.start and span.end <= place[1] for span in spans)


def _check_label(label: str | None, corpus: Corpus) -> None:
    if label is not None and label not in corpus.labels:
        raise InputError(f"There is no label {label!r}. Choose one of: {', '.join(corpus.labels)}.")
