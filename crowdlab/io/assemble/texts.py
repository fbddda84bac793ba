"""When two spellings are the same text, and how offsets move between them.

White space, line ends, token breaks and Unicode composition may differ; nothing else may.
"""

import unicodedata
from dataclasses import replace

import numpy as np

from crowdlab.core.records import Judgment, Span
from crowdlab.core.text import offsets
from crowdlab.io import lines


def fingerprint(text: str) -> str:
    squeezed = "".join(text.split())
    return (
        squeezed if text.isascii() else unicodedata.normalize("NFD", squeezed).replace("\ufeff", "")
    )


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
