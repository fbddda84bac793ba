"""Whose marks may count for or against other workers: those who read the text, by themselves.

Agreement cannot show that, since two who click the first word agree perfectly. So each worker is
first judged alone, by whether their marks depend on what the text says.
"""

import numpy as np
import pandas as pd

from crowdlab.metrics.bootstrap import wilson
from crowdlab.workers.chance import Grid

FEWEST_TEXTS = 8
"""It takes so many to reject someone, or to tell that they mark nothing or at random."""

_FEWEST_WORDS = 20  # marked ones that recur
_RANDOM, _BY_WORDS = 0.1, 0.3  # values of `_word_consistency`


def have_read(grid: Grid) -> pd.Series:
    """False for workers who mark nothing, or the same place in every text, or words at random.

    In some tasks the words hardly predict the marks, so random marks show only beside a worker
    whose marks they do predict.
    """
    marked = pd.Series(grid.count(grid.own)).groupby(grid.worker)
    is_busy = marked.size() >= FEWEST_TEXTS
    consistency = _word_consistency(grid).reindex(is_busy.index).where(is_busy)
    at_random = (consistency < _RANDOM) & (consistency.max() > _BY_WORDS)
    return ~((is_busy & (marked.sum() == 0)) | at_random | keep_to_one_place(grid, grid.own))


def keep_to_one_place(grid: Grid, cells: np.ndarray) -> pd.Series:
    """For each worker, whether most runs of these cells lie equally far from their text's start,
    or from its end. A run that fills much of its text has little choice, and counts for neither."""
    runs = grid.runs(cells)
    runs["worker"], size = grid.worker[runs["row"]], grid.lengths[runs["row"]]
    runs["after"] = size - runs["before"] - runs["length"]
    short = runs[runs["length"] <= size / 4]
    places = pd.concat(short.value_counts(["worker", side]) for side in ("before", "after"))
    # A text that is left blank departs from the habit too.
    chances = np.bincount(runs["row"], minlength=len(grid.worker)).clip(1)
    trials = pd.Series(chances).groupby(grid.worker).sum()
    return (
        wilson(places.groupby("worker").max().reindex(trials.index, fill_value=0), trials)[0] > 0.5
    )


def _word_consistency(grid: Grid) -> pd.Series:
    """How often a worker marks a word again where it recurs, from 0 (as often as any word) to 1."""
    corpus = grid.corpus
    words = (word.casefold() for position in range(len(corpus)) for word in corpus.words(position))
    word, distinct = pd.factorize(np.array([*words], object))
    worker, workers = pd.factorize(grid.worker)
    keys = (worker * len(distinct)).repeat(grid.lengths) + word[grid.token]
    cells, seen = np.unique(keys, return_counts=True)
    marked = np.bincount(cells.searchsorted(np.sort(keys[grid.own])), minlength=len(cells))
    recurring = pd.DataFrame({"marked": marked, "seen": seen}, cells // len(distinct))[seen > 1]
    again = recurring["marked"] * (recurring["marked"] - 1) / (recurring["seen"] - 1)
    sums = recurring.assign(again=again).groupby(level=0).sum().rename(workers.__getitem__)
    usual = sums["marked"] / sums["seen"]
    beyond = (sums["again"] / sums["marked"] - usual) / (1 - usual)
    return beyond.where(sums["marked"] >= _FEWEST_WORDS)
