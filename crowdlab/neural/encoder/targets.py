"""The tags that a reader learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import TagSet, find_runs, paint
from crowdlab.core.text import offsets, ragged
from crowdlab.neural.encoder.windows import Window
from crowdlab.taggers.passages import Answers

UNANSWERED = -1
"""In place of a tag: nobody looked at the token, so it teaches nothing."""


@dataclass(frozen=True, eq=False)
class Targets:
    """What to learn: for each layer of labels a tag for each token, and where the units start."""

    tags: list[np.ndarray]
    bounds: np.ndarray

    @classmethod
    def of(
        cls, corpus: Corpus, answers: Sequence[Sequence[Span]], tagsets: Sequence[TagSet]
    ) -> "Targets":
        tokens = corpus.tokens
        runs = (tagset.project(answers, range(len(corpus)), tokens) for tagset in tagsets)
        return cls([paint(each, tokens.bounds[-1]) for each in runs], tokens.bounds)

    def answered(self, windows: Sequence[Window]) -> list[Window]:
        return [each for each in windows if (self.tags[0][each.rows] != UNANSWERED).any()]

    def chains(self, windows: Sequence[Window], layer: int) -> Answers:
        """The windows' tags as one chain for each unit, less the end of any span that was cut."""
        rows = np.concatenate([each.rows for each in windows])
        tags, unit = self.tags[layer][rows], self.bounds.searchsorted(rows, "right")
        starts = np.union1d(
            np.flatnonzero(np.diff(unit)) + 1, offsets([len(each.rows) for each in windows])
        )
        may_open = np.append(np.flatnonzero((tags == 0) | (tags > 0) & (tags % 2 == 1)), len(tags))
        first = may_open[may_open.searchsorted(starts[:-1])]
        lengths = starts[1:] - first
        first, lengths = first[lengths > 0], lengths[lengths > 0]
        kept, chain = ragged(first, lengths), np.arange(len(first))
        return Answers(chain, np.zeros_like(chain), offsets(lengths), tags[kept], kept)

    def f1(self, found: Sequence[np.ndarray]) -> float:
        """The exact-span F1 of tags for each layer."""
        common, total = 0, 0
        for tags, given in zip(found, self.tags, strict=True):
            ours, theirs = (
                set(zip(*find_runs(each * (given != UNANSWERED), self.bounds), strict=True))
                for each in (tags, given)
            )
            common, total = common + len(ours & theirs), total + len(ours) + len(theirs)
        return 2 * common / max(total, 1)
