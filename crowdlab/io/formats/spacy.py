"""spaCy's DocBin, for training. It is written only."""

from pathlib import Path

from crowdlab.core.errors import needs_extra
from crowdlab.io.formats.output import Output, Writer
from crowdlab.io.tokens import spaced_tokens

SPAN_GROUP = "sc"
"""Where spaCy's span categoriser looks by default."""


def write(output: Output, path: Path) -> None:
    with needs_extra("spacy"):
        from spacy.tokens import Doc, DocBin
        from spacy.util import filter_spans
        from spacy.vocab import Vocab

    vocab, docs = Vocab(), DocBin(store_user_data=True)
    for unit, answer in output.answers():
        tokens = spaced_tokens(unit, answer)
        words = [unit.text[start:end] for start, end, _ in tokens]
        doc = Doc(vocab, words, [space for _, _, space in tokens], user_data={"id": unit.id})
        spans, links = output.contiguous(answer)
        doc.spans[SPAN_GROUP] = [doc.char_span(span.start, span.end, span.label) for span in spans]
        doc.ents = filter_spans(doc.spans[SPAN_GROUP])
        lost = f'overlapping spans that are only in doc.spans["{SPAN_GROUP}"]'
        output.losses[lost] += len(spans) - len(doc.ents)
        output.losses["links left out"] += len(links)
        docs.add(doc)
    path.write_bytes(docs.to_bytes())


WRITERS = [Writer("spacy", write, ".spacy", several=False)]
