"""Documents cut into units of a size that annotators can manage, and answers joined up again."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import GOLD, Attributes, Judgment, Link, Range, Span, Unit, shifted
from crowdlab.core.text import split_sentences
from crowdlab.io.lines import JUDGED, is_unjudged
from crowdlab.io.writing import marked

PART_OF = "part_of"
"""The key of a cut unit's metadata: {"id": its document's id, "start": its offset there}."""
GOLD_ROLE = "gold_role"
"""The key that marks, in exported judgments, a unit whose answer is the job's gold."""


def split_documents(corpus: Corpus, min_tokens: int = 50) -> Corpus:
    """Cut each text between sentences into units of at least `min_tokens` tokens.

    A shorter text stays whole, and no cut parts a span or a link. A text's units, ID#1, ID#2 and
    so on, add up to it exactly.
    """
    units = [
        piece
        for position, document in enumerate(corpus)
        for piece in _pieces(document, cuts(document, corpus.tokens[position], min_tokens))
    ]
    return Corpus(units, labels=corpus.labels, name=corpus.name)


def join_documents(consensus: Consensus) -> Consensus:
    """The answers for the units of `split_documents`, on the texts that they came from.

    A unit that does not follow on from the part before it stays a text of its own. A text with a
    part that nobody judged is marked as unjudged, since its answer has a hole.
    """
    documents: dict[str, Unit] = {}
    spans: dict[str, tuple[Span, ...]] = {}
    links: dict[str, tuple[Link, ...]] = {}
    attributes: dict[str, Attributes | None] = {}
    by_people = any(unit.judgments for unit in consensus.corpus)
    for unit, answer in consensus:
        meta = {key: value for key, value in (unit.meta or {}).items() if key != GOLD_ROLE}
        name, start = _place(unit) or (unit.id, 0)
        before = documents[name].text if name in documents else ""
        if start != len(before):
            name, before = unit.id, ""
        elif name != unit.id:
            del meta[PART_OF]
        was_unjudged = name in documents and is_unjudged(documents[name])
        if was_unjudged or (by_people and is_unjudged(marked(unit, answer))):
            meta[JUDGED] = False
        count = len(spans.get(name, ()))
        documents[name] = Unit(name, before + unit.text, doc=unit.doc, meta=meta or None)
        spans[name] = spans.get(name, ()) + shifted(answer.spans, len(before))
        moved = (replace(k, head=k.head + count, tail=k.tail + count) for k in answer.links)
        links[name] = (*links.get(name, ()), *moved)
        attributes[name] = answer.attributes  # a job cuts no text that it asks to label whole
    whole = Corpus(documents.values(), labels=consensus.corpus.labels, name=consensus.corpus.name)
    joined = Consensus(whole, [*spans.values()], [*links.values()], consensus.method)
    return replace(joined, notes=consensus.notes, attributes=[*attributes.values()])


def reviewed_documents(final: Consensus, decided: Collection[str] = ()) -> Consensus:
    """Finish labels that were made from a job's exported judgments; others stay as they are.

    Training and hidden units get their gold, unless a reviewer has `decided` in them, and the
    units are joined into their texts.
    """
    spans, links = list(final.spans), list(final.links)
    for position, unit in enumerate(final.corpus):
        if unit.gold and GOLD_ROLE in (unit.meta or {}) and unit.id not in decided:
            spans[position] = tuple(replace(s, meta={"provenance": GOLD}) for s in unit.gold.spans)
            links[position] = unit.gold.links
    final = replace(final, spans=spans, links=links)
    return join_documents(final) if any(map(_place, final.corpus)) else final


def _place(unit: Unit) -> tuple[str, int] | None:
    match unit.meta:
        case {"part_of": {"id": str(name), "start": int(start)}}:
            return name, start
    return None


def cuts(document: Unit, tokens: np.ndarray, min_tokens: int) -> list[int]:
    """The offsets at which a text's pieces begin, and its length."""
    whole = np.vstack([tokens, np.array(_uncuttable(document), int).reshape(-1, 2)])
    starts, used = [0], 0
    for start, _ in split_sentences(document.text)[1:]:
        before = int(tokens[:, 0].searchsorted(start))
        roomy = min(before - used, len(tokens) - before) >= min_tokens
        if roomy and not ((whole[:, 0] < start) & (start < whole[:, 1])).any():
            starts.append(start)
            used = before
    return [*starts, len(document.text)]


def _uncuttable(document: Unit) -> list[Range]:
    """The ranges of every span and linked pair in any layer."""
    answers = [*document.judgments, *filter(None, [document.gold])]
    pairs = [(span, span) for answer in answers for span in answer.spans]
    pairs += [(head, tail) for answer in answers for _, head, tail in answer.linked()]
    return [(min(a.start, b.start), max(a.end, b.end)) for a, b in pairs]


def _pieces(document: Unit, cuts: list[int]) -> Iterable[Unit]:
    meta = {key: value for key, value in (document.meta or {}).items() if key != GOLD_ROLE}
    if len(cuts) == 2:
        # This may be a unit of an earlier job; in this one it is a text of its own.
        meta = {key: value for key, value in meta.items() if key != PART_OF}
        yield replace(document, meta=meta or None)
        return
    for number, (start, end) in enumerate(pairwise(cuts), 1):
        tokens = document.tokens
        if tokens is not None:
            tokens = tokens[(start <= tokens[:, 0]) & (tokens[:, 0] < end)] - start
        yield Unit(
            f"{document.id}#{number}",
            document.text[start:end],
            tuple(_within(judgment, start, end) for judgment in document.judgments),
            document.gold and _within(document.gold, start, end),
            document.doc or document.id,
            tokens,
            {**meta, PART_OF: {"id": document.id, "start": start}},
        )


def _within(judgment: Judgment, start: int, end: int) -> Judgment:
    kept = [index for index, span in enumerate(judgment.spans) if start <= span.start < end]
    links = (
        replace(link, head=kept.index(link.head), tail=kept.index(link.tail))
        for link in judgment.links
        if link.head in kept
    )
    spans = shifted((judgment.spans[index] for index in kept), -start)
    return Judgment(judgment.worker, spans, tuple(links), judgment.trust)
