"""Sentences in the one-token-a-line files of the two named-entity corpora."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from crowdlab.core.records import GOLD, Judgment, Range, Span, Unit

Sentence = tuple[list[str], list[str]]
"""Its words and their tags."""


def sentences(data: bytes) -> list[Sentence]:
    """The word is a line's first column and the tag its last. A lone tag has the empty word."""
    blocks = (block.splitlines() for block in data.decode().split("\n\n") if block.strip())
    tables = ([line.split() for line in block if line.strip()] for block in blocks)
    return [
        ([row[0] if len(row) > 1 else "" for row in rows], [row[-1] for row in rows])
        for rows in tables
    ]


def word_ranges(words: Sequence[str]) -> list[Range]:
    """Where each word lies once the words are joined by spaces."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]


def tagged_spans(tags: Iterable[str], ranges: Sequence[Range]) -> tuple[Span, ...]:
    """As in CoNLL's scorer, an I that continues nothing opens a span, so IOB1 reads too."""
    runs: list[tuple[str, list[Range]]] = []
    previous = ""
    for tag, (start, end) in zip(tags, ranges, strict=True):
        label = tag[2:]
        if label and (tag[0] == "B" or label != previous):
            runs.append((label, []))
        if label and start < end:
            runs[-1][1].append((start, end))
        previous = label
    return tuple(Span(parts[0][0], parts[-1][1], label) for label, parts in runs if parts)


def sentence_unit(
    doc: str, number: int, sentence: Sentence, split: str, judgments: Iterable[Judgment] = ()
) -> Unit:
    words, tags = sentence
    ranges = word_ranges(words)
    return Unit(
        id=f"{doc}:{number}",
        text=" ".join(words),
        judgments=tuple(judgments),
        gold=Judgment(GOLD, tagged_spans(tags, ranges)),
        doc=doc,
        tokens=np.array(ranges, np.int32),
        meta={"split": split},
    )
