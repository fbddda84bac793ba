"""The records: a unit of text, and the spans and links that each worker marked in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crowdlab.core.errors import InputError, located

GOLD = "gold"
"""The worker's name on a unit's gold judgment."""

CONTEXT = "context"
"""The key of a unit's metadata that says what its annotators were asked."""

INVENTED = "invented_quotes"
"""The key of a judgment's metadata that lists its quotes that are not in the text."""

BROKEN = "broken_replies"
"""The key of a unit's metadata that names those whose answer to it could not be read."""

EXAMPLE = "prompt_example"
"""The key of a unit's metadata that says that models were shown its answer, so it scores none."""

GUIDELINE, COST = "guideline", "cost"
"""The keys of a judgment's metadata for the version of its guideline, and for what it cost."""

Range = tuple[int, int]

Attributes = Mapping[str, Any]
"""Answers to questions about a span, a link or a whole text, such as {"negated": "yes"}."""


class Settled(dict[str, Any]):
    """The attributes of a consensus, with the confidence of each under its name."""

    __slots__ = ("confidences",)

    def __init__(
        self, values: Attributes | None = None, confidences: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(values or ())
        self.confidences = dict(confidences or ())

    def settle(self, name: str, value: Any, confidence: float) -> None:
        self[name] = list(value) if isinstance(value, tuple) else value
        self.confidences[name] = confidence

    @classmethod
    def over(cls, earlier: Attributes | None, certain: Attributes) -> "Settled":
        """`earlier`, overruled by the values that are `certain`. None there takes a value away."""
        settled = cls(earlier, confidences_of(earlier))
        for name, value in certain.items():
            settled.settle(name, value, 1.0)
            if value is None:
                del settled[name], settled.confidences[name]
        return settled


def confidences_of(attributes: Attributes | None) -> Mapping[str, float]:
    return attributes.confidences if isinstance(attributes, Settled) else {}


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A label on half-open code-point ranges. With `fragments`, `start` and `end` are the hull.

    Spans are equal when their ranges and label are, whatever else they carry.
    """

    start: int
    end: int
    label: str
    fragments: tuple[Range, ...] = ()
    confidence: float | None = field(default=None, compare=False)
    meta: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    attributes: Attributes | None = field(default=None, compare=False, repr=False)

    @property
    def ranges(self) -> tuple[Range, ...]:
        return self.fragments or ((self.start, self.end),)

    def covered(self, text: str) -> str:
        return " ".join(text[start:end] for start, end in self.ranges)

    def overlaps(self, other: "Span") -> bool:
        return any(a < d and c < b for a, b in self.ranges for c, d in other.ranges)

    def check(self, length: int) -> None:
        """Raise InputError unless this span fits a text of `length` code points."""
        if not 0 <= self.start < self.end <= length:
            raise InputError(
                f"the span {self.start}-{self.end} does not fit a text of {length} characters. "
                "Offsets count code points from 0, and the end is exclusive and above the start."
            )
        if not isinstance(self.label, str) or not self.label:
            raise InputError(f"the span {self.start}-{self.end} has no label. Give it one.")
        if not self.fragments:
            return
        edges = [edge for fragment in self.fragments for edge in fragment]
        if (
            edges != sorted(edges)
            or (edges[0], edges[-1]) != (self.start, self.end)
            or any(start == end for start, end in self.fragments)
        ):
            raise InputError(
                f"the span {self.start}-{self.end} has the fragments {list(self.fragments)}. List "
                "them in order, without overlap, from the span's start to its end."
            )


def shifted(spans: Iterable[Span], by: int) -> tuple[Span, ...]:
    return tuple(
        replace(
            span,
            start=span.start + by,
            end=span.end + by,
            fragments=tuple((start + by, end + by) for start, end in span.fragments),
        )
        for span in spans
    )


@dataclass(frozen=True, slots=True, order=True)
class Link:
    """A labelled relation; `head` and `tail` index the spans of the same judgment."""

    label: str
    head: int
    tail: int
    confidence: float | None = field(default=None, compare=False)
    meta: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    attributes: Attributes | None = field(default=None, compare=False, repr=False)


Linked = tuple[str, Span, Span]
"""A link's label, head and tail, which compare between judgments."""


@dataclass(frozen=True, slots=True)
class Judgment:
    """One worker's answer for one unit. No spans means that they looked and marked nothing."""

    worker: str
    spans: tuple[Span, ...] = ()
    links: tuple[Link, ...] = ()
    trust: float | None = None
    seconds: float | None = None
    meta: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    attributes: Attributes | None = field(default=None, compare=False, repr=False)

    def linked(self) -> list[Linked]:
        return [(link.label, self.spans[link.head], self.spans[link.tail]) for link in self.links]

    def check(self, length: int) -> None:
        for span in self.spans:
            span.check(length)
        for link in self.links:
            if not (0 <= link.head < len(self.spans) and 0 <= link.tail < len(self.spans)):
                raise InputError(
                    f"a link joins spans {link.head} and {link.tail}, but there are "
                    f"{len(self.spans)} spans. `head` and `tail` count the answer's spans from 0."
                )
        if self.trust is not None and not 0 <= self.trust <= 1:
            raise InputError(f"trust is {self.trust}. Give it as a share from 0 to 1.")


@dataclass(frozen=True, slots=True)
class Unit:
    """A text that workers judged. A worker without a judgment did not look at it.

    `tokens` is an (n, 2) array of ranges if the source was tokenised; `Corpus.tokens` always has
    them. `gold` is None where the right answer is unknown.
    """

    id: str
    text: str
    judgments: tuple[Judgment, ...] = ()
    gold: Judgment | None = None
    doc: str | None = None
    tokens: np.ndarray | None = field(default=None, compare=False, repr=False)
    meta: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)

    @property
    def context(self) -> str:
        """What the annotators were asked about this text, if that differs between units."""
        return str((self.meta or {}).get(CONTEXT, ""))

    @property
    def is_example(self) -> bool:
        return bool(self.meta and self.meta.get(EXAMPLE))

    def check(self) -> None:
        """Raise InputError unless every offset fits the text and no worker answers twice."""
        seen = set()
        for judgment in (*self.judgments, *([self.gold] if self.gold else [])):
            try:
                judgment.check(len(self.text))
            except InputError as error:
                raise InputError(f"text {self.id!r}, worker {judgment.worker!r}: {error}") from None
        with located(f"text {self.id!r}"):
            for judgment in self.judgments:
                if judgment.worker in seen:
                    raise InputError(f"worker {judgment.worker!r} answers twice. Keep one answer.")
                seen.add(judgment.worker)
            if self.tokens is not None:
                _check_tokens(self.tokens, len(self.text))


Known = Mapping[str, Sequence[Span]]
"""The right spans of some units, by unit id: gold that the user offers, or reviewed answers."""


@dataclass(frozen=True, slots=True)
class Check:
    """Someone read the range start:end of a unit, and `spans` are all the right spans there."""

    unit_id: str
    start: int
    end: int
    spans: Sequence[Span] = ()


def _check_tokens(tokens: np.ndarray, length: int) -> None:
    if not (
        isinstance(tokens, np.ndarray) and tokens.shape[1:] == (2,) and tokens.dtype.kind == "i"
    ):
        raise InputError("tokens must be an integer array of [start, end] pairs.")
    edges = tokens.ravel()
    if len(edges) and (
        edges[0] < 0
        or edges[-1] > length
        or (edges[1:] < edges[:-1]).any()
        or (tokens[:, 0] == tokens[:, 1]).any()
    ):
        raise InputError(
            f"tokens must be [start, end] pairs in order, without overlap, inside the text's "
            f"{length} characters. Correct them, or leave them out and crowdlab tokenises."
        )
