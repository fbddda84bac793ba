"""crowdlab JSON Lines: annotated units, or one answer a line as in a consensus."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.records import GOLD, Unit
from crowdlab.io import lines
from crowdlab.io.fields import unpacked
from crowdlab.io.files.file import File
from crowdlab.io.formats.model_answers import find_quotes
from crowdlab.io.formats.output import Output, Writer
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Export, Format, Record, holds_spans
from crowdlab.io.values import Json, nested

_ANSWER_KEYS = ("spans", "links")
_NEEDED = {"start", "end", "label"}
_SPAN_KEYS = lines.SPAN_KEYS | {"attributes", lines.CONFIDENCES}


def is_certain(file: File) -> bool:
    """Unknown keys are allowed in this format, so they must not pass for another's signs."""
    rows = file.sample if file.is_json or "annotations" in file.keys.names else []
    if file.is_json and any([*row][:4] == ["id", "text", "spans", "links"] for row in rows[:1]):
        return True
    answers = [
        each
        for each in _listed(rows, "annotations")
        if {"worker", "spans"} <= each.keys() or ("worker" in each and lines.only_labels(each))
    ]
    spans = _listed(answers, "spans")
    is_quoted = spans and not holds_spans(spans) and find_quotes(spans)
    return bool(answers) and "text" in file.columns.names and not is_quoted


def detect(file: File) -> bool:
    """Whether the rows have this format's keys, and no annotations under any other."""
    rows, names = file.objects, {*file.keys.names}
    if "crowdlab_version" in names or is_certain(file):
        return True
    if not (file.is_json and {"id", "text"} <= names and names & {"annotations", "spans", "gold"}):
        return False
    if all(row.get("annotations") == [] for row in rows):  # texts that nobody has judged yet
        return not any(holds_spans(cell) for row in rows for cell in row.values())
    nested = {key for row in rows for key, cell in row.items() if isinstance(cell, list | dict)}
    spans = [span for row in rows if isinstance(row.get("spans"), list) for span in row["spans"]]
    return (
        nested <= {"annotations", "gold", "tokens", "attributes", *_ANSWER_KEYS}
        and not file.columns.get("worker")
        and all(each.keys() <= {"worker", "spans"} for each in _listed(rows, "annotations"))
        and not _listed(_listed(rows, "annotations"), "spans")
        and all(type(each) is dict and _NEEDED <= each.keys() <= _SPAN_KEYS for each in spans)
        and not any(isinstance(each, str) for each in rows[0].get("tokens") or ())
    )


def _listed(rows: list[Json], key: str) -> list[Json]:
    lists = (cell for row in rows if isinstance(cell := unpacked(row.get(key)), list))
    return [entry for each in lists for entry in each if isinstance(entry, dict)]


def read(file: File, load: Load) -> Iterator[Record]:
    seen: dict[str | None, str] = {}
    for place, record in file.each(_record if file.is_json else _from_cells):
        if record.id in seen:
            raise InputError(
                f"{place}: the id {record.id!r} is a duplicate of that on {seen[record.id]}. "
                "Give each text its own id, and put all of its annotations on one line."
            )
        seen[record.id] = record.place = place
        yield record


def _record(row: Json) -> Record:
    is_answer = "spans" in row and "annotations" not in row
    own = [
        *_ANSWER_KEYS,
        *(k for k in ("attributes", lines.CONFIDENCES) if type(row.get(k)) is dict),
    ]
    unit = lines.parse_unit({k: row[k] for k in row if k not in own} if is_answer else row)
    unit.check()
    record = _exact(unit)
    if is_answer and lines.is_unjudged(unit) and not row["spans"]:
        record.meta = {key: value for key, value in record.meta.items() if key != lines.JUDGED}
    elif is_answer and row["spans"] is not None:  # null is a text that nobody has read yet
        with located(f"text {unit.id!r}"):
            answer = lines.parse_judgment({key: row.get(key) for key in own}, "spans")
            answer.check(len(unit.text))
        record.answers.append(Answer(judgment=answer))
    return record


def _exact(unit: Unit) -> Record:
    answers = [Answer(each.worker, judgment=each) for each in unit.judgments]
    if unit.gold is not None:
        answers.append(Answer(GOLD, gold=True, judgment=unit.gold))
    return Record(
        unit.text, unit.id, answers, unit.doc, unit.tokens, unit.meta, place=f"text {unit.id!r}"
    )


def from_corpus(corpus: Corpus) -> Export:
    """A corpus in memory, to be read together with other sources."""
    return Export(File(corpus.name, (corpus.name,), BytesIO), FORMAT, [*map(_exact, corpus)])


def _from_cells(row: Json) -> Record:
    structured = {key: nested(row[key]) for key in ("annotations", "gold", "tokens") if key in row}
    filled = {key: value for key, value in (row | structured).items() if value not in (None, "")}
    return _record(filled)


def write(output: Output, path: Path) -> None:
    with path.open("wb") as out:
        if output.merged:
            out.writelines(lines.answer_line(unit, *answers) for unit, answers in output.units)
        else:
            out.writelines(lines.unit_line(unit) for unit, _ in output.units)


FORMAT = Format("jsonl", detect, read, strict=True)
WRITERS = [Writer("jsonl", write, ".jsonl", trust=True, attributes="span link text")]
