"""The review queue as a table. A click on a row opens that dispute."""

from collections.abc import Callable

import pandas as pd

from crowdlab.review import Review
from crowdlab.ui.kit.markup import excerpt
from crowdlab.ui.kit.table import Table, cell


class QueueTable(Table):
    def __init__(self, go_to: Callable[[int], object]) -> None:
        super().__init__(pd.DataFrame(), rows=6, selectable=True)
        self._rank = 0
        self.observe(
            lambda change: change.new == self._rank + 1 or go_to(change.new - 1), "selected"
        )

    def present(self, review: Review, rank: int) -> None:
        """Number the disputes from 1, and select the one of this rank."""
        queue = review.queue.rename(columns={"id": "unit"}).set_axis(review.queue.index + 1)
        cells = {
            "unit": lambda row: row["unit"],
            "text": lambda row: excerpt(review.corpus[row["unit"]].text[row["start"] : row["end"]]),
            "value": lambda row: cell(row["value"]),
            "done": lambda row: "✓" * row["done"],
        }
        self.update(queue.rename_axis("dispute"), cells)
        self._rank = rank
        self.selected = rank + 1
