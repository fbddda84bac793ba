"""Every worker's tag on every token that they looked at, as flat arrays."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import Runs, TagSet, expand
from crowdlab.core.text import offsets, ragged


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
        previous = np.roll(self.tags, 1)
        previous[self.bounds[:-1][np.diff(self.bounds) > 0]] = 0
        return previous
