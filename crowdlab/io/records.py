"""What a format's reader hands over: the file's own claims, before any repair or matching."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Range
from crowdlab.io.counting import CODE_POINTS, Counting
from crowdlab.io.fields import Fields, Survey, survey
from crowdlab.io.files.columns import ROLES, plain
from crowdlab.io.values import Json, first, leftovers, listed, name, whole, wrong

if TYPE_CHECKING:
    from crowdlab.io.files.file import File
    from crowdlab.io.load import Load

ANY_LABEL = "SPAN"
"""The label of spans in a task that has no labels."""

UNSEEN = (
    "This format does not record who saw a text. An annotator with no spans in it is counted as "
    "not having seen it (--missing nothing)."
)

_START_KEYS = ("start", "start_offset", "startOffset", "begin")
_END_KEYS = ("end", "end_offset", "endOffset")
_LABEL_KEYS = ("labels", "label", "tag", "type", "entity_group", "entity_type", "category")
_ANNOTATORS = [each for each in ROLES["worker"] if each.startswith(("annotat", "worker", "label"))]
_WORKER_KEYS = ("annotator", "annotator_id", "worker", "worker_id", "username", "user", "user_id")
_SPAN_KEYS = {*_START_KEYS, *_END_KEYS, *_LABEL_KEYS, *_WORKER_KEYS, "id", "text", "taxonomy"}


@dataclass(slots=True)
class Mark:
    """A span in the tool's own offsets. `quote` is the text that the tool says it covers."""

    ranges: tuple[Range, ...]
    label: str | None
    quote: str | None = None
    key: Hashable = None  # what relations call it
    layer: str | None = None
    features: dict[str, str | None] | None = None  # where the label is one of several fields
    confidence: float | None = None
    place: str | None = None  # where that is more exact than the answer's
    quoted: bool = False  # its quote says where it lies, and its ranges are still to be found
    near: int | None = None  # where the annotator said that the quote starts
    by: str | None = None  # where a span names its own annotator
    fault: str | None = None  # why it does not count, as a sentence for the report
    attributes: Json | None = None
    meta: Json | None = None  # the fields that its reader does not know


@dataclass(slots=True)
class Relation:
    label: str | None
    head: Hashable
    tail: Hashable
    layer: str | None = None
    features: dict[str, str | None] | None = None
    attributes: Json | None = None
    meta: Json | None = None


@dataclass(slots=True, eq=False)
class Answer:
    """One submission. Without `worker`, the file's name or folder tells who made it.

    `judgment` is set by the repairs, or from the start where the source is exact.
    """

    worker: str | None = None
    marks: list[Mark] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    status: str | None = None  # one of options.STATUSES, for work that was not submitted
    gold: bool = False
    copy: bool = False  # quoted in a review, so not needed where the originals are given
    column: bool = False  # its worker is only a column of tags, which may be a level of nesting
    named_by_path: bool = False
    partial: bool = False  # more rows of the same file add to it, and do not replace it
    time: float | None = None
    seconds: float | None = None
    trust: float | None = None
    judgment: Judgment | None = None
    left_out: bool = False
    row: Json | None = None  # of an MTurk batch, from which its approval sheet is made
    unreadable: bool = False  # a model's answer that has no known shape, or that breaks off
    marked_text: str | None = None  # the annotator's own copy, in which the marks' ranges lie
    attributes: Json | None = None  # its labels of the whole text
    meta: Json | None = None  # the fields that its reader does not know
    suggested: list[Mark] = field(default_factory=list)  # the pre-annotation that it started from

    @property
    def size(self) -> int:
        return len(self.judgment.spans if self.judgment else self.marks)

    @property
    def says_something(self) -> bool:
        """Whether it has a span, or a label of the whole text."""
        return bool(self.size or (self.judgment or self).attributes)


class Answers(dict[str | None, Answer]):
    """A text's answers by worker, for formats that name the annotator on each span."""

    def __missing__(self, worker: str | None) -> Answer:
        return self.setdefault(worker, Answer(worker))


@dataclass(slots=True, eq=False)
class Record:
    """One file's entry for a text. Records are one unit only if their `item` is the same too."""

    text: str
    id: str | None = None
    answers: list[Answer] = field(default_factory=list)
    doc: str | None = None
    tokens: np.ndarray | None = None
    meta: Any = None
    item: Hashable = None
    rebuilt: bool = False  # the text was put together from tokens, so its spacing is a guess
    place: str = ""
    copied: bool = False  # the text is one annotator's copy, which may have drifted


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    detect: Callable[["File"], bool]
    # A reader that learns the fields from the file returns the whole export, if there is one.
    read: Callable[["File", "Load"], "Iterable[Record] | Export | None"]
    counting: Counting = CODE_POINTS
    lists_unread: bool = False  # an unread text looks like one with nothing to mark
    may_be_unfinished: bool = False  # the same, but only at the end of a file, and seldom
    document_files: bool = False  # a file is one text
    local_ids: bool = False  # numbered workers mean nothing outside the file
    copies_tasks: bool = False  # a file may list a text again for a second worker
    passing_ids: bool = False  # an id names one showing of a text, so only the text counts
    strict: bool = False  # the user chose the ids and offsets, so a fault in them stops the read
    fields: Fields | None = None  # None where the reader keeps or refuses all that it meets
    names: Callable[[list["Entry"], "Load"], None] | None = None  # its workers, from all its files
    survey: Callable[["File"], Survey] = survey
    honours: str = ""  # the roles of --columns that it obeys, and "tags"


@dataclass(eq=False)
class Export:
    """One file's records."""

    file: "File"
    format: Format
    records: list[Record]
    reference: bool = False  # given as the gold option

    def answers(self) -> Iterable[tuple[Record, Answer]]:
        """The answers that have not been left out."""
        return ((r, answer) for r in self.records for answer in r.answers if not answer.left_out)

    def where(self, record: Record, mark: Mark | None = None) -> str:
        return self.file.at((mark and mark.place) or record.place)


class Entry(NamedTuple):
    """An answer, with the record and the file that it is in."""

    export: Export
    record: Record
    answer: Answer

    @property
    def where(self) -> str:
        by = f", by {self.answer.worker!r}" if self.answer.worker else ""
        return self.export.where(self.record) + by

    @property
    def judgment(self) -> Judgment:
        assert self.answer.judgment, "the spans are not repaired yet"
        return self.answer.judgment


def entries(exports: Iterable[Export], *, marked: bool = False) -> list[Entry]:
    """The answers that have not been left out, or those of them that have marks or relations."""
    return [
        tuple.__new__(Entry, (export, record, answer))  # thrice as fast as Entry()
        for export in exports
        for record in export.records
        for answer in record.answers
        if not answer.left_out and (not marked or answer.marks or answer.relations)
    ]


def in_order(given: list[Entry]) -> list[Entry]:
    """By time where all have one, and else as the files list them. Submitted work comes last."""
    timed = all(each.answer.time is not None for each in given)
    return sorted(given, key=lambda each: (not each.answer.status, timed and each.answer.time))


def each_record(file: "File", parse: Callable[[Json], Record]) -> list[Record]:
    """The record that `parse` makes of each row, which knows its place in the file."""
    placed = file.each(parse)
    for place, record in placed:
        record.place = place
    return [record for _, record in placed]


def with_annotator(row: Json) -> Json:
    """A JSON row may name its annotator in its metadata, where a `user` could be the author."""
    fields = row.get("meta", row.get("metadata"))
    if not isinstance(fields, dict):
        return row
    return {key: cell for key, cell in fields.items() if plain(key) in _ANNOTATORS} | row


def with_empty_answers(records: list[Record], file: "File", load: "Load") -> list[Record]:
    """For formats that name the annotator on each span. If none is named, the file is one
    person's, who found nothing in the other texts."""
    if any(answer.worker for record in records for answer in record.answers):
        load.report.note("assumed", UNSEEN, file.name)
        return records
    return [replace(record, answers=record.answers or [Answer()]) for record in records]


def parse_marks(value: Any, layer: str | None = None, known: Collection[str] = ()) -> list[Mark]:
    """A span in any tool's usual JSON form, as a mark for each of its labels. Keys that are neither
    usual nor `known` are kept as its metadata."""
    if isinstance(value, list | tuple) and len(value) in (3, 4):
        value = dict(zip(tuple_keys(value), value, strict=True))
    if not isinstance(value, dict):
        raise wrong("each span", "[start, end, label] or an object with those keys", value)
    start = whole(first(value, *_START_KEYS), "a span's start")
    end = whole(first(value, *_END_KEYS), "a span's end")
    # Without the words beside it, an entity may be the words and not their label.
    labels = first(value, *_LABEL_KEYS, *["entity"] * ("value" in value or "word" in value))
    if labels is None:  # a taxonomy lists the path to each chosen node
        labels = [path[-1] for path in listed(value, "taxonomy") if isinstance(path, list) and path]
    quote = value.get("text") if isinstance(value.get("text"), str) else None
    by = next((name(value[k]) for k in _WORKER_KEYS if type(value.get(k)) in (str, int)), None)
    meta = None if _SPAN_KEYS.issuperset(value) else leftovers(value, {*_SPAN_KEYS, *known})
    own = meta.pop("attributes") if meta and isinstance(meta.get("attributes"), dict) else None
    extras: Json = {"by": by, "meta": meta or None, "attributes": own}
    return [
        Mark(((start, end),), name(label), quote, name(value.get("id")), layer, **extras)
        for label in (labels or [None] if isinstance(labels, list) else [labels])
    ]


def tuple_keys(items: Sequence[Any]) -> list[str]:
    """What the items of [start, end, label] and its relatives mean, by where the numbers are."""
    shape = "".join("n" if type(each) in (int, float) else "s" for each in items)
    orders = {
        "snn": "label start end",
        "nnns": "id start end label",
        "nnnn": "id start end label",
        "snns": "text start end label",
        "ssnn": "text label start end",
    }
    keys = orders.get(shape, "start end label text").split()[: len(items)]
    if shape == "snns" and len(str(items[0])) != items[2] - items[1] == len(str(items[3])):
        keys = ["label", "start", "end", "text"]
    return keys


def parse_spans(values: Any, layer: str | None = None, known: Collection[str] = ()) -> list[Mark]:
    if values is not None and not isinstance(values, list | tuple):
        raise wrong("the spans", "a list", values)
    return [mark for value in values or () for mark in parse_marks(value, layer, known)]


def holds_spans(value: object) -> bool:
    """Whether this is a list of span objects."""
    return isinstance(value, list) and any(
        isinstance(each, dict) and first(each, *_START_KEYS) is not None for each in value
    )


def text_of(record: Json, *keys: str) -> str:
    text = first(record, *keys)
    if not isinstance(text, str):
        raise InputError(
            f'there is no text under "{keys[0]}". Name its field: --columns text=NAME.'
        )
    return text


def status_of(word: object) -> str | None:
    """The kind of work that was not submitted, from any tool's word for it."""
    return _STATUSES.get("".join(filter(str.isalpha, str(word).lower())))


_STATUSES = {
    word: status
    for status, words in {
        "draft": "draft",
        "skipped": "skipped skip ignore ignored cancelled canceled discarded returned",
        "rejected": "rejected reject",
        "unfinished": "unfinished new inprogress pending incomplete expired abandoned",
    }.items()
    for word in words.split()
}
