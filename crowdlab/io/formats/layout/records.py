"""A layout's table to records: each row is read by its roles, and rows join by their text."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD
from crowdlab.io import values
from crowdlab.io.files.columns import QUESTIONS, ROLES, VERSIONS, plain
from crowdlab.io.files.file import File
from crowdlab.io.formats.inline import unmark
from crowdlab.io.formats.layout.marks import (
    marks_in,
    on_tokens,
    reply_in,
    string,
    text_file,
    words_in,
)
from crowdlab.io.formats.layout.plan import Layout, Style
from crowdlab.io.formats.layout.rows import (
    ITEM,
    KEY,
    Row,
    child,
    columns_of,
    is_named,
    is_within,
    last,
    parent,
)
from crowdlab.io.formats.layout.typed import Line, settle_ids, unify_spellings
from crowdlab.io.formats.model_services import has_failed
from crowdlab.io.formats.table import TEXT_ATTRIBUTES, from_cell
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Record, Relation, status_of
from crowdlab.io.tokens import PLAIN, answer_from, named_tags, scheme_of, spell
from crowdlab.io.values import Json, blank, name, nested, whole

_ANSWERED = re.compile(r"(?:.*[._])?attribute(?:s|(_confidences))\.(.+)", re.DOTALL)
_ROW_NUMBERS = re.compile(rf"column 1|Unnamed: 0|.*{ITEM}")


@dataclass
class Reader:
    """`is_typed` holds for a table of spans, whose ids and names people may have typed."""

    layout: Layout
    load: Load
    is_typed: bool
    _scheme: str = "bio"
    _marking: Collection[File] = ()  # the joined files that hold spans
    _on_span: Sequence[str] = ()  # the columns without a role, by what they describe
    _on_answer: Sequence[str] = ()
    _versions: list[str] = field(default_factory=list)  # which may name a guideline's version
    _levels: Sequence[str] = ()  # the lists of answers and of spans, the innermost first
    _texts: dict[object, str] = field(default_factory=dict)

    def records(self, table: list[Row]) -> list[tuple[Row, Record]]:
        """Each record, after its first row."""
        layout, options = self.layout, self.load.options
        lines = self._each(self._line, [row for row in table if not self._is_footer(row)])
        if layout.style is Style.TAGS:
            tags = [tag for own in self._each(self._tags, [e.row for e in lines]) for tag in own]
            self._scheme = scheme_of(tags, self.load, table[0].file.name)
        if options.join:
            own = layout.column or layout.roles.get("start") or layout.roles.get("span", "")
            self._marking = {r.file for r in table if any(is_within(key, own) for key in r.cells)}
        by_row = {id(line.row): line for line in lines}
        self._each(lambda row: self._fill(by_row[id(row)]), [line.row for line in lines])
        if self.is_typed:
            if "spellings" not in options.keep:
                unify_spellings(lines, self.load)
            settle_ids(lines, layout, self.load)
        elif "id" not in layout.roles and layout.style is not Style.TAGS:
            for line in lines:
                line.id, line.doc = line.doc, None
        columns = columns_of(table)
        spare, self._levels = self._spare(columns), self._lists_below_text(columns)
        given = [*filter(None, (*options.columns.get("item", "").split("+"), options.context))]
        item = [column for column in spare if any(is_named(column, each) for each in given)]
        asked = item or [c for c in spare if last(c) in QUESTIONS and "id" not in layout.roles]
        groups = self._grouped(lines, asked)
        about_text = [column for column in spare if self._is_about_text(column, groups)]
        others = [column for column in spare if column not in about_text]
        self._versions = [column for column in others if last(column) in VERSIONS]
        rest = [c for c in others if c not in (*self._versions, self.layout.roles.get("round"))]
        self._on_span = [column for column in rest if self._is_about_span(column, groups)]
        self._on_answer = [column for column in others if column not in self._on_span]
        return [(g[0].row, self._record(g, about_text, item)) for g in groups]

    def _each(self, read: Callable[[Row], Any], rows: list[Row]) -> list[Any]:
        found = []
        for row in rows:
            try:
                found.append(read(row))
            except InputError as error:
                place = row.file.at(row.place) if self.load.options.join else row.place
                raise InputError(f"{place}: {error}") from None
        return found

    def _cell(self, row: Row, role: str) -> Any:
        return row.cells.get(self.layout.roles.get(role, ""))

    def _is_footer(self, row: Row) -> bool:
        if self.layout.spans or not self.layout.style or self.load.options.join:
            return False
        (key, first), *others = row.cells.items() or [("", "")]
        if plain(first) in ("total", "totals", "sum", "grandtotal"):
            is_footer = not any(" " in string(cell) for _, cell in others)
        else:
            is_alone = not any(string(cell).strip() for _, cell in others)
            is_text = key == self.layout.roles.get("text") or plain(key) in ROLES["text"]
            is_footer = is_alone and not is_text
        if is_footer:
            what = "Some rows are a footer or a remark."
            self.load.report.note("left out", what, row.file.at(row.place))
        return is_footer

    def _line(self, row: Row) -> Line:
        own, doc, worker = (name(self._cell(row, role)) for role in ("id", "doc", "worker"))
        field = self.layout.spans[1:] and row.cells.get(child(self.layout.column, KEY))
        line = Line(row, own, doc, GOLD if field and last(str(field)) == GOLD else worker)
        if text := string(self._cell(row, "text")):
            self._texts.setdefault((line.id, line.doc), text)
        return line

    def _tags(self, row: Row) -> list[str]:
        cell = row.cells.get(self.layout.column)
        tags = [] if blank(cell) else words_in(cell, self.layout.column)
        options = self.load.options
        is_mask = not (options.label_names or "tag" in last(self.layout.column))
        if is_mask and set(tags) <= {"0", "1"}:
            return ["I-SPAN" if tag == "1" else "O" for tag in tags]
        tags = named_tags(map(str.strip, tags), self.load)
        if not options.tags and any(tag.isdigit() for tag in tags):
            raise InputError("the tags are numbers. Name them: --label-names 0=O,1=B-PER,2=I-PER")
        return tags

    def _fill(self, line: Line) -> None:
        """Give a line its text and its answer."""
        layout, row, load = self.layout, line.row, self.load
        cell = row.cells.get(layout.column)
        if layout.style is Style.INLINE:
            marked = unmark(string(cell), loose=load.options.format == "inline")
            line.text, line.answer = marked.text, Answer(marks=marked.marks + marked.stray)
            return
        line.text, words = self._text(line), None
        if "token" in layout.roles or layout.counting or layout.style is Style.TAGS:
            path = layout.roles.get("token")
            words = words_in(row.cells.get(path), path) if path else line.text.split()
            text, line.tokens = spell([word for word in words if word.strip()], line.text)
            if line.text not in ("", text) and not (layout.counting or layout.style is Style.TAGS):
                line.tokens = None  # the offsets count in the text, which the tokens do not spell
            else:
                line.text = text
        if layout.style is None or self._is_only_text(line):
            line.answer = Answer() if load.options.attributes and not layout.style else None
            return
        if layout.style is Style.REPLY:
            line.answer = reply_in(None if has_failed(row.cells) else cell, line.text)
            for mark in line.answer.marks if "label" in layout.roles else ():
                mark.label = name(self._cell(row, "label"))
        elif layout.style is Style.TAGS:
            line.answer = self._tagged(line, words or [])
        else:
            marks = marks_in(row.cells, layout, load.options.skip_invalid)
            if layout.counting and line.tokens is not None:
                marks = [
                    m if m.fault else on_tokens(m, line.tokens, layout.counting) for m in marks
                ]
            line.answer = Answer(marks=marks)
            for mark in marks:
                mark.place, mark.layer = row.place, name(self._cell(row, "layer"))
                mark.confidence = self._number(row, "confidence")
        if line.answer and line.answer.marks and "worker" in layout.roles and not line.worker:
            raise InputError("the span has no worker. Fill in the worker on every row.")

    def _is_only_text(self, line: Line) -> bool:
        """Whether no other file had a row for this text."""
        return bool(self.load.options.join) and not (line.worker or line.row.file in self._marking)

    def _tagged(self, line: Line, words: list[str]) -> Answer | None:
        tags, where = self._tags(line.row), line.row.file.at(line.row.place)
        if blank(line.row.cells.get(self.layout.column)) or line.tokens is None:
            return None
        if len(words) != len(tags):
            raise InputError(
                f"there are {len(words)} tokens and {len(tags)} tags. Give one tag a token."
            )
        tags = [tag for word, tag in zip(words, tags, strict=True) if word.strip()]
        answers = answer_from(None, tags, line.tokens, self._scheme, self.load, where)
        return answers[0] if answers else None

    def _text(self, line: Line) -> str:
        """A table may give a text only on the first row of its id, as merged cells do."""
        roles, load, source = self.layout.roles, self.load, line.doc or line.id
        if "text" not in roles:
            if "token" in roles:
                return ""
            known = load.known_texts.get(line.id or source or "")
            return known or load.text_named(f"{str(source).removesuffix('.txt')}.txt")
        text = string(self._cell(line.row, "text"))
        text = text or (self._texts.get((line.id, line.doc), "") if source else "")
        is_needed = not (source and blank(self._cell(line.row, "start")))
        if is_needed and not (text or "token" in roles):
            raise InputError("the row has no text. Fill it in, on at least one row of each id.")
        return load.text_named(own) if (own := text_file(text, load)) else load.resolve(text)

    def _number(self, row: Row, role: str) -> float | None:
        if role not in self.layout.roles:
            return None
        try:
            return values.number(self._cell(row, role), f"the {role}")
        except InputError:
            if role == "trust":
                raise
            what = "Some rows' seconds or confidence are not numbers."
            self.load.report.note("left out", what, row.file.at(row.place))
            return None

    def _spare(self, columns: list[str]) -> list[str]:
        layout = self.layout
        taken = {layout.column, *layout.passed, *self.load.options.join}
        taken |= {path for role, path in layout.roles.items() if role not in ("time", "round")}
        return [c for c in columns if c not in taken and not _ROW_NUMBERS.fullmatch(c)]

    def _lists_below_text(self, columns: list[str]) -> list[str]:
        roles, spans = self.layout.roles, self.layout.column
        text = roles.get("text") or roles.get("token") or roles.get("id") or spans
        lists = [parent(each) for each in columns if each.endswith(ITEM)]
        below = [each for each in lists if is_within(spans, each) and not is_within(text, each)]
        return sorted({*below, *filter(None, [spans])}, key=len, reverse=True)

    def _grouped(self, lines: list[Line], asked: list[str]) -> list[list[Line]]:
        """Where a row is a whole answer, one person may list a text twice, as two units."""
        layout, groups = self.layout, defaultdict(list)
        by_text = self.is_typed and ("worker" in layout.roles or self._is_partial())
        for line in lines:
            row = line.row
            # Where rows have no offsets, their copies of a text may be spaced differently.
            text = " ".join(line.text.split()) if layout.style is Style.QUOTES else line.text
            source = row.file, by_text or row.place
            groups[line.id or (line.doc,), text, _cells(row, asked), source].append(line)
        return list(groups.values())

    def _is_partial(self) -> bool:
        """Whether a worker's rows for a text add up, and do not replace each other."""
        layout = self.layout
        by_label = "label" in layout.roles and "." not in layout.roles["label"]
        return layout.style is not None and (not layout.spans or by_label)

    def _is_about_text(self, column: str, groups: list[list[Line]]) -> bool:
        """Whether a cell is the same on all of a text's rows, or only its first row has it."""
        if any(is_within(column, level) for level in self._levels):
            return False
        asked = self.load.options.attributes
        if _ANSWERED.fullmatch(column) or any(is_named(column, each) for each in asked):
            return False
        for first, *others in groups:
            cells = [line.row.cells.get(column) for line in others]
            if not all(map(blank, cells)) and cells.count(first.row.cells.get(column)) < len(cells):
                return False
        return True

    def _is_about_span(self, column: str, groups: list[list[Line]]) -> bool:
        """Whether a cell is a span's own, or differs between one worker's spans of a text."""
        if not (self.layout.style and self.layout.style.is_by_span) or column.startswith(
            TEXT_ATTRIBUTES
        ):
            return False
        return is_within(column, self.layout.column) or any(
            len({(line.worker, str(line.row.cells.get(column))) for line in lines})
            > len({line.worker for line in lines})
            for lines in groups
        )

    def _record(self, lines: list[Line], about: list[str], item: list[str]) -> Record:
        first = lines[0]
        cells = first.row.cells
        own = {column: cells.get(column) for column in about}
        nested = [column for column in about if column.startswith(("meta.", "metadata."))]
        given = {c.partition(".")[2]: cell for c in nested if (cell := own.pop(c)) != ""}
        if first.tokens is not None:  # other tags of the tokens are no metadata
            own = {column: cell for column, cell in own.items() if not isinstance(cell, list)}
        meta = values.metadata(own | {"meta": given}) or {}
        meta |= PLAIN if self._scheme == "plain" else {}
        return Record(
            first.text,
            first.id,
            self._answers(lines),
            first.doc,
            first.tokens,
            meta or None,
            _cells(first.row, item) or None,
            rebuilt=first.tokens is not None and first.text != self._cell(first.row, "text"),
            place=first.row.place,
            copied=self.layout.style is Style.INLINE,
        )

    def _answers(self, lines: list[Line]) -> list[Answer]:
        roles = self.layout.roles
        is_partial, answers = self._is_partial(), dict[object, Answer]()
        for line in self._in_order(lines):
            row, part = line.row, line.answer
            if part is None or not (line.worker or "worker" not in roles):
                continue
            is_rejected = "WorkerId" in row.cells and name(row.cells.get("Reject"))  # in MTurk
            status = "rejected" if is_rejected else status_of(self._cell(row, "status"))
            attempt = [name(self._cell(row, role)) for role in ("submission", "round")]
            key = (
                line.worker,
                status,
                *attempt,
                _cells(row, self._versions),
                is_partial or row.place,
            )
            if (answer := answers.setdefault(key, part)) is part:
                answer.worker, answer.status = line.worker, status
                answer.partial = is_partial and not any(attempt)
            else:
                answer.marks += part.marks
            if not (answer.meta or answer.attributes):
                own = [*self._on_answer, *(() if part.marks else self._on_span)]
                answer.meta, answer.attributes = _kept(row, own, self._levels)
            for mark in part.marks if self._on_span else ():
                mark.meta, mark.attributes = _kept(row, self._on_span, self._levels)
            if not roles.keys().isdisjoint(("trust", "seconds", "links")):
                self._each(partial(self._add_extras, answer), [row])
        for answer in answers.values():
            for number, mark in enumerate(answer.marks):
                mark.key = number
        return list(answers.values())

    def _add_extras(self, answer: Answer, row: Row) -> None:
        for role in self.layout.roles.keys() & {"trust", "seconds"}:
            if (value := self._number(row, role)) is not None:
                setattr(answer, role, value)
        cell = self._cell(row, "links")
        links = nested(cell) if str(cell).startswith("[{") else None
        for link in values.objects({"links": links}, "links"):
            head = whole(link.get("head", len(answer.marks) - 1), "a link's head")
            tail = whole(link.get("tail"), "a link's tail")
            own = values.inner(link, "attributes") or None
            answer.relations.append(Relation(name(link.get("label")), head, tail, attributes=own))

    def _in_order(self, lines: list[Line]) -> list[Line]:
        """The time only orders a text's rows, since it may be the text's and not an answer's."""
        roles = self.layout.roles
        are_attempts = self.layout.spans or roles.keys() & {"submission", "round"}
        role = "round" if "round" in roles else "time"
        if role not in roles or not are_attempts:
            return lines
        times = [values.moment(self._cell(line.row, role)) for line in lines]
        order = range(len(lines)) if None in times else np.argsort(np.array(times), kind="stable")
        return [lines[number] for number in order]


def _cells(row: Row, columns: list[str]) -> tuple[str, ...]:
    return tuple(str(row.cells.get(column)) for column in columns)


def _kept(row: Row, paths: Sequence[str], levels: Sequence[str]) -> tuple[Json | None, Json | None]:
    """The metadata and the attributes among these cells, each named from its span or answer."""
    inner = {path: next((each for each in levels if is_within(path, each)), "") for path in paths}
    cells = {path.removeprefix(f"{level}."): row.cells.get(path) for path, level in inner.items()}
    if str(cells.get("meta")).startswith("{"):  # as crowdlab's own tables hold it
        cells |= values.expect(nested(cells.pop("meta")), dict, "the metadata")
    answered = {key: found for key in cells if (found := _ANSWERED.fullmatch(key))}
    attributes = {
        found[2]: from_cell(cells[key]) for key, found in answered.items() if not found[1]
    }
    return values.leftovers(cells, answered), values.leftovers(attributes, ())
