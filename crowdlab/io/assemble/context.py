"""What the annotator was asked: one text under two questions is two units."""

from collections.abc import Sequence

from crowdlab.core.errors import InputError
from crowdlab.core.records import CONTEXT
from crowdlab.io.files.columns import QUESTIONS, Columns, plain
from crowdlab.io.load import Load
from crowdlab.io.records import Export, Record


def add_context(exports: Sequence[Export], load: Load) -> None:
    """Make the field that the user named a part of each record's identity and metadata."""
    field = load.options.context
    if not field:
        _tell_questions_apart(exports, load)
        return
    records = [(export, record) for export in exports for record in export.records]
    lacking = []
    for export, record in records:
        meta = record.meta or {}
        key = Columns(meta).named(field, field.removeprefix("Input."), f"Input.{field}")
        if asked := " ".join(str(meta[key]).split()) if key else "":
            record.meta = {**meta, CONTEXT: asked}
            record.item = (record.item, asked) if "item" in load.options.columns else asked
        elif not export.reference:
            lacking.append(export.where(record))
    if len(lacking) == sum(not export.reference for export, _ in records):
        fields = sorted({key for _, record in records for key in record.meta or ()})
        choices = f"Choose from: {', '.join(map(repr, fields))}." if fields else "Leave it out."
        raise InputError(f"{lacking[0]}: there is no field {field!r} for --context. {choices}")
    for place in lacking:
        load.report.note("check", f"Some texts have nothing under {field!r} (--context).", place)


def _tell_questions_apart(exports: Sequence[Export], load: Load) -> None:
    """Where one text comes with several questions, each is a unit of its own."""
    records = [r for e in exports if not e.reference for r in e.records if r.item is None]
    asked = {record: question for record in records if (question := question_of(record))}
    pairs = {(record.text, question) for record, question in asked.items()}
    if len(asked) == len(records) and len(pairs) > len({text for text, _ in pairs}):
        what = "The same words with another question count as another text (--match-by text)."
        load.report.note("assumed", what, count=len(pairs) - len({text for text, _ in pairs}))
        for record, question in asked.items():
            record.item = question


def question_of(record: Record) -> str | None:
    cells = (
        value
        for key, value in (record.meta or {}).items()
        if plain(key).removeprefix("input") in QUESTIONS
    )
    return " ".join(str(next(cells, "")).split()) or None
