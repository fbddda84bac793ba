"""Marks to clean spans, and answers to judgments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from unicodedata import normalize

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Judgment, Link, Range, Span
from crowdlab.core.report import Kind, excerpt
from crowdlab.core.text import trim
from crowdlab.io import limits
from crowdlab.io.assemble.offsets import to_code_points
from crowdlab.io.counting import fits, in_range
from crowdlab.io.files.columns import plain
from crowdlab.io.load import Load
from crowdlab.io.records import ANY_LABEL, Answer, Entry, Export, Mark, Record, entries
from crowdlab.io.tokens import PLAIN, is_plain

ANY_LINK = "related"
"""The label of a relation that has none."""
_NOWHERE = ((-1, -1),)
_WITHDRAWN = ("deleted", "removed", "rejected")
_FEW = 20  # spans, which --skip-invalid always leaves out
_Distinct = tuple[Span, str]  # two marks on the same words may differ in their attributes
_TOLERATED = 0.01
"""The share of spans outside their text that is a tool's slip, and not a misread file."""


def drop_placeholders(exports: Sequence[Export], load: Load) -> None:
    """Some tools write "marked nothing" as a span from -1 to -1."""
    for each in entries(exports, marked=True):
        real = [mark for mark in each.answer.marks if mark.ranges != _NOWHERE or mark.quoted]
        if len(real) < len(each.answer.marks):
            each.answer.marks = real
            load.report.note(
                "assumed", "Offsets of -1 and -1 mean that nothing was marked.", each.where
            )


def agree_on_tags(exports: Sequence[Export], load: Load) -> None:
    """A file of tags without B- or I- that has no O is read as the files that have one are, and a
    CoNLL-U file that has no entities, among those that do, is not read for its parts of speech."""
    tagged = entries(each for each in exports if each.format.name in ("conll", "huggingface"))
    dense = [each for each in tagged if is_plain(each.record.meta)]
    if not load.report.count("neighbours with one tag"):
        dense = [each for each in dense if any(mark.layer for mark in each.answer.marks)]
    if load.options.tags or not dense or all(is_plain(each.record.meta) for each in tagged):
        return
    load.report.forget("as parts of speech are")
    for _, record, answer in dense:
        record.meta = {k: v for k, v in (record.meta or {}).items() if k not in PLAIN} or None
        marks = [mark for mark in answer.marks if not mark.layer]
        runs = [[*run] for label, run in groupby(marks, lambda m: m.label) if label != "O"]
        answer.marks = [Mark(((r[0].ranges[0][0], r[-1].ranges[0][1]),), r[0].label) for r in runs]


def repair(export: Export, load: Load) -> None:
    """Give each answer its judgment. An exact source's judgments change only by renaming."""
    for record in export.records:
        with located(export.where(record)):
            limits.check_length(len(record.text))
    to_code_points(export, load)
    _check_ranges(export, load)
    for record, answer in export.answers():
        if answer.judgment is None:
            answer.judgment = _Repair(export, record, load).judgment(answer)
        if load.options.label_names:
            answer.judgment = _renamed(answer.judgment, load)


def suggested_spans(entry: Entry, load: Load) -> tuple[Span, ...]:
    """A pre-annotation's spans, as those of an annotator who accepted it would be read."""
    text, spans = entry.record.text, []
    for mark in entry.answer.suggested:
        ways = mark.ranges, entry.export.format.counting.convert(text, mark.ranges)
        ranges = ways[0] if mark.quote and fits(text, ways[0], mark.quote) else ways[1]
        label = mark.label or ANY_LABEL
        spans.append(Span(*trim(text, *ranges[0]), load.options.label_names.get(label, label)))
    return tuple(spans)


def _check_ranges(export: Export, load: Load) -> None:
    marks = [(record, mark) for record, answer in export.answers() for mark in answer.marks]
    invalid = [(r, mark) for r, mark in marks if not (mark.fault or in_range(r.text, mark.ranges))]
    allowed = 0 if export.format.strict else _TOLERATED * len(marks)
    if load.options.skip_invalid:  # where most do not fit, they are another text's
        allowed = max(len(marks) / 2, _FEW)
    if len(invalid) > allowed:
        record, mark = invalid[0]
        others = f", nor do {len(invalid) - 1:,} more" if len(invalid) > 1 else ""
        raise InputError(
            f"{export.where(record, mark)}: the span {mark.ranges[0][0]}-{mark.ranges[-1][1]} does "
            f"not fit a text of {len(record.text):,} characters{others}. Correct the offsets, say "
            "how they are counted (--offsets) or which field is the text (--columns text=NAME), or "
            "leave such spans out if they are a minority (--skip-invalid)."
        )


def _renamed(judgment: Judgment, load: Load) -> Judgment:
    names = load.options.label_names
    spans = tuple(replace(s, label=names.get(s.label, s.label)) for s in judgment.spans)
    links = tuple(replace(each, label=names.get(each.label, each.label)) for each in judgment.links)
    return replace(judgment, spans=spans, links=links)


@dataclass
class _Repair:
    export: Export
    record: Record
    load: Load

    def judgment(self, answer: Answer) -> Judgment:
        spans: dict[_Distinct, None] = {}
        by_key: dict[object, _Distinct] = {}
        for mark in answer.marks:
            if span := self._span(mark):
                own = span, repr(sorted(span.attributes.items())) if span.attributes else ""
                if own in spans:
                    self._note("repaired", "Duplicate spans were merged.", mark, lost=1)
                spans[own] = None
                by_key.setdefault(mark.key, own)
        by_key.pop(None, None)
        index = {own: number for number, own in enumerate(sorted(spans, key=itemgetter(0)))}
        ordered = [span for span, _ in index]
        self._note_overlaps(ordered)
        links = self._links(answer, {key: index[own] for key, own in by_key.items()})
        judgment = Judgment(
            answer.worker or "",
            tuple(ordered),
            links,
            answer.trust,
            answer.seconds,
            meta=answer.meta,
            attributes=answer.attributes or None,
        )
        with located(self.export.where(self.record)):
            judgment.check(len(self.record.text))
        return judgment

    def _span(self, mark: Mark) -> Span | None:
        text, keep = self.record.text, self.load.options.keep
        edges = mark.ranges if "whitespace" in keep else [trim(text, *each) for each in mark.ranges]
        ranges = _united([(start, end) for start, end in edges if start < end])
        if mark.fault:
            fault = mark.fault
        elif mark.meta and "rejected" not in keep and _is_withdrawn(mark.meta):
            fault = "Spans flagged as deleted, removed or rejected do not count (--keep rejected)."
        elif not in_range(text, mark.ranges):
            fault = "Some spans do not fit their text."
        elif mark.label is None and "unlabelled" not in keep:
            fault = "Unlabelled spans do not count (--keep unlabelled)."
        elif not ranges:
            fault = "Some spans cover nothing but white space."
        else:
            self._compare_quote(mark)
            if ranges != _united(list(mark.ranges)):
                self._note(
                    "repaired",
                    "Some spans had white space trimmed from their edges (--keep whitespace).",
                    mark,
                )
            fragments = tuple(ranges) if len(ranges) > 1 else ()
            label = normalize("NFC", mark.label or ANY_LABEL)
            confidence = mark.confidence
            if confidence is not None and confidence < 0:
                self._note("left out", "A negative confidence is no probability.", mark)
                confidence = None
            start, end, attributes = ranges[0][0], ranges[-1][1], mark.attributes or None
            return Span(start, end, label, fragments, confidence, mark.meta, attributes)
        self._note("left out", fault, mark, lost=1)
        return None

    def _compare_quote(self, mark: Mark) -> None:
        """The offsets win: tools store the text that was dragged over, then snap the offsets."""
        text = self.record.text
        if not mark.quote or mark.quote == text[slice(*mark.ranges[0])]:
            return
        stored = f", stored as {excerpt(mark.quote)}"
        if not fits(text, mark.ranges, mark.quote):
            self._note(
                "check",
                "A span's stored text differs from what its offsets cover. The offsets were kept.",
                mark,
                stored,
            )
        elif len(mark.ranges) == 1 and "\n" not in text[slice(*mark.ranges[0])]:
            self._note("check", "A span's stored text differs in white space alone.", mark, stored)

    def _links(self, answer: Answer, by_key: dict[object, int]) -> tuple[Link, ...]:
        links: dict[Link, None] = {}
        for each in answer.relations:
            if each.head not in by_key or each.tail not in by_key:
                self._note("left out", "Links to a span that is missing were not read.")
                continue
            head, tail = by_key[each.head], by_key[each.tail]
            link = Link(each.label or ANY_LINK, head, tail, None, each.meta, each.attributes)
            if each.label is None:
                self._note("repaired", f"Unlabelled links got the label {ANY_LINK!r}.")
            if link in links:
                self._note("repaired", "Duplicate links were merged.")
            links[link] = None
        return tuple(links)

    def _note_overlaps(self, ordered: list[Span]) -> None:
        furthest = None
        for span in ordered:
            if furthest and span.start < furthest.end and span.overlaps(furthest):
                what = "Some spans overlap another of the same answer. Both were kept."
                self._note("check", what, Mark(span.ranges, span.label))
            if not furthest or span.end > furthest.end:
                furthest = span

    def _note(
        self, kind: Kind, what: str, mark: Mark | None = None, more: str = "", lost: int = 0
    ) -> None:
        example = self.export.where(self.record, mark)
        if mark:
            start, end = mark.ranges[0][0], mark.ranges[-1][1]
            words = self.record.text[max(start, 0) : end] or mark.quote or ""
            example += f": {start}-{end} is {excerpt(words)}{more}"
        self.load.report.note(kind, what, example, spans=lost)


def _is_withdrawn(fields: Mapping[str, object]) -> bool:
    flags = (value for key, value in fields.items() if plain(key).removeprefix("is") in _WITHDRAWN)
    return any(plain(flag) in ("true", "yes", "1") for flag in flags)


def _united(ranges: list[Range]) -> list[Range]:
    """Fragments in order, with those that touch or overlap made one."""
    united: list[Range] = []
    for start, end in sorted(ranges):
        if united and start <= united[-1][1]:
            united[-1] = (united[-1][0], max(end, united[-1][1]))
        else:
            united.append((start, end))
    return united
