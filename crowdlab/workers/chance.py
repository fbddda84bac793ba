"""How far each worker's marks beat chance, against the others' marks or the right answer.

No model is fitted and labels are ignored, so neither a wrong label nor a ragged edge counts
against anyone. Two comparisons are kept apart, because an honest worker does well in at least one:
whoever marks too little is still right where they mark, and whoever marks too much still finds.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.core.text import offsets
from crowdlab.metrics.table import Answers, SpanTable, ones_at, spread

_TRIALS_A_TEXT = 5  # one person's marks in one text are not independent, so they count as this many
_NEARLY_ALL = 0.9  # of a text's tokens


def compare_with_chance(corpus: Corpus, right: Known, witnesses: Collection[str]) -> pd.DataFrame:
    """A row for each worker, counting their texts that have a right answer or another witness.

    - `texts`; those in which something was `due`; those of them that the worker left `blank`
    - `sparse` texts, of which under half was due; those of them that they `covered` nearly whole
    - `marks`: the worker's spans; `marks_hit` touch a witness's, and `marks_lucky` would by chance
    - `spans`: those that most witnesses marked; `spans_hit` and `spans_lucky` likewise
    - `corroborated`: whether they met two different witnesses, or mostly right answers
    """
    pairs = [(position, each) for position, unit in enumerate(corpus) for each in unit.judgments]
    position = np.array([position for position, _ in pairs], np.int64)
    worker = pd.Index(corpus.workers).get_indexer([each.worker for _, each in pairs])
    witness = np.isin(corpus.workers, list(witnesses))[worker]
    known = np.array([unit.id in right for unit in corpus])[position]
    others = np.bincount(position, witness, len(corpus))[position] - witness

    grid = _Grid(corpus, position)
    own = grid.paint([judgment.spans for _, judgment in pairs])
    gold = grid.paint([right.get(corpus.units[each].id, ()) for each in position])
    counted = own & witness[grid.row]
    theirs = np.bincount(grid.token, counted)[grid.token] - counted
    most = np.minimum(others, np.maximum(2, others / 2)).clip(1)
    due = np.where(known[grid.row], gold, theirs >= most[grid.row])

    n_own, n_due = grid.count(own), grid.count(due)
    rows = pd.DataFrame({"texts": 1, "known": known, "due": n_due > 0})
    rows["blank"] = (n_due > 0) & (n_own == 0)
    rows["sparse"] = n_due < grid.lengths / 2
    rows["covered"] = rows["sparse"] & (n_own > _NEARLY_ALL * grid.lengths)
    rows[["marks", "marks_hit", "marks_lucky"]] = grid.touches(own, due | (theirs > 0))
    rows[["spans", "spans_hit", "spans_lucky"]] = grid.touches(due, own)
    table = rows.mul(known | (others > 0), axis=0).groupby(worker).sum()
    table = table.reindex(range(len(corpus.workers)), fill_value=0)

    shape = (len(corpus.workers), len(corpus))
    met = ones_at(worker, position, shape) @ ones_at(worker[witness], position[witness], shape).T
    partners = (met > 0).sum(axis=1) - (met.diagonal() > 0)
    table["corroborated"] = (partners > 1) | (table.pop("known") > table["texts"] / 2)
    return table.set_axis(pd.Index(corpus.workers, name="worker"))


class _Grid:
    """A cell for each token of each judgment. `row` is its judgment, and `token` the corpus's."""

    def __init__(self, corpus: Corpus, position: np.ndarray) -> None:
        self.tokens, self.position = corpus.tokens, position
        first, stop = self.tokens.bounds[position], self.tokens.bounds[position + 1]
        self.row, self.token = spread(first, stop)
        self.lengths = stop - first
        self._shift = offsets(self.lengths)[:-1] - first

    def paint(self, answers: Answers) -> np.ndarray:
        """Which cells the spans of each judgment's answer touch."""
        spans = SpanTable(answers)
        span, start, end = spans.ranges()
        row = spans.answer[span].astype(np.int64)
        piece, token = spread(*self.tokens.touched(self.position[row], start, end))
        cells = np.zeros(len(self.row), bool)
        cells[token + self._shift[row[piece]]] = True
        return cells

    def count(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, cells, len(self.lengths))

    def touches(self, marked: np.ndarray, target: np.ndarray) -> np.ndarray:
        """For each judgment: its runs of marked cells, how many touch the target, and how many
        would on average if each were put anywhere in the text."""
        runs, before = self._runs(marked), offsets(target)
        hit = before[runs["start"] + runs["length"]] > before[runs["start"]]
        gaps = runs.reset_index().merge(self._runs(~target), on="row", suffixes=("", "_gap"))
        clear = (gaps["length_gap"] - gaps["length"] + 1).clip(0)
        places = self.lengths[runs["row"]] - runs["length"] + 1
        lucky = 1 - np.bincount(gaps["index"], clear, len(runs)) / places
        sums = [np.bincount(runs["row"], each, len(self.lengths)) for each in (None, hit, lucky)]
        return (np.stack(sums) * _TRIALS_A_TEXT / sums[0].clip(_TRIALS_A_TEXT)).T

    def _runs(self, cells: np.ndarray) -> pd.DataFrame:
        start = np.flatnonzero(np.diff(2 * self.row + cells, prepend=-1))
        length = np.diff(start, append=len(cells))
        runs = pd.DataFrame({"row": self.row[start], "start": start, "length": length})
        return runs[cells[start]].reset_index(drop=True)
