"""doccano: a file a member, with or without relations, and the single file of old versions."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from crowdlab.core.records import Judgment, Unit
from crowdlab.core.text import Utf16
from crowdlab.io import values
from crowdlab.io.counting import UTF16
from crowdlab.io.fields import Fields, under
from crowdlab.io.files.columns import Columns
from crowdlab.io.files.file import File
from crowdlab.io.formats.output import Output, Writer, has_overlaps
from crowdlab.io.lines import dump
from crowdlab.io.load import Load
from crowdlab.io.records import (
    UNSEEN,
    Answer,
    Answers,
    Format,
    Record,
    Relation,
    each_record,
    parse_marks,
    parse_spans,
    text_of,
    with_annotator,
)
from crowdlab.io.values import Json, at, first, name, objects

_SPAN_KEYS = ("entities", "label", "labels")
_NOBODY = "unknown"  # versions 1.4 to 1.6 file the unlabelled texts under this name
_STAMPS = ("document", "example", "prob", "manual", "created_at", "updated_at")
FIELDS = Fields(
    used="id doc_id text data cats label labels entities annotations"
    + under("relations", "id from_id to_id type"),
    kept="meta metadata",
    ignored={"bookkeeping": "annotation_approver comment_count"},
)


def detect(file: File) -> bool:
    """doccano spreads the user's metadata over the line, so only its spans' shape is a sign."""
    rows = [row for row in file.objects if isinstance(first(row, "text", "data"), str)]
    if not (file.is_json and rows) or file.keys.named(
        "spans", "tokens", "words", "_input_hash", "annotation_id"
    ):
        return False
    if file.keys.named("worker", "annotator") and not file.keys.named("Comments"):
        return False
    keys = ["annotations"] if "annotations" in file.keys.names else _SPAN_KEYS
    lists = [row[key] for row in rows for key in keys if isinstance(row.get(key), list)]
    spans = [own[0] for own in lists if own and not isinstance(own[0], str)]
    if not spans:
        return "annotation_approver" in rows[0] if keys != _SPAN_KEYS else [] in lists
    return any(_is_span(each) and (keys == _SPAN_KEYS or isinstance(each, dict)) for each in spans)


def _is_span(value: object) -> bool:
    if isinstance(value, list):
        return len(value) in (3, 4) and sum(type(each) is int for each in value) > 1
    return isinstance(value, dict) and "start_offset" in value


def read(file: File, load: Load) -> list[Record]:
    if file.stem == _NOBODY:
        load.report.note("left out", "doccano's `unknown` is no annotator.", file.name)
    if "annotations" in file.columns.names:
        load.report.note("assumed", UNSEEN, file.name)
    key = load.options.columns.get("worker") or _worker_key(file)
    records = each_record(file, lambda row: _record(with_annotator(row), key, load))
    given = [each.id for each in records if each.id]
    if (
        key and "id" not in load.options.columns and len(set(given)) == len(given)
    ):  # any ids count answers
        ids: dict[str, str] = {}
        records = [
            replace(each, id=ids.setdefault(each.text, each.id or str(len(ids) + 1)))
            for each in records
        ]
    return [replace(each, answers=[]) for each in records] if file.stem == _NOBODY else records


def _worker_key(file: File) -> str | None:
    """The key that names the annotator. doccano spreads the user's metadata over the line, so a
    `username` may be a tweet's author: it counts if texts recur under several, or beside the
    `doc_id` of early versions."""
    key = Columns(key for row in file.sample for key in with_annotator(row)).get("worker")
    if key is None or "annotations" in file.columns.names:
        return None
    rows = file.each(
        lambda row: (str(first(row, "text", "data")), str(with_annotator(row).get(key)))
    )
    people = Counter(text for text, _ in {pair for _, pair in rows})
    recurs = sum(count > 1 for count in people.values()) * 10 >= len(people)
    is_early = key == "username" and {"doc_id", "entities"} <= set(file.columns.names)
    return key if recurs or is_early else None


def _record(row: Json, worker: str | None, load: Load) -> Record:
    keys = [key for key in [load.options.columns.get("text")] if key] or ["text", "data"]
    own = ("id", "comment_count", "Comments", "cats", worker, *keys, *_SPAN_KEYS)
    meta = values.metadata({key: row[key] for key in row if key not in own})
    is_legacy = "annotations" in row
    answers = _legacy(row, load) if is_legacy else [_answer(row, name(at(row, worker or "")))]
    unit_id = load.cell(row, "id", "id", *["doc_id"] * bool(worker))
    return Record(text_of(row, *keys), name(unit_id), answers, meta=meta)


def _answer(row: Json, worker: str | None) -> Answer:
    """A project may also classify its texts, and then one of the lists holds only names."""
    answer = Answer(worker)
    given = {key: row[key] for key in (*_SPAN_KEYS, "cats") if row.get(key)}
    for key, cell in given.items():
        if isinstance(cell[0] if isinstance(cell, list) else cell, str | int):
            answer.attributes = {**(answer.attributes or {}), key: values.chosen(cell)}
        else:
            answer.marks += parse_spans(cell, known=_STAMPS)
    answer.relations = [
        Relation(name(each.get("type")), name(each.get("from_id")), name(each.get("to_id")))
        for each in objects(row, "relations")
    ]
    return answer


def _legacy(row: Json, load: Load) -> list[Answer]:
    answers = Answers()
    for entry in objects(row, "annotations"):
        fields = row | entry if "worker" in load.options.columns else entry
        usual = ("username", "user", "user_id", "annotator")
        user = load.cell(fields | {"annotations": entry}, "worker", *usual)
        answers[name(user)].marks += parse_marks(entry, known=_STAMPS)
    return list(answers.values())


def write(output: Output, path: Path) -> None:
    linked = any(answer.links for _, answer in output.answers())
    if linked:
        output.advice.add(
            "To import the links, turn on “Use relation labeling” in doccano's project."
        )
    if any(has_overlaps(answer.spans) for _, answer in output.answers()):
        output.advice.add(
            "Some spans overlap. doccano drops them unless its project allows overlapping spans."
        )
    with path.open("w", encoding="ascii", newline="") as out:  # doccano guesses at other encodings
        for unit, answer in output.answers():
            line = _line(output, unit, answer, linked)
            line |= {"cats": output.categories(answer)} if output.text_labels else {}
            line |= {"meta": meta} if (meta := output.metadata(unit, ())) else {}
            out.write(json.dumps(json.loads(dump(line)), separators=(",", ":")) + "\n")


def _line(output: Output, unit: Unit, answer: Judgment, linked: bool) -> Json:
    spans, links = output.contiguous(answer)
    units = Utf16(unit.text).to_units
    triples = [(units(span.start), units(span.end), span.label) for span in spans]
    if not linked:
        return {"id": unit.id, "text": unit.text, "label": triples}
    return {
        "id": unit.id,
        "text": unit.text,
        "entities": [
            {"id": number, "label": label, "start_offset": start, "end_offset": end}
            for number, (start, end, label) in enumerate(triples)
        ],
        "relations": [
            {"id": number, "from_id": link.head, "to_id": link.tail, "type": link.label}
            for number, link in enumerate(links)
        ],
    }


FORMAT = Format(
    "doccano",
    detect,
    read,
    UTF16,
    lists_unread=True,
    local_ids=True,
    fields=FIELDS,
    honours="text id worker",
)
WRITERS = [Writer("doccano", write, ".jsonl", several=False, attributes="text")]
