"""The analysis's passages as the span view's, with the evidence for a span beneath."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from crowdlab import review
from crowdlab.aggregate.base import Aggregator
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import Span, Unit
from crowdlab.core.text import merge
from crowdlab.review.decisions import provenance_of
from crowdlab.review.polls import in_words
from crowdlab.ui.kit.markup import chip, excerpt, join, muted, note, tag
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.spans import Passage, Row, Share
from crowdlab.ui.spans.content import MARKED_NOTHING

UNMARKED = "no worker marked this"
_SOURCES = {"text": "the text", "checks": "what checked answers taught"}
_SERIAL = re.compile(r"-?\d{7,}|(?=.*\d)[\da-f-]{12,}", re.IGNORECASE)  # a hash, a UUID or the like
_LONGEST_VALUE = 60  # characters
_CONTEXT = 400  # characters on each side


def to_view(
    passage: review.Passage,
    active: Collection[Span] = (),
    stress: Collection[str] = (),
    links: bool = False,
) -> Passage:
    """Rows and spans keep their positions. The workers named in `stress` stand out."""
    answers = [row for row in passage.rows if row.role != "worker"]
    main = min(answers, key=lambda row: row.role == "gold", default=None)
    rows = [
        replace(
            _row(passage, row, active),
            links=row.links if links else (),
            main=row is main,
            stressed=row.role == "worker" and row.name in stress,
        )
        for row in passage.rows
    ]
    unit, title = passage.unit, title_of(passage.unit.id, passage.position)
    caption = [] if unit.id in title else [f"id {unit.id}"]
    if len(passage.text) < len(unit.text):
        caption.insert(0, f"characters {passage.start:,} to {passage.end:,} of {len(unit.text):,}")
    found = [(_inside(passage, start), _inside(passage, end)) for start, end in passage.marks]
    outlined = merge(passage.text, found)
    return Passage(
        passage.text,
        rows,
        title,
        " · ".join(caption),
        outlined=outlined,
        context=unit.context,
        footer=_labels_of_text(passage.rows),
    )


def title_of(unit_id: str, position: int) -> str:
    """What to call a text: by its id, unless that is a hash or a long serial number."""
    if _SERIAL.fullmatch(unit_id):
        return f"Text {position + 1}"
    return f"Text {unit_id}" if unit_id.isdigit() else unit_id


def title_column(corpus: Corpus) -> dict[str, Any]:
    """The cells that name the text of each row of a table with an `id`."""
    return {"in": lambda row: excerpt(title_of(row["id"], corpus.positions[row["id"]]))}


def clip(passage: review.Passage, span: Span) -> Span:
    """The part of a span that lies in the passage, counted from the passage's start."""
    ranges = [(_inside(passage, start), _inside(passage, end)) for start, end in span.ranges]
    visible = tuple((start, end) for start, end in ranges if start < end) or tuple(ranges[:1])
    return replace(
        span,
        start=visible[0][0],
        end=visible[-1][1],
        fragments=visible if len(visible) > 1 else (),
        confidence=None if provenance_of(span) else span.confidence,
    )


def tokens_of(passage: review.Passage, corpus: Corpus) -> np.ndarray:
    """The corpus's own tokens, counted from the passage's start."""
    tokens = corpus.tokens[passage.position]
    return tokens[(passage.start <= tokens[:, 0]) & (tokens[:, 1] <= passage.end)] - passage.start


def in_context(passage: review.Passage, corpus: Corpus) -> Markup:
    """The passage amid the text around it, in its own unit and its document's next ones."""
    unit, at = passage.unit, passage.position

    def of_document(units: Sequence[Unit]) -> list[str]:
        return [each.text for each in units if unit.doc is not None and each.doc == unit.doc]

    before = " ".join([*of_document(corpus.units[max(at - 3, 0) : at]), unit.text[: passage.start]])
    after = " ".join([unit.text[passage.end :], *of_document(corpus.units[at + 1 : at + 4])])
    return note(
        tag("div", before[-_CONTEXT:], tag("b", passage.text), after[:_CONTEXT], dir="auto")
    )


def posterior_row(passage: review.Passage, table: pd.DataFrame) -> Row:
    """From `Comparison.posteriors`: each token's chance of being in a span, as a bar."""
    tags, chances = table.columns[3:].to_numpy(), table.iloc[:, 3:].to_numpy(float)
    shares = []
    for (start, end, word), chance in zip(table.iloc[:, :3].to_numpy(), chances, strict=True):
        order = np.argsort(-chance)
        inside = [name for name in tags[order] if name != "O"]
        likely = "\n".join(f"{tags[k]} {chance[k]:.0%}" for k in order[:4] if chance[k] >= 0.005)
        place = _inside(passage, start), _inside(passage, end)
        value = 1 - chance[tags == "O"].sum()
        shares.append(Share(*place, value, inside[0][2:] if inside else "", f"{word}\n{likely}"))
    return Row("↳ probability", shares=shares, empty="")


def why(model: Aggregator, corpus: Corpus, position: int, span: Span) -> Markup:
    """How many workers marked a span, and the evidence that decided it."""
    unit = corpus.units[position]
    votes = sum(span in judgment.spans for judgment in unit.judgments)
    headline = tag(
        "p",
        tag("b", "“", tag("bdi", span.covered(unit.text)), "” as ", tag("bdi", span.label)),
        f": marked exactly so by {votes} of {counted(len(unit.judgments), 'workers')}.",
    )
    try:
        evidence = model.explain(corpus, position, span)
    except InputError as error:
        return note(headline, muted(error))
    scale = max(evidence["evidence"].abs().max(), 1e-9)
    lines = (
        tag(
            "tr",
            tag("th", _SOURCES.get(kind) or tag("bdi", source)),
            tag("td", _diverging_bar(odds / scale)),
            tag("td", f"{odds:+.1f}", class_="cl-number"),
            tag("td", "for" if odds > 0 else "against" if odds < 0 else "", class_="cl-muted"),
        )
        for source, kind, odds in evidence[["source", "kind", "evidence"]].itertuples(index=False)
    )
    unit_of_evidence = evidence.attrs.get("scale", "log odds, where +2.3 is ten times as likely")
    caption = f"The evidence as {model.name} weighs it: {unit_of_evidence}."
    remarks = [caption, evidence.attrs.get("caveat"), *map(worded, model.assumptions_)]
    table = tag("table", lines, class_="cl-evidence")
    return note(headline, table, map(muted, filter(None, remarks)))


def _diverging_bar(share: float) -> Markup:
    style = f"margin-left: {50 + 50 * min(share, 0):.0f}%; width: {50 * abs(share):.0f}%"
    bar = tag("div", class_="cl-good" if share > 0 else "cl-error", style=style)
    return tag("div", bar, class_="cl-diverging")


def _row(passage: review.Passage, row: review.Row, active: Collection[Span]) -> Row:
    shown = [clip(passage, span) for span in row.spans]
    pairs = list(zip(row.spans, shown, strict=True))
    return Row(
        row.name,
        shown,
        notes={cut: _remark(passage, row, span) for span, cut in pairs},
        active=[cut for span, cut in pairs if span in active],
        empty=MARKED_NOTHING if row.role == "worker" else "no spans",
    )


def _remark(passage: review.Passage, row: review.Row, span: Span) -> str:
    remarks = []
    if row.role in ("method", "answer"):
        marked = (s for each in passage.unit.judgments for s in each.spans if s.label == span.label)
        remarks.append(provenance_of(span) or ("" if any(map(span.overlaps, marked)) else UNMARKED))
    values = sorted((span.attributes or {}).items())  # unnamed, so known only by their order
    for name, value in (*values, ("note", (span.meta or {}).get("note"))):
        if value not in (None, False):
            remarks.append(name if value is True else _clipped(in_words(value)))
    if span.start < passage.start or passage.end < span.end:
        remarks.append("continues")
    return ", ".join(filter(None, remarks))


def _labels_of_text(rows: Sequence[review.Row]) -> Markup:
    """A line for each question about the whole text, with who gave each value."""
    given: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for name, value in (row.attributes or {}).items():
            given[name][in_words(value)].append(row.name)
    return join(
        tag(
            "div",
            tag("b", tag("bdi", name), ": "),
            (
                [chip(_clipped(value)), tag("small", " ", ", ".join(who), " ")]
                for value, who in own.items()
            ),
        )
        for name, own in given.items()
    )


def _clipped(words: str) -> str:
    return words if len(words) <= _LONGEST_VALUE else f"{words[:_LONGEST_VALUE]}…"


def _inside(passage: review.Passage, offset: int) -> int:
    return min(max(offset, passage.start), passage.end) - passage.start
