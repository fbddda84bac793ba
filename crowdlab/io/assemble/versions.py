"""One text under two versions of a guideline is one text, answered by MODEL@VERSION for each.

A field `prompt` may hold a version, or a question that makes another unit. It is a version if its
values recur over the texts, and the answers under them mark much the same words.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from crowdlab.core.records import BROKEN, GUIDELINE
from crowdlab.core.report import excerpt
from crowdlab.io.assemble.context import question_of
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.files.columns import VERSIONS, plain
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Entry, Export, Record, entries

_SAME_WORDS = 1 / 3
_READABLE = re.compile(r"(?![0-9a-f]{8}$)[\w.-]{1,24}")  # a name, and no hash


def version_field(exports: Sequence[Export], load: Load) -> str | None:
    """The field that tells several versions apart, if there is one."""
    parts = (a.judgment or a for export in exports for _, a in export.answers())
    records = (record for export in exports for record in export.records)
    keys = {key for each in chain(parts, records) if each.meta for key in each.meta}
    asked = [load.options.context, *load.options.columns.get("item", "").split("+")]
    fields = {plain(key): key for key in sorted(keys) if plain(key) not in map(plain, asked)}
    present = (fields[name] for name in VERSIONS if name in fields)
    return next((each for each in present if _are_versions(_given(exports, each), each)), None)


def split_versions(exports: Sequence[Export], field: str, load: Load) -> None:
    given = _given(exports, field)
    _join_records(given, field)
    attempts = {(e.answer.worker, fingerprint(e.record.text), version) for e, version in given}
    counts = Counter((worker, text) for worker, text, _ in attempts)
    again = {worker for (worker, _), count in counts.items() if count > 1}
    _rename([pair for pair in given if pair[0].answer.worker in again], field, load)


def _given(exports: Sequence[Export], field: str) -> list[tuple[Entry, str]]:
    """The votes that name a version, each with it."""
    votes = (each for each in entries(exports) if not (each.export.reference or each.answer.gold))
    return [(each, version) for each in votes if (version := _version(each, field))]


def _metas(entry: Entry) -> list[Mapping[str, Any]]:
    return [
        meta for meta in ((entry.answer.judgment or entry.answer).meta, entry.record.meta) if meta
    ]


def _version(entry: Entry, field: str) -> str:
    """A whole prompt has the text in it, which is no part of the guideline."""
    value = next((meta[field] for meta in _metas(entry) if meta.get(field) is not None), "")
    return " ".join(str(value).replace(entry.record.text, "").split())


def _are_versions(given: list[tuple[Entry, str]], field: str) -> bool:
    versions = {version for _, version in given}
    if len(versions) < 2:
        return False
    if plain(field).startswith(GUIDELINE):  # a person's later answer replaces the earlier
        return any(e.answer.judgment or any(m.quoted for m in e.answer.marks) for e, _ in given)
    words: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (_, record, answer), version in given:
        spans = answer.judgment.spans if answer.judgment else answer.marks
        quotes = [mark.quote or "" for mark in answer.marks if mark.quoted]
        quotes = quotes or [record.text[start:end] for span in spans for start, end in span.ranges]
        words[fingerprint(record.text)][version].update(" ".join(quotes).casefold().split())
    pairs = [pair for own in words.values() for pair in pairwise(own.values())]
    shared, marked = sum(2 * len(a & b) for a, b in pairs), sum(len(a) + len(b) for a, b in pairs)
    recur = 2 * len(versions) <= sum(map(len, words.values()))
    return plain(field).endswith("version") or (recur and shared > _SAME_WORDS * marked)


def _join_records(given: list[tuple[Entry, str]], field: str) -> None:
    """Move the field from each text to its answers, and keep one record of a text in each file."""
    owned = {each.record: (each.export, version) for each, version in given}
    first: dict[object, Record] = {}
    copies, moved = Counter[object](), set()
    for record, (export, version) in owned.items():
        if field not in (record.meta or ()):
            continue
        for answer in record.answers:
            _describe(answer, {field: record.meta[field]})
        record.meta = {key: value for key, value in record.meta.items() if key != field} or None
        # Quotes hold in a copy that is spaced differently, and offsets do not.
        has_offsets = any(a.judgment or not all(m.quoted for m in a.marks) for a in record.answers)
        text = record.text if has_offsets else fingerprint(record.text)
        same = export, record.id, record.doc, text, record.item, question_of(record)
        copies[same, version] += 1
        if (kept := first.setdefault((same, copies[same, version]), record)) is not record:
            kept.answers += record.answers
            moved.add(record)
    for export in {export for export, _ in owned.values()}:
        export.records = [record for record in export.records if record not in moved]


def _rename(given: list[tuple[Entry, str]], field: str, load: Load) -> None:
    names = _names(given)
    renamed: dict[Export, dict[str | None, str]] = defaultdict(dict)
    for each, version in given:
        worker = f"{each.answer.worker}@{names[version]}"
        renamed[each.export][each.answer.worker] = each.answer.worker = worker
        _describe(each.answer, {GUIDELINE: names[version]})
    for export, workers in renamed.items():
        for record in (each for each in export.records if BROKEN in (each.meta or ())):
            record.meta = {**record.meta, BROKEN: [workers.get(w, w) for w in record.meta[BROKEN]]}
    if names:
        undo = f" (--context {field})" * (field != GUIDELINE)
        what = f"Each version of the guideline gives a worker NAME@VERSION{undo}."
        listed = ", ".join(f"{name} is {excerpt(version)}" for version, name in names.items())
        load.report.note("assumed", what, listed)


def _names(given: list[tuple[Entry, str]]) -> dict[str, str]:
    """A version's own name, or else its file's, or else its number in the order of reading."""
    versions = list(dict.fromkeys(version for _, version in given))
    files = dict.fromkeys((version, each.export.file.stem) for each, version in given)
    if all(map(_READABLE.fullmatch, versions)):
        return dict(zip(versions, versions, strict=True))
    if len(files) == len(versions) == len({stem for _, stem in files}):
        return dict(files.keys())
    return {version: str(number) for number, version in enumerate(versions, 1)}


def _describe(answer: Answer, fields: Mapping[str, Any]) -> None:
    """Give the answer those of the fields that it lacks."""
    if answer.judgment:
        answer.judgment = replace(answer.judgment, meta={**fields, **(answer.judgment.meta or {})})
    else:
        answer.meta = {**fields, **(answer.meta or {})}
