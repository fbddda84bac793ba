"""The questions of a review in their order: the disputed places, or a random sample's passages."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import Range
from crowdlab.metrics.passages import LONGEST_PASSAGE, Passages
from crowdlab.review.final_labels import AppliedDecisions
from crowdlab.review.places import RANGE, find, join_runs


class Queue:
    """`table` has a row for each question, by its rank. With the positions of a `sample`, these
    are all the passages of its texts."""

    def __init__(
        self, corpus: Corpus, passages: Passages, sample: np.ndarray | None = None
    ) -> None:
        self._passages, self._ids = passages, pd.Index([unit.id for unit in corpus])
        self._is_sample = sample is not None
        numbers = np.arange(0) if sample is None else passages.of(sample)
        self.table = self._rows(pd.DataFrame({c: getattr(passages, c)[numbers] for c in RANGE}))

    def rank(self, places: pd.DataFrame, after: int = -1) -> None:
        """Queue these ranked places. The questions up to the rank `after` stay where they are."""
        kept = self.table[: after + 1]
        places = places[places["queued"] & (find(join_runs(kept[RANGE]), places) < 0)]
        self.table = pd.concat([kept, self._rows(places)], ignore_index=True)

    def mark_done(self, outcome: AppliedDecisions, positions: Iterable[int]) -> None:
        """Bring the column `done` up to date for these texts."""
        rows = np.flatnonzero(np.isin(self.table["position"].to_numpy(), [*positions]))
        places = zip(*(self.table[name].to_numpy()[rows].tolist() for name in RANGE), strict=True)
        done = self.table["done"].to_numpy(copy=True)
        done[rows] = [outcome.is_checked(at, (a, b), self._is_sample) for at, a, b in places]
        self.table["done"] = done

    def next_open(self, after: int) -> int | None:
        ranks = np.flatnonzero(~self.table["done"].to_numpy())
        return int(ranks[ranks.searchsorted(after, "right") % len(ranks)]) if len(ranks) else None

    def question(self, rank: int) -> tuple[int, Range, Range]:
        """Its text's position, its place, and the passages around that."""
        if not 0 <= rank < len(self.table):
            disputes = counted(len(self.table), "disputes")
            raise InputError(f"The queue has {disputes}, and no rank {rank}.")
        position, start, end = (int(self.table.at[rank, name]) for name in RANGE)
        return position, (start, end), self._context(position, start, end or LONGEST_PASSAGE)

    def locate(self, position: int, place: Range) -> int:
        """The rank of the first question that touches a place, or else of the first that shows it
        in its context, open ones first. If there is none, the place is added."""
        place = self._context(position, place[0], place[0] + 1) if self._is_sample else place
        row = pd.DataFrame([(position, *place)], columns=RANGE)
        ranks = self.table.index[find(row, self.table) == 0]
        if ranks.empty:
            around = pd.DataFrame([(position, *self._context(position, *place))], columns=RANGE)
            done = self.table["done"][find(around, self.table) == 0]
            ranks = done.sort_values(kind="stable").index[:1]
        if ranks.empty:
            self.table = pd.concat([self.table, self._rows(row)], ignore_index=True)
        return int(min(ranks, default=len(self.table) - 1))

    def _context(self, position: int, start: int, end: int) -> Range:
        numbers = self._passages.touched(*np.array([[position], [start], [end]]))[1]
        if not len(numbers):  # an empty text
            return 0, 0
        return int(self._passages.start[numbers[0]]), int(self._passages.end[numbers[-1]])

    def _rows(self, places: pd.DataFrame) -> pd.DataFrame:
        rows = {"position": places["position"], "id": self._ids[places["position"]]}
        rows |= {"start": places["start"], "end": places["end"]}
        rows |= {name: places.get(name, np.nan) for name in ("errors", "value")}
        return pd.DataFrame(rows | {"done": places.get("done", False)})
