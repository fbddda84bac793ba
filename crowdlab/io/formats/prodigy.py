"""Prodigy's JSON Lines: manual, binary, relation and review tasks."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Link, Span, Unit
from crowdlab.io import values
from crowdlab.io.fields import Fields, under
from crowdlab.io.files.columns import Columns
from crowdlab.io.files.file import File
from crowdlab.io.formats.output import Output, Writer, has_overlaps, write_lines
from crowdlab.io.load import Load
from crowdlab.io.records import (
    Answer,
    Format,
    Mark,
    Record,
    Relation,
    parse_marks,
    status_of,
    text_of,
)
from crowdlab.io.tokens import spaced_tokens, usable_tokens
from crowdlab.io.values import Json, first, listed, name, objects, whole

_SIGNS = ("_input_hash", "_task_hash", "_view_id", "_annotator_id", "_session_id")
_SITTING = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")
_BINARY_VIEWS = ("ner", "spans", "pos")
_DECISIONS = ("accept", "reject", "ignore")
_REJECTED = "Spans that their annotator rejected or ignored do not count."
_SPAN_KEYS = ("token_start", "token_end", "answer", "score", "source", "input_hash", "pattern")
_ANSWER = "text spans answer accept attributes tokens.start tokens.end "
_ANSWER += "_annotator_id _session_id _timestamp "
_ANSWER += under("relations", "head child head_span child_span label attributes")
_EXTRAS = "_* tokens.text tokens.id tokens.ws tokens.disabled relations.color options config html"
FIELDS = Fields(
    used=f"id _input_hash _view_id _is_binary versions.sessions {_ANSWER}"
    + under("versions", _ANSWER),
    kept="meta",
    ignored={
        "bookkeeping": f"sessions view_id {_EXTRAS}"
        + under("versions", f"default view_id id meta {_EXTRAS}")
    },
)


def detect(file: File) -> bool:
    return file.is_json and any(
        any(sign in row for sign in _SIGNS)
        or ("annotations" not in row and "text" in row and row.get("answer") in _DECISIONS)
        or ("ents" not in row and _has_own_tokens(row))
        for row in file.sample
    )


def _has_own_tokens(row: Json) -> bool:
    match row:
        case {"text": str(), "tokens": [{"text": _, "start": _, "end": _, "id": _}, *_]}:
            return "spans" in row
    return False


def read(file: File, load: Load) -> Iterator[Record]:
    suggested: dict[tuple[str, str | None], Answer] = {}
    records = []
    for place, (record, binary) in file.each(lambda row: (_record(row, load), _is_binary(row))):
        record.place = place
        answer = record.answers[0]
        if binary and answer.status != "skipped":
            what = (
                "Yes-or-no decisions on suggested spans were joined into one answer for each text."
            )
            load.report.note("check", what, file.at(place))
            marks = [replace(m, fault=_REJECTED) if answer.status else m for m in answer.marks]
            answer.marks, answer.status = [], None
            joined = suggested.setdefault((record.text, answer.worker), answer)
            joined.marks += marks
            if joined is not answer:
                continue
        records.append(record)
    if load.options.workers_from is None:
        _forget_sittings(records, file, load)
    return iter(records)


def _forget_sittings(records: list[Record], file: File, load: Load) -> None:
    """Without named sessions, Prodigy names each sitting after its time."""
    answers = ((record.text, answer) for record in records for answer in record.answers)
    timed = [(text, a) for text, a in answers if _SITTING.search(a.worker or "") and not a.copy]
    sittings = Counter(text for text, _ in {(text, a.worker) for text, a in timed if not a.gold})
    if sum(count > 1 for count in sittings.values()) > max(1, len(sittings) / 2):
        raise InputError(
            "the sessions are named by time, and most texts were done in several. If each session "
            "is a person, use --workers-from ids; if the file is one person, --workers-from file."
        )
    for session in dict.fromkeys(answer.worker for _, answer in timed):
        what = "Sessions named by time were taken as one person's (--workers-from ids)."
        load.report.note("assumed", what, f"{file.name}: {session}")
    for _, answer in timed:
        answer.worker = None


def _is_binary(row: Json) -> bool:
    return row.get("_is_binary") is True or row.get("_view_id") in _BINARY_VIEWS


def _record(row: Json, load: Load) -> Record:
    fields = values.inner(row, "meta") | row
    columns = Columns(
        fields, {role: key.removeprefix("meta.") for role, key in load.options.columns.items()}
    )
    text = text_of(fields, *columns.chosen("text"), "text")
    answers = [_answer(row)]
    for key in columns.chosen("worker"):
        answers[0].worker = name(fields[key])
    if row.get("_view_id") == "review" or "versions" in row:
        answers[0].gold = True
        answers += [
            replace(_answer(version), worker=name(session), copy=True)
            for version in objects(row, "versions")
            for session in listed(version, "sessions") or [version.get("_session_id")]
        ]
    tokens = [_range(token) for token in objects(row, "tokens")]
    own = (
        "id",
        "text",
        "answer",
        "accept",
        "attributes",
        *(key for key in fields if key[:1] == "_"),
    )
    return Record(
        text,
        "/".join(name(fields[key]) or "" for key in columns.chosen("id"))
        or name(first(fields, "id", "_input_hash")),
        answers,
        next((name(fields[key]) for key in columns.chosen("doc")), None),
        usable_tokens(text, tokens) if tokens else None,
        values.metadata({key: row[key] for key in row if key not in own}, without=["id"]),
    )


def _range(entry: Json) -> tuple[int, int]:
    return whole(entry.get("start"), '"start"'), whole(entry.get("end"), '"end"')


def _answer(row: Json) -> Answer:
    marks = []
    for span in listed(row, "spans"):
        for mark in parse_marks(span, known=_SPAN_KEYS):
            mark.key = (*mark.ranges[0], mark.label)
            if isinstance(span, dict) and span.get("answer") in _DECISIONS[1:]:
                mark.fault = _REJECTED
            marks.append(mark)
    relations = [
        Relation(
            name(each.get("label")),
            _end(each, "head", row, marks),
            _end(each, "child", row, marks),
            attributes=values.inner(each, "attributes") or None,
        )
        for each in objects(row, "relations")
    ]
    return Answer(
        name(first(row, "_annotator_id", "_session_id")),
        marks,
        relations,
        status_of(row.get("answer")),
        time=values.moment(row.get("_timestamp")),
        attributes=values.inner(row, "attributes")
        or ({"accept": values.chosen(row["accept"])} if row.get("accept") else None),
    )


def _end(relation: Json, side: str, row: Json, marks: list[Mark]) -> Hashable:
    """The key of the span at one end of a relation, which may be given only as a token."""
    entry = values.inner(relation, f"{side}_span")
    if not entry:
        tokens, index = listed(row, "tokens"), whole(relation.get(side), f'"{side}"')
        if not 0 <= index < len(tokens):
            return None
        entry = values.expect(tokens[index], dict, "each token")
    start, end = _range(entry)
    exact = (start, end, name(entry.get("label")))
    around = [mark.key for mark in marks if mark.ranges[0][0] <= start < end <= mark.ranges[0][1]]
    return exact if exact in around else next(iter(around), None)


def write(output: Output, path: Path) -> None:
    pairs = [(unit, answer) for unit, answers in output.units for answer in answers or [None]]
    write_lines((_task(output, unit, answer) for unit, answer in pairs), path)


def _task(output: Output, unit: Unit, answer: Judgment | None) -> Json:
    task = {"text": unit.text, "meta": {"id": unit.id} | output.metadata(unit, ["id"])}
    if answer is None:
        return task | {"answer": "ignore"}
    spans, links = output.contiguous(answer)
    if has_overlaps(spans):
        task["_view_id"] = "spans_manual"
        output.advice.add("Some spans overlap, which ner.manual forbids. Use spans.manual.")
    tokens = spaced_tokens(unit, answer)
    opening, closing = ({token[side]: n for n, token in enumerate(tokens)} for side in (0, 1))

    def entry(span: Span) -> Json:
        edges = {"token_start": opening[span.start], "token_end": closing[span.end]}
        return {"start": span.start, "end": span.end, **edges, "label": span.label}

    relations = [
        {
            "head": closing[spans[link.head].end],
            "child": closing[spans[link.tail].end],
            "head_span": entry(spans[link.head]),
            "child_span": entry(spans[link.tail]),
            "label": link.label,
        }
        | _attributes(link)
        for link in links
    ]
    return task | {
        "tokens": [
            {"text": unit.text[start:end], "start": start, "end": end, "id": number, "ws": space}
            for number, (start, end, space) in enumerate(tokens)
        ],
        "spans": [
            {**(span.meta or {}), **entry(span)}
            | {"text": span.covered(unit.text)}
            | _attributes(span)
            | ({} if span.confidence is None else {"score": span.confidence})
            for span in spans
        ],
        **({"relations": relations} if relations else {}),
        **({} if output.merged else {"_annotator_id": answer.worker}),
        **({"accept": output.categories(answer)} if output.text_labels else {}),
        **({} if output.text_labels == ["accept"] else _attributes(answer)),
        "answer": "accept",
    }


def _attributes(of: Span | Link | Judgment) -> Json:
    """Prodigy keeps keys that it does not know."""
    return {"attributes": of.attributes} if of.attributes else {}


FORMAT = Format(
    "prodigy", detect, read, copies_tasks=True, fields=FIELDS, honours="text id doc worker"
)
WRITERS = [Writer("prodigy", write, ".jsonl", attributes="span link text")]
