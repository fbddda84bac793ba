"""Standoff XML other than BioC: elements with offsets, into a text that is in or beside the file.

Each editor has its own names for the same few things, so they are found by meaning. This covers
MAE, i2b2, GATE, Knowtator and eHOST, Anafora, and the SemEval corpora.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from crowdlab.core.errors import located
from crowdlab.core.records import Range
from crowdlab.io.files.columns import ROLES, plain
from crowdlab.io.files.file import File
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Format, Mark, Record, Relation, with_empty_answers
from crowdlab.io.values import first, name, whole

_STARTS, _ENDS = (*ROLES["start"], "from", "startnode"), (*ROLES["end"], "to", "endnode")
_TEXTS = ("text", "textwithnodes", "content", "body", "rawtext", "originaltext")
_QUOTES = ("text", "spannedtext", "term", "target", *ROLES["span"][1:])
_LABELS = (*ROLES["label"], "mentionclass", "polarity")
_RANGES = re.compile(r"-?\d{1,15}[~,-]-?\d{1,15}(?:[;,]\d{1,15}[~,-]\d{1,15})*")
_STRUCTURE = ("token", "spacetoken", "sentence", "split", "paragraph", "passage")
_Fields = dict[str, str]


def detect(file: File) -> bool:
    root = file.xml
    if root is None:
        return False
    is_empty_task = root.find("TEXT") is not None and root.find("TAGS") is not None
    # An element with offsets inside running text is an inline mark, and no standoff one.
    stands_off = (each for each in root.iter() if not (each.tail or "").strip())
    return is_empty_task or any(_ranges(_fields(each)) for each in stands_off)


def read(file: File, load: Load) -> list[Record]:
    assert file.xml is not None
    classes = {  # Knowtator keeps each label in an element of its own
        each.get("id"): kind.get("id", "")
        for each in file.xml.iter("classMention")
        for kind in each.iter("mentionClass")
    }
    records: dict[Element | None, Record] = {}
    answers: dict[tuple[Element | None, str | None], Answer] = defaultdict(Answer)
    for element, fields, holder, worker in _walk(file.xml, None, None):
        if element is holder:
            text = _own_text(element) or ""
            records[holder] = Record(text, name(fields.get("id")), place=fields.get("id", ""))
        elif ranges := _all_ranges(element, fields):
            key = fields.get("id") or fields.get("mention")
            label = classes.get(key) or name(first(fields, *_LABELS)) or element.tag
            if plain(label) not in _STRUCTURE:
                mark = Mark(ranges, label, first(fields, *_QUOTES), key, fields.get("layer"))
                answers[holder, worker].marks.append(mark)
        elif (head := first(fields, "fromid", "e1")) and fields.get("ddi") != "false":
            label, tail = name(first(fields, *_LABELS)) or element.tag, first(fields, "toid", "e2")
            answers[holder, worker].relations.append(Relation(label, head, tail))
    if any(holder is None for holder, _ in answers):
        records[None] = Record(_text_beside(file, load))
    for (holder, worker), answer in answers.items():
        answer.worker = worker
        records[holder].answers.append(answer)
    return with_empty_answers([*records.values()], file, load)


def _walk(
    element: Element, holder: Element | None, worker: str | None
) -> Iterator[tuple[Element, _Fields, Element | None, str | None]]:
    """Each element with its fields, the nearest one above that holds a text, and its annotator."""
    fields = _fields(element)
    is_span = bool(_all_ranges(element, fields)) and plain(element.tag) not in _STRUCTURE
    if not is_span and _own_text(element) is not None and not fields.get("fromid"):
        holder = element
    named_set = fields.get("name") if element.tag == "AnnotationSet" else None  # as GATE has them
    worker = name(first(fields, *ROLES["worker"])) or named_set or worker
    if named_set != "Original markups":
        yield element, fields, holder, worker
        for child in () if is_span else element:
            yield from _walk(child, holder, worker)


def _fields(element: Element) -> _Fields:
    """The attributes and the simple children, by plain name."""
    simple = (child for child in element if not len(child))
    children = {plain(each.tag): each.text or each.get("id", "") for each in simple}
    return {key: value for key, value in (children | element.attrib).items() if value.strip()}


def _own_text(element: Element) -> str | None:
    texts = ("".join(child.itertext()) for child in element if plain(child.tag) in _TEXTS)
    return next(texts, element.get("text"))


def _all_ranges(element: Element, fields: _Fields) -> tuple[Range, ...]:
    """An element's own range, or those of its fragments, if these have no label."""
    parts = [child.attrib for child in element if child.tag in ("span", "location")]
    if parts and not any(first(each, *_LABELS) or first(each, *_QUOTES) for each in parts):
        return _ranges(fields) or tuple(each for part in parts for each in _ranges(part))
    return _ranges(fields)


def _ranges(fields: _Fields) -> tuple[Range, ...]:
    listed = (first(fields, "spans", "span", "charoffset") or "").strip()
    if _RANGES.fullmatch(listed):
        edges = [int(each) for each in re.findall(r"(?<!\d)-?\d+|\d+", listed)]
        inclusive = "charoffset" in fields
        return tuple((a, b + inclusive) for a, b in zip(edges[::2], edges[1::2], strict=True))
    start, end = first(fields, *_STARTS, "offset"), first(fields, *_ENDS, "length")
    if not (start and end and start.strip().lstrip("-").isdigit()):
        return ()
    with located(f"the element with the offset {start}"):
        start, end = whole(start, "its start"), whole(end, "its end")
    return ((start, end if first(fields, *_ENDS) else start + end),)


def _text_beside(file: File, load: Load) -> str:
    stem = file.parts[-1].partition(".")[0]
    own = load.beside(file, f"{stem}.txt") or load.beside(file, stem)
    return own.text if own else load.text_named(f"{stem}.txt")


FORMAT = Format("standoff", detect, read, document_files=True, local_ids=True)
