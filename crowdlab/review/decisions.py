"""A reviewer's decision: what it says, and how it finds its text again in a later export."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from crowdlab.core.corpus import Corpus
from crowdlab.core.questions import Question, Target
from crowdlab.core.records import Linked, Range, Span, Unit
from crowdlab.review.passage import Covered

PROVENANCE = "provenance"
"""The key of `Span.meta` that says how a span came to be in the final labels."""

BULK = "bulk"
"""The action of a bulk decision, and the provenance of its spans."""


class Value(NamedTuple):
    """The right answer to a closed question. None takes an attribute away."""

    target: Target
    question: Question
    value: Any

    @property
    def ends(self) -> tuple[Span, ...]:
        return ends_of(self.target)


def ends_of(target: Target) -> tuple[Span, ...]:
    return (target,) if isinstance(target, Span) else target[1:] if target else ()


class Anchor(NamedTuple):
    """The unit that an edit is about: it was number `copy` of `copies` units with this text."""

    unit: str
    text_sha256: str
    copy: int = 0
    copies: int = 1


@dataclass(frozen=True)
class Edit:
    """From now on, the spans that reach into `place` are exactly `spans`.

    Every action is stored in this one form, so a refit cannot change what was decided. `checked`
    is the range that the reviewer read and vouched for as a whole, if any. `values` settle
    attributes and links, and one about the whole text has an empty place. In files before version
    3, `links` are instead all the links that have an end in `place`.
    """

    anchor: Anchor
    place: Range
    spans: tuple[Span, ...]
    checked: Range | None = None
    links: tuple[Linked, ...] | None = None
    values: tuple[Value, ...] = ()

    @property
    def is_about_spans(self) -> bool:
        """Whoever decides only on values keeps their spans in place, but has not judged them."""
        return self.checked is not None or not (self.values or self.links is not None)

    def repeats(self, earlier: "Edit") -> bool:
        """Whether this edit would keep an earlier one of its unit in force."""
        if not earlier.is_about_spans:
            return not {each[:2] for each in earlier.values}.isdisjoint(e[:2] for e in self.values)
        return touches([earlier.place], self.place) and (not earlier.checked or bool(self.checked))


@dataclass(frozen=True)
class Decision:
    """One entry in the list, with one undo, however many places it edits.

    A rule leaves checked places alone, so they could not show what it does to the others. Its
    `trials` are the edits that it would have made there. Only the estimate reads them.
    """

    action: str
    subject: str  # what the action was about, in words
    edits: tuple[Edit, ...]
    time: str
    sampled: bool = False  # made while checking the random sample
    label_names: Mapping[str, str] = field(default_factory=dict)  # the renaming then in force
    turn: int = 0  # if `sampled`: how many units came before its own in the draw of that day
    trials: Sequence[Edit] | None = None  # None where they were not recorded


class TextIndex:
    """Finds units by their text. Ids alone will not do: a table without any numbers its rows."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.positions: dict[str, list[int]] = defaultdict(list)
        self._hashes = [*map(fingerprint, corpus)]
        for position, unit in enumerate(corpus):
            for sha in {self._hashes[position], fingerprint(unit, context=False)}:
                self.positions[sha].append(position)

    def anchor(self, position: int) -> Anchor:
        unit = self.corpus.units[position]
        copies = self.positions[sha := self._hashes[position]]
        return Anchor(unit.id, sha, copies.index(position), len(copies))

    def find(self, anchor: Anchor) -> int | None:
        """Among units with the same text, their own ids decide, and otherwise their order."""
        ids = {self.corpus.units[p].id: p for p in self.positions.get(anchor.text_sha256, ())}
        row_numbers = all(unit == str(position + 1) for unit, position in ids.items())
        if len(ids) == anchor.copies and (row_numbers or anchor.unit not in ids):
            return list(ids.values())[anchor.copy]
        return ids.get(anchor.unit)


def fingerprint(unit: Unit, context: bool = True) -> str:
    """The hash of its text, and of the question that was asked about it, if there is one."""
    asked = (unit.meta or {}).get("context") if context else None
    content = unit.text if asked is None else f"{unit.text}\0{asked}"
    return hashlib.sha256(content.encode("utf-8", "surrogatepass")).hexdigest()


def overrule(spans: Iterable[Span], edits: Sequence[Edit]) -> tuple[Span, ...]:
    """One unit's spans after its edits, of which the later prevail."""
    kept, later = list[Span](), Covered()
    for edit in reversed(edits):
        kept += [span for span in edit.spans if not later.touches(span.start, span.end)]
        later.add(*edit.place)
    return tuple(
        sorted([*(span for span in spans if not later.touches(span.start, span.end)), *kept])
    )


def swap(
    given: Iterable[Sequence[Span]],
    answer: Sequence[Span],
    old: Sequence[Span],
    new: Sequence[Span],
) -> tuple[Span, ...]:
    """The answer with `new` in place of `old`, and without the rivals of `new`.

    Spans that overlap are rivals, unless the answer or one of those `given` already nests them.
    """
    answers = [answer, *given]

    def stays(other: Span) -> bool:
        if other in old or other in new:
            return False
        return not any(map(other.overlaps, new)) or any(
            other in each and span in each and other.overlaps(span)
            for span in (*old, *new)
            for each in answers
        )

    return tuple(sorted({*new, *filter(stays, answer)}))


def touches(ranges: Iterable[Range], place: Range) -> bool:
    return any(start < place[1] and place[0] < end for start, end in ranges)


def vouched(span: Span, provenance: str) -> Span:
    return replace(span, confidence=1.0, meta={PROVENANCE: provenance})


def provenance_of(span: Span) -> str | None:
    """What a reviewer did to this span, if anything."""
    return (span.meta or {}).get(PROVENANCE)
