"""When two spellings are the same text, and how offsets move between them.

White space, line ends, token and sentence breaks, and Unicode composition may differ.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

import numpy as np

from crowdlab.core.records import Judgment, Span
from crowdlab.core.text import offsets
from crowdlab.io import lines
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Export, Record

_ASCII_SPACE = bytes(code for code in range(128) if chr(code).isspace())


@lru_cache(maxsize=4)  # a text's answers come one after another
def fingerprint(text: str) -> str:
    if text.isascii():
        return text.encode().translate(None, _ASCII_SPACE).decode()
    squeezed = "".join(text.split())
    return unicodedata.normalize("NFD", squeezed).replace("\ufeff", "").replace("\u200b", "")


class Alignment:
    """Moves ranges from one text to another that has the same fingerprint."""

    def __init__(self, source: str, target: str) -> None:
        self._source, self._target = (
            offsets([len(fingerprint(character)) for character in text])
            for text in (source, target)
        )

    def ranges(self, ranges: np.ndarray) -> np.ndarray:
        starts, ends = self._source[ranges.T]
        moved = self._target.searchsorted(starts, "right") - 1, self._target.searchsorted(ends)
        return np.stack(moved, axis=1)

    def judgment(self, judgment: Judgment) -> Judgment:
        moved = replace(judgment, spans=tuple(map(self._span, judgment.spans)))
        if history := lines.earlier(judgment):
            olds = (self.judgment(lines.parse_judgment(each, each["worker"])) for each in history)
            history = [lines.to_json(old) | {lines.SUPERSEDED: True} for old in olds]
            moved = replace(moved, meta={**(moved.meta or {}), lines.SUPERSEDED: history})
        return moved

    def _span(self, span: Span) -> Span:
        ranges = tuple((start, end) for start, end in self.ranges(np.array(span.ranges)).tolist())
        fragments = ranges if span.fragments else ()
        return replace(span, start=ranges[0][0], end=ranges[-1][1], fragments=fragments)


def agree_on_breaks(exports: Sequence[Export], load: Load) -> None:
    """Keep only the sentence breaks that every file of the same text has."""
    same_text: dict[str, dict[Export, list[int]]] = defaultdict(dict)
    for export in exports:
        if all(record.rebuilt and record.tokens is not None for record in export.records):
            pieces = [fingerprint(record.text) for record in export.records]
            same_text["".join(pieces)][export] = list(accumulate(map(len, pieces)))
    for files in same_text.values():
        shared = set.intersection(*map(set, files.values()))
        for export, ends in files.items():
            groups: list[list[Record]] = [[]]
            for record, end in zip(export.records, ends, strict=True):
                groups[-1].append(record)
                if end in shared:
                    groups.append([])
                else:
                    what = "Sentence breaks that other files lack were removed."
                    load.report.note("repaired", what, export.where(record))
            export.records = [_join(group) for group in groups if group]


def _join(records: list[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    answers: dict[str | None, Answer] = {}
    tokens, shift = [], 0
    for record in records:
        tokens.append(np.asarray(record.tokens) + shift)
        for answer in record.answers:
            joined = answers.setdefault(answer.worker, replace(answer, marks=[]))
            joined.marks += [
                replace(mark, ranges=tuple((a + shift, b + shift) for a, b in mark.ranges))
                for mark in answer.marks
            ]
        shift += len(record.text) + 1
    text = " ".join(record.text for record in records)
    return replace(
        records[0], text=text, answers=[*answers.values()], tokens=np.concatenate(tokens)
    )
