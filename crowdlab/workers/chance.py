"""How far each worker's marks beat chance, against the others' marks or the right answer.

No model is fitted and labels are ignored, so neither a wrong label nor a ragged edge counts
against anyone. Two comparisons are kept apart, because an honest worker does well in at least one:
whoever marks too little is still right where they mark, and whoever marks too much still finds.
"""

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.text import offsets
from crowdlab.metrics.table import Answers, SpanTable, spread

_TRIALS_A_TEXT = 5  # one person's marks in one text are not independent, so they count as this many
_NEARLY_ALL = 0.9  # of a text's tokens


class Grid:
    """A cell for each token of each judgment. `row` is its judgment, and `token` the corpus's.

    `own` has the cells that the judgment marks, and `gold` those that the unit's gold does.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, judgments = corpus, [each for unit in corpus for each in unit.judgments]
        self.position = np.repeat(range(len(corpus)), [len(unit.judgments) for unit in corpus])
        self.worker = np.array([each.worker for each in judgments], object)
        bounds = corpus.tokens.bounds
        self.row, self.token = spread(bounds[self.position], bounds[self.position + 1])
        self.lengths = np.diff(bounds)[self.position]
        self._first_cell = offsets(self.lengths)
        gold = [corpus.gold.get(corpus.units[position].id) for position in self.position]
        self.has_gold = np.array([spans is not None for spans in gold], bool)
        self.gold = self._paint([spans or () for spans in gold])
        self.own = self._paint([each.spans for each in judgments])

    def count(self, cells: np.ndarray) -> np.ndarray:
        return np.diff(np.flatnonzero(cells).searchsorted(self._first_cell))

    def runs(self, cells: np.ndarray) -> pd.DataFrame:
        """Each run's `row`, its `start` among all cells, the cells `before` it in its row, and its
        `length`."""
        opens = cells != np.roll(cells, 1)
        opens[self._first_cell[:-1][self.lengths > 0]] = True
        start = np.flatnonzero(opens)
        row, length = self.row[start], np.diff(start, append=len(cells))
        runs = {"row": row, "start": start, "before": start - self._first_cell[row]}
        return pd.DataFrame(runs | {"length": length})[cells[start]]

    def touches(self, marked: np.ndarray, target: np.ndarray) -> np.ndarray:
        """For each judgment: its runs of marked cells, how many touch the target, and how many
        would on average if each were put anywhere in the text."""
        row, start, _, length = self.runs(marked).to_numpy().T
        places = np.flatnonzero(target)
        hit = places.searchsorted(start + length) > places.searchsorted(start)
        lucky = 1 - self._clear_places(row, length, ~target) / (self.lengths[row] - length + 1)
        sums = [np.bincount(row, each, len(self.lengths)) for each in (None, hit, lucky)]
        return (np.stack(sums) * _TRIALS_A_TEXT / sums[0].clip(_TRIALS_A_TEXT)).T

    def _clear_places(self, row: np.ndarray, length: np.ndarray, free: np.ndarray) -> np.ndarray:
        """In how many places of its row a run of each length would lie wholly on free cells.

        A gap of g cells has g - length + 1 such places. Sorted by size, the gaps that are large
        enough are neighbours, so one running sum serves every run.
        """
        gaps = self.runs(free).sort_values(["row", "length"])
        keys = (gaps["row"].to_numpy() << 32) + gaps["length"].to_numpy()
        first, stop = keys.searchsorted((row << 32) + length), keys.searchsorted((row + 1) << 32)
        cells = offsets(gaps["length"].to_numpy())
        return cells[stop] - cells[first] - (stop - first) * (length - 1)

    def _paint(self, answers: Answers) -> np.ndarray:
        """Which cells the spans of each judgment's answer touch."""
        spans, tokens = SpanTable(answers), self.corpus.tokens
        span, start, end = spans.ranges()
        row = spans.answer[span].astype(np.int64)
        piece, token = spread(*tokens.touched(self.position[row], start, end))
        cells = np.zeros(len(self.row), bool)
        cells[token + (self._first_cell[:-1] - tokens.bounds[self.position])[row[piece]]] = True
        return cells


def what_was_due(grid: Grid, witness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell: whether the gold, or else most of the other witnesses, marked its token, and
    whether the gold or any of them did. `witness` says which judgments count."""
    others = np.bincount(grid.position, witness)[grid.position] - witness
    counted = grid.own & witness.repeat(grid.lengths)
    marks = np.bincount(grid.token[counted], minlength=len(grid.corpus.tokens.ranges))
    theirs = marks.astype(np.int32)[grid.token] - counted
    most = np.minimum(others, np.maximum(2, np.ceil(others / 2))).clip(1).astype(np.int32)
    has_gold, enough = grid.has_gold.repeat(grid.lengths), most.repeat(grid.lengths)
    due = np.where(has_gold, grid.gold, theirs >= enough)
    return due, due | (theirs > 0)


def compare_with_chance(grid: Grid, witness: np.ndarray) -> pd.DataFrame:
    """A row for each judgment, which is all 0 unless its text has gold or another witness.

    - `texts` is 1; whether something was `due`; whether the worker then left it `blank`
    - whether it is `sparse`, with under half of it due; whether they then `covered` nearly all
    - `marks`: the worker's spans; `marks_hit` touch a witness's, and `marks_lucky` would by chance
    - `spans`: those that most witnesses marked; `spans_hit` and `spans_lucky` likewise
    """
    due, plausible = what_was_due(grid, witness)
    n_own, n_due = grid.count(grid.own), grid.count(due)
    rows = pd.DataFrame({"texts": 1, "gold": grid.has_gold, "due": n_due > 0})
    rows["blank"] = (n_due > 0) & (n_own == 0)
    rows["sparse"] = n_due < grid.lengths / 2
    rows["covered"] = rows["sparse"] & (n_own > _NEARLY_ALL * grid.lengths)
    rows[["marks", "marks_hit", "marks_lucky"]] = grid.touches(grid.own, plausible)
    rows[["spans", "spans_hit", "spans_lucky"]] = grid.touches(due, grid.own)
    has_others = np.bincount(grid.position, witness)[grid.position] > witness
    return rows.mul(grid.has_gold | has_others, axis=0)
