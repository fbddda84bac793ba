"""A shard: some units, packed into the flat arrays that the kernels read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdlab.core.text import offsets, ragged
from crowdlab.inference import kernels
from crowdlab.inference.votes import Votes

FREE = -1
"""In `held`: the tag is for the model to infer."""


@dataclass(frozen=True, eq=False)
class Shard:
    """A vote falls in a *cell* (a worker, a context and a tag), which is a row of the workers'
    table. Tokens with the same cells share a *pattern*, and its evidence is computed once.
    """

    bounds: np.ndarray  # (units + 1,) where each unit's tokens start
    patterns: np.ndarray  # (T,) each token's pattern
    cell_bounds: np.ndarray  # (P + 1,) where each pattern's cells start
    cells: np.ndarray
    sizes: np.ndarray  # (P,) tokens with each pattern
    held: np.ndarray  # (P,) the tag that the pattern's tokens are known to have, or FREE
    features: np.ndarray  # (T, F) each token's text features, as indexes into `keys`
    keys: np.ndarray
    reading: np.ndarray | None = None  # (T, K) likelihoods from an outside model of the text

    @classmethod
    def pack(
        cls,
        bounds: np.ndarray,
        votes: Votes,
        cells: np.ndarray,
        held: np.ndarray,
        keys: np.ndarray,
        reading: np.ndarray | None = None,
    ) -> "Shard":
        """From a cell for each vote, and `held`, text `keys` and `reading` for each token."""
        hashes = held.astype(np.uint64)
        kernels.hash_votes(cells, votes.bounds, votes.first_token, hashes)
        patterns, distinct = pd.factorize(hashes)
        example = np.empty(len(distinct), np.int64)
        example[patterns] = np.arange(len(patterns))

        unit = bounds.searchsorted(example, "right") - 1
        first_judgment = votes.unit.searchsorted(np.arange(len(bounds)))
        n_votes = np.diff(first_judgment)[unit]
        judgment = ragged(first_judgment[unit], n_votes)
        vote = votes.bounds[judgment] + (example - bounds[unit]).repeat(n_votes)
        features, distinct_keys = pd.factorize(keys.ravel())
        return cls(
            bounds,
            patterns.astype(np.uint32),
            offsets(n_votes),
            cells[vote].astype(np.uint32),
            np.bincount(patterns, minlength=len(distinct)),
            held[example],
            features.astype(np.uint32).reshape(keys.shape),
            distinct_keys,
            reading,
        )

    def renumber(self, vocabulary: np.ndarray) -> "Shard":
        """With features that are rows of the text table."""
        rows = rows_of(self.keys, vocabulary).astype(np.uint32)
        return replace(self, features=rows[self.features], keys=self.keys[:0])


def rows_of(keys: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """Each key's place in a sorted vocabulary; a key outside it gets the row after the last."""
    rows = vocabulary.searchsorted(keys)
    rows[np.append(vocabulary, np.uint64(0))[rows] != keys] = len(vocabulary)
    return rows
