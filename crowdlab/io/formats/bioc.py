"""BioC, as XML or JSON: documents of passages, whose offsets count from the document's start."""

from typing import Any
from xml.etree.ElementTree import Element

from crowdlab.core.errors import located
from crowdlab.io import limits
from crowdlab.io.files.file import File
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Format, Mark, Record, Relation, with_empty_answers
from crowdlab.io.values import Json, expect, first, inner, metadata, name, objects, whole

_LISTS = ("document", "passage", "sentence", "annotation", "location", "relation", "node")


def detect(file: File) -> bool:
    if file.is_json:
        rows = (each for row in file.sample for each in _documents(row)[:1])
        return any(isinstance(each, dict) and _is_document(each) for each in rows)
    return file.xml is not None and file.xml.find("document/passage/offset") is not None


def _documents(row: Json) -> list[Any]:
    return row["documents"] if isinstance(row.get("documents"), list) else [row]


def _is_document(row: Json) -> bool:
    passages = row["passages"] if isinstance(row.get("passages"), list) else []
    return any(isinstance(each, dict) and "offset" in each for each in passages)


def read(file: File, load: Load) -> list[Record]:
    rows = [row for _, row in file.each(dict)] if file.xml is None else [_as_json(file.xml)]
    documents = (each for row in rows for each in _documents(row))
    records = []
    for number, document in enumerate(documents, 1):
        with located(f"document {number}"):
            record = _record(expect(document, dict, "each document"))
        record.place = f"document {record.id or number}"
        records.append(record)
    return with_empty_answers(records, file, load)


def _as_json(element: Element) -> Json:
    """An element in BioC's own JSON form."""
    fields: Json = {**element.attrib, "infons": {}}
    for child in element:
        if child.tag in _LISTS:
            fields.setdefault(f"{child.tag}s", []).append(_as_json(child))
        elif child.tag == "infon":
            fields["infons"][child.get("key", "")] = child.text
        elif child.tag in ("id", "offset", "text"):
            fields[child.tag] = child.text
    return fields


def _record(document: Json) -> Record:
    text, answers = "", dict[str | None, Answer]()
    parts = [
        part
        for passage in objects(document, "passages")
        for part in (passage, *objects(passage, "sentences"))
    ]
    for part in parts:
        start = offset = whole(part.get("offset"), "a passage's offset")
        if part.get("text"):
            limits.check_length(offset)
            # Some tools start each passage at 0, and then its spans move with it.
            start = offset if offset >= len(text) else len(text) + 1
            gap = "\n" * bool(text) + " " * start
            text += gap[: start - len(text)] + expect(part["text"], str, "a passage's text")
        _add_marks(part, start - offset, answers)
    _add_marks(document, 0, answers)
    owners = {mark.key: answer for answer in answers.values() for mark in answer.marks}
    for relation in (each for part in (document, *parts) for each in objects(part, "relations")):
        head, *tails = [name(node.get("refid")) for node in objects(relation, "nodes")] or [None]
        label = name(first(inner(relation, "infons"), "type", "relation"))
        if answer := answers.get(_annotator(relation)) or owners.get(head):
            answer.relations += [Relation(label, head, tail) for tail in tails or [None]]
    meta = metadata(inner(document, "infons"))
    return Record(text, name(document.get("id")), [*answers.values()], meta=meta)


def _add_marks(part: Json, shift: int, answers: dict[str | None, Answer]) -> None:
    for annotation in objects(part, "annotations"):
        ranges = []
        for place in objects(annotation, "locations") or [{}]:
            start = whole(place.get("offset"), "an annotation's offset") + shift
            ranges.append((start, start + whole(place.get("length"), "an annotation's length")))
        infons, worker = inner(annotation, "infons"), _annotator(annotation)
        label = name(first(infons, "type", "label", "class", "category"))
        mark = Mark(tuple(ranges), label, name(annotation.get("text")), name(annotation.get("id")))
        answers.setdefault(worker, Answer(worker)).marks.append(mark)


def _annotator(annotation: Json) -> str | None:
    return name(first(inner(annotation, "infons"), "annotator", "worker", "user", "curator"))


FORMAT = Format("bioc", detect, read, local_ids=True)
