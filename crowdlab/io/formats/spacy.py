"""spaCy's training data: pairs of a text and its entities, in JSON or Python, and DocBin."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crowdlab.core.errors import InputError, located, needs_extra
from crowdlab.io import limits
from crowdlab.io.files.file import File
from crowdlab.io.files.json_text import loads
from crowdlab.io.formats.output import Output, Writer
from crowdlab.io.lines import dump
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Format, Mark, Record, parse_spans
from crowdlab.io.tokens import spaced_tokens
from crowdlab.io.values import expect, metadata, name, nested, wrong

SPAN_GROUP = "sc"
"""Where spaCy's span categoriser looks by default."""


_PAIR = re.compile(r"""["']\s*+,\s*+\{\s*+["'](?:entities|spans)["']\s*+:\s*+[\[{]""")
_OPENING = re.compile(
    r"""(?:#[^\n]*+|\s)*+(?:\w++\s*+=\s*+)?(?P<data>[\[(][\s\[(]*+u?["']|\{\s*+"(?:classes|annotations)")"""
)


def detect(file: File) -> bool:
    if file.suffix == ".spacy":
        return True
    return bool(_OPENING.match(file.text) and _PAIR.search(file.text, 0, 1_000_000))


def read(file: File, load: Load) -> Iterator[Record]:
    if file.suffix == ".spacy":
        yield from _documents(file.read())
        return
    for number, pair in enumerate(_pairs(file.text), 1):
        if pair is None:  # the NER Annotator tool's mark for a text that was skipped
            continue
        with located(f"pair {number}"):
            if not (isinstance(pair, list | tuple) and len(pair) == 2):
                raise wrong("each item", '[text, {"entities": [...]}]', pair)
            given = expect(pair[1], dict, "the second item")
            spans = given.get("entities", given.get("spans"))
            groups = spans if isinstance(spans, dict) else {None: spans}
            marks = [
                mark for key, group in groups.items() for mark in parse_spans(group, name(key))
            ]
            yield Record(
                expect(pair[0], str, "the text"),
                None,
                [Answer(None, marks)],
                place=f"pair {number}",
            )


def _pairs(text: str) -> list[Any]:
    opening = _OPENING.match(text)
    text = text[opening.start("data") if opening else 0 :]
    if re.match(r"""[\[(]\s*["']""", text):  # a pair on each line
        return [nested(line.rstrip(", \r")) for line in text.split("\n") if line.strip()]
    data = nested(text)
    return expect(data.get("annotations") if isinstance(data, dict) else data, list, "the data")


def _documents(packed: bytes) -> list[Record]:
    with needs_extra("spacy"):
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

    try:
        room = max(limits.RATIO_FROM_BYTES, limits.PACKING_RATIO * len(packed))
        if len(zlib.decompressobj().decompress(packed, room)) == room:
            raise ValueError(
                f"it unpacks to over the limit of {limits.PACKING_RATIO} times its size"
            )
        docs = list(DocBin(store_user_data=True).from_bytes(packed).get_docs(Vocab()))
    except Exception as error:  # spaCy lets through whatever zlib and msgpack raise
        raise InputError(f"the DocBin cannot be read ({error}). Write it again.") from None
    records = []
    for number, doc in enumerate(docs, 1):
        spans = doc.spans.get(SPAN_GROUP, doc.ents)
        answer = Answer(None, [Mark(((s.start_char, s.end_char),), s.label_) for s in spans])
        data = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
        meta = metadata({"meta": data}, without=("id",))
        records.append(
            Record(doc.text, name(data.get("id")), [answer], meta=meta, place=f"document {number}")
        )
    return records


def write(output: Output, path: Path) -> None:
    with needs_extra("spacy"):
        from spacy.tokens import Doc, DocBin
        from spacy.util import filter_spans
        from spacy.vocab import Vocab

    vocab, docs = Vocab(), DocBin(store_user_data=True)
    for unit, answer in output.answers():
        tokens = spaced_tokens(unit, answer)
        words = [unit.text[start:end] for start, end, _ in tokens]
        data = loads(dump({"id": unit.id} | output.metadata(unit, ["id"])))
        doc = Doc(vocab, words, [space for _, _, space in tokens], user_data=data)
        spans, links = output.contiguous(answer)
        doc.spans[SPAN_GROUP] = [doc.char_span(span.start, span.end, span.label) for span in spans]
        doc.ents = filter_spans(doc.spans[SPAN_GROUP])
        lost = f'overlapping spans that are only in doc.spans["{SPAN_GROUP}"]'
        output.losses[lost] += len(spans) - len(doc.ents)
        output.losses["links left out"] += len(links)
        docs.add(doc)
    path.write_bytes(docs.to_bytes())


FORMAT = Format("spacy", detect, read)
WRITERS = [Writer("spacy", write, ".spacy", several=False)]
