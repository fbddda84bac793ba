"""Every field of a file, every span and every option has a fate, which is checked here.

A reader only declares what it uses. Whatever else the file holds is kept or named in the report,
and stops the read if it looks like spans or annotators.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import COST, GUIDELINE, INVENTED
from crowdlab.core.report import LoadReport
from crowdlab.io.counting import TOKEN_COUNTINGS
from crowdlab.io.fields import KEPT, USED, Survey, keys_of
from crowdlab.io.files.columns import plain
from crowdlab.io.lines import SUPERSEDED
from crowdlab.io.load import Load
from crowdlab.io.records import Export

LEFT_OUT = "left out"
_START = re.compile(r"(?i)start|begin|offset")
_END = re.compile(r"(?i)end|stop|length")
_NO_SPANS = re.compile(r"(?i)token|word|sent|paragraph|chunk|time|predict|suggest|relation|link")
_PERSON = re.compile(r"(?i)annotator|worker|rater|coder|judge|labell?er|user|author|_by$")
_OF_MODELS = {GUIDELINE, COST, INVENTED, "input_tokens", "output_tokens", "outside_schema"}
_SHOWN = 30  # fields in a message


def account(export: Export, load: Load) -> None:
    """Give each of a file's fields its fate in the report."""
    on_answers = _kept_on_answers(export)
    declared = export.format.fields.kept.lower().split() if export.format.fields else []
    expected = {keys_of(path)[-1] for path in declared} | _OF_MODELS
    asked = (*load.options.attributes, load.options.columns.get("round", "round"))
    expected |= {k.lower() for k in on_answers for a in asked if _is_at(a, k) or _is_at(k, a)}
    for key in (key for key in on_answers if key.lower() not in expected):
        what = f"The field {key!r} of spans or answers is unknown, and is kept as metadata."
        load.report.note("check", what, export.file.name, count=on_answers[key])
    if export.format.fields is None:
        return
    found = export.format.survey(export.file)
    kept = {str(key) for record in export.records for key in record.meta or ()} | set(on_answers)
    for _, answer in export.answers():
        kept.update(answer.attributes or (), *(mark.attributes or () for mark in answer.marks))
    texts = {record.text for record in export.records}
    named = {path for given in load.options.columns.values() for path in given.split("+")}
    if "records" not in export.format.honours:  # a layout has found its fields already
        _refuse_absent(found, export, load)
    unknown: Survey = {}
    lost = []
    for path, values in found.items():
        fate, rest = export.format.fields.fate(path)
        if fate in (None, KEPT):
            if any(_is_at(each, path) for each in named) or texts.issuperset(values):
                fate = USED
            else:
                if fate is None:
                    unknown[path] = values
                names = (".".join(rest[a:b]) for a, b in combinations(range(len(rest) + 1), 2))
                is_kept = not rest or not kept.isdisjoint(names)
                fate = KEPT if is_kept else LEFT_OUT
        if fate == LEFT_OUT and path not in load.report.fields:
            lost.append(path)
        load.report.fields.setdefault(path, str(fate))
    if lost:
        what = f"Some fields are unknown, and were not read: {_listed(lost)}."
        load.report.note("left out", what, export.file.name)
    _refuse_spans(unknown, export, load)
    _refuse_annotators(unknown, export, load)


def _is_at(named: str, path: str) -> bool:
    """A field may be named from the record, or from the answer that it is in."""
    wanted, keys = ([*map(plain, keys_of(each))] for each in (named, path))
    return keys[-len(wanted) :] == wanted


def _refuse_absent(found: Survey, export: Export, load: Load) -> None:
    for role in sorted(set(export.format.honours.split()) & load.options.columns.keys() - {"text"}):
        for named in load.options.columns[role].split("+"):
            if not any(_is_at(named, path) for path in (*found, *export.file.keys.names)):
                raise InputError(
                    f"there is no field {named!r} for --columns {role}. "
                    f"Choose from: {_listed([path.replace('[]', '') for path in found])}."
                )


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _SHOWN:,} more" * (len(paths) > _SHOWN)
    return ", ".join(f"{path!r:.100}" for path in paths[:_SHOWN]) + more


def _kept_on_answers(export: Export) -> Counter[str]:
    parts: list[Any] = []
    for _, answer in export.answers():
        own = answer.judgment
        parts += (own, *own.spans, *own.links) if own else (answer, *answer.marks)
        parts += answer.relations
    return Counter(key for each in parts if each.meta for key in each.meta if key != SUPERSEDED)


def span_fields(found: Survey) -> list[str]:
    """The lists that seem to hold spans: objects with offsets, triples, or tags."""
    starts, ends, others = set[str](), set[str](), []
    for path, values in found.items():
        parent, _, key = path.rpartition(".")
        numbers = sum(type(value) is int for value in values)
        if _NO_SPANS.search(keys_of(parent or key)[-1]) or "time" in key:
            continue
        if numbers and "[]" in parent:
            starts.update([parent] if _START.search(key) else ())
            ends.update([parent] if _END.search(key) else ())
        is_triple = path.endswith("[][]") and len(values) > numbers >= len(values) / 2
        is_tag = "O" in values and any(str(value).startswith("B-") for value in values)
        others += [path] * (is_triple or is_tag)
    return [path.rstrip("[]").replace("[]", "") for path in (*sorted(starts & ends), *others)]


def _refuse_spans(unknown: Survey, export: Export, load: Load) -> None:
    if not (paths := span_fields(unknown)):
        return
    listed = _listed(paths)
    if load.options.format or "spans" in load.options.columns:
        what = "Some fields seem to hold spans, and were not read as such."
        load.report.note("check", what, f"{export.file.name}: {listed}")
        return
    raise InputError(
        f"there seem to be spans under {listed}, which were not read. To read them, give "
        f"--columns spans={paths[0]}. To read the file without them, give --format "
        f"{export.format.name}."
    )


def _refuse_annotators(unknown: Survey, export: Export, load: Load) -> None:
    """Several nameless answers to each text, beside a field of people, are those people's."""
    nameless = Counter(record.text for record, answer in export.answers() if not answer.worker)
    if load.options.workers_from or sum(n > 1 for n in nameless.values()) * 4 <= len(nameless):
        return
    for path, values in unknown.items():
        if _PERSON.search(keys_of(path)[-1]) and len(set(values)) > 1:
            raise InputError(
                f"texts have several answers, and {path!r} seems to say whose. Give --columns "
                f"worker={'.'.join(keys_of(path))}, or --workers-from file if all are one person's."
            )


def check_options(exports: Sequence[Export], load: Load) -> None:
    """Refuse an option that no file's reader would obey."""
    options = load.options
    honoured = {name for export in exports for name in export.format.honours.split()}
    marks = (mark for export in exports for _, answer in export.answers() for mark in answer.marks)
    kinds = {mark.quoted for mark in marks} if options.offsets or options.mentions == "all" else ()
    honoured |= {"mentions" if is_quoted else "offsets" for is_quoted in kinds}
    honoured -= {"offsets"} if all("tags" in each.format.honours for each in exports) else set()
    asked = {role: f"--columns {role}=" for role in options.columns if role != "round"}
    asked |= {name: f"--{name}" for name in ("tags", "offsets") if getattr(options, name)}
    if options.mentions == "all":
        asked["mentions"] = "--mentions all"
    if options.offsets in TOKEN_COUNTINGS:
        asked["tokens"] = f"--offsets {options.offsets}"
    for name, flag in asked.items():
        if name not in honoured:
            raise InputError(
                f"{exports[0].file.name}: {flag} means nothing for this file, which is read as "
                f"{exports[0].format.name}. Leave it out, or name another format with --format."
            )


def check_balance(corpus: Corpus, report: LoadReport) -> None:
    """The spans that were seen are those that are kept, and those that a note says were lost."""
    kept = report.counts["spans"] + sum(map(len, corpus.gold.values()))
    if missing := report.totals()["spans"] - kept - sum(note.spans for note in report.notes):
        what = "The counts of spans do not balance, which is a fault in crowdlab. Please report it."
        report.note("check", what, count=abs(missing))
