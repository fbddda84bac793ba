"""What a format's writer receives, and the steps that several writers share."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crowdlab.core.records import Attributes, Judgment, Link, Span, Unit
from crowdlab.core.report import LoadReport
from crowdlab.core.tags import TagSet, paint
from crowdlab.core.text import Tokens
from crowdlab.io.lines import dump
from crowdlab.io.tokens import PLAIN, tokens_for

log = logging.getLogger(__name__)

# What some system forbids or hides, and a % that would read as an escape.
_UNSAFE = r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ~]|[. ~]$|(?<=\.)\.|%(?=[0-9A-Fa-f]{2})'


@dataclass(eq=False)
class Output:
    """Units with their answers. `merged` answers come from a method and not from workers.

    `losses` counts what the format could not hold.
    """

    units: Sequence[tuple[Unit, tuple[Judgment, ...]]]
    merged: bool
    report: LoadReport | None = None  # of the read that the units came from
    losses: Counter[str] = field(default_factory=Counter)
    advice: set[str] = field(default_factory=set)  # how to set up the receiving tool

    def answers(self) -> Iterator[tuple[Unit, Judgment]]:
        return ((unit, answer) for unit, answers in self.units for answer in answers)

    def tell(self, receiver: str) -> None:
        """Log the advice, and what was lost."""
        for advice in sorted(self.advice):
            log.warning("%s", advice)
        for what, count in (+self.losses).items():
            log.warning("To fit %s: %s: %s.", receiver, what, f"{count:,}")

    def note_unanswered(self) -> None:
        """For formats that have no place for a text without an answer."""
        unanswered = sum(not answers for _, answers in self.units)
        self.losses["texts that nobody did left out"] += unanswered

    def metadata(self, unit: Unit, reserved: Collection[str]) -> dict[str, Any]:
        """The unit's metadata and document, without the names that the format needs itself."""
        meta = {**({} if unit.doc is None else {"doc": unit.doc}), **(unit.meta or {})}
        kept = {str(key): value for key, value in meta.items() if key not in reserved}
        lost = len(meta) - len(kept)
        self.losses["fields of metadata left out, as the format uses their names"] += lost
        return kept

    def note_metadata(self) -> None:
        """For formats that have no place for it."""
        described = sum(bool(set(unit.meta or ()) - set(PLAIN)) for unit, _ in self.units)
        self.losses["texts whose metadata is left out"] += described

    def note_attributes(self, held: str) -> None:
        """For formats that hold only some kinds of attribute, or none."""
        for kind in (each for each in ("span", "link", "text") if each not in held):
            for _, answer in self.answers():
                parts: Any = {"span": answer.spans, "link": answer.links, "text": (answer,)}[kind]
                lost = sum(len(part.attributes) for part in parts if part.attributes)
                self.losses[f"attributes of {kind}s left out"] += lost

    @cached_property
    def text_labels(self) -> list[str]:
        """The names of the questions about whole texts."""
        return sorted({name for _, answer in self.answers() for name in answer.attributes or ()})

    def categories(self, answer: Judgment) -> list[str]:
        """For formats with one list of categories: with several questions, each is NAME=VALUE."""
        return [
            name if value is True else f"{name}=" * (len(self.text_labels) > 1) + str(value)
            for name, value in each_value(answer.attributes)
            if value is not False
        ]

    def contiguous(self, answer: Judgment) -> tuple[list[Span], list[Link]]:
        """For formats without fragments: each is a span, and links go to a span's first."""
        spans: list[Span] = []
        firsts = []
        for span in answer.spans:
            firsts.append(len(spans))
            spans += [replace(span, start=a, end=b, fragments=()) for a, b in span.ranges]
            self.losses["discontinuous spans written as one span a fragment"] += bool(
                span.fragments
            )
        return spans, [
            replace(link, head=firsts[link.head], tail=firsts[link.tail]) for link in answer.links
        ]

    def one_word(self, label: str) -> str:
        """For formats in which white space separates fields."""
        word = re.sub(r"\s", "_", label)
        self.losses["labels written with _ for white space"] += word != label
        return word

    def tagged(self, unit: Unit, answer: Judgment) -> tuple[list[str], list[str]]:
        """The words and their BIO tags."""
        tokens = tokens_for(unit, answer) if unit.tokens is None else unit.tokens
        tagset = TagSet(sorted({span.label for span in answer.spans}))
        runs = tagset.project([answer.spans], [0], Tokens.join([tokens]))
        self.losses.update({f"spans changed for being {why}": n for why, n in runs.losses.items()})
        self.losses["links left out"] += len(answer.links)
        words = [unit.text[start:end] for start, end in tokens.tolist()]
        return words, [tagset.names[tag] for tag in paint(runs, len(tokens))]


@dataclass(frozen=True)
class Writer:
    name: str
    write: Callable[[Output, Path], None]
    suffix: str  # empty for a folder
    several: bool = True  # whether one file can hold several answers for a unit
    trust: bool = False  # whether it holds an answer's trust and seconds
    attributes: str = ""  # whose attributes it holds, of: span link text


def each_value(attributes: Attributes | None) -> Iterator[tuple[str, Any]]:
    """Each name with its value, or with each of its several."""
    for name, given in (attributes or {}).items():
        several = given if isinstance(given, list | tuple) else [given]
        yield from ((name, value) for value in several if value not in (None, ""))


def has_overlaps(spans: Iterable[Span]) -> bool:
    ranges = sorted(each for span in spans for each in span.ranges)
    return any(start < end for (_, end), (start, _) in pairwise(ranges))


def write_lines(records: Iterable[object], path: Path) -> None:
    with path.open("wb") as out:
        out.writelines(map(dump, records))


def file_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, one that is a single file's on every system and is no other name's."""
    safe: dict[str, str] = {}
    taken: set[str] = set()
    for name in dict.fromkeys(names):
        stem = re.sub(_UNSAFE, lambda m: _escape(m[0]), name)
        reserved = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|", stem)
        if reserved or stem.casefold() in taken or len(stem.encode()) > 200:
            stem = f"{stem[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}".replace(".", "_")
        taken.add(stem.casefold())
        safe[name] = stem
    return safe


def _escape(character: str) -> str:
    return quote(character, safe="").replace(".", "%2E").replace("~", "%7E")
