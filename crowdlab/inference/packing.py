"""Units as the flat arrays that the kernels read: every worker's tags, and a packed shard."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import Runs, TagSet, expand
from crowdlab.core.text import offsets, ragged, unit_of
from crowdlab.inference import kernels
from crowdlab.inference.spelling import Keyed, numbered

FREE = -1
"""In `held`: the tag is for the model to infer."""


@dataclass(frozen=True, eq=False)
class Votes:
    """Judgment j is by `worker[j]` on `unit[j]`, with the tags `tags[bounds[j]:bounds[j + 1]]`."""

    tags: np.ndarray
    bounds: np.ndarray
    worker: np.ndarray
    unit: np.ndarray
    first_token: np.ndarray  # the row of the first token of each judgment's unit
    runs: Runs

    @classmethod
    def of(cls, corpus: Corpus, tagset: TagSet, workers: Mapping[str, int]) -> "Votes":
        """Workers who are not in `workers` share the number after the last."""
        flat, unit = corpus.flat, corpus.flat.unit
        numbers = [workers.get(name, len(workers)) for name in flat.workers]
        worker = np.array(numbers, np.int32)[flat.worker]
        runs = tagset.project(flat.spans, unit, corpus.tokens)
        bounds = offsets(np.diff(corpus.tokens.bounds)[unit])
        first_token = corpus.tokens.bounds[unit]
        tags = np.zeros(bounds[-1], np.int32)
        owner, rows, inside = expand(runs)
        tags[rows + (bounds[:-1] - first_token)[owner]] = inside
        return cls(tags, bounds, worker, unit, first_token, runs)

    @property
    def losses(self) -> Counter[str]:
        return self.runs.losses

    def spread(self, by_judgment: np.ndarray) -> np.ndarray:
        """A value for each vote from one for each judgment."""
        return by_judgment.repeat(np.diff(self.bounds))

    def token_rows(self) -> np.ndarray:
        """The token that each vote is on."""
        return ragged(self.first_token, np.diff(self.bounds))

    def previous_tags(self) -> np.ndarray:
        """The same worker's tag on the token before each vote; O at the start of a unit."""
        return self.after_own_tags(np.arange(self.tags.max(initial=0) + 1))

    def after_own_tags(self, by_tag: np.ndarray) -> np.ndarray:
        """`by_tag` at each vote's previous tag, and 0 where that is O, as most are."""
        owner, rows, tags = expand(self.runs)
        following = rows + (self.bounds[:-1] - self.first_token)[owner] + 1
        within = following < self.bounds[owner + 1]
        values = np.zeros(len(self.tags), np.int32)
        values[following[within]] = by_tag[tags[within]]
        return values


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
        features: Keyed,
        reading: np.ndarray | None = None,
    ) -> "Shard":
        """From a cell for each vote, and `held`, text `features` and `reading` for each token."""
        hashes = held.astype(np.uint64)
        kernels.hash_votes(cells, votes.bounds, votes.first_token, hashes)
        patterns, example = numbered(hashes)

        unit = unit_of(example, bounds)
        first_judgment = votes.unit.searchsorted(np.arange(len(bounds)))
        n_votes = np.diff(first_judgment)[unit]
        judgment = ragged(first_judgment[unit], n_votes)
        vote = votes.bounds[judgment] + (example - bounds[unit]).repeat(n_votes)
        return cls(
            bounds,
            patterns,
            offsets(n_votes),
            cells[vote].astype(np.uint32),
            np.bincount(patterns, minlength=len(example)),
            held[example],
            *features,
            reading,
        )

    def renumber(self, vocabulary: np.ndarray) -> "Shard":
        """With keys that are rows of the text table. The features keep the shard's own numbers,
        which are few and put common words together, so their rows stay in the processor's cache."""
        return replace(self, keys=rows_of(self.keys, vocabulary).astype(np.uint32))


def rows_of(keys: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """Each key's place in a sorted vocabulary; a key outside it gets the row after the last."""
    order, rows = keys.argsort(axis=None), np.empty(keys.shape, np.int64)
    rows.put(order, vocabulary.searchsorted(keys.take(order)))  # keys in order are found faster
    rows[np.append(vocabulary, vocabulary.dtype.type(0))[rows] != keys] = len(vocabulary)
    return rows
