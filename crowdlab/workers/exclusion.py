"""What the consensus would be without some workers."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.metrics import changes


@dataclass(frozen=True, eq=False, repr=False)
class Exclusion:
    """The corpus without the workers, the model refitted on it, and the answers that changed."""

    corpus: Corpus
    model: Aggregator
    before: Consensus
    after: Consensus
    changes: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<Exclusion: {len(self.changes):,} changes in {self.changes['id'].nunique():,} units>"
        )


def exclude(
    corpus: Corpus,
    model: Aggregator,
    workers: Collection[str],
    *,
    known: Known | None = None,
    progress: Progress | None = None,
) -> Exclusion:
    """Refit a copy of the fitted `model` as if these workers had not looked."""
    rest = corpus.without_workers(workers)
    refitted = model.clone().fit(rest, known=known, progress=progress)
    before, after = model.predict(corpus, known=known), refitted.predict(rest, known=known)
    return Exclusion(rest, refitted, before, after, changes(before, after))
