"""Text models: how likely each tag is to emit a token's features."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.special import digamma

from crowdlab.core.corpus import Corpus
from crowdlab.core.threads import in_threads
from crowdlab.inference.chain import to_likelihoods
from crowdlab.inference.spelling import Keyed, Spelling, kind_rows, side_by_side

_WORTH_A_THREAD = 100_000  # counts
_LOG_FLOOR = -40.0  # several features multiply, and must not underflow together


class NoText:
    """The text is no evidence."""

    def features(self, corpus: Corpus) -> Keyed:
        """(T, F) the features of each token."""
        return Keyed(np.empty((corpus.tokens.bounds[-1], 0), np.uint32), np.empty(0, np.uint64))

    def estimate(self, counts: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
        """Likelihoods [feature, tag] from counts; the last row is for unseen features."""
        return np.ones_like(counts)


@dataclass(frozen=True)
class Words(NoText):
    """Each tag emits the cased word, and whether it starts with a capital or a digit."""

    weights: ClassVar[tuple[float, ...]] = (1, 1)

    prior: float

    def features(self, corpus: Corpus) -> Keyed:
        spelling = Spelling.of(corpus)
        return side_by_side(spelling.word, spelling.initial)

    def estimate(self, counts: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
        """The variational update, which is most of an M-step and so is shared among threads."""
        table, blocks = np.ones_like(counts), []
        for rows, weight in zip(kind_rows(vocabulary), self.weights, strict=False):
            size, pieces = len(counts[rows]), 2 * (counts[rows].size // _WORTH_A_THREAD) or 1
            log_total = digamma(np.einsum("fk->k", counts[rows]) + self.prior * size)
            cuts = [rows.start + size * piece // pieces for piece in range(pieces + 1)]
            blocks += [(slice(*ends), log_total, weight) for ends in pairwise(cuts)]

        def fill(block: tuple[slice, np.ndarray, float]) -> None:
            rows, log_total, weight = block
            scores = weight * (digamma(counts[rows] + self.prior) - log_total)
            table[rows] = to_likelihoods(scores, floor=_LOG_FLOOR)

        list(in_threads(fill, blocks))
        return table
