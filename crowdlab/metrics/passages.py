"""The pieces in which a corpus is read: short units whole, and long ones by sentence."""

import re
from itertools import pairwise

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Range
from crowdlab.core.text import Tokens
from crowdlab.metrics.table import spread

LONGEST_WHOLE = 500  # characters
LONGEST_PASSAGE = 1000
_PIECE = re.compile(rf".{{1,{LONGEST_PASSAGE}}}(?:\Z|(?<=\s))|.{{{LONGEST_PASSAGE}}}", re.DOTALL)


class Passages:
    """Passage i is `start[i]:end[i]` of the unit at `position[i]`. They cover each text."""

    def __init__(self, corpus: Corpus, longest_whole: int = LONGEST_WHOLE) -> None:
        ranges = [
            _ranges(unit.text, corpus.sentences[at] if len(unit.text) > longest_whole else [])
            for at, unit in enumerate(corpus)
        ]
        self._index = Tokens.join(ranges)
        self.position = np.repeat(np.arange(len(corpus)), np.diff(self._index.bounds))
        self.start, self.end = self._index.ranges.T

    def __len__(self) -> int:
        return len(self.position)

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Every passage of these units, in their order."""
        return spread(self._index.bounds[positions], self._index.bounds[positions + 1])[1]

    def touched(
        self, position: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For ranges in the units `position`, the pairs of a range's index and a passage in it."""
        return spread(
            *self._index.touched(np.asarray(position), np.asarray(start), np.asarray(end))
        )


def _ranges(text: str, sentences: list[Range]) -> np.ndarray:
    cuts = [start for start, _ in sentences[1:]]
    edges = [*pairwise([0, *cuts, len(text)])]
    if any(end - start > LONGEST_PASSAGE for start, end in edges):  # as in a transcript
        cuts = [piece.start() for edge in edges for piece in _PIECE.finditer(text, *edge)][1:]
    return np.array([[0, *cuts], [*cuts, len(text)]], np.int32).T
