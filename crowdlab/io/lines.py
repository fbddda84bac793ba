"""Records to and from the lines of crowdlab JSON Lines, exactly: nothing here repairs anything."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from crowdlab.core.errors import InputError, located
from crowdlab.core.records import (
    GOLD,
    Attributes,
    Judgment,
    Link,
    Settled,
    Span,
    Unit,
    confidences_of,
)
from crowdlab.io import limits
from crowdlab.io.files.json_text import loads
from crowdlab.io.values import Json, expect, listed, wrong
from crowdlab.storage.files import PathLike, check_version

VERSION = 1
"""A line without `crowdlab_version` is of version 1."""

SUPERSEDED = "superseded"
"""The key of `Judgment.meta` that lists the same worker's earlier answers, as JSON objects."""

JUDGED = "judged"
"""The key that is false on a consensus's line for a text that nobody judged."""

CONFIDENCES = "attribute_confidences"

_UNIT_KEYS = frozenset({"id", "doc", "text", "tokens", "annotations", "gold", "crowdlab_version"})
_ANSWER_KEYS = _UNIT_KEYS | {"spans", "links"}
_JUDGMENT_KEYS = frozenset({"worker", "spans", "links", "trust", "seconds", SUPERSEDED})
SPAN_KEYS = frozenset({"start", "end", "label", "fragments", "confidence"})
_LINK_KEYS = frozenset({"label", "head", "tail", "confidence"})
_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def iter_units(path: PathLike) -> Iterator[Unit]:
    """The checked units of a crowdlab JSON Lines file, one at a time."""
    with Path(path).expanduser().open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                with located(f"{path}, line {number}"):
                    unit = parse_unit(loads(line.removeprefix(BOM_UTF8)))
                    unit.check()
                yield unit


def unit_line(unit: Unit) -> bytes:
    """One line of an annotated corpus, with its line end."""
    record: Json = {"id": unit.id} | _present(doc=unit.doc) | {"text": unit.text}
    if unit.tokens is not None:
        record["tokens"] = np.ascontiguousarray(unit.tokens)
    record["annotations"] = [
        each for judgment in unit.judgments for each in (*earlier(judgment), to_json(judgment))
    ]
    if unit.gold is not None:
        record["gold"] = to_json(unit.gold)
        del record["gold"]["worker"]
    return dump(_with_meta(record, unit.meta, _UNIT_KEYS))


def answer_line(unit: Unit, answer: Judgment | None = None) -> bytes:
    """One line of a consensus or a tagger's output, with its line end. No answer is null spans."""
    spans = [*map(span_json, answer.spans)] if answer else None
    links = [*map(link_json, answer.links)] if answer else []
    record = {"id": unit.id, "text": unit.text, "spans": spans, "links": links}
    record = _with_meta(record | _present(doc=unit.doc), unit.meta, _ANSWER_KEYS)
    return dump(_with_attributes(record, answer.attributes if answer else None))


def unjudged(unit: Unit) -> Unit:
    """The unit, with the mark that its empty answer does not mean "no entities"."""
    return replace(unit, meta={**(unit.meta or {}), JUDGED: False})


def is_unjudged(unit: Unit) -> bool:
    return (unit.meta or {}).get(JUDGED) is False


def dump(record: object) -> bytes:
    try:
        return orjson.dumps(record, default=_plain, option=_OPTIONS)
    except orjson.JSONEncodeError:  # a whole number of over 64 bits, in someone's metadata
        return json.dumps(record, default=_plain, ensure_ascii=False).encode() + b"\n"


def as_json(value: object) -> str:
    return dump(value).decode().rstrip()


def earlier(judgment: Judgment) -> list[Json]:
    return judgment.meta.get(SUPERSEDED, []) if judgment.meta else []


def supersede(old: Judgment, new: Judgment) -> Judgment:
    """`new`, remembering `old`, so that a converted file keeps both."""
    history = [*earlier(old), to_json(old) | {SUPERSEDED: True}, *earlier(new)]
    return replace(new, meta={**(new.meta or {}), SUPERSEDED: history})


def to_json(judgment: Judgment) -> Json:
    record: Json = {"worker": judgment.worker, "spans": [*map(span_json, judgment.spans)]}
    links = [*map(link_json, judgment.links)] or None
    record |= _present(links=links, trust=judgment.trust, seconds=judgment.seconds)
    return _with_extras(record, judgment, _JUDGMENT_KEYS)


def span_json(span: Span) -> Json:
    record: Json = {"start": span.start, "end": span.end, "label": span.label}
    if span.fragments:
        record["fragments"] = span.fragments
    if span.confidence is not None:
        record["confidence"] = span.confidence
    return _with_extras(record, span, SPAN_KEYS) if span.meta or span.attributes else record


def link_json(link: Link) -> Json:
    record: Json = {"label": link.label, "head": link.head, "tail": link.tail}
    return _with_extras(record | _present(confidence=link.confidence), link, _LINK_KEYS)


def parse_unit(record: Any) -> Unit:
    """The unit on one parsed line. Of a worker's several answers, the last counts."""
    expect(record, dict, "each line", 'an object with "id", "text" and "annotations"')
    check_version(record.get("crowdlab_version", VERSION), VERSION, "the line")
    unit_id, doc = _name(record, "id"), record.get("doc")
    judgments: dict[str, Judgment] = {}
    with located(f"text {unit_id!r}"):
        text = expect(record.get("text"), str, '"text"')
        limits.check_length(len(text))
        for each in listed(record, "annotations"):
            expect(each, dict, "each annotation", 'an object with "worker" and "spans"')
            new = parse_judgment(each, _name(each, "worker"))
            old = judgments.pop(new.worker, None)
            if old is not None:
                old.check(len(text))
            judgments[new.worker] = new if old is None else supersede(old, new)
        gold = record.get("gold")
        if gold is not None:
            gold = parse_judgment(expect(gold, dict, '"gold"', 'an object with "spans"'), GOLD)
        return Unit(
            unit_id,
            text,
            tuple(judgments.values()),
            gold,
            None if doc is None else _name(record, "doc"),
            _tokens(record.get("tokens")),
            _unknown(record, _UNIT_KEYS),
        )


def only_labels(record: Json) -> bool:
    """An answer with labels of the whole text needs no "spans", unless it has another list."""
    if "spans" in record or type(record.get("attributes")) is not dict:
        return False
    return not any(isinstance(value, list) for value in record.values())


def parse_judgment(record: Json, worker: str) -> Judgment:
    try:
        if len(record) == 2 and "worker" in record and type(record.get("spans")) is list:
            return Judgment(worker, tuple(map(_span, record["spans"])))  # as nearly all are
        given = [] if only_labels(record) else record.get("spans")
        spans = expect(given, list, '"spans"', "a list ([] for marked nothing)")
        return Judgment(
            worker,
            tuple(map(_span, spans)),
            tuple(map(_link, listed(record, "links"))),
            _number(record, "trust"),
            _number(record, "seconds"),
            *_extras(record, _JUDGMENT_KEYS),
        )
    except InputError as error:
        raise InputError(f"worker {worker!r}: {error}") from None


def _span(record: Any) -> Span:
    if type(record) is dict and len(record) == 3:  # nearly every span, so worth a short cut
        start, end, label = record.get("start"), record.get("end"), record.get("label")
        if type(start) is int and type(end) is int and type(label) is str:
            return Span(start, end, label)
    expect(record, dict, "each span", 'an object with "start", "end" and "label"')
    return Span(
        _whole(record.get("start"), 'a span\'s "start"'),
        _whole(record.get("end"), 'a span\'s "end"'),
        _name(record, "label"),
        tuple(map(_fragment, listed(record, "fragments"))),
        _confidence(record),
        *_extras(record, SPAN_KEYS),
    )


def _fragment(pair: Any) -> tuple[int, int]:
    if type(pair) not in (list, tuple) or len(pair) != 2:
        raise InputError(f"each fragment must be a [start, end] pair, not {pair!r:.40}.")
    return _whole(pair[0], "a fragment's start"), _whole(pair[1], "a fragment's end")


def _link(record: Any) -> Link:
    expect(record, dict, "each link", 'an object with "label", "head" and "tail"')
    return Link(
        _name(record, "label"),
        _whole(record.get("head"), 'a link\'s "head"'),
        _whole(record.get("tail"), 'a link\'s "tail"'),
        _confidence(record),
        *_extras(record, _LINK_KEYS),
    )


def _tokens(pairs: Any) -> np.ndarray | None:
    if pairs is None:
        return None
    try:
        tokens = np.array(pairs).reshape(len(pairs), 2)
        if (tokens.dtype.kind in "if" or not pairs) and np.abs(tokens).max(initial=0) < 2**31:
            whole = tokens.astype(np.int32)
            if (whole == tokens).all():
                return whole
    except (ValueError, TypeError):
        pass
    raise InputError(
        '"tokens" must be a list of [start, end] pairs of whole numbers. Correct them, or leave '
        "them out and crowdlab tokenises."
    )


def _name(record: Json, key: str) -> str:
    value = record.get(key)
    if type(value) is str and value:
        return value
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    return expect(value or None, str, f'"{key}"', "a non-empty string")


def _whole(value: Any, what: str) -> int:
    if type(value) is float and value.is_integer():
        return int(value)
    return expect(value, int, what, "a whole number")


def _number(record: Json, key: str) -> float | None:
    value = record.get(key)
    if value is None or type(value) is int:
        return value
    return expect(value, float, f'"{key}"', "a number")


def _confidence(record: Json) -> float | None:
    confidence = _number(record, "confidence")
    if confidence is not None and confidence < 0:
        raise wrong('"confidence"', "a probability from 0 to 1", confidence)
    return confidence


def _unknown(record: Json, known: frozenset[str]) -> Json | None:
    if known.issuperset(record):
        return None
    unknown = {key: value for key, value in record.items() if key not in known}
    limits.check_depth(unknown)
    return unknown


def _extras(record: Json, known: frozenset[str]) -> tuple[Json | None, Json | None]:
    """The metadata and the attributes. `attributes` that is no object is metadata."""
    meta = _unknown(record, known)
    attributes = meta.pop("attributes") if meta and type(meta.get("attributes")) is dict else None
    if meta and attributes and type(meta.get(CONFIDENCES)) is dict:
        attributes = Settled(attributes, meta.pop(CONFIDENCES))
    return meta or None, attributes


def _with_extras(record: Json, of: Span | Link | Judgment, reserved: frozenset[str]) -> Json:
    return _with_attributes(_with_meta(record, of.meta, reserved), of.attributes)


def _with_attributes(record: Json, attributes: Attributes | None) -> Json:
    if attributes:
        record["attributes"] = attributes
        record |= _present(**{CONFIDENCES: confidences_of(attributes) or None})
    return record


def _present(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def _with_meta(record: Json, meta: Mapping[str, Any] | None, reserved: frozenset[str]) -> Json:
    if meta:
        record.update((key, value) for key, value in meta.items() if key not in reserved)
    return record


def _plain(value: object) -> object:
    """What stands in JSON for metadata of other types."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
